"""`fit`, and the estimators that it returns."""

import math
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
from likely.auto._assessment import assess, assess_jointly
from likely.auto._dataset import (
    Dataset,
    Roles,
    describe_folds,
    listed,
    prepare,
    read_targets,
    row_groups,
    row_weights,
)
from likely.auto._evaluation import Evaluation, known_answers, realised_costs
from likely.auto._fitting import fit_dataset
from likely.auto._predictions import action_columns, decision, describe
from likely.auto._targets import NUMBER_TASKS
from likely.compute import progress, threads
from likely.distributions import Classifier, Distribution, Regressor, check_weights, match_labels, score_table
from likely.errors import InputError
from likely.tables import (
    Features,
    Predictions,
    Table,
    as_table,
    declared_order,
    predictions_for,
    read_table,
    row_notices,
    to_frame,
)


class _Auto(BaseEstimator):
    _tasks: ClassVar[tuple[str, ...]]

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
        self.n_jobs = n_jobs
        self.random_state = random_state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.target_tags.multi_output = True
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to a table or an array. Every column of an array is used as it is."""
        deadline = _deadline(self.budget)
        if self.task is not None and self.task not in self._tasks:
            raise InputError(
                f"{type(self).__name__} does the tasks {', '.join(self._tasks)}, not {self.task!r}."
            )
        with threads(self.n_jobs):
            table = as_table(self, X, reset=True)
            columns, blank = targets_as_columns(self, y, len(table))
            order = _order(self.order, self.task, [declared_order(y)] if "ordinal" in self._tasks else [])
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
            return self._fit(data, table, deadline)

    def _usual_task(self, n_targets: int, order: Any) -> str:
        raise NotImplementedError

    @property
    def _roles(self) -> Roles:
        return Roles(self.drop, self.group, self.time, self.weight)

    def _fit(self, data: Dataset, table: Table, deadline: float) -> Self:
        seed = self.random_state
        seed = (
            int(seed) % 2**31 if isinstance(seed, Integral) else int(check_random_state(seed).randint(2**31))
        )
        fitted = fit_dataset(data, self.families, deadline, seed)
        self.task_, self.schema_, self.source_ = data.task, data.schema, table.source
        self.n_rows_, self.n_blank_, self.left_out_ = fitted.n_rows, data.n_blank, data.left_out
        self.validation_ = describe_folds(data, fitted.n_folds, self._roles)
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
        names = ["target", "family", self.targets_[0].leaderboard_score, "weight", "folds"]
        shown = range(len(self.targets_) == 1, len(names))
        return to_frame({names[j]: np.array([row[j] for row in rows]) for j in shown})

    def predict_dist(self, X: Any) -> Any:
        """The predictive distribution of each row of a path, a table or an array. Extra columns are ignored."""
        with threads(self.n_jobs):
            return self._joined(self._marginals(self._read(X)[1]))

    def _read(self, X: Any) -> tuple[Table, Features]:
        check_is_fitted(self)
        table = as_table(self, X, reset=False)
        return table, self.schema_.read(table)

    def _marginals(self, features: Features) -> list[Distribution]:
        return [target.predict_dist(features) for target in self.targets_]

    def _joined(self, marginals: list[Distribution]) -> Distribution:
        if self.dependence_ is None:
            return marginals[0]
        return self.dependence_(marginals, [target.name for target in self.targets_])

    def prediction_columns(
        self,
        table: Any,
        *,
        interval: float = 0.9,
        quantiles: Sequence[float] = (),
        costs: Any = None,
        abstain: float | None = None,
        keep: Sequence[str] = (),
    ) -> Predictions:
        """The columns that `likely predict` writes, and notices about odd rows."""
        with threads(self.n_jobs):
            table, features = self._read(table)
            columns = {}
            for target, dist in zip(self.targets_, self._marginals(features), strict=True):
                own = describe(dist, interval, quantiles)
                if costs is not None or abstain is not None:
                    own |= action_columns(decision(dist, table, costs, abstain))
                prefix = f"{target.name}_" if len(self.targets_) > 1 else ""
                columns |= {prefix + name: values for name, values in own.items()}
        return predictions_for(table, self.schema_, features, columns, keep=keep, keys=self.dropped_keys_)

    def predict_table(self, table: Any, **options: Any) -> Any:
        """What `likely predict` writes, as a data frame of the caller's kind. Options: see `prediction_columns`."""
        return to_frame(self.prediction_columns(table, **options).columns, like=table)

    def evaluate(self, table: Any, *, costs: Any = None, abstain: float | None = None) -> Evaluation:
        """Score the model on a table that holds the target. Rows are weighted if it has the weight column."""
        with threads(self.n_jobs):
            check_is_fitted(self)
            whole = read_table(table)
            answers, rows, notices = known_answers(whole, self.targets_)
            table, features = self._read(whole.take(rows))
            weight = groups = None
            if self.weight is not None and table.matches(self.weight):
                weight = row_weights(whole, self.weight, ~np.isin(np.arange(len(whole)), rows))[rows]
            if self.group is not None and table.matches(self.group):
                groups = row_groups(table, self.group)
            marginals = self._marginals(features)
            bases = [target.base_rate.dist(target.base_rate.rows(len(rows))) for target in self.targets_]
            parts = list(zip(marginals, bases, answers, strict=True))
            by_target = {
                t.name: assess(*part, weight, groups) for t, part in zip(self.targets_, parts, strict=True)
            }
            if self.dependence_ is None:
                (assessment,) = by_target.values()
            else:
                truth = np.column_stack([values.astype(object) for values in answers])
                assessment = assess_jointly(
                    score_table(self._joined(marginals), truth), bases, truth, weight, groups
                )
            paid = None
            if costs is not None or abstain is not None:
                each = [realised_costs(dist, y, table, costs, abstain, weight) for dist, _, y in parts]
                paid = {name: sum(part.get(name, math.nan) for part in each) for name in each[0]}
        return Evaluation(
            assessment, by_target, len(whole) - len(rows), notices + row_notices(features), paid
        )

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


def _deadline(budget: float | None) -> float:
    if budget is not None and not (isinstance(budget, Real) and budget > 0):
        raise InputError(f"The budget must be a number of seconds above 0, not {budget!r}.")
    return math.inf if budget is None else time.monotonic() + budget


def fit(
    table: Any,
    target: str | Sequence[str] | None = None,
    *,
    task: str | None = None,
    drop: Sequence[str] = (),
    group: str | None = None,
    time: str | None = None,
    weight: str | None = None,
    order: Sequence[Any] | None = None,
    families: Any = None,
    budget: float | None = None,
    n_jobs: int | None = None,
    random_state: Any = 0,
) -> AutoClassifier | AutoRegressor:
    """Learn to predict a column of a table: fit several families on shared folds, stack them and calibrate.

    Parameters
    ----------
    table : path, or pandas, Polars or Arrow table
        A folder of documents or pictures, with a subfolder for each class, needs no `target`.
    target : str or list of str
        Several targets are all numbers, or all yes/no labels.
    task : {"class", "ordinal", "multilabel", "real", "count"}, optional
        Inferred unless given.
    drop : list of str
        Columns not to use. Identifiers and constant columns are set aside anyway.
    group, time, weight : str, optional
        The columns that say which rows are held out together, in which order rows came, and how much each counts.
    order : list, optional
        The target's levels, lowest first. An ordered categorical column needs none.
    families : list of names and estimators, optional
        By default, those that suit the table and are quick enough on it.
    budget : float, optional
        The most seconds to take. Without it, the same seed always gives the same model.
    n_jobs : int, optional
        Threads; all usable cores by default.

    Returns
    -------
    AutoClassifier or AutoRegressor
        With `held_out_` (estimated scores on new rows), `leaderboard_`, `findings_` and `schema_`.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> model = fit(load_iris(as_frame=True).frame, "target", task="class")
    >>> model.held_out_["accuracy"] > 0.9
    True
    """
    deadline = _deadline(budget)
    drop, order = tuple(listed(drop)), None if order is None else listed(order)
    options = {"task": task, "drop": drop, "group": group, "time": time, "weight": weight, "order": order}
    options |= {"families": families, "budget": budget, "n_jobs": n_jobs, "random_state": random_state}
    with threads(n_jobs):
        progress("Reading the table", 0.0)
        table = read_table(table)
        columns, blank = read_targets(table, _target_names(table, target), task)
        order = _order(order, task, [table.columns[name].order for name in columns])
        data = prepare(table, columns, blank, task=task, order=order, roles=Roles(drop, group, time, weight))
        model = AutoRegressor(**options) if data.task in NUMBER_TASKS else AutoClassifier(**options)  # type: ignore[arg-type]
        return model._fit(data, table, deadline)


def _order(given: Any, task: str | None, declared: list[Any]) -> Any:
    """The order that was given, else the one that a single target declares by its type, if the task allows."""
    return declared[0] if given is None and len(declared) == 1 and task in (None, "ordinal") else given


def _target_names(table: Table, target: Any) -> list[str]:
    names = listed(target)
    if not names and table.names not in (["file", "text", "label"], ["file", "picture", "label"]):
        raise InputError(
            f"Name the column to predict with --target. The columns are: {', '.join(table.names[:20])}."
        )
    return names or ["label"]
