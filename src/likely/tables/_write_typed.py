"""Writes the formats whose cells have types: Parquet and xlsx."""

import datetime
import shutil
import tempfile
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from likely.errors import InputError
from likely.tables._cells import EXACT_WHOLE, spell
from likely.tables._duck import connection_to, identifier, literal, pattern_for
from likely.tables._words import quoted

Blocks = Iterable[list[np.ndarray]]
_SHEET_ROWS, _SHEET_COLUMNS, _SHEET_CELL = 1_048_575, 16_384, 32_767
_DATE_WIDTH = 19
_GROUP_CELLS = 2_000_000  # in a row group, which DuckDB holds in memory


def plain_values(array: np.ndarray) -> list[Any]:
    """None, booleans, finite numbers and strings."""
    values = [value.item() if isinstance(value, np.generic) else value for value in array.tolist()]
    return [
        value
        if isinstance(value, int) or (isinstance(value, float) and abs(value) < np.inf)
        else spell(value) or None
        for value in values
    ]


def _is_time(value: Any) -> bool:
    """A date, or a time with no zone. NaT, which is one too, differs from itself."""
    return isinstance(value, datetime.date) and getattr(value, "tzinfo", None) is None and value == value


def write_parquet(names: list[str], blocks: Blocks, target: Path) -> None:
    """DuckDB cannot append, and a later block may widen a column's type, so each is saved apart at first."""
    import duckdb

    [(name, n_copies)] = Counter(map(str.lower, names)).most_common(1)
    if n_copies > 1:
        raise InputError(f"Two columns differ from {quoted(name)} only in case. Rename one, or write CSV.")
    with tempfile.TemporaryDirectory(prefix="likely-") as folder:
        paths: list[Path] = []
        types: list[set[str]] = [set() for _ in names]
        try:
            for block in blocks:
                paths.append(Path(folder).resolve() / f"{len(paths)}.parquet")
                for met, sql_type in zip(types, _write_block(block, paths[-1]), strict=True):
                    met.add(sql_type)
            wanted = [
                f"c{j}::{_common_type(met)} AS {identifier(name or f'column_{j + 1}')}"
                for j, (name, met) in enumerate(zip(names, types, strict=True))
            ]
            joined = paths[0].with_name("all")
            group_rows = min(120_000, max(2048, _GROUP_CELLS // len(names)))
            with connection_to(*paths, joined) as connection:
                connection.execute(
                    f"COPY (SELECT {', '.join(wanted)} FROM read_parquet([{', '.join(map(pattern_for, paths))}], "
                    f"union_by_name = true, hive_partitioning = false)) TO {literal(str(joined))} "
                    f"(FORMAT parquet, ROW_GROUP_SIZE {group_rows})"
                )
        except duckdb.IOException as error:
            raise OSError("no room in the temporary folder") from error
        shutil.copyfile(joined, target)


def _write_block(block: list[np.ndarray], path: Path) -> list[str]:
    """Returns the type of each column; "" for one of blanks alone, which is written to fit any."""
    typed = [_typed(array) for array in block]
    with connection_to(path) as connection:
        connection.register(
            "block", {f"c{j}": np.ascontiguousarray(array) for j, (array, _) in enumerate(typed)}
        )
        wanted = ", ".join(f"c{j}::{sql_type or 'BOOLEAN'} AS c{j}" for j, (_, sql_type) in enumerate(typed))
        connection.execute(f"COPY (SELECT {wanted} FROM block) TO {literal(str(path))} (FORMAT parquet)")
    return [sql_type for _, sql_type in typed]


def _typed(array: np.ndarray) -> tuple[np.ndarray, str]:
    """What DuckDB can take, and the one type that all the values share."""
    kind = array.dtype.kind
    if kind == "f":
        return (array, "FLOAT") if array.dtype == np.float32 else (array.astype(float, copy=False), "DOUBLE")
    if kind in "bi" or (kind == "u" and array.max(initial=0) < 2**63):
        return array, "BOOLEAN" if kind == "b" else "BIGINT"
    values = plain_values(array)
    types = set(map(type, values)) - {type(None)}
    strings = np.array([None if value is None else str(value) for value in values], object)
    if types == {str} and all(value is None or _is_time(value) for value in array.tolist()):
        return strings, "TIMESTAMP"
    if types == {int} and all(abs(value) < 2**63 for value in values if value):
        return strings, "BIGINT"
    if float in types and types <= {int, float}:
        return strings, "DOUBLE"
    return strings, "BOOLEAN" if types == {bool} else "VARCHAR" if types else ""


def _common_type(types: set[str]) -> str:
    types = types - {""}
    if len(types) == 1:
        return min(types)
    return "DOUBLE" if types and types <= {"BIGINT", "FLOAT", "DOUBLE"} else "VARCHAR"


def write_workbook(names: list[str], blocks: Blocks, target: Path) -> None:
    import xlsxwriter

    with tempfile.TemporaryDirectory(prefix="likely-") as folder, target.open("wb") as file:
        workbook = xlsxwriter.Workbook(file, {"constant_memory": True, "tmpdir": folder})
        sheet, n_rows = workbook.add_worksheet(), 0
        sheet.freeze_panes(1, 0)
        formats = [workbook.add_format({"num_format": f"yyyy-mm-dd{time}"}) for time in ("", " hh:mm:ss")]
        with sheet.row_data_fh:
            _write_row(sheet, 0, names, formats)
            for block in blocks:
                if n_rows + len(block[0]) > _SHEET_ROWS or len(names) > _SHEET_COLUMNS:
                    raise InputError(
                        f"A sheet holds {_SHEET_ROWS:,} rows and {_SHEET_COLUMNS:,} columns. Write CSV or Parquet."
                    )
                for row in zip(*map(_sheet_values, block), strict=True):
                    _write_row(sheet, n_rows := n_rows + 1, row, formats)
            try:
                workbook.close()
            except xlsxwriter.exceptions.FileCreateError as error:
                raise error.args[0] from None  # the OSError that it wraps


def _sheet_values(array: np.ndarray) -> list[Any]:
    """Plain values, and the dates that a sheet can hold."""
    pairs = zip(array.tolist(), plain_values(array), strict=True)
    return [value if _is_time(value) and value.year > 1900 else plain for value, plain in pairs]


def _write_row(sheet: Any, number: int, row: Any, date_formats: list[Any]) -> None:
    """Each cell is written by type: xlsxwriter's `write` would make formulas and links of text."""
    for place, value in enumerate(row):
        if isinstance(value, bool):
            sheet.write_boolean(number, place, value)
        elif isinstance(value, float) or (isinstance(value, int) and abs(value) < EXACT_WHOLE // 10):
            sheet.write_number(number, place, value)
        elif isinstance(value, datetime.date):
            sheet.set_column(place, place, _DATE_WIDTH)  # a date that does not fit is shown as ####
            sheet.write_datetime(number, place, value, date_formats[" " in spell(value)])
        elif value is not None:
            if len(str(value)) > _SHEET_CELL:
                raise InputError(f"A cell of a sheet holds {_SHEET_CELL:,} characters. Write CSV or Parquet.")
            sheet.write_string(number, place, str(value))
