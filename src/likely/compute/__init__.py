"""The one thread pool, chunk sources with map-reduce over them here or on Dask, and shared linear algebra."""

from likely.compute._chunks import (
    Mapped,
    Rows,
    add,
    cluster_of,
    map_chunks,
    map_reduce,
    map_rows,
    row_blocks,
    unmapped,
)
from likely.compute._cluster import Cluster, ClusterError, cluster
from likely.compute._compiling import compiled
from likely.compute._linalg import invert_stack, stable_cholesky
from likely.compute._memory import available_memory, memory_limit, require_memory, working_memory
from likely.compute._moments import Moments, count_factor, moments, row_counts, weighted_quantile
from likely.compute._partitions import Partitions, computed, is_dask
from likely.compute._patterns import distinct_patterns
from likely.compute._pool import n_threads, parallel_iter, parallel_map, threads
from likely.compute._progress import progress, progress_between, watching
from likely.compute._remote import sending
from likely.compute._sample import RowSample, joined, positions_in, room_for, take_rows
from likely.compute._stopping import (
    OutOfTime,
    checkpoint,
    in_background,
    interruptibly,
    time_left,
    time_limit,
)
from likely.compute._stream import Seen, Stream, length_of, require_same_rows

__all__ = [
    "Cluster",
    "ClusterError",
    "Mapped",
    "Moments",
    "OutOfTime",
    "Partitions",
    "RowSample",
    "Rows",
    "Seen",
    "Stream",
    "add",
    "available_memory",
    "checkpoint",
    "cluster",
    "cluster_of",
    "compiled",
    "computed",
    "count_factor",
    "distinct_patterns",
    "in_background",
    "interruptibly",
    "invert_stack",
    "is_dask",
    "joined",
    "length_of",
    "map_chunks",
    "map_reduce",
    "map_rows",
    "memory_limit",
    "moments",
    "n_threads",
    "parallel_iter",
    "parallel_map",
    "positions_in",
    "progress",
    "progress_between",
    "require_memory",
    "require_same_rows",
    "room_for",
    "row_blocks",
    "row_counts",
    "sending",
    "stable_cholesky",
    "take_rows",
    "threads",
    "time_left",
    "time_limit",
    "unmapped",
    "watching",
    "weighted_quantile",
    "working_memory",
]
