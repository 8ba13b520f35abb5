"""Blank measurements, integrated out exactly.

A row's features hold 0 for each blank. With a component's precision P and mean mu, the blank cells M are
Gaussian given the rest, with covariance C = inv(P_MM) and mean C g, where g = (P (mu - x))_M. Integrating
them out adds (g' C g + log det(2 pi C)) / 2 to the log density of the row with zeros in it.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from likely.compute import distinct_patterns, invert_stack
from likely.mixtures._components import Natural, upper_triangle


class IndependentGaps:
    """The blanks of a block of rows, for components whose columns are independent."""

    def __init__(self, blank: np.ndarray) -> None:
        self.blank = blank.astype(float)

    def given(self, natural: Natural) -> "_IndependentFill":
        return _IndependentFill(self.blank, natural.means, 1 / natural.precision)


class _IndependentFill(NamedTuple):
    blank: np.ndarray  # (n, d)
    means: np.ndarray
    variances: np.ndarray

    def add_log_density(self, log_joint: np.ndarray) -> None:
        log_joint += (self.means**2 / self.variances + np.log(2 * np.pi * self.variances)) @ self.blank.T / 2

    def sums(self, resp: np.ndarray) -> np.ndarray:
        """What the blanks add to each component's sums of x and x^2."""
        counts = resp @ self.blank
        return np.hstack([counts * self.means, counts * (self.means**2 + self.variances)])


class _Group(NamedTuple):
    """Rows with the same number m of blanks, which one set of array operations can treat together."""

    rows: np.ndarray  # (r,)
    values: np.ndarray  # (r, d), with 0 for each blank
    cells: np.ndarray  # (m, r): the blanks' places in `values.flat`
    pattern: np.ndarray  # (r,): which of the distinct sets of columns
    pairs: np.ndarray  # (m, m, patterns): column * d + column
    to_pairs: sparse.csr_array  # sums (m * m * r, K) into (d * d, K)

    @classmethod
    def of(cls, rows: np.ndarray, values: np.ndarray, blank: np.ndarray) -> "_Group":
        (r, d), columns = blank.shape, blank.nonzero()[1].reshape(len(rows), -1).T
        first, pattern = distinct_patterns(blank)
        pairs = columns[:, None] * d + columns
        entries = np.ones(pairs.size), pairs.ravel(), np.arange(pairs.size + 1)
        to_pairs = sparse.csr_array(entries, (pairs.size, d * d)).T
        return cls(rows, values, np.arange(r) * d + columns, pattern, pairs[:, :, first], to_pairs)


class CorrelatedGaps:
    """The blanks of a block of rows, for components with full covariances."""

    def __init__(self, values: np.ndarray, blank: np.ndarray) -> None:
        sizes = blank.sum(axis=1)
        groups = (np.flatnonzero(sizes == m) for m in np.unique(sizes[sizes > 0]))
        self.groups = [_Group.of(rows, values[rows], blank[rows]) for rows in groups]

    def given(self, natural: Natural) -> "_CorrelatedFill":
        (K, d), fill = natural.means.shape, _CorrelatedFill(self.groups, [], [], [])
        precision = np.ascontiguousarray(natural.precision.transpose(1, 2, 0)).reshape(d * d, K)
        slope = np.ascontiguousarray(natural.coef[:, 1 : 1 + d].T)
        for group in self.groups:
            pull = (group.values @ precision.reshape(d, d * K)).reshape(-1, K).take(group.cells, axis=0)
            g = np.subtract(slope.take(group.cells % d, axis=0), pull, out=pull)
            inverse, logdet = invert_stack(precision.take(group.pairs, axis=0))
            mean = np.einsum("ijrk,jrk->irk", inverse.take(group.pattern, axis=2), g)
            normaliser = (len(g) * np.log(2 * np.pi) - logdet).take(group.pattern, axis=0)
            fill.log_densities.append((np.einsum("irk,irk->rk", g, mean) + normaliser) / 2)
            fill.means.append(mean)
            fill.covariances.append(inverse)
        return fill


class _CorrelatedFill(NamedTuple):
    """Each field has an entry for each group."""

    groups: list[_Group]
    log_densities: list[np.ndarray]  # (r, K)
    means: list[np.ndarray]  # (m, r, K)
    covariances: list[np.ndarray]  # (m, m, patterns, K)

    def add_log_density(self, log_joint: np.ndarray) -> None:
        for group, log_density in zip(self.groups, self.log_densities, strict=True):
            log_joint.T[group.rows] += log_density

    def sums(self, resp: np.ndarray) -> np.ndarray:
        """What the blanks add to each component's sums of x and of the upper triangle of xx'."""
        K, d, resp = len(resp), self.groups[0].values.shape[1], np.ascontiguousarray(resp.T)
        totals, with_known, among_blanks = np.zeros(d * K), np.zeros((d, d * K)), np.zeros((d * d, K))
        for group, mean, covariances in zip(self.groups, self.means, self.covariances, strict=True):
            share, filled = resp.take(group.rows, axis=0), np.zeros((group.values.size, K))
            filled[group.cells] = weighted = mean * share
            totals += np.ones(len(share)) @ filled.reshape(-1, d * K)
            with_known += group.values.T @ filled.reshape(-1, d * K)
            second = covariances.take(group.pattern, axis=2)
            second *= share
            second += weighted[:, None] * mean
            among_blanks += group.to_pairs @ second.reshape(-1, K)
        half = with_known.reshape(d, d, K)
        products = half + half.transpose(1, 0, 2) + among_blanks.reshape(d, d, K)
        return np.concatenate([totals.reshape(d, K), products[upper_triangle(d)]]).T
