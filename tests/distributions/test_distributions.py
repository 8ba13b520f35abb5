"""One suite over every distribution of numbers, against SciPy and numerical integration."""

import numpy as np
import pytest
from scipy import integrate, stats

from likely import InputError
from likely.distributions import (
    Categorical,
    Joint,
    MixtureDistribution,
    NegativeBinomial,
    Normal,
    Poisson,
    Quantiles,
    Rounded,
    StudentT,
)

LOC, SCALE, MU = np.array([-2.0, 0.5, 30.0]), np.array([0.5, 2.0, 7.0]), np.array([0.2, 4.0, 60.0])
LEVELS = np.array([0.02, 0.2, 0.5, 0.9, 0.97])
KNOTS = Quantiles(LEVELS, LOC[:, None] + SCALE[:, None] * np.array([-2, -0.5, 0, 2, 5]))
WITH_ORACLE = {
    "normal": (Normal(LOC, SCALE), stats.norm(LOC, SCALE)),
    "student": (StudentT([3, 6, 40], LOC, SCALE), stats.t([3, 6, 40], LOC, SCALE)),
    "poisson": (Poisson(MU), stats.poisson(MU)),
    "negative binomial": (NegativeBinomial(MU, 1.7), stats.nbinom(1.7, 1.7 / (1.7 + MU))),
}
ALL = {name: dist for name, (dist, _) in WITH_ORACLE.items()} | {
    "quantiles": KNOTS,
    "mixture": MixtureDistribution([Normal(LOC, SCALE), StudentT(7, LOC + 4, SCALE / 2)], [0.3, 0.7]),
    "count mixture": MixtureDistribution(
        [Poisson(MU), NegativeBinomial(2 * MU, 5)], [[1, 0], [1, 1], [1, 3]]
    ),
    "rounded": Rounded(Normal(LOC + 2, SCALE)),
}
each = pytest.mark.parametrize("dist", ALL.values(), ids=ALL)


def on_a_grid(dist):
    """Outcomes, and the mass that `logpdf` gives each, for one row."""
    low, high = dist.quantile([1e-9, 1 - 1e-9])[0]
    if dist.discrete:
        y = np.arange(0, high + 1)
        return y, np.exp(dist.logpdf(y[:, None]))[:, 0]
    reach = np.arcsinh(np.array([low, high]) - dist.median())
    y = dist.median() + np.sinh(np.linspace(*reach, 60_001))
    return y, np.exp(dist.logpdf(y[:, None]))[:, 0] * np.gradient(y)


@pytest.mark.parametrize(("dist", "oracle"), WITH_ORACLE.values(), ids=WITH_ORACLE)
def test_agrees_with_scipy(dist, oracle):
    y = np.array([0.0, 3.0, 41.0])
    np.testing.assert_allclose(dist.mean(), oracle.mean())
    np.testing.assert_allclose(dist.std(), oracle.std())
    np.testing.assert_allclose(dist.cdf(y), oracle.cdf(y))
    np.testing.assert_allclose(dist.logpdf(y), oracle.logpmf(y) if dist.discrete else oracle.logpdf(y))
    np.testing.assert_allclose(dist.quantile(LEVELS), oracle.ppf(LEVELS[:, None]).T)
    np.testing.assert_allclose(dist.interval(0.9), oracle.interval(0.9))


@each
@pytest.mark.parametrize("row", range(3))
def test_every_summary_follows_from_the_density(dist, row):
    one = dist[row]
    y, mass = on_a_grid(one)
    mean, sd = mass @ y, one.std()[0]
    assert mass.sum() == pytest.approx(1, abs=5e-4)
    assert one.mean()[0] == pytest.approx(mean, abs=3e-3 * sd)
    assert sd == pytest.approx(np.sqrt(mass @ (y - mean) ** 2), rel=3e-3)
    assert one.logpdf(one.mode())[0] >= one.logpdf(y[:, None]).max() - 0.01
    for seen in np.round(mean + sd * np.array([-0.1, 1, 8])):
        assert one.cdf(seen)[0] == pytest.approx(mass[y <= seen].sum(), abs=1e-3)
        assert one.shortfall(seen)[0] == pytest.approx(mass @ np.maximum(seen - y, 0), abs=5e-3 * sd)
        below = np.cumsum(mass) / mass.sum()
        crps = mass @ np.abs(y - seen) / mass.sum() - np.sum((below * (1 - below))[:-1] * np.diff(y))
        assert one.crps(seen)[0] == pytest.approx(crps, rel=3e-3, abs=1e-6)


@each
def test_quantiles_invert_the_cdf_and_samples_follow_it(dist):
    quantiles = dist.quantile(LEVELS)
    assert np.all(np.diff(quantiles, axis=1) >= 0)
    assert np.all(dist.cdf(quantiles.T) >= LEVELS[:, None] - 1e-9)
    assert np.all(dist.cdf(quantiles.T - (1 if dist.discrete else 1e-6)) < LEVELS[:, None])
    draws = dist.sample(4000, random_state=0)
    assert np.array_equal(draws, dist.sample(4000, random_state=0))
    np.testing.assert_allclose(np.mean(draws <= dist.median(), axis=0), dist.cdf(dist.median()), atol=0.03)


@each
def test_rows_can_be_taken(dist):
    assert len(dist) == 3
    assert len(dist[:0].mean()) == 0
    for rows in (slice(1, None), [2, 0], np.array([True, False, True])):
        np.testing.assert_allclose(dist[rows].mean(), dist.mean()[rows])
    assert dist.quantile(0.5).shape == (3,)
    with pytest.raises(InputError, match="between 0 and 1"):
        dist.interval(90)


def test_normal_crps_by_its_definition():
    expected = sum(
        integrate.quad(lambda x, step=step: (stats.norm.cdf(x, 1, 2) - step) ** 2, *limits)[0]
        for step, limits in [(0, (-np.inf, 2.5)), (1, (2.5, np.inf))]
    )
    assert Normal(1, 2).crps(2.5)[0] == pytest.approx(expected)


def test_a_negative_binomial_of_huge_size_is_poisson():
    y = np.array([0, 6, 50])
    np.testing.assert_allclose(NegativeBinomial(MU, np.inf).crps(y), Poisson(MU).crps(y), rtol=1e-4)


def test_crossed_quantiles_are_sorted_and_equal_ones_are_a_point_mass():
    dist = Quantiles([0.1, 0.4, 0.7, 0.9], [[0, 0, 5, 3]])
    assert dist.quantile([0.001, 0.4, 0.7, 0.9]).tolist() == [[0, 0, 3, 5]]
    assert np.exp(dist.logpdf(0)) == pytest.approx(0.4)
    assert dist.cdf(-1e-9) == 0


@pytest.mark.parametrize("dist", [Normal(7, 0), Quantiles([0.1, 0.9], [[7, 7]])])
def test_a_constant_is_a_valid_distribution(dist):
    assert np.array(dist.interval(0.9)).ravel().tolist() == [7, 7]
    assert dist.crps(9)[0] == pytest.approx(2)
    assert np.isfinite(dist.logpdf(7)).all()


def test_classes():
    dist = Categorical([[0.2, 0.5, 0.3], [0.9, 0.1, 0]], ["b", "a", "c"])
    assert dist.mode().tolist() == ["a", "b"]
    np.testing.assert_allclose(dist.entropy(), stats.entropy(dist.proba, axis=1))
    np.testing.assert_allclose(np.exp(dist.logpdf(["c", "unknown"])), [0.3, 0])
    assert np.mean(dist.sample(5000, 0)[:, 0] == "a") == pytest.approx(0.5, abs=0.03)
    for undefined in (dist.mean, dist.median, lambda: dist.cdf("a"), lambda: dist.crps("a")):
        with pytest.raises(InputError, match="Unordered classes have no"):
            undefined()


def test_ordered_classes_use_their_order_not_the_alphabet():
    dist = Categorical([[0.2, 0.5, 0.3]], ["low", "medium", "high"], ordered=True)
    assert dist.quantile([0.2, 0.21, 0.95]).tolist() == [["low", "medium", "high"]]
    assert dist.cdf("medium")[0] == pytest.approx(0.7)
    assert dist.crps("low")[0] == pytest.approx(0.8**2 + 0.3**2)
    assert dist.crps("high")[0] == pytest.approx(0.2**2 + 0.7**2)
    assert Categorical(dist.proba, [1, 2, 4], ordered=True).mean()[0] == pytest.approx(2.4)


def test_normal_marginals_under_a_copula_are_the_multivariate_normal():
    correlation = np.array([[1, -0.6], [-0.6, 1]])
    dist = Joint([Normal([1.0], 2), Normal([5.0], 0.5)], ["u", "v"], correlation)
    oracle = stats.multivariate_normal([1, 5], correlation * np.outer([2, 0.5], [2, 0.5]))
    assert dist.logpdf([[0.0, 5.4]])[0] == pytest.approx(oracle.logpdf([0, 5.4]))
    assert np.corrcoef(dist.sample(5000, 0)[:, 0].T)[0, 1] == pytest.approx(-0.6, abs=0.03)
    assert dist.quantile([0.1, 0.5, 0.9]).shape == (1, 3, 2)
    assert dist.marginal("v").mean() == 5


def test_rounding_keeps_the_mean_and_crps_of_a_long_tail():
    levels = np.linspace(0.001, 0.999, 500)
    wide = Quantiles(levels, stats.lognorm(2, scale=[[100], [1e4]]).ppf(levels))
    rounded, y = Rounded(wide), np.array([50, 1e5])
    np.testing.assert_allclose(rounded.mean(), wide.mean(), rtol=0.01)
    np.testing.assert_allclose(rounded.crps(y), wide.crps(y), rtol=0.01)
    assert not np.signbit(Poisson(0.5).quantile(0.05))
