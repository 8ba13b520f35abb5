"""Baskets from a table: a row for each item of a basket, or a column for each item."""

import re
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from likely.baskets._baskets import Baskets, from_collections, incidence, objects
from likely.baskets._layout import MARKS, ambiguous, basket_names, item_names
from likely.baskets._lines import from_cells, split_lines
from likely.errors import InputError, counted
from likely.tables import Table, levels_of, quoted

_LIST = re.compile(r"[\[({](.*)[\])}]", re.DOTALL)
_SEPARATOR = re.compile("[,;|]")
_SINGLE_QUOTED = re.compile(r"(?:^|(?<=, ))'([^'\"]*)'(?=,|$)")


def from_pairs(table: Table, basket: Sequence[str], item: str | None) -> Baskets:
    """Rows that agree in all the `basket` columns are one basket."""
    basket, item = _pair_columns(table, basket, item)
    codes = np.column_stack([table.codes(name) for name in basket])
    named = np.flatnonzero((codes >= 0).all(axis=1))
    joint = np.zeros(len(named), np.int64)
    for column in codes[named].T:
        _, first, joint = np.unique(
            joint * (column.max(initial=0) + 1) + column, return_index=True, return_inverse=True
        )
    rows = np.full(len(table), -1)
    rows[named] = np.argsort(np.argsort(first))[joint]  # baskets keep the order of the file
    first = named[np.sort(first)]
    items, columns = _distinct(table, item)
    baskets = Baskets(incidence(rows, columns, (len(first), len(items))), items, "pairs")
    if len(first) == len(named):
        baskets = from_listed(table.cells(item)[first]) or baskets
    keys = [table.cells(name)[first] for name in basket]
    baskets.keys = (
        keys[0] if len(keys) == 1 else objects([" ".join(map(str, key)) for key in zip(*keys, strict=True)])
    )
    notices = list(table.notices)
    if len(table.names) > len(basket) + 1:
        used = " and ".join(map(quoted, basket))
        notices.append(
            f"Baskets are named by {used} and items by {quoted(item)}. Other columns were not used."
        )
    if n_blank := np.count_nonzero((rows < 0) | (columns < 0)):
        notices.append(f"Left out {counted(int(n_blank), 'row')} with a blank basket or item.")
    baskets.notices, baskets.columns = notices, [*basket, item]
    return baskets


def _pair_columns(table: Table, basket: Sequence[str], item: str | None) -> tuple[list[str], str]:
    """The columns that were named, else those whose names say what they are, else what is left of two."""
    keys = [table.find(name, "basket column") for name in basket]
    items = [] if item is None else [table.find(item, "item column")]
    keys = keys or [name for name in basket_names(table.names) if name not in items]
    items = items or [name for name in item_names(table.names) if name not in keys]
    if len(table.names) == 2:
        keys = keys or [name for name in table.names if name not in items][:1]
        items = items or [name for name in table.names if name not in keys]
    if len(items) != 1 or not (basket or len(keys) == 1):
        raise InputError(
            f"It is unclear which columns of {table.source or 'the table'} name the basket and the item. Use "
            f"--basket COLUMN --item COLUMN, from {', '.join(map(quoted, table.names[:12]))}."
        )
    if items[0] in keys:
        raise InputError(f"{quoted(items[0])} cannot name both basket and item. Give --item another column.")
    return keys, items[0]


def _distinct(table: Table, name: str) -> tuple[np.ndarray, np.ndarray]:
    """A column's values in order, and each row's place among them. A data frame's numbers stay numbers."""
    cells = table.columns[name]
    if cells.given is None or not (cells.is_number or cells.given.dtype.kind in "iu"):
        levels, codes = levels_of(cells.words)
        return objects(levels), codes
    codes = table.codes(name)
    places, first = np.unique(codes, return_index=True)
    return objects(cells.given[first[places >= 0]].tolist()), codes


def from_listed(cells: np.ndarray) -> Baskets | None:
    """Cells that each list a basket's items, as a list or as text: `tea, milk` or `["tea", "milk"]`."""
    is_list = [isinstance(cell, list | tuple | set | frozenset | np.ndarray) for cell in cells]
    if any(is_list):
        return from_collections(
            [cell if listed else [cell] for cell, listed in zip(cells, is_list, strict=True)]
        )
    texts = [str(cell or "").replace("\n", " ").replace("\r", " ") for cell in cells]
    if sum(bool(_LIST.fullmatch(text) or _SEPARATOR.search(text)) for text in texts) <= len(texts) / 4:
        return None
    bare = [_SINGLE_QUOTED.sub(r'"\1"', m[1]) if (m := _LIST.fullmatch(text)) else text for text in texts]
    rows = split_lines(
        ["\n".join(text if text.strip(" ,;|") else "NA" for text in bare)], "the item column", None
    )
    return from_cells(lists) if len(lists := list(rows)) == len(texts) else None


def from_marks(table: Table, guessed: bool, known: Collection[Any]) -> Baskets:
    """A column for each item. Unless the layout was `guessed`, amounts and categories are taken too."""
    items: list[str] = []
    holders: list[np.ndarray] = []
    keys, notices = None, list(table.notices)
    # In a few new rows, a column of the training table may differ in every one, and still be no key.
    trained = {str(item).partition("=")[0] for item in known}
    for name in table.names:
        marked = _marked(table, name)
        if marked is None and keys is None and name not in trained and _is_key(table, name):
            keys = table.cells(name)
            notices.append(
                f"Column {quoted(name)} differs in every row, so it was taken to name the baskets."
            )
        elif marked is None and guessed and name not in trained:
            raise InputError(
                f"Column {quoted(name)} holds more than 0 and 1. {ambiguous(table.source or 'The table')}"
            )
        elif marked is None and not table.columns[name].is_number:
            levels, codes = levels_of(table.columns[name].words)
            items += [f"{name}={level}" for level in levels]
            holders += np.split(np.argsort(codes), np.cumsum(np.bincount(codes + 1))[:-1])[1:]
        else:
            items.append(name)
            holders.append(np.flatnonzero(_positive(table, name) if marked is None else marked))
    if not items:
        raise ambiguous(table.source or "The table")
    columns = np.repeat(np.arange(len(items)), list(map(len, holders)))
    matrix = incidence(np.concatenate(holders), columns, (len(table), len(items)))
    return Baskets(matrix, objects(items), "table", keys, notices)


def _marked(table: Table, name: str) -> np.ndarray | None:
    """Which rows say yes, if the column holds only such as 0, 1, yes, no, x and blanks."""
    cells = table.columns[name]
    if cells.values is not None and cells.is_number:
        return cells.values == 1 if np.isin(np.nan_to_num(cells.values), (0, 1)).all() else None
    levels, codes = levels_of(cells.words)
    if not all(level.casefold() in MARKS for level in levels):
        return None
    return np.array([*(MARKS[level.casefold()] for level in levels), False])[codes]


def _is_key(table: Table, name: str) -> bool:
    if name != table.names[0] and name.casefold() != "id" and not basket_names([name]):
        return False
    values = table.columns[name].values
    whole = values is None or not table.columns[name].is_number or (values == np.round(values)).all()
    return bool(whole) and len(np.unique(table.codes(name))) == len(table)


def _positive(table: Table, name: str) -> np.ndarray:
    amounts = table.numbers(name)
    if (amounts < 0).any():
        raise InputError(f"Column {quoted(name)} holds a negative amount. Give 0 and 1, or quantities.")
    return amounts > 0
