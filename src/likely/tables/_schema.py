"""What each column of a training table is, and how later tables are read the same way."""

import unicodedata
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from likely.errors import InputError
from likely.tables._cells import Cells
from likely.tables._conventions import Conventions, Parsed
from likely.tables._dates import date_part, from_compact, from_serial, year_of
from likely.tables._features import Features
from likely.tables._picture_features import PICTURE_PARTS, describe_pictures
from likely.tables._plain import POINT_IN_DOUBT
from likely.tables._read import read_table
from likely.tables._table import Table, check_one_unit
from likely.tables._words import MARKERS, TRUTH, markers_among, match_levels, quoted

_MOST_NOTES = 5  # for one row
_SHORT_ROWS = 3000
Note = Callable[[np.ndarray, Callable[[int], str]], None]  # takes a mask of rows, and a row's message


class Column(NamedTuple):
    name: str
    kind: str  # "number", "category", "date", "text", "picture", "identifier" or "constant"
    reason: str = ""  # why it is set aside
    has_blanks: bool = False
    levels: Sequence[str] = ()  # of a category, sorted
    style: str | None = None  # the decimal mark, or the order of dates
    unit: str = ""  # a currency, a percent sign or a measure
    span: Sequence[float] = ()  # the least and greatest number or time
    parts: Sequence[str] = ()  # the parts of a date that vary


class Schema:
    """The columns of a training table. `notices` says what was odd in them.

    `n_excluded` counts the table's other columns, such as the target.
    """

    def __init__(
        self, columns: list[Column], notices: Sequence[str] = (), named: bool = True, n_excluded: int = 0
    ) -> None:
        self.columns = columns
        self.notices = list(notices)
        self.named = named
        self.n_excluded = n_excluded

    @property
    def used(self) -> list[Column]:
        return [column for column in self.columns if column.kind not in ("identifier", "constant")]

    @property
    def set_aside(self) -> list[Column]:
        return [column for column in self.columns if column.kind in ("identifier", "constant")]

    @property
    def identifiers(self) -> list[Column]:
        return [column for column in self.columns if column.kind == "identifier"]

    def __repr__(self) -> str:
        listed = ", ".join(f"{column.name}: {column.kind}" for column in self.columns[:30])
        return f"Schema({listed}{', ...' if len(self.columns) > 30 else ''})"

    def read(self, table: Any) -> Features:
        """The table as numbers and texts. Columns are matched by name, and extra ones are ignored."""
        table, used = read_table(table), self.used
        located = self._locate(table, used)
        # Only the columns known to be numbers or dates are evidence of how this table writes them.
        witnesses = zip(located, used, strict=True)
        conventions = table.conventions.among(
            {cells: column.style for cells, column in witnesses if column.kind in ("number", "date")}
        )
        notes: dict[int, list[str]] = defaultdict(list)

        def note(rows: np.ndarray, message: Callable[[int], str]) -> None:
            for row in rows.nonzero()[0].tolist():
                if len(notes[row]) < _MOST_NOTES:
                    notes[row].append(message(row))

        outputs: list[np.ndarray] = []
        sources: list[Column] = []
        parts: list[str] = []
        texts = {}
        for column, cells, usual in zip(used, located, _usual_numbers(used, located), strict=True):
            if column.kind == "text":
                texts[column.name] = cells.words.respelled(_as_text).strings()
                continue
            own_parts = (
                PICTURE_PARTS if column.kind == "picture" else column.parts if column.kind == "date" else [""]
            )
            outputs += _read_column(column, cells, conventions, note) if usual is None else [usual]
            sources += [column] * len(own_parts)
            parts += own_parts
        return Features(
            np.array(outputs).reshape(len(outputs), len(table)).T,
            [column.name for column in sources],
            parts=parts,
            levels=[column.levels for column in sources],
            texts=texts,
            notes={row: "; ".join(notes[row]) for row in sorted(notes)},
        )

    def _locate(self, table: Table, used: list[Column]) -> list[Cells]:
        """The cells of each used column. Where either side has no names, columns are matched by position."""
        exact = [table.columns[column.name] for column in used if column.name in table.columns]
        if table.named and len(exact) == len(used) and not table.repeats:
            return exact
        if table.named and (self.named or len(exact) == len(used)):
            own = {column.name for column in self.columns}
            return [table.columns[_match(table, column.name, own)] for column in used]
        if not (self.named or table.named) and len(table.columns) == len(self.columns) + self.n_excluded:
            return [table.columns[column.name] for column in used]
        if len(table.columns) != len(self.columns):
            raise InputError(
                f"The table has {len(table.columns)} columns, but the model was fitted on {len(self.columns)}. "
                "Columns without names must come as they did in training."
            )
        by_name = dict(zip((column.name for column in self.columns), table.columns.values(), strict=True))
        return [by_name[column.name] for column in used]


def _match(table: Table, name: str, own: set[str]) -> str:
    found = table.find(name)
    where = table.source or "The table"
    if found != name and found in own:
        raise InputError(
            f"{where} has no column {quoted(name)}, which the model uses beside {quoted(found)}. Add it."
        )
    if found in table.repeats and table.repeats[found] not in own:
        raise InputError(f"{where} has two columns named {quoted(found)}. Remove or rename one.")
    return found


def _usual_numbers(columns: list[Column], located: list[Cells]) -> list[np.ndarray | None]:
    """The values of each column that needs no closer look and no note, else None.

    Short columns are checked all at once, since for them the calls would cost more than the cells.
    """
    usual = [
        cells.values
        if column.kind == "number"
        and column.unit != "%"
        and cells.is_number
        and cells.n_rows <= _SHORT_ROWS
        and cells.whole is None
        and cells.marks != POINT_IN_DOUBT
        else None
        for column, cells in zip(columns, located, strict=True)
    ]
    if places := [place for place, values in enumerate(usual) if values is not None]:
        block = np.array([usual[place] for place in places])
        for row in np.flatnonzero(~np.isfinite(block).all(axis=1)).tolist():
            if not columns[places[row]].has_blanks or np.isinf(block[row]).any():
                usual[places[row]] = None
    return usual


def _read_column(column: Column, cells: Cells, conventions: Conventions, note: Note) -> list[np.ndarray]:
    """The values of each of its parts."""
    if column.kind == "picture":
        return list(_read_pictures(cells))
    if column.kind == "date":
        seconds = _read_dates(column, cells, conventions, note)
        return [date_part(seconds, part) for part in column.parts]
    if column.kind == "category":
        return [_read_category(column, cells, note)]
    return [_read_numbers(column, cells, conventions, note)]


def _read_category(column: Column, cells: Cells, note: Note) -> np.ndarray:
    distinct, codes = cells.words
    levels = match_levels(distinct, column.levels)
    if (unknown := levels < 0).any():
        blank = markers_among(distinct) & unknown
        note((unknown & ~blank)[codes], lambda row: f"{column.name}: new category {quoted(cells.word(row))}")
        _note_blanks(column, blank[codes], note)
    return np.where(unknown, np.nan, levels).take(codes)


def _read_pictures(cells: Cells) -> np.ndarray:
    if not cells.is_picture:
        raise InputError("This model reads pictures. Give it a picture, or a folder of them.")
    return describe_pictures(cells.words.strings().tolist())


def _as_text(word: str) -> str:
    return "" if word in MARKERS else unicodedata.normalize("NFKC", word).replace("\r\n", "\n")


def _read_numbers(column: Column, cells: Cells, conventions: Conventions, note: Note) -> np.ndarray:
    parsed = _as_numbers(column, cells, conventions)
    if column.span and (column.unit == "%") != ("%" in parsed.units):
        # A workbook holds 12% as 0.12, and its CSV export as 12%.
        whole = cells.evidence
        values = parsed.values if whole is cells else _as_numbers(column, whole, conventions).values
        if _outside(values, column, whole) > _outside(_in_other_unit(values, column), column, whole):
            other = _in_other_unit(parsed.values, column)
            note(
                ~np.isnan(other),
                lambda row: f"{column.name}: {cells.word(row)} was taken as {other[row]:g}{column.unit}",
            )
            parsed = parsed._replace(values=other)
    return _noted(column, cells, parsed, "number", note)


def _as_numbers(column: Column, cells: Cells, conventions: Conventions) -> Parsed:
    parsed = conventions.numbers(column.name, cells, column.style or ".", column.span)
    if parsed.units:
        check_one_unit(column.name, parsed._replace(units=parsed.units | {column.unit} - {""}))
    if cells.values is None and tuple(column.span) == (0, 1):
        truth = np.array([TRUTH.get(word.casefold(), np.nan) for word in cells.words.distinct], float)
        parsed = _filled(parsed, truth[cells.words.codes])
    return parsed


def _in_other_unit(values: np.ndarray, column: Column) -> np.ndarray:
    return values * 100 if column.unit else values / 100


def _outside(values: np.ndarray, column: Column, cells: Cells) -> float:
    low, high = column.span
    return float(np.average((values < low) | (values > high), weights=cells.weights)) if len(values) else 0


def _read_dates(column: Column, cells: Cells, conventions: Conventions, note: Note) -> np.ndarray:
    parsed = conventions.times(column.name, cells, column.style, year_of(sum(column.span) / 2))
    if parsed.unreadable.any():
        numbers = conventions.numbers(column.name, cells, ".").values
        parsed = _filled(_filled(parsed, from_compact(numbers)), from_serial(numbers))
    return _noted(column, cells, parsed, "date", note)


def _filled(parsed: Parsed, other: np.ndarray) -> Parsed:
    """With another reading of the unreadable cells."""
    values = np.where(parsed.unreadable, other, parsed.values)
    return parsed._replace(values=values, unreadable=parsed.unreadable & np.isnan(values))


def _noted(column: Column, cells: Cells, parsed: Parsed, what: str, note: Note) -> np.ndarray:
    missing = np.isnan(parsed.values)
    if np.count_nonzero(missing):
        note(parsed.unreadable, lambda row: f"{column.name}: {quoted(cells.word(row))} is not a {what}")
        _note_blanks(column, missing & ~parsed.unreadable, note)
    return parsed.values


def _note_blanks(column: Column, blank: np.ndarray, note: Note) -> None:
    if not column.has_blanks:
        note(blank, lambda _: f"{column.name}: blank, which it never was in training")
