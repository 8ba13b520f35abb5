"""Sums by class from one pass over the rows, and the scores that follow from them."""

from collections.abc import Iterable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from likely.compute import Rows, map_reduce
from likely.linear.naive_bayes._kinds import Columns, Linear, Tally

_BLOCK_CELLS = 1 << 18


class Statistics(NamedTuple):
    """All that naive Bayes keeps of its rows. Those of two chunks add up."""

    class_weight: np.ndarray  # (K,)
    sums: tuple[np.ndarray, ...]  # (features, K) for each kind of column

    @classmethod
    def of(cls, features: list[Any], membership: np.ndarray) -> "Statistics":
        """`membership` (n, K) is the weight that each row gives each class."""
        return cls(membership.sum(axis=0), tuple(F.T @ membership for F in features))

    @property
    def tallies(self) -> list[Tally]:
        return [Tally(sums, self.class_weight) for sums in self.sums]

    @property
    def log_prior(self) -> np.ndarray:
        return np.log(self.class_weight / self.class_weight.sum())


def features_of(groups: list[Columns], X: Any) -> list[Any]:
    return [group.features(X) for group in groups]


def membership(codes: np.ndarray, weight: np.ndarray, n_classes: int) -> np.ndarray:
    """(n, K), with each row's weight under its own class."""
    table = np.zeros((len(codes), n_classes))
    table[np.arange(len(codes)), codes] = weight
    return table


def count(groups: list[Columns], chunks: Iterable[tuple[Any, ...]], n_classes: int) -> Statistics:
    """The statistics of chunks of `(X, codes, weight)`."""
    return map_reduce(partial(_statistics_of, groups, n_classes), chunks)


def _statistics_of(groups: list[Columns], n_classes: int, chunk: tuple[Any, ...]) -> Statistics:
    """Of one chunk of any size, whose features are made a block at a time."""

    def of(block: tuple[Any, ...]) -> Statistics:
        X, codes, weight = block
        return Statistics.of(features_of(groups, X), membership(codes, weight, n_classes))

    return map_reduce(of, blocks(groups, n_classes, *chunk[:3]))


def blocks(groups: list[Columns], n_classes: int, X: Any, *others: Any) -> Rows:
    unpacked = sum(len(group.positions) for group in groups if group.kind in ("gaussian", "categorical"))
    cells = X.size // X.shape[0] + 2 * unpacked + 2 * n_classes
    # Each block gives sums as large as the model, so it should hold at least as many cells.
    return Rows(X, *others, size=max(8, max(_BLOCK_CELLS, X.shape[1] * n_classes) // cells))


def log_likelihoods(
    groups: list[Columns], statistics: Statistics, smoothing: dict[str, float]
) -> list[Linear]:
    pairs = zip(groups, statistics.tallies, strict=True)
    return [group.log_likelihood(tally, smoothing[group.parameter]) for group, tally in pairs]


def class_scores(models: list[Linear], features: list[Any]) -> list[np.ndarray]:
    """Each kind's log likelihoods, (K, n)."""
    return [model(F) for model, F in zip(models, features, strict=True)]
