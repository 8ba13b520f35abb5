"""Text with one basket a line."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice

import numpy as np

from likely.baskets._baskets import Baskets, incidence, objects
from likely.baskets._layout import HEAD_ROWS, Rows, is_number
from likely.errors import InputError, counted
from likely.tables import MARKERS, Words, levels_of, quoted

_SEPARATORS = "\t;|,"
_SEP_LINE = re.compile(r'"?sep=([^\r\n])"?[,;\t]*(?=[\r\n])', re.IGNORECASE)
_FEWEST_TO_JUDGE = 5  # baskets, before a first column is taken for anything but items


def split_lines(pieces: Iterable[str], name: str, sep: str | None) -> Iterator[list[str]]:
    """The cells of each line that has any, in a text that comes in pieces."""
    pieces = iter(pieces)
    first = next(pieces, "")
    if declared := _SEP_LINE.match(first):
        sep, first = sep or declared[1], first[declared.end() :]
    yield from _rows(chain([first], pieces), name, sep or _separator(first))


def _whole_lines(pieces: Iterable[str]) -> Iterator[str]:
    held = ""
    for piece in pieces:
        *lines, held = io.StringIO(held + piece, newline="").readlines() or [""]
        yield from lines
    yield held.removesuffix("\x1a")


def _rows(pieces: Iterable[str], name: str, sep: str) -> Iterator[list[str]]:
    reader = csv.reader(_whole_lines(pieces), delimiter=sep, skipinitialspace=True, strict=True)
    line = 1
    try:
        for row in reader:
            if any(map(str.strip, row)):
                yield row
            line = reader.line_num + 1
    except csv.Error:
        raise InputError(
            f"Line {line} of {name} has a quote that is not closed at the end of its item, or too long an "
            'item. Within quotes, write " as "".'
        ) from None


def _separator(text: str) -> str:
    """The one that leaves the least text in distinct items: a wrong one makes nearly every line a new item."""
    head = text[:100_000]
    present = [sep for sep in _SEPARATORS if sep in head]
    if not present:
        return " " if all(map(is_number, head.split())) else ","

    def vocabulary(sep: str) -> float:
        cells: list[str] = []
        with suppress(InputError):  # the head may end inside quotes
            cells.extend(chain.from_iterable(islice(_rows([head], "", sep), HEAD_ROWS)))
        if not cells:  # it does not even end the first line's quotes
            return np.inf
        return sum(len(cell) + 1 for cell in set(cells)) / sum(len(cell) + 1 for cell in cells)

    return min(present, key=vocabulary)


def from_lines(rows: Rows) -> Baskets:
    """Rows of items, each perhaps after the basket's name or size. Spellings differing in case are one item."""
    n_comments = next((i for i, row in enumerate(rows) if not row[0].startswith("# ")), 0)
    rows, keys = rows[n_comments:], None
    notices = [f"Left out {counted(n_comments, 'comment line')} at the top."] if n_comments else []
    if len(rows) >= _FEWEST_TO_JUDGE and _starts_with_size(rows):
        rows = [row[1:] for row in rows]
        notices.append("The first column counts the items, and was left out.")
    elif len(rows) >= _FEWEST_TO_JUDGE and _starts_with_key(rows):
        keys, rows = objects([row[0].strip() for row in rows]), [row[1:] for row in rows]
        notices.append("The first column differs on every line, so it was taken to name the baskets.")
    baskets = from_cells(rows)
    baskets.keys, baskets.notices = keys, [*notices, *_doubts(baskets, rows)]
    return baskets


def from_cells(rows: Rows) -> Baskets:
    items, columns = levels_of(Words.of(list(chain.from_iterable(rows))))
    owners = np.repeat(np.arange(len(rows)), list(map(len, rows)))
    return Baskets(incidence(owners, columns, (len(rows), len(items))), objects(items), "lines")


def _starts_with_size(rows: Rows) -> bool:
    return all(row[0].strip() == str(sum(cell.strip() not in MARKERS for cell in row[1:])) for row in rows)


def _starts_with_key(rows: Rows) -> bool:
    firsts: set[str] = set()
    for row in rows:
        if row[0] in firsts or len(row) < 2 or not any(map(str.isdigit, row[0])):
            return False
        firsts.add(row[0])
    others = {cell for row in rows for cell in row[1:]}
    # Counting numbers name the baskets, even where the items are numbers too.
    return firsts.isdisjoint(others) or all(row[0] == str(i) for i, row in enumerate(rows, rows[0][0] != "0"))


def _doubts(baskets: Baskets, rows: Rows) -> Sequence[str]:
    """What suggests a header or a wrong separator, though either could be real items."""
    X, doubts = baskets.matrix, []
    counts = np.bincount(X.indices, minlength=X.shape[1])
    first = counts[X.indices[: X.indptr[1]]]
    if len(first) and (first == 1).all() and len(rows) >= _FEWEST_TO_JUDGE:
        doubts.append(
            f"The first line, {quoted(', '.join(filter(None, rows[0])))}, shares no item with the others, but was "
            "read as a basket. If it is a title or header, remove it."
        )
    for sep in _SEPARATORS:
        holding = [item for item in baskets.items if sep in item]
        if 2 * len(holding) > len(baskets.items):
            doubts.append(
                f"Most items hold {sep!r}, as in {quoted(holding[0])}. If it separates items, use --sep."
            )
    return doubts
