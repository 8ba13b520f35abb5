"""Baskets from a file or a table, in the layout that is named or that its first rows show."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from itertools import chain, islice
from typing import Any, NamedTuple

from likely.baskets._baskets import Baskets
from likely.baskets._columns import from_listed, from_marks, from_pairs
from likely.baskets._layout import (
    HEAD_ROWS,
    Rows,
    basket_names,
    guess_layout,
    has_numbered_header,
    is_number,
    is_numbered,
    item_names,
)
from likely.baskets._lines import from_lines, split_lines
from likely.errors import InputError
from likely.tables import RawTable, Table, name_key, read_table


class Wanted(NamedTuple):
    """What the user, or a fitted model, says about the input."""

    layout: str | None
    basket: Sequence[str] = ()
    item: str | None = None
    known: Collection[Any] = ()  # the model's items
    columns: Sequence[str] = ()  # those of the model's pairs

    def given_header(self, header: Sequence[str]) -> "Wanted":
        """A header like that of the model's training table settles the layout."""
        names = set(map(name_key, header))
        if self.layout != "lines" and self.columns and names >= set(map(name_key, self.columns)):
            return self._replace(layout="pairs", basket=self.columns[:-1], item=self.columns[-1])
        categories = {item.partition("=")[0] for item in self.known if isinstance(item, str) and "=" in item}
        return self._replace(layout="table") if not self.layout and categories & set(header) else self


def from_files(files: RawTable, wanted: Wanted) -> Baskets:
    name = files.name
    if not files.is_delimited:
        return replace(from_table(files.read(), wanted), source=name)
    rows, *others = (split_lines(text, name, files.sep) for text in files.texts())
    if not (head := list(islice(rows, HEAD_ROWS))):
        raise InputError(f"{name} is empty. Give a file with at least one basket.")
    parts = [chain(head, rows), *others]
    wanted = wanted.given_header(head[0])
    layout = wanted.layout or guess_layout(head, name, wanted.known)
    if layout == "lines":
        baskets = _from_text_lines([list(part) for part in parts])
    elif layout == "pairs" and not (wanted.basket or wanted.item) and _are_bare_pairs(head):
        baskets = from_bare_pairs(chain.from_iterable(parts), name)
    else:
        baskets = _from_columns(files.read(), layout, wanted)
    return replace(baskets, source=name)


def _from_text_lines(parts: list[list[list[str]]]) -> Baskets:
    headed = [len(rows) > 1 and has_numbered_header(rows) for rows in parts]
    baskets = from_lines([row for rows, skip in zip(parts, headed, strict=True) for row in rows[skip:]])
    if any(headed):
        baskets.notices = ["The first line numbers the columns, and was left out.", *baskets.notices]
    return baskets


def _are_bare_pairs(head: Rows) -> bool:
    """Whether rows of two cells have no header: the first has a number, or a value that occurs again."""
    first = head[0]
    if len(first) != 2 or basket_names(first) or item_names(first) or not all(map(str.strip, first)):
        return False
    again = any(cell == other for row in head[1:] for cell, other in zip(first, row, strict=False))
    return again or any(map(str.isdigit, first[0])) or is_number(first[1])


def from_bare_pairs(rows: Iterable[Sequence[Any]], name: str) -> Baskets:
    keys, items = [], []
    for number, row in enumerate(rows, 1):
        if len(row) != 2:
            raise InputError(
                f"Row {number} of {name} has {len(row)} values. Give a basket and an item in each."
            )
        key, item = row
        keys.append(key)
        items.append(item)
    return from_pairs(read_table({"basket": keys, "item": items}), (), None)


def _from_columns(table: Table, layout: str, wanted: Wanted) -> Baskets:
    if layout == "pairs":
        return from_pairs(table, wanted.basket, wanted.item)
    return from_marks(table, wanted.layout is None, wanted.known)


def from_table(table: Table, wanted: Wanted) -> Baskets:
    name = table.source or "The table"
    if not table.names or not len(table):
        raise InputError(f"{name} is empty. Give at least one basket.")
    if (
        len(table.names) == 1
        and item_names(table.names)
        and (listed := from_listed(table.cells(table.names[0])))
    ):
        return listed
    wanted = wanted.given_header(table.names)
    layout = wanted.layout or guess_layout([table.names, *_cells(table.take(slice(HEAD_ROWS)))], name)
    if layout != "lines":
        return _from_columns(table, layout, wanted)
    # Reading it as a table took a row for the header, and that row may have been a basket.
    if not is_numbered(table.names) and (table.source or not wanted.layout):
        raise InputError(
            f"The first row of {name} may be a basket or a header. Head the columns Item 1, Item 2 and so on, "
            "or give the baskets to `likely baskets` as CSV."
        )
    baskets = from_lines(_cells(table))
    baskets.notices = [*table.notices, *baskets.notices]
    return baskets


def _cells(table: Table) -> Rows:
    return list(zip(*(cells.words.strings().tolist() for cells in table.columns.values()), strict=True))
