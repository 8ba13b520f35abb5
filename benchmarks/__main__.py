"""Run named cases beside their peers, and print time ratio, quality and peak memory."""

import argparse
import json
import os
import subprocess
import sys
from collections import defaultdict
from fnmatch import fnmatch
from pathlib import Path
from statistics import geometric_mean

from benchmarks.case import Case, find

THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS")


def run(names: list[str], contender: str, python: str, threads: int) -> list[dict | str]:
    """For each of the cases, in one process, the contender's measurements or why there are none."""
    done = subprocess.run(
        [python, "-m", "benchmarks.measure", *names, contender],
        env=os.environ | dict.fromkeys(THREAD_VARIABLES, str(threads)),
        cwd=Path(__file__).parent.parent,
        capture_output=True,
        text=True,
    )
    results = [json.loads(line) for line in done.stdout.splitlines()]
    last_words = (done.stderr.strip().splitlines() or [f"exit status {done.returncode}"])[-1]
    return results + [last_words] * (len(names) - len(results))


def run_together(cases: list[Case], arguments: argparse.Namespace) -> dict[str, dict[str, dict | str]]:
    """Results by case and contender, from one process for each contender."""
    pythons = dict(setting.split("=", 1) for setting in arguments.python)
    results = {case.name: {} for case in cases}
    for contender in dict.fromkeys(name for case in cases for name in case.contenders):
        if fnmatch(contender, arguments.only):
            names = [case.name for case in cases if contender in case.contenders]
            found = run(names, contender, pythons.get(contender, sys.executable), arguments.threads)
            for name, result in zip(names, found, strict=True):
                results[name][contender] = result
    return results


def with_kept(results: dict[str, dict | str], path: Path, key: str) -> dict[str, dict | str]:
    """The results, with those that the file has for other contenders. The file gains the new ones."""
    kept = json.loads(path.read_text()) if path.exists() else {}
    kept[key] = kept.get(key, {}) | {
        name: result for name, result in results.items() if isinstance(result, dict)
    }
    lines = [f"{json.dumps(name)}: {json.dumps(each)}" for name, each in kept.items()]
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n")
    return kept[key] | results


def print_case(results: dict[str, dict | str]) -> None:
    measured = {name: result for name, result in results.items() if isinstance(result, dict)}
    peer_times = [result["seconds"] for name, result in measured.items() if not name.startswith("likely")]
    for name, result in results.items():
        if isinstance(result, str):
            print(f"  {name:<26} failed: {result}")
            continue
        ratio = f"{min(peer_times) / result['seconds']:6.2f}x" if peer_times else " " * 7
        quality = "  ".join(f"{key} {value:.5g}" for key, value in result["quality"].items())
        print(
            f"  {name:<26} {result['seconds']:8.3f} s {ratio}  cpu {result['cpu_seconds']:7.2f} s  "
            f"peak {result['peak_mb']:5.0f} MB (+{result['working_mb']:.0f})  {quality}",
            flush=True,
        )


def print_totals(cases: list[dict[str, dict | str]]) -> None:
    """Total time and geometric mean quality, for contenders that finished every case."""
    for name in cases[0]:
        results = [case.get(name) for case in cases]
        if not all(isinstance(result, dict) for result in results):
            continue
        scores = defaultdict(list)
        for result in results:
            for key, value in result["quality"].items():
                scores[key].append(value)
        means = "  ".join(f"{key} {geometric_mean(v):.5g}" for key, v in scores.items() if min(v) > 0)
        print(f"  {name:<26} {sum(result['seconds'] for result in results):8.3f} s  {means}")


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("patterns", nargs="*", help="cases, such as main or 'main/a*'; none lists them")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--only", default="*", help="run only the contenders that match this pattern")
    parser.add_argument(
        "--python",
        action="append",
        default=[],
        metavar="PEER=PATH",
        help="the interpreter for a peer that needs an environment of its own",
    )
    parser.add_argument(
        "--keep",
        type=Path,
        metavar="FILE",
        help="add the results to this JSON file, and show its others beside them",
    )
    parser.add_argument(
        "--together",
        action="store_true",
        help="give each contender one process for all the cases: quicker, but the peak includes earlier cases' imports",
    )
    return parser


def main() -> int:
    parser = make_parser()
    arguments = parser.parse_args()
    if not arguments.patterns:
        print("\n".join(case.name for case in find("*")))
        return 0
    cases = [case for pattern in arguments.patterns for case in find(pattern)]
    if not cases:
        parser.error("no case matches; run with no arguments to list them")
    print(
        f"{arguments.threads} threads; x is the fastest peer's time over this one's; + is memory added by the run"
    )
    finished = []
    for batch in [cases] if arguments.together else [[case] for case in cases]:
        for name, results in run_together(batch, arguments).items():
            if arguments.keep is not None:
                results = with_kept(results, arguments.keep, f"{name} on {arguments.threads}")
            print(name)
            print_case(results)
            finished.append(results)
    if len(finished) > 1:
        print("total time, and geometric means")
        print_totals(finished)
    return int(any(isinstance(result, str) for results in finished for result in results.values()))


if __name__ == "__main__":
    sys.exit(main())
