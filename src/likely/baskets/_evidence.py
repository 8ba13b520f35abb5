"""What the training baskets say about each further item, as several estimates of its log probability."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from likely.compute import parallel_map, require_memory, row_blocks

_MOST_EXAMPLES, _MOST_EXAMPLE_ENTRIES = 20_000, 300_000
_BLOCK_CELLS = 1 << 19
_LIGHT = 0.1  # of the smoothing: a second opinion, which trusts small counts more
N_CLUES = 8


@dataclass(eq=False)
class Evidence:
    n_baskets: int
    pairs: sparse.csr_array  # (m, m): baskets that hold both items; on the diagonal, the one item
    examples: sparse.csr_array  # some of the baskets

    @classmethod
    def of(cls, X: sparse.csr_array) -> "Evidence":
        """X is 0/1, with its rows in random order."""
        n, m = X.shape
        n_pairs = min(float(np.sum(np.diff(X.indptr).astype(float) ** 2)), float(m) ** 2)
        require_memory(24 * n_pairs, f"Counting the pairs of {m:,} items", "Leave out the largest baskets.")
        return cls(n, _pair_counts(X), _first_examples(X))

    def without(self, X: sparse.csr_array, fold: slice) -> "Evidence":
        """The evidence of X, which this is, less some of its rows."""
        others = np.r_[: fold.start, fold.stop : min(self.n_baskets, fold.stop + _MOST_EXAMPLES)]
        n_left = self.n_baskets - (fold.stop - fold.start)
        return Evidence(n_left, self.pairs - _pair_counts(X[fold]), _first_examples(X[others]))

    @cached_property
    def counts(self) -> np.ndarray:
        return self.pairs.diagonal()

    @cached_property
    def popularity(self) -> np.ndarray:
        return ((self.counts + 0.5) / (self.n_baskets + 1)).astype(np.float32)

    @cached_property
    def _examples(self) -> sparse.csr_array:
        return self.examples.astype(np.float32)

    @property
    def block_rows(self) -> int:
        """How many baskets to ask about at once."""
        return max(4, _BLOCK_CELLS // max(self.examples.shape[0], 4 * self.examples.shape[1]))

    def mean_confidence(self, given: sparse.csr_array, smoothing: float) -> np.ndarray:
        """(q, m): the mean over given items i of P(j | i) = (n_ij + smoothing p_j) / (n_i + smoothing)."""
        sizes = np.diff(given.indptr)
        scale = 1 / (np.repeat(sizes, sizes) * (self.counts[given.indices] + smoothing))
        weights = sparse.csr_array(
            (scale.astype(np.float32), np.arange(given.nnz), given.indptr), (len(sizes), given.nnz)
        )
        seen = (weights @ self.pairs[given.indices]).toarray()
        return seen + np.outer(smoothing * weights.sum(axis=1), self.popularity)

    def clues(self, given: sparse.csr_array, smoothing: float) -> np.ndarray:
        """(N_CLUES, q, m): the log popularity of each item, then seven estimates of its log lift.

        Each row of `given` holds at least one item.
        """
        p = self.popularity
        lifts = [
            *self._pair_lifts(given, smoothing),
            np.log(self.mean_confidence(given, smoothing) / p),
            *self._neighbour_lifts(given),
        ]
        return np.array([np.broadcast_to(np.log(p), given.shape), *lifts], np.float32)

    def _pair_lifts(self, given: sparse.csr_array, smoothing: float) -> list[np.ndarray]:
        """The mean of log P(j | i) / p_j over the given items, under two smoothings, and its largest value."""
        (q, m), sizes = given.shape, np.diff(given.indptr)
        items, places = np.unique(given.indices, return_inverse=True)
        mean = sparse.csr_array(
            (np.repeat(1 / sizes, sizes).astype(np.float32), places, given.indptr), (q, len(items))
        )
        ratio = self.pairs[items].astype(np.float32).toarray() / self.popularity
        counts = self.counts[items, None].astype(np.float32)
        heavy, light = (np.log((ratio + a) / (counts + a)) for a in (smoothing, _LIGHT * smoothing))
        largest = np.full((q, m), -np.inf, np.float32)
        for place in range(sizes.max()):
            rows = np.flatnonzero(sizes > place)
            largest[rows] = np.maximum(largest[rows], heavy[places[given.indptr[rows] + place]])
        return [mean @ heavy, mean @ light, largest]

    def _neighbour_lifts(self, given: sparse.csr_array) -> list[np.ndarray]:
        """Votes of the baskets that hold most of the given items, which see what pairs alone cannot."""
        examples, p = self._examples, self.popularity
        overlap = examples @ given.T.astype(np.float32).toarray()  # (examples, q)
        lacking = overlap.max(axis=0) - overlap
        sharp, broad = (np.exp(-np.minimum(rate * lacking, 60)) * (overlap > 0) for rate in (3, 1))
        # A basket with little else in it says more about each thing that it does hold.
        focused = sharp / np.maximum(np.diff(examples.indptr).astype(np.float32)[:, None] - overlap, 1)
        return [
            np.log(((examples.T @ votes).T / p + prior) / (votes.sum(axis=0)[:, None] + prior))
            for votes, prior in ((sharp, 1), (broad, 10), (focused, 1))
        ]


def _pair_counts(X: sparse.csr_array) -> sparse.csr_array:
    ones = X.astype(np.int32)
    by_item = ones.T.tocsr()
    blocks = row_blocks(X.shape[1], max(1, X.shape[1] * _BLOCK_CELLS // max(1, X.nnz)))
    return sparse.vstack(parallel_map(lambda items: by_item[items] @ ones, blocks), "csr")


def _first_examples(X: sparse.csr_array) -> sparse.csr_array:
    return X[: min(_MOST_EXAMPLES, int(np.searchsorted(X.indptr, _MOST_EXAMPLE_ENTRIES)))]
