"""Numbers as people write them: 1,234.5, 1.234,5, 1 234,5, $12, (3.50), 12%."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from likely.tables._words import is_gap

_SIGNS = r"[A-Z]{0,2}\$|[¢-¥₠-₿฿円元]|kr\.?|zł|Kč|Rs\.?|Fr\."
_CURRENCY = _SIGNS + "|USD|EUR|GBP|JPY|CHF|CAD|AUD|NZD|SEK|NOK|DKK|PLN|CZK|INR|CNY|BRL|MXN|ZAR"
_DRESSED = re.compile(
    rf"(?P<open>\()? ?(?P<sign>[-+])? ?(?P<before>{_CURRENCY})? ?(?P<late_open>\()?(?P<late_sign>-)?"
    r"(?P<digits>[0-9.,](?:[0-9.,' ]*[0-9])?[.]?)(?P<exponent>[eE][-+]?[0-9]+)?"
    rf"(?P<minus>-)? ?(?P<after>%|{_CURRENCY})? ?(?P<close>\))?"
)
_LOOKALIKES = str.maketrans({"−": "-", "–": "-", "’": "'", "\u00a0": " ", "\u202f": " ", "\u2009": " "})
_LONGEST = 400
_BARE = re.compile(r"[-+]?[0-9]+")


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
    units: frozenset[str]  # the currency and percent signs met

    @property
    def unreadable(self) -> np.ndarray:
        return np.isnan(self.point) & np.isnan(self.comma) & ~self.gap

    @property
    def doubtful(self) -> np.ndarray:
        """The words, such as 1,234, that are one number with a decimal point and another with a comma."""
        return np.abs(self.point - self.comma) > 0

    @property
    def mark(self) -> str | None:
        """The decimal mark that more of the words demand, if any do."""
        lead = int(np.isnan(self.comma).sum() - np.isnan(self.point).sum())
        return (
            None if lead == 0 and not (np.isnan(self.comma) ^ np.isnan(self.point)).any() else ".,"[lead < 0]
        )

    def values(self, mark: str) -> np.ndarray:
        """The numbers, with `mark` deciding the doubtful ones."""
        first, second = (self.point, self.comma) if mark == "." else (self.comma, self.point)
        return np.where(np.isnan(first), second, first)


def read_numbers(words: Sequence[str]) -> NumberReadings:
    point, comma, units = zip(*map(_read_number, words), strict=True) if words else ((), (), ())
    both = np.array([point, comma], float)
    both[np.isinf(both)] = np.nan
    gap = np.zeros(len(words), bool)
    unread = np.flatnonzero(np.isnan(both).all(axis=0))
    gap[unread] = [is_gap(words[i]) for i in unread.tolist()]
    return NumberReadings(both[0], both[1], gap, frozenset(units) - {""})


def is_number(word: str) -> bool:
    point, comma, _ = _read_number(word)
    return point == point or comma == comma


def _read_number(word: str) -> tuple[float, float, str]:
    """The value with a decimal point, the value with a decimal comma, and the unit."""
    if _BARE.fullmatch(word):
        value = float(word)
        return value, value, ""
    match = len(word) <= _LONGEST and _DRESSED.fullmatch(
        word if word.isascii() else word.translate(_LOOKALIKES)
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
    return point, comma, before or after
