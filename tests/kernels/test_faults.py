"""What must hold for all four estimators, on the inputs that trip up other libraries."""

import numpy as np
import pytest
from sklearn.base import clone, is_classifier

from likely.distributions import log_loss
from likely.errors import InputError
from likely.kernels import (
    RBF,
    GPClassifier,
    GPRegressor,
    Linear,
    Periodic,
    SVMClassifier,
    SVMRegressor,
    gp_cost,
    svm_cost,
)

pytestmark = pytest.mark.filterwarnings("error")

CLASSIFIERS = [GPClassifier(), GPClassifier(n_inducing=10), SVMClassifier(), SVMClassifier(kernel="linear")]
REGRESSORS = [GPRegressor(), GPRegressor(n_inducing=10), SVMRegressor(), SVMRegressor(kernel="linear")]


def each(models):
    return pytest.mark.parametrize("model", models, ids=repr)


def data_for(model, rng, n=50):
    X = rng.normal(size=(n, 3))
    y = X[:, 0] + np.sin(2 * X[:, 1]) + 0.3 * rng.standard_normal(n)
    return X, np.digitize(y, [-0.5, 0.5]) if is_classifier(model) else y


def answers(model, X):
    dist = model.predict_dist(X)
    return dist.proba if is_classifier(model) else dist.quantile([0.05, 0.5, 0.95])


def refit(model, X, y, Q, weight=None):
    return answers(clone(model).fit(X, y, weight), Q)


@each(CLASSIFIERS + REGRESSORS)
def test_order_units_origin_and_constant_columns_change_nothing(model, rng):
    X, y = data_for(model, rng)
    rows, expected = rng.permutation(len(y)), refit(model, X, y, X)
    np.testing.assert_allclose(refit(model, X[rows], y[rows], X), expected, atol=1e-9)
    moved = X[:, ::-1] * [1e-4, 1, 1e5] + [0, 5e4, 1e9]
    padded, queries = (
        np.column_stack([moved, np.full(50, 0.1)]),
        np.column_stack([moved, rng.normal(size=50)]),
    )
    # Solvers stop at a tolerance, so rounding can move their answers by about that much.
    np.testing.assert_allclose(refit(model, padded, y, queries), expected, atol=0.03)


@each(CLASSIFIERS + REGRESSORS)
def test_weights_are_copies(model, rng):
    X, y = data_for(model, rng)
    weight = np.r_[0, 3, np.ones(48)]
    rows = np.repeat(np.arange(50), weight.astype(int))
    wild = np.vstack([np.full(3, 1e6), X[1:]])
    np.testing.assert_allclose(refit(model, wild, y, X, weight), refit(model, X[rows], y[rows], X), atol=1e-9)


@each(CLASSIFIERS + REGRESSORS)
def test_the_scale_of_weights_and_the_thread_count_change_nothing(model, rng):
    (X, y), weight = data_for(model, rng), rng.uniform(0.5, 2, 50)
    one, two = (clone(model).set_params(n_jobs=n_jobs) for n_jobs in (1, 2))
    np.testing.assert_allclose(refit(one, X, y, X, weight), refit(two, X, y, X, 1024 * weight), atol=1e-9)


@each([*CLASSIFIERS, *REGRESSORS, GPRegressor(Linear() + RBF() * Periodic(period=3.0, columns=[1]))])
def test_saving_changes_nothing_and_inputs_are_left_alone(model, rng, reloaded):
    X, y = data_for(model, rng)
    X.flags.writeable = y.flags.writeable = False
    model = clone(model).fit(X, y)
    np.testing.assert_allclose(answers(reloaded(model), X), answers(model, X), atol=1e-12)


@each(REGRESSORS)
@pytest.mark.parametrize("factor", [1e4, 1e-12])
def test_predictions_scale_with_the_target(model, factor, rng):
    X, y = data_for(model, rng)
    np.testing.assert_allclose(
        refit(model, X, factor * (y + 7), X) / factor - 7, refit(model, X, y, X), atol=1e-3
    )


@each(CLASSIFIERS + REGRESSORS)
@pytest.mark.parametrize(
    "case", ["one row", "two rows", "constant X", "constant y", "copied columns", "wide"]
)
def test_degenerate_data_fits(model, case, rng):
    X, y = data_for(model, rng, 20)
    X, y = {
        "one row": (X[:1], y[:1]),
        "two rows": (X[:2], np.array([0, 1])),
        "constant X": (np.ones((20, 2)), y),
        "constant y": (X, np.full(20, 3)),
        "copied columns": (X[:, [0, 0, 0]], y),
        "wide": (rng.normal(size=(20, 400)), y),
    }[case]
    result = refit(model, X, y, np.vstack([X, np.full(X.shape[1], 1e200)]))
    assert np.all(np.isfinite(result))
    if case == "constant y":
        np.testing.assert_allclose(result[:20], 1 if is_classifier(model) else 3)


@each([GPClassifier(), SVMClassifier(), SVMClassifier(kernel="linear")])
def test_a_sentinel_value_does_not_hide_its_column(model, rng):
    X = np.column_stack([rng.normal(size=150), rng.integers(0, 2, 150)])
    y = X[:, 0] > 0
    assert clone(model).fit(np.vstack([X, [-1e30, 0]]), np.append(y, False)).score(X, y) > 0.95


@each(CLASSIFIERS)
def test_the_label_is_the_most_probable_class(model, rng):
    X, y = rng.normal(size=(12, 2)), np.array(["c", "a", "b"] * 4)
    model, Q = clone(model).fit(X, y), np.vstack([X, 3 * rng.normal(size=(50, 2))])
    assert model.classes_.tolist() == ["a", "b", "c"]
    np.testing.assert_array_equal(model.predict(Q), model.classes_[model.predict_proba(Q).argmax(axis=1)])


@each(CLASSIFIERS)
def test_class_names_change_nothing(model, rng):
    X, y = data_for(model, rng)
    renamed = refit(model, X, np.array(["z", "a", "m"])[y], X)
    np.testing.assert_allclose(renamed[:, [2, 0, 1]], refit(model, X, y, X), atol=0.02)


@each(CLASSIFIERS)
def test_separable_classes_are_never_certain(model):
    X = np.array([-3.0, -2, -1, 1, 2, 3])[:, None]
    proba = refit(model, X, X[:, 0] > 0, np.vstack([X, [0.0]]))[:, 1]
    assert np.all((proba > 0) & (proba < 1)) and proba[0] < 0.5 < proba[5]
    assert proba[6] == pytest.approx(0.5, abs=0.1)


@each(CLASSIFIERS)
def test_a_class_of_one_row_keeps_its_column(model, rng):
    y = np.repeat([0, 1, 2], [30, 30, 1])
    X = rng.normal(size=(61, 2)) + 3 * y[:, None]
    proba = refit(model, X, y, X)
    assert proba.shape == (61, 3) and proba.min() > 0 and np.mean(proba.argmax(axis=1) == y) > 0.9


@each([GPClassifier(), SVMClassifier()])
def test_copied_coin_flips_give_no_confidence(model, rng):
    X, y = rng.normal(size=(700, 3)), rng.random(700) < 0.5
    model = clone(model).fit(X[:200].repeat(5, axis=0), y[:200].repeat(5))
    assert log_loss(model.predict_dist(X[200:]), y[200:]) < np.log(2) + 0.02


@each([GPClassifier(), GPRegressor(), SVMClassifier()])
def test_inputs_with_few_values_count_every_row(model, rng):
    level = rng.integers(0, 2, 4000)
    y = rng.random(4000) < np.array([0.1, 0.8])[level]
    model = clone(model).fit(level[:, None], y)
    rates = model.predict_proba([[0], [1]])[:, 1] if is_classifier(model) else model.predict([[0], [1]])
    np.testing.assert_allclose(rates, [y[level == 0].mean(), y[level == 1].mean()], atol=0.005)


@pytest.mark.parametrize(
    ("model", "remedy"),
    [
        (GPRegressor(n_inducing=None), "Set n_inducing=2000"),
        (GPClassifier(n_inducing=25_000), "Set n_inducing="),
        (GPRegressor(search_rows=30_000), "Set search_rows=1500"),
        (SVMRegressor(1.0, cache_mb=10**6), "Set cache_mb="),
        (SVMClassifier(search_rows=30_000), "Set search_rows=3000"),
    ],
)
def test_a_job_too_large_for_memory_is_refused_with_the_remedy(model, remedy, rng, monkeypatch):
    monkeypatch.setattr("likely.compute._memory.available_memory", lambda: 2**31)
    X = rng.normal(size=(30_000, 2))
    with pytest.raises(InputError, match=f"2.0 GB is available. {remedy}"):
        model.fit(X, X[:, 0] > 0)


@pytest.mark.parametrize(
    "model",
    [
        GPRegressor(noise_var=-1),
        GPRegressor(n_inducing=2.5),
        GPClassifier(search_rows=0),
        GPClassifier(optimize="yes"),
        SVMClassifier(C=0),
        SVMClassifier(gamma="scale"),
        SVMClassifier(kernel="poly"),
        SVMRegressor(epsilon=np.nan),
    ],
    ids=repr,
)
def test_bad_settings_are_named(model, rng):
    with pytest.raises(InputError, match=repr(model).split("(")[1].split("=")[0] + " must be"):
        model.fit(*data_for(model, rng))


def test_costs_grow_as_the_methods_do():
    assert 5 < gp_cost(10**8, 10, 1) / gp_cost(10**7, 10, 1) < 11
    assert 50 < svm_cost(10**6, 10, 2) / svm_cost(10**5, 10, 2) < 101
    assert gp_cost(5000, 40, 1, n_inducing=300, search_rows=300) < gp_cost(5000, 40, 1) / 5
    assert gp_cost(1, 1, 2) > 0 and svm_cost(1, 1, 3) > 0
