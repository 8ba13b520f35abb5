"""The main job with default settings beside default CatBoost: fit and predict on a seeded 70/30 split."""

from functools import partial

import numpy as np

from benchmarks.case import Case
from benchmarks.cases import automl

TABLES = (
    "telco_churn",
    "titanic",
    "ames",
    "california_housing",
    "diamonds",
    "bank_marketing",
    "credit_g",
    "adult",
    "spambase",
)
CONFORMAL_LEVELS = (np.arange(200) + 0.5) / 200


def few_rows(split):
    train, test, target, is_number = split
    return train.sample(60, random_state=0), test[:10], target, is_number


def fit_likely(split):
    import likely

    train, test, target, _ = split
    return likely.fit(train, target).predict_dist(test.drop(columns=target))


def fit_catboost(split):
    from likely.distributions import Categorical, Quantiles

    train, test, target, is_number = split
    predict = automl.fit_booster(automl.catboost, automl.filled, train, target, is_number, CONFORMAL_LEVELS)
    predicted = predict(test.drop(columns=target))
    return Quantiles(CONFORMAL_LEVELS, predicted) if is_number else Categorical(*predicted)


def score(split, dist):
    from likely.distributions import coverage, crps, log_loss

    _, test, target, is_number = split
    y = test[target].to_numpy()
    if not is_number:
        return {"log_loss": log_loss(dist, y)}
    quarters = [coverage(dist[rows], y[rows]) for rows in np.array_split(np.argsort(dist.mean()), 4)]
    return {
        "crps": crps(dist, y),
        "coverage": coverage(dist, y),
        "least_quarter": min(quarters),
        "most_quarter": max(quarters),
    }


CONTENDERS = {"likely": fit_likely, "catboost": fit_catboost}
CASES = [Case(f"main/{name}", partial(automl.load, name), CONTENDERS, score, few_rows) for name in TABLES]
