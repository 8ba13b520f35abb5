"""The linear families on a streamed table, with the thresholds lowered so that a small one counts as large."""

import numpy as np
import pandas as pd
import pytest
from scipy import special

import likely
from likely.auto import _loading
from likely.linear import _stream

N, N_TEST = 6000, 1500


@pytest.fixture(autouse=True)
def small_limits(monkeypatch):
    monkeypatch.setattr(_loading, "_MOST_FOLDED_ROWS", 2000)
    monkeypatch.setattr(_loading, "_MOST_SAMPLE", 900)
    monkeypatch.setattr(_stream, "_SAMPLE_CELLS", 600 * _stream._LEAST_ROW_CELLS)


@pytest.fixture(scope="module")
def table():
    """Many small effects, which take many rows to learn."""
    rng, n = np.random.default_rng(0), N + N_TEST
    X, words = rng.normal(size=(n, 2)), rng.integers(40, size=(n, 6))
    shop, names = rng.integers(25, size=n), ["".join(rng.choice(list("abcdefgh"), 4)) for _ in range(40)]
    signal = X[:, 0] + rng.normal(0, 0.5, 25)[shop]
    return pd.DataFrame(
        {
            "a": X[:, 0],
            "b": np.where(rng.random(n) < 0.02, np.nan, X[:, 1]),
            "shop": [f"shop {k}" for k in shop],
            "note": [" ".join(names[k] for k in row) for row in words],
            "real": signal + np.sin(2 * X[:, 1]) + rng.normal(0, 2, n),
            "count": rng.poisson(np.exp(signal / 2 + 2)),
            "ordinal": np.digitize(signal + rng.logistic(size=n), [-1, 0, 1]),
            "class": np.where(
                rng.random(n) < special.expit(rng.normal(0, 0.5, 40)[words].sum(axis=1)), "y", "n"
            ),
        }
    )


@pytest.mark.parametrize(
    ("family", "target"),
    [("linear", "count"), ("splines", "real"), ("ordinal", "ordinal"), ("words", "class")],
)
def test_a_family_learns_from_all_rows(table, reloaded, family, target):
    table = table[["a", "b", "note" if family == "words" else "shop", target]].sample(frac=1, random_state=0)
    train, test, options = table[:N], table[N:], {"families": [family], "task": target}
    stream = likely.scan_table(train.sort_values(target), chunk_rows=1500)
    model = reloaded(likely.fit(stream, target, **options))
    assert f"{family} saw all {N - model.assessment_.n_rows:,} training rows" in model.findings_[0]
    on_sample = likely.fit(train[:600], target, **options)
    ours, theirs = (each.evaluate(test).assessment for each in (model, on_sample))
    assert ours.scores[ours.headline] < theirs.scores[ours.headline]
