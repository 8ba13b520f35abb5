"""Parquet, through DuckDB, a range of rows at a time."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import compress
from typing import Any

import numpy as np

from likely.errors import InputError
from likely.tables._bytes import File
from likely.tables._cells import Cells, from_words
from likely.tables._duck import connection_to, identifier, pattern_for
from likely.tables._header import Grid
from likely.tables._limits import check_grid, max_unpacked
from likely.tables._sources import Piece, Source
from likely.tables._typed import from_masked
from likely.tables._words import Words

_BATCH = 1000  # columns; DuckDB's memory grows with the width of a query
_KEPT_TYPES = {"boolean", "float", "double", "tinyint", "smallint", "integer", "bigint"}
_KEPT_TYPES |= {"utinyint", "usmallint", "uinteger", "ubigint"}


class Parquet(Source):
    def __init__(self, file: File) -> None:
        # DuckDB takes a backslash for the end of a folder's name, and no name that is not Unicode.
        if file.is_packed or re.search(r"[\\\ud800-\udfff]", file.path.resolve().as_posix()):
            file.make_plain_copy()
        self.file, self.name, self.n_bytes = file, file.name, file.size
        with self._opened() as (connection, scan):
            rows = connection.sql(f"FROM {scan}")
            self._n_rows = len(rows)
            check_grid(self._n_rows, len(rows.columns), max_unpacked(file.size), file.name)
            # DuckDB renames a column that differs from another only in case.
            names = _top_names(connection, pattern_for(file.path.resolve()))
            fields = list(zip(names, rows.columns, rows.types, strict=True))
        fields = [field for field in fields if field[0] != "__index_level_0__"]  # a pandas index
        self.header = [name for name, _, _ in fields]
        self._wanted = [_as_sql(identifier(column), sql_type) for _, column, sql_type in fields]
        self._has_row_numbers = "file_row_number" not in map(str.lower, names)

    @contextmanager
    def _opened(self) -> Iterator[tuple[Any, str]]:
        import duckdb

        self.file.check_unchanged()
        path = self.file.path.resolve()
        try:
            with connection_to(path) as connection:
                connection.execute("SET TimeZone = 'UTC'")
                yield connection, f"read_parquet({pattern_for(path)}, hive_partitioning = false)"
        except duckdb.OutOfMemoryException as error:
            raise InputError(
                f"{self.name} has parts too large to unpack. Write it in smaller row groups."
            ) from error
        except (duckdb.Error, UnicodeDecodeError) as error:
            raise InputError(
                f"{self.name} is a damaged or incomplete Parquet file. Export it again."
            ) from error

    def pieces(self) -> Iterator[Piece]:
        for span in self.row_spans(self._n_rows, len(self._wanted)):
            yield Piece(partial(self._read, *span), span, span[1] / max(1, self._n_rows))

    def _read(self, start: int, end: int) -> Grid:
        # A filter skips whole row groups, and OFFSET does not.
        rows = (
            f"WHERE file_row_number >= {start} AND file_row_number < {end}"
            if self._has_row_numbers
            else f"LIMIT {end - start} OFFSET {start}"
        )
        columns = []
        with self._opened() as (connection, scan):
            for first in range(0, len(self._wanted), _BATCH):
                columns += _fetched(connection, self._wanted[first : first + _BATCH], f"{scan} {rows}")
        return Grid(self.header or [], columns)


def _fetched(connection: Any, wanted: list[str], rows: str) -> list[Cells]:
    """Text that repeats comes as codes, so that Python makes each distinct string once."""
    texts, strings = [sql for sql in wanted if sql.endswith("::VARCHAR")], [None]
    if texts:
        shares = ", ".join(f"approx_count_distinct({sql}) / (count({sql}) + 1)" for sql in texts)
        repeats = [share < 0.1 for share in connection.execute(f"SELECT {shares} FROM {rows}").fetchone()]
        texts = list(compress(texts, repeats))
    if texts:
        lists = ", ".join(f"coalesce(list(DISTINCT {sql}), [])" for sql in texts)
        connection.execute(
            "CREATE OR REPLACE TYPE word AS ENUM (SELECT DISTINCT word FROM "
            f"(SELECT unnest(flatten([{lists}, ['']])) AS word FROM {rows}) WHERE word IS NOT NULL)"
        )
        strings += connection.execute("SELECT enum_range(NULL::word)").fetchone()[0]
    coded = {sql: f"coalesce(enum_code({sql}::word)::INTEGER + 1, 0)" for sql in texts}
    listed = ", ".join(f"{coded.get(sql, sql)} AS c{j}" for j, sql in enumerate(wanted))
    arrays = connection.execute(f"SELECT {listed} FROM {rows}").fetchnumpy().values()
    known = np.array(strings, object)
    return [
        _text_cells(known, array) if sql in coded else from_masked(array)
        for sql, array in zip(wanted, arrays, strict=True)
    ]


def _text_cells(strings: np.ndarray, codes: np.ndarray) -> Cells:
    first_rows = np.full(len(strings), len(codes))
    first_rows[codes[::-1]] = np.arange(len(codes))[::-1]
    present = codes[np.sort(first_rows[first_rows < len(codes)])]
    words = Words.of([string or "" for string in strings[present].tolist()])
    place = np.zeros(len(strings), np.int32)
    place[present] = words.codes
    return from_words(Words(words.distinct, place[codes]), strings[codes])


def _top_names(connection: Any, pattern: str) -> list[str]:
    """The schema lists each field before those nested in it."""
    names, n_nested = [], 0
    for name, n_children in connection.execute(
        f"SELECT name, num_children FROM parquet_schema({pattern})"
    ).fetchall()[1:]:
        if not n_nested:
            names.append(name)
        n_nested = max(0, n_nested - 1) + (n_children or 0)
    return names


def _as_sql(column: str, sql_type: Any) -> str:
    if sql_type.id in _KEPT_TYPES:
        return column
    if sql_type.id == "date" or sql_type.id.startswith("timestamp"):
        return f"{column}::TIMESTAMP"
    if sql_type.id == "decimal" and dict(sql_type.children)["scale"]:
        return f"{column}::DOUBLE"
    return f"{column}::VARCHAR"
