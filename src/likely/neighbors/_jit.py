"""The compiled loops of the searches, in which Euclidean distances stay squared, and of label spreading."""

import numpy as np

from likely.compute import compiled
from likely.neighbors._lanes import (
    add_gap,
    add_product,
    add_square,
    at_most,
    item,
    load,
    lowest_bit,
    repeat,
    store,
    widen,
)
from likely.neighbors._layout import LEAF_ROWS, N_ROUNDS, PANEL_ROWS, TILE_QUERIES, Layout, Queries, Scratch


@compiled(fastmath={"reassoc", "contract"})
def _distance(X: np.ndarray, row: int, Q: np.ndarray, query: int, manhattan: bool) -> float:
    total = 0.0
    if manhattan:
        for j in range(X.shape[1]):
            total += abs(X[row, j] - Q[query, j])
    else:
        for j in range(X.shape[1]):
            gap = X[row, j] - Q[query, j]
            total += gap * gap
    return total


@compiled()
def distances(X: np.ndarray, Q: np.ndarray, rows: np.ndarray, manhattan: bool, out: np.ndarray) -> None:
    """out[i, j] = the distance from Q[i] to X[rows[i, j]], in float64; infinite for a row of -1."""
    for i in range(rows.shape[0]):
        for j in range(rows.shape[1]):
            out[i, j] = _distance(X, rows[i, j], Q, i, manhattan) if rows[i, j] >= 0 else np.inf


@compiled(fastmath=True)
def _box_distance(
    boxes: np.ndarray, cell: int, positions: np.ndarray, query: int, manhattan: bool
) -> np.float32:
    total = np.float32(0)
    for j in range(boxes.shape[2]):
        position = positions[query, j]
        gap = position - min(max(position, boxes[cell, 0, j]), boxes[cell, 1, j])
        total += abs(gap) if manhattan else gap * gap
    return total


@compiled()
def _replace_worst(values: np.ndarray, rows: np.ndarray, query: int, value: float, row: int) -> None:
    """Put (value, row) in place of the top of the query's max-heap."""
    size, hole, child = values.shape[1], 0, 1
    while child < size:
        if child + 1 < size:
            left, right = values[query, child], values[query, child + 1]
            child += (right > left) | ((right == left) & (rows[query, child + 1] > rows[query, child]))
        if values[query, child] < value or (values[query, child] == value and rows[query, child] < row):
            break
        values[query, hole], rows[query, hole] = values[query, child], rows[query, child]
        hole, child = child, 2 * child + 1
    values[query, hole], rows[query, hole] = value, row


@compiled()
def _next_tile(
    panels: np.ndarray,
    start: int,
    stop: int,
    stage_ends: np.ndarray,
    terms: np.ndarray,
    limits: np.ndarray,
    manhattan: bool,
    bounds: np.ndarray,
) -> tuple[int, int]:
    """The first panel from `start` where a bound is within its query's limit, and a bit for each such pair.

    `terms` is (width, 4), for four queries. That panel's bounds are left in `bounds`, (4, 16).
    """
    for panel in range(start, stop):
        origin = panel * panels.shape[1] * PANEL_ROWS
        sum0 = sum1 = sum2 = sum3 = bound0 = bound1 = bound2 = bound3 = repeat(np.float32(0))
        first = bits = 0
        for stage in range(len(stage_ends)):
            last = stage_ends[stage]
            if manhattan:
                for j in range(first, last):
                    x = load(panels, origin + j * PANEL_ROWS)
                    sum0 = add_gap(sum0, x, repeat(item(terms, 4 * j)))
                    sum1 = add_gap(sum1, x, repeat(item(terms, 4 * j + 1)))
                    sum2 = add_gap(sum2, x, repeat(item(terms, 4 * j + 2)))
                    sum3 = add_gap(sum3, x, repeat(item(terms, 4 * j + 3)))
            else:
                for j in range(first, last):
                    x = load(panels, origin + j * PANEL_ROWS)
                    sum0 = add_product(sum0, x, repeat(item(terms, 4 * j)))
                    sum1 = add_product(sum1, x, repeat(item(terms, 4 * j + 1)))
                    sum2 = add_product(sum2, x, repeat(item(terms, 4 * j + 2)))
                    sum3 = add_product(sum3, x, repeat(item(terms, 4 * j + 3)))
            rest = load(panels, origin + last * PANEL_ROWS)
            bound0 = add_product(sum0, rest, repeat(item(terms, 4 * last)))
            bound1 = add_product(sum1, rest, repeat(item(terms, 4 * last + 1)))
            bound2 = add_product(sum2, rest, repeat(item(terms, 4 * last + 2)))
            bound3 = add_product(sum3, rest, repeat(item(terms, 4 * last + 3)))
            bits = (
                at_most(bound0, repeat(limits[0]))
                | at_most(bound1, repeat(limits[1])) << PANEL_ROWS
                | at_most(bound2, repeat(limits[2])) << 2 * PANEL_ROWS
                | at_most(bound3, repeat(limits[3])) << 3 * PANEL_ROWS
            )
            if bits == 0:
                break
            first = last + 1
        if bits != 0:
            store(bounds, 0, bound0)
            store(bounds, PANEL_ROWS, bound1)
            store(bounds, 2 * PANEL_ROWS, bound2)
            store(bounds, 3 * PANEL_ROWS, bound3)
            return panel, bits
    return stop, 0


@compiled()
def scan(
    layout: Layout,
    queries: Queries,
    X: np.ndarray,
    manhattan: bool,
    exact: bool,
    values: np.ndarray,
    found: np.ndarray,
    scratch: Scratch,
) -> None:
    """Gather each query's best rows in the max-heaps (`values`, `found`), which start as (inf, -1).

    With `exact` the values are distances, computed wherever the bound cannot rule a row out.
    Without it they are the bounds themselves, less the query's norm.
    """
    panels, rows, cell_starts, boxes, stage_ends = layout
    Q, positions, all_terms, norms, margins, rounds, stretch = queries
    terms, bounds, tile_limits, limits, visitors = scratch
    for turn in range(N_ROUNDS):
        for cell in range(len(boxes)):
            n_visitors = 0
            for query in range(len(Q)):
                if rounds[query, cell] == turn:
                    gap = _box_distance(boxes, cell, positions, query, manhattan)
                    visitors[n_visitors] = query
                    n_visitors += gap - norms[query] <= limits[query]
            for group in range(0, n_visitors, TILE_QUERIES):
                for place in range(TILE_QUERIES):
                    tile_limits[place] = -np.inf
                    if group + place < n_visitors:
                        query = visitors[group + place]
                        tile_limits[place] = limits[query]
                        for j in range(len(terms)):
                            terms[j, place] = all_terms[query, j]
                panel, stop = cell_starts[cell], cell_starts[cell + 1]
                while panel < stop:
                    panel, bits = _next_tile(
                        panels, panel, stop, stage_ends, terms, tile_limits, manhattan, bounds
                    )
                    while bits != 0:
                        bit = lowest_bit(bits)
                        bits &= bits - 1
                        place, lane = bit // PANEL_ROWS, bit % PANEL_ROWS
                        row = rows[panel, lane]
                        if row < 0 or bounds[place, lane] > tile_limits[place]:
                            continue
                        query = visitors[group + place]
                        value = _distance(X, row, Q, query, manhattan) if exact else bounds[place, lane]
                        worst = values[query, 0]
                        if value < worst or (value == worst and row < found[query, 0]):
                            _replace_worst(values, found, query, value, row)
                            worst = values[query, 0]
                            if exact:
                                # Nothing beats k copies of the query, however many more there are.
                                worst = worst * stretch + margins[query] - norms[query] if worst else -np.inf
                            limits[query] = tile_limits[place] = worst
                    panel += 1


@compiled()
def descend(
    columns: np.ndarray,
    cuts: np.ndarray,
    leaves: np.ndarray,
    rows: np.ndarray,
    Q: np.ndarray,
    manhattan: bool,
    values: np.ndarray,
    found: np.ndarray,
    stack: np.ndarray,
    gaps: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Gather each query's nearest rows of a k-d tree in the max-heaps (`values`, `found`).

    `stack` holds the nodes still to visit. Their lines of `gaps` hold each column's part of the
    distance to the node's box, and then the sum of the parts.
    """
    n_leaves, d, _ = leaves.shape
    own = len(gaps) - 1  # the line of the node in hand, which its nearer children share
    for query in range(len(Q)):
        top, stack[0], worst = 0, 1, np.inf
        for j in range(d + 1):
            gaps[0, j] = 0.0
        while top >= 0:
            node = stack[top]
            if gaps[top, d] >= worst:
                top -= 1
                continue
            for j in range(d + 1):
                gaps[own, j] = gaps[top, j]
            while node < n_leaves:
                column = columns[node]
                offset = Q[query, column] - cuts[node]
                node = 2 * node + (offset >= 0)
                part = abs(offset) if manhattan else offset * offset
                farther = gaps[own, d] - gaps[own, column] + part
                if farther < worst:
                    for j in range(d):
                        gaps[top, j] = gaps[own, j]
                    stack[top], gaps[top, column], gaps[top, d] = node ^ 1, part, farther
                    top += 1
            top -= 1
            leaf = node - n_leaves
            for start in range(0, rows.shape[1], PANEL_ROWS):
                total, origin = repeat(0.0), leaf * d * LEAF_ROWS + start
                for j in range(d):
                    x, position = widen(load(leaves, origin + j * LEAF_ROWS)), repeat(Q[query, j])
                    total = add_gap(total, x, position) if manhattan else add_square(total, x, position)
                store(sums, 0, total)
                nearer = at_most(total, repeat(worst))
                while nearer != 0:
                    lane = lowest_bit(nearer)
                    nearer &= nearer - 1
                    if sums[lane] < worst:
                        _replace_worst(values, found, query, sums[lane], rows[leaf, start + lane])
                        worst = values[query, 0]


@compiled()
def chebyshev_step(
    starts: np.ndarray, columns: np.ndarray, values: np.ndarray, current: np.ndarray, previous: np.ndarray
) -> None:
    """previous = 2 S current - previous, for the CSR array S and arrays of 16 columns."""
    for row in range(len(previous)):
        total = add_product(repeat(0.0), load(previous, row * PANEL_ROWS), repeat(-1.0))
        for link in range(starts[row], starts[row + 1]):
            linked = load(current, item(columns, link) * PANEL_ROWS)
            total = add_product(total, linked, repeat(2 * item(values, link)))
        store(previous, row * PANEL_ROWS, total)
