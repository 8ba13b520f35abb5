"""Holes that are few and far apart, cut out with their surroundings and laid on one small sheet."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

_BLOCK, _CONTEXT = 8, 10
_MOST_GROUPS = 5000


class Sheet(NamedTuple):
    sources: np.ndarray  # (height, width): the flat place in the image of each pixel of the sheet
    own: np.ndarray  # the flat places on the sheet of the holes, less those only seen as surroundings


def sheet_for(holes: np.ndarray, shape: tuple[int, int]) -> Sheet | None:
    """A sheet for the missing pixels at the flat places `holes`, or None if it would save little."""
    height, width = shape
    if len(holes) > height * width / 8:
        return None
    blocks = np.zeros((height // _BLOCK + 1, width // _BLOCK + 1), bool)
    rows, columns = np.divmod(holes, width)
    blocks[rows // _BLOCK, columns // _BLOCK] = True
    if blocks.mean() > 1 / 4:
        return None
    groups, n_groups = ndimage.label(blocks, np.ones((3, 3)))
    if n_groups > _MOST_GROUPS:
        return None
    boxes = _BLOCK * np.array([[(s.start, s.stop) for s in box] for box in ndimage.find_objects(groups)])
    sides = boxes[..., 1] - boxes[..., 0]
    margins = _CONTEXT + sides.min(axis=1) // 8 * 2
    heights, sheet_width = sides[:, 0] + 2 * margins, min(width, (sides[:, 1] + 2 * margins).max())
    if heights.sum() * sheet_width > height * width / 2:
        return None

    # The cuttings lie one below another. Past the image's top or bottom, they are mirrored.
    lefts = ((boxes[:, 1].sum(axis=1) - sheet_width) // 2).clip(0, width - sheet_width)
    drops = np.cumsum(heights) - heights - (boxes[:, 0, 0] - margins)
    source_rows = (np.arange(heights.sum()) - drops.repeat(heights)) % (2 * height)
    source_rows = np.minimum(source_rows, 2 * height - 1 - source_rows)
    sources = (source_rows * width + lefts.repeat(heights))[:, None] + np.arange(sheet_width)
    group = groups[rows // _BLOCK, columns // _BLOCK] - 1
    return Sheet(sources, (rows + drops[group]) * sheet_width + columns - lefts[group])
