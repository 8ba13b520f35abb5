"""The likelihoods' derivatives, leave-one-out, and the agreement of the solver's routes."""

import numpy as np
import pytest
from scipy import sparse, special, stats
from scipy.optimize import approx_fprime

from likely.linear import _design, _fitting, _l1_solver
from likely.linear._curvature import FullCurvature
from likely.linear._design import chunks_of
from likely.linear._fitting import Training, fit_design, make_design
from likely.linear._likelihoods import Bernoulli, Counts, Cumulative, Gaussian, Softmax
from likely.linear._problem import Problem
from likely.linear._results import Penalty
from likely.linear._scaling import column_scaling

LIKELIHOODS = {
    "gaussian": (Gaussian(), lambda eta, rng: eta + rng.normal(size=len(eta))),
    "bernoulli": (Bernoulli(), lambda eta, rng: (eta > rng.logistic(size=len(eta))).astype(int)),
    "poisson": (Counts(), lambda eta, rng: rng.poisson(np.exp(eta / 2)).astype(float)),
    "negative binomial": (Counts(2.5), lambda eta, rng: rng.poisson(np.exp(eta / 2)).astype(float)),
    "softmax": (
        Softmax(3),
        lambda eta, rng: np.argmax(np.c_[eta, -eta, 0 * eta] + rng.gumbel(size=(len(eta), 3)), 1),
    ),
    "cumulative": (
        Cumulative(4),
        lambda eta, rng: np.digitize(eta + rng.logistic(size=len(eta)), [-1, 0, 1.5]),
    ),
}
each_likelihood = pytest.mark.parametrize("name", LIKELIHOODS)


def simulated(name, rng, n=80, d=5):
    X = rng.normal(size=(n, d)) * (rng.random((n, d)) < 0.6)
    likelihood, draw = LIKELIHOODS[name]
    return X, draw(X[:, 0] - X[:, 1], rng), likelihood


def design_of(X, y, likelihood, penalty, weight=None):
    weight = np.ones(len(y)) if weight is None else weight
    data = Training(X, weight, column_scaling(chunks_of(X, weight), False))
    return make_design(data, y, None, likelihood.n_outputs, penalty)


def fitted(X, y, likelihood, penalty):
    return fit_design(design_of(X, y, likelihood, penalty), likelihood, penalty).fit


@each_likelihood
@pytest.mark.parametrize("container", [np.array, sparse.csr_array])
def test_derivatives_match_finite_differences(name, container, rng):
    X, y, likelihood = simulated(name, rng)
    problem = Problem(
        design_of(container(X), y, likelihood, Penalty(1.0, 0), rng.uniform(1, 3, 80)), likelihood
    )
    theta = problem.start() + 0.1 * rng.normal(size=problem.n_parameters)
    gradient = approx_fprime(theta, lambda at: problem.evaluate(at).value, 1e-7)
    hessian = approx_fprime(theta, lambda at: problem.evaluate(at).gradient, 1e-7)
    np.testing.assert_allclose(problem.evaluate(theta).gradient, gradient, atol=1e-3)
    np.testing.assert_allclose(FullCurvature(problem, theta, 1.0).H, hessian, atol=1e-3)


@pytest.mark.parametrize("size", [0.3, 40.0, np.inf])
def test_count_losses_are_log_probabilities(size):
    y, mu, likelihood = np.array([0.0, 1, 7, 300]), np.array([0.2, 3, 7, 250]), Counts(size)
    loss = likelihood.terms(np.log(mu)[None], np.zeros(1), y).loss + likelihood.saturated_loss(y)
    oracle = stats.poisson(mu) if np.isinf(size) else stats.nbinom(size, size / (size + mu))
    np.testing.assert_allclose(loss, -oracle.logpmf(y))


@each_likelihood
def test_approximate_leave_one_out_matches_refitting(name, rng):
    X, y, likelihood = simulated(name, rng, n=60)
    penalty, total = Penalty(1.0, 0), 0.0
    for row in range(len(y)):
        fit = fitted(np.delete(X, row, 0), np.delete(y, row), likelihood, penalty)
        total += likelihood.terms(fit.predictor(X[[row]]).T, fit.intercept, y[[row]]).loss[0]
    fit = fitted(X, y, likelihood, penalty)
    in_sample = likelihood.nats(likelihood.terms(fit.predictor(X).T, fit.intercept, y).loss.sum(), 60)
    optimism = likelihood.nats(total, 60) - in_sample
    # It is exact for squared error. It holds the gaps between ordinal cuts fixed, which hides two parameters.
    tolerance = {"gaussian": 1e-8, "cumulative": 0.35}.get(name, 0.1)
    assert fit.held_out_loss - in_sample == pytest.approx(optimism, rel=tolerance)


@each_likelihood
@pytest.mark.parametrize("l1_ratio", [0, 0.5, 1])
@pytest.mark.parametrize("shape", [(200, 12), (40, 90)])
def test_every_route_finds_the_same_minimum(name, l1_ratio, shape, rng, monkeypatch):
    X, y, likelihood = simulated(name, rng, *shape)
    penalty = Penalty(2.0, l1_ratio)
    usual = fitted(X, y, likelihood, penalty)
    monkeypatch.setattr(_design, "_CHUNK_CELLS", 700)
    others = [fitted(sparse.csr_array(X), y, likelihood, penalty)]
    monkeypatch.setattr(_fitting, "full_hessian_pays", lambda *shape: False)
    monkeypatch.setattr(_l1_solver, "proximal_newton_pays", lambda *shape: False)
    others += [fitted(rows, y, likelihood, penalty) for rows in (X, sparse.csr_array(X))]
    for other in others:
        assert other.converged
        np.testing.assert_allclose(other.coef, usual.coef, atol=2e-4)


@each_likelihood
@pytest.mark.parametrize("l1_ratio", [0.5, 1])
def test_l1_fits_meet_the_optimality_conditions(name, l1_ratio, rng):
    X, y, likelihood = simulated(name, rng, 60, 150)
    fit = fitted(X, y, likelihood, Penalty(3.0, l1_ratio))
    slope = likelihood.terms(fit.predictor(X).T, fit.intercept, y).slope
    gradient, used = slope @ X + 3 * (1 - l1_ratio) * fit.coef, fit.coef != 0
    assert 0 < used.sum() < used.size / 2
    np.testing.assert_allclose(gradient[used], -3 * l1_ratio * np.sign(fit.coef[used]), atol=1e-4)
    assert np.abs(gradient[~used]).max() <= 3 * l1_ratio + 1e-4


@pytest.mark.parametrize("name", ["gaussian", "bernoulli", "softmax"])
@pytest.mark.parametrize("container", [np.array, sparse.csr_array])
def test_mean_field_scores_are_near_the_exact_ones(name, container, rng, monkeypatch):
    X, y, likelihood = simulated(name, rng, 300, 100)
    exact = fitted(X, y, likelihood, Penalty(10.0, 0))
    monkeypatch.setattr(_fitting, "full_hessian_pays", lambda *shape: False)
    rough = fitted(container(X), y, likelihood, Penalty(10.0, 0))
    assert exact.log_evidence is not None and rough.log_evidence is None
    assert rough.held_out_loss == pytest.approx(exact.held_out_loss, rel=0.06)


def test_laplace_evidence_matches_integration(rng):
    x = rng.normal(size=(200, 1))
    y = (x[:, 0] > rng.logistic(size=200)).astype(int)
    intercept, slope = np.meshgrid(np.linspace(-1.5, 1.5, 61), np.linspace(-1, 3, 81))
    log_likelihood = special.log_expit((intercept[..., None] + slope[..., None] * x[:, 0]) * (2 * y - 1)).sum(
        -1
    )
    integrals = [special.logsumexp(log_likelihood + stats.norm(0, a**-0.5).logpdf(slope)) for a in (0.1, 20)]
    ours = [fitted(x, y, Bernoulli(), Penalty(a, 0)).log_evidence for a in (0.1, 20.0)]
    assert np.diff(ours) == pytest.approx(np.diff(integrals), abs=0.03)


def test_scaling_is_the_standard_deviation_but_spares_rare_values(rng):
    X = np.c_[rng.normal(5, 3, 1000), np.arange(1000) < 10, np.arange(1000) >= 10, np.full(1000, 0.1)]
    for rows in (X, sparse.csr_array(X)):
        factor = column_scaling(chunks_of(rows, np.ones(1000)), True).factor
        np.testing.assert_allclose(factor, [1 / X[:, 0].std(), np.sqrt(2 / 0.99), np.sqrt(2 / 0.99), 0])
