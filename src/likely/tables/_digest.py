"""What is kept of a column that is too long to keep: enough to judge it as if all its rows were at hand.

A digest lists each distinct value with its number of rows. Past a size it lists only the values whose hash
is below a falling threshold, which are a uniform sample with exact counts (Gibbons, 2001), and the witnesses
among the others: the few that settle a question about all rows, such as the extremes or one decimal comma.
"""

import copy
import zlib
from collections import Counter
from functools import partial
from typing import NamedTuple

import numpy as np

from likely.tables._cells import Cells, array_words, from_words
from likely.tables._conventions import mostly
from likely.tables._dates import is_date
from likely.tables._numbers import is_number
from likely.tables._plain import are_plain
from likely.tables._witnesses import date_witnesses, firsts, number_witnesses, value_witnesses
from likely.tables._words import Words, markers_among

_ALL = 1 << 32
_FIRST_ROWS = 20  # whose order tells a short counter from a shuffled one
_CHARACTERS_PER_ENTRY = 100
_MOST_FRACTIONS = 3000  # only whole numbers can be keys or categories, which take many to tell


class Digest(Cells):
    """A cell for each distinct value, in the order in which they first come. A mere witness weighs nothing."""

    first_rows: np.ndarray
    n_total: int  # rows in the whole column
    share: float  # of the distinct values that are listed
    _weights: np.ndarray
    _unlisted: Counter[str]  # rows that are not listed, and hold no "numbers" or no "dates"

    @property
    def weights(self) -> np.ndarray:
        return self._weights

    @property
    def has_every_word(self) -> bool:
        return self.share == 1 and not self.marks

    def n_unreadable(self, unreadable: np.ndarray, what: str) -> int:
        return max(1, int(self.weights[unreadable].sum()) + self._unlisted[what])


def row_counts(cells: Cells, blank: np.ndarray) -> tuple[int, int]:
    """The number of rows, and of those that are not blank."""
    if isinstance(cells, Digest):
        return cells.n_total, cells.n_total - int(cells.weights[blank].sum())
    return cells.n_rows, cells.n_rows - int(np.count_nonzero(blank))


def count_distinct(cells: Cells, blank: np.ndarray, n_listed: int) -> tuple[float, float]:
    """The number of distinct values, given how many the cells hold, and the share of them that was seen."""
    if not isinstance(cells, Digest) or cells.share == 1:
        return n_listed, 1.0
    counts = cells.weights[~blank & (cells.weights > 0)]
    # The first is exact where nothing repeats; the second notices a common value that the sample missed.
    by_repeats = row_counts(cells, blank)[1] * len(counts) / max(1, counts.sum())
    return min(by_repeats, (len(counts) + 4 * len(counts) ** 0.5) / cells.share), cells.share


class _Entries(NamedTuple):
    items: np.ndarray  # words as objects, numbers or times
    counts: np.ndarray
    first_rows: np.ndarray  # for most numbers and times, only a later row

    def at(self, places: np.ndarray) -> "_Entries":
        return _Entries(*(array[places] for array in self))

    def size(self) -> int:
        characters = sum(map(len, self.items.tolist())) if self.items.dtype.hasobject else 0
        return len(self.items) + characters // _CHARACTERS_PER_ENTRY


def _merged(parts: list[_Entries]) -> _Entries:
    items, counts, rows = (np.concatenate(arrays) for arrays in zip(*parts, strict=True))
    if items.dtype.hasobject:
        distinct, codes = Words.of(items.tolist())
        items = np.array(distinct, object)
    else:
        items, _, codes = np.unique(items, True, True)  # a stable sort, which is quick on sorted runs
    first_rows = np.full(len(items), np.iinfo(np.int64).max)
    np.minimum.at(first_rows, codes, rows)
    return _Entries(items, np.bincount(codes, counts, len(items)).astype(np.int64), first_rows)


def _hashes(items: np.ndarray) -> np.ndarray:
    """Uniform below 2^32 and the same in every process; 0 for what is missing, which is always listed."""
    if items.dtype.hasobject:
        words = items.tolist()
        bits = np.array([zlib.crc32(word.encode(errors="replace")) for word in words], np.uint64)
        missing = markers_among(words)
    else:
        bits, missing = items.view(np.uint64), ~np.isfinite(items)
    for _ in range(2):
        bits = (bits ^ (bits >> 32)) * 0x9E3779B97F4A7C15
    return (bits >> 32) * ~missing


class Tally:
    """Takes a column chunk by chunk, and keeps about `most` entries.

    With `as_words`, plain numbers are taken as they were written. `is_mixed` says that it should have been set.
    """

    def __init__(self, most: int, as_words: bool = False) -> None:
        self._most, self._as_words = most, as_words
        self._parts: list[_Entries] = []
        self._blanks: list[_Entries] = []  # chunks of blanks alone, which have no type
        self._size, self._threshold, self._n_rows = 0, _ALL, 0
        self._unlisted: Counter[str] = Counter()
        self._traits = from_words(Words.of([]))
        self._given: dict[tuple[np.dtype, type], np.ndarray] = {}  # one value of each type
        self.is_mixed = False

    def add(self, cells: Cells) -> None:
        start, self._n_rows = self._n_rows, self._n_rows + cells.n_rows
        if self.is_mixed or not cells.n_rows:
            return
        self._note_traits(cells)
        if cells.is_blank():
            self._blanks = [_merged([*self._blanks, _word_entries(cells, start)])]
            return
        values = None if self._as_words else cells.values
        dtype = object if values is None else values.dtype
        if (self._parts and self._parts[0].items.dtype != dtype) or not (
            self._as_words or are_plain(self._traits.marks)
        ):
            self.is_mixed = True
            return
        entries = (
            self._thinned(_word_entries(cells, start)) if values is None else self._values(values, start)
        )
        self._parts.append(entries)
        self._size += entries.size()
        if self._size > 2 * self._most:
            self._shrink(self._most)

    def _note_traits(self, cells: Cells) -> None:
        cells.alike(self._traits).marks |= cells.marks
        if (given := cells.given) is not None:
            places = (
                dict(zip(map(type, given.tolist()), range(len(given)), strict=True))
                if given.dtype.hasobject
                else {object: 0}
            )
            self._given |= {(given.dtype, kind): given[[place]] for kind, place in places.items()}

    def _values(self, values: np.ndarray, start: int) -> _Entries:
        witnesses = np.concatenate(
            [value_witnesses(values), np.arange(min(len(values), _FIRST_ROWS - start))]
        )
        if values.dtype.kind == "f" and (values[witnesses] > np.floor(values[witnesses])).any():
            self._most = min(self._most, _MOST_FRACTIONS)
        listed = values if self._threshold == _ALL else values[_hashes(values) < self._threshold]
        items, counts = np.unique(listed, return_counts=True)
        return _Entries(
            np.concatenate([values[witnesses], items]),
            np.concatenate([np.zeros_like(witnesses), counts]),
            start + np.concatenate([witnesses, np.full(len(items), len(values))]),
        )

    def _thinned(self, entries: _Entries) -> _Entries:
        """The entries below the threshold, and the witnesses among the rest."""
        if self._threshold == _ALL:
            return entries
        kept = _hashes(entries.items) < self._threshold
        rest = np.flatnonzero(~kept)
        rest = rest[np.argsort(entries.first_rows[rest], kind="stable")]
        if not entries.items.dtype.hasobject:
            witnesses = value_witnesses(entries.items[rest])
        else:
            witnesses = self._word_witnesses(entries.at(rest))
        entries = entries._replace(counts=entries.counts * kept)
        kept[rest[witnesses]] = True
        return entries.at(kept)

    def _word_witnesses(self, entries: _Entries) -> np.ndarray:
        words = entries.items.tolist()
        cells = from_words(Words(words, np.arange(len(words))))
        found = [np.arange(min(1, len(words)))]
        for what, test, find in (
            ("numbers", is_number, number_witnesses),
            ("dates", is_date, date_witnesses),
        ):
            # Reading each word of an identifier or a text as a number would be slow, and settle nothing.
            places, unreadable = find(cells) if mostly(test, cells) else (found[0], np.ones(len(words), bool))
            self._unlisted[what] += int(entries.counts[unreadable].sum())
            found += [places, firsts(unreadable)]
        return np.concatenate(found)

    def _shrink(self, most: int) -> None:
        entries = _merged(self._parts)
        sampled = entries.at(entries.counts > 0)
        if (size := sampled.size()) > most:
            self._threshold = max(1, self._threshold * most // size)
        self._parts = [self._thinned(entries)]
        self._size = self._parts[0].size()

    def digest(self, most: int | None = None) -> Digest:
        """With `most`, a smaller one."""
        tally = copy.copy(self)
        tally._unlisted = self._unlisted.copy()
        if tally._parts:
            tally._shrink(most or self._most)
        parts = tally._parts + self._blanks
        if tally._parts and not (items := parts[0].items).dtype.hasobject:
            missing = "nan" if items.dtype.kind == "f" else "NaT"
            parts[1:] = [b._replace(items=np.full(len(b.items), missing, items.dtype)) for b in self._blanks]
        entries = _merged(parts) if parts else _word_entries(self._traits, 0)
        return tally._as_digest(entries.at(np.argsort(entries.first_rows, kind="stable")))

    def _as_digest(self, entries: _Entries) -> Digest:
        items, traits = entries.items, self._traits
        if items.dtype.hasobject:
            digest = Digest(len(items), None, partial(Words, items.tolist(), np.arange(len(items))))
        else:
            digest = Digest(len(items), items, partial(array_words, items))
            digest.marks = traits.marks
        if examples := list(self._given.values()):  # enough to tell which types the source had
            digest.given = (
                examples[0] if len(examples) == 1 else np.concatenate([a.astype(object) for a in examples])
            )
        digest.is_category, digest.is_picture = traits.is_category, traits.is_picture
        digest.order, digest._unlisted = traits.order, self._unlisted
        digest._weights, digest.first_rows = entries.counts, entries.first_rows
        digest.n_total, digest.share = self._n_rows, self._threshold / _ALL
        return digest


class Commonest(Tally):
    """Keeps the words with the most rows so far, where a `Tally` keeps a sample."""

    def __init__(self, most: int) -> None:
        super().__init__(most, as_words=True)

    def _thinned(self, entries: _Entries) -> _Entries:
        return entries

    def _shrink(self, most: int) -> None:
        entries = _merged(self._parts)
        if (size := entries.size()) > most:
            entries = entries.at(
                np.argsort(-entries.counts, kind="stable")[: len(entries.items) * most // size]
            )
            self._threshold = _ALL // 2
        self._parts, self._size = [entries], entries.size()


def _word_entries(cells: Cells, start: int) -> _Entries:
    distinct, codes = cells.words
    first_rows = np.empty(len(distinct), np.int64)
    first_rows[codes[::-1]] = np.arange(start, start + len(codes))[::-1]
    return _Entries(np.array(distinct, object), cells.counts(), first_rows)
