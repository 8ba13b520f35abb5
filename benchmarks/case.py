"""What a benchmark case is, and how cases are found."""

import pkgutil
from collections.abc import Callable
from dataclasses import dataclass
from fnmatch import fnmatch
from functools import partial
from importlib import import_module
from typing import Any, Literal

from benchmarks import cases


@dataclass(frozen=True)
class Case:
    """One job, done by `likely` and by its peers, each in a process of its own.

    Contenders import what they need inside their function, so that none pays for another's memory.
    """

    name: str  # "<module>/<case>"
    load: Callable[[], Any]  # makes the data; not timed
    contenders: dict[str, Callable[[Any], Any]]  # data to result; timed; ours start with "likely"
    score: Callable[[Any, Any], dict[str, float]]  # data and result to quality; not timed
    # Cuts the data down for one untimed run that imports and compiles.
    warm_up: Callable[[Any], Any] | None = None
    # The fastest run counts. "auto" repeats a quick run, and does not count a first one that imported anything.
    repeats: int | Literal["auto"] = 1


def find(pattern: str) -> list[Case]:
    """The cases whose name matches a shell pattern; a module's name alone means all of its cases."""
    module_pattern, _, case_pattern = pattern.partition("/")
    modules = [
        info.name for info in pkgutil.iter_modules(cases.__path__) if fnmatch(info.name, module_pattern)
    ]
    found = [case for module in modules for case in import_module(f"{cases.__name__}.{module}").CASES]
    return [case for case in found if fnmatch(case.name.partition("/")[2], case_pattern or "*")]


def named(name: str) -> Case:
    (case,) = find(name)
    return case


def two_sizes(
    name: str,
    size: int,
    make: Callable[[int], Any],
    contenders: dict[str, Callable[[Any], Any]],
    score: Callable[[Any, Any], dict[str, float]] = lambda data, result: {},
    repeats: int | Literal["auto"] = "auto",
) -> list[Case]:
    """The cases `<name>-<size>` on a usual input and on one ten times larger."""
    return [
        Case(f"{name}-{n}", partial(make, n), contenders, score, repeats=repeats) for n in (size, 10 * size)
    ]
