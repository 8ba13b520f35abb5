"""A user's chunks, as `fit_stream` reads them: a first pass that checks and counts them, and later passes."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from likely.compute._chunks import READ_AGAIN, Mapped, map_reduce
from likely.compute._partitions import is_dask
from likely.compute._progress import Passes
from likely.compute._sample import RowSample
from likely.errors import InputError


class Seen(NamedTuple):
    """What the first pass finds in some chunks."""

    n_rows: int
    n_columns: int
    names: list[str] | None
    summary: Any
    sample: RowSample | None = None
    traits: dict[str, Any] | None = None  # what else all chunks must agree on, by a name for the user


def length_of(values: Any) -> int | None:
    """The number of rows in an array, a table or a dict of columns; None for anything else."""
    if isinstance(values, dict):
        return min(map(len, values.values()), default=0)
    if getattr(values, "shape", ()):
        return values.shape[0]
    return len(values) if hasattr(values, "__len__") and not hasattr(values, "shape") else None


def _one_table(chunk: Any) -> Any:
    X = chunk[0] if isinstance(chunk, tuple) and len(chunk) == 1 else chunk  # as Dask's partitions come
    if isinstance(X, tuple | str | bytes) or (n_rows := length_of(X)) is None:
        raise InputError(f"Each chunk must be an array or a data frame, not a {type(X).__name__}.")
    return X if n_rows else None


class Stream:
    """Chunks that have been read once. `see` and `merge` say what that first pass learns.

    `unpack` makes of a user's chunk what `see` and the functions of later passes get, or None if it has no rows.
    By default a chunk is one table. All these functions may run in another process. Every pass reports its progress.
    """

    def __init__(
        self,
        source: Any,
        see: Callable[[Any], Seen],
        merge: Callable[[Any, Any], Any],
        unpack: Callable[[Any], Any] = _one_table,
    ) -> None:
        _require_rereadable(source)
        self._source, self._unpack, self._passes = source, unpack, Passes()
        seen = self._pass(see, partial(_merge_seen, merge))
        if seen is None:
            raise InputError("The stream has no rows, or none with a weight above 0. Give it some.")
        self.n_rows, self.n_columns, self.names, self.summary, self.sample, _ = seen

    def mapped(self, read: Callable[[Any], Any], empty: Any) -> Mapped:
        """A chunk source of `read` of each chunk, with `empty` in the place of those that have no rows."""
        return Mapped(partial(_unless_empty, self._unpack, read, empty), self._source, self._passes)

    def sampled(self, draw: Callable[[Any], RowSample]) -> RowSample:
        """A sample that the first pass did not draw, from another pass. `draw` gives that of one chunk."""
        sample = self._pass(draw, RowSample.merge)
        require_same_rows(0 if sample is None else sample.totals[0].sum(), self.n_rows)
        return sample

    def name_columns(self, estimator: Any) -> None:
        """Tell a fitted estimator its columns, as scikit-learn's validation would."""
        estimator.n_features_in_ = self.n_columns
        vars(estimator).pop("feature_names_in_", None)
        if self.names is not None:
            estimator.feature_names_in_ = np.array(self.names, object)

    def _pass(self, function: Callable[[Any], Any], merge: Callable[[Any, Any], Any]) -> Any:
        return map_reduce(_itself, self.mapped(function, None), partial(_either, merge))


def _require_rereadable(source: Any) -> None:
    """Refuse what is not a stream of chunks, or could be read only once."""
    while isinstance(source, Mapped):
        source = source.source
    if not is_dask(source) and (hasattr(source, "__array__") or sparse.issparse(source)):
        raise InputError("fit_stream takes chunks of rows, not one table. For rows in memory, use fit.")
    if isinstance(source, Iterator) or not (isinstance(source, Iterable) or is_dask(source)):
        raise InputError(
            f"fit_stream reads its chunks several times, which a {type(source).__name__} does not allow. {READ_AGAIN}"
        )


def require_same_rows(amount: float, expected: float) -> None:
    """Refuse a stream in which a later pass found another number or weight of rows than the first."""
    if not np.isclose(amount, expected, rtol=1e-9, atol=0):
        raise InputError(f"The stream gave other rows when it was read again. {READ_AGAIN}")


def _itself(result: Any) -> Any:
    return result


def _unless_empty(
    unpack: Callable[[Any], Any], function: Callable[[Any], Any], empty: Any, chunk: Any
) -> Any:
    return empty if (rows := unpack(chunk)) is None else function(rows)


def _either(merge: Callable[[Any, Any], Any], left: Any, right: Any) -> Any:
    return (left or right) if left is None or right is None else merge(left, right)


def _merge_seen(merge: Callable[[Any, Any], Any], left: Seen, right: Seen) -> Seen:
    first, second = (
        {"number of columns": seen.n_columns, "column names": seen.names, **(seen.traits or {})}
        for seen in (left, right)
    )
    for what, value in first.items():
        if second[what] != value:
            raise InputError(
                f"The chunks differ in their {what}: {value!s:.80}, then {second[what]!s:.80}. Make them alike."
            )
    return left._replace(
        n_rows=left.n_rows + right.n_rows,
        summary=merge(left.summary, right.summary),
        sample=_either(RowSample.merge, left.sample, right.sample),
    )
