import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import make_moons
from sklearn.utils.estimator_checks import parametrize_with_checks

from likely import InputError, LabelSpreading, NeighborIndex
from likely.neighbors._diffusion import affinities, held_out_scores, normalised_graph, spread
from likely.neighbors._points import Cases


@pytest.fixture(scope="module")
def moons():
    X, y = make_moons(1600, noise=0.07, random_state=0)
    return X[:1000], y[:1000], X[1000:], y[1000:]


def first_labels(y, count):
    return np.concatenate([np.flatnonzero(y == label)[:count] for label in np.unique(y)])


@parametrize_with_checks([LabelSpreading()])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("compiled_links", [0, np.inf])
def test_the_series_and_its_held_out_scores_match_direct_solves(rng, monkeypatch, compiled_links):
    monkeypatch.setattr("likely.neighbors._diffusion._COMPILED_LINKS", compiled_links)
    X, alphas = rng.normal(size=(80, 3)), np.array([0.3, 0.99])
    S = normalised_graph(affinities(NeighborIndex().fit(X), X, 8))
    cases = Cases(np.arange(9), np.arange(9) % 3, np.ones(9), np.full(9, np.inf))
    Y = sparse.csc_array((cases.weight, (cases.point, cases.target)), (80, 3))
    scores, held_out = spread(S, Y, alphas, 1e-13), held_out_scores(S, Y, cases, alphas)
    for line, alpha in enumerate(alphas):
        green = np.sqrt(1 - alpha**2) * np.linalg.inv(np.eye(80) - alpha * S.toarray())
        np.testing.assert_allclose(scores[line], green @ Y, atol=1e-11)
        without = [green[i] @ (Y.toarray() * (np.arange(80) != i)[:, None]) for i in range(9)]
        np.testing.assert_allclose(held_out[line], without, atol=1e-4)


@pytest.mark.parametrize(("count", "accuracy"), [(1, 0.93), (4, 0.97), (300, 0.99)])
def test_labels_follow_the_shape_of_the_data(moons, count, accuracy):
    X, y, X_test, y_test = moons
    labelled = first_labels(y, count)
    model = LabelSpreading().fit(X[labelled], y[labelled], unlabelled=X)
    assert np.mean(model.transduction_ == y) > accuracy
    assert model.score(X_test, y_test) > accuracy
    assert model.predict_proba(X_test).min() > 0
    assert (model.selection_ is None) == (count == 1)


def test_random_labels_give_even_odds(rng, moons):
    X, _, X_test, _ = moons
    model = LabelSpreading().fit(X[:120].repeat(3, axis=0), rng.permutation(120).repeat(3) % 2, unlabelled=X)
    assert np.abs(model.predict_proba(X_test) - 0.5).mean() < 0.08


def test_an_island_without_labels_takes_after_the_nearest(rng):
    blobs = [rng.normal(size=(40, 2)) + np.array([x, 0]) for x in (0, 100, 130)]
    model = LabelSpreading().fit([blobs[0][0], blobs[1][0]], [-1, 7], unlabelled=np.vstack(blobs))
    assert model.n_unreached_ == 40
    near, island = model.predict_proba([[100, 0], [130, 0]])[:, 1]
    assert near > island > 0.5
    assert model.predict([[0, 0]]).tolist() == [-1]


def test_order_storage_and_saving_change_nothing(rng, moons, reloaded):
    X, y, X_test, _ = moons
    X, X_test, labelled = X.round(1), X_test.round(1), first_labels(y, 6)
    model = LabelSpreading().fit(X[labelled], y[labelled], unlabelled=X)
    expected = model.predict_proba(X_test)
    np.testing.assert_array_equal(reloaded(model).predict_proba(X_test), expected)
    labelled, more = rng.permutation(labelled), sparse.csr_array(rng.permutation(X)[:, ::-1])
    shuffled = LabelSpreading().fit(X[labelled, ::-1], y[labelled], unlabelled=more)
    np.testing.assert_allclose(shuffled.predict_proba(X_test[:, ::-1]), expected, atol=1e-6)


def test_minus_one_for_no_label_draws_a_warning(rng):
    with pytest.warns(UserWarning, match="unlabelled=X"):
        model = LabelSpreading().fit(rng.normal(size=(20, 2)), [0, 0, 1, 1] + [-1] * 16)
    assert model.classes_.tolist() == [-1, 0, 1]


def test_no_unlabelled_rows_is_allowed():
    model = LabelSpreading().fit([[-1.0], [1.0]], ["a", "b"], unlabelled=np.empty((0, 1)))
    np.testing.assert_allclose(model.predict_proba([[0.0]]), [[0.5, 0.5]])
    assert model.predict([[-1.0], [1.0]]).tolist() == ["a", "b"]


@pytest.mark.parametrize(
    ("settings", "unlabelled", "message"),
    [
        ({}, np.ones((3, 5)), "unlabelled rows: X has 5 features"),
        ({}, np.full((3, 4), np.nan), r"unlabelled rows: X\[0, 0\] is NaN"),
        ({"alpha": 1}, None, "alpha must be"),
        ({"n_neighbors": 9}, None, "n_neighbors is 9"),
    ],
)
def test_bad_input(settings, unlabelled, message):
    with pytest.raises(InputError, match=message):
        LabelSpreading(**settings).fit(np.eye(4), [0, 1, 0, 1], unlabelled=unlabelled)
