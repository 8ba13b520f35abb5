from itertools import combinations
from math import comb

import numpy as np
import pytest
from scipy import stats

from likely import InputError, rules


def test_every_figure_matches_a_direct_count(rng):
    X = rng.random((800, 5)) < 0.5
    X[:, 3] |= X[:, :3].all(axis=1) | (X[:, 0] & (rng.random(800) < 0.2))
    X[:, 4] = np.where(rng.random(800) < 0.5, X[:, 0], X[:, 4])

    def holding(items):
        return X[:, list(items)].all(axis=1)

    def fisher(given, target, among):
        return stats.hypergeom.sf(
            np.sum(given & target) - 1, among.sum(), given.sum(), np.sum(target & among)
        )

    found = rules(X, 0.05, 0.55).set_index(["antecedent", "consequent"]).T.to_dict()
    for size in range(1, 5):
        for items in combinations(range(5), size):
            for item in set(range(5)) - set(items):
                given, target = holding(items), X[:, item]
                count = np.sum(given & target)
                if count >= 40 and count / given.sum() >= 0.55:
                    p = max(
                        fisher(given, target, holding(rest)) for rest in [(), *combinations(items, size - 1)]
                    )
                    p = min(1, p * 2**size * 5 * comb(4, size))
                    confidence = count / given.sum()
                    expected = [count, count / 800, confidence, confidence / target.mean(), p, p <= 0.05]
                    assert list(found.pop((items, item)).values()) == pytest.approx(expected, rel=1e-8, abs=0)
    assert not found


def test_unrelated_items_seldom_give_any_significant_rule(rng):
    results = [rules(rng.random((300, 25)) < 0.12, 0.01) for _ in range(40)]
    assert all(found["lift"].max() > 3 for found in results)
    assert sum(found["significant"].any() for found in results) <= 2


def test_real_rules_come_before_chance_ones_of_higher_lift_and_before_padded_ones(rng):
    X = rng.random((3000, 30)) < 0.08
    X[:, 1] |= X[:, 0] & (rng.random(3000) < 0.4)
    found = rules(X, 0.001)
    assert set(zip(found["antecedent"][:2], found["consequent"], strict=False)) == {((0,), 1), ((1,), 0)}
    assert found["significant"].sum() == 2 and found["lift"].max() > 2 * found["lift"][0]


def test_no_rules_and_bad_settings():
    assert rules([["tea"], ["milk"]], 0.5).empty and rules([["tea"], ["milk"]], 1).empty
    for setting in {"min_confidence": 50}, {"alpha": 0}:
        with pytest.raises(InputError):
            rules([["tea", "milk"]], **setting)
