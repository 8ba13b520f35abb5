"""The E step, the M step and the evidence against slow formulas."""

from itertools import pairwise

import numpy as np
import pytest
from scipy import special, stats

from likely.mixtures._blocks import Block
from likely.mixtures._components import Components, Estimate, Space, _levels, maximise
from likely.mixtures._covariance import SHAPES, _wishart_occam
from likely.mixtures._em import Problem
from likely.mixtures._encoding import find_encoding


@pytest.fixture
def gapped(rng):
    X = rng.normal(size=(60, 4)) @ rng.normal(size=(4, 4)) + 4 * rng.integers(2, size=(60, 1))
    X[rng.random(X.shape) < 0.3] = np.nan
    X[0] = np.nan
    return X


def two_components(rng, products):
    roots = rng.normal(size=(2, 4, 4))
    covariances = roots @ roots.transpose(0, 2, 1) + np.eye(4) if products else rng.uniform(0.5, 2, (2, 4))
    return Components(np.array([0.3, 0.7]), rng.normal(size=(2, 4)), covariances, np.zeros((2, 0)))


@pytest.mark.parametrize("products", [True, False])
def test_blanks_are_integrated_out_exactly(gapped, rng, products):
    space = Space(find_encoding(gapped, np.ones(60), []), products)
    components, resp = two_components(rng, products), rng.random((2, 60))
    rows, natural = Block(space, gapped).expanded(), space.natural(components)
    log_joint, sums = rows.log_joint(natural, rows.fill(natural)), rows.sums(resp, rows.fill(natural))
    for k, (weight, mean, covariance, _) in enumerate(zip(*components, strict=True)):
        covariance, expected = covariance if products else np.diag(covariance), 0
        for i, x in enumerate(space.encoding.numbers(gapped)):
            known = ~np.isnan(x)
            own = covariance[np.ix_(known, known)]
            density = stats.multivariate_normal(mean[known], own).logpdf(x[known]) if known.any() else 0
            assert log_joint[k, i] == pytest.approx(np.log(weight) + density)
            gain = covariance[:, known] @ np.linalg.inv(own)
            filled = mean + gain @ (x - mean)[known]
            second = np.outer(filled, filled) + covariance - gain @ covariance[known]
            second = second[np.triu_indices(4)] if products else second.diagonal()
            expected = expected + resp[k, i] * np.r_[1, filled, second]
        np.testing.assert_allclose(sums[k], expected, atol=1e-9)


@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_em_climbs(rng, shape):
    X = rng.normal(size=(600, 4)) @ rng.normal(size=(4, 4)) + 4 * rng.integers(2, size=(600, 1))
    X[rng.random(X.shape) < 0.2] = np.nan
    space = Space(find_encoding(X, np.ones(600), []), True)
    problem, rows = Problem(space, [Block(space, X)], [shape]), Block(space, X).expanded()
    sums = rows.sums(rng.dirichlet([1, 1], 600).T, rows.fill(space.natural(two_components(rng, True))))
    climbed = []
    for _ in range(8):
        (fit,) = problem.expect([maximise(space, sums, [shape])])
        sums, climbed = fit.sums, [*climbed, fit.log_evidence]
    # The prior follows the fit, which can cost a fraction of a nat at the top.
    assert all(after > before - 0.5 for before, after in pairwise(climbed))
    assert climbed[-1] > climbed[0] + 10


@pytest.mark.parametrize("products", [True, False])
def test_a_promised_likelihood_is_a_lower_bound_that_rises(gapped, rng, products):
    space, shapes = Space(find_encoding(gapped, np.ones(60), []), products), [SHAPES[3]]
    problem, components = Problem(space, [Block(space, gapped)], shapes), two_components(rng, products)
    start = Estimate(components, space.natural(components), shapes[0], 0.0)
    (fit,) = problem.expect([start])
    promised = fit.promised(space, shapes)
    again, reached = problem.expect([start, promised.estimate])
    np.testing.assert_allclose(again.sums, fit.sums, atol=1e-9)
    assert fit.log_likelihood + 10 < promised.log_likelihood < reached.log_likelihood


def test_the_occam_factor_of_a_covariance_is_prior_over_posterior(rng):
    roots, dof, strength = rng.normal(size=(2, 3, 9)), 8.0, 4.0
    prior, scatter = roots @ roots.transpose(0, 2, 1)
    estimate = (prior + scatter) / (dof + strength)
    expected = stats.invwishart(strength + 4, prior).logpdf(estimate)
    expected -= stats.invwishart(strength + 4 + dof, prior + scatter).logpdf(estimate)
    fit = (
        np.linalg.slogdet(prior)[1],
        np.linalg.slogdet(estimate)[1],
        np.trace(np.linalg.solve(estimate, prior)),
    )
    assert _wishart_occam(*fit, np.array([dof]), strength, size=3, n_blocks=1) == pytest.approx(expected)


def test_the_evidence_of_a_category_is_the_dirichlet_multinomial():
    counts = np.array([5, 2, 9])
    encoding = find_encoding(np.arange(3.0).repeat(counts)[:, None], np.ones(16), [0])
    proba, occam = _levels(encoding, counts[None].astype(float))
    orders = special.gammaln(17) - special.gammaln(counts + 1).sum()
    expected = stats.dirichlet_multinomial(1.5 * encoding.base_rates, 16).logpmf(counts) - orders
    assert counts @ np.log(proba[0]) + occam == pytest.approx(expected)
