import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.api as sm
from scipy import stats
from sklearn.exceptions import ConvergenceWarning
from statsmodels.miscmodels.ordinal_model import OrderedModel

from likely import CountRegressor, InputError, OrdinalRegressor, Polynomial
from likely.distributions import log_loss

LEVELS = ["low", "medium", "high"]


def counts(rng, n, size=np.inf, d=3):
    X, exposure = rng.normal(size=(n, d)), rng.uniform(0.5, 4, n)
    mu = exposure * np.exp(1 + 0.5 * X[:, 0] - 0.3 * X[:, 1])
    truth = stats.poisson(mu) if np.isinf(size) else stats.nbinom(size, size / (size + mu))
    return X, truth.rvs(random_state=rng), exposure, truth


def levels(rng, n=300):
    X = rng.normal(size=(n, 2))
    return X, np.digitize(2 * X[:, 0] - X[:, 1] + rng.logistic(size=n), [-1, 1.5])


def test_poisson_matches_statsmodels(rng):
    X, y, exposure, _ = counts(rng, 200)
    oracle = sm.Poisson(y, sm.add_constant(X), exposure=exposure).fit(disp=0)
    model = CountRegressor(None, family="poisson").fit(X, y, exposure=exposure)
    np.testing.assert_allclose(
        model.summary()[["coef", "std_error"]], np.c_[oracle.params, oracle.bse], rtol=1e-6
    )
    np.testing.assert_allclose(model.predict_dist(X, exposure).mean(), oracle.predict(), rtol=1e-6)


def test_negative_binomial_matches_statsmodels(rng):
    X, y, exposure, _ = counts(rng, 400, size=2)
    oracle = sm.NegativeBinomial(y, sm.add_constant(X), exposure=exposure).fit(method="newton", disp=0)
    model = CountRegressor(None).fit(X, y, exposure=exposure)
    np.testing.assert_allclose(np.r_[model.summary()["coef"], 1 / model.size_], oracle.params, rtol=1e-6)
    # Ours hold the size fixed, which is orthogonal to the weights only in expectation.
    np.testing.assert_allclose(model.summary()["std_error"], oracle.bse[:-1], rtol=1e-3)


@pytest.mark.parametrize("penalty", ["l2", "l1"])
@pytest.mark.parametrize("size", [np.inf, 1.5])
def test_the_data_choose_the_family(size, penalty, rng):
    X, y, exposure, truth = counts(rng, 4000, size, d=30)
    model = CountRegressor(penalty).fit(X[:1000], y[:1000], exposure=exposure[:1000])
    assert model.family_ == ("poisson" if np.isinf(size) else "negative_binomial")
    assert model.size_ == pytest.approx(size, rel=0.15)
    loss = log_loss(model.predict_dist(X[1000:], exposure=exposure[1000:]), y[1000:])
    assert loss < -truth.logpmf(y)[1000:].mean() + 0.03  # 30 weights from 1,000 rows cost 0.015


@pytest.mark.parametrize("penalty", ["l2", "l1", None])
def test_counts_that_double_over_large_inputs(penalty):
    model = CountRegressor(penalty).fit(np.arange(0.0, 5001, 1000)[:, None], [10, 20, 40, 80, 160, 320])
    assert model.coef_[0] == pytest.approx(np.log(2) / 1000, rel=0.01)
    assert model.predict([[3000]])[0] == pytest.approx(80, rel=0.01)
    assert np.isfinite(model.predict_dist([[1e9]]).mean())


def test_huge_counts_converge(rng):
    X = rng.normal(size=(300, 2))
    model = CountRegressor().fit(X, rng.poisson(np.exp(18 + 3 * X[:, 0])))
    assert model.converged_ and model.family_ == "poisson"
    np.testing.assert_allclose(model.coef_, [3, 0], atol=1e-3)


@pytest.mark.parametrize(("value", "remedy"), [(-2.5, "LinearRegressor"), (0.5, "exposure=")])
def test_values_that_are_not_counts_are_refused_by_row(value, remedy):
    X, y = np.eye(4), [1, 2, value, 0]
    with pytest.raises(InputError, match=f"row 3 is {value}.*{remedy}"):
        CountRegressor().fit(X, y, [0, 1, 1, 1])
    assert CountRegressor().fit(X, y, [1, 1, 0, 1], exposure=2).predict(X, 2) == pytest.approx(1, abs=0.7)


@pytest.mark.parametrize(
    ("exposure", "message"),
    [
        ([1, 0, 1], "row 2 has 0"),
        ([1, 1, np.nan], "row 3 has nan"),
        ([1, 2], "3 rows"),
        ("years", "a number"),
    ],
)
def test_bad_exposures_are_refused(exposure, message):
    with pytest.raises(InputError, match=message):
        CountRegressor().fit(np.eye(3), [1, 2, 3], exposure=exposure)


def test_counts_that_are_all_zero(rng):
    X, y, _, _ = counts(rng, 100)
    assert np.all(CountRegressor().fit(X, 0 * y).predict_dist(X).cdf(0) > 0.99)
    with pytest.warns(ConvergenceWarning, match=r"all 0.*penalty='l2'"):
        CountRegressor(None).fit(np.c_[X, np.arange(100) < 5], y * (np.arange(100) >= 5))


def test_degrees_are_averaged_for_counts(rng):
    x = rng.uniform(-2, 2, (500, 1))
    y = rng.negative_binomial(4, 4 / (4 + np.exp(3 - x[:, 0] ** 2)))
    assert CountRegressor(basis=Polynomial()).fit(x, y).selection_.chosen == 2


def test_ordinal_matches_statsmodels(rng):
    X, y = levels(rng)
    X += [5, -3]
    oracle = OrderedModel(y, X, distr="logit").fit(method="newton", disp=0)
    model = OrdinalRegressor(None).fit(X, y)
    table = model.summary()
    assert list(table["term"]) == ["intercept: 1 or above", "intercept: 2 or above", "x0", "x1"]
    np.testing.assert_allclose(model.coef_, oracle.params[:2], rtol=1e-5)
    np.testing.assert_allclose(
        model.thresholds_, oracle.model.transform_threshold_params(oracle.params)[1:-1], rtol=1e-5
    )
    np.testing.assert_allclose(table["std_error"][[2, 3, 0]], oracle.bse[:3], rtol=1e-3)
    np.testing.assert_allclose(model.predict_proba(X), oracle.predict(), atol=0.01)


@pytest.mark.parametrize("declare", ["order", "pandas", "polars"])
def test_the_declared_order_is_used(declare, rng):
    X, y = levels(rng)
    text = np.array(LEVELS)[y]
    target = {
        "order": text,
        "pandas": pd.Series(pd.Categorical(text, LEVELS, ordered=True)),
        "polars": pl.Series(text, dtype=pl.Enum(LEVELS)),
    }[declare]
    model = OrdinalRegressor(order=LEVELS if declare == "order" else None).fit(X, target)
    assert list(model.classes_) == list(model.predict([[-3, 0], [0, 0], [3, 0]])) == LEVELS
    assert list(model.predict_dist([[0, 0]]).quantile([0.01, 0.5, 0.99])[0]) == LEVELS
    np.testing.assert_allclose(model.predict_proba(X), OrdinalRegressor().fit(X, y).predict_proba(X))


def test_reversing_the_order_mirrors_the_probabilities(rng):
    X, y = levels(rng)
    forwards, backwards = OrdinalRegressor().fit(X, y), OrdinalRegressor(order=[2, 1, 0]).fit(X, y)
    np.testing.assert_allclose(
        forwards.predict_proba(4 * X), backwards.predict_proba(4 * X)[:, ::-1], rtol=1e-6
    )


@pytest.mark.parametrize(
    ("order", "message"),
    [
        (None, r"no order\. Give order="),
        (LEVELS[:2], "'high', which order does not"),
        (LEVELS * 2, "each once"),
        (3, "a list of the levels"),
    ],
)
def test_levels_without_a_usable_order_are_refused(order, message):
    with pytest.raises(InputError, match=message):
        OrdinalRegressor(order=order).fit(np.eye(3), LEVELS)


def test_half_stars_need_an_order():
    with pytest.raises(InputError, match=r"continuous.*order="):
        OrdinalRegressor().fit(np.eye(3), [1, 1.5, 2])


def test_a_level_that_no_row_has_stays_possible(rng):
    X, y = levels(rng)
    proba = OrdinalRegressor(order=[0, 0.5, 1, 2]).fit(X, y).predict_proba(X)
    np.testing.assert_allclose(proba[:, 1], 0.5 / 300.5)
    assert OrdinalRegressor(order=[0, 1]).fit(X, 0 * y).predict_proba(X)[:, 0] == pytest.approx(300 / 300.5)
