"""Pruned search: rows grouped in k-means cells, and scanned by lower bounds in compiled code.

A query skips the cells whose bounding box is too far, and leaves a panel of rows at the first stage
that rules them all out. Only rows that pass every stage get their distance computed, in float64.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from likely.compute import Rows, map_rows, n_threads, parallel_map, row_blocks
from likely.neighbors._blocked import least
from likely.neighbors._frame import Frame, sample_rows
from likely.neighbors._layout import N_ROUNDS, PANEL_ROWS, Layout, Queries, Scratch

_MOST_CELLS = 1024
_BOX_SIDES = 16
_NEXT_CELLS = 4


class Effort(NamedTuple):
    """How much of an approximate search to do."""

    n_cells: int  # the nearest cells, which are scanned
    n_candidates: int  # their rows of lowest bound, which are measured


class Cells:
    """An index over the dense rows X, which it refers to and does not copy."""

    def __init__(self, X: np.ndarray, frame: Frame) -> None:
        self.X = X.view()
        self.X.flags.writeable = False  # one compiled version then serves writable and mapped arrays
        self.frame = frame
        n_cells = int(np.clip(np.sqrt(len(X)), 1, _MOST_CELLS))
        self.centres = _k_means(frame.positions(frame.terms(sample_rows(X, 16 * n_cells))), n_cells)

        # Projected terms are small and dear, so they are kept; plain ones are as large as X and cheap.
        kept = None if frame.basis is None else np.empty((len(X), frame.stage_ends[-1] + 1), np.float32)

        def assign(chunk: tuple) -> np.ndarray:
            return self.centres.nearest(frame.positions(frame.terms(*chunk)))

        self.cell_of_row = map_rows(assign, Rows(X, kept, size=_chunk_rows(X)))
        self.layout = self._lay_out(kept)

    def _lay_out(self, kept: np.ndarray | None) -> Layout:
        frame, n_cells = self.frame, len(self.centres.offsets)
        sizes = np.bincount(self.cell_of_row, minlength=n_cells)
        starts = np.concatenate([[0], np.cumsum(-(-sizes // PANEL_ROWS))])
        padding_before = starts[:-1] * PANEL_ROWS - (np.cumsum(sizes) - sizes)
        rows = np.full((starts[-1], PANEL_ROWS), -1)
        slots = np.arange(len(self.X)) + np.repeat(padding_before, sizes)
        rows.ravel()[slots] = np.argsort(self.cell_of_row, kind="stable")
        panels = _aligned((len(rows), frame.stage_ends[-1] + 1, PANEL_ROWS))
        n_sides = min(_BOX_SIDES, frame.stage_ends[0] - 1)
        boxes = np.zeros((n_cells, 2, n_sides), np.float32)

        def fill(cells: slice) -> None:
            filled = np.flatnonzero(sizes[cells]) + cells.start
            block = slice(starts[cells.start], starts[cells.stop])
            # Padding repeats its panel's first row, so that it widens no box.
            members = np.where(rows[block] < 0, rows[block, :1], rows[block]).ravel()
            terms = frame.terms(self.X[members]) if kept is None else kept.take(members, axis=0)
            panels[block] = terms.reshape(-1, PANEL_ROWS, panels.shape[1]).transpose(0, 2, 1)
            for side, extreme in enumerate((np.minimum, np.maximum)):
                by_lane = extreme.reduceat(panels[block, 1 : 1 + n_sides], starts[filled] - block.start)
                boxes[filled, side] = extreme.reduce(by_lane, axis=2)
            panels[block, 0][rows[block] < 0] = np.inf

        parallel_map(fill, row_blocks(n_cells, n_cells * 2**19 // panels.size))
        return Layout(panels, rows, starts, boxes, frame.stage_ends)

    def nearest(self, Q: np.ndarray, k: int, effort: Effort | None = None) -> tuple[np.ndarray, np.ndarray]:
        """Distances and row numbers, nearest first. Exact, unless an `effort` limits the search."""
        distances, rows = self._search(Q, k, effort, measure=True)
        short = np.flatnonzero(rows[:, -1] < 0)  # the scanned cells held fewer than k rows
        if len(short):
            distances[short], rows[short] = self._search(Q[short], k, None, measure=True)
        return (distances if self.frame.manhattan else np.sqrt(distances, out=distances)), rows

    def candidates(self, Q: np.ndarray, effort: Effort) -> np.ndarray:
        """The rows that a search of this effort would measure, lowest bound first."""
        return self._search(Q, effort.n_candidates, effort, measure=False)[1]

    def cell_ranks(self, Q: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """How many cells each query visits before that of each of its `rows`."""
        scores = self.centres.scores(self.frame.positions(self.frame.query_terms(Q)[0]))
        return np.take_along_axis(scores.argsort(axis=1).argsort(axis=1), self.cell_of_row[rows], axis=1)

    def _search(self, Q: np.ndarray, k: int, effort: Effort | None, measure: bool) -> tuple[np.ndarray, ...]:
        from likely.neighbors import _jit

        frame = self.frame

        def locate(chunk: tuple) -> tuple[np.ndarray, ...]:
            own, *rest = frame.query_terms(chunk[0])
            positions = np.ascontiguousarray(frame.positions(own))
            return self.centres.nearest(positions), positions, *rest

        home, positions, terms, norms, margins = map_rows(locate, Rows(Q, size=_chunk_rows(Q)))
        order = np.argsort(home, kind="stable")  # like queries share a tile, and leave it at the same stage
        best_values, best_rows = np.empty((len(Q), k)), np.empty((len(Q), k), np.intp)

        def search(block: slice) -> None:
            chosen = order[block]
            rounds = _rounds(self.centres.scores(positions[chosen]), effort)
            parts = positions[chosen], terms[chosen], norms[chosen], margins[chosen]
            queries = Queries(np.ascontiguousarray(Q[chosen], np.float64), *parts, rounds, frame.stretch)
            shape = len(chosen), k if effort is None else effort.n_candidates
            values, rows = np.full(shape, np.inf), np.full(shape, -1)
            exact = effort is None
            _jit.scan(self.layout, queries, self.X, frame.manhattan, exact, values, rows, Scratch.of(queries))
            if measure and not exact:
                _jit.distances(self.X, queries.rows, rows, frame.manhattan, values)
            best_values[chosen], best_rows[chosen] = least(values, rows, k)

        # Blocks end within about a tenth of a second, so that Ctrl-C is heard.
        size = min(512, max(16, 2**32 // self.layout.panels.size), max(16, -(-len(Q) // n_threads())))
        parallel_map(search, row_blocks(len(Q), size))
        return best_values, best_rows


class _Centres(NamedTuple):
    factors: np.ndarray  # (m, n_cells): -2 times the centres
    offsets: np.ndarray  # (n_cells,): their squared norms

    @classmethod
    def at(cls, centres: np.ndarray) -> "_Centres":
        return cls(np.ascontiguousarray(-2 * centres.T), np.vecdot(centres, centres))

    def scores(self, positions: np.ndarray) -> np.ndarray:
        """Squared distances to the centres, up to a constant for each row."""
        scores = positions @ self.factors
        scores += self.offsets
        return scores

    def nearest(self, positions: np.ndarray) -> np.ndarray:
        # 16 bits, because NumPy sorts those by radix.
        return self.scores(positions).argmin(axis=1).astype(np.int16)


def _k_means(sample: np.ndarray, n_cells: int) -> _Centres:
    """A few of Lloyd's steps from the first rows. Rough cells cost speed, never exactness."""
    sample = np.ascontiguousarray(sample)
    means = sample[:n_cells].copy()
    for _ in range(3):
        blocks = [sample[block] for block in row_blocks(len(sample), 1024)]
        cell = map_rows(_Centres.at(means).nearest, blocks)
        members = sparse.csc_array((np.ones(len(cell), np.float32), cell, np.arange(len(cell) + 1)))
        sizes = np.bincount(cell)
        used = np.flatnonzero(sizes)
        means[used] = (members @ sample)[used] / sizes[used, None]
    return _Centres.at(means)


def _rounds(scores: np.ndarray, effort: Effort | None) -> np.ndarray:
    ranked = np.sort(scores, axis=1)
    rounds = (scores > ranked[:, :1]).view(np.uint8)
    rounds += scores > ranked[:, [min(_NEXT_CELLS, scores.shape[1] - 1)]]
    if effort is not None:
        rounds |= (scores > ranked[:, [effort.n_cells - 1]]) * np.uint8(N_ROUNDS)
    return rounds


def _chunk_rows(X: np.ndarray) -> int:
    return max(64, min(1024, 2**19 // X.shape[1]))


def _aligned(shape: tuple[int, ...]) -> np.ndarray:
    """An empty float32 array that starts on a cache line, so that no vector load straddles two."""
    size = int(np.prod(shape))
    memory = np.empty(size + 16, np.float32)
    start = -memory.ctypes.data % 64 // 4
    return memory[start : start + size].reshape(shape)
