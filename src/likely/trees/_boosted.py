"""Boosted trees as estimators."""

from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np

from likely.compute import parallel_map
from likely.errors import InputError, whole_or_auto
from likely.trees._boosting import boost_folds
from likely.trees._ensemble import Sample, Split
from likely.trees._objectives import Objective
from likely.trees._recipes import boosting_recipe, usual_seconds
from likely.trees._shell import TreeClassifierShell, TreeRegressorShell


class _Boosted:
    def __init__(
        self,
        n_rounds: int | str = "auto",
        *,
        learning_rate: float | str = "auto",
        n_leaves: int | str = "auto",
        n_jobs: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self.n_rounds = n_rounds
        self.learning_rate = learning_rate
        self.n_leaves = n_leaves
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _grow(
        self, splits: Sequence[Split], everything: Sample, objective: Objective, seed: int
    ) -> list[np.ndarray]:
        n_rows, n_columns = splits[0].train.X.shape
        sizes = n_rows, n_columns, getattr(objective, "n_classes", 1)
        settings, max_rounds = boosting_recipe(*sizes, usual_seconds(*sizes))
        settings["num_leaves"] = whole_or_auto("n_leaves", self.n_leaves, 2) or settings["num_leaves"]
        if isinstance(self.learning_rate, Real) and 0 < float(self.learning_rate) <= 1:
            max_rounds = int(max_rounds * max(1, settings["learning_rate"] / self.learning_rate))
            settings["learning_rate"] = float(self.learning_rate)
        elif self.learning_rate != "auto":
            raise InputError(
                f"learning_rate must be 'auto' or above 0 and at most 1, not {self.learning_rate!r}."
            )
        fixed = whole_or_auto("n_rounds", self.n_rounds)
        boosted = boost_folds(
            splits, objective, settings | {"seed": seed}, fixed or max_rounds, stop_early=fixed is None
        )
        self.models_, self.selection_, self.n_rounds_ = boosted.models, boosted.curve, boosted.curve.chosen
        self.learning_rate_, self.n_leaves_ = settings["learning_rate"], settings["num_leaves"]
        return boosted.held_out

    def _predict(self, X: np.ndarray, folds: slice = slice(None)) -> np.ndarray:
        return np.mean(parallel_map(lambda model: model.predict(X), self.models_[folds]), axis=0)


class BoostedClassifier(_Boosted, TreeClassifierShell):
    """Gradient-boosted trees with calibrated probabilities.

    Six models are boosted in step, each without a sixth of the rows, until their held-out loss stops falling.
    Their average is calibrated on those held-out rows.

    Parameters
    ----------
    n_rounds : int or "auto"
    learning_rate, n_leaves : number or "auto"
        By default they follow from the size of the data.

    Attributes
    ----------
    n_rounds_, learning_rate_, n_leaves_
    selection_ : Curve
        The held-out loss against the rounds.

    Examples
    --------
    >>> X = np.linspace(-1, 1, 200)[:, None]
    >>> BoostedClassifier().fit(X, abs(X[:, 0]) > 0.5).predict([[0.0], [0.9]])
    array([False,  True])
    """


class BoostedRegressor(_Boosted, TreeRegressorShell):
    """Gradient-boosted trees whose predictive spread and shape depend on the row.

    The mean is fitted as in `BoostedClassifier`, with the same parameters. A second, small model learns the
    size of the held-out residuals, and their quantiles along the predicted mean give the shape.
    """
