"""`fit_stream` on generated rows, beside `SGDClassifier.partial_fit` until it comes near the same loss.

The rows are distinct, and are read from files that later runs find again. Columns have unlike units and are
correlated, so the peer needs a scaler, which it fits on the first chunks. It is given a step size tuned to
these rows, may stop in the middle of an epoch, and is told when to stop by the loss on the test rows.
"""

import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
from scipy import special

from benchmarks.case import Case

BLOCK, CHUNK, N_COLUMNS = 1_000_000, 25_000, 20
MOST_EPOCHS = 3


def block(seed, n_rows=BLOCK):
    """Rows, their classes, and the true log odds."""
    rng, truth = np.random.default_rng([1, seed]), np.random.default_rng(2)
    mixing = np.eye(N_COLUMNS) + truth.normal(0, 0.15, (N_COLUMNS, N_COLUMNS))
    Z = rng.standard_normal((n_rows, N_COLUMNS), np.float32) @ mixing.astype(np.float32)
    odds = Z @ truth.normal(0, 0.3, N_COLUMNS).astype(np.float32) - 1
    Z += truth.normal(0, 2, N_COLUMNS)
    Z *= 10 ** truth.uniform(-1, 2, N_COLUMNS)
    return Z, (rng.random(n_rows) < special.expit(odds)).astype(np.int8), odds


class Files:
    """A chunk source that counts the rows it has given."""

    def __init__(self, n_rows):
        folder = Path(tempfile.gettempdir()) / "likely-benchmark-streams"
        folder.mkdir(exist_ok=True)
        self.paths = [folder / f"{seed}.bin" for seed in range(1, -(-n_rows // BLOCK) + 1)]
        self.n_rows, self.n_read = n_rows, 0
        for seed, path in enumerate(self.paths, 1):
            if not path.exists():
                X, y, _ = block(seed)
                chunks = (
                    X[i : i + CHUNK].tobytes() + y[i : i + CHUNK].tobytes() for i in range(0, BLOCK, CHUNK)
                )
                path.with_suffix(".part").write_bytes(b"".join(chunks))
                path.with_suffix(".part").rename(path)

    def __iter__(self):
        for path in self.paths:
            with path.open("rb") as file:
                for _ in range(min(BLOCK, self.n_rows) // CHUNK):
                    self.n_read += CHUNK
                    X = np.fromfile(file, np.float32, CHUNK * N_COLUMNS).reshape(CHUNK, N_COLUMNS)
                    yield X, np.fromfile(file, np.int8, CHUNK)


def load(n_rows):
    X, _, odds = block(0, 50_000)
    return Files(n_rows), X, odds.astype(float)


def excess_loss(odds, truth):
    """The expected log loss above that of the true model."""
    chance = special.expit(truth)
    return float(np.mean(np.logaddexp(0, odds) - np.logaddexp(0, truth) - chance * (odds - truth)))


def fit_likely(name, data, **settings):
    import likely

    return getattr(likely, name)(**settings).fit_stream(data[0]), {}


def fit_sgd(near, data, **settings):
    """Until its excess loss is at most `near`, or with None, twice what the exact fit is expected to have."""
    from sklearn.linear_model import SGDClassifier
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    files, X_test, truth = data
    goal = near or (N_COLUMNS + 1) / files.n_rows
    scaler, model, checking = (
        StandardScaler().fit(next(iter(files))[0]),
        SGDClassifier("log_loss", **settings),
        0.0,
    )
    dtype = np.float64 if model.average else np.float32  # an average over so many rows needs the digits
    mean, factor = scaler.mean_.astype(dtype), (1 / scaler.scale_).astype(dtype)
    Z_test, n_chunks, due = scaler.transform(X_test.astype(float)), 0, 1
    for X, y in (chunk for _ in range(MOST_EPOCHS) for chunk in files):
        model.partial_fit((X - mean) * factor, y, classes=[0, 1])
        if (n_chunks := n_chunks + 1) >= due:
            start, due = time.process_time(), 1.05 * n_chunks
            reached = excess_loss(model.decision_function(Z_test), truth) <= goal
            checking += time.process_time() - start
            if reached:
                break
    return make_pipeline(scaler, model), {"reached": float(reached), "checking_s": checking}


def passes(data, result):
    return {"passes": data[0].n_read / data[0].n_rows} | result[1]


def score(data, result):
    _, X, truth = data
    return {"excess_loss": excess_loss(result[0].decision_function(X.astype(float)), truth)} | passes(
        data, result
    )


def warm_up(data):
    return Files(CHUNK), *data[1:]


def averaged(eta0, start):
    return {"average": start, "learning_rate": "constant", "eta0": eta0, "penalty": None, "shuffle": False}


# More rows want a smaller step, and a later start to the average.
TUNED = {2: averaged(0.002, 50_000), 50: averaged(0.0005, 1_000_000)}
CASES = [
    *(
        Case(
            f"streams/logistic-{millions}m",
            partial(load, millions * BLOCK),
            {
                "likely": partial(fit_likely, "LogisticClassifier"),
                "sgd-default": partial(fit_sgd, None),
                "sgd-averaged": partial(fit_sgd, None, **TUNED[millions]),
                "sgd-averaged-to-1e-4": partial(fit_sgd, 1e-4, **TUNED[2]),
            },
            score,
            warm_up,
        )
        for millions in TUNED
    ),
    Case(
        "streams/models-2m",
        partial(load, 2 * BLOCK),
        {
            "likely-ridge": partial(fit_likely, "LinearRegressor"),
            "likely-least-squares": partial(fit_likely, "LinearRegressor", penalty=None),
            "likely-logistic-given": partial(fit_likely, "LogisticClassifier", alpha=1.0),
            "likely-counts": partial(fit_likely, "CountRegressor"),
            "likely-ordinal": partial(fit_likely, "OrdinalRegressor"),
            "likely-naive-bayes": partial(fit_likely, "NaiveBayesClassifier"),
            "likely-gp": partial(fit_likely, "GPRegressor", n_inducing=200, search_rows=300),
        },
        passes,
        warm_up,
    ),
]
