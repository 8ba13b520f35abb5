"""Random forests.

They are grown here on binned columns: LightGBM's forests need trees of their own for each class, and
took five times as long as scikit-learn's on deep trees.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from likely.compute import checkpoint, parallel_map
from likely.errors import whole_or_auto
from likely.trees._ensemble import Sample, Split
from likely.trees._levels import level_ranks, ranked
from likely.trees._objectives import ClassObjective, Objective
from likely.trees._shell import TreeClassifierShell, TreeRegressorShell

_USUAL_TREES = 150
_N_EDGES, _BLANK = 62, 63  # the compiled loops keep a bit for each of 64 bins
_MOST_ROWS_A_TREE = 100_000
_ROWS_FOR_EDGES = 20_000


@dataclass(eq=False)
class Grove:
    """One fold's share of a forest. Its trees predict class shares, or `(y - centre) / unit`."""

    ranks: dict[int, np.ndarray]
    edges: np.ndarray  # (columns, 62), padded with infinity
    trees: list[tuple[np.ndarray, np.ndarray]]  # nodes and leaf means
    centre: float = 0.0
    unit: float = 1.0

    @classmethod
    def fit(cls, split: Split, objective: Objective, n_trees: int, seed: int) -> "Grove":
        from likely.trees._jit_forest import grow_tree

        train, rng = split.train, np.random.default_rng(seed)
        (n_rows, n_columns), ranks = train.X.shape, level_ranks(train, split.categorical, objective)
        grove = cls(ranks, _edges(ranked(train.X[:: 1 + n_rows // _ROWS_FOR_EDGES], ranks), rng), [])
        bins = grove._binned(train.X)
        if isinstance(objective, ClassObjective):
            output, amount = train.y.astype(np.intp), np.ones(n_rows)
            sizes = objective.n_classes, max(1, round(n_columns**0.5)), 2
        else:
            grove.centre, grove.unit = float(np.mean(train.y)), float(np.std(train.y)) or 1.0
            output, amount = np.zeros(n_rows, np.intp), (train.y - grove.centre) / grove.unit
            sizes = 1, -(-n_columns // 2), 4
        for _ in range(n_trees):
            checkpoint()
            drawn = np.bincount(rng.integers(n_rows, size=min(n_rows, _MOST_ROWS_A_TREE)), minlength=n_rows)
            weight = drawn * (1.0 if train.weight is None else train.weight)
            grove.trees.append(grow_tree(bins, output, amount, weight, *sizes, rng))
        return grove

    def _binned(self, X: np.ndarray) -> np.ndarray:
        """(columns, rows)."""
        columns = np.ascontiguousarray(ranked(X, self.ranks).T)
        bins = np.empty(columns.shape, np.uint8)
        for j, column in enumerate(columns):
            bins[j] = np.where(np.isnan(column), _BLANK, self.edges[j].searchsorted(column))
        return bins

    def predict(self, X: np.ndarray) -> np.ndarray:
        """(n, classes), or (n, 1)."""
        from likely.trees._jit_forest import add_tree

        bins, sums = np.ascontiguousarray(self._binned(X).T), np.zeros((len(X), self.trees[0][1].shape[1]))
        for nodes, means in self.trees:
            add_tree(bins, nodes, means, sums)
        return self.centre + self.unit / len(self.trees) * sums


def _edges(X: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Cuts halfway between each column's values: all of them if they are few, else near equally spaced quantiles."""
    edges = np.full((X.shape[1], _N_EDGES), np.inf, np.float32)
    for j, column in enumerate(X.T):
        values, counts = np.unique(column[~np.isnan(column)], return_counts=True)
        cuts = np.arange(len(values) - 1)
        if len(cuts) > _N_EDGES:
            # One common value takes only one bin, and each fold's cuts fall in other places.
            passed = np.cumsum(np.minimum(counts, counts.sum() / _N_EDGES))[:-1]
            cuts = np.unique(
                passed.searchsorted((np.arange(_N_EDGES) + rng.random()) / _N_EDGES * passed[-1])
            )
        edges[j, : len(cuts)] = values[cuts] / 2 + values[cuts + 1] / 2
    return edges


def forest_cost(n_rows: int, n_columns: int, n_outputs: int, n_trees: int) -> float:
    """Seconds on one core. `n_outputs` is 1 for a number, and else the number of classes."""
    n_tried = n_columns / 2 if n_outputs == 1 else n_columns**0.5
    return (
        0.02
        + n_trees * min(n_rows, _MOST_ROWS_A_TREE) * (2e-7 + 1e-7 * n_tried)
        + 5e-5 * n_rows * (n_outputs == 1)
    )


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
        each = -(-(whole_or_auto("n_trees", self.n_trees) or _USUAL_TREES) // len(splits))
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

    Parameters
    ----------
    n_trees : int or "auto"
        Rounded up to a multiple of six, as `n_trees_`. "auto" is 150.
    """

    def _as_prediction(self, averages: np.ndarray) -> np.ndarray:
        # No vote among a few dozen trees is weak evidence, so a class keeps a small share regardless.
        shares = averages + 0.02 / averages.shape[1]
        return np.log(shares / shares.sum(axis=1, keepdims=True))


class ForestRegressor(_Forest, TreeRegressorShell):
    """A random forest whose predictive spread and shape depend on the row.

    It is grown as `ForestClassifier` is, and calibrated as `BoostedRegressor` is.
    """

    def _as_prediction(self, averages: np.ndarray) -> np.ndarray:
        return averages[:, 0]
