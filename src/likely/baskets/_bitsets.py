"""A bit for each basket: making the sets of baskets that hold each item, and counting where two overlap."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse

from likely.compute import row_blocks

_CACHED_WORDS = 1 << 15  # of one operand, so that each pass over it stays in the processor's cache
_BLOCK_WORDS = 1 << 20
_BLOCK_ENTRIES = 1 << 21


class Frontier(NamedTuple):
    """Itemsets waiting to be extended.

    Each row of `bits` is the baskets that hold some prefix and one more item. Rows with the same prefix are
    adjacent, in the order of their items. Some rows are pivots, each to be joined with the rows of its prefix.
    """

    bits: np.ndarray  # (N, words) uint64
    items: np.ndarray  # (N,)
    pivots: np.ndarray  # (P,): rows of `bits`
    counts: np.ndarray  # (P,)
    prefixes: np.ndarray  # (P, k)
    starts: np.ndarray  # (P,): the first row with the pivot's prefix
    stops: np.ndarray  # (P,): one past the last

    def blocks(self) -> list["Frontier"]:
        """The same pivots in runs whose joins take a bounded amount of memory."""
        words = (self.stops - self.starts) * (self.bits.shape[1] + 8)
        return [self] if words.sum() < _BLOCK_WORDS else list(map(self.some, _runs(words, _BLOCK_WORDS)))

    def some(self, pivots: slice | np.ndarray) -> "Frontier":
        return Frontier(self.bits, self.items, *(field[pivots] for field in self[2:]))


def _runs(costs: np.ndarray, most: int) -> list[slice]:
    """Runs of neighbours whose costs add up to about `most`."""
    cuts = np.flatnonzero(np.diff(np.cumsum(costs) // most)) + 1
    edges = [0, *cuts.tolist(), len(costs)]
    return list(map(slice, edges[:-1], edges[1:]))


def joint_counts(bits: np.ndarray, left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """The number of bits set in both `bits[left]` and `bits[right]`."""
    counts = np.empty(len(left), np.int64)
    # BLAS adds along short rows faster than `sum` does, and float32 is exact up to 2**24.
    ones = np.ones(bits.shape[1], np.float32 if bits.shape[1] <= 1 << 18 else np.float64)
    for rows in row_blocks(len(left), _CACHED_WORDS // bits.shape[1]):
        counts[rows] = np.bitwise_count(joined(bits, left[rows], right[rows])).astype(ones.dtype) @ ones
    return counts


def joined(bits: np.ndarray, left: np.ndarray, right: np.ndarray) -> np.ndarray:
    both = bits.take(left, axis=0)
    both &= bits.take(right, axis=0)
    return both


def _words(X: sparse.csr_array, baskets: np.ndarray, places: np.ndarray, n_words: int) -> sparse.csr_array:
    """(n_words, items): bit `places[i]` of a column says whether `baskets[i]` holds the item. Places rise."""
    powers = np.uint64(1) << (places & 63).astype(np.uint64)
    starts = np.searchsorted(places, 64 * np.arange(n_words + 1)).astype(X.indptr.dtype)
    return sparse.csr_array((powers, baskets, starts), shape=(n_words, X.shape[0])) @ X


def item_bits(X: sparse.csr_array | np.ndarray) -> np.ndarray:
    """(items, words): a bit for every basket."""
    n, m = X.shape
    if not isinstance(X, np.ndarray):
        everyone = np.arange(n, dtype=X.indices.dtype)
        return np.ascontiguousarray(_words(X, everyone, everyone, -(-n // 64)).toarray().T)
    bits = np.zeros((m, -(-n // 64)), np.uint64)
    bits.view(np.uint8)[:, : -(-n // 8)] = np.packbits(X.T, axis=1)
    return bits


def whole_frontier(bits: np.ndarray, counts: np.ndarray) -> Frontier:
    """Every item, with a bit for every basket. It suits dense baskets."""
    m = len(bits)
    items = np.arange(m, dtype=np.int32)
    return Frontier(bits, items, items, counts, np.empty((m, 0), np.int32), np.zeros(m, int), np.full(m, m))


def similar_items(X: sparse.csr_array, counts: np.ndarray) -> Iterator[slice]:
    """Runs of items whose counts, which rise, are close enough to share one width of bitset."""
    width_class = np.log2(np.maximum(counts / 128, 1)).astype(int) // 2
    entries = X.T @ np.diff(X.indptr).astype(np.int64)
    for value in np.unique(width_class):
        start, stop = np.searchsorted(width_class, [value, value + 1])
        for run in _runs(entries[start:stop], _BLOCK_ENTRIES):
            yield slice(start + run.start, start + run.stop)


def projected_frontier(
    X: sparse.csr_array, by_item: sparse.csc_array, roots: slice, min_count: int, look_back: bool
) -> Frontier:
    """Each root with its frequent companions, and a bit for only the baskets that hold the root.

    In sparse baskets that makes bitsets hundreds of times shorter. Earlier items are kept if `look_back`.
    """
    edges = by_item.indptr[roots.start : roots.stop + 1].astype(np.int64)
    counts, m = np.diff(edges), X.shape[1]
    n_roots, width = len(counts), -(-int(counts.max()) // 64)
    places = np.arange(edges[0], edges[-1]) + np.repeat(64 * width * np.arange(n_roots) - edges[:-1], counts)
    words = _words(X, by_item.indices[edges[0] : edges[-1]], places, n_roots * width)
    root, place = np.divmod(np.repeat(np.arange(n_roots * width), np.diff(words.indptr)), width)
    wanted = np.flatnonzero(look_back | (words.indices >= roots.start + root))
    pairs, pair = np.unique(root[wanted] * m + words.indices[wanted], return_inverse=True)
    frequent = np.bincount(pair, np.bitwise_count(words.data[wanted])) >= min_count
    kept = frequent[pair]
    bits = np.zeros((frequent.sum(), width), np.uint64)
    bits[(np.cumsum(frequent) - 1)[pair[kept]], place[wanted[kept]]] = words.data[wanted[kept]]
    root, items = np.divmod(pairs[frequent], m)
    bounds = np.searchsorted(root, np.arange(n_roots + 1))
    pivots, prefixes = np.flatnonzero(items == roots.start + root), np.empty((n_roots, 0), np.int32)
    return Frontier(bits, items.astype(np.int32), pivots, counts, prefixes, bounds[:-1], bounds[1:])
