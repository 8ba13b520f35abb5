"""The numerical cores against slow, dense formulas."""

import numpy as np
import pytest
from scipy import special, stats

from likely.completion._steps import Steps
from likely.completion.imputer._gaussians import Mixtures, alike_rows
from likely.completion.imputer._training import expected_sums, perturbed
from likely.completion.recommender._interactions import Interactions
from likely.completion.recommender._spectrum import find_spectrum
from likely.completion.recommender._variational import Beliefs, Prior, moments_of, sums_over, update
from likely.compute import invert_stack


def positive_definite(rng, count, size):
    roots = rng.normal(size=(count, size, size + 3))
    return roots @ roots.transpose(0, 2, 1) / size


@pytest.mark.parametrize(("count", "size"), [(5, 0), (50, 1), (50, 7), (5, 7), (5, 45)])
def test_stacked_inverse(rng, count, size):
    A = positive_definite(rng, count, size) if size else np.zeros((count, 0, 0))
    inverse, logdet = invert_stack(A.transpose(1, 2, 0).copy())
    np.testing.assert_allclose(
        inverse.transpose(2, 0, 1) @ A, np.broadcast_to(np.eye(size), A.shape), atol=1e-9
    )
    np.testing.assert_allclose(logdet, np.log(np.linalg.det(A)), atol=1e-9)


def conditioned(mixtures, components, row):
    """Each component's share, and its mean and covariance of the whole row, by Schur complements."""
    known, found = ~np.isnan(row), []
    for k in components:
        mean, cov = mixtures.means[k], mixtures.covariances[k]
        gain = cov[:, known] @ np.linalg.inv(cov[np.ix_(known, known)])
        density = (
            stats.multivariate_normal(mean[known], cov[np.ix_(known, known)]).pdf(row[known])
            if known.any()
            else 1
        )
        found.append(
            (mixtures.counts[k] * density, mean + gain @ (row - mean)[known], cov - gain @ cov[known])
        )
    shares, means, covariances = map(np.array, zip(*found, strict=True))
    return shares / shares.sum(), means, covariances


@pytest.fixture
def mixtures(rng):
    return Mixtures(
        np.array([1, 3]), np.array([60.0, 10, 20, 30]), rng.normal(size=(4, 5)), positive_definite(rng, 4, 5)
    )


@pytest.fixture
def gappy(rng):
    Z = np.where(rng.random((40, 5)) < 0.35, np.nan, rng.normal(size=(40, 5)))
    Z[0], Z[1] = np.nan, 0.5
    return Z


def test_moments_of_blanks(mixtures, gappy):
    for number, components in enumerate([[0], [1, 2, 3]]):
        expected = []
        for row in gappy:
            shares, means, covariances = conditioned(mixtures, components, row)
            squares = means**2 + np.diagonal(covariances, axis1=1, axis2=2)
            expected.append(np.array([shares @ means, shares @ squares])[:, np.isnan(row)])
        np.testing.assert_allclose(mixtures.moments(gappy)[:, :, number], np.hstack(expected), atol=1e-9)


def test_expected_sums(mixtures, gappy):
    expected = np.zeros((3, 6, 6))
    for row in gappy:
        for k, (share, mean, cov) in enumerate(zip(*conditioned(mixtures, [1, 2, 3], row), strict=True)):
            expected[k] += (share > 0.02) * share * (np.outer([1, *mean], [1, *mean]) + np.pad(cov, (1, 0)))
    np.testing.assert_allclose(expected_sums(mixtures, alike_rows(gappy, 4))[1:], expected, atol=1e-9)


def test_a_mean_varies_as_its_own_known_rows_imply(rng):
    one = Mixtures(np.array([1]), np.array([1000.0]), np.zeros((1, 2)), np.diag([4.0, 1.0])[None])
    draws = [perturbed(one, np.array([0.1, 1.0]), rng) for _ in range(600)]
    np.testing.assert_allclose(np.std([d.means[0] for d in draws], axis=0), [2 / 10, 1000**-0.5], rtol=0.1)
    np.testing.assert_allclose(
        np.std([d.covariances[0, 0, 0] for d in draws]), 4 * (2 / 100) ** 0.5, rtol=0.1
    )


def test_steps_recover_an_ordered_logit(rng):
    mean, sd, cuts = rng.normal(size=8000), rng.uniform(0.3, 1.5, 8000), np.array([-1.2, 0.3, 0.7])
    levels, y = np.array([1.0, 2, 3, 10]), np.searchsorted(cuts, mean + 0.4 * sd * rng.logistic(size=8000))
    steps = Steps.fit(levels, np.linspace(-1, 1, 4), levels[y], mean, sd)
    truth = np.diff(special.expit((cuts - mean[:, None]) / (0.4 * sd[:, None])), prepend=0, append=1)
    assert np.abs(steps(mean, sd).proba - truth).mean() < 0.005


@pytest.fixture
def rated(rng):
    users, items = np.nonzero(rng.random((30, 12)) < 0.4)
    return users, items, rng.normal(size=len(users)).astype(np.float32)


def test_interactions_keep_the_last_of_a_repeated_pair(rng):
    users, items, values = (
        rng.integers(6, size=90),
        rng.integers(1, 5, size=90),
        rng.random(90).astype(np.float32),
    )
    data = Interactions.of(users, items, values, (8, 6))
    found = zip(np.arange(8).repeat(data.user_counts()), data.items, data.values, strict=True)
    assert {(u, i): r for u, i, r in found} == dict(zip(zip(users, items, strict=True), values, strict=True))
    assert len(data.items) == len(set(zip(users, items, strict=True)))


def test_user_update_is_the_variational_posterior(rng, rated):
    users, items, ratings = rated
    others = Beliefs(*(rng.uniform(0.1, 1, shape).astype(np.float32) for shape in [(12, 4), (12, 4), 12]))
    prior, noise_var = Prior(rng.normal(size=(2, 4)), positive_definite(rng, 1, 4)[0]), 0.7
    features, weights = (
        rng.normal(size=(30, 2)).astype(np.float32),
        rng.uniform(0.5, 2, 30).astype(np.float32),
    )
    data = Interactions.of(users, items, ratings, (30, 12))
    block = data.block(slice(0, 30))
    sums = sums_over(block, moments_of(others.take(block.items)))
    found = update(sums, data.user_counts(), weights, features, prior, noise_var).beliefs
    for user in range(30):
        precision = np.linalg.inv(prior.covariance)
        pull = precision @ (features[user] @ prior.coef)
        for item, rating in zip(items[users == user], ratings[users == user], strict=True):
            mean, variance, weight = others.take(item)
            x, trust = np.r_[mean[:3], 1], weight * weights[user] / noise_var
            precision += trust * (np.outer(x, x) + np.diag(np.r_[variance[:3], 0]))
            pull += trust * x * (rating - mean[3])
        np.testing.assert_allclose(found.means[user], np.linalg.solve(precision, pull), atol=1e-4)
        np.testing.assert_allclose(found.variances[user], np.diag(np.linalg.inv(precision)), atol=1e-4)


def test_spectrum(rng, rated):
    users, items, _ = rated
    dense = np.zeros((30, 12))
    dense[users, items] = 1
    dense /= np.cbrt(np.outer(dense.sum(axis=1).clip(1), dense.sum(axis=0)))
    values, vectors = find_spectrum(Interactions.of(users, items, None, (30, 12)), 4, rng)
    np.testing.assert_allclose((vectors * values) @ vectors.T, dense.T @ dense, atol=1e-5)
