"""The arrays that searches hand to their compiled loops."""

from typing import NamedTuple

import numpy as np

# A tile of 4 x 16 sums fills half of AVX2's registers, and its verdicts one 64-bit integer.
PANEL_ROWS = 16
TILE_QUERIES = 4
LEAF_ROWS = 4 * PANEL_ROWS  # the most in a leaf of the k-d tree
N_ROUNDS = 3  # a query's own cell, then the few next to it, then the rest


class Layout(NamedTuple):
    """The indexed rows, sorted by cell and cut into panels."""

    panels: np.ndarray  # (n_panels, width, 16): the terms of 16 rows, column by column
    rows: np.ndarray  # (n_panels, 16): their row numbers; -1 fills a cell's last panel
    cell_starts: np.ndarray  # (n_cells + 1,): each cell's first panel
    boxes: np.ndarray  # (n_cells, 2, m): the least and greatest of each leading coordinate
    stage_ends: np.ndarray  # the columns of terms that close a stage


class Queries(NamedTuple):
    """A block of queries. A row at distance D has a bound of at most D * stretch + margin - norm."""

    rows: np.ndarray  # (q, d), float64
    positions: np.ndarray  # (q, m): leading coordinates
    terms: np.ndarray  # (q, width)
    norms: np.ndarray  # (q,)
    margins: np.ndarray  # (q,)
    rounds: np.ndarray  # (q, n_cells): the round in which a query visits a cell; N_ROUNDS for never
    stretch: float


class Scratch(NamedTuple):
    """Working space of one scan. Allocating it in compiled code would lengthen compiling."""

    terms: np.ndarray
    bounds: np.ndarray
    tile_limits: np.ndarray
    limits: np.ndarray
    visitors: np.ndarray

    @classmethod
    def of(cls, queries: Queries) -> "Scratch":
        n_queries, width = queries.terms.shape
        return cls(
            np.zeros((width, TILE_QUERIES), np.float32),
            np.zeros((TILE_QUERIES, PANEL_ROWS), np.float32),
            np.zeros(TILE_QUERIES, np.float32),
            np.full(n_queries, np.inf, np.float32),
            np.zeros(n_queries, np.intp),
        )
