"""Finds the header among the first rows of a file or sheet."""

from collections.abc import Sequence
from typing import NamedTuple

from likely.tables._cells import Cells
from likely.tables._dates import is_date
from likely.tables._numbers import is_number

_MOST_TITLE_ROWS = 30
_LOOKED_AT = 50  # cells of a row


class Grid(NamedTuple):
    """What every reader returns."""

    header: list[str]
    columns: list[Cells]
    sep: str | None = None


def find_header(rows: Sequence[Sequence[str]]) -> int:
    """The index of the first row of the table proper, below any title, comment and empty rows."""
    filled = [sum(1 for cell in row if cell.strip()) for row in rows]
    written = [i for i, count in enumerate(filled) if count]
    if not written:
        return 0
    width = sorted(filled[i] for i in written)[3 * len(written) // 4]
    for i in written[:_MOST_TITLE_ROWS]:
        if 2 * filled[i] > width and not (
            rows[i][0].startswith("# ") and len(rows[i]) != len(rows[written[-1]])
        ):
            # With values in it this is data, under a header that is mostly blank, unless a lone title is above.
            lone_titles = width > 2 and all(filled[j] == 1 for j in written if j < i)
            values = _values(rows[i])
            return i if not any(values) or (lone_titles and not all(values)) else written[0]
    return written[0]


def _values(row: Sequence[str]) -> list[bool]:
    """Whether each filled cell is a number or date, as opposed to a name."""
    cells = (cell.strip() for cell in row[:_LOOKED_AT] + row[_LOOKED_AT:][-_LOOKED_AT:])  # type: ignore[operator]
    return [is_number(cell) or is_date(cell) for cell in cells if cell]


def is_data(first_row: Sequence[str]) -> bool:
    """Whether a file has no header: it starts with numbers alone, and they do not count the columns."""
    cells = [cell.strip() for cell in first_row if cell.strip()]
    if not cells or not all(map(is_number, cells)):
        return False
    counting = cells[0].isdecimal() and cells == [str(int(cells[0]) + i) for i in range(len(cells))]
    return not counting or (len(cells) < 3 and cells[0] != "0")
