"""What `find_clusters` and `explore_table` say of tables whose structure is known."""

import numpy as np
import pytest

from likely.mixtures import explore_table, find_clusters


def test_traits_are_in_the_columns_own_units(rng):
    group = np.repeat([0, 1, 2], [120, 80, 40])
    price = np.array([500, 900, 100])[group] + rng.normal(0, 20, 240)
    joined = np.datetime64("2020-01-01") + 400 * (group == 1) + rng.normal(0, 20, 240).astype(int)
    table = {
        "price": price,
        "joined": joined,
        "member": np.where(group == 2, "x", ""),
        "noise": rng.normal(size=240),
    }
    found = find_clusters(table, max_clusters=5)
    np.testing.assert_array_equal(found.labels, group + 1)
    middle, high, low = ({trait.column: trait for trait in cluster.traits} for cluster in found.clusters)
    assert [traits["price"].direction for traits in (middle, high, low)] == [0, 1, -1]
    assert high["price"].quartiles[1] == pytest.approx(np.median(price[group == 1]), abs=2)
    assert high["joined"].quartiles[1][:7] in ("2021-01", "2021-02")
    assert low["member"][2:] == ("x", 1, 0)


def test_a_long_tail_and_a_short_scale_are_not_clusters(rng):
    table = {
        "income": rng.lognormal(10, 1, 400),
        "rating": rng.integers(1, 6, 400),
        "x": rng.normal(size=400),
    }
    assert len(find_clusters(table, max_clusters=5).clusters) == 1


def test_strength_reads_like_a_correlation_and_sees_curves(rng):
    x, noise = rng.normal(size=(2, 4000))
    table = {"x": x, "linear": 0.6 * x + 0.8 * noise, "size": np.where(abs(x) > 1, "far", "near")}
    found = explore_table(table | {f"noise{j}": rng.normal(size=4000) for j in range(5)})
    pairs = {pair[:2]: pair for pair in found.dependencies}
    assert pairs["x", "linear"].strength == pytest.approx(0.6, abs=0.04)
    assert pairs["x", "linear"].correlation == pytest.approx(6 / np.pi * np.arcsin(0.3), abs=0.03)
    assert pairs["x", "size"].strength > 0.9
    assert not any("noise" in name for pair in pairs for name in pair)


def test_the_strongest_pair_among_many_columns(rng):
    X = rng.normal(size=(100, 300))
    X[:, 290] = -X[:, 7]
    assert [pair[:2] for pair in explore_table(X).dependencies] == [("x7", "x290")]


def test_odd_rows_are_odd_in_their_place(rng):
    height = rng.normal(170, 10, 300)
    weight = height - 100 + rng.normal(0, 2, 300)
    height[5], weight[5] = 155, 85  # each is ordinary by itself
    other = rng.normal(size=300)
    other[40], other[::7] = 1e6, np.nan
    odd = {row.row: row.cells for row in explore_table({"h": height, "w": weight, "z": other}).odd_rows[:2]}
    assert odd[5][0][::2] in {("h", "low"), ("w", "high")}  # either can be the wrong one
    assert [(cell.column, cell.how) for cell in odd[40]] == [("z", "high")]


def test_gaps_that_give_the_target_away_are_noticed(rng):
    left = rng.random(200) < 0.4
    found = explore_table({"left": left, "fee": np.where(left, rng.normal(size=200), np.nan)}, "left")
    assert found.notices[-1].startswith("fee being blank all but fixes left")


def test_many_clusters_come_with_a_broader_view(rng):
    broad, fine = np.divmod(np.arange(450) % 9, 3)
    centres = rng.normal(0, 100, (3, 6))[broad] + 8 * np.eye(3, 6)[fine]
    found = find_clusters(centres + rng.normal(size=centres.shape), max_clusters=10)
    assert (len(found.clusters), found.n_broad) == (9, 3)
    assert found.notices[-1].endswith("use -k 3.")
