"""The least effort at which the pruned search reaches a recall."""

import numpy as np

from likely.neighbors._cells import Cells, Effort
from likely.neighbors._frame import sample_rows

_N_PROBES = 320


def tune(cells: Cells, k: int, target: float) -> tuple[Effort | None, float]:
    """An effort and its measured recall, or (None, 1) where only the exact search reaches `target`.

    Indexed rows stand in for queries, each with itself left out. Their recall must pass the target
    by two standard errors.
    """
    n_candidates = 6 * k + 40
    if n_candidates > len(cells.X) // 4:
        return None, 1.0
    probes = sample_rows(cells.X, _N_PROBES, seed=1)  # not the rows that shaped the frame and the cells
    truth = cells.nearest(probes, k + 1)[1][:, 1:]
    ranks = cells.cell_ranks(probes, truth)
    # Unvisited cells may take most of the allowed misses; the rest goes to the short list.
    n_cells = _least_limit(ranks, 1 - 0.7 * (1 - target))
    candidates = cells.candidates(probes, Effort(n_cells, n_candidates))[:, 1:]
    places = _places(truth, candidates)
    n_needed = max(k, _least_limit(places, target))
    if n_needed >= n_candidates:
        return None, 1.0
    return Effort(n_cells, n_needed), float(np.mean(places < n_needed))


def _places(wanted: np.ndarray, listed: np.ndarray) -> np.ndarray:
    """Where each wanted row comes in its line of `listed`; just past the end if it is absent."""
    offsets = np.arange(len(wanted))[:, None] << 40
    _, at_wanted, at_listed = np.intersect1d(wanted + offsets, listed + offsets, return_indices=True)
    places = np.full(wanted.shape, listed.shape[1])
    places.flat[at_wanted] = at_listed % listed.shape[1]
    return places


def _least_limit(ranks: np.ndarray, target: float) -> int:
    """The least limit for which the share of `ranks` below it is safely at least `target`."""
    for limit in np.unique(ranks[ranks >= np.quantile(ranks, target, method="lower")]) + 1:
        recalls = np.mean(ranks < limit, axis=1)
        if recalls.mean() - 2 * recalls.std() / np.sqrt(len(recalls)) >= target:
            break
    return int(limit)
