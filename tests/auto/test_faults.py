"""Faults that users report against other libraries, each on a small table with a known right answer."""

import numpy as np
import pandas as pd
import pytest

import likely
from likely import InputError

QUICK = ["linear", "boosted"]


@pytest.fixture
def buyer_model(people):
    return likely.fit(people, "buys", drop=["spend"], families=QUICK)


def test_columns_are_matched_by_name_and_an_absent_one_is_named(people, buyer_model):
    reordered = people[["colour", "income", "age"]].assign(extra=1)
    assert np.array_equal(buyer_model.predict_proba(reordered), buyer_model.predict_proba(people))
    with pytest.raises(InputError, match="income"):
        buyer_model.predict(people[["age", "colour"]])


def test_a_new_category_is_noted_and_not_taken_for_a_known_one(buyer_model):
    def predict(*colours):
        return buyer_model.prediction_columns(
            {"age": [100] * len(colours), "income": [48] * len(colours), "colour": colours}
        )

    known, mixed = predict("red", "green", "blue").columns["p_yes"], predict("red", "teal")
    assert mixed.columns["p_yes"][0] == pytest.approx(known[0], rel=1e-5)
    assert np.abs(known - mixed.columns["p_yes"][1]).min() > 1e-4
    assert mixed.columns["note"][0] == ""
    assert "teal" in mixed.columns["note"][1]
    assert "teal" in mixed.notices[0]


def test_a_blank_is_never_read_as_zero(people):
    people["spend"] = people.age + np.random.default_rng(1).normal(size=len(people))
    model = likely.fit(
        people, "spend", drop=["buys"], families=["linear", "boosted", "splines", "boosted_splines"]
    )
    columns = model.prediction_columns(people[:1].assign(age=np.nan)).columns
    assert 96 < columns["mean"][0] < 104
    assert "age: blank" in columns["note"][0]


@pytest.mark.parametrize("labels", [[False, True], [-1, 7, 42], ["no", "yes"], ["None", "Some"]])
def test_labels_keep_their_values_and_type(people, reloaded, labels):
    people["y"] = [labels[k] for k in pd.qcut(people.income, len(labels), labels=False)]
    model = likely.fit(people[["income", "y"]], "y", families=["linear"])
    for fitted in (model, reloaded(model)):
        predicted = fitted.predict(people).tolist()
        assert set(predicted) == set(labels)
        assert {type(label) for label in predicted} == {type(labels[0])}


def test_a_class_of_one_row_is_called_rare_and_has_a_column(rng):
    table = {"x": np.r_[rng.normal(size=30), rng.normal(3, 1, 30), 9], "y": ["a"] * 30 + ["b"] * 30 + ["c"]}
    model = likely.fit(table, "y")
    assert any("rare" in finding and "c (1 row)" in finding for finding in model.findings_)
    proba = model.predict_proba(table)
    assert proba.shape == (61, 3)
    assert proba.min() > 0
    assert np.isfinite(model.leaderboard_.log_loss).all()


@pytest.mark.parametrize("declared", [False, True])
def test_copies_and_groups_do_not_flatter_the_score(rng, declared):
    table = pd.DataFrame(rng.normal(size=(200, 4)), columns=list("abcd")).assign(y=rng.integers(2, size=200))
    table = pd.concat([table.assign(person=table.index)] * 5)
    if declared:
        table["a"] += rng.normal(0, 1e-3, 1000)
    options = {"group": "person"} if declared else {"drop": ["person"]}
    model = likely.fit(table, "y", families=["boosted", "neighbors"], **options)
    assert model.held_out_["accuracy"] == pytest.approx(0.5, abs=0.1)
    assert model.findings_[0].startswith("Nothing was found")


def test_a_declared_time_is_scored_forward_and_an_undeclared_date_draws_a_notice(rng):
    table = pd.DataFrame(
        {"day": pd.date_range("2020-01-01", periods=300), "y": rng.normal(size=300).cumsum()}
    )
    table = table.sample(frac=1, random_state=0)
    forward, shuffled = (likely.fit(table, "y", time=time, families=["boosted"]) for time in ("day", None))
    assert forward.held_out_["crps"] > 2 * shuffled.time_check_.shuffled.scores["crps"]
    assert "later in day" in forward.validation_
    assert any("--time" in finding for finding in shuffled.findings_)
    assert not any("--time" in finding for finding in forward.findings_)


def test_row_numbers_and_keys_are_set_aside(rng):
    keys = [f"K{number:06d}" for number in rng.permutation(10**6)[:400]]
    table = pd.DataFrame(
        {"row": range(400), "key": keys, "noise": rng.normal(size=400), "y": ["a"] * 200 + ["b"] * 200}
    )
    model = likely.fit(table, "y", families=QUICK)
    assert [column.name for column in model.schema_.identifiers] == ["row", "key"]
    assert model.held_out_["accuracy"] == pytest.approx(0.5, abs=0.08)
    assert list(model.predict_table(table).columns) == ["row", "key", "prediction", "p_a", "p_b", "note"]
    assert [column.name for column in model.schema_.used] == ["noise"]


def test_the_targets_unit_scales_every_prediction(people):
    dists = [
        likely.fit(
            people.assign(spend=unit * people.spend), "spend", drop=["buys"], families=QUICK
        ).predict_dist(people)
        for unit in (1, 10_000)
    ]
    for summary in (lambda d: d.mean(), lambda d: d.std(), lambda d: d.quantile([0.05, 0.95])):
        np.testing.assert_allclose(summary(dists[1]), 10_000 * summary(dists[0]), rtol=1e-3)


def test_a_wild_row_of_weight_zero_is_left_out_and_weights_count(people):
    people = people.drop(columns="buys").assign(w=1.0)
    wild = pd.concat([people, people[:1].assign(spend=1e9, income=-1e6, w=0.0)])
    plain, with_wild = (likely.fit(table, "spend", weight="w", families=QUICK) for table in (people, wild))
    np.testing.assert_allclose(with_wild.predict(people), plain.predict(people))
    both = pd.concat([people.assign(w=3.0), people.assign(spend=people.spend + 20, age=people.age + 0.01)])
    shift = likely.fit(both, "spend", weight="w", families=QUICK).predict(people) - plain.predict(people)
    assert shift.mean() == pytest.approx(5, abs=1)


def test_text_levels_use_the_declared_order_and_need_one(people):
    order = ["low", "medium", "high"]
    table = people[["income"]].assign(y=pd.qcut(people.spend, 3, labels=order).astype(str))
    model = likely.fit(table, "y", order=order, families=["ordinal", "linear"])
    assert model.task_ == "ordinal"
    assert model.predict_dist({"income": [25, 54, 80]}).median().tolist() == order
    with pytest.raises(InputError, match="need an order"):
        likely.fit(table, "y", task="ordinal")
    with pytest.raises(InputError, match="leaves out the level 'medium'"):
        likely.fit(table, "y", order=["low", "high"])
