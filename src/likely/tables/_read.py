"""`read_table`: any source to a `Table`."""

import os
import re
from pathlib import Path
from typing import Any

from likely.errors import InputError
from likely.tables._bytes import decode, read_bytes
from likely.tables._conventions import Conventions
from likely.tables._dates import ORDERS
from likely.tables._delimited import read_delimited
from likely.tables._documents import PICTURE_SUFFIXES, read_folder, read_pictures
from likely.tables._formats import read_json, read_parquet
from likely.tables._frames import read_array, read_frame
from likely.tables._header import Grid
from likely.tables._table import Table, unique_names
from likely.tables._tidy import tidied
from likely.tables._workbook import read_workbook

_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "comma": ",", "semicolon": ";", "pipe": "|", "space": " "}
_JSON_START = re.compile(r'\s*+(\[\s*+)?\{\s*+("(?:[^"\\]|\\.)*+"\s*:|\})')
_JSON_NAME = re.compile(r"(?i)\.(nd)?jsonl?(\.gz)?$")
_WORKBOOK_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def read_table(
    source: Any,
    *,
    sheet: str | int | None = None,
    encoding: str | None = None,
    sep: str | None = None,
    decimal: str | None = None,
    dates: str | None = None,
) -> Table:
    """Read a table as people save it, or say what is in doubt and which setting settles it.

    Parameters
    ----------
    source : path, data frame, dict of columns or 2-D array
        A file may be CSV with any separator, JSON Lines (both also gzipped), Parquet or a workbook; its
        content decides which. "-" is standard input. A folder is read as documents or pictures, with
        one subfolder for each class.
    sheet : str or int, optional
        A sheet's name, or its number counting from 1. Needed where several sheets hold data.
    encoding : str, optional
        Needed for any but UTF-8, UTF-16 and Windows-1252.
    sep : str, optional
        Needed for any but a comma, semicolon, tab or pipe.
    decimal : {".", ","}, optional
        Settles numbers such as 1,234 where nothing else in the table does.
    dates : {"day-first", "month-first", "year-first"}, optional
        Settles dates such as 01/02/2024 where nothing else in the table does.

    Examples
    --------
    >>> table = read_table({"Price": ["$1,200.50", "NA", "$80"]})
    >>> table.numbers("price").tolist()
    [1200.5, nan, 80.0]
    """
    if isinstance(source, Table):
        return source
    sep = _SEPARATOR_NAMES.get(sep, sep) if sep else None
    _check_settings(sep, decimal, dates)
    name, named = None, True
    if isinstance(source, str | os.PathLike):
        path = os.fsdecode(source)
        name = "standard input" if path == "-" else Path(path).name or path
        grid = _read_path(path, name, sheet, encoding, sep)
    elif frame := read_frame(source):
        grid = frame
    else:
        grid = read_array(source)
        named = grid.header[:1] != ["x0"]
    names, repeats = unique_names(grid.header)
    n_rows = grid.columns[0].n_rows if grid.columns else 0
    conventions = Conventions([(cells, None) for cells in grid.columns], grid.sep, decimal, dates)
    return Table(
        dict(zip(names, grid.columns, strict=True)), n_rows, conventions, name, named, repeats, grid.notices
    )


def _check_settings(sep: str | None, decimal: str | None, dates: str | None) -> None:
    if sep is not None and (len(sep) != 1 or sep in '"\r\n'):
        raise InputError(f"--sep must be one character, or 'tab', and no quote or line break, not {sep!r}.")
    if decimal not in (None, ".", ","):
        raise InputError(f"--decimal must be '.' or ',', not {decimal!r}.")
    if dates not in (None, *ORDERS):
        raise InputError(f"--dates must be day-first, month-first or year-first, not {dates!r}.")


def _read_path(path: str, name: str, sheet: str | int | None, encoding: str | None, sep: str | None) -> Grid:
    place = Path(path).expanduser()
    if path != "-" and place.is_dir():
        return read_folder(place, encoding)
    if place.suffix.lower() in PICTURE_SUFFIXES:
        return read_pictures(place.parent, [Path(place.name)])
    data = read_bytes(path, name)
    if data.startswith(_WORKBOOK_STARTS):
        grid = tidied(read_workbook(data, name, sheet))
    elif data.startswith(b"PAR1") and (data.endswith(b"PAR1") or b"\0" in data[:1000]):
        grid = read_parquet(data, name)
    else:
        text = decode(data, name, encoding)
        del data
        if _JSON_START.match(text) or _JSON_NAME.search(name):
            grid = read_json(text, name)
        else:
            data = text.encode()
            del text
            grid = tidied(read_delimited(data, name, sep))
    if not grid.header:
        raise InputError(f"{name} is empty. Give a table with a header and at least one row.")
    if not grid.columns[0].n_rows:
        raise InputError(f"{name} has a header but no rows. Give a table with at least one row.")
    return grid
