"""One default `likely.fit` beside AutoGluon, CatBoost and LightGBM, on a seeded 70/30 split of each labelled table.

The loss is log loss for classes, and for numbers the mean pinball loss over the levels 0.05 to 0.95. Every third
table of the index was left out of tuning the stack: those cases are named `automl/unseen-...`. AutoGluon needs an
environment of its own and minutes a table, so its results are kept in automl.json:

    python -m benchmarks automl --threads 1 --keep benchmarks/automl.json --only likely
"""

import os
import tempfile
import time
from functools import partial

import numpy as np

from benchmarks import data
from benchmarks.case import Case

LEVELS = np.arange(1, 20) / 20


def load(name):
    frame, target = data.table(name)
    train, test = data.split_rows(len(frame))
    is_number = data.index()[name]["task"] in ("regression", "count")
    if not is_number:
        frame[target] = frame[target].astype(str)
    return frame.iloc[train], frame.iloc[test], target, is_number


def timed(fit, split):
    """`fit(train, target, is_number)` gives a function from rows to quantiles, or to probabilities and classes."""
    train, test, target, is_number = split
    start = time.perf_counter()
    predict = fit(train, target, is_number)
    fitted = time.perf_counter()
    return predict(test.drop(columns=target)), fitted - start, time.perf_counter() - fitted


def fit_likely(train, target, is_number):
    import likely

    model = likely.fit(train, target, task=None if is_number else "class")
    if is_number:
        return lambda rows: model.predict_dist(rows).quantile(LEVELS)
    return lambda rows: (model.predict_proba(rows), model.classes_)


def fit_autogluon(train, target, is_number, **options):
    from autogluon.tabular import TabularPredictor

    folder = tempfile.TemporaryDirectory()
    task = {"problem_type": "quantile", "quantile_levels": list(LEVELS)}
    task = task if is_number else {"eval_metric": "log_loss", "learner_kwargs": {"label_count_threshold": 2}}
    model = TabularPredictor(target, path=folder.name, verbosity=0, **task)
    model.fit(train, num_cpus=data.threads(), **options)

    def predict(rows):
        with folder:
            if is_number:
                return model.predict(rows).to_numpy()
            proba = model.predict_proba(rows)
            return proba.to_numpy(), proba.columns.to_numpy()

    return predict


def fit_booster(make, as_input, train, target, is_number, levels=LEVELS):
    """For numbers, a fifth of the training rows is held back for split-conformal residuals."""
    X, y = train.drop(columns=target), train[target].to_numpy()
    categories = list(X.select_dtypes(exclude="number"))
    model, prepared = make(is_number, categories), partial(as_input, categories)
    if not is_number:
        model.fit(prepared(X), y)
        return lambda rows: (model.predict_proba(prepared(rows)), model.classes_)
    fit, held = data.split_rows(len(X), train_share=0.8)
    model.fit(prepared(X.iloc[fit]), y[fit])
    residuals = np.quantile(y[held] - model.predict(prepared(X.iloc[held])), levels, method="weibull")
    return lambda rows: model.predict(prepared(rows))[:, None] + residuals


def catboost(is_number, categories):
    from catboost import CatBoostClassifier, CatBoostRegressor

    return (CatBoostRegressor if is_number else CatBoostClassifier)(
        cat_features=categories, thread_count=data.threads(), verbose=0, allow_writing_files=False
    )


def lightgbm(is_number, categories):
    from lightgbm import LGBMClassifier, LGBMRegressor

    return (LGBMRegressor if is_number else LGBMClassifier)(n_jobs=data.threads(), verbosity=-1)


def filled(categories, rows):
    return rows.fillna(dict.fromkeys(categories, "missing"))


def typed(categories, rows):
    return rows.astype(dict.fromkeys(categories, "category")).set_axis(range(rows.shape[1]), axis=1)


def score(split, result):
    _, test, target, is_number = split
    (predicted, fit_seconds, predict_seconds), y = result, test[target].to_numpy()
    times = {"fit_s": fit_seconds, "predict_s": predict_seconds}
    if is_number:
        excess = y[:, None] - predicted
        covered = (excess[:, 0] >= 0) & (excess[:, -1] <= 0)
        losses, times["coverage"] = (
            np.maximum(LEVELS * excess, (LEVELS - 1) * excess).mean(axis=1),
            covered.mean(),
        )
    else:
        proba, classes = predicted
        losses = -np.log(np.maximum(np.sum(proba * (y[:, None] == np.array(classes, object)), axis=1), 1e-15))
    return {"loss": losses.mean(), "error": losses.std() / np.sqrt(len(losses)), **times}


FITS = {
    "likely": fit_likely,
    "autogluon": partial(fit_autogluon, time_limit=60),
    "autogluon-best": partial(fit_autogluon, presets="best_quality", time_limit=120),
    "catboost": partial(fit_booster, catboost, filled),
    "lightgbm": partial(fit_booster, lightgbm, typed),
}
# Listing the cases must work without the data.
ENTRIES = data.index() if "LIKELY_DATA" in os.environ else {}
CASES = [
    Case(
        f"automl/{'unseen' if place % 3 == 2 else 'tuned'}-{name}",
        partial(load, name),
        {contender: partial(timed, fit) for contender, fit in FITS.items()},
        score,
    )
    for place, (name, entry) in enumerate(ENTRIES.items())
    if entry["task"] not in ("clustering", "multilabel")
]
