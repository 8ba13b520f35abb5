from pathlib import Path

import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def run(likely_command, rng):
    is_dog = np.arange(60) < 40
    pets = {
        "pet_id": [f"P{number}" for number in range(60)],
        "weight": (np.where(is_dog, 25, 4) + rng.normal(0, 1, 60)).round(1),
        "<b>food$": np.where(is_dog, "<script>", "=fish"),
    }
    pd.DataFrame(pets).to_csv("pets.csv", index=False)
    return likely_command


def test_it_writes_a_table_a_page_and_a_model_that_predicts(run):
    status, out, err = run("cluster pets.csv --max-clusters 4 --keep weight")
    assert status == 0, err
    assert "probably 2 clusters" in out
    assert "40 rows  higher weight (2" in out
    assert "pet_id" in err
    found = pd.read_csv("pets-clusters.csv")
    assert list(found) == ["row", "pet_id", "weight", "cluster", "probability", "p_1", "p_2", "note"]
    assert found["cluster"].tolist() == [1] * 40 + [2] * 20
    page = Path("pets-clusters.html").read_text()
    assert "&lt;b&gt;food$ is always &lt;script&gt; (100% against 0%)" in page
    assert "<script>" not in page

    Path("new.csv").write_text("<b>food$,Weight,pet_id\nseed,26,A\n=fish,,B\n")
    assert run("predict pets-clusters.likely new.csv -o new-clusters.csv")[0] == 0
    predicted = pd.read_csv("new-clusters.csv")
    assert predicted[["pet_id", "cluster"]].to_numpy().tolist() == [["A", 1], ["B", 2]]
    assert "new category" in predicted["note"][0]
    assert "Leave out" in run("predict pets-clusters.likely new.csv --abstain 0.1").err
    assert "Leave out --explain" in run("predict pets-clusters.likely new.csv --explain").err


def test_json_with_a_given_number(run):
    result = run("cluster pets.csv -k 2 --json").json()
    assert (result["k"], result["p_k"]) == (2, {"2": 1})
    assert [cluster["rows"] for cluster in result["clusters"]] == [40, 20]


@pytest.mark.parametrize(
    "text", ["a\n1.5\n2.5\n", "a\nx\ny\nx\n", "a,b,c\n1,x,2020-01-05\n,y,\n3,,2021-03-04\n"]
)
def test_tiny_tables(run, text):
    Path("tiny.csv").write_text(text)
    status, out, err = run("cluster tiny.csv")
    assert status == 0, err
    assert "one group" in out
    assert "too few" in err


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("one.csv", "fewer than two rows"),
        ("same.csv", "No column is left to cluster"),
        ("pets.csv -k 61", "60 rows cannot form 61 clusters"),
        ("pets.csv --drop weigth", "Did you mean"),
        ("pets.csv --keep colour", "no column to keep"),
        ("pets.csv --model pets.csv", "overwrite the input"),
    ],
)
def test_an_error_is_one_line_and_writes_nothing(run, refusal, line, message):
    Path("one.csv").write_text("a,b\n4,5\n")
    Path("same.csv").write_text("a,b\n4,x\n4,x\n")
    assert message in refusal(f"cluster {line}")
