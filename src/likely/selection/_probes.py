"""Measuring what is gained by averaging the folds' models.

Held-out residuals are those of one fold's model. The average of all folds errs less, so intervals made
from those residuals are too wide. A few probe rows, held out of two folds, show by how much.
"""

from collections.abc import Sequence

import numpy as np

from likely.selection._folds import Fold

_MOST_PROBES, _PROBE_SHARE = 300, 0.1
_FEWEST_PROBES = 12
_LEAST_FACTOR = 0.7


def with_probes(
    folds: Sequence[Fold], groups: np.ndarray | None, seed: int
) -> tuple[list[Fold], list[np.ndarray]]:
    """The folds, each also leaving out of its training rows a few that the previous fold tests; and those rows."""
    n_rows = sum(len(fold.test) for fold in folds)
    wanted = int(min(_MOST_PROBES, _PROBE_SHARE * n_rows))
    each = wanted // len(folds) if wanted >= _FEWEST_PROBES else 0
    rng, probes = np.random.default_rng(seed), []
    for k in range(len(folds)):
        rows = folds[k - 1].test
        _, units, sizes = np.unique(
            rows if groups is None else groups[rows], return_inverse=True, return_counts=True
        )
        order = rng.permutation(len(sizes))
        probes.append(rows[np.isin(units, order[np.cumsum(sizes[order]) <= each])])
    return [
        Fold(np.setdiff1d(fold.train, rows), fold.test) for fold, rows in zip(folds, probes, strict=True)
    ], probes


def averaging_factor(gaps: np.ndarray, residuals: np.ndarray, n_folds: int) -> float:
    """The size of the average's residuals relative to one model's.

    `gaps` are the differences between two models on the probe rows. In squared error, one model's residual is
    the average's plus its own distance from the average, whose variance is (1 - 1 / n_folds) of half the gaps'.
    """
    if len(gaps) < _FEWEST_PROBES or not residuals.any():
        return 1.0
    own_share = (np.mean(np.abs(gaps)) / np.mean(np.abs(residuals))) ** 2 / 2
    return float(np.sqrt(max(1 - own_share * (1 - 1 / n_folds), _LEAST_FACTOR**2)))
