"""The main job with default settings beside default CatBoost: fit and predict on a seeded 70/30 split."""

import os
from functools import partial

import numpy as np

from benchmarks import data
from benchmarks.case import Case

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
CONFORMAL_SHARE = 0.2
CONFORMAL_LEVELS = (np.arange(200) + 0.5) / 200


def load(name):
    frame, target = data.table(name)
    train, test = data.split_rows(len(frame), int(os.environ.get("LIKELY_SPLIT", 0)))
    return frame.iloc[train], frame.iloc[test], target, data.index()[name]["task"] == "regression"


def few_rows(split):
    train, test, target, is_number = split
    return train.sample(60, random_state=0), test[:10], target, is_number


def fit_likely(split):
    import likely

    train, test, target, _ = split
    return likely.fit(train, target).predict_dist(test.drop(columns=target))


def fit_without_kernels(split):
    """The default fit, had it no Gaussian process, support vector machine or networks."""
    from likely.auto import FAMILIES

    FAMILIES[:] = [family for family in FAMILIES if family.name not in ("gp", "svm", "neural")]
    return fit_likely(split)


def fit_catboost(split):
    """For numbers, a fifth of the training rows is held back for split-conformal residuals."""
    from catboost import CatBoostClassifier, CatBoostRegressor

    from likely.distributions import Categorical, Quantiles

    train, test, target, is_number = split
    categories = list(train.drop(columns=target).select_dtypes(exclude="number"))
    X, X_test = (
        part.drop(columns=target).fillna(dict.fromkeys(categories, "missing")) for part in (train, test)
    )
    y = train[target].to_numpy()
    options = {
        "cat_features": categories,
        "thread_count": data.threads(),
        "verbose": 0,
        "allow_writing_files": False,
    }
    if not is_number:
        model = CatBoostClassifier(**options).fit(X, y)
        return Categorical(model.predict_proba(X_test), model.classes_)
    fit, held = data.split_rows(len(X), train_share=1 - CONFORMAL_SHARE)
    model = CatBoostRegressor(**options).fit(X.iloc[fit], y[fit])
    residuals = np.quantile(y[held] - model.predict(X.iloc[held]), CONFORMAL_LEVELS, method="weibull")
    return Quantiles(CONFORMAL_LEVELS, model.predict(X_test)[:, None] + residuals)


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


CONTENDERS = {"likely": fit_likely, "likely-without-kernels": fit_without_kernels, "catboost": fit_catboost}
CASES = [Case(f"main/{name}", partial(load, name), CONTENDERS, score, few_rows) for name in TABLES]
