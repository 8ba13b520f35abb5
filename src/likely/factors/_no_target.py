"""The options of `likely predict`, for a model that has no target."""

from collections.abc import Sequence
from typing import Any

from likely.errors import InputError


def refuse_decisions(
    interval: float = 0.9, quantiles: Sequence[float] = (), costs: Any = None, abstain: float | None = None
) -> None:
    """`interval` always has a value, and has no effect."""
    if len(quantiles) or costs is not None or abstain is not None:
        raise InputError(
            "This model has no target to decide on. Leave out --quantiles, --costs and --abstain."
        )
