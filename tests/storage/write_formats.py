"""Adds each model that no format_N/ has to the newest, with its predictions: `python -m tests.storage.write_formats`.

The files there stand for those that users have saved, so none is ever written again.
"""

import shlex
import shutil
import tempfile
from contextlib import chdir
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image
from scipy import sparse

import likely
from likely.cli import main
from likely.kernels import RBF, Constant, Linear, Matern, Periodic
from likely.storage import FORMAT_VERSION
from tests.properties import registry
from tests.properties.registry import Case


def saved(pattern):
    return sorted(Path(__file__).parent.glob(f"format_*/{pattern}"))


def widening(rng, n):
    X, _ = registry.numbers(rng, n)
    return X, X[:, 0] + np.exp(0.6 * X[:, 0]) * rng.normal(size=n)


def mixed(rng, n):
    """A number, a flag, a category's codes and two counts."""
    X, y = registry.classes(rng, n)
    return np.column_stack(
        [X[:, 0], X[:, 1] > 0, np.digitize(X[:, 2], [-1, 1]), rng.poisson(1 + y, (2, n)).T]
    ), y


def tied_labels(rng, n):
    X, Y = registry.labels(rng, n)
    coin = rng.integers(2, size=n)
    return X, np.column_stack([Y, coin, 1 - coin])


def sparse_words(rng, n):
    X, _ = registry.words(rng, n)
    return X, X[:, 0] > X[:, 5]


KINDS = ["gaussian", "bernoulli", "categorical", "multinomial", "multinomial"]
ESTIMATORS = {case.name: case for case in registry.CASES} | {
    "LinearRegressor-varying": Case(likely.LinearRegressor("l1"), widening),
    "LinearRegressor-polynomial": Case(likely.LinearRegressor(basis=likely.Polynomial()), registry.reals),
    "MultiLabelClassifier-tied": Case(likely.MultiLabelClassifier(), tied_labels),
    "NaiveBayesClassifier-mixed": Case(likely.NaiveBayesClassifier(KINDS), mixed),
    "GPRegressor-inducing": Case(likely.GPRegressor(Matern(), n_inducing=10), registry.reals),
    "GPRegressor-composed": Case(
        likely.GPRegressor(Constant() + Linear() + RBF() * Periodic(period=3.0, columns=[1])), registry.reals
    ),
    "SVMClassifier-linear": Case(likely.SVMClassifier(1.0, kernel="linear"), registry.classes),
    "NeuralClassifier-sparse": Case(likely.NeuralClassifier(1, effort=0.1), sparse_words),
}

# The columns of each command's table, its arguments, and whether its rows come twice.
COMMANDS = {
    "fit-class": ("id usage plan joined town review closed left", "fit -t left --families svm"),
    "fit-text": ("review mood", "fit -t mood --families words"),
    "fit-real": ("usage plan spend", "fit -t spend --families splines,boosted_splines"),
    "fit-claims": ("usage claim", "fit -t claim --families linear"),
    "fit-count": ("usage joined calls", "fit -t calls --task count --families linear --time joined"),
    "fit-ordinal": ("usage rating", "fit -t rating --order low,medium,high --families ordinal"),
    "fit-multilabel": ("usage left complained", "fit -t left -t complained --families linear"),
    "fit-numbers": ("usage spend minutes", "fit -t spend -t minutes --families linear"),
    "fit-constant": ("usage country", "fit -t country --families linear"),
    "fit-recurring": ("usage plan spend", "fit -t spend --families linear,boosted", True),
    "cluster": ("id usage minutes plan", "cluster --max-clusters 3"),
    "reduce": ("id usage spend minutes plan", "reduce"),
    "topics": ("id review", "topics --text review --topics 2"),
    "graph": ("usage spend minutes", "graph"),
    "impute": ("id usage spend calls rating", "impute"),
    "recommend": ("user item stars", "recommend --user user --item item --rating stars --users ../users.csv"),
    "recommend-clicks": ("user item", "recommend --user user --item item --clicks --items ../items.csv"),
    "baskets": ("user item", "baskets --basket user --item item"),
}


def answers(model, Q):
    """Every kind of answer that an estimator gives, by name."""
    found = {name: getattr(model, name)(Q) for name in ("transform", "score_samples") if hasattr(model, name)}
    if hasattr(model, "query"):
        found["distances"] = model.query(Q, 3)[0]
    if hasattr(model, "predict_dist"):
        dist = model.predict_dist(Q)
        if hasattr(dist, "proba"):
            found["proba"] = dist.proba
        else:
            found |= {"mean": dist.mean(), "quantiles": dist.quantile([0.05, 0.5, 0.95])}
    return found


def customers(rng, n=206):
    usage = rng.normal(size=n)
    left = 1.5 * usage + rng.logistic(size=n) > 0
    filler = ["".join(rng.choice(list("bdklmnrstaeiou"), 6)) for _ in range(13)]
    users, items = np.divmod(rng.permutation(30 * 12)[:n], 12)
    table = {
        "id": [f"C{number:04}" for number in range(n)],
        "usage": usage.round(3),
        "plan": rng.choice(["basic", "plus", "family"], n),
        "joined": np.datetime64("2020-01-01") + rng.integers(900, size=n),
        "town": [f"town {code}" for code in rng.permutation(n) % 55],
        "review": [" ".join([*rng.choice(filler, 9), "poor" if x > 0 else "good"]) for x in usage],
        "closed": np.where(left, rng.normal(size=n).round(3), np.nan),  # a leak
        "mood": np.where(usage > 0.1, "cross", "content"),
        "country": "NZ",
        "left": np.where(left, "yes", "no"),
        "complained": np.where(left ^ (rng.random(n) < 0.1), "yes", "no"),
        "spend": np.exp(4 + 0.5 * np.sin(2 * usage) + rng.normal(0, 0.3, n)).round(2),
        "claim": (left * rng.exponential(100, n)).round(2),
        "minutes": (50 - 10 * usage + rng.normal(0, 5, n)).round(2),
        "calls": rng.poisson(np.exp(1 + 0.7 * usage)),
        "rating": np.array(["low", "medium", "high"])[
            np.digitize(usage + rng.normal(0, 0.4, n), [-0.5, 0.5])
        ],
        "user": [f"user {user}" for user in users],
        "item": [f"item {item}" for item in items],
        "stars": np.where(users % 2 == items % 2, 4, 1) + rng.integers(2, size=n),
    }
    return pd.DataFrame(table)


def run(*arguments):
    if main([str(argument) for argument in arguments]):
        raise SystemExit(f"Failed: likely {arguments}")


def write_estimator(case):
    X, y, Q = case.data
    model = case.fit(sparse.csr_array(X) if case.make is sparse_words else X, y)
    likely.save(model, "model.likely")
    np.savez_compressed("predictions.npz", inputs=Q, **answers(model, Q))


def write_command(columns, line, twice=False):
    rng = np.random.default_rng(0)
    table, (command, *options) = customers(rng)[columns.split()], shlex.split(line)
    table = table if "town" in table else table[:76]  # a large category needs many rows
    if command == "impute":
        table = table.mask((rng.random(table.shape) < 0.2) & (table.columns != "id"))
    if twice:
        table = pd.concat([table, table[3:]])
    table[6:].to_csv("../table.csv", index=False)
    table[:6].to_csv("inputs.csv", index=False)
    items = {"item": [f"item {item}" for item in range(12)], "genre": ["even", "odd"] * 6}
    pd.DataFrame(items).to_csv("../items.csv", index=False)
    users = {"user": [f"user {user}" for user in range(30)], "group": ["even", "odd"] * 15}
    pd.DataFrame(users).to_csv("../users.csv", index=False)
    outputs = ["-o", "model.likely"] if command == "fit" else ["--model", "model.likely", "-o", "../out.csv"]
    run(command, "../table.csv", *options, *outputs, "--report", "../page.html")
    run("predict", "model.likely", "inputs.csv", "-o", "predictions.csv")


def write_pictures():
    for number, (pixels, label) in enumerate(
        zip(*registry.patches(np.random.default_rng(0), 8), strict=True)
    ):
        folder = Path("inputs" if number < 2 else "../pictures", ["plain", "square"][label])
        folder.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(folder / f"{number}.png")
    run("fit", "../pictures", "--families", "neighbors", "-o", "model.likely", "--report", "../page.html")
    run("predict", "model.likely", "inputs", "-o", "predictions.csv")


def add(name, write, *arguments):
    if saved(name):
        print(f"{name} exists, and is not written again.")
        return
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, name).mkdir()
        with chdir(Path(scratch, name)):
            write(*arguments)
        shutil.copytree(Path(scratch, name), Path(__file__).parent / f"format_{FORMAT_VERSION}" / name)


if __name__ == "__main__":
    for name, case in ESTIMATORS.items():
        add(name, write_estimator, case)
    for name, arguments in COMMANDS.items():
        add(name, write_command, *arguments)
    add("fit-pictures", write_pictures)
