"""Dates and times as people write them. A time is float64 seconds since 1970, in UTC where a zone is given."""

import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import compress
from typing import NamedTuple

import numpy as np

from likely.tables._words import gaps_among

DAY = 86400.0
ORDERS = ("day-first", "month-first", "year-first")

_MONTH_NAMES = [
    "january february march april may june july august september october november december",
    "januar februar märz april mai juni juli august september oktober november dezember",
    "janvier février mars avril mai juin juillet août septembre octobre novembre décembre",
    "enero febrero marzo abril mayo junio julio agosto septiembre octubre noviembre diciembre",
]
_MONTHS = {
    name[:length]: number
    for names in _MONTH_NAMES
    for number, name in enumerate(names.split(), 1)
    for length in (3, 4, None)
    if name[:length] != "jui"
}
_ZONES = {"z": 0, "utc": 0, "gmt": 0, "bst": 1, "cet": 1, "cest": 2, "eet": 2, "eest": 3, "jst": 9}
_ZONES |= {"est": -5, "edt": -4, "cst": -6, "cdt": -5, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7}

_CLOCK = re.compile(
    r"(?:^|(?<=[0-9])t|,? (?:at )?)([0-9]{1,2}):([0-9]{2})(?::([0-9]{2}(?:[.,][0-9]+)?))? ?([ap]\.?m\.?)? ?"
    rf"({'|'.join(_ZONES)})? ?(?:([-+])([0-9]{{1,2}}):?([0-9]{{2}})?)?$"
)
_YEAR_AFTER_CLOCK = re.compile(r"([a-z ]+ [0-9]+) ([0-9]+:.+) ([0-9]{4})")
_WEEKDAY = re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? ")
_NUMERIC = re.compile(r"([0-9]{4}|[0-9]{1,2})([-/.]) ?([0-9]{1,2})\2 ?([0-9]{4}|[0-9]{1,2})")
_YEAR_MONTH = re.compile(r"([12][0-9]{3})[-/]([0-9]{2})")
_MONTH_YEAR = re.compile(r"([0-9]{1,2})[-/]([12][0-9]{3})")
_QUARTER = re.compile(r"([12][0-9]{3})[- ]?q([1-4])|q([1-4])[- ]([12][0-9]{3})")
_ORDINAL = re.compile(r"(?<=[0-9])(?:st|nd|rd|th|er)\b| of\b| de\b")
_TOKEN = re.compile(r"[0-9]+|[^\W\d_]+|[^-/., ]")
_ISO_SHAPE = re.compile(r"0000-00-00(?:[T ]00:00(?::00(?:\.0{1,9})?)?)?Z?")
_DIGITS_AS_ZEROS = str.maketrans("123456789", "0" * 9)
_LONGEST = 60

Fields = tuple[int, int, int]  # year (under 100 if written with two digits), month, day
_NO_DATE = (0, 0, 0)


class DateReadings(NamedTuple):
    """Each of some words as a date, under each of `ORDERS`."""

    fields: np.ndarray  # (3, k, 3): year, month and day under each order; month 0 where it is no date
    clock: np.ndarray  # (k,): seconds after midnight, less the zone's offset
    gap: np.ndarray  # (k,) bool: the word stands for a missing value

    @property
    def unreadable(self) -> np.ndarray:
        return ~self.fields[:, :, 1].any(axis=0) & ~self.gap

    def possible_orders(self, expected: str | None = None) -> list[str]:
        """The orders that the words leave open: those that read the most, or read what those cannot.

        Two-digit years come first only if that is `expected`, or if the last field varies as a day does.
        """
        read = self.fields[:, :, 1] > 0
        counts = read.sum(axis=1)
        is_open = (counts == counts.max()) | (read & ~read[counts.argmax()]).any(axis=1)
        if is_open[:2].any() and expected != "year-first":
            years = [len(np.unique(fields[:, 0])) for fields in self.fields]
            is_open[2] &= 2 * years[2] < max(years[:2])
        return [order for order, possible in zip(ORDERS, is_open, strict=True) if possible]

    def doubtful(self, orders: Sequence[str]) -> np.ndarray:
        """The words that are different dates under these orders."""
        fields = self.fields[[ORDERS.index(order) for order in orders]]
        return (fields != fields[0]).any(axis=(0, 2))

    def middle_year(self, order: str) -> int | None:
        """The year that two-digit years gather round, if there are any."""
        year, month, _ = self.fields[ORDERS.index(order)].T.astype(np.int64)
        short = (year < 100) & (month > 0)
        return _middle_year(year[short]) if short.any() else None

    def values(self, order: str, near_year: int | None = None) -> np.ndarray:
        """The times. Two-digit years go within fifty years of `near_year`, or else close to each other."""
        year, month, day = self.fields[ORDERS.index(order)].T.astype(np.int64)
        short = (year < 100) & (month > 0)
        if short.any():
            first = (near_year or _middle_year(year[short])) - 50
            year = np.where(short, first + (year - first) % 100, year)
        days = _first_day(year, month) + day - 1
        return np.where(month > 0, days * DAY + self.clock, np.nan)


def _middle_year(short_years: np.ndarray) -> int:
    """The middle of the shortest run of years that holds these, placed between 1940 and 2039."""
    years = np.unique(short_years)
    gaps = np.diff(years, append=years[0] + 100)
    middle = years[gaps.argmax()] - (100 - gaps.max()) // 2
    return int(1940 + (middle - 1940) % 100)


def _first_day(year: np.ndarray, month: np.ndarray) -> np.ndarray:
    return ((year - 1970) * 12 + month - 1).astype("datetime64[M]").astype("datetime64[D]").astype(np.int64)


def _valid(fields: np.ndarray) -> np.ndarray:
    year, month, day = np.moveaxis(fields.astype(np.int64), -1, 0)
    year = np.where(year < 100, year + 2000, year)
    length = _first_day(year, month + 1) - _first_day(year, month)
    return (month >= 1) & (month <= 12) & (day >= 1) & (day <= length)


def read_dates(words: Sequence[str]) -> DateReadings:
    gap = gaps_among(words)
    fields, clock = np.zeros((3, len(words), 3), np.int16), np.zeros(len(words))
    filled = list(compress(words, (~gap).tolist()))
    if filled:
        fields[:, ~gap], clock[~gap] = _read_iso(filled) or _read_any(filled)
    return DateReadings(fields, clock, gap)


def is_date(word: str) -> bool:
    return any(1 <= month <= 12 and 1 <= day <= 31 for _, month, day in _read_day(_split_clock(word)[0]))


def _read_iso(words: list[str]) -> tuple[np.ndarray, np.ndarray] | None:
    """NumPy reads the commonest form ten times as fast."""
    joined = "\n".join(words).replace("+00:00\n", "\n").removesuffix("+00:00")
    shapes = joined.translate(_DIGITS_AS_ZEROS).split("\n") if joined.isascii() else []
    if len(shapes) == len(words) and all(map(_ISO_SHAPE.fullmatch, set(shapes))):
        with suppress(ValueError):
            times = np.array(joined.replace("Z", "").split("\n"), "datetime64[us]")
            days, months = times.astype("datetime64[D]"), times.astype("datetime64[M]")
            year, month = np.divmod(months.astype(np.int64), 12)
            fields = np.column_stack([year + 1970, month + 1, (days - months).astype(np.int64) + 1])
            return fields, (times - days) / np.timedelta64(1, "s")
    return None


def _read_any(words: list[str]) -> tuple[np.ndarray, np.ndarray]:
    days, clock = zip(*map(_split_clock, words), strict=True)
    position = {day: place for place, day in enumerate(dict.fromkeys(days))}
    fields = np.array([_read_day(day) for day in position])
    fields[~_valid(fields)] = 0
    return fields[[position[day] for day in days]].swapaxes(0, 1), np.array(clock)


def _split_clock(word: str) -> tuple[str, float]:
    """The day's text, and the time of day in seconds. A time alone falls on the first day of 1970."""
    if len(word) > _LONGEST:
        return "", 0.0
    word = " ".join(word.lower().split())
    if year_last := _YEAR_AFTER_CLOCK.fullmatch(word):
        word = year_last.expand(r"\1 \3 \2")
    match = _CLOCK.search(word) if ":" in word else None
    if not match:
        return word, 0.0
    hour, minute, second, half, zone, sign, zone_hours, zone_minutes = match.groups("")
    hours = int(hour) % 12 + 12 * half.startswith("p") if half else int(hour)
    if hours > 24 or int(minute) > 59:
        return "", 0.0
    offset = 60 * _ZONES.get(zone, 0) + int(f"{sign}1") * (60 * int(zone_hours or 0) + int(zone_minutes or 0))
    seconds = 60 * (60 * hours + int(minute) - offset) + float(second.replace(",", ".") or 0)
    return word[: match.start()] or "1970-01-01", seconds


def _read_day(text: str) -> tuple[Fields, ...]:
    """A day under each of `ORDERS`."""
    text = _WEEKDAY.sub("", text)
    match = _NUMERIC.fullmatch(text)
    if not match:
        return (_read_named_day(text),) * 3
    first, mark, middle, last = match.groups()
    a, b, c = int(first), int(middle), int(last)
    if len(first) == 4:
        return ((a, b, c),) * 3
    if len(last) == 1 or (mark == "." and len(last) == 2 and len(first + middle) < 4):
        return (_NO_DATE,) * 3  # a version, such as 1.2.10
    return (c, b, a), (c, a, b), (a, b, c) if len(first) == len(last) == 2 else _NO_DATE


def _read_named_day(text: str) -> Fields:
    """A day whose month is named or that is a whole month or quarter, so that its order is plain."""
    if match := _YEAR_MONTH.fullmatch(text):
        return int(match[1]), int(match[2]), 1
    if match := _MONTH_YEAR.fullmatch(text):
        return int(match[2]), int(match[1]), 1
    if match := _QUARTER.fullmatch(text):
        return int(match[1] or match[4]), 3 * int(match[2] or match[3]) - 2, 1
    tokens = _TOKEN.findall(_ORDINAL.sub("", text))
    months = [_MONTHS[token] for token in tokens if token in _MONTHS]
    numbers = [token for token in tokens if token.isascii() and token.isdigit()]
    if len(months) != 1 or len(numbers) != len(tokens) - 1:
        return _NO_DATE
    match [len(number) for number in numbers]:
        case [4]:
            return int(numbers[0]), months[0], 1
        case [2] if text[3:4] == "-":  # Jan-24, as Excel writes a month
            return int(numbers[0]), months[0], 1
        case [4, 1 | 2]:
            return int(numbers[0]), months[0], int(numbers[1])
        case [1 | 2, 2 | 4]:
            return int(numbers[1]), months[0], int(numbers[0])
    return _NO_DATE


def seconds_of(times: np.ndarray) -> np.ndarray:
    return (times - np.datetime64(0, "us")) / np.timedelta64(1, "s")


def from_compact(numbers: np.ndarray) -> np.ndarray:
    """Numbers such as 20240131 as times; NaN for others."""
    whole = np.where(
        (numbers > 19000000) & (numbers < 21000000) & (numbers == np.floor(numbers)), numbers, 0
    ).astype(int)
    fields = np.column_stack([whole // 10000, whole // 100 % 100, whole % 100])
    days = _first_day(fields[:, 0], fields[:, 1]) + fields[:, 2] - 1
    return np.where(_valid(fields), days * DAY, np.nan)


def from_serial(numbers: np.ndarray) -> np.ndarray:
    """A spreadsheet's day numbers as times. Those outside 1910 to 2100 are more likely something else."""
    days = np.where((numbers > 3653) & (numbers < 73415), numbers, np.nan)
    return np.round((days - 25569) * DAY)


def year_of(seconds: float) -> int:
    return int(1970 + seconds // (365.2425 * DAY))


def date_part(seconds: np.ndarray, part: str) -> np.ndarray:
    """One of "time" (days since 1970), "month" (1 to 12), "weekday" (0 is Monday) and "hour" (0 to 24)."""
    days = np.floor(seconds / DAY)
    if part == "month":
        months = np.nan_to_num(days).astype(np.int64).astype("datetime64[D]").astype("datetime64[M]")
        return np.where(np.isnan(days), np.nan, months.astype(np.int64) % 12 + 1)
    if part == "weekday":
        return (days + 3) % 7
    return (seconds - days * DAY) / 3600 if part == "hour" else seconds / DAY
