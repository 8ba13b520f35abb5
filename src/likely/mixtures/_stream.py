"""What `Mixture.fit_stream` does with chunks: the rows that stand for them all, and the blocks of an E step."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from likely.compute import Mapped, RowSample, Seen, Stream, joined, room_for
from likely.mixtures._blocks import Blocks
from likely.mixtures._components import Space
from likely.mixtures._encoding import MOST_LEVELS
from likely.mixtures._shell import is_table, numbers_of
from likely.tables import Schema, Table, read_table

Named = Callable[[int, Table | None], list[int]]  # from a chunk's width and table, the categories' positions


class _Kinds(NamedTuple):
    """What a sample could miss."""

    values: list[np.ndarray]  # of each column: enough of them to tell what it is
    named: list[int]  # as categories by the caller
    declared: list[str]  # as categories by a data frame
    has_names: bool

    def merge(self, other: "_Kinds") -> "_Kinds":
        both = map(joined, zip(self.values, other.values, strict=True))
        return self._replace(values=[_telling(cells, j in self.named) for j, cells in enumerate(both)])


def survey(chunks: Any, named: Named, seed: int) -> Stream:
    return Stream(chunks, partial(_see, named, seed), _Kinds.merge)


def sample_of(stream: Stream) -> tuple[Any, int]:
    """An array or a table, and how many of its rows are a uniform sample.

    Further rows hold each category's every value, and each measurement's extremes.
    """
    columns, kinds = stream.sample.drawn()[0], stream.summary
    n_sampled, stream.sample = len(columns[0]), None  # it holds up to twice the rows that were drawn
    if n_sampled < stream.n_rows:
        n_more = max(map(len, kinds.values))
        columns = [
            joined([cells, values, np.resize(cells, n_more - len(values))])
            for cells, values in zip(columns, kinds.values, strict=True)
        ]
    if stream.names is None:
        return np.column_stack(columns), n_sampled
    table = replace(read_table(dict(zip(stream.names, columns, strict=True))), named=kinds.has_names)
    for name in kinds.declared:
        table.columns[name].is_category = True
    return table, n_sampled


def blocks_of(stream: Stream, schema: Schema | None, space: Space, width: int) -> Mapped:
    return stream.mapped(partial(_blocks, schema, space), Blocks(space, np.empty((0, width))))


def _blocks(schema: Schema | None, space: Space, chunk: Any) -> Blocks:
    return Blocks(space, numbers_of(chunk) if schema is None else schema.read(chunk).values)


def _see(named: Named, seed: int, chunk: Any) -> Seen:
    table = read_table(chunk) if is_table(chunk) else None
    if table is None:
        columns, declared = list(numbers_of(chunk).T), []
    else:
        cells = table.columns
        columns = [each.words.strings() if each.values is None else each.values for each in cells.values()]
        declared = [name for name, each in cells.items() if each.is_category and not each.is_number]
    positions = named(len(columns), table)
    values = [_telling(column, j in positions) for j, column in enumerate(columns)]
    kinds = _Kinds(values, positions, declared, table is not None and table.named)
    sample = RowSample.of(columns, room_for(len(columns)), seed)
    return Seen(len(columns[0]), len(columns), None if table is None else table.names, kinds, sample)


def _telling(cells: np.ndarray, is_named: bool) -> np.ndarray:
    """A category's values, up to one too many. Of numbers, three are enough to show a measurement."""
    if cells.dtype.hasobject:
        return np.array(list(dict.fromkeys(cells.tolist()))[: MOST_LEVELS + 2], object)  # one may be a blank
    known = cells[~np.isnan(cells)]
    if is_named or not len(known):
        return np.unique(known)[: MOST_LEVELS + 1]
    low, high = known.min(), known.max()
    return np.unique([low, known[np.argmax((known > low) & (known < high))], high])
