"""Fitting one family on every fold.

A prediction is (n, K) log probabilities for classes, and (n,) means for numbers.
"""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from likely.auto._all_rows import TargetRows
from likely.auto._job import Family, Job
from likely.auto._level_means import MANY_LEVELS, LevelMeans
from likely.compute import parallel_map
from likely.selection import Fold, weight_option
from likely.tables import Features
from likely.trees import ClassObjective, NumberObjective, Recipe, Sample, SampleStream, Split, boost_folds

_LEAST_PROBABILITY = 1e-9


class Training(NamedTuple):
    """One target's rows. A fold with no test rows is a refit."""

    features: Features
    y: np.ndarray
    weight: np.ndarray | None
    folds: Sequence[Fold]
    unlabelled: Features | None = None
    stream: TargetRows | None = None  # all the rows of which the one fold's training rows are a sample

    @property
    def tested(self) -> np.ndarray:
        """Each fold's test rows, one fold after another."""
        return np.concatenate([fold.test for fold in self.folds])

    def sample(self, X: Any, rows: np.ndarray, offset: np.ndarray | None = None) -> Sample:
        return Sample(X, self.y[rows], None if self.weight is None else self.weight[rows], offset)


@dataclass(eq=False)
class EstimatorModel:
    """A fitted estimator, answering with a column for every class even if its fold lacked some."""

    estimator: Any
    n_classes: int | None
    unseen_log_proba: float

    def predict(self, X: Any) -> np.ndarray:
        estimator = self.estimator
        if X.shape[0] == 0:  # which scikit-learn's estimators refuse
            return np.empty(0 if self.n_classes is None else (0, self.n_classes))
        if self.n_classes is None:
            return np.asarray(estimator.predict(X), float).reshape(X.shape[0])
        if hasattr(estimator, "predict_proba"):
            seen = np.log(np.maximum(estimator.predict_proba(X), _LEAST_PROBABILITY))
        else:
            margins = estimator.decision_function(X).reshape(X.shape[0], -1)
            seen = ClassObjective(len(estimator.classes_)).from_raw(margins)
        log_proba = np.full((X.shape[0], self.n_classes), self.unseen_log_proba)
        log_proba[:, estimator.classes_] = seen
        return log_proba


@dataclass(eq=False)
class Constant:
    """Stands in where a fold has nothing to learn from: one value of the target, or no usable column."""

    prediction: np.ndarray  # for one row

    def predict(self, X: Any) -> np.ndarray:
        return np.repeat(self.prediction, X.shape[0], axis=0)


@dataclass(eq=False)
class FoldModel:
    """One family's model of one fold, with its encoder and any model that it corrects."""

    encoder: Any
    model: Any
    base: "FoldModel | None" = None

    def predict(self, encoded: "Encoded") -> np.ndarray:
        X = encoded.by(self.encoder)
        return (
            self.model.predict(X)
            if self.base is None
            else self.model.predict(X, encoded.prediction(self.base))
        )


class Encoded:
    """Some rows, encoded once for each encoder and predicted once by each model."""

    def __init__(self, features: Features) -> None:
        self.features = features
        self._inputs: dict[int, Any] = {}
        self._predictions: dict[int, np.ndarray] = {}

    def by(self, encoder: Any) -> Any:
        if id(encoder) not in self._inputs:
            self._inputs[id(encoder)] = self.encode(encoder)
        return self._inputs[id(encoder)]

    def encode(self, encoder: Any) -> Any:
        return encoder.transform(self.features)

    def prediction(self, model: FoldModel) -> np.ndarray:
        if id(model) not in self._predictions:
            self._predictions[id(model)] = model.predict(self)
        return self._predictions[id(model)]


class _Learned(Encoded):
    """A fold's training rows, whose encoding must not give their own targets away."""

    def __init__(self, features: Features, y: np.ndarray, weight: np.ndarray | None) -> None:
        super().__init__(features)
        self.y, self.weight = y, weight

    def encode(self, encoder: Any) -> Any:
        if isinstance(encoder, LevelMeans):
            return encoder.transform_fitted(self.features, self.y, self.weight)
        return super().encode(encoder)


def stack_of(models: Sequence[FoldModel], encoded: Encoded) -> np.ndarray:
    """The models' predictions side by side: (n, models, K) or (n, models)."""
    return np.stack([encoded.prediction(model) for model in models], axis=1)


class Member(NamedTuple):
    """A family fitted on every fold."""

    name: str
    models: list[FoldModel]
    held_out: np.ndarray  # the predictions for each fold's test rows, one fold after another
    n_rows: int  # the most that a fold learned from


def objective_of(job: Job) -> ClassObjective | NumberObjective:
    return ClassObjective(job.n_outputs) if job.has_classes else NumberObjective(int(job.task == "count"))


@contextmanager
def quiet_solvers() -> Iterator[None]:
    """Threads share the filters of warnings, so any that enter this must all run within one that has."""
    with warnings.catch_warnings():
        # Stacking weighs a family by how it predicts, whatever its solver made of the fit.
        warnings.simplefilter("ignore", ConvergenceWarning)
        warnings.filterwarnings("ignore", "The number of unique classes")  # the task is settled
        yield


def cross_fit(family: Family, job: Job, training: Training, base: Member | None = None) -> Member:
    """Fit the family, encoder included, on each fold's training rows, and predict its test rows."""
    learner = family.build(job)
    training = training if family.streams else training._replace(stream=None)
    if isinstance(learner, Recipe):
        models, held_out = _boost(learner, family, job, training, base)
    else:
        with quiet_solvers():
            fits = parallel_map(lambda k: _fit_fold(family, job, training, k), range(len(training.folds)))
        models, held_out = [model for model, _ in fits], [prediction for _, prediction in fits]
    n_rows = (
        training.stream.rows.n_rows if training.stream else max(len(fold.train) for fold in training.folds)
    )
    return Member(family.name, models, np.concatenate(held_out), n_rows)


def _encode_fold(family: Family, training: Training, fold: Fold) -> tuple[Any, Encoded, Encoded]:
    _, y, weight, _ = training.sample(None, fold.train)
    train = _Learned(training.features.take(fold.train), y, weight)
    # In a stream, the rows that the means came from would see their own targets.
    if family.level_means and training.stream is None and np.any(train.features.n_levels > MANY_LEVELS):
        encoder = LevelMeans.fit(family.encoder(), train.features, y, weight)
    else:
        encoder = family.encoder().fit(train.features, y, weight)
    return encoder, train, Encoded(training.features.take(fold.test))


def _fit_fold(family: Family, job: Job, training: Training, k: int) -> tuple[FoldModel, np.ndarray]:
    fold, estimator = training.folds[k], family.build(replace(job, seed=(job.seed + k) % 2**31))
    encoder, train, test = _encode_fold(family, training, fold)
    X, y, weight, _ = training.sample(train.by(encoder), fold.train)
    if X.shape[1] == 0 or np.all(y == y[0]):
        model = FoldModel(encoder, Constant(objective_of(job).base_rate(y, weight)))
    else:
        options = weight_option(estimator, weight)
        if family.uses_unlabelled:
            options["unlabelled"] = encoder.transform(training.unlabelled)
        if training.stream is None:
            estimator = clone(estimator).fit(X, y, **options)
        else:
            estimator = clone(estimator).fit_stream(training.stream.encoded(encoder))
        model = FoldModel(
            encoder,
            EstimatorModel(estimator, job.n_outputs if job.has_classes else None, np.log(0.5 / len(y))),
        )
    return model, test.prediction(model) if len(fold.test) else objective_of(job).base_rate(y, weight)[:0]


def _boost(
    recipe: Recipe, family: Family, job: Job, training: Training, base: Member | None
) -> tuple[list[FoldModel], list[np.ndarray]]:
    bases: list[Any] = [None] * len(training.folds) if base is None else base.models

    def split(fold_and_base: tuple[Fold, FoldModel | None]) -> tuple[Any, Split]:
        fold, base_model = fold_and_base
        encoder, *parts = _encode_fold(family, training, fold)
        train, test = (
            training.sample(
                part.by(encoder), rows, part.prediction(base_model) if base_model and len(rows) else None
            )
            for part, rows in zip(parts, fold, strict=True)
        )
        whole = training.stream
        stream = None if whole is None else SampleStream(whole.encoded(encoder), whole.rows.sizes)
        return encoder, Split(train, test, encoder.categorical_, stream)

    encoders, splits = zip(*parallel_map(split, zip(training.folds, bases, strict=True)), strict=True)
    boosted = boost_folds(splits, objective_of(job), recipe.settings | {"seed": job.seed}, recipe.max_rounds)
    models = [FoldModel(*parts) for parts in zip(encoders, boosted.models, bases, strict=True)]
    return models, boosted.held_out
