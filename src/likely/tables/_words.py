"""Cells as words: what counts as blank, and when two spellings are the same value."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from functools import lru_cache
from itertools import chain, count
from typing import NamedTuple

import numpy as np

# Blank in any column. "None", "Na" and "Null" are real text: an answer, sodium, a surname.
MARKERS = frozenset(["", "?", "NA", "N/A", "n/a", "N/a", "n.a.", "N.A.", "<NA>", "NaN", "nan", "NaT"])
MARKERS |= {"null", "NULL", "(null)", "\\N"}
MARKERS |= {"#N/A", "#NA", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!"}
# Blank among numbers and dates, in any letter case.
_GAPS = frozenset(marker.casefold() for marker in MARKERS) | {"none", "nil", "missing"}
_GAPS |= {"-", "--", "–", "—", ".", "0000-00-00", "0000-00-00 00:00:00"}

TRUTH = dict.fromkeys(["true", "t", "yes", "y", "1"], True) | dict.fromkeys(
    ["false", "f", "no", "n", "0"], False
)
_FULL_WIDTH = {code + 0xFEE0: code for code in range(0x21, 0x7F)}  # NFKC would also take x² for x2
_MANY_LEVELS = 2000
_SHORT_CODE = re.compile(r"[A-Z]{2,5}")
_DECIMAL = re.compile(r"[+-]?[0-9]+(\.[0-9]+|,[0-9]{1,2})?")


class Words(NamedTuple):
    """A column as its distinct strings, so that each is parsed once."""

    distinct: list[str]  # without surrounding spaces; each occurs in some row
    codes: np.ndarray  # (n,): index into `distinct`

    @classmethod
    def of(cls, strings: Sequence[str]) -> "Words":
        return cls._coded(strings).respelled(str.strip)

    @classmethod
    def _coded(cls, strings: Sequence[str]) -> "Words":
        distinct = list(dict.fromkeys(strings))
        if len(distinct) == len(strings):
            return cls(distinct, np.arange(len(strings), dtype=np.int32))
        code_of = dict(zip(distinct, count()))
        return cls(distinct, np.fromiter(map(code_of.__getitem__, strings), np.int32, len(strings)))

    @classmethod
    def joined(cls, parts: Sequence["Words"]) -> "Words":
        if len(parts) == 1:
            return parts[0]
        merged = cls._coded(list(chain.from_iterable(part.distinct for part in parts)))
        maps = np.split(merged.codes, np.cumsum([len(part.distinct) for part in parts[:-1]]))
        return cls(merged.distinct, np.concatenate([m[p.codes] for m, p in zip(maps, parts, strict=True)]))

    def respelled(self, spell: Callable[[str], str]) -> "Words":
        spelled = list(map(spell, self.distinct))
        if spelled == self.distinct:
            return self
        merged = Words.of(spelled)
        return Words(merged.distinct, merged.codes[self.codes])

    def take(self, rows: np.ndarray | slice) -> "Words":
        codes = self.codes[rows]
        present = np.bincount(codes, minlength=len(self.distinct)) > 0
        if present.all():
            return Words(self.distinct, codes)
        renumbered = np.cumsum(present, dtype=np.int32) - 1
        return Words([self.distinct[i] for i in np.flatnonzero(present).tolist()], renumbered[codes])

    def rows_of(self, word: str) -> np.ndarray:
        return self.codes == (self.distinct.index(word) if word in self.distinct else -1)

    def strings(self) -> np.ndarray:
        return np.array(self.distinct, object)[self.codes]


def is_gap(word: str) -> bool:
    """Whether a cell among numbers or dates stands for a missing value."""
    return word.casefold() in _GAPS


def gaps_among(words: Sequence[str]) -> np.ndarray:
    return np.fromiter(map(_GAPS.__contains__, map(str.casefold, words)), bool, len(words))


def markers_among(words: Sequence[str]) -> np.ndarray:
    return np.fromiter(map(MARKERS.__contains__, words), bool, len(words))


def blank_words(distinct: Sequence[str]) -> np.ndarray:
    """Which of a text column's words are blank. Among codes such as EU, US and APAC, NA is a code too."""
    blank = markers_among(distinct)
    if "NA" in distinct:
        others = [word for word in distinct if word not in MARKERS]
        codes = all(_SHORT_CODE.fullmatch(word) for word in others)
        if codes and any(len(word) == 2 and word != "NO" for word in others):
            blank[distinct.index("NA")] = False
    return blank


def fold(word: str) -> str:
    """The same string for spellings that differ only in case, spacing or how accents are composed."""
    return " ".join(unicodedata.normalize("NFC", word).casefold().split())


def _level_key(word: str) -> str:
    """As `fold`, but also for full-width letters and a full stop after a word. Not after a code: A. is not A."""
    word = fold(word if word.isascii() else word.translate(_FULL_WIDTH))
    return word[:-1] if word.endswith(".") and len(word) > 2 and word[-2].isalpha() else word


def levels_of(words: Words, weights: np.ndarray | None = None) -> tuple[list[str], np.ndarray]:
    """A column's values in sorted order, each in its commonest spelling, and each row's index (-1 if blank)."""
    filled = np.flatnonzero(~blank_words(words.distinct)).tolist()
    key = str if _case_matters([words.distinct[i] for i in filled]) else _level_key
    keys = {i: key(words.distinct[i]) for i in filled}
    counts = np.bincount(words.codes, weights, len(words.distinct)).tolist()
    spelling: dict[str, str] = {}
    for i in sorted(filled, key=lambda i: (keys[i], -counts[i], words.distinct[i])):
        spelling.setdefault(keys[i], words.distinct[i])
    position = {value: place for place, value in enumerate(spelling)}
    index = np.full(len(words.distinct), -1)
    index[filled] = [position[keys[i]] for i in filled]
    return list(spelling.values()), index[words.codes]


def _case_matters(words: list[str]) -> bool:
    """True of an alphabet, where many single letters come in both cases."""
    letters = Counter(word.casefold() for word in words if len(word) == 1)
    return sum(n > 1 for n in letters.values()) > 6


def match_levels(words: Sequence[str], levels: Sequence[str]) -> np.ndarray:
    """Each word's index in `levels`, or -1. A looser match counts only where it fits a single level."""
    keys: list[Callable[[str], Hashable]] = [str, fold, _bare_number, _level_key]
    if len(levels) == 2 and {_truth(level) for level in levels} == {True, False}:
        keys.append(_truth)
    found = np.full(len(words), -1)
    for key in keys:
        waiting = [i for i in np.flatnonzero(found < 0).tolist() if words[i]]
        if not waiting:
            break
        index = (_kept_index if len(levels) > _MANY_LEVELS else _index)(key, tuple(levels))
        found[waiting] = [index.get(key(words[i]), -1) for i in waiting]
    return found


def _index(key: Callable[[str], Hashable], levels: tuple[str, ...]) -> dict[Hashable, int]:
    index: dict[Hashable, int] = {}
    for place, level in enumerate(map(key, levels)):
        index[level] = -1 if level in index else place
    return index


_kept_index = lru_cache(maxsize=16)(_index)  # every chunk of a stream asks again


def _bare_number(word: str) -> str:
    """What is left of a code after a trip through a spreadsheet or data frame: 007 and 7.0 are 7."""
    if not _DECIMAL.fullmatch(word):
        return word
    whole, _, fraction = word.replace(",", ".").partition(".")
    return f"{whole.lstrip('+0')}.{fraction.rstrip('0')}"


def _truth(word: str) -> bool | None:
    return TRUTH.get(word.casefold())


def quoted(word: object) -> str:
    """A user's name or value, short and on one line, for a message."""
    text = str(word)
    return repr(text if len(text) <= 60 else text[:57] + "...")
