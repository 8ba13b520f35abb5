"""From what the user names to its sources: finds the files, and the format of each."""

import glob
import os
import re
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

from likely.errors import InputError
from likely.tables._bytes import File, expanded
from likely.tables._dates import ORDERS
from likely.tables._delimited import Delimited
from likely.tables._documents import PICTURE_SUFFIXES, files_under, read_folder, read_pictures
from likely.tables._json import Json
from likely.tables._parquet import Parquet
from likely.tables._sources import InMemory, Source, head_of
from likely.tables._words import quoted
from likely.tables._workbook import Workbook

_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "comma": ",", "semicolon": ";", "pipe": "|", "space": " "}
_JSON_START = re.compile(rb'\s*+(\[\s*+)?\{\s*+("(?:[^"\\]|\\.)*+"\s*:|\})')
_JSON_NAME = re.compile(r"(?i)\.(nd)?jsonl?(\.gz)?$")
_TABLE_NAME = re.compile(
    r"(?i)\.(csv|tsv|parquet|pq|parq|jsonl|ndjson|xlsx)(\.gz)?$|^part-[0-9]{5}[^.]*(\.(?!crc)\w+)*$"
)
_BESIDE_PARTS = re.compile(r"(?i)^_|^readme|\.(crc|likely|html|md)$")
_OTHER_PACKING = re.compile(rb"BZh[1-9]1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf|Rar!\x1a")
_MARKUP = re.compile(rb"(?i)\s*+<(!doctype|\?xml|html|table)\b")
_WORKBOOK_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


class Settings(NamedTuple):
    sheet: str | int | None
    encoding: str | None
    sep: str | None
    decimal: str | None
    dates: str | None

    def checked(self) -> "Settings":
        sep = _SEPARATOR_NAMES.get(self.sep, self.sep) if self.sep else None
        if sep is not None and (len(sep) != 1 or sep in '"\r\n'):
            raise InputError(
                f"--sep must be one character, or 'tab', and no quote or line break, not {sep!r}."
            )
        if self.decimal not in (None, ".", ","):
            raise InputError(f"--decimal must be '.' or ',', not {self.decimal!r}.")
        if self.dates not in (None, *ORDERS):
            raise InputError(f"--dates must be day-first, month-first or year-first, not {self.dates!r}.")
        return self._replace(sep=sep)


def table_files(source: Any) -> list[Path]:
    """The files that a name stands for, in the order in which they are read.

    That is the file itself, the tables in a folder of parts, or what a pattern such as `sales/*.csv` matches.
    There are none for a data frame, for standard input and for a folder of documents or pictures.
    """
    if not isinstance(source, str | os.PathLike) or os.fsdecode(source) == "-":
        return []
    place = expanded(os.fsdecode(source))
    if _is_folder(place):
        return _parts_in(place)
    if os.path.lexists(place) or not re.search(r"[*?[]", str(place)):
        return [place]
    root = _root(place)
    matches = glob.glob(str(place.relative_to(root)), root_dir=root, recursive=True)  # noqa: PTH207
    files = [path for path in map(root.joinpath, matches) if path.is_file() and not _is_beside_parts(path)]
    if not files:
        raise InputError(
            f"Cannot read {quoted(source)}: no such file, and no table matches it as a pattern. Check the name."
        )
    return sorted(files, key=_natural_order)


def _is_folder(place: Path) -> bool:
    return os.path.isdir(place)  # noqa: PTH112  `Path.is_dir` raises where the name is too long to exist


def _root(place: Path) -> Path:
    """The deepest folder that exists as it is named. Brackets in its name are no pattern."""
    return next(filter(_is_folder, [place, *place.parents]))


def _is_beside_parts(path: Path) -> bool:
    """Whether this is what programs and people leave beside tables, such as _SUCCESS or a report."""
    is_lock = path.name.startswith("~$")
    return is_lock or (bool(_BESIDE_PARTS.search(path.name)) and not _TABLE_NAME.search(path.name))


def _parts_in(folder: Path) -> list[Path]:
    files = [path for path in files_under(folder) if not _is_beside_parts(path)]
    tables = [path for path in files if _TABLE_NAME.search(path.name)]
    others = set(files).difference(tables)
    if len(others) >= len(tables):
        return []
    if others:
        raise InputError(
            f"The folder {folder} holds tables and other files, such as {min(others).relative_to(folder)}. "
            f"Name the parts with a pattern in quotes, such as '{folder / '*'}{min(tables).suffix}'."
        )
    return sorted(tables, key=_natural_order)


def _natural_order(path: Path) -> tuple[list[Any], Path]:
    """part-2 comes before part-10."""
    pieces = re.split(r"([0-9]+)", path.as_posix().casefold())
    return [int(piece) if i % 2 else piece for i, piece in enumerate(pieces)], path


def open_path(path: str, settings: Settings) -> tuple[list[Source], str]:
    """The sources, and what messages call them together."""
    place, files = expanded(path), table_files(path)
    name, root = "standard input" if path == "-" else place.name or path, _root(place)
    if path != "-" and not files:
        return [InMemory(read_folder(place, settings.encoding), name)], name
    if files and all(file.suffix.lower() in PICTURE_SUFFIXES for file in files):
        return [InMemory(read_pictures(root, [file.relative_to(root) for file in files]), name)], name
    if files in ([], [place]):
        only = File(path, name, settings.encoding)
        return [source_of(only, settings, only.size)], name
    opened = [File(str(file), file.relative_to(root).as_posix(), settings.encoding) for file in files]
    n_bytes = sum(file.size for file in opened)
    sources = [source_of(file, settings, n_bytes) for file in opened]
    for source, file in zip(sources, files, strict=True):
        source.partition = _partition(file.relative_to(root).parent)
    return sources, name


def _partition(folder: Path) -> dict[str, str]:
    """The columns that Spark, pandas and others move out of the parts, into folder names such as year=2024."""
    pairs = (map(unquote, name.split("=", 1)) for name in folder.parts if "=" in name[1:])
    return {name: "" if value == "__HIVE_DEFAULT_PARTITION__" else value for name, value in pairs}


def source_of(file: File, settings: Settings, n_bytes: int) -> Source:
    first, _ = next(file.pieces(1000), (b"", 1))
    if first.startswith(_WORKBOOK_STARTS):
        return Workbook(file, settings.sheet)
    if first.startswith(b"PAR1") and b"\0" in first:
        return Parquet(file)
    if _OTHER_PACKING.match(first):
        raise InputError(f"{file.name} is packed, but not with gzip. Unpack it first.")
    head, start = head_of(file)
    if _MARKUP.match(head):
        raise InputError(
            f"{file.name} is a web page or XML. Open it in a spreadsheet, and save it as xlsx or CSV."
        )
    if _JSON_START.match(head) or _JSON_NAME.search(file.name):
        return Json(file, head, start)
    return Delimited(file, head, start, settings.sep, max(n_bytes, len(head)))
