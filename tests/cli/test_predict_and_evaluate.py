from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import likely

COSTS = "left,call,ignore\nyes,5,20\nno,5,0\n"


def column(rows, name):
    return np.array([float(row[name]) for row in rows])


def test_stdout_holds_only_the_table_that_the_model_predicts(likely_command, customers):
    rows = likely_command("predict left.likely left.csv").rows()
    assert list(rows[0])[:4] == ["customer_id", "prediction", "p_no", "p_yes"]
    assert [row["customer_id"] for row in rows] == list(customers["customer_id"])
    expected = likely.load("left.likely").predict_dist("left.csv").proba[:, 1]
    np.testing.assert_allclose(column(rows, "p_yes"), expected, atol=1e-5)


def test_interval_quantiles_and_kept_columns(likely_command):
    rows = likely_command(
        "predict spend.likely spend.csv --interval 0.5 --quantiles 0.25,0.75 --keep plan"
    ).rows()
    np.testing.assert_allclose(column(rows, "lower"), column(rows, "q0.25"))
    np.testing.assert_allclose(column(rows, "upper"), column(rows, "q0.75"))
    assert {row["plan"] for row in rows} == {"basic", "plus"}


def test_a_file_stdout_and_json_hold_the_same_predictions(likely_command):
    printed = likely_command("predict spend.likely spend.csv -o -")
    written = likely_command("predict spend.likely spend.csv -o out.csv")
    assert (written.out, Path("out.csv").read_text()) == ("", printed.out)
    records = likely_command("predict spend.likely spend.csv --json").json()["predictions"]
    np.testing.assert_allclose(column(records, "mean"), column(printed.rows(), "mean"), rtol=1e-6)
    summary = likely_command("predict spend.likely spend.csv -o out.parquet --json").json()
    assert "predictions" not in summary
    assert list(pd.read_parquet(summary["output"])) == summary["columns"]


def test_notices_go_to_stderr(likely_command):
    Path("new.csv").write_text("usage,noise,plan\n0.5,0.1,gold\n")
    result = likely_command("predict left.likely new.csv")
    assert "gold" in result.rows()[0]["note"]
    assert result.err.startswith("Note: ")


def test_costs_and_abstaining_choose_the_cheapest_action(likely_command):
    Path("costs.csv").write_text(COSTS)
    rows = likely_command("predict left.likely left.csv --costs costs.csv").rows()
    assert [row["action"] == "call" for row in rows] == list(20 * column(rows, "p_yes") > 5)
    rows = likely_command("predict left.likely left.csv --abstain 0.2").rows()
    doubt = np.minimum(column(rows, "p_yes"), column(rows, "p_no"))
    np.testing.assert_allclose(column(rows, "expected_loss"), np.minimum(doubt, 0.2), atol=1e-5)


def test_the_actions_are_counted_aloud(likely_command, monkeypatch):
    Path("costs.csv").write_text(COSTS)
    result = likely_command("predict left.likely left.csv --costs costs.csv --abstain 4")
    counts = Counter(row["action"] for row in result.rows())
    assert f"ignore {counts['ignore']}" in result.err
    assert f"Abstained on {counts['abstain']} of 240 rows" in result.err
    monkeypatch.setattr("likely.tables._predictions._MOST_AT_ONCE", 0)
    streamed = likely_command("predict left.likely left.csv --costs costs.csv --abstain 4 --json").json()
    assert (streamed["actions"], streamed["abstained"]) == (counts, counts["abstain"])
    assert "Abstained on 0 of 240 rows" in likely_command("predict spend.likely spend.csv --abstain 99").err


def test_evaluate_scores_and_prices_what_predict_writes(likely_command, customers):
    Path("costs.csv").write_text(COSTS)
    rows = likely_command("predict left.likely left.csv --costs costs.csv").rows()
    left, called = customers["left"] == "yes", np.array([row["action"] == "call" for row in rows])
    result = likely_command("evaluate left.likely left.csv --costs costs.csv --json").json()
    chance = np.where(left, column(rows, "p_yes"), column(rows, "p_no"))
    assert result["scores"]["log_loss"] == pytest.approx(-np.log(chance).mean(), rel=1e-4)
    cost = np.where(called, 5, 20 * left).mean()
    assert result["costs"] == pytest.approx(
        {"model": cost, "always call": 5, "always ignore": 20 * left.mean()}
    )
    printed = likely_command("evaluate left.likely left.csv --costs costs.csv --report check.html").out
    for text in printed, Path("check.html").read_text("utf-8"):
        assert f"{cost:.2f}" in text
        assert "always ignore" in text


def test_evaluate_warns_of_the_training_table(likely_command, customers):
    assert "too good" in likely_command("evaluate left.likely left.csv").err
    customers[:100].to_csv("left.csv", index=False)
    assert likely_command("evaluate left.likely left.csv").err == ""


def test_evaluate_says_when_the_model_has_stopped_working(likely_command, customers):
    customers.assign(usage=-customers["usage"]).to_csv("later.csv", index=False)
    assert "does not beat the base rate" in likely_command("evaluate left.likely later.csv").out


def test_reasons_and_rows_to_label(likely_command):
    rows = likely_command("predict left.likely left.csv --explain --label-next 7").rows()
    assert len(rows) == 7
    assert all(row["customer_id"] == f"C{int(row['row']) - 1:04}" for row in rows)
    assert all(0.3 < float(row["p_yes"]) < 0.7 for row in rows)
    rows = likely_command("predict spend.likely spend.csv --explain").rows()
    assert np.mean([row["reason_1"].startswith("usage = ") for row in rows]) > 0.9


def test_groups_and_the_trade_of_abstaining(likely_command, customers):
    result = likely_command("evaluate left.likely left.csv --by plan --abstain 0.2 --json").json()
    assert {
        name: group["rows"] for name, group in result["groups"].items()
    } == customers.plan.value_counts().to_dict()
    assert result["abstaining"]["loss"][0] == pytest.approx(1 - result["scores"]["accuracy"])
    printed = likely_command("evaluate left.likely left.csv --by plan --abstain 0.2").out
    n_abstained = likely_command("predict left.likely left.csv --abstain 0.2 --json").json()["abstained"]
    assert result["abstained"] == n_abstained and f"It abstained {n_abstained} times" in printed
    assert "plan" in printed and "basic" in printed and "Wrong answers on the rest" in printed


def test_a_leak_comes_first_in_the_summary(likely_command, customers):
    table = customers[["usage", "left"]].assign(reason=np.where(customers.left == "yes", "price", ""))
    table.to_csv("leaky.csv", index=False)
    first = likely_command("fit leaky.csv --target left --family linear").out.splitlines()[0]
    assert first.startswith("Possible leak: 'reason'") and first.endswith("--drop reason.")
