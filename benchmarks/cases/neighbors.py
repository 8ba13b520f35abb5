"""Neighbour search (build plus query), choosing K, and learning from few labels."""

from functools import cache, partial

import numpy as np

from benchmarks import data
from benchmarks.case import Case

K = 10
GRID = [1, 3, 5, 7, 9, 11, 15, 21, 31, 51]


def mnist():
    X, _, Q, _ = data.mnist()
    return X, Q


def uniform(n_rows, n_columns, n_queries):
    rng = np.random.default_rng(0)
    return rng.random((n_rows, n_columns), np.float32), rng.random((n_queries, n_columns), np.float32)


def recall(problem, rows, n_checked=10_000):
    """The share of the rows found that are as near as the true K-th, by a float64 brute-force search."""
    X, Q, rows = problem[0].astype(float), problem[1][:n_checked].astype(float), rows[:n_checked]
    norms, hits = np.vecdot(X, X), 0
    step = max(1, 2**24 // len(X))
    for start in range(0, len(Q), step):
        scores, found = (-2 * Q[start : start + step]) @ X.T, np.sort(rows[start : start + step], axis=1)
        scores += norms
        is_new = np.diff(found, axis=1, prepend=-1) > 0
        kth = np.partition(scores, K - 1, axis=1)[:, K - 1 : K]
        hits += np.sum(is_new & (np.take_along_axis(scores, found, axis=1) <= kth + 1e-11))
    return {"recall": hits / rows.size}


# A builder takes X and returns a function from queries to row numbers.


def ours(X, recall=1.0):
    from likely import NeighborIndex

    index = NeighborIndex(recall=recall).fit(X)
    return lambda Q: index.query(Q, K)[1]


def scikit_learn(X, algorithm="brute"):
    from sklearn.neighbors import NearestNeighbors

    index = NearestNeighbors(n_neighbors=K, algorithm=algorithm, n_jobs=data.threads()).fit(X)
    return lambda Q: index.kneighbors(Q)[1]


def intelex(X, algorithm="brute"):
    from sklearnex.neighbors import NearestNeighbors

    index = NearestNeighbors(n_neighbors=K, algorithm=algorithm, n_jobs=data.threads()).fit(X)
    return lambda Q: index.kneighbors(Q)[1]


def faiss_flat(X):
    import faiss

    return lambda Q: faiss.knn(Q, X, K)[1]


def faiss_index(X, factory, n_train, settings):
    """It trains on a sample and with few k-means steps, as the defaults would cost more than they return."""
    import faiss

    index = faiss.index_factory(X.shape[1], factory)
    inner = faiss.try_extract_index_ivf(index)
    if inner is not None:
        inner = faiss.downcast_index(inner)
        inner.cp.niter, inner.cp.min_points_per_centroid = 4, 1
        if hasattr(inner, "pq"):
            inner.pq.cp.niter, inner.pq.cp.max_points_per_centroid = 4, 32
    if hasattr(index, "hnsw"):
        index.hnsw.efConstruction = n_train
    else:
        index.train(X[:: len(X) // n_train])
    index.add(X)
    faiss.ParameterSpace().set_index_parameters(index, settings)
    return lambda Q: index.search(Q, K)[1]


def search_case(name, load, builders, n_checked=10_000, repeats=3):
    def contender(build):
        return lambda problem: build(problem[0])(problem[1])

    return Case(
        f"neighbors/{name}",
        load,
        {name: contender(build) for name, build in builders.items()},
        partial(recall, n_checked=n_checked),
        warm_up=lambda problem: (problem[0][:12_000], problem[1][:5000]),
        repeats=repeats,
    )


def few_labels():
    """Five draws of ten labels a class from USPS, as (X, y, unlabelled), and the test rows."""
    X, y, X_test, y_test = data.arrays("zip")
    draws = []
    for seed in range(5):
        rng = np.random.default_rng(seed)
        labelled = np.concatenate(
            [rng.choice(np.flatnonzero(y == c), 10, replace=False) for c in np.unique(y)]
        )
        draws.append((X[labelled], y[labelled], np.delete(X, labelled, axis=0)))
    return draws, X_test, y_test
CASES: list[Case] = []
