"""A Dask data frame as a source of rows, a partition at a time."""

import copy
import zlib
from collections.abc import Iterator
from functools import partial
from itertools import accumulate
from typing import Any

from likely.compute import computed
from likely.errors import InputError
from likely.tables._frames import read_frame
from likely.tables._sources import Piece, Source, Span

_ROWS_COMPARED = 100


class DaskFrame(Source):
    def __init__(self, frame: Any) -> None:
        from dask import delayed

        self.header = [str(name) for name in frame.columns]
        partitions = frame.to_delayed()
        marks = computed(delayed([delayed(_mark)(partition) for partition in partitions]))
        ends = accumulate(n_rows for n_rows, _ in marks)
        self.n_rows = sum(n_rows for n_rows, _ in marks)
        self._partitions = {
            (end - mark[0], end): (partition, mark)
            for partition, mark, end in zip(partitions, marks, ends, strict=True)
            if mark[0] or not self.n_rows
        }

    def pieces(self) -> Iterator[Piece]:
        for span, (partition, mark) in self._partitions.items():
            yield Piece(partial(_read, partition, mark), span, span[1] / max(1, self.n_rows))

    def within(self, span: Span) -> Source:
        source = copy.copy(self)
        source._partitions = {span: self._partitions[span]}
        return source


def _mark(rows: Any) -> tuple[int, int]:
    """A partition's length, and a hash of some of its rows in their order."""
    from pandas.util import hash_pandas_object

    some = rows.iloc[:: max(1, len(rows) // _ROWS_COMPARED)].astype(str)
    return len(rows), zlib.crc32(hash_pandas_object(some, index=False).to_numpy().tobytes())


def _read(partition: Any, mark: tuple[int, int]) -> Any:
    """Rows are held out by their position, so one that moved between passes could be learned from and scored."""
    rows = computed(partition)
    if _mark(rows) != mark:
        raise InputError(
            "The Dask data frame gives other rows, or another order, each time it is computed, as after a shuffle. "
            "Call its persist() first, or write it to Parquet."
        )
    return read_frame(rows)
