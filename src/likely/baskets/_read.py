"""`read_baskets`: any source, in any of the three layouts, to `Baskets`."""

import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

import narwhals as nw
import numpy as np
from scipy import sparse

from likely.baskets._baskets import Baskets, from_amounts, from_collections, objects
from likely.baskets._columns import from_listed, from_marks, from_pairs
from likely.baskets._layout import (
    HEAD_ROWS,
    LAYOUTS,
    Rows,
    ambiguous,
    basket_names,
    guess_layout,
    has_numbered_header,
    is_number,
    is_numbered,
    item_names,
)
from likely.baskets._lines import from_lines, split_lines
from likely.errors import InputError
from likely.tables import Table, read_table, table_files
from likely.tables._bytes import File
from likely.tables._open import _WORKBOOK_STARTS, Settings
from likely.tables._table import name_key

_JSON = re.compile(r'\ufeff?\s*+(\[\s*+)?\{\s*+"')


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


def read_baskets(
    source: Any,
    *,
    layout: str | None = None,
    basket: str | Sequence[str] | None = None,
    item: str | None = None,
    sheet: str | int | None = None,
    encoding: str | None = None,
    sep: str | None = None,
) -> Baskets:
    """Read baskets in any layout, or say that the layout is in doubt and which setting settles it.

    Parameters
    ----------
    source : path, list of baskets, dict of baskets, data frame, array or sparse matrix
    layout : {"lines", "pairs", "table"}, optional
        A row is one basket's items; or a basket and one item; or a basket, with a column for each item.
    basket, item : str, optional
        The columns of "pairs". Several columns, such as customer and date, may name a basket together.
    sheet, encoding, sep
        As for `read_table`.

    Examples
    --------
    >>> read_baskets({"order": [1, 1, 2], "product": ["tea", "milk", "tea"]})
    Baskets(2 baskets, 2 items, layout='pairs')
    """
    keys = [] if basket is None else [basket] if isinstance(basket, str) else list(basket)
    if keys or item is not None:
        if layout not in (None, "pairs"):
            raise InputError(f"--basket and --item are for --layout pairs, not {layout!r}. Leave one out.")
        layout = "pairs"
    return read_as(source, Wanted(layout, keys, item), sheet, encoding, sep)


def unsaid(source: Any, baskets: Baskets) -> Sequence[str]:
    """The notices from reading `source`, unless the caller did the reading and so has them."""
    return () if baskets is source else baskets.notices


def read_as(
    source: Any,
    wanted: Wanted,
    sheet: str | int | None = None,
    encoding: str | None = None,
    sep: str | None = None,
) -> Baskets:
    if wanted.layout not in (None, *LAYOUTS):
        raise InputError(f"--layout must be lines, pairs or table, not {wanted.layout!r}.")
    if isinstance(source, Baskets):
        return source
    if isinstance(source, str | os.PathLike):
        return _from_path(os.fsdecode(source), wanted, Settings(sheet, encoding, sep, None, None).checked())
    if sparse.issparse(source):
        return from_amounts(source.tocsr())
    if isinstance(source, np.ndarray) and source.ndim == 2:
        return _from_array(source, wanted)
    if isinstance(source, Mapping):
        return _from_mapping(source, wanted)
    if isinstance(source, Table) or hasattr(source, "columns"):
        return _from_number_frame(source, wanted) or _from_table(read_table(source), wanted)
    if not isinstance(source, Iterable):
        raise InputError(
            f"Cannot read baskets from a {type(source).__name__}. Give a file, table or list of lists."
        )
    return _from_lists(source.to_pylist() if hasattr(source, "to_pylist") else list(source), wanted)


def _from_path(path: str, wanted: Wanted, settings: Settings) -> Baskets:
    """A file, a pipe, or the parts that a folder or a pattern stands for."""
    name = "standard input" if path == "-" else Path(path).name or path
    files = [File(str(part), name, settings.encoding) for part in table_files(path) or [path]]

    def as_table() -> Table:
        # The file has a copy of a pipe, which cannot be read again.
        table = read_table(files[0].path if len(files) == 1 else path, **settings._asdict())
        table.source = name
        return table

    def rows_of(file: File) -> Iterator[list[str]]:
        text = b"".join(piece for piece, _ in file.text()).decode("utf-8-sig")
        return split_lines(text.removesuffix("\x1a"), name, settings.sep)

    if not _is_delimited(files[0]):
        return replace(_from_table(as_table(), wanted), source=name)
    rows = rows_of(files[0])
    if not (head := list(islice(rows, HEAD_ROWS))):
        raise InputError(f"{name} is empty. Give a file with at least one basket.")
    parts = chain([chain(head, rows)], map(rows_of, files[1:]))
    wanted = wanted.given_header(head[0])
    layout = wanted.layout or guess_layout(head, name, wanted.known)
    if layout == "lines":
        baskets = _from_text_lines([list(part) for part in parts])
    elif layout == "pairs" and not (wanted.basket or wanted.item) and _are_bare_pairs(head):
        baskets = _from_bare_pairs(chain.from_iterable(parts), name)
    else:
        baskets = _from_columns(as_table(), layout, wanted)
    return replace(baskets, source=name)


def _is_delimited(file: File) -> bool:
    start, _ = next(file.pieces(1000), (b"", 1))
    if start.startswith(_WORKBOOK_STARTS) or (start.startswith(b"PAR1") and b"\0" in start):
        return False
    return not _JSON.match(start.replace(b"\0", b"").decode(errors="ignore"))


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


def _from_bare_pairs(rows: Iterable[Sequence[Any]], name: str) -> Baskets:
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


def _from_table(table: Table, wanted: Wanted) -> Baskets:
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


def _from_number_frame(source: Any, wanted: Wanted) -> Baskets | None:
    """A frame of booleans, or of 0 and 1, without the cost of reading it column by column."""
    if isinstance(source, Table) or wanted.layout not in (None, "table"):
        return None
    if hasattr(source, "sparse"):  # pandas has this only where every column is sparse
        values = sparse.csr_array(source.sparse.to_coo())
        return from_amounts(values, list(source.columns)) if _all_marks(values.data) else None
    frame = source if hasattr(source, "iloc") else nw.from_native(source, pass_through=True)
    if not hasattr(frame, "to_numpy") or len(set(frame.columns)) < len(frame.columns):
        return None
    if not _all_marks(frame.head(1).to_numpy()) or not _all_marks(values := frame.to_numpy()):
        return None
    return from_amounts(values, list(frame.columns))


def _all_marks(values: np.ndarray) -> bool:
    kind = values.dtype.kind
    return kind == "b" or (kind in "iuf" and bool(((values == 0) | (values == 1) | (values != values)).all()))


def _from_array(array: np.ndarray, wanted: Wanted) -> Baskets:
    if array.dtype.kind not in "biuf" or wanted.layout in ("lines", "pairs"):
        return _from_lists(list(map(tuple, array.tolist())), wanted)
    if wanted.layout is None and not _all_marks(array):
        raise ambiguous("An array with more than 0 and 1 in it")
    return from_amounts(np.asarray(array))


def _from_mapping(source: Mapping[Any, Any], wanted: Wanted) -> Baskets:
    """Either each basket by its name, or a table's columns."""
    lists = _collections(list(source.values()))
    names = list(map(str, source))
    wanted = wanted.given_header(names)
    even = len(set(map(len, lists))) == 1 and not isinstance(lists[0], set | frozenset)
    if wanted.layout in ("pairs", "table") or (
        wanted.layout is None and even and ((basket_names(names) and item_names(names)) or _are_marks(lists))
    ):
        return _from_table(read_table(source), wanted)
    if wanted.layout is None and even and any(len(set(values)) < len(values) for values in lists):
        raise ambiguous("This dict")
    baskets = from_collections(lists)
    baskets.keys = objects(list(source))
    return baskets


def _from_lists(rows: list[Any], wanted: Wanted) -> Baskets:
    rows = _collections(rows)
    if wanted.layout == "lines" or not rows or isinstance(rows[0], set | frozenset):
        return from_collections(rows)
    if wanted.layout == "pairs":
        return _from_bare_pairs(rows, "the list")
    even = len(set(map(len, rows))) == 1
    if wanted.layout == "table" or (even and _are_marks(rows)):
        if not even or (array := np.array(rows)).dtype.kind not in "biuf":
            raise InputError(
                "A table of items needs rows of equal length, of 0 and 1. Or use layout='lines'."
            )
        return from_amounts(array)
    baskets = from_collections(rows)
    if (
        even
        and len(rows[0]) == 2
        and _may_be_pairs(rows)
        and not all(i in wanted.known for i in baskets.items)
    ):
        raise ambiguous("A list of pairs")
    return baskets


def _collections(rows: list[Any]) -> list[Any]:
    kinds = set(map(type, rows))
    for kind in kinds:
        if issubclass(kind, str | bytes | Mapping) or not issubclass(kind, Iterable):
            raise InputError(
                f"Each basket must be a list or set of items, but one is a {kind.__name__}. "
                "Write a single basket as [['tea', 'milk']]."
            )
    return rows if kinds <= {list, tuple, set, frozenset} else list(map(list, rows))


def _are_marks(rows: list[Any]) -> bool:
    """Whether the rows are of 0 and 1, and cannot be baskets of the items 0 and 1, as they repeat one."""
    marks = all(
        isinstance(cell, int | float | np.number | np.bool_) and cell in (0, 1) for cell in chain(*rows)
    )
    return marks and any(len(set(row)) < len(row) for row in rows)


def _may_be_pairs(rows: list[Any]) -> bool:
    """Whether rows of two could be (basket, item): the firsts repeat, and whole rows seldom do."""
    firsts = {row[0] for row in rows}
    like_records = isinstance(rows[0], tuple) or not isinstance(rows[0][0], type(rows[0][1]))
    return like_records and len(firsts) < len(rows) < 2 * len(set(map(tuple, rows)))
