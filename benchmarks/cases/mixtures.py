"""Choosing K from 1 to 16, beside scikit-learn's BIC loop; and a bandwidth, beside its grid search."""

from functools import partial

import numpy as np

from benchmarks import data
from benchmarks.case import Case


def simulated(n_rows, n_columns, n_clusters, separation):
    """Gaussian clusters of unequal sizes and shapes, and 5,000 more rows of them to score."""
    rng = np.random.default_rng(0)
    labels = rng.choice(n_clusters, n_rows + 5000, p=rng.dirichlet(np.full(n_clusters, 5.0)))
    X = rng.normal(size=(len(labels), n_columns))
    for k in range(n_clusters):
        shape = rng.normal(size=(n_columns, n_columns)) / np.sqrt(n_columns) + 0.5 * np.eye(n_columns)
        X[labels == k] = X[labels == k] @ shape + rng.normal(0, separation, n_columns)
    return X[:n_rows], X[n_rows:]


def with_gaps(n_rows):
    """The separated clusters with a fifth of the cells blank, which scikit-learn refuses."""
    train, test = simulated(n_rows, 10, 8, 3.0)
    train[np.random.default_rng(1).random(train.shape) < 0.2] = np.nan
    return train, test


def measurements(name, n_rows):
    """At most `n_rows` standardised rows of a table's number columns, and up to 5,000 others to score."""
    frame, target = data.table(name)
    X = frame.drop(columns=target).select_dtypes("number").dropna().to_numpy(float)
    X = np.random.default_rng(0).permutation((X - X.mean(axis=0)) / X.std(axis=0))
    return X[:n_rows], X[n_rows : n_rows + 5000]


def unrounded_letters():
    """The held-out whole numbers are spread over their steps, so that a spike on each step earns nothing."""
    train, test = measurements("letter", 16_000)
    steps = [np.diff(np.unique(column)).min() for column in train.T]
    return train, test + np.random.default_rng(0).uniform(-0.5, 0.5, test.shape) * steps


def likely_mixture(split):
    from likely import Mixture

    return Mixture(max_components=16).fit(split[0])


def bic_loop(split):
    from sklearn.mixture import GaussianMixture

    fits = (GaussianMixture(K, random_state=0).fit(split[0]) for K in range(1, 17))
    return min(fits, key=lambda model: model.bic(split[0]))


def likely_density(split):
    from likely import KernelDensity

    return KernelDensity().fit(split[0])


def grid_search(split):
    from sklearn.model_selection import GridSearchCV
    from sklearn.neighbors import KernelDensity

    grid = {"bandwidth": np.geomspace(0.03, 1, 10)}
    return GridSearchCV(KernelDensity(rtol=1e-4), grid, n_jobs=data.threads()).fit(split[0]).best_estimator_


def score(split, model):
    quality = {"held_out_log_density": model.score_samples(split[1]).mean()}
    return quality | ({"K": len(model.weights_)} if hasattr(model, "weights_") else {})


def few_rows(split):
    return split[0][:100, :2], None


_MIXTURES = {"likely": likely_mixture, "scikit-learn": bic_loop}
_LOADS = {
    "separated": partial(simulated, 20_000, 10, 8, 3.0),
    "overlapping": partial(simulated, 20_000, 10, 8, 0.7),
    "plane": partial(simulated, 20_000, 2, 6, 4.0),
    "protein": partial(measurements, "protein", 20_000),
    "california": partial(measurements, "california_housing", 16_000),
    "letter": partial(measurements, "letter", 16_000),
    "letter-unrounded": unrounded_letters,
}
CASES = [Case(f"mixtures/k-{name}", load, _MIXTURES, score, few_rows) for name, load in _LOADS.items()]
CASES += [
    Case(f"mixtures/rows-{n}", partial(simulated, n, 10, 8, 3.0), {"likely": likely_mixture}, score, few_rows)
    for n in (100_000, 1_000_000)
]
CASES += [
    Case(f"mixtures/{name}", partial(with_gaps, n), {"likely": likely_mixture}, score, few_rows)
    for name, n in [("gaps", 20_000), ("gaps-200000", 200_000)]
]
CASES.append(
    Case(
        "mixtures/density",
        partial(measurements, "power-plant", 3000),
        {"likely": likely_density, "scikit-learn": grid_search},
        score,
        few_rows,
    )
)
