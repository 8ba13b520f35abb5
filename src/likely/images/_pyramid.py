"""Filling holes from coarse to fine, and the variance of what is filled.

A missing pixel's error follows the detail in the known pixels around it. Deep in a hole those are known
only at a coarser scale, whose detail is larger.
"""

import numpy as np

from likely.compute import checkpoint
from likely.images import _jit_field as jit
from likely.images._field import relax, smoothed, widened

_BRIEF, _THOROUGH = (12,), (8, 24)
# These were fitted to the errors on photos other than those of the benchmarks.
_MISSED_ALONE, _MISSED_IN_HOLE = 0.3, 2.7  # squared error over detail, where all around is known and none is
_INHERITED, _PRIOR_PIXELS = 1.4, 0.02  # detail inside a hole over that of the coarser scale, and its weight


def fill(planes: np.ndarray, missing: np.ndarray) -> np.ndarray:
    """Fill (channels, height, width) float32 planes in place, and return the variance of the filled pixels.

    The planes are finite, and some pixel is known.
    """
    detail, share_known = _fill_scale(planes, missing)
    detail *= _MISSED_IN_HOLE + (_MISSED_ALONE - _MISSED_IN_HOLE) * share_known
    return _doubled(detail, np.empty_like(planes))


def _fill_scale(planes: np.ndarray, missing: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns, at half size, the local mean square of what this scale adds to the next, and the share known."""
    checkpoint()
    coarse, counts = _pooled(planes, missing)
    coarse /= counts.clip(1, 4)
    # At a hole's rim, the known part of a block lies off its centre. Whole blocks beside it say more.
    empty, whole = counts[0] == 0, counts[0] == 4
    coarse_missing = empty | (~whole & widened(empty) & widened(whole))
    coarser_detail = _fill_scale(coarse, coarse_missing)[0] if empty.any() else None

    guess, holes = _doubled(coarse, np.empty_like(planes)), np.flatnonzero(missing)
    for plane, values in zip(planes, guess, strict=True):
        plane.ravel()[holes] = values.take(holes)
    errors = np.subtract(guess, planes, out=guess)
    squares = _pooled(np.square(errors, out=errors), missing)[0]
    if coarser_detail is None:
        prior = squares.sum(axis=(1, 2), keepdims=True) / counts[0].sum()
    else:
        prior = _INHERITED * _doubled(coarser_detail, coarse)
    n_known = _around(counts[:1])

    # Pixels that are missing one by one are settled by their neighbours at once.
    is_deep = 4 * np.count_nonzero(empty) > 0.05 * len(holes)
    relax(planes, missing, _THOROUGH if is_deep else _BRIEF)
    return (_around(squares) + _PRIOR_PIXELS * prior) / (n_known + _PRIOR_PIXELS), n_known / 4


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
