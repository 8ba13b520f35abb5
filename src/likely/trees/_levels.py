"""Categories as numbers that a tree can cut: each level's rank by the target."""

from collections.abc import Sequence

import numpy as np

from likely.trees._ensemble import Sample
from likely.trees._objectives import ClassObjective, Objective

# A level's mean is shrunk towards that of all rows as if by this many rows.
_PRIOR_ROWS = 5.0


def level_ranks(train: Sample, categorical: Sequence[int], objective: Objective) -> dict[int, np.ndarray]:
    """For each category, its levels in order of the target's mean, or of the main way that class shares differ."""
    if not len(categorical):
        return {}
    weight = np.ones(len(train.y)) if train.weight is None else train.weight / train.weight.mean()
    goal = np.eye(objective.n_classes)[train.y] if isinstance(objective, ClassObjective) else train.y[:, None]
    goal = goal - np.average(goal, axis=0, weights=weight)
    return {j: _ranks(train.X[:, j], goal, weight) for j in categorical}


def _ranks(codes: np.ndarray, centred_goal: np.ndarray, weight: np.ndarray) -> np.ndarray:
    known = ~np.isnan(codes)
    codes, weight = codes[known].astype(np.intp), weight[known]
    if not len(codes):
        return np.empty(0)
    sizes = np.bincount(codes, weight)
    sums = np.array([np.bincount(codes, weight * column) for column in centred_goal[known].T])
    means = sums / (sizes + _PRIOR_ROWS)
    direction = np.linalg.svd(means * np.sqrt(sizes), full_matrices=False)[0][:, 0]
    return np.where(sizes > 0, np.argsort(np.argsort(direction @ means, kind="stable")), np.nan)


def ranked(X: np.ndarray, ranks: dict[int, np.ndarray]) -> np.ndarray:
    """X with ranks in place of codes; a level that had no rank is blank."""
    X = X.copy() if ranks else X
    for j, rank in ranks.items():
        X[:, j] = np.append(rank, np.nan)[np.fmin(X[:, j], len(rank)).astype(np.intp)]
    return X
