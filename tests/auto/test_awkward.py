"""Awkward but real targets, weights and ways of calling."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import special
from sklearn.metrics import get_scorer

import likely
from likely import InputError
from likely.distributions import coverage, log_loss

LINEAR = ["linear"]
LEVELS = ["low", "medium", "high"]


@pytest.fixture
def rated(people):
    return people[["income"]].assign(y=pd.qcut(people.spend, 3, labels=LEVELS))


def test_one_mistyped_target_does_not_move_the_other_predictions(people):
    mistyped = people.drop(columns="buys")
    mistyped.loc[5, "spend"] = 9999999
    model = likely.fit(mistyped, "spend", families=LINEAR)
    assert np.abs(model.predict(people) - people.spend).mean() < 3
    assert model.findings_[0].startswith("'spend' is 1e+07 in row 6")
    assert model.assessment_.beats_base_rate
    assert model.held_out_["absolute_error"] == pytest.approx(9999999 / 240, rel=0.01)


@pytest.mark.parametrize("decimals", [0, 2])
def test_claims_get_the_right_chance_of_being_zero(rng, reloaded, decimals):
    x = rng.normal(size=4000)
    y = (rng.random(4000) < special.expit(x - 1)) * rng.lognormal(6, 0.5, 4000)
    model = reloaded(likely.fit({"x": x, "claim": y.round(decimals)}, "claim", families=["splines"]))
    x = np.array([-1.0, 0.0, 1.5])
    dist = model.predict_dist({"x": x})
    np.testing.assert_allclose(dist.cdf(0), special.expit(1 - x), atol=0.08)
    np.testing.assert_allclose(dist.mean(), special.expit(x - 1) * np.exp(6.125), atol=0.08 * np.exp(6.125))


def test_the_size_of_survey_weights_is_no_evidence(people, rng):
    weight = rng.lognormal(size=len(people))
    small, large = (
        likely.fit(people.assign(w=unit * weight), "buys", drop="spend", weight="w", families=LINEAR)
        for unit in (0.01, 1000)
    )
    np.testing.assert_allclose(small.predict_proba(people), large.predict_proba(people), atol=1e-4)


def test_few_groups_and_intervals_that_missed_are_reported(rng):
    site, x = np.arange(200) % 2, rng.normal(size=200)
    model = likely.fit({"site": site, "x": x, "y": x + 10 * site}, "y", group="site", families=LINEAR)
    assert any("only 2 groups" in finding for finding in model.findings_)
    assert any(f"held only {model.held_out_['coverage']:.0%}" in finding for finding in model.findings_)


def test_evaluation_counts_a_group_once_and_names_a_blank_weight(people):
    people = people.drop(columns="buys").assign(person=np.arange(240), w=1.0)
    model = likely.fit(people, "spend", group="person", weight="w", families=LINEAR)
    once, repeated = (model.evaluate(pd.concat([people] * n)).assessment.errors for n in (1, 9))
    assert repeated == pytest.approx(once, rel=1e-4)
    with pytest.raises(InputError, match="'w' is blank in row 3"):
        model.evaluate(people.assign(w=people.w.mask(people.index == 2)))


@pytest.mark.parametrize("kind", ["pandas", "polars", "arrow"])
def test_an_ordered_category_is_ordinal_in_its_own_order(rated, kind):
    if kind == "polars":
        rated = pl.DataFrame({"income": rated.income, "y": pl.Series(list(rated.y), dtype=pl.Enum(LEVELS))})
    table = pa.table(rated) if kind == "arrow" else rated
    by_name = likely.fit(table, "y", families=LINEAR)
    by_values = likely.AutoClassifier(families=LINEAR).fit({"income": table["income"]}, table["y"])
    for model in by_name, by_values:
        assert model.predict_dist({"income": [25, 50, 80]}).median().tolist() == LEVELS
        assert model.predict_dist(table).classes.tolist() == LEVELS
    assert likely.fit(table, "y", task="class", families=LINEAR).task_ == "class"


def test_scikit_learns_scorers_read_ordered_levels_rightly(rated):
    X, y = rated[["income"]], rated.y.astype(str)
    model = likely.AutoClassifier(order=LEVELS, families=LINEAR).fit(X, y)
    assert get_scorer("neg_log_loss")(model, X, y) == pytest.approx(-log_loss(model.predict_dist(X), y))


@pytest.mark.parametrize(("dtype", "kind"), [("boolean", "b"), ("Int64", "i")])
def test_nullable_labels_keep_their_type(people, dtype, kind):
    X, y = people[["income"]], (people.buys == "yes").astype(dtype)
    assert likely.AutoClassifier(families=LINEAR).fit(X, y).predict(X).dtype.kind == kind


@pytest.mark.parametrize("target", ["buys", "spend"])
def test_no_rows_get_no_predictions(people, target):
    model = likely.fit(people, target, families=LINEAR)
    assert model.predict_table(people[:0]).shape == (0, model.predict_table(people).shape[1])


def test_options_may_be_any_collection(rated, reloaded):
    table = rated.assign(y=rated.y.astype(str), z=rated.income**2)
    model = likely.fit(
        table, pd.Index(["y"]), drop=table.columns[2:], order=rated.y.cat.categories, families=LINEAR
    )
    assert [column.name for column in model.schema_.used] == ["income"]
    assert reloaded(model).classes_.tolist() == LEVELS
    numbered = pd.DataFrame(table[["income", "z", "y"]].to_numpy())
    assert list(likely.fit(numbered, 2, drop=0, families=LINEAR).left_out_) == ["0"]


def test_arrays_may_hold_text_and_columns_with_a_role(people):
    X, y = people[["income", "colour"]], people.spend
    expected = likely.AutoRegressor(families=LINEAR).fit(X, y).predict(X)
    cells = people[["age", "income", "colour"]].to_numpy()
    model = likely.AutoRegressor(drop=["x0"], families=LINEAR).fit(cells, y)
    np.testing.assert_allclose(model.predict(cells), expected)
    assert coverage(model.predict_dist(cells), y) > 0.85


def test_every_form_of_costs_can_name_a_column_and_be_evaluated(people):
    model = likely.fit(people, "buys", drop="spend", families=LINEAR)
    table = likely.CostTable(["no", "yes"], ["call", "skip"], [[5, 0], [5, "income"]])
    mapping = {"no": {"call": 5, "skip": 0}, "yes": {"call": 5, "skip": "income"}}
    assert model.evaluate(people, costs=mapping).costs == model.evaluate(people, costs=table).costs
    for costs in "zero_one", lambda y, action: y != action:
        paid = model.evaluate(people, costs=costs).costs["model"]
        assert paid == pytest.approx(np.mean(model.predict(people) != people.buys))


@pytest.mark.parametrize("name", ["Unnamed: 0", "__index_level_0__"])
def test_the_saved_index_of_a_sample_is_no_input(people, rng, name):
    table = people.sort_values("buys").assign(**{name: np.sort(rng.choice(10**5, 240, replace=False))})
    assert [column.name for column in likely.fit(table, "buys", families=LINEAR).schema_.identifiers] == [
        name
    ]
