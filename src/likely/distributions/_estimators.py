"""Where distributions meet scikit-learn: the estimators' base classes, `predict_dist` and scorers."""

import inspect
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted

from likely.distributions._base import Distribution
from likely.distributions._categorical import Categorical
from likely.distributions._continuous import Normal
from likely.distributions._scores import brier, calibration_error, coverage, crps, log_loss
from likely.distributions._validation import check_weights, validated
from likely.errors import InputError


class _Supervised(BaseEstimator):
    def predict_dist(self, X: Any) -> Any:
        """The predictive distribution of each row."""
        raise NotImplementedError

    def _weighted_rows(self, X: Any, y: Any, sample_weight: Any, **options: Any) -> tuple[Any, Any, Any]:
        X, y = validated(self, X, y, **options)
        weight = check_weights(sample_weight, X.shape[0])
        if weight is None or weight.all():
            return X, y, weight
        kept = np.flatnonzero(weight)
        return X[kept], y[kept], weight[kept]

    def _query_data(self, X: Any, **options: Any) -> Any:
        """Validated rows to predict for; `options` are those of `check_array`."""
        check_is_fitted(self)
        return validated(self, X, reset=False, **options)


class Classifier(ClassifierMixin, _Supervised):
    """A classifier whose `predict_dist` gives a `Categorical`; its other predictions follow from that."""

    classes_: np.ndarray

    def _training_data(
        self, X: Any, y: Any, sample_weight: Any = None, **options: Any
    ) -> tuple[Any, np.ndarray, np.ndarray | None]:
        """Validated X, class codes and weights, without the rows of weight 0. Sets `classes_`."""
        X, y, weight = self._weighted_rows(X, y, sample_weight, **options)
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        return X, codes, weight

    def predict(self, X: Any) -> np.ndarray:
        """The most probable class of each row."""
        return self.predict_dist(X).mode()

    def predict_proba(self, X: Any) -> np.ndarray:
        """Probabilities, with a column for each of `classes_`."""
        return self.predict_dist(X).proba

    def predict_log_proba(self, X: Any) -> np.ndarray:
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))


class Regressor(RegressorMixin, _Supervised):
    """A regressor whose `predict` is the mean of its `predict_dist`."""

    def _training_data(
        self, X: Any, y: Any, sample_weight: Any = None, **options: Any
    ) -> tuple[Any, np.ndarray, np.ndarray | None]:
        """Validated X, float64 y and weights, without the rows of weight 0."""
        X, y, weight = self._weighted_rows(X, y, sample_weight, y_numeric=True, **options)
        return X, np.asarray(y, np.float64), weight

    def predict(self, X: Any) -> np.ndarray:
        """The mean of each row's predictive distribution."""
        return self.predict_dist(X).mean()


def unwrap(model: Any, X: Any) -> tuple[Any, Any]:
    """The estimator inside any pipelines and search objects, and X as it reaches that estimator."""
    while not hasattr(model, "predict_dist"):
        if hasattr(model, "best_estimator_"):
            model = model.best_estimator_
        elif hasattr(model, "steps"):
            for _, step in model.steps[:-1]:
                X = X if step in (None, "passthrough") else step.transform(X)
            model = model.steps[-1][1]
        else:
            break
    return model, X


def own_dist(model: Any, X: Any) -> Distribution | None:
    """What an unwrapped estimator says of its uncertainty; None if it gives point predictions alone."""
    if hasattr(model, "predict_dist"):
        return model.predict_dist(X)
    if hasattr(model, "predict_proba"):
        return Categorical(model.predict_proba(X), model.classes_)
    if "return_std" in inspect.signature(model.predict).parameters:
        return Normal(*model.predict(X, return_std=True))
    return None


def predict_dist(model: Any, X: Any) -> Distribution:
    """The predictive distributions of `model`, seen through scikit-learn's pipelines and search objects.

    It also takes any classifier with `predict_proba`, and any regressor with `predict(X, return_std=True)`.
    """
    model, X = unwrap(model, X)
    if (dist := own_dist(model, X)) is None:
        raise InputError(
            f"{type(model).__name__} gives no distribution. To calibrate one for it, "
            "pass it to likely.fit as families=[estimator]."
        )
    return dist


_LOSSES = {"log_loss": log_loss, "brier": brier, "crps": crps, "calibration_error": calibration_error}


@dataclass(frozen=True)
class _Scorer:
    name: str
    level: float

    def __call__(self, estimator: Any, X: Any, y: Any, sample_weight: Any = None) -> float:
        dist = predict_dist(estimator, X)
        if self.name == "coverage":
            return coverage(dist, y, sample_weight, level=self.level)
        return -_LOSSES[self.name](dist, y, sample_weight)


def scorer(name: str, *, level: float = 0.9) -> _Scorer:
    """A scikit-learn scorer: "log_loss", "brier", "crps", "calibration_error" or "coverage".

    Losses are negated, since scikit-learn maximises. Coverage is the plain share inside the `level` interval.
    """
    if name not in (*_LOSSES, "coverage"):
        raise InputError(f"There is no score named {name!r}. Use one of: {', '.join(_LOSSES)}, coverage.")
    return _Scorer(name, level)
