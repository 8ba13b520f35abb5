"""A schema, an encoder and any estimator as one model of tables."""

from collections.abc import Sequence
from copy import deepcopy
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, MetaEstimatorMixin, clone, is_classifier
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, column_or_1d

from likely.errors import InputError
from likely.tables._encoders import DenseEncoder
from likely.tables._estimator_input import is_array
from likely.tables._features import Features
from likely.tables._infer import infer_schema
from likely.tables._labels import read_labels
from likely.tables._read import read_table
from likely.tables._text import TextEncoder


def _estimator_has(method: str) -> Any:
    return available_if(lambda self: hasattr(getattr(self, "estimator_", self.estimator), method))


class TableModel(MetaEstimatorMixin, BaseEstimator):
    """Any estimator, fitted to and predicting from tables with categories, dates, text and gaps.

    Parameters
    ----------
    estimator : estimator
        It is cloned, and fitted to the encoded columns.
    encoder : TreeEncoder, DenseEncoder or TextEncoder, optional
        By default a `TextEncoder` if there is free text and the estimator takes sparse input, else a
        `DenseEncoder`.
    drop : sequence of str
        Columns to leave out. Identifiers and constant columns are left out anyway.

    Attributes
    ----------
    schema_, encoder_, estimator_
        The fitted parts.

    Examples
    --------
    >>> from sklearn.linear_model import LinearRegression
    >>> table = {"colour": ["red", "blue", "red", "blue"], "price": ["$1", "$3", "$1", "$3"]}
    >>> model = TableModel(LinearRegression()).fit(table, "price")
    >>> model.predict({"Colour": ["BLUE"]}).round(3).tolist()
    [3.0]
    """

    def __init__(self, estimator: Any, encoder: Any = None, drop: Sequence[str] = ()) -> None:
        self.estimator = estimator
        self.encoder = encoder
        self.drop = drop

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """`X` is anything that `read_table` takes. `y` is the targets, or the name of their column in `X`."""
        table = read_table(X)
        exclude = [self.drop] if isinstance(self.drop, str) else list(self.drop)
        weight = None if sample_weight is None else column_or_1d(sample_weight, dtype=float)
        if weight is not None and (len(weight) != len(table) or not (weight >= 0).all() or not weight.any()):
            raise InputError("sample_weight needs a number for each row, none negative and not all zero.")
        if isinstance(target := y, str):
            exclude.append(y)
            y, blank = read_labels(table, y)
            if blank.any():
                raise InputError(
                    f"The target is blank in row {blank.argmax() + 1}. Remove the rows that have none."
                )
        self.schema_ = infer_schema(table, exclude=exclude, as_is=is_array(table))
        if not self.schema_.used:
            raise InputError("No column is left beside identifiers and constants. Add one to predict from.")
        features = self.schema_.read(table)
        self.encoder_ = self._new_encoder(features).fit(features, weight=weight)
        weights = {} if weight is None else {"sample_weight": weight}
        self.estimator_ = clone(self.estimator).fit(self._encode(features), y, **weights)
        self.n_features_in_ = len(table.columns) - isinstance(target, str)
        return self

    def _new_encoder(self, features: Features) -> Any:
        if self.encoder is not None:
            return deepcopy(self.encoder)
        return (
            TextEncoder() if features.texts and get_tags(self.estimator).input_tags.sparse else DenseEncoder()
        )

    def _encoded(self, X: Any) -> Any:
        check_is_fitted(self)
        table = read_table(X)
        if not table.named and len(table.columns) != self.n_features_in_:
            raise InputError(
                f"X has {len(table.columns)} features, but TableModel is expecting {self.n_features_in_} "
                "features as input."
            )
        return self._encode(self.schema_.read(table))

    def _encode(self, features: Features) -> Any:
        """As float64, since some estimators work in their input's precision."""
        return self.encoder_.transform(features).astype(float)

    def predict(self, X: Any) -> np.ndarray:
        encoded = self._encoded(X)
        return self.estimator_.predict(encoded)

    @_estimator_has("predict_proba")
    def predict_proba(self, X: Any) -> np.ndarray:
        encoded = self._encoded(X)
        return self.estimator_.predict_proba(encoded)

    @_estimator_has("predict_dist")
    def predict_dist(self, X: Any) -> Any:
        encoded = self._encoded(X)
        return self.estimator_.predict_dist(encoded)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Accuracy for classes, and R² for numbers."""
        metric = accuracy_score if is_classifier(self) else r2_score
        return float(metric(y, self.predict(X), sample_weight=sample_weight))

    @property
    def classes_(self) -> np.ndarray:
        return self.estimator_.classes_

    def __sklearn_tags__(self) -> Any:
        tags, inner = super().__sklearn_tags__(), get_tags(self.estimator)
        tags.estimator_type, tags.target_tags = inner.estimator_type, inner.target_tags
        tags.classifier_tags, tags.regressor_tags = inner.classifier_tags, inner.regressor_tags
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags
