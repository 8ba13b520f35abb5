"""Finds the header among the first rows of a file or sheet."""

from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

from likely.tables._cells import Cells
from likely.tables._dates import is_date
from likely.tables._numbers import is_number
from likely.tables._words import is_gap, quoted

_MOST_TITLE_ROWS = 30
_LOOKED_AT = 50  # cells of a row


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
    if is_data(rows[top]):
        return Head([""] * len(rows[top]), top, ["The table has no header, so its columns are numbered."])
    if _is_units(rows[top + 1 : top + 12]):
        return Head(rows[top], top + 2, [*notices, "The row below the header holds units, and was left out."])
    return Head(rows[top], top + 1, notices)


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


def _values(row: list[str]) -> list[bool]:
    """Whether each filled cell is a number or date, as opposed to a name."""
    cells = map(str.strip, row[:_LOOKED_AT] + row[_LOOKED_AT:][-_LOOKED_AT:])
    return [is_number(cell) or is_date(cell) for cell in cells if cell]


def _heads(row: list[str], below: list[str]) -> bool:
    """Whether this is a row of names with values below it."""
    names = not any(_values(row)) and not any(is_gap(cell.strip()) for cell in row if cell.strip())
    return names and len(row) == len(below) and any(_values(below))


def _is_units(rows: Sequence[list[str]]) -> bool:
    """Whether the first row has words such as kg above columns of numbers, and nothing above the others."""
    if len(rows) < 4 or any(_values(rows[0])):
        return False
    n_units = 0
    for unit, *below in islice(zip(*rows, strict=False), _LOOKED_AT):
        if is_gap(unit.strip()):
            continue
        values = _values([cell for cell in below if not is_gap(cell.strip())])
        if values and all(values):
            n_units += 1
        elif not unit.strip().startswith(("(", "[")):
            return False
    return n_units > 0 and len(rows[0]) > 1


def is_data(first_row: Sequence[str]) -> bool:
    """Whether a file has no header: it starts with numbers alone, and they do not count the columns."""
    cells = [cell.strip() for cell in first_row if cell.strip()]
    if not cells or not all(map(is_number, cells)):
        return False
    counting = (
        cells[0].isdecimal()
        and len(cells[0]) < 9
        and cells == [str(int(cells[0]) + i) for i in range(len(cells))]
    )
    return not counting or (len(cells) < 3 and cells[0] != "0")
