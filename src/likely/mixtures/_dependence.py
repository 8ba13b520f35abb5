"""Which pairs of columns depend on each other, in any way: by mutual information between their bins."""

from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, entr

from likely.compute import checkpoint, row_blocks

_MOST_BINS = 12
_MOST_PAIRS = 5000
_FALSE_ALARM = 0.05  # the chance that independent columns give any pair at all


class Dependence(NamedTuple):
    first: str
    second: str
    strength: float  # 0 for independent columns, 1 where one fixes the other; near |r| for a Gaussian pair
    correlation: float  # of the ranks, where both columns are ordered; else NaN


class Binned:
    """Columns cut into bins of equal size, or into their commonest levels. Blanks are left out of a pair."""

    def __init__(self, values: np.ndarray, names: list[str], is_ordered: np.ndarray) -> None:
        self.names, self.is_ordered = names, is_ordered
        n_bins = int(np.clip(np.sqrt(len(values) / 8), 2, _MOST_BINS))
        self.bins = np.full(values.T.shape, _MOST_BINS, np.int16)
        self.ranks: np.ndarray = np.full(values.T.shape, np.nan, np.float32)
        for j, column in enumerate(values.T):
            known = ~np.isnan(column)
            _, codes, counts = np.unique(column[known], return_inverse=True, return_counts=True)
            rank = (counts.cumsum() - counts / 2) / max(1, known.sum())
            if len(counts) <= n_bins:
                bins = np.arange(len(counts))
            elif is_ordered[j]:
                bins = _equal_bins(counts, n_bins)
            else:
                by_count = np.argsort(np.argsort(-counts, kind="stable"))
                bins = np.minimum(by_count, np.clip(np.sum(counts >= 5), 1, _MOST_BINS - 1))
            self.bins[j, known], self.ranks[j, known] = bins[codes], rank[codes]

    def strongest(self, most: int) -> list[Dependence]:
        """Among many columns, only the pairs with the highest rank correlations are measured."""
        d = len(self.names)
        n_pairs = d * (d - 1) // 2
        pairs = list(combinations(range(d), 2)) if n_pairs <= _MOST_PAIRS else self._screened()
        return self._ranked(pairs, n_pairs, most)

    def with_last(self) -> list[Dependence]:
        """The last column's dependence on each other one."""
        last = len(self.names) - 1
        return self._ranked([(j, last) for j in range(last)], last, last)

    def _screened(self) -> list[tuple[int, int]]:
        ranks = np.nan_to_num(self.ranks[:, :: -(-self.ranks.shape[1] // 500)] - np.float32(0.5))
        ranks /= np.maximum(np.linalg.norm(ranks, axis=1, keepdims=True), 1e-9)
        sizes, pairs = np.zeros(0), np.zeros((0, 2), int)
        for block in row_blocks(len(ranks), 256):
            checkpoint()
            size = np.triu(np.abs(ranks[block] @ ranks[block.start :].T), 1)
            high = size > (sizes.min() if len(sizes) == _MOST_PAIRS else 0)
            sizes, pairs = np.r_[sizes, size[high]], np.r_[pairs, np.argwhere(high) + block.start]
            kept = np.argsort(-sizes, kind="stable")[:_MOST_PAIRS]
            sizes, pairs = sizes[kept], pairs[kept]
        return list(map(tuple, pairs.tolist()))

    def _ranked(self, pairs: list[tuple[int, int]], n_tests: int, most: int) -> list[Dependence]:
        strengths = np.array([self._strength(i, j, _FALSE_ALARM / n_tests) for i, j in pairs])
        order = np.argsort(-strengths, kind="stable")[: min(most, np.count_nonzero(strengths))]
        return [
            Dependence(self.names[i], self.names[j], float(strength), self._correlation(i, j))
            for (i, j), strength in ((pairs[place], strengths[place]) for place in order)
        ]

    def _strength(self, i: int, j: int, alarm: float) -> float:
        """Linfoot's sqrt(1 - exp(-2 I)) over its greatest possible value; 0 if a G-test finds nothing."""
        checkpoint()
        side = _MOST_BINS + 1
        cells = np.bincount(self.bins[i] * side + self.bins[j], minlength=side**2)
        counts = cells.reshape(side, side)[:-1, :-1]
        n, margins = counts.sum(), [totals[totals > 0] for totals in (counts.sum(axis=0), counts.sum(axis=1))]
        dof = (len(margins[0]) - 1) * (len(margins[1]) - 1)
        if not n or not dof:
            return 0.0
        entropies = [entr(totals / n).sum() for totals in margins]
        information = sum(entropies) - entr(counts / n).sum()
        williams = 1 + np.prod([np.sum(n / totals) - 1 for totals in margins]) / (6 * n * dof)
        if chdtrc(dof, max(0, 2 * n * information / williams)) > alarm:
            return 0.0
        chance = dof / (2 * n)
        if information <= chance:
            return 0.0
        return min(
            1.0, np.sqrt(np.expm1(2 * (chance - information)) / np.expm1(2 * (chance - min(entropies))))
        )

    def _correlation(self, i: int, j: int) -> float:
        if not (self.is_ordered[i] and self.is_ordered[j]):
            return np.nan
        first, second = self.ranks[[i, j]]
        known = ~np.isnan(first + second)
        return float(np.asarray(np.corrcoef(first[known], second[known]))[0, 1])


def _equal_bins(counts: np.ndarray, n_bins: int) -> np.ndarray:
    """A bin for each distinct value, in order. A value that fills many bins takes one, and leaves the rest."""
    sizes = np.minimum(counts, max(1, (counts.sum() - counts.max()) / (n_bins - 1)))
    return ((sizes.cumsum() - sizes / 2) / sizes.sum() * n_bins).astype(int)
