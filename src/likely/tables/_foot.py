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
_FEWEST_AVERAGED = 5  # rows; among fewer, Average may be a grade that occurs once
_LONGEST_LABEL = 60
_FOOTNOTE = re.compile(r"(?i)(sources?|notes?|quelle) ?:|(exported|generated|copyright) |[*©]|# ")
_FENCE = "```"  # below a table that was pasted from a chat or a README
_TOTAL = r"totals?|totale|sum|summe|gesamt(?:summe|ergebnis)?|totaal"
_SUMMARY = re.compile(
    rf"(?i)(?:(?P<mean>average|avg|mean|mittelwert|moyenne|promedio)|(?P<grand>grand |overall )?(?:{_TOTAL}))"
    r"(?: general| général| [0-9]{4}| ?\(.*\))? ?:?"
)
_SUBTOTAL = re.compile(rf"(?i)(?:\b|sub|zwischen)(?:{_TOTAL})\b")
_HAS_SUBTOTALS = "The table has subtotals among its rows, such as {}. Remove those rows."


def is_footnote(text: str, width: int) -> bool:
    """Of a row that holds nothing else. In a table of two columns it may be a text without its label."""
    return text == _FENCE or (width > 2 and bool(_FOOTNOTE.match(text)))


def without_foot(grid: Grid, above: Callable[[], Iterable[Grid]]) -> Grid:
    """The last rows of a table, without footnotes and totals. `above` reads the rows before them."""
    n_rows, notices = grid.n_rows, list(grid.notices)
    while grid.n_rows - n_rows < MOST_FOOTNOTES and _holds_footnote(grid, n_rows - 1):
        n_rows -= 1
        notices.append(f"The footnote {quoted(grid.columns[0].word(n_rows))} was left out.")

    def body(end: int, column: int | None) -> _Body:
        return _Body.of(chain(above(), [with_rows(grid, np.arange(end))]), column)

    if summaries := _summaries(grid, n_rows, body):
        n_rows -= len(summaries)
        notices += [f"The last row holds {what}, and was left out." for what in summaries]
    elif n_rows > 2 and (doubt := _doubt(grid, n_rows - 1, body)):
        notices.append(doubt)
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
    counts: np.ndarray
    subtotals: np.ndarray  # the sums of the rows whose label is like a total
    run: np.ndarray  # the sums of the rows below the last of those
    labels: set[str]  # those that are like totals or averages

    @classmethod
    def of(cls, grids: Iterable[Grid], column: int | None) -> "_Body":
        """`column` holds the labels."""
        parts, labels, run = [], set[str](), np.zeros(())
        for grid in grids:
            is_subtotal = np.zeros(grid.n_rows, bool)
            if column is not None and (cells := grid.columns[column]).values is None:
                distinct, codes = cells.words
                is_subtotal = np.array(list(map(_is_subtotal, distinct)), bool)[codes]
                labels.update(word for word in distinct if _is_subtotal(word) or _SUMMARY.fullmatch(word))
            readings = np.array(list(map(_readings, grid.columns)))
            subtotals = np.nansum(readings[..., is_subtotal], axis=2)
            parts.append([np.nansum(readings, axis=2), np.isfinite(readings).sum(axis=2), subtotals])
            start = np.flatnonzero(is_subtotal).max(initial=-1) + 1
            run = np.nansum(readings[..., start:], axis=2) + (0 if start else run)
        sums, counts, subtotals = np.sum(parts, axis=0)
        return cls(sums, counts, subtotals, run, labels)


BodyAbove = Callable[[int, int | None], _Body]  # takes a row, and the column of the labels


def _is_subtotal(word: str) -> bool:
    return len(word) <= _LONGEST_LABEL and bool(_SUBTOTAL.search(word))


def _summaries(grid: Grid, end: int, body_above: BodyAbove) -> list[str]:
    """What each row holds, in the longest run before `end` of rows that all sum up those above the run."""
    start = end
    while end - start < _MOST_SUMMARIES and start > 2 and _label(grid, start - 1):
        start -= 1
    if start == end and _towers(grid, end - 1):
        start -= 1
    for first in range(start, end):
        label = _label(grid, end - 1)
        body = body_above(first, label and label.column)
        found = [what for row in range(first, end) if (what := _summary_in(grid, row, body))]
        if len(found) == end - first and ("totals" in found or body.counts.max() >= _FEWEST_AVERAGED):
            return found[::-1]
    return []


def _summary_in(grid: Grid, row: int, body: _Body) -> str | None:
    """What the row holds, if it sums up the body: in some column if it is called a total, or else in all."""
    cells, label = [column.take(np.array([row])) for column in grid.columns], _label(grid, row)
    values = np.array([_readings(cell)[:, 0] for cell in cells])
    silent = [cell.is_blank() or bool(label and j == label.column) for j, cell in enumerate(cells)]
    telling, are_sums = body.sums.any(axis=1), _agree(values, body.sums)
    if label is None:
        return "totals" if (are_sums | silent).all() else None
    if label.word in body.labels:
        return None
    if label.may_hold_sums and are_sums[telling].any():
        return "totals"
    if (
        label.may_hold_sums
        and (_agree(values, body.sums / 2) & _agree(values, body.subtotals))[telling].any()
    ):
        raise InputError(_HAS_SUBTOTALS.format(quoted(min(filter(_is_subtotal, body.labels)))))
    are_means = _agree(values, body.sums / np.maximum(body.counts, 1), 1e-2)
    is_borne_out = are_means[telling].any() and (label.may_hold_sums or (are_means | silent).all())
    return "averages" if label.may_hold_means and is_borne_out else None


def _doubt(grid: Grid, row: int, body_above: BodyAbove) -> str | None:
    """A notice for a last row that is called a total but stays, or an error if it ends several subtotals.

    A bare Total that recurs may be meant as a category, beside Male and Female.
    """
    words = {j: cells.word(row) for j, cells in enumerate(grid.columns) if cells.values is None}
    label = _label(grid, row)
    column = label.column if label else next((j for j, word in words.items() if _is_subtotal(word)), None)
    if column is None:
        return None
    body, word = body_above(row, column), words[column]
    values = np.array([_readings(cells.take(np.array([row])))[:, 0] for cells in grid.columns])
    filled = np.nan_to_num(values).any(axis=1)
    adds_up = _agree(values, body.run) & _agree(2 * body.subtotals + values, body.sums)
    if filled.any() and _is_subtotal(word) and adds_up[filled].all():
        if not label and any(map(_is_subtotal, body.labels)):
            raise InputError(_HAS_SUBTOTALS.format(quoted(word)))
        return (
            f"Rows such as {quoted(word)} hold the sums of the others, but were kept. "
            "Remove them if they are no cases of their own."
        )
    if label and word not in body.labels:
        return (
            f"The last row is called {quoted(word)}, but does not sum up the others, so it was kept. "
            "Remove it if it is no case of its own."
        )
    return None


def _agree(values: np.ndarray, expected: np.ndarray, tolerance: float = 1e-3) -> np.ndarray:
    """For each column, whether it does in either reading."""
    return np.isclose(values, expected, rtol=tolerance, atol=0).any(axis=1)


def _readings(cells: Cells) -> np.ndarray:
    """The numbers with a decimal point, and with a decimal comma."""
    if cells.values is not None and cells.is_number and cells.marks != POINT_IN_DOUBT:
        return np.array([cells.values] * 2)
    return np.array([cells.as_numbers.values(mark)[cells.words.codes] for mark in ".,"])
