"""The one reader: the rows of some sources as tidy grids with the same columns, whether kept or streamed."""

import copy
import os
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, partial
from itertools import count, islice
from typing import Any, NamedTuple, TypeVar

import numpy as np

from likely.compute import is_dask, n_threads, parallel_map, progress
from likely.errors import InputError
from likely.tables._cells import Cells, from_text, from_words, stacked
from likely.tables._conventions import Conventions
from likely.tables._dask_frame import DaskFrame
from likely.tables._foot import FOOT_ROWS, without_foot
from likely.tables._frames import read_array, read_frame
from likely.tables._header import Grid
from likely.tables._limits import check_grid, max_cells
from likely.tables._open import Settings, open_path
from likely.tables._sources import InMemory, Piece, ReadAgain, Source, Span
from likely.tables._table import Table, name_key, unique_names
from likely.tables._tidy import with_rows, without_clutter
from likely.tables._words import Words, quoted

T = TypeVar("T")
Key = tuple[str, int]  # a name in a header, and how often it came before
_MOST_AT_ONCE = 8  # pieces, so that memory does not grow with the number of cores


def in_batches(reads: Iterable[Callable[[], T]]) -> Iterator[T]:
    """Each result in order. A few are made side by side, and none while the caller is at work."""
    reads = iter(reads)
    while batch := list(islice(reads, min(n_threads(), _MOST_AT_ONCE))):
        yield from parallel_map(lambda read: read(), batch)


def retrying(work: Callable[[], T]) -> T:
    while True:
        try:
            return work()
        except ReadAgain:
            continue


class Run(NamedTuple):
    """Rows that have been counted, and can be read again by themselves."""

    source: Source
    keys: list[Key]  # the source's columns
    places: list[int]  # among them, of the table's columns
    n_rows: int


def read_runs(runs: Iterable[Run]) -> Iterator[list[Cells]]:
    def read(number: int, run: Run, piece: Piece) -> tuple[int, Run, Grid]:
        return number, run, _tidy(piece.read(), run.keys, run.source.is_untidy)

    n_read: Counter[int] = Counter()
    reads = (partial(read, i, run, piece) for i, run in enumerate(runs) for piece in run.source.pieces())
    for number, run, grid in in_batches(reads):
        if (n_left := run.n_rows - n_read[number]) < grid.n_rows:
            grid = with_rows(grid, np.arange(n_left))
        n_read[number] += grid.n_rows
        if grid.n_rows:
            yield _columns(grid, run.source, run.places)


def _columns(grid: Grid, source: Source, places: list[int]) -> list[Cells]:
    """The table's columns, from among the source's own and then those of its partition."""
    everywhere = np.zeros(grid.n_rows, np.intp)
    columns = grid.columns + [from_text(value).take(everywhere) for value in source.partition.values()]
    return [columns[place] for place in places]


def _keys(header: list[str]) -> list[Key]:
    if len(set(header)) == len(header):
        return [(name, 0) for name in header]
    counters: dict[str, Iterator[int]] = defaultdict(count)
    return [(name, next(counters[name])) for name in header]


def _tidy(grid: Grid, keys: list[Key], is_untidy: bool) -> Grid:
    """With just these columns, blank where it has none, and without clutter."""
    if len(grid.header) == 1:  # blank lines are gone, and "" is how a program writes a blank in a lone column
        is_untidy = False
    if grid.header != (header := [name for name, _ in keys]):
        by_key = dict(zip(_keys(grid.header), grid.columns, strict=False))
        blank = Words([""] * bool(grid.n_rows), np.zeros(grid.n_rows, np.int32))
        grid = grid._replace(header=header, columns=[by_key.get(key) or from_words(blank) for key in keys])
    return without_clutter(grid) if is_untidy and keys else grid


def _parse(piece: Piece) -> tuple[Grid, Span, float]:
    return piece.read(), piece.span, piece.done


class _Part:
    """One source. With `keep`, each piece is parsed once and stays in memory."""

    def __init__(self, source: Source, keep: bool) -> None:
        self.source, self.keep = source, keep
        self.kept: list[tuple[Grid, Span, float]] | None = None
        self.counts: list[tuple[Span, int]] = []  # the rows in each piece, as of the last pass
        self.last = Grid([], [])  # the last piece, without its rows

    def parsed(self) -> Iterator[tuple[Grid, Span, float]]:
        if self.kept is not None:
            yield from self.kept
            return
        kept = []
        for parsed in in_batches(partial(_parse, piece) for piece in self.source.pieces()):
            kept += [parsed] * self.keep
            yield parsed
        self.kept = kept if self.keep else None

    @cached_property
    def keys(self) -> list[Key]:
        """Without unnamed empty columns. Finding those, or all the names in JSON, can take a pass."""
        known = self.source.header
        if known is not None and (all(map(str.strip, known)) or not self.source.is_untidy):
            return _keys(known)
        wanted: dict[Key, bool] = {}
        n_rows = 0
        for grid, (_, end), _ in self.parsed():
            for key, cells in zip(_keys(grid.header), grid.columns, strict=False):
                is_clutter = self.source.is_untidy and not key[0].strip() and cells.empty().all()
                wanted[key] = wanted.get(key) or not is_clutter
            n_rows += grid.n_rows
            if not self.source.is_untidy:  # in JSON, absent cells take no room
                check_grid(n_rows, len(wanted), max_cells(end), str(self.source.name))
            if known is not None and all(wanted.values()) and not self.keep:
                break
        return [key for key, is_wanted in wanted.items() if is_wanted]

    def grids(self) -> Iterator[tuple[Grid, float]]:
        """The tidy rows, with the share that is done. A piece is held back until it is known not to be the last."""
        self.counts = []
        held, span = None, (0, 0)
        for grid, (start, end), done in self.parsed():
            grid = _tidy(grid, self.keys, self.source.is_untidy)
            if held is None:
                held, span = grid, (start, end)
            elif self.source.is_untidy and min(grid.n_rows, held.n_rows) < FOOT_ROWS:
                columns = [stacked(pair) for pair in zip(held.columns, grid.columns, strict=True)]
                held, span = held._replace(columns=columns), (span[0], end)
            else:
                self.counts.append((span, held.n_rows))
                yield held, done
                held, span = grid, (start, end)
        if held is not None:
            held = without_foot(held, self._counted_grids) if self.source.is_untidy and self.keys else held
            self.counts.append((span, held.n_rows))
            self.last = held._replace(columns=[])
            yield held, 1.0

    def _counted_grids(self) -> Iterator[Grid]:
        n_left = sum(n_rows for _, n_rows in self.counts)
        for grid, _, _ in self.parsed() if n_left else []:
            yield (grid := _tidy(grid, self.keys, True))
            if (n_left := n_left - grid.n_rows) <= 0:
                return

    def runs(self, places: list[int]) -> list[Run]:
        if not self.source.is_seekable:
            return [Run(self.source, self.keys, places, sum(n_rows for _, n_rows in self.counts))]
        return [Run(self.source.within(span), self.keys, places, n_rows) for span, n_rows in self.counts]


class Reader:
    """Any input of `read_table`. With `keep`, what is parsed stays in memory, so that nothing is parsed twice."""

    def __init__(self, source: Any, settings: Settings, *, keep: bool, piece_rows: int | None = None) -> None:
        self.settings, self.name, self.named = settings.checked(), None, True
        self.is_file = isinstance(source, str | os.PathLike)
        self.is_distributed = is_dask(source) and hasattr(source, "columns")
        if self.is_file:
            sources, self.name = open_path(os.fsdecode(source), self.settings)
        elif self.is_distributed:
            sources = [DaskFrame(source)]
        else:
            grid = self._grid_of(source)
            sources = [InMemory(grid, self.name)]
        for opened in sources:
            opened.piece_rows = piece_rows
        self.piece_rows = piece_rows
        self.parts = [_Part(opened, keep) for opened in sources]

    def _grid_of(self, source: Any) -> Grid:
        if isinstance(source, Table):
            conventions, self.name, self.named = source.conventions, source.source, source.named
            self.settings = self.settings._replace(decimal=conventions.decimal, dates=conventions.dates)
            return Grid(source.names, list(source.columns.values()), conventions.sep, source.notices)
        if frame := read_frame(source):
            return frame
        grid = read_array(source)
        self.named = grid.header[:1] != ["x0"]
        return grid

    @cached_property
    def _filled(self) -> list[_Part]:
        """The parts that have columns. Programs that write many often leave some empty."""
        parts = retrying(lambda: [part for part in self.parts if part.keys or not self.is_file])
        if not parts:
            raise InputError(f"{self.name} is empty. Give a table with a header and at least one row.")
        return parts

    @cached_property
    def _header(self) -> tuple[list[str], dict[str, str]]:
        return _names(self._filled[0])

    @property
    def names(self) -> list[str]:
        return self._header[0]

    @cached_property
    def _places(self) -> list[list[int]]:
        first, *others = self._filled
        return [list(range(len(self.names))), *(_places_in(part, first) for part in others)]

    def first_pass(self) -> Iterator[list[Cells]]:
        """The columns, a piece at a time. It raises `ReadAgain` where it finds that it misread the format."""
        n_rows = n_pieces = 0
        for number, (part, places) in enumerate(zip(self._filled, self._places, strict=True)):
            for grid, done in part.grids():
                n_rows, n_pieces = n_rows + grid.n_rows, n_pieces + 1
                yield _columns(grid, part.source, places)
                if n_pieces > 1:
                    progress(f"Reading {self.name}", (number + done) / len(self._filled))
        if self.is_file and not n_rows:
            raise InputError(f"{self.name} has a header but no rows. Give a table with at least one row.")

    def glance(self) -> tuple[Grid, float, int]:
        """The first piece of the largest source, the rows in all if the rest is like it, and its bytes of text."""
        part = max(self.parts, key=lambda part: part.source.n_bytes)
        grid, (start, end), done = parsed = _parse(next(part.source.pieces()))
        if done == 1:
            part.kept = [parsed]
        share = done * max(1, part.source.n_bytes) / max(1, sum(part.source.n_bytes for part in self.parts))
        return grid, grid.n_rows / (share or 1), end - start if grid.sep else 0

    def keeping(self) -> "Reader":
        """Another reader of the same open sources, which keeps what it parses."""
        reader = copy.copy(self)
        vars(reader).pop("_filled", None)
        reader.parts = [_Part(copy.copy(part.source), keep=True) for part in self.parts]
        for new, old in zip(reader.parts, self.parts, strict=True):
            new.kept, new.source.piece_rows = old.kept, None
        return reader

    def runs(self) -> list[Run]:
        """After the first pass, all the rows in the smallest runs that can be read by themselves."""
        pairs = zip(self._filled, self._places, strict=True)
        return [run for part, places in pairs for run in part.runs(places) if run.n_rows]

    def table(self, columns: list[Cells], n_rows: int) -> Table:
        """After the first pass, these as the table's columns, and as the evidence of how it is written."""
        lasts = [part.last for part in self._filled]
        seps = [last.sep for last in lasts if last.sep]
        sep = ";" if ";" in seps else min(seps, default=None)
        conventions = Conventions(dict.fromkeys(columns), sep, self.settings.decimal, self.settings.dates)
        notices = list(dict.fromkeys(notice for last in lasts for notice in last.notices))
        by_name = dict(zip(self.names, columns, strict=True))
        return Table(by_name, n_rows, conventions, self.name, self.named, self._header[1], notices)

    def whole(self) -> Table:
        pieces = retrying(lambda: list(self.first_pass()))
        columns = pieces[0] if len(pieces) == 1 else list(map(stacked, zip(*pieces, strict=True)))
        return self.table(columns, columns[0].n_rows if columns else 0)


def _names(part: _Part) -> tuple[list[str], dict[str, str]]:
    own = [name for name, _ in part.keys]
    part.source.partition = {name: value for name, value in part.source.partition.items() if name not in own}
    return unique_names([*own, *part.source.partition])


def _places_in(part: _Part, first: _Part) -> list[int]:
    """Where a part has each of the first part's columns."""
    names, own = _names(first)[0], _names(part)[0]
    if len({name_key(name) for name in names}) == len(names) and set(names) != set(own):
        spelling = {name_key(name): name for name in names}
        own = [spelling.get(name_key(name), name) for name in own]
    place = {name: j for j, name in enumerate(own)}
    lacking, extra = [name for name in names if name not in place], Counter(own) - Counter(names)
    if lacking or extra:
        difference = (
            f"has no column {quoted(lacking[0])}" if lacking else f"has a column {quoted(next(iter(extra)))}"
        )
        raise InputError(
            f"{part.source.name} {difference}, unlike {first.source.name}. Give parts with the same columns, or "
            "name them with a narrower pattern."
        )
    return [place[name] for name in names]
