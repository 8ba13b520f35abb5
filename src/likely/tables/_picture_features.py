"""A picture of any size as a fixed row of numbers: its brightness, the directions of its edges, and its colour.

Saved models were fitted to these numbers, so they cannot change.
"""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from likely.compute import checkpoint, parallel_map, row_blocks
from likely.tables._pictures import read_picture

_SIDE, _THUMBNAIL, _CELLS, _DIRECTIONS = 32, 12, 4, 12
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)
_OPPONENTS = np.array([[1, -1, 0], [0.5, 0.5, -1]], np.float32)  # red against green, yellow against blue

PICTURE_PARTS = (
    *(f"brightness {row},{column}" for row, column in np.ndindex(_THUMBNAIL, _THUMBNAIL)),
    *(f"edge {turn} at {row},{column}" for turn, row, column in np.ndindex(_DIRECTIONS, _CELLS, _CELLS)),
    *(f"colour {hue} at {row},{column}" for hue, row, column in np.ndindex(2, _CELLS, _CELLS)),
)


def describe_pictures(paths: Sequence[str]) -> np.ndarray:
    """A row for each of `PICTURE_PARTS`, and a column for each file."""

    def describe(block: slice) -> np.ndarray:
        return _describe(np.array([_square(path) for path in paths[block]]).reshape(-1, 3, _SIDE, _SIDE))

    return np.concatenate(parallel_map(describe, row_blocks(len(paths), 64))).T.astype(float)


def _square(path: str) -> np.ndarray:
    """Red, green and blue from 0 to 1, stretched to a square. What is transparent is white."""
    checkpoint()
    pixels = np.atleast_3d(read_picture(path))
    step = max(1, min(pixels.shape[:2]) // (8 * _SIDE))  # a photo has far more pixels than a mean needs
    planes = pixels[::step, ::step].transpose(2, 0, 1) / np.float32(np.iinfo(pixels.dtype).max)
    if len(planes) in (2, 4):
        planes = 1 + planes[-1] * (planes[:-1] - 1)
    small = _tent(planes.shape[1], _SIDE) @ planes @ _tent(planes.shape[2], _SIDE).T
    return np.broadcast_to(small, (3, _SIDE, _SIDE))


@lru_cache(64)
def _tent(n_old: int, n_new: int) -> np.ndarray:
    """The matrix that resamples a line of pixels: linear interpolation, widened to an average when shrinking."""
    gaps = np.subtract.outer((np.arange(n_new) + 0.5) * n_old / n_new, np.arange(n_old) + 0.5)
    weights = np.maximum(1 - np.abs(gaps) / max(n_old / n_new, 1), 0)
    return (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)


def _describe(squares: np.ndarray) -> np.ndarray:
    def shrunk(planes: np.ndarray, side: int) -> np.ndarray:
        return (_tent(_SIDE, side) @ planes @ _tent(_SIDE, side).T).reshape(len(squares), -1)

    grey = np.einsum("c,ncij->nij", _LUMA, squares)
    down, right = np.gradient(grey, axis=(1, 2))
    turns = (
        np.arctan2(down, right)[:, None] * (_DIRECTIONS / (2 * np.pi)) - np.arange(_DIRECTIONS)[:, None, None]
    )
    nearness = np.maximum(1 - np.abs((turns + _DIRECTIONS / 2) % _DIRECTIONS - _DIRECTIONS / 2), 0)
    edges = shrunk(nearness * np.hypot(down, right)[:, None], _CELLS)
    # Relative to the picture's own contrast, and by square roots, which even out their noise.
    edges = np.sqrt(edges / (edges.mean(axis=1, keepdims=True) + 1e-5))
    colours = shrunk(np.einsum("oc,ncij->noij", _OPPONENTS, squares), _CELLS)
    return np.hstack([shrunk(grey, _THUMBNAIL), edges, colours])
