from pathlib import Path

import pytest

import likely

BASKETS = [["tea", "<b>milk"]] * 20 + [["=beer", '"nuts, salted"', "jam"]] * 15 + [["jam"], ["<b>milk"]] * 10


@pytest.fixture
def shop(likely_command):
    Path("shop.csv").write_text("".join(",".join(basket) + "\n" for basket in BASKETS))


def test_writes_rules_a_page_and_a_model(likely_command, shop):
    result = likely_command("baskets shop.csv --given TEA --given teal")
    assert "55 baskets of 5 items" in result.out and "=beer → nuts, salted" in result.out
    assert result.out.split("Chance\n")[1].split()[0] == "<b>milk" and "'teal'" in result.err
    table = likely.read_table("shop-baskets.csv")
    rules = dict(
        zip(
            zip(table.cells("antecedent"), table.cells("consequent"), strict=True),
            table.numbers("lift"),
            strict=True,
        )
    )
    assert rules["tea", "<b>milk"] == pytest.approx(55 / 30) and ('"nuts, salted", jam', "=beer") not in rules
    assert rules['jam, "nuts, salted"', "=beer"] == pytest.approx(55 / 15)
    page = Path("shop-baskets.html").read_text()
    assert (
        "&lt;b&gt;milk" in page
        and "<b>milk" not in page
        and "\n=" not in Path("shop-baskets.csv").read_text()
    )
    written = likely_command("predict shop-baskets.likely shop.csv").rows()
    assert len(written) == 55 and written[-1]["item_1"] == "tea"
    Path("one.txt").write_text("tea\n")
    assert [row["item_1"] for row in likely_command("predict shop-baskets.likely one.txt").rows()] == [
        "<b>milk"
    ]


def test_parts_and_long_files_give_the_same_baskets(likely_command, monkeypatch):
    rows = [f"{key},{item}\r\n" for key, basket in enumerate(BASKETS) for item in basket]
    Path("parts").mkdir()
    for name, some in {"all.csv": rows, "parts/1.csv": rows[:41], "parts/2.csv": rows[41:]}.items():
        Path(name).write_text("order,item\r\n" + "".join(some), newline="")
    Path("lines.csv").write_text("".join(",".join(basket) + "\r\n" for basket in BASKETS), newline="")
    rules = likely_command("baskets all.csv -o -").rows()
    predicted = likely_command("predict all-baskets.likely all.csv").rows()
    monkeypatch.setattr("likely.tables._predictions._MOST_AT_ONCE", 0)
    monkeypatch.setattr("likely.tables._bytes.PIECE_BYTES", 97)
    for source in "parts", "parts/*.csv", "lines.csv":
        assert likely_command(f"baskets {source} -o -").rows() == rules
    assert likely_command("predict all-baskets.likely parts").rows() == predicted and len(predicted) == 55


def test_lists_itemsets(likely_command, shop):
    rows = likely_command("baskets shop.csv --itemsets maximal --min-support 0.2 -o -").rows()
    assert [(row["size"], row["count"]) for row in rows] == [("2", "20"), ("3", "15")]


def test_pairs_with_other_names_need_flags_once(likely_command, files):
    rows = [f"{key},{item}\n" for key, basket in enumerate(BASKETS) for item in basket]
    Path("bons.csv").write_text("Bon,Ware\n" + "".join(rows))
    before, refused = files(), likely_command("baskets bons.csv")
    assert refused.status and "--basket COLUMN --item COLUMN" in refused.err and files() == before
    result = likely_command("baskets bons.csv --basket bon --item ware --json").json()
    assert (result["baskets"], result["items"], result["layout"]) == (55, 5, "pairs")
    Path("new.csv").write_text("ware,bon\ntea,A7\nteal,A7\njam,B2\n")
    first, second = likely_command("predict bons-baskets.likely new.csv").rows()
    assert (first["basket"], first["item_1"], first["note"]) == ("A7", "<b>milk", "'teal' is new")
    assert float(first["chance_1"]) > 0.7 > float(second["chance_1"])


def test_a_table_of_categories_and_no_rule_that_stands_out(likely_command):
    Path("caps.csv").write_text("cap,stem\nred,long\nred,long\nbrown,short\nbrown,short\n")
    assert "of which 0 passed" in likely_command("baskets caps.csv --layout table").out
    assert "No rule stands out" in Path("caps-baskets.html").read_text()
    Path("new.csv").write_text("cap,stem\nred,\n")
    assert likely_command("predict caps-baskets.likely new.csv").rows()[0]["item_1"] == "stem=long"


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--min-support 5", "support"),
        ("--itemsets open", "closed"),
        ("--layout wide", "lines, pairs or table"),
        ("-o shop.csv", "overwrite the input"),
        ("--memory 20MB", "Give it --memory"),
    ],
)
def test_bad_flags_write_nothing(refusal, shop, flags, message):
    assert message in refusal(f"baskets shop.csv {flags}")
