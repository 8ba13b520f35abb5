"""Filled values put back among the known ones: in the caller's array or data frame, or as columns to write."""

import re
from contextlib import suppress
from typing import Any, NamedTuple

import narwhals as nw
import numpy as np
from narwhals.dependencies import is_pandas_dataframe

from likely.completion.imputer._columns import Target, written_like
from likely.distributions import Categorical, Distribution
from likely.tables import Table, is_array, to_frame

_TRUTH = {"True": True, "False": False, "": None}
_DATE_OR_BLANK = re.compile(r"([1-9][0-9]{3}-[0-9]{2}-[0-9]{2}( [0-9]{2}:[0-9]{2}:[0-9]{2})?)?")


class Fill(NamedTuple):
    """What goes into one column's blanks, and how sure it is."""

    target: Target
    rows: np.ndarray
    values: np.ndarray  # numbers, or a category's codes
    doubts: dict[str, np.ndarray]  # "lower" and "upper", or "probability"; empty unless asked for

    @classmethod
    def joined(
        cls, target: Target, rows: np.ndarray, parts: list[dict[str, np.ndarray]], *, is_marked: bool
    ) -> "Fill":
        """From the `summary` of each block of rows that has blanks, which none may have."""
        marks = ["lower", "upper"] if target.labels is None else ["probability"]
        found = {
            word: np.concatenate([np.zeros(0), *(part[word] for part in parts)])
            for word in ["value", *marks * is_marked]
        }
        return cls(target, rows, found.pop("value"), found)

    def labelled(self, rounded: bool) -> np.ndarray:
        if self.target.labels is not None:
            return self.target.labels[self.values.astype(int)]
        return self.values.round(self.target.decimals) + 0.0 if rounded else self.values


def summary(dist: Distribution, target: Target, interval: float | None) -> dict[str, np.ndarray]:
    """The `value` to fill in and, with an `interval`, the doubts of a `Fill`."""
    if target.labels is not None and isinstance(dist, Categorical):
        return {"value": dist.mode()} | ({"probability": dist.proba.max(axis=1).round(4)} if interval else {})
    mean = dist.mean()
    if not interval:
        return {"value": mean}
    # Rounded inwards, an interval holds the same recordable values; it always holds one, the nearest its middle.
    (low, high), steps = dist.interval(interval), 10.0**target.decimals
    middle = np.round((low / 2 + high / 2) * steps)
    lower, upper = (
        np.minimum(np.ceil(low * steps - 1e-6), middle),
        np.maximum(np.floor(high * steps + 1e-6), middle),
    )
    return {"value": mean, "lower": lower / steps + 0.0, "upper": upper / steps + 0.0}


def filled_column(table: Table, name: str, fill: Fill | None, *, as_text: bool) -> np.ndarray:
    """The known cells as the table has them, and filled numbers to the column's own decimals.

    Without `as_text`, a column of plain numbers from a text file becomes numbers.
    """
    cells = table.columns[name]
    is_number = fill is not None and fill.target.labels is None
    is_typed = cells.is_number and not as_text and cells.given is None
    column = table.conventions.numbers(name, cells).values.copy() if is_typed else table.cells(name)
    if fill is None or not len(fill.rows):
        return column
    if column.dtype.kind == "f" and is_number:
        column[fill.rows] = fill.labelled(rounded=True)
        return column
    column = column.astype(object)
    if is_number and (cells.given is None or not (cells.is_number or len(fill.rows) == len(column))):
        column[fill.rows] = written_like(fill.values, fill.target.decimals, table, name)
    elif is_number and fill.target.decimals == 0:
        column[fill.rows] = [round(value) for value in fill.values.tolist()]
    else:
        column[fill.rows] = fill.labelled(rounded=True)
    return column


def like_input(X: Any, table: Table, names: list[str], fills: dict[str, Fill]) -> Any:
    """The columns `names` of X with their blanks filled: an array for an array, else a data frame."""
    if is_pandas_dataframe(X):
        return _like_pandas(X, table, names, fills)
    frame = nw.from_native(X, eager_only=True, pass_through=True)
    if isinstance(frame, nw.DataFrame):
        return _like_frame(frame, table, names, fills)
    if not is_array(table):
        columns = {name: filled_column(table, name, fills.get(name), as_text=False) for name in names}
        return (
            to_frame(columns, X)
            if table.named
            else np.column_stack([c.astype(object) for c in columns.values()])
        )
    array = np.column_stack([table.columns[name].values for name in names])  # type: ignore[misc]
    for j, name in enumerate(names):
        if name in fills:
            array[fills[name].rows, j] = fills[name].labelled(rounded=False)
    return array.astype(np.float32) if getattr(X, "dtype", None) == np.float32 else array


def _like_pandas(frame: Any, table: Table, names: list[str], fills: dict[str, Fill]) -> Any:
    import pandas as pd

    place = {name: j for j, name in enumerate(table.names)}
    result = frame.iloc[:, [place[name] for name in names]].copy()
    for j, name in enumerate(names):
        if (fill := fills.get(name)) is None:
            continue
        column = result.iloc[:, j]
        if column.dtype.kind == "f" and fill.target.labels is None:
            values = column.to_numpy(float, copy=True, na_value=np.nan)
            values[fill.rows] = fill.values
            result.isetitem(j, pd.array(values, column.dtype))
            continue
        values, dtype = filled_column(table, name, fill, as_text=False), column.dtype
        if dtype.name == "category":
            new = pd.Index(pd.unique(values[fill.rows])).difference(dtype.categories)
            dtype = column.cat.add_categories(new).dtype if len(new) else dtype
        elif len(fill.rows) == len(column):
            dtype = None  # a wholly blank column has no type to keep
        series = pd.Series(values, frame.index, dtype)
        result.isetitem(j, series.infer_objects() if dtype is None else series)
    return result


def _like_frame(frame: nw.DataFrame, table: Table, names: list[str], fills: dict[str, Fill]) -> Any:
    own, schema = dict(zip(table.names, frame.columns, strict=True)), frame.schema
    columns = []
    for name, fill in fills.items():
        dtype = schema[own[name]]
        values = filled_column(table, name, fill, as_text=False)
        if dtype.is_float() and fill.target.labels is None:
            values[fill.rows] = fill.values
        cells = values if values.dtype.kind == "f" else values.tolist()
        column = nw.new_series(own[name], cells, backend=frame.implementation)
        columns.append(column if len(fill.rows) == len(frame) else column.cast(dtype))
    return frame.with_columns(columns).select(nw.col([own[name] for name in names])).to_native()


def as_columns(table: Table, fills: dict[str, Fill], *, as_text: bool) -> dict[str, np.ndarray]:
    """Every column of the table, each followed by the marks of its filled cells, if the fill has any."""
    columns, taken = {}, set(table.names)
    for name in table.names:
        fill = fills.get(name)
        column = filled_column(table, name, fill, as_text=as_text)
        columns[name] = column if as_text or table.columns[name].given is not None else _typed(column)
        for word, values in fill.doubts.items() if fill else ():
            mark = np.full(len(table), np.nan)
            mark[fills[name].rows] = values
            columns[unused_name(f"{name}_{word}", taken)] = mark
    return columns


def _typed(column: np.ndarray) -> np.ndarray:
    """Of cells that were read as text: whole numbers, True and False, and dates such as 2024-01-31, as such."""
    if column.dtype.kind == "f":
        is_whole = (np.abs(column) < 1e15).all() and (column == column.round()).all()
        return column.astype(np.int64) if is_whole else column
    if all(cell in _TRUTH for cell in column):
        return np.array([_TRUTH[cell] for cell in column], object)
    if all(isinstance(cell, str) and _DATE_OR_BLANK.fullmatch(cell) for cell in column):
        with suppress(ValueError):  # such as 30 February
            return column.astype("datetime64[us]")
    return column


def unused_name(name: str, taken: set[str]) -> str:
    """`name`, with underscores after it for as long as the table has such a column. It joins `taken`."""
    while name in taken:
        name += "_"
    taken.add(name)
    return name
