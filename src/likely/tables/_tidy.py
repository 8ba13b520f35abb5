"""Removes what a spreadsheet leaves in and round a table."""

import re

import numpy as np

from likely.tables._cells import Cells
from likely.tables._header import Grid
from likely.tables._words import quoted

_COLUMNS_SPELLED = 4
_MOST_FOOTNOTES = 5
_FOOTNOTE = re.compile(r"(?i)(sources?|notes?|quelle) ?:|(exported|generated|copyright) |[*©]|# ")
_TOTAL = re.compile(r"(?i)(grand |overall )?(totals?|totale|sum|summe|gesamt|totaal)( general| général)?:?")


def tidied(grid: Grid) -> Grid:
    """The grid without empty rows, unnamed empty columns, copies of the header, footnotes and totals."""
    kept = [j for j, name in enumerate(grid.header) if name.strip() or not grid.columns[j].empty().all()]
    if not kept:
        return Grid([], [])
    grid = grid._replace(header=[grid.header[j] for j in kept], columns=[grid.columns[j] for j in kept])
    grid = _without(grid, _empty_rows(grid.columns) | _header_rows(grid))
    for _ in range(_MOST_FOOTNOTES):
        if _ends_with_footnote(grid.columns):
            grid = _without_last(grid, f"The footnote {quoted(grid.columns[0].word(-1))} was left out.")
    if _ends_with_totals(grid.columns):
        grid = _without_last(grid, "The last row holds totals, and was left out.")
    return grid


def _without_last(grid: Grid, notice: str) -> Grid:
    n_rows = grid.columns[0].n_rows
    return _without(grid, np.arange(n_rows) == n_rows - 1)._replace(notices=[*grid.notices, notice])


def _without(grid: Grid, unwanted: np.ndarray) -> Grid:
    if not unwanted.any():
        return grid
    rows = np.flatnonzero(~unwanted)
    return grid._replace(columns=[cells.take(rows) for cells in grid.columns])


def _rows_of(cells: Cells, word: str) -> np.ndarray:
    distinct, codes = cells.words
    return codes == (distinct.index(word) if word in distinct else -1)


def _empty_rows(columns: list[Cells]) -> np.ndarray:
    empty = np.ones(columns[0].n_rows, bool)
    for cells in columns:
        empty &= cells.empty()
        if not empty.any():
            return empty
    # A row with NA in it is a case of which nothing is known. Spelling out a column of numbers is slow.
    for cells in columns[:_COLUMNS_SPELLED]:
        if empty.any():
            empty &= _rows_of(cells, "")
    return empty


def _header_rows(grid: Grid) -> np.ndarray:
    """Where files were joined end to end."""
    same = np.full(grid.columns[0].n_rows, len(grid.columns) > 1)
    for name, cells in zip(grid.header, grid.columns, strict=True):
        if not same.any():
            break
        same &= cells.values is None and _rows_of(cells, name.strip())
    return same


def _ends_with_footnote(columns: list[Cells]) -> bool:
    first, *others = columns
    if len(others) < 2 or first.n_rows < 2 or first.values is not None:
        return False
    return bool(_FOOTNOTE.match(first.word(-1))) and all(cells.empty()[-1] for cells in others)


def _ends_with_totals(columns: list[Cells]) -> bool:
    """Whether the last row alone is called a total, and holds the sum of some column."""
    if columns[0].n_rows < 3:
        return False
    labelled = (cells for cells in columns if cells.values is None and _TOTAL.fullmatch(cells.word(-1)))
    if not any(_rows_of(cells, cells.word(-1)).sum() == 1 for cells in labelled):
        return False
    for cells in columns:
        if cells.values is not None and cells.is_number:
            readings = [cells.values]
        else:
            readings = [cells.as_numbers.values(mark)[cells.words.codes] for mark in ".,"]
        if any(np.isclose(values[-1], np.nansum(values[:-1]), rtol=1e-3) for values in readings):
            return True
    return False
