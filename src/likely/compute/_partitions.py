"""Dask arrays and data frames as chunk sources."""

import sys
from collections.abc import Iterator
from itertools import zip_longest
from typing import Any

from likely.compute._cluster import current_cluster
from likely.compute._stopping import checkpoint
from likely.errors import InputError

_UNLIKE = "The Dask collections are not cut at the same rows. Align them with `rechunk` or `repartition`."


def is_dask(value: Any) -> bool:
    return "dask" in sys.modules and sys.modules["dask"].is_dask_collection(value)


def computed(value: Any) -> Any:
    """A lazy Dask value, made on the cluster if there is one. Any other value is returned as it is."""
    if not is_dask(value):
        return value
    if (cluster := current_cluster(or_default=True)) is None:
        return value.compute()
    future = cluster.client.compute(value)
    try:
        return cluster.wait(future.result)
    finally:
        future.release()


class Partitions:
    """Dask arrays or data frames as a chunk source: each chunk is a tuple with one partition of each.

    They must be cut at the same rows. Any but the first may be None.
    """

    is_distributed = True

    def __init__(self, *collections: Any) -> None:
        cuts = [[] if each is None else _row_partitions(each) for each in collections]
        if any(len(cut) not in (0, len(cuts[0])) for cut in cuts):
            raise InputError(_UNLIKE)
        self._parts = [_Partition(values) for values in zip_longest(*cuts)]

    def parts(self) -> list["_Partition"]:
        return self._parts

    def __iter__(self) -> Iterator[tuple[Any, ...]]:
        for part in self._parts:
            checkpoint()
            yield from part


def _row_partitions(collection: Any) -> list[Any]:
    if hasattr(collection, "rechunk"):
        return list(collection.rechunk(dict.fromkeys(range(1, collection.ndim), -1)).to_delayed().ravel())
    return collection.to_delayed()


class _Partition:
    def __init__(self, values: tuple[Any, ...]) -> None:
        self.values = values

    def __iter__(self) -> Iterator[tuple[Any, ...]]:
        chunk = tuple(map(computed, self.values))
        if any(each is not None and each.shape[0] != chunk[0].shape[0] for each in chunk):
            raise InputError(_UNLIKE)
        if chunk[0].shape[0]:
            yield chunk
