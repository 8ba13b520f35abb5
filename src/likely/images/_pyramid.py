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


def fill(planes: np.ndarray, missing: np.ndarray, holes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean and the variance at the flat places `holes`, each (channels, n).

    The float32 planes (channels, height, width) are overwritten. They are finite, and some pixel is known.
    """
    detail, share_known = _fill_scale(planes, missing)
    detail *= _MISSED_IN_HOLE + (_MISSED_ALONE - _MISSED_IN_HOLE) * share_known
    values = planes.reshape(len(planes), -1)
    mean = values.take(holes, axis=1)
    _interpolate(detail, planes, missing)
    return mean, values.take(holes, axis=1)


def _fill_scale(planes: np.ndarray, missing: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns, at half size, the local mean square of what this scale adds to the next, and the share known."""
    checkpoint()
    coarse, counts = _pooled(planes, missing)
    empty = counts[0] == 0
    if n_empty := np.count_nonzero(empty):
        # At a hole's rim, the known part of a block lies off its centre. Whole blocks beside it say more.
        whole = counts[0] == 4
        coarser_detail = _fill_scale(coarse, empty | (~whole & widened(empty) & widened(whole)))[0]
    squares = _interpolate(coarse, planes, missing)
    if n_empty:
        prior = coarse
        _interpolate(_INHERITED * coarser_detail, prior, np.ones_like(empty))
    else:
        prior = squares.sum(axis=(1, 2), keepdims=True) / counts.sum()

    # Pixels that are missing one by one are settled by their neighbours at once.
    is_deep = 4 * n_empty > 0.05 * np.count_nonzero(missing)
    relax(planes, missing, _THOROUGH if is_deep else _BRIEF)
    detail, n_known = smoothed(squares), smoothed(counts)
    detail += _PRIOR_PIXELS * prior
    detail /= n_known + _PRIOR_PIXELS
    return detail, np.divide(n_known, 4, out=n_known)


def _pooled(planes: np.ndarray, missing: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The means of the known pixels of each 2 x 2 block, and one plane of their counts."""
    means = np.zeros((len(planes), *((side + 1) // 2 for side in missing.shape)), np.float32)
    for plane, sums in zip(planes, means, strict=True):
        jit.pool(plane, missing, sums, counts := np.zeros_like(sums))
    means /= counts.clip(1, 4)
    return means, counts[None]


def _interpolate(coarse: np.ndarray, fine: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Set the `wanted` pixels of `fine`. Returns the squared errors at the others, added up in each block."""
    squares = np.zeros_like(coarse)
    for plane, sink, errors in zip(coarse, fine, squares, strict=True):
        jit.double(plane, sink, wanted, errors)
    return squares
