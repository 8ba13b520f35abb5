import csv
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import likely


def read(path, sep=","):
    return list(csv.DictReader(Path(path).read_text(encoding="utf-8").splitlines(), delimiter=sep))


@pytest.fixture
def survey(likely_command):
    """A file as a German spreadsheet saves it, with a few blanks in each column; and its rows."""
    rng = np.random.default_rng(0)
    lines = ["id;size;price;share;rooms;<b>zone;code;built"]
    for row, x in enumerate(rng.normal(size=60)):
        cells = [f"{80 + 9 * x:.2f}", f"{900 + 99 * x:.2f} €", f"{50 + 9 * x:.1f}%", f"{30 + 5 * x:.0f}"]
        cells = [cell.replace(".", ",") for cell in cells] + (["north", "007"] if x > 0 else ["south", "010"])
        if row < 18:
            cells[row % 6] = ["", "NA", "?"][row // 6]
        lines.append(";".join([f"h{row}", *cells, "" if row == 3 else f"2020-01-{row % 28 + 1:02}"]))
    lines[30] = lines[30].replace(lines[30].split(";")[1], "unknown", 1)
    Path("survey.csv").write_text("\n".join(lines), encoding="utf-8")
    return read("survey.csv", ";")


def test_known_cells_stay_as_written_and_filled_ones_match_them(likely_command, survey):
    result = likely_command("impute survey.csv")
    assert "Filled 18 cells in 6 columns." in result.out
    assert "'built' stay blank" in result.err and "kept as written" in result.err
    filled = read("survey-imputed.csv")
    for before, after in zip(survey, filled, strict=True):
        assert list(after) == list(before)
        for name, cell in before.items():
            assert (after[name] != cell) == (cell in ("", "NA", "?") and name != "built")
    columns = pd.DataFrame(filled[:18])
    forms = {
        "size": r"\d+,\d\d",
        "price": r"\d+,\d\d €",
        "share": r"\d+,\d%",
        "rooms": r"\d+",
        "code": "007|010",
    }
    assert all(columns[name].str.fullmatch(form).all() for name, form in forms.items())
    table = likely.read_table("survey-imputed.csv")
    np.testing.assert_allclose((table.numbers("price") - 900) / 11, table.numbers("share") - 50, atol=1)
    page = Path("survey-imputed.html").read_text(encoding="utf-8")
    assert "&lt;b&gt;zone" in page and "<b>zone" not in page

    marked = likely_command("predict survey-imputed.likely survey.csv").rows()
    assert [{name: row[name] for name in filled[0]} for row in marked] == filled
    assert [row for row, cells in enumerate(marked) if cells["rooms_lower"]] == [3, 9, 15]
    assert float(marked[3]["rooms_lower"]) <= int(marked[3]["rooms"]) <= float(marked[3]["rooms_upper"])
    assert 0.5 <= float(marked[5]["code_probability"]) <= 1


def test_draws_marks_and_dropped_columns(likely_command, survey):
    result = likely_command(
        "impute survey.csv --draws 3 --mark --drop price --drop share -o copies.parquet --json"
    ).json()
    assert result["filled"] == {"size": 3, "rooms": 3, "<b>zone": 3, "code": 3}
    copies = pd.read_parquet("copies.parquet")
    assert copies["draw"].tolist() == [1] * 60 + [2] * 60 + [3] * 60
    assert copies["rooms"].dtype.kind == "i"
    assert copies["size"][::60].nunique() == 3 and copies["size"][1::60].nunique() == 1
    assert copies["size_lower"].notna().sum() == 9 and copies["price"].isna().sum() == 3


def test_a_table_without_blanks_is_copied(likely_command):
    assert likely_command("impute left.csv -o -").rows() == read("left.csv")
    assert "Nothing to fill" in Path("left-imputed.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("flags", "message"),
    [("-o left.csv", "overwrite"), ("--drop age", "no column 'age'"), ("--interval 90", "between 0 and 1")],
)
def test_refusals_write_nothing(refusal, flags, message):
    assert message in refusal(f"impute left.csv {flags}")


def test_a_long_table_is_filled_chunk_by_chunk(likely_command, monkeypatch):
    rng = np.random.default_rng(0)
    x = rng.normal(size=900).round(2)
    frame = pd.DataFrame(
        {"x": x, "y": 2 * x, "side": np.where(x > 0, "up", "down"), "note": np.arange(900) % 7}
    )
    frame.loc[[3, 5], "y"] = frame.loc[[800], "side"] = None  # most chunks have no blank
    Path("parts").mkdir()
    for start in 0, 300, 600:
        frame[start : start + 300].iloc[:, :: -1 if start else 1].to_csv(f"parts/{start}.csv", index=False)
    monkeypatch.setattr("likely.tables._predictions._MOST_AT_ONCE", 0)
    monkeypatch.setattr("likely.cli._impute._MOST_LEARNED_FROM", 200)
    result = likely_command("impute parts --mark --draws 2 --memory 8GB --json").json()
    assert (result["rows"], result["rows_learned_from"], result["filled"]) == (900, 200, {"y": 2, "side": 1})
    copies = pd.read_csv("parts-imputed.csv")
    marks = ["y_lower", "y_upper", "side_probability"]
    assert copies["draw"].tolist() == [1] * 900 + [2] * 900 and set(copies) == {"draw", *frame, *marks}
    second = copies[900:].reset_index()
    pd.testing.assert_frame_equal(second[list(frame)].where(frame.notna()), frame, check_dtype=False)
    np.testing.assert_allclose(second["y"], 2 * x, atol=0.5)
    predicted = likely_command("predict parts-imputed.likely parts/*.csv")
    assert predicted.rows()[800]["side"] == ("up" if x[800] > 0 else "down") and not predicted.err
    assert "--memory" in likely_command("impute parts --memory 100MB").err


def test_numbers_and_dates_keep_their_meaning_in_every_format(likely_command):
    lines = [f"{i};{i - 20},5;{i + 1}.{100 + i};-${i + 1};2020-01-{i % 28 + 1:02}" for i in range(40)]
    lines[7] = "7;;;;"
    Path("odd.csv").write_text("\n".join(["n;comma;grouped;owed;day", *lines]))
    rows = likely_command("impute odd.csv --decimal , -o -").rows()
    assert list(rows[0].values()) == ["0", "-20,5", "1.100", "-$1", "2020-01-01"]
    assert "," in rows[7]["comma"] and rows[7]["owed"].startswith("-$")
    assert not likely_command("impute odd.csv --decimal , -o odd.parquet").status
    typed = pd.read_parquet("odd.parquet")
    assert typed.iloc[0].tolist() == [0, -20.5, 1100, "-$1", pd.Timestamp("2020-01-01")]
    assert typed["n"].dtype.kind == "i" and 2000 < typed["grouped"][7] < 40_000
