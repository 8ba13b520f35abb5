"""From what the user names to its sources: finds the files, and the format of each."""

import glob
import os
import re
from pathlib import Path
from typing import Any, NamedTuple

from likely.errors import InputError
from likely.tables._bytes import File
from likely.tables._dates import ORDERS
from likely.tables._delimited import Delimited
from likely.tables._documents import PICTURE_SUFFIXES, _files_under, read_folder, read_pictures
from likely.tables._json import Json
from likely.tables._parquet import Parquet
from likely.tables._sources import InMemory, Source, head_of
from likely.tables._workbook import Workbook

_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "comma": ",", "semicolon": ";", "pipe": "|", "space": " "}
_JSON_START = re.compile(rb'\s*+(\[\s*+)?\{\s*+("(?:[^"\\]|\\.)*+"\s*:|\})')
_JSON_NAME = re.compile(r"(?i)\.(nd)?jsonl?(\.gz)?$")
_TABLE_NAME = re.compile(r"(?i)\.(csv|tsv|parquet|pq|parq|jsonl|ndjson|xlsx)(\.gz)?$|^part-[0-9]+")
_BESIDE_PARTS = re.compile(r"(?i)^_|^~\$|^readme|\.(crc|likely|html|md)$")
_WORKBOOK_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


class Settings(NamedTuple):
    sheet: str | int | None
    encoding: str | None
    sep: str | None
    decimal: str | None
    dates: str | None

    def checked(self) -> "Settings":
        sep = _SEPARATOR_NAMES.get(self.sep, self.sep) if self.sep else None
        _check_settings(sep, self.decimal, self.dates)
        return self._replace(sep=sep)


def _check_settings(sep: str | None, decimal: str | None, dates: str | None) -> None:
    if sep is not None and (len(sep) != 1 or sep in '"\r\n'):
        raise InputError(f"--sep must be one character, or 'tab', and no quote or line break, not {sep!r}.")
    if decimal not in (None, ".", ","):
        raise InputError(f"--decimal must be '.' or ',', not {decimal!r}.")
    if dates not in (None, *ORDERS):
        raise InputError(f"--dates must be day-first, month-first or year-first, not {dates!r}.")


def table_files(source: Any) -> list[Path]:
    """The files that a name stands for, in the order in which they are read.

    That is the file itself, the tables in a folder of parts, or what a pattern such as `sales/*.csv` matches.
    There are none for a data frame, for standard input and for a folder of documents or pictures.
    """
    if not isinstance(source, str | os.PathLike) or os.fsdecode(source) == "-":
        return []
    place = Path(os.fsdecode(source)).expanduser()
    if os.path.lexists(place) or not re.search(r"[*?[]", str(place)):
        return _parts_in(place) if place.is_dir() else [place]
    # The folders that exist are only names too.
    root = next(folder for folder in place.parents if folder.is_dir())
    found = [root / match for match in glob.glob(str(place.relative_to(root)), root_dir=root, recursive=True)]  # noqa: PTH207
    files = [path for path in found if path.is_file() and not _BESIDE_PARTS.search(path.name)]
    files = files or [path for path in found if path.is_file()]
    if not files:
        raise InputError(
            f"Cannot read {source}: no such file, and none matches it as a pattern. Check the name."
        )
    return sorted(files, key=_natural_order)


def _parts_in(folder: Path) -> list[Path]:
    files = [
        path
        for path in _files_under(folder)
        if not any(map(_BESIDE_PARTS.search, path.relative_to(folder).parts))
    ]
    others = [path for path in files if not _TABLE_NAME.search(path.name)]
    if 2 * len(others) >= len(files):
        return []
    if others:
        raise InputError(
            f"The folder {folder} holds tables and other files, such as {min(others).name}. Name the parts with a "
            f"pattern in quotes, such as '{folder / '*'}{min(set(files).difference(others)).suffix}'."
        )
    return sorted(files, key=_natural_order)


def _natural_order(path: Path) -> tuple[list[Any], Path]:
    """part-2 comes before part-10."""
    pieces = re.split(r"([0-9]+)", path.as_posix().casefold())
    return [int(piece) if i % 2 else piece for i, piece in enumerate(pieces)], path


def open_path(path: str, settings: Settings) -> tuple[list[Source], str]:
    """The sources, and what messages call them together."""
    place, files = Path(path).expanduser(), table_files(path)
    name = "standard input" if path == "-" else place.name or path
    if path != "-" and not files:
        return [InMemory(read_folder(place, settings.encoding), name)], name
    if files and all(file.suffix.lower() in PICTURE_SUFFIXES for file in files):
        root = Path(os.path.commonpath([file.parent for file in files]))
        return [InMemory(read_pictures(root, [file.relative_to(root) for file in files]), name)], name
    if files in ([], [place]):
        opened = [File(path, name, settings.encoding)]
    else:
        root = Path(os.path.commonpath([file.parent for file in files]))
        opened = [File(str(file), file.relative_to(root).as_posix(), settings.encoding) for file in files]
    n_bytes = sum(file.size for file in opened)
    return [_source_of(file, settings, n_bytes) for file in opened], name


def _source_of(file: File, settings: Settings, n_bytes: int) -> Source:
    first, _ = next(file.pieces(1000), (b"", 1))
    if first.startswith(_WORKBOOK_STARTS):
        file.unpack()
        return Workbook(file, settings.sheet)
    if first.startswith(b"PAR1") and b"\0" in first:
        file.unpack()
        return Parquet(file)
    head, start = head_of(file)
    if _JSON_START.match(head) or _JSON_NAME.search(file.name):
        return Json(file, head, start)
    return Delimited(file, head, start, settings.sep, max(n_bytes, len(head)))
