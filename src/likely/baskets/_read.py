"""`read_baskets`: any source, in any of the three layouts, to `Baskets`."""

import os
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from typing import Any

import narwhals as nw
import numpy as np
from narwhals.dependencies import is_pandas_dataframe
from scipy import sparse

from likely.baskets._baskets import Baskets, from_amounts, from_collections, objects
from likely.baskets._files import Wanted, from_bare_pairs, from_files, from_table
from likely.baskets._layout import LAYOUTS, ambiguous, basket_names, item_names
from likely.errors import InputError
from likely.tables import RawTable, Table, read_table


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
        return from_files(RawTable(os.fsdecode(source), sheet, encoding, sep), wanted)
    if sparse.issparse(source):
        return from_amounts(source.tocsr())
    if isinstance(source, np.ndarray) and source.ndim == 2:
        return _from_array(source, wanted)
    if isinstance(source, Mapping):
        return _from_mapping(source, wanted)
    if isinstance(source, Table) or hasattr(source, "columns"):
        return _from_number_frame(source, wanted) or from_table(read_table(source), wanted)
    if not isinstance(source, Iterable):
        raise InputError(
            f"Cannot read baskets from a {type(source).__name__}. Give a file, table or list of lists."
        )
    return _from_lists(source.to_pylist() if hasattr(source, "to_pylist") else list(source), wanted)


def _from_number_frame(source: Any, wanted: Wanted) -> Baskets | None:
    """A frame of booleans, or of 0 and 1, without the cost of reading it column by column."""
    if isinstance(source, Table) or wanted.layout not in (None, "table"):
        return None
    if is_pandas_dataframe(source):
        import pandas as pd

        frame, names, dtypes = source, source.columns.tolist(), set(source.dtypes.tolist())
        if dtypes and all(isinstance(dtype, pd.SparseDtype) for dtype in dtypes):
            values = sparse.csr_array(source.sparse.to_coo())
            return from_amounts(values, names) if _all_marks(values.data) else None
    elif isinstance(frame := nw.from_native(source, pass_through=True), nw.DataFrame):
        names, dtypes = frame.columns, set()
    else:
        return None
    # Converting a long frame of text would be slow, so its first row is tried first.
    if len(set(names)) < len(names) or not (
        dtypes == {np.dtype(bool)} or _all_marks(frame.head(1).to_numpy())
    ):
        return None
    return from_amounts(values, names) if _all_marks(values := frame.to_numpy()) else None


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
        return from_table(read_table(source), wanted)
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
        return from_bare_pairs(rows, "the list")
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
