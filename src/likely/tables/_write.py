"""Writes results as CSV, Parquet, JSON Lines or xlsx."""

import gzip
import io
import json
import os
import re
import shutil
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from likely.compute import checkpoint, row_blocks
from likely.errors import InputError
from likely.storage import atomic_output
from likely.tables._cells import EXACT_WHOLE, spell
from likely.tables._duck import identifier, literal, sandbox

_FORMULA = re.compile(r"\s*'*[-=+@]")
_SIGNED_NUMBER = re.compile(r"[-+]([0-9]++\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")
_NEEDS_QUOTES = re.compile(r'[",;\t|\r\n]')
_NEEDS_CARE = re.compile(rf"{_NEEDS_QUOTES.pattern}|\0{_FORMULA.pattern}")
_BLOCK_CELLS, _MANY_FLOATS = 2_000_000, 100_000
_SHEET_ROWS, _SHEET_COLUMNS, _SHEET_CELL = 1_048_575, 16_384, 32_767


def write_table(columns: Mapping[str, Any], path: str | os.PathLike[str] | None = None) -> None:
    """Write columns of equal length: as CSV to standard output, or in the format that `path`'s suffix names.

    NaN and None are blank. In CSV, text that a spreadsheet would run as a formula gets a leading apostrophe,
    which `read_table` removes.
    """
    arrays = {str(name): _as_array(values) for name, values in columns.items()}
    if len({len(array) for array in arrays.values()}) != 1:
        raise InputError("A table to write needs at least one column, and the same number of rows in each.")
    if path is None or path == "-":
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")  # as in a file, in any locale
        sys.stdout.writelines(_delimited_text(arrays, ","))
        sys.stdout.flush()
        return
    suffix, packed = output_format(path)
    with atomic_output(path) as scratch:
        if suffix in (".parquet", ".pq"):
            _write_parquet(arrays, scratch)
        elif suffix == ".xlsx":
            _write_workbook(arrays, scratch)
        else:
            is_json = suffix in (".jsonl", ".ndjson", ".json")
            text = (
                _json_text(arrays) if is_json else _delimited_text(arrays, "\t" if suffix == ".tsv" else ",")
            )
            with (
                scratch.open("wb") as file,
                gzip.GzipFile("", "wb", 1, file, 0) if packed else file as stream,
            ):
                stream.writelines(piece.encode(errors="backslashreplace") for piece in text)


def output_format(path: str | os.PathLike[str]) -> tuple[str, bool]:
    """The suffix that names the format, and whether it is gzipped. One that cannot be written is refused."""
    name = Path(path).name.lower()
    suffix, packed = Path(name.removesuffix(".gz")).suffix, name.endswith(".gz")
    if suffix in (".xls", ".ods") or (packed and suffix in (".xlsx", ".parquet", ".pq")):
        raise InputError(f"Cannot write {path}. End its name with .csv, .tsv, .jsonl, .parquet or .xlsx.")
    return suffix, packed


def _as_array(values: Any) -> np.ndarray:
    """Numbers and booleans keep a NumPy type; anything else becomes Python objects."""
    array = np.array(values, object) if isinstance(values, list | tuple) else np.asarray(values)
    if array.dtype.kind == "M":
        array = array.astype("datetime64[us]")
    return array if array.dtype.kind in "biuf" else array.astype(object, copy=False)


def _blocks(arrays: dict[str, np.ndarray]) -> Iterator[list[np.ndarray]]:
    n_rows = len(next(iter(arrays.values())))
    for rows in row_blocks(n_rows, max(1, _BLOCK_CELLS // len(arrays))) if n_rows else []:
        checkpoint()
        yield [array[rows] for array in arrays.values()]


def _delimited_text(arrays: dict[str, np.ndarray], sep: str) -> Iterator[str]:
    yield sep.join(map(_field, arrays)) + "\n"
    for block in _blocks(arrays):
        yield "\n".join(map(sep.join, zip(*map(_fields, block), strict=True))) + "\n"


def _fields(array: np.ndarray) -> list[str]:
    if array.dtype.hasobject:
        words = [value if type(value) is str else spell(value) for value in array.tolist()]
        if not _NEEDS_CARE.search("\0" + "\0".join(words)):
            return words
        field_of = {word: _field(word) for word in set(words)}
        return list(map(field_of.__getitem__, words))
    if array.dtype == np.float64 and len(array) >= _MANY_FLOATS:
        with sandbox() as (connection, _):  # the same shortest digits as repr, in under half the time
            connection.register("floats", {"x": np.ascontiguousarray(array)})
            return (
                connection.execute("SELECT coalesce(x::VARCHAR, '') AS x FROM floats")
                .fetchnumpy()["x"]
                .tolist()
            )
    fields = array.astype(str).tolist() if array.dtype == np.float32 else list(map(repr, array.tolist()))
    for row in np.flatnonzero(np.isnan(array)).tolist():
        fields[row] = ""
    return fields


def _field(text: str) -> str:
    if _FORMULA.match(text) and not _SIGNED_NUMBER.fullmatch(text):
        text = "'" + text.lstrip()
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text


def _plain(array: np.ndarray) -> list[Any]:
    """None, booleans, finite numbers and strings."""
    values = [value.item() if isinstance(value, np.generic) else value for value in array.tolist()]
    return [
        value
        if isinstance(value, int) or (isinstance(value, float) and abs(value) < np.inf)
        else spell(value) or None
        for value in values
    ]


def _json_text(arrays: dict[str, np.ndarray]) -> Iterator[str]:
    encode = json.JSONEncoder(ensure_ascii=False).encode
    for block in _blocks(arrays):
        rows = zip(*map(_plain, block), strict=True)
        yield "".join(encode(dict(zip(arrays, row, strict=True))) + "\n" for row in rows)


def _write_parquet(arrays: dict[str, np.ndarray], target: Path) -> None:
    import duckdb

    typed, wanted = {}, []
    for j, (name, array) in enumerate(arrays.items()):
        typed[f"c{j}"], sql_type = (array, "") if not array.dtype.hasobject else _parquet_column(array)
        wanted.append(f"c{j}{sql_type} AS {identifier(name or f'column_{j + 1}')}")
    with sandbox() as (connection, path):
        connection.register("result", {name: np.ascontiguousarray(array) for name, array in typed.items()})
        try:
            connection.execute(
                f"COPY (SELECT {', '.join(wanted)} FROM result) TO {literal(str(path))} (FORMAT parquet)"
            )
        except duckdb.IOException as error:
            raise OSError("no room in the temporary folder") from error
        shutil.copyfile(path, target)


def _parquet_column(array: np.ndarray) -> tuple[np.ndarray, str]:
    """Strings, and the cast that gives them the one type that all the values share."""
    values = _plain(array)
    types = set(map(type, values)) - {type(None)}
    strings = np.array([None if value is None else str(value) for value in values], object)
    if types == {int} and all(abs(value) < 2**63 for value in values if value):
        return strings, "::BIGINT"
    if float in types and types <= {int, float}:
        return strings, "::DOUBLE"
    return strings, "::BOOLEAN" if types == {bool} else "::VARCHAR"


def _write_workbook(arrays: dict[str, np.ndarray], target: Path) -> None:
    import xlsxwriter

    if len(next(iter(arrays.values()))) > _SHEET_ROWS or len(arrays) > _SHEET_COLUMNS:
        raise InputError(
            f"A sheet holds {_SHEET_ROWS:,} rows and {_SHEET_COLUMNS:,} columns. Write CSV or Parquet."
        )
    with target.open("wb") as file, xlsxwriter.Workbook(file, {"constant_memory": True}) as workbook:
        sheet = workbook.add_worksheet()
        sheet.freeze_panes(1, 0)
        _write_row(sheet, 0, list(arrays))
        rows = (row for block in _blocks(arrays) for row in zip(*map(_plain, block), strict=True))
        for number, row in enumerate(rows, 1):
            _write_row(sheet, number, row)


def _write_row(sheet: Any, number: int, row: Any) -> None:
    """Each cell is written by type: xlsxwriter's `write` would make formulas and links of text."""
    for place, value in enumerate(row):
        if isinstance(value, bool):
            sheet.write_boolean(number, place, value)
        elif isinstance(value, float) or (isinstance(value, int) and abs(value) < EXACT_WHOLE // 10):
            sheet.write_number(number, place, value)
        elif value is not None:
            if len(str(value)) > _SHEET_CELL:
                raise InputError(f"A cell of a sheet holds {_SHEET_CELL:,} characters. Write CSV or Parquet.")
            sheet.write_string(number, place, str(value))
