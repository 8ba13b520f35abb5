"""The `y` of scikit-learn's `fit(X, y)` as named target columns."""

from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, column_or_1d

from likely.errors import InputError


def targets_as_columns(estimator: Any, y: Any, n_rows: int) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """The targets by name, and the mask of blank rows: none, since `y` must be complete."""
    if y is None:
        raise InputError(f"{type(estimator).__name__} requires y to be passed, but the target y is None.")
    if isinstance(y, str):
        raise InputError(
            f"y must hold the target's values. To name its column, use likely.fit(table, {y!r})."
        )
    values = _checked(y, is_classifier(estimator))
    if len(values) != n_rows:
        raise InputError(
            f"Found input variables with inconsistent numbers of samples: {n_rows} in X, {len(values)} in y."
        )
    if values.ndim == 1 or values.shape[1] == 1:
        name = getattr(y, "name", None)
        name = name if name and isinstance(name, str) else "y"
        return {name: column_or_1d(values, warn=True)}, np.zeros(n_rows, bool)
    names = getattr(y, "column_names", getattr(y, "columns", [f"y{j}" for j in range(values.shape[1])]))
    return dict(zip(map(str, names), values.T, strict=True)), np.zeros(n_rows, bool)


def _checked(y: Any, has_classes: bool) -> np.ndarray:
    # `check_array` would turn pandas' nullable booleans and whole numbers into floats.
    values = np.asarray(y) if hasattr(y, "iloc") and y.ndim == 1 else y
    try:
        values = check_array(
            values, ensure_2d=False, dtype=None if has_classes else np.float64, input_name="y"
        )
        if has_classes:
            check_classification_targets(values)
    except ValueError as error:
        raise InputError(
            f"{error} likely.fit(table, target) takes any labels, and leaves out blank ones."
        ) from error
    return values
