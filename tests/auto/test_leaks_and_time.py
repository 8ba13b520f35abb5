import numpy as np
import pandas as pd
import pytest
from sklearn.neighbors import KNeighborsRegressor

import likely
from benchmarks import data
from likely import reports
from likely.distributions import coverage, log_loss

LINEAR, QUICK = ["linear"], ["linear", "boosted"]


def test_titanic_leaks_are_named_with_the_score_without_them(data_dir, reloaded):
    model = reloaded(likely.fit(data_dir / "tables/titanic.csv", "survived", families=LINEAR))
    assert list(model.leak_.columns) == ["boat", "body"]
    assert model.held_out_["accuracy"] > 0.95
    honest = likely.fit(data_dir / "tables/titanic.csv", "survived", families=LINEAR, drop=["boat", "body"])
    assert honest.leak_ is None
    assert model.leak_.without.scores == pytest.approx(honest.held_out_)
    assert model.findings_[0].endswith("--drop boat --drop body.")
    assert "too good to be true" in reports.render_report(model)


def test_a_column_that_leaks_only_by_being_blank(data_dir):
    model = likely.fit(data_dir / "tables/titanic.csv", "survived", families=LINEAR, drop="boat")
    assert list(model.leak_.columns) == ["body"]


@pytest.mark.parametrize("name", ["diamonds", "yacht", "iris", "penguins", "hypothyroid"])
def test_honest_strong_predictors_in_sorted_files_raise_no_alarm(data_dir, name):
    table, target = data.table(name)
    model = likely.fit(table[:: -(-len(table) // 1500)], target, families=LINEAR)
    assert model.assessment_.beats_base_rate
    assert (model.leak_, model.time_check_) == (None, None)


def test_a_copy_and_a_sum_of_the_target_are_leaks(people, rng):
    table = people.drop(columns="buys")
    taxed = likely.fit(
        table.assign(**{"with tax": table.spend * 1.2 + rng.normal(0, 0.05, 240)}), "spend", families=LINEAR
    )
    assert taxed.leak_.flags == "--drop 'with tax'"
    card = rng.uniform(0, 50, 240)
    summed = likely.fit(table.assign(card=card, cash=table.spend - card), "spend", families=LINEAR)
    assert list(summed.leak_.columns) == ["card", "cash"]


def drifting(rng, n=600):
    """The level of `y` wanders, and `gauge` lets trees tell when a row is from."""
    clock, x = np.linspace(0, 1, n), rng.normal(size=n)
    level = np.cumsum(rng.normal(0.02, 0.15, n))
    return pd.DataFrame(
        {"x": x, "gauge": clock + rng.normal(0, 0.02, n), "y": level + x + rng.normal(0, 0.2, n)}
    )


@pytest.mark.parametrize("dated", [False, True])
def test_where_the_future_is_harder_it_gives_the_headline(rng, reloaded, dated):
    table = drifting(rng)
    if dated:
        table = table.assign(day=pd.date_range("2020-01-01", periods=len(table))).sample(
            frac=1, random_state=0
        )
    model = reloaded(likely.fit(table, "y", families=QUICK))
    check = model.time_check_
    assert (check.column, check.is_headline) == ("day" if dated else None, True)
    assert model.held_out_ == check.forward.scores
    assert model.held_out_["crps"] > 1.5 * check.shuffled.scores["crps"]
    assert "later" in model.validation_
    assert "forward in time" in model.findings_[0]
    assert "Does it hold for later rows?" in reports.render_report(model)
    if dated:
        assert model.drift(table) == {}
        assert model.drift(table.assign(day=table.day + pd.Timedelta(days=400))) == {"day": "later"}


def test_an_idle_date_is_scored_forward_but_changes_no_headline(people):
    model = likely.fit(
        people.assign(day=pd.date_range("2020-01-01", periods=240)), "spend", drop="buys", families=LINEAR
    )
    assert not model.time_check_.is_headline
    assert model.held_out_ == model.time_check_.shuffled.scores


@pytest.mark.parametrize("by", ["y", "shop"])
def test_a_file_sorted_by_its_target_or_a_group_is_no_time_series(rng, by):
    shop, x = rng.integers(8, size=600), rng.normal(size=600)
    table = pd.DataFrame(
        {"shop": np.array(list("abcdefgh"))[shop], "x": x, "y": shop + x + rng.normal(size=600)}
    )
    assert likely.fit(table.sort_values(by), "y", families=LINEAR).time_check_ is None


@pytest.mark.parametrize("name", ["bank_marketing", "beijing_pm25"])
def test_tables_in_time_order_are_scored_forward(data_dir, name):
    table, target = data.table(name)
    model = likely.fit(
        table[::16], target, task="class" if name == "bank_marketing" else "real", families=LINEAR
    )
    assert model.time_check_.column is None
    assert model.time_check_.forward.n_rows == pytest.approx(len(table) / 32, rel=0.01)


def test_a_column_erased_after_the_rare_outcome_is_a_leak(people, rng):
    left = people.spend > 65
    table = people[["age", "income"]].assign(
        left=left, renewal=np.where(left & (rng.random(240) < 0.6), np.nan, rng.normal(size=240))
    )
    assert likely.fit(table, "left", families=LINEAR).leak_.columns == {
        "renewal": "is blank for one outcome only"
    }


def test_a_leak_is_found_among_few_groups(people):
    table = people.assign(shop=np.arange(240) % 40, receipt=people.age.where(people.buys == "yes"))
    model = likely.fit(table, "buys", drop="spend", group="shop", families=LINEAR)
    assert list(model.leak_.columns) == ["receipt"]


@pytest.mark.parametrize("time", [None, "day"])
def test_a_trend_is_no_leak(rng, time):
    table = {"day": pd.date_range("2020-01-01", periods=200), "x": rng.normal(size=200)}
    model = likely.fit(pd.DataFrame(table).assign(y=np.arange(200) ** 1.3), "y", time=time, families=LINEAR)
    assert model.leak_ is None
    effect = model.targets_[0].effects[0]
    days = (pd.to_datetime(effect.values) - table["day"][0]).days
    assert effect.column == "day" and np.corrcoef(effect.response[:, 0], days**1.3)[0, 1] > 0.99


def test_a_leak_is_judged_on_the_same_folds_where_the_headline_is_forward(rng):
    table = drifting(rng, 300).assign(day=pd.date_range("2020-01-01", periods=300))
    table["remark"] = np.where(
        table.y > table.y.rolling(40, min_periods=1, center=True).median() + 1.5, 1.0, np.nan
    )
    table["y"] = table.y.where(table.remark.isna(), 0.0)
    model = likely.fit(table, "y", families=[KNeighborsRegressor(5)])
    assert model.time_check_.is_headline
    assert f"not {model.time_check_.shuffled.scores['absolute_error']:.4g}" in model.findings_[0]
    assert "on rows held out at random" in model.findings_[0]


def test_a_gain_that_is_gone_for_later_rows_is_not_called_nothing(rng):
    level = np.repeat(rng.normal(size=40), 10)
    table = pd.DataFrame(
        {"day": pd.date_range("2020-01-01", periods=400), "y": level + rng.normal(0, 0.2, 400)}
    )
    model = likely.fit(table, "y", families=["boosted"])
    assert model.time_check_.is_headline and not model.assessment_.beats_base_rate
    page = reports.render_report(model)
    assert "It does not hold for later rows" in page
    assert "Nothing was found" not in page and "None can be named" not in page


@pytest.mark.parametrize("task", ["real", "count", "class"])
def test_rows_after_the_last_date_get_only_the_confidence_that_was_earned_forward(rng, task):
    level = np.repeat(rng.normal(size=80), 15) + rng.normal(0, 0.2, 1200)
    y = {"real": level, "count": rng.poisson(np.clip(20 + 7 * level, 0, None)), "class": level > 0}[task]
    table = pd.DataFrame({"day": pd.date_range("2020-01-01", periods=1200), "y": y})
    past, future = table[:600], table[600:]
    model = likely.fit(past, "y", task=task, families=["boosted"])
    known, later = model.predict_dist(past), model.predict_dist(future)
    if task == "class":
        assert known.proba.max(axis=1).mean() > 0.8 and log_loss(later, future.y) < np.log(2) + 0.1
    else:
        assert later.std().mean() > 1.3 * known.std().mean() and coverage(later, future.y) > 0.7


def test_each_target_has_its_own_caution_and_a_model_saved_without_one_has_none(rng):
    x, level = rng.normal(size=300), np.repeat(rng.normal(size=20), 15) + rng.normal(0, 0.1, 300)
    days = pd.date_range("2020-01-01", periods=300)
    table = pd.DataFrame({"day": days, "x": x, "drifting": level, "steady": x + rng.normal(size=300)})
    model = likely.fit(table, ["drifting", "steady"], families=["boosted"])
    later = table.assign(day=days[-1] + pd.Timedelta(days=1))
    cautious = model.predict_dist(later).std()
    for target in model.targets_:
        del target.caution
    drifting, steady = np.mean(cautious / model.predict_dist(later).std(), axis=0)
    assert drifting > 2 and steady < 1.3


@pytest.mark.parametrize(("name", "warned"), [("visited", True), ("date_of_birth", False)])
def test_dates_of_too_few_rows_to_check_draw_a_warning(people, name, warned):
    table = people[:60].assign(**{name: pd.date_range("2020-01-01", periods=60)})
    findings = likely.fit(table, "spend", drop="buys", families=LINEAR).findings_
    assert any(f"--time {name}" in finding for finding in findings) == warned


def test_an_estimator_that_refuses_few_rows_only_loses_the_checks(people):
    table = people.assign(day=pd.date_range("2020-01-01", periods=240))
    model = likely.fit(table, "spend", drop="buys", families=[KNeighborsRegressor(150)])
    assert (model.time_check_, model.targets_[0].learning_curve) == (None, None)
    assert "--time day" in model.findings_[-1]


def test_a_budget_too_short_for_any_model_does_not_blame_the_columns(people):
    model = likely.fit(people, "spend", drop="buys", budget=1e-3)
    assert model.findings_[0].startswith("The budget left no time to fit any model")
    page = reports.render_report(model)
    assert "No model was fitted" in page and "Nothing was found" not in page
    assert "No reasons can be given" in model.prediction_columns(people, explain=True).notices[0]
