"""scikit-learn's `fit(X, y)` conventions, for estimators that work on tables."""

import os
from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, column_or_1d, validate_data

from likely.errors import InputError
from likely.tables import Table, read_table


def inputs_as_table(estimator: Any, X: Any, *, reset: bool) -> Table:
    """A path or a table as it is; anything else validated as an array of numbers, in which NaN is allowed."""
    if isinstance(X, str | os.PathLike | Mapping | Table) or hasattr(X, "columns"):
        table = read_table(X)
        if reset:
            estimator.n_features_in_ = len(table.names)
            vars(estimator).pop("feature_names_in_", None)
            if all(isinstance(name, str) for name in getattr(X, "columns", [None])):
                estimator.feature_names_in_ = np.array(list(X.columns), object)
        return table
    return read_table(
        validate_data(estimator, X, reset=reset, dtype=np.float64, ensure_all_finite="allow-nan")
    )


def targets_as_columns(estimator: Any, y: Any, n_rows: int) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """The targets by name, and the mask of blank rows: none, since `y` must be complete."""
    if y is None:
        raise InputError(f"{type(estimator).__name__} requires y to be passed, but the target y is None.")
    values = check_array(
        y, ensure_2d=False, dtype=None if is_classifier(estimator) else np.float64, input_name="y"
    )
    if len(values) != n_rows:
        raise InputError(
            f"Found input variables with inconsistent numbers of samples: {n_rows} in X, {len(values)} in y."
        )
    if is_classifier(estimator):
        check_classification_targets(values)
    if values.ndim == 1 or values.shape[1] == 1:
        name = getattr(y, "name", None)
        return {name if name and isinstance(name, str) else "y": column_or_1d(values, warn=True)}, np.zeros(
            n_rows, bool
        )
    names = getattr(y, "column_names", getattr(y, "columns", [f"y{j}" for j in range(values.shape[1])]))
    return dict(zip(map(str, names), values.T, strict=True)), np.zeros(n_rows, bool)
