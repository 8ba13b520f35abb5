"""The compiled walk through boosted trees."""

from typing import Any

import numpy as np
from numba import njit

from likely.compute import compiled

_BLOCK = 256


@njit(inline="always")
def _moved(at: np.int32, here: np.int32, child: np.int32) -> np.int32:
    """`child` for a row that is `here`. As a plain `if`, this compiles to masked stores, which are slow."""
    return np.int32(at ^ np.int32(here ^ child if at == here else 0))


@compiled()
def sum_trees(nodes: Any, X: np.ndarray, n_outputs: int) -> np.ndarray:
    """The summed leaf values, (n_outputs, rows), for float32 X.

    Every split is tried on a whole block of rows, and moves those that are at it. That is more work than
    following each row's own path, but it has no branches and fills the vector lanes.
    """
    n_rows, n_columns = X.shape
    sums = np.zeros((n_outputs, n_rows))
    block, at = np.zeros((n_columns, _BLOCK), np.float32), np.empty(_BLOCK, np.int32)
    codes = np.zeros((n_columns, _BLOCK), np.uint32)
    for first in range(0, n_rows, _BLOCK):
        size = min(_BLOCK, n_rows - first)
        for i in range(size):
            for j in range(n_columns):
                value = block[j, i] = X[first + i, j]
                codes[j, i] = np.uint32(value) if 0 <= value < 1e9 else np.uint32(2**31)
        for tree in range(len(nodes.split_starts) - 1):
            start, stop = nodes.split_starts[tree], nodes.split_starts[tree + 1]
            for i in range(_BLOCK):
                at[i] = 0 if stop > start else -1
            for split in range(start, stop):
                here, left, right = np.int32(split - start), nodes.left[split], nodes.right[split]
                j, threshold = nodes.feature[split], nodes.threshold[split]
                if nodes.set_start[split] >= 0:
                    for word in range(nodes.set_size[split]):
                        levels, lowest = nodes.level_sets[nodes.set_start[split] + word], np.uint32(32 * word)
                        for i in range(_BLOCK):
                            place = np.uint32(codes[j, i] - lowest)
                            is_left = (place < np.uint32(32)) & (
                                np.uint32(levels >> (place & np.uint32(31))) & np.uint32(1) != 0
                            )
                            at[i] = _moved(at[i], here, left if is_left else here)
                    for i in range(_BLOCK):
                        at[i] = _moved(at[i], here, right)
                elif nodes.blank_left[split]:
                    for i in range(_BLOCK):
                        child = right if block[j, i] > threshold else left
                        at[i] = _moved(at[i], here, child)
                else:
                    for i in range(_BLOCK):
                        child = left if block[j, i] <= threshold else right
                        at[i] = _moved(at[i], here, child)
            leaves, output = nodes.leaf_starts[tree], sums[tree % n_outputs, first:]
            for i in range(size):
                output[i] += nodes.leaf_value[np.uint64(leaves + ~at[i])]
    return sums
