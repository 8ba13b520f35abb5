"""A bounded random sample of a stream, drawn chunk by chunk.

Each row gets a random key, and each stratum keeps its rows of lowest key. Strata share the room equally,
and a small one is kept whole. Keys follow from the chunk alone, so the sample is the same in whatever
order the chunks are read or merged.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from likely.selection import row_keys

_MOST_CELLS = 1 << 23
_LEAST_ROW_CELLS = 64  # what a narrower row counts for
_SEED_ROWS = 64


class Piece(NamedTuple):
    """Some rows, with the key and the stratum of each."""

    X: Any
    y: np.ndarray
    weight: np.ndarray
    offset: np.ndarray | None
    keys: np.ndarray
    strata: np.ndarray

    def take(self, rows: np.ndarray) -> "Piece":
        return Piece(*rows_of(self, rows))

    @property
    def cells(self) -> np.ndarray:
        n, d = self.X.shape
        return np.maximum(
            np.diff(self.X.indptr) if sparse.issparse(self.X) else np.full(n, d), _LEAST_ROW_CELLS
        )


class Sample(NamedTuple):
    pieces: list[Piece]
    labels: np.ndarray  # of the strata, sorted
    totals: np.ndarray  # (2, strata): the weight and the cells of all rows seen
    limits: np.ndarray  # (strata,): no row with a higher key can be kept
    n_cells: int  # in the pieces

    @classmethod
    def of(
        cls, X: Any, y: np.ndarray, weight: np.ndarray, offset: np.ndarray | None, strata: np.ndarray
    ) -> "Sample":
        piece, labels = Piece(X, y, weight, offset, _keys(X), strata), np.unique(strata)
        codes, cells = np.searchsorted(labels, strata), piece.cells
        totals = np.array([np.bincount(codes, weight), np.bincount(codes, cells)])
        return cls([piece], labels, totals, np.ones(len(labels)), int(cells.sum()))._bounded()

    def merge(self, other: "Sample") -> "Sample":
        labels = np.union1d(self.labels, other.labels)
        totals, limits = np.zeros((2, len(labels))), np.ones(len(labels))
        for side in (self, other):
            own = np.searchsorted(labels, side.labels)
            totals[:, own] += side.totals
            limits[own] = np.minimum(limits[own], side.limits)
        new = []
        for piece in other.pieces:
            rows = np.flatnonzero(piece.keys <= limits.max())
            new.append(
                piece.take(rows[piece.keys[rows] <= limits[np.searchsorted(labels, piece.strata[rows])]])
            )
        new = [piece for piece in new if len(piece.keys)]
        n_cells = self.n_cells + sum(int(piece.cells.sum()) for piece in new)
        return Sample(self.pieces + new, labels, totals, limits, n_cells)._bounded()

    def _bounded(self) -> "Sample":
        return self.trimmed() if self.n_cells > 2 * _MOST_CELLS else self

    def trimmed(self) -> "Sample":
        """With one piece, which holds only the rows that there is room for."""
        rows = Piece(*map(_joined, zip(*self.pieces, strict=True)))
        codes, cells = np.searchsorted(self.labels, rows.strata), rows.cells
        order = np.argsort(rows.keys)
        order = order[np.argsort(codes[order].astype(np.uint16), kind="stable")]
        before = np.cumsum(cells[order]) - cells[order]
        before -= before[np.searchsorted(codes[order], codes[order])]
        has_room = before < _allowance(self.totals[1])
        limits, dropped, kept = self.limits.copy(), order[~has_room], np.sort(order[has_room])
        np.minimum.at(limits, codes[dropped], rows.keys[dropped])
        return self._replace(pieces=[rows.take(kept)], limits=limits, n_cells=int(cells[kept].sum()))


def rows_of(arrays: tuple[Any, ...], rows: np.ndarray) -> list[Any]:
    return [None if array is None else array[rows] for array in arrays]


def _keys(X: Any) -> np.ndarray:
    """Seeded by the rows themselves: a fixed seed would repeat the draws that made a user's simulated data."""
    n = X.shape[0]
    seed = row_keys(X[:: max(1, n // _SEED_ROWS)])
    return np.random.default_rng([n, int(np.cumsum(seed).sum())]).random(n)


def _allowance(cells: np.ndarray) -> float:
    """The most cells for one stratum, such that all of them together fill the room."""
    sizes = np.sort(cells)
    return float(np.max((_MOST_CELLS - np.cumsum(sizes) + sizes) / np.arange(len(sizes), 0, -1)))


def _joined(arrays: tuple[Any, ...]) -> Any:
    if arrays[0] is None:
        return None
    return sparse.vstack(arrays, format="csr") if sparse.issparse(arrays[0]) else np.concatenate(arrays)
