from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from likely.completion import read_log


@pytest.fixture
def ratings(likely_command):
    """Even users love the even films and hate the odd ones; odd users the reverse."""
    users, items = np.nonzero(np.random.default_rng(0).random((40, 12)) < 0.6)
    stars = np.where(users % 2 == items % 2, 5, 1)
    frame = pd.DataFrame({"Stars": stars, "film": [f"<i>{i}" for i in items], "user_id": users, "when": 2020})
    frame.to_csv("ratings.csv", index=False)
    return frame


def test_lists_page_and_saved_model(likely_command, ratings):
    with Path("ratings.csv").open("a") as file:
        file.write(",<i>3,5,2020\n")
    result = likely_command("recommend ratings.csv --top 2")
    assert f"40 users (user_id), 12 items (film) and {len(ratings)} ratings (Stars)." in result.out
    assert "Left out 1 row without" in result.err
    lists = pd.read_csv("ratings-recommended.csv")
    assert lists.merge(ratings, left_on=["user", "item"], right_on=["user_id", "film"]).empty
    assert ((lists["item"].str[3:].astype(int) % 2 == lists["user"] % 2) == (lists["mean"] > 3)).all()
    page = Path("ratings-recommended.html").read_text(encoding="utf-8")
    assert "&lt;i&gt;" in page and "<i>" not in page

    again = likely_command("recommend ratings-recommended.likely --for 17 --for nobody --top 2").rows()
    assert [row["item"] for row in again[:2]] == lists["item"][lists["user"] == 17].tolist()
    assert [row["note"] for row in again] == ["", "", "new user", "new user"]
    similar = likely_command("recommend ratings-recommended.likely --similar-to <i>0 --top 5 --json").json()
    assert {row["similar_item"] for row in similar["lists"]} == {f"<i>{i}" for i in (2, 4, 6, 8, 10)}

    Path("new.csv").write_text("user_id,film,Stars\nann,<i>0,1\nann,<i>1,5\n")
    served = likely_command("recommend new.csv --using ratings-recommended.likely --top 5").rows()
    assert {row["item"] for row in served} == {f"<i>{i}" for i in (3, 5, 7, 9, 11)}

    Path("new.csv").write_text("user_id,film,Stars\n2,<i>0,1\n")
    assert (
        "in the model already" in likely_command("recommend new.csv --using ratings-recommended.likely").err
    )

    Path("pairs.csv").write_text("film,user_id\n<i>0,2\n<i>0,ann\n")
    known, new = likely_command("predict ratings-recommended.likely pairs.csv --quantiles 0.2").rows()
    assert float(known["mean"]) > 4.5 and (known["q0.2"], known["note"]) == ("5.0", "")
    assert (new["lower"], new["upper"], new["note"]) == ("1.0", "5.0", "new user")


def test_clicks_with_a_table_of_items(likely_command, ratings):
    ratings[ratings["Stars"] == 5].to_csv("orders.csv", index=False)
    pd.DataFrame({"genre": ["even", "odd"] * 7, "film": [f"<i>{i}" for i in range(14)]}).to_csv(
        "films.csv", index=False
    )
    result = likely_command("recommend orders.csv --clicks --items films.csv --top 1 --json").json()
    assert result["items"] == 14 and result["columns"] == {"user": "user_id", "item": "film", "rating": None}
    lists = pd.read_csv("orders-recommended.csv")
    assert (lists["item"].str[3:].astype(int) % 2 == lists["user"] % 2).mean() > 0.9
    assert lists["probability"].between(0.1, 1).all()


def test_chunks_of_parts_give_the_same_lists(likely_command, ratings, monkeypatch):
    ratings = ratings.assign(Stars=ratings["Stars"].where(ratings.index < 250, 3.7))
    ratings.loc[5, "film"] = "N/A"
    ratings.to_csv("ratings.csv", index=False)
    whole = likely_command("recommend ratings.csv -o -")
    ratings[:200].to_parquet("part-1.parquet")
    ratings[200:].iloc[:, ::-1].to_parquet("part-2.parquet")
    monkeypatch.setattr("likely.tables._predictions._MOST_AT_ONCE", 0)
    parts = likely_command("recommend part-*.parquet --memory 8GB -o lists.parquet")
    assert "Left out 1 row" in whole.err and "Left out 1 row" in parts.err
    lists = pd.read_parquet("lists.parquet")
    assert lists["user"].dtype.kind == "i"
    assert lists[["user", "item", "mean"]].to_numpy().tolist() == [
        [int(row["user"]), row["item"], float(row["mean"])] for row in whole.rows()
    ]
    assert read_log("part-*.parquet").ratings[-1].item() == 3.7


def test_names_that_differ_only_in_case_draw_a_note(likely_command):
    Path("few.csv").write_text("user,item\nann,Tea\nbob,tea\n")
    assert "'Tea' and 'tea', count as different items" in likely_command("recommend few.csv").err


def test_a_file_without_a_header_is_read_by_place(tmp_path):
    (tmp_path / "u.data").write_text(
        "".join(f"{u + 9}\t{u % 4}\t{1 + u % 5}\t{880000 + u}\n" for u in range(30))
    )
    assert read_log(tmp_path / "u.data").rating_name == "column_3"
    (tmp_path / "words.csv").write_text("ann,tea\nann,jam\nbob,tea\n")
    with pytest.raises(ValueError, match="not a header"):
        read_log(tmp_path / "words.csv")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("left.csv", "which of 'usage' or 'noise'"),
        ("left.csv --item plan", "Name that column with --rating, or give --clicks"),
        ("left.csv --item plan --rating left", "must hold numbers"),
        ("left.csv --user plan --item plan", "different columns"),
        ("ratings.csv --clicks --rating Stars", "only one of"),
        ("ratings.csv --items left.csv -o left.csv", "overwrite"),
        ("left.likely", "not made by `likely recommend`"),
        ("left.likely --report page.html", "nothing is fitted"),
    ],
)
def test_refusals_write_nothing(refusal, ratings, line, message):
    assert message in refusal(f"recommend {line}")
