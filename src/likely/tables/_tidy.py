"""Removes what a spreadsheet leaves round a table."""

import numpy as np

from likely.tables._header import Grid


def tidied(grid: Grid) -> Grid:
    """The grid without empty rows, and without empty columns that have no name."""
    kept = [j for j, name in enumerate(grid.header) if name.strip() or not grid.columns[j].empty().all()]
    header, columns = [grid.header[j] for j in kept], [grid.columns[j] for j in kept]
    if not columns:
        return Grid([], [])
    empty = np.ones(columns[0].n_rows, bool)
    for cells in columns:
        empty &= cells.empty()
        if not empty.any():
            return Grid(header, columns, grid.sep)
    rows = np.flatnonzero(~empty)
    return Grid(header, [cells.take(rows) for cells in columns], grid.sep)
