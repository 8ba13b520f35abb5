"""`likely fit --memory 2GB` on generated Parquet files, beside LightGBM given all the rows in memory.

The command runs as a process of its own, and its peak memory is what the system reports when it ends.
"""

import json
import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from scipy import special

from benchmarks import data
from benchmarks.case import Case

BLOCK = 250_000
LEVELS = (3, 8, 25, 40)


def block(seed):
    """16 numbers, a quarter of them with gaps, 4 categories, the target `y`, and its true chance."""
    import pandas as pd

    rng, truth = np.random.default_rng([1, seed]), np.random.default_rng(2)
    X = rng.normal(size=(BLOCK, 16)).round(4)
    codes = [rng.integers(size, size=BLOCK) for size in LEVELS]
    X[:, 12:][rng.random((BLOCK, 4)) < 0.1] = np.nan
    Z = np.nan_to_num(X, nan=0.5)
    odds = (
        Z @ truth.normal(0, 0.25, 16) + np.sin(2 * Z[:, 0]) + 0.7 * Z[:, 1] * Z[:, 2] + np.abs(Z[:, 12]) - 1
    )
    odds += sum(truth.normal(0, 0.4, size)[code] for size, code in zip(LEVELS, codes, strict=True))
    chance = special.expit(odds + (codes[0] == 1) * Z[:, 3])
    frame = pd.DataFrame(X).add_prefix("v")
    for j, (size, code) in enumerate(zip(LEVELS, codes, strict=True)):
        frame[f"c{j}"] = pd.Categorical.from_codes(code, [f"level {k}" for k in range(size)])
    return frame.assign(y=(rng.random(BLOCK) < chance).astype(int)), chance


def parts(n_rows):
    """A folder of parts, which later runs find again."""
    folder = Path(tempfile.gettempdir()) / f"likely-benchmark-{n_rows}"
    folder.mkdir(exist_ok=True)
    for seed in range(1, n_rows // BLOCK + 1):
        if not (path := folder / f"part-{seed}.parquet").exists():
            block(seed)[0].to_parquet(path)
    return folder


def fit_likely(folder, *flags):
    import likely

    with tempfile.TemporaryDirectory() as outputs:
        command = [sys.executable, "-m", "likely", "fit", str(folder), "-t", "y", "--json", *flags]
        with subprocess.Popen(command, cwd=outputs, stdout=subprocess.PIPE) as process:
            summary, usage = json.loads(process.stdout.read()), os.wait4(process.pid, 0)[2]
        model = likely.load(Path(outputs) / summary["model"])
    rows = max(entry["rows"] for entry in summary["targets"]["y"]["leaderboard"])
    return model, {
        "command_peak_mb": usage.ru_maxrss / 1024,
        "command_cpu_s": sum(usage[:2]),
        "rows_seen": rows,
    }


def fit_lightgbm(folder):
    """Stopped early on 200,000 of the rows."""
    import lightgbm
    import pandas as pd

    X = pd.read_parquet(folder)
    y, n = X.pop("y"), len(X) - 200_000
    model = lightgbm.LGBMClassifier(
        n_estimators=600,
        learning_rate=0.1,
        num_leaves=127,
        min_child_samples=200,
        n_jobs=data.threads(),
        verbosity=-1,
    )
    return model.fit(
        X[:n], y[:n], eval_set=[(X[n:], y[n:])], callbacks=[lightgbm.early_stopping(20, verbose=False)]
    ), {}


def score(_, result):
    """Expected log losses under the true chances, which has less noise than the drawn labels would."""
    (model, extra), (rows, chance) = result, block(0)
    truth = np.column_stack([1 - chance, chance])
    loss = -np.sum(truth * np.log(model.predict_proba(rows.drop(columns="y"))), axis=1).mean()
    return {"log_loss": loss, "floor": special.entr(truth).sum(axis=1).mean(), **extra}


CASES = [
    Case(
        f"large/fit-{millions}m",
        partial(parts, millions * 1_000_000),
        {"likely": lambda folder: fit_likely(folder, "--memory", "2GB"), "lightgbm": fit_lightgbm},
        score,
    )
    for millions in (2, 20)
]
