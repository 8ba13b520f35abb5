"""Weighted summaries of columns."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from likely.compute._chunks import map_reduce


class Moments(NamedTuple):
    """Centred moments of columns. They merge without cancellation, however far the data is from 0."""

    weight: float
    mean: np.ndarray  # (d,)
    scatter: np.ndarray  # sum of w (x - mean)(x - mean)': (d, d), or only its diagonal, (d,)

    @property
    def variance(self) -> np.ndarray:
        return (np.diagonal(self.scatter) if self.scatter.ndim == 2 else self.scatter) / self.weight

    @classmethod
    def of(cls, X: np.ndarray, weight: np.ndarray | None = None, *, full: bool = False) -> "Moments":
        """The moments of one dense chunk, in float64."""
        total = float(len(X) if weight is None else weight.sum())
        d = X.shape[1]
        if total == 0:
            return cls(0.0, np.zeros(d), np.zeros((d, d) if full else d))
        # Measured from the first row, a constant column has a scatter of exactly zero.
        centred = np.subtract(X, X[0], dtype=np.float64)
        shift = (centred.sum(axis=0) if weight is None else weight @ centred) / total
        centred -= shift
        if weight is not None:
            centred *= np.sqrt(weight)[:, None]
        scatter = centred.T @ centred if full else np.einsum("ij,ij->j", centred, centred)
        return cls(total, X[0] + shift, scatter)

    def merge(self, other: "Moments") -> "Moments":
        """The moments of both parts together (Chan, Golub and LeVeque's pairwise update)."""
        if self.weight == 0:
            return other
        total = self.weight + other.weight
        gap = other.mean - self.mean
        between = np.outer(gap, gap) if self.scatter.ndim == 2 else gap**2
        scatter = self.scatter + other.scatter + between * (self.weight * other.weight / total)
        return Moments(total, self.mean + gap * (other.weight / total), scatter)


def moments(chunks: Iterable[tuple[Any, ...]], *, full: bool = False) -> Moments:
    """Moments over chunks of `(X,)` or `(X, weight)`; `full` keeps the products between columns."""
    return map_reduce(lambda chunk: Moments.of(*chunk, full=full), chunks, Moments.merge)


def weighted_quantile(values: np.ndarray, levels: ArrayLike, weight: np.ndarray | None = None) -> np.ndarray:
    """Quantiles along the first axis. A weight of 3 gives exactly what three copies of the row would."""
    return np.quantile(values, np.asarray(levels, float), axis=0, weights=weight, method="inverted_cdf")


def row_counts(weight: np.ndarray | None, n_rows: int) -> np.ndarray:
    """How many rows each row counts for as evidence.

    A weight of 3 is three copies, up to an average of 10. Fractions cannot be copies, so only their ratios count.
    """
    if weight is None:
        return np.ones(n_rows)
    return weight * count_factor(weight.mean(), bool(np.any(weight % 1)))


def count_factor(mean_weight: float, has_fractions: bool) -> float:
    """What `row_counts` multiplies all weights by."""
    return float((1 if has_fractions else np.clip(mean_weight, 1, 10)) / mean_weight)
