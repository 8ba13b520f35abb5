import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import KFold, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

import likely


@pytest.mark.parametrize(
    ("estimator", "ours", "theirs"),
    [
        (LogisticRegression(), "log_loss", "neg_log_loss"),
        (Ridge(), "squared_error", "neg_mean_squared_error"),
    ],
)
def test_scores_match_scikit_learn_on_its_folds(rng, estimator, ours, theirs):
    X = pd.DataFrame(rng.normal(size=(100, 3)))
    y = (X[0] + rng.normal(size=100) > 0).astype(int)
    result = likely.cross_validate(estimator, X, y, cv=KFold(5))
    expected = -cross_val_score(estimator, X, y, cv=KFold(5), scoring=theirs)
    np.testing.assert_allclose(result.fold_scores[ours], expected)
    assert result[ours] == pytest.approx(expected.mean())


def test_copies_do_not_flatter_a_model_that_memorises(rng):
    X, y = np.tile(rng.normal(size=(200, 4)), (5, 1)), np.tile(rng.integers(2, size=200), 5)
    assert likely.cross_validate(KNeighborsClassifier(1), X, y)["accuracy"] == pytest.approx(0.5, abs=0.1)


def test_weights_reach_a_pipeline_and_the_score(rng):
    X = rng.normal(size=(100, 2))
    y, weight = X[:, 0].copy(), np.ones(100)
    y[:10], weight[:10] = 1e6, 0
    pipeline = make_pipeline(StandardScaler(), Ridge(1e-6))
    assert likely.cross_validate(pipeline, X, y, sample_weight=weight)["squared_error"] < 1e-6


def test_a_validation_curve_finds_the_degree(rng):
    X = rng.uniform(-1, 1, (40, 1))
    y = X[:, 0] ** 2 + rng.normal(0, 0.1, 40)
    model = make_pipeline(PolynomialFeatures(), Ridge(1e-9))
    curve = likely.validation_curve(model, X, y, "polynomialfeatures__degree", [1, 2, 14])
    assert curve.chosen == 2
    assert np.all(np.diff(curve.train_scores) < 0)
    assert curve.to_frame().shape == (3, 4)
