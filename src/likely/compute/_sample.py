"""A bounded random sample of a stream, drawn chunk by chunk.

Each row gets a random key, and each stratum keeps its rows of lowest key. Strata share the room equally,
and a small one is kept whole. Keys follow from the chunk alone, so the sample is the same in whatever
order the chunks are read or merged.
"""

import zlib
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

_SEED_ROWS = 16
_SAMPLE_CELLS, _FEWEST_SAMPLED, _MOST_SAMPLED = 1 << 22, 2000, 50_000


class _Piece(NamedTuple):
    """Some rows, with the key, the stratum and the size of each."""

    keys: np.ndarray
    strata: np.ndarray
    sizes: np.ndarray
    arrays: list[Any]

    def take(self, rows: np.ndarray) -> "_Piece":
        return _Piece(self.keys[rows], self.strata[rows], self.sizes[rows], take_rows(self.arrays, rows))


class RowSample(NamedTuple):
    pieces: list[_Piece]
    room: int
    labels: np.ndarray  # of the strata, sorted
    totals: np.ndarray  # (2, strata): the weight and the size of all rows seen
    limits: np.ndarray  # (strata,): no row with a higher key can be kept
    size: int  # of the pieces

    @classmethod
    def of(
        cls,
        arrays: Sequence[Any],
        room: int,
        seed: int = 0,
        *,
        sizes: np.ndarray | None = None,
        strata: np.ndarray | None = None,
        weight: np.ndarray | None = None,
    ) -> "RowSample":
        """The sample of one chunk: the same rows of `arrays`, which are dense, CSR or, but for the first, None.

        The `sizes` of its rows, 1 by default, add up to about `room`. `weight` is only added up by stratum.
        """
        n = arrays[0].shape[0]
        strata = np.zeros(n, bool) if strata is None else strata
        sizes = np.ones(n, int) if sizes is None else sizes
        labels = np.unique(strata)
        codes = positions_in(labels, strata)
        totals = np.array([np.bincount(codes, weight), np.bincount(codes, sizes)])
        piece = _Piece(_keys(arrays, seed), strata, sizes, list(arrays))
        return cls([piece], room, labels, totals, np.ones(len(labels)), int(sizes.sum()))._within(room)

    def merge(self, other: "RowSample") -> "RowSample":
        labels = np.union1d(self.labels, other.labels)
        totals, limits = np.zeros((2, len(labels))), np.ones(len(labels))
        for side in (self, other):
            own = np.searchsorted(labels, side.labels)
            totals[:, own] += side.totals
            limits[own] = np.minimum(limits[own], side.limits)
        pieces, size = list(self.pieces), self.size
        for piece in other.pieces:
            rows = np.flatnonzero(piece.keys <= limits.max())
            rows = rows[piece.keys[rows] <= limits[np.searchsorted(labels, piece.strata[rows])]]
            if len(rows):
                pieces.append(piece.take(rows))
                size += int(pieces[-1].sizes.sum())
        return RowSample(pieces, self.room, labels, totals, limits, size)._within(2 * self.room)

    def drawn(self) -> tuple[list[Any], np.ndarray]:
        """The arrays' sampled rows in their own order, and each one's stratum as a position in `labels`."""
        [piece] = self._trimmed().pieces
        return piece.arrays, np.searchsorted(self.labels, piece.strata)

    def _within(self, size: int) -> "RowSample":
        return self._trimmed() if self.size > size else self

    def _trimmed(self) -> "RowSample":
        """With one piece, which holds only the rows that there is room for."""
        *fields, _ = zip(*self.pieces, strict=True)
        keys, strata, sizes = map(np.concatenate, fields)
        codes = positions_in(self.labels, strata)
        order = np.argsort(keys)
        # NumPy sorts short integers in linear time.
        order = order[np.argsort(codes[order].astype(np.min_scalar_type(len(self.labels))), kind="stable")]
        before = np.cumsum(sizes[order]) - sizes[order]
        before -= before[np.searchsorted(codes[order], codes[order])]
        has_room = before < _allowance(self.totals[1], self.room)
        limits, dropped = self.limits.copy(), order[~has_room]
        np.minimum.at(limits, codes[dropped], keys[dropped])
        rows, ends = np.sort(order[has_room]), np.cumsum([len(piece.keys) for piece in self.pieces])
        taken = [
            take_rows(piece.arrays, own - (end - len(piece.keys)))
            for piece, end, own in zip(
                self.pieces, ends, np.split(rows, rows.searchsorted(ends[:-1])), strict=True
            )
        ]
        kept = _Piece(
            keys[rows], strata[rows], sizes[rows], [joined(parts) for parts in zip(*taken, strict=True)]
        )
        return self._replace(pieces=[kept], limits=limits, size=int(kept.sizes.sum()))


def room_for(n_columns: int) -> int:
    """The rows of a sample of this width that a model can start from."""
    return int(np.clip(_SAMPLE_CELLS // n_columns, _FEWEST_SAMPLED, _MOST_SAMPLED))


def positions_in(labels: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Of each value among the sorted `labels`."""
    if len(labels) > 2:
        return np.searchsorted(labels, values)
    return (values != labels[0]).astype(np.intp)  # ten times as fast


def take_rows(arrays: Sequence[Any], rows: Any) -> list[Any]:
    """The same rows of each array that is not None."""
    return [None if array is None else array[rows] for array in arrays]


def joined(arrays: Sequence[Any]) -> Any:
    """Dense or sparse arrays end to end. Where some are numbers and others are not, each cell stays what it is."""
    if arrays[0] is None:
        return None
    if sparse.issparse(arrays[0]):
        return sparse.vstack(arrays, format="csr")
    kinds = {"f" if array.dtype.kind in "biu" else array.dtype.kind for array in arrays}
    return np.concatenate(arrays, dtype=object if len(kinds) > 1 else None)


def _keys(arrays: Sequence[Any], seed: int) -> np.ndarray:
    """Seeded by the rows too: the seed alone would repeat the draws that made a user's simulated data."""
    n, checksum = arrays[0].shape[0], 0
    for glance in take_rows([each for each in arrays if each is not None], slice(0, n, -(-n // _SEED_ROWS))):
        cells = glance.data + glance.indices if sparse.issparse(glance) else glance
        checksum = zlib.crc32(
            ascii(cells.tolist()).encode() if cells.dtype.hasobject else cells.tobytes(), checksum
        )
    return np.random.default_rng([seed, n, checksum]).random(n)


def _allowance(sizes: np.ndarray, room: int) -> float:
    """The most room for one stratum, such that all of them together fill it."""
    sizes = np.sort(sizes)
    return float(np.max((room - np.cumsum(sizes) + sizes) / np.arange(len(sizes), 0, -1)))
