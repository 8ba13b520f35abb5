"""Single decision trees as estimators."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from likely.compute import parallel_map
from likely.errors import whole_or_auto
from likely.selection import Curve
from likely.tables import Schema, TreeEncoder
from likely.trees._ensemble import Sample, Split
from likely.trees._objectives import Objective
from likely.trees._shell import TreeClassifierShell, TreeRegressorShell
from likely.trees._tree import Tree

_MOST_LEAVES = 4096
# The smallest tree within this share of the best held-out loss is chosen: it is easier to read.
_TOLERANCE = 0.005


class _Single:
    encoder_: TreeEncoder
    schema_: Schema
    _averages_folds = False

    def __init__(
        self, n_leaves: int | str = "auto", *, n_jobs: int | None = None, random_state: Any = 0
    ) -> None:
        self.n_leaves = n_leaves
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _grow(
        self, splits: Sequence[Split], everything: Sample, objective: Objective, seed: int
    ) -> list[np.ndarray]:
        fixed = whole_or_auto("n_leaves", self.n_leaves, 2)
        most = fixed or int(np.clip(len(everything.y) // 4, 2, _MOST_LEAVES))
        samples = [*(split.train for split in splits), everything]
        *trees, final = parallel_map(
            lambda rows: Tree.fit(rows, splits[0].categorical, objective, most, seed), samples
        )
        total = len(everything.y) if everything.weight is None else everything.weight.sum()
        pairs = list(zip(trees, splits, strict=True))
        losses = np.sum([tree.loss_path(split.test, objective, most) for tree, split in pairs], 0) / total
        chosen = fixed or int(np.argmax(losses <= np.min(losses) + _TOLERANCE * abs(np.min(losses)))) + 1
        self.tree_ = final.pruned(chosen)
        self.n_leaves_ = self.tree_.n_leaves
        self.selection_ = Curve("n_leaves", np.arange(1, most + 1), losses, objective.score_name, chosen)
        return [tree.prediction(tree.pruned(chosen).leaves(split.test.X)) for tree, split in pairs]

    def _predict(self, X: np.ndarray, folds: slice = slice(None)) -> np.ndarray:
        return self.tree_.prediction(self.tree_.leaves(X))

    def describe(self) -> str:
        """The tree as indented rules, in the columns' own names, with each leaf's estimate before calibration."""
        check_is_fitted(self)
        return "\n".join(self._rules(0, 0)) or self._leaf(0)

    def _rules(self, node: int, depth: int) -> Iterator[str]:
        tree = self.tree_
        if tree.left[node] < 0:
            return
        for child, is_left in ((tree.left[node], True), (tree.left[node] + 1, False)):
            ending = f": {self._leaf(child)}" if tree.left[child] < 0 else ""
            yield f"{'  ' * depth}{self._condition(node, is_left)}{ending}"
            yield from self._rules(child, depth + 1)

    def _condition(self, node: int, is_left: bool) -> str:
        tree, encoder = self.tree_, self.encoder_
        j, threshold = tree.feature[node], tree.threshold[node]
        name = encoder.names_[j]
        if np.isinf(threshold):
            return f"{name} is {'not blank' if is_left else 'blank'}"
        column = next(column for column in self.schema_.used if column.name == encoder.sources_[j])
        or_blank = " or blank" * bool(column.has_blanks and tree.missing_left[node] == is_left)
        if j not in tree.ranks:
            cut = threshold * encoder.scale_[j] + encoder.shift_[j]
            return f"{name} {'<=' if is_left else '>'} {cut:.6g}{or_blank}"
        ranks, codes = np.append(tree.ranks[j], np.nan), encoder.codes_[encoder.categorical_.index(j)]
        ranks = ranks[np.fmin(codes[:-1], len(ranks) - 1).astype(np.intp)]
        levels = np.array(column.levels)[ranks <= threshold if is_left else ranks > threshold]
        return f"{name} is {' or '.join(levels)}{or_blank}"

    def _leaf(self, node: int) -> str:
        value, rows = self.tree_.value[node], f"{self.tree_.size[node]:g} rows"
        if len(value) == 1:
            return f"{value[0]:.6g} ({rows})"
        return f"{self.classes_[value.argmax()]} ({value.max():.0%}, {rows})"  # type: ignore[attr-defined]


class TreeClassifier(_Single, TreeClassifierShell):
    """One decision tree with calibrated probabilities, which `describe()` prints as rules.

    Parameters
    ----------
    n_leaves : int or "auto"
        "auto" scores every size on six folds, from one tree for each fold, and takes the smallest that is
        within half a percent of the best. `n_leaves_` is the result, and `selection_` the curve.

    Examples
    --------
    >>> table = {"colour": ["red", "blue", "green"] * 20}
    >>> print(TreeClassifier().fit(table, ["stop", "go", "go"] * 20).describe())  # doctest: +SKIP
    colour is blue or green: go (98%, 40 rows)
    colour is red: stop (94%, 20 rows)
    """


class TreeRegressor(_Single, TreeRegressorShell):
    """One regression tree, sized as `TreeClassifier` is and calibrated as `BoostedRegressor` is."""
