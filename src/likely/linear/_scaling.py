"""The scale of each column, on which the penalty treats all columns alike."""

from collections.abc import Iterable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from likely.compute import Moments, map_reduce
from likely.errors import InputError
from likely.linear._products import column_sums, stored_range

# NumPy is slow along shorter rows than this, so such columns are laid out one after another.
FEW_COLUMNS = 32
NEAR = 100  # standard deviations from the origin, within which float64 needs no centring


class Scaling(NamedTuple):
    """Columns are fitted as `(x - mean) * factor`. A constant column has the factor 0."""

    mean: np.ndarray
    factor: np.ndarray
    variance: np.ndarray
    to_raw: Any = None  # from a polynomial basis's coefficients to the monomials'

    @property
    def mean_square(self) -> float:
        """Of the length of a scaled row."""
        return float(self.variance @ self.factor**2)


class Description(NamedTuple):
    """Of each column."""

    moments: Moments
    low: Any
    high: Any

    def merge(self, other: "Description") -> "Description":
        low, high = np.minimum(self.low, other.low), np.maximum(self.high, other.high)
        return Description(self.moments.merge(other.moments), low, high)


def described(X: Any, weight: np.ndarray, with_range: bool = True) -> Description:
    if not sparse.issparse(X) and X.shape[1] < FEW_COLUMNS:
        X = np.asfortranarray(X)
    with np.errstate(over="ignore", invalid="ignore"):
        return Description(_moments(X, weight), *(_range(X, weight) if with_range else (0, 0)))


def column_scaling(chunks: Iterable[tuple[Any, np.ndarray]], standardize: bool) -> Scaling:
    """From one or two passes over chunks of `(X, weight)`."""
    description = map_reduce(lambda chunk: described(*chunk, standardize), chunks, Description.merge)
    return scaling_from(description, chunks, standardize)


def scaling_from(
    description: Description, chunks: Iterable[tuple[Any, np.ndarray]], standardize: bool
) -> Scaling:
    """From the description of chunks of `(X, weight)`, and perhaps a pass over them.

    The scale is the standard deviation, but for a column that rests at its lowest or highest value
    in most rows (an indicator, a word, a border pixel). There it is divided by the root of twice the
    share of the other rows, so that a rare value is not blown up: an indicator's scale lies between
    0.5 and 0.71 however rare it is. Neither units, origin nor sign change the scaled column.
    """
    moments, low, high = description
    mean, variance = moments.mean, moments.variance
    if not np.isfinite(variance).all():
        raise InputError("X holds values too large to square, above about 1e150. Rescale those columns.")
    sd = np.sqrt(variance)
    varies = sd > 4 * np.finfo(float).eps * np.abs(mean)
    if not standardize:
        return Scaling(mean, varies.astype(float), variance)
    factor = np.divide(1, sd, out=np.zeros(len(sd)), where=varies)
    # An extreme that most rows hold is the nearer one, and within a standard deviation of the mean.
    nearer = np.where(mean - low <= high - mean, low, high)
    if (suspects := np.flatnonzero(varies & (np.abs(nearer - mean) < sd))).size:
        resting = map_reduce(partial(_weight_at, nearer, suspects), chunks) / moments.weight
        factor[suspects] *= np.sqrt(np.clip(2 * (1 - resting), 1e-12, 1))
    return Scaling(mean, factor, variance)


def _unstored_weight(X: Any, weight: np.ndarray) -> np.ndarray:
    unstored = weight.sum() - column_sums(X, np.ones(X.nnz), weight)
    return np.where(unstored > 0.5 * weight.min(), unstored, 0.0)


def _moments(X: Any, weight: np.ndarray) -> Moments:
    if not sparse.issparse(X) and np.all(weight == 1):
        X = X.astype(float, copy=False)
        mean, squares = weight @ X / len(X), np.einsum("ij,ij->j", X, X)
        scatter = squares - len(X) * mean**2
        # Near the origin, this loses few digits and spares a centred copy.
        return (
            Moments(float(len(X)), mean, scatter) if np.all(squares <= NEAR**2 * scatter) else Moments.of(X)
        )
    if not sparse.issparse(X) or not weight.any():
        return Moments.of(X, weight)
    mean = column_sums(X, X.data, weight) / weight.sum()
    unstored, gaps = _unstored_weight(X, weight), X.data - mean[X.indices]
    # The second term takes out the rounding of the mean, which would make a constant column vary.
    drift = (column_sums(X, gaps, weight) - unstored * mean) / weight.sum()
    scatter = column_sums(X, gaps**2, weight) + unstored * mean**2 - weight.sum() * drift**2
    return Moments(float(weight.sum()), mean + drift, np.maximum(scatter, 0))


def _range(X: Any, weight: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    if not sparse.issparse(X):
        return X.min(axis=0), X.max(axis=0)
    return stored_range(X.indices, X.data, _unstored_weight(X, weight) > 0)


def _weight_at(values: np.ndarray, columns: np.ndarray, chunk: tuple[Any, np.ndarray]) -> np.ndarray:
    """For each of `columns`, the weight of the rows that hold its entry of `values`."""
    X, weight = chunk
    if not sparse.issparse(X):
        return weight @ (values == X)[:, columns]
    stored = column_sums(X, X.data == values[X.indices], weight)
    return (stored + _unstored_weight(X, weight) * (values == 0))[columns]
