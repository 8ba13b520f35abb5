"""Predicting without looking at the inputs: the score to beat."""

from dataclasses import dataclass

import numpy as np

from likely.auto._targets import Target
from likely.compute import weighted_quantile
from likely.distributions import Categorical, Distribution, Quantiles, ResidualShape, Rounded
from likely.trees import ClassObjective

_COUNT_LEVELS = np.concatenate([[0.001, 0.003], np.linspace(0.01, 0.99, 50), [0.997, 0.999]])


@dataclass(eq=False)
class BaseRate:
    """The target's own distribution, as one row of probabilities or of quantiles at `levels`."""

    task: str
    classes: np.ndarray | None
    levels: np.ndarray
    row: np.ndarray

    @classmethod
    def fit(cls, target: Target, rows: np.ndarray, weight: np.ndarray | None) -> "BaseRate":
        y, weight = target.y[rows], None if weight is None else weight[rows]
        if target.classes is not None:
            proba = np.exp(ClassObjective(len(target.classes)).base_rate(y, weight))
            return cls(target.task, target.classes, np.empty(0), proba[0])
        if target.task == "count":
            jitter = np.random.default_rng(0).uniform(-0.5, 0.5, len(y))
            return cls(target.task, None, _COUNT_LEVELS, weighted_quantile(y + jitter, _COUNT_LEVELS, weight))
        mean = np.full(len(y), np.average(y, weights=weight))
        dist = ResidualShape.fit(y, mean, None, weight)(mean[:1])
        return cls(target.task, None, dist.levels, dist.values[0])

    def rows(self, n_rows: int) -> np.ndarray:
        return np.tile(self.row, (n_rows, 1))

    def dist(self, rows: np.ndarray) -> Distribution:
        """The distribution with these rows of probabilities or quantiles."""
        if self.classes is not None:
            return Categorical(rows, self.classes, ordered=self.task == "ordinal")
        dist = Quantiles(self.levels, rows)
        return Rounded(dist) if self.task == "count" else dist
