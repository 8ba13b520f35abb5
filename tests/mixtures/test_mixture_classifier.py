import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from likely import MixtureClassifier


def test_probabilities_are_those_of_the_truth(rng):
    y = rng.integers(2, size=2000)
    X = rng.normal(size=(2000, 2)) + np.outer(y - 0.5, [2, 0])
    model = MixtureClassifier().fit(X, y)
    assert model.n_components_ == 1
    assert np.abs(model.predict_proba(X)[:, 1] - expit(2 * X[:, 0])).mean() < 0.02


def test_a_class_may_have_several_parts(rng):
    cell = rng.integers(3, size=(900, 2))
    X, y = 6 * cell + rng.normal(size=(900, 2)), cell.sum(axis=1) % 2
    model = MixtureClassifier(max_components=8).fit(X[:600], y[:600])
    assert model.n_components_ >= 4
    assert model.score(X[600:], y[600:]) > 0.97


def test_unlabelled_rows_help_a_few_labels(rng):
    y = np.arange(1500) % 2
    X = rng.normal(size=(1500, 30)) + 0.7 * y[:, None]
    alone = MixtureClassifier().fit(X[:10], y[:10])
    helped = MixtureClassifier().fit(X[:10], y[:10], unlabelled=X[10:500])
    assert helped.used_unlabelled_
    assert helped.score(X[500:], y[500:]) > max(0.95, alone.score(X[500:], y[500:]) + 0.02)


def test_unlabelled_rows_that_mislead_are_left_out(rng):
    X = rng.normal(size=(2100, 2))
    y = X[:, 0] > 0
    X[:, 1] += 10 * rng.integers(2, size=2100)  # the clusters cut across the classes
    model = MixtureClassifier(1).fit(X[:100], y[:100], unlabelled=X[100:])
    assert model.score(X[100:], y[100:]) > 0.9


@pytest.mark.parametrize("labels", [[True, False], [-1, 42], ["yes", "no"]])
def test_mixed_columns_blanks_and_saving(rng, reloaded, labels):
    side = np.arange(80) % 2
    frame = pd.DataFrame({"size": 5 * side + rng.normal(size=80), "colour": np.array(["red", "blue"])[side]})
    frame.loc[::5, "size"] = np.nan
    y = np.array(labels)[side]
    model = MixtureClassifier(1).fit(frame[:40], y[:40], unlabelled=frame[40:])
    assert model.feature_names_in_.tolist() == ["size", "colour"]
    np.testing.assert_array_equal(reloaded(model).predict(frame[["colour", "size"]]), y, strict=True)
    np.testing.assert_array_equal(reloaded(model).predict_proba(frame), model.predict_proba(frame))


def test_a_class_of_one_row_keeps_its_column(rng):
    y = np.repeat([0, 1, 2], [30, 30, 1])
    X = rng.normal(size=(61, 2)) + 5 * y[:, None]
    model = MixtureClassifier().fit(X, y)
    assert model.predict_proba(X).shape == (61, 3)
    assert (model.predict_proba(X) > 0).all()
    assert model.score(X[:60], y[:60]) > 0.95


def test_copies_of_rows_with_coin_flip_labels_earn_no_confidence(rng):
    X, y = rng.normal(size=(100, 8)).repeat(5, axis=0), rng.integers(2, size=100).repeat(5)
    proba = MixtureClassifier().fit(X, y).predict_proba(rng.normal(size=(200, 8)))
    assert np.abs(proba - 0.5).mean() < 0.12
