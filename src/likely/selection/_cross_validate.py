"""Cross-validation and validation curves, for any estimator."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.base import clone, is_classifier
from sklearn.utils import _safe_indexing as take_rows
from sklearn.utils.validation import check_consistent_length, has_fit_parameter

from likely.compute import parallel_map, threads
from likely.distributions import check_weights, mean_and_error, own_dist, score_table, unwrap
from likely.errors import InputError
from likely.selection._copies import as_numbers, copy_groups
from likely.selection._curve import Curve
from likely.selection._folds import Fold, make_folds, merge_groups

_HIGHER_IS_BETTER = ("accuracy",)


@dataclass
class CrossValidation:
    """Held-out scores by name; the first is the headline. `result["log_loss"]` is `scores["log_loss"]`."""

    scores: dict[str, float]
    errors: dict[str, float]  # standard errors
    fold_scores: dict[str, np.ndarray]
    folds: list[Fold]
    estimators: list[Any]  # one fitted on each fold

    def __getitem__(self, name: str) -> float:
        return self.scores[name]

    def __repr__(self) -> str:
        scores = ", ".join(
            f"{name}={score:.4g}±{self.errors[name]:.2g}" for name, score in self.scores.items()
        )
        return f"CrossValidation({scores})"


class _Rows(NamedTuple):
    """The user's rows, checked and split."""

    X: Any
    given_y: Any  # what estimators are fitted to: it may hold the order of levels
    y: np.ndarray
    weight: np.ndarray | None
    groups: np.ndarray | None
    folds: list[Fold]

    def scores(self, fitted: Any, rows: np.ndarray) -> dict[str, np.ndarray]:
        return _row_scores(fitted, take_rows(self.X, rows), self.y[rows])

    def mean(self, scores: np.ndarray, rows: np.ndarray) -> float:
        """NaN if the rows weigh nothing."""
        weight = np.ones(len(rows)) if self.weight is None else self.weight[rows]
        return float(np.average(scores, weights=weight)) if weight.any() else np.nan


def cross_validate(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    cv: Any = 5,
    groups: Any = None,
    times: Any = None,
    sample_weight: Any = None,
    n_jobs: int | None = None,
    random_state: Any = 0,
) -> CrossValidation:
    """Fit a clone of any estimator on each fold, side by side, and score it on the rows held out.

    `cv` is a number of folds, a scikit-learn splitter or a list of (train, test) rows. Given a number, folds
    are stratified for classifiers, keep each of `groups` and the copies of a row together, and run forward in
    `times`. An estimator without distributions gets only accuracy, or absolute and squared error.
    """
    return _scored(estimator, _split(estimator, X, y, cv, groups, times, sample_weight, random_state), n_jobs)


def _split(
    estimator: Any,
    X: Any,
    y: Any,
    cv: Any = 5,
    groups: Any = None,
    times: Any = None,
    sample_weight: Any = None,
    random_state: Any = 0,
) -> _Rows:
    try:
        check_consistent_length(X, y, groups, times)
    except ValueError as error:
        raise InputError(f"{error}. Give X, y and any groups or times the same rows.") from error
    X, given_y = X.tocsr() if sparse.issparse(X) else X, y.toarray() if sparse.issparse(y) else y
    y, groups, times = np.asarray(given_y), _without_blanks(groups, "groups"), _without_blanks(times, "times")
    if isinstance(cv, Integral):
        if times is None:
            groups = merge_groups(groups, copy_groups(as_numbers(X), y))
        classes = y if is_classifier(estimator) and y.ndim == 1 else None
        folds = make_folds(len(y), int(cv), classes, groups, times, random_state)
    elif isinstance(cv, str) or not (hasattr(cv, "split") or isinstance(cv, Iterable)):
        raise InputError(
            f"cv must be a number of folds, a splitter or a list of (train, test) rows, not {cv!r}."
        )
    else:
        pairs, numbers = cv.split(X, y, groups) if hasattr(cv, "split") else cv, np.arange(len(y))
        folds = [Fold(numbers[np.asarray(train)], numbers[np.asarray(test)]) for train, test in pairs]
    given_y = given_y if hasattr(given_y, "shape") else y
    return _Rows(X, given_y, y, check_weights(sample_weight, len(y)), groups, folds)


def _without_blanks(values: Any, name: str) -> np.ndarray | None:
    if values is None:
        return None
    import pandas as pd

    if (blank := pd.isna(array := np.asarray(values))).any():
        raise InputError(f"{name} is blank in row {blank.argmax() + 1}. Fill it in, or leave that row out.")
    return array


def _scored(estimator: Any, rows: _Rows, n_jobs: int | None) -> CrossValidation:
    X, given_y, _, weight, groups, folds = rows

    def run(fold: Fold) -> tuple[Any, dict[str, np.ndarray]]:
        options = weight_option(estimator, None if weight is None else weight[fold.train])
        fitted = clone(estimator).fit(take_rows(X, fold.train), take_rows(given_y, fold.train), **options)
        return fitted, rows.scores(fitted, fold.test)

    with threads(n_jobs):
        estimators, tables = zip(*parallel_map(run, folds), strict=True)
    tested = np.concatenate([fold.test for fold in folds])
    result = CrossValidation({}, {}, {}, folds, list(estimators))
    for name in tables[0]:
        scores = [table[name] for table in tables]
        result.scores[name], result.errors[name] = mean_and_error(
            np.concatenate(scores),
            np.ones(len(tested)) if weight is None else weight[tested],
            tested if groups is None else groups[tested],
        )
        result.fold_scores[name] = np.array([*map(rows.mean, scores, (fold.test for fold in folds))])
    return result


def validation_curve(
    estimator: Any,
    X: Any,
    y: Any,
    parameter: str,
    values: Sequence[Any],
    *,
    score: str | None = None,
    **options: Any,
) -> Curve:
    """The held-out and training `score` at each of the `values` of one parameter, on the same folds.

    `score` defaults to the headline score, and `options` are those of `cross_validate`.
    """
    if len(values) == 0:
        raise InputError(f"Give at least one value of {parameter} to try.")
    n_jobs, held_out, errors, train = options.pop("n_jobs", None), [], [], []
    rows = _split(estimator, X, y, **options)
    for value in values:
        result = _scored(clone(estimator).set_params(**{parameter: value}), rows, n_jobs)
        score = score or next(iter(result.scores))
        if score not in result.scores:
            raise InputError(
                f"There is no score {score!r} for this estimator. Use one of: {', '.join(result.scores)}."
            )
        held_out.append(result.scores[score])
        errors.append(result.errors[score])
        fits = zip(result.estimators, result.folds, strict=True)
        train.append(np.mean([rows.mean(rows.scores(fit, f.train)[score], f.train) for fit, f in fits]))
    best = np.argmax(held_out) if score in _HIGHER_IS_BETTER else np.argmin(held_out)
    tried = np.array(values) if all(np.isscalar(value) for value in values) else np.fromiter(values, object)
    return Curve(
        parameter, tried, np.array(held_out), str(score), values[int(best)], np.array(errors), np.array(train)
    )


def _row_scores(fitted: Any, X: Any, y: np.ndarray) -> dict[str, np.ndarray]:
    model, X = unwrap(fitted, X)
    if (dist := own_dist(model, X)) is not None:
        return score_table(dist, y)
    predicted, y = np.reshape(model.predict(X), (len(y), -1)), y.reshape(len(y), -1)
    if is_classifier(model):
        return {"accuracy": np.mean(predicted == y, axis=1)}
    return {
        "squared_error": np.mean((predicted - y) ** 2, axis=1),
        "absolute_error": np.abs(predicted - y).mean(1),
    }


def weight_option(estimator: Any, weight: np.ndarray | None) -> dict[str, np.ndarray]:
    """The keyword by which `estimator.fit` takes row weights; a pipeline's go to its last step."""
    if weight is None:
        return {}
    if hasattr(estimator, "steps"):
        name, last = estimator.steps[-1]
        return {f"{name}__{keyword}": weight for keyword in weight_option(last, weight)}
    if not (has_fit_parameter(estimator, "sample_weight") or has_fit_parameter(estimator, "params")):
        raise InputError(
            f"{type(estimator).__name__} takes no row weights. Leave out either it or the weights."
        )
    return {"sample_weight": weight}
