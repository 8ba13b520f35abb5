"""One default fit on the standard splits of the UCI regression sets, beside published log likelihoods.

`LIKELY_SPLITS` limits the number of splits. Coverage on tables of a few hundred rows is measured here too.
"""

import os
from functools import partial

import numpy as np

from benchmarks import data
from benchmarks.case import Case

SPLITS = dict.fromkeys(
    ["yacht", "energy", "concrete", "wine-quality-red", "kin8nm", "power-plant", "naval"], 20
)
SPLITS["protein"] = 5
SMALL = ("concrete", "kin8nm", "power-plant", "abalone", "california_housing", "diamonds")


def standard_splits(name):
    return [
        data.arrays(name, seed) for seed in range(min(SPLITS[name], int(os.environ.get("LIKELY_SPLITS", 20))))
    ]


def small_splits():
    """Three draws of 250 training rows from each table, and up to 2,000 of the others to test on."""
    splits = []
    for name in SMALL:
        frame, target = data.table(name)
        for seed in range(3):
            rows = frame.drop_duplicates().sample(frac=1, random_state=seed)
            X, y = rows.drop(columns=target), rows[target].to_numpy(float)
            splits.append((X[:250], y[:250], X[250:2250], y[250:2250]))
    return splits


def fit_each(splits):
    import likely

    results = []
    for X, y, X_test, _ in splits:
        model = likely.AutoRegressor().fit(X, y)
        is_new = model.prediction_columns(X_test).columns["note"] != "a copy of a training row"
        results.append((model.assessment_, model.predict_dist(X_test), is_new))
    return results


def score(splits, results):
    """`on_spikes` is the share of test values that got a point mass.

    The last three are for the rows that the model does not take for copies, which are what `held_out_` speaks of.
    """
    from likely.distributions import mean_and_error, score_table

    rows = []
    for (*_, y), (held_out, dist, is_new) in zip(splits, results, strict=True):
        scores = score_table(dist, y)
        crps, error = mean_and_error(scores["crps"][is_new])
        gap = (held_out.scores["crps"] - crps) / np.hypot(held_out.errors["crps"], error)
        rows.append(
            {
                "nll": scores["log_loss"].mean(),
                "coverage": scores["coverage"].mean(),
                "on_spikes": np.mean(dist.cdf(y) - dist.cdf(np.nextafter(y, -np.inf)) > 1e-6),
                "nll_of_new": scores["log_loss"][is_new].mean(),
                "estimate_over_test": held_out.scores["crps"] / crps,
                "within_two_errors": abs(gap) < 2,
            }
        )
    return {name: np.mean([row[name] for row in rows]) for name in rows[0]} | {"splits": len(rows)}


CASES = [
    Case(f"published/{name}", partial(standard_splits, name), {"likely": fit_each}, score) for name in SPLITS
]
CASES.append(Case("published/small-tables", small_splits, {"likely": fit_each}, score))
