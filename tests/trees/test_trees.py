import lightgbm
import numpy as np
import pandas as pd
import pytest
from scipy import special
from sklearn.tree import DecisionTreeRegressor
from sklearn.utils.estimator_checks import parametrize_with_checks

import likely
from likely.distributions import Categorical, coverage, log_loss
from likely.trees import ClassObjective, NumberObjective, Sample, Split, boost_folds
from likely.trees._tree import Tree

CLASSIFIERS = [likely.BoostedClassifier, likely.ForestClassifier, likely.TreeClassifier]
REGRESSORS = [likely.BoostedRegressor, likely.ForestRegressor, likely.TreeRegressor]
SAMPLES_ROWS = "folds are drawn from the rows, so copies and weights agree only up to the seed's variation"


@parametrize_with_checks(
    [
        *(model(20) for model in (likely.BoostedClassifier, likely.BoostedRegressor)),
        *(model(12) for model in (likely.ForestClassifier, likely.ForestRegressor)),
        *(model() for model in (likely.TreeClassifier, likely.TreeRegressor)),
    ],
    expected_failed_checks=lambda _: {"check_sample_weight_equivalence_on_dense_data": SAMPLES_ROWS},
)
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@pytest.mark.parametrize("model", CLASSIFIERS)
@pytest.mark.parametrize("n_classes", [2, 3])
def test_probabilities_come_close_to_the_truth(rng, reloaded, model, n_classes):
    X = rng.normal(size=(4000, 3))
    truth = Categorical(special.softmax(3 * (X[:, :n_classes] > 0), axis=1), [-1, 7, 42][:n_classes])
    y = truth.sample(1, rng)[0]
    fitted = model().fit(X[:2000], y[:2000])
    dist = fitted.predict_dist(X[2000:])
    slack = 0.08 if model is likely.ForestClassifier else 0.04  # deep trees keep some of the noise
    assert log_loss(dist, y[2000:]) < log_loss(truth[2000:], y[2000:]) + slack
    assert np.array_equal(reloaded(fitted).predict_proba(X[2000:]), dist.proba)
    assert fitted.predict(X[:5]).dtype == y.dtype


@pytest.mark.parametrize("model", REGRESSORS)
def test_spread_depends_on_the_row(rng, reloaded, model):
    X = rng.uniform(-1, 1, (5000, 3))
    loud = X[:, 1] > 0
    y = 3 * X[:, 0] + rng.normal(size=5000) * np.where(loud, 1.5, 0.4)
    fitted = model().fit(X[:2000], y[:2000])
    dist, y, loud = fitted.predict_dist(X[2000:]), y[2000:], loud[2000:]
    assert dist.std()[loud].mean() > 2 * dist.std()[~loud].mean()
    for rows in (loud, ~loud):
        assert coverage(dist[rows], y[rows]) == pytest.approx(0.9, abs=0.04)
    assert np.array_equal(reloaded(fitted).predict(X[2000:]), dist.mean())


@pytest.mark.parametrize("model", REGRESSORS)
def test_units_and_a_weightless_wild_row_change_nothing(rng, model):
    X = rng.normal(size=(150, 2))
    y = X[:, 0] + rng.normal(0, 0.3, 150)
    expected = model().fit(X, y).predict_dist(X).quantile([0.05, 0.5, 0.95])
    scaled = model().fit(X, 10_000 * y).predict_dist(X).quantile([0.05, 0.5, 0.95])
    np.testing.assert_allclose(scaled / 10_000, expected, atol=1e-3)
    wild = model().fit(np.vstack([X, [50, 50]]), np.append(y, 1e9), sample_weight=np.append(np.ones(150), 0))
    np.testing.assert_allclose(wild.predict_dist(X).quantile([0.05, 0.5, 0.95]), expected, atol=1e-6)


@pytest.mark.parametrize("model", CLASSIFIERS)
def test_a_frame_may_hold_categories_and_gaps(rng, model):
    frame = pd.DataFrame({"colour": rng.choice(list("abcdef"), 400), "size": rng.normal(size=400)})
    frame.loc[::4, "size"] = np.nan
    y = frame.colour.isin(["a", "d"]) | frame["size"].isna()
    fitted = model().fit(frame, y)
    assert fitted.score(frame[["size", "colour"]], y) > 0.98


def test_a_declared_category_of_whole_numbers_is_no_number(rng):
    frame = pd.DataFrame({"shop": pd.Categorical(rng.integers(8, size=400)), "size": rng.normal(size=400)})
    y = frame.shop.isin([1, 4, 6])
    fitted = likely.TreeClassifier().fit(frame, y)
    assert [column.kind for column in fitted.schema_.used] == ["category", "number"]
    assert fitted.score(frame, y) == 1


def test_a_tree_splits_as_scikit_learn_does_and_its_path_is_that_of_its_prunings(rng):
    X = rng.normal(size=(400, 3)).astype(np.float32)
    y = np.sin(2 * X[:, 0]) + X[:, 1] + rng.normal(0, 0.2, 400)
    train, test, objective = Sample(X[:300], y[:300]), Sample(X[300:], y[300:]), NumberObjective()
    tree = Tree.fit(train, [], objective, 30, 0)
    oracle = DecisionTreeRegressor(max_leaf_nodes=7, min_samples_leaf=2).fit(train.X, train.y)
    assert np.array_equal(tree.pruned(7).leaves(test.X), oracle.apply(test.X))
    direct = [np.sum((tree.prediction(tree.pruned(n).leaves(test.X)) - test.y) ** 2) for n in range(1, 31)]
    np.testing.assert_allclose(tree.loss_path(test, objective, 30), direct)


def test_a_tree_finds_its_size_and_reads_as_rules():
    fitted = likely.TreeClassifier().fit({"colour": ["red", "blue", "green"] * 20}, ["stop", "go", "go"] * 20)
    assert fitted.n_leaves_ == 2
    rules = sorted(line.partition(" (")[0] for line in fitted.describe().splitlines())
    assert rules == ["colour is blue or green: go", "colour is red: stop"]


def test_a_folds_own_labels_do_not_choose_its_model(rng):
    X = rng.normal(size=(600, 3))
    y = (X[:, 0] + rng.normal(size=600) > 0).astype(int)
    rows = Sample(X, y)
    splits = [Split(rows.take(np.arange(600) % 3 != k), rows.take(np.arange(600) % 3 == k)) for k in range(3)]
    flipped = [splits[0]._replace(test=splits[0].test._replace(y=1 - splits[0].test.y)), *splits[1:]]
    first, second = (
        boost_folds(s, ClassObjective(2), {"learning_rate": 0.5}, 16).held_out[0] for s in (splits, flipped)
    )
    assert np.array_equal(first, second)


def test_boosting_stops_sooner_on_noise(rng):
    X = rng.normal(size=(500, 3))
    noise, signal = (likely.BoostedRegressor().fit(X, y) for y in (rng.normal(size=500), X[:, 0] * X[:, 1]))
    assert noise.n_rounds_ < 30 < signal.n_rounds_
    assert signal.selection_.chosen == signal.n_rounds_


@pytest.mark.parametrize(("n_classes", "n_leaves"), [(2, 2), (2, 400), (4, 31), (5, 7)])
def test_the_walk_gives_lightgbms_own_scores(rng, n_classes, n_leaves):
    def rows(n_rows):
        X = np.column_stack(
            [rng.normal(size=(n_rows, 3)), rng.integers(5, size=n_rows), rng.integers(70, size=n_rows)]
        )
        X[:, 1:][rng.random((n_rows, 4)) < 0.1] = np.nan
        return X.astype(np.float32)

    X, queries = rows(3000), rows(4500)
    # A fifth class has trees of one leaf.
    y = (np.nansum(X, axis=1) + np.isnan(X[:, 1])).astype(int) % min(n_classes, 4)
    X[:20, 2], X[20:40, 2], y[:20], y[20:40] = -3.3e38, -3.1e38, 0, 1
    queries[:50, 0], queries[50:60, 3:], queries[60:400] = np.nan, 99, X[:340]
    split = Split(Sample(X, y), Sample(X[:9], y[:9]), [3, 4])
    settings = {"min_data_per_group": 2, "cat_smooth": 1, "num_leaves": n_leaves, "min_data_in_leaf": 2}
    ensemble = (
        boost_folds([split], ClassObjective(n_classes), settings, 20, stop_early=False).models[0].ensemble
    )
    ensemble.stand_ins = None
    expected = lightgbm.Booster(model_str=ensemble.text).predict(queries, raw_score=True).reshape(4500, -1)
    for part in (slice(None), slice(55, 56), slice(13)):
        np.testing.assert_allclose(
            ensemble.raw_scores(queries[part]) - ensemble.start, expected[part], atol=1e-12
        )
