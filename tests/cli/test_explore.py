from pathlib import Path

import pandas as pd
import pytest


@pytest.fixture
def run(likely_command, customers):
    table = customers[["customer_id", "usage", "noise", "country", "left", "spend"]].copy()
    table.loc[:23, "noise"] = None
    table.loc[99, "spend"] = 5000
    table.to_csv("customers.csv", index=False)
    return lambda line: likely_command(f"explore {line}")


def test_it_writes_a_table_and_a_page(run, customers):
    status, out, err = run("customers.csv --target left")
    assert status == 0, err
    assert all(text in out for text in ("10.0%  noise", "usage and spend", "100  spend 5000.0 is high"))
    columns = pd.read_csv("customers-explore.csv", index_col="column")
    assert columns["kind"].tolist() == ["identifier", "number", "number", "constant", "category", "number"]
    assert columns["blank"].tolist() == [0, 0, 24, 0, 0, 0]
    assert columns.loc["usage", ["min", "max"]].tolist() == customers["usage"].agg(["min", "max"]).tolist()
    assert columns["strength_with_target"].dropna().index.tolist() == ["usage", "spend"]
    page = Path("customers-explore.html").read_text()
    assert all(text in page for text in ("<svg", "Coloured by <bdi>left", "C0099"))


def test_json(run):
    result = run("customers.csv --drop left --json").json()
    assert (result["rows"], len(result["columns"]), result["odd_rows"][0]["row"]) == (240, 5, 100)


def test_an_odd_date_is_late_not_high(run, rng):
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta([*rng.integers(60, size=59), 4000], "D")
    pd.DataFrame({"day": days, "size": rng.normal(size=60)}).to_csv("days.csv", index=False)
    assert "day 2030-12-14 is late" in run("days.csv").out
    assert "is late" in Path("days-explore.html").read_text()


def test_names_and_cells_stay_text_in_a_tiny_table(run):
    rows = "1.5,<script>,2020-01-05,\n2,=SUM(A1),2020-03-01,\n4,<script>,,\n4,<script>,,\n"
    Path("odd.csv").write_text("<b>$size$</b>,kind,day,empty\n" + rows)
    status, _, err = run("odd.csv --target kind")
    assert status == 0, err
    assert "1 row repeats an earlier one" in err
    page = Path("odd-explore.html").read_text()
    assert all(text in page for text in ("&lt;script&gt;", "2020-03-01"))
    assert not any(text in page for text in ("<script>", "<b>$size"))


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("one.csv", "fewer than two rows"),
        ("same.csv", "No column is left to explore"),
        ("customers.csv --target lefft", "Did you mean"),
        ("customers.csv --target country", "same value in every row"),
        ("customers.csv -o customers.csv", "overwrite the input"),
    ],
)
def test_an_error_is_one_line_and_writes_nothing(run, refusal, line, message):
    Path("one.csv").write_text("a,b\n4,5\n")
    Path("same.csv").write_text("a,b\n4,x\n4,x\n")
    assert message in refusal(f"explore {line}")
