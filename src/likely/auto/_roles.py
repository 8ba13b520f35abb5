"""The columns that are no inputs, but say how much a row counts, whose it is, or when it came."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from likely.errors import InputError
from likely.tables import Table


@dataclass(frozen=True)
class Roles:
    drop: Sequence[str] = ()
    group: str | None = None
    time: str | None = None
    weight: str | None = None


def row_weights(table: Table, name: str, unused: np.ndarray) -> np.ndarray:
    """0 for `unused` rows. All may be 0, as they can be in one chunk of a stream."""
    weight = _complete(table, table.numbers(name), f"weight column {name!r}", unused)
    if (negative := weight < 0).any():
        row = negative.argmax()
        raise InputError(
            f"Weights cannot be negative, but row {table.positions[row] + 1} has {weight[row]:g}. "
            "Use 0 to leave a row out."
        )
    return weight


def row_times(table: Table, name: str, unused: np.ndarray) -> np.ndarray:
    return _complete(table, table.times(name), f"time column {name!r}", unused)


def row_groups(table: Table, name: str) -> np.ndarray:
    """A row whose group is blank is a group of its own."""
    codes = table.codes(name)
    return np.where(codes < 0, codes.max() + 1 + np.arange(len(codes)), codes)


def _complete(table: Table, values: np.ndarray, column: str, unused: np.ndarray) -> np.ndarray:
    if (missing := ~np.isfinite(values) & ~unused).any():
        raise InputError(
            f"The {column} is blank in row {table.positions[missing.argmax()] + 1}. Fill it in, or remove the row."
        )
    return np.where(unused, 0, values)
