import math

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import stats
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.svm import LinearSVC
from sklearn.utils.estimator_checks import parametrize_with_checks

import likely
from benchmarks import data
from likely import InputError
from likely.auto._families import FAMILIES
from likely.distributions import coverage, crps, log_loss

QUICK = ["linear", "boosted"]


@parametrize_with_checks(
    [likely.AutoClassifier(families=["linear"]), likely.AutoRegressor(families=["linear"])],
    expected_failed_checks=lambda _: {
        "check_sample_weight_equivalence_on_dense_data": "folds are drawn from the rows, so copies change them"
    },
)
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    ("name", "values", "task"),
    [
        ("y", [0, 1], "class"),
        ("y", [1.5, 2.5], "class"),
        ("y", ["a", "b", "c"], "class"),
        ("y", [101, 205, 310], "class"),
        ("wine_type", [1, 2, 3], "class"),
        ("quality", [3, 4, 5, 6, 7], "real"),
        ("dose", [10, 20, 50, 100], "real"),
        ("visits", [0, 1, 2, 3, 7], "count"),
        ("change", [-1, 0, 1, 2], "real"),
    ],
)
def test_the_task_is_inferred(rng, name, values, task):
    table = {"x": rng.normal(size=60), name: np.resize(values, 60)}
    assert likely.fit(table, name, families=["linear"]).task_ == task


@pytest.mark.parametrize("target", ["buys", "spend"])
@pytest.mark.parametrize(
    "family", [f.name for f in FAMILIES if f.name not in ("words", "ordinal") and not f.uses_unlabelled]
)
def test_every_family_learns_and_is_saved(people, reloaded, family, target):
    table = people[:100][["income", "colour", target]]
    model = likely.fit(table, target, families=[family])
    assert family in model.leaderboard_.family.tolist()
    assert model.assessment_.beats_base_rate
    pd.testing.assert_frame_equal(reloaded(model).predict_table(table), model.predict_table(table))


def test_the_same_seed_gives_the_same_file_on_any_threads(people, tmp_path):
    for n_jobs in (1, 2):
        model = likely.fit(people[:80], "spend", drop=["buys"], n_jobs=n_jobs)
        model.set_params(n_jobs=None).save(tmp_path / str(n_jobs))
    assert (tmp_path / "1").read_bytes() == (tmp_path / "2").read_bytes()


def test_every_kind_of_table_gives_the_same_model(people, tmp_path):
    people = people.drop(columns="spend")
    people.to_csv(tmp_path / "people.csv", index=False)
    tables = [people, pl.from_pandas(people), pa.table(people), tmp_path / "people.csv"]
    results = [likely.fit(table, "buys", families=["linear"]).predict_table(table) for table in tables]
    assert [type(result) for result in results] == [pd.DataFrame, pl.DataFrame, pa.Table, pd.DataFrame]
    for result in results[1:]:
        np.testing.assert_allclose(np.asarray(result["p_yes"]), results[0]["p_yes"], atol=1e-6)


def test_intervals_follow_the_noise_and_the_held_out_score_is_honest(rng):
    X = rng.uniform(-1, 1, (6000, 3))
    noise_sd = np.where(X[:, 1] > 0, 2.0, 0.5)
    y = 4 * np.abs(X[:, 0]) + noise_sd * rng.normal(size=6000)
    model = likely.AutoRegressor(families=["splines", "boosted"]).fit(X[:2000], y[:2000])
    dist, y, noise_sd = model.predict_dist(X[2000:]), y[2000:], noise_sd[2000:]
    for rows in (noise_sd > 1, noise_sd < 1):
        assert coverage(dist[rows], y[rows]) == pytest.approx(0.9, abs=0.03)
    assert crps(dist, y) < 1.04 * noise_sd.mean() / math.sqrt(math.pi)
    assert abs(model.held_out_["crps"] - crps(dist, y)) < 3 * model.assessment_.errors["crps"]
    assert next(iter(model.targets_[0].importance)) == "x0"


def test_the_held_out_score_of_a_stack_on_noise_is_not_optimistic(rng):
    gains = []
    for _ in range(8):
        model = likely.AutoClassifier(families=["linear", "boosted", "splines", "neighbors"])
        assessment = model.fit(rng.normal(size=(60, 5)), np.arange(60) % 2).assessment_
        gains.append(math.log(2) - assessment.scores["log_loss"])
    assert np.mean(gains) < 0.01


def test_a_skewed_positive_target_gets_positive_skewed_intervals(rng):
    x = rng.normal(size=600)
    model = likely.fit({"x": x, "price": np.exp(5 + x + rng.normal(0, 0.5, 600))}, "price", families=QUICK)
    expected = stats.lognorm(0.5, scale=np.exp(5 + np.array([-1.0, 1.0]))).interval(0.9)
    np.testing.assert_allclose(model.predict_dist({"x": [-1.0, 1.0]}).interval(0.9), expected, rtol=0.15)


@pytest.mark.parametrize("kind", ["poisson", "narrow"])
def test_counts_get_a_distribution_over_counts(rng, kind):
    x = rng.uniform(0, 1, 2000)
    truth = stats.poisson(np.exp(3 * x - 1)) if kind == "poisson" else stats.binom(10, 0.1 + 0.85 * x)
    y = truth.rvs(random_state=rng)
    model = likely.fit({"x": x[:1000], "n": y[:1000]}, "n", families=["splines", "boosted"])
    dist = model.predict_dist({"x": x[1000:]})
    assert model.task_ == "count"
    assert log_loss(dist, y[1000:]) < -truth.logpmf(y)[1000:].mean() + 0.04
    assert np.all(dist.quantile([0.01, 0.9]) % 1 == 0)


def test_several_numbers_are_predicted_jointly(rng, reloaded):
    x, shared = rng.normal(size=(2, 400))
    table = pd.DataFrame({"x": x, "u": x + shared, "v": 5 - x + shared + rng.normal(0, 0.3, 400)})
    model = reloaded(likely.fit(table, ["u", "v"], families=["linear"]))
    assert np.corrcoef(model.predict_dist(table[:1]).sample(2000, 0)[:, 0].T)[0, 1] > 0.9
    assert model.held_out_["log_loss"] < sum(t.assessment.scores["log_loss"] for t in model.targets_) - 0.8
    assert model.evaluate(table).assessment.scores["log_loss"] == pytest.approx(
        model.held_out_["log_loss"], abs=0.2
    )
    assert {"u_mean", "v_upper"} < set(model.predict_table(table).columns)


def test_labels_that_go_together_are_predicted_jointly(rng, reloaded):
    x = rng.normal(size=400)
    tea = x + rng.normal(size=400) > 0
    table = pd.DataFrame({"x": x, "tea": tea, "milk": np.where(tea ^ (rng.random(400) < 0.05), "yes", "no")})
    model = reloaded(likely.fit(table, ["tea", "milk"], families=["linear"]))
    assert model.task_ == "multilabel"
    assert model.held_out_["log_loss"] < sum(t.assessment.scores["log_loss"] for t in model.targets_) - 0.2
    assert model.predict({"x": [3.0]}).tolist() == [[True, "yes"]]


def test_free_text_is_read_and_its_words_are_named(rng):
    filler = ["the", "a", "film", "was", "plot", "and", "acting", "really", "quite", "so", "story", "end"]
    y = rng.choice(["good", "bad"], 200)
    texts = [" ".join([*rng.choice(filler, 8), "superb" if label == "good" else "awful"]) for label in y]
    model = likely.fit({"review": texts, "y": y}, "y", families=["words"])
    assert model.held_out_["accuracy"] > 0.95
    assert [model.targets_[0].words[label][0][0] for label in ("good", "bad")] == ["superb", "awful"]


def test_blank_targets_are_counted_and_left_out(people):
    people.loc[:9, "spend"] = np.nan
    model = likely.fit(people, "spend", drop=["buys"], families=["linear"])
    assert (model.n_rows_, model.n_blank_, model.evaluate(people).n_blank) == (230, 10, 10)
    assert "10 rows have a blank target" in model.findings_[0]


@pytest.mark.parametrize("value", ["same", 7.5, 0])
def test_a_constant_target_fits(people, reloaded, value):
    model = reloaded(likely.fit(people.assign(y=value), "y"))
    assert model.predict(people[:2]).tolist() == [pytest.approx(value)] * 2


@pytest.mark.parametrize("n_rows", [2, 3, 7])
@pytest.mark.parametrize("target", ["buys", "spend"])
def test_a_handful_of_rows_fits(people, n_rows, target):
    assert len(likely.fit(people[:n_rows], target).predict(people)) == len(people)


def test_own_estimators_are_stacked_but_not_saved(people, tmp_path):
    model = likely.fit(
        people, "buys", drop=["spend"], families=[LogisticRegression(), LinearSVC(), "boosted"]
    )
    assert set(model.leaderboard_.family) == {"LogisticRegression", "LinearSVC", "boosted"}
    assert model.held_out_["accuracy"] > 0.85
    with pytest.raises(InputError, match="LogisticRegression"):
        model.save(tmp_path / "model.likely")
    assert list(tmp_path.iterdir()) == []


def test_a_spent_budget_still_gives_a_model_and_says_what_it_left_out(rng):
    table = {"x": rng.normal(size=3000), "y": rng.normal(10, 1, 3000)}
    model = likely.fit(table, "y", budget=1e-6)
    assert model.n_rows_ < 3000
    assert sum("budget" in finding for finding in model.findings_) == 2
    assert model.predict({"x": [0.0]})[0] == pytest.approx(10, abs=0.3)


def test_realised_costs_are_those_of_the_actions_taken(people):
    model = likely.fit(people, "buys", drop=["spend"], families=["linear"])
    costs = likely.CostTable(["no", "yes"], ["call", "skip"], [[5, 0], [5, "income"]])
    called = model.predict_table(people, costs=costs).action == "call"
    missed = people.income * (people.buys == "yes")
    expected = {"model": np.where(called, 5, missed).mean(), "always call": 5, "always skip": missed.mean()}
    assert model.evaluate(people, costs=costs).costs == pytest.approx(expected)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"target": "spent"}, "Did you mean .spend."),
        ({"target": None}, "--target"),
        ({"task": "count"}, "must hold counts, but row 1"),
        ({"task": "regression"}, "no task"),
        ({"task": "class"}, "too many to be classes"),
        ({"target": "colour", "task": "real"}, "must hold numbers"),
        ({"target": ["colour", "buys"]}, "all numbers or all yes/no"),
        ({"drop": ["spend"]}, "is the target"),
        ({"group": "color"}, "Did you mean .colour."),
        ({"families": ["bosted"]}, "Did you mean 'boosted'"),
        ({"families": ["words"]}, "does not suit"),
        ({"families": [LogisticRegression()]}, "regressor"),
        ({"target": "buys", "families": [Ridge()]}, "classifier"),
        ({"budget": -1}, "above 0"),
    ],
)
def test_bad_options_are_refused_with_their_cause(people, options, cause):
    with pytest.raises(InputError, match=cause):
        likely.fit(people, **{"target": "spend"} | options)


@pytest.mark.parametrize("name", ["credit_g", "concrete"])
def test_a_shuffled_target_gives_the_base_rate(data_dir, rng, name):
    table, target = data.table(name)
    table = table[:500].assign(**{target: rng.permutation(table[target])[:500]})
    model = likely.fit(table, target)
    assert model.findings_[0].startswith("Nothing was found")
    if model.task_ == "class":
        assert model.predict_proba(table).std(axis=0).max() < 0.05
    else:
        assert model.predict(table).std() < 0.15 * table[target].std()


def test_costs_on_churn_beat_calling_everyone_or_no_one(data_dir):
    table, target = data.table("telco_churn")
    train, test = data.split_rows(len(table))
    model = likely.fit(table.iloc[train], target, families=QUICK)
    costs = likely.CostTable(["No", "Yes"], ["call", "wait"], [[5, 0], [5, 100]])
    paid = model.evaluate(table.iloc[test], costs=costs).costs
    assert paid["model"] < paid["always call"] < paid["always wait"]


@pytest.mark.parametrize("strength", [0, 1])
def test_hundreds_of_levels_are_learned_from_without_leaking(rng, reloaded, strength):
    effect, shop, x = strength * rng.normal(size=600), rng.integers(600, size=9000), rng.normal(size=9000)
    table = pd.DataFrame(
        {"shop": [f"s{code}" for code in shop], "x": x, "y": effect[shop] + x + rng.normal(size=9000)}
    )
    model = reloaded(likely.fit(table[:6000], "y", families=["linear"]))
    # With ten rows a shop, the best possible error is sqrt(1 + strength / 11); ignoring the shop gives sqrt(2).
    rmse = model.evaluate(table[6000:]).assessment.scores["rmse"]
    assert rmse < 1.06 * np.sqrt(1 + strength / 11)
    assert model.held_out_["rmse"] == pytest.approx(rmse, rel=0.04)


def test_a_steady_family_is_refitted_to_all_rows_and_saved_once(people, reloaded):
    model = reloaded(likely.fit(people, "buys", drop="spend", families=["linear"]))
    (fold,) = {models[0] for models in model.targets_[0].folds}
    X, fitted = fold.encoder.transform(model.schema_.read(likely.read_table(people))), fold.model.estimator
    np.testing.assert_allclose(fitted.coef_, clone(fitted).fit(X, people.buys == "yes").coef_, rtol=1e-5)
