"""Training rows as distinct points, and what to leave out when one is held out.

Copies of a row are one point that carries their summed weight. So a weight of 3 is three copies,
and no row can be predicted from a copy of itself.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from likely.compute import Rows, map_rows, row_blocks
from likely.selection import copy_groups

_FEW_POINTS, _MANY_ROWS_EACH = 30, 10


class Cases(NamedTuple):
    """Distinct pairs of a point and a target."""

    point: np.ndarray
    target: np.ndarray
    weight: np.ndarray  # in rows
    left_out: np.ndarray  # how much of that to hold out; infinite to hold out its whole point

    def take(self, chosen: Any) -> "Cases":
        return Cases(*(field[chosen] for field in self))


def distinct_rows(X: Any) -> tuple[np.ndarray, np.ndarray]:
    """The first row of each distinct point, and each row's point. X is as `as_floats` leaves it."""
    probe = np.random.default_rng(0).uniform(0.5, 1, X.shape[1]).astype(X.dtype)
    # Not BLAS, whose rounding depends on a row's position.
    keys = X @ probe if sparse.issparse(X) else map_rows(lambda c: np.einsum("ij,j->i", c[0], probe), Rows(X))
    _, first_with_key, key_of_row = np.unique(keys, return_index=True, return_inverse=True)
    first, seen = first_with_key[key_of_row], dict[bytes, int]()
    later = np.flatnonzero(first != np.arange(len(first)))
    # Rows that share a key are nearly always equal. The others are told apart one by one.
    for block in row_blocks(len(later), 2**19 * len(first) // max(X.size, 1)):
        rows = later[block]
        for row in rows[(X[rows] != X[first[rows]]).sum(axis=1) > 0].tolist():
            first[row] = seen.setdefault(_content(X, row), row)
    return np.unique(first, return_inverse=True)


def _content(X: Any, row: int) -> bytes:
    if isinstance(X, np.ndarray):
        return (X[row] + 0).tobytes()  # adding 0 turns -0 into 0
    cells = slice(X.indptr[row], X.indptr[row + 1])
    return X.indices[cells].tobytes() + X.data[cells].tobytes()


def gather_cases(points: Any, point_of_row: np.ndarray, y: np.ndarray, weight: np.ndarray | None) -> Cases:
    targets, target_of_row = np.unique(y, return_inverse=True)
    pairs, case_of_row, n_rows = np.unique(
        point_of_row * len(targets) + target_of_row, return_inverse=True, return_counts=True
    )
    point, target = np.divmod(pairs, len(targets))
    count = np.bincount(case_of_row, weight).astype(float)
    one_row = np.broadcast_to(
        _common_factor(np.ones(1) if weight is None else weight) or count / n_rows, count.shape
    )
    is_repeated = np.bincount(point, count / one_row) > 1.5
    recurs = _recurs_by_chance(points, is_repeated, len(y), len(pairs))
    # Writing every row five times adds no evidence.
    unit = one_row.mean() if recurs.any() else _common_factor(count) or count.mean()
    return Cases(point, targets[target], count / unit, np.where(recurs[point], one_row / unit, np.inf))


def _common_factor(weights: np.ndarray) -> float:
    """The greatest common divisor of whole weights; 0 for any others."""
    is_whole = weights.max() < 2**53 and not np.any(weights % 1)
    return float(np.gcd.reduce(weights.astype(np.int64))) if is_whole else 0.0


def _recurs_by_chance(points: Any, is_repeated: np.ndarray, n_rows: int, n_cases: int) -> np.ndarray:
    """Whether each point's repeats are separate observations, as where the inputs take few values.

    New rows will land on such a point too, so only one of its rows is held out at a time.
    """
    n_points, repeated = len(is_repeated), np.flatnonzero(is_repeated)
    are_levels = n_points < _FEW_POINTS and n_rows > _MANY_ROWS_EACH * n_points
    targets_differ = n_cases >= 1.5 * n_points  # which those of copies would not
    if not len(repeated) or are_levels or targets_differ:
        return is_repeated
    groups = copy_groups(points[np.concatenate([np.arange(n_points), repeated])])
    recurs = is_repeated.copy()
    if groups is not None:
        recurs[repeated] = groups[repeated] != groups[n_points:]
    return recurs


def has_classmates(cases: Cases) -> np.ndarray:
    """Whether any of each case's class is left when it is held out. If not, nothing could predict it."""
    return np.bincount(cases.target, cases.weight)[cases.target] > np.minimum(cases.weight, cases.left_out)


def sample_cases(points: Any, cases: Cases, strata: np.ndarray, size: int) -> Cases:
    """About `size` cases, with counts that make up for the rest. Rare strata get more than their share.

    They are evenly spaced in distance from the centre, which no order of rows or columns changes.
    """
    if len(strata) <= size:
        return cases
    order = np.lexsort((cases.target, _remoteness(points)[cases.point], strata))
    sizes = np.bincount(strata)
    quotas = np.minimum(sizes, np.ceil(size * np.maximum(sizes / len(strata), 0.25 / len(sizes)))).astype(int)
    picks = [
        start + (2 * np.arange(quota) + 1) * n // (2 * max(quota, 1))
        for start, n, quota in zip(np.cumsum(sizes) - sizes, sizes, quotas, strict=True)
    ]
    chosen = order[np.concatenate(picks)]
    sample = cases.take(chosen)
    # Counts stay in rows of the sample, so that calibration does not overrate its evidence.
    boost = (sizes / np.maximum(quotas, 1))[strata[chosen]]
    return sample._replace(weight=sample.weight * boost / boost.mean())


def _remoteness(points: Any) -> np.ndarray:
    """Squared distance from the mean, up to a constant."""
    if sparse.issparse(points):
        return points.power(2).sum(axis=1) - 2 * (points @ points.mean(axis=0))
    centre = points.mean(axis=0, dtype=np.float64)

    def squares(chunk: tuple) -> np.ndarray:
        gaps = chunk[0] - centre
        return np.vecdot(gaps, gaps)

    return map_rows(squares, Rows(points, size=max(16, 2**16 // points.shape[1])))
