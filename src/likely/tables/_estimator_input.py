"""The `X` of an estimator's `fit` and `predict` as a table, with scikit-learn's bookkeeping."""

import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from likely.tables._read import read_table
from likely.tables._table import Table


def as_table(estimator: Any, X: Any, *, reset: bool) -> Table:
    """A path, a table or an array that holds text as it is; anything else as an array of numbers and NaN.

    With `reset`, it sets the estimator's `n_features_in_` and `feature_names_in_`.
    """
    from likely.distributions import validated

    if not (isinstance(X, str | os.PathLike | Mapping | Table) or hasattr(X, "columns") or _holds_text(X)):
        return read_table(
            validated(estimator, X, reset=reset, dtype=np.float64, ensure_all_finite="allow-nan")
        )
    table = read_table(X)
    if reset:
        estimator.n_features_in_ = len(table.names)
        vars(estimator).pop("feature_names_in_", None)
        names = list(getattr(X, "column_names", getattr(X, "columns", [None])))
        if all(isinstance(name, str) for name in names):
            estimator.feature_names_in_ = np.array(names, object)
    return table


def _holds_text(X: Any) -> bool:
    """As does the output of a `ColumnTransformer` that passes categories through."""
    return (
        isinstance(X, np.ndarray) and X.dtype.kind in "OU" and any(isinstance(cell, str) for cell in X.flat)
    )


def is_array(table: Table) -> bool:
    """Whether the table came as a plain array of numbers, whose every column is used as it is."""
    return not table.named and all(cells.is_number for cells in table.columns.values())
