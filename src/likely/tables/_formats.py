"""Readers of Parquet and JSON."""

import json
import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from likely.errors import InputError
from likely.tables._cells import from_array, from_objects
from likely.tables._duck import identifier, pattern_for, sandbox
from likely.tables._header import Grid
from likely.tables._limits import MAX_JSON_DEPTH, check_grid, max_cells, max_unpacked
from likely.tables._words import quoted

_NEXT = re.compile(r"\S")
_PARQUET_BATCH = 1000  # columns; DuckDB's memory grows with the width of a query
_KEPT_TYPES = {"boolean", "float", "double", "tinyint", "smallint", "integer", "bigint"}
_KEPT_TYPES |= {"utinyint", "usmallint", "uinteger", "ubigint"}


def read_parquet(data: bytes, name: str) -> Grid:
    import duckdb

    try:
        with sandbox(data) as (connection, path):
            connection.execute("SET TimeZone = 'UTC'")
            rows = connection.sql(f"FROM read_parquet({pattern_for(path)}, hive_partitioning = false)")
            # pandas stores an unnamed index as a column.
            fields = [
                (n, t) for n, t in zip(rows.columns, rows.types, strict=True) if n != "__index_level_0__"
            ]
            check_grid(len(rows), len(fields), max_unpacked(len(data)), name)
            wanted = [f"{_parquet_sql(identifier(n), t)} AS c{j}" for j, (n, t) in enumerate(fields)]
            columns = []
            for start in range(0, len(wanted), _PARQUET_BATCH):
                fetched = rows.project(", ".join(wanted[start : start + _PARQUET_BATCH])).fetchnumpy()
                columns += [from_array(unmasked(array)) for array in fetched.values()]
    except (duckdb.Error, UnicodeDecodeError) as error:
        raise InputError(f"{name} is a damaged or incomplete Parquet file. Export it again.") from error
    return Grid([field for field, _ in fields], columns)


def _parquet_sql(column: str, sql_type: Any) -> str:
    if sql_type.id in _KEPT_TYPES:
        return column
    if sql_type.id == "date" or sql_type.id.startswith("timestamp"):
        return f"{column}::TIMESTAMP"
    if sql_type.id == "decimal" and dict(sql_type.children)["scale"]:
        return f"{column}::DOUBLE"
    return f"{column}::VARCHAR"


def unmasked(array: np.ndarray) -> np.ndarray:
    """Masked cells as NaN, NaT or None, whichever leaves the other values as they are."""
    values, mask = np.ma.getdata(array), np.ma.getmask(array)
    if not mask.any():
        return values
    if values.dtype.kind in "fMm":
        return np.where(mask, np.array("nan" if values.dtype.kind == "f" else "NaT", values.dtype), values)
    return np.where(mask, np.array(None), values.astype(object))


def read_json(text: str, name: str) -> Grid:
    """JSON Lines, or one list of objects. Nested objects become columns such as `address.city`."""
    columns: dict[str, list[Any]] = {}
    n_rows = 0
    for where, record in _json_records(text, name):
        if not isinstance(record, dict):
            raise InputError(
                f'{where} of {name} is not a JSON object. Write each row as {{"column": value}}.'
            )
        for key, value in _flattened(record, "", 1, f"{where} of {name}"):
            column = columns.get(key)
            if column is None:
                column = columns[key] = []
            if len(column) > n_rows:
                raise InputError(f"{where} of {name} has two values for {quoted(key)}. Rename one.")
            if len(column) < n_rows:
                column += [None] * (n_rows - len(column))
            column.append(value)
        n_rows += 1
        check_grid(n_rows, len(columns), max_cells(len(text)), name)
    cells = [from_objects(column + [None] * (n_rows - len(column))) for column in columns.values()]
    return Grid(list(columns), cells)


def _json_records(text: str, name: str) -> Iterator[tuple[str, Any]]:
    decoder, position, count = json.JSONDecoder(), 0, 0
    try:
        while start := _NEXT.search(text, position):
            value, position = decoder.raw_decode(text, start.start())
            for record in value if isinstance(value, list) else [value]:
                count += 1
                yield f"Record {count}", record
    except json.JSONDecodeError as error:
        raise InputError(
            f"Line {error.lineno} of {name} is not valid JSON ({error.msg}). Correct that line."
        ) from None
    except (RecursionError, ValueError):
        raise InputError(
            f"Record {count + 1} of {name} is nested too deeply or holds too long a number."
        ) from None


def _flattened(record: dict[str, Any], prefix: str, depth: int, where: str) -> Iterator[tuple[str, Any]]:
    if depth > MAX_JSON_DEPTH:
        raise InputError(f"{where} is nested more than {MAX_JSON_DEPTH} deep, which is the limit.")
    for key, value in record.items():
        if type(value) is dict:
            yield from _flattened(value, f"{prefix}{key}.", depth + 1, where)
        else:
            yield prefix + key, json.dumps(value, ensure_ascii=False) if type(value) is list else value
