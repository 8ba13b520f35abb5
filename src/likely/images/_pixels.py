"""What counts as an image, and the forms that the models want it in."""

import os
from typing import Any

import numpy as np
from PIL import Image

from likely.errors import InputError
from likely.tables import read_picture

_LUMA = 0.299, 0.587, 0.114


def as_pixels(image: Any, name: str = "The image") -> np.ndarray:
    """An array of shape (height, width) or (height, width, 1 to 4), from a path or anything array-like."""
    if isinstance(image, str | os.PathLike):
        return read_picture(image)
    if getattr(image, "mode", None) in ("P", "PA", "CMYK"):
        raise InputError(
            f"{name} is a Pillow image of mode {image.mode}. Give its path, or convert it to RGB."
        )
    pixels = np.asarray(image)
    if pixels.dtype.kind not in "biuf":
        raise InputError(
            f"{name} holds {pixels.dtype}, not pixels. Give an array of real numbers, or a path."
        )
    if pixels.ndim not in (2, 3) or not pixels.size or pixels.shape[2:] > (4,):
        raise InputError(
            f"{name} has shape {pixels.shape}. Give it as (height, width) or (height, width, channels), "
            "with at most 4 channels."
        )
    return pixels


def n_colours(pixels: np.ndarray) -> int:
    """1 or 3. A channel beyond these is alpha."""
    return 3 if pixels.shape[2:] >= (3,) else 1


def require_finite(pixels: np.ndarray, name: str, remedy: str) -> None:
    if pixels.dtype.kind == "f" and not np.isfinite(pixels).all():
        raise InputError(f"{name} holds NaN or infinite values. {remedy}")


def white_level(pixels: np.ndarray) -> float:
    """The value of white: that of uint8 or uint16, else the first of 1, 255 and 65535 near the brightest."""
    if pixels.dtype in (np.uint8, np.uint16):
        return float(np.iinfo(pixels.dtype).max)
    brightest = float(pixels.max())
    return next((level for level in (1.0, 255.0, 65535.0) if brightest < 2 * level), brightest)


def as_grey(image: Any, name: str = "The image") -> np.ndarray:
    """Brightness as float32 from 0 to 1. What is transparent is white."""
    pixels = np.atleast_3d(as_pixels(image, name))
    require_finite(pixels, name, "Fill them with inpaint first.")
    white, colours = white_level(pixels), n_colours(pixels)
    if pixels.dtype.kind in "if" and pixels.min() < -white / 2:
        raise InputError(
            f"{name} has values far below 0. Give pixels from 0 for black to 1 or 255 for white."
        )
    grey = np.zeros(pixels.shape[:2], np.float32)
    for channel, weight in enumerate(_LUMA if colours == 3 else [1]):
        grey += np.multiply(pixels[..., channel], weight / white, dtype=np.float32)
    if pixels.shape[2] > colours:
        grey = 1 + (grey - 1) * pixels[..., -1].astype(np.float32) / white
    return grey


def resized(grey: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """A float32 image in another size. Shrinking averages, so that fine detail does not alias."""
    if grey.shape == shape:
        return grey
    return np.asarray(Image.fromarray(grey).resize(shape[::-1], Image.Resampling.BICUBIC))
