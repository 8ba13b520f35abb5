"""Checks on the settings of kernels and estimators."""

import math
from numbers import Real
from typing import Any

from likely.errors import InputError


def number_or_auto(name: str, value: Any, *, zero: bool = False) -> Any:
    """None for "auto", else the value, which must be a positive number (or zero, if that is allowed)."""
    if isinstance(value, str) and value == "auto":
        return None
    if isinstance(value, Real) and (0 < float(value) < math.inf or (zero and value == 0)):
        return float(value)
    what = f"a {'non-negative' if zero else 'positive'} number"
    raise InputError(f'{name} must be "auto" or {what}, not {value!r}.')


def require_one_of(name: str, value: Any, choices: tuple[Any, ...]) -> None:
    if value not in choices:
        raise InputError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")
