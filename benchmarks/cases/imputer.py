"""`Imputer` against scikit-learn's imputers and miceforest, with 15% of the known cells hidden at random.

A column's error is its RMSE, or its share of wrong categories, over that of filling in the mean or the
commonest value; a table's is the mean over its columns. scikit-learn gets standardised numbers and one-hot
categories, prepared outside the timing.
"""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from benchmarks.case import Case
from benchmarks.data import table

TABLES = ["penguins", "titanic", "california_housing", "credit_g", "abalone", "satellite"]


class Holes(NamedTuple):
    truth: Any
    hidden: np.ndarray  # the cells to score
    frame: Any
    encoded: np.ndarray


def with_holes(truth, seed=0):
    import pandas as pd

    truth = truth.astype({name: "category" for name in truth if truth[name].dtype.kind not in "if"})
    hidden = (np.random.default_rng(seed).random(truth.shape) < 0.15) & truth.notna().to_numpy()
    frame = truth.mask(hidden)
    blocks = [
        pd.get_dummies(column, dtype=float).mask(column.isna())
        if column.dtype == "category"
        else (column - column.mean()) / column.std()
        for _, column in frame.items()
    ]
    return Holes(truth, hidden, frame, np.column_stack(blocks))


def _decoded(holes, encoded):
    filled, start = {}, 0
    for name, column in holes.frame.items():
        if column.dtype == "category":
            levels = column.cat.categories.to_numpy()
            filled[name] = levels[encoded[:, start : start + len(levels)].argmax(axis=1)]
            start += len(levels)
        else:
            filled[name] = encoded[:, start] * column.std() + column.mean()
            start += 1
    return filled


def ours(holes):
    from likely import Imputer

    model = Imputer()
    return model.fit_transform(holes.frame), model


def iterative(holes):
    from sklearn.experimental import enable_iterative_imputer  # noqa: F401
    from sklearn.impute import IterativeImputer

    return IterativeImputer(random_state=0).fit_transform(holes.encoded), None


def knn(holes):
    from sklearn.impute import KNNImputer

    return KNNImputer(n_neighbors=10, weights="distance").fit_transform(holes.encoded), None


def _miceforest(holes):
    from miceforest import ImputationKernel

    # Without mean matching it fills in its best guess, which suits this score better than a draw.
    frame = holes.frame.set_axis([f"c{j}" for j in range(holes.frame.shape[1])], axis=1)
    kernel = ImputationKernel(frame, mean_match_candidates=0, random_state=0)
    kernel.mice(2)
    return kernel.complete_data().set_axis(holes.frame.columns, axis=1), None


def quality(holes, result):
    """`coverage` counts a value on an end of its 90% interval as inside, so it is above 90% wherever a column
    has few values. `coverage_shared` counts it by the part of its own probability that lies inside."""
    filled, model = result
    filled = _decoded(holes, filled) if isinstance(filled, np.ndarray) else filled
    cells = model.predict_cells(holes.frame) if model else {}
    errors, inside, shared = [], [], []
    for (name, column), hidden in zip(holes.frame.items(), holes.hidden.T, strict=True):
        truth, guess = holes.truth[name].to_numpy(), np.asarray(filled[name])
        if column.dtype == "category":
            errors.append(np.mean((guess != truth)[hidden]) / np.mean(truth[hidden] != column.mode()[0]))
            continue
        errors.append(np.linalg.norm((guess - truth)[hidden]) / np.linalg.norm(truth[hidden] - column.mean()))
        if name in cells:
            dist = cells[name].dist[hidden[cells[name].rows]]
            low, high = dist.interval(0.9)
            inside += ((low <= truth[hidden]) & (truth[hidden] <= high)).tolist()
            shared += share_inside(dist, truth[hidden]).tolist()
    coverages = {"coverage": np.mean(inside), "coverage_shared": np.mean(shared)} if inside else {}
    return {"error": np.mean(errors)} | coverages


def share_inside(dist, truth):
    """How much of each true value's step in the cdf lies between 5% and 95%; 0 or 1 where there is no step."""
    below, upto = dist.cdf(np.nextafter(truth, -np.inf, dtype=float)) - 1e-9, dist.cdf(truth)
    return (upto.clip(0.05, 0.95) - below.clip(0.05, 0.95)) / (upto - below)


def _load(name):
    # One-hot names and tickets would give the peers thousands of columns.
    return with_holes(table(name)[0].drop(columns=["name", "ticket", "cabin", "home.dest"], errors="ignore"))


def _simulated(n_rows, n_columns):
    import pandas as pd

    rng = np.random.default_rng(0)
    signal = np.tanh(rng.normal(size=(n_rows, 4)) @ rng.normal(size=(4, n_columns)))
    return with_holes(pd.DataFrame(signal + 0.2 * rng.normal(size=signal.shape)).add_prefix("v"))


def _surveys():
    """200 tables of 150 rows with y = 0.6 x + noise, where y is blank the more often the larger x is."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(200, 150))
    y = 0.6 * x + 0.8 * rng.normal(size=x.shape)
    return np.stack([x, np.where(rng.random(x.shape) < 1 / (1 + np.exp(0.3 - x)), np.nan, y)], axis=2)


def _draws(surveys):
    from likely import Imputer

    return [Imputer(random_state=seed).fit(X).sample(X, 10) for seed, X in enumerate(surveys)]


def _pooled_slopes(surveys, draws):
    """How often the 95% interval of the slope holds it, with the copies pooled by Rubin's rules."""
    from scipy import stats

    fits = np.array([[stats.linregress(*copy.T) for copy in copies] for copies in draws])
    slopes, m = fits[:, :, 0], fits.shape[1]
    between = slopes.var(axis=1, ddof=1) * (1 + 1 / m)
    total = np.mean(fits[:, :, 4] ** 2, axis=1) + between
    reach = stats.t.ppf(0.975, (m - 1) * (total / between) ** 2) * np.sqrt(total)
    return {"slope": slopes.mean(), "slope_coverage": np.mean(np.abs(slopes.mean(axis=1) - 0.6) < reach)}


def _warm_up(holes):
    return with_holes(holes.truth.iloc[:: len(holes.truth) // 300 + 1, :8].reset_index(drop=True))


_CONTENDERS = {"likely": ours, "IterativeImputer": iterative, "KNNImputer": knn, "miceforest": _miceforest}
CASES = [
    Case(f"imputer/table-{name}", partial(_load, name), _CONTENDERS, quality, _warm_up) for name in TABLES
]
CASES += [
    Case(f"imputer/size-{n}x{d}", partial(_simulated, n, d), {"likely": ours}, quality, _warm_up)
    for n, d in [(100_000, 20), (1_000_000, 20), (1000, 100), (1000, 1000)]
]
CASES.append(Case("imputer/draws", _surveys, {"likely": _draws}, _pooled_slopes))
