"""The one thread pool, chunk sources with map-reduce over them, and shared linear algebra."""

from likely.compute._chunks import Mapped, Rows, add, map_reduce, map_rows, row_blocks
from likely.compute._linalg import stable_cholesky
from likely.compute._memory import available_memory, memory_limit, require_memory, working_memory
from likely.compute._moments import Moments, moments, row_counts, weighted_quantile
from likely.compute._pool import n_threads, parallel_iter, parallel_map, threads
from likely.compute._progress import progress, progress_between, watching
from likely.compute._stopping import OutOfTime, checkpoint, time_left, time_limit

__all__ = [
    "Mapped",
    "Moments",
    "OutOfTime",
    "Rows",
    "add",
    "available_memory",
    "checkpoint",
    "map_reduce",
    "map_rows",
    "memory_limit",
    "moments",
    "n_threads",
    "parallel_iter",
    "parallel_map",
    "progress",
    "progress_between",
    "require_memory",
    "row_blocks",
    "row_counts",
    "stable_cholesky",
    "threads",
    "time_left",
    "time_limit",
    "watching",
    "weighted_quantile",
    "working_memory",
]
