import numpy as np
import pandas as pd
import pytest
from scipy import optimize, sparse
from sklearn.utils.estimator_checks import parametrize_with_checks

from benchmarks.cases import baskets as benchmark
from likely import BasketModel, InputError
from likely.baskets import _blend

CANNOT_APPLY = dict.fromkeys(
    ["check_estimator_sparse_array", "check_estimator_sparse_matrix"],
    "They take predict_proba to have a column for each class of y, and here it has one for each item.",
)


@parametrize_with_checks(
    [BasketModel(smoothing=1, layout="table")], expected_failed_checks=lambda _: CANNOT_APPLY
)
def test_scikit_learn_checks(estimator, check, monkeypatch):
    monkeypatch.setattr(_blend, "_N_FOLDS", 2)
    check(estimator)


def shoppers(rng, n):
    """Each of four kinds of shopper favours five of twenty items."""
    return rng.random((n, 20)) < np.where(np.arange(20) // 5 == rng.integers(4, size=(n, 1)), 0.6, 0.03)


@pytest.fixture(scope="module")
def model():
    return BasketModel().fit(
        pd.DataFrame(shoppers(np.random.default_rng(1), 1500), columns=list("abcdefghijklmnopqrst"))
    )


def test_beats_popularity_and_the_rules_on_groceries(data_dir):
    data = benchmark.hide_one(benchmark.groceries)
    ours = benchmark.hidden_item_quality(data, benchmark.by_model(data))
    for scores in (
        benchmark.by_popularity(data),
        benchmark.by_rules(0.003, False, data),
        benchmark.by_rules(0.001, True, data),
    ):
        theirs = benchmark.hidden_item_quality(data, scores)
        assert ours["log_loss"] < theirs["log_loss"]
        assert all(ours[name] > theirs[name] for name in ("top_1", "top_5", "reciprocal_rank"))


def test_chances_are_calibrated_at_every_stage_of_filling_a_basket(model, rng):
    whole = shoppers(rng, 1500)
    place = np.where(whole, rng.random(whole.shape), 2).argsort(axis=1).argsort(axis=1)
    rows, items = np.nonzero(whole)
    parts = place[rows] <= place[rows, items, None]
    chances, truth = model.chances(parts)[~parts], whole[rows][~parts]
    bins = np.digitize(chances, [0.03, 0.1, 0.3, 0.45])
    gaps = np.bincount(bins, chances - truth) / np.bincount(bins)
    assert len(gaps) == 5 and np.abs(gaps).max() < 0.03


def test_sees_what_no_pair_of_items_shows(rng):
    first, second = rng.integers(2, size=(2, 400))
    baskets = [[f"a{i}", f"b{j}", f"c{i ^ j}"] for i, j in zip(first, second, strict=True)]
    dist = BasketModel().fit(baskets).predict_dist([["a0", "b1"], ["a1", "b1"]])
    assert np.exp(dist.logpdf(["c1", "c0"])).min() > 0.8


def test_any_query_gets_a_distribution(model):
    queries = [[], ["a"], ["a", "b", "t"], list(model.items_[1:]), list(model.items_)]
    proba, chances = model.predict_proba(queries), model.chances(queries)
    assert np.allclose(proba.sum(axis=1), 1) and ((chances > 0) & (chances <= 1)).all()
    assert proba[1, 0] == 0 and chances[1, 0] == 1 and proba[3, 0] == 1
    assert np.allclose(chances[0], shoppers(np.random.default_rng(1), 1500).mean(axis=0), atol=1e-3)
    assert model.predict(queries).tolist() == model.items_[proba.argmax(axis=1)].tolist()
    assert np.allclose(model.chances(queries[2:3]), chances[2], atol=1e-6)


def test_suggests_only_items_that_are_not_there(model):
    table = model.suggest({"ann": ["a", "b"], "bob": list(model.items_[1:])}, 3)
    assert table["basket"].tolist() == ["ann"] * 3 + ["bob"] and table["rank"].tolist() == [1, 2, 3, 1]
    assert set(table["item"][:3]) == set("cde") and table["item"][3] == "a"
    assert table["chance"][:3].is_monotonic_decreasing


def test_items_are_matched_by_name_and_new_ones_draw_a_warning(model):
    expected = model.predict_proba([["a", "f"]])
    assert np.array_equal(model.predict_proba(pd.DataFrame({"f": [1], "b": [0], "A ": [1]})), expected)
    with pytest.warns(UserWarning, match="1 item that no training basket had, such as 'teal'"):
        assert np.array_equal(model.predict_proba([["f", "teal", "a"]]), expected)
    with pytest.raises(InputError, match="one for each of items_"):
        model.predict(np.ones((1, 3)))


def test_score_is_the_log_probability_of_a_hidden_item(model, rng):
    both = model.predict_dist([["a"], ["b"]]).logpdf(["b", "a"])
    assert both.min() - 1e-6 <= model.score([["a", "b"]]) <= both.max() + 1e-6
    assert model.score(shoppers(rng, 200)) > -2.3 > model.score(rng.random((200, 20)) < 0.2)


def test_smoothing_is_heavier_where_items_are_unrelated(model, rng):
    noise = BasketModel().fit(rng.random((300, 20)) < 0.2)
    assert noise.smoothing_ == noise.selection_.chosen > 10 * model.smoothing_
    with pytest.raises(InputError, match="smoothing"):
        BasketModel(0).fit([["tea"]])


def test_saving_threads_and_the_order_of_baskets_change_nothing(rng, reloaded):
    X = shoppers(rng, 100)
    matrix = sparse.csr_array(X)
    first = BasketModel(n_jobs=1).fit(matrix)
    for other in reloaded(first), BasketModel(n_jobs=2).fit(rng.permutation(X)):
        assert np.array_equal(other.chances(X), first.chances(X))
    assert first.score(matrix) < 0 and np.array_equal(matrix.toarray(), X)


@pytest.mark.parametrize("baskets", [[[1]], [[1, 7]], [[1], [7]], [[1, 7]] * 3, [[], [1, 7, 42], [5, 6]]])
def test_degenerate_baskets_fit(baskets, reloaded):
    model = reloaded(BasketModel().fit(baskets))
    assert np.isfinite(model.chances([[1], []])).all() and model.predict([[1]]).dtype.kind == "i"


def test_losses_have_the_right_derivatives(rng):
    design, hidden = rng.normal(size=(12, 3)), np.isin(range(12), [0, 1, 9])
    sample = _blend._Candidates(
        design, hidden, rng.uniform(1, 3, 12), np.array([5, 3, 4]), np.array([1, 2, 3])
    )
    w = rng.normal(size=3)
    for loss in _blend._next_loss(design, sample), _blend._rest_loss(design, sample):
        for order in 0, 1:
            slope = optimize.approx_fprime(w, lambda w, loss=loss, order=order: loss(w)[order])
            assert np.allclose(slope, loss(w)[order + 1], atol=1e-4)
