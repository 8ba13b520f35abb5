"""How long work tells whoever is watching where it stands."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from contextvars import ContextVar
from typing import TypeVar

from likely.compute._context import setting

T = TypeVar("T")
Watcher = Callable[[str, float], None]
_LIKELY_CHUNKS = 30  # a first pass of unknown length counts as half done after these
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


class Passes:
    """The progress of a fit whose number of passes is not known beforehand: pass k ends at k / (k + 1)."""

    def __init__(self) -> None:
        self._n_passes = 0
        self._n_chunks: int | None = None

    def reported(self, results: Iterable[T], count: int | None = None) -> Iterator[T]:
        """One pass's results, of which there are `count`, or as many as in the last pass."""
        k = self._n_passes = self._n_passes + 1
        count, n_done = count or self._n_chunks, 0
        for n_done, result in enumerate(results, 1):
            yield result
            done = min(n_done / count, 1) if count else n_done / (n_done + _LIKELY_CHUNKS)
            progress(f"Pass {k} over the rows", (k - 1) / k + done / (k * (k + 1)))
        self._n_chunks = n_done
