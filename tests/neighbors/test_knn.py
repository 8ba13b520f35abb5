import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.utils.estimator_checks import parametrize_with_checks

from likely import InputError, KNNClassifier, KNNRegressor
from likely.distributions import calibration_error, coverage, log_loss

BOTH = pytest.mark.parametrize("model", [KNNClassifier, KNNRegressor])


def noisy_classes(rng, n, d=3, n_classes=3):
    X = rng.normal(size=(n, d))
    return X, np.argmax(2 * X[:, :n_classes] + rng.gumbel(size=(n, n_classes)), axis=1)


def answer(model, X):
    dist = model.predict_dist(X)
    return dist.proba if isinstance(model, KNNClassifier) else dist.quantile([0.05, 0.5, 0.95])


def shared_vote(distances, values, k):
    """The definition: nearer rows count in full, and those at the k-th distance share what is left."""
    kth = np.sort(distances)[k - 1]
    nearer, tied = distances < kth, distances == kth
    return (nearer + tied * (k - nearer.sum()) / tied.sum()) @ values / k


@parametrize_with_checks([KNNClassifier(), KNNRegressor()])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("n_classes", [3, 40])
@pytest.mark.parametrize("metric", ["euclidean", "cosine", "manhattan"])
def test_fixed_k_matches_scikit_learn(rng, metric, n_classes):
    (X, y), Q = noisy_classes(rng, 200, 40, n_classes), rng.normal(size=(40, 40))
    ours, theirs = KNNClassifier(7, weights="uniform", metric=metric), KNeighborsClassifier(7, metric=metric)
    np.testing.assert_allclose(ours.fit(X, y).vote_shares(Q), theirs.fit(X, y).predict_proba(Q), atol=1e-12)
    np.testing.assert_array_equal(ours.kneighbors(Q)[1], theirs.kneighbors(Q)[1])
    ours, theirs = KNNRegressor(7, weights="uniform", metric=metric), KNeighborsRegressor(7, metric=metric)
    np.testing.assert_allclose(ours.fit(X, X[:, 0]).neighbor_mean(Q), theirs.fit(X, X[:, 0]).predict(Q))


@pytest.mark.parametrize(("model", "n_values"), [(KNNClassifier, 3), (KNNClassifier, 40), (KNNRegressor, 3)])
def test_the_curve_is_leave_one_out_with_shared_ties(rng, model, n_values):
    X = np.unique(rng.integers(3, size=(90, 7)), axis=0)
    y = rng.permutation(len(X)) % n_values
    values = np.eye(n_values)[y] if model is KNNClassifier else y[:, None]
    distances = cdist(X, X) + np.diag(np.full(len(X), np.inf))
    curve = model(weights="uniform").fit(X, y).selection_
    votes = np.array([[shared_vote(line, values, k) for line in distances] for k in curve.values])
    expected = np.sum((votes - values) ** 2, axis=2).mean(axis=1)
    assert len(curve.values) == len(X) - 1
    np.testing.assert_allclose(curve.scores, expected)
    assert curve.chosen == curve.values[expected.argmin()]


def test_new_rows_share_their_tied_votes(rng):
    X, Q = np.unique(rng.integers(3, size=(90, 7)), axis=0), rng.integers(3, size=(40, 7))
    y = rng.normal(size=len(X))
    expected = [shared_vote(line, y, 4) for line in cdist(Q, X)]
    np.testing.assert_allclose(KNNRegressor(4, weights="uniform").fit(X, y).neighbor_mean(Q), expected)


def test_copies_are_merged_and_rows_that_only_share_a_key_are_not():
    X = np.array([[1e30, 0], [1e30, 1], [1e30, 1], [1e30, 0], [1e30, 2]])
    assert KNNRegressor(1).fit(X, np.arange(5)).first_rows_.tolist() == [0, 1, 4]


def test_the_weighted_curve_is_leave_one_out(rng):
    X = rng.random((150, 4))
    y = np.sin(3 * X).sum(axis=1)
    model = KNNRegressor().fit(X, y)
    assert model.power_ > 0
    distances, rows = KNeighborsRegressor(20).fit(X, y).kneighbors()
    weights = (distances**2 + model.softening_**2) ** (-model.power_ / 2)
    means = np.cumsum(weights * y[rows], axis=1) / np.cumsum(weights, axis=1)
    np.testing.assert_allclose(model.selection_.scores[:20], np.mean((means - y[:, None]) ** 2, axis=0))


def test_noisy_labels_widen_the_search(rng):
    X = rng.normal(size=(3000, 2))
    model = KNNClassifier().fit(X, rng.random(3000) < 0.5 + 0.1 * np.sign(X[:, 0]))
    assert model.n_neighbors_ > 64


@pytest.mark.parametrize(("X", "y"), [([-1, 1], "ab"), ([1, -1], "ba"), ([-1, 1], "za")])
def test_a_tie_is_even_odds(X, y):
    model = KNNClassifier(1).fit(np.reshape(X, (2, 1)), list(y))
    np.testing.assert_allclose(model.predict_proba([[0]]), [[0.5, 0.5]], atol=1e-12)
    assert model.predict(np.reshape(X, (2, 1))).tolist() == list(y)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_parallel_rows_tie_by_cosine(dtype):
    X = np.outer([1, 3, 7, 11, 13, 29], [1, 3, 7]).astype(dtype)
    model = KNNClassifier(1, metric="cosine").fit(X, [0, 1] * 3)
    np.testing.assert_allclose(model.vote_shares([[1, 3, 7], [5, 15, 35], [1, 3, 7.001]]), 0.5)


@pytest.mark.filterwarnings("ignore:The number of unique classes")
@pytest.mark.parametrize("k", ["auto", 3])
@pytest.mark.parametrize("n_pairs", [0, 5])
def test_classes_of_one_row_are_recognised(rng, reloaded, n_pairs, k):
    centres, y = rng.normal(size=(40, 8)), np.arange(40 + n_pairs) % 40
    model = reloaded(KNNClassifier(k).fit(centres[y] + 0.05 * rng.normal(size=(len(y), 8)), y))
    assert model.predict_proba(centres).diagonal().min() > 0.5
    assert (model.selection_ is None) == (n_pairs == 0)


def test_hundreds_of_ties_all_vote():
    model = KNNClassifier(1).fit(np.eye(300), np.arange(300) >= 240)
    np.testing.assert_allclose(model.vote_shares(np.zeros((1, 300))), [[0.8, 0.2]])


@BOTH
@pytest.mark.parametrize(("n", "decimals"), [(300, 0), (300, 1), (4500, 9)])
def test_order_units_and_origin_change_nothing(rng, model, n, decimals):
    X, y = noisy_classes(rng, n + 50, 4)
    X, Q, y = X[:n].round(decimals), X[n:].round(decimals), y[:n]
    expected = answer(model().fit(X, y), Q)
    rows, columns = rng.permutation(n), [2, 0, 3, 1]
    moved = model().fit(1000 * X[rows][:, columns] + 1e6, y[rows])
    np.testing.assert_allclose(answer(moved, 1000 * Q[:, columns] + 1e6), expected, atol=1e-6)


@BOTH
@pytest.mark.parametrize("decimals", [0, 9])
def test_weights_are_copies(rng, model, decimals):
    X, y = noisy_classes(rng, 150)
    X, weight = X.round(decimals), rng.integers(4, size=150)
    X[0], weight[0] = 1e9, 0
    weighted, copied = model().fit(X, y, weight), model().fit(X.repeat(weight, axis=0), y.repeat(weight))
    np.testing.assert_allclose(answer(weighted, X[1:]), answer(copied, X[1:]), atol=1e-9)
    np.testing.assert_array_equal(X[weighted.kneighbors(X[weight > 0], 1)[1][:, 0]], X[weight > 0])


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("n_copies", [5, 40])
def test_copies_do_not_fool_leave_one_out(rng, store, n_copies):
    X, y = rng.normal(size=(400, 60)) * (rng.random((400, 60)) < 0.15), rng.integers(2, size=400)
    model = KNNClassifier().fit(store(X[:200].repeat(n_copies, axis=0)), y[:200].repeat(n_copies))
    assert model.selection_.scores.min() > 0.45  # a coin scores 0.5, and a copy 0
    assert log_loss(model.predict_dist(store(X[200:])), y[200:]) < 0.75


def test_survey_weights_do_not_fool_leave_one_out(rng):
    X, y = rng.normal(size=(300, 4)), rng.integers(2, size=300)
    for weight in (rng.integers(1, 5000, 300), rng.random(300)):
        assert KNNClassifier().fit(X, y, weight).selection_.scores.min() > 0.45


@pytest.mark.parametrize("as_counts", [False, True])
def test_inputs_with_few_values_give_their_rates(rng, as_counts):
    rates, levels = np.array([0.1, 0.8, 0.3, 0.95, 0.5]), np.eye(5) * 1.7 - 0.3
    level = rng.integers(5, size=4000)
    y, weight = rng.random(4000) < rates[level], None
    if as_counts:
        (level, y), weight = np.unique([level, y], axis=1, return_counts=True)
    model = KNNClassifier().fit(levels[level], y, weight)
    np.testing.assert_allclose(model.predict_proba(levels)[:, 1], rates, atol=0.05)


def test_a_class_that_follows_from_a_switch_is_learnt():
    X = np.repeat([[0.0], [1.0]], 20, axis=0)
    assert KNNClassifier().fit(X, X[:, 0]).predict_proba([[1.0]])[0, 1] > 0.9


@pytest.mark.parametrize("k", [1, "auto"])
def test_probabilities_are_calibrated_and_never_zero(rng, k):
    X, y = noisy_classes(rng, 8000)
    dist = KNNClassifier(k).fit(X[:3000], y[:3000]).predict_dist(X[3000:])
    assert dist.proba.min() > 0
    assert calibration_error(dist, y[3000:]) < 0.035  # sampling alone gives about 0.02


def test_a_rare_class_keeps_its_rate_when_rows_are_sampled(rng):
    X, y = rng.normal(size=(40_000, 2)), rng.random(40_000) < 0.005
    assert KNNClassifier(20).fit(X, y).predict_proba(X[:2000] + 0.01)[:, 1].mean() == pytest.approx(
        0.005, rel=0.3
    )


def test_intervals_cover_and_follow_the_noise(rng):
    X = rng.uniform(-1, 1, size=(8000, 2))
    y = np.sin(3 * X[:, 0]) + np.where(X[:, 1] > 0, 0.5, 0.1) * rng.normal(size=8000)
    dist = KNNRegressor().fit(X[:3000], y[:3000]).predict_dist(X[3000:])
    for side in (X[3000:, 1] > 0.2, X[3000:, 1] < -0.2):
        assert coverage(dist[side], y[3000:][side]) == pytest.approx(0.9, abs=0.04)


def test_the_target_scales_and_shifts(rng):
    X, y = rng.normal(size=(200, 3)), rng.normal(size=200)
    y += X[:, 0]
    expected = answer(KNNRegressor().fit(X, y), X)
    np.testing.assert_allclose(answer(KNNRegressor().fit(X, 1e4 * y), X), 1e4 * expected, rtol=1e-7)
    np.testing.assert_allclose(answer(KNNRegressor().fit(X, y + 1e8), X) - 1e8, expected, atol=1e-5)


@pytest.mark.filterwarnings("error")
@BOTH
@pytest.mark.parametrize(
    ("X", "y"),
    [(np.ones((1, 9)), [1]), (np.ones((6, 9)), [0, 1] * 3), (np.eye(9), [2] * 9), (np.eye(9)[:3], [0, 1, 2])],
)
def test_degenerate_data_fits(model, X, y):
    assert np.isfinite(answer(model().fit(X, y), np.vstack([X, 1e12 * X]))).all()


@BOTH
@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
def test_saving_and_sparse_storage_change_nothing(rng, reloaded, model, store):
    X, y = rng.normal(size=(150, 80)) * (rng.random((150, 80)) < 0.12), rng.integers(40, size=150)
    fitted = model().fit(store(X), y)
    np.testing.assert_array_equal(answer(reloaded(fitted), store(X)), answer(fitted, store(X)))
    np.testing.assert_allclose(answer(fitted, store(X)), answer(model().fit(X, y), X), atol=1e-7)


@BOTH
@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"n_neighbors": 5}, "n_neighbors is 5"),
        ({"n_neighbors": "best"}, "whole number"),
        ({"weights": "x"}, "weights"),
        ({"weights": [1, 2]}, "weights"),
    ],
)
def test_bad_settings(model, settings, message):
    with pytest.raises(InputError, match=message):
        model(**settings).fit(np.eye(4), [0, 1, 0, 1])
