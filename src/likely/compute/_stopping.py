"""Stopping long work early: when its time is up, or when its caller has given up on it."""

import math
import time
from concurrent.futures import CancelledError
from contextlib import AbstractContextManager
from contextvars import ContextVar
from threading import Event

from likely.compute._context import setting

_deadline: ContextVar[float] = ContextVar("deadline", default=math.inf)
abandoned: ContextVar[Event | None] = ContextVar("abandoned", default=None)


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
