"""One column at a glance: its kind, its gaps and its distribution."""

from typing import Any, NamedTuple

import numpy as np

from likely.mixtures._prepared import written
from likely.tables import Column, Features, Table

_N_BINS, _MOST_STEPS = 20, 30
_MOST_COMMON = 5


class Profile(NamedTuple):
    name: str
    kind: str  # as in the schema
    reason: str  # why it is set aside
    n_blank: int
    n_distinct: int
    quantiles: list[Any]  # of numbers and dates: least, quartiles and greatest
    mean: float  # of numbers, else NaN
    histogram: list[float]  # of numbers and dates: shares of the known cells, from least to greatest
    is_log: bool  # whether the histogram's bins widen along a long tail
    common: list[tuple[str, float]]  # of other columns: the commonest values, and their shares


def profile(table: Table, column: Column, features: Features, position: int | None) -> Profile:
    """`position` is the column's place among the features, if it has one."""
    plain = Profile(column.name, column.kind, column.reason, 0, 0, [], np.nan, [], False, [])
    codes = table.codes(column.name) if position is None else features.values[:, position]
    known = np.flatnonzero(codes >= 0 if position is None else ~np.isnan(codes))
    distinct, first, counts = np.unique(codes[known], return_index=True, return_counts=True)
    plain = plain._replace(n_blank=len(table) - len(known), n_distinct=len(distinct))
    if not len(known):
        return plain
    if position is None or column.kind == "category":
        top = np.argsort(-counts, kind="stable")[:_MOST_COMMON]
        if position is None:
            names = table.select([column.name]).take(known[first[top]]).cells(column.name).tolist()
        else:
            names = [written(features, position, code) for code in distinct[top]]
        return plain._replace(
            common=list(zip(map(str, names), (counts[top] / len(known)).tolist(), strict=True))
        )
    places = np.searchsorted(counts.cumsum(), np.array([0, 0.25, 0.5, 0.75, 1]) * len(known))
    shares, is_log = _histogram(distinct, counts / len(known), distinct[places])
    return plain._replace(
        quantiles=[written(features, position, value) for value in distinct[places]],
        mean=float(distinct @ (counts / len(known))) if column.kind == "number" else np.nan,
        histogram=shares.tolist(),
        is_log=is_log,
    )


def _histogram(distinct: np.ndarray, shares: np.ndarray, quantiles: np.ndarray) -> tuple[np.ndarray, bool]:
    low, _, median, upper, high = quantiles
    if low == high:
        return shares, False
    along = (distinct / 2 - low / 2) / (high / 2 - low / 2)
    n_steps = 1 / max(np.diff(along).min(), 1e-9)
    if n_steps < _MOST_STEPS:  # a bar for each step of a short scale
        return np.bincount(np.rint(along * n_steps).astype(int), shares), False
    is_log = bool(low >= 0 and upper > low and high - low > 10 * (upper - low))
    if is_log:
        knee = ((median if median > low else upper) - low) / (high - low)
        along = np.log1p(along / knee) / np.log1p(1 / knee)
    return np.histogram(along, _N_BINS, (0, 1), weights=shares)[0], is_log
