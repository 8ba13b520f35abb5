"""Categories with too many levels for a column each, as the target's mean in each level."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from likely.compute import row_counts
from likely.tables import Features

MANY_LEVELS = 50
_MOST_CLASSES, _INNER_FOLDS = 5, 8


@dataclass(eq=False)
class LevelMeans:
    """An encoder that first adds, for each such category, the level's size and its shrunk mean of the target.

    For classes, the means are the shares of the commonest ones. `tables` has a row for each level, then one for blanks.
    """

    encoder: Any
    columns: list[int]
    tables: list[np.ndarray]

    @classmethod
    def fit(cls, encoder: Any, features: Features, y: np.ndarray, weight: np.ndarray | None) -> "LevelMeans":
        """Fits `encoder` too."""
        columns = np.flatnonzero(features.n_levels > MANY_LEVELS).tolist()
        goal, counts = _goal(y), row_counts(weight, len(y))
        tables = [_table(features.states(j), features.n_levels[j] + 1, goal, counts) for j in columns]
        means = cls(encoder, columns, tables)
        encoder.fit(means._crossed(features, y, weight), y, weight)
        return means

    @property
    def sources_(self) -> list[str]:
        return self.encoder.sources_

    @property
    def categorical_(self) -> list[int]:
        return self.encoder.categorical_

    def transform(self, features: Features) -> Any:
        added = [table[features.states(j)] for j, table in zip(self.columns, self.tables, strict=True)]
        return self.encoder.transform(self._widened(features, added))

    def transform_fitted(self, features: Features, y: np.ndarray, weight: np.ndarray | None) -> Any:
        """For the rows that it was fitted to, none of which may see its own target."""
        return self.encoder.transform(self._crossed(features, y, weight))

    def _crossed(self, features: Features, y: np.ndarray, weight: np.ndarray | None) -> Features:
        goal, counts = _goal(y), row_counts(weight, len(y))
        inner = np.random.default_rng(0).permutation(len(y)) % _INNER_FOLDS
        added = [np.empty((len(y), table.shape[1])) for table in self.tables]
        for j, block in zip(self.columns, added, strict=True):
            states = features.states(j)
            for k in np.unique(inner):
                table = _table(states, features.n_levels[j] + 1, goal, counts * (inner != k))
                block[inner == k] = table[states[inner == k]]
        return self._widened(features, added)

    def _widened(self, features: Features, added: list[np.ndarray]) -> Features:
        sources = [features.sources[j] for j, block in zip(self.columns, added, strict=True) for _ in block.T]
        return features.with_numbers(np.hstack(added), sources, "level")


def _goal(y: np.ndarray) -> np.ndarray:
    if y.dtype.kind == "f":
        return y[:, None]
    commonest = np.argsort(-np.bincount(y), kind="stable")
    return (y[:, None] == commonest[: 1 if len(commonest) == 2 else _MOST_CLASSES]).astype(float)


def _table(states: np.ndarray, n_states: int, goal: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Each level's log size, then its means less the overall ones, shrunk as a random-effects model would."""
    sizes = np.bincount(states, counts, n_states)
    total, n_seen = max(sizes.sum(), 1), np.count_nonzero(sizes)
    centred = goal - counts @ goal / total
    sums = np.column_stack([np.bincount(states, counts * column, n_states) for column in centred.T])
    variance = np.maximum(counts @ centred**2 / total, 1e-300)
    explained = np.sum(sums**2 / np.maximum(sizes, 1e-300)[:, None], axis=0) / variance
    share_between = np.clip((explained - n_seen) / max(total - n_seen, 1), 0.01, 0.9)
    return np.column_stack([np.log1p(sizes), sums / (sizes[:, None] + 1 / share_between - 1)])
