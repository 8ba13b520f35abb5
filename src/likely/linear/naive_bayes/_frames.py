"""Data frames, and arrays that hold text, as one matrix of numbers."""

import warnings
from contextlib import suppress
from numbers import Number
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from likely.errors import InputError


def as_frame(X: Any, *, force: bool = False) -> Any:
    """X as a narwhals frame if it is a data frame or holds text (with `force`, any dense table); else None."""
    if isinstance(X, list | tuple | np.ndarray):
        cells = X if isinstance(X, np.ndarray) else np.array(X, dtype=object)
        has_text = cells.dtype.kind in "OU" and any(isinstance(cell, str) for cell in cells.flat)
        if cells.ndim != 2 or not (has_text or force):
            return None
        import pandas as pd

        X = pd.DataFrame(cells.tolist())  # from lists, each column gets its own type
        for j in X.columns if cells.dtype.kind == "U" else ():  # NumPy turns numbers beside text into text
            with suppress(ValueError):
                X[j] = pd.to_numeric(X[j])
    frame = nw.from_native(X, eager_only=True, pass_through=True)
    return frame if isinstance(frame, nw.DataFrame) else None


def text_levels(frames: list[Any]) -> dict[int, list[str]]:
    """The sorted levels of each column that is not a number in the first frame, by position."""
    levels: dict[int, list[str]] = {}
    if _is_sparse(frames[0]):
        return levels
    for j, (name, dtype) in enumerate(frames[0].schema.items()):
        if dtype.is_temporal() or dtype.is_nested():
            raise InputError(
                f"Column {name!r} holds {dtype}. Turn it into numbers, or use likely.fit, which does."
            )
        if not (dtype.is_numeric() or dtype == nw.Boolean):
            cells = [cell for frame in frames for cell in _factorized(frame[:, j])[1]]
            if dtype not in (nw.Object, nw.Unknown) or not all(isinstance(cell, Number) for cell in cells):
                levels[j] = sorted(set(map(_text, cells)))
    return levels


def by_name(frame: Any, names: list[Any]) -> Any:
    """The columns `names` of a frame, in that order."""
    held = set(frame.columns)
    if absent := [name for name in names if name not in held]:
        raise InputError(
            f"X lacks the column {absent[0]!r}, which the model was fitted with. Add it; it may be blank."
        )
    return frame.select(nw.col(names))


def to_matrix(frame: Any, levels: dict[int, list[str]]) -> Any:
    """Numbers as they are, and text as its position in `levels`. Blanks and new levels are NaN."""
    if not levels and _is_sparse(frame):
        return frame.to_native().sparse.to_coo()
    matrix = np.empty((len(frame.columns), len(frame)))
    for j, column in enumerate(frame.iter_columns()):
        if j in levels:
            matrix[j] = _codes(column, levels[j])
        elif column.dtype.is_numeric() and column.dtype != nw.Decimal:
            matrix[j] = column.to_numpy()
        else:
            matrix[j] = _numbers(column)
    return matrix.T


def _is_sparse(frame: Any) -> bool:
    """Whether it is a pandas frame that stores only the cells other than 0."""
    dtypes = frame.to_native().dtypes if frame.implementation.is_pandas() else []
    return len(dtypes) > 0 and all(getattr(dtype, "fill_value", None) == 0 for dtype in dtypes)


def _factorized(column: Any) -> tuple[np.ndarray, Any]:
    """Each cell's position among the distinct values (-1 for a blank), and those values."""
    import pandas as pd

    native = column.to_native()
    return pd.factorize(native if isinstance(native, pd.Series) else np.array(column.to_list(), dtype=object))


def _text(cell: Any) -> str:
    # A column of whole numbers turns to floats when it gains a blank.
    return str(int(cell)) if isinstance(cell, float) and cell.is_integer() else str(cell)


def _codes(column: Any, levels: list[str]) -> np.ndarray:
    position, (cells, distinct) = {level: k for k, level in enumerate(levels)}, _factorized(column)
    texts = [_text(cell) for cell in distinct]
    if new := [text for text in texts if text not in position]:
        warnings.warn(
            f"Column {column.name!r} holds {len(new)} value(s) not seen in training, such as {new[0]!r}. "
            "They are treated as missing.",
            stacklevel=2,
        )
    return np.array([*(position.get(text, np.nan) for text in texts), np.nan])[cells]


def _numbers(column: Any) -> np.ndarray:
    cells, distinct = _factorized(column)
    try:
        return np.array([*map(float, distinct), np.nan])[cells]
    except (TypeError, ValueError) as error:
        raise InputError(
            f"Column {column.name!r} held numbers in training, but not now ({error})."
        ) from error
