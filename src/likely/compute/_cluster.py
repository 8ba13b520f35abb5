"""The connection to a Dask cluster, and waiting on it without ever hanging. Dask is imported only on use."""

import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Future
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

import likely
from likely.compute._context import setting
from likely.compute._stopping import in_background, wait_for
from likely.errors import InputError

R = TypeVar("R")

# Seconds: to reach a scheduler, for a busy one to answer, between looks at the cluster, and for a worker to turn up.
_CONNECTING, _ANSWERING, _BETWEEN_LOOKS, _WITHOUT_WORKERS = 4, 60, 0.5, 20
_INSTALL = "pip install 'likely[dask]'"

_client: ContextVar[Any] = ContextVar("client", default=None)


class ClusterError(InputError):
    """The cluster cannot be used, or failed during the work."""


@contextmanager
def cluster(dask: Any) -> Iterator[None]:
    """Inside the block, run passes over streamed tables and Dask collections on a Dask distributed cluster.

    Parameters
    ----------
    dask : str, Client or None
        The scheduler's address, such as "tcp://10.0.0.5:8786", or a client, which is left open. None changes
        nothing. The cluster must be a trusted one: it and this process run each other's code.

    Examples
    --------
    >>> with cluster("tcp://10.0.0.5:8786"):  # doctest: +SKIP
    ...     model = likely.fit("sales/*.parquet", "revenue")
    """
    with ExitStack() as stack:
        if dask is not None:
            client = _connected(dask, stack)
            Cluster(client).check_versions()
            stack.enter_context(setting(_client, client))
        yield


def _connected(dask: Any, stack: ExitStack) -> Any:
    try:
        from distributed import Client
    except ImportError as error:
        raise ClusterError(f"Running on a cluster needs Dask. Install it with: {_INSTALL}") from error
    if isinstance(dask, Client):
        return dask
    if not isinstance(dask, str) or not dask.strip():
        raise ClusterError(
            f"Give --dask a scheduler's address, such as tcp://10.0.0.5:8786, or a Dask client, not {dask!r}."
        )
    try:
        # Dask's own time limit does not cover a server that accepts the connection and then says nothing.
        connecting = in_background(lambda: Client(dask, timeout=_CONNECTING, set_as_default=False))
        client = connecting.result(_CONNECTING + 1)
    except Exception as error:  # another kind of server can give Dask any kind of error
        raise ClusterError(
            f"No Dask scheduler answers at {dask}. Give the address that `dask scheduler` printed, such as "
            "tcp://10.0.0.5:8786."
        ) from error
    stack.callback(client.close)
    return client


def cluster_for(source: Any) -> "Cluster | None":
    """Where a pass over a chunk source runs: None for here. A Dask collection brings the current client along."""
    if not callable(getattr(source, "parts", None)):
        return None
    return current_cluster(or_default=getattr(source, "is_distributed", False))


def current_cluster(*, or_default: bool) -> "Cluster | None":
    client = _client.get()
    if client is None and or_default and "distributed" in sys.modules:
        try:
            client = sys.modules["distributed"].Client.current()
        except ValueError:
            return None
    return None if client is None else Cluster(client)


def check_version(worker: str, theirs: str | None, ours: str) -> None:
    if theirs != ours:
        has = "does not have likely" if theirs is None else f"has likely {theirs}"
        raise ClusterError(
            f"The worker {worker} {has}, and this machine has {ours}. Install that release, with [dask], on "
            "every machine, and start the workers again."
        )


class Cluster:
    def __init__(self, client: Any) -> None:
        self.client = client

    def workers(self) -> dict[str, int]:
        """Each worker's address and threads. With none, it waits a little for one."""
        give_up = time.monotonic() + _WITHOUT_WORKERS
        while not (workers := self._workers_now()):
            if time.monotonic() > give_up:
                raise ClusterError(
                    f"The cluster has had no workers for {_WITHOUT_WORKERS} seconds. Start some with: dask worker "
                    f"{self.client.scheduler.address}"
                )
            wait_for(in_background(lambda: time.sleep(_BETWEEN_LOOKS)))
        return workers

    def _workers_now(self) -> dict[str, int]:
        try:
            if self.client.status == "running":
                return self.client.nthreads(callback_timeout=_ANSWERING)
        except OSError:
            pass
        raise ClusterError(
            "The connection to the Dask scheduler was lost. Check that it runs, and try again."
        )

    def memory(self) -> float:
        """Bytes that the workers can hold if each takes an equal share; infinite if they were given no limit."""
        n_workers = len(self.workers())
        limits = [
            each["memory_limit"] for each in self.client.scheduler_info(n_workers=-1)["workers"].values()
        ]
        return n_workers * min(filter(None, limits), default=float("inf"))

    def check_versions(self) -> None:
        def installed() -> str | None:  # a nested function is sent whole, so it runs where likely is missing
            try:
                return __import__("likely").__version__
            except ImportError:
                return None

        self.workers()
        for worker, version in self.wait(lambda: self.client.run(installed)).items():
            check_version(worker, version, likely.__version__)

    def wait(self, call: Callable[[], R] | Future[R], look: Callable[[], Any] | None = None) -> R:
        """The result of a call that blocks on the cluster. Meanwhile `look` may raise, as does a dead cluster."""
        from distributed import KilledWorker

        try:
            work = call if isinstance(call, Future) else in_background(call)
            return wait_for(work, look or self.workers, _BETWEEN_LOOKS)
        except KilledWorker as error:
            raise ClusterError(
                "Several workers died on the same piece of work, most likely for lack of memory. Give them more "
                "with `dask worker --memory-limit`, or fewer threads."
            ) from error
        except (CancelledError, OSError) as error:
            if not work.done():  # it is our own caller that gave up
                raise
            (look or self.workers)()
            raise ClusterError(
                f"The cluster dropped the work ({type(error).__name__}). See its logs, and try again."
            ) from error

    def cancel(self, futures: list[Any]) -> None:
        if self.client.status == "running":
            self.client.cancel(futures)
