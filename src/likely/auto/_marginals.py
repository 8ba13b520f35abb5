"""Each column's distribution in the training rows: its typical values, and whether new rows still follow it."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from likely.errors import listed
from likely.tables import Features

N_TYPICAL = 12
_MOST_ROWS, _MOST_COMPARED = 20_000, 500
_FEWEST_ROWS = 20
# A column has drifted if this share of the rows would have to change, and chance explains that this seldom.
_LEAST_SHIFT, _FALSE_ALARMS = 0.2, 0.001


@dataclass(eq=False)
class Marginals:
    """`typical` holds evenly spaced quantiles of each feature, with a share of blanks. They also cut it into bins."""

    typical: np.ndarray  # (N_TYPICAL, d)
    counts: np.ndarray  # (compared features, bins): of the training rows

    @classmethod
    def fit(cls, features: Features) -> "Marginals":
        sample = features.take(np.random.default_rng(0).permutation(len(features))[:_MOST_ROWS])
        ranks = ((np.arange(N_TYPICAL) + 0.5) * len(sample) / N_TYPICAL).astype(int)
        marginals = cls(np.sort(sample.values, axis=0)[ranks], np.empty(0))
        # New rows bring new levels about as often as the training rows have levels that occur once.
        for j in np.flatnonzero(features.n_levels):
            codes, sizes = np.unique(features.values[:, j], return_counts=True)
            sample.values[np.isin(sample.values[:, j], codes[sizes == 1]), j] = np.nan
        marginals.counts = marginals.count(sample)
        return marginals

    def count(self, features: Features) -> np.ndarray:
        """The rows in each bin. The last two are for what is above or not among the typical values, and for blanks."""
        compared = _compared(features)
        counts = np.zeros((len(compared), N_TYPICAL + 2), np.int64)
        for place, j in enumerate(compared):
            values, typical = features.values[:, j], self.typical[:, j]
            bins = np.searchsorted(np.nan_to_num(typical, nan=np.inf), values)
            if features.n_levels[j]:
                bins[~np.isin(values, typical)] = N_TYPICAL
            counts[place] = np.bincount(
                np.where(np.isnan(values), N_TYPICAL + 1, bins), minlength=N_TYPICAL + 2
            )
        return counts

    def drifted(self, counts: np.ndarray, features: Features) -> dict[str, str]:
        """The columns whose `counts` differ from the training rows', most changed first, and how each differs."""
        if not len(counts) or counts[0].sum() < _FEWEST_ROWS:
            return {}
        both = np.stack([self.counts, counts])
        sizes = both.sum(axis=2, keepdims=True)
        pooled = both.sum(axis=0) / sizes.sum(axis=0)
        statistic = 2 * special.rel_entr(both, sizes * pooled).sum(axis=(0, 2))
        chance = special.chdtrc(np.maximum(np.count_nonzero(pooled, axis=1) - 1, 1), statistic)
        change = np.diff(both / sizes, axis=0)[0]
        shift, compared = np.abs(change).sum(axis=1) / 2, _compared(features)
        return {
            features.sources[compared[k]]: _how(change[k], bool(features.levels[compared[k]]))
            for k in np.argsort(-shift, kind="stable")
            if shift[k] > _LEAST_SHIFT and chance[k] < _FALSE_ALARMS / len(counts)
        }


def _compared(features: Features) -> list[int]:
    """Dates are left out, since new rows are nearly always later."""
    return [j for j, part in enumerate(features.parts) if not part][:_MOST_COMPARED]


def _how(change: np.ndarray, is_category: bool) -> str:
    if abs(change[-1]) > np.abs(change).sum() / 4:
        return f"{'more' if change[-1] > 0 else 'fewer'} blank{' or new' * is_category} values"
    if is_category:
        return "another mix of values"
    below = np.cumsum(change[:-1])
    if abs(below.sum()) < 0.5 * np.abs(below).sum():
        return "spread differently"
    return "lower" if below.sum() > 0 else "higher"


def drift_notices(drifted: dict[str, str]) -> list[str]:
    if not drifted:
        return []
    named = listed((f"{name} ({how})" for name, how in drifted.items()), 6)
    return [
        f"This table has drifted from the training table in {named}. "
        "The held-out score may not hold for it: check with evaluate, or fit again on rows like these."
    ]
