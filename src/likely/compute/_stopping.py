"""Stopping long work early: when its time is up, or when its caller has given up on it."""

import math
import time
from collections.abc import Callable
from concurrent.futures import CancelledError, Future, wait
from contextlib import AbstractContextManager
from contextvars import ContextVar, copy_context
from threading import Event, Thread
from typing import Any, Protocol, TypeVar

from likely.compute._context import setting

R = TypeVar("R")


class _Flag(Protocol):
    def is_set(self) -> bool: ...


_deadline: ContextVar[float] = ContextVar("deadline", default=math.inf)
abandoned: ContextVar[_Flag | None] = ContextVar("abandoned", default=None)


class OutOfTime(Exception):
    """Raised by `checkpoint` once the enclosing `time_limit` has passed."""


def time_limit(seconds: float) -> AbstractContextManager[None]:
    """Make `checkpoint` raise `OutOfTime` after `seconds`. A nested limit can only shorten it."""
    return setting(_deadline, min(_deadline.get(), time.monotonic() + seconds))


def time_left() -> float:
    """Seconds to the deadline, infinite without one. Work that can stop with a result reads this."""
    return _deadline.get() - time.monotonic()


def checkpoint() -> None:
    """Raise if the work should stop. Long loops call this about ten times a second, or more."""
    event = abandoned.get()
    if event is not None and event.is_set():
        raise CancelledError
    if time_left() < 0:
        raise OutOfTime


def in_background(call: Callable[[], R]) -> Future[R]:
    """Start a call that blocks, on a thread that the end of the process does not wait for."""
    future: Future[R] = Future()

    def run() -> None:
        try:
            future.set_result(call())
        except BaseException as error:
            future.set_exception(error)

    Thread(target=copy_context().run, args=(run,), name="likely-background", daemon=True).start()
    return future


def wait_for(future: Future[R], look: Callable[[], Any] | None = None, every: float = math.inf) -> R:
    """The future's result, waited for with checkpoints, and with a call of `look` after `every` so many seconds."""
    looked = time.monotonic()
    while not wait([future], 0.1).done:
        checkpoint()
        if look is not None and time.monotonic() > looked + every:
            look()
            looked = time.monotonic()
    return future.result()


def interruptibly(call: Callable[[], R]) -> R:
    """`call()`, for work that spends seconds at a time in compiled code, where Python would hold Ctrl-C back.

    Ctrl-C returns at once, and the work ends by itself at its next checkpoint. So it must write no file.
    """
    given_up = Event()
    try:
        with setting(abandoned, given_up):
            future = in_background(call)
        # The work keeps its own deadline, and may still have a result then.
        with setting(_deadline, math.inf):
            return wait_for(future)
    finally:
        given_up.set()
