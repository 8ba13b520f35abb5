"""Training rows as kernel methods want them: distinct, in an order of their own, and on a common scale."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from likely.compute import Rows, map_rows, threads

_SCALE_SAMPLE = 10_000
_FEW_TARGETS = 20


class Distinct(NamedTuple):
    """Rows with their copies merged, shuffled in a way that does not depend on the order they came in."""

    X: Any
    y: np.ndarray
    weight: np.ndarray  # the summed weight of the row's copies
    counts: np.ndarray  # how many independent observations the row stands for
    position: np.ndarray  # for each row that came in, its place here
    inputs_recur: bool  # whether the inputs take so few values that copies are separate observations


def distinct_rows(X: Any, y: np.ndarray, weight: np.ndarray | None, rng: np.random.Generator) -> Distinct:
    """Merge rows that are equal in X and y, so that a weight of 3 is exactly three copies.

    A copy is not evidence that y has no noise, so counts average 1. The exception is where most
    rows share their inputs with a row of another y, and y takes few values too: then copies are
    expected, and count in full.
    """
    size, fingerprint = _row_keys(X)
    order = np.lexsort((y, fingerprint, size))
    new_input = np.append(True, np.diff(fingerprint[order]) != 0)
    alike = np.flatnonzero(~new_input)  # one wild value in a column can blur the rest in the fingerprint
    new_input[alike] = (X[order[alike]] != X[order[alike - 1]]).sum(axis=1) > 0
    new_row = new_input | np.append(True, np.diff(y[order]) != 0)
    n_distinct = int(new_row.sum())
    place = rng.permutation(n_distinct)
    position = np.empty(len(y), np.intp)
    position[order] = place[np.cumsum(new_row) - 1]
    kept = order[new_row][np.argsort(place)]
    total = np.bincount(position, weight).astype(float)
    targets_per_input = np.bincount(np.cumsum(new_input)[new_row])
    inputs_recur = bool(np.sum(targets_per_input == 1) < n_distinct / 2)
    inputs_recur = inputs_recur and len(np.unique(y)) < max(_FEW_TARGETS, n_distinct / 2)
    count = total / (min(total.mean(), 1) if inputs_recur else total.mean())
    return Distinct(X[kept], y[kept], total, count, position, inputs_recur)


def _row_keys(X: Any) -> tuple[np.ndarray, np.ndarray]:
    """A size that ignores units and the order of columns, and a number that equal rows share."""
    direction = np.random.default_rng(0).standard_normal(X.shape[1])
    if sparse.issparse(X):
        return np.diff(X.indptr), X @ direction
    low = X.min(axis=0).astype(np.float64)
    span = X.max(axis=0) - low
    span[span == 0] = 1

    def keys(chunk: tuple[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        unit = np.subtract(chunk[0], low, order="C") / span
        # Not BLAS, whose rounding depends on where in the matrix a row stands.
        return np.einsum("ij,ij->i", unit, unit).round(9), np.einsum("ij,j->i", unit, direction)

    return map_rows(keys, Rows(X))


def centre_and_spread(X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each column's centre and spread, little moved by wild values. A constant column's spread is 0.

    The rows are in random order. Where there are many columns and most span the same range, as
    pixels do, they evidently share a unit, and all get one spread.
    """
    low, high = X.min(axis=0), X.max(axis=0)
    span = np.subtract(high, low, dtype=np.float64)
    varies = span > 0
    sample = np.asarray(X[: max(500, min(_SCALE_SAMPLE, 2_000_000 // X.shape[1]))], np.float64)
    if varies.sum() >= 16 and np.median(span[varies]) >= 0.99 * span.max():
        return sample.mean(axis=0), varies * (np.sqrt(sample.var(axis=0)[varies].mean()) or span.max())
    trimmed = np.clip(sample, *np.quantile(sample, [0.005, 0.995], axis=0, method="nearest"))
    spread = np.where(np.ptp(trimmed, axis=0) > 0, trimmed.std(axis=0), span / 10)
    # By its standard deviation, a rare level of a category would be far from everything.
    two_valued = np.all((sample == low) | (sample == high), axis=0)
    return trimmed.mean(axis=0), np.where(two_valued, span, spread)


def target_scale(y: np.ndarray, weight: np.ndarray) -> tuple[float, float]:
    """The mean and standard deviation of a target; for a constant one, a rounding error's worth."""
    span = float(np.ptp(y))
    if span == 0:
        return float(y[0]), 1e-12 * (abs(float(y[0])) or 1.0)
    unit = (y - y[0]) / span
    mean = np.average(unit, weights=weight)
    return float(y[0] + span * mean), span * float(np.sqrt(np.average((unit - mean) ** 2, weights=weight)))


def map_in_chunks(function: Callable[..., Any], *arrays: Any, size: int) -> Any:
    """`function` of each chunk of rows. A lone chunk gets one BLAS thread too, or float32 would show their number."""
    with threads(1 if arrays[0].shape[0] <= size else None):
        return map_rows(lambda chunk: function(*chunk), Rows(*arrays, size=size))
