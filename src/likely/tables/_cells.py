"""One column's cells, before anything is decided about what they mean."""

import datetime
import re
from collections.abc import Callable, Sequence
from decimal import Decimal
from functools import cached_property, partial
from typing import Any

import numpy as np

from likely.tables._dates import DateReadings, read_dates
from likely.tables._numbers import NumberReadings, read_numbers
from likely.tables._words import MARKERS, Words

EXACT_WHOLE = 2**53  # float64 holds every whole number below this
_NUMBER_TYPES = (int, float, Decimal, np.integer, np.floating)
_PLAIN = r"-?+(?:0|[1-9][0-9]{0,14}+)(?:\.[0-9]++)?+(?:[eE][-+]?+[0-9]{1,2}+)?+"
_PLAIN_CELLS = re.compile(rf"(?:(?:{_PLAIN}|nan)\0)*+")
_CLEAR_POINT = re.compile(r"\.(?![0-9]{3}\0)|[0-9]{4}\.|(?<![0-9])0\.")


class Cells:
    """A column, as numbers or times where those are beyond doubt, and always as words on demand.

    `values` is float64, datetime64[us] or None. `given` is the array of a source that has types of its
    own, and None for a column of a text file. `spell` makes the words, which most number columns never need.
    """

    is_category = False  # as a data frame declares it
    is_picture = False  # whether the words are the paths of pictures
    order: list[Any] | None = None  # the levels of an ordered category, lowest first

    def __init__(
        self,
        n_rows: int,
        values: np.ndarray | None,
        spell: Callable[[], Words],
        given: np.ndarray | None = None,
    ) -> None:
        self.n_rows = n_rows
        self.values = values
        self.given = given
        self._spell = spell

    @cached_property
    def words(self) -> Words:
        return self._spell()

    @cached_property
    def as_numbers(self) -> NumberReadings:
        return read_numbers(self.words.distinct)

    @cached_property
    def as_dates(self) -> DateReadings:
        return read_dates(self.words.distinct)

    @property
    def is_number(self) -> bool:
        return self.values is not None and self.values.dtype.kind == "f"

    @property
    def is_time(self) -> bool:
        return self.values is not None and self.values.dtype.kind == "M"

    def word(self, row: int) -> str:
        return self.words.distinct[self.words.codes[row]]

    def empty(self) -> np.ndarray:
        """The rows with no value: nothing written, or a marker among numbers."""
        if self.values is not None:
            return np.isnan(self.values)
        distinct, codes = self.words
        return codes == (distinct.index("") if "" in distinct else -1)

    def take(self, rows: np.ndarray) -> "Cells":
        values, given = (None if array is None else array[rows] for array in (self.values, self.given))
        taken = Cells(len(rows), values, partial(self._words_at, rows), given)
        taken.is_category, taken.is_picture, taken.order = self.is_category, self.is_picture, self.order
        return taken

    def _words_at(self, rows: np.ndarray) -> Words:
        return self.words.take(rows)


def from_words(words: Words, given: np.ndarray | None = None) -> Cells:
    return Cells(len(words.codes), None, partial(Words, *words), given)


def from_text(joined: str) -> Cells:
    """A column of a text file, its cells joined by NUL: one string takes a sixth of the room of many."""
    values = plain_numbers(joined)
    if values is None:
        return from_words(_split_words(joined))
    return Cells(len(values), values, partial(_split_words, joined))


def _split_words(joined: str) -> Words:
    return Words.of(joined.split("\0"))


def plain_numbers(joined: str) -> np.ndarray | None:
    """The values of a column that can only be numbers with a decimal point, else None.

    007 may be a code, and 1.234 may be over a thousand, so columns of those are left to be read as words.
    """
    strings, ended = joined.split("\0"), joined + "\0"
    if not _PLAIN_CELLS.fullmatch(ended):
        strings = ["nan" if string in MARKERS else string for string in map(str.strip, strings)]
        ended = "\0".join(strings) + "\0"
        if not _PLAIN_CELLS.fullmatch(ended):
            return None
    if "." in ended and not _CLEAR_POINT.search(ended):
        return None
    return np.array(strings, float)


def from_array(array: np.ndarray) -> Cells:
    """A column of a source that has types: an array, a data frame or Parquet."""
    kind, values = array.dtype.kind, None
    if kind in "OUST":
        cells = from_objects(array.tolist())
        cells.given = array
        return cells
    if kind == "f" or (
        kind in "iu" and (not array.size or max(-int(array.min()), array.max()) < EXACT_WHOLE)
    ):
        values = array.astype(float, copy=False)
    elif kind == "M":
        values = array.astype("datetime64[us]")
    elif kind == "m":
        values = array / np.timedelta64(1, "s")
    return Cells(len(array), values, partial(_array_words, array), array)


def _array_words(array: np.ndarray) -> Words:
    distinct, codes = np.unique(array, return_inverse=True)
    if array.dtype.kind == "M":
        distinct = distinct.astype("datetime64[us]")
    words = Words.of([spell(value) for value in distinct.tolist()])
    return Words(words.distinct, words.codes[codes])


def from_objects(items: Sequence[Any]) -> Cells:
    """A column of Python values of any types, with None or NaN for blanks."""
    types = set(map(type, items))
    if types <= {str}:
        return from_words(Words.of(items))
    if types == {float}:
        return Cells(len(items), np.array(items), partial(_object_words, items))
    if types <= {str, type(None)}:
        return from_words(Words.of([item or "" for item in items]))
    numbers = [item if _is_number(item) else np.nan for item in items if _is_number(item) or _is_blank(item)]
    if len(numbers) == len(items):
        return Cells(len(items), np.array(numbers, float), partial(_object_words, items))
    return from_words(_object_words(items))


def _object_words(items: Sequence[Any]) -> Words:
    return Words.of(list(map(spell, items)))


def _is_number(item: Any) -> bool:
    if isinstance(item, int | np.integer):
        return not isinstance(item, bool) and abs(int(item)) < EXACT_WHOLE
    return isinstance(item, _NUMBER_TYPES)


def _is_blank(item: Any) -> bool:
    return item is None or (isinstance(item, str) and item.strip() in MARKERS)


def spell(value: Any) -> str:
    """A value as a clean CSV file would have it."""
    if isinstance(value, str):
        return str(value)
    if value is None:
        return ""
    if isinstance(value, float | np.floating):
        if value.is_integer() and abs(float(value)) < EXACT_WHOLE:
            return str(int(value))
        return "" if np.isnan(value) else str(value)
    if isinstance(value, np.datetime64):
        return spell(value.astype("datetime64[us]").item())
    if isinstance(value, datetime.datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    if isinstance(value, datetime.timedelta):
        return spell(value.total_seconds())
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    return str(value)
