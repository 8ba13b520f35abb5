"""Chunk sources, and passes over them.

A chunk source is anything that can be iterated again. Chunk sizes never depend on the number
of threads and results merge in order, so a pass gives the same bits on any number of threads.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import reduce
from typing import Any, TypeVar

import numpy as np

from likely.compute._pool import parallel_iter

C = TypeVar("C")
R = TypeVar("R")

# Enough work to hide the cost of a hand-over to the pool, yet small enough to stay in cache.
_CHUNK_CELLS = 1 << 19


def row_blocks(n_rows: int, size: int) -> list[slice]:
    """Slices of nearly equal length, at most `size`, that cover the rows; one empty slice for no rows."""
    count = max(1, -(-n_rows // max(1, size)))
    return [slice(n_rows * i // count, n_rows * (i + 1) // count) for i in range(count)]


class Rows:
    """Arrays in memory as a chunk source: each chunk is a tuple with the same rows of every array.

    The arrays may be dense or CSR, and any but the first may be None. `size` is the most rows
    in a chunk; by default it follows from the width of the first array.
    """

    def __init__(self, *arrays: Any, size: int | None = None) -> None:
        first = arrays[0]
        self.arrays = arrays
        self.n_rows: int = first.shape[0]
        cells_per_row = max(1, first.size // max(1, self.n_rows))  # a sparse matrix counts stored cells
        self.blocks = row_blocks(self.n_rows, size or max(256, _CHUNK_CELLS // cells_per_row))

    def __iter__(self) -> Iterator[tuple[Any, ...]]:
        if len(self.blocks) == 1:
            yield self.arrays
            return
        for block in self.blocks:
            yield tuple(None if array is None else array[block] for array in self.arrays)


class Mapped:
    """The chunks of another source, each passed through `function` as it is read."""

    def __init__(self, function: Callable[[Any], Any], source: Iterable[Any]) -> None:
        self.function, self.source = function, source

    def __iter__(self) -> Iterator[Any]:
        return map(self.function, self.source)


def add(left: Any, right: Any) -> Any:
    """`left + right`, field by field for tuples and named tuples."""
    if isinstance(left, tuple):
        fields = map(add, left, right)
        return left._make(fields) if hasattr(left, "_make") else tuple(fields)
    return left + right


def map_reduce(function: Callable[[C], R], chunks: Iterable[C], merge: Callable[[R, R], R] = add) -> R:
    """One pass over a chunk source: `function` of each chunk, merged by the associative `merge`."""
    if isinstance(chunks, Mapped):  # its function is work for the pool too
        inner = chunks.function
        return map_reduce(lambda chunk: function(inner(chunk)), chunks.source, merge)
    return reduce(merge, parallel_iter(function, chunks))


def map_rows(function: Callable[[C], Any], chunks: Iterable[C]) -> Any:
    """One pass with a result for each row: an array, or a tuple of arrays, joined in row order."""
    parts = list(parallel_iter(function, chunks))
    if len(parts) == 1:
        return parts[0]
    if isinstance(parts[0], tuple):
        return tuple(np.concatenate(field) for field in zip(*parts, strict=True))
    return np.concatenate(parts)
