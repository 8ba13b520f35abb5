"""One decision tree, grown best split first so that a single fit holds every smaller tree."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from likely.trees._ensemble import Sample
from likely.trees._levels import level_ranks, ranked
from likely.trees._objectives import ClassObjective, Objective

# A node's value is shrunk towards its parent's as if by this many rows.
_PARENT_ROWS = 2.0


@dataclass(eq=False)
class Tree:
    """Nodes in the order that they were made: the first 2L - 1 of them are the tree of L leaves.

    A row goes to `left`, or to the node after it, by whether its value is at most the `threshold`.
    A category's value is the rank of its level, by the target, as given by `ranks`.
    """

    feature: np.ndarray
    threshold: np.ndarray
    missing_left: np.ndarray
    left: np.ndarray  # -1 at a leaf
    value: np.ndarray  # (nodes, K) class shares, or (nodes, 1) means
    size: np.ndarray
    ranks: dict[int, np.ndarray]

    @classmethod
    def fit(
        cls, train: Sample, categorical: Sequence[int], objective: Objective, max_leaves: int, seed: int
    ) -> "Tree":
        from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

        weight = np.ones(len(train.y)) if train.weight is None else train.weight / min(1, train.weight.mean())
        has_classes = isinstance(objective, ClassObjective)
        root = (
            np.exp(objective.base_rate(train.y, weight)[0])
            if has_classes
            else objective.base_rate(train.y, weight)
        )
        ranks = level_ranks(train, categorical, objective)
        X = ranked(train.X, ranks) if train.X.shape[1] else np.zeros((len(weight), 1))
        settings = {
            "max_leaf_nodes": max_leaves,
            "min_weight_fraction_leaf": min(0.5, 1.9 / weight.sum()),
            "random_state": seed,
        }
        if has_classes:
            fitted = DecisionTreeClassifier(criterion="entropy", **settings).fit(X, train.y, weight)
            own = np.zeros((fitted.tree_.node_count, len(root)))
            own[:, fitted.classes_] = fitted.tree_.value[:, 0]
        else:
            unit = float(np.std(train.y)) or 1.0
            fitted = DecisionTreeRegressor(**settings).fit(X, (train.y - root) / unit, weight)
            own = root + unit * fitted.tree_.value[:, 0]
        nodes = fitted.tree_
        left, size = nodes.children_left.copy(), nodes.weighted_n_node_samples.copy()
        value = np.tile(root, (len(own), 1))
        for parent in np.flatnonzero(left >= 0):  # a parent always comes before its children
            pair = [left[parent], left[parent] + 1]
            trust = (size[pair] / (size[pair] + _PARENT_ROWS))[:, None]
            value[pair] = trust * own[pair] + (1 - trust) * value[parent]
        return cls(
            nodes.feature.copy(),
            nodes.threshold.copy(),
            nodes.missing_go_to_left > 0,
            left,
            value,
            size,
            ranks,
        )

    @property
    def n_leaves(self) -> int:
        return (len(self.left) + 1) // 2

    def pruned(self, n_leaves: int) -> "Tree":
        kept = slice(2 * n_leaves - 1)
        arrays = {
            name: getattr(self, name)[kept]
            for name in ("feature", "threshold", "missing_left", "value", "size")
        }
        return replace(self, left=np.where(self.left[kept] < kept.stop, self.left[kept], -1), **arrays)

    def descend(self, X: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """For each level of the tree, the rows that move down, the nodes that they leave and those they reach."""
        X, rows, nodes = ranked(X, self.ranks), np.arange(len(X)), np.zeros(len(X), np.intp)
        while (moving := self.left[nodes] >= 0).any():
            rows, parents = rows[moving], nodes[moving]
            values = X[rows, self.feature[parents]]
            goes_left = np.where(
                np.isnan(values), self.missing_left[parents], values <= self.threshold[parents]
            )
            nodes = self.left[parents] + ~goes_left
            yield rows, parents, nodes

    def leaves(self, X: np.ndarray) -> np.ndarray:
        leaves = np.zeros(len(X), np.intp)
        for rows, _, nodes in self.descend(X):
            leaves[rows] = nodes
        return leaves

    def prediction(self, nodes: np.ndarray) -> np.ndarray:
        """Log probabilities, or means."""
        return np.log(self.value[nodes]) if self.value.shape[1] > 1 else self.value[nodes, 0]

    def loss_path(self, test: Sample, objective: Objective, max_leaves: int) -> np.ndarray:
        """The summed loss on `test` of the trees with 1 to `max_leaves` leaves, from one descent."""
        weight = np.ones(len(test.y)) if test.weight is None else test.weight

        def losses(rows: np.ndarray, nodes: np.ndarray) -> np.ndarray:
            return weight[rows] * objective.losses(self.prediction(nodes), test.y[rows])

        changes = np.zeros(max_leaves)
        changes[0] = losses(np.arange(len(weight)), np.zeros(len(weight), np.intp)).sum()
        for rows, parents, nodes in self.descend(test.X):
            changes += np.bincount((nodes + 1) // 2, losses(rows, nodes) - losses(rows, parents), max_leaves)
        return np.cumsum(changes)
