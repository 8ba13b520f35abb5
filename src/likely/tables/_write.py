"""Writes results as CSV, Parquet, JSON Lines or xlsx."""

import gzip
import io
import json
import os
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, groupby
from pathlib import Path
from typing import Any

import numpy as np

from likely.compute import checkpoint, row_blocks
from likely.errors import InputError
from likely.storage import atomic_output
from likely.tables._blocks import write_floats
from likely.tables._cells import spell
from likely.tables._numbers import is_number
from likely.tables._write_typed import Blocks, plain_values, write_parquet, write_workbook

_FORMULA = re.compile(r"\s*'*[-=+@]")
_SIGNED = re.compile(r"[-+][$¢-¥₠-₿]? ?[0-9.,]")  # not -A$5, which is a number to us and a cell to a sheet
_NEEDS_QUOTES = re.compile(r'[",;\t|\r\n]')
_NEEDS_CARE = re.compile(rf"{_NEEDS_QUOTES.pattern}|\0{_FORMULA.pattern}")
_BLOCK_CELLS = 500_000
_MANY_FLOATS = 300_000  # for which it pays to load the compiled loops


def write_table(
    columns: Mapping[str, Any] | Iterable[Mapping[str, Any]], path: str | os.PathLike[str] | None = None
) -> None:
    """Write columns of equal length: as CSV to standard output, or in the format that `path`'s suffix names.

    `columns` may also be an iterable of such dicts with the same names, which are written one after another
    and never held together. A file is replaced only once all is written. NaN and None are blank. In CSV,
    text that a spreadsheet would run as a formula gets a leading apostrophe, which `read_table` removes.
    """
    chunks = _checked([columns] if hasattr(columns, "items") else columns)
    first = next(chunks, None)
    if first is None:
        raise InputError("There are no columns to write. Give at least one chunk, even if it has no rows.")
    names, blocks = list(first), _blocks(chain([first], chunks))
    del first
    if path is None or path == "-":
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")  # as in a file, in any locale
        sys.stdout.writelines(_delimited_text(names, blocks, ","))
        sys.stdout.flush()
        return
    suffix, packed = output_format(path)
    with atomic_output(path) as scratch:
        if suffix in (".parquet", ".pq"):
            write_parquet(names, blocks, scratch)
        elif suffix == ".xlsx":
            write_workbook(names, blocks, scratch)
        else:
            is_json, sep = suffix in (".jsonl", ".ndjson", ".json"), "\t" if suffix == ".tsv" else ","
            text = _json_text(names, blocks) if is_json else _delimited_text(names, blocks, sep)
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
    if array.dtype.kind in "Mm":
        array = array.astype(f"{array.dtype.kind}8[us]")  # finer units would become bare integers
    return array if array.dtype.kind in "biuf" else array.astype(object, copy=False)


def _checked(chunks: Iterable[Any]) -> Iterator[dict[str, np.ndarray]]:
    names = None
    for columns in chunks:
        arrays = {str(name): _as_array(values) for name, values in columns.items()}
        if len({len(array) for array in arrays.values()}) != 1:
            raise InputError(
                "A table to write needs at least one column, and the same number of rows in each."
            )
        if (names := names or dict.fromkeys(arrays)).keys() != arrays.keys():
            odd = min(names.keys() ^ arrays.keys())
            raise InputError(f"Only some chunks to write have a column {odd!r}. Give each the same columns.")
        yield {name: arrays[name] for name in names}


def _blocks(chunks: Iterable[dict[str, np.ndarray]]) -> Iterator[list[np.ndarray]]:
    """Runs of rows that are quick to write. A chunk with no rows gives an empty one, which shows its types."""
    for arrays in chunks:
        for rows in row_blocks(len(next(iter(arrays.values()))), max(1, _BLOCK_CELLS // len(arrays))):
            checkpoint()
            yield [array[rows] for array in arrays.values()]


def _delimited_text(names: list[str], blocks: Blocks, sep: str) -> Iterator[str]:
    yield sep.join(map(_field, names)) + "\n"
    n_floats = 0
    for block in (block for block in blocks if len(block[0])):
        n_floats += sum(len(array) for array in block if array.dtype == np.float64)
        fields: list[list[str]] = []
        for is_float, run in groupby(block, lambda array: array.dtype == np.float64):
            arrays = list(run)
            is_compiled = is_float and n_floats >= _MANY_FLOATS
            fields += [write_floats(arrays, sep)] if is_compiled else map(_fields, arrays)
        lines = map(sep.join, zip(*fields, strict=True))
        yield "\n".join(lines if len(block) > 1 else (line or '""' for line in lines)) + "\n"


def _fields(array: np.ndarray) -> list[str]:
    if array.dtype.hasobject:
        words = [value if type(value) is str else spell(value) for value in array.tolist()]
        if not _NEEDS_CARE.search("\0" + "\0".join(words)):
            return words
        field_of = {word: _field(word) for word in set(words)}
        return list(map(field_of.__getitem__, words))
    fields = array.astype(str).tolist() if array.dtype == np.float32 else list(map(repr, array.tolist()))
    for row in np.flatnonzero(np.isnan(array)).tolist():
        fields[row] = ""
    return fields


def _field(text: str) -> str:
    if _FORMULA.match(text) and not _is_harmless(text):
        text = "'" + text.lstrip()
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text


def _is_harmless(text: str) -> bool:
    """A signed amount, or a dash that stands for none."""
    return text in ("-", "--", "+") or bool(_SIGNED.match(text) and is_number(text))


def _json_text(names: list[str], blocks: Blocks) -> Iterator[str]:
    encode = json.JSONEncoder(ensure_ascii=False).encode
    for block in blocks:
        rows = zip(*map(plain_values, block), strict=True)
        yield "".join(encode(dict(zip(names, row, strict=True))) + "\n" for row in rows)
