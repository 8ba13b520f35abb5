"""The rows that a table's structure is learned from: all of them, or a sample of a stream too large to hold."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from likely.compute import progress, row_blocks, working_memory
from likely.errors import InputError
from likely.tables import Column, Schema, Table, TableStream, infer_schema, read_table

_FEWEST_SAMPLED, _MOST_SAMPLED = 2000, 300_000
_CHUNKS_IN_FLIGHT = 200 << 20
_WORK_OVER_TABLE = 3
_ROW_BYTES = 1000  # for a row's results: its share of each cluster or topic, in several copies
_WRITTEN_ROWS = 20_000


class TableRows(NamedTuple):
    """`table` has the rows to learn from. `stream` has them all where those are a sample, and is else None."""

    table: Table
    stream: TableStream | None

    @classmethod
    def load(cls, source: Any, seed: int) -> "TableRows":
        """Anything but a stream, from `scan_table`, is read whole."""
        if not isinstance(source, TableStream):
            return cls(read_table(source), None)
        n_rows = max(1, source.estimated_rows)
        row_bytes = _WORK_OVER_TABLE * source.estimated_bytes / n_rows + _ROW_BYTES
        least = min(n_rows * row_bytes, _CHUNKS_IN_FLIGHT + _FEWEST_SAMPLED * row_bytes)
        room = working_memory(least, "Learning from this table")
        if n_rows * row_bytes <= room + 1:
            return cls(source.read(), None)
        size = np.clip((room - _CHUNKS_IN_FLIGHT) / row_bytes, _FEWEST_SAMPLED, _MOST_SAMPLED)
        table = source.sample(int(size), seed)
        return cls(table, source if len(table) < source.n_rows else None)

    @property
    def n_rows(self) -> int:
        """In the whole input."""
        return len(self.table) if self.stream is None else self.stream.n_rows

    @property
    def notices(self) -> list[str]:
        if self.stream is None:
            return []
        return [
            f"The table is too large to hold, so what is said here comes from a uniform sample of "
            f"{len(self.table):,} of its {self.n_rows:,} rows."
        ]

    def schema(self, exclude: Iterable[str], *, pictures: bool = False) -> Schema:
        """That of the whole input: in a sample, a column that numbers the rows would pass for a measurement."""
        exclude = [exclude] if isinstance(exclude, str) else exclude
        schema = infer_schema(self.table if self.stream is None else self.stream, exclude=exclude)
        if not pictures and any(column.kind == "picture" for column in schema.columns):
            raise InputError(
                "This needs a table, not a folder of pictures. `likely reduce` makes one of their components."
            )
        if self.stream is not None:
            schema.columns = [self._unless_unseen(column) for column in schema.columns]
        return schema

    def _unless_unseen(self, column: Column) -> Column:
        if column.kind in ("number", "category", "date"):
            cells = self.table.select([column.name])
            if np.isnan(Schema([column]).read(cells).values).all():
                return Column(column.name, "constant", "it is blank in every row of the sample")
        return column

    def of_all(
        self, held: dict[str, Any], columns_of: Callable[[Table], dict[str, Any]]
    ) -> Iterator[dict[str, Any]]:
        """A result for every row of the input, in chunks: `held`, or else `columns_of` each chunk of the stream."""
        if self.stream is None:
            yield held
            return
        for chunk in self.stream:
            for rows in row_blocks(len(chunk), _WRITTEN_ROWS):
                yield columns_of(chunk.take(rows))
            progress("Writing", (chunk.positions[-1] + 1) / self.n_rows)
