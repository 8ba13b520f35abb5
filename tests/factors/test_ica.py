import numpy as np
import pytest
from scipy import signal, stats
from sklearn.decomposition import FastICA

from likely import ICA


def matches(found, sources):
    """Each source's correlation with the found one that is most like it."""
    k = sources.shape[1]
    return np.abs(np.corrcoef(sources.T, found.T)[:k, k:]).max(axis=1)


@pytest.mark.parametrize("seed", range(5))
def test_separates_three_signals(seed):
    rng, time = np.random.default_rng(seed), np.linspace(0, 80, 4000)
    sources = np.column_stack([np.sin(2 * time), signal.square(3.3 * time), rng.laplace(size=4000)])
    X = sources @ rng.normal(size=(3, 3))
    model = ICA(random_state=seed).fit(X)
    assert model.converged_
    assert matches(model.transform(X), sources).min() > 0.99
    np.testing.assert_allclose(np.cov(model.transform(X).T, bias=True), np.eye(3), atol=1e-9)


def test_has_fasticas_fixed_point(rng):
    X = np.column_stack([rng.laplace(size=(10_000, 3)), rng.random((10_000, 3))]) @ rng.normal(size=(6, 6))
    theirs = FastICA(tol=1e-9, random_state=0).fit_transform(X)
    assert matches(ICA().fit_transform(X), theirs).min() > 0.99999


def test_gaussian_noise_is_dropped_but_sources_of_equal_strength_are_kept(rng):
    sources = rng.laplace(size=(3000, 5))
    assert (
        ICA().fit(sources[:, :3] @ rng.normal(size=(3, 10)) + rng.normal(0, 0.1, (3000, 10))).n_components_
        == 3
    )
    assert (
        matches(ICA().fit_transform(sources @ stats.ortho_group.rvs(5, random_state=0)), sources).min() > 0.99
    )


def test_density_is_near_the_true_one(rng):
    sources = np.column_stack([rng.laplace(size=20_000), stats.gennorm.rvs(4, size=20_000, random_state=0)])
    mixing = np.array([[3, 1], [0.5, 2]])
    truth = stats.laplace.logpdf(sources[:, 0]) + stats.gennorm.logpdf(sources[:, 1], 4) - np.log(5.5)
    model = ICA().fit(sources @ mixing)
    np.testing.assert_allclose(model.shapes_, [1, 4], rtol=0.1)
    assert model.score(sources @ mixing) == pytest.approx(truth.mean(), abs=0.003)
    np.testing.assert_allclose(ICA().fit(model.sample(20_000, 0)).shapes_, [1, 4], rtol=0.15)


def test_density_with_dropped_directions_integrates_to_one(rng):
    model = ICA(1).fit(np.outer(rng.laplace(size=500), [1, 0.5]) + rng.normal(0, 0.3, (500, 2)))
    grid = np.stack(np.meshgrid(*[np.arange(-15, 15, 0.1)] * 2), axis=-1).reshape(-1, 2)
    assert np.exp(model.score_samples(grid)).sum() * 0.01 == pytest.approx(1, abs=0.002)
