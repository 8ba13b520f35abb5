import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.datasets import make_blobs, make_classification, make_moons
from sklearn.svm import SVC, SVR, LinearSVC, LinearSVR

from benchmarks.data import arrays
from likely.distributions import calibration_error, coverage, log_loss
from likely.errors import InputError
from likely.kernels import SVMClassifier, SVMRegressor
from likely.kernels._machines import RBFMachines
from likely.kernels._rbf_rows import RowCache
from likely.kernels._svm_problem import Problem, Setting


def overlapping(n, n_classes=3):
    return make_classification(n, 6, n_informative=4, n_classes=n_classes, flip_y=0.05, random_state=0)


def documents(rng, n):
    X = sparse.random_array((n, 300), density=0.04, format="csr", rng=rng)
    return X, X @ rng.standard_normal(300)


def test_margins_match_libsvm(rng):
    (X, y), weight = overlapping(400), rng.uniform(0.5, 2, 400)
    model = SVMClassifier(5.0, gamma=0.2, standardize=False).fit(X, y, weight)
    libsvm = SVC(C=5.0, gamma=0.2, tol=1e-6, decision_function_shape="ovo").fit(X, y, weight)
    np.testing.assert_allclose(model.pairwise_margins(X), -libsvm.decision_function(X), atol=0.01)


def test_regression_matches_libsvm(rng):
    X = rng.normal(size=(300, 3))
    y = np.sin(X[:, 0]) + 0.3 * rng.standard_normal(300)
    model = SVMRegressor(4.0, gamma=0.3, epsilon=0.2, standardize=False).fit(X, y)
    libsvm = SVR(C=4.0, gamma=0.3, epsilon=0.2, tol=1e-6).fit(X, (y - y.mean()) / y.std())
    np.testing.assert_allclose(model.machines_.decide(model._scaled(X))[:, 0], libsvm.predict(X), atol=0.01)


def test_sparse_margins_match_libsvm_with_a_column_far_from_zero(rng):
    X, signal = documents(rng, 200)
    X = sparse.hstack([X, 20_000 + rng.random((200, 1))], "csr")
    model = SVMClassifier(3.0, gamma=0.2).fit(X, signal > 0)
    expected = SVC(C=3.0, gamma=0.2, tol=1e-6).fit(X.toarray(), signal > 0).decision_function(X.toarray())
    assert sparse.issparse(model.support_vectors_)
    np.testing.assert_allclose(model.pairwise_margins(X)[:, 0], expected, atol=0.01)
    np.testing.assert_allclose(model.predict_proba(X.toarray()), model.predict_proba(X))


def test_linear_machines_match_liblinear(rng):
    X, signal = documents(rng, 250)
    y, exact = (signal - signal.mean()) / signal.std(), {"C": 0.5, "tol": 1e-7, "max_iter": 10**5}
    margins = SVMClassifier(0.5, kernel="linear").fit(X, y > 0).pairwise_margins(X)[:, 0]
    expected = LinearSVC(loss="hinge", **exact).fit(X.toarray(), y > 0).decision_function(X.toarray())
    np.testing.assert_allclose(margins, expected, atol=0.03)
    values = SVMRegressor(0.5, kernel="linear").fit(X, y).machines_.decide(X)[:, 0]
    np.testing.assert_allclose(
        values, LinearSVR(epsilon=0.1, **exact).fit(X.toarray(), y).predict(X), atol=0.03
    )


def test_a_warm_started_fold_forgets_the_rows_that_it_holds_out():
    X, y = overlapping(300, 2)
    held = np.arange(300) % 5 == 0
    problem = Problem(np.arange(300), 2.0 * y - 1, np.ones(300), held[None].astype(float))
    _, fitted = problem.fit(X.astype(np.float32), Setting(10.0, 0.3, None), np.inf)
    expected = SVC(C=10.0 * 5 / 4, gamma=0.3, tol=1e-6).fit(X[~held], y[~held]).decision_function(X)
    # The bias is that of the whole fit, and folds stop early.
    np.testing.assert_allclose(fitted[0] - fitted[0].mean(), expected - expected.mean(), atol=0.03)


def test_a_full_cache_still_gives_the_right_rows(rng):
    X = rng.normal(size=(50, 3)).astype(np.float32)
    cache, K = RowCache(X, 0.5, capacity=12), np.exp(-0.5 * ((X[:, None] - X) ** 2).sum(axis=2))
    for _ in range(60):
        rows = rng.choice(50, rng.integers(1, 7), replace=False)
        np.testing.assert_allclose(cache.values[cache.fetch(rows)], K[rows], atol=1e-5)


def test_more_support_vectors_than_the_cache_or_the_working_set_holds(rng):
    X, y = rng.normal(size=(2600, 4)), rng.random(2600) < 0.5
    margins = SVMClassifier(1.0, gamma=8.0, standardize=False, cache_mb=1).fit(X, y).pairwise_margins(X[:200])
    np.testing.assert_allclose(margins[:, 0], SVC(gamma=8.0).fit(X, y).decision_function(X[:200]), atol=0.02)


def test_the_search_finds_a_pattern_far_from_its_start(rng):
    X = rng.uniform(0, 5, (1600, 2))
    y = np.floor(X).sum(axis=1) % 2
    model = SVMClassifier().fit(X[:800], y[:800])
    assert (
        model.score(X[800:], y[800:])
        > 0.88
        > SVMClassifier(3.0).fit(X[:800], y[:800]).score(X[800:], y[800:])
    )
    assert model.selection_.chosen == model.C_ and model.C_ in model.selection_.values


def test_a_given_gamma_is_kept():
    assert SVMClassifier(gamma=0.7).fit(*make_moons(60, noise=0.2, random_state=0)).gamma_ == 0.7


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
@pytest.mark.parametrize("n_classes", [2, 4])
def test_probabilities_are_calibrated(kernel, n_classes):
    X, y = make_blobs(5000, centers=2 * np.eye(n_classes), random_state=0)
    dist = SVMClassifier(kernel=kernel).fit(X[:800], y[:800]).predict_dist(X[800:])
    assert calibration_error(dist, y[800:]) < 0.05
    assert log_loss(dist, y[800:]) < 0.9 * np.log(n_classes)


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_intervals_cover_new_rows(kernel, rng):
    X = rng.normal(size=(4000, 2))
    y = X[:, 0] + np.sin(2 * X[:, 1]) + 0.3 * rng.standard_t(4, 4000)
    dist = SVMRegressor(kernel=kernel).fit(X[:600], y[:600]).predict_dist(X[600:])
    assert coverage(dist, y[600:]) == pytest.approx(0.9, abs=0.03)


def test_a_narrower_tube_is_chosen_for_quiet_data(rng):
    X = rng.uniform(0, 6, (150, 1))
    model = SVMRegressor().fit(X, np.sin(X[:, 0]))
    assert model.epsilon_ < 0.03 and model.score(X, np.sin(X[:, 0])) > 0.999


def test_a_fit_to_one_class_keeps_no_rows_of_an_earlier_fit():
    X, y = overlapping(40)
    assert not hasattr(SVMClassifier(1.0).fit(X, y).fit(X, 0 * y), "support_vectors_")


@pytest.mark.parametrize(("size", "dtype"), [(1.0, np.float32), (1e4, np.float64)])
def test_float32_predicts_only_where_its_rounding_is_small(size, dtype, rng):
    X, coef = rng.normal(size=(300, 3)).astype(np.float32), size * rng.normal(size=(300, 1))
    machines = RBFMachines(0.3, X, np.array([0, 300]), coef, np.zeros((1, 1), int), np.zeros(1))
    np.testing.assert_allclose(machines.decide(X), np.exp(-0.3 * cdist(X, X) ** 2) @ coef, atol=1e-4)
    assert machines._parts[1].dtype == dtype


def test_too_many_classes_are_refused():
    with pytest.raises(InputError, match="at most 300"):
        SVMClassifier().fit(np.arange(903.0)[:, None], np.arange(903) // 3)


def test_usps(data_dir):
    X, y, X_test, y_test = arrays("zip")
    assert 1 - SVMClassifier().fit(X, y).score(X_test, y_test) <= 0.047


def test_long_tails_do_not_cut_rows_off(rng):
    X = rng.standard_t(1.5, (1300, 10))
    y = np.sign(X).sum(axis=1) > 0
    tamed, raw = (SVMClassifier(3.0, standardize=flag) for flag in (True, False))
    X /= X[:300].std(axis=0)
    assert tamed.fit(X[:300], y[:300]).score(X[300:], y[300:]) > raw.fit(X[:300], y[:300]).score(
        X[300:], y[300:]
    )


def test_one_wild_target_does_not_spoil_the_rest(rng):
    X = rng.uniform(-3, 3, (300, 1))
    y = np.sin(X[:, 0]) + 0.1 * rng.standard_normal(300)
    y[0] = 1e9
    errors = SVMRegressor().fit(X, y).predict(X) - np.sin(X[:, 0])
    assert np.sqrt(np.mean(errors**2)) < 0.2


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_linear_weights_apply_to_the_columns_as_they_came(container, rng):
    X = np.hstack([50 + 3 * rng.normal(size=(200, 1)), 9.0 * (rng.random((200, 40)) < 0.03)])
    y = 2 * X[:, 0] - X[:, 1] + 5
    classifier = SVMClassifier(0.1, kernel="linear").fit(container(X), y > 105)
    margins = X @ classifier.coef_.T + classifier.intercept_
    np.testing.assert_allclose(margins, classifier.pairwise_margins(X), atol=1e-4)
    regressor = SVMRegressor(3.0, epsilon=0.01, kernel="linear").fit(container(X), y)
    np.testing.assert_allclose(X @ regressor.coef_ + regressor.intercept_, y, atol=0.2)
    assert not hasattr(SVMRegressor(1.0).fit(X, y), "coef_")
