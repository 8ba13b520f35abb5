"""Each column as variables of a Gaussian mixture: one for a number, and indicators for a category."""

from typing import NamedTuple

import numpy as np

from likely.tables import Scaling

_MOST_INDICATORS, _FEWEST_ROWS, _MOST_STEPS = 20, 2, 12
_FARTHEST = 1e4  # in standard deviations: a wilder cell would cost its row every digit
_NUMBER_FLOOR = 1e-4
_INDICATOR_FLOOR = 0.3  # of its variance; with none, components would all be spent on telling levels apart


class NumberCoding(NamedTuple):
    """(x - centre) / scale, where a heavily skewed x is first replaced by asinh((x - anchor) / knee)."""

    centre: float
    scale: float
    anchor: float
    knee: float  # 0 where the column is not skewed
    span: tuple[float, float]  # the least and greatest known value
    levels: np.ndarray  # every value, where only a few recur; else empty

    @classmethod
    def fit(cls, known: np.ndarray) -> "NumberCoding":
        found = Scaling.fit(known[None].copy(), None, squash=False, normalise_skew=True)
        anchor, knee = (float(found.anchor[0]), float(found.knee[0])) if len(found.skewed) else (0.0, 0.0)
        levels = np.unique(known)
        span = float(levels[0]), float(levels[-1])
        steps = levels if len(levels) <= min(_MOST_STEPS, len(known) / 4) else np.zeros(0)
        return cls(float(found.centre[0]), float(found.scale[0]), anchor, knee, span, steps)

    @property
    def width(self) -> int:
        return 1

    @property
    def floor(self) -> np.ndarray:
        """The least variance of a component: for a stepped number, that of rounding to its steps."""
        step = np.median(np.diff(self(self.levels)[:, 0])) if len(self.levels) else 0.0
        return np.array([_NUMBER_FLOOR + min(step**2 / 12, _INDICATOR_FLOOR)])

    def _warped(self, values: np.ndarray) -> np.ndarray:
        return np.arcsinh((values - self.anchor) / self.knee) if self.knee else values

    def __call__(self, values: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):
            return ((self._warped(values) - self.centre) / self.scale).clip(-_FARTHEST, _FARTHEST)[:, None]

    @property
    def unit(self) -> float:
        """A power of two near the spread of the values, so that dividing by it loses nothing."""
        return float(2 ** np.round(np.log2(self.knee or self.scale)))

    def restored(self, mean: np.ndarray, sd: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean and the spread in the column's own units, given those of its variable."""
        mean, sd = self.centre + self.scale * mean, self.scale * sd
        if not self.knee:
            return mean, sd
        # The logarithm is undone only as far as the data vouch for it.
        low, high = self._warped(np.array(self.span))
        mean, sd = mean.clip(low - 1, high + 1), sd.clip(max=min(self.scale, 2))
        reach = self.knee * np.exp(sd**2 / 2)
        return self.anchor + reach * np.sinh(mean), reach * np.cosh(mean) * sd


class LevelCoding(NamedTuple):
    """Levels fall into groups: one for each common level, commonest first, and one for all the rest.

    Every group but the first has a centred indicator.
    """

    levels: np.ndarray  # (L,) sorted: a category's codes, or a constant number
    groups: np.ndarray  # (L,)
    rates: np.ndarray  # (L,): each level's share of the known cells

    @classmethod
    def fit(cls, known: np.ndarray) -> "LevelCoding":
        levels, counts = np.unique(known, return_counts=True)
        ranks = np.argsort(np.argsort(-counts, kind="stable"))
        n_common = np.clip(np.count_nonzero(counts >= _FEWEST_ROWS), 1, _MOST_INDICATORS)
        return cls(levels, np.minimum(ranks, n_common), counts / len(known))

    @property
    def width(self) -> int:
        return len(self.group_rates) - 1

    @property
    def group_rates(self) -> np.ndarray:
        return np.bincount(self.groups, self.rates, minlength=2)  # a constant too has one indicator

    @property
    def floor(self) -> np.ndarray:
        rates = self.group_rates[1:]
        return _INDICATOR_FLOOR * rates * (1 - rates) + 1e-3

    def groups_of(self, values: np.ndarray) -> np.ndarray:
        """-1 for a blank, or a value that is not a level."""
        places = np.searchsorted(self.levels, values).clip(max=len(self.levels) - 1)
        return np.where(self.levels[places] == values, self.groups[places], -1)

    def __call__(self, values: np.ndarray) -> np.ndarray:
        rates = self.group_rates
        rows = np.vstack([(np.eye(len(rates)) - rates)[:, 1:], np.full(len(rates) - 1, np.nan)])
        return rows[self.groups_of(values)]


Coding = NumberCoding | LevelCoding


def fit_coding(values: np.ndarray, is_category: bool) -> Coding:
    """A constant number is a category with one level."""
    known = values[~np.isnan(values)]
    if is_category or known.min() == known.max():
        return LevelCoding.fit(known)
    return NumberCoding.fit(known)
