import numpy as np
import pytest
from scipy import stats
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process import kernels as reference

from benchmarks.data import arrays
from likely.distributions import coverage, log_loss
from likely.errors import InputError
from likely.kernels import RBF, Constant, GPRegressor, Linear, Matern, Periodic
from likely.kernels._evidence import Hyperparameters
from likely.kernels._gp_regression import inducing_fit


def draw(rng, n, noise_sd=0.3):
    X = rng.uniform(-2, 2, (n, 2))
    covariance = reference.Matern([0.8, 2.0], nu=2.5)(X) + noise_sd**2 * np.eye(n)
    return X, np.linalg.cholesky(covariance) @ rng.standard_normal(n)


def fixed(**settings):
    return GPRegressor(RBF([0.8, 2.0], 1.5), noise_var=0.1, optimize=False, **settings)


def dense_posterior(X, y, Q):
    kernel = 1.5 * y.var() * reference.RBF([0.8, 2.0])
    C = kernel(X) + 0.1 * np.eye(len(X))
    gain = np.linalg.solve(C, kernel(X, Q)).T
    return y.mean() + gain @ (y - y.mean()), kernel(Q) - gain @ kernel(X, Q), C


def test_exact_inference_is_the_dense_formula(rng):
    (X, y), Q = draw(rng, 200), rng.normal(size=(9, 2))
    model, (mean, covariance, C) = fixed().fit(X, y), dense_posterior(X, y, Q)
    assert (model.inference_, model.n_inducing_) == ("exact", None)
    np.testing.assert_allclose(model.predict(Q), mean, atol=1e-9)
    np.testing.assert_allclose(model.function_dist(Q).std() ** 2, covariance.diagonal(), atol=1e-8)
    np.testing.assert_allclose(model.predict_dist(Q).std() ** 2, covariance.diagonal() + 0.1, atol=1e-8)
    assert model.log_evidence_ == pytest.approx(stats.multivariate_normal(cov=C).logpdf(y - y.mean()))


@pytest.mark.parametrize("n_inducing", [None, 59])
def test_leave_one_out_is_a_refit_without_the_row(n_inducing, rng):
    X, y = draw(rng, 60)
    C, left_out = dense_posterior(X, y, X)[2], fixed(n_inducing=n_inducing).fit(X, y).leave_one_out()
    tolerance = 1e-8 if n_inducing is None else 0.02  # 59 points nearly span the 60 rows
    for i in range(0, 60, 7):
        rest = np.arange(60) != i
        gain = np.linalg.solve(C[np.ix_(rest, rest)], C[rest, i])
        assert left_out.mean()[i] == pytest.approx(y.mean() + gain @ (y[rest] - y.mean()), abs=tolerance)
        assert left_out.std()[i] ** 2 == pytest.approx(C[i, i] - gain @ C[rest, i], abs=tolerance)


@pytest.mark.parametrize("n_inducing", [None, 280])
@pytest.mark.parametrize(
    "kernel", [RBF(1.0), Matern(1.0, 2.0) + Constant(), Matern(1.0, 0.5, nu=1.5), Matern(1.0, 2.0, nu=0.5)]
)
def test_float32_predictions_are_those_of_float64(kernel, n_inducing, rng):
    X = rng.normal(size=(300, 5))
    model = GPRegressor(kernel, noise_var=0.1, optimize=False, n_inducing=n_inducing).fit(X, np.sin(X[:, 0]))
    Q = np.vstack([X[:50], rng.normal(size=(50, 5)), np.full(5, 1e200)])
    dist, exact = model.predict_dist(Q), model.function_dist(Q)
    assert 0 < np.abs(dist.mean() - exact.mean()).max() < 1e-4
    np.testing.assert_allclose(dist.std() ** 2, exact.std() ** 2 + 0.1, atol=1e-4)
    np.testing.assert_array_equal(model.predict(Q), dist.mean())


def test_float32_is_not_used_where_the_noise_would_not_hide_it(rng):
    X = rng.normal(size=(300, 2))
    model = GPRegressor(RBF(1.0), noise_var=1e-9, optimize=False).fit(X, np.sin(X[:, 0]))
    np.testing.assert_array_equal(model.predict(X), model.function_dist(X).mean())


def test_left_out_rows_skip_those_of_zero_weight(rng):
    model = fixed().fit(*draw(rng, 6), sample_weight=[1, 0, 1, 1, 0, 1])
    assert model.left_out_rows_.tolist() == [0, 2, 3, 5]


@pytest.mark.parametrize("n_inducing", [None, 59])
def test_joint_samples_have_the_posterior_covariance(n_inducing, rng):
    (X, y), Q = draw(rng, 60), np.array([[0, 0], [0, 0], [0.2, 0], [2.5, 1], [2.7, 1]])
    samples = fixed(n_inducing=n_inducing).fit(X, y).sample_functions(Q, 40_000, random_state=0)
    mean, covariance, _ = dense_posterior(X, y, Q)
    np.testing.assert_allclose(samples.mean(axis=0), mean, atol=0.03)
    np.testing.assert_allclose(np.cov(samples.T), covariance, rtol=0.05, atol=0.003)
    np.testing.assert_allclose(samples[:, 0], samples[:, 1], atol=1e-6)


@pytest.mark.parametrize("n_samples", [-1, 2.5, 10**14])
def test_impossible_numbers_of_samples_are_refused(n_samples, rng):
    X, y = draw(rng, 5)
    with pytest.raises(InputError, match="n_samples"):
        fixed().fit(X, y).sample_functions(X, n_samples)


def test_the_search_reaches_the_evidence_that_scikit_learn_does(rng):
    X, y = draw(rng, 150)
    kernel = 1.0 * reference.RBF([1.0, 1.0]) + reference.WhiteKernel(0.1)
    best = GaussianProcessRegressor(kernel, normalize_y=True).fit(X, y).log_marginal_likelihood_value_
    # The priors and the stopping rule each cost a fraction of a nat.
    assert GPRegressor(RBF()).fit(X, y).log_evidence_ == pytest.approx(best - 150 * np.log(y.std()), abs=0.5)


@pytest.mark.parametrize("n_inducing", [None, 20])
def test_intervals_cover_data_drawn_from_the_model(n_inducing, rng):
    covered = []
    for _ in range(8):
        X, y = draw(rng, 450)
        dist = GPRegressor(n_inducing=n_inducing).fit(X[:150], y[:150]).predict_dist(X[150:])
        covered.append(coverage(dist, y[150:]))
    assert np.mean(covered) == pytest.approx(0.9, abs=0.025)


def test_intervals_allow_for_hyperparameters_fitted_to_few_rows(rng):
    draws = (draw(rng, 112) for _ in range(40))
    covered = [coverage(GPRegressor().fit(X[:12], y[:12]).predict_dist(X[12:]), y[12:]) for X, y in draws]
    assert np.mean(covered) == pytest.approx(0.9, abs=0.045)


@pytest.mark.parametrize("n_inducing", [None, 20])
def test_heavy_tailed_noise_is_covered_at_every_level(n_inducing, rng):
    X = rng.uniform(-3, 3, (4400, 1))
    y = np.sin(X[:, 0]) + 0.2 * rng.standard_t(2.5, 4400)
    dist = GPRegressor(n_inducing=n_inducing).fit(X[:400], y[:400]).predict_dist(X[400:])
    for level, slack in [(0.5, 0.07), (0.9, 0.035), (0.99, 0.008)]:
        assert coverage(dist, y[400:], level=level) == pytest.approx(level, abs=slack)


def test_survey_weights_on_inputs_with_few_values_are_not_copies(rng):
    X = rng.integers(3, size=(60, 1))
    y = X[:, 0] + rng.standard_normal(60)
    plain, weighted = (GPRegressor().fit(X, y, weight).function_dist(X).std() for weight in (None, 1000))
    np.testing.assert_allclose(weighted, plain)


def test_inducing_fit_is_the_dense_formula_however_the_rows_are_chunked(rng):
    (X, y), count, Q = draw(rng, 90), rng.uniform(0.5, 2, 90), rng.normal(size=(5, 2))
    model, kernel = Hyperparameters(Matern(1.0).started(X, y), 0.1), reference.Matern(1.0, nu=2.5)
    for size in (90, 7):
        chunks = [(X[i : i + size], y[i : i + size], count[i : i + size]) for i in range(0, 90, size)]
        posterior = inducing_fit(model, chunks, (X, y, count), 15).posterior
        Z = posterior.points
        nystrom = kernel(np.vstack([X, Q]), Z) @ np.linalg.solve(kernel(Z), kernel(Z, X))
        gain = np.linalg.solve(nystrom[:90] + np.diag(0.1 / count), nystrom[90:].T).T
        mean, variance = posterior.moments(Q)
        np.testing.assert_allclose(mean[:, 0], gain @ y, atol=1e-8)
        np.testing.assert_allclose(variance[:, 0], 1 - np.sum(gain * nystrom[90:], axis=1), atol=1e-8)


def test_many_rows_move_to_inducing_points_and_stay_unsure_far_away(rng):
    X = rng.uniform(-3, 3, (4100, 1))
    y = np.sin(2 * X[:, 0]) + 0.1 * rng.standard_normal(4100)
    model = GPRegressor(search_rows=150).fit(X, y)
    assert model.inference_ == "inducing"
    assert model.noise_var_ == pytest.approx(0.01, rel=0.1)
    np.testing.assert_allclose(model.predict(X[:50]), np.sin(2 * X[:50, 0]), atol=0.03)
    assert model.predict_dist([[30.0]]).std()[0] > 0.5


def test_irrelevant_inputs_get_long_scales(rng):
    X = rng.normal(size=(150, 4))
    lengths = GPRegressor().fit(X, np.sin(2 * X[:, 0]) + 0.1 * rng.standard_normal(150)).kernel_.length_scale
    assert lengths[1:].min() > 10 * lengths[0]


def test_smoothness_follows_the_data(rng):
    X = np.linspace(0, 6, 200)[:, None]
    assert GPRegressor().fit(X, rng.standard_normal(200).cumsum()).selection_.chosen == 0.5
    assert GPRegressor().fit(X, np.sin(X[:, 0]) + 1e-3 * rng.standard_normal(200)).selection_.chosen == np.inf


def test_detail_too_fine_for_the_smallest_blocks_is_found(rng):
    x = rng.random(700)
    model = GPRegressor().fit(x[:, None], np.sin(500 * x) + 0.1 * rng.standard_normal(700))
    assert model.noise_var_ < 0.03


def test_a_period_is_found_and_carried_into_the_future(rng):
    t = np.arange(2000.0, 2030, 1 / 12)
    truth = 0.3 * (t - 2000) + np.exp(np.sin(2 * np.pi * t))
    y = truth + 0.1 * rng.standard_normal(len(t))
    model = GPRegressor(Linear() + Periodic()).fit(t[:240, None], y[:240])
    assert model.kernel_.right.period[0] == pytest.approx(1, abs=0.002)
    np.testing.assert_allclose(model.predict(t[240:, None]), truth[240:], atol=0.15)


@pytest.mark.parametrize("noise_var", ["auto", 0.0])
def test_noise_free_points_entered_twice(noise_var):
    X = np.tile(np.linspace(0, 5, 20), 2)[:, None]
    dist = GPRegressor(noise_var=noise_var).fit(X, np.sin(X[:, 0])).predict_dist(X)
    np.testing.assert_allclose(dist.mean(), np.sin(X[:, 0]), atol=1e-3)
    assert np.all((dist.std() > 0) & (dist.std() < 0.01))


def test_copies_are_not_taken_for_a_lack_of_noise(rng):
    X, y = draw(rng, 80)
    once, five_times = GPRegressor().fit(X, y), GPRegressor().fit(X.repeat(5, axis=0), y.repeat(5))
    assert five_times.noise_var_ == pytest.approx(once.noise_var_)


def test_yacht_is_fitted_closely(data_dir):
    X, y, X_test, y_test = arrays("yacht")
    assert log_loss(GPRegressor().fit(X, y).predict_dist(X_test), y_test) < 1.0
