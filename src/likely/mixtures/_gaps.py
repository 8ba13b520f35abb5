"""Blank measurements, integrated out exactly.

A row's features hold 0 for each blank. With a component's precision P and mean mu, the blank cells M are
Gaussian given the rest, with covariance C = inv(P_MM) and mean C g, where g = (P (mu - x))_M. Integrating
them out adds (g' C g + log det(2 pi C)) / 2 to the log density of the row with zeros in it.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from likely.compute import invert_stack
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

    rows: np.ndarray  # (r,) among the rows that have blanks
    cells: np.ndarray  # (m, r): row * d + column
    pattern: np.ndarray  # (r,): which of the distinct sets of columns
    pairs: np.ndarray  # (m, m, patterns): column * d + column
    to_pairs: sparse.csr_array  # sums (m * m * r, K) into (d * d, K)


class CorrelatedGaps:
    """The blanks of a block of rows, for components with full covariances."""

    def __init__(self, values: np.ndarray, blank: np.ndarray) -> None:
        self.rows = np.flatnonzero(blank.any(axis=1))
        self.values, blank = values[self.rows], blank[self.rows]
        d, sizes = blank.shape[1], blank.sum(axis=1)
        self.groups = []
        for m in np.unique(sizes).tolist():
            rows = np.flatnonzero(sizes == m)
            columns = blank[rows].nonzero()[1].reshape(-1, m)
            packed = np.ascontiguousarray(np.packbits(blank[rows], axis=1))
            keys = packed.view(f"V{packed.shape[1]}").ravel()
            _, first, pattern = np.unique(keys, return_index=True, return_inverse=True)
            pairs = columns.T[:, None] * d + columns.T
            entries = np.ones(pairs.size), pairs.ravel(), np.arange(pairs.size + 1)
            to_pairs = sparse.csr_array(entries, (pairs.size, d * d)).T
            self.groups.append(_Group(rows, rows * d + columns.T, pattern, pairs[:, :, first], to_pairs))

    def given(self, natural: Natural) -> "_CorrelatedFill":
        (K, d), precision = natural.means.shape, natural.precision.transpose(1, 2, 0)
        pull = self.values @ -precision.reshape(d, d * K)
        pull += natural.coef[:, 1 : 1 + d].T.ravel()
        pull, precision = pull.reshape(-1, K), precision.reshape(d * d, K)
        log_density, means, covariances = np.empty((len(self.rows), K)), [], []
        for group in self.groups:
            inverse, logdet = invert_stack(precision.take(group.pairs, axis=0))
            C, g = inverse.take(group.pattern, axis=2), pull.take(group.cells, axis=0)
            mean = np.einsum("ijrk,jrk->irk", C, g)
            normaliser = (len(g) * np.log(2 * np.pi) - logdet).take(group.pattern, axis=0)
            log_density[group.rows] = (np.einsum("irk,irk->rk", g, mean) + normaliser) / 2
            means.append(mean)
            covariances.append(C)
        return _CorrelatedFill(self, log_density, means, covariances)


class _CorrelatedFill(NamedTuple):
    gaps: CorrelatedGaps
    log_density: np.ndarray  # (rows with blanks, K)
    means: list[np.ndarray]  # for each group, (m, r, K)
    covariances: list[np.ndarray]  # for each group, (m, m, r, K)

    def add_log_density(self, log_joint: np.ndarray) -> None:
        log_joint.T[self.gaps.rows] += self.log_density

    def sums(self, resp: np.ndarray) -> np.ndarray:
        """What the blanks add to each component's sums of x and of the upper triangle of xx'."""
        values, resp = self.gaps.values, resp.T[self.gaps.rows]
        (n, d), K = values.shape, resp.shape[1]
        filled, among_blanks = np.zeros((n * d, K)), np.zeros((d * d, K))
        for group, mean, C in zip(self.gaps.groups, self.means, self.covariances, strict=True):
            share = resp[group.rows]
            filled[group.cells] = weighted = mean * share
            among_blanks += group.to_pairs @ (C * share + weighted[:, None] * mean).reshape(-1, K)
        filled = filled.reshape(n, d * K)
        with_known = (values.T @ filled).reshape(d, d, K)
        products = with_known + with_known.transpose(1, 0, 2) + among_blanks.reshape(d, d, K)
        return np.concatenate([filled.sum(axis=0).reshape(d, K), products[upper_triangle(d)]]).T
