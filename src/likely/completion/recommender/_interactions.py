"""Who rated or chose what, in six or eight bytes an entry, and the blocks of users that a pass takes."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

_SMALL_BLOCK, _LARGE_BLOCK, _BLOCKS = 50_000, 1_000_000, 32
_ENTRIES_PER_USER = 20  # that cost as much time and memory as a user does
_FEWEST_TO_HOLD_OUT, _MOST_HELD_OUT = 100, 20_000


class Block(NamedTuple):
    """Some users' entries, with a column only for each item that one of them has."""

    users: slice
    items: np.ndarray
    ones: sparse.csr_array
    values: np.ndarray | None

    def holding(self, values: np.ndarray) -> sparse.csr_array:
        return sparse.csr_array((values, self.ones.indices, self.ones.indptr), self.ones.shape)


class HeldOut(NamedTuple):
    users: np.ndarray
    items: np.ndarray
    positions: np.ndarray  # among all entries


class Interactions(NamedTuple):
    """Entries sorted by user, then item: user u has `items[starts[u] : starts[u + 1]]`."""

    starts: np.ndarray
    items: np.ndarray
    n_items: int
    values: np.ndarray | None = None  # float32 ratings

    @classmethod
    def of(
        cls, users: np.ndarray, items: np.ndarray, values: np.ndarray | None, shape: tuple[int, int]
    ) -> "Interactions":
        """Of a pair that comes more than once, the last counts."""
        n = len(users)
        # SciPy's conversions are stable counting sorts: one by item and one by user carry each entry's row.
        matrix = sparse.csr_array((users, (items, np.arange(n, dtype=np.int32))), (shape[1], max(n, 1)))
        matrix = sparse.csr_array((matrix.indices, matrix.data, matrix.indptr), shape[::-1]).tocsc()
        starts, items = matrix.indptr.astype(np.int64), matrix.indices.astype(np.min_scalar_type(shape[1]))
        found = cls(starts, items, shape[1], None if values is None else values[matrix.data])
        is_repeated = np.r_[False, items[1:] == items[:-1], False]
        is_repeated[starts[starts < len(is_repeated)]] = False
        return found.without(np.flatnonzero(is_repeated) - 1)

    def without(self, positions: np.ndarray) -> "Interactions":
        """Less the entries at these rising positions."""
        if not len(positions):
            return self
        values = None if self.values is None else np.delete(self.values, positions)
        starts = self.starts - np.searchsorted(positions, self.starts)
        return Interactions(starts, np.delete(self.items, positions), self.n_items, values)

    def held_out(self, rng: np.random.Generator) -> HeldOut:
        """A twelfth of the entries at most, to choose and calibrate on; none of a very few."""
        n = len(self.items)
        size = min(n // 12, _MOST_HELD_OUT) if n >= _FEWEST_TO_HOLD_OUT else 0
        positions = np.sort(rng.choice(n, size, replace=False))
        users = np.searchsorted(self.starts, positions, "right") - 1
        return HeldOut(users, self.items[positions].astype(np.intp), positions)

    def user_counts(self) -> np.ndarray:
        return np.diff(self.starts)

    def item_counts(self) -> np.ndarray:
        parts = np.array_split(self.items, len(self.items) // _LARGE_BLOCK + 1)
        return sum((np.bincount(part, minlength=self.n_items) for part in parts), np.zeros(self.n_items, int))

    def blocks(self) -> list[slice]:
        """Runs of users with about equal work. They do not depend on the number of threads."""
        work = self.starts + _ENTRIES_PER_USER * np.arange(len(self.starts))
        size = np.clip(work[-1] // _BLOCKS, _SMALL_BLOCK, _LARGE_BLOCK)
        edges = np.unique(np.searchsorted(work, np.linspace(0, work[-1], -(-work[-1] // size) + 1))).tolist()
        return list(map(slice, edges[:-1], edges[1:]))

    def block(self, users: slice) -> Block:
        starts = self.starts[users.start : users.stop + 1]
        entries = slice(starts[0], starts[-1])
        items, is_present = self.items[entries].astype(np.intp), np.zeros(self.n_items, bool)
        is_present[items] = True
        present, columns = np.flatnonzero(is_present), (is_present.cumsum(dtype=np.int32) - 1)[items]
        parts = np.ones(len(items), np.float32), columns, (starts - starts[0]).astype(np.int32)
        ones = sparse.csr_array(parts, (len(starts) - 1, len(present)))
        return Block(users, present, ones, None if self.values is None else self.values[entries])

    def rows(self, users: np.ndarray) -> sparse.csr_array:
        """These users' entries as ones, with a column for every item."""
        counts = self.starts[users + 1] - self.starts[users]
        starts = np.r_[0, counts.cumsum()]
        items = self.items[np.arange(starts[-1]) + (self.starts[users] - starts[:-1]).repeat(counts)]
        parts = np.ones(len(items), np.float32), items.astype(np.int64), starts
        matrix = sparse.csr_array(parts, (len(users), self.n_items))
        matrix.check_format()  # the entries may come from a damaged file, and SciPy's products trust them
        return matrix
