"""`scan_table`: a table of any length as a source of chunks, each read as the whole would be."""

import copy
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from likely.compute import checkpoint, parallel_map, progress, row_blocks
from likely.errors import InputError
from likely.tables._cells import Cells, as_type, from_words, stacked
from likely.tables._digest import Commonest, Digest, Tally
from likely.tables._open import Settings
from likely.tables._reader import Reader, Run, read_runs, retrying
from likely.tables._sources import PIECE_CELLS
from likely.tables._table import Table
from likely.tables._words import Words

# Entries in a column's digest: the most, and the most in all columns together.
_MOST_ENTRIES, _ALL_ENTRIES = 50_000, 1_000_000
_MOST_LEVELS = 600_000
# Entries in the smaller digest that goes with each chunk. Words that may be a target's labels are all kept.
_BRIEF_ENTRIES, _MOST_LABELS = 200, 3000
_CELL_BYTES, _WORD_BYTES = 36, 150  # what a table and its features take in memory, beside the text


def scan_table(
    source: Any,
    *,
    sheet: str | int | None = None,
    encoding: str | None = None,
    sep: str | None = None,
    decimal: str | None = None,
    dates: str | None = None,
    chunk_rows: int | None = None,
) -> "TableStream":
    """Open a table to be read in chunks, as often as needed, in memory that does not grow with its length.

    The source and the settings are those of `read_table`. `chunk_rows` is the most rows in a chunk, which
    anyway holds no more than about 8 MB of text or 1.5 million cells.

    Examples
    --------
    >>> stream = scan_table({"price": ["1,250", "1,500", "0,5"]}, chunk_rows=2)
    >>> [chunk.numbers("price").tolist() for chunk in stream]
    [[1.25], [1.5, 0.5]]
    """
    if isinstance(source, TableStream):
        return source
    if chunk_rows is not None and chunk_rows < 1:
        raise InputError(f"chunk_rows must be at least 1, not {chunk_rows}.")
    settings = Settings(sheet, encoding, sep, decimal, dates)
    return TableStream(Reader(source, settings, keep=False, piece_rows=chunk_rows or PIECE_CELLS))


class StreamPart:
    """Consecutive rows of a stream, from `first_row` on: a chunk source that can be pickled."""

    def __init__(self, runs: Sequence[Run], first_row: int, whole: Table, chunk_rows: int) -> None:
        self.first_row, self.n_rows = first_row, sum(run.n_rows for run in runs)
        self._runs, self._whole, self._chunk_rows = runs, whole, chunk_rows

    def __iter__(self) -> Iterator[Table]:
        start = self.first_row
        for columns in read_runs(self._runs):
            table = _some_rows(self._whole, columns, np.arange(start, start + columns[0].n_rows))
            start += len(table)
            for rows in row_blocks(len(table), self._chunk_rows):
                checkpoint()
                yield table if len(table) <= self._chunk_rows else table.take(rows)


def _some_rows(whole: Table, columns: Iterable[Cells], positions: np.ndarray) -> Table:
    """A table of these cells that is read by the evidence of the whole."""
    judged = {}
    for (name, digest), cells in zip(whole.columns.items(), columns, strict=True):
        typed = None if digest.values is None else as_type(cells, digest.values.dtype)
        judged[name] = copy.copy(typed or cells)
        judged[name].whole = digest
    return replace(whole, columns=judged, n_rows=len(positions), taken=positions)


class _Survey(NamedTuple):
    digests: dict[str, Digest]
    summary: Table  # of the digests
    brief: Table  # of smaller ones
    runs: list[Run]


class TableStream:
    """What `scan_table` returns. Iterating gives `Table`s in row order, whose `positions` say which rows they are.

    Whatever first needs the rows starts a pass that surveys them all: it counts them, finds any that is ragged,
    and keeps a digest of each column, by which every chunk is then read.
    """

    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        self._survey: _Survey | None = None
        self.source, self.is_distributed = reader.name, reader.is_distributed

    def __repr__(self) -> str:
        return f"TableStream(source={self.source!r})"

    @property
    def names(self) -> list[str]:
        return list(self._reader.names)

    def find(self, name: str, role: str = "column") -> str:
        """As `Table.find`, without a pass."""
        return self._reader.table([from_words(Words.of([]))] * len(self.names), 0).find(name, role)

    @property
    def n_rows(self) -> int:
        return len(self.summary)

    @property
    def summary(self) -> Table:
        """The digests as a table, whose columns differ in length."""
        return self._surveyed().summary

    @property
    def digests(self) -> dict[str, Digest]:
        return self._surveyed().digests

    @property
    def estimated_rows(self) -> int:
        """From the first piece and the size of the files; exact after the first pass."""
        return round(self._estimate[0]) if self._survey is None else self.n_rows

    @property
    def estimated_bytes(self) -> int:
        """About the memory that `read_table` and `Schema.read` would take together."""
        return round(self.estimated_rows * self._estimate[1])

    @cached_property
    def _estimate(self) -> tuple[float, float]:
        """The number of rows, and the bytes for each."""
        grid, n_rows, text_bytes = retrying(self._reader.glance)
        words = [cells.words.distinct for cells in grid.columns if cells.values is None]
        held = text_bytes + sum(
            2 * len("".join(distinct)) + _WORD_BYTES * len(distinct) for distinct in words
        )
        return n_rows, _CELL_BYTES * len(grid.columns) + held / max(1, grid.n_rows)

    def __iter__(self) -> Iterator[Table]:
        survey = self._surveyed()
        return iter(StreamPart(survey.runs, 0, survey.brief, self._reader.piece_rows or PIECE_CELLS))

    def parts(self) -> list[StreamPart]:
        """All the rows, in order, in the smallest parts that can be read by themselves.

        Those are ranges of rows in Parquet and of bytes in UTF-8 text, and whole files otherwise. Another
        machine must find the files under the same paths.
        """
        survey, size = self._surveyed(), self._reader.piece_rows or PIECE_CELLS
        starts = np.cumsum([0, *(run.n_rows for run in survey.runs)]).tolist()
        return [
            StreamPart([run], start, survey.brief, size)
            for run, start in zip(survey.runs, starts, strict=False)
        ]

    def read(self) -> Table:
        """All the rows in memory, as `read_table` gives them."""
        return self._reader.keeping().whole()

    def sample(self, n: int, seed: int = 0) -> Table:
        """`n` rows drawn without replacement, or all if there are no more, in row order. It takes one pass.

        If that is the first, it is also the survey.
        """

        def draw() -> _Sample:
            sample = _Sample(n, seed)
            if self._survey is None:
                self._survey = self._first_pass(sample)
            else:
                for columns in self._later_pass("Sampling"):
                    sample.add(columns)
            return sample

        return retrying(draw).table(self._surveyed().brief)

    def commonest(self, names: Sequence[str]) -> dict[str, Digest]:
        """The words of these columns with their counts, or the commonest of very many. It takes a pass."""
        tallies = {
            name: Commonest(min(_MOST_LEVELS, max(1000, _ALL_ENTRIES // len(names)))) for name in names
        }
        self._fill(tallies, self._later_pass("Listing the categories of") if names else [])
        return {name: tally.digest() for name, tally in tallies.items()}

    def _surveyed(self) -> _Survey:
        if self._survey is None:
            self._survey = retrying(self._first_pass)
        return self._survey

    def _first_pass(self, sample: "_Sample | None" = None) -> _Survey:
        names, n_rows = self.names, 0
        most = min(_MOST_ENTRIES, max(200, _ALL_ENTRIES // max(1, len(names))))
        tallies = {name: Tally(most) for name in names}
        for columns in self._reader.first_pass():
            self._fill(tallies, [columns])
            n_rows += columns[0].n_rows if columns else 0
            if sample is not None:
                sample.add(columns)
        runs = self._reader.runs()
        digests = {name: tally.digest() for name, tally in tallies.items()}

        def tally_as_written(unsettled: list[str]) -> None:
            if again := {name: Tally(most, as_words=True) for name in unsettled}:
                self._fill(again, _reported(read_runs(runs), f"Reading {self.source} again", n_rows))
                tallies.update(again)
                digests.update({name: tally.digest() for name, tally in again.items()})

        tally_as_written([name for name in names if tallies[name].is_mixed])
        conventions = self._reader.table(list(digests.values()), n_rows).conventions
        tally_as_written([name for name in names if conventions.doubts_point(digests[name])])
        briefs: list[Cells] = [
            digest
            if digest.values is None and digest.n_rows <= _MOST_LABELS
            else tallies[name].digest(_BRIEF_ENTRIES)
            for name, digest in digests.items()
        ]
        table = self._reader.table
        return _Survey(digests, table(list(digests.values()), n_rows), table(briefs, n_rows), runs)

    def _later_pass(self, doing: str) -> Iterator[list[Cells]]:
        return _reported(
            read_runs(self._surveyed().runs), f"{doing} {self.source or 'the table'}", self.n_rows
        )

    def _fill(self, tallies: Mapping[str, Tally], pieces: Iterable[list[Cells]]) -> None:
        for columns in pieces:
            pairs = [
                (tallies[name], cells)
                for name, cells in zip(self.names, columns, strict=True)
                if name in tallies
            ]
            parallel_map(lambda pair: pair[0].add(pair[1]), pairs)


def _reported(pieces: Iterable[list[Cells]], step: str, n_rows: int) -> Iterator[list[Cells]]:
    n_done = 0
    for columns in pieces:
        yield columns
        n_done += columns[0].n_rows
        progress(step, n_done / n_rows)


class _Sample:
    """Each row draws a key, and the `n` lowest are kept, so the choice does not depend on the chunks."""

    def __init__(self, n: int, seed: int) -> None:
        if n < 1:
            raise InputError(f"A sample needs at least 1 row, not {n}.")
        # A child generator, or a column that was simulated from the same seed would be the keys themselves.
        self._rng = np.random.default_rng(seed).spawn(1)[0]
        self._n, self._n_seen, self._limit = n, 0, 1.0
        self._pieces: list[tuple[np.ndarray, np.ndarray, list[Cells]]] = []  # keys, positions and columns

    def add(self, columns: list[Cells]) -> None:
        keys = self._rng.random(columns[0].n_rows)
        self._pieces.append(self._below_limit(keys, self._n_seen + np.arange(len(keys)), columns))
        self._n_seen += len(keys)
        if sum(len(keys) for keys, _, _ in self._pieces) > 1.5 * self._n:
            self._trim()

    def _below_limit(
        self, keys: np.ndarray, positions: np.ndarray, columns: list[Cells]
    ) -> tuple[np.ndarray, np.ndarray, list[Cells]]:
        rows = np.flatnonzero(keys < self._limit)
        return keys[rows], positions[rows], [cells.excerpt(rows) for cells in columns]

    def _trim(self) -> None:
        keys = np.concatenate([keys for keys, _, _ in self._pieces])
        if len(keys) > self._n:
            self._limit = np.partition(keys, self._n)[self._n]
            for i, piece in enumerate(self._pieces):
                self._pieces[i] = self._below_limit(*piece)

    def table(self, whole: Table) -> Table:
        self._trim()
        _, positions, pieces = zip(*self._pieces, strict=True)
        return _some_rows(whole, map(stacked, zip(*pieces, strict=True)), np.concatenate(positions))
