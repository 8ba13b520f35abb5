"""Settles how a table writes its numbers and dates, or refuses to guess.

A column's own cells decide first, then the user's setting, then the table's other columns, then what
the training table did.
"""

from collections.abc import Callable, Iterable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from likely.errors import InputError
from likely.tables._cells import Cells
from likely.tables._dates import DateReadings, is_date, read_dates, seconds_of
from likely.tables._numbers import NumberReadings, is_number, read_numbers
from likely.tables._words import is_gap, quoted

_SAMPLE = 40


class Parsed(NamedTuple):
    values: np.ndarray  # (n,) float64; NaN where blank or unreadable
    unreadable: np.ndarray  # (n,) bool
    style: str | None  # the decimal mark or the order of dates, if the column shows one
    units: frozenset[str] = frozenset()


class Conventions:
    """`columns` are those whose cells count as evidence; `sep` is the file's separator, if it has one."""

    def __init__(
        self, columns: Iterable[Cells], sep: str | None, decimal: str | None = None, dates: str | None = None
    ) -> None:
        self._columns = list(columns)
        self.sep, self.decimal, self.dates = sep, decimal, dates

    def among(self, columns: Iterable[Cells]) -> "Conventions":
        return Conventions(columns, self.sep, self.decimal, self.dates)

    def numbers(self, name: str, cells: Cells, trained: str | None = None) -> Parsed:
        if cells.values is not None and cells.is_number:
            infinite = np.isinf(cells.values)
            values = np.where(infinite, np.nan, cells.values) if infinite.any() else cells.values
            return Parsed(values, infinite, None)
        distinct, codes = cells.words
        readings = read_numbers(distinct)
        mark = readings.mark
        if mark is None and readings.doubtful.any():
            mark = self.decimal or self.shown_mark or trained or self._usual_mark(name, distinct, readings)
        return Parsed(readings.values(mark or ".")[codes], readings.unreadable[codes], mark, readings.units)

    def _usual_mark(self, name: str, distinct: list[str], readings: NumberReadings) -> str:
        word = distinct[readings.doubtful.argmax()]
        # A decimal comma with always three places would not leave whole numbers bare, or follow a dollar sign.
        grouped = (readings.point == readings.comma).any() or bool(readings.units & {"$", "£"})
        if self.sep != ";" and ("." in word or grouped):
            return "."
        raise InputError(
            f"In column {quoted(name)}, {quoted(word)} may have a decimal mark or a thousands separator. "
            "Name the decimal mark with --decimal . or --decimal ,"
        )

    @cached_property
    def shown_mark(self) -> str | None:
        """The decimal mark of the columns that show one, if they agree."""
        marks = set()
        for cells in self._columns:
            if cells.values is None and mostly(is_number, cells):
                readings = read_numbers(cells.words.distinct[:1000])
                marks.add(None if readings.unreadable.any() else readings.mark)
            elif cells.values is not None and cells.is_number and self.sep and "." not in marks:
                marks.add("." if (cells.values > np.floor(cells.values)).any() else None)
        return _only(marks)

    def times(
        self, name: str, cells: Cells, trained: str | None = None, near_year: int | None = None
    ) -> Parsed:
        if cells.values is not None and cells.is_time:
            return Parsed(seconds_of(cells.values), np.zeros(cells.n_rows, bool), None)
        distinct, codes = cells.words
        readings = read_dates(distinct)
        orders = readings.possible_orders()
        if self.dates == "year-first" and readings.fields[2, :, 1].any():
            orders = [self.dates]
        order = orders[0] if len(orders) == 1 else None
        if order is None and readings.doubtful(orders).any():
            known = (order for order in (self.dates, self._shown_order, trained) if order in orders)
            order = next(known, None) or _usual_order(name, distinct, readings, orders)
        values = readings.values(order or orders[0], near_year)
        return Parsed(values[codes], (np.isnan(values) & ~readings.gap)[codes], order)

    @cached_property
    def _shown_order(self) -> str | None:
        dated = (cells for cells in self._columns if cells.values is None and mostly(is_date, cells))
        possible = (read_dates(cells.words.distinct[:5000]).possible_orders() for cells in dated)
        return _only({orders[0] for orders in possible if len(orders) == 1})


def _usual_order(name: str, distinct: list[str], readings: DateReadings, orders: list[str]) -> str:
    word = distinct[readings.doubtful(orders).argmax()]
    if "." in word[:3] and orders == ["day-first", "month-first"]:
        return "day-first"  # nobody puts the month first with dots
    flags = " or ".join(f"--dates {order}" for order in orders)
    raise InputError(
        f"In column {quoted(name)}, the date {quoted(word)} can be read in more than one order. Use {flags}."
    )


def _only(styles: set[str | None] | set[str]) -> str | None:
    shown = [style for style in styles if style]
    return shown[0] if len(shown) == 1 else None


def mostly(test: Callable[[str], bool], cells: Cells) -> bool:
    """Whether at least half of a sample of the distinct words pass: a quick look before all are parsed."""
    distinct = cells.words.distinct
    sample = [word for word in distinct[:: max(1, len(distinct) // _SAMPLE)] if not is_gap(word)]
    return bool(sample) and 2 * sum(map(test, sample)) >= len(sample)
