"""K-d trees, for rows of few columns."""

import numpy as np

from likely.compute import Rows, map_rows, parallel_map, row_blocks
from likely.neighbors._blocked import by_query, least
from likely.neighbors._layout import LEAF_ROWS, PANEL_ROWS

_SUBTREE_ROWS = 2**15


class SciPyTree:
    """For radius queries, and for small batches, which would not repay loading Numba."""

    def __init__(self, X: np.ndarray, manhattan: bool) -> None:
        from scipy.spatial import cKDTree

        self.tree = cKDTree(X, balanced_tree=False, compact_nodes=False)
        self.p = 1 if manhattan else 2

    def nearest(self, Q: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
        distances, rows = map_rows(lambda chunk: self.tree.query(chunk[0], k, p=self.p), Rows(Q, size=1024))
        return distances.reshape(-1, k), rows.reshape(-1, k)

    def within(self, Q: np.ndarray, radius: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """How many rows are within `radius` of each query; then their distances and numbers, nearest first."""
        from scipy.spatial import cKDTree

        def search(chunk: tuple) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
            # SciPy compares squares, whose rounding could lose a row at exactly the radius.
            pairs = cKDTree(chunk[0], leafsize=1).sparse_distance_matrix(
                self.tree, radius * (1 + 1e-12), self.p, output_type="ndarray"
            )
            return by_query(pairs["i"], pairs["j"], pairs["v"].copy(), radius, len(chunk[0]))

        return map_rows(search, Rows(Q, size=2048))


class CompiledTree:
    """A complete tree, split at medians, whose leaves are measured with vector instructions.

    Node 1 is the root, and node i has the children 2 i and 2 i + 1. The nodes from `len(cuts)` on are leaves.
    """

    def __init__(self, X: np.ndarray, manhattan: bool) -> None:
        self.manhattan = manhattan
        n, d = X.shape
        self.depth = ((n - 1) // LEAF_ROWS).bit_length()
        n_leaves = 2**self.depth
        self.columns, self.cuts = np.zeros(n_leaves, np.intp), np.zeros(n_leaves)
        # Slots from n on are fillers that make all leaves one size. They split like the rows that they repeat.
        slots = np.arange(n_leaves * -(-n // n_leaves))
        padded = X.take(slots, axis=0, mode="wrap")
        top = ((n - 1) // _SUBTREE_ROWS).bit_length()
        subtrees = self._split(padded, slots[None], 1, top)
        self.rows = np.concatenate(
            parallel_map(
                lambda i: self._split(padded, subtrees[[i]], 2**top + i, self.depth - top), range(2**top)
            )
        )
        padded[n:] = np.inf
        self.leaves = np.full((n_leaves, d, LEAF_ROWS), np.inf, X.dtype)
        self.leaves[:, :, : self.rows.shape[1]] = padded.take(self.rows, axis=0).transpose(0, 2, 1)

    def _split(self, X: np.ndarray, slots: np.ndarray, node: int, n_levels: int) -> np.ndarray:
        """Halve the slots of `node`, (1, size), level by level; each time along the column that looks widest."""
        for level in range(n_levels):
            count, size = slots.shape
            sample = X.take(slots.T[:: max(4, size // 64)], axis=0)
            columns = (sample.max(axis=0) - sample.min(axis=0)).argmax(axis=1)
            values = X.take(slots * X.shape[1] + columns[:, None])
            order = np.argpartition(values, size // 2, axis=1)
            order += size * np.arange(count)[:, None]
            nodes = slice(node << level, (node + 1) << level)
            self.columns[nodes], self.cuts[nodes] = columns, values.take(order[:, size // 2])
            slots = slots.take(order).reshape(2 * count, -1)
        return slots

    def nearest(self, Q: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
        from likely.neighbors import _jit

        Q = np.ascontiguousarray(Q, np.float64)
        node, starts = np.ones(len(Q), np.intp), np.arange(0, Q.size, Q.shape[1])
        for _ in range(min(self.depth, 8)):
            node = 2 * node + (Q.take(starts + self.columns[node]) >= self.cuts[node])
        # In this order, near queries find their leaves in cache.
        order = np.argsort(node.astype(np.int16), kind="stable")
        distances, rows = np.empty((len(Q), k)), np.empty((len(Q), k), np.intp)

        def search(block: slice) -> None:
            chosen = order[block]
            values, found = np.full((len(chosen), k), np.inf), np.full((len(chosen), k), -1)
            room = self.depth + 1
            scratch = np.empty(room, np.intp), np.empty((room, Q.shape[1] + 1)), np.empty(PANEL_ROWS)
            tree = self.columns, self.cuts, self.leaves, self.rows
            _jit.descend(*tree, Q[chosen], self.manhattan, values, found, *scratch)
            values, rows[chosen] = least(values, found, k)
            distances[chosen] = values if self.manhattan else np.sqrt(values)

        parallel_map(search, row_blocks(len(Q), 2048))
        return distances, rows
