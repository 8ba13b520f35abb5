"""One column's cells, before anything is decided about what they mean."""

import datetime
from collections.abc import Callable, Sequence
from functools import cached_property, partial, reduce
from operator import or_
from typing import Any

import numpy as np

from likely.tables._dates import DateReadings, read_dates
from likely.tables._numbers import NumberReadings, read_numbers
from likely.tables._plain import COMMA_IN_DOUBT, are_plain, plain_numbers
from likely.tables._words import MARKERS, Words

EXACT_WHOLE = 2**53  # float64 holds every whole number below this
Written = Callable[[np.ndarray | slice], str]  # gives the cells of some rows, joined by NUL


class Cells:
    """A column, as numbers or times where those are beyond doubt, and always as words on demand.

    `values` is float64, datetime64[us] or None. `given` is the array of a source that has types of its
    own, and None for a column of a text file. `spell` makes the words, which most number columns never need.
    """

    is_category = False  # as a data frame declares it
    is_picture = False  # whether the words are the paths of pictures
    order: list[Any] | None = None  # the levels of an ordered category, lowest first
    marks = 0  # the kinds of decimal mark among the plain numbers of a text file, as bits
    written: Written | None = None  # how those numbers were written
    whole: "Cells | None" = None  # for some rows of a stream, a digest of the whole column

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

    @property
    def mark(self) -> str | None:
        """The decimal mark with which plain numbers were read, if they have any."""
        return None if not self.marks else "." if self.marks < COMMA_IN_DOUBT else ","

    @property
    def evidence(self) -> "Cells":
        """The cells that decide how these are read."""
        return self.whole or self

    @property
    def weights(self) -> np.ndarray | None:
        """How many rows each cell stands for, if not one."""
        return None

    def counts(self) -> np.ndarray:
        """The number of rows with each distinct word."""
        return np.bincount(self.words.codes, self.weights, len(self.words.distinct))

    def word(self, row: int) -> str:
        return self.words.distinct[self.words.codes[row]]

    def empty(self) -> np.ndarray:
        """The rows with no value: nothing written, or a marker among numbers."""
        if self.values is not None:
            return np.isnan(self.values)
        return self.words.rows_of("")

    def is_blank(self) -> bool:
        """Whether there is nothing but blanks and markers, which fit in a column of any type."""
        if self.values is None:
            return MARKERS.issuperset(self.words.distinct)
        return bool(np.isnan(self.values[:1]).all() and np.isnan(self.values).all())

    def take(self, rows: np.ndarray) -> "Cells":
        values, given = (None if array is None else array[rows] for array in (self.values, self.given))
        if self.written and values is not None:
            return self.alike(from_written(values, self.marks, partial(_written_at, self.written, rows)))
        return self.alike(Cells(len(rows), values, partial(self._words_at, rows), given))

    def _words_at(self, rows: np.ndarray) -> Words:
        return self.words.take(rows)

    def excerpt(self, rows: np.ndarray) -> "Cells":
        """As `take`, but holding on to nothing of the other rows."""
        given = None if self.given is None else self.given[rows]
        if self.values is None:
            return self.alike(from_words(self.words.take(rows), given))
        values = self.values[rows]
        if self.written or self.marks:  # the values do not tell 1.000 from 1
            joined = self.written(rows) if self.written else "\0".join(self.words.take(rows).strings())
            return self.alike(from_written(values, self.marks, partial(_pick, joined)))
        spelled = partial(array_words, values if given is None or given.dtype.hasobject else given)
        return self.alike(Cells(len(rows), values, spelled, given))

    def alike(self, other: "Cells") -> "Cells":
        """`other`, given what is known of this column as a whole."""
        other.is_category, other.is_picture, other.order = self.is_category, self.is_picture, self.order
        other.whole = self.whole
        return other


def _written_at(written: Written, taken: np.ndarray, rows: np.ndarray | slice) -> str:
    return written(taken[rows])


def _pick(joined: str, rows: np.ndarray | slice) -> str:
    if isinstance(rows, slice) and rows == slice(None):
        return joined
    data = np.frombuffer(f"{joined}\0".encode(), np.uint8)
    ends = np.flatnonzero(data == 0) + 1
    lengths = np.diff(ends, prepend=0)[rows]
    places = np.repeat(ends[rows] - np.cumsum(lengths), lengths) + np.arange(lengths.sum())
    return data[places[:-1]].tobytes().decode()


def stacked(parts: Sequence[Cells]) -> Cells:
    """The rows of all the parts, in order."""
    if len(parts) == 1:
        return parts[0]
    parts = [part for part in parts if part.n_rows] or parts[:1]
    arrays = [part.given for part in parts if part.given is not None]
    given = None
    if len(arrays) == len(parts):
        same = len({array.dtype.kind for array in arrays}) == 1
        given = np.concatenate(arrays if same else [array.astype(object) for array in arrays])
    typed = next((part.values for part in parts if part.values is not None and not part.is_blank()), None)
    pieces = [as_type(part, np.dtype(float) if typed is None else typed.dtype) for part in parts]
    marks = reduce(or_, (part.marks for part in parts))
    if (typed is None and parts[0].values is None) or not all(pieces) or not are_plain(marks):
        return parts[0].alike(from_words(_stacked_words(parts), given))
    values = np.concatenate([piece.values for piece in pieces if piece and piece.values is not None])
    cells = Cells(len(values), values, partial(_stacked_spellings, [part._spell for part in parts]), given)
    cells.marks = marks
    return parts[0].alike(cells)


def _stacked_words(parts: Sequence[Cells]) -> Words:
    return Words.joined([part.words for part in parts])


def _stacked_spellings(spellings: list[Callable[[], Words]]) -> Words:
    return Words.joined([spell() for spell in spellings])


def as_type(cells: Cells, dtype: np.dtype) -> Cells | None:
    """The cells with values of this type, if they have them or are blank."""
    if cells.values is not None and cells.values.dtype == dtype:
        return cells
    if not cells.is_blank():
        return None
    blanks = np.full(cells.n_rows, "nan" if dtype.kind == "f" else "NaT", dtype)
    return Cells(cells.n_rows, blanks, cells._spell, cells.given)


def from_words(words: Words, given: np.ndarray | None = None) -> Cells:
    return Cells(len(words.codes), None, partial(Words, *words), given)


def from_written(values: np.ndarray, marks: int, written: Written) -> Cells:
    """The plain numbers of a text file."""
    cells = Cells(len(values), values, partial(_written_words, written, len(values)))
    cells.marks, cells.written = marks, written
    return cells


def _written_words(written: Written, n_rows: int) -> Words:
    return Words.of(written(slice(None)).split("\0")[:n_rows])


def from_text(joined: str) -> Cells:
    """A column of a text file, its cells joined by NUL: one string takes a sixth of the room of many."""
    plain = plain_numbers(joined)
    return from_written(*plain, partial(_pick, joined)) if plain else from_words(Words.of(joined.split("\0")))


def array_words(array: np.ndarray) -> Words:
    distinct, codes = np.unique(array, return_inverse=True)
    if array.dtype.kind == "M":
        distinct = distinct.astype("datetime64[us]")
    words = Words.of([spell(value) for value in distinct.tolist()])
    return Words(words.distinct, words.codes[codes])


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
