import numpy as np
import pytest
from scipy import stats
from sklearn.gaussian_process import kernels as reference

from likely.errors import InputError
from likely.kernels import RBF, Constant, GPRegressor, Linear, Matern, Periodic, _propagation
from likely.kernels._dense import inverse_factor, whiten
from likely.kernels._evidence import Hyperparameters, regression_evidence

LENGTHS = np.array([0.7, 1.3, 2.0])
KERNELS = {
    "rbf": RBF(LENGTHS, 1.7),
    "shared": RBF(LENGTHS, per_input=False),
    "matern-1/2": Matern(LENGTHS, nu=0.5),
    "matern-3/2": Matern(LENGTHS, nu=1.5),
    "matern-5/2": Matern(LENGTHS, 0.4),
    "linear": Linear(LENGTHS),
    "periodic": Periodic(LENGTHS, period=[1.0, 2.0, 3.0]),
    "combined": Linear(per_input=False) + RBF(columns=[0, 2]) * Periodic(period=2, columns=[1]) + Constant(),
}


def finite_differences(function, size, step=1e-5):
    return np.array([(function(step * unit) - function(-step * unit)) / (2 * step) for unit in np.eye(size)])


@pytest.mark.parametrize(
    ("kernel", "expected"),
    [
        (RBF(LENGTHS, 1.7), 1.7 * reference.RBF(LENGTHS)),
        (1.7 * RBF(LENGTHS), 1.7 * reference.RBF(LENGTHS)),
        *[(Matern(LENGTHS, nu=nu), reference.Matern(LENGTHS, nu=nu)) for nu in (0.5, 1.5, 2.5)],
        (Linear(1.0, 2.0), 2.0 * reference.DotProduct(1.0)),
        (RBF(1.0) * Linear(1.0) + Constant(3.0), reference.RBF(1.0) * reference.DotProduct(1.0) + 3.0),
    ],
)
def test_values_match_scikit_learn(kernel, expected, rng):
    A, B = rng.normal(size=(7, 3)), rng.normal(size=(5, 3))
    np.testing.assert_allclose(kernel(A, B), expected(A, B), atol=1e-12)
    np.testing.assert_allclose(kernel.diagonal(A), expected.diag(A))


def test_periodic_matches_scikit_learn(rng):
    A = rng.normal(size=(9, 1))
    np.testing.assert_allclose(Periodic(0.8, period=1.7)(A, A), reference.ExpSineSquared(0.8, 1.7)(A))


@pytest.mark.parametrize("name", KERNELS)
def test_regression_gradient_matches_finite_differences(name, rng):
    X, y, count = rng.normal(size=(140, 3)), rng.normal(size=140), rng.uniform(0.5, 3, 140)
    model = Hyperparameters(KERNELS[name].started(X, y), 0.3, fit_noise=True)
    evidence = regression_evidence(model, X, y, count)
    expected = finite_differences(
        lambda step: regression_evidence(model.moved(step), X, y, count).value, len(evidence.gradient)
    )
    np.testing.assert_allclose(evidence.gradient, expected, rtol=1e-5, atol=1e-5)
    assert np.linalg.eigvalsh(evidence.curvature).min() > -1e-8


def test_evidence_with_counts_is_that_of_the_repeated_rows(rng):
    X, y, count = rng.normal(size=(12, 3)), rng.normal(size=12), rng.integers(1, 4, 12)
    repeated = X.repeat(count, axis=0)
    covariance = reference.RBF(LENGTHS)(repeated) + 0.3 * np.eye(len(repeated))
    evidence = regression_evidence(Hyperparameters(RBF(LENGTHS).started(X, y), 0.3), X, y, count)
    assert evidence.value == pytest.approx(stats.multivariate_normal(cov=covariance).logpdf(y.repeat(count)))


def test_classification_gradient_matches_finite_differences(rng, monkeypatch):
    monkeypatch.setattr(_propagation, "_TOLERANCE", 1e-16)
    X, count = rng.normal(size=(40, 3)), rng.integers(1, 3, 40).astype(float)
    signs = np.sign(X[:, :2] + rng.normal(size=(40, 2)))
    model, sites = Hyperparameters(Matern(LENGTHS, 2.0).started(X, count)), _propagation.blank_sites(signs)

    def evidence(step):
        return _propagation.classification_evidence(model.moved(step), X, signs, count, sites)

    expected = finite_differences(lambda step: evidence(step).value, 4, step=1e-4)
    np.testing.assert_allclose(evidence(np.zeros(4)).gradient, expected, rtol=1e-4, atol=1e-5)


def test_blocked_factor_matches_the_inverse(rng):
    A = rng.normal(size=(300, 20))
    R = inverse_factor(A @ A.T, 0.5)
    np.testing.assert_allclose(R.T @ R, np.linalg.inv(A @ A.T + 0.5 * np.eye(300)), atol=1e-10)
    np.testing.assert_allclose(whiten(A.T, R), A.T @ R.T, atol=1e-12)


@pytest.mark.parametrize(
    ("kernel", "message"),
    [
        (RBF(-1.0), "length_scale must be positive"),
        (RBF([1.0, 2.0]), "one for each of its 3 columns"),
        (Matern(nu=2), "nu must be one of"),
        (Linear(columns=[3]), "positions from 0 to 2"),
        (RBF() + Periodic(period="weekly"), "period must be positive"),
        (reference.RBF(), "one from likely.kernels"),
    ],
)
def test_bad_kernels_are_named(kernel, message, rng):
    with pytest.raises(InputError, match=message):
        GPRegressor(kernel).fit(rng.normal(size=(10, 3)), rng.normal(size=10))
