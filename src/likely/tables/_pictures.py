"""Image files as arrays, and back."""

import io
import os
import struct
import sys
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from likely.errors import InputError
from likely.storage import atomic_output
from likely.tables._documents import files_under

PathLike = str | os.PathLike[str]

MAX_PIXELS = 120_000_000

# Pillow's other formats hide their bit depth (AVIF, JPEG 2000) or start a program (EPS).
_READ = ("PNG", "JPEG", "TIFF", "BMP", "GIF", "WEBP", "PPM")
_WRITTEN: dict[str, tuple[str, dict[str, Any]]] = {
    ".png": ("PNG", {"compress_level": 3}),
    ".tif": ("TIFF", {"compression": "tiff_adobe_deflate"}),
    ".tiff": ("TIFF", {"compression": "tiff_adobe_deflate"}),
    ".jpg": ("JPEG", {"quality": 95, "subsampling": 0}),
    ".jpeg": ("JPEG", {"quality": 95, "subsampling": 0}),
    ".webp": ("WEBP", {"lossless": True, "exact": True}),
    ".bmp": ("BMP", {}),
}
_OTHER_BYTE_ORDER = {"B": "L", "L": "B", "N": "B" if sys.byteorder == "little" else "L"}
_BITS_PER_SAMPLE, _PHOTOMETRIC, _PLANES = 258, 262, 284  # TIFF tags


def read_picture(path: PathLike) -> np.ndarray:
    """The pixels of an image file, upright: uint8 or uint16, (height, width) or (height, width, channels).

    Channels are grey and alpha (2), RGB (3) or RGBA (4). Alpha is there only if some pixel is not opaque.
    Palettes and CMYK become grey or RGB. Bits are never dropped: a file that would lose some is refused.
    """
    from PIL import Image

    try:
        with Path(path).open("rb") as file:
            # Pixels of 16 bits are decoded twice, which a pipe does not allow.
            pixels = _decode(file if file.seekable() else io.BytesIO(file.read()), path)
    except InputError:
        raise
    except Image.DecompressionBombError as error:
        raise _too_large(path) from error
    except Image.UnidentifiedImageError as error:
        raise InputError(
            f"{path} is not an image in a known format. Use PNG, JPEG, TIFF, WebP, BMP, GIF or PNM."
        ) from error
    except (OSError, ValueError, SyntaxError, EOFError, TypeError, LookupError, struct.error) as error:
        if cause := getattr(error, "strerror", None):
            raise InputError(f"Cannot read {path}: {cause.lower()}. Check the name.") from error
        raise InputError(f"{path} is a damaged or incomplete image. Copy or export it again.") from error
    if _has_alpha(pixels) and pixels[..., -1].min() == np.iinfo(pixels.dtype).max:
        pixels = pixels[..., 0] if pixels.shape[2] == 2 else pixels[..., :3]
    return np.ascontiguousarray(pixels)


def picture_files(folder: PathLike) -> list[Path]:
    """The files in `folder` and its subfolders, sorted, less hidden ones and clutter such as Thumbs.db."""
    try:
        return sorted(files_under(Path(folder)))
    except OSError as error:
        raise InputError(
            f"Cannot read the folder {folder}: {str(error.strerror).lower()}. Check the name."
        ) from error


def write_picture(path: PathLike, array: np.ndarray, *, profile_of: PathLike | None = None) -> None:
    """Write pixels as `read_picture` gives them, whole or not at all, in the format that the suffix names.

    `profile_of` is the file that the pixels came from. Its colour profile is copied, and no other metadata.
    """
    from PIL import Image

    name, options = picture_format(path, array)
    profile = _colour_profile(profile_of, array) if profile_of else None
    with atomic_output(path) as scratch:
        if array.dtype == np.uint16 and array.ndim == 3:
            scratch.write_bytes(_deep_png(array, profile))
        else:
            Image.fromarray(array).save(scratch, name, icc_profile=profile, **options)


def picture_format(path: PathLike, array: np.ndarray) -> tuple[str, dict[str, Any]]:
    """Pillow's format and options for `path`. One that cannot hold all of `array` is refused."""
    if (
        array.dtype not in (np.uint8, np.uint16)
        or array.ndim < 2
        or array.shape[2:] not in ((), (2,), (3,), (4,))
    ):
        raise InputError(
            f"Cannot write an array of {array.dtype} and shape {array.shape} as an image. "
            "Give uint8 or uint16, as (height, width) or with 2 to 4 channels."
        )
    if (found := _WRITTEN.get(Path(path).suffix.lower())) is None:
        raise InputError(f"Cannot write {path}. End its name with .png, .jpg, .tif, .webp or .bmp.")
    name, longest = found[0], {"JPEG": 65_500, "WEBP": 16_383}.get(found[0], MAX_PIXELS)
    if array.dtype == np.uint16 and name != "PNG" and (name != "TIFF" or array.ndim == 3):
        raise InputError(f"{path} would lose half of the image's 16 bits. End its name with .png.")
    if _has_alpha(array) and name in ("JPEG", "BMP"):
        raise InputError(f"{path} would lose the image's transparency. End its name with .png.")
    if max(array.shape) > longest:
        raise InputError(f"{path} cannot hold a side of over {longest:,} pixels. End its name with .png.")
    return found


def _has_alpha(pixels: np.ndarray) -> bool:
    return pixels.shape[2:] in ((2,), (4,))


def _too_large(path: PathLike) -> InputError:
    return InputError(f"{path} has over {MAX_PIXELS:,} pixels, the limit for an image. Crop or shrink it.")


def _decode(file: Any, path: PathLike) -> np.ndarray:
    from PIL import Image, ImageOps

    image: Any = Image.open(file, formats=_READ)
    if image.width * image.height > MAX_PIXELS:
        raise _too_large(path)
    # A camera's JPEG may carry previews as further frames.
    if getattr(image, "is_animated", False) and image.format != "MPO":
        raise InputError(f"{path} holds several frames or pages. Save each as an image of its own.")
    if _is_deep_colour(image):
        pixels = _deep_colour(file, image, path)
    else:
        ImageOps.exif_transpose(image, in_place=True)
        if not image.mode.startswith(("I", "F")):
            return _shallow(image)
        pixels = _deep_grey(image, path)
    if "transparency" in image.info:
        seen = (np.atleast_3d(pixels) != image.info["transparency"]).any(axis=2)
        return np.dstack([pixels, seen * np.uint16(65535)])
    return pixels


def _shallow(image: Any) -> np.ndarray:
    from PIL import Image, ImageCms

    if image.mode == "CMYK" and image.info.get("icc_profile"):
        inks = ImageCms.ImageCmsProfile(io.BytesIO(image.info["icc_profile"]))
        transform = ImageCms.ImageCmsTransform(
            inks, ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")), "CMYK", "RGB"
        )
        return np.array(transform.apply(image))
    base = "L" if Image.getmodebase(image.mode) == "L" and image.mode != "PA" else "RGB"
    pixels = np.array(image.convert(base + "A" if image.has_transparency_data else base))
    if image.mode in ("P", "PA") and not np.ptp(pixels[..., :3], axis=2).any():
        return pixels[..., 2:] if _has_alpha(pixels) else pixels[..., 0]
    return pixels


def _deep_grey(image: Any, path: PathLike) -> np.ndarray:
    pixels = np.array(image)
    if image.mode == "F" or pixels.min() < 0 or pixels.max() > 65535:
        raise InputError(
            f"{path} holds values that are not whole numbers from 0 to 65,535. Save it with 8 or 16 bits."
        )
    white_is_zero = image.format == "TIFF" and image.tag_v2.get(_PHOTOMETRIC) == 0
    return (65535 - pixels if white_is_zero else pixels).astype(np.uint16)


def _is_deep_colour(image: Any) -> bool:
    """Whether Pillow would keep only the high byte of each value."""
    if image.mode.startswith(("I", "F")):
        return False
    if image.format == "TIFF":
        return max(image.tag_v2.get(_BITS_PER_SAMPLE, (1,))) > 8
    if image.format == "PPM":
        arguments = image.tile[0][3]
        return isinstance(arguments, tuple) and arguments[1] > 255
    return image.format == "PNG" and ";16" in image.tile[0][3]


def _deep_colour(file: Any, image: Any, path: PathLike) -> np.ndarray:
    """Pillow keeps the high byte. Told that the bytes come in the other order, it keeps the low one."""
    arguments = image.tile[0][3]
    layout = arguments if isinstance(arguments, str) else arguments[0]
    if layout == "LA;16B":
        return _decoded_as(file, "RGBA").view(">u2").astype(np.uint16)
    in_planes = image.format == "TIFF" and image.tag_v2.get(_PLANES, 1) != 1
    if in_planes or not layout.startswith(("RGB;16", "RGBA;16", "RGBX;16")):
        raise InputError(f"{path} holds 16-bit colour in a layout that cannot be read whole. Save it as PNG.")
    high, low = _decoded_as(file, layout), _decoded_as(file, layout[:-1] + _OTHER_BYTE_ORDER[layout[-1]])
    return (high.astype(np.uint16) << 8 | low)[..., : 4 if image.mode == "RGBA" else 3]


def _decoded_as(file: Any, layout: str) -> np.ndarray:
    from PIL import Image, ImageOps

    image: Any = Image.open(file, formats=_READ)
    image.tile = [
        tile._replace(args=layout if isinstance(tile.args, str) else (layout, *tile.args[1:]))
        for tile in image.tile
    ]
    ImageOps.exif_transpose(image, in_place=True)
    return np.array(image)


def _colour_profile(source: PathLike, array: np.ndarray) -> bytes | None:
    """The source's ICC profile, if it describes the colours that `array` is in."""
    from PIL import Image

    if not Path(source).is_file():  # a pipe has been read already
        return None
    with Image.open(source, formats=_READ) as image:
        profile = image.info.get("icc_profile")
    space = b"RGB " if array.shape[2:] in ((3,), (4,)) else b"GRAY"
    return profile if profile and profile[16:20] == space else None


def _deep_png(array: np.ndarray, profile: bytes | None) -> bytes:
    """A PNG of several 16-bit channels, which Pillow cannot write."""
    height, width, channels = array.shape
    rows = np.ascontiguousarray(array, ">u2").view(np.uint8).reshape(height, -1)
    lines = np.full((height, 1 + rows.shape[1]), 2, np.uint8)  # filter 2: each byte less the one above
    lines[:, 1:] = rows
    lines[1:, 1:] -= rows[:-1]
    chunks = [
        b"IHDR" + struct.pack(">IIBBBBB", width, height, 16, {2: 4, 3: 2, 4: 6}[channels], 0, 0, 0),
        *([b"iCCP" + b"ICC Profile\0\0" + zlib.compress(profile)] if profile else []),
        b"IDAT" + zlib.compress(lines.data, 1),
        b"IEND",
    ]
    framed = (struct.pack(">I", len(c) - 4) + c + struct.pack(">I", zlib.crc32(c)) for c in chunks)
    return b"".join([b"\x89PNG\r\n\x1a\n", *framed])
