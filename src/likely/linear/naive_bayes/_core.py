"""Sums by class from one pass over the rows, and the scores that follow from them."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from likely.compute import map_reduce
from likely.linear.naive_bayes._kinds import Columns, Linear, Tally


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

    def of(chunk: tuple[Any, ...]) -> Statistics:
        X, codes, weight = chunk
        return Statistics.of(features_of(groups, X), membership(codes, weight, n_classes))

    return map_reduce(of, chunks)


def log_likelihoods(
    groups: list[Columns], statistics: Statistics, smoothing: dict[str, float]
) -> list[Linear]:
    pairs = zip(groups, statistics.tallies, strict=True)
    return [group.log_likelihood(tally, smoothing[group.parameter]) for group, tally in pairs]


def class_scores(models: list[Linear], features: list[Any]) -> list[np.ndarray]:
    """Each kind's log likelihoods, (K, n): a short last axis is slow to reduce over."""
    return [np.ascontiguousarray(model(F).T) for model, F in zip(models, features, strict=True)]
