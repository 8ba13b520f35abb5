"""Running a function of each part of a chunk source on a cluster's workers."""

import io
import pickle
import uuid
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import Any, TypeVar

import likely
from likely.compute._cluster import Cluster, ClusterError, check_version
from likely.compute._context import setting
from likely.compute._pool import as_pool_thread
from likely.compute._progress import progress
from likely.compute._stopping import abandoned
from likely.errors import InputError

R = TypeVar("R")
# Parts that are sent at once, for each thread. From three on, Dask deals them out as threads become free.
_BATCH = 4


def on_parts(
    cluster: Cluster, function: Callable[[Iterable[Any]], R], parts: Sequence[Any], step: str | None = None
) -> Generator[R, None, None]:
    """Yield `function(part)` in order. The workers stay only a little ahead, so results do not pile up there."""
    size = _BATCH * sum(cluster.workers().values())
    pending: deque[Any] = deque()
    with sending(cluster, function) as send:
        remaining = iter(parts)
        try:
            for n_done in range(len(parts)):
                while len(pending) <= size and (batch := list(islice(remaining, size))):
                    pending.extend(send(batch))
                result = cluster.wait(pending[0].result)
                pending.popleft()
                yield result
                if step is not None:
                    progress(step, (n_done + 1) / len(parts))
        finally:
            cluster.cancel(list(pending))


@contextmanager
def sending(
    cluster: Cluster, function: Callable[[Any], Any]
) -> Iterator[Callable[[Sequence[Any]], list[Any]]]:
    """Yields what starts `function` on some parts and returns their Dask futures. The function travels only once.

    Nothing is scattered: what a lost worker held can always be made again.
    """
    import cloudpickle
    from dask import delayed

    client, run = cluster.client, delayed(_run, name=f"likely-{uuid.uuid4().hex}", pure=False)
    job = client.submit(_Job, cloudpickle.dumps(function), likely.__version__, pure=False)

    def send(parts: Sequence[Any]) -> list[Any]:
        tasks = [run(job, *_packed(part), dask_key_name=(run.key, uuid.uuid4().hex)) for part in parts]
        return client.compute(tasks, fifo_timeout=0)

    try:
        yield send
    finally:
        job.release()


def _packed(part: Any) -> list[Any]:
    """A part's pickle, then the partitions of Dask collections in it, which Dask computes as the task's inputs."""
    import cloudpickle
    from dask.delayed import Delayed

    file, partitions = io.BytesIO(), []

    class Pickler(cloudpickle.Pickler):
        def persistent_id(self, value: Any) -> int | None:
            if not isinstance(value, Delayed):
                return None
            partitions.append(value)
            return len(partitions) - 1

    Pickler(file).dump(part)
    return [file.getvalue(), *partitions]


class _Job:
    """A pickled function, which each worker loads once."""

    def __init__(self, pickled: bytes, version: str) -> None:
        self.pickled, self.version = pickled, version
        self.function: Any = None

    def __reduce__(self) -> tuple[Any, ...]:
        return _Job, (self.pickled, self.version)


class _Cancellation:
    """Dask lets a cancelled task run to its end. This lets `checkpoint` stop it."""

    def __init__(self, worker: Any) -> None:
        self._task = worker.state.tasks[worker.get_current_task()]

    def is_set(self) -> bool:
        return self._task.state == "cancelled"


def _run(job: _Job, pickled_part: bytes, *partitions: Any) -> Any:
    from distributed import get_worker

    class Unpickler(pickle.Unpickler):
        def persistent_load(self, number: int) -> Any:
            return partitions[number]

    worker = get_worker()
    check_version(worker.address, likely.__version__, job.version)  # it may have joined since the start
    job.function = job.function or pickle.loads(job.pickled)
    try:
        with as_pool_thread(), setting(abandoned, _Cancellation(worker)):
            return job.function(Unpickler(io.BytesIO(pickled_part)).load())
    except InputError as error:
        if not isinstance(cause := error.__cause__, OSError):
            raise
        raise ClusterError(
            f"The worker {worker.address} cannot read {cause.filename}: {str(cause.strerror).lower()}. Put the "
            "table where every machine finds it under the same path, or give it as a Dask data frame."
        ) from None
