"""The user's table of labels as 0/1 codes."""

from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse

from likely.errors import InputError
from likely.linear.multilabel._dependence import check_label_count

_SHAPE = "y needs a column for each label. Turn lists of tags into columns with scikit-learn's MultiLabelBinarizer."


class Labels(NamedTuple):
    names: list[Any]
    classes: list[np.ndarray]  # of each label: off, then on
    codes: np.ndarray  # (rows, labels)


def read_labels(y: Any) -> Labels:
    """From an array, sparse matrix or data frame whose columns each hold at most two values."""
    names, columns = _columns(y)
    distinct = [_distinct(name, column) for name, column in zip(names, columns, strict=True)]
    pairs = {tuple(values.tolist()): values for values in distinct if len(values) == 2}
    classes = [
        values if len(values) == 2 else _completed(values, list(pairs.values())) for values in distinct
    ]
    codes = [column != values[0] for column, values in zip(columns, classes, strict=True)]
    return Labels(names, classes, np.array(codes, np.int8).T)


def _columns(y: Any) -> tuple[list[Any], list[np.ndarray]]:
    if y is None:
        raise InputError("MultiLabelClassifier requires y to be passed, but the target y is None.")
    frame = nw.from_native(y, eager_only=True, pass_through=True)
    if isinstance(frame, nw.DataFrame) and frame.columns:
        check_label_count(len(frame.columns))
        for column in frame.iter_columns():
            if column.null_count():
                raise _blank(column.name)
        return frame.columns, [column.to_numpy() for column in frame.iter_columns()]
    try:
        table: Any = y if sparse.issparse(y) else np.asarray(y)
    except ValueError as error:  # rows of different lengths
        raise InputError(_SHAPE) from error
    if table.ndim == 1 and not table.dtype.hasobject:
        table = table[:, None]
    if table.ndim != 2 or 0 in table.shape:
        raise InputError(_SHAPE)
    check_label_count(table.shape[1])
    return list(range(table.shape[1])), list((table.toarray() if sparse.issparse(table) else table).T)


def _distinct(name: Any, column: np.ndarray) -> np.ndarray:
    if np.any(column != column) or (column.dtype.hasobject and any(cell is None for cell in column)):
        raise _blank(name)
    try:
        values = np.unique(column)
    except TypeError as error:
        raise InputError(
            f"Unknown label type: label {name!r} mixes text and numbers. Use one or the other."
        ) from error
    if values.dtype.kind == "c":
        raise InputError(
            f"Complex data not supported: give label {name!r} two plain values, such as 0 and 1."
        )
    if values.dtype.kind == "f" and not np.all(np.isfinite(values) & (values == np.round(values))):
        raise InputError(
            f"Unknown label type: label {name!r} holds continuous values. Give 0 or 1 in each row."
        )
    if len(values) > 2:
        raise InputError(
            f"Only binary classification is supported. Label {name!r} has {len(values)} values: give each "
            "label two, such as 0 and 1, or use LogisticClassifier for one target of many classes."
        )
    return values


def _blank(name: Any) -> InputError:
    return InputError(f"Label {name!r} is blank (NaN) in some rows. Fill them in, or leave those rows out.")


def _completed(only: np.ndarray, pairs: list[np.ndarray]) -> np.ndarray:
    """The classes of a label that never varies: those of a label that does, else 0 and 1, else its one value."""
    for pair in pairs:
        if pair.dtype.kind == only.dtype.kind and only[0] in pair:
            return pair
    return np.array([0, 1]).astype(only.dtype) if only.tolist()[0] in (0, 1) else only
