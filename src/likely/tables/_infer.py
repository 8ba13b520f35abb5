"""Decides what kind each column is."""

import re
from collections.abc import Iterable
from statistics import fmean
from typing import Any

import numpy as np

from likely.errors import InputError
from likely.tables._cells import EXACT_WHOLE, Cells
from likely.tables._conventions import Conventions, Parsed, all_but_strays, holds_numbers
from likely.tables._dates import DAY, date_part, from_compact, from_serial, is_date
from likely.tables._digest import Digest, count_distinct, row_counts
from likely.tables._read import summary_of
from likely.tables._schema import Column, Schema
from likely.tables._stream import TableStream
from likely.tables._table import Table, check_one_unit
from likely.tables._words import blank_words, levels_of, quoted

_KEY_NAME = re.compile(
    r"(?:^|[\W_])(?i:id|uuid|guid|key|file|filename)$|^(?i:id)[\W_]|[a-z]I[dD]$|^[A-Z]?ID$"
    r"|^__index_level_[0-9]+__$|^Unnamed: 0$"  # a pandas index, as it comes back from a file
)
_COUNTER_NAME = re.compile(
    r"(?i)(?:^|[\W_])(?:index|idx|row|no|nr|num|number|#)\.?$|^unnamed|^column_[0-9]+$"
)
_MEASURE_NAME = re.compile(
    r"(?:^|[\W_])(?:[xt][0-9]*|(?i:year|month|week|day|hour|time|timestamp|age|period|size|dose)s?)(?:$|[\W_])"
)
_DATE_NAME = re.compile(
    r"(?i:(?:^|[\W_])(?:date|datetime|datum|fecha|dob))(?:$|[\W_A-Z])|[a-z]Date$|^(?i:day|timestamp)$"
)
_DIGITS = re.compile(r"[0-9]+")
_FEWEST_KEYS = 10  # fewer distinct values say nothing, without a telling name
_SAMPLE = 1000
_NAMED_KEY = "its name and its values, which hardly repeat, show that it is a key"


def infer_schema(table: Any, *, exclude: Iterable[str] = (), as_is: bool = False) -> Schema:
    """Find the kind of every column but those in `exclude`.

    With `as_is`, every column is a number and none is set aside. A stream is judged as a whole, by its digest.
    """
    stream, table = table, summary_of(table)
    excluded = {table.find(name) for name in exclude}
    names = [name for name in table.columns if name not in excluded]
    if as_is:
        columns = [
            Column(name, "number", has_blanks=bool(np.isnan(table.numbers(name)).any())) for name in names
        ]
        return Schema(columns, named=table.named, n_excluded=len(excluded))
    if not len(table):
        raise InputError("The table has no rows. Give a table with at least one row.")
    notices = list(table.notices)
    columns = [_infer(name, table, notices) for name in names]
    if [column.kind for column in columns if column.kind != "constant"] == ["identifier"]:
        columns = [_as_only_input(column, table) for column in columns]
    if isinstance(stream, TableStream):
        columns = _with_all_levels(columns, stream, notices)
    return Schema(columns, notices, table.named, len(excluded))


def _infer(name: str, table: Table, notices: list[str]) -> Column:
    cells, conventions = table.columns[name], table.conventions
    if cells.is_picture:
        return Column(name, "picture")
    if cells.is_category:
        return _word_column(name, cells)
    if holds_numbers(cells):
        parsed = conventions.numbers(name, cells)
        check_one_unit(name, parsed)
        notices += _unreadable_notice(name, table, parsed, "numbers")
        return _number_column(name, cells, parsed, conventions)
    if cells.is_time or all_but_strays(is_date, cells):
        parsed = conventions.times(name, cells)
        notices += _unreadable_notice(name, table, parsed, "dates")
        return _date_column(name, parsed.values, parsed.style or conventions.dates)
    return _word_column(name, cells)


def _with_all_levels(columns: list[Column], stream: TableStream, notices: list[str]) -> list[Column]:
    """A category takes another pass if its digest lacks some values, or how its numbers were written."""
    digests = stream.digests
    wanted = [c.name for c in columns if c.kind == "category" and not digests[c.name].has_every_word]
    counted = stream.commonest(wanted)
    notices += [
        f"Column {quoted(name)} has too many categories to list. All but the {cells.n_rows:,} commonest count as new."
        for name, cells in counted.items()
        if cells.share < 1
    ]
    levels = {name: levels_of(cells.words, cells.weights)[0] for name, cells in counted.items()}
    return [column._replace(levels=levels.get(column.name, column.levels)) for column in columns]


def _unreadable_notice(name: str, table: Table, parsed: Parsed, what: str) -> list[str]:
    if not parsed.unreadable.any():
        return []
    cells, row = table.columns[name], int(parsed.unreadable.argmax())
    count = (
        cells.n_unreadable(parsed.unreadable, what) if isinstance(cells, Digest) else parsed.unreadable.sum()
    )
    return [
        f"Column {quoted(name)} holds {what}, except in {count:,} of its rows (row "
        f"{table.row_number(cells, row)} is {quoted(cells.word(row))}). Those cells count as missing."
    ]


def _span(values: np.ndarray) -> list[float]:
    return [float(values.min()), float(values.max())] if len(values) else []


def _constant(name: str, n_values: int, has_blanks: bool) -> Column | None:
    """One value and blanks are still two states, like a ticked box."""
    if n_values == 0:
        return Column(name, "constant", "it is blank in every row")
    if n_values == 1 and not has_blanks:
        return Column(name, "constant", "it has the same value in every row")
    return None


def _number_column(name: str, cells: Cells, parsed: Parsed, conventions: Conventions) -> Column:
    blank = np.isnan(parsed.values)
    has_blanks = bool(blank.any())
    values = parsed.values[~blank] if has_blanks else parsed.values
    span = _span(values)
    if constant := _constant(name, len(set(span)), has_blanks):
        return constant
    low, high = span
    if low > 10_000 and _DATE_NAME.search(name) and not np.isnan(from_serial(values)).any():
        return _date_column(name, from_serial(parsed.values), None)
    style = parsed.style
    if low.is_integer() and high.is_integer() and not parsed.units and (values == np.floor(values)).all():
        n_filled = row_counts(cells, blank)[1]
        may_be_date = _DATE_NAME.search(name) or (n_filled >= _FEWEST_KEYS and high - low > 30)
        if low > 19000000 and may_be_date and not np.isnan(from_compact(values)).any():
            return _date_column(name, from_compact(parsed.values), None)
        if reason := _why_key(name, cells, values, blank):
            return Column(name, "identifier", reason)
        if _KEY_NAME.search(name):
            return _word_column(name, cells)  # such as store_id: a label, not an amount
        style = style or conventions.decimal or conventions.shown_mark
    return Column(name, "number", "", has_blanks, style=style, unit=min(parsed.units, default=""), span=span)


def _why_key(name: str, cells: Cells, values: np.ndarray, blank: np.ndarray) -> str | None:
    """Why these whole numbers identify rows, if they do."""
    n_rows, n = row_counts(cells, blank)
    room = float(values.max()) - float(values.min()) + 1
    if room < 0.9 * n or n < n_rows / 2 or room > EXACT_WHOLE:
        return None
    distinct = np.unique(values)
    n_distinct, share = count_distinct(cells, blank, len(distinct))
    if _KEY_NAME.search(name) and n_distinct > 0.9 * n:
        return _NAMED_KEY
    if n_distinct < 0.99 * n or _MEASURE_NAME.search(name):
        return None
    counts_rows = room <= 2 * n and (n >= 2 * _FEWEST_KEYS or _COUNTER_NAME.search(name))
    if counts_rows or (room == n >= _FEWEST_KEYS and (np.diff(values) == 1).all()):
        return "it numbers the rows"
    # Among n measurements spread over `room` values, about n^2 / (2 room) pairs would be equal.
    expected_pairs = n * n / (2 * room)
    evenly_stepped = np.gcd.reduce(np.diff(distinct).astype(np.int64)) > 1  # a grid, or a clock's ticks
    if expected_pairs > 10 / share + 20 * (n - n_distinct) and not evenly_stepped:
        return "its whole numbers do not repeat, as measurements so close together would"
    return None


def _date_column(name: str, seconds: np.ndarray, order: str | None) -> Column:
    known = seconds[~np.isnan(seconds)]
    has_blanks = len(known) < len(seconds)
    span = _span(known)
    if constant := _constant(name, len(set(span)), has_blanks):
        return constant
    # Until a cycle has come round again, its phase only repeats the elapsed time.
    cycles = {"month": 365 * DAY, "weekday": 7 * DAY, "hour": DAY}
    parts = [
        part
        for part, length in cycles.items()
        if span[1] - span[0] >= length and np.ptp(date_part(known, part))
    ]
    return Column(name, "date", "", has_blanks, style=order, span=span, parts=("time", *parts))


def _word_column(name: str, cells: Cells) -> Column:
    words = cells.words
    blank = blank_words(words.distinct)
    has_blanks = bool(blank.any())
    filled = [word for word, is_blank in zip(words.distinct, blank.tolist(), strict=True) if not is_blank]
    blank_rows = blank[words.codes]
    n_rows, n_filled = row_counts(cells, blank_rows)
    n_distinct, _ = count_distinct(cells, blank_rows, len(filled))
    unique = n_distinct > 0.9 * n_filled and 2 * n_filled >= n_rows and n_distinct > 1
    if unique and _KEY_NAME.search(name):
        return Column(name, "identifier", _NAMED_KEY)
    if _is_prose(filled, n_distinct, n_filled):
        return Column(name, "text", has_blanks=has_blanks)
    if unique and n_distinct >= _FEWEST_KEYS:
        return Column(name, "identifier", "nearly every row has its own value")
    levels = levels_of(words, cells.weights)[0]
    return _constant(name, len(levels), has_blanks) or Column(name, "category", "", has_blanks, levels)


def _is_prose(filled: list[str], n_distinct: float, n_filled: int) -> bool:
    """Whether values are phrases that seldom repeat, and differ in more than a number."""
    if n_distinct < 2:
        return False
    sample = sorted(filled)[:: max(1, len(filled) // _SAMPLE)]
    # Chinese, Japanese and Thai have no spaces, and about two characters to a word.
    n_words = fmean(max(len(word.split()), sum(c >= "\u0e00" for c in word[:100]) / 2) for word in sample)
    if len({_DIGITS.sub("", word) for word in sample}) < 0.2 * len(sample) and n_words < 4:
        return False
    share = n_distinct / n_filled
    if n_words >= 3:
        return (share > 0.5 and (n_distinct > 3 or n_words >= 5)) or n_distinct > (200 if n_words < 5 else 30)
    return n_words >= 1.8 and share > 0.5 and n_distinct > 20


def _as_only_input(column: Column, table: Table) -> Column:
    """With nothing else to predict from, what looks like a key but is not named as one is meant as the input."""
    name, cells = column.name, table.columns[column.name]
    if column.kind != "identifier" or _KEY_NAME.search(name) or _COUNTER_NAME.search(name):
        return column
    if holds_numbers(cells):
        return Column(name, "number", has_blanks=bool(cells.empty().any()))
    return column if any(map(_DIGITS.search, cells.words.distinct)) else Column(name, "text")
