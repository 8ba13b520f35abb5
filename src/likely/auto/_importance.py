"""Which columns, and which words, the stack relies on."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy import sparse

from likely.auto._members import Encoded, EstimatorModel, FoldModel, Member, stack_of
from likely.auto._targets import Target
from likely.compute import parallel_map
from likely.tables import Features

_ROW_PREDICTIONS = 12_000  # in all, over the columns
_LEAST_ROWS, _MOST_ROWS = 150, 1000
_MOST_COLUMNS = 60
_MOST_WORDS, _MOST_HEADINGS = 12, 12


class _Shuffled(Encoded):
    """The rows once as they are, then once for each of `columns` with that column taken from other rows."""

    def __init__(self, features: Features, columns: Sequence[str]) -> None:
        super().__init__(features)
        self._columns = columns
        self._others = np.random.default_rng(0).permutation(len(features))

    def encode(self, encoder: Any) -> Any:
        X, sources = encoder.transform(self.features), np.array(encoder.sources_, object)
        swaps = [sources == column for column in self._columns]
        if not sparse.issparse(X):
            return np.vstack([X, *(np.where(swap, X[self._others], X) for swap in swaps)])
        change = X[self._others] - X
        return sparse.vstack(
            [X, *(X + change @ sparse.diags_array(swap, dtype=X.dtype) for swap in swaps)], "csr"
        )


def column_importance(
    features: Features,
    y: np.ndarray,
    weight: np.ndarray | None,
    folds: Sequence[tuple[np.ndarray, Sequence[FoldModel]]],
    losses: Callable[[np.ndarray, np.ndarray], np.ndarray],
) -> dict[str, float]:
    """The rise in mean loss when each column is shuffled, largest first.

    `folds` pairs each fold's test rows with its models; `losses(stack, y)` scores their predictions.
    """
    columns = _candidates(features, y)
    n_rows = int(np.clip(_ROW_PREDICTIONS // (len(columns) + 1), _LEAST_ROWS, _MOST_ROWS))

    def shuffle(fold: tuple[np.ndarray, Sequence[FoldModel]]) -> np.ndarray:
        rows = np.random.default_rng(0).permutation(fold[0])[: -(-n_rows // len(folds))]
        stack = stack_of(fold[1], _Shuffled(features.take(rows), columns))
        table = losses(stack, np.tile(y[rows], len(columns) + 1)).reshape(-1, len(rows))
        return np.average(table[1:] - table[0], axis=1, weights=None if weight is None else weight[rows])

    rises = np.maximum(np.mean(parallel_map(shuffle, folds), axis=0), 0)
    return {columns[j]: float(rises[j]) for j in np.argsort(-rises, kind="stable")}


def _candidates(features: Features, y: np.ndarray) -> list[str]:
    """All columns or, of a wide table, the texts and those whose values best sort the target."""
    columns = list(dict.fromkeys([*features.texts, *features.sources]))
    if len(columns) <= _MOST_COLUMNS:
        return columns
    rows = np.random.default_rng(0).permutation(len(y))[:2000]
    goal = y[rows, None] == np.unique(y[rows])[:20] if y.dtype.kind == "i" else y[rows, None]
    goal = goal - goal.mean(axis=0)
    # The largest running sum of the centred target, along each column, is what one split could gain.
    gains = [np.abs(np.cumsum(goal[np.argsort(column)], axis=0)).max() for column in features.values[rows].T]
    ranked = [features.sources[j] for j in np.argsort(gains)[::-1]]
    return list(dict.fromkeys([*features.texts, *ranked]))[:_MOST_COLUMNS]


def telling_words(member: Member, target: Target) -> dict[str, list[tuple[str, float]]]:
    """For each class, or for "higher" and "lower", the words with the largest weights in a linear text model."""
    fold = member.models[-1]
    if not isinstance(fold.model, EstimatorModel):
        return {}
    words = np.array(fold.encoder.words_, object)
    is_word = np.flatnonzero(words != None)  # noqa: E711
    coef = np.atleast_2d(fold.model.estimator.coef_)[:, is_word]
    if target.classes is None:
        headings = ["lower", "higher"]
    else:
        headings = [str(label) for label in target.classes[fold.model.estimator.classes_]]
    by_heading = zip(
        headings[:_MOST_HEADINGS], np.vstack([-coef, coef]) if len(coef) == 1 else coef, strict=False
    )
    return {
        heading: [(words[is_word[j]], float(row[j])) for j in np.argsort(-row)[:_MOST_WORDS] if row[j] > 0]
        for heading, row in by_heading
    }
