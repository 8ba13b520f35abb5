import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse, special, stats
from sklearn.base import clone
from sklearn.utils.estimator_checks import parametrize_with_checks

from benchmarks import data
from likely import InputError, NeuralClassifier, NeuralRegressor
from likely.compute import OutOfTime, time_limit
from likely.distributions import coverage, log_loss

QUICK = {"n_networks": 1, "effort": 0.2}
SAMPLES_ROWS = "a repeated row changes the batches and the held-out rows; tested up to that variation below"


@parametrize_with_checks(
    [NeuralClassifier(**QUICK), NeuralRegressor(**QUICK)],
    expected_failed_checks=lambda _: {
        "check_sample_weight_equivalence_on_dense_data": SAMPLES_ROWS,
        "check_sample_weight_equivalence_on_sparse_data": SAMPLES_ROWS,
    },
)
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


def wave(rng, n_rows):
    """Inputs, targets, and the targets' true distribution, whose spread depends on the row."""
    X = rng.uniform(-1, 1, (n_rows, 3))
    truth = stats.norm(np.sin(3 * X[:, 0]) * X[:, 1], 0.05 + 0.2 * (1 + X[:, 2]))
    return X, truth.rvs(random_state=rng), truth


def outcome(model, X):
    dist = model.predict_dist(X)
    return dist.proba if isinstance(model, NeuralClassifier) else dist.quantile([0.05, 0.5, 0.95])


@pytest.fixture(params=[NeuralClassifier, NeuralRegressor])
def model(request):
    """A quick estimator of each kind; both take targets of 0 and 1."""
    return request.param(**QUICK)


def test_regression_finds_the_true_distribution(rng):
    (X, y, _), (X_new, y_new, truth) = wave(rng, 4000), wave(rng, 5000)
    dist = NeuralRegressor(4).fit(X, y).predict_dist(X_new)
    assert log_loss(dist, y_new) < -truth.logpdf(y_new).mean() + 0.05
    assert np.corrcoef(dist.std(), truth.std())[0, 1] > 0.95
    # 1,000 rows calibrate, so each half's coverage has a standard error near 0.014.
    for half in (X_new[:, 2] < 0, X_new[:, 2] >= 0):
        assert coverage(dist[half], y_new[half]) == pytest.approx(0.9, abs=0.035)


def test_classification_finds_the_true_probabilities(rng):
    X = rng.normal(size=(8000, 4))
    truth = special.softmax(
        np.column_stack([2 * X[:, 0] * X[:, 1], 2 * np.sin(2 * X[:, 2]), 0 * X[:, 0]]), axis=1
    )
    y = (rng.random((8000, 1)) > truth.cumsum(axis=1)).sum(axis=1)
    proba = NeuralClassifier(4).fit(X[:4000], y[:4000]).predict_proba(X[4000:])
    assert stats.entropy(truth[4000:], proba, axis=1).mean() < 0.03


def test_noise_stops_early_and_gives_the_base_rate(rng):
    X, y = rng.normal(size=(1000, 10)), rng.random(1000) < 0.3
    model = NeuralClassifier(4).fit(X, y)
    assert np.abs(model.predict_proba(rng.normal(size=(500, 10)))[:, 1] - 0.3).mean() < 0.05
    curve = model.selection_
    assert curve.chosen == model.n_steps_[0] == curve.values[curve.scores.argmin()]
    assert np.median(model.n_steps_) < 70


def test_copies_of_a_row_do_not_make_it_confident(rng):
    X, y = np.repeat(rng.normal(size=(200, 5)), 5, axis=0), np.repeat(rng.integers(2, size=200), 5)
    assert NeuralClassifier(4).fit(X, y).predict_proba(rng.normal(size=(500, 5))).max(axis=1).mean() < 0.65


def test_categories_and_gaps_carry_information(rng):
    effects, codes, x = rng.normal(size=40), rng.integers(40, size=3000), rng.uniform(90, 110, 3000)
    x[:600] = np.nan
    y = effects[codes] + 3 * np.isnan(x) + rng.normal(0, 0.1, 3000)
    model = NeuralRegressor(2, categorical_features=[0]).fit(np.column_stack([codes, x]), y)
    for value, shift in [(100, 0), (np.nan, 3)]:
        predicted = model.predict(np.column_stack([np.arange(40), np.full(40, value)]))
        np.testing.assert_allclose(predicted, effects + shift, atol=0.2)
    assert model.predict([[777, 100]]) == pytest.approx(effects.mean(), abs=0.7)


def test_a_gap_never_seen_in_training_is_not_read_as_zero(rng):
    X = rng.uniform(90, 110, (300, 1))
    assert NeuralRegressor(**QUICK).fit(X, X[:, 0]).predict([[np.nan]]) == pytest.approx(100, abs=2)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_frames_are_read_by_name(rng, frame, reloaded):
    colour, age = rng.choice(["red", "green", "blue"], 400), rng.uniform(20, 60, 400)
    model = NeuralRegressor(1).fit(frame({"colour": colour, "age": age}), age + 30 * (colour == "red"))
    assert model.feature_names_in_.tolist() == ["colour", "age"]
    both = model.predict(frame({"colour": ["red", "blue"], "age": [40.0, 40.0]}))
    np.testing.assert_allclose(both, [70, 40], atol=1.5)
    red, teal = reloaded(model).predict(frame({"age": [40.0, 40.0], "colour": ["red", "teal"]}))
    assert red == pytest.approx(both[0])
    assert 42 < teal < 68
    assert model.predict(frame({"colour": ["red"], "age": [40.0]})[:0]).shape == (0,)
    with pytest.raises(InputError, match="colour"):
        model.predict(frame({"age": [40.0]}))


def test_whole_numbers_in_a_frame_can_be_categories(rng):
    shop = rng.integers(5, size=200)
    plain = pd.DataFrame({"size": rng.normal(size=200), "shop": shop})
    for X, declared in [(plain, [1]), (plain.astype({"shop": "category"}), None)]:
        model = NeuralRegressor(categorical_features=declared, **QUICK).fit(X, shop % 2)
        assert [(column, len(levels)) for column, levels in model.encoding_.categories] == [(1, 5)]


def test_a_table_may_be_a_file_or_an_array_with_text(rng, tmp_path):
    X = pd.DataFrame({"colour": rng.choice(["red", "blue"], 80), "size": rng.normal(size=80).round(2)})
    X.to_csv(tmp_path / "rows.csv", index=False)
    for same in (tmp_path / "rows.csv", X.to_numpy()):
        assert NeuralClassifier(**QUICK).fit(same, X.colour == "red").score(same, X.colour == "red") == 1


def test_sparse_input_learns_and_may_be_queried_densely(rng, reloaded):
    X = sparse.random_array((1200, 200), density=0.05, rng=rng, format="csr")
    y = X[:, :15].sum(axis=1) > 0
    model = NeuralClassifier(1).fit(X[:1000], y[:1000])
    assert model.score(X[1000:], y[1000:]) > 0.85
    np.testing.assert_array_equal(reloaded(model).predict_proba(X.toarray()), model.predict_proba(X))


@pytest.mark.parametrize("sizes", [(4, 4, 4), (30, 30, 1)])
def test_tiny_classes_have_a_column_and_the_label_is_the_likeliest(rng, sizes):
    y = np.repeat(["a", "b", "c"], sizes)
    X = rng.normal(size=(len(y), 2))
    model = NeuralClassifier(effort=0.1).fit(X, y)
    proba = model.predict_proba(X)
    assert proba.shape == (len(y), 3)
    assert proba.min() > 0
    np.testing.assert_array_equal(model.predict(X), model.classes_[proba.argmax(axis=1)])


@pytest.mark.parametrize(("factor", "shift"), [(1e4, 0), (1e-100, 0), (1e100, 0), (1, 2.0**30)])
def test_distributions_follow_the_units_of_y(rng, factor, shift):
    X, y, _ = wave(rng, 256)
    y = np.round(y * 1024) / 1024  # exact after the shift
    plain, moved = (outcome(NeuralRegressor(**QUICK).fit(X, target), X) for target in (y, factor * y + shift))
    np.testing.assert_allclose((moved - shift) / factor, plain, atol=1e-5)


def test_units_and_origin_of_the_columns_change_nothing(rng, model):
    X = np.round(rng.normal(size=(200, 3)) * 1024) / 1024
    moved, y = X * [2.0**-70, 2.0**70, 1] + [0, 0, 2.0**35], X.sum(axis=1) > 0
    np.testing.assert_allclose(outcome(model.fit(moved, y), moved), outcome(model.fit(X, y), X), atol=1e-6)


def test_the_type_of_the_container_changes_nothing(rng, model):
    X = rng.normal(size=(100, 3)).astype(np.float32)
    y = X[:, 0] > 0
    expected = outcome(model.fit(X, y), X)
    for same in (np.asfortranarray(X, float), X.tolist(), pd.DataFrame(X, columns=list("abc"))):
        np.testing.assert_allclose(outcome(model.fit(same, y), same), expected, atol=1e-12)


def test_a_weight_of_zero_leaves_the_row_out(rng, model):
    X = rng.normal(size=(100, 2))
    y = X[:, 0] > 0
    weighted = clone(model).fit(np.vstack([X, [1e9, -1e9]]), np.append(y, False), [1] * 100 + [0])
    np.testing.assert_array_equal(outcome(weighted, X), outcome(model.fit(X, y), X))


def test_a_weight_of_three_counts_as_three_rows(rng):
    X, y = rng.normal(size=(2000, 2)), np.arange(2000) % 2
    assert NeuralRegressor(2).fit(X, y, 1 + 2 * y).predict(X).mean() == pytest.approx(0.75, abs=0.04)
    assert NeuralClassifier(2).fit(X, y, 1 + 2 * y).predict_proba(X)[:, 1].mean() == pytest.approx(
        0.75, abs=0.04
    )


def test_threads_batches_and_saving_change_nothing(rng, model, reloaded):
    X = rng.normal(size=(1500, 3))
    X[::9, 1] = np.nan
    y, before = X[:, 0] > rng.normal(size=1500), X.copy()
    expected = outcome(clone(model).set_params(n_networks=2, n_jobs=1).fit(X, y), X)
    model.set_params(n_networks=2, n_jobs=2).fit(X, y)
    np.testing.assert_array_equal(outcome(model, X), expected)
    np.testing.assert_array_equal(outcome(reloaded(model), X), expected)
    alone = np.vstack([outcome(model, X[[i]]) for i in range(20)])
    np.testing.assert_allclose(alone, outcome(model, X[:20]), atol=1e-12)
    np.testing.assert_allclose(alone, expected[:20], atol=1e-5)  # a large batch is worked out in float32
    np.testing.assert_array_equal(X, before)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", ["constant", "blank", "copied", "wide", "two rows", "same rows"])
def test_degenerate_inputs_fit_and_answer_any_query(rng, model, kind):
    column = rng.normal(size=(30, 1))
    X = {
        "constant": np.ones((30, 2)),
        "blank": np.hstack([column, np.full((30, 1), np.nan)]),
        "copied": np.hstack([column, column]),
        "wide": rng.normal(size=(8, 500)),
        "two rows": column[:2],
        "same rows": np.tile([[0.5, 1.5], [2.5, 0.1]], (10, 1)),
    }[kind]
    model.fit(X, np.arange(len(X)) % 2)
    queries = np.array([[1e300], [-1e300], [np.nan], [0]]) * np.ones(X.shape[1])
    assert np.isfinite(outcome(model, queries)).all()


def test_a_constant_target_is_predicted(rng, model):
    X = rng.normal(size=(40, 2))
    np.testing.assert_allclose(model.fit(X, np.full(40, 7)).predict(X), 7)


@pytest.mark.parametrize(
    "setting",
    [
        {"n_networks": 0},
        {"n_networks": 1.5},
        {"effort": 0},
        {"effort": "high"},
        {"categorical_features": [2]},
        {"categorical_features": ["age"]},
    ],
)
def test_bad_settings_are_named(model, setting):
    with pytest.raises(InputError, match=next(iter(setting))):
        model.set_params(**setting).fit(np.eye(2), [0, 1])


def test_sparse_input_refuses_what_it_cannot_hold(model):
    with pytest.raises(InputError, match="NaN"):
        model.fit(sparse.csr_array([[np.nan], [1.0]]), [0, 1])
    with pytest.raises(InputError, match="categorical_features"):
        model.set_params(categorical_features=[0]).fit(sparse.eye_array(2), [0, 1])


def test_a_job_too_big_for_memory_is_refused(model):
    with pytest.raises(InputError, match=r"memory.*n_networks"):
        model.set_params(n_networks=10**9).fit(np.eye(2), [0, 1])


def test_a_time_limit_stops_training(rng, model):
    X = rng.normal(size=(2000, 3))
    with time_limit(0.1), pytest.raises(OutOfTime):
        model.set_params(effort=1000).fit(X, X[:, 0] > 0)


def test_arrays_need_no_numba():
    script = (
        "import sys, likely; X = [[0], [1], [2], [3]];"
        "likely.NeuralRegressor(1, effort=0.1).fit(X, [0, 1, 2, 3]).predict(X); sys.exit('numba' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


@pytest.mark.usefixtures("data_dir")
def test_kin8nm_is_predicted_sharply_and_honestly():
    X, y, X_test, y_test = data.arrays("kin8nm")
    dist = NeuralRegressor(2).fit(X, y).predict_dist(X_test)
    assert log_loss(dist, y_test) < -1.2
    assert coverage(dist, y_test) == pytest.approx(0.9, abs=0.035)
