import numpy as np
import pytest
from scipy import optimize
from sklearn import decomposition

from likely import FactorAnalysis
from likely.factors._uniqueness import CompleteRows


def simulated(rng, n, d, k):
    return rng.normal(size=(n, k)) @ rng.normal(size=(k, d)) + rng.normal(size=(n, d)) * np.linspace(
        0.5, 1.5, d
    )


@pytest.mark.parametrize("shape", [(300, 10), (30, 60)])
def test_reaches_scikit_learns_maximum(rng, shape):
    X = simulated(rng, *shape, 2)
    ours, theirs = (
        FactorAnalysis(2).fit(X),
        decomposition.FactorAnalysis(2, svd_method="lapack", tol=1e-8).fit(X),
    )
    np.testing.assert_allclose(ours.get_covariance(), theirs.get_covariance(), atol=2e-3)
    np.testing.assert_allclose(np.abs(ours.transform(X)), np.abs(theirs.transform(X)), atol=2e-3)
    assert ours.score(X) == pytest.approx(theirs.score(X), abs=1e-5)
    assert CompleteRows(X).fit(2).log_likelihood == pytest.approx(len(X) * ours.score(X))


@pytest.mark.parametrize("shape", [(50, 6), (6, 12)])
def test_gradient(rng, shape):
    rows, start = CompleteRows(simulated(rng, *shape, 2)), rng.uniform(-2, 0, shape[1])
    numeric = optimize.approx_fprime(start, lambda point: rows._deviance(point, 2)[0])
    np.testing.assert_allclose(rows._deviance(start, 2)[1], numeric, atol=1e-4)


@pytest.mark.parametrize("share", [0, 0.2])
def test_finds_the_factors_in_any_units(rng, share):
    X = simulated(rng, 800, 14, 3)
    X[rng.random(X.shape) < share] = np.nan
    model, rescaled = FactorAnalysis().fit(X), X * 10.0 ** np.linspace(-6, 6, 14) + 5
    assert model.n_components_ == 3
    np.testing.assert_allclose(np.sqrt(model.noise_variance_), np.linspace(0.5, 1.5, 14), atol=0.2)
    np.testing.assert_allclose(FactorAnalysis().fit_transform(rescaled), model.transform(X), atol=1e-3)


@pytest.mark.parametrize("rotation", ["varimax", "quartimax"])
def test_rotation_finds_simple_structure_and_keeps_the_density(rng, rotation):
    blocks = np.kron(np.eye(2), np.ones(4))
    X = rng.normal(size=(2000, 2)) @ [[1, 0.2], [0, 1]] @ blocks + rng.normal(0, 0.5, (2000, 8))
    plain, turned = FactorAnalysis(2).fit(X), FactorAnalysis(2, rotation=rotation).fit(X)
    assert np.abs(plain.components_).min(axis=0).max() > 0.4
    assert np.abs(turned.components_).min(axis=0).max() < 0.2
    assert turned.score(X) == pytest.approx(plain.score(X))
