"""The interface that every predictive distribution has."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from likely.compute import map_rows, row_blocks
from likely.errors import InputError

N_NODES = 1024
_ROWS_PER_BLOCK = 128


class Distribution(ABC):
    """The predictions for n rows: one distribution each, behind one object.

    `len(d)` is n and `d[rows]` takes rows. Arguments named `y` have one value a row, or one for all.
    """

    discrete: bool = False
    _row_fields: ClassVar[tuple[str, ...]]  # the attributes whose first axis is the rows

    @abstractmethod
    def mean(self) -> np.ndarray: ...

    @abstractmethod
    def std(self) -> np.ndarray: ...

    @abstractmethod
    def mode(self) -> np.ndarray: ...

    @abstractmethod
    def cdf(self, y: ArrayLike) -> np.ndarray:
        """P(Y <= y)."""

    @abstractmethod
    def logpdf(self, y: ArrayLike) -> np.ndarray:
        """The log density at y; for classes and counts, the log mass."""

    @abstractmethod
    def inverse_cdf(self, p: np.ndarray) -> np.ndarray:
        """The least y with cdf(y) >= p. `p` is (m, n) or (m, 1), and the result is (m, n)."""

    def __len__(self) -> int:
        return len(getattr(self, self._row_fields[0]))

    def __getitem__(self, rows: Any) -> Self:
        if not isinstance(rows, slice):
            rows = np.atleast_1d(np.arange(len(self))[rows])
        return self._take(rows)

    def _take(self, rows: slice | np.ndarray) -> Self:
        part = copy.copy(self)
        for name in self._row_fields:
            field = getattr(self, name)
            setattr(part, name, [item[rows] for item in field] if isinstance(field, list) else field[rows])
        return part

    def __repr__(self) -> str:
        return f"<{type(self).__name__} distributions for {len(self)} rows>"

    def quantile(self, levels: ArrayLike) -> np.ndarray:
        """Quantiles, (n, len(levels)), or (n,) for one level."""
        p = np.asarray(levels, float)
        if p.ndim > 1 or not np.all((p >= 0) & (p <= 1)):
            raise InputError(f"Quantile levels lie between 0 and 1, such as 0.05 for 5%; got {levels!s}.")
        values = np.swapaxes(self.inverse_cdf(p.reshape(-1, 1)), 0, 1)
        return values[:, 0] if p.ndim == 0 else values

    def median(self) -> np.ndarray:
        return self.quantile(0.5)

    def interval(self, level: float = 0.9) -> tuple[np.ndarray, np.ndarray]:
        """The central interval (low, high), ends included, that holds `level` of the probability."""
        if not 0 < level < 1:
            raise InputError(f"An interval's level lies between 0 and 1, such as 0.9 for 90%; got {level}.")
        ends = self.quantile([(1 - level) / 2, (1 + level) / 2])
        return ends[:, 0], ends[:, 1]

    def sample(self, m: int = 1, random_state: Any = None) -> np.ndarray:
        """Independent draws, (m, n)."""
        return self.inverse_cdf(np.random.default_rng(random_state).random((m, len(self))))

    def crps(self, y: ArrayLike) -> np.ndarray:
        """The continuous ranked probability score, E|Y - y| - E|Y - Y'| / 2, in the units of y."""
        y = np.asarray(y, float)
        return np.maximum(2 * self.shortfall(y) + (self.mean() - y) - self._half_mean_gap(), 0)

    def shortfall(self, y: ArrayLike) -> np.ndarray:
        """E[max(y - Y, 0)]: how far, on average, the outcome falls short of y."""
        y = np.broadcast_to(np.asarray(y, float), len(self))
        return self.expect(lambda outcome, rows: np.maximum(y[rows] - outcome, 0))

    def _half_mean_gap(self) -> np.ndarray:
        """E|Y - Y'| / 2 for independent Y and Y', which is the integral of F (1 - F)."""

        def integrate(outcomes: np.ndarray, mass: np.ndarray, rows: slice) -> np.ndarray:
            below = np.cumsum(mass, axis=0)[:-1]
            return np.sum(below * (1 - below) * np.diff(outcomes, axis=0), axis=0)

        return self.over_nodes(integrate)

    def nodes(self) -> tuple[np.ndarray, np.ndarray]:
        """Rising outcomes (m, n) and their masses (m, n) or (m, 1): a stand-in to take expectations over."""
        # Cells that are even in normal scores reach far into the tails.
        scores = np.linspace(-6, 6, 2 * N_NODES + 1)
        mass = np.diff(special.ndtr(scores[::2]))
        return self.inverse_cdf(special.ndtr(scores[1::2, None])), (mass / mass.sum())[:, None]

    def expect(self, function: Callable[[np.ndarray, slice], np.ndarray]) -> np.ndarray:
        """E[function(Y)] for each row. `function(outcomes, rows)` gets the (m, k) outcomes of k rows."""
        return self.over_nodes(lambda outcomes, mass, rows: np.sum(mass * function(outcomes, rows), axis=0))

    def over_nodes(self, function: Callable[[np.ndarray, np.ndarray, slice], np.ndarray]) -> np.ndarray:
        """`function(outcomes, mass, rows)` for the `nodes` of each block of rows, joined along its first axis."""
        return map_rows(
            lambda rows: function(*self[rows].nodes(), rows), row_blocks(len(self), _ROWS_PER_BLOCK)
        )


def row_parameters(**parameters: ArrayLike) -> list[np.ndarray]:
    """The parameters as float arrays of one length."""
    arrays = np.broadcast_arrays(*(np.atleast_1d(np.asarray(value, float)) for value in parameters.values()))
    for name, array in zip(parameters, arrays, strict=True):
        if array.ndim != 1 or np.isnan(array).any():
            raise InputError(f"{name} must be one number, or one for each row, and never NaN.")
    return list(arrays)


def require_non_negative(**parameters: np.ndarray) -> None:
    for name, array in parameters.items():
        if np.any(array < 0):
            raise InputError(f"{name} cannot be negative, but holds {array.min()}.")


def invert_by_bisection(dist: Distribution, p: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """`dist.inverse_cdf(p)` from its cdf alone, given (m, n) bounds on the answer."""
    unbounded = ~np.isfinite(low) | ~np.isfinite(high)
    limit = np.where(np.isfinite(high), low, high)
    low, high = np.where(unbounded, 0, low - dist.discrete), np.where(unbounded, 0, high)
    for _ in range(60):
        if dist.discrete and np.all(high - low <= 1):
            break
        middle = np.ceil((low + high) / 2) if dist.discrete else (low + high) / 2
        reached = dist.cdf(middle) >= p
        low, high = np.where(reached, low, middle), np.where(reached, middle, high)
    return np.where(unbounded, limit, high) + 0.0  # + 0.0 turns -0 into 0
