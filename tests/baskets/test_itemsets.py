from collections import Counter
from itertools import combinations

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

from likely import InputError, itemsets
from likely.baskets import _bitsets, _itemsets, _mining


def as_dict(found):
    assert found["itemset"].is_unique
    return dict(zip(found["itemset"], found["count"], strict=True))


def by_enumeration(X, min_count, kind="all"):
    held = [np.flatnonzero(row).tolist() for row in X]
    counts = Counter(s for row in held for k in range(1, len(row) + 1) for s in combinations(row, k))
    frequent = {s: count for s, count in counts.items() if count >= min_count}
    covered = {
        smaller
        for s, count in frequent.items()
        for smaller in combinations(s, len(s) - 1)
        if kind == "maximal" or (kind == "closed" and frequent.get(smaller) == count)
    }
    return {s: count for s, count in frequent.items() if s not in covered}


@pytest.mark.parametrize("kind", ["all", "closed", "maximal"])
@pytest.mark.parametrize("dense_above", [0, 1], ids=["whole", "projected"])
@pytest.mark.parametrize(("n", "m", "density"), [(1, 4, 0.9), (64, 8, 0.6), (65, 12, 0.3), (700, 20, 0.08)])
def test_matches_enumeration(rng, monkeypatch, kind, dense_above, n, m, density):
    monkeypatch.setattr(_mining, "_DENSE", dense_above)
    monkeypatch.setattr(_mining, "_FEW_PAIR_BITS", 0)
    monkeypatch.setattr(_bitsets, "_BLOCK_WORDS", 500)
    monkeypatch.setattr(_bitsets, "_BLOCK_ENTRIES", 500)
    X = rng.random((n, m)) < density
    X[:, 0], X[:, 1], X[:, 2] = True, X[:, 3], X[:, 2] | X[:, -1]  # in all baskets, a twin, and implied
    for min_count in {1, min(n, 3), n}:
        expected = by_enumeration(X, min_count, kind)
        assert as_dict(itemsets(X, min_count / n, kind=kind)) == expected
    small = {s: count for s, count in by_enumeration(X, 1, kind).items() if len(s) <= 3}
    assert as_dict(itemsets(sparse.csr_array(X), 1 / n, kind=kind, max_size=3)) == small


@pytest.mark.parametrize(
    ("support", "sizes"), [(0.01, [88, 213, 32]), (0.001, [157, 2981, 6831, 3137, 376, 10])]
)
def test_groceries_has_the_published_counts(data_dir, support, sizes):
    found = itemsets(data_dir / "baskets/groceries.csv", support)
    assert len(found) == {0.01: 333, 0.001: 13_492}[support]
    assert np.bincount(found["size"])[1:].tolist() == sizes
    assert found.iloc[0].tolist() == [("whole milk",), 1, 2513, 2513 / 9835]


@pytest.mark.parametrize("support", [0.07, np.float32(0.07)])
def test_a_count_exactly_at_the_support_is_kept(support):
    baskets = [["tea", "milk"]] * 7 + [["bread"]] * 93
    assert as_dict(itemsets(baskets, support))["milk", "tea"] == 7
    assert as_dict(itemsets(baskets, 0.0700001)) == {("bread",): 93}


def test_order_of_baskets_and_threads_change_nothing(rng):
    X = rng.random((600, 30)) < np.linspace(0.01, 0.15, 30)
    found = itemsets(X, 0.004, n_jobs=1)
    pd.testing.assert_frame_equal(itemsets(rng.permutation(X), 0.004, n_jobs=2), found)
    assert found["count"].is_monotonic_decreasing


def test_a_support_that_would_exhaust_memory_is_refused():
    baskets = [range(60)] * 2 + [[0]]
    with pytest.raises(InputError, match=r"more than 5,000,000 itemsets.*--min-support"):
        itemsets(baskets, 0.5)
    assert as_dict(itemsets(baskets, 0.5, kind="closed")) == {(0,): 3, tuple(range(60)): 2}
    assert len(itemsets(baskets, 0.5, max_size=2)) == 60 + 60 * 59 // 2


def test_the_default_support_rises_until_the_result_is_small(rng, monkeypatch):
    X = rng.random((200, 12)) < 0.5
    assert itemsets(X)["count"].min() == 5
    monkeypatch.setattr(_itemsets, "_MOST_BY_DEFAULT", 100)
    assert as_dict(itemsets(X)) == by_enumeration(X, 40)


def test_the_result_is_the_callers_kind_of_frame():
    columns = {"tea": [1, 1, 0], "milk": [1, 0, 1]}
    assert itemsets(pl.DataFrame(columns), 0.1)["itemset"].to_list()[-1] == ["tea", "milk"]
    assert itemsets(pd.DataFrame(columns, index=list("abc")), 0.1).index.tolist() == [0, 1, 2]
    assert list(empty := itemsets(columns, 1)) == ["itemset", "size", "count", "support"] and empty.empty


@pytest.mark.parametrize(
    "setting",
    [{"min_support": s} for s in (0, 5, np.nan, "low", None)]
    + [{"kind": "open"}, {"max_size": 0}, {"layout": "wide"}],
)
def test_bad_settings(setting):
    with pytest.raises(InputError):
        itemsets([["tea", "milk"]], **setting)


@pytest.mark.parametrize("kind", ["all", "closed"])
def test_a_long_search_is_forecast_and_given_up_early(rng, monkeypatch, kind):
    X = sparse.csr_array(rng.random((100, 14)) < 0.7)
    n_sets = len(itemsets(X, 0.02, kind=kind))
    monkeypatch.setattr(_bitsets, "_BLOCK_WORDS", 5000)
    monkeypatch.setattr(_mining, "_STEPS_BEFORE_FORECAST", 1)
    search = _mining._Search(2, kind, 14, n_sets)
    frontier = _bitsets.whole_frontier(_bitsets.item_bits(X), X.sum(axis=0))
    assert search._forecast(frontier) == pytest.approx(n_sets, rel=0.3)
    search.limit = n_sets // 4
    with pytest.raises(_mining.TooManyItemsets):
        search.run(frontier)
    assert search._n_met == 0
