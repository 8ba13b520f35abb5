"""The graphical lasso against scikit-learn's `GraphicalLassoCV`. Both get standardised columns."""

from functools import partial

import numpy as np

from benchmarks.case import Case
from benchmarks.data import arrays, data_path, split_rows, standardised, threads


def _sachs():
    X = np.log(np.loadtxt(data_path("graphs/sachs.csv.gz"), delimiter=",", skiprows=1))
    train, test = split_rows(len(X))
    # scikit-learn cuts its folds in order, and the file is sorted by condition.
    return standardised(X[np.random.default_rng(0).permutation(train)], X[test])


def _satellite():
    train, _, test, _ = arrays("satellite")
    return standardised(np.random.default_rng(0).permutation(train), test)


def _simulated(n, d):
    from sklearn.datasets import make_sparse_spd_matrix

    precision = make_sparse_spd_matrix(
        d, alpha=1 - 3 / d, smallest_coef=0.3, largest_coef=0.7, random_state=0
    )
    X = np.random.default_rng(0).multivariate_normal(np.zeros(d), np.linalg.inv(precision), n + 2000)
    return standardised(X[:n], X[n:])


def _ours(data):
    from likely import GraphicalLasso

    return GraphicalLasso().fit(data[0])


def _sklearn(data):
    from sklearn.covariance import GraphicalLassoCV

    # On few columns, its worker processes cost more than they save.
    return GraphicalLassoCV(n_jobs=threads() if data[0].shape[1] > 20 else None).fit(data[0])


def _quality(data, model):
    edges = np.count_nonzero(np.triu(model.precision_, 1))
    return {"held_out": model.score(data[1]), "alpha": model.alpha_, "edges": edges}


def _case(name, load):
    contenders = {"likely": _ours, "sklearn": _sklearn}
    return Case(f"graphs/{name}", load, contenders, _quality, lambda data: [data[0][:200, :21]])


CASES = [
    _case("sachs", _sachs),
    _case("satellite", _satellite),
    _case("simulated-100", partial(_simulated, 500, 100)),
    _case("simulated-wide", partial(_simulated, 100, 200)),
]
