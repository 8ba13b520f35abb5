"""Any model's predictions as the table that `likely predict` writes."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from likely.compute import map_chunks, progress, progress_between, working_memory
from likely.errors import counted
from likely.tables._features import Features
from likely.tables._schema import Schema
from likely.tables._stream import TableStream
from likely.tables._table import Table
from likely.tables._write import write_table

R = TypeVar("R")
_MOST_NOTES, _SAMPLE_ROWS = 1000, 20_000
_QUOTED = re.compile(r""" ['"].*['"]""")
# Predicting takes this many times a table's own memory, and this much a chunk at a time.
_WORK_OVER_TABLE, _CHUNK_WORK, _MOST_AT_ONCE = 4, 300 << 20, 1 << 30


class Predictions(NamedTuple):
    columns: dict[str, np.ndarray]
    notices: list[str]


def predictions_for(
    table: Table,
    schema: Schema,
    features: Features,
    columns: dict[str, np.ndarray],
    *,
    keep: Sequence[str] = (),
    keys: Sequence[str] = (),
) -> Predictions:
    """The table's identifiers (the schema's, and `keys`) and the columns to `keep`, then `columns` and a note.

    A copied column that has the name of one of ours gets the prefix `input_`.
    """
    notes = np.full(len(features), "", object)
    notes[list(features.notes)] = list(features.notes.values())
    own = columns | {"note": notes}
    identifiers = {
        match
        for name in [*(column.name for column in schema.identifiers), *keys]
        for match in table.matches(name)[:1]
    }
    names = [name for name in table.names if name in identifiers]
    names += [table.find(name, "column to keep") for name in ([keep] if isinstance(keep, str) else keep)]
    copied = {}
    for name in names:
        new_name = name
        while new_name in own or (new_name != name and new_name in names):
            new_name = f"input_{new_name}"
        copied[new_name] = table.cells(name)
    return Predictions(copied | own, row_notices(features))


def row_notices(features: Features) -> list[str]:
    """What was odd in the rows, in one sentence; nothing if all was as in training."""
    tally = NoteTally()
    tally.add(features.notes.values())
    return tally.notices()


class NoteTally:
    """Counts the rows' notes, chunk after chunk. Those that differ only in a quoted value count as one."""

    def __init__(self) -> None:
        self._n_rows, self._counts = 0, Counter[str]()
        self._examples: dict[str, str] = {}
        self._varied: set[str] = set()

    def add(self, notes: Collection[str]) -> None:
        self._n_rows += len(notes)
        for note, n_rows in Counter(note for row in notes for note in row.split("; ")).items():
            kind = _QUOTED.sub("", note)
            if kind in self._counts or len(self._counts) < _MOST_NOTES:
                self._counts[kind] += n_rows
                if self._examples.setdefault(kind, note) != note:
                    self._varied.add(kind)

    def notices(self) -> list[str]:
        examples = "; ".join(
            f"{self._examples[kind]}{', and the like' * (kind in self._varied)} ({counted(n, 'row')})"
            for kind, n in self._counts.most_common(3)
        )
        rows = counted(self._n_rows, "row has a note", "rows have a note")
        return [f"{rows}: {examples}."] if self._n_rows else []


def in_chunks(stream: TableStream, n_sample: int = _SAMPLE_ROWS) -> tuple[Table, Iterable[Table]]:
    """A sample and the chunks of a large table. A small one is its own sample, and its only chunk."""
    needed = _WORK_OVER_TABLE * stream.estimated_bytes
    room = working_memory(least=min(needed, _CHUNK_WORK), job="Reading and predicting this table")
    if needed <= min(room, _MOST_AT_ONCE):
        table = stream.read()
        return table, [table]
    with progress_between(0, 0.2):
        return stream.sample(int(np.clip(room / 4 * stream.estimated_rows / needed, 100, n_sample))), stream


def for_each_chunk(function: Callable[[Table], R], chunks: Iterable[Table]) -> Iterator[R]:
    """`function` of each of the chunks that `in_chunks` gave, in order, on the cluster if there is one."""
    if not isinstance(chunks, TableStream):
        yield from map(function, chunks)
        return
    n_done = 0
    for n_rows, result in map_chunks(lambda chunk: (len(chunk), function(chunk)), chunks):
        yield result
        n_done += n_rows
        progress("Predicting", 0.2 + 0.8 * n_done / chunks.n_rows)


class Written(NamedTuple):
    n_rows: int
    names: list[str]
    notices: list[str]


def write_predictions(
    model: Any,
    stream: Any,
    path: Any,
    write: Callable[[Any, Any], None] = write_table,
    **options: Any,
) -> Written:
    """Write `model.prediction_columns` of a table of any length, in row order, a chunk at a time.

    Of a large table, the rows to label next are picked from a sample, and drift is judged on one.
    What is no `TableStream` has been read by the model itself, and is predicted at once.
    """
    is_picking = options.get("label_next") is not None
    n_sample = _SAMPLE_ROWS * (10 if is_picking else 1)
    sample, chunks = in_chunks(stream, n_sample) if isinstance(stream, TableStream) else (stream, [stream])
    if is_picking or isinstance(chunks, list):
        columns, notices = model.prediction_columns(sample, **options)
        write([columns], path)
        return Written(len(next(iter(columns.values()))), list(columns), notices)
    names: list[str] = []
    notes = NoteTally()

    def noted(columns: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        names[:] = columns
        if getattr(model, "writes_notes", True):  # otherwise a column of that name is the user's
            notes.add([note for note in columns.get("note", ()) if note])
        return columns

    predicted = for_each_chunk(lambda chunk: model.prediction_columns(chunk, **options).columns, chunks)
    write(map(noted, predicted), path)
    drift = model.drift_notices(sample) if hasattr(model, "drift_notices") else []
    return Written(stream.n_rows, names, drift + notes.notices())
