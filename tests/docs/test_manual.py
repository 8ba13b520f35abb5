"""The manual's Python runs, and its command lines name real commands and options.

A page's examples share one namespace. Where they speak of the reader's own data, a function of the page's name
supplies some.
"""

import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import typer

import likely
from likely.cli import app, main

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
NOT_RUN = {
    "dask": "it needs a cluster, which tests/cluster starts",
    "images": "training a detector is slow, and tests/images does it",
}


def blocks(page):
    """(language, code) for each fenced block."""
    return re.findall(r"^```(\w+)\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)


def command_lines(code):
    return [
        shlex.split(line, comments=True) for line in re.findall(r"^(?:\$ )?likely (.*)", code, re.MULTILINE)
    ]


def rows(rng, n=120):
    """What most pages call their data."""
    X, others = rng.normal(size=(2, n, 3))
    y = X[:, 0] + rng.normal(0, 0.5, n)
    labels, frame = np.where(y > 0, "yes", "no"), pd.DataFrame(X, columns=["age", "size", "weight"])
    return {"X": X, "X_new": others, "X_more": others, "y": y, "labels": labels, "frame": frame}


def classes(rng):
    given = rows(rng)
    return given | {"y": given["labels"]}


def bases(rng):
    given = rows(rng)
    return given | {"x": given["X"][:, :1]}


def distributions(rng):
    from sklearn.model_selection import cross_val_score
    from sklearn.tree import DecisionTreeClassifier

    given = rows(rng, 60)
    adverts = given["frame"].assign(price=rng.uniform(size=60))
    model = likely.LogisticClassifier().fit(adverts, given["labels"])
    others = {"cross_val_score": cross_val_score, "estimator": DecisionTreeClassifier()}
    return given | others | {"adverts": adverts, "model": model, "y": (given["y"] > 0).astype(int)}


def factors(rng):
    return rows(rng) | {
        "texts": ["late delivery again", "delivery was late", "good price", "price was good"] * 5
    }


def graphs(rng):
    frame = rows(rng)["frame"].cumsum(axis=1)
    return {"frame": frame[:100], "new_rows": frame[100:]}


def imputing(rng):
    return {"frame": rows(rng)["frame"].mask(rng.random((120, 3)) < 0.1)}


def large_tables(rng):
    given = rows(rng, 24)
    for folder in map(Path, ["sales", "new"]):
        folder.mkdir()
        given["frame"].assign(returned=given["labels"]).to_parquet(folder / "part.parquet")
    return {}


def linear(rng):
    given = rows(rng)
    X, y = given["X"], given["y"]
    rating = np.array(["low", "medium", "high"])[np.digitize(y, [-0.5, 0.5])]
    claims = {"n_claims": rng.poisson(np.exp(X[:, 0])), "years": rng.uniform(1, 2, len(y))}
    return given | claims | {"price": y, "genes": X, "tumour": given["labels"], "rating": rating}


def main_job(rng):
    given = rows(rng, 24)
    given["frame"].assign(price=100 + given["y"]).to_csv("houses.csv", index=False)
    given["frame"].to_csv("new.csv", index=False)
    return {}


README = main_job


def mixtures(rng):
    given = classes(rng)
    return given | {"more_rows": given["X_more"]}


def multilabel(rng):
    given, names = rows(rng), ["calm", "happy", "sad"]
    Y = (given["X"] + rng.normal(size=(120, 3)) > 0).astype(int)
    models = [likely.LogisticClassifier().fit(given["X"], column) for column in Y.T]
    own = {"Y": Y, "models": models, "names": names, "held_out_proba": np.full(Y.shape, 0.5)}
    return given | own | {"songs": pd.DataFrame(Y, columns=names), "truth": Y}


naive_bayes = classes


def neighbors(rng):
    given = classes(rng)
    return given | {"Q": given["X_new"], "X_few": given["X"][:20], "y_few": given["y"][:20]}


def recommending(rng):
    pairs = [
        (user, film) for user in range(50) for film in ["Alien", "Up", "Big", "Jaws"] if rng.random() < 0.7
    ]
    return {"pairs": pairs, "ratings": rng.integers(1, 6, len(pairs))}


def streams(rng):
    given = rows(rng)
    given["frame"].assign(churned=given["labels"]).to_parquet("part.parquet")
    return {"paths": ["part.parquet"]}


def tables(rng):
    given = rows(rng)
    orders = given["frame"].assign(id=range(120), returned=given["labels"])
    Path("orders").mkdir()
    for name in "orders.csv", "new.csv", "orders/1.csv.gz":
        orders.to_csv(name, index=False)
    return {}


trees = rows


@pytest.mark.parametrize(
    "page", [page for page in PAGES if "python" in dict(blocks(page))], ids=lambda page: page.stem
)
def test_a_pages_examples_run(page, rng):
    if page.stem in NOT_RUN:
        pytest.skip(NOT_RUN[page.stem])
    supply = globals().get(page.stem.replace("-", "_"), lambda _: {})
    namespace = {"likely": likely, **supply(rng)}
    for language, code in blocks(page):
        if language == "python":
            exec(compile(code, page.name, "exec"), namespace)
        elif language == "console" and page.stem == "tutorial":
            assert [main(line) for line in command_lines(code)] == [0]


def test_command_lines_name_real_commands_and_options():
    program = typer.main.get_command(app)
    options = {
        name: {"--help", *(flag for option in command.params for flag in option.opts + option.secondary_opts)}
        for name, command in program.commands.items()
    }
    lines = [
        (page.name, line)
        for page in PAGES
        for language, code in blocks(page)
        if language in ("console", "sh")
        for line in command_lines(code)
        if not line[0].startswith("-")
    ]
    unknown = [
        (page, command, word)
        for page, (command, *words) in lines
        for word in words
        if re.fullmatch(r"--?[a-z][a-z-]*", word) and word not in options[command]
    ]
    assert lines and not unknown
