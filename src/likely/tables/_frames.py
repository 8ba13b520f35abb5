"""Data frames, dicts and arrays, in and out."""

import sys
from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import sparse

from likely.errors import InputError
from likely.tables._cells import Cells, from_array, from_masked, spell
from likely.tables._header import Grid


def read_frame(source: Any) -> Grid | None:
    """The columns of a pandas, Polars or Arrow table or a dict; None if `source` is none of these."""
    if sparse.issparse(source):
        raise InputError("A sparse matrix is not a table. Give it to a model such as LogisticClassifier.")
    if isinstance(source, Mapping):
        return _read_dict(source)
    if _is_pandas(source, "DataFrame"):
        # Narwhals refuses repeated names, and needs pyarrow for some of pandas' types.
        return Grid(
            [str(name) for name in source.columns], [_pandas_cells(column) for _, column in source.items()]
        )
    if isinstance(source, np.ndarray | list | tuple):
        return None
    import narwhals as nw

    frame = nw.from_native(source, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        frame = frame.collect()
    if not isinstance(frame, nw.DataFrame):
        return None
    return Grid(list(frame.columns), [_narwhals_cells(column) for column in frame.iter_columns()])


def _is_pandas(source: Any, kind: str) -> bool:
    return "pandas" in sys.modules and isinstance(source, getattr(sys.modules["pandas"], kind))


def _pandas_cells(column: Any) -> Cells:
    if getattr(column.dtype, "tz", None) is not None:
        column = column.dt.tz_convert(None)
    if isinstance(column.dtype, np.dtype) and column.dtype.kind != "O":
        return from_array(column.to_numpy())
    values = column.astype(object).to_numpy(copy=True)
    values[column.isna().to_numpy()] = None
    cells = from_array(values)
    if column.dtype.name == "category":
        cells.is_category, cells.order = True, declared_order(column)
    return cells


def _narwhals_cells(column: Any) -> Cells:
    import narwhals as nw

    if column.dtype == nw.Datetime and column.dtype.time_zone:
        column = column.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
    whole = column.dtype.is_integer() or column.dtype == nw.Boolean
    if (
        column.dtype.is_float()
        or column.dtype in (nw.Datetime, nw.Date)
        or (whole and not column.null_count())
    ):
        return from_array(column.to_numpy())
    cells = from_array(np.fromiter(column.to_list(), object, len(column)))
    if column.dtype in (nw.Categorical, nw.Enum):
        cells.is_category, cells.order = True, declared_order(column.to_native())
    return cells


def declared_order(column: Any) -> list[Any] | None:
    """The levels of an ordered pandas or Arrow category or a Polars enum, lowest first; else None."""
    if getattr(getattr(column, "dtype", None), "ordered", False):
        return [
            level if isinstance(level, int | float) else spell(level) for level in column.dtype.categories
        ]
    if _is_pandas(column, "Series"):
        return None
    import narwhals as nw

    series = nw.from_native(column, series_only=True, pass_through=True)
    if not isinstance(series, nw.Series):
        return None
    if isinstance(series.dtype, nw.Enum):
        return list(series.dtype.categories)
    # Polars declares an order only by an Enum; some releases call the order of first appearance one too.
    if series.implementation.is_polars() or not nw.is_ordered_categorical(series):
        return None
    return series.to_arrow().dictionary.to_pylist()


def _read_dict(source: Mapping[Any, Any]) -> Grid:
    columns = [_column_cells(name, values) for name, values in source.items()]
    for name, cells in zip(source, columns, strict=True):
        if cells.n_rows != columns[0].n_rows:
            raise InputError(
                f"Column {name!r} has {cells.n_rows} values, but {next(iter(source))!r} has {columns[0].n_rows}. "
                "Give every column the same number."
            )
    return Grid([str(name) for name in source], columns)


def _column_cells(name: Any, values: Any) -> Cells:
    if _is_pandas(values, "Series"):
        return _pandas_cells(values)
    if isinstance(values, list | tuple | range):
        whole = all(type(value) is int and abs(value) < 2**63 for value in values)
        same = whole or all(type(value) is float for value in values)
        return from_array(np.array(values) if same else np.fromiter(values, object, len(values)))
    array = np.atleast_1d(np.asanyarray(values))
    if array.ndim != 1:
        raise InputError(f"Column {name!r} must be one list of values, but its shape is {array.shape}.")
    return from_masked(array)


def read_array(source: Any) -> Grid:
    """A 2-D array or list of rows, with the names x0, x1 and so on; or a list of dicts."""
    if isinstance(source, list | tuple) and source and all(isinstance(row, Mapping) for row in source):
        names = dict.fromkeys(name for row in source for name in row)
        return _read_dict({name: [row.get(name) for row in source] for name in names})
    array = np.array(source, object) if isinstance(source, list | tuple) else np.asanyarray(source)
    if array.dtype.names:
        return _read_dict({name: array[name] for name in array.dtype.names})
    if array.ndim != 2:
        raise InputError(
            f"Expected a file name, a data frame, a dict of columns or a 2D array, not a {array.ndim}D "
            f"{type(source).__name__}. Reshape your data to a row for each case."
        )
    if not array.shape[1]:
        raise InputError(f"Found 0 feature(s) (shape={array.shape}) while a minimum of 1 is required.")
    if array.dtype.kind == "c":
        raise InputError("Complex data not supported. Give the real and imaginary parts as columns.")
    array = array if np.ma.isMaskedArray(array) else np.asarray(array)  # a matrix has no 1-D rows
    columns = array.T.copy(order="C")
    return Grid([f"x{j}" for j in range(len(columns))], list(map(from_masked, columns)))


def to_frame(columns: Mapping[str, Any], like: Any = None) -> Any:
    """The columns as the kind of data frame that `like` is, else as pandas.

    A pandas result with as many rows as `like` takes its index.
    """
    import narwhals as nw

    frame = None if _is_pandas(like, "DataFrame") else nw.from_native(like, pass_through=True)
    if isinstance(frame, nw.DataFrame | nw.LazyFrame) and not frame.implementation.is_duckdb():
        arrays = {name: np.asarray(values) for name, values in columns.items()}
        plain = {name: array.tolist() if array.dtype.hasobject else array for name, array in arrays.items()}
        return nw.from_dict(plain, backend=frame.implementation).to_native()
    import pandas as pd

    result = pd.DataFrame(dict(columns))
    if _is_pandas(like, "DataFrame") and len(like) == len(result):
        result.index = like.index
    return result
