"""The estimators that `likely.fit` returns."""

import math
import time
from collections import Counter
from collections.abc import Sequence
from functools import partial
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from likely import storage
from likely.auto._arrays import targets_as_columns
from likely.auto._dataset import (
    Dataset,
    Roles,
    order_of,
    prepare,
    row_groups,
    row_weights,
)
from likely.auto._evaluation import Answered, Evaluation, evaluation_of, known_answers, unseen_notices
from likely.auto._fitting import fit_dataset
from likely.auto._label_next import rows_to_label
from likely.auto._marginals import Marginals, drift_notices
from likely.auto._merging import merge_evaluations
from likely.auto._predictions import action_columns, decision, describe
from likely.auto._reasons import contributions, reason_columns
from likely.auto._subgroups import Subgroups
from likely.auto._target_model import TargetModel
from likely.auto._targets import NUMBER_TASKS
from likely.auto._territory import Territory
from likely.compute import cluster, memory_limit, progress, threads
from likely.distributions import Classifier, Distribution, Regressor, check_weights, match_labels
from likely.errors import InputError
from likely.tables import (
    Features,
    NoteTally,
    Predictions,
    Table,
    as_table,
    declared_order,
    for_each_chunk,
    in_chunks,
    predictions_for,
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
            return self._joined(self._each_dist(self._read(X)[1]))

    def _read(self, X: Any) -> tuple[Table, Features]:
        check_is_fitted(self)
        table = as_table(self, X, reset=False)
        return table, self.schema_.read(table)

    def _each_dist(self, features: Features) -> list[Distribution]:
        return [target.predict_dist(features, self.territory_) for target in self.targets_]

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
        explain: bool = False,
        label_next: int | None = None,
    ) -> Predictions:
        """The columns that `likely predict` writes, and notices about odd rows and drift.

        `explain` adds each row's main reasons. `label_next` keeps only that many rows, those most worth labelling,
        and adds their `row` numbers.
        """
        with threads(self.n_jobs):
            table, features = self._read(table)
            drift = self._drift(features)
            columns: dict[str, np.ndarray] = {}
            if label_next is not None:
                rows = rows_to_label(self.targets_, features, label_next)
                table, features, columns = (
                    table.take(rows),
                    features.take(rows),
                    {"row": table.positions[rows] + 1},
                )
            self.territory_.add_notes(features)
            for target, dist in zip(self.targets_, self._each_dist(features), strict=True):
                own = describe(dist, interval, quantiles)
                if costs is not None or abstain is not None:
                    own |= action_columns(decision(dist, table, costs, abstain))
                if explain:
                    own |= reason_columns(self._contributions(target, features, dist), table, dist)
                columns |= {self._prefix(target) + name: values for name, values in own.items()}
        written, notices = predictions_for(
            table, self.schema_, features, columns, keep=keep, keys=self.dropped_keys_
        )
        return Predictions(written, drift_notices(drift) + notices)

    def predict_table(self, table: Any, **options: Any) -> Any:
        """What `likely predict` writes, as a data frame of the caller's kind. Options: see `prediction_columns`."""
        return to_frame(self.prediction_columns(table, **options).columns, like=table)

    def write_predictions(
        self, table: Any, path: Any, *, memory: str | int | None = None, dask: Any = None, **options: Any
    ) -> list[str]:
        """Write what `likely predict` does, for a table of any length, and return the notices."""
        with memory_limit(memory), cluster(dask):
            return write_predictions(self, scan_table(table), path, **options).notices

    def explain(self, table: Any) -> Any:
        """What each column adds to each row's predicted number, or to the chance of its predicted class.

        These are Shapley values against typical training values, for the 12 columns that matter most, as a data frame.
        """
        with threads(self.n_jobs):
            features = self._read(table)[1]
            columns: dict[str, np.ndarray] = {}
            for target, dist in zip(self.targets_, self._each_dist(features), strict=True):
                own = self._contributions(target, features, dist)
                columns |= {self._prefix(target) + name: values for name, values in own.items()}
        return to_frame(columns, like=table)

    def drift(self, table: Any) -> dict[str, str]:
        """The columns in which a table differs from the training table by more than chance, and how each does."""
        return self._drift(self._read(table)[1])

    def drift_notices(self, table: Any) -> list[str]:
        """`drift` in a sentence, if there is any."""
        return drift_notices(self.drift(table))

    def _drift(self, features: Features) -> dict[str, str]:
        return self.marginals_.drifted(self.marginals_.count(features), features)

    def _contributions(
        self, target: TargetModel, features: Features, dist: Distribution
    ) -> dict[str, np.ndarray]:
        return contributions(
            target, self.marginals_, self.territory_.tamed(features, target.importance)[0], dist
        )

    def _prefix(self, target: TargetModel) -> str:
        return f"{target.name}_" if len(self.targets_) > 1 else ""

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
            check_is_fitted(self)
            sample, chunks = in_chunks(scan_table(table))
            subgroups, notes = by and Subgroups(sample, by), NoteTally()
            parts, n_rows, unseen = [], 0, Counter[Any]()
            score = partial(self._scored, subgroups, costs, abstain, isinstance(chunks, list))
            for part, n_part, own_unseen, own_notes in for_each_chunk(score, chunks):
                parts += [] if part is None else [part]
                n_rows, unseen = n_rows + n_part, unseen + own_unseen
                notes.add(own_notes)
            if not parts:
                raise InputError(
                    "The target is blank in every row, so there is nothing to score. Use predict for such a table."
                )
            evaluation = merge_evaluations(parts)
            evaluation.n_blank = n_rows - evaluation.assessment.n_rows
            evaluation.notices = unseen_notices(unseen) + self.drift_notices(sample) + notes.notices()
        return evaluation

    def _scored(
        self, subgroups: Any, costs: Any, abstain: float | None, is_all: bool, chunk: Table
    ) -> tuple[Evaluation | None, int, Counter[Any], list[str]]:
        """A chunk's evaluation, its number of rows, its classes that are new, and the notes on its odd rows."""
        unseen = Counter[Any]()
        answers, rows = known_answers(chunk, self.targets_, unseen, is_all)
        if not len(rows):
            return None, len(chunk), unseen, []
        answered, notes = self._answered(chunk, rows, answers)
        members = subgroups(answered.table) if subgroups else {}
        return evaluation_of(answered, self.targets_, costs, abstain, members), len(chunk), unseen, notes

    def _answered(
        self, whole: Table, rows: np.ndarray, answers: list[np.ndarray]
    ) -> tuple[Answered, list[str]]:
        table, features = self._read(whole.take(rows))
        weight = groups = None
        if self.weight is not None and table.matches(self.weight):
            weight = row_weights(whole, self.weight, ~np.isin(np.arange(len(whole)), rows))[rows]
        if self.group is not None and table.matches(self.group):
            groups = row_groups(table, self.group)
        each = self._each_dist(features)
        self.territory_.add_notes(features)
        return Answered(table, answers, each, self._joined(each), weight, groups), list(
            features.notes.values()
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


def seed_of(random_state: Any) -> int:
    if isinstance(random_state, Integral):
        return int(random_state) % 2**31
    return int(check_random_state(random_state).randint(2**31))


def deadline_of(budget: float | None) -> float:
    if budget is not None and not (isinstance(budget, Real) and budget > 0):
        raise InputError(f"The budget must be a number of seconds above 0, not {budget!r}.")
    return math.inf if budget is None else time.monotonic() + budget
