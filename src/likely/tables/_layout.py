"""Finds how a CSV file is written from its first rows: the separator, the header and where the data starts."""

import csv
import io
from collections.abc import Sequence
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple

from likely.tables._header import is_data, read_head
from likely.tables._limits import MAX_CELL_LENGTH

_SEPARATORS = "\t;|, "  # on a tie the rarer one wins, since commas and spaces also occur within values
NO_SEPARATOR = "\x1f"
_HEAD_ROWS, _HEAD_CELLS, _TITLE_BYTES = 200, 300_000, 10_000


class Layout(NamedTuple):
    sep: str
    header: list[str]
    lines_above: int  # lines before the first row of data
    sample: list[list[str]]  # the first rows of data
    notices: Sequence[str] = ()


def find_layout(head: bytes, sep: str | None) -> Layout:
    return _layout(head, sep) if sep else _best_layout(head)


def csv_reader(data: bytes, sep: str, **dialect: Any) -> Any:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_LENGTH))
    lines = io.TextIOWrapper(io.BytesIO(data), encoding="utf-8", newline="")
    return csv.reader(lines, delimiter=sep, skipinitialspace=True, **dialect)


def _layout(data: bytes, sep: str) -> Layout:
    reader, rows, ends, n_cells = csv_reader(data, sep), [], [0], 0
    with suppress(csv.Error):  # it is met again, and reported, when the rows are read
        for row in reader:
            if any(map(str.strip, row)):
                rows.append(row)
                ends.append(reader.line_num)
                n_cells += len(row)
            if len(rows) >= _HEAD_ROWS or (n_cells > _HEAD_CELLS and len(rows) > 2):
                break
    if not rows:
        return Layout(sep, [], 0, [])
    head = read_head(rows, _stands_apart(data, sep))
    return Layout(sep, head.header, ends[head.n_rows], rows[head.n_rows :], head.notices)


def _stands_apart(data: bytes, sep: str) -> bool:
    """Whether the first line is set off as a title is: by a blank line, or by spaces after its separators."""
    first, second, _, fourth, *_ = data[:_TITLE_BYTES].lstrip().splitlines()[:4] + [b""] * 4
    bare, spaced = sep.encode(), f"{sep} ".encode()
    if not second.strip(bare + b" "):
        return bool(fourth)  # in some files every other line is blank
    return first.count(spaced) == first.count(bare) > 0 and spaced not in second


def _best_layout(data: bytes) -> Layout:
    """The separator that splits the most rows as it splits the header, so that no one ragged row decides."""
    layouts = [_layout(data, sep) for sep in _SEPARATORS[:-1] if sep.encode() in data]
    split = [layout for layout in layouts if len(layout.header) > 1]
    # A "header" found far down is only a row of text with separators in it, unless the rows below agree.
    split = [layout for layout in split if layout.lines_above <= 1 or _agreement(layout) > 0.5]
    if split:
        return max(
            split,
            key=lambda layout: (_agreement(layout), _ends_quotes(data, layout.sep), -layout.lines_above),
        )
    spaced = _layout(data, " ")
    if len(spaced.header) > 1 and _agreement(spaced) == 1 and any(is_data(row[-1:]) for row in spaced.sample):
        return spaced
    return _layout(data, NO_SEPARATOR)


def _ends_quotes(data: bytes, sep: str) -> bool:
    """Whether, in the first rows, only this separator or a line's end follows a quoted value."""
    try:
        list(islice(csv_reader(data, sep, strict=True), 3))
    except csv.Error:
        return False
    return True


def _agreement(layout: Layout) -> float:
    """The share of rows as wide as the header. Quotes left within cells show a split inside a quoted value."""
    width = len(layout.header)
    fits = [fitted(row, width) is not None for row in layout.sample]
    broken = any(cell.count('"') % 2 or cell.endswith('"') for cell in layout.header)
    return (sum(fits) / len(fits) if fits else 1.0) - 0.25 * broken


def fitted(row: list[str], width: int) -> list[str] | None:
    """The row without empty cells past the header's end; None if it is ragged."""
    if len(row) < width or any(map(str.strip, row[width:])):
        return None
    return row[:width]
