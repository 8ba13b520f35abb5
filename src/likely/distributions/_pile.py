"""One value that a large share of the rows take exactly, such as 0 for claims."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from likely.distributions._quantiles import Quantiles

_LEAST_SHARE, _FEWEST_ROWS = 0.1, 10
_MOST_CUT = 0.9  # of the other rows' distribution, where it strays past the pile


def piled_value(y: np.ndarray, counts: np.ndarray) -> float | None:
    """The commonest value, if it is far commoner than most and leaves enough other rows to learn from."""
    values, codes, sizes = np.unique(y, return_inverse=True, return_counts=True)
    piles = np.bincount(codes, counts)
    top = piles.argmax()
    # On a coarse scale, such as ages in years, the commonest value is no commoner than those next to it.
    neighbours = np.pad(piles, 1)[[top, top + 2]]
    is_common = piles[top] >= max(_LEAST_SHARE * piles.sum(), 5 * np.median(piles), 4 * neighbours.max())
    return float(values[top]) if is_common and _FEWEST_ROWS <= sizes[top] <= len(y) - _FEWEST_ROWS else None


@dataclass
class Pile:
    """The chance that a row is on `value`: logistic in the row's scale, and in `gap`, its mean less that value."""

    value: float
    low: float  # where all other values are above the pile, the least of them; else -inf
    high: float
    units: np.ndarray  # of gaps, and of scales
    span: np.ndarray  # (2, terms): the least and greatest of each term in the fitted rows
    coef: np.ndarray
    intercept: float

    @classmethod
    def fit(
        cls, value: float, y: np.ndarray, gap: np.ndarray, scale: np.ndarray, counts: np.ndarray
    ) -> "Pile":
        from sklearn.linear_model import LogisticRegression

        others = y[y != value]
        units = np.maximum(np.average([np.abs(gap), scale], axis=1, weights=counts), 1e-150)
        terms = _terms(gap, scale, units)
        chance = LogisticRegression(C=3.0, solver="newton-cholesky").fit(terms, y == value, counts)
        return cls(
            value,
            float(others.min()) if value < others.min() else -np.inf,
            float(others.max()) if value > others.max() else np.inf,
            units,
            np.array([terms.min(axis=0), terms.max(axis=0)]),
            chance.coef_[0],
            float(chance.intercept_[0]),
        )

    def added_to(self, others: Quantiles, gap: np.ndarray, scale: np.ndarray) -> Quantiles:
        """The mixture of the pile and the distribution of the other values, at the same levels."""
        chance = special.expit(
            np.clip(_terms(gap, scale, self.units), *self.span) @ self.coef + self.intercept
        )
        first = np.minimum(others.cdf(self.low), _MOST_CUT) if self.low > -np.inf else 0.0
        last = np.maximum(others.cdf(self.high), 1 - _MOST_CUT) if self.high < np.inf else 1.0
        share_below = 0 if self.low > -np.inf else 1 if self.high < np.inf else others.cdf(self.value)
        below = (1 - chance) * share_below
        levels = others.levels[:, None]
        within = np.where(levels < below, levels, levels - chance) / np.maximum(1 - chance, 1e-12)
        values = others.inverse_cdf(np.clip(first + within * (last - first), 1e-6, 1 - 1e-6))
        # Each end of the pile goes to the nearest level, so that on average its mass is right.
        half = np.gradient(others.levels)[:, None] / 2
        on_pile = (levels + half >= below) & (levels - half <= below + chance)
        return Quantiles(others.levels, np.where(on_pile, self.value, np.clip(values, self.low, self.high)).T)


def _terms(gap: np.ndarray, scale: np.ndarray, units: np.ndarray) -> np.ndarray:
    gap, scale = 2 * gap / units[0], scale / units[1]
    distance = np.arcsinh(gap / scale)
    return np.column_stack([distance, np.abs(distance), np.arcsinh(gap), np.arcsinh(2 * scale)])
