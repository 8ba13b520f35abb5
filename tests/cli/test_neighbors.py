from pathlib import Path

import pandas as pd
import pytest

PETS = "pet_id,weight,kind\nA,3.0,cat\nB,3.2,cat\nC,30,dog\nD,28,dog\nE,3.5,cat\nF,21,dog\n"


@pytest.fixture
def run(likely_command):
    Path("pets.csv").write_text(PETS)
    return lambda line: likely_command(f"neighbors {line}")


def test_it_writes_a_table_and_a_page(run):
    status, out, err = run("pets.csv -k 1 -o found.csv")
    assert (status, out) == (0, "")
    found = pd.read_csv("found.csv")
    assert list(found) == ["row", "pet_id", "rank", "neighbor_row", "neighbor_pet_id", "distance"]
    assert "".join(found["neighbor_pet_id"]) == "BADCBD"
    assert "Not compared, as identifiers or constants: pet_id" in err
    assert "Similar rows in pets.csv" in Path("pets-neighbors.html").read_text()


def test_rows_like_those_of_another_table(run):
    Path("new.csv").write_text("Kind,weight\ndog,22\nferret,3.45\n")
    status, out, err = run("pets.csv --like new.csv -k 1 --keep weight")
    header, first, second = (line.split(",") for line in out.splitlines())
    assert status == 0
    assert header[:6] == ["row", "weight", "rank", "neighbor_row", "neighbor_pet_id", "neighbor_weight"]
    assert (first[:6], second[4]) == (["1", "22", "1", "6", "F", "21"], "E")
    assert "new category" in second[-1]
    assert "ferret" in err


def test_json(run):
    result = run("pets.csv --json").json()
    assert (result["rows"], result["k"], len(result["neighbors"])) == (6, 5, 30)


def test_cells_and_names_stay_text(run):
    Path("odd.csv").write_text("<b>size</b>,rank\n1,<script>\n2,=SUM(A1)\n4,<script>\n")
    assert run("odd.csv --keep rank -o found.csv")[0] == 0
    page, found = Path("odd-neighbors.html").read_text(), Path("found.csv").read_text()
    assert "&lt;script&gt;" in page
    assert "<script>" not in page
    assert "<b>size" not in page
    assert found.startswith("row,rank_,rank,")
    assert ",=SUM" not in found


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("pets.csv -k 6", "k is 6, but the number of other rows to search is 5"),
        ("pets.csv --drop weigth", "Did you mean"),
        ("pets.csv --keep colour", "no column"),
        ("pets.csv --drop weight --drop kind --drop pet_id", "No column is left"),
        ("pets.csv --metric l3", "euclidean, cosine, manhattan"),
        ("pets.csv --recall 2", "at most 1"),
        ("pets.csv -o pets.csv", "overwrite the input"),
        ("pets.csv --like one.csv --report one.csv", "overwrite the input"),
        ("pets.csv --like one.csv", "kind"),
        ("pets.csv --memory 20MB", "Give it --memory"),
        ("one.csv", "at least two rows"),
    ],
)
def test_an_error_is_one_line_and_writes_nothing(run, refusal, line, message):
    Path("one.csv").write_text("weight\n4\n")
    assert message in refusal(f"neighbors {line}")
