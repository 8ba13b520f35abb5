"""The compiled growing and walking of a forest's trees."""

import numpy as np
from numba import njit

from likely.compute import compiled

N_BINS = 64  # one bit each in a word; the last holds the blanks
BLANK = N_BINS - 1


@compiled()
def grow_tree(
    bins: np.ndarray,
    output: np.ndarray,
    amount: np.ndarray,
    weight: np.ndarray,
    n_outputs: int,
    n_tried: int,
    least_rows: int,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """One tree on the rows of positive weight, split to reduce squared error: for classes, Gini impurity.

    `bins` is (columns, rows). Row i's target is `amount[i]` in place `output[i]` and 0 in the others.
    Returns the nodes as rows of (column, last bin to go left, whether blanks go left, left child), and the leaves'
    means. The right child follows the left. A leaf has the column -1, and its row of means as its child.
    """
    rows = np.flatnonzero(weight)
    nodes, means = (
        np.zeros((2 * len(rows) + 1, 4), np.int32),
        np.empty((len(rows) + 1, n_outputs), np.float32),
    )
    spans = np.empty((len(nodes), 2), np.intp)
    spans[0] = 0, len(rows)
    # The last place of a sum is the weight.
    histogram, total, running = (
        np.zeros((N_BINS, n_outputs + 1)),
        np.empty(n_outputs + 1),
        np.empty(n_outputs + 1),
    )
    columns, weighted = np.arange(len(bins)), weight * amount
    node, n_nodes, n_leaves = 0, 1, 0
    while node < n_nodes:
        start, stop = spans[node, 0], spans[node, 1]
        total[:] = 0
        is_mixed = False
        for i in rows[start:stop]:
            total[output[i]] += weighted[i]
            total[n_outputs] += weight[i]
            is_mixed |= (output[i] != output[rows[start]]) | (amount[i] != amount[rows[start]])
        best, best_column, best_bin, best_blank_left = 0.0, -1, 0, False
        for place in range(len(columns) if is_mixed and stop - start >= least_rows else 0):
            other = place + int(rng.random() * (len(columns) - place))
            columns[place], columns[other] = columns[other], columns[place]
            column, filled = columns[place], np.uint64(0)
            for i in rows[start:stop]:
                b = bins[column, i]
                histogram[b, output[i]] += weighted[i]
                histogram[b, n_outputs] += weight[i]
                filled |= np.uint64(1) << np.uint64(b)
            score, last_bin, blank_left = _best_cut(histogram, filled, total, running)
            if score > best:
                best, best_column, best_bin, best_blank_left = score, column, last_bin, blank_left
            if place + 1 >= n_tried and best_column >= 0:  # else all so far were constant here
                break
        if best_column < 0:
            nodes[node, 0], nodes[node, 3] = -1, n_leaves
            for k in range(n_outputs):
                means[n_leaves, k] = total[k] / total[n_outputs]
            n_leaves += 1
        else:
            middle = start
            for place in range(start, stop):
                i = rows[place]
                rows[place], rows[middle] = rows[middle], i
                middle += _goes_left(bins[best_column, i], best_bin, best_blank_left)
            nodes[node] = best_column, best_bin, int(best_blank_left), n_nodes
            spans[n_nodes], spans[n_nodes + 1] = (start, middle), (middle, stop)
            n_nodes += 2
        node += 1
    return nodes[:n_nodes].copy(), means[:n_leaves].copy()


@njit(inline="always")
def _goes_left(b: int, last_bin: int, blank_left: bool) -> bool:
    return (b <= last_bin) | ((b == BLANK) & (blank_left != 0))


@njit(inline="always")
def _best_cut(
    histogram: np.ndarray, filled: np.uint64, total: np.ndarray, left: np.ndarray
) -> tuple[float, int, bool]:
    """The best score, last bin to go left (-1 if there is no cut) and side for blanks. Clears the histogram."""
    K, has_blanks = len(total) - 1, histogram[BLANK, -1] > 0
    best, best_bin, best_blank_left = 0.0, -1, False
    for blank_left in range(1 + has_blanks):
        for k in range(K + 1):
            left[k] = histogram[BLANK, k] * blank_left
        remaining = filled
        while remaining & (remaining - np.uint64(1)):  # two or more bins
            b = _lowest_bit(remaining)
            remaining &= remaining - np.uint64(1)
            following = _lowest_bit(remaining)
            if blank_left and following == BLANK:
                break
            left[K] += histogram[b, K]
            left_square = right_square = 0.0
            for k in range(K):
                left[k] += histogram[b, k]
                left_square += left[k] ** 2
                right_square += (total[k] - left[k]) ** 2
            score = left_square / left[K] + right_square / max(total[K] - left[K], 1e-300)
            if score > best:
                best, best_bin = score, (b + following - 1) // 2
                # Where no blank has been seen, one goes with the larger side.
                best_blank_left = blank_left == 1 if has_blanks else 2 * left[K] > total[K]
    while filled:
        b = _lowest_bit(filled)
        filled &= filled - np.uint64(1)
        for k in range(K + 1):
            histogram[b, k] = 0
    return best, best_bin, best_blank_left


# Multiplied by one bit, this de Bruijn sequence has a different top six bits for each.
_DE_BRUIJN = 0x03F79D71B4CB0A89
_BIT_OF = np.argsort([(_DE_BRUIJN << bit) % 2**64 >> 58 for bit in range(64)])


@njit(inline="always")
def _lowest_bit(word: np.uint64) -> int:
    return _BIT_OF[((word & (~word + np.uint64(1))) * np.uint64(_DE_BRUIJN)) >> np.uint64(58)]


@compiled()
def add_tree(bins: np.ndarray, nodes: np.ndarray, means: np.ndarray, sums: np.ndarray) -> None:
    """Add each row's leaf means to `sums`. `bins` is (rows, columns)."""
    for i in range(len(bins)):
        node = 0
        while nodes[node, 0] >= 0:
            node = nodes[node, 3] + 1 - _goes_left(bins[i, nodes[node, 0]], nodes[node, 1], nodes[node, 2])
        for k in range(means.shape[1]):
            sums[i, k] += means[nodes[node, 3], k]
