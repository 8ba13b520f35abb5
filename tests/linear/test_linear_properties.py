"""What holds for every generalised linear model."""

import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.utils.estimator_checks import parametrize_with_checks

from likely import CountRegressor, InputError, LinearRegressor, LogisticClassifier, OrdinalRegressor, Splines
from likely.linear import linear_cost

KINDS = [LinearRegressor, LogisticClassifier, CountRegressor, OrdinalRegressor]
MODELS = [kind(penalty) for kind in KINDS for penalty in ("l2", "l1", "elasticnet", None)]
PENALISED = [model for model in MODELS if model.penalty in ("l2", "l1")]
pytestmark = pytest.mark.filterwarnings(
    "error::RuntimeWarning", "error::sklearn.exceptions.ConvergenceWarning"
)


class RoundingCountRegressor(CountRegressor):
    """scikit-learn's checks fit regressors to fractions, which a count model rightly refuses."""

    def _rows(self, X, y, sample_weight):
        X, y, weight = super()._rows(X, y, sample_weight)
        return X, np.round(np.abs(y)), weight


@parametrize_with_checks(
    [
        LinearRegressor(),
        LinearRegressor("l1"),
        LogisticClassifier(),
        RoundingCountRegressor(),
        OrdinalRegressor(),
    ],
    expected_failed_checks=lambda model: (
        {"check_classifiers_classes": "Text levels need a declared order."}
        if isinstance(model, OrdinalRegressor)
        else {}
    ),
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def rows(rng, n=120, d=4):
    X = rng.normal(size=(n, d))
    X[:, -1] = X[:, -1] > 1
    return X, np.array([0, 1, 9])[np.digitize(X[:, 0] + X[:, -1] + rng.logistic(size=n), [-1, 1])]


def answer(model, X):
    dist = model.predict_dist(X)
    return dist.proba if hasattr(dist, "proba") else np.c_[dist.mean(), dist.std()]


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_order_units_origin_and_storage_change_nothing(model, rng, reloaded):
    X, y = rows(rng)
    X.flags.writeable = y.flags.writeable = False
    fitted = clone(model).fit(X, y)
    expected = answer(fitted, X)
    np.testing.assert_array_equal(answer(reloaded(fitted), X), expected)
    pd.testing.assert_frame_equal(reloaded(fitted).summary(), fitted.summary())
    order = rng.permutation(len(y))
    np.testing.assert_allclose(answer(clone(model).fit(X[order], y[order]), X), expected, atol=1e-6)
    for other in (
        X[:, ::-1],
        X * [1e6, -1, 1e-6, 3] + [0, 1e6, 0, 50],
        sparse.csc_array(X),
        X.astype(np.float32),
    ):
        np.testing.assert_allclose(answer(clone(model).fit(other, y), other), expected, atol=2e-5)


@pytest.mark.parametrize(
    "model", [*MODELS, LinearRegressor(noise="student"), LinearRegressor(basis=Splines())], ids=repr
)
def test_a_weight_counts_copies(model, rng):
    X, y = rows(rng)
    weighted = clone(model).fit(np.r_[X, [[1e6] * 4]], np.r_[y, 9], np.r_[3, np.ones(119), 0])
    copied = clone(model).fit(np.r_[X[:1], X[:1], X], np.r_[y[0], y[0], y])
    np.testing.assert_allclose(answer(weighted, X), answer(copied, X), atol=1e-6)


@pytest.mark.parametrize("kind", KINDS)
def test_weights_that_sum_to_one_are_shares(kind, rng):
    X, y = rows(rng)
    np.testing.assert_allclose(
        answer(kind().fit(X, y, np.full(120, 1 / 120)), X), answer(kind().fit(X, y), X), atol=1e-7
    )


@pytest.mark.parametrize("model", PENALISED, ids=repr)
def test_the_chosen_penalty_can_be_fixed(model, rng):
    X, y = rows(rng)
    chosen = clone(model).fit(X, y)
    fixed = clone(model).set_params(alpha=chosen.alpha_).fit(X, y)
    assert chosen.selection_.chosen == chosen.alpha_ and fixed.selection_ is None
    np.testing.assert_allclose(
        fixed.coef_, chosen.coef_, atol=5e-3 if isinstance(model, CountRegressor) else 1e-6
    )


@pytest.mark.parametrize("model", PENALISED, ids=repr)
@pytest.mark.parametrize("container", [np.array, sparse.csr_array])
def test_degenerate_data_fits(model, container, rng):
    X, y = rows(rng, 20, 50)
    cases = [
        (X, y),
        (np.ones((20, 2)), y),
        (np.zeros((20, 30)), y),
        (X[:, [0, 0, 0]], y),
        (X, 0 * y + 1),
        (X[:2], [0, 1]),
    ]
    for X, y in cases:
        fitted = clone(model).fit(container(X), y)
        for query in (X, 1e8 * rng.normal(size=X.shape)):
            dist = fitted.predict_dist(container(query))
            assert np.isfinite(dist.proba if hasattr(dist, "proba") else dist.mean()).all()


@pytest.mark.parametrize(
    "model", [LinearRegressor(), LogisticClassifier(), LogisticClassifier("l1")], ids=repr
)
def test_threads_and_float32_change_nothing_on_many_rows(model, rng):
    X, y = rows(rng, 30_000, 20)
    y = y > 0
    one, two = (answer(clone(model).set_params(n_jobs=n).fit(X, y), X[:50]) for n in (1, 2))
    np.testing.assert_allclose(one, two, atol=1e-9)
    far = (X + 100).astype(np.float32)
    np.testing.assert_allclose(answer(clone(model).fit(far, y), far[:50]), one, atol=1e-3)


@pytest.mark.parametrize("model", [LinearRegressor(), LinearRegressor("l1"), LogisticClassifier()], ids=repr)
def test_sparse_input_is_never_made_dense(model, rng):
    X = sparse.random_array((2000, 50_000), density=4e-4, format="csr", rng=rng)
    X = sparse.hstack([X, rng.normal(size=(2000, 1))], format="csr")
    y = X[:, [-1]].toarray()[:, 0] > rng.logistic(size=2000)
    clone(model).fit(X[:20], y[:20])  # imports
    tracemalloc.start()
    clone(model).fit(X, y).predict_dist(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2000 * 50_000 * 8 / 20


def test_a_lasso_on_many_rows_needs_under_twice_the_inputs_memory(rng):
    X, y = rows(rng, 100_000, 24)
    LogisticClassifier("l1").fit(X[:50], y[:50] > 0)  # imports
    tracemalloc.start()
    LogisticClassifier("l1", alpha=10, n_jobs=1).fit(X, y > 0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 * X.nbytes


@pytest.mark.parametrize("kind", KINDS)
def test_the_summary_is_the_callers_kind_of_frame(kind, rng):
    X, y = rows(rng)
    table = kind().fit(pl.DataFrame(X, list("abcd")), y).summary(level=0.5)
    assert isinstance(table, pl.DataFrame) and table["term"].to_list()[-4:] == list("abcd")
    error = table["robust_error" if kind is LinearRegressor else "std_error"]  # the noise varies here
    np.testing.assert_allclose((table["upper"] - table["coef"]) / error, 0.675, atol=0.003)


@pytest.mark.parametrize(
    "setting",
    [
        {"penalty": "ridge"},
        {"alpha": -1},
        {"alpha": "best"},
        {"alpha": np.ones(2)},
        {"l1_ratio": 2},
        {"basis": "splines"},
        {"noise": "loud"},
    ],
)
def test_bad_settings_are_refused_by_name(setting, rng):
    with pytest.raises(InputError, match=f"^{next(iter(setting))} must be"):
        LinearRegressor(**setting).fit(*rows(rng))


def test_the_cost_grows_with_the_job():
    assert linear_cost(1000, 10, 1) < linear_cost(1000, 10, 5) < linear_cost(100_000, 100, 5)
    assert linear_cost(3000, 50_000, 2, n_stored=300_000) < linear_cost(3000, 50_000, 2) / 10
