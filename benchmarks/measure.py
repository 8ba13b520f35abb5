"""Measure one contender on one case in this process, and print the result as the last line, in JSON."""

import gc
import json
import sys
import time
from pathlib import Path

from benchmarks.case import Case, find


def _megabytes(field: str) -> float:
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    return int(status[field].split()[0]) / 1024


def measure(case: Case, contender: str) -> dict:
    run, data = case.contenders[contender], case.load()
    if case.warm_up is not None:
        run(case.warm_up(data))
    gc.collect()
    Path("/proc/self/clear_refs").write_text("5")  # the peak starts again from the present size
    before, seconds, cpu_seconds = _megabytes("VmRSS"), [], []
    for _ in range(case.repeats):
        result = None
        start, cpu_start = time.perf_counter(), time.process_time()
        result = run(data)
        seconds.append(time.perf_counter() - start)
        cpu_seconds.append(time.process_time() - cpu_start)
    peak = _megabytes("VmHWM")
    return {
        "seconds": min(seconds),
        "cpu_seconds": min(cpu_seconds),
        "peak_mb": peak,
        "working_mb": peak - before,
        "quality": {name: float(value) for name, value in case.score(data, result).items()},
    }


if __name__ == "__main__":
    (chosen,) = find(sys.argv[1])
    print("\n" + json.dumps(measure(chosen, sys.argv[2])))
