"""What holds for every factor model."""

import numpy as np
import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

from likely import ICA, LSA, PCA, FactorAnalysis, InputError, Topics

MODELS = [PCA, FactorAnalysis, ICA, LSA, Topics]
DENSITIES = [PCA, FactorAnalysis, ICA]


@parametrize_with_checks([PCA(), FactorAnalysis(), ICA(), LSA(), Topics(max_components=2)])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.fixture
def X(rng):
    return rng.poisson(rng.exponential(size=(300, 2)) @ rng.exponential(3, (2, 8))).astype(float)


@pytest.mark.parametrize("model", MODELS)
def test_saving_and_threads_change_nothing(model, X, reloaded):
    X.flags.writeable = False
    fitted = model(n_jobs=1).fit(X)
    np.testing.assert_array_equal(reloaded(fitted).transform(X), fitted.transform(X))
    np.testing.assert_array_equal(model(n_jobs=2).fit(X).components_, fitted.components_)
    assert reloaded(fitted).selection_.chosen == fitted.n_components_ == len(fitted.get_feature_names_out())


@pytest.mark.parametrize("model", MODELS)
def test_degenerate_tables_fit_or_are_refused(model, X):
    for table in X[:2], X[:4], X[:, :1], np.column_stack([X, X[:, 0], np.ones(len(X))]):
        fitted = model().fit(table)
        assert np.isfinite(fitted.transform(table)).all()
        assert model is LSA or np.isfinite(fitted.score_samples(table)).all()
    with pytest.raises(InputError, match="at least two rows"):
        model().fit(X[:1])
    with pytest.raises(InputError, match="n_components must be"):
        model(0).fit(X)


@pytest.mark.parametrize("model", DENSITIES)
def test_order_origin_and_dtype_change_nothing(model, X):
    expected = model(2).fit_transform(X)
    for changed in X[::-1, ::-1] + 1e9, (X[::-1] + 50_000).astype(np.float32):
        np.testing.assert_allclose(model(2).fit_transform(changed)[::-1], expected, atol=0.01)


@pytest.mark.parametrize("model", DENSITIES)
def test_huge_numbers_fit_or_are_refused(model, X):
    huge = (X * 1e25).astype(np.float32)
    assert model(2).fit(huge).score(huge) == pytest.approx(
        model(2).fit(X).score(X) - 8 * np.log(1e25), abs=0.01
    )
    with np.errstate(all="ignore"), pytest.raises(InputError, match="squares overflow"):
        model(2).fit(X * 1e200)


@pytest.mark.parametrize("model", DENSITIES)
def test_samples_have_the_datas_moments(model, X):
    drawn = model(2).fit(X).sample(50_000, random_state=0)
    np.testing.assert_allclose(drawn.mean(axis=0), X.mean(axis=0), atol=0.2)
    np.testing.assert_allclose(np.cov(drawn.T), np.cov(X.T), rtol=0.1, atol=4)
    with pytest.raises(InputError, match="n_samples must be"):
        model(2).fit(X).sample(2.5)


@pytest.mark.parametrize("model", [PCA(whiten=True), PCA(3, whiten=True), ICA(), ICA(3)])
@pytest.mark.parametrize(("dtype", "origin"), [(np.float64, 0), (np.float32, 0), (np.float32, 1000)])
def test_a_sum_of_two_columns_is_no_third_component(rng, recwarn, model, dtype, origin):
    two = rng.laplace(origin, size=(200, 2)).astype(dtype)
    X = np.column_stack([two, two.sum(axis=1)])
    scores = model.fit_transform(X)
    assert model.rank_ == scores.shape[1] == 2
    assert any("only 2 of the 3" in str(warning.message) for warning in recwarn) == (model.n_components == 3)
    np.testing.assert_allclose(model.inverse_transform(scores), X, atol=1e-3)
