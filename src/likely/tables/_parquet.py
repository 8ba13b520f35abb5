"""Parquet, through DuckDB, a range of rows at a time."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from likely.errors import InputError
from likely.tables._bytes import File
from likely.tables._cells import from_masked
from likely.tables._duck import connection_to, identifier, pattern_for
from likely.tables._header import Grid
from likely.tables._limits import check_grid, max_unpacked
from likely.tables._sources import Piece, Source

_BATCH = 1000  # columns; DuckDB's memory grows with the width of a query
_KEPT_TYPES = {"boolean", "float", "double", "tinyint", "smallint", "integer", "bigint"}
_KEPT_TYPES |= {"utinyint", "usmallint", "uinteger", "ubigint"}


class Parquet(Source):
    def __init__(self, file: File) -> None:
        self.file, self.name, self.n_bytes = file, file.name, file.size
        with self._opened() as (connection, scan):
            rows = connection.sql(f"FROM {scan}")
            # pandas stores an unnamed index as a column.
            fields = [
                (n, t) for n, t in zip(rows.columns, rows.types, strict=True) if n != "__index_level_0__"
            ]
            self._n_rows = len(rows)
        check_grid(self._n_rows, len(fields), max_unpacked(file.size), file.name)
        self.header = [name for name, _ in fields]
        self._wanted = [f"{_as_sql(identifier(n), t)} AS c{j}" for j, (n, t) in enumerate(fields)]
        self._has_row_numbers = "file_row_number" not in map(str.lower, self.header)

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
                query = f"SELECT {', '.join(self._wanted[first : first + _BATCH])} FROM {scan} {rows}"
                columns += map(from_masked, connection.execute(query).fetchnumpy().values())
        return Grid(self.header or [], columns)


def _as_sql(column: str, sql_type: Any) -> str:
    if sql_type.id in _KEPT_TYPES:
        return column
    if sql_type.id == "date" or sql_type.id.startswith("timestamp"):
        return f"{column}::TIMESTAMP"
    if sql_type.id == "decimal" and dict(sql_type.children)["scale"]:
        return f"{column}::DOUBLE"
    return f"{column}::VARCHAR"
