"""The error for input that cannot be used, and the checks and wording that messages share."""

import math
from collections.abc import Iterable
from numbers import Integral
from typing import Any


class InputError(ValueError):
    """Data, a file or a setting that cannot be used. The message names the cause and the remedy."""


def counted(n: int, one: str, many: str = "") -> str:
    """Such as "1 row" or "2,000 rows". `many` is for a plural that takes more than an s."""
    return f"{n:,} {one if n == 1 else many or one + 's'}"


def listed(names: Iterable[str], most: int = 5, separator: str = ", ") -> str:
    """Such as "a, b, c and 12 more"."""
    names = list(names)
    return separator.join(names[:most]) + f" and {len(names) - most:,} more" * (len(names) > most)


def whole_number(name: str, value: Any, least: int = 1, most: int | None = None, *, other: str = "") -> int:
    """A setting's value, if it is a whole number within the limits. `other` is what else the setting may be."""
    if isinstance(value, Integral) and least <= int(value) <= (math.inf if most is None else most):
        return int(value)
    reach = "up" if most is None else f"to {most:,}"
    raise InputError(
        f"{name} must be {other and other + ' or '}a whole number from {least} {reach}, not {value!r}."
    )


def whole_or_auto(name: str, value: Any, least: int = 1, most: int | None = None) -> int | None:
    """A complexity that the user fixed, or None for "auto"."""
    is_auto = isinstance(value, str) and value == "auto"
    return None if is_auto else whole_number(name, value, least, most, other="'auto'")
