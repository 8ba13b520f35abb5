"""What all bases share: validation, standardising, the limit on width, and the pass over rows."""

from abc import ABC, abstractmethod
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.utils.validation import _check_feature_names_in, check_is_fitted

from likely.compute import Rows, moments, parallel_map, row_blocks
from likely.distributions import check_weights, validated
from likely.errors import InputError

MAX_COLUMNS = 20_000
_BLOCK_ROWS = 4096  # a block's scratch arrays stay in cache


class Basis(TransformerMixin, BaseEstimator, ABC):
    """A fixed expansion of the columns. It has no constant column, as models bring their own intercept."""

    @abstractmethod
    def candidates(self, X: Any) -> tuple[str, dict[Any, Self]]:
        """The name of the complexity parameter, and an unfitted basis for each value to average over."""

    @abstractmethod
    def _learn(self, X: np.ndarray, weight: np.ndarray | None) -> int:
        """Store the fitted state, and return the number of output columns."""

    @abstractmethod
    def _expand(self, X: np.ndarray, out: np.ndarray) -> None:
        """Write the expansion of a block of rows to `out`."""

    @abstractmethod
    def _names(self, inputs: np.ndarray) -> list[str]:
        """The names of the output columns, given those of the input."""

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit the basis to the rows of `X`. A row of weight 3 counts as three copies; `y` is ignored."""
        X = self._validated(X, reset=True)
        if (weight := check_weights(sample_weight, len(X))) is not None:
            X, weight = X[weight > 0], weight[weight > 0]
        columns = moments(Rows(X, weight))
        self.mean_ = columns.mean
        self.scale_ = np.sqrt(np.where(columns.variance > 0, columns.variance, 1.0))
        self.n_features_out_ = self._learn(X, weight)
        return self

    def transform(self, X: Any) -> np.ndarray:
        """The expanded columns, (n, n_features_out_). float32 stays float32."""
        check_is_fitted(self, "n_features_out_")
        X = self._validated(X, reset=False)
        out = np.empty((len(X), self.n_features_out_), X.dtype)
        parallel_map(lambda rows: self._expand(X[rows], out[rows]), row_blocks(len(X), _BLOCK_ROWS))
        return out

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The names of the expanded columns."""
        check_is_fitted(self, "n_features_out_")
        return np.array(self._names(_check_feature_names_in(self, input_features)), dtype=object)

    def _validated(self, X: Any, *, reset: bool) -> np.ndarray:
        return validated(self, X, reset=reset, dtype=[np.float64, np.float32])

    def _standardized(self, X: np.ndarray) -> np.ndarray:
        return (X - self.mean_) / self.scale_

    def _with(self, **settings: Any) -> Self:
        """An unfitted copy that gives arrays, whatever `set_output` or `set_config` say."""
        return clone(self).set_params(**settings).set_output(transform="default")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def check_width(width: int, remedy: str) -> None:
    if width > MAX_COLUMNS:
        raise InputError(
            f"The basis would have {width:,} columns, and the limit is {MAX_COLUMNS:,}. {remedy}"
        )
