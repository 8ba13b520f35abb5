import numpy as np
import pytest
from scipy import optimize, special, stats

from likely import InputError, KernelDensity


def log_kernels(X, queries, bandwidth):
    return stats.norm(X, bandwidth).logpdf(queries[:, None]).sum(axis=2)


def test_the_density_is_the_weighted_mean_of_kernels(rng, reloaded):
    X, queries, weight = (
        rng.normal(size=(50, 2)) + 1e6,
        rng.normal(size=(9, 2)) * 5 + 1e6,
        rng.integers(4, size=50),
    )
    model = KernelDensity([0.3, 2]).fit(X, sample_weight=weight)
    expected = special.logsumexp(log_kernels(X, queries, [0.3, 2]), b=weight / weight.sum(), axis=1)
    np.testing.assert_allclose(model.score_samples(queries), expected, rtol=1e-8)
    np.testing.assert_array_equal(reloaded(model).score_samples(queries), model.score_samples(queries))


def test_bandwidths_maximise_the_leave_one_out_likelihood(rng):
    X = rng.normal(size=(150, 2)) + np.outer(np.arange(150) % 2, [12, 0])

    def loss(log_bandwidth):
        terms = np.where(np.eye(150), -np.inf, log_kernels(X, X, np.exp(log_bandwidth)))
        return np.log(149) - special.logsumexp(terms, axis=1).mean()

    model = KernelDensity().fit(X)
    assert loss(np.log(model.bandwidth_)) < optimize.minimize(loss, [0, 0]).fun + 0.005
    curve = model.selection_
    assert curve.scores.max() == pytest.approx(-loss(np.log(curve.chosen * X.std(axis=0))), abs=1e-4)


def test_ties_and_constant_columns_do_not_shrink_it_to_nothing(rng):
    X = rng.normal(size=(100, 1))
    assert KernelDensity().fit(X.repeat(3, axis=0)).bandwidth_ == pytest.approx(
        KernelDensity().fit(X).bandwidth_
    )
    coarse = np.column_stack([X, rng.integers(3, size=100), np.ones(100)])
    model = KernelDensity().fit(coarse)
    assert model.bandwidth_[1] > 0.39
    assert np.isfinite(model.score_samples(coarse)).all()


@pytest.mark.parametrize("unit", [1e-200, 1e250])
def test_units_change_nothing(rng, unit):
    X = rng.normal(size=(60, 2))
    expected = KernelDensity().fit(X).score(X) - 2 * np.log(unit)
    assert KernelDensity().fit(X * unit).score(X * unit) == pytest.approx(expected, abs=1e-4)


def test_samples_have_the_variance_of_the_rows_plus_the_kernel(rng):
    X = rng.normal(size=(200, 1))
    assert KernelDensity(2.0).fit(X).sample(20_000, random_state=0).var() == pytest.approx(
        X.var() + 4, rel=0.04
    )


@pytest.mark.parametrize("bandwidth", [0, "scott", [1, 2], np.nan])
def test_a_bad_bandwidth_is_refused(bandwidth):
    with pytest.raises(InputError, match="bandwidth must be"):
        KernelDensity(bandwidth).fit([[1.0], [2.0]])
