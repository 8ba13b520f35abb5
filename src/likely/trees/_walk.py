"""Walking many rows through many trees at once, with a bit for each row.

Each distinct test is made once, and gives the set of rows that pass it. The rows at a node are its parent's set
and'ed with that, so a split costs a bit for each row. Only reading off the leaves' values costs more.
"""

from dataclasses import dataclass

import numpy as np

from likely.compute import map_rows, row_blocks
from likely.trees._nodes import Nodes

_BLOCK_BITS, _FEWEST_ROWS, _MOST_ROWS = 1 << 24, 64, 4096
_CACHED_CELLS = 1 << 16


@dataclass(eq=False)
class Walk:
    """Sets of rows are numbered: none, all, then for each depth those that go left and those that go right."""

    used: np.ndarray  # the columns of X that are tested
    column: np.ndarray  # of each test `x <= threshold`, in `used`; past its end where a blank passes
    threshold: np.ndarray
    # A split on a category is the exclusive or of the tests at which its levels change sides.
    n_categories: int
    edges: list[tuple[np.ndarray, np.ndarray]]  # the splits that have a k-th such test, and that test
    depths: list[tuple[np.ndarray, np.ndarray]]  # each split's set of rows, and its test
    leaf_sets: np.ndarray  # (a power of two, trees)
    leaf_values: np.ndarray  # (trees, that power of two)

    @classmethod
    def of(cls, nodes: Nodes) -> "Walk":
        numbers, categories = np.flatnonzero(~nodes.is_category), np.flatnonzero(nodes.is_category)
        owner, level = np.nonzero(np.diff(nodes.level_sets, axis=1, append=False))
        used, column = np.unique(nodes.feature, return_inverse=True)
        column = (column + len(used) * nodes.blank_left)[np.concatenate([numbers, categories[owner]])]
        threshold = np.concatenate([nodes.threshold[numbers], level.astype(np.float32)])
        _, first, places = np.unique(column << 32 | threshold.view(np.uint32), True, True)
        test = np.empty(len(nodes.feature), np.intp)
        test[numbers], test[categories] = places[: len(numbers)], len(first) + np.arange(len(categories))
        rank = np.arange(len(owner)) - np.searchsorted(owner, owner)
        pairs = np.array([test[categories[owner]], places[len(numbers) :]])
        edges = [tuple(pairs[:, rank == k]) for k in range(rank.max(initial=-1) + 1)]

        is_leaf = np.arange(1 << int(nodes.n_leaves.max() - 1).bit_length()) < nodes.n_leaves[:, None]
        leaf_values = np.zeros(is_leaf.shape)
        leaf_values[is_leaf] = nodes.leaf_value
        depths, leaf_sets = _by_depth(nodes, test, is_leaf.shape[1])
        return cls(
            used, column[first], threshold[first], len(categories), edges, depths, leaf_sets, leaf_values
        )

    def sums(self, X: np.ndarray, n_outputs: int) -> np.ndarray:
        """The summed leaf values, (rows, n_outputs), for float32 X. The trees serve the outputs in turn."""
        size = int(np.clip(_BLOCK_BITS // self.leaf_sets.size, _FEWEST_ROWS, _MOST_ROWS))
        return map_rows(lambda rows: self._summed(self._leaves(X[rows]), n_outputs), row_blocks(len(X), size))

    def _passed(self, X: np.ndarray) -> np.ndarray:
        """The set of rows that pass each test, and then each split on a category."""
        columns = X.T[self.used]
        columns = np.concatenate([columns, np.fmax(columns, -np.inf)])
        passed = np.zeros((len(self.column) + self.n_categories, -(-len(X) // 8)), np.uint8)
        for some in row_blocks(len(self.column), max(1, _CACHED_CELLS // len(X))):
            passed[some] = np.packbits(columns[self.column[some]] <= self.threshold[some, None], axis=1)
        for splits, tests in self.edges:
            passed[splits] = passed.take(splits, 0) ^ passed.take(tests, 0)
        return passed

    def _leaves(self, X: np.ndarray) -> np.ndarray:
        """Each row's leaf, (trees, rows)."""
        passed = self._passed(X)
        sets = np.empty((2 + 2 * sum(len(tests) for _, tests in self.depths), passed.shape[1]), np.uint8)
        sets[0], sets[1], end = 0, 255, 2
        for parents, tests in self.depths:
            here, middle, end = sets.take(parents, 0), end + len(tests), end + 2 * len(tests)
            left = np.bitwise_and(here, passed.take(tests, 0), out=sets[middle - len(tests) : middle])
            np.bitwise_xor(here, left, out=sets[middle:end])
        at = sets.take(self.leaf_sets, 0)
        leaves = np.zeros((at.shape[1], len(X)), np.min_scalar_type(len(at) - 1))
        while len(at) > 1:  # a leaf's number, from the highest bit down
            lower, upper = at[: len(at) // 2], at[len(at) // 2 :]
            leaves += leaves
            leaves += np.unpackbits(np.bitwise_or.reduce(upper), axis=1, count=len(X))
            at = np.bitwise_or(lower, upper, out=lower)
        return leaves

    def _summed(self, leaves: np.ndarray, n_outputs: int) -> np.ndarray:
        leaves = leaves.reshape(-1, n_outputs, leaves.shape[1])
        starts = np.arange(0, self.leaf_values.size, self.leaf_values.shape[1]).reshape(-1, n_outputs, 1)
        sums = np.zeros(leaves.shape[1:])
        for rounds in row_blocks(len(leaves), max(1, _CACHED_CELLS // sums.size)):
            places = leaves[rounds] + starts[rounds]
            sums += self.leaf_values.take(places, mode="wrap").sum(axis=0)  # "wrap" skips a bounds check
        return sums.T


def _by_depth(
    nodes: Nodes, test: np.ndarray, width: int
) -> tuple[list[tuple[np.ndarray, np.ndarray]], np.ndarray]:
    """A `Walk`'s `depths` and `leaf_sets`."""
    roots = np.cumsum(nodes.n_leaves - 1) - (nodes.n_leaves - 1)
    trees = np.flatnonzero(nodes.n_leaves > 1)
    splits, sets, n_sets = roots[trees], np.ones(len(trees), np.intp), 2
    depths, leaf_sets = [], np.zeros((width, len(roots)), np.intp)
    while len(splits):
        depths.append((sets, test[splits]))
        children, trees = np.concatenate([nodes.left[splits], nodes.right[splits]]), np.tile(trees, 2)
        sets, n_sets, ends = n_sets + np.arange(len(children)), n_sets + len(children), children < 0
        leaf_sets[~children[ends], trees[ends]] = sets[ends]
        splits, sets, trees = (roots[trees] + children)[~ends], sets[~ends], trees[~ends]
    return depths, leaf_sets
