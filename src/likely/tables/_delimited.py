"""CSV and its kin.

Python's `csv` module defines what a file means. It finds the layout from the first rows, and reads files
that are small, very wide or irregular. DuckDB reads the rest, in strict mode and with nothing left to guess.
"""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple

from likely.compute import checkpoint
from likely.errors import InputError
from likely.tables._blocks import read_blocks
from likely.tables._cells import Cells, from_text, from_words
from likely.tables._header import Grid, is_data, read_head
from likely.tables._limits import MAX_CELL_LENGTH, MAX_COLUMNS
from likely.tables._words import Words, quoted

_SEPARATORS = "\t;|, "  # on a tie the rarer one wins, since commas and spaces also occur within values
_NO_SEPARATOR = "\x1f"
_SEP_LINE = re.compile(rb'"?sep=([^\r\n])"?[,;\t]*(?=[\r\n])', re.IGNORECASE)
_FORMULA_GUARD = re.compile(r"""'('*[-=+@].*)|="([^"]*)\"""", re.DOTALL)
_HEAD_ROWS, _HEAD_CELLS = 200, 300_000
# DuckDB takes a while to start, and longer for each column.
_FEWEST_BYTES, _FEWEST_ROWS, _MOST_COLUMNS = 1_000_000, 3000, 2000
_BATCH_CELLS = 1_000_000


class Layout(NamedTuple):
    """How a file is written. With it, any run of whole rows can be read apart from the rest."""

    sep: str
    header: list[str]
    lines_above: int  # lines before the first row of data
    sample: list[list[str]]  # the first rows of data
    notices: Sequence[str] = ()


def read_delimited(data: bytes, name: str, sep: str | None) -> Grid:
    """`data` is UTF-8, without NUL."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_LENGTH))
    if declared := _SEP_LINE.match(data):
        sep, data = sep or declared[1].decode(), data[declared.end() :]
    layout = _layout(data, sep) if sep else _best_layout(data)
    if len(layout.header) > MAX_COLUMNS:
        raise InputError(f"{name} has more than {MAX_COLUMNS:,} columns, which is the limit.")
    columns = None
    if _is_tall_and_regular(data, layout):
        columns = read_blocks(data, layout.lines_above, layout.sep, layout.sample)
    columns = columns or _read_leniently(data, name, layout)
    if b"'" in data or b'="' in data:
        columns = [_unguarded_cells(cells) for cells in columns]
    return Grid([_unguarded(name) for name in layout.header], columns, layout.sep, layout.notices)


def _is_tall_and_regular(data: bytes, layout: Layout) -> bool:
    if len(data) < _FEWEST_BYTES or not 1 < len(layout.header) <= _MOST_COLUMNS or layout.sep == " ":
        return False
    sample_bytes = sum(len(",".join(row)) for row in layout.sample)
    tall = len(data) * len(layout.sample) > _FEWEST_ROWS * sample_bytes
    padded_quotes = b'"' in data and f'{layout.sep} "'.encode() in data
    return tall and not padded_quotes and all(len(row) == len(layout.header) for row in layout.sample)


def _reader(data: bytes, sep: str, lines_above: int = 0, **dialect: Any) -> Any:
    lines = io.TextIOWrapper(io.BytesIO(data), encoding="utf-8", newline="")
    return csv.reader(islice(lines, lines_above, None), delimiter=sep, skipinitialspace=True, **dialect)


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
    head = read_head(rows)
    return Layout(sep, head.header, ends[head.n_rows], rows[head.n_rows :], head.notices)


def _best_layout(data: bytes) -> Layout:
    """The separator that splits the most rows as it splits the header, so that no one ragged row decides."""
    layouts = [_layout(data, sep) for sep in _SEPARATORS[:-1] if sep.encode() in data]
    split = [layout for layout in layouts if len(layout.header) > 1]
    # A "header" found far down is only a row of text with separators in it, unless the rows below agree.
    split = [layout for layout in split if layout.lines_above <= 1 or _agreement(layout) > 0.5]
    if split:
        return max(split, key=lambda layout: (_agreement(layout), -layout.lines_above))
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


def _read_leniently(data: bytes, name: str, layout: Layout) -> list[Cells]:
    """Allows spaces after a closing quote, and files of tabs in which a quote is only a character."""
    try:
        return _read_rows(data, name, layout)
    except _QuoteError as error:
        padding = re.compile(rb'(?<=") +(?=%b|[\r\n]|$)' % re.escape(layout.sep.encode()))
        with suppress(InputError):
            return _read_rows(padding.sub(b"", data), name, layout)
        if layout.sep in ("\t", _NO_SEPARATOR):
            with suppress(InputError):
                return _read_rows(data, name, layout, quoting=csv.QUOTE_NONE)
        raise InputError(str(error)) from None


class _QuoteError(InputError):
    pass


def _read_rows(data: bytes, name: str, layout: Layout, **dialect: Any) -> list[Cells]:
    rows = _checked_rows(data, name, layout, dialect)
    batches = []
    while batch := list(islice(rows, max(16, _BATCH_CELLS // max(1, len(layout.header))))):
        checkpoint()
        batches.append(list(map("\0".join, zip(*batch, strict=True))))
    if not batches:
        return [from_words(Words.of([])) for _ in layout.header]
    return [from_text("\0".join(pieces)) for pieces in zip(*batches, strict=True)]


def _checked_rows(data: bytes, name: str, layout: Layout, dialect: dict[str, Any]) -> Iterator[list[str]]:
    width = len(layout.header)
    header_ends_with_sep = width > 1 and not layout.header[-1].strip()
    reader = _reader(data, layout.sep, layout.lines_above, strict=True, **dialect)
    line = layout.lines_above + 1
    try:
        for row in reader:
            if len(row) == width:
                yield row
            elif any(map(str.strip, row)):
                fitted = _fit([*row, ""] if header_ends_with_sep else row, width)
                if fitted is None:
                    raise InputError(
                        f"Line {line} of {name} has {len(row)} values, but the header has {width}. Correct that "
                        f"line, quote values that hold {quoted(layout.sep)}, or name the separator with --sep."
                    )
                yield fitted
            line = layout.lines_above + reader.line_num + 1
    except csv.Error as error:
        if "field limit" in str(error):
            raise InputError(
                f"Line {line} of {name} has a cell of more than {MAX_CELL_LENGTH:,} characters, which is the "
                "limit. Look for a quote that is not closed."
            ) from None
        raise _QuoteError(
            f"Line {line} of {name} has a quote that is not closed at the end of its value. "
            'Within quotes, write " as "".'
        ) from None


def _unguarded(word: str) -> str:
    """Undo what keeps a spreadsheet from running or reformatting text: '=1+1 and ="007"."""
    match = _FORMULA_GUARD.fullmatch(word) if word.startswith(("'", "=")) else None
    return word if match is None else match[1] or match[2]


def _unguarded_cells(cells: Cells) -> Cells:
    return cells if cells.values is not None else from_words(cells.words.respelled(_unguarded))
