"""Stratified, grouped and forward-in-time folds."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from likely.errors import InputError


class Fold(NamedTuple):
    train: np.ndarray
    test: np.ndarray


def make_folds(
    n_rows: int,
    n_folds: int = 5,
    classes: np.ndarray | None = None,
    groups: np.ndarray | None = None,
    times: np.ndarray | None = None,
    random_state: Any = 0,
) -> list[Fold]:
    """Split rows into at most `n_folds` folds; fewer where there are fewer rows, groups or times.

    Each of `classes` is spread evenly over the folds, however rare. No group is on both sides of a fold.
    With `times`, each fold tests a later stretch than it trains on, and the earliest is never tested.
    """
    if n_folds < 2:
        raise InputError(f"Cross-validation needs at least 2 folds, not {n_folds}.")
    rng = np.random.default_rng(random_state)
    units = np.arange(n_rows) if groups is None else np.unique(groups, return_inverse=True)[1]
    sizes = np.bincount(units)
    if len(sizes) < 2:
        what = "1 sample" if n_rows == 1 else "only one group of rows"
        raise InputError(f"Nothing can be held out from {what}. Give at least two rows or groups.")
    if times is not None:
        return _forward_folds(np.asarray(times), None if groups is None else units, n_folds, rng)
    strata = np.zeros(len(sizes), np.intp)
    if classes is not None:
        # Naming classes by first appearance keeps the folds the same when they are renamed.
        _, first_row, codes = np.unique(classes, return_index=True, return_inverse=True)
        np.maximum.at(strata, units, first_row[codes])
    n_folds = min(n_folds, len(sizes))
    dealt = np.empty(len(sizes), np.intp)
    dealt[np.lexsort((rng.random(len(sizes)), -sizes, strata))] = np.arange(len(sizes)) % n_folds
    return [
        Fold(np.flatnonzero(dealt[units] != k), np.flatnonzero(dealt[units] == k)) for k in range(n_folds)
    ]


def _forward_folds(
    times: np.ndarray, units: np.ndarray | None, n_folds: int, rng: np.random.Generator
) -> list[Fold]:
    ordered = np.sort(times)
    # The first fold trains on a third of the rows: with fewer, its score would say little of the final model.
    starts = np.unique(ordered[(np.linspace(1 / 3, 1, n_folds + 1)[:-1] * len(times)).astype(int)])
    starts = starts[starts > ordered[0]] if starts[-1] > ordered[0] else np.unique(ordered)[1:2]
    stretch = np.searchsorted(starts, times, side="right")
    folds = []
    for k in range(1, len(starts) + 1):
        train, test = np.flatnonzero(stretch < k), np.flatnonzero(stretch == k)
        if units is not None:
            train, test = _part_groups(train, test, units, rng)
        if len(train) and len(test):
            folds.append(Fold(train, test))
    if not folds:
        raise InputError(
            "No rows come later than others, so none can be held out in time. Check the time column."
        )
    return folds


def _part_groups(
    train: np.ndarray, test: np.ndarray, units: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Drop the tested groups from training; where most groups run through both, test only a third of them."""
    tested = np.unique(units[test])
    if np.isin(units[train], tested).mean() > 0.5:
        tested = rng.permutation(tested)[: -(-len(tested) // 3)]
    return train[~np.isin(units[train], tested)], test[np.isin(units[test], tested)]


def merge_groups(first: np.ndarray | None, second: np.ndarray | None) -> np.ndarray | None:
    """Labels under which rows are together if either grouping ties them, directly or through other rows."""
    if first is None or second is None:
        return second if first is None else first
    a, b = (np.unique(labels, return_inverse=True)[1] for labels in (first, second))
    n_first = a.max() + 1
    size = n_first + b.max() + 1
    links = sparse.coo_array((np.ones(len(a)), (a, n_first + b)), shape=(size, size))
    return connected_components(links, directed=False)[1][a]
