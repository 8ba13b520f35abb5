"""Data frames, dicts and arrays, in and out."""

import sys
from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from scipy import sparse

from likely.errors import InputError
from likely.tables._cells import Cells, spell
from likely.tables._header import Grid
from likely.tables._typed import from_array, from_block, from_masked

# Taking a column out of a frame costs as much as copying this many of its rows.
_SHORT_ROWS = 10_000
_FEW_ROWS = 300  # for which a look at each cell is quicker than finding the distinct ones


def read_frame(source: Any) -> Grid | None:
    """The columns of a pandas, Polars or Arrow table or a dict; None if `source` is none of these."""
    if sparse.issparse(source):
        raise InputError("A sparse matrix is not a table. Give it to a model such as LogisticClassifier.")
    if isinstance(source, Mapping):
        return _read_dict(source)
    if _is_pandas(source, "DataFrame"):
        return _read_pandas(source)
    if isinstance(source, np.ndarray | list | tuple):
        return None
    import narwhals as nw

    frame = nw.from_native(source, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        frame = frame.collect()
    if not isinstance(frame, nw.DataFrame):
        return None
    return _read_narwhals(frame)


def _read_pandas(frame: Any) -> Grid:
    """Narwhals refuses repeated names, and needs pyarrow for some of pandas' types."""
    types = [
        dtype if isinstance(dtype, np.dtype) and dtype.kind in "fiu" else None
        for dtype in frame.dtypes.tolist()
    ]
    labels = frame.columns.tolist()
    by_label = set(map(type, labels)) == {str} and frame.columns.is_unique  # which is twice as quick
    columns = _by_type(
        types,
        len(frame),
        lambda places: (frame if len(places) == len(types) else frame.take(places, axis=1)).to_numpy(),
        lambda place: _pandas_cells(frame[labels[place]] if by_label else frame.iloc[:, place]),
    )
    return Grid(list(map(str, labels)), columns)


def _read_narwhals(frame: Any) -> Grid:
    names, dtypes = frame.columns, frame.schema.dtypes()
    gapped = frame.null_count().row(0) if any(dtype.is_integer() for dtype in dtypes) else [0] * len(names)
    types = [
        type(dtype) if dtype.is_float() or (_is_whole(dtype) and not n_null) else None
        for dtype, n_null in zip(dtypes, gapped, strict=True)
    ]
    columns = _by_type(
        types,
        len(frame),
        lambda places: (frame if len(places) == len(types) else frame[:, places]).to_numpy(),
        lambda place: _narwhals_cells(frame.get_column(names[place])),
    )
    return Grid(names, columns)


def _is_whole(dtype: Any) -> bool:
    """Whether this is an integer type that NumPy has too."""
    return bool(dtype.is_integer()) and not type(dtype).__name__.endswith("128")


def _by_type(
    types: list[Any],
    n_rows: int,
    matrix_of: Callable[[list[int]], np.ndarray],
    cells_of: Callable[[int], Cells],
) -> list[Cells]:
    """A frame's columns. In a short one, the numbers of each type are taken out together; None is no number."""
    groups = defaultdict(list)
    for place, number_type in enumerate(types if n_rows <= _SHORT_ROWS else []):
        groups[number_type].append(place)
    found: dict[int, Cells] = {}
    for number_type, places in groups.items():
        if number_type is not None and len(places) > 3:
            found.update(zip(places, from_block(np.ascontiguousarray(matrix_of(places).T)), strict=True))
    return [found.get(place) or cells_of(place) for place in range(len(types))]


def _is_pandas(source: Any, kind: str) -> bool:
    return "pandas" in sys.modules and isinstance(source, getattr(sys.modules["pandas"], kind))


def _pandas_cells(column: Any) -> Cells:
    if getattr(column.dtype, "tz", None) is not None:
        column = column.dt.tz_convert(None)
    if isinstance(column.dtype, np.dtype) and column.dtype.kind != "O":
        return from_array(column.to_numpy())
    is_category = column.dtype.name == "category"
    # Among Python objects, pandas would take 1, 1.0 and True for one value.
    is_text = column.dtype.type is str and getattr(column.dtype, "storage", None) == "pyarrow"
    if (is_category or is_text) and len(column) > _FEW_ROWS:
        codes, distinct = column.array.factorize(use_na_sentinel=False)
        cells = from_array(_objects(distinct)).take(codes)
    else:
        cells = from_array(_objects(column.array))
    if is_category:
        cells.is_category, cells.order = True, declared_order(column)
    return cells


def _objects(array: Any) -> np.ndarray:
    """A pandas array's values, with None for each kind of blank."""
    values = np.array(array.astype(object), object)
    values[np.asarray(array.isna())] = None
    return values


def _narwhals_cells(column: Any) -> Cells:
    import narwhals as nw

    if column.dtype == nw.Datetime and column.dtype.time_zone:
        column = column.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
    whole = _is_whole(column.dtype) or column.dtype == nw.Boolean
    if (
        column.dtype.is_float()
        or column.dtype in (nw.Datetime, nw.Date)
        or (whole and not column.null_count())
    ):
        return from_array(column.to_numpy())
    is_category = column.dtype in (nw.Categorical, nw.Enum)
    is_text = column.dtype == nw.String or (is_category and column.implementation.is_polars())
    if is_text and len(column) > _FEW_ROWS and 1 < column[:_FEW_ROWS].n_unique() < 0.75 * _FEW_ROWS:
        distinct = column.unique(maintain_order=True).to_list()
        codes = column.cast(nw.String).replace_strict(distinct, range(len(distinct)), return_dtype=nw.Int32)
        cells = from_array(np.array(distinct, object)).take(codes.to_numpy())
    else:
        cells = from_array(np.fromiter(column.to_list(), object, len(column)))
    if is_category:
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
    return Grid([f"x{j}" for j in range(len(columns))], from_block(columns))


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
