"""CSV and its kin.

Python's `csv` module defines what a file means. It reads small files, and any block of rows that is
irregular. Compiled loops read the rest to the same result.
"""

import csv
import re
import sys
from codecs import BOM_UTF8
from collections.abc import Iterator
from itertools import islice

from likely.errors import InputError, counted
from likely.tables._blocks import last_row_end, read_block
from likely.tables._bytes import File
from likely.tables._cells import Cells, from_text, from_words
from likely.tables._foot import MOST_FOOTNOTES, is_footnote
from likely.tables._header import Grid
from likely.tables._layout import NO_SEPARATOR, csv_reader, find_layout, fitted
from likely.tables._limits import MAX_CELL_LENGTH, MAX_COLUMNS
from likely.tables._sources import ReadAgain, Text
from likely.tables._words import Words, quoted

_SEP_LINE = re.compile(rb'"?sep=([^\r\n\x80-\xff])"?[,;\t]*(?=[\r\n])', re.IGNORECASE)
_LINE_END = re.compile(rb"\r\n?|\n|$")
_FORMULA_GUARD = re.compile(r"""'('*[-=+@].*)|="([^"]*)\"""", re.DOTALL)
_FEWEST_BYTES = 3_000_000  # for which it pays to load the compiled loops; most of that cost is Numba's own
_COLUMN_BYTES = 1000  # in a block, so that a wide one has rows enough to pay for each column
_BATCH_CELLS = 500_000
_TOO_LONG = (
    f"a cell of more than {MAX_CELL_LENGTH:,} characters, the limit. Look for a quote that is not closed."
)


class Delimited(Text):
    """`head` is the file's first text, from byte `start`. `n_bytes` is the size of the input that it is part of."""

    is_untidy = True
    header: list[str]

    def __init__(self, file: File, head: bytes, start: int, sep: str | None, n_bytes: int) -> None:
        if declared := _SEP_LINE.match(head):
            sep, head, start = sep or declared[1].decode(), head[declared.end() :], start + declared.end()
        layout = find_layout(head, sep)
        if len(layout.header) > MAX_COLUMNS:
            raise InputError(f"{file.name} has more than {MAX_COLUMNS:,} columns, which is the limit.")
        if not layout.header and len(head.strip()) > MAX_CELL_LENGTH:
            raise InputError(f"{file.name} starts with {_TOO_LONG}")
        start += max((end.end() for end in islice(_LINE_END.finditer(head), layout.lines_above)), default=0)
        row_bytes = sum(len(",".join(row)) + 1 for row in layout.sample) / max(1, len(layout.sample))
        super().__init__(file, start, row_bytes, _COLUMN_BYTES * len(layout.header))
        self.sep, self.header, self.notices = layout.sep, list(map(_unguarded, layout.header)), layout.notices
        fewest_bytes = _FEWEST_BYTES // 30 if "numba" in sys.modules else _FEWEST_BYTES
        self._is_compiled = n_bytes >= fewest_bytes and self.sep != " " and self.sep.isascii()
        self._quote_error: str | None = None  # once set, a quote is only a character

    def last_row_end(self, block: bytes) -> int:
        if self._quote_error is None and b'"' in block:
            return last_row_end(block, self.sep)
        end = block.rfind(b"\n") + 1
        return max(end, block.rfind(b"\r", end) + 1)

    def too_long(self, offset: int) -> Exception:
        return self._misquoted(str(super().too_long(offset)), self._quote_error is None)

    def _misquoted(self, message: str, quoting: bool) -> Exception:
        """Files of tabs, and lines of text, are often written with no thought of quoting."""
        if not quoting or self.sep not in ("\t", NO_SEPARATOR):
            return InputError(self._quote_error or message)
        self._quote_error = self._quote_error or message
        return ReadAgain()

    def parse(self, block: bytes, offset: int) -> Grid:
        quoting, columns = self._quote_error is None, None
        if BOM_UTF8[:1] in block:
            block = block.replace(BOM_UTF8, b"")  # where files were joined end to end
        if self._is_compiled and self.header:
            columns = read_block(block, self.sep, len(self.header), quoting)
        columns = columns or self._read_rows(block, offset, quoting)
        if b"'" in block or (b"=" in block and b'="' in block):
            columns = [_unguarded_cells(cells) for cells in columns]
        return Grid(self.header, columns, self.sep, self.notices)

    def _read_rows(self, block: bytes, offset: int, quoting: bool) -> list[Cells]:
        rows = self._checked_rows(self._unpadded(block) if quoting else block, offset, quoting)
        batches = []
        while batch := list(islice(rows, max(16, _BATCH_CELLS // max(1, len(self.header))))):
            batches.append(list(map("\0".join, zip(*batch, strict=True))))
        if not batches:
            return [from_words(Words.of([])) for _ in self.header]
        return [from_text("\0".join(pieces)) for pieces in zip(*batches, strict=True)]

    def _unpadded(self, block: bytes) -> bytes:
        """Without spaces after a closing quote, which `csv` does not allow."""
        sep = re.escape(self.sep.encode())
        if self.sep == " " or not re.search(rb'" +(?:%b|[\r\n]|$)' % sep, block):
            return block
        return re.sub(rb'((?:^|[\r\n]|%b) *+"(?:[^"]++|"")*+") *' % sep, rb"\1", block)

    def _checked_rows(self, block: bytes, offset: int, quoting: bool) -> Iterator[list[str]]:
        width, n_lines = len(self.header), 0
        header_ends_with_sep = width > 1 and not self.header[-1].strip()
        reader = csv_reader(
            block, self.sep, strict=True, quoting=csv.QUOTE_MINIMAL if quoting else csv.QUOTE_NONE
        )
        footnotes: list[list[str]] = []  # written without the separators of the empty cells after them
        ragged = ""
        try:
            for row in reader:
                if len(row) == width and not footnotes:
                    yield row
                elif any(map(str.strip, row)):
                    fit = fitted([*row, ""] if header_ends_with_sep else row, width)
                    if fit and not footnotes:
                        yield fit
                    else:
                        ragged = ragged or self._ragged(self.line_at(offset) + n_lines, len(row), quoting)
                        if fit or len(footnotes) == MOST_FOOTNOTES or not is_footnote(row[0], width):
                            raise InputError(ragged)
                        footnotes.append([self.sep.join(row), *[""] * (width - 1)])
                n_lines = reader.line_num
            yield from footnotes
        except csv.Error as error:
            where = f"Line {self.line_at(offset) + n_lines} of {self.name}"
            problem = 'a quote that is not closed at the end of its value. Within quotes, write " as "".'
            problem = _TOO_LONG if "field limit" in str(error) else problem
            raise self._misquoted(f"{where} has {problem}", quoting) from None

    def _ragged(self, line: int, n_values: int, quoting: bool) -> str:
        if self._quote_error and not quoting:
            return self._quote_error
        return (
            f"Line {line} of {self.name} has {counted(n_values, 'value')}, but the header has {len(self.header)}. "
            f"Correct that line, quote values that hold {quoted(self.sep)}, or name the separator with --sep."
        )


def _unguarded(word: str) -> str:
    """Undo what keeps a spreadsheet from running or reformatting text: '=1+1 and ="007"."""
    match = _FORMULA_GUARD.fullmatch(word) if word.startswith(("'", "=")) else None
    return word if match is None else match[1] or match[2]


def _unguarded_cells(cells: Cells) -> Cells:
    return cells if cells.values is not None else from_words(cells.words.respelled(_unguarded))
