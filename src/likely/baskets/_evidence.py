"""What the training baskets say about each further item, as several estimates of its log probability."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from likely.compute import parallel_map, require_memory, row_blocks

_MOST_EXAMPLES, _MOST_EXAMPLE_ENTRIES = 20_000, 300_000
_BLOCK_CELLS = 1 << 19
_LIGHT = 0.1  # of the smoothing: a second opinion, which trusts small counts more
N_CLUES = 8


class GivenPairs(NamedTuple):
    """What the pairs say, for the k distinct items i of some partial baskets."""

    mean: sparse.csr_array  # (q, k): averages over each basket's items
    ratio: np.ndarray  # (k, m): n_ij / p_j
    counts: np.ndarray  # (k, 1): n_i

    def lifts(self, smoothing: float) -> np.ndarray:
        """P(j | i) / p_j, where P(j | i) = (n_ij + smoothing p_j) / (n_i + smoothing)."""
        return (self.ratio + np.float32(smoothing)) / (self.counts + np.float32(smoothing))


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

    @cached_property
    def _ballot(self) -> sparse.csc_array:
        """(m + 1, examples): adds up the examples' votes for each item, and last all their votes."""
        everyone = sparse.csr_array(np.ones((self.examples.shape[0], 1), np.float32))
        return sparse.hstack([self._examples, everyone], "csr").T

    @property
    def block_rows(self) -> int:
        """How many baskets to ask about at once."""
        return max(4, _BLOCK_CELLS // max(self.examples.shape[0], 4 * self.examples.shape[1]))

    def pairs_of(self, given: sparse.csr_array) -> GivenPairs:
        """Each row of `given` holds at least one item."""
        sizes, (items, places) = np.diff(given.indptr), np.unique(given.indices, return_inverse=True)
        shares = np.repeat(1 / sizes, sizes).astype(np.float32)
        return GivenPairs(
            sparse.csr_array((shares, places, given.indptr), (len(sizes), len(items))),
            self.pairs[items].astype(np.float32).toarray() / self.popularity,
            self.counts[items, None].astype(np.float32),
        )

    def clues(self, given: sparse.csr_array, smoothing: float) -> np.ndarray:
        """(N_CLUES, q, m): the log popularity of each item, then seven estimates of its log lift.

        From pairs, they are the mean log lift over the given items under two smoothings, the largest, and the
        log of the mean lift. The last three are from votes.
        """
        pairs = self.pairs_of(given)
        mean, lifts = pairs.mean, pairs.lifts(smoothing)
        heavy, light = np.log(lifts), np.log(pairs.lifts(_LIGHT * smoothing))
        sizes, largest = np.diff(given.indptr), np.full(given.shape, -np.inf, np.float32)
        for place in range(sizes.max()):
            rows = np.flatnonzero(sizes > place)
            largest[rows] = np.maximum(largest[rows], heavy[mean.indices[given.indptr[rows] + place]])
        base = np.broadcast_to(np.log(self.popularity), given.shape)
        from_pairs = mean @ heavy, mean @ light, largest, np.log(mean @ lifts)
        return np.array([base, *from_pairs, *self._neighbour_lifts(given)], np.float32)

    def _neighbour_lifts(self, given: sparse.csr_array) -> list[np.ndarray]:
        """Votes of the baskets that hold most of the given items, which see what pairs alone cannot."""
        examples = self._examples
        overlap = examples @ given.T.astype(np.float32).toarray(order="C")  # (examples, q)
        # A vote falls by e, or by e cubed, for each item that it lacks. These arrays are large, so they are reused.
        broad = overlap - overlap.max(axis=0)
        np.exp(broad.clip(-60, 0, out=broad), out=broad)
        sharp, is_related = broad.clip(math.exp(-20), 1), overlap > 0
        sharp *= sharp * sharp
        sharp *= is_related
        broad *= is_related
        # A basket with little else in it says more about each thing that it does hold.
        others = np.subtract(np.diff(examples.indptr).astype(np.float32)[:, None], overlap, out=overlap)
        focused = np.divide(sharp, others.clip(1, np.inf, out=others), out=others)
        tallies = (self._ballot @ votes for votes in (sharp, broad, focused))
        return [
            np.log((tally[:-1].T / self.popularity + prior) / (tally[-1, :, None] + prior))
            for tally, prior in zip(tallies, (1, 10, 1), strict=True)
        ]


def _pair_counts(X: sparse.csr_array) -> sparse.csr_array:
    ones = X.astype(np.int32)
    by_item = ones.T.tocsr()
    blocks = row_blocks(X.shape[1], max(1, X.shape[1] * _BLOCK_CELLS // max(1, X.nnz)))
    return sparse.vstack(parallel_map(lambda items: by_item[items] @ ones, blocks), "csr")


def _first_examples(X: sparse.csr_array) -> sparse.csr_array:
    return X[: min(_MOST_EXAMPLES, int(np.searchsorted(X.indptr, _MOST_EXAMPLE_ENTRIES)))]
