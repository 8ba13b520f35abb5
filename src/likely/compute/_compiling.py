"""Numba, as every compiled loop uses it."""

from collections.abc import Callable
from typing import Any


def compiled(**options: Any) -> Callable[[Any], Any]:
    """Numba's `njit` with these options, releasing the GIL and cached on disk."""
    from numba import njit

    def decorate(function: Any) -> Any:
        try:
            return njit(function, nogil=True, cache=True, **options)
        except RuntimeError:  # neither the install nor the home folder is writable
            return njit(function, nogil=True, **options)

    return decorate
