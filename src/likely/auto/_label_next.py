"""The rows whose labels would teach the model most."""

from collections.abc import Sequence

import numpy as np
from scipy import stats

from likely.auto._target_model import TargetModel
from likely.errors import whole_number
from likely.tables import DenseEncoder, Features

_CANDIDATES_EACH = 5
_MOST_SPREAD = 2000  # the rest of a larger batch is varied enough as it comes


def rows_to_label(targets: Sequence[TargetModel], features: Features, count: int) -> np.ndarray:
    """Rows that the model is unsure of and that are unlike each other, the most useful first."""
    count = whole_number("The number of rows to label", count)
    if not len(features):
        return np.arange(0)
    unsure = np.mean([stats.rankdata(target.uncertainty(features)) for target in targets], axis=0)
    candidates = np.argsort(-unsure, kind="stable")[: _CANDIDATES_EACH * count]
    chosen = features.take(candidates[: _CANDIDATES_EACH * _MOST_SPREAD])
    X = DenseEncoder(squash=True).fit(chosen).transform(chosen)
    # Each next row is the one with the best mix of a high rank and a long way to those already picked.
    merit, nearest, picked = np.linspace(1, 0.2, len(X)), np.full(len(X), 1e30), []
    for _ in range(min(count, len(X), _MOST_SPREAD)):
        picked.append(int(np.argmax(merit * (nearest + 1e-9))))
        nearest = np.minimum(nearest, np.linalg.norm(X - X[picked[-1]], axis=1))
        merit[picked[-1]] = -1
    return np.concatenate([candidates[picked], np.delete(candidates, picked)])[:count]
