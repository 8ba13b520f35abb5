"""What the two estimators share: settings, reading X, and running the ensemble."""

import math
from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from likely.compute import Rows, map_rows, n_threads, require_memory, threads
from likely.errors import InputError, whole_number
from likely.neural._ensemble import ROWS_AT_ONCE, all_outputs, choose_folds, fit_ensemble, held_out_pooled
from likely.neural._inputs import DenseEncoding, SparseEncoding
from likely.neural._losses import Loss
from likely.neural._plan import make_plan, memory_needed
from likely.selection import copy_groups
from likely.tables import Features, Schema, TreeEncoder, as_table, infer_schema

_ACCEPTED = {"accept_sparse": "csr", "dtype": [np.float64, np.float32], "ensure_all_finite": "allow-nan"}


class NeuralShell:
    """Mixed into a `Classifier` or a `Regressor`."""

    _training_data: Any
    _query_data: Any
    schema_: Schema | None  # None after a fit to an array of numbers
    encoder_: TreeEncoder | None  # None where all columns are numbers, which are used as they are

    def __init__(
        self,
        n_networks: int = 8,
        *,
        effort: float = 1.0,
        categorical_features: Sequence[int] | None = None,
        n_jobs: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self.n_networks = n_networks
        self.effort = effort
        self.categorical_features = categorical_features
        self.n_jobs = n_jobs
        self.random_state = random_state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()  # type: ignore[misc]
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags

    def _read_training(self, X: Any, y: Any, sample_weight: Any) -> tuple[Any, np.ndarray, Any, np.ndarray]:
        """X as numbers and codes, y, the weights, and which columns of that X are categorical."""
        whole_number("n_networks", self.n_networks)
        if not isinstance(self.effort, Real) or not 0 < self.effort < math.inf:
            raise InputError(f"effort must be a positive number, such as 0.5 or 4, not {self.effort!r}.")
        self.schema_ = self.encoder_ = None
        if not (sparse.issparse(X) or (isinstance(X, np.ndarray) and X.dtype.kind in "biuf")):
            return self._read_table(X, y, sample_weight)
        X, y, weight = self._training_data(X, y, sample_weight, **_ACCEPTED)
        categorical = self._declared_categorical(X.shape[1])
        if sparse.issparse(X) and len(categorical):
            raise InputError("Sparse X cannot have categorical_features. One-hot encode those columns.")
        return X, y, weight, categorical

    def _read_table(self, X: Any, y: Any, sample_weight: Any) -> tuple[Any, np.ndarray, Any, np.ndarray]:
        table = as_table(self, X, reset=True)
        recorded = {name: value for name, value in vars(self).items() if name.endswith("_in_")}
        as_is = all(cells.is_number and not cells.is_category for cells in table.columns.values())
        self.schema_ = schema = infer_schema(table, as_is=as_is)
        if not schema.used:
            raise InputError("X has no column beside identifiers and constants. Add one to predict from.")
        features, categorical = schema.read(table), self._declared_categorical(len(table.names))
        if not as_is:
            self.encoder_ = encoder = TreeEncoder().fit(features)
            declared = np.flatnonzero(np.isin(encoder.names_, [schema.columns[j].name for j in categorical]))
            categorical = np.union1d(encoder.categorical_, declared).astype(np.intp)
        values, y, weight = self._training_data(self._values(features), y, sample_weight, **_ACCEPTED)
        vars(self).update(recorded)
        return values, y, weight, categorical

    def _values(self, features: Features) -> np.ndarray:
        return features.values if self.encoder_ is None else self.encoder_.transform(features)

    def _declared_categorical(self, n_columns: int) -> np.ndarray:
        columns = np.asarray([] if self.categorical_features is None else self.categorical_features)
        if columns.size and (
            columns.dtype.kind not in "iu" or columns.min() < 0 or columns.max() >= n_columns
        ):
            raise InputError(
                f"categorical_features must list column positions from 0 to {n_columns - 1}, "
                f"not {self.categorical_features!r}."
            )
        return np.unique(columns).astype(np.intp)

    def _fit_networks(
        self, X: Any, y: np.ndarray, categorical: np.ndarray, loss: Loss, classes: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Train, and return the held-out rows and their pooled outputs."""
        (n_rows, n_columns), n_outputs = X.shape, len(loss.start())
        plan = make_plan(n_rows, n_columns, float(self.effort))
        require_memory(
            memory_needed(plan, X, n_outputs, self.n_networks, min(self.n_networks, n_threads())),
            f"Training {self.n_networks} neural networks on {n_rows:,} rows of {n_columns:,} columns",
            "Lower n_networks, effort or n_jobs, or give fewer rows or columns.",
        )
        rng = np.random.default_rng(check_random_state(self.random_state).randint(2**31))
        folds = choose_folds(n_rows, self.n_networks, classes, copy_groups(X, y), rng)
        self.encoding_ = (
            SparseEncoding.fit(X) if sparse.issparse(X) else DenseEncoding.fit(X, categorical, rng)
        )
        inputs, layout = self.encoding_.encode_training(X)
        ensemble = fit_ensemble(inputs, layout, loss, plan, folds, rng.spawn(self.n_networks))
        self.networks_, self.n_steps_, self.selection_ = ensemble.networks, ensemble.n_steps, ensemble.curve
        return held_out_pooled(ensemble, inputs, loss)

    def _pooled(self, X: Any, loss: type[Loss]) -> np.ndarray:
        check_is_fitted(self, "networks_")
        if self.schema_ is None:
            X = self._query_data(X, **_ACCEPTED)
        else:
            X = self._values(self.schema_.read(as_table(self, X, reset=False)))
        with threads(self.n_jobs):
            return map_rows(
                lambda chunk: loss.pool(all_outputs(self.networks_, self.encoding_(chunk[0]))),
                Rows(X, size=ROWS_AT_ONCE),
            )
