"""Puts numbers on one scale. A block has a row for each column of the table, with NaN for blanks."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

_HEAVY_SKEW = 2.0
_CLIP = 3.0
_FARTHEST = 1e15  # in standard deviations; its square still fits float32


class Scaling(NamedTuple):
    """z = (x - centre) / scale, after asinh((x - anchor) / knee) for the `skewed` columns.

    Squashing is z / sqrt(1 + (z / 3)^2), from Holzmüller, Grinsztajn and Steinwart's RealMLP (2024).
    """

    skewed: np.ndarray
    anchor: np.ndarray
    knee: np.ndarray
    centre: np.ndarray
    scale: np.ndarray  # infinite for a constant column, of which nothing was learned
    squash: bool

    @classmethod
    def fit(
        cls, block: np.ndarray, weight: np.ndarray | None, squash: bool, normalise_skew: bool
    ) -> "Scaling":
        """Overwrites `block`. The weights are positive."""
        skewed, anchor, knee = np.zeros(0, np.intp), np.zeros(0), np.zeros(0)
        if normalise_skew:
            skewed, anchor, knee = _find_skew(block, weight)
            block[skewed] = np.arcsinh((block[skewed] - anchor[:, None]) / knee[:, None])
        if squash:
            low, lower, centre, upper, high = column_quantiles(block, [0, 0.25, 0.5, 0.75, 1], weight)
            scale = upper - lower
            flat = np.flatnonzero((scale == 0) & (high > low))
            scale[flat] = 2 * _standardise(block[flat], weight)[1]
        else:
            centre, scale = _standardise(block, weight)
        return cls(skewed, anchor, knee, centre, np.where(scale > 0, scale, np.inf), squash)

    def __call__(self, block: np.ndarray) -> np.ndarray:
        """Overwrites and returns `block`. Blanks become 0."""
        with np.errstate(over="ignore", invalid="ignore"):
            block[self.skewed] = np.arcsinh((block[self.skewed] - self.anchor[:, None]) / self.knee[:, None])
            block -= self.centre[:, None]
            block /= self.scale[:, None]
        block[np.isnan(block)] = 0
        np.clip(block, -_FARTHEST, _FARTHEST, out=block)
        if self.squash:
            block = block.astype(np.float32)
            block /= np.sqrt(1 + np.square(block / _CLIP))
        return block


def extremes(block: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    low, high = (np.nan_to_num(end.reduce(block, axis=1, initial=np.nan)) for end in (np.fmin, np.fmax))
    return low, high


def _standardise(block: np.ndarray, weight: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    """Each column's mean and standard deviation. Leaves `block` centred, with blanks at 0."""
    weight = np.ones(block.shape[1]) if weight is None else weight
    # Within the unit interval no square overflows, and a constant column is exactly zero.
    low, high = extremes(block)
    reach = np.where(high > low, high / 2 - low / 2, 1.0)
    block -= low[:, None]
    block /= reach[:, None]
    blank = np.isnan(block)
    gapped = np.flatnonzero(blank.any(axis=1))
    total = np.full(len(block), weight.sum())
    total[gapped] = ~blank[gapped] @ weight
    total[total == 0] = 1
    block[blank] = 0
    mean = block @ weight / total
    block -= mean[:, None]
    block[blank] = 0
    return low + mean * reach, np.sqrt(np.square(block) @ weight / total) * reach


def _find_skew(block: np.ndarray, weight: np.ndarray | None) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The heavily skewed columns, the end of each that values crowd against, and where its logarithm sets in."""
    low, high = extremes(block)
    centred = block.copy()
    _standardise(centred, weight)
    weights = np.ones(block.shape[1]) if weight is None else weight
    squares = np.square(centred)
    second, third = squares @ weights, (squares * centred) @ weights
    total = ~np.isnan(block) @ weights
    skewed = np.flatnonzero(np.abs(third) * np.sqrt(total) > _HEAVY_SKEW * second**1.5)
    anchor = np.where(third > 0, low, high)[skewed]
    gaps = np.abs(block[skewed] - anchor[:, None])
    gaps[gaps == 0] = np.nan
    return skewed, anchor, column_quantiles(gaps, [0.25], weight)[0]


def column_quantiles(block: np.ndarray, levels: Sequence[float], weight: np.ndarray | None) -> np.ndarray:
    """(len(levels), d) quantiles of the known values, 0 where there are none. Weights act as copies."""
    if not block.size:
        return np.zeros((len(levels), len(block)))
    columns = np.arange(len(block))
    if weight is None:
        ordered = np.sort(block, axis=1)
        known = block.shape[1] - np.count_nonzero(np.isnan(ordered), axis=1)
        places = np.maximum(np.ceil(np.outer(levels, known)).astype(np.intp) - 1, 0)
    else:
        order = np.argsort(block, axis=1)
        ordered = np.take_along_axis(block, order, axis=1)
        reached = np.cumsum(np.where(np.isnan(ordered), 0, weight[order]), axis=1)
        places = np.array([np.count_nonzero(reached < level * reached[:, -1:], axis=1) for level in levels])
    return np.nan_to_num(ordered[columns, places])
