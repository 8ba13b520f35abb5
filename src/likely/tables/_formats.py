"""Readers of Parquet, JSON and workbooks."""

import io
import json
import zipfile
from collections.abc import Iterator
from typing import Any

import numpy as np

from likely.errors import InputError
from likely.tables._cells import from_array, from_objects, spell
from likely.tables._duck import identifier, pattern_for, sandbox
from likely.tables._header import Grid, find_header, is_data
from likely.tables._limits import MAX_COLUMNS, MAX_GRID_CELLS, MAX_JSON_DEPTH, max_unpacked
from likely.tables._words import fold, quoted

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
        _check_grid(n_rows, len(columns), name)
    cells = [from_objects(column + [None] * (n_rows - len(column))) for column in columns.values()]
    return Grid(list(columns), cells)


def _json_records(text: str, name: str) -> Iterator[tuple[str, Any]]:
    decoder, position, count = json.JSONDecoder(), 0, 0
    try:
        while (position := json.decoder.WHITESPACE.match(text, position).end()) < len(text):  # type: ignore[attr-defined]
            value, position = decoder.raw_decode(text, position)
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


def _check_grid(n_rows: int, n_columns: int, name: str) -> None:
    if n_columns > MAX_COLUMNS or n_rows * n_columns > MAX_GRID_CELLS:
        raise InputError(
            f"{name} spans more than {MAX_COLUMNS:,} columns or {MAX_GRID_CELLS:,} cells, which is the limit. "
            "Remove stray cells, or save it as CSV or Parquet."
        )


def read_workbook(data: bytes, name: str, sheet: str | int | None) -> Grid:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        if data.startswith(b"PK"):
            _check_archive(data, name)
        rows = _sheet_rows(CalamineWorkbook.from_filelike(io.BytesIO(data)), name, sheet)
    except (CalamineError, zipfile.BadZipFile) as error:
        raise InputError(
            f"{name} is damaged, has a password or is no workbook. Save the table again as xlsx or CSV."
        ) from error
    rows = [row for row in rows if row.count("") < len(row)]
    if not rows:
        return Grid([], [])
    head = [[spell(cell) for cell in row] for row in rows[:200]]
    top = find_header(head)
    header, body = ([""] * len(head[top]), rows[top:]) if is_data(head[top]) else (head[top], rows[top + 1 :])
    return Grid(header, [from_objects([row[j] for row in body]) for j in range(len(header))])


def _check_archive(data: bytes, name: str) -> None:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if sum(member.file_size for member in archive.infolist()) > max_unpacked(len(data)):
            raise InputError(
                f"{name} unpacks to more than {max_unpacked(len(data)):,} bytes. Save it as CSV."
            )


def _sheet_rows(workbook: Any, name: str, sheet: str | int | None) -> list[list[Any]]:
    from python_calamine import SheetTypeEnum, SheetVisibleEnum

    sheets = [meta for meta in workbook.sheets_metadata if meta.typ == SheetTypeEnum.WorkSheet]
    names = [meta.name for meta in sheets]
    if sheet is None:
        visible = [meta.name for meta in sheets if meta.visible == SheetVisibleEnum.Visible]
        filled = [found for found in map(workbook.get_sheet_by_name, visible) if found.height]
        if len(filled) > 1:
            listed = ", ".join(quoted(found.name) for found in filled)
            raise InputError(f"{name} has several sheets: {listed}. Choose one with --sheet.")
        return filled[0].to_python() if filled else []
    by_number = {str(number): title for number, title in enumerate(names, 1)}
    chosen = (by_number | {fold(title): title for title in names}).get(fold(str(sheet)))
    if chosen is None:
        listed = ", ".join(map(quoted, names))
        raise InputError(f"{name} has no sheet {quoted(sheet)}. Give --sheet one of {listed}.")
    return workbook.get_sheet_by_name(chosen).to_python()
