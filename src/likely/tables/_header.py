"""Finds the header among the first rows of a file or sheet."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import starmap
from typing import NamedTuple, TypeVar

import numpy as np

from likely.tables._cells import Cells
from likely.tables._dates import is_date
from likely.tables._numbers import is_number, is_unit, read_numbers
from likely.tables._words import is_gap, quoted

T = TypeVar("T")
_MOST_TITLE_ROWS = 30
_LOOKED_AT = 50  # cells of a row
_FEWEST_BELOW = 5  # rows, for a first one to be compared with them
_DIGITS = re.compile(r"[0-9]+")
_YEAR = re.compile(r"(?:19|20)[0-9]{2}")
_IN_DOUBT = (
    "The first row was taken as the header, but it looks like those below. If it is data, add a header."
)
COPIES_KEPT = "Rows that equal the header were kept, since its names are also values of their columns."


class Grid(NamedTuple):
    """What every reader returns."""

    header: list[str]
    columns: list[Cells]
    sep: str | None = None
    notices: Sequence[str] = ()

    @property
    def n_rows(self) -> int:
        return self.columns[0].n_rows if self.columns else 0


class Head(NamedTuple):
    header: list[str]
    n_rows: int  # before the first row of data
    notices: Sequence[str] = ()


def read_head(rows: Sequence[list[str]], first_stands_apart: bool = False) -> Head:
    """The header among these first rows, none of them empty, and where the data starts."""
    top = 1 if first_stands_apart and len(rows) > 2 and _heads(rows[1], rows[2]) else _find_header(rows)
    notices = (
        [f"Text above the header was left out, starting with {quoted(''.join(rows[0]))}."] if top else []
    )
    first, below = rows[top], rows[top + 1 :]
    is_like_data = is_data(first) or _is_like(first, below)
    if is_like_data:
        return Head(
            [""] * len(first), top, [*notices, "The table has no header, so its columns are numbered."]
        )
    if below and _is_units(below[0], below[1:11]):
        return Head(first, top + 2, [*notices, "The row below the header holds units, and was left out."])
    if (
        first in below
        and (columns := _columns(first, below))
        and all(name in cells for name, cells in columns)
    ):
        notices.append(COPIES_KEPT)
    return Head(first, top + 1, notices + [_IN_DOUBT] * (is_like_data is None))


def _find_header(rows: Sequence[list[str]]) -> int:
    """The first row of the table proper, below any title, comments and export details."""
    filled = [len(row) - list(map(str.strip, row)).count("") for row in rows]
    width = sorted(filled)[3 * len(rows) // 4]
    for i, row in enumerate(rows[:_MOST_TITLE_ROWS]):
        if 2 * filled[i] <= width or (row[0].startswith("# ") and len(row) != len(rows[-1])):
            continue
        if i + 2 < len(rows) and filled[i] < filled[i + 1] and _heads(rows[i + 1], rows[i + 2]):
            continue
        # With values in it this is data, under a header that is mostly blank, unless a lone title is above.
        values = _values(row)
        lone_titles = width > 2 and set(filled[:i]) == {1} and not all(values)
        comments = all(above[0].startswith("#") for above in rows[:i])
        return i if not any(values) or lone_titles or comments else 0
    return 0


def _ends(row: Sequence[T]) -> list[T]:
    return [*row[:_LOOKED_AT], *row[_LOOKED_AT:][-_LOOKED_AT:]]


def _values(row: list[str]) -> list[bool]:
    """Whether each filled cell is a number or date, as opposed to a name."""
    cells = map(str.strip, _ends(row))
    return [_kind(cell) != "word" for cell in cells if cell]


def _heads(row: list[str], below: list[str]) -> bool:
    """Whether this is a row of names with values below it."""
    names = not any(_values(row)) and not any(is_gap(cell.strip()) for cell in row if cell.strip())
    return names and len(row) == len(below) and any(_values(below))


def _columns(first: list[str], below: Sequence[list[str]]) -> list[tuple[str, list[str]]]:
    """Some of a row's filled cells, each with the filled ones under it, apart from copies of the row."""
    copies = first, ["\ufeff" + first[0], *first[1:]]
    rows = [row for row in below if len(row) >= len(first) and row not in copies]
    filled = (j for j in _ends(range(len(first))) if not is_gap(first[j].strip()))
    return [(first[j].strip(), [cell for row in rows if not is_gap(cell := row[j].strip())]) for j in filled]


def _kind(cell: str) -> str:
    return "number" if is_number(cell) else "date" if is_date(cell) else "word"


def _usual_kind(cells: list[str]) -> str:
    """That of nearly all the first cells; else "word"."""
    kinds = Counter(map(_kind, cells[:10]))
    return next((kind for kind, count in kinds.items() if count >= 0.8 * kinds.total()), "word")


def _is_units(row: list[str], below: Sequence[list[str]]) -> bool:
    """Whether a row has words such as kg above columns of numbers, and no value.

    Where they are not plainly units, as L and (D) are not, it must also have nothing above the other columns.
    """
    columns = [(cell, cells) for cell, cells in _columns(row, below) if cell not in ("1", "(1)")]
    if any(_kind(cell) != "word" for cell, _ in columns):
        return False
    units = [cell for cell, cells in columns if _usual_kind(cells) != "word"]
    others = [
        (cell, cells) for cell, cells in columns if cell not in units and not cell.startswith(("(", "["))
    ]
    plain = [unit for cell in units if is_unit(unit := cell.strip("()[]"))]
    if 2 * len(plain) >= len(units) and any(len(unit) > 1 or not unit.isalpha() for unit in plain):
        return not any(cell in cells for cell, cells in others)
    is_bare = not others and len(row) > 1 and all(cell.strip() != "1" for cell in row)
    return bool(units) and is_bare and len(below) > 2


def _is_like(first: list[str], below: Sequence[list[str]]) -> bool | None:
    """Whether a first row is one more like those below. None if it may as well be names."""
    by_kind: dict[str, list[tuple[str, list[str]]]] = {"word": [], "number": [], "date": []}
    for cell, cells in _columns(first, below) if len(below) >= _FEWEST_BELOW else []:
        if cells and _kind(cell) != _usual_kind(cells):
            return False
        by_kind[_kind(cell)] += [(cell, cells)] * bool(cells)
    words, numbers, dates = by_kind.values()
    n_recurring = sum(starmap(_recurs, words))
    n_new = sum(_is_new(*column) for column in words if not _recurs(*column))
    if not numbers and not dates:
        if not n_recurring or 2 * n_recurring < len(words):
            return False
        # A few are no proof: a column called spam may hold spam and ham, and team1 may hold team7.
        n_exact = sum(_recurs(word, cells) and word in cells for word, cells in words)
        numbering = [digits for word, _ in words for digits in _DIGITS.findall(word)]
        return (n_exact > 2 and not n_new and not (len(numbering) > 1 and _counts(numbering))) or None
    written = [cell for cell, _ in numbers]
    if sum(starmap(_is_usual, numbers)) < 0.7 * len(numbers) or (len(written) > 2 and _counts(written)):
        return False
    if n_new or n_recurring:
        return n_recurring >= n_new or None
    return (any(starmap(_recurs, dates)) if dates else not _may_name_columns(numbers)) or None


def _recurs(word: str, below: list[str]) -> bool:
    """Whether it comes again among other words, or as K1 does in K2. A column of ticks may repeat its name."""
    return len(set(below)) > 1 and _DIGITS.sub("0", word) in (_DIGITS.sub("0", cell) for cell in below)


def _is_new(word: str, below: list[str]) -> bool:
    """Whether it stands out: it is written in another style, or above other words that all repeat."""
    return _style(word) not in map(_style, below) or (word not in below and min(Counter(below).values()) > 1)


def _style(word: str) -> tuple[bool, ...]:
    return word.islower(), word.isupper(), bool(_DIGITS.search(word))


def _is_usual(number: str, below: list[str]) -> bool:
    """Whether it is near the range of the numbers below, and has decimals if they all do."""
    values = read_numbers([number, *below]).values(".")
    own, others = values[0], values[1:][~np.isnan(values[1:])]
    if number.isdecimal() and (others != np.floor(others)).all():
        return False
    return bool(others.min() - np.ptp(others) <= own <= others.max() + np.ptp(others))


def _may_name_columns(columns: list[tuple[str, list[str]]]) -> bool:
    """As years, doses and wavelengths do. Two in order say little, unless they head like columns."""
    numbers = [number for number, _ in columns]
    values = read_numbers(numbers).values(".")
    steps = np.diff(values)
    in_order = (steps > 0).all() or (steps < 0).all()
    is_pair = len(values) == 2 and (not (values % 5).any() or _is_usual(numbers[1], columns[0][1]))
    return (
        bool(in_order and (len(values) > 2 or is_pair))
        or all(map(_YEAR.fullmatch, numbers))
        or (_counts(numbers) and numbers[0] in ("0", "1"))
    )


def _counts(cells: list[str]) -> bool:
    """Whether these are whole numbers, each one more than the last."""
    first = cells[0]
    return first.isdecimal() and len(first) < 9 and cells == [str(int(first) + i) for i in range(len(cells))]


def is_data(first_row: Sequence[str]) -> bool:
    """Whether a file has no header: it starts with numbers alone, and they do not count the columns."""
    cells = [cell.strip() for cell in first_row if cell.strip()]
    if not cells or not all(map(is_number, cells)):
        return False
    return not _counts(cells) or (len(cells) < 3 and cells[0] != "0")
