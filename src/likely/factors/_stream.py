"""A user's stream of chunks of X, as `fit_stream` reads it: a first pass, a sample, and later passes."""

import zlib
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from likely.compute import Mapped, add, map_reduce, require_rereadable, require_same_rows, unmapped
from likely.errors import InputError

_SAMPLE_CELLS, _FEWEST_SAMPLED, _MOST_SAMPLED = 1 << 22, 2000, 50_000
_SEED_ROWS = 8


class Seen(NamedTuple):
    """What the first pass finds in some chunks."""

    n_rows: int
    n_columns: int
    names: list[str] | None
    summary: Any


class Stream:
    """Chunks that have been read once. `see` and `merge` say what that first pass learns, beside their size.

    They and the functions of later passes never get an empty chunk, and may run in another process.
    """

    def __init__(self, source: Any, see: Callable[[Any], Seen], merge: Callable[[Any, Any], Any]) -> None:
        inner = unmapped(id, source)[1]
        if hasattr(inner, "__array__") or sparse.issparse(inner):
            raise InputError("fit_stream takes chunks of rows, not one table. For rows in memory, use fit.")
        require_rereadable(source)
        self.source = source
        seen = self._pass(see, partial(_merge_seen, merge))
        if seen is None:
            raise InputError("The stream has no rows. Give it some.")
        self.n_rows, self.n_columns, self.names, self.summary = seen

    def mapped(self, read: Callable[[Any], Any], empty: Any) -> Mapped:
        """A chunk source of `read` of each chunk, with `empty` in the place of those that have no rows."""
        return Mapped(partial(_unless_empty, read, empty), self.source)

    def sample(self, read: Callable[[Any], Sequence[np.ndarray]], seed: int) -> list[np.ndarray]:
        """A bounded uniform sample of each of the arrays that `read` makes of a chunk. It takes one pass.

        A short stream is taken whole.
        """
        n_rows, pieces = self._pass(partial(_sampled, read, self.sample_share, seed), add) or (0, [])
        require_same_rows(n_rows, self.n_rows)
        return [joined(arrays) for arrays in zip(*pieces, strict=True)]

    @property
    def sample_share(self) -> float:
        size = np.clip(_SAMPLE_CELLS // self.n_columns, _FEWEST_SAMPLED, _MOST_SAMPLED)
        return min(1.0, float(size / self.n_rows))

    def _pass(self, function: Callable[[Any], Any], merge: Callable[[Any, Any], Any]) -> Any:
        return map_reduce(partial(_unless_empty, function, None), self.source, partial(_either, merge))


def _length(X: Any) -> int:
    if isinstance(X, dict):
        return min(map(len, X.values()), default=0)
    return X.shape[0] if getattr(X, "shape", ()) else len(X)


def _unless_empty(function: Callable[[Any], Any], empty: Any, chunk: Any) -> Any:
    X = chunk[0] if isinstance(chunk, tuple) and len(chunk) == 1 else chunk  # as Dask's partitions come
    if isinstance(X, tuple | str | bytes) or not hasattr(X, "__len__"):
        raise InputError(f"Each chunk must be an array or a data frame, not a {type(X).__name__}.")
    return function(X) if _length(X) else empty


def _either(merge: Callable[[Any, Any], Any], left: Any, right: Any) -> Any:
    return (left or right) if left is None or right is None else merge(left, right)


def _merge_seen(merge: Callable[[Any, Any], Any], left: Seen, right: Seen) -> Seen:
    for what, first, second in (
        ("number of columns", left.n_columns, right.n_columns),
        ("column names", left.names, right.names),
    ):
        if first != second:
            raise InputError(
                f"The chunks differ in their {what}: {first!s:.80}, then {second!s:.80}. Make them alike."
            )
    return left._replace(n_rows=left.n_rows + right.n_rows, summary=merge(left.summary, right.summary))


def _sampled(read: Callable[[Any], Any], share: float, seed: int, X: Any) -> tuple[int, list[Any]]:
    arrays, n = read(X), _length(X)
    # Seeded by the rows too: the seed alone would repeat the draws that made a user's simulated data.
    glance = repr([array[:: -(-n // _SEED_ROWS)].tolist() for array in arrays])
    rows = np.random.default_rng([seed, n, zlib.crc32(glance.encode())]).random(n) < share
    return n, [[array[rows] for array in arrays]]


def joined(arrays: Sequence[np.ndarray]) -> np.ndarray:
    """End to end. Where some are numbers and others are not, each cell stays what it is."""
    kinds = {"f" if array.dtype.kind in "biu" else array.dtype.kind for array in arrays}
    return np.concatenate(arrays, dtype=object if len(kinds) > 1 else None)
