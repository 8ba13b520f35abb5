"""Recognising a table whose rows are pictures."""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from likely.errors import InputError
from likely.tables import Schema, Table

_FEWEST_PIXELS, _SAMPLE_ROWS = 64, 500


class Picture(NamedTuple):
    pixels: list[str]  # the columns, row by row
    height: int
    width: int


def find_picture(table: Table, schema: Schema, shape: Sequence[int] | None) -> Picture | None:
    """The numeric columns as a picture of this shape. Without one, as a square if they behave like one.

    One column more than the pixels, first or last, is taken for a label.
    """
    sample = table.take(slice(None, None, -(-len(table) // _SAMPLE_ROWS)))
    numeric = [
        column.name
        for column in schema.columns
        if column.kind == "number"
        or (column.kind == "constant" and np.isfinite(numbers(sample, column.name)[0]))
    ]
    height, width = shape or [math.isqrt(len(numeric))] * 2
    extra = len(numeric) - height * width
    if shape and (min(shape) < 1 or extra not in (0, 1)):
        raise InputError(
            f"Pictures of {height} x {width} have {height * width:,} pixels, but the table has {len(numeric):,} "
            "numeric columns. Correct --shape, or leave out the others with --drop."
        )
    if not shape and (extra > 1 or len(numeric) < _FEWEST_PIXELS):
        return None
    values = np.nan_to_num(np.column_stack([numbers(sample, name) for name in numeric]))
    values -= values.mean(axis=0)
    values /= np.where(values.any(axis=0), values.std(axis=0), 1)
    start = extra and int(_likeness_to_next(numeric, values, 0) < _likeness_to_next(numeric, values, -2))
    if shape or _is_smooth_downwards(values[:, start : start + height * width], width):
        return Picture(numeric[start : start + height * width], height, width)
    return None


def numbers(table: Table, name: str) -> np.ndarray:
    """A column with NaN for whatever is not a number."""
    return table.conventions.numbers(name, table.columns[name]).values


def _likeness_to_next(names: list[str], standardised: np.ndarray, j: int) -> tuple[bool, float]:
    """A label differs from the pixel beside it in its name, apart from digits, or else in its values."""
    stems = {re.sub(r"\d", "", names[each]) for each in (j, j + 1)}
    return len(stems) == 1, float(np.mean(standardised[:, j] * standardised[:, j + 1]))


def _is_smooth_downwards(standardised: np.ndarray, width: int) -> bool:
    """In a spectrum or a time series, likeness fades with the gap. In a picture it returns a row further on."""

    def likeness(gap: int) -> float:
        return float(
            np.mean(standardised[:, gap:] * standardised[:, :-gap]) / (np.mean(standardised**2) or 1)
        )

    return likeness(1) > 0.3 and likeness(width) > max(0.3, likeness(width // 2) + 0.1)
