"""Several Gaussian mixtures side by side, and what each says of a row's blanks given the rest of it.

With a component's precision P and mean mu, and x holding 0 for each blank, the blanks M are Gaussian with
covariance C = inv(P_MM) and mean C g, where g = (P (mu - x))_M. The log density of the known part is that
of x plus (g' C g + log det C) / 2, up to a constant. A row costs O(d^2 + m^3) for each component.
Source: Ghahramani and Jordan (1994), "Supervised learning from incomplete data via an EM approach".
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from likely.compute import invert_stack, parallel_iter, row_blocks

_CHUNK_CELLS = 1 << 18  # so that a chunk's arrays stay in cache


class Alike(NamedTuple):
    """Rows with the same number m of blanks, which one set of array operations can treat together."""

    rows: np.ndarray  # (r,)
    values: np.ndarray  # (r, d), with 0 for blanks
    blanks: np.ndarray  # (m, r): their columns
    patterns: np.ndarray  # (m, p): the distinct sets of columns
    pattern: np.ndarray  # (r,): which of those each row has


def alike_rows(Z: np.ndarray, n_components: int) -> Iterator[Alike]:
    blank = np.isnan(Z)
    sizes, packed = blank.sum(axis=1), np.packbits(blank, axis=1)
    order = np.lexsort((*packed.T, sizes))
    is_new = np.r_[True, (packed[order[1:]] != packed[order[:-1]]).any(axis=1)]
    edges = np.flatnonzero(np.diff(sizes[order], prepend=-1, append=-1))
    for start, stop in zip(edges[:-1].tolist(), edges[1:].tolist(), strict=True):
        m = int(sizes[order[start]])
        for block in row_blocks(stop - start, _CHUNK_CELLS // (n_components * max(m * m, Z.shape[1]))):
            rows, first = order[start:stop][block], is_new[start:stop][block].copy()
            first[0] = True
            gaps = blank[rows]
            blanks = gaps.nonzero()[1].reshape(len(rows), m).T
            yield Alike(rows, np.where(gaps, 0, Z[rows]), blanks, blanks[:, first], first.cumsum() - 1)


class Posterior(NamedTuple):
    resp: np.ndarray  # (r, K): p(component | known cells), summing to 1 within each mixture
    means: np.ndarray  # (m, r, K): of the blanks
    covariances: np.ndarray  # (m, m, r, K)


@dataclass
class Mixtures:
    """K components in all; `sizes` says how many of them belong to each mixture."""

    sizes: np.ndarray
    counts: np.ndarray  # (K,): the rows behind each component
    means: np.ndarray  # (K, d)
    covariances: np.ndarray  # (K, d, d)

    @cached_property
    def _natural(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """P (d, d, K), P mu (d, K), and each component's log weight and density at the origin."""
        precision = np.linalg.inv(self.covariances)
        slope = np.einsum("kij,kj->ik", precision, self.means)
        spread = np.linalg.slogdet(self.covariances)[1] + np.sum(slope.T * self.means, axis=1)
        return np.ascontiguousarray(precision.transpose(1, 2, 0)), slope, np.log(self.counts) - spread / 2

    def posterior(self, chunk: Alike) -> Posterior:
        precision, slope, constant = self._natural
        (d, K), (m, r), patterns = slope.shape, chunk.blanks.shape, chunk.patterns
        pull = (chunk.values @ precision.reshape(d, d * K)).reshape(r, d, K)
        np.subtract(slope, pull, out=pull)
        twice_log = chunk.values @ slope + np.einsum("rd,rdk->rk", chunk.values, pull)
        within = precision.reshape(d * d, K).take(patterns[:, None] * d + patterns, axis=0)
        C, logdet = invert_stack(within.reshape(m, m, patterns.shape[1] * K))
        C, logdet = C.reshape(within.shape), logdet.reshape(-1, K)
        if patterns.shape[1] < r:
            C, logdet = C.take(chunk.pattern, axis=2), logdet.take(chunk.pattern, axis=0)
        pull = pull.reshape(-1, K).take(chunk.blanks + d * np.arange(r), axis=0)
        means = np.einsum("ijrk,jrk->irk", C, pull)
        twice_log += np.einsum("irk,irk->rk", pull, means) - logdet
        return Posterior(self._shares(np.add(twice_log.T / 2, constant[:, None], order="C")).T, means, C)

    def _shares(self, log_joint: np.ndarray) -> np.ndarray:
        """The softmax within each mixture, in place. It is (K, r), since reducing along short rows is slow."""
        for own in np.split(log_joint, self.sizes.cumsum()[:-1]):
            own -= own.max(axis=0)
            np.exp(own.clip(-60, 0, out=own), out=own)  # exp is slow where it underflows
            own /= own.sum(axis=0)
        return log_joint

    def moments(self, Z: np.ndarray) -> np.ndarray:
        """Each mixture's mean and mean square of each blank, (2, blanks, mixtures), blanks in row order."""
        sizes = np.isnan(Z).sum(axis=1)
        firsts, membership = sizes.cumsum() - sizes, np.eye(len(self.sizes)).repeat(self.sizes, axis=0)

        def of_chunk(chunk: Alike) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
            resp, means, covariances = self.posterior(chunk)
            squares = np.einsum("iirk->irk", covariances) + means**2
            places = firsts[chunk.rows] + np.arange(len(means))[:, None]
            return places, (means * resp) @ membership, (squares * resp) @ membership

        found = np.empty((2, sizes.sum(), len(self.sizes)))
        for places, mean, square in parallel_iter(of_chunk, alike_rows(Z, len(self.counts))):
            found[0, places], found[1, places] = mean, square
        return found
