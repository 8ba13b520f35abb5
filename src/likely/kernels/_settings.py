"""Checks on the settings of kernels and estimators."""

import math
from numbers import Integral, Real
from typing import Any

from likely.errors import InputError


def number_or_auto(name: str, value: Any, *, whole: bool = False, zero: bool = False) -> Any:
    """None for "auto", else the value, which must be a positive number (or zero, if that is allowed)."""
    if isinstance(value, str) and value == "auto":
        return None
    is_number = isinstance(value, Integral if whole else Real)
    if bool(is_number) and (0 < value < math.inf or (zero and value == 0)):
        return int(value) if whole else float(value)
    what = f"a {'non-negative' if zero else 'positive'} {'whole ' if whole else ''}number"
    raise InputError(f'{name} must be "auto" or {what}, not {value!r}.')


def require_one_of(name: str, value: Any, choices: tuple[Any, ...]) -> None:
    if value not in choices:
        raise InputError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")
