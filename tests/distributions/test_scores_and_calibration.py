from dataclasses import replace

import numpy as np
import pytest
from scipy import special
from sklearn import metrics
from sklearn.linear_model import BayesianRidge, LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import likely
from likely.distributions import (
    Categorical,
    ClassCalibration,
    Normal,
    Poisson,
    ResidualShape,
    Warp,
    brier,
    calibration_error,
    coverage,
    crps,
    log_loss,
    mean_and_error,
)


def simulated_classes(rng, n_rows, n_classes):
    logits = rng.normal(0, 1.5, (n_rows, n_classes))
    truth = Categorical(special.softmax(logits, axis=1))
    return logits, truth, truth.sample(1, rng)[0]


@pytest.mark.parametrize("n_classes", [2, 4])
def test_class_scores_match_scikit_learn(rng, n_classes):
    _, dist, y = simulated_classes(rng, 200, n_classes)
    weight = rng.random(200)
    assert log_loss(dist, y, weight) == pytest.approx(metrics.log_loss(y, dist.proba, sample_weight=weight))
    assert brier(dist, y, weight) == pytest.approx(
        metrics.brier_score_loss(y, dist.proba, sample_weight=weight)
    )


def test_calibration_error_tells_true_distributions_from_false_ones(rng):
    logits, classes, labels = simulated_classes(rng, 5000, 3)
    counts = Poisson(rng.uniform(0.2, 3, 5000))
    cases = [
        (classes, Categorical(special.softmax(3 * logits, axis=1)), labels),
        (Normal(np.zeros(5000), 1), Normal(np.zeros(5000), 0.4), rng.normal(size=5000)),
        (counts, Poisson(2 * counts.mu), counts.sample(1, rng)[0]),
    ]
    for true, false, y in cases:
        assert calibration_error(true, y) < 0.025 < 0.1 < calibration_error(false, y)


def test_copies_in_a_group_do_not_shrink_the_error_bar(rng):
    values = rng.normal(size=100)
    expected = values.mean(), values.std(ddof=1) / 10
    assert mean_and_error(values) == pytest.approx(expected)
    assert mean_and_error(np.repeat(values, 5), groups=np.repeat(np.arange(100), 5)) == pytest.approx(
        expected
    )


def test_scorers_see_through_pipelines_and_searches(rng):
    X = rng.normal(size=(120, 2))
    y = X[:, 0] + rng.normal(size=120)
    classifier = make_pipeline(StandardScaler(), LogisticRegression())
    ours, theirs = (
        cross_val_score(classifier, X, y > 0, scoring=s) for s in (likely.scorer("log_loss"), "neg_log_loss")
    )
    np.testing.assert_allclose(ours, theirs)
    pipeline = make_pipeline(StandardScaler(), BayesianRidge())
    search = GridSearchCV(pipeline, {"bayesianridge__tol": [1e-3]}, scoring=likely.scorer("crps")).fit(X, y)
    np.testing.assert_allclose(likely.predict_dist(search, X).mean(), search.predict(X))
    assert 0.8 < likely.scorer("coverage")(search, X, y) < 0.97
    with pytest.raises(likely.InputError, match="Ridge gives no distribution"):
        likely.predict_dist(Ridge().fit(X, y), X)


def test_pooling_finds_the_temperature_and_ignores_noise(rng):
    logits, _, y = simulated_classes(rng, 8000, 3)
    scores = np.stack([4 * logits + [2, 0, 0], rng.normal(size=logits.shape), -logits], axis=1)
    calibration = ClassCalibration.fit(scores[:, :2], y)
    np.testing.assert_allclose(calibration.power, [0.25, 0], atol=0.03)
    assert np.abs(calibration(scores[:, :2]) - special.softmax(logits, axis=1)).mean() < 0.01
    backwards = ClassCalibration.fit(scores[:, 2], y)
    assert backwards.power[0] == pytest.approx(0, abs=1e-9)
    np.testing.assert_allclose(backwards(scores[:1, 2])[0], np.bincount(y) / 8000, atol=1e-3)


def test_separable_scores_never_give_certainty():
    y = np.arange(40) % 2
    scores = np.where(np.eye(2)[y] > 0, 0, -np.inf)
    right = ClassCalibration.fit(scores, y)(scores)[np.arange(40), y]
    assert np.all((right > 0.98) & (right < 0.9999))


def test_residual_shape_follows_spread_and_skew(rng):
    mean = rng.uniform(0, 10, 16_000)
    skew = np.where(mean > 5, 1, -1)
    y = mean + (0.2 + mean / 5) * skew * (rng.exponential(size=16_000) - 1)
    dist, mean, y = ResidualShape.fit(y[:8000], mean[:8000])(mean[8000:]), mean[8000:], y[8000:]
    for quarter in np.array_split(np.argsort(mean), 4):
        # An exponential has a hard edge, which a smooth density can only blur.
        assert 0.87 < coverage(dist[quarter], y[quarter]) < 0.95
    assert np.all((dist.median() < dist.mean())[mean > 7])
    assert np.all((dist.median() > dist.mean())[mean < 3])


@pytest.mark.parametrize("n_rows", [10, 30, 150])
def test_intervals_from_few_residuals_are_not_too_narrow(rng, n_rows):
    held = []
    for _ in range(200):
        low, high = ResidualShape.fit(rng.normal(size=n_rows), np.zeros(n_rows))(np.zeros(1)).interval(0.9)
        held.append(special.ndtr(high) - special.ndtr(low))
    assert 0.885 < np.mean(held) < 0.94


def test_residual_shape_counts_a_weight_as_copies(rng):
    mean, counts = rng.normal(size=400), rng.integers(1, 4, 400)
    y = mean + rng.normal(size=400)
    weighted = ResidualShape.fit(y, mean, None, counts.astype(float))
    repeated = ResidualShape.fit(np.repeat(y, counts), np.repeat(mean, counts))
    np.testing.assert_allclose(weighted(mean).values, repeated(mean).values, atol=0.02)


def test_a_floor_that_rows_pile_on_is_never_passed(rng):
    mean = rng.uniform(0, 3, 3000)
    y = np.maximum(mean + rng.normal(size=3000), 0)
    assert ResidualShape.fit(y, mean)(mean).interval(0.9)[0].min() == 0


@pytest.mark.parametrize("power", [1, 0.5, 0])
def test_a_warp_inverts_and_knows_its_slope(power):
    warp, y = Warp(power, 0.5, 3.0, top=20), np.array([0.0, 2.0, 50.0])
    np.testing.assert_allclose(warp.inverse(warp(y)), y, atol=1e-12)
    np.testing.assert_allclose(np.exp(warp.log_slope(y)), (warp(y + 1e-6) - warp(y - 1e-6)) / 2e-6, rtol=1e-6)


def test_a_wrong_length_is_refused():
    with pytest.raises(likely.InputError, match="3 predictions but 1"):
        crps(Normal([0, 0, 0], 1), [1])


@pytest.mark.parametrize("others", ["above", "below", "around"])
def test_a_value_that_many_rows_take_gets_its_own_chance(rng, others):
    chance, size = rng.uniform(0.2, 0.8, 4000), rng.lognormal(0, 0.5, 4000)
    shift = {"above": 0, "below": 0, "around": -0.7}[others]
    sign = -1 if others == "below" else 1
    y, mean = sign * (rng.random(4000) < chance) * (size + shift), sign * chance * (np.exp(0.125) + shift)
    dist, rescaled = (ResidualShape.fit(unit * y, unit * mean)(unit * mean) for unit in (1, 1e4))
    assert np.abs(dist.cdf(0) - dist.cdf(-1e-9) - (1 - chance)).mean() < 0.03
    assert dist.mean().mean() == pytest.approx(y.mean(), rel=0.05)
    np.testing.assert_allclose(rescaled.mean(), 1e4 * dist.mean(), rtol=1e-6)


def test_one_heavy_row_makes_no_limit_and_a_number_past_a_limit_has_a_finite_cost(rng):
    y = np.sort(rng.normal(size=100))
    heavy_first = ResidualShape.fit(y, np.zeros(100), weight=np.r_[20.0, np.ones(99)])
    assert heavy_first([0.0]).cdf(y[0] - 0.01) > 0.01
    never_negative = ResidualShape.fit(np.maximum(y, 0), np.zeros(100))
    assert log_loss(never_negative([0.0]), [-1.0]) == pytest.approx(-np.log(1e-15))


@pytest.mark.parametrize("n_wild", [0, 30])
def test_a_coarse_scale_gets_a_smooth_density(rng, n_wild):
    mean = rng.normal(5.5, 0.3, 3000)
    marks = np.round(mean + rng.normal(0, 0.6, 3000))
    mean[:n_wild] = marks[:n_wild] = 10 + np.arange(n_wild)
    dist = ResidualShape.fit(marks, mean)(mean)
    assert np.all(dist.cdf(marks) - dist.cdf(marks - 1e-9) < 1e-6)
    on, between = (dist.logpdf(marks + shift).mean() for shift in (0, rng.uniform(-0.5, 0.5, 3000)))
    assert on - between < 0.2
    assert dist.std().mean() == pytest.approx(np.std(marks - mean), rel=0.05)


@pytest.mark.parametrize("floor", [-np.inf, 0.0])
def test_a_shapes_mean_is_that_of_its_distributions(rng, floor):
    mean, scale = rng.normal(size=900), rng.uniform(0.5, 2, 900)
    shape = ResidualShape.fit(np.maximum(mean + scale * (rng.gamma(2, size=900) - 2), floor), mean, scale)
    for limits in ({}, {"floor": -4.0}, {"ceiling": 12.0}, {"least_positive": 0.5}):
        cut = replace(shape, **limits)
        np.testing.assert_allclose(cut.mean(4 * mean, scale), cut(4 * mean, scale).mean(), atol=1e-12)
