import re

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import sparse, stats
from sklearn.linear_model import ElasticNet, Lasso, LassoCV, Ridge

from likely import InputError, LinearRegressor, Polynomial, RadialBasis, Splines
from likely.distributions import coverage, log_loss
from likely.linear import _design


def linear_data(rng, n, d, noise=1.0, n_used=3):
    X = rng.normal(size=(n, d))
    return X, 2 + X[:, :n_used].sum(axis=1) + noise * rng.normal(size=n)


def nist(data_dir, name):
    text = (data_dir / "nist_strd" / f"{name}.dat").read_text()
    certified = np.array(re.findall(r"^\s*B\d+\s+(\S+)\s+(\S+)\s*$", text, re.MULTILINE), float)
    rows = np.loadtxt(text.rpartition("Data:")[2].splitlines()[1:])
    return rows[:, 1:], rows[:, 0], certified


@pytest.mark.parametrize("by_basis", [False, True])
@pytest.mark.parametrize(
    ("name", "degree", "digits"), [("Norris", 1, 9), ("Longley", 1, 9), ("Wampler1", 5, 9), ("Filip", 10, 6)]
)
def test_least_squares_matches_nist(data_dir, name, degree, digits, by_basis):
    X, y, certified = nist(data_dir, name)
    if by_basis:
        model = LinearRegressor(None, basis=Polynomial(degree)).fit(X, y)
    else:
        model = LinearRegressor(None).fit(X ** np.arange(1, degree + 1), y)
    np.testing.assert_allclose(np.r_[model.intercept_, model.coef_], certified[:, 0], rtol=10.0**-digits)
    np.testing.assert_allclose(
        model.summary()["std_error"], certified[:, 1], rtol=1e-6, atol=1e-7 * (degree == 5)
    )


def test_least_squares_matches_statsmodels(rng):
    X, y = linear_data(rng, 40, 4)
    X = pd.DataFrame(X * [1, 100, 0.01, 5] + [0, 1000, 3, -7], columns=list("abcd"))
    model, oracle = LinearRegressor(None).fit(X, y), sm.OLS(y, sm.add_constant(X)).fit()
    table = model.summary()
    assert list(table["term"]) == ["intercept", *"abcd"]
    expected = np.c_[oracle.params, oracle.bse, oracle.conf_int(), oracle.pvalues]
    np.testing.assert_allclose(table[["coef", "std_error", "lower", "upper", "p_value"]], expected, rtol=1e-7)
    interval = oracle.get_prediction(sm.add_constant(3 * X)).conf_int(obs=True, alpha=0.1)
    np.testing.assert_allclose(np.transpose(model.predict_dist(3 * X).interval(0.9)), interval)


@pytest.mark.parametrize("shape", [(50, 5), (20, 60)])
def test_ridge_matches_the_dense_bayesian_formulas(shape, rng):
    n, d = shape
    X, y = linear_data(rng, n, d)
    X[:, -1] = X[:, 0]
    model = LinearRegressor(standardize=False, noise="constant").fit(X, y)
    Z, centred, curve = X - X.mean(axis=0), y - y.mean(), model.selection_

    def quadratic(alpha):
        return centred @ np.linalg.solve(np.eye(n) + Z @ Z.T / alpha, centred)

    alphas = curve.values[60::8]
    evidence = [
        np.linalg.slogdet(np.eye(n) + Z @ Z.T / a)[1] + (n - 1) * np.log(quadratic(a)) for a in alphas
    ]
    np.testing.assert_allclose(curve.scores[60::8], -0.5 * np.array(evidence), rtol=1e-7)
    assert curve.scores[curve.values == model.alpha_] == pytest.approx(curve.scores.max(), abs=1e-3)
    new = rng.normal(size=(7, d))
    z = new - X.mean(axis=0)
    leverage = 1 / n + np.diag(z @ np.linalg.solve(Z.T @ Z + model.alpha_ * np.eye(d), z.T))
    scale = np.sqrt(quadratic(model.alpha_) / (n - 1) * (1 + leverage))
    oracle = stats.t(
        max(n - model.models_[0].fits[0].degrees_of_freedom, (n - 1) / 2),
        Ridge(model.alpha_).fit(X, y).predict(new),
        scale,
    )
    np.testing.assert_allclose(model.predict_dist(new).logpdf(1.0), oracle.logpdf(1.0), rtol=1e-5)


@pytest.mark.parametrize("container", [np.array, sparse.csr_array])
@pytest.mark.parametrize("shape", [(100, 8), (40, 700)])
@pytest.mark.parametrize("penalty", ["l2", "l1", "elasticnet"])
def test_a_fixed_penalty_matches_scikit_learn(penalty, shape, container, rng):
    X, y = linear_data(rng, *shape)
    y, weight = y / y.std(), rng.uniform(0.1, 1, len(y))
    y /= np.sqrt(np.cov(y, aweights=weight, ddof=0))
    tight = {"alpha": 2 / weight.sum(), "tol": 1e-12, "max_iter": 100_000}
    oracle = {"l2": Ridge(2), "l1": Lasso(**tight), "elasticnet": ElasticNet(**tight)}[penalty].fit(
        X, y, weight
    )
    model = LinearRegressor(penalty, alpha=2, standardize=False).fit(container(X), y, weight)
    assert model.alpha_ == pytest.approx(2)
    np.testing.assert_allclose(
        np.r_[model.intercept_, model.coef_], np.r_[oracle.intercept_, oracle.coef_], atol=1e-4
    )


@pytest.mark.parametrize("shape", [(300, 60), (100, 400)])
def test_the_lasso_chooses_as_well_as_cross_validation(shape, rng):
    n, d = shape
    X, y = linear_data(rng, n + 2000, d, n_used=5)
    model, peer = LinearRegressor("l1").fit(X[:n], y[:n]), LassoCV(alphas=20, eps=0.03).fit(X[:n], y[:n])
    assert 1 - model.score(X[n:], y[n:]) < 1.1 * (1 - peer.score(X[n:], y[n:]))
    assert {"x0", "x1", "x2", "x3", "x4"} <= set(model.summary()["term"])
    assert len(model.summary()) == 1 + np.count_nonzero(model.coef_) < d / 2
    assert model.summary()["std_error"].isna().all()


@pytest.mark.parametrize(
    ("penalty", "n", "d"), [("l2", 15, 5), ("l2", 40, 100), (None, 12, 5), ("l1", 60, 20), ("l1", 80, 200)]
)
def test_intervals_cover_data_from_the_model(penalty, n, d, rng):
    held = []
    for _ in range(200 if n < 20 else 40):
        X = rng.normal(size=(n + 100, d))
        y = X @ (rng.normal(size=d) * (np.arange(d) < (4 if penalty == "l1" else d))) + 2 * rng.normal(
            size=len(X)
        )
        held.append(coverage(LinearRegressor(penalty).fit(X[:n], y[:n]).predict_dist(X[n:]), y[n:]))
    assert np.mean(held) == pytest.approx(0.9, abs=0.04)  # one fit's coverage has an sd near 0.1


def test_a_lasso_that_needs_most_columns_keeps_them_and_covers(rng):
    held, kept = [], []
    for _ in range(15):
        X, y = linear_data(rng, 400, 140, noise=6, n_used=140)
        model = LinearRegressor("l1").fit(X[:200], y[:200])
        held.append(coverage(model.predict_dist(X[200:]), y[200:]))
        kept.append(np.count_nonzero(model.coef_))
    assert np.mean(held) == pytest.approx(0.9, abs=0.04) and np.mean(kept) > 100


@pytest.mark.parametrize("noise", ["auto", "varying"])
def test_the_spread_follows_the_inputs(noise, rng):
    X = rng.normal(size=(6000, 4))
    y = X[:, 0] + np.exp(0.7 * X[:, 1]) * rng.normal(size=6000)
    dist = LinearRegressor(noise=noise).fit(X[:2000], y[:2000]).predict_dist(X[2000:])
    for part in (X[2000:, 1] < -0.7, X[2000:, 1] > 0.7):
        assert coverage(dist[part], y[2000:][part]) == pytest.approx(0.9, abs=0.04)
    truth = stats.norm(X[2000:, 0], np.exp(0.7 * X[2000:, 1]))
    assert log_loss(dist, y[2000:]) < -truth.logpdf(y[2000:]).mean() + 0.02


def test_varying_noise_gives_the_errors_of_weighted_least_squares(rng):
    X = rng.normal(size=(3000, 2))
    sd = np.exp(0.7 * X[:, 1])
    y = X[:, 0] + sd * rng.normal(size=3000)
    oracle = sm.WLS(y, sm.add_constant(X), sd**-2).fit()
    table = LinearRegressor(None, noise="varying").fit(X, y).summary()
    np.testing.assert_allclose(table["std_error"], oracle.bse, rtol=0.1)
    np.testing.assert_allclose(table["coef"], oracle.params, atol=oracle.bse.min())


@pytest.mark.parametrize("container", [np.array, sparse.csr_array])
def test_intervals_use_robust_errors_where_the_noise_varies(container, rng):
    X = rng.normal(size=(300, 2)) + 5
    y = X[:, 0] + np.exp(0.7 * X[:, 0]) * rng.normal(size=300)
    plain, robust = (
        sm.OLS(y, sm.add_constant(X)).fit(cov_type=kind, use_t=True) for kind in ("nonrobust", "HC3")
    )
    table = LinearRegressor(None).fit(container(X), y).summary()
    expected = np.c_[plain.bse, robust.bse, robust.conf_int(), robust.pvalues]
    columns = ["std_error", "robust_error", "lower", "upper", "p_value"]
    np.testing.assert_allclose(table[columns], expected, rtol=1e-6)
    both = LinearRegressor(alpha=1e-6).fit(container(X), np.c_[rng.normal(size=300), y]).summary()
    np.testing.assert_allclose(both["robust_error"], np.r_[[np.nan] * 3, robust.bse], rtol=1e-5)


def test_fractional_weights_give_weighted_least_squares(rng):
    X, y = linear_data(rng, 50, 3)
    weight = rng.uniform(100, 3000, 50)
    oracle = sm.WLS(y, sm.add_constant(X), weight).fit()
    model = LinearRegressor(None, noise="constant").fit(X, y, weight)
    np.testing.assert_allclose(model.summary()[["coef", "std_error"]], np.c_[oracle.params, oracle.bse])
    assert model.noise_var_ == pytest.approx(oracle.scale / weight.mean())


def test_a_wide_fit_that_finds_nothing_keeps_its_spread(rng):
    for _ in range(8):
        X, y = rng.normal(size=(160, 3000)), rng.normal(size=160)
        dist = LinearRegressor().fit(X[:60], y[:60]).predict_dist(X[60:])
        np.testing.assert_allclose(dist.std(), y[:60].std(), rtol=0.15)


def test_plain_noise_is_left_plain(rng):
    X, y = linear_data(rng, 500, 5)
    auto, constant = (
        LinearRegressor(noise=noise).fit(X, y).predict_dist(X) for noise in ("auto", "constant")
    )
    np.testing.assert_array_equal(auto.std(), constant.std())


@pytest.mark.parametrize("penalty", ["l2", "l1", None])
def test_student_noise_shrugs_off_outliers(penalty, rng):
    X, y = linear_data(rng, 300, 3, noise=0.1)
    y[:20] += 50
    model = LinearRegressor(penalty, noise="student").fit(X, y)
    np.testing.assert_allclose(np.r_[model.intercept_, model.coef_], [2, 1, 1, 1], atol=0.03)
    assert model.noise_df_ < 3
    assert abs(LinearRegressor(penalty).fit(X, y).intercept_ - 2) > 2


def test_student_noise_finds_its_tails(rng):
    X = rng.normal(size=(5000, 2))
    model = LinearRegressor(None, noise="student").fit(X, X[:, 0] + 3 * rng.standard_t(4, 5000))
    assert 3.5 <= model.noise_df_ <= 5
    assert model.predict_dist([[0, 0]]).scale == pytest.approx(3, rel=0.06)
    np.testing.assert_allclose(model.summary()["std_error"], 3 * np.sqrt(7 / 5 / 5000), rtol=0.07)


def test_several_targets_have_a_joint_distribution(rng, reloaded):
    X, covariance = rng.normal(size=(2000, 3)), np.array([[1, -2.4], [-2.4, 9]])
    Y = pd.DataFrame(X[:, :2] + rng.multivariate_normal([0, 0], covariance, 2000), columns=["a", "b"])
    model = reloaded(LinearRegressor().fit(X[:1000], Y[:1000]))
    dist = model.predict_dist(X[1000:])
    truth = stats.multivariate_normal(cov=covariance).logpdf(Y[1000:] - X[1000:, :2])
    assert dist.logpdf(Y[1000:]).mean() == pytest.approx(truth.mean(), abs=0.02)
    alone = LinearRegressor().fit(X[:1000], Y["b"][:1000]).predict_dist(X[1000:])
    np.testing.assert_allclose(dist.marginal("b").std(), alone.std())
    assert model.coef_.shape == (2, 3)
    assert list(model.summary()["target"]) == ["a"] * 4 + ["b"] * 4


def test_heavy_tailed_targets_have_the_correlation_of_their_copula(rng):
    X, scores = rng.normal(size=(4000, 1)), rng.multivariate_normal([0, 0], [[1, 0.7], [0.7, 1]], 4000)
    Y = np.c_[X + stats.t(2.5).ppf(stats.norm.cdf(scores)), np.ones(4000)]
    correlation = LinearRegressor().fit(X, Y).correlation_
    assert correlation[0, 1:] == pytest.approx([np.corrcoef(scores.T)[0, 1], 0], abs=0.005)


@pytest.mark.parametrize("noise", ["auto", "varying", "student"])
@pytest.mark.parametrize("penalty", ["l2", "l1", "elasticnet", None])
def test_predictions_scale_with_the_target(penalty, noise, rng):
    X = rng.normal(size=(300, 4))
    y = X[:, 0] + np.exp(X[:, 1] / 2) * rng.standard_t(3, 300)
    small, large = (LinearRegressor(penalty, noise=noise).fit(X, k * y).predict_dist(X) for k in (1, 10_000))
    levels = [0.05, 0.5, 0.95]
    np.testing.assert_allclose(large.quantile(levels) / 10_000, small.quantile(levels), atol=1e-6)
    np.testing.assert_allclose(large.std() / 10_000, small.std(), rtol=1e-6)
    assert np.all(np.diff(small.quantile(levels)) > 0)


def test_averaging_over_degrees_beats_any_fixed_degree(rng):
    def draw(n):
        x = rng.random((n, 1))
        return x, np.sin(1 + x[:, 0] ** 2) + 0.03 * rng.normal(size=n)

    models = [
        LinearRegressor(basis=Polynomial()),
        *(LinearRegressor(None, basis=Polynomial(k)) for k in (2, 4, 6)),
    ]
    losses = np.zeros(4)
    for _ in range(200):
        train, (X, y) = draw(50), draw(200)
        losses += [log_loss(model.fit(*train).predict_dist(X), y) for model in models]
    assert losses.argmin() == 0


def test_targets_may_choose_bases_of_different_widths(rng):
    x = rng.uniform(-2, 2, (100, 1))
    model = LinearRegressor(basis=Polynomial()).fit(x, x ** [1, 3] + 0.01 * rng.normal(size=(100, 2)))
    np.testing.assert_allclose(model.coef_[0], [1], atol=0.02)
    np.testing.assert_allclose(model.coef_[1], [0, 0, 1], atol=0.02)


def test_the_posterior_over_degrees_finds_a_cubic(rng):
    x = rng.uniform(-2, 2, (200, 1))
    y = 1 + x[:, 0] ** 3 - 2 * x[:, 0] + 0.1 * rng.normal(size=200)
    model = LinearRegressor(basis=Polynomial()).fit(x, y)
    curve = model.selection_
    assert (curve.parameter, curve.chosen, curve.score_name) == ("degree", 3, "p(degree | data)")
    assert model.basis_.degree_ == 3
    assert curve.scores.sum() == pytest.approx(1)
    assert list(model.summary()["term"]) == ["intercept", "x0", "x0^2", "x0^3"]
    np.testing.assert_allclose(model.summary()["coef"], [1, -2, 0, 1], atol=0.05)
    np.testing.assert_allclose(model.predict(x), model.predict_dist(x).mean())


@pytest.mark.parametrize("basis", [Splines(), RadialBasis()])
def test_bases_fit_curves_in_any_units(basis, rng):
    X = np.c_[rng.uniform(-3, 3, 400), rng.random(400) < 0.3]
    truth = np.sin(2 * X[:, 0]) + X[:, 1]
    y = truth + 0.2 * rng.normal(size=400)
    predictions = [LinearRegressor(basis=basis).fit(X * k, y).predict(X * k) for k in (1, [1e3, 1e-4])]
    assert np.std(predictions[0] - truth) < 0.08
    np.testing.assert_allclose(*predictions, atol=1e-4)


def test_copied_columns_share_their_effect_without_a_penalty(rng):
    X, y = linear_data(rng, 50, 2)
    alone, copied = LinearRegressor(None).fit(X, y), LinearRegressor(None).fit(np.c_[X, 3 * X[:, 0] + 1e4], y)
    np.testing.assert_allclose(copied.coef_, [alone.coef_[0] / 2, alone.coef_[1], alone.coef_[0] / 6])
    assert list(copied.summary()["std_error"].isna()) == [True, True, False, True]


def test_too_few_rows_and_too_large_targets_are_refused(rng):
    with pytest.raises(InputError, match="y holds values too large"):
        LinearRegressor().fit(np.eye(3), [1, 2, 1e200])
    with pytest.raises(InputError, match=r"fit exactly.*penalty='l2'"):
        LinearRegressor(None).fit(*linear_data(rng, 5, 9))
    with pytest.raises(InputError, match="two rows"):
        LinearRegressor().fit([[1.0]], [2.0])


def test_many_alike_sparse_columns_do_not_get_too_large_a_penalty(rng):
    base = sparse.random_array((3000, 300), density=0.03, format="csr", rng=rng)
    X, y = sparse.hstack([base] * 8, format="csr"), base @ rng.normal(size=300) + 0.3 * rng.normal(size=3000)
    model = LinearRegressor(standardize=False).fit(X[:800], y[:800])
    exact = LinearRegressor(standardize=False).fit(base[:800], y[:800])
    assert 1 - model.score(X[800:], y[800:]) < 1.06 * (1 - exact.score(base[800:], y[800:]))
    assert coverage(model.predict_dist(X[800:]), y[800:]) == pytest.approx(0.9, abs=0.06)


@pytest.mark.parametrize("n_copies", [0, 3])
def test_wide_rows_kept_in_float32_give_the_same_predictions(n_copies, rng, monkeypatch):
    X, y = linear_data(rng, 60, 3000, n_used=3000)
    X[:n_copies] = X[40 : 40 + n_copies]
    single = LinearRegressor().fit(X[:50], y[:50]).predict_dist(X[50:])
    monkeypatch.setattr(_design, "FLOAT32_CELLS", np.inf)
    double = LinearRegressor().fit(X[:50], y[:50]).predict_dist(X[50:])
    np.testing.assert_allclose(single.interval(0.9), double.interval(0.9), rtol=1e-5)
