"""Unfamiliar rows, drift, reasons, groups and what to label next."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_moons

import likely
from likely import reports

LINEAR = ["linear"]


@pytest.fixture
def spend(people):
    return likely.fit(people, "spend", drop="buys", families=["linear", "boosted"])


@pytest.fixture
def buys(people):
    return likely.fit(people, "buys", drop="spend", families=LINEAR)


def test_a_far_row_gets_a_note_and_no_false_confidence(people, buys, reloaded):
    rows = {"age": [100, 100], "income": [70, 500], "colour": ["red", "red"]}
    table = reloaded(buys).predict_table(rows)
    assert table.note.tolist() == ["", "income: far above the training rows"]
    assert table.p_yes[0] > 0.97
    assert table.p_yes[1] == pytest.approx(np.mean(people.buys == "yes"), abs=0.02)
    # Trees are flat beyond the training rows, so their interval must reach the truth by its width alone.
    low, high = (
        likely.fit(people, "spend", drop="buys", families=["boosted"]).predict_dist(rows).interval(0.9)
    )
    assert high[0] - low[0] < 25
    assert low[1] < 515 < high[1]


def test_a_wild_value_in_an_idle_column_is_noted_and_does_no_harm(spend):
    table = spend.predict_table({"age": [100, -1e9], "income": [50, 50], "colour": ["blue", "blue"]})
    assert table.note[1] == "age: far below the training rows"
    np.testing.assert_allclose(
        table.loc[1, ["lower", "upper"]].tolist(), table.loc[0, ["lower", "upper"]].tolist(), atol=3
    )


def test_usual_values_in_an_unusual_combination_are_noted(rng):
    height = rng.normal(170, 10, 500)
    table = {"height": height, "span": height + rng.normal(0, 2, 500), "y": height + rng.normal(0, 5, 500)}
    notes = (
        likely.fit(table, "y", families=LINEAR).predict_table({"height": [190, 190], "span": [191, 150]}).note
    )
    assert notes[0] == ""
    assert set(notes[1].removesuffix(": unlike any training row together").split(" and ")) == {
        "height",
        "span",
    }


def test_rows_like_the_training_rows_draw_no_notes_and_no_drift(rng):
    def draw(n):
        skewed = {f"s{j}": rng.lognormal(0, 1.5, n) for j in range(5)}
        return pd.DataFrame(skewed | {"town": rng.zipf(1.3, n).astype(str), "x": rng.normal(size=n)}).assign(
            town=lambda table: "t" + table.town, y=lambda table: table.x + rng.normal(size=n)
        )

    model, new = likely.fit(draw(1000), "y", families=LINEAR), draw(3000)
    assert model.drift(new) == {}
    assert model.predict_table(new).note.str.contains("training row").mean() < 0.005


def test_drift_is_named_by_column_in_predict_and_evaluate(people, spend):
    moved = people.assign(income=people.income + 10, colour="red", age=people.age.mask(people.index % 2 == 0))
    assert spend.drift(moved) == {
        "colour": "another mix of values",
        "age": "more blank values",
        "income": "higher",
    }
    assert "drifted" in spend.prediction_columns(moved).notices[0]
    assert "income (higher)" in spend.evaluate(moved).notices[0]


def test_contributions_recover_an_additive_truth(people, spend):
    found = spend.explain(people)
    np.testing.assert_allclose(found.income, people.income - people.income.mean(), atol=2.5)
    is_red = people.colour == "red"
    np.testing.assert_allclose(found.colour, 15 * (is_red - is_red.mean()), atol=2.5)


def test_reasons_speak_of_the_predicted_class_in_the_users_words(buys):
    table = buys.predict_table(
        {"age": [100, 100], "income": [51, 25], "colour": ["red", "green"]}, explain=True
    )
    assert table.prediction.tolist() == ["yes", "no"]
    assert table.reason_1[0].startswith("colour = red (+")
    assert table.reason_1[1].startswith("income = 25 (+")


def test_effect_curves_follow_the_truth(spend):
    effects = {effect.column: effect for effect in spend.targets_[0].effects}
    assert np.polyfit(effects["income"].values, effects["income"].response[:, 0], 1)[0] == pytest.approx(
        1, abs=0.1
    )
    by_colour = dict(zip(effects["colour"].values, effects["colour"].response[:, 0], strict=True))
    assert by_colour["red"] - by_colour["blue"] == pytest.approx(15, abs=1.5)
    assert "How they matter" in reports.render_report(spend)


def test_the_learning_curve_tells_a_hungry_model_from_a_sated_one(rng):
    def verdict(n_rows, n_columns):
        X = rng.normal(size=(n_rows, n_columns))
        model = likely.AutoRegressor(families=LINEAR).fit(X, X.sum(axis=1) + rng.normal(size=n_rows))
        return model.targets_[0].learning_curve.more_would_help

    assert verdict(200, 60)
    assert not verdict(3000, 2)


def test_each_group_is_scored_as_it_would_be_alone(people, spend):
    groups = spend.evaluate(people, by="Colour").by_group
    assert list(groups) == ["blue", "green", "red"]
    assert groups["red"].scores == pytest.approx(
        spend.evaluate(people[people.colour == "red"]).assessment.scores
    )
    by_age = spend.evaluate(people.assign(age=people.age.mask(people.index < 40)), by="age")
    assert [each.n_rows for each in by_age.by_group.values()] == [40] * 6
    assert list(by_age.by_group)[-1] == "(blank)"
    assert "for every group" in reports.render_evaluation(spend, by_age)


def test_the_trade_is_the_error_rate_of_the_surest_rows(people, buys):
    trade, dist = buys.evaluate(people).trade, buys.predict_dist(people)
    wrong = (dist.mode() != people.buys.to_numpy())[np.argsort(-dist.proba.max(axis=1))]
    np.testing.assert_allclose(
        trade.loss, [wrong[: round(240 * (1 - share))].mean() for share in trade.abstained]
    )


def test_rows_to_label_lie_near_the_boundary_and_differ(people, buys):
    pool = pd.concat([people] * 3, ignore_index=True)
    chosen = buys.predict_table(pool, label_next=10)
    assert len(set(chosen.row % 240)) == 10
    assert chosen.p_yes.between(0.2, 0.8).all()
    np.testing.assert_allclose(chosen.p_yes, buys.predict_proba(pool.iloc[chosen.row - 1])[:, 1], rtol=1e-5)


def test_rows_with_a_blank_target_help_where_they_show_the_classes(reloaded):
    X, y = make_moons(2000, noise=0.07, random_state=0)
    table = pd.DataFrame(X, columns=["a", "b"]).assign(side=np.array(["in", "out"], object)[y])
    partly = table[:1000].assign(side=table.side[:1000].where(np.arange(1000) < 24))
    model, alone = reloaded(likely.fit(partly, "side")), likely.fit(partly[:24], "side")
    assert any("used as unlabelled data" in finding for finding in model.findings_)
    with_blanks, without = (
        each.evaluate(table[1000:]).assessment.scores["log_loss"] for each in (model, alone)
    )
    assert with_blanks < 0.7 * without


def test_rows_that_have_their_label_are_not_asked_for(people, buys):
    chosen = buys.predict_table(people.assign(buys=people.buys[:200]), label_next=50)
    assert sorted(chosen.row) == list(range(201, 241))


def test_no_rows_have_no_reasons(people, buys):
    table = buys.predict_table(people[:0], explain=True, label_next=3)
    assert len(table) == 0 and {"row", "reason_1"} <= set(table)


def test_a_far_row_has_no_reason_for_what_the_base_rate_says(buys):
    assert (
        buys.predict_table({"age": [100], "income": [5000], "colour": ["red"]}, explain=True).reason_1[0]
        == ""
    )


def test_a_far_row_is_doubted_where_importance_was_not_measured(people, buys):
    buys.targets_[0].importance = {}
    chance = buys.predict_proba({"age": [100], "income": [5000], "colour": ["red"]})[0, 1]
    assert chance == pytest.approx(np.mean(people.buys == "yes"), abs=0.02)


def test_a_count_does_not_explode_for_a_far_row(rng):
    x, rare = rng.normal(size=300), np.where(np.arange(300) < 5, 2.5, 0)
    model = likely.fit({"x": x, "rare": rare, "n": rng.poisson(np.exp(1 + 0.5 * x))}, "n", families=LINEAR)
    table = model.predict_table({"x": [100, 0], "rare": [0, 1e6]})
    assert table["mean"][0] < 1000 and table.lower[0] < 5
    assert table.note.tolist() == ["x: far above the training rows", "rare: far above the training rows"]


def test_a_class_never_seen_counts_as_wrong(people, buys):
    evaluation = buys.evaluate(people.assign(buys=people.buys.mask(people.index < 24, "maybe")), abstain=0.9)
    wrong = 0.1 + np.sum(buys.predict(people[24:]) != people.buys[24:]) / 240
    assert [evaluation.costs["model"], evaluation.trade.loss[0]] == pytest.approx([wrong, wrong])
    assert "24 rows have a class that the model has never seen" in evaluation.notices[0]


def test_groups_of_piles_dates_and_unreadable_numbers(people, buys):
    def sizes(column):
        groups = buys.evaluate(people.assign(by=column), by="by").by_group
        return {name: each.n_rows for name, each in groups.items()}

    assert sizes(np.maximum(np.arange(240) - 219, 0) * 1.5) == {"under 1.5": 220, "1.5 or more": 20}
    assert sizes(pd.date_range("2020-01-01", periods=240))["2020-07-11 or later"] == 48
    assert sizes(["ask", *people.age[1:].round(2)])["(blank)"] == 1


def test_the_learning_curve_adds_whole_groups(rng):
    """Each shop's rows are near copies, so a share of the rows would still show nearly every shop."""
    X = np.repeat(rng.normal(size=(150, 40)), 8, axis=0)
    table = pd.DataFrame(X + rng.normal(0, 0.01, X.shape)).add_prefix("x")
    table = table.assign(shop=np.arange(1200) // 8, y=X.sum(axis=1) + np.repeat(rng.normal(0, 2, 150), 8))
    assert likely.fit(table, "y", group="shop", families=LINEAR).targets_[0].learning_curve.more_would_help


def test_predictions_do_not_replace_their_input(people, buys, tmp_path):
    people.to_csv(path := tmp_path / "people.csv", index=False)
    with pytest.raises(likely.InputError, match="overwrite the input"):
        buys.write_predictions(path, path)


def test_new_categories_are_counted_by_column(people, buys):
    notices = buys.prediction_columns(
        people[:10].assign(colour=["teal", "pink", "it's", "teal"] + ["red"] * 6)
    ).notices
    assert notices == ["4 rows have a note: colour: new category 'teal', and the like (4 rows)."]


@pytest.mark.parametrize("task", ["class", "real", "count"])
def test_where_rows_recur_a_copy_gets_its_recorded_target_and_a_new_row_does_not(rng, reloaded, task):
    x = rng.normal(size=(700, 3))
    z = x[:, 0] + rng.normal(size=700)
    y = {"class": z > 0, "real": z, "count": rng.poisson(np.exp(1 + z / 2))}[task]
    table = pd.DataFrame(x, columns=["a", "b", "c"]).assign(y=y)
    seen, new = table[200:300], table[300:]
    once, again = (
        reloaded(likely.fit(rows, "y", task=task, families=["linear"]))
        for rows in (table[:300], pd.concat([table[:300], table[:100]]).sample(frac=1, random_state=0))
    )

    def ratio(rows):
        ours, plain = (model.evaluate(rows).assessment for model in (again, once))
        return ours.scores[ours.headline] / plain.scores[plain.headline]

    assert ratio(seen) < 0.5 and ratio(new) == pytest.approx(1, abs=0.05)
    assert again.predict_table(table[299:301]).note.tolist() == ["a copy of a training row", ""]
    assert any("recur" in finding for finding in again.findings_)
    assert again.predict_table(table[200:305], label_next=1).row.item() > 100


def test_a_new_category_does_not_make_a_copy_of_a_row_with_a_blank(rng):
    x = rng.normal(size=200)
    table = pd.DataFrame(
        {"x": x, "kind": ["a", "b", "c", None] * 50, "y": 2 * x + rng.logistic(size=200) > 0}
    )
    model, blanks = likely.fit(pd.concat([table] * 2), "y", families=LINEAR), table[3::4]
    known, new = (model.predict_table(rows) for rows in (blanks, blanks.assign(kind="z")))
    assert known.note.str.contains("copy").all() and not new.note.str.contains("copy").any()
    assert known.prediction.tolist() == blanks.y.tolist() != new.prediction.tolist()


def test_twins_within_a_group_say_nothing_of_a_new_group(rng):
    x = rng.normal(size=200)
    visits = pd.DataFrame({"patient": range(200), "x": x, "y": 2 * x + rng.logistic(size=200) > 0})
    model = likely.fit(pd.concat([visits] * 2), "y", group="patient", families=LINEAR)
    assert model.assessment_.beats_base_rate and model.targets_[0].recurring is None


def test_copies_do_not_vouch_for_inputs_that_also_meet_by_chance(rng):
    x = rng.integers(4, size=(400, 5))
    table = pd.DataFrame(x, columns=list("abcde")).assign(y=x[:, 0] - 1.5 + rng.logistic(size=400) > 0)
    model = likely.fit(table.loc[table.index.repeat(2)], "y", families=LINEAR)
    assert model.assessment_.beats_base_rate and model.targets_[0].recurring is None


def test_inputs_that_recur_by_chance_are_no_copies(rng):
    x = rng.integers(2, size=(900, 9))
    table = pd.DataFrame(x, columns=list("abcdefghi")).assign(y=4 * x[:, 0] - 2 + rng.logistic(size=900) > 0)
    assert likely.fit(table, "y", families=["linear"]).targets_[0].recurring is None
