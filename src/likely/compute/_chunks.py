"""Chunk sources, and passes over them.

A chunk source is anything that can be iterated again. Chunk sizes never depend on the number
of threads and results merge in order, so a pass gives the same bits on any number of threads.

A source may also have `parts()`: picklable chunk sources that hold its chunks in order. Inside `cluster`, a
pass over it runs on the workers, which merge each part's results, so that the sum differs only by rounding.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from functools import partial, reduce
from itertools import chain, islice
from typing import Any, TypeVar

import numpy as np

from likely.compute._cluster import Cluster, cluster_for
from likely.compute._partitions import Partitions, is_dask
from likely.compute._pool import parallel_iter
from likely.compute._progress import Passes
from likely.compute._remote import on_parts
from likely.errors import InputError

C = TypeVar("C")
R = TypeVar("R")

# Enough work to hide the cost of a hand-over to the pool, yet small enough to stay in cache.
_CHUNK_CELLS = 1 << 19
READ_AGAIN = "Give a list, or an object whose __iter__ starts from the first chunk each time."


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
    """The chunks of another source, each passed through `function` as it is read.

    `map_reduce` reports its progress to `passes`, which by default is that of the source.
    """

    def __init__(
        self, function: Callable[[Any], Any], source: Iterable[Any], passes: Passes | None = None
    ) -> None:
        self.function, self.source = function, _as_source(source)
        self.passes: Passes | None = passes or _passes_of(source)

    def __iter__(self) -> Iterator[Any]:
        return map(self.function, self.source)


def _passes_of(chunks: Iterable[Any]) -> Passes | None:
    return chunks.passes if isinstance(chunks, Mapped) else None


def _as_source(chunks: Iterable[Any]) -> Iterable[Any]:
    return Partitions(chunks) if is_dask(chunks) else chunks


def unmapped(function: Callable[[Any], R], chunks: Iterable[Any]) -> tuple[Callable[[Any], R], Any]:
    """The source under any `Mapped`, and the one function of its chunks that does all the work."""
    if not isinstance(chunks, Mapped):
        return function, _as_source(chunks)
    inner = chunks.function
    return unmapped(lambda chunk: function(inner(chunk)), chunks.source)


def cluster_of(chunks: Iterable[Any]) -> Cluster | None:
    """The cluster that passes over this source run on, if any."""
    return cluster_for(unmapped(id, chunks)[1])


def add(left: Any, right: Any) -> Any:
    """`left + right`, field by field for tuples and named tuples."""
    if isinstance(left, tuple):
        fields = map(add, left, right)
        return left._make(fields) if hasattr(left, "_make") else tuple(fields)
    return left + right


def map_reduce(
    function: Callable[[C], R], chunks: Iterable[C], merge: Callable[[R, R], R] = add, step: str | None = None
) -> R:
    """One pass over a chunk source: `function` of each chunk, merged by the associative `merge`.

    `function` may run in another process, so it must change nothing. A cluster reports its progress as `step`.
    """
    passes = _passes_of(chunks)
    function, source = unmapped(function, chunks)
    if (cluster := cluster_for(source)) is None:
        results = parallel_iter(function, source)
        return _reduced(merge, results if passes is None else passes.reported(results))
    parts = source.parts()
    with closing(on_parts(cluster, partial(_merged, function, merge), parts, step)) as merged:
        return _reduced(
            merge, chain.from_iterable(merged if passes is None else passes.reported(merged, len(parts)))
        )


def _reduced(merge: Callable[[R, R], R], results: Iterator[R]) -> R:
    for first in results:
        return reduce(merge, results, first)
    raise InputError(f"The stream has no rows, or was used up by an earlier reading. {READ_AGAIN}")


def _merged(function: Callable[[C], R], merge: Callable[[R, R], R], part: Iterable[C]) -> list[R]:
    """The merged result of a part's chunks, or nothing if it has none."""
    results = map(function, part)
    return [reduce(merge, results, first) for first in islice(results, 1)]


def map_chunks(function: Callable[[C], R], chunks: Iterable[C]) -> Iterator[R]:
    """Yield `function` of each chunk in order: from the cluster, or else one by one, each with all the threads."""
    function, source = unmapped(function, chunks)
    if (cluster := cluster_for(source)) is None:
        yield from map(function, source)
        return
    with closing(on_parts(cluster, lambda part: list(map(function, part)), source.parts())) as results:
        yield from chain.from_iterable(results)


def map_rows(function: Callable[[C], Any], chunks: Iterable[C]) -> Any:
    """One pass with a result for each row: an array, or a tuple of arrays, joined in row order."""
    parts = list(parallel_iter(function, chunks))
    if len(parts) == 1:
        return parts[0]
    if isinstance(parts[0], tuple):
        return tuple(np.concatenate(field) for field in zip(*parts, strict=True))
    return np.concatenate(parts)
