"""Removes the rows that a spreadsheet leaves within a table."""

import numpy as np

from likely.tables._cells import Cells, from_text
from likely.tables._header import COPIES_KEPT, Grid

_COLUMNS_SPELLED = 4


def without_clutter(grid: Grid) -> Grid:
    """Any run of rows, without those that are empty or copies of the header."""
    unwanted = _empty_rows(grid.columns) | _header_rows(grid)
    return with_rows(grid, np.flatnonzero(~unwanted)) if unwanted.any() else grid


def with_rows(grid: Grid, rows: np.ndarray) -> Grid:
    """Only these rows, read as if the others had never been there."""
    columns = [cells.take(rows) for cells in grid.columns]
    if grid.sep and len(rows):
        columns = [from_text("\0".join(c.words.strings())) if c.values is None else c for c in columns]
    return grid._replace(columns=columns)


def _empty_rows(columns: list[Cells]) -> np.ndarray:
    empty = np.ones(columns[0].n_rows, bool)
    for cells in columns:
        empty &= cells.empty()
        if not empty.any():
            return empty
    # A row with NA in it is a case of which nothing is known. Spelling out a column of numbers is slow.
    for cells in columns[:_COLUMNS_SPELLED]:
        if len(rows := np.flatnonzero(empty)):
            empty[rows] = cells.take(rows).words.rows_of("")
    return empty


def _header_rows(grid: Grid) -> np.ndarray:
    """Where files were joined end to end."""
    named = [
        (name.strip(), cells) for name, cells in zip(grid.header, grid.columns, strict=True) if name.strip()
    ]
    if (
        len(named) < 2
        or COPIES_KEPT in grid.notices
        or all(cells.values is not None for _, cells in named[:2])
    ):
        return np.zeros(grid.n_rows, bool)
    same = np.ones(grid.n_rows, bool)
    for name, cells in sorted(named, key=lambda pair: pair[1].values is not None):
        if not len(rows := np.flatnonzero(same)):
            break
        same[rows] = (cells if len(rows) == len(same) else cells.take(rows)).words.rows_of(name)
    return same
