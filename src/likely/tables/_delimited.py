"""CSV and its kin.

Python's `csv` module defines what a file means. It finds the layout from the first rows, and reads files
that are small, very wide or irregular. DuckDB reads the rest, in strict mode and with nothing left to guess.
"""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple

from likely.compute import checkpoint
from likely.errors import InputError
from likely.tables._blocks import read_blocks
from likely.tables._cells import Cells, from_strings, from_words
from likely.tables._header import Grid, find_header, is_data
from likely.tables._limits import MAX_CELL_LENGTH, MAX_COLUMNS
from likely.tables._words import Words, quoted

_SEPARATORS = "\t;|, "  # on a tie the rarer one wins, since commas and spaces also occur within values
_NO_SEPARATOR = "\x1f"
_SEP_LINE = re.compile(rb'"?sep=([^\r\n])"?[,;\t]*(?=[\r\n])', re.IGNORECASE)
_FORMULA_GUARD = re.compile(r"""'('*[-=+@].*)|="([^"]*)\"""", re.DOTALL)
_HEAD_ROWS, _HEAD_CELLS = 200, 300_000
_SMALL_BYTES, _WIDE_COLUMNS = 500_000, 3000


class Layout(NamedTuple):
    """How a file is written. With it, any run of whole rows can be read apart from the rest."""

    sep: str
    header: list[str]
    lines_above: int  # lines before the first row of data
    sample: list[list[str]]  # the first rows of data


def read_delimited(data: bytes, name: str, sep: str | None) -> Grid:
    """`data` is UTF-8."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_LENGTH))
    if declared := _SEP_LINE.match(data):
        sep, data = sep or declared[1].decode(), data[declared.end() :]
    layout = _layout(data, sep) if sep else _best_layout(data)
    if len(layout.header) > MAX_COLUMNS:
        raise InputError(f"{name} has more than {MAX_COLUMNS:,} columns, which is the limit.")
    columns = None
    if len(data) > _SMALL_BYTES and 1 < len(layout.header) < _WIDE_COLUMNS and layout.sep != " ":
        columns = read_blocks(data, layout.lines_above, layout.sep, layout.sample)
    columns = columns or _read_rows(data, name, layout)
    if b"'" in data or b'="' in data:
        columns = [_unguarded_cells(cells) for cells in columns]
    return Grid([_unguarded(name) for name in layout.header], columns, layout.sep)


def _reader(data: bytes, sep: str, lines_above: int = 0, *, strict: bool = False) -> Any:
    lines = io.TextIOWrapper(io.BytesIO(data), encoding="utf-8", newline="")
    return csv.reader(islice(lines, lines_above, None), delimiter=sep, skipinitialspace=True, strict=strict)


def _layout(data: bytes, sep: str) -> Layout:
    reader, rows, ends, n_cells = _reader(data, sep), [], [0], 0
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
    top = find_header(rows)
    if is_data(rows[top]):
        return Layout(sep, [""] * len(rows[top]), ends[top], rows[top:])
    return Layout(sep, rows[top], ends[top + 1], rows[top + 1 :])


def _best_layout(data: bytes) -> Layout:
    """The separator that splits the most rows as it splits the header, so that no one ragged row decides."""
    layouts = [_layout(data, sep) for sep in _SEPARATORS[:-1] if sep.encode() in data]
    split = [layout for layout in layouts if len(layout.header) > 1]
    # A "header" found far down is only a row of text with separators in it, unless the rows below agree.
    split = [layout for layout in split if layout.lines_above <= 1 or _agreement(layout) > 0.5]
    if split:
        return max(split, key=_agreement)
    spaced = _layout(data, " ")
    if len(spaced.header) > 1 and _agreement(spaced) == 1 and any(is_data(row[-1:]) for row in spaced.sample):
        return spaced
    return _layout(data, _NO_SEPARATOR)


def _agreement(layout: Layout) -> float:
    """The share of rows as wide as the header. Quotes left within cells show a split inside a quoted value."""
    width = len(layout.header)
    fits = [_fit(row, width) is not None for row in layout.sample]
    broken = any(cell.count('"') % 2 or cell.endswith('"') for cell in layout.header)
    return (sum(fits) / len(fits) if fits else 1.0) - 0.25 * broken


def _fit(row: list[str], width: int) -> list[str] | None:
    """The row without empty cells past the header's end; None if it is ragged."""
    if len(row) < width or any(map(str.strip, row[width:])):
        return None
    return row[:width]


def _read_rows(data: bytes, name: str, layout: Layout) -> list[Cells]:
    rows = list(_checked_rows(data, name, layout))
    if not rows:
        return [from_words(Words.of([])) for _ in layout.header]
    return [from_strings(column) for column in zip(*rows, strict=True)]


def _checked_rows(data: bytes, name: str, layout: Layout) -> Iterator[list[str]]:
    width = len(layout.header)
    last_named = max((place for place, cell in enumerate(layout.header, 1) if cell.strip()), default=width)
    reader = _reader(data, layout.sep, layout.lines_above, strict=True)
    line = layout.lines_above + 1
    try:
        for row in reader:
            if len(row) == width:
                yield row
            elif any(map(str.strip, row)):
                # Only the header ends with a separator.
                fitted = _fit(row + [""] * (width - last_named) if len(row) == last_named else row, width)
                if fitted is None:
                    raise InputError(
                        f"Line {line} of {name} has {len(row)} values, but the header has {width}. Correct that "
                        f"line, put quotes round values that hold {quoted(layout.sep)}, or name the separator with --sep."
                    )
                yield fitted
            line = layout.lines_above + reader.line_num + 1
            if line % 10_000 == 0:
                checkpoint()
    except csv.Error as error:
        if "field limit" in str(error):
            problem = f"a cell of more than {MAX_CELL_LENGTH:,} characters, which is the limit"
        else:
            problem = 'a quote that is not closed at the end of its value. Within quotes, write " as ""'
        raise InputError(f"Line {line} of {name} has {problem}.") from None


def _unguarded(word: str) -> str:
    """Undo what keeps a spreadsheet from running or reformatting text: '=1+1 and ="007"."""
    match = _FORMULA_GUARD.fullmatch(word) if word.startswith(("'", "=")) else None
    return word if match is None else match[1] or match[2]


def _unguarded_cells(cells: Cells) -> Cells:
    return cells if cells.values is not None else from_words(cells.words.respelled(_unguarded))
