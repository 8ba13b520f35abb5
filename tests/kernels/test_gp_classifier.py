import numpy as np
import pytest
from scipy import special
from sklearn.datasets import make_blobs
from sklearn.gaussian_process import kernels as reference

from likely.distributions import log_loss
from likely.kernels import RBF, GPClassifier


@pytest.mark.parametrize("n_inducing", [None, 7])
def test_probabilities_are_posterior_averages(n_inducing, rng):
    X, y = np.linspace(-2, 2, 8)[:, None], np.array([0, 0, 0, 1, 0, 1, 1, 1])
    Q = np.array([[-3.0], [-1.0], [0.1], [1.5], [9.0]])
    covariance = (4.0 * reference.RBF(1.5) + 1.0)(np.vstack([X, Q]))
    f = rng.multivariate_normal(np.zeros(13), covariance, 300_000, method="eigh")
    likelihood = special.ndtr((2 * y - 1) * f[:, :8]).prod(axis=1)
    expected = np.average(special.ndtr(f[:, 8:]), axis=0, weights=likelihood)
    model = GPClassifier(RBF(1.5, 4.0), optimize=False, n_inducing=n_inducing).fit(X, y)
    np.testing.assert_allclose(model.predict_proba(Q)[:, 1], expected, atol=0.012)


@pytest.mark.parametrize("n_inducing", [None, 30])
def test_known_probabilities_are_recovered(n_inducing, rng):
    X = rng.uniform(-3, 3, (500, 2))
    truth = special.ndtr(1.5 * np.sin(X[:, 0]))
    model = GPClassifier(n_inducing=n_inducing, search_rows=250).fit(X, rng.random(500) < truth)
    assert model.inference_ == ("exact" if n_inducing is None else "inducing")
    assert np.abs(model.predict_proba(X)[:, 1] - truth).mean() < 0.05


@pytest.mark.parametrize("n_inducing", [None, 25])
def test_several_classes_come_near_the_bayes_loss(n_inducing):
    centres = np.array([[0, 0], [2.5, 0], [0, 2.5], [2.5, 2.5]])
    X, y = make_blobs(2200, centers=centres, random_state=0)
    log_p = special.log_softmax(-((X[200:, None] - centres) ** 2).sum(axis=2) / 2, axis=1)
    dist = GPClassifier(n_inducing=n_inducing).fit(X[:200], y[:200]).predict_dist(X[200:])
    assert log_loss(dist, y[200:]) < -log_p[np.arange(2000), y[200:]].mean() + 0.05
