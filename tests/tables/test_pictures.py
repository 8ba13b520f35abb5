import struct
import zlib

import numpy as np
import pytest
from PIL import Image, ImageCms

from likely import InputError
from likely.tables._pictures import picture_files, read_picture, write_picture


def noise(rng, dtype, *channels):
    return rng.integers(0, np.iinfo(dtype).max, (5, 7, *channels), dtype)


def png(width, height, bits, colour_type, rows):
    """A PNG put together from its specification, with no filter."""
    header = b"IHDR" + struct.pack(">IIBBBBB", width, height, bits, colour_type, 0, 0, 0)
    chunks = header, b"IDAT" + zlib.compress(b"".join(b"\0" + row for row in rows)), b"IEND"
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk)) for chunk in chunks
    )


def rgb16_tiff(pixels, order, deflate, orientation=1, planes=1):
    data = pixels.astype(order + "u2").tobytes()
    data = zlib.compress(data) if deflate else data
    height, width, _ = pixels.shape
    tags = {256: width, 257: height, 258: 16, 259: 8 if deflate else 1, 262: 2, 273: 200, 274: orientation}
    tags |= {277: 3, 278: height, 279: len(data), 284: planes}
    head = (b"II" if order == "<" else b"MM") + struct.pack(order + "HIH", 42, 8, len(tags))
    entries = b"".join(struct.pack(order + "HHIHH", tag, 3, 1, value, 0) for tag, value in tags.items())
    return (head + entries).ljust(200, b"\0") + data


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@pytest.mark.parametrize("channels", [(), (2,), (3,), (4,)])
def test_png_round_trip(tmp_path, rng, dtype, channels):
    pixels = noise(rng, dtype, *channels)
    write_picture(tmp_path / "a.png", pixels)
    np.testing.assert_array_equal(read_picture(tmp_path / "a.png"), pixels, strict=True)


@pytest.mark.parametrize(
    ("name", "dtype", "channels"),
    [
        ("a.tif", np.uint16, ()),
        ("a.TIFF", np.uint8, (4,)),
        ("a.webp", np.uint8, (4,)),
        ("a.bmp", np.uint8, (3,)),
    ],
)
def test_other_lossless_formats(tmp_path, rng, name, dtype, channels):
    pixels = noise(rng, dtype, *channels)
    write_picture(tmp_path / name, pixels)
    np.testing.assert_array_equal(read_picture(tmp_path / name), pixels, strict=True)


@pytest.mark.parametrize(("channels", "colour_type"), [(2, 4), (3, 2), (4, 6)])
def test_16_bit_colour_png_keeps_its_low_bytes(tmp_path, rng, channels, colour_type):
    pixels = noise(rng, np.uint16, channels)
    (tmp_path / "a.png").write_bytes(
        png(7, 5, 16, colour_type, [row.astype(">u2").tobytes() for row in pixels])
    )
    np.testing.assert_array_equal(read_picture(tmp_path / "a.png"), pixels, strict=True)


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("deflate", [False, True])
def test_16_bit_colour_tiff_is_whole_and_upright(tmp_path, rng, order, deflate):
    pixels = noise(rng, np.uint16, 3)
    (tmp_path / "a.tif").write_bytes(rgb16_tiff(pixels, order, deflate, orientation=6))
    np.testing.assert_array_equal(read_picture(tmp_path / "a.tif"), np.rot90(pixels, -1), strict=True)


def test_exif_orientation(tmp_path):
    stored = np.zeros((16, 32), np.uint8)
    stored[:8, :8] = 255
    exif = Image.Exif()
    exif[274] = 6
    Image.fromarray(stored).save(tmp_path / "a.jpg", exif=exif)
    np.testing.assert_allclose(read_picture(tmp_path / "a.jpg"), np.rot90(stored, -1), atol=3)


def test_palettes_give_colours_not_indices(tmp_path):
    image = Image.fromarray(np.array([[0, 1]], np.uint8))
    for palette, options, expected in [
        ([9, 8, 7, 1, 2, 3], {}, [[9, 8, 7], [1, 2, 3]]),
        ([9, 8, 7, 1, 2, 3], {"transparency": 1}, [[9, 8, 7, 255], [1, 2, 3, 0]]),
        ([200, 200, 200, 5, 5, 5], {}, [200, 5]),
    ]:
        image.putpalette(palette)
        image.save(tmp_path / "a.png", **options)
        assert read_picture(tmp_path / "a.png")[0].tolist() == expected


@pytest.mark.parametrize(
    ("mode", "colour", "expected"),
    [
        ("CMYK", (0, 255, 255, 0), [255, 0, 0]),
        ("1", 1, 255),
        ("RGBA", (1, 2, 3, 255), [1, 2, 3]),
        ("I", 300, 300),
    ],
)
def test_modes(tmp_path, mode, colour, expected):
    Image.new(mode, (2, 2), colour).save(tmp_path / "a.tif")
    assert read_picture(tmp_path / "a.tif")[0, 0].tolist() == expected


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_the_colour_profile_is_copied(tmp_path, rng, dtype):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    Image.new("RGB", (2, 2)).save(tmp_path / "source.jpg", icc_profile=profile)
    write_picture(tmp_path / "a.png", noise(rng, dtype, 3), profile_of=tmp_path / "source.jpg")
    with Image.open(tmp_path / "a.png") as written:
        assert written.info["icc_profile"] == profile


@pytest.mark.filterwarnings("ignore:Image size")
@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "not an image"),
        (b"a,b\n1,2\n", "not an image"),
        (png(7, 5, 8, 0, [bytes(range(7))] * 5)[:48], "damaged or incomplete"),
        (png(12_000, 12_000, 8, 0, []), "over 120,000,000 pixels"),
        (png(90_000, 90_000, 8, 0, []), "over 120,000,000 pixels"),
        (b"P6 1 1 65535 " + bytes(6), "16-bit colour"),
        (rgb16_tiff(np.ones((2, 2, 3)), "<", True, planes=2), "16-bit colour"),
        (b"Pf 1 1 -1.0 " + bytes(4), "not whole numbers"),
    ],
    ids=range(8),
)
def test_files_that_are_refused(tmp_path, content, message):
    (tmp_path / "a.png").write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_picture(tmp_path / "a.png")


def test_a_stack_of_pages_is_not_cut_to_its_first(tmp_path):
    page = Image.new("L", (2, 2))
    page.save(tmp_path / "a.tif", save_all=True, append_images=[page])
    with pytest.raises(InputError, match="several frames"):
        read_picture(tmp_path / "a.tif")


def test_missing_paths(tmp_path):
    for read in read_picture, picture_files:
        with pytest.raises(InputError, match="no such file"):
            read(tmp_path / "nothing")


@pytest.mark.parametrize(
    ("name", "array", "message"),
    [
        ("a.jpg", np.zeros((2, 2), np.uint16), "16 bits"),
        ("a.tif", np.zeros((2, 2, 3), np.uint16), "16 bits"),
        ("a.jpg", np.zeros((2, 2, 4), np.uint8), "transparency"),
        ("a.webp", np.zeros((1, 20_000), np.uint8), "16,383"),
        ("a.csv", np.zeros((2, 2), np.uint8), "End its name"),
        ("a.png", np.zeros((2, 2)), "float64"),
    ],
)
def test_a_format_that_would_lose_something_is_refused(tmp_path, name, array, message):
    with pytest.raises(InputError, match=message):
        write_picture(tmp_path / name, array)
    assert not list(tmp_path.iterdir())


def test_picture_files_skips_clutter(tmp_path):
    for name in "b.png", "a/z.png", "a/Thumbs.db", ".DS_Store", ".git/c.png":
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    assert picture_files(tmp_path) == [tmp_path / "a/z.png", tmp_path / "b.png"]
