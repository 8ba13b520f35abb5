import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer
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


def test_a_fold_of_no_weight_has_no_score_and_masks_are_folds(rng):
    X, first = rng.normal(size=(40, 2)), np.arange(40) < 10
    folds = [(~first, first), (tuple(range(20)), np.arange(20, 40))]
    result = likely.cross_validate(Ridge(), X, X[:, 0], cv=folds, sample_weight=~first)
    assert np.isnan(result.fold_scores["squared_error"][0])
    assert result["squared_error"] == pytest.approx(result.fold_scores["squared_error"][1])


def test_targets_keep_their_order_and_may_be_sparse(rng):
    X, levels = rng.normal(size=(60, 1)), ["low", "mid", "high"]
    y = pd.Series(pd.Categorical.from_codes(np.digitize(X[:, 0], [-0.5, 0.5]), levels, ordered=True))
    assert (
        likely.cross_validate(likely.OrdinalRegressor(), X, y, cv=2).estimators[0].classes_.tolist() == levels
    )
    Y, model = (X > [-0.5, 0.5]).astype(int), likely.MultiLabelClassifier(alpha=1.0)
    dense, stored = (likely.cross_validate(model, X, labels, cv=2) for labels in (Y, sparse.csr_array(Y)))
    assert dense.scores == stored.scores


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"groups": [1, 2]}, "same rows"),
        ({"groups": ["a", None, "b"]}, "groups is blank in row 2"),
        ({"times": [1, 2, np.nan]}, "times is blank in row 3"),
        ({"cv": 0.2}, "cv must be"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(likely.InputError, match=message):
        likely.cross_validate(Ridge(), np.eye(3), [1, 2, 3], **options)


def test_rows_may_be_lists_of_any_length():
    documents = [["spam"] * (1 + i % 7) + [str(i)] if i % 2 else ["ham"] for i in range(40)]
    model = make_pipeline(CountVectorizer(analyzer=list), LogisticRegression())
    assert likely.cross_validate(model, documents, np.arange(40) % 2, cv=2)["accuracy"] > 0.9


def test_a_validation_curve_weighs_and_groups_every_value_alike(rng):
    X, weight = sparse.coo_matrix(np.tile(rng.normal(size=(40, 2)), (3, 1))), np.tile(np.arange(40) > 0, 3)
    y = np.where(weight, X @ [1, 2], 1e6)
    curve = likely.validation_curve(Ridge(), X, y, "alpha", [1.0, 1.0], sample_weight=weight)
    assert curve.errors[0] == curve.errors[1]
    assert curve.train_scores.max() < 0.1


def test_a_validation_curve_finds_the_degree(rng):
    X = rng.uniform(-1, 1, (40, 1))
    y = X[:, 0] ** 2 + rng.normal(0, 0.1, 40)
    model = make_pipeline(PolynomialFeatures(), Ridge(1e-9))
    curve = likely.validation_curve(model, X, y, "polynomialfeatures__degree", [1, 2, 14])
    assert curve.chosen == 2
    assert np.all(np.diff(curve.train_scores) < 0)
    assert curve.to_frame().shape == (3, 4)
