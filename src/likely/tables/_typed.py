"""The cells of a source that has types of its own: arrays, data frames, Parquet, JSON and workbooks."""

import re
from collections.abc import Sequence
from contextlib import suppress
from decimal import Decimal
from functools import partial
from typing import Any

import numpy as np

from likely.tables._cells import EXACT_WHOLE, Cells, array_words, from_words, spell
from likely.tables._words import MARKERS, Words

_NUMBER_TYPES = (int, float, Decimal, np.integer, np.floating)
_IN_DOUBT = re.compile(r"-?[1-9][0-9]{0,2}\.[0-9]{3}")


def from_array(array: np.ndarray) -> Cells:
    kind, values = array.dtype.kind, None
    if kind in "OUST":
        cells = from_objects(array.tolist())
        cells.given = array
        return cells
    if kind == "f" or (
        kind in "iu" and (not array.size or max(-int(array.min()), array.max()) < EXACT_WHOLE)
    ):
        values = array.astype(float, copy=False)
    elif kind == "M":
        values = array.astype("datetime64[us]")
    elif kind == "m":
        values = array / np.timedelta64(1, "s")
    return Cells(len(array), values, partial(array_words, array), array)


def from_block(block: np.ndarray) -> list[Cells]:
    """As `from_array` of each row, but in one step where all are numbers."""
    whole = (
        from_array(block.ravel()) if block.dtype.kind in "fiu" and not np.ma.isMaskedArray(block) else None
    )
    if whole is None or whole.values is None:
        return list(map(from_masked, block))
    given = list(block)
    values = given if block.dtype == float else whole.values.reshape(block.shape)
    return list(map(_Numbers, values, given))


class _Numbers(Cells):
    """Made for each column of a wide frame whenever it is predicted, so as cheap to make as can be."""

    def __init__(self, values: np.ndarray, given: np.ndarray) -> None:
        self.n_rows, self.values, self.given = len(given), values, given

    def _spell(self) -> Words:
        return array_words(np.asarray(self.given))


def from_masked(array: np.ndarray) -> Cells:
    """As `from_array`, with masked cells blank."""
    data, mask = np.ma.getdata(array), np.ma.getmask(array)
    if not mask.any():
        return from_array(data)
    if data.dtype.kind in "fMm":
        return from_array(
            np.where(mask, np.array("nan" if data.dtype.kind == "f" else "NaT", data.dtype), data)
        )
    given = np.where(mask, np.array(None), data.astype(object))
    values = from_array(np.where(mask, 0, data)).values if data.dtype.kind in "iu" else None
    if values is None:
        return from_array(given)
    values[mask] = np.nan
    return Cells(len(values), values, partial(array_words, values), given)


def from_objects(items: Sequence[Any]) -> Cells:
    """A column of Python values of any types, with None or NaN for blanks."""
    types = set(map(type, items))
    if types <= {str}:
        return from_words(Words.of(items))
    if types <= {str, type(None)}:
        return from_words(Words.of([item or "" for item in items]))
    if types <= {float, int, type(None)}:
        with suppress(OverflowError):
            values = np.array(items, float)
            if int not in types or not (np.abs(values) >= EXACT_WHOLE).any():
                return Cells(len(items), values, partial(_object_words, items))
    numbers = [item if _is_number(item) else np.nan for item in items if _is_number(item) or _is_blank(item)]
    if len(numbers) == len(items):
        return Cells(len(items), np.array(numbers, float), partial(_object_words, items))
    return from_words(Words.of([_spell_clearly(item) for item in items]))


def _spell_clearly(item: Any) -> str:
    """Among text, the number 1.234 must not be taken for over a thousand."""
    word = spell(item)
    return f"{word}0" if isinstance(item, float) and _IN_DOUBT.fullmatch(word) else word


def _object_words(items: Sequence[Any]) -> Words:
    return Words.of(list(map(spell, items)))


def _is_number(item: Any) -> bool:
    if isinstance(item, int | np.integer):
        return not isinstance(item, bool) and abs(int(item)) < EXACT_WHOLE
    return isinstance(item, _NUMBER_TYPES)


def _is_blank(item: Any) -> bool:
    return item is None or (isinstance(item, str) and item.strip() in MARKERS)
