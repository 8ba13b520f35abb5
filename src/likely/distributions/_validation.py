"""Checking an estimator's rows, targets and weights."""

from typing import Any

import narwhals as nw
import numpy as np
from narwhals.dependencies import is_into_dataframe
from scipy import sparse
from sklearn.utils import check_array
from sklearn.utils.validation import validate_data

from likely.errors import InputError

_NO_Y = "no_validation"
_IDLE_OPTIONS = {"dtype", "accept_sparse", "y_numeric", "multi_output", "ensure_all_finite"}


def validated(estimator: Any, X: Any, y: Any = _NO_Y, *, reset: bool = True, **options: Any) -> Any:
    """scikit-learn's `validate_data`, except that a fitted estimator finds a data frame's columns by name."""
    if not reset and hasattr(estimator, "feature_names_in_") and is_into_dataframe(X):
        frame, names = nw.from_native(X, eager_only=True), estimator.feature_names_in_.tolist()
        if frame.columns != names and set(names) <= set(frame.columns):
            X = frame.select(nw.col(names)).to_native()
    y = y.toarray() if sparse.issparse(y) else y
    try:
        checked = validate_data(
            estimator, X, y, reset=reset, skip_check_array=_is_ready(X, y, options), **options
        )
    except ValueError as error:
        message = str(error)
        if message.startswith(("Input X contains NaN", "could not convert string")):
            cause = message.splitlines()[0].rstrip(".")
            message = (
                f"{cause}. {type(estimator).__name__} takes only numbers, without gaps: for a table with blanks or "
                "text, use likely.fit or likely.TableModel."
            )
        raise InputError(message) from error
    if isinstance(checked, tuple):
        return checked[0], _usable_targets(checked[1], options.get("y_numeric", False))
    return checked


def _is_ready(X: Any, y: Any, options: dict[str, Any]) -> bool:
    """Whether `check_array` would hand these back as they are, which takes it as long as predicting a row does."""
    if not (type(X) is np.ndarray and X.ndim == 2 and X.size and options.keys() <= _IDLE_OPTIONS):
        return False
    dtypes = options.get("dtype", X.dtype)
    if X.dtype.kind != "f" or X.dtype not in (dtypes if isinstance(dtypes, list | tuple) else [dtypes]):
        return False
    if y is not _NO_Y and not (
        type(y) is np.ndarray and y.shape == (len(X),) and y.flags.c_contiguous and y.dtype.kind in "biuf"
    ):
        return False
    with np.errstate(over="ignore", invalid="ignore"):
        total = (options.get("ensure_all_finite") is False or X.sum()) + (y is _NO_Y or np.sum(y))
    return bool(np.isfinite(total))


def _usable_targets(y: np.ndarray, is_numeric: bool) -> np.ndarray:
    if y.dtype.kind == "O" and any(label is None for label in y.flat):
        raise InputError("y has blanks (None). Leave those rows out, or use likely.fit, which does.")
    if is_numeric and y.dtype.kind in "SU":
        try:
            return y.astype(float)
        except ValueError as error:
            raise InputError(f"y must hold numbers ({error}). For classes, use a classifier.") from None
    return y


def check_weights(sample_weight: Any, n_rows: int) -> np.ndarray | None:
    """Row weights as a float array, or None for none."""
    if sample_weight is None:
        return None
    if np.isscalar(sample_weight):
        sample_weight = np.full(n_rows, sample_weight)
    weight = check_array(sample_weight, ensure_2d=False, dtype=np.float64, input_name="sample_weight")
    if weight.shape != (n_rows,):
        raise InputError(
            f"sample_weight has shape {weight.shape}, but there are {n_rows} rows. Give each one weight."
        )
    if weight.min() < 0:
        row = weight.argmin()
        raise InputError(
            f"Weights cannot be negative, but row {row + 1} has {weight[row]:g}. Use 0 to leave a row out."
        )
    if not weight.any():
        raise InputError("Every weight is zero, which leaves no rows. At least one weight must be non-zero.")
    return weight
