"""What sets each cluster apart from the other rows, in the columns' own units."""

from typing import Any, NamedTuple

import numpy as np
from scipy.stats import rankdata

from likely.mixtures._prepared import Preparation, written
from likely.tables import Features

_MOST_TRAITS = 6
_LEAST_STRENGTH = 0.15
_MOST_CELLS = 2_000_000


class NumberTrait(NamedTuple):
    """A number or date that runs higher or lower in a cluster, or keeps to the middle."""

    column: str
    strength: float  # from 0 to 1: how far its ranks lean to one side, or how tightly they bunch
    direction: int  # 1 for higher, -1 for lower, 0 for in between
    quartiles: tuple[Any, Any, Any]  # within the cluster
    elsewhere: Any  # the median of the other rows


class LevelTrait(NamedTuple):
    """A value that is commoner or rarer in a cluster. A `level` of None is a blank."""

    column: str
    strength: float  # the difference between the two shares
    level: Any
    share: float
    elsewhere: float


class Cluster(NamedTuple):
    number: int  # from 1
    n_rows: int
    certainty: float  # the mean probability, over its rows, of belonging to it
    typical_row: int  # from 0, in the whole input: the densest of those with fewest blanks
    traits: list[NumberTrait | LevelTrait]  # strongest first


def find_traits(
    features: Features, preparation: Preparation, labels: np.ndarray, n_clusters: int
) -> list[list[NumberTrait | LevelTrait]]:
    """The strongest traits of each cluster. Which they are is judged on at most two million cells."""
    numbers, values = preparation.numbers, features.values
    rows = np.arange(0, len(labels), -(-values.size // _MOST_CELLS))
    strength, direction = _rank_traits(
        values[np.ix_(rows, numbers)], labels[rows] == np.arange(n_clusters)[:, None]
    )
    categories = list(zip(preparation.categories, preparation.values, strict=True))
    counts = [_level_counts(values[:, j], levels, labels, n_clusters) for j, levels in categories]
    found = []
    for k in range(n_clusters):
        inside = labels == k
        traits: list[NumberTrait | LevelTrait] = []
        if inside.any() and not inside.all():
            for i in np.argsort(-strength[k], kind="stable")[:_MOST_TRAITS]:
                if strength[k, i] >= _LEAST_STRENGTH:
                    summary = _quartiles(features, numbers[i], inside)
                    name = features.sources[numbers[i]]
                    traits.append(NumberTrait(name, float(strength[k, i]), int(direction[k, i]), *summary))
            for (j, levels), table in zip(categories, counts, strict=True):
                traits += _level_traits(features, j, levels, table[k], table.sum(axis=0) - table[k])
        found.append(sorted(traits, key=lambda trait: -trait.strength)[:_MOST_TRAITS])
    return found


def _rank_traits(values: np.ndarray, members: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(K, d) strengths and directions: rank-biserial correlations, of the values or of their extremeness."""
    known = ~np.isnan(values)
    inside = members.astype(float) @ known
    pairs = inside * (known.sum(axis=0) - inside)

    def lean(ranks: np.ndarray) -> np.ndarray:
        return (2 * (members @ (ranks * known)) - inside * (inside + 1) - pairs) / np.maximum(pairs, 1)

    ranks = rankdata(np.where(known, values, np.inf), axis=0)
    extremeness = np.abs(ranks - (known.sum(axis=0) + 1) / 2)
    side, middle = lean(ranks), -lean(rankdata(np.where(known, extremeness, np.inf), axis=0))
    # A lean to one side is easier to picture. Ties at the middle, and a few rows, would make one up.
    is_middling = (middle > np.abs(side) + 0.3) & (inside >= 10)
    is_middling &= np.sum(known & (extremeness == extremeness.min(axis=0)), axis=0) < known.sum(axis=0) / 4
    return np.where(is_middling, middle, np.abs(side)), np.where(is_middling, 0, np.sign(side))


def _quartiles(features: Features, j: int, inside: np.ndarray) -> tuple[tuple[Any, Any, Any], Any]:
    column = features.values[:, j]
    own = np.nanquantile(column[inside], [0.25, 0.5, 0.75], method="nearest")
    low, median, high = (written(features, j, value) for value in own)
    return (low, median, high), written(features, j, np.nanquantile(column[~inside], 0.5, method="nearest"))


def _level_counts(column: np.ndarray, levels: np.ndarray, labels: np.ndarray, n_clusters: int) -> np.ndarray:
    """(K, levels + 2): each cluster's rows with each level, then with a blank, then with any other value."""
    nearest, width = np.searchsorted(levels, column).clip(max=len(levels) - 1), len(levels) + 2
    codes = np.where(levels[nearest] == column, nearest, width - 1 - np.isnan(column))
    return np.bincount(labels * width + codes, minlength=n_clusters * width).reshape(n_clusters, width)


def _level_traits(
    features: Features, j: int, levels: np.ndarray, inside: np.ndarray, outside: np.ndarray
) -> list[LevelTrait]:
    """The level whose share differs most, if by enough. A commoner one is preferred, as easier to read."""
    share, elsewhere = inside[:-1] / inside.sum(), outside[:-1] / outside.sum()
    gap = share - elsewhere
    best = int(np.argmax(np.where(gap > 0, gap, -0.7 * gap)))
    if abs(gap[best]) < _LEAST_STRENGTH:
        return []
    level = written(features, j, levels[best]) if best < len(levels) else None
    return [LevelTrait(features.sources[j], abs(float(gap[best])), level, share[best], elsewhere[best])]
