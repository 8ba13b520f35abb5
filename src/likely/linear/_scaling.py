"""The scale of each column, on which the penalty treats all columns alike."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from likely.compute import Moments, map_reduce
from likely.errors import InputError


class Scaling(NamedTuple):
    """Columns are fitted as `(x - mean) * factor`. A constant column has the factor 0."""

    mean: np.ndarray
    factor: np.ndarray
    variance: np.ndarray
    to_raw: np.ndarray | None = (
        None  # for a polynomial basis: its intercept and coefficients to the monomials'
    )

    @property
    def mean_square(self) -> float:
        """Of the length of a scaled row."""
        return float(self.variance @ self.factor**2)


class _Extreme(NamedTuple):
    """Each column's largest value, and the weight of the rows that hold it."""

    value: np.ndarray
    weight: np.ndarray

    def merge(self, other: "_Extreme") -> "_Extreme":
        value = np.maximum(self.value, other.value)
        return _Extreme(value, self.weight * (self.value == value) + other.weight * (other.value == value))


def column_scaling(chunks: Iterable[tuple[Any, np.ndarray]], standardize: bool) -> Scaling:
    """One pass over chunks of `(X, weight)`.

    The scale is the standard deviation, but for a column that rests at its lowest or highest value
    in most rows (an indicator, a word, a border pixel). There it is divided by the root of twice the
    share of the other rows, so that a rare value is not blown up: an indicator's scale lies between
    0.5 and 0.71 however rare it is. Neither units, origin nor sign change the scaled column.
    """

    def describe(chunk: tuple[Any, np.ndarray]) -> tuple[Any, ...]:
        moments_of, extremes_of = _SPARSE if sparse.issparse(chunk[0]) else _DENSE
        with np.errstate(over="ignore", invalid="ignore"):
            return moments_of(*chunk), *(extremes_of(*chunk) if standardize else ())

    moments, *extremes = map_reduce(describe, chunks, _merge)
    variance = moments.variance
    if not np.isfinite(variance).all():
        raise InputError("X holds values too large to square, above about 1e150. Rescale those columns.")
    varies = np.sqrt(variance) > 4 * np.finfo(float).eps * np.abs(moments.mean)
    factor = varies.astype(float)
    if standardize:
        moving = 1 - np.maximum(*(extreme.weight for extreme in extremes)) / moments.weight
        factor[varies] = np.sqrt(np.clip(2 * moving[varies], 1e-12, 1) / variance[varies])
    return Scaling(moments.mean, factor, variance)


def _merge(left: tuple[Any, ...], right: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(first.merge(second) for first, second in zip(left, right, strict=True))


def _dense_extremes(X: np.ndarray, weight: np.ndarray) -> tuple[_Extreme, _Extreme]:
    low, high = X.min(axis=0), X.max(axis=0)
    return _Extreme(-low, weight @ (low == X)), _Extreme(high, weight @ (high == X))


def _column_sums(X: Any, values: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Weighted sums over the stored cells of `X`, had they these values."""
    return sparse.csc_array((values.astype(float, copy=False), X.indices, X.indptr), X.shape[::-1]) @ weight


def _unstored_weight(X: Any, weight: np.ndarray) -> np.ndarray:
    unstored = weight.sum() - _column_sums(X, np.ones(X.nnz), weight)
    return np.where(unstored > 0.5 * weight.min(), unstored, 0.0)


def _sparse_moments(X: Any, weight: np.ndarray) -> Moments:
    mean = _column_sums(X, X.data, weight) / weight.sum()
    unstored, gaps = _unstored_weight(X, weight), X.data - mean[X.indices]
    # The second term takes out the rounding of the mean, which would make a constant column vary.
    drift = (_column_sums(X, gaps, weight) - unstored * mean) / weight.sum()
    scatter = _column_sums(X, gaps**2, weight) + unstored * mean**2 - weight.sum() * drift**2
    return Moments(float(weight.sum()), mean + drift, np.maximum(scatter, 0))


def _sparse_extremes(X: Any, weight: np.ndarray) -> tuple[_Extreme, _Extreme]:
    unstored = _unstored_weight(X, weight)

    def largest(values: np.ndarray) -> _Extreme:
        top = np.where(unstored > 0, 0, -np.inf).astype(values.dtype)
        np.maximum.at(top, X.indices, values)
        return _Extreme(top, _column_sums(X, values == top[X.indices], weight) + unstored * (top == 0))

    return largest(-X.data), largest(X.data)


_DENSE = Moments.of, _dense_extremes
_SPARSE = _sparse_moments, _sparse_extremes
