"""Removes the footnotes and totals below a table."""

import re
from collections.abc import Callable, Iterable
from itertools import chain
from typing import NamedTuple

import numpy as np

from likely.errors import InputError
from likely.tables._cells import Cells
from likely.tables._header import Grid
from likely.tables._numbers import is_number
from likely.tables._plain import POINT_IN_DOUBT
from likely.tables._tidy import with_rows
from likely.tables._words import is_gap, quoted

MOST_FOOTNOTES, _MOST_SUMMARIES = 5, 3
FOOT_ROWS = MOST_FOOTNOTES + _MOST_SUMMARIES + 5  # enough last rows to judge them
_LOOKED_AT = 50  # columns
_FOOTNOTE = re.compile(r"(?i)(sources?|notes?|quelle) ?:|(exported|generated|copyright) |[*©]|# ")
_FENCE = "```"  # below a table that was pasted from a chat or a README
_TOTAL = r"totals?|totale|sum|summe|gesamt(?:summe|ergebnis)?|totaal"
_SUMMARY = re.compile(
    rf"(?i)(?:(?P<mean>average|avg|mean|mittelwert|moyenne|promedio)|(?P<grand>grand |overall )?(?:{_TOTAL}))"
    r"(?: general| général| [0-9]{4}| ?\(.*\))? ?:?"
)
_SUBTOTAL = re.compile(rf"(?i)(?:\b|sub|zwischen)(?:{_TOTAL})\b")


def is_footnote(text: str, width: int) -> bool:
    """Of a row that holds nothing else. In a table of two columns it may be a text without its label."""
    return text == _FENCE or (width > 2 and bool(_FOOTNOTE.match(text)))


def without_foot(grid: Grid, above: Callable[[], Iterable[Grid]]) -> Grid:
    """The last rows of a table, without footnotes and totals. `above` reads the rows before them."""
    n_rows, notices = grid.n_rows, list(grid.notices)
    while grid.n_rows - n_rows < MOST_FOOTNOTES and _holds_footnote(grid, n_rows - 1):
        n_rows -= 1
        notices.append(f"The footnote {quoted(grid.columns[0].word(n_rows))} was left out.")
    first = n_rows
    while n_rows - first < _MOST_SUMMARIES and first > 2 and _label(grid, first - 1):
        first -= 1
    if first == n_rows and _towers(grid, n_rows - 1):
        first -= 1
    if first < n_rows:
        body = _Body.of(chain(above(), [with_rows(grid, np.arange(first))]), _label(grid, n_rows - 1))
        while n_rows > first and (what := _summary_in(grid, n_rows - 1, body)):
            n_rows -= 1
            notices.append(f"The last row holds {what}, and was left out.")
        if n_rows > first and (label := _label(grid, n_rows - 1)) and label.word not in body.labels:
            notices.append(
                f"The last row is called {quoted(label.word)}, but does not sum up the others, so it was kept. "
                "Remove it if it is no case of its own."
            )
    kept = with_rows(grid, np.arange(n_rows)) if n_rows < grid.n_rows else grid
    return kept._replace(notices=notices)


def _holds_footnote(grid: Grid, row: int) -> bool:
    first, *others = grid.columns
    if row < 1 or first.values is not None or not is_footnote(first.word(row), len(grid.columns)):
        return False
    return all(cells.empty()[row] for cells in others)


class _Label(NamedTuple):
    column: int
    word: str
    may_hold_sums: bool
    may_hold_means: bool  # as the grand total of a pivot table can


def _label(grid: Grid, row: int) -> _Label | None:
    """The cell that calls this row a total or an average."""
    for j, cells in enumerate(grid.columns):
        if cells.values is None and (match := _SUMMARY.fullmatch(cells.word(row))):
            return _Label(j, match[0], not match["mean"], bool(match["mean"] or match["grand"]))
    return None


def _towers(grid: Grid, row: int) -> bool:
    """Whether a row without a label may hold sums: it has only numbers, and one dwarfs those above it.

    The factor is over 2, or the end of a doubling series would pass.
    """
    columns = grid.columns[:_LOOKED_AT]
    words = (cells.word(row) for cells in columns if cells.values is None)
    if row < 4 or not all(is_gap(word) or is_number(word) for word in words):
        return False
    numbers = (
        cells for cells in columns if cells.is_number or (cells.values is None and is_number(cells.word(row)))
    )
    sizes = (np.abs(_readings(cells) if cells.values is None else cells.values[None]) for cells in numbers)
    return any((size[:, row] > 2.5 * np.fmax.reduce(size[:, :row], axis=1)).any() for size in sizes)


class _Body(NamedTuple):
    """The rows above the foot."""

    sums: np.ndarray  # (d, 2), as `_readings`
    means: np.ndarray
    labels: set[str]  # the words like totals in the column of the last row's label

    @classmethod
    def of(cls, grids: Iterable[Grid], label: _Label | None) -> "_Body":
        parts, labels = [], set[str]()
        for grid in grids:
            readings = map(_readings, grid.columns)
            parts.append([(np.nansum(both, axis=1), np.isfinite(both).sum(axis=1)) for both in readings])
            if label and (cells := grid.columns[label.column]).values is None:
                labels.update(w for w in cells.words.distinct if w == label.word or _SUBTOTAL.search(w))
        sums, counts = np.sum(parts, axis=0).swapaxes(0, 1)
        return cls(sums, sums / np.maximum(counts, 1), labels)


def _summary_in(grid: Grid, row: int, body: _Body) -> str | None:
    """What the row holds, if it sums up the body: in some column if its label says so, or else in all."""
    cells = [column.take(np.array([row])) for column in grid.columns]
    values, label = np.array([_readings(cell)[:, 0] for cell in cells]), _label(grid, row)

    def agree(expected: np.ndarray, tolerance: float = 1e-3) -> np.ndarray:
        return np.isclose(values, expected, rtol=tolerance, atol=0).any(axis=1)

    if label is None:
        return "totals" if (agree(body.sums) | [cell.is_blank() for cell in cells]).all() else None
    if label.word in body.labels:
        return None
    telling = body.sums.any(axis=1)
    if label.may_hold_sums and agree(body.sums)[telling].any():
        return "totals"
    if body.labels and agree(body.sums / 2)[telling].any():
        raise InputError(
            f"The table has subtotals among its rows, such as {quoted(min(body.labels))}. Remove those rows."
        )
    return "averages" if label.may_hold_means and agree(body.means, 1e-2)[telling].any() else None


def _readings(cells: Cells) -> np.ndarray:
    """The numbers with a decimal point, and with a decimal comma."""
    if cells.values is not None and cells.is_number and cells.marks != POINT_IN_DOUBT:
        return np.array([cells.values] * 2)
    return np.array([cells.as_numbers.values(mark)[cells.words.codes] for mark in ".,"])
