"""A photo with its boxes drawn, or with what is in them blurred."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from likely.images._pixels import as_pixels, n_colours, resized, white_level

_INK = 1.0, 0.85, 0.0
_BLUR_MARGIN, _BLUR_CELLS = 0.25, 4


def draw_boxes(image: Any, boxes: Any) -> np.ndarray:
    """A colour copy of the image, with the table of `boxes` outlined and labelled with their probabilities."""
    pixels = np.atleast_3d(as_pixels(image))
    white = white_level(pixels)
    picture = pixels[..., [0, 0, 0, 1][: pixels.shape[2] + 2]] if n_colours(pixels) == 1 else pixels.copy()
    line = max(1, round(max(picture.shape) / 500))
    font = ImageFont.load_default(6 + 5 * line)
    # Pillow cannot draw in 16-bit colour, so it draws a stencil: 1 for ink and 2 for black.
    stencil = Image.new("L", (picture.shape[1], picture.shape[0]))
    pen = ImageDraw.Draw(stencil)
    pen.fontmode = "1"
    for (left, top, width, height), probability in zip(_places(boxes), boxes["probability"], strict=True):
        pen.rectangle(
            (left - line, top - line, left + width - 1 + line, top + height - 1 + line), outline=1, width=line
        )
        label, corner = f"{min(probability, 0.99):.0%}", (left, max(0, top - 7 - 6 * line))
        text_left, text_top, text_right, text_bottom = pen.textbbox(corner, label, font)
        pen.rectangle((text_left - line, text_top - line, text_right + line, text_bottom + line), fill=1)
        pen.text(corner, label, 2, font)
    marks = np.asarray(stencil)
    for mark, colour in enumerate([(*_INK, 1), (0, 0, 0, 1)], start=1):
        picture[marks == mark] = white * np.array(colour[: picture.shape[2]])
    return picture


def blur_boxes(image: Any, boxes: Any) -> np.ndarray:
    """A copy of the image in which each box, widened by a quarter on each side, keeps only 4 x 4 averages."""
    pixels = as_pixels(image)
    picture = np.atleast_3d(pixels).copy()
    for left, top, width, height in _places(boxes):
        rows, columns = (
            slice(
                max(0, start - round(_BLUR_MARGIN * side)), max(0, start + side + round(_BLUR_MARGIN * side))
            )
            for start, side in ((top, height), (left, width))
        )
        area = picture[rows, columns]
        for plane in area.transpose(2, 0, 1) if area.size else []:
            averages = resized(plane.astype(np.float32), (_BLUR_CELLS, _BLUR_CELLS))
            plane[:] = resized(averages, plane.shape).clip(plane.min(), plane.max())
    return picture.reshape(pixels.shape)


def _places(boxes: Any) -> Iterator[tuple[int, ...]]:
    return zip(*(map(round, boxes[name]) for name in ("left", "top", "width", "height")), strict=True)
