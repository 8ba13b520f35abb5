import re

import numpy as np
import pandas as pd
import pytest
from scipy.interpolate import CubicSpline
from sklearn import config_context
from sklearn.base import clone
from sklearn.cluster import kmeans_plusplus
from sklearn.linear_model import RidgeCV
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import PolynomialFeatures
from sklearn.utils.estimator_checks import parametrize_with_checks

from likely.errors import InputError
from likely.linear import LinearRegressor, Polynomial, RadialBasis, Splines
from likely.linear._basis_radial import _seeds

CONDITIONED = [Polynomial(3, standardize=True), Splines(), RadialBasis(n_centers=15)]
each_basis = pytest.mark.parametrize("basis", CONDITIONED, ids=lambda basis: type(basis).__name__)


@pytest.fixture
def X(rng):
    return np.c_[rng.normal(size=200), rng.integers(2, size=200), rng.lognormal(size=200)]


@parametrize_with_checks([Polynomial(), *CONDITIONED])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@each_basis
def test_weights_are_copies_of_rows(basis, X, rng):
    copies = rng.integers(4, size=len(X))
    X[np.argmin(copies)] = 1e6
    weighted = clone(basis).fit(X, sample_weight=copies)
    repeated = clone(basis).fit(rng.permutation(X.repeat(copies, axis=0)))
    np.testing.assert_allclose(
        weighted.transform(X[copies > 0]), repeated.transform(X[copies > 0]), atol=1e-8
    )


@each_basis
def test_float32_stays_float32_and_accurate(basis, X):
    fitted = clone(basis).fit(X)
    single = fitted.transform(X.astype(np.float32))
    assert single.dtype == np.float32
    np.testing.assert_allclose(single, fitted.transform(X), atol=1e-4)


@each_basis
def test_saving_and_column_order_change_nothing(basis, X, reloaded):
    frame = pd.DataFrame(X, columns=["a", "b", "c"])
    fitted = clone(basis).fit(frame)
    expected, loaded = fitted.transform(frame), reloaded(fitted)
    np.testing.assert_allclose(loaded.transform(frame[["c", "a", "b"]]), expected, atol=1e-12)
    assert len(set(loaded.get_feature_names_out())) == expected.shape[1]


@each_basis
@pytest.mark.parametrize("rows", [[[1.0, 2.0]], [[5.0, 0.0], [5.0, 1e-300], [5.0, 2e-300], [5.0, 1.0]]])
def test_degenerate_input_gives_finite_columns(basis, rows):
    assert np.isfinite(clone(basis).fit(rows).transform([[0.0, 7.0], *rows])).all()


@pytest.mark.parametrize(
    ("basis", "message"),
    [
        (Polynomial(6), "limit is 20,000"),
        (Splines(100), "limit is 20,000"),
        (Polynomial(2.5), "degree must be"),
        (Splines(2), "n_knots must be"),
        (RadialBasis(-1), "bandwidth must be"),
        (RadialBasis(n_centers=10**6), "n_centers must be"),
    ],
)
def test_refusals(basis, message, rng):
    with pytest.raises(InputError, match=message):
        basis.fit(rng.normal(size=(120, 300)))


def test_candidates(X):
    assert list(Polynomial().candidates(X[:, :1])[1]) == list(range(1, 11))
    assert list(Polynomial().candidates(X[:6, :1].repeat(9, axis=0))[1]) == [1, 2, 3, 4]
    assert list(Splines().candidates(X)[1]) == [6, 12, 24]
    assert len(RadialBasis().candidates(X)[1]) == 5
    for basis, value in [(Polynomial(4), 4), (Splines(7), 7), (RadialBasis(0.5), 0.5)]:
        name, bases = basis.candidates(X)
        assert list(bases) == [value]
        assert getattr(bases[value].fit(X), f"{name}_") == value
    assert Polynomial(4).candidates(X)[1][4].standardize


def test_polynomial_alone_is_scikit_learns(X):
    ours, theirs = Polynomial(4).fit(X), PolynomialFeatures(4, include_bias=False).fit(X)
    np.testing.assert_allclose(ours.transform(X), theirs.transform(X))
    np.testing.assert_array_equal(ours.powers_, theirs.powers_)
    assert list(ours.get_feature_names_out()) == list(theirs.get_feature_names_out())


def test_to_raw_gives_the_same_function_of_raw_monomials(X):
    basis = Polynomial(3, standardize=True).fit(X)
    assert basis.powers_[:, 1].max() == 1
    raw = np.c_[np.ones(len(X)), np.prod(X[:, None] ** basis.powers_, axis=2)]
    np.testing.assert_allclose(raw @ basis.to_raw(), np.c_[np.ones(len(X)), basis.transform(X)], atol=1e-10)


def test_polynomial_recovers_filips_certified_coefficients(data_dir):
    header, _, rows = (data_dir / "nist_strd/Filip.dat").read_text().rpartition("Data:")
    certified = [float(value) for value in re.findall(r"^ *B\d+ +(\S+)", header, re.MULTILINE)]
    y, x = np.loadtxt(rows.splitlines()[1:]).T
    basis = Polynomial(10, standardize=True).fit(x[:, None])
    coef = np.linalg.lstsq(np.c_[np.ones(len(x)), basis.transform(x[:, None])], y)[0]
    np.testing.assert_allclose(basis.to_raw() @ coef, certified, rtol=1e-9)


def test_splines_are_natural_cubic_splines_that_go_on_straight(X):
    basis = Splines(8).fit(X[:, 2:])
    knots = basis.knots_[0]
    at_knots = basis.transform(knots[:, None])
    assert np.linalg.matrix_rank(np.c_[np.ones(8), at_knots]) == 8
    oracle = CubicSpline(knots, at_knots, bc_type="natural")
    np.testing.assert_allclose(basis.transform(X[:, 2:]), oracle(X[:, 2]), atol=1e-9)
    for end, step in [(knots[0], -3), (knots[-1], 40)]:
        np.testing.assert_allclose(basis.transform([[end + step]])[0], oracle(end) + step * oracle(end, 1))


def test_splines_pass_other_columns_through(X):
    basis = Splines(5).fit(X)
    assert basis.n_features_out_ == 9
    np.testing.assert_array_equal(basis.transform(X)[:, 4], X[:, 1])


def test_ridge_on_many_knots_stays_smooth(rng):
    x, grid = rng.uniform(size=(150, 1)), np.linspace(0.02, 0.98, 200)[:, None]
    y = np.sin(5 * x[:, 0]) + rng.normal(0, 0.3, 150)
    basis = Splines(60).fit(x)
    ridge = RidgeCV(np.logspace(-4, 4, 30)).fit(basis.transform(x), y)
    # Without a smoothness penalty, 60 coefficients would leave an error of 0.3 * sqrt(60 / 150) = 0.19.
    assert np.sqrt(np.mean((ridge.predict(basis.transform(grid)) - np.sin(5 * grid[:, 0])) ** 2)) < 0.09


def test_radial_basis_is_the_gaussian_kernel_at_its_centres(X):
    basis = RadialBasis(n_centers=20).fit(X)
    z, centers = ((rows - X.mean(axis=0)) / X.std(axis=0) for rows in (X, basis.centers_))
    np.testing.assert_allclose(basis.transform(X), rbf_kernel(z, centers, gamma=1 / 3), atol=1e-12)
    reordered = RadialBasis(n_centers=20).fit_transform(X[::-1, ::-1])[::-1]
    np.testing.assert_allclose(reordered, basis.transform(X), atol=1e-12)


@pytest.mark.parametrize("basis", [Polynomial(), Splines(), RadialBasis()], ids=repr)
def test_a_linear_model_fits_a_curve_through_each_basis(basis, rng):
    x, grid = rng.uniform(size=(200, 1)), np.linspace(0.05, 0.95, 50)[:, None]
    with config_context(transform_output="pandas"):
        model = LinearRegressor(basis=basis).fit(x, np.sin(6 * x[:, 0]) + rng.normal(0, 0.1, 200))
        np.testing.assert_allclose(model.predict(grid), np.sin(6 * grid[:, 0]), atol=0.08)


def test_centres_are_those_of_scikit_learns_seeding(rng):
    z, counts = rng.normal(size=(300, 4)), rng.integers(1, 4, 300).astype(float)
    expected = kmeans_plusplus(z, 25, sample_weight=counts, random_state=3)[1]
    assert _seeds(z, counts, 25, np.random.RandomState(3)) == expected.tolist()
