"""Removes what a spreadsheet leaves in and below a table."""

import re
from collections.abc import Callable, Iterable
from itertools import chain

import numpy as np

from likely.tables._cells import Cells, from_text
from likely.tables._header import Grid
from likely.tables._plain import POINT_IN_DOUBT
from likely.tables._words import quoted

_COLUMNS_SPELLED = 4
_MOST_FOOTNOTES = 5
FOOT_ROWS = _MOST_FOOTNOTES + 3  # enough last rows to judge them
_FOOTNOTE = re.compile(r"(?i)(sources?|notes?|quelle) ?:|(exported|generated|copyright) |[*©]|# ")
_TOTAL = re.compile(r"(?i)(grand |overall )?(totals?|totale|sum|summe|gesamt|totaal)( general| général)?:?")


def without_clutter(grid: Grid) -> Grid:
    """Any run of rows, without those that are empty or copies of the header."""
    unwanted = _empty_rows(grid.columns) | _header_rows(grid)
    return with_rows(grid, np.flatnonzero(~unwanted)) if unwanted.any() else grid


def without_foot(grid: Grid, above: Callable[[], Iterable[Grid]]) -> Grid:
    """The last rows of a table, without footnotes and totals. `above` reads the rows before them."""
    n_rows, notices = grid.n_rows, list(grid.notices)
    while grid.n_rows - n_rows < _MOST_FOOTNOTES and _is_footnote(grid.columns, n_rows - 1):
        n_rows -= 1
        notices.append(f"The footnote {quoted(grid.columns[0].word(n_rows))} was left out.")
    if _is_total(grid, n_rows - 1, above):
        n_rows -= 1
        notices.append("The last row holds totals, and was left out.")
    return with_rows(grid, np.arange(n_rows))._replace(notices=notices) if n_rows < grid.n_rows else grid


def with_rows(grid: Grid, rows: np.ndarray) -> Grid:
    """Only these rows, read as if the others had never been there."""
    columns = [cells.take(rows) for cells in grid.columns]
    if grid.sep and len(rows):
        columns = [from_text("\0".join(c.words.strings())) if c.values is None else c for c in columns]
    return grid._replace(columns=columns)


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
        if len(rows := np.flatnonzero(empty)):
            empty[rows] = _rows_of(cells.take(rows), "")
    return empty


def _header_rows(grid: Grid) -> np.ndarray:
    """Where files were joined end to end."""
    named = [
        (name.strip(), cells) for name, cells in zip(grid.header, grid.columns, strict=True) if name.strip()
    ]
    if len(named) < 2 or all(cells.values is not None for _, cells in named[:2]):
        return np.zeros(grid.n_rows, bool)
    same = np.ones(grid.n_rows, bool)
    for name, cells in sorted(named, key=lambda pair: pair[1].values is not None):
        if not len(rows := np.flatnonzero(same)):
            break
        same[rows] = _rows_of(cells if len(rows) == len(same) else cells.take(rows), name)
    return same


def _is_footnote(columns: list[Cells], row: int) -> bool:
    first, *others = columns
    if len(others) < 2 or row < 1 or first.values is not None:
        return False
    return bool(_FOOTNOTE.match(first.word(row))) and all(cells.empty()[row] for cells in others)


def _is_total(grid: Grid, row: int, above: Callable[[], Iterable[Grid]]) -> bool:
    """Whether this row alone is called a total, and holds the sum of some column."""
    words = {j: cells.word(row) for j, cells in enumerate(grid.columns) if row >= 2 and cells.values is None}
    labels = {j: word for j, word in words.items() if _TOTAL.fullmatch(word)}
    if not labels:
        return False
    sums = np.zeros((len(grid.columns), 2))
    for earlier in chain(above(), [with_rows(grid, np.arange(row))]):
        sums += [np.nansum(_readings(cells), axis=1) for cells in earlier.columns]
        columns = earlier.columns
        labels = {
            j: w
            for j, w in labels.items()
            if columns[j].values is not None or w not in columns[j].words.distinct
        }
    totals = np.array([_readings(cells.take(np.array([row])))[:, 0] for cells in grid.columns])
    return bool(labels) and bool(np.isclose(totals, sums, rtol=1e-3).any())


def _readings(cells: Cells) -> np.ndarray:
    """The numbers with a decimal point, and with a decimal comma."""
    if cells.values is not None and cells.is_number and cells.marks != POINT_IN_DOUBT:
        return np.array([cells.values] * 2)
    return np.array([cells.as_numbers.values(mark)[cells.words.codes] for mark in ".,"])
