"""Checks of settings that both estimators take."""

from numbers import Integral
from typing import Any

from likely.errors import InputError


def whole_number(name: str, value: Any, most: int | None = None) -> int:
    if not isinstance(value, Integral) or int(value) < 1 or (most is not None and int(value) > most):
        reach = "up" if most is None else f"to {most:,}"
        raise InputError(f"{name} must be a whole number from 1 {reach}, not {value!r}.")
    return int(value)


def fixed_size(name: str, value: Any, most: int) -> int | None:
    """A complexity that the user fixed, or None for "auto"."""
    return (
        None
        if isinstance(value, str) and value == "auto"
        else whole_number(f'{name}, unless "auto",', value, most)
    )
