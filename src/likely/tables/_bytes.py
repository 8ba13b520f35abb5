"""From a file or pipe to its bytes, and from bytes to UTF-8, a piece at a time."""

import codecs
import gzip
import os
import shutil
import sys
import tempfile
import weakref
import zlib
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import chain
from pathlib import Path

from likely.compute import checkpoint
from likely.errors import InputError
from likely.tables._limits import MOST_GROWTH, max_unpacked
from likely.tables._words import quoted

PIECE_BYTES = 8 << 20
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_REMEDY = "Name its encoding with --encoding, or save it as UTF-8."


def expanded(path: str) -> Path:
    """With ~ as the home folder. `Path.expanduser` would refuse a file named ~old.csv."""
    if not path or "\0" in path:
        raise InputError(f"Cannot read {quoted(path)}: it is no file name. Give the name of a file.")
    return Path(os.path.expanduser(path))  # noqa: PTH111


class File:
    """A file that can be read again and again. Standard input ("-") and pipes go to a temporary file first."""

    def __init__(self, path: str, name: str, encoding: str | None = None) -> None:
        self.path, self.name, self.encoding = expanded(path).absolute(), name, encoding
        with _reading(path):
            if path == "-":
                self._spool(iter(partial(sys.stdin.buffer.read, PIECE_BYTES), b""))
            elif not self.path.is_file():
                with self.path.open("rb") as pipe:
                    self._spool(iter(partial(pipe.read, PIECE_BYTES), b""))
            self._look()
        if self.is_packed:
            self._check_growth()

    def _check_growth(self) -> None:
        """A file that starts as if it would pass the limit is measured before any time goes on parsing it."""
        pieces = self.pieces(PIECE_BYTES)
        first, done = next(pieces, (b"", 1.0))
        if len(first) > done * max_unpacked(self.size) / 2:
            deque(pieces, maxlen=0)

    def _spool(self, pieces: Iterable[bytes]) -> None:
        folder = Path(tempfile.mkdtemp(prefix="likely-"))
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        with (folder / "table").open("wb") as copy:
            copy.writelines(pieces)
        self.path = folder / "table"

    def _look(self) -> None:
        self.size = self.path.stat().st_size
        self._stamp = self._current_stamp()
        with self.path.open("rb") as file:
            self.is_packed = file.read(2) == b"\x1f\x8b"

    def _current_stamp(self) -> tuple[int, int]:
        status = self.path.stat()
        return status.st_size, int(status.st_mtime)

    def check_unchanged(self) -> None:
        with _reading(self.path):
            if self._current_stamp() != self._stamp:
                raise InputError(
                    f"{self.name} changed while it was being read. Try again when it is complete."
                )

    def make_plain_copy(self) -> None:
        """From now on, read an unpacked copy with a simple name."""
        with _reading(self.path):
            self._spool(piece for piece, _ in self.pieces(PIECE_BYTES))
            self._look()

    @property
    def is_seekable(self) -> bool:
        """Whether a position in the text is one in the file. It holds only once all the text has been read."""
        return not self.is_packed and codecs.lookup(self.encoding or "utf-8").name == "utf-8"

    def read(self, start: int, end: int) -> bytes:
        self.check_unchanged()
        with _reading(self.path), self.path.open("rb") as file:
            file.seek(start)
            return file.read(end - start)

    def pieces(self, size: int) -> Iterator[tuple[bytes, float]]:
        """The unpacked content, each piece with the share of the file that has been read."""
        self.check_unchanged()
        with _reading(self.path), self.path.open("rb") as file:
            stream, n_bytes = gzip.GzipFile(fileobj=file) if self.is_packed else file, 0
            is_measured = False
            try:
                while piece := stream.read(size):
                    checkpoint()
                    n_bytes += len(piece)
                    # Parsed rows take far more memory than their text, so refuse before any more are made.
                    if not is_measured and n_bytes > MOST_GROWTH * file.tell():
                        self._check_unpacked_size()
                        is_measured = True
                    yield piece, file.tell() / max(1, self.size)
            except (gzip.BadGzipFile, EOFError, zlib.error) as error:
                raise InputError(
                    f"{self.name} is a damaged or incomplete gzip file. Copy or export it again."
                ) from error

    def _check_unpacked_size(self) -> None:
        limit = max_unpacked(self.size)
        with gzip.open(self.path) as stream:
            if stream.seek(limit + 1) > limit:
                raise InputError(
                    f"{self.name} unpacks to more than {limit:,} bytes. Unpack it first if that is right."
                )

    def text(self) -> Iterator[tuple[bytes, float]]:
        """As `pieces`, in UTF-8. The first piece that is not ASCII decides the encoding, with the next."""
        pieces, decoder = self.pieces(PIECE_BYTES), None
        for piece, done in chain(pieces, [(b"", 1.0)]):
            is_last = not piece
            if self.encoding is None and not piece.isascii():
                more, done = next(pieces, (b"", done))
                piece += more
                self.encoding = _encoding_of(_whole_characters(piece) if len(more) == PIECE_BYTES else piece)
            if self.encoding is not None:
                decoder = decoder or _decoder(self.encoding)
                with _decoding(self.name, self.encoding):
                    piece = decoder.decode(piece, is_last).encode()
            _check_text(piece, self.name)
            if piece:
                yield piece, done


@contextmanager
def _reading(path: str | Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cause = (error.strerror or str(error)).lower()
        remedy = "Free some room in the temporary folder." if "space" in cause else "Check the name."
        raise InputError(
            f"Cannot read {path if str(path).isprintable() else quoted(path)}: {cause}. {remedy}"
        ) from error


def _whole_characters(data: bytes) -> bytes:
    """The start of a longer text, cut where it splits no character of UTF-8 or UTF-16."""
    ends = (end for end in range(len(data), 2, -2) if data[end - 2 : end].isascii())
    return data[: next(ends, len(data))]


def _encoding_of(data: bytes) -> str:
    from charset_normalizer import from_bytes

    # The threshold lets every valid encoding through: a table is too unlike prose to be judged by it.
    valid = from_bytes(data, cp_isolation=_ENCODINGS, threshold=100, preemptive_behaviour=False)
    encodings = [encoding for match in valid for encoding in match.could_be_from_charset]
    return min(encodings, key=[*_ENCODINGS, *encodings].index, default="utf_8")


def _decoder(encoding: str) -> codecs.IncrementalDecoder:
    try:
        "".encode(encoding)  # refuses codecs such as base64, which make no text
        return codecs.getincrementaldecoder(encoding)()
    except (LookupError, UnicodeError):
        raise InputError(
            f"There is no encoding {encoding!r}. Give --encoding a name such as latin-1."
        ) from None


@contextmanager
def _decoding(name: str, encoding: str) -> Iterator[None]:
    try:
        yield
    except UnicodeError:
        raise InputError(f"{name} is not text in the encoding {encoding}. {_REMEDY}") from None


def _check_text(data: bytes, name: str) -> None:
    if b"\0" in data:
        raise InputError(
            f"{name} holds a NUL byte, so it is no table in a known format or encoding. {_REMEDY}"
        )
