"""Columns of flags, counts and categories."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from likely.errors import InputError
from likely.linear._products import forward, with_values
from likely.linear.naive_bayes._kinds import Columns, Linear, Tally


@dataclass
class BernoulliColumns(Columns):
    """Each column is on when above its threshold. Features: which are on, then which are missing."""

    threshold: np.ndarray
    kind = "bernoulli"

    def features(self, X: Any) -> Any:
        if sparse.issparse(X) and self.threshold.min() >= 0:
            own, d = self._own(X), len(self.positions)
            missing = np.isnan(own.data)
            flags = (own.data > self.threshold[own.indices]) | missing
            parts = flags.astype(float), own.indices + d * missing, own.indptr.copy()
            F = sparse.csr_array(parts, shape=(X.shape[0], 2 * d))
            F.eliminate_zeros()
            return F
        own = self._own_dense(X)
        return _flags_to_csr(np.hstack([own > self.threshold, np.isnan(own)]))

    def _counts(self, tally: Tally) -> tuple[np.ndarray, np.ndarray]:
        """The weight that is on, and that is not missing."""
        on, missing = np.split(tally.sums, 2)
        return on, np.maximum(tally.class_weight - missing, on)

    def log_likelihood(self, tally: Tally, smoothing: float) -> Linear:
        on, seen = self._counts(tally)
        log_off = np.log((seen - on + smoothing) / (seen + 2 * smoothing))
        log_odds = np.log((on + smoothing) / (seen - on + smoothing))
        return Linear(np.vstack([log_odds, -log_off]), log_off.sum(axis=0))

    def left_out(
        self, tally: Tally, F: Any, codes: np.ndarray, share: np.ndarray, smoothings: Sequence[float]
    ) -> Iterator[np.ndarray]:
        on, seen = self._counts(tally)
        # Columns that are off are not stored, so they are scored by tables: one for each class and share.
        pair_codes, pair_share, pair = _class_and_share(codes, share)
        pair_seen = np.maximum(seen[:, pair_codes] - pair_share, 0)
        pair_off = np.maximum(pair_seen - on[:, pair_codes], 0)
        row = _row_of_entries(F)
        is_on, column = F.indices < len(on), F.indices % len(on)
        cell, pair_cell = column * on.shape[1] + codes[row], column * len(pair_codes) + pair[row]
        entry_on, entry_seen = (np.maximum(table.take(cell) - share[row], 0) for table in (on, seen))
        for alpha in smoothings:
            log_off = np.log((pair_off + alpha) / (pair_seen + 2 * alpha))
            entries = is_on * np.log((entry_on + alpha) / (entry_seen + 2 * alpha)) - log_off.take(pair_cell)
            yield log_off.sum(axis=0)[pair] + np.bincount(row, entries, len(codes))

    def describe(self, tally: Tally, smoothing: float) -> dict[str, np.ndarray]:
        on, seen = self._counts(tally)
        return {"column": self.positions, "probability": (on + smoothing) / (seen + 2 * smoothing)}


@dataclass
class MultinomialColumns(Columns):
    """The columns count draws from one distribution over them all, as words do. Features: the counts."""

    kind = "multinomial"

    def features(self, X: Any) -> Any:
        own = self._own(X)
        F = sparse.csr_array(own) if sparse.issparse(own) else _flags_to_csr(own != 0)
        counts = (F.data if sparse.issparse(own) else own[own != 0]).astype(float, copy=False)
        if counts.min(initial=0) >= 0:  # none is missing either
            return with_values(F, counts)
        if np.any(negative := counts < 0):
            raise InputError(
                f"Negative values in data: column {self.positions[F.indices[negative.argmax()]]} (from 0) is "
                f'modelled as counts, but holds {counts[negative][0]:g}. Fit it with the kind "gaussian".'
            )
        return with_values(F, np.fmax(counts, 0))

    def log_likelihood(self, tally: Tally, smoothing: float) -> Linear:
        smoothed = np.add(tally.sums.T, smoothing, order="C")
        smoothed /= smoothed.sum(axis=1, keepdims=True)
        return Linear(np.log(smoothed, out=smoothed).T)

    def left_out(
        self, tally: Tally, F: Any, codes: np.ndarray, share: np.ndarray, smoothings: Sequence[float]
    ) -> Iterator[np.ndarray]:
        n_entries, length = np.diff(F.indptr), F.sum(axis=1)
        count = tally.sums.T.take((codes * F.shape[1]).repeat(n_entries) + F.indices)
        count -= share.repeat(n_entries) * F.data
        total = np.maximum(tally.sums.sum(axis=0)[codes] - share * length, 0)
        alphas = np.array(smoothings)[:, None]
        return iter(_sums_of_logs(F, count.clip(0), alphas) - length * np.log(total + alphas * F.shape[1]))

    def describe(self, tally: Tally, smoothing: float) -> dict[str, np.ndarray]:
        return {"column": self.positions, "probability": np.exp(self.log_likelihood(tally, smoothing).slope)}


@dataclass
class CategoricalColumns(Columns):
    """Each column takes one of its levels; any other value is as missing. Features: one-hot levels."""

    levels: list[np.ndarray]  # sorted
    kind = "categorical"

    def features(self, X: Any) -> Any:
        own = self._own_dense(X)
        index, known, start = np.empty(own.shape, np.int32), np.empty(own.shape, bool), 0
        for j, levels in enumerate(self.levels):
            at = np.minimum(np.searchsorted(levels, own[:, j]), len(levels) - 1)
            index[:, j], known[:, j] = start + at, levels[at] == own[:, j]
            start += len(levels)
        ends = np.r_[0, np.cumsum(known.sum(axis=1))]
        return sparse.csr_array((np.ones(ends[-1]), index[known], ends), shape=(len(own), start))

    def _totals(self, tally: Tally) -> tuple[np.ndarray, np.ndarray]:
        """For each level, the weight (levels, K) and the number of levels (levels,) of its column."""
        sizes = np.array([len(levels) for levels in self.levels])
        totals = np.add.reduceat(tally.sums, np.cumsum(sizes) - sizes)
        return totals.repeat(sizes, axis=0), sizes.repeat(sizes)

    def _probability(self, tally: Tally, smoothing: float) -> np.ndarray:
        totals, sizes = self._totals(tally)
        return (tally.sums + smoothing) / (totals + smoothing * sizes[:, None])

    def log_likelihood(self, tally: Tally, smoothing: float) -> Linear:
        return Linear(np.log(self._probability(tally, smoothing)))

    def left_out(
        self, tally: Tally, F: Any, codes: np.ndarray, share: np.ndarray, smoothings: Sequence[float]
    ) -> Iterator[np.ndarray]:
        row, (totals, sizes) = _row_of_entries(F), self._totals(tally)
        cell, size = F.indices.astype(np.intp) * totals.shape[1] + codes[row], sizes[F.indices]
        count, total = (np.maximum(table.take(cell) - share[row], 0) for table in (tally.sums, totals))
        for alpha in smoothings:
            yield np.bincount(row, np.log((count + alpha) / (total + alpha * size)), len(codes))

    def describe(self, tally: Tally, smoothing: float) -> dict[str, np.ndarray]:
        return {
            "column": self.positions.repeat([len(levels) for levels in self.levels]),
            "level": np.concatenate(self.levels),
            "probability": self._probability(tally, smoothing),
        }


def _sums_of_logs(F: Any, count: np.ndarray, alphas: np.ndarray) -> np.ndarray:
    """For each of `alphas` (m, 1), each row's sum of its entries times log(count + alpha), (m, n)."""
    most = count.max(initial=0)
    if most < len(count) and np.array_equal(whole := count.astype(F.indices.dtype), count):
        # Whole counts recur, so their logs come from a table.
        by_count = sparse.csr_array((F.data, whole, F.indptr), (F.shape[0], int(most) + 1))
        return forward(by_count, np.log(np.arange(most + 1) + alphas))
    return np.array([with_values(F, F.data * np.log(count + alpha)).sum(axis=1) for alpha in alphas])


def _flags_to_csr(flags: np.ndarray) -> Any:
    """Several times as fast as SciPy's conversion, which goes through coordinates."""
    n, d = flags.shape
    cells = np.flatnonzero(flags)
    return sparse.csr_array(
        (np.ones(len(cells)), cells % d, np.searchsorted(cells, np.arange(n + 1) * d)), (n, d)
    )


def _row_of_entries(F: Any) -> np.ndarray:
    return np.arange(F.shape[0]).repeat(np.diff(F.indptr))


def _class_and_share(codes: np.ndarray, share: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The distinct pairs of class and share, and each row's pair. Many shares are rounded to three bits."""
    shares, position = np.unique(share, return_inverse=True)
    if len(shares) > 32:
        fraction, exponent = np.frexp(share)
        shares, position = np.unique(np.ldexp(np.round(fraction * 8) / 8, exponent), return_inverse=True)
    pairs, pair = np.unique(codes * len(shares) + position, return_inverse=True)
    return pairs // len(shares), shares[pairs % len(shares)], pair
