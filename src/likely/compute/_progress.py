"""How long work tells whoever is watching where it stands."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from contextvars import ContextVar

from likely.compute._context import setting

Watcher = Callable[[str, float], None]
_watcher: ContextVar[Watcher | None] = ContextVar("watcher", default=None)


def watching(watcher: Watcher | None) -> AbstractContextManager[None]:
    """Send progress inside the block to `watcher(step, share_done)`."""
    return setting(_watcher, watcher)


def progress(step: str, share_done: float) -> None:
    """Say what the job is doing now, and what share of it (0 to 1) is done."""
    if (watcher := _watcher.get()) is not None:
        watcher(step, share_done)


def progress_between(start: float, end: float, step: str | None = None) -> AbstractContextManager[None]:
    """Count the block's progress as that stretch of the whole job; with `step`, under that one name."""
    outer = _watcher.get()
    return watching(outer and (lambda own, done: outer(step or own, start + done * (end - start))))
