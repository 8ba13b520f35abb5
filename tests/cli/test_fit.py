import gzip
from pathlib import Path

import numpy as np
import pytest

import likely
from likely.cli._files import named_after

QUICK = "--family linear"


def test_writes_a_model_and_a_page_named_after_the_table(likely_command, files):
    Path("data").mkdir()
    Path("data/q3.2024.csv.gz").write_bytes(gzip.compress(Path("left.csv").read_bytes()))
    before = set(files())
    result = likely_command(f"fit data/q3.2024.csv.gz --target left {QUICK}")
    assert result.status == 0
    assert set(files()) - before == {"q3.2024.likely", "q3.2024.html"}
    assessment = likely.load("q3.2024.likely").assessment_
    loss = next(line for line in result.out.splitlines() if "Log loss" in line).split()
    assert float(loss[2]) == pytest.approx(assessment.scores["log_loss"], abs=1e-3)
    assert float(loss[4]) == pytest.approx(assessment.base_scores["log_loss"], abs=1e-3)
    for part in (
        "class (2 classes)",
        "aside customer_id: ",
        "aside country: ",
        "q3.2024.likely",
        "q3.2024.html",
    ):
        assert part in result.out
    assert len(result.out.splitlines()) < 20


@pytest.mark.parametrize(
    ("table", "name"), [("sales/*.csv", "sales"), ("sales/2024-*.csv", "sales-2024"), ("-", "table")]
)
def test_a_pattern_is_named_after_its_folder_and_its_fixed_start(likely_command, table, name):
    Path("sales").mkdir()
    assert named_after(Path(table), ".likely") == Path(f"{name}.likely")


def test_json_agrees_with_the_data_and_the_saved_model(likely_command, customers):
    summary = likely_command(f"fit left.csv -t left --drop noise -o m.likely {QUICK} --json").json()
    share = (customers["left"] == "yes").mean()
    entropy = -share * np.log(share) - (1 - share) * np.log(1 - share)
    assert summary["base_rate_scores"]["log_loss"] == pytest.approx(entropy, abs=0.01)
    assert summary["scores"] == likely.load("m.likely").assessment_.scores
    assert summary["columns"] == {"usage": "number", "plan": "category"}
    assert set(summary["set_aside"]) == {"customer_id", "country", "noise"}
    assert next(iter(summary["targets"]["left"]["importance"])) == "usage"
    assert (summary["task"], summary["rows"], summary["model"]) == ("class", 240, "m.likely")


@pytest.mark.parametrize(
    ("targets", "flags", "task", "column"),
    [
        (["calls"], "--task count", "count", "upper"),
        (["rating"], "--order low,medium,high", "ordinal", "p_medium"),
        (["left", "complained"], "", "multilabel", "complained_p_yes"),
        (["spend", "minutes"], "", "real", "minutes_lower"),
    ],
)
def test_every_task_goes_through_all_three_commands(likely_command, table_of, targets, flags, task, column):
    table_of("t.csv", *targets)
    named = " ".join(f"--target {target}" for target in targets)
    summary = likely_command(f"fit t.csv {named} {flags} {QUICK}")
    assert f"Task:    {task} (" in summary.out
    assert column in likely_command("predict t.likely t.csv").rows()[0]
    evaluation = likely_command("evaluate t.likely t.csv --json --report e.html").json()
    assert list(evaluation["targets"]) == targets
    assert evaluation["beats_base_rate"]
    assert all(target in Path(page).read_text("utf-8") for target in targets for page in ("t.html", "e.html"))


@pytest.mark.parametrize(
    "order", [['"low, very", medium,high'], ["low, very", "--order", "medium", "--order", "high"]]
)
def test_a_level_may_hold_a_comma(likely_command, customers, order):
    customers[["usage", "rating"]].replace("low", "low, very").to_csv("t.csv", index=False)
    assert "low, very < medium < high" in likely_command(f"fit t.csv -t rating {QUICK} --order", *order).out


def test_a_folder_of_documents_needs_no_target(likely_command, rng):
    common = ["the", "a", "today", "please", "about", "your", "this", "week", "soon", "again"]
    for name, word in ("bills", "invoice"), ("sport", "goal"):
        Path("mail", name).mkdir(parents=True)
        for number in range(30):
            Path("mail", name, f"{number}.txt").write_text(" ".join([*rng.choice(common, 8), word]))
    summary = likely_command("fit mail --family words --json").json()
    assert "invoice" in summary["targets"]["label"]["words"]["bills"]
    assert "invoice" in Path("mail.html").read_text("utf-8")
    rows = likely_command("predict mail.likely mail").rows()
    assert [row["prediction"] for row in rows] == [row["file"].split("/")[0] for row in rows]
    refusal = likely_command("predict mail.likely mail -o mail/bills/0.txt")
    assert "overwrite the input" in refusal.err


def test_blank_targets_are_counted_aloud(likely_command, customers):
    customers[["usage"]].assign(spend=customers["spend"].where(customers.index >= 7)).to_csv(
        "t.csv", index=False
    )
    assert "233 (7 more have a blank target)" in likely_command(f"fit t.csv -t spend {QUICK}").out


def test_a_constant_target_fits(likely_command):
    assert likely_command(f"fit left.csv -t country {QUICK} --json").json()["scores"][
        "accuracy"
    ] == pytest.approx(1)


def test_a_shuffled_target_finds_nothing(likely_command, customers, rng):
    customers[["usage", "plan"]].assign(left=rng.permutation(customers["left"])).to_csv("t.csv", index=False)
    assert "Nothing was found" in likely_command(f"fit t.csv -t left {QUICK}").err
    assert "<h2>Nothing was found</h2>" in Path("t.html").read_text("utf-8")


def test_reading_flags_reach_the_reader(likely_command, customers):
    table = customers[["usage", "spend"]].rename(columns={"spend": "цена"})
    table.to_csv("t.csv", index=False, sep="~", decimal=",", encoding="cp1251")
    flags = "--sep ~ --decimal , --encoding cp1251 --json"
    assert likely_command(f"fit t.csv -t цена {QUICK} {flags}").json()["scores"]["rmse"] == pytest.approx(
        5, rel=0.2
    )
    assert likely_command(f"evaluate t.likely t.csv {flags}").json()["rows"] == 240
    assert likely_command(f"predict t.likely t.csv {flags}").json()["rows"] == 240


def test_options_reach_the_fit_and_the_budget_leaves_room_for_the_rest(likely_command, monkeypatch):
    seen = {}

    def spy(table, target, **options):
        seen.update(options, target=target)
        return likely.load("left.likely")

    monkeypatch.setattr("likely.auto.fit", spy)
    flags = "--task class --drop a --drop b,c --group g --time t --weight w --families x,y --threads 2"
    assert likely_command(f"fit left.csv -t left {flags} --random-state 5 --budget 100").status == 0
    assert 50 < seen.pop("budget") < 100
    assert {name: value for name, value in seen.items() if value is not None} == {
        "target": "left",
        "task": "class",
        "drop": ["a", "b,c"],
        "group": "g",
        "time": "t",
        "weight": "w",
        "families": ["x", "y"],
        "n_jobs": 2,
        "random_state": 5,
    }


def test_the_same_seed_gives_the_same_files(likely_command, fitted):
    likely_command(f"fit spend.csv -t spend {QUICK}")
    assert all(
        Path(name).read_bytes() == (fitted / name).read_bytes() for name in ("spend.likely", "spend.html")
    )
