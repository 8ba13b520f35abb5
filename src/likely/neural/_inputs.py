"""Columns as a network reads them: scaled numbers, and rows of one embedding table.

The table starts with `GRID` rows for each numeric column that has a curve, along that column's
ranks. Then come the levels of the categorical columns.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from likely.compute import Rows, map_rows
from likely.errors import InputError
from likely.tables import Scaling

GRID = 128
# Beyond this many numeric columns, as with pixels or genes, curves cost more than they bring.
MOST_CURVES = 128
_SAMPLE_CELLS, _LEAST_SAMPLE = 1 << 21, 2000
_MOST_SLOTS = 4


class Inputs(NamedTuple):
    numbers: Any  # (n, d) float32, dense or CSR
    slots: np.ndarray  # (n, s) int32: rows of the embedding table

    def take(self, rows: np.ndarray) -> "Inputs":
        return Inputs(self.numbers[rows], self.slots.take(rows, axis=0))


class Layout(NamedTuple):
    """What the embedding table holds."""

    n_curves: int
    level_counts: np.ndarray  # training rows with each level


@dataclass
class DenseEncoding:
    """Numbers are centred on their median, scaled, and squashed smoothly into (-3, 3).

    A gap reads as the median, and sets a flag if its column had gaps in training. A category
    has one level for each value met in training, NaN included, and a last one for any other.
    """

    numeric: np.ndarray  # (d,) columns of X; constant ones are left out
    scaling: Scaling
    offset: np.ndarray  # (d,): the mean after squashing
    flagged: np.ndarray  # columns of X that had gaps
    curves: list[tuple[int, np.ndarray, np.ndarray]]  # position in `numeric`, knots, their places on the grid
    categories: list[tuple[int, np.ndarray]]  # column of X, and its sorted levels

    @classmethod
    def fit(cls, X: np.ndarray, categorical: np.ndarray, rng: np.random.Generator) -> "DenseEncoding":
        n_rows, n_columns = X.shape
        is_numeric = ~np.isin(np.arange(n_columns), categorical)
        low, high = np.fmin.reduce(X, axis=0), np.fmax.reduce(X, axis=0)
        numeric = np.flatnonzero(is_numeric & (low < high))
        flagged = np.flatnonzero(is_numeric & np.isnan(X.min(axis=0)) & ~np.isnan(low))
        size = max(_LEAST_SAMPLE, _SAMPLE_CELLS // n_columns)
        sample = (X if n_rows <= size else X[rng.choice(n_rows, size, replace=False)])[:, numeric]
        ordered = np.sort(np.ascontiguousarray(sample.T), axis=1).astype(float, copy=False)
        centre, scale, curves = np.empty(len(numeric)), np.empty(len(numeric)), []
        for i, column in enumerate(numeric):
            # With the extremes added, even a column that is constant or blank in the sample has a scale.
            values = np.hstack([low[column], ordered[i][~np.isnan(ordered[i])], high[column]])
            centre[i], scale[i] = _centre_and_scale(values)
            if len(numeric) <= MOST_CURVES and len((knots := _rank_knots(values))[0]) > 2:
                curves.append((i, *knots))
        scaling = _squashing(centre, scale)
        offset = scaling(ordered).mean(axis=1, dtype=float).astype(np.float32)
        categories = [(int(column), np.unique(X[:, column])) for column in categorical]
        return cls(numeric, scaling, offset, flagged, curves, categories)

    def __call__(self, X: Any) -> Inputs:
        X = X.toarray() if sparse.issparse(X) else X
        columns = X.T[self.numeric].astype(float, order="C", copy=False)
        slots = [self._curve_slots(columns)] if self.curves else [np.empty((0, len(X)), np.intp)]
        numbers = self.scaling(columns).T - self.offset
        if len(self.flagged):
            numbers = np.hstack([numbers, np.isnan(X[:, self.flagged])])
        start = GRID * len(self.curves)
        for column, levels in self.categories:
            codes = _level_codes(X[:, column], levels)
            for _ in range(_n_slots(levels)):
                slots.append(start + codes)
                start += len(levels) + 1
        return Inputs(np.ascontiguousarray(numbers), np.vstack(slots).T.astype(np.int32, order="C"))

    @cached_property
    def _bisection(self) -> tuple[np.ndarray, list[np.ndarray]]:
        """The curves' positions, and for each halving of the grid the least value in every upper half."""
        edges = np.array([_edges(knots, places) for _, knots, places in self.curves])
        halves = GRID >> np.arange(1, GRID.bit_length())
        return np.array([i for i, *_ in self.curves]), [edges[:, h - 1 :: 2 * h].ravel() for h in halves]

    def _curve_slots(self, columns: np.ndarray) -> np.ndarray:
        """One binary search of all columns at once, which is several times faster than `np.interp` of each."""
        positions, halvings = self._bisection
        values, curve = columns[positions], np.arange(len(positions))[:, None]
        np.copyto(values, self.scaling.centre[positions, None], where=np.isnan(values))
        node = 2 * curve + (values >= halvings[0][:, None])
        for edges in halvings[1:]:
            is_above = values >= edges.take(node, mode="wrap")
            node += node
            node += is_above
        return (node - GRID * curve) * len(positions) + curve

    def encode_training(self, X: np.ndarray) -> tuple[Inputs, Layout]:
        inputs = Inputs(*map_rows(lambda chunk: self(chunk[0]), Rows(X)))
        n_curves = len(self.curves)
        n_levels = sum(_n_slots(levels) * (len(levels) + 1) for _, levels in self.categories)
        counts = np.bincount(inputs.slots[:, n_curves:].ravel() - GRID * n_curves, minlength=n_levels)
        return inputs, Layout(n_curves, counts)


@dataclass
class SparseEncoding:
    """Zeros stay zeros: other values are scaled by their mean size in the column, and squashed."""

    scale: np.ndarray  # (d,): infinite for a column that was all zero

    @classmethod
    def fit(cls, X: Any) -> "SparseEncoding":
        sums = np.bincount(X.indices, np.abs(X.data), X.shape[1])
        counts = np.bincount(X.indices, X.data != 0, X.shape[1])
        return cls(np.where(sums > 0, sums / np.maximum(counts, 1), np.inf))

    def __call__(self, X: Any) -> Inputs:
        X = sparse.csr_array(X)
        if np.isnan(X.data).any():
            raise InputError(
                "A network fitted to sparse X cannot take NaN. Fill the gaps, or fit to a dense array."
            )
        if not X.has_canonical_format:  # entries for the same cell must be added before they are squashed
            X = X.copy()
            X.sum_duplicates()
        (data,) = _squashing(np.zeros(1), np.ones(1))(X.data[None] / self.scale[X.indices])
        return Inputs(
            sparse.csr_array((data, X.indices, X.indptr), X.shape), np.empty((X.shape[0], 0), np.int32)
        )

    def encode_training(self, X: Any) -> tuple[Inputs, Layout]:
        return self(X), Layout(0, np.empty(0))


def _centre_and_scale(ordered: np.ndarray) -> tuple[float, float]:
    """The median, and the upper quartile of the distances from it that are not zero.

    Unlike the interquartile range, this scale does not vanish on a column that is mostly one value.
    """
    centre = ordered[len(ordered) // 2]
    distances = np.abs(ordered[ordered != centre] - centre)
    rank = len(distances) * 3 // 4
    return centre, np.partition(distances, rank)[rank]


def _squashing(centre: np.ndarray, scale: np.ndarray) -> Scaling:
    nothing = np.empty(0, np.intp)
    return Scaling(skewed=nothing, anchor=nothing, knee=nothing, centre=centre, scale=scale, squash=True)


def _rank_knots(ordered: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Values that spread a column evenly over the grid, and their places on it."""
    values, counts = np.unique(ordered, return_counts=True)
    # A value that many rows share needs no more room than its neighbours to be told from them.
    room = np.minimum(counts, len(ordered) / 32)
    ranks = np.cumsum(room) - room / 2
    places = (ranks - ranks[0]) * ((GRID - 1) / (ranks[-1] - ranks[0]))
    kept = np.union1d(np.searchsorted(places, np.arange(GRID - 1)), [len(values) - 1])
    return values[kept], places[kept]


def _edges(knots: np.ndarray, places: np.ndarray) -> np.ndarray:
    """The least value whose place, between those of the knots, rounds to each of 1 to GRID - 1."""
    steps = np.arange(1, GRID)
    edges = np.interp(steps - 0.5, places, knots)
    return np.where(np.rint(np.interp(edges, knots, places)) < steps, np.nextafter(edges, np.inf), edges)


def _level_codes(values: np.ndarray, levels: np.ndarray) -> np.ndarray:
    codes = np.minimum(np.searchsorted(levels, values), len(levels) - 1)
    known = (levels[codes] == values) | (np.isnan(values) & np.isnan(levels[codes]))
    return np.where(known, codes, len(levels))


def _n_slots(levels: np.ndarray) -> int:
    """Table rows are short, so a category with many levels takes several for each."""
    return min(math.ceil(math.sqrt(len(levels)) / 2), _MOST_SLOTS)
