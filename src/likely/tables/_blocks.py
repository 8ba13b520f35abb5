"""Reads the rows of a large, regular CSV file with DuckDB, a block of whole rows at a time."""

import re
from collections.abc import Iterator
from functools import partial
from itertools import islice

import numpy as np

from likely.compute import parallel_map
from likely.tables._cells import EXACT_WHOLE, Cells, from_words, plain_numbers
from likely.tables._duck import literal, pattern_for, sandbox
from likely.tables._words import MARKERS, Words

_BLOCK_BYTES, _COLUMN_BYTES = 12 << 20, 100_000
_LINE_END = re.compile(rb"\r\n?|\n")
_MARKER_LIST = ", ".join(map(literal, sorted(MARKERS)))


def read_blocks(data: bytes, lines_above: int, sep: str, sample: list[list[str]]) -> list[Cells] | None:
    """The columns, or None if the rows are not all regular.

    The sample only says which columns to try as plain numbers. Every cell is checked, and a column with
    one cell that is anything else is read again as words.
    """
    import duckdb

    start = max((match.end() for match in islice(_LINE_END.finditer(data), lines_above)), default=0)
    width = len(sample[0])
    scan = _Scan(data, list(_blocks(data, start, max(_BLOCK_BYTES, width * _COLUMN_BYTES))), sep, width)
    sampled = ["\0".join(column) for column in zip(*sample, strict=True)]
    tried = {j: "." in sampled[j] for j in range(width) if plain_numbers(sampled[j]) is not None}
    try:
        numbers, words = scan.read(tried, [j for j in range(width) if j not in tried])
        if failed := [j for j in tried if (np.abs(numbers[j]) >= EXACT_WHOLE).any()]:
            words |= scan.read({}, failed)[1]
    except duckdb.InvalidInputException:
        return None
    return [
        from_words(words[j]) if j in words else Cells(len(numbers[j]), numbers[j], partial(scan.words, j))
        for j in range(width)
    ]


def _blocks(data: bytes, start: int, size: int) -> Iterator[slice]:
    """Spans that end at a line break outside quotes."""
    while start < len(data):
        end = data.find(b"\n", start + size) + 1 or len(data)
        n_quotes = data.count(b'"', start, end) if data.find(b'"', start, end) >= 0 else 0
        while n_quotes % 2 and end < len(data):
            later = data.find(b"\n", end) + 1 or len(data)
            n_quotes += data.count(b'"', end, later)
            end = later
        yield slice(start, end)
        start = end


class _Scan:
    """Holds the file's bytes, which are the smallest form of its number columns as they were written."""

    def __init__(self, data: bytes, blocks: list[slice], sep: str, width: int) -> None:
        self.data, self.blocks, self.sep, self.width = data, blocks, sep, width

    def words(self, column: int) -> Words:
        return self.read({}, [column])[1][column]

    def read(
        self, numbers: dict[int, bool], words: list[int]
    ) -> tuple[dict[int, np.ndarray], dict[int, Words]]:
        """`numbers` says of each such column whether it is known to use a decimal point."""
        parts = parallel_map(partial(self._read_block, numbers, words), self.blocks)
        return (
            {j: np.concatenate([part[0].pop(j) for part in parts]) for j in numbers},
            {j: Words.joined([part[1].pop(j) for part in parts]) for j in words},
        )

    def _read_block(
        self, numbers: dict[int, bool], words: list[int], block: slice
    ) -> tuple[dict[int, np.ndarray], dict[int, Words]]:
        wanted = [f"{_number_sql(f'c{j}', has_point)} AS c{j}" for j, has_point in numbers.items()]
        wanted += [f"coalesce(c{j}, '') AS c{j}" for j in words]
        types = ", ".join(f"c{j}: 'VARCHAR'" for j in range(self.width))
        with sandbox(memoryview(self.data)[block]) as (connection, path):
            connection.execute(
                "PRAGMA disable_optimizer"
            )  # it has nothing to find, and is slow on many columns
            fetched = connection.execute(
                f"SELECT {', '.join(wanted)} FROM read_csv({pattern_for(path)}, columns = {{{types}}}, "
                f"delim = {literal(self.sep)}, quote = '\"', escape = '\"', header = false, auto_detect = false, "
                "strict_mode = true, compression = 'none', hive_partitioning = false)"
            ).fetchnumpy()
        return {j: fetched[f"c{j}"] for j in numbers}, {
            j: Words.of(fetched.pop(f"c{j}").tolist()) for j in words
        }


def _number_sql(cell: str, has_point: bool) -> str:
    """NaN for a blank, and infinity for a cell that is not a plain number: DuckDB would cast 007 and 1_0."""
    doubtful = f"contains({cell}, '_')"
    if not has_point:
        doubtful += f" OR ({cell} >= '00' AND {cell} < '0:')"
        doubtful += f" OR (contains({cell}, '.') AND regexp_matches({cell}, '[1-9][0-9]*[.][0-9]{{3}} *$'))"
    blank = f"{cell} IS NULL OR list_contains([{_MARKER_LIST}], trim({cell}))"
    unread = f"CASE WHEN {blank} THEN 'nan'::DOUBLE ELSE 'inf'::DOUBLE END"
    return f"CASE WHEN {doubtful} THEN 'inf'::DOUBLE ELSE coalesce(try_cast({cell} AS DOUBLE), {unread}) END"
