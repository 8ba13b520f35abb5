"""The one thread pool, and the thread count of BLAS beside it."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import cache
from itertools import chain, islice
from numbers import Integral
from typing import Any, TypeVar

from likely.compute._context import setting
from likely.compute._stopping import abandoned, checkpoint
from likely.errors import InputError

T = TypeVar("T")
R = TypeVar("R")

_requested: ContextVar[int | None] = ContextVar("requested", default=None)
_in_pool: ContextVar[bool] = ContextVar("in_pool", default=False)


@cache
def _usable_cores() -> int:
    from joblib import cpu_count  # knows affinity masks and container quotas

    return int(cpu_count())


@cache
def _executor() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(_usable_cores(), thread_name_prefix="likely")


@cache
def _blas_libraries() -> list[Any]:
    import scipy.linalg  # noqa: F401  SciPy brings a BLAS of its own, which must be loaded to be found.
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas").lib_controllers


class _BlasLimit:
    """BLAS has one thread count for the whole process, so concurrent callers share the lowest asked for."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._lock = threading.Lock()
        self._limits: list[int] = []
        self._own: list[int] = []

    def own_threads(self) -> list[int]:
        """Each library's thread count as the user left it."""
        with self._lock:
            if not self._limits:
                self._own = [library.get_num_threads() for library in _blas_libraries()]
            return self._own

    @contextmanager
    def at_most(self, limit: int) -> Iterator[None]:
        self.own_threads()
        self._change(list.append, limit)
        try:
            yield
        finally:
            self._change(_discard, limit)

    def _change(self, edit: Callable[[list[int], int], None], limit: int) -> None:
        with self._lock:
            edit(self._limits, limit)
            for library, own in zip(_blas_libraries(), self._own, strict=False):
                library.set_num_threads(min([own, *self._limits]))


def _discard(limits: list[int], limit: int) -> None:
    if limit in limits:  # not so in a child that was forked inside the block
        limits.remove(limit)


_blas = _BlasLimit()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_executor.cache_clear)
    os.register_at_fork(after_in_child=_blas.reset)


def n_threads() -> int:
    """How many threads work started here may use: one inside the pool.

    Unless `threads` says otherwise it is all usable cores, or BLAS's limit where that is lower,
    as under `threadpoolctl`, `OMP_NUM_THREADS` or joblib's workers.
    """
    if _in_pool.get():
        return 1
    return _requested.get() or min([_usable_cores(), *_blas.own_threads()])


@contextmanager
def threads(n_jobs: int | None) -> Iterator[None]:
    """Use `n_jobs` threads inside the block. None keeps the present number; -1 is all, -2 all but one."""
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise InputError(f"The number of threads must be a whole number other than 0, not {n_jobs!r}.")
    if n_jobs is None or _in_pool.get():
        yield
        return
    count = min(n_jobs, _usable_cores()) if n_jobs > 0 else max(1, _usable_cores() + 1 + n_jobs)
    with setting(_requested, count), _blas.at_most(count):
        yield


@contextmanager
def as_pool_thread() -> Iterator[None]:
    """Keep the block to this one thread, which belongs to another's pool, such as a Dask worker's."""
    with setting(_in_pool, True), _blas.at_most(1):
        yield


def parallel_iter(function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """Yield `function(item)` in order, working on the pool and reading only a few items ahead.

    Inside the pool, with one thread or with one item, the work runs inline.
    """
    remaining = iter(items)
    head = deque(islice(remaining, 2))
    width = n_threads() if len(head) > 1 else 1
    items = chain((head.popleft() for _ in range(len(head))), remaining)  # which lets go of the first chunks
    if width == 1:
        for item in items:
            checkpoint()
            yield function(item)
            del item  # before the next is read
    else:
        with _blas.at_most(1):
            yield from _on_pool(function, items, width)


def parallel_map(function: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """`[function(item) for item in items]`, on the pool."""
    return list(parallel_iter(function, items))


def _on_pool(function: Callable[[T], R], items: Iterable[T], width: int) -> Iterator[R]:
    given_up, slots = threading.Event(), threading.Semaphore(width)

    def run(item: T) -> R:
        _in_pool.set(True)
        abandoned.set(given_up)
        with slots:
            checkpoint()
            return function(item)

    pending: deque[Future[R]] = deque()
    try:
        for item in items:
            pending.append(_executor().submit(copy_context().run, run, item))
            if len(pending) > 4 * width:
                yield pending[0].result()
                pending.popleft()
        while pending:
            yield pending[0].result()
            pending.popleft()
    finally:
        # After an error or Ctrl-C, running work stops at its next checkpoint; none outlives the call.
        given_up.set()
        wait(pending)
