"""`python -m benchmarks.measure CASE... CONTENDER` measures in this process, and prints a line of JSON a case."""

import ctypes
import gc
import json
import math
import os
import resource
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from benchmarks.case import Case, named

AUTO_REPEATS, AUTO_SECONDS = 5, 0.2


def _megabytes(field: str) -> float:
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    return int(status[field].split()[0]) / 1024


def _cpu_seconds() -> float:
    """Of this process and its finished children."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def _timed(run: Callable, data: Any, repeats: int, enough_seconds: float = math.inf) -> tuple[Any, dict]:
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)  # else the run could use freed memory without growing
    Path("/proc/self/clear_refs").write_text("5")  # the peak starts again from the present size
    before, seconds, cpu_seconds = _megabytes("VmRSS"), [], []
    while len(seconds) < repeats and sum(cpu_seconds) < enough_seconds:
        result = None
        start, cpu_start = time.perf_counter(), _cpu_seconds()
        result = run(data)
        seconds.append(time.perf_counter() - start)
        cpu_seconds.append(_cpu_seconds() - cpu_start)
    peak = _megabytes("VmHWM")
    times = {"seconds": min(seconds), "cpu_seconds": min(cpu_seconds)}
    return result, times | {"peak_mb": peak, "working_mb": peak - before}


def measure(case: Case, contender: str) -> dict:
    run, data = case.contenders[contender], case.load()
    if case.warm_up is not None:
        run(case.warm_up(data))
    n_modules = len(sys.modules)
    limits = (AUTO_REPEATS, AUTO_SECONDS) if case.repeats == "auto" else (case.repeats,)
    result, figures = _timed(run, data, *limits)
    if case.repeats == "auto" and len(sys.modules) > n_modules:
        result, figures = _timed(run, data, *limits)
    return figures | {"quality": {name: float(value) for name, value in case.score(data, result).items()}}


def main(names: list[str], contender: str) -> None:
    """A case that fails has its error's text as its line. What contenders print goes to stderr."""
    with os.fdopen(os.dup(1), "w") as lines:
        os.dup2(2, 1)
        for name in names:
            try:
                result = measure(named(name), contender)
            except Exception as error:
                sys.excepthook(type(error), error, error.__traceback__)
                result = f"{type(error).__name__}: {error}"
            print(json.dumps(result), file=lines, flush=True)
            gc.freeze()  # so that the next case does not search all that was imported for garbage


if __name__ == "__main__":
    main(sys.argv[1:-1], sys.argv[-1])
