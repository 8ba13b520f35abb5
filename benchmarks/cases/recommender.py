"""`Recommender` against myFM on ratings and implicit's ALS on clicks, on MovieLens 100K's five splits."""

from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import sparse

from benchmarks.case import Case
from benchmarks.cases.imputer import share_inside
from benchmarks.data import data_path, threads


class Split(NamedTuple):
    pairs: np.ndarray
    ratings: np.ndarray
    test_pairs: np.ndarray
    test_ratings: np.ndarray


def movielens(number):
    train, test = (
        np.loadtxt(data_path(f"movielens_100k/u{number}.{part}"), int) for part in ("base", "test")
    )
    return Split(train[:, :2], train[:, 2], test[:, :2], test[:, 2])


def _simulated(n_users, n_items, n_ratings):
    """Stars from 8 factors and noise of sd 0.8, with some users and items far busier than others."""
    rng, n = np.random.default_rng(0), n_ratings + 100_000
    users, items = (rng.normal(0, 0.5, (count, 8)) for count in (n_users, n_items))
    pairs, ratings = np.empty((n, 2), np.int32), np.empty(n, np.float32)
    for start in range(0, n, 100_000):
        u, i = ((count * rng.random(100_000) ** 2).astype(int) for count in (n_users, n_items))
        taste = 3.5 + np.sum(users[u] * items[i], axis=1) + rng.normal(0, 0.8, len(u))
        pairs[start : start + len(u)] = np.column_stack([u, i])
        ratings[start : start + len(u)] = taste.round().clip(1, 5)
    return Split(pairs[:n_ratings], ratings[:n_ratings], pairs[n_ratings:], ratings[n_ratings:])


def our_ratings(split):
    from likely import Recommender

    return Recommender().fit(split.pairs, split.ratings).predict_dist(split.test_pairs)


def _myfm(split):
    from myfm import MyFMRegressor
    from sklearn.preprocessing import OneHotEncoder

    encoder = OneHotEncoder(handle_unknown="ignore").fit(split.pairs)
    model = MyFMRegressor(rank=10, random_seed=0).fit(
        encoder.transform(split.pairs),
        split.ratings,
        n_iter=200,
        n_kept_samples=195,
        group_shapes=[len(ids) for ids in encoder.categories_],
    )
    return model.predict(encoder.transform(split.test_pairs), n_workers=threads()).clip(1, 5)


def rating_quality(split, result):
    truth = split.test_ratings
    if isinstance(result, np.ndarray):
        return {"rmse": np.sqrt(np.mean((result - truth) ** 2))}
    from likely.distributions import calibration_error

    return {
        "rmse": np.sqrt(np.mean((result.mean() - truth) ** 2)),
        "coverage_shared": share_inside(result, truth).mean(),
        "calibration_error": calibration_error(result, truth),
    }


def our_clicks(split):
    from likely import Recommender

    lists = Recommender().fit(split.pairs).recommend(np.unique(split.test_pairs[:, 0]), n=10)
    return lists["item"].to_numpy().reshape(-1, 10)


def als(split, factors=32, regularization=20.0, alpha=2.0):
    from implicit.als import AlternatingLeastSquares

    clicks = sparse.csr_matrix((np.ones(len(split.pairs), np.float32), split.pairs.T))
    model = AlternatingLeastSquares(
        factors, regularization, alpha, num_threads=threads(), use_gpu=False, random_state=0
    )
    model.fit(clicks, show_progress=False)
    users = np.unique(split.test_pairs[:, 0])
    return model.recommend(users, clicks[users], N=10)[0]


def click_quality(split, lists):
    """The share of a user's test items that are among the ten, averaged over users."""
    users, items = split.test_pairs.T
    listed = lists[np.unique(users, return_inverse=True)[1]]
    hits, counts = np.bincount(users, (listed == items[:, None]).any(axis=1)), np.bincount(users)
    return {"recall_at_10": np.mean(hits[counts > 0] / counts[counts > 0])}


def _warm_up(split):
    return Split(*(part[:3000] for part in split[:2] * 2))


def _cases(kind, contenders, quality):
    return [
        Case(f"recommender/{kind}-u{number}", partial(movielens, number), contenders, quality, _warm_up)
        for number in range(1, 6)
    ]


_DEFAULT_ALS = partial(als, factors=100, regularization=0.01, alpha=1.0)
CASES = [
    *_cases("ratings", {"likely": our_ratings, "myFM": _myfm}, rating_quality),
    *_cases(
        "clicks", {"likely": our_clicks, "implicit": als, "implicit-default": _DEFAULT_ALS}, click_quality
    ),
    *(
        Case(f"recommender/size-{name}", partial(_simulated, *size), {"likely": our_ratings}, rating_quality)
        for name, size in [
            ("1m", (7_000, 4_000, 1_000_000)),
            ("10m", (70_000, 10_000, 10_000_000)),
            ("100m", (480_000, 18_000, 100_000_000)),
        ]
    ),
]
