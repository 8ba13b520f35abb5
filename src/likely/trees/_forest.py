"""Random forests, grown by LightGBM."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from likely.compute import checkpoint, parallel_map
from likely.trees._ensemble import Ensemble, Sample, Split, new_booster
from likely.trees._objectives import ClassObjective, Objective
from likely.trees._shell import TreeClassifierShell, TreeRegressorShell, whole_or_auto

_USUAL_TREES = 150
_MOST_LEAVES = 4096


@dataclass(eq=False)
class Grove:
    """One fold's share of a forest: averaged regression trees for a number, or for each class's indicator.

    LightGBM's own forests of classes average Newton steps on the log odds, which are not frequencies.
    """

    ensembles: list[Ensemble]

    @classmethod
    def fit(cls, split: Split, objective: Objective, n_trees: int, seed: int) -> "Grove":
        train = split.train
        n_rows, n_columns = train.X.shape
        if isinstance(objective, ClassObjective):
            goals = [train.y == k for k in range(objective.n_classes == 2, objective.n_classes)]
            share, leaf = min(1, 1.3 / np.sqrt(max(n_columns, 1))), 1 if n_rows < 1000 else 2
        else:
            goals, share, leaf = [train.y], 0.5, 2
        settings = {
            "objective": "l2",
            "boosting": "rf",
            "bagging_fraction": 0.8,
            "bagging_freq": 1,
            "feature_fraction_bynode": share,
            "num_leaves": int(np.clip(n_rows // leaf, 2, _MOST_LEAVES)),
            "min_data_in_leaf": max(leaf, n_rows // (2 * _MOST_LEAVES)),
            "min_gain_to_split": 1e-6,
            "min_data_in_bin": 1,
            "max_bin": 63 if isinstance(objective, ClassObjective) else 127,
            "min_data_per_group": 10,
            "histogram_pool_size": 128,
            "seed": seed,
        }
        return cls(
            [_average_trees(train._replace(y=goal), split.categorical, settings, n_trees) for goal in goals]
        )

    def predict(self, X: np.ndarray) -> np.ndarray:
        """(n, ensembles)."""
        return np.hstack([ensemble.raw_scores(X) for ensemble in self.ensembles])


def _average_trees(
    train: Sample, categorical: Sequence[int], settings: dict[str, Any], n_trees: int
) -> Ensemble:
    mean = np.average(train.y, weights=train.weight)
    sd = float(np.sqrt(np.average((train.y - mean) ** 2, weights=train.weight)))
    booster = new_booster(train._replace(y=(train.y - mean) / sd), categorical, settings) if sd else None
    if booster is None:
        return Ensemble("", np.array([mean]))
    for _ in range(n_trees):
        checkpoint()
        booster.update()
    # Raw scores are the trees' sum, not their average.
    return Ensemble(booster.model_to_string(), np.array([mean]), sd / max(booster.num_trees(), 1))


class _Forest:
    def __init__(
        self, n_trees: int | str = "auto", *, n_jobs: int | None = None, random_state: Any = 0
    ) -> None:
        self.n_trees = n_trees
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _grow(
        self, splits: Sequence[Split], everything: Sample, objective: Objective, seed: int
    ) -> list[np.ndarray]:
        usual = _USUAL_TREES / np.sqrt(max(getattr(objective, "n_classes", 2) / 2, 1))
        each = int(np.ceil((whole_or_auto("n_trees", self.n_trees) or usual) / len(splits)))
        self.n_trees_ = each * len(splits)

        def grow(k: int) -> tuple[Grove, np.ndarray]:
            grove = Grove.fit(splits[k], objective, each, (seed + k) % 2**31)
            return grove, self._as_prediction(grove.predict(splits[k].test.X))

        self.groves_, held_out = map(list, zip(*parallel_map(grow, range(len(splits))), strict=True))
        return held_out

    def _predict(self, X: np.ndarray, folds: slice = slice(None)) -> np.ndarray:
        return self._as_prediction(
            np.mean(parallel_map(lambda grove: grove.predict(X), self.groves_[folds]), axis=0)
        )

    def _as_prediction(self, averages: np.ndarray) -> np.ndarray:
        raise NotImplementedError


class ForestClassifier(_Forest, TreeClassifierShell):
    """A random forest with calibrated probabilities.

    Each sixth of the trees is grown without a sixth of the rows, and those rows calibrate the forest.
    With more than two classes, each class has trees of its own.

    Parameters
    ----------
    n_trees : int or "auto"
        Rounded up to a multiple of six, as `n_trees_`. "auto" is 150, and fewer for each of many classes.
    """

    def _as_prediction(self, averages: np.ndarray) -> np.ndarray:
        shares = np.hstack([1 - averages, averages]) if averages.shape[1] == 1 else averages
        # No vote among a few dozen trees is weak evidence, so a class keeps a small share regardless.
        shares = np.maximum(shares, 0) + 0.02 / shares.shape[1]
        return np.log(shares / shares.sum(axis=1, keepdims=True))


class ForestRegressor(_Forest, TreeRegressorShell):
    """A random forest whose predictive spread and shape depend on the row.

    It is grown as `ForestClassifier` is, and calibrated as `BoostedRegressor` is.
    """

    def _as_prediction(self, averages: np.ndarray) -> np.ndarray:
        return averages[:, 0]
