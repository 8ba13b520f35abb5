"""What every format gives the reader: pieces of rows, each of which can be parsed apart from the rest."""

import codecs
import copy
import re
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import NamedTuple

import numpy as np

from likely.compute import row_blocks
from likely.errors import InputError
from likely.tables._bytes import PIECE_BYTES, File
from likely.tables._header import Grid
from likely.tables._limits import MAX_ROW_BYTES

PIECE_CELLS = 1_500_000
_BLOCK_BYTES = PIECE_BYTES
_JSON_LIST = re.compile(rb"(?:\xef\xbb\xbf)?\s*+\[\s*+\{")  # which may be one vast line
_TOO_LONG = f"a row of more than {MAX_ROW_BYTES:,} bytes, the limit. Look for a quote that is not closed."
Span = tuple[int, int]  # where a piece starts and ends, in bytes or rows


class Piece(NamedTuple):
    read: Callable[[], Grid]
    span: Span
    done: float  # the share of the source up to its end


class ReadAgain(Exception):
    """The source has learned how it is written, and the pass must start again."""


class Source:
    """`header` is None where only the rows tell it. `piece_rows` is about the most rows wanted in a piece."""

    name: str | None = None
    n_bytes = 0  # on disk
    header: list[str] | None = None
    is_untidy = False  # whether it may hold what spreadsheets leave round a table
    piece_rows: int | None = None
    span: Span | None = None
    partition: Mapping[str, str] = {}  # columns that hold one value, by name

    def pieces(self) -> Iterator[Piece]:
        raise NotImplementedError

    @property
    def is_seekable(self) -> bool:
        return True

    def within(self, span: Span) -> "Source":
        """A seekable source of only the piece that was found there, small enough to send to another process."""
        source = copy.copy(self)
        source.span = span
        return source

    def row_spans(self, n_rows: int, width: int) -> list[Span]:
        by_bytes = 2 * PIECE_BYTES * n_rows // self.n_bytes if self.n_bytes else n_rows
        size = min(self.piece_rows or PIECE_CELLS, max(1000, min(by_bytes, PIECE_CELLS // max(1, width))))
        return [self.span] if self.span else [(rows.start, rows.stop) for rows in row_blocks(n_rows, size)]


class InMemory(Source):
    """A table that could only be read whole."""

    def __init__(self, grid: Grid, name: str | None) -> None:
        self.grid, self.name, self.header = grid, name, grid.header

    def pieces(self) -> Iterator[Piece]:
        n_rows = self.grid.n_rows
        spans = self.row_spans(n_rows, len(self.grid.header)) if self.piece_rows else [(0, n_rows)]
        for span in spans:
            yield Piece(partial(self._rows, span), span, span[1] / max(1, n_rows))

    def _rows(self, span: Span) -> Grid:
        if span == (0, self.grid.n_rows):
            return self.grid
        return self.grid._replace(columns=[cells.excerpt(np.arange(*span)) for cells in self.grid.columns])

    def within(self, span: Span) -> Source:
        return InMemory(self._rows(span), self.name)


class Text(Source):
    """A text file, in blocks that end where a row does. The rows start at byte `start` of its UTF-8."""

    def __init__(self, file: File, start: int, row_bytes: float, least_bytes: int = 0) -> None:
        self.file, self.name, self.n_bytes, self.start = file, file.name, file.size, start
        self._row_bytes, self._least_bytes = row_bytes, least_bytes

    def last_row_end(self, block: bytes) -> int:
        raise NotImplementedError

    def parse(self, block: bytes, offset: int) -> Grid:
        raise NotImplementedError

    def too_long(self, offset: int) -> Exception:
        return InputError(f"Line {self.line_at(offset)} of {self.name} starts {_TOO_LONG}")

    @property
    def is_seekable(self) -> bool:
        return self.file.is_seekable

    def pieces(self) -> Iterator[Piece]:
        if self.span:
            yield Piece(partial(self._read_span, self.span), self.span, 1.0)
            return
        for block, offset, done in self.blocks():
            yield Piece(partial(self.parse, block, offset), (offset, offset + len(block)), done)

    def _read_span(self, span: Span) -> Grid:
        return self.parse(self.file.read(*span), span[0])

    def blocks(self) -> Iterator[tuple[bytes, int, float]]:
        """Each with its offset, and the share of the file up to its end."""
        size = max(_BLOCK_BYTES, self._least_bytes)
        if self.piece_rows:
            size = min(size, int(self.piece_rows * self._row_bytes) + 1)
        held, offset, wanted, n_read = b"", self.start, size, 0
        for text, done in self.file.text():
            first, n_read = max(0, self.start - n_read), n_read + len(text)
            for start in range(first, len(text), size):
                # Only text that is followed by more is cut, so a small file is one block.
                if len(held) >= wanted // 2 and not held.endswith(b"\r"):
                    if end := self.last_row_end(held):
                        yield held[:end], offset, done * (offset + end) / n_read
                        held, offset = held[end:], offset + end
                    elif len(held) > MAX_ROW_BYTES:
                        raise self.too_long(offset)
                    wanted = size if end else 2 * min(2 * len(held), MAX_ROW_BYTES)
                held += text[start : start + size]
        yield held.removesuffix(b"\x1a"), offset, 1.0

    def line_at(self, offset: int) -> int:
        """The number of the line that starts there. Only an error needs it, so lines are not counted before."""
        n_lines, last = 1, b""
        for text, _ in self.file.text():
            text, offset = text[:offset], offset - len(text)
            n_lines += text.count(b"\n") + text.count(b"\r") - (last + text).count(b"\r\n")
            last = text[-1:]
            if offset <= 0:
                break
        return n_lines


def head_of(file: File) -> tuple[bytes, int]:
    """Enough of the text to show its layout, without a byte-order mark, and the length of that mark."""
    head = b""
    for text, _ in file.text():
        head += text
        if len(head) >= PIECE_BYTES // 2 and (_has_lines(head, 6) or _JSON_LIST.match(head)):
            break
        if len(head) - max(head.rfind(b"\n"), head.rfind(b"\r")) > MAX_ROW_BYTES:
            raise InputError(f"{file.name} has {_TOO_LONG}")
    bare = head.removeprefix(codecs.BOM_UTF8)
    return bare, len(head) - len(bare)


def _has_lines(text: bytes, n: int) -> bool:
    return any(len(text.split(end, n)) > n for end in (b"\n", b"\r"))
