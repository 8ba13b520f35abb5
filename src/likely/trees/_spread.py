"""How far off each row's predicted mean is likely to be, learned from held-out residuals."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import optimize

from likely.compute import OutOfTime, time_limit
from likely.selection import Fold
from likely.trees._boosting import BoostedTrees, boost_folds
from likely.trees._ensemble import Sample, Split
from likely.trees._objectives import NumberObjective

_SETTINGS = {
    "learning_rate": 0.08,
    "num_leaves": 8,
    "min_data_in_leaf": 30,
    "feature_fraction": 0.5,
    "lambda_l2": 10.0,
    "max_delta_step": 1.5,
    "max_bin": 63,
    "cat_smooth": 30.0,
}
_MOST_ROUNDS = 250
_MOST_COLUMNS = 200


@dataclass(eq=False)
class Spread:
    """The expected size of a row's residual: `(level + slope * disagreement) * trees(X, mean)`.

    `disagreement` is the spread among the models behind the mean. Unlike trees, it keeps growing away from
    the training rows. The trees are boosted under a gamma loss, and there are none if they do not help.
    """

    level: float
    slope: float
    trees: list[BoostedTrees]
    centre: float = 0.0  # the trees read the mean as (mean - centre) / unit, which float32 can hold
    unit: float = 1.0

    @classmethod
    def fit(
        cls,
        held_out: Sample,
        mean: np.ndarray,
        disagreement: np.ndarray,
        folds: Sequence[Fold],
        categorical: Sequence[int] = (),
        seed: int = 0,
        seconds: float = math.inf,
    ) -> tuple["Spread", np.ndarray]:
        """The model, and each row's scale as predicted without that row's fold.

        `mean` and `disagreement` are held-out predictions for the rows of `held_out`. The trees get `seconds`.
        """
        size, weight = np.abs(held_out.y - mean), held_out.weight
        typical = float(np.average(size, weights=weight))
        if typical == 0:
            return cls(0.0, 0.0, []), size
        size = np.maximum(size, 0.02 * typical)  # a gamma cannot be zero
        spread = cls(*_line(size / typical, disagreement / typical, weight), [], float(mean.mean()), typical)
        spread.level *= typical
        scale = spread.level + spread.slope * disagreement
        ratios = Sample(_inputs(held_out.X, mean, spread.centre, spread.unit), size / scale, weight)
        categorical = [j for j in categorical if j < _MOST_COLUMNS]
        splits = [Split(ratios.take(fold.train), ratios.take(fold.test), categorical) for fold in folds]
        try:
            with time_limit(seconds):
                boosted = boost_folds(
                    splits, NumberObjective(power=2), _SETTINGS | {"seed": seed}, _MOST_ROUNDS
                )
        except OutOfTime:
            return spread, scale
        spread.trees = boosted.models
        for fold, factor in zip(folds, boosted.held_out, strict=True):
            scale[fold.test] *= factor
        return spread, scale

    def narrow(self, factor: float) -> None:
        """Scale every row's spread, for a mean that is better than the held-out ones were."""
        self.level, self.slope = factor * self.level, factor * self.slope

    def __call__(self, X: np.ndarray, mean: np.ndarray, disagreement: np.ndarray) -> np.ndarray:
        inputs = _inputs(X, mean, self.centre, self.unit)
        factor = np.mean([trees.predict(inputs) for trees in self.trees], axis=0) if self.trees else 1.0
        return (self.level + self.slope * disagreement) * factor


def _inputs(X: np.ndarray, mean: np.ndarray, centre: float, unit: float) -> np.ndarray:
    return np.column_stack([X[:, :_MOST_COLUMNS], (mean - centre) / unit]).astype(np.float32)


def _line(size: np.ndarray, disagreement: np.ndarray, weight: np.ndarray | None) -> tuple[float, float]:
    """Level and slope of a gamma regression with the identity link, by reweighted least squares."""
    design = np.column_stack([np.ones(len(size)), disagreement])
    root_weight = np.ones(len(size)) if weight is None else np.sqrt(weight / weight.mean())
    # The slope is at least this, so that rows on which the models fall out are never given a narrow interval.
    lowest = np.array([0.05, 0.25])
    line = np.array([1.0, 0.0])
    for _ in range(4):
        row_scale = root_weight / (design @ line)
        line = lowest + optimize.nnls(design * row_scale[:, None], (size - design @ lowest) * row_scale)[0]
    return float(line[0]), float(line[1])
