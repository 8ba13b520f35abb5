"""Finding copies of a row, which must not end up on both sides of a fold."""

from typing import Any

import numpy as np
from scipy import sparse

from likely.compute import Rows, map_rows

# With fewer distinct rows than this, the inputs take few values; a row with more copies is a common case.
_FEW_DISTINCT, _MANY_COPIES = 30, 25
_FREQUENCY_SAMPLE = 5000


def copy_groups(X: Any, y: np.ndarray | None = None) -> np.ndarray | None:
    """A label for each row, shared by rows that are equal in every column of X and y; None if none are.

    Rows whose inputs are common enough to recur by chance are not copies: new data will hold
    them too, and keeping them in one fold would make every model look worse than it is.
    """
    keys = map_rows(lambda chunk: row_keys(chunk[0]), Rows(X.tocsr() if sparse.issparse(X) else X))
    _, first_row, input_labels, sizes = np.unique(
        keys, return_index=True, return_inverse=True, return_counts=True
    )
    n_rows, n_distinct = len(keys), len(sizes)
    if n_distinct == n_rows:
        return None
    repeated = np.flatnonzero((sizes > 1) & (sizes <= _MANY_COPIES))
    is_copied = np.zeros(n_distinct, bool)
    if sparse.issparse(X):
        is_copied[repeated] = n_distinct >= _FEW_DISTINCT
    elif n_distinct >= _FEW_DISTINCT or _has_fractions(X):
        sample = first_row[:: -(-n_distinct // _FREQUENCY_SAMPLE)]
        is_copied[repeated] = _log_chance(X[first_row[repeated]], X[sample]) < np.log(0.5 / n_distinct)
    labels = input_labels
    for target in [] if y is None else np.reshape(y, (n_rows, -1)).T:
        codes = np.unique(target, return_inverse=True)[1]
        labels = np.unique(labels * (codes.max() + 1) + codes, return_inverse=True)[1]
    distinct, labels = np.unique(
        np.where(is_copied[input_labels], labels, n_rows + np.arange(n_rows)), return_inverse=True
    )
    return None if len(distinct) == n_rows else labels


def as_numbers(X: Any) -> Any:
    """X with a code for each distinct text, so that any table's rows can be compared."""
    if sparse.issparse(X):
        return X
    if hasattr(X, "iloc") and X.ndim == 2:  # as one array, a mixed frame would have an object for each number
        return np.column_stack([_column_numbers(np.asarray(column)) for _, column in X.items()])
    # As an array of strings, every text would take the room of the longest.
    cells = np.array(X, object) if isinstance(X, list | tuple) else np.asarray(X)
    cells = cells.reshape(len(cells), -1)
    return cells if cells.dtype.kind in "biuf" else np.column_stack([*map(_column_numbers, cells.T)])


def _column_numbers(column: np.ndarray) -> np.ndarray:
    if column.dtype.kind in "biuf" or all(isinstance(cell, float | int) for cell in column):
        return column.astype(float)
    codes: dict[str, int] = {}
    return np.array([codes.setdefault(str(cell), len(codes)) for cell in column], float)


def row_keys(X: Any) -> np.ndarray:
    """A 64-bit hash of each row."""
    if sparse.issparse(X):
        cells = np.where(X.data == 0, np.uint64(0), _cell_keys(X.data, X.indices))
        return np.diff(np.concatenate([np.zeros(1, np.uint64), np.cumsum(cells)])[X.indptr])
    return _cell_keys(X, np.arange(X.shape[1])).sum(axis=1)


def _cell_keys(values: np.ndarray, columns: np.ndarray) -> np.ndarray:
    # All NaNs get the same bits, and so do 0 and -0. The constants are those of the splitmix64 mixer.
    values = np.add(values, 0.0, dtype=np.float64)
    values[np.isnan(values)] = np.nan
    bits = values.view(np.uint64)
    bits += (columns.astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
        bits ^= bits >> np.uint64(shift)
        bits *= np.uint64(factor)
    return bits


def _has_fractions(X: np.ndarray) -> bool:
    return bool(np.any(np.nan_to_num(X) % 1))


def _log_chance(rows: np.ndarray, sample: np.ndarray) -> np.ndarray:
    """The log probability of drawing each row afresh, were the columns of `sample` independent."""
    total = np.zeros(len(rows))
    for values, column in zip(rows.T, np.sort(sample, axis=0).T, strict=True):
        matches = np.searchsorted(column, values, "right") - np.searchsorted(column, values, "left")
        # A measurement's value is not made likely by the row's own occurrence; a level's is.
        is_measurement = _has_fractions(column) and len(np.unique(column)) > 10
        total += np.log(np.maximum(matches - is_measurement, 1e-3) / len(column))
    return total
