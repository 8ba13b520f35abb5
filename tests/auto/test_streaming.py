"""Tables too large to hold, with the thresholds lowered so that small ones count as such."""

import numpy as np
import pandas as pd
import pytest
from scipy import special

import likely
from likely import InputError
from likely.auto import _loading
from likely.auto._roles import Roles
from likely.tables import _predictions

N = 20_000


@pytest.fixture(autouse=True)
def small_limits(monkeypatch):
    monkeypatch.setattr(_loading, "_MOST_FOLDED_ROWS", 5000)
    monkeypatch.setattr(_loading, "_MOST_SAMPLE", 3000)
    monkeypatch.setattr(_predictions, "_MOST_AT_ONCE", 0)


@pytest.fixture(scope="module")
def table():
    """A chequered signal, which takes many rows to learn."""
    rng = np.random.default_rng(0)
    a, b, shop = rng.uniform(0, 4, N), rng.uniform(0, 4, N), rng.choice(["north", "south", "east"], N)
    signal = np.sin(3 * a) * np.sin(3 * b) + (shop == "east")
    return pd.DataFrame(
        {
            "id": np.arange(N),
            "a": np.where(rng.random(N) < 0.01, np.nan, a),
            "b": b,
            "shop": shop,
            "real": 1000 + signal + rng.normal(0, 0.1, N),
            "class": np.where(rng.random(N) < special.expit(4 * signal), "yes", "no"),
            "count": rng.poisson(np.exp(signal + 1)),
        }
    )


def scanned(table, *columns):
    return likely.scan_table(table[["id", "a", "b", "shop", *columns]], chunk_rows=3000)


def training_rows(table, target="real", **roles):
    data = _loading.load_dataset(
        likely.scan_table(table, chunk_rows=3000), [target], None, None, Roles(**roles), np.inf, 0
    )
    streamed = np.concatenate([batch.ys[0] for batch in data.all_rows.batches])
    return (
        data,
        table[table[target].isin(streamed)],
        table[table[target].isin(data.targets[0].y[data.fold.test])],
    )


@pytest.mark.parametrize("target", ["real", "class", "count"])
def test_boosting_learns_from_all_rows(table, reloaded, target):
    model = reloaded(likely.fit(scanned(table[:-4000], target), target, families=["boosted"]))
    assert (model.task_, model.n_rows_) == (target, N - 4000)
    n_held = model.assessment_.n_rows
    assert model.leaderboard_.rows.tolist() == [N - 4000 - n_held]
    assert f"boosted saw all {N - 4000 - n_held:,} training rows" in model.findings_[0]
    on_sample = likely.fit(table[["a", "b", "shop", target]][:2000], target, families=["boosted"])
    ours, theirs = (each.evaluate(table[-4000:]).assessment for each in (model, on_sample))
    name = ours.headline
    assert ours.scores[name] < theirs.scores[name]
    assert ours.scores[name] == pytest.approx(model.held_out_[name], abs=4 * model.assessment_.errors[name])


def test_no_held_out_row_nor_a_copy_of_one_is_streamed(table):
    doubled = pd.concat([table[["a", "b", "real"]][: N // 2]] * 2)
    data, streamed, held = training_rows(doubled)
    assert set(streamed.real) & set(held.real) <= {data.targets[0].y.min()}  # lower values are raised to this
    assert data.all_rows.n_rows == N - len(held)


def test_groups_and_later_times_are_kept_apart(table):
    table = table[["a", "real"]].assign(
        customer=[f"c{row % 400}" for row in range(N)], day=np.arange(N) // 50
    )
    _, streamed, held = training_rows(table, group="customer")
    assert not set(streamed.customer) & set(held.customer)
    _, streamed, held = training_rows(table, time="day")
    assert streamed.day.max() < held.day.min()
    assert len(streamed) > 0.9 * N


def test_the_schema_and_classes_are_those_of_the_whole_table(table):
    late = table[["a", "class"]].assign(size=np.arange(N) % 7).astype({"size": float})
    late.loc[N - 1, ["class", "size"]] = "maybe", 2.5
    late.loc[:99, "class"] = None
    model = likely.fit(likely.scan_table(late, chunk_rows=3000), "class", families=["boosted"])
    assert model.classes_.tolist() == ["maybe", "no", "yes"]
    assert (model.n_rows_, model.n_blank_) == (N - 100, 100)
    assert any("maybe (1 row)" in finding for finding in model.findings_)


def test_weights_reach_the_stream(table):
    weighted = table[["a"]].assign(
        y=np.arange(N) % 2 + table.a.fillna(0), w=np.where(np.arange(N) % 2, 900.0, 100.0)
    )
    model = likely.fit(weighted, "y", weight="w", families=["boosted"])
    assert np.mean(model.predict(weighted) - table.a.fillna(0)) == pytest.approx(0.9, abs=0.03)
    with pytest.raises(InputError, match=f"blank in row {N}"):
        likely.fit(weighted.assign(w=weighted.w.mask(weighted.index == N - 1)), "y", weight="w")


def test_streamed_predictions_and_scores_are_those_of_the_whole(table, tmp_path, monkeypatch):
    model = likely.fit(table[["id", "a", "b", "shop", "class"]][:1500], "class", families=["linear"])
    odd = table.assign(shop=table.shop.mask(table.index % 1000 == 0, "west"), b=table.b + 1.5)
    notices = model.write_predictions(scanned(odd), tmp_path / "out.parquet")
    expected = model.prediction_columns(odd)
    written = pd.read_parquet(tmp_path / "out.parquet")
    assert written.id.tolist() == table.id.tolist()
    np.testing.assert_allclose(written.p_yes, expected.columns["p_yes"])
    assert notices == expected.notices

    options = {"abstain": 0.2, "by": "shop"}
    streamed = model.evaluate(scanned(odd, "class"), **options)
    monkeypatch.setattr(_predictions, "_MOST_AT_ONCE", 1 << 30)
    whole = model.evaluate(odd, **options)
    for ours, theirs in [
        (streamed.assessment, whole.assessment),
        (streamed.by_group["east"], whole.by_group["east"]),
    ]:
        assert ours.scores | {"calibration_error": 0} == pytest.approx(
            theirs.scores | {"calibration_error": 0}
        )
        assert ours.scores["calibration_error"] == pytest.approx(theirs.scores["calibration_error"], abs=0.01)
        assert ours.errors == pytest.approx(theirs.errors, rel=0.01)
        np.testing.assert_array_equal(ours.confusion, theirs.confusion)
    assert streamed.costs == pytest.approx(whole.costs)
    assert streamed.notices == whole.notices


def test_too_little_memory_is_refused_with_the_least_that_would_do(table):
    with pytest.raises(InputError, match=r"within 100 MB. Give it --memory \d+MB") as refusal:
        likely.fit(table[:500], "real", memory="100MB")
    enough = str(refusal.value).split()[-3]
    assert (
        likely.fit(table[["a", "b", "real"]][:500], "real", memory=enough, families=["linear"]).n_rows_ == 500
    )
    with pytest.raises(InputError, match="such as 2GB"):
        likely.fit(table, "real", memory="plenty")


def test_some_of_very_few_groups_are_held_out(table):
    _, streamed, held = training_rows(table[["a", "shop", "real"]], group="shop")
    assert (held.shop.nunique(), streamed.shop.nunique()) == (1, 2)


def test_chunks_of_a_sorted_table_are_scored_as_the_whole(table, monkeypatch):
    table = table[["a", "b", "shop", "real"]].sort_values("real")[::2].reset_index(drop=True)
    table["w"] = np.where(table.index < 1500, 0, 1)
    table["till"] = np.select([table.index % 1000 == 999, table.index < 5000], ["rare", "Main"], "main")
    model = likely.fit(table[::5], "real", weight="w", drop="till", families=["linear"])
    streamed = model.evaluate(likely.scan_table(table, chunk_rows=1000), by="till")
    monkeypatch.setattr(_predictions, "_MOST_AT_ONCE", 1 << 30)
    whole = model.evaluate(table, by="till")
    assert (streamed.assessment.n_rows, streamed.n_blank) == (8500, 0)
    assert [each.n_rows for each in streamed.by_group.values()] == [8491, 9]
    for ours, theirs in (
        (streamed.assessment, whole.assessment),
        (streamed.by_group["rare"], whole.by_group["rare"]),
    ):
        assert (ours.errors["crps"], ours.gain_error) == pytest.approx(
            (theirs.errors["crps"], theirs.gain_error)
        )
        assert ours.beats_base_rate == theirs.beats_base_rate
