"""Baskets as a 0/1 matrix, whatever they were read from."""

import warnings
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np
from scipy import sparse

from likely.errors import InputError


@dataclass(eq=False, repr=False)
class Baskets:
    """What `read_baskets` returns, and every function of baskets takes."""

    held: sparse.csr_array | np.ndarray  # (baskets, items) bool; dense only if the input was
    items: np.ndarray  # objects, one for each column
    layout: str  # "lines", "pairs" or "table"
    keys: np.ndarray | None = None  # what the input calls each basket
    notices: Sequence[str] = ()
    source: str | None = None  # the file's name
    columns: Sequence[str] = ()  # of pairs: those that name the basket, then the item's

    def __len__(self) -> int:
        return self.held.shape[0]

    @cached_property
    def matrix(self) -> sparse.csr_array:
        """(baskets, items) bool."""
        return _compressed(self.held) if isinstance(self.held, np.ndarray) else self.held

    def __repr__(self) -> str:
        return f"Baskets({len(self)} baskets, {len(self.items)} items, layout={self.layout!r})"


def warn_of(notices: Iterable[str]) -> None:
    """Tell the caller of the public function that calls this."""
    for notice in notices:
        warnings.warn(notice, stacklevel=3)


def objects(values: Collection[Any]) -> np.ndarray:
    """A 1-D array of the values, even if they are tuples."""
    return np.fromiter(values, object, len(values))


def incidence(rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> sparse.csr_array:
    """True at each (row, column), however often it is listed. A negative row or column is a blank."""
    filled = (rows >= 0) & (columns >= 0)
    places = rows[filled].astype(np.int32), columns[filled].astype(np.int32)
    return sparse.csr_array((np.ones(len(places[0]), bool), places), shape=shape)


def from_collections(baskets: Sequence[Collection[Any]]) -> Baskets:
    """Any hashable value is an item, except None and NaN, which pad short baskets."""
    entries = list(chain.from_iterable(baskets))
    try:
        code_of = dict.fromkeys(entries, -1)
    except TypeError as error:
        raise InputError(
            f"An item must be a name or a number ({error}). Give each basket as a flat list."
        ) from None
    items = _in_order(item for item in code_of if not _is_blank(item))
    code_of.update(zip(items, range(len(items)), strict=True))
    columns = np.fromiter(map(code_of.__getitem__, entries), np.int32, len(entries))
    rows = np.repeat(np.arange(len(baskets)), np.fromiter(map(len, baskets), int, len(baskets)))
    plain = [item.item() if isinstance(item, np.number | np.str_) else item for item in items]
    return Baskets(incidence(rows, columns, (len(baskets), len(items))), objects(plain), "lines")


def _is_blank(item: Any) -> bool:
    if isinstance(item, str):
        return not item
    return item is None or type(item).__name__ == "NAType" or item != item


def _in_order(items: Iterable[Any]) -> list[Any]:
    items = list(items)
    try:
        return sorted(items)
    except TypeError:
        return sorted(items, key=repr)


def from_amounts(amounts: Any, names: Sequence[Any] | None = None) -> Baskets:
    """A dense or sparse matrix with a row for each basket, which holds the items whose amounts are positive."""
    values = amounts.data if sparse.issparse(amounts) else amounts
    if values.dtype != bool and (values < 0).any():
        raise InputError("Negative values in data cannot be amounts of an item. Give 0 and 1, or quantities.")
    if sparse.issparse(amounts):
        held = sparse.csr_array(amounts > 0)
    else:
        held = amounts if amounts.dtype == bool else amounts > 0
    return Baskets(held, objects(range(held.shape[1]) if names is None else names), "table")


def _compressed(held: np.ndarray) -> sparse.csr_array:
    # A data frame keeps each column together, and the scan is fastest along memory.
    by_column = held.flags.f_contiguous
    lines = held.T if by_column else held
    places = np.flatnonzero(lines)
    starts = np.searchsorted(places, lines.shape[1] * np.arange(len(lines) + 1)).astype(np.int32)
    parts = np.ones(len(places), bool), (places % max(1, lines.shape[1])).astype(np.int32), starts
    return (sparse.csc_array if by_column else sparse.csr_array)(parts, shape=held.shape).tocsr()
