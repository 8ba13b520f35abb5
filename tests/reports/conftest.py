import numpy as np
import pandas as pd
import pytest

import likely
from likely import reports


@pytest.fixture(scope="session")
def hostile():
    """Text that HTML, Jinja, Matplotlib and a narrow screen would each take for something else."""
    return '<img src=x onerror="alert(1)">{{7*7}}$\\frac$価格\x07' + "W" * 150


@pytest.fixture(scope="session")
def models(hostile):
    """A fitted model of each kind that a page must cope with."""
    rng = np.random.default_rng(0)
    n = 300
    x = rng.normal(size=n)
    inputs = pd.DataFrame({"signal": x, "noise": rng.normal(size=n), "row_id": np.arange(n)})
    filler = ["the", "and", "very", "film", "plot", "was", "quite", "really", "actor", "scene"]
    reviews = [" ".join([*rng.choice(filler, 6), "superb" if value > 0 else "dreadful"]) for value in x]
    labels = {f"label {j}": (2 * x + rng.logistic(size=n) > 0).astype(int) for j in range(14)}
    wide = pd.DataFrame(rng.normal(size=(40, 2000))).add_prefix("gene")

    def fit(table, target="y", families="linear", **options):
        return likely.fit(table, target, families=families, **options)

    return {
        "class": fit(inputs.assign(y=np.where(2 * x + rng.logistic(size=n) > 0, "yes", "no"))),
        "real": fit(inputs.assign(y=250_000 + 50_000 * x + rng.normal(0, 20_000, n))),
        "count": fit(inputs.assign(y=rng.poisson(np.exp(x))), task="count"),
        "ordinal": fit(
            inputs.assign(y=np.digitize(x + rng.normal(0, 0.5, n), np.arange(-3, 4) / 2)), task="ordinal"
        ),
        "multilabel": fit(inputs.assign(**labels), list(labels)),
        "two numbers": fit(inputs.assign(a=x + rng.normal(size=n), b=rng.normal(size=n)), ["a", "b"]),
        "text": fit(pd.DataFrame({"review": reviews, "y": np.where(x > 0, "good", "bad")}), families="words"),
        "shuffled": fit(inputs.assign(y=rng.choice(["yes", "no"], n))),
        "one class": fit(inputs.assign(y="same")),
        "constant number": fit(inputs.assign(y=2.5), task="real"),
        "100 classes": fit(
            inputs.assign(y=[f"kind {rank // 3}" for rank in x.argsort().argsort()]), task="class"
        ),
        "wide": fit(wide.assign(y=wide["gene7"] + rng.normal(0, 0.1, 40))),
        "hostile": fit(
            pd.DataFrame(
                {f"a{hostile}": x, f"b{hostile}": 1, hostile: np.where(x > 0, f"z{hostile}", "</svg>")}
            ),
            hostile,
        ),
    }


@pytest.fixture(scope="session")
def pages(models):
    return {name: reports.render_report(model) for name, model in models.items()}
