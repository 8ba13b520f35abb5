"""Where distributions meet scikit-learn: the estimators' base classes, `predict_dist` and scorers."""

import inspect
from dataclasses import dataclass
from typing import Any

import narwhals as nw
import numpy as np
from narwhals.dependencies import is_into_dataframe
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import check_array
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from likely.distributions._base import Distribution
from likely.distributions._categorical import Categorical
from likely.distributions._continuous import Normal
from likely.distributions._scores import brier, calibration_error, coverage, crps, log_loss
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


def validated(estimator: Any, X: Any, y: Any = "no_validation", *, reset: bool = True, **options: Any) -> Any:
    """scikit-learn's `validate_data`, except that a fitted estimator finds a data frame's columns by name."""
    if not reset and hasattr(estimator, "feature_names_in_") and is_into_dataframe(X):
        frame, names = nw.from_native(X, eager_only=True), estimator.feature_names_in_.tolist()
        if frame.columns != names and set(names) <= set(frame.columns):
            X = frame.select(nw.col(names)).to_native()
    try:
        return validate_data(estimator, X, y, reset=reset, **options)
    except ValueError as error:
        message = str(error)
        if message.startswith(("Input X contains NaN", "could not convert string")):
            cause = message.splitlines()[0].rstrip(".")
            message = (
                f"{cause}. {type(estimator).__name__} takes only numbers, without gaps: for a table with blanks or "
                "text, use likely.fit or likely.TableModel."
            )
        raise InputError(message) from error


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
