"""Filling holes from coarse to fine, and the variance of what is filled.

An image is a sum of detail at every scale. A missing pixel lacks that of each scale at which it is still
inside a hole, so its variance is a sum, over those scales, of the detail in the known pixels around it.
"""

from typing import NamedTuple

import numpy as np

from likely.compute import checkpoint
from likely.images import _jit_field as jit
from likely.images._field import relax, smoothed

_BRIEF, _THOROUGH = (12,), (8, 24)
# These were fitted to the errors on photos other than those of the benchmarks.
_MISSED_ALONE, _MISSED_IN_HOLE = 0.28, 2.3  # error over detail, where all around is known and where none is
_HANDED_ON = 0.62  # the part of a coarser scale's variance that remains
_FINER, _PRIOR_PIXELS = 2.0, 0.02  # detail inside a hole over that of the coarser scale, and its weight


class Doubt(NamedTuple):
    variance: np.ndarray  # (channels, height, width); 0 at known pixels
    detail: np.ndarray  # at half size: the local mean square of what this scale adds to the next coarser


def fill(planes: np.ndarray, missing: np.ndarray) -> Doubt:
    """Fill (channels, height, width) float32 planes in place. They are finite, and some pixel is known."""
    checkpoint()
    coarse, counts = _pooled(planes, missing)
    coarse /= counts.clip(1, 4)
    coarse_missing = counts[0] == 0
    coarser = fill(coarse, coarse_missing) if coarse_missing.any() else None

    # One array serves in turn for the guess, its errors and the variance: fresh memory is the main cost here.
    work = _doubled(coarse, np.empty_like(planes))
    holes = np.flatnonzero(missing)
    for plane, guess in zip(planes, work, strict=True):
        plane.ravel()[holes] = guess.take(holes)
    work -= planes
    squares = _pooled(np.square(work, out=work), missing)[0]
    if coarser is None:
        prior = squares.sum(axis=(1, 2), keepdims=True) / counts[0].sum()
    else:
        prior = _FINER * _doubled(coarser.detail, coarse)
    n_known = _around(counts[:1])
    detail = (_around(squares) + _PRIOR_PIXELS * prior) / (n_known + _PRIOR_PIXELS)
    missed = detail * (_MISSED_IN_HOLE + (_MISSED_ALONE - _MISSED_IN_HOLE) / 4 * n_known)
    variance = _doubled(missed if coarser is None else missed + _HANDED_ON * coarser.variance, work)
    variance *= missing

    # Pixels that are missing one by one are settled by their neighbours at once.
    is_deep = 4 * np.count_nonzero(coarse_missing) > 0.05 * len(holes)
    relax(planes, missing, _THOROUGH if is_deep else _BRIEF)
    return Doubt(variance, detail)


def _pooled(planes: np.ndarray, missing: np.ndarray) -> np.ndarray:
    """The sums and the counts of the known pixels of each 2 x 2 block."""
    pooled = np.zeros((2, len(planes), *((side + 1) // 2 for side in missing.shape)), np.float32)
    for plane, sums, counts in zip(planes, *pooled, strict=True):
        jit.pool(plane, missing, sums, counts)
    return pooled


def _doubled(planes: np.ndarray, out: np.ndarray) -> np.ndarray:
    line = np.empty(planes.shape[2] + 2, np.float32)
    for coarse, fine in zip(planes, out, strict=True):
        jit.double(coarse, fine, line)
    return out


def _around(planes: np.ndarray) -> np.ndarray:
    padded = np.zeros((len(planes), planes.shape[1] + 8, planes.shape[2] + 8), np.float32)
    padded[:, 4:-4, 4:-4] = planes
    return smoothed(padded)[:, 4:-4, 4:-4]
