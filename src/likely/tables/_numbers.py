"""Numbers as people write them: 1,234.5, 1.234,5, 1 234,5, $12, (3.50), 12%."""

import math
import re
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from likely.compute import checkpoint, row_blocks
from likely.tables._words import gaps_among

_CURRENCIES = (
    r"[A-Z]{0,2}\$|[¢-¥₠-₿฿円元]|kr\.?|zł|Kč|Rs\.?|Fr\.|"
    "USD|EUR|GBP|JPY|CHF|CAD|AUD|NZD|SEK|NOK|DKK|PLN|CZK|INR|CNY|BRL|MXN|ZAR"
)
_MEASURES = (
    "%|°[CF]?|[mkμ]?g|lbs?|oz|[mck]?m[23]?|mi|ft|sq ?ft|m?[lL]|m?s|sec|min|h|hrs?|km/h|mph|k?Wh?|[KMGT]B|"
    "hours?|days?|weeks?|months?|years?|yrs?"
)
_DRESSED = re.compile(
    rf"(\()? ?([-+])? ?({_CURRENCIES})? ?(\()?(-)?([0-9.,](?:[0-9.,' ]*[0-9])?[.]?)([eE][-+]?[0-9]+)?"
    rf"(-)? ?({_CURRENCIES}|{_MEASURES})? ?(\))?"
)
# A unit by itself, perhaps per something: a measure, or an SI unit with its prefix.
_UNIT = re.compile(
    rf"(?:{_CURRENCIES}|{_MEASURES}|[pnμumcdhkMG]?(?:[gmslLVAWJN]|mol|Pa|Hz|bar|cal|Wh)"
    r"|K|pp[mb]|psi|[rb]pm|mmHg|deg ?[CF]?|degrees?|percent|seconds?|minutes?|met(?:er|re)s?|1(?=/))"
    r"(?:\^?-?[1-3])?(?:[/·* ].{1,12})?"
)
_LOOKALIKES = str.maketrans("−–’", "--'")
_LONGEST = 400
_UNGROUPED = re.compile(r"[-+]?[0-9]+(?:([.,])[0-9]+)?")
_NOT_SIMPLE = re.compile(r"\0(?![-+]?+[0-9]++(?:[.,](?![0-9]{3}\0)[0-9]++)?+\0)")


def _digits_pattern(mark: str, other: str) -> re.Pattern[str]:
    groups = "|".join(f"(?:[{gap}][0-9]{{3}})+" for gap in (other, " ", "'"))
    lakhs = f"(?:[{other}][0-9]{{2}})+[{other}][0-9]{{3}}"
    return re.compile(f"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:{groups}|{lakhs}))(?:[{mark}][0-9]*)?|[{mark}][0-9]+")


_WITH_POINT, _WITH_COMMA = _digits_pattern(".", ","), _digits_pattern(",", ".")


class NumberReadings(NamedTuple):
    """What each of some words is worth under either decimal mark; NaN where it is no number."""

    point: np.ndarray
    comma: np.ndarray
    gap: np.ndarray  # bool: the word stands for a missing value
    units: frozenset[str]  # the currencies, percent signs and measures met

    @property
    def unreadable(self) -> np.ndarray:
        return np.isnan(self.point) & np.isnan(self.comma) & ~self.gap

    @property
    def doubtful(self) -> np.ndarray:
        """The words, such as 1,234, that are one number with a decimal point and another with a comma."""
        return np.abs(self.point - self.comma) > 0

    @property
    def mark(self) -> str | None:
        """The decimal mark that some of the words demand, unless others demand the other."""
        no_point, no_comma = np.isnan(self.point), np.isnan(self.comma)
        point, comma = (no_comma & ~no_point).any(), (no_point & ~no_comma).any()
        return None if point == comma else "." if point else ","

    def values(self, mark: str) -> np.ndarray:
        """The numbers, with `mark` deciding the doubtful ones."""
        first, second = (self.point, self.comma) if mark == "." else (self.comma, self.point)
        return np.where(np.isnan(first), second, first)


def read_numbers(words: Sequence[str]) -> NumberReadings:
    both = np.empty((2, len(words)))
    units: set[str] = set()
    for block in row_blocks(len(words), 50_000) if words else []:
        checkpoint()
        rest = block.start + _read_simple(words[block], both[:, block])
        if len(rest):
            both[0, rest], both[1, rest], met = zip(
                *(_read_number(words[i]) for i in rest.tolist()), strict=True
            )
            units.update(met)
    both[np.isinf(both)] = np.nan
    gap = np.zeros(len(words), bool)
    unread = np.flatnonzero(np.isnan(both).all(axis=0))
    gap[unread] = gaps_among([words[i] for i in unread.tolist()])
    return NumberReadings(both[0], both[1], gap, frozenset(units) - {""})


def _read_simple(words: Sequence[str], both: np.ndarray) -> np.ndarray:
    """Read at once the words such as 12, -1.5 and 0,25 into `both`, and return the places of the others."""
    joined = "\0" + "\0".join(words) + "\0"
    if len(words) < 100 or not joined.isascii() or joined.count("\0") > len(words) + 1:
        return np.arange(len(words))
    data = np.frombuffer(joined.encode(), np.uint8)
    starts = np.flatnonzero(data == 0)
    others = np.searchsorted(starts, [match.start() for match in _NOT_SIMPLE.finditer(joined)][:-1])
    strings = np.array(joined[1:-1].replace(",", ".").split("\0"), object)
    strings[others] = "0"
    both[:] = strings.astype(float)
    for reading, other_mark in zip(both, b",.", strict=True):
        reading[np.searchsorted(starts, np.flatnonzero(data == other_mark)) - 1] = np.nan
    return others


def is_number(word: str) -> bool:
    point, comma, _ = _read_number(word)
    return not (math.isnan(point) and math.isnan(comma))


def is_unit(word: str) -> bool:
    return bool(_UNIT.fullmatch(unicodedata.normalize("NFKC", word)))


def unit_of(word: str) -> str:
    return _read_number(word)[2]


def _read_number(word: str) -> tuple[float, float, str]:
    """The value with a decimal point, the value with a decimal comma, and the unit."""
    if match := _UNGROUPED.fullmatch(word):
        if not match[1]:
            return float(word), float(word), ""
        if word[-4:-3] != match[1]:  # only three places can be a group of thousands
            return (
                (float(word), np.nan, "") if match[1] == "." else (np.nan, float(word.replace(",", ".")), "")
            )
    if len(word) > _LONGEST:
        return np.nan, np.nan, ""
    match = _DRESSED.fullmatch(
        word if word.isascii() else unicodedata.normalize("NFKC", word).translate(_LOOKALIKES)
    )
    if not match:
        return np.nan, np.nan, ""
    bracket, sign, before, late_bracket, late_sign, digits, exponent, minus, after, close = match.groups("")
    negations = bracket + late_bracket + sign.strip("+") + late_sign + minus
    if len(negations) > 1 or bool(bracket or late_bracket) != bool(close) or (before and after):
        return np.nan, np.nan, ""
    bare = ("-" if negations else "") + digits.replace(" ", "").replace("'", "")
    point = comma = np.nan
    if _WITH_POINT.fullmatch(digits) and not (exponent and "," in digits):
        point = float(bare.replace(",", "") + exponent)
    if _WITH_COMMA.fullmatch(digits) and not (exponent and "." in digits):
        comma = float(bare.replace(".", "").replace(",", ".") + exponent)
    unit = before or after
    return point, comma, unit.removesuffix("s") if len(unit) > 2 else unit
