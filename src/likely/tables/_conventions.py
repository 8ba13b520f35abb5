"""Settles how a table writes its numbers and dates, or refuses to guess.

A column's own cells decide first, then the user's setting, then the table's other columns, then what
the training table did.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from likely.errors import InputError
from likely.tables._cells import EXACT_WHOLE, Cells
from likely.tables._dates import DateReadings, is_date, seconds_of
from likely.tables._numbers import is_number
from likely.tables._plain import CLEAR_POINT, POINT_IN_DOUBT
from likely.tables._words import is_gap, quoted

_SAMPLE = 40
_MOST_CHOICES = 12
_INFINITE = ("inf", "infinity", "∞")
_CODE = re.compile(r"0[0-9]+|[0-9]{16,}|\+[0-9]{9,}")


class Parsed(NamedTuple):
    values: np.ndarray  # (n,) float64; NaN where blank or unreadable
    unreadable: np.ndarray  # (n,) bool
    style: str | None  # the decimal mark or the order of dates, if the column shows one
    units: frozenset[str] = frozenset()


class Conventions:
    """How one table is written. `sep` is its file's separator, and `decimal` and `dates` the user's settings.

    `witnesses` are the columns that count as evidence, each with the style that it had in training, if any.
    """

    def __init__(
        self,
        witnesses: Mapping[Cells, str | None],
        sep: str | None,
        decimal: str | None,
        dates: str | None,
    ) -> None:
        self._witnesses = witnesses
        self.sep, self.decimal, self.dates = sep, decimal, dates

    def among(self, witnesses: Mapping[Cells, str | None]) -> "Conventions":
        return Conventions(witnesses, self.sep, self.decimal, self.dates)

    def _evidence(self) -> Iterator[tuple[Cells, str | None]]:
        return ((cells.evidence, trained) for cells, trained in self._witnesses.items())

    def numbers(
        self, name: str, cells: Cells, trained: str | None = None, span: Sequence[float] = ()
    ) -> Parsed:
        """`trained` and `span` are the column's decimal mark and range in training."""
        whole, mark, units = cells.evidence, None, frozenset[str]()
        if not whole.is_number or self.doubts_point(whole, trained, span):
            mark, units = whole.as_numbers.mark, whole.as_numbers.units
            if mark is None and whole.as_numbers.doubtful.any():
                mark = self.decimal or self.shown_mark or self._presumed_mark(name, whole, trained, span)
        elif not whole.marks & CLEAR_POINT:
            mark = whole.mark
        if cells.values is not None and cells.is_number and {cells.mark, mark} != {".", ","}:
            values, unreadable = cells.values, np.isinf(cells.values)
        else:
            readings, codes = cells.as_numbers, cells.words.codes
            values, unreadable = readings.values(mark or ".")[codes], readings.unreadable[codes]
        if "%" in units:
            unreadable |= bare_fractions(cells, values)
        return Parsed(
            np.where(unreadable, np.nan, values) if unreadable.any() else values, unreadable, mark, units
        )

    def doubts_point(self, cells: Cells, trained: str | None = None, span: Sequence[float] = ()) -> bool:
        """Whether plain numbers such as 1.234 need a closer look, since something speaks for a decimal comma."""
        if cells.marks != POINT_IN_DOUBT or cells.values is None:
            return False
        odd = bool(span) and not is_near(cells.values[cells.values > np.floor(cells.values)], span)
        return odd or self.sep == ";" or "," in (self.decimal, trained, self.shown_mark)

    def _presumed_mark(self, name: str, cells: Cells, trained: str | None, span: Sequence[float]) -> str:
        readings = cells.as_numbers
        word = cells.words.distinct[readings.doubtful.argmax()]
        if trained:
            usual, other = (
                readings.values(mark)[readings.doubtful] for mark in (trained, ".,"[trained == "."])
            )
            if not span or is_near(usual, span) or not is_near(other, span):
                return trained
        else:
            # A decimal comma with always three places would not leave whole numbers bare, or follow a dollar.
            grouped = (readings.point == readings.comma).any() or bool(readings.units & {"$", "£"})
            if self.sep != ";" and ("." in word or grouped):
                return "."
        raise InputError(
            f"In column {quoted(name)}, {quoted(word)} may have a decimal mark or a thousands separator. "
            "Name the decimal mark with --decimal '.' or --decimal ','."
        )

    @cached_property
    def shown_mark(self) -> str | None:
        """The decimal mark of the columns that show one, other than as in training, if they agree."""
        marks: set[str | None] = set()
        for cells, trained in self._evidence():
            if cells.values is None and mostly(is_number, cells):
                readings = cells.as_numbers
                marks |= {None if readings.unreadable.mean() > 0.1 else readings.mark} - {trained}
            elif cells.mark == ",":
                marks |= {","} - {trained}
            elif cells.marks & CLEAR_POINT and cells.values is not None and "." not in {*marks, trained}:
                marks.add("." if (cells.values > np.floor(cells.values)).any() else None)
        return _only(marks)

    def times(
        self, name: str, cells: Cells, trained: str | None = None, near_year: int | None = None
    ) -> Parsed:
        if cells.values is not None and cells.is_time:
            return Parsed(seconds_of(cells.values), np.zeros(cells.n_rows, bool), None)
        whole = cells.evidence.as_dates
        orders = whole.possible_orders(self.dates or trained)
        order = orders[0] if len(orders) == 1 else None
        if order is None and whole.doubtful(orders).any():
            known = (order for order in (self.dates, self._shown_order, trained) if order in orders)
            order = next(known, None) or _usual_order(name, cells.evidence.words.distinct, whole, orders)
        readings, codes = cells.as_dates, cells.words.codes
        values = readings.values(order or orders[0], near_year or whole.middle_year(order or orders[0]))
        return Parsed(values[codes], (np.isnan(values) & ~readings.gap)[codes], order)

    @cached_property
    def _shown_order(self) -> str | None:
        shown: set[str | None] = set()
        for cells, trained in self._evidence():
            if cells.values is None and mostly(is_date, cells):
                orders = cells.as_dates.possible_orders(trained)
                shown |= {orders[0] if len(orders) == 1 else None} - {trained}
        return _only(shown)


def bare_fractions(cells: Cells, values: np.ndarray) -> np.ndarray:
    """The rows such as 0.07, which among percentages may mean 7% or 0.07%."""
    rows = (np.abs(values) < 1) & (values != 0)
    if cells.values is None and rows.any():
        distinct, codes = cells.words
        rows &= np.array(["%" not in word and "％" not in word for word in distinct])[codes]
    return rows


def is_near(values: np.ndarray, span: Sequence[float]) -> bool:
    """Whether the typical size of these values is within a factor of five of a training range."""
    sizes = np.abs(values[np.isfinite(values) & (values != 0)])
    least = 0.0 if span[0] <= 0 <= span[1] else min(map(abs, span))
    return not len(sizes) or bool(least / 5 <= np.median(sizes) <= 5 * max(map(abs, span)))


def _usual_order(name: str, distinct: list[str], readings: DateReadings, orders: list[str]) -> str:
    word = distinct[readings.doubtful(orders).argmax()]
    if "." in word[:3] and orders == ["day-first", "month-first"]:
        return "day-first"  # nobody puts the month first with dots
    flags = " or ".join(f"--dates {order}" for order in orders)
    raise InputError(
        f"In column {quoted(name)}, the date {quoted(word)} can be read in more than one order. Use {flags}."
    )


def _only(styles: set[str | None]) -> str | None:
    shown = [style for style in styles if style]
    return shown[0] if len(shown) == 1 else None


def all_but_strays(test: Callable[[str], bool], cells: Cells) -> bool:
    """Whether the words that fail are strays ("unknown", a typing error), as opposed to categories."""
    if not mostly(test, cells):
        return False
    distinct, counts = cells.words.distinct, cells.counts().tolist()
    spread = range(0, len(distinct), max(1, len(distinct) // 1000))
    sample = [i for i in spread if counts[i] and not is_gap(distinct[i])]
    strays = [i for i in sample if not test(distinct[i])]
    n_read = len(sample) - len(strays)
    rare = sum(counts[i] for i in strays) <= 0.1 * sum(counts[i] for i in sample)
    return n_read >= 8 * len(strays) and (rare or (len(strays) <= 3 and n_read > 20))


def holds_numbers(cells: Cells) -> bool:
    """Whether a column is numbers, and not codes: those have leading zeros, or are too long for a float."""
    if cells.values is not None:
        return cells.is_number
    if not all_but_strays(lambda word: is_number(word) or word.lstrip("+-").lower() in _INFINITE, cells):
        return False
    distinct = cells.words.distinct
    if any(codes_among(distinct)) and not any(
        "." in word or "," in word for word in distinct if not is_gap(word)
    ):
        return False
    # "30 days" and "6 months" are two choices.
    return len(distinct) > _MOST_CHOICES or len(cells.as_numbers.units) < 2


def codes_among(words: Iterable[str]) -> Iterator[str]:
    return (word for word in filter(_CODE.fullmatch, words) if word[0] in "0+" or float(word) >= EXACT_WHOLE)


def mostly(test: Callable[[str], bool], cells: Cells) -> bool:
    """Whether at least half of a sample of the distinct words pass: a quick look before all are parsed."""
    distinct = cells.words.distinct
    sample = [word for word in distinct[:: max(1, len(distinct) // _SAMPLE)] if not is_gap(word)]
    return bool(sample) and 2 * sum(map(test, sample)) >= len(sample)
