"""The estimators that `likely.fit` returns."""

import math
import os
import time
from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from likely import storage
from likely.auto._arrays import targets_as_columns
from likely.auto._dataset import Dataset, order_of, prepare
from likely.auto._evaluation import Evaluation
from likely.auto._evaluator import Evaluator
from likely.auto._fitting import fit_dataset
from likely.auto._marginals import Marginals, drift_notices
from likely.auto._predictor import Predictor
from likely.auto._roles import Roles
from likely.auto._targets import NUMBER_TASKS
from likely.auto._territory import Territory
from likely.compute import cluster, memory_limit, progress, threads
from likely.distributions import Classifier, Regressor, check_weights, match_labels
from likely.errors import InputError
from likely.tables import (
    Features,
    Predictions,
    as_table,
    declared_order,
    scan_table,
    to_frame,
    write_predictions,
)


class _Auto(BaseEstimator):
    _tasks: ClassVar[tuple[str, ...]]
    classes_: Any  # for several labels, a list

    def __init__(
        self,
        *,
        task: str | None = None,
        drop: Sequence[str] = (),
        group: str | None = None,
        time: str | None = None,
        weight: str | None = None,
        order: Sequence[Any] | None = None,
        families: Any = None,
        budget: float | None = None,
        memory: str | int | None = None,
        n_jobs: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self.task = task
        self.drop = drop
        self.group = group
        self.time = time
        self.weight = weight
        self.order = order
        self.families = families
        self.budget = budget
        self.memory = memory
        self.n_jobs = n_jobs
        self.random_state = random_state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.target_tags.multi_output = True
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to a table or an array. Every column of an array is used as it is."""
        deadline = deadline_of(self.budget)
        if self.task is not None and self.task not in self._tasks:
            raise InputError(
                f"{type(self).__name__} does the tasks {', '.join(self._tasks)}, not {self.task!r}."
            )
        with threads(self.n_jobs), memory_limit(self.memory):
            table = as_table(self, X, reset=True)
            columns, blank = targets_as_columns(self, y, len(table))
            order = order_of(self.order, self.task, [declared_order(y)] if "ordinal" in self._tasks else [])
            data = prepare(
                table,
                columns,
                blank,
                task=self.task or self._usual_task(len(columns), order),
                order=order,
                roles=self._roles,
                weight=check_weights(sample_weight, len(table)),
                targets_in_table=False,
            )
            return self._fit(data, deadline, seed_of(self.random_state))

    def _usual_task(self, n_targets: int, order: Any) -> str:
        raise NotImplementedError

    @property
    def _roles(self) -> Roles:
        return Roles(self.drop, self.group, self.time, self.weight)

    def _fit(self, data: Dataset, deadline: float, seed: int) -> Self:
        fitted = fit_dataset(data, self.families, deadline, seed)
        self.task_, self.schema_, self.source_ = data.task, data.schema, data.source
        self.n_rows_, self.n_blank_, self.left_out_ = fitted.n_rows, data.n_blank, data.left_out
        self.validation_ = fitted.validation
        self.leak_, self.time_check_ = fitted.leak, fitted.time_check
        self.territory_, self.marginals_ = Territory.fit(data.features), Marginals.fit(data.features)
        self.targets_, self.dependence_ = fitted.targets, fitted.dependence
        self.assessment_, self.findings_ = fitted.assessment, fitted.findings
        self.dropped_keys_ = data.dropped_keys
        if data.task not in NUMBER_TASKS:
            classes = [target.classes for target in data.targets]
            self.classes_ = classes[0] if len(classes) == 1 else classes
        progress("Done", 1.0)
        return self

    @property
    def held_out_(self) -> dict[str, float]:
        """Estimates of the scores on new rows. `assessment_` has their standard errors, and the base rate's."""
        return dict(self.assessment_.scores)

    @property
    def leaderboard_(self) -> Any:
        """Each family's own held-out score and its share of the stack, best first, as a pandas data frame."""
        rows = [(target.name, *entry) for target in self.targets_ for entry in target.leaderboard]
        names = ["target", "family", self.targets_[0].leaderboard_score, "weight", "folds", "rows"]
        shown = range(len(self.targets_) == 1, len(names))
        return to_frame({names[j]: np.array([row[j] for row in rows]) for j in shown})

    def predict_dist(self, X: Any) -> Any:
        """The predictive distribution of each row of a path, a table or an array. Extra columns are ignored."""
        with threads(self.n_jobs):
            predictor = self._predictor()
            return predictor.joined(predictor.each_dist(self._features(X)))

    def _predictor(self) -> Predictor:
        check_is_fitted(self)
        return Predictor(
            self.schema_,
            self.targets_,
            self.dependence_,
            self.territory_,
            self.marginals_,
            self.time_check_,
            self.dropped_keys_,
        )

    def _features(self, X: Any) -> Features:
        return self.schema_.read(as_table(self, X, reset=False))

    def prediction_columns(
        self,
        table: Any,
        *,
        interval: float = 0.9,
        quantiles: Sequence[float] = (),
        costs: Any = None,
        abstain: float | None = None,
        keep: Sequence[str] = (),
        explain: bool = False,
        label_next: int | None = None,
    ) -> Predictions:
        """The columns that `likely predict` writes, and notices about odd rows and drift.

        `explain` adds each row's main reasons. `label_next` keeps only that many rows, those most worth labelling,
        and adds their `row` numbers; where some rows have a blank target, it picks among those.
        """
        with threads(self.n_jobs):
            return self._predictor().columns(
                as_table(self, table, reset=False),
                interval,
                quantiles,
                costs,
                abstain,
                keep,
                explain,
                label_next,
            )

    def predict_table(self, table: Any, **options: Any) -> Any:
        """What `likely predict` writes, as a data frame of the caller's kind. Options: see `prediction_columns`."""
        return to_frame(self.prediction_columns(table, **options).columns, like=table)

    def write_predictions(
        self, table: Any, path: Any, *, memory: str | int | None = None, dask: Any = None, **options: Any
    ) -> list[str]:
        """Write what `likely predict` does, for a table of any length, and return the notices."""
        if isinstance(table, str | os.PathLike) and path is not None:
            storage.check_writable(path, inputs=[table])
        with memory_limit(memory), cluster(dask):
            return write_predictions(self, scan_table(table), path, **options).notices

    def explain(self, table: Any) -> Any:
        """What each column adds to each row's predicted number, or to the chance of its predicted class.

        These are Shapley values against typical training values, for the 12 columns that matter most, as a data frame.
        """
        with threads(self.n_jobs):
            return to_frame(self._predictor().contributions(self._features(table)), like=table)

    def drift(self, table: Any) -> dict[str, str]:
        """The columns in which a table differs from the training table by more than chance, and how each does."""
        return self._predictor().drift(self._features(table))

    def drift_notices(self, table: Any) -> list[str]:
        """`drift` in a sentence, if there is any."""
        return drift_notices(self.drift(table))

    def evaluate(
        self,
        table: Any,
        *,
        costs: Any = None,
        abstain: float | None = None,
        by: str | None = None,
        memory: str | int | None = None,
        dask: Any = None,
    ) -> Evaluation:
        """Score the model on a table of any length that holds the target, and with `by` on each group of that column.

        Rows are weighted if the table has the weight column.
        """
        with threads(self.n_jobs), memory_limit(memory), cluster(dask):
            return Evaluator(self._predictor(), self._roles, costs, abstain)(scan_table(table), by)

    def save(self, path: Any) -> None:
        """Write the model to one file, which `likely.load` reads."""
        check_is_fitted(self)
        storage.save(self, path)

    def report(self, path: Any) -> None:
        """Write a self-contained HTML page about the model."""
        from likely import reports

        check_is_fitted(self)
        reports.write_report(self, path)


class AutoClassifier(_Auto, Classifier):
    """A calibrated stack of models for classes, ordered levels or several labels. See `likely.fit`."""

    _tasks = ("class", "ordinal", "multilabel")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    def _usual_task(self, n_targets: int, order: Any) -> str:
        return "multilabel" if n_targets > 1 else "class" if order is None else "ordinal"

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to a table or an array. Every column of an array of numbers is used as it is.

        `classes_` is sorted even for ordered levels, since scikit-learn's scorers take that for granted.
        `predict_dist(X).classes` has the declared order.
        """
        super().fit(X, y, sample_weight)
        if self.task_ == "ordinal":
            self.classes_ = np.sort(self.classes_)
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """Probabilities, with a column for each of `classes_`; for several labels, of each label."""
        dist = self.predict_dist(X)
        if self.task_ != "ordinal":
            return dist.proba
        return dist.proba[:, match_labels(self.classes_.tolist(), dist.classes.tolist())]


class AutoRegressor(_Auto, Regressor):
    """A calibrated stack of models for a count, or for one number or several. See `likely.fit`."""

    _tasks = NUMBER_TASKS

    def _usual_task(self, n_targets: int, order: Any) -> str:
        return "real"


def seed_of(random_state: Any) -> int:
    if isinstance(random_state, Integral):
        return int(random_state) % 2**31
    return int(check_random_state(random_state).randint(2**31))


def deadline_of(budget: float | None) -> float:
    if budget is not None and not (isinstance(budget, Real) and budget > 0):
        raise InputError(f"The budget must be a number of seconds above 0, not {budget!r}.")
    return math.inf if budget is None else time.monotonic() + budget
