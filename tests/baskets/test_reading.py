import io
import json
import random
from contextlib import suppress

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

from likely import InputError, itemsets
from likely.baskets import read_baskets
from likely.tables import write_table

BASKETS = [
    ["milk", "tea"],
    ["café"],
    ["café", "jam", "milk"],
    ["jam", "tea"],
    ["milk"],
    ["tea", "jam", "café"],
]
ITEMS = ["café", "jam", "milk", "tea"]
PAIRS = [(key, item) for key, basket in enumerate(BASKETS, 101) for item in basket]
MARKS = np.array([[item in basket for item in ITEMS] for basket in BASKETS])
PADDED = [basket + [""] * (3 - len(basket)) for basket in BASKETS]


def contents(data):
    return [set(data.items[row]) for row in data.matrix.toarray()]


def text(rows, sep=",", end="\n"):
    return "".join(sep.join(map(str, row)) + end for row in rows)


@pytest.fixture
def read(tmp_path):
    def from_file(content, **settings):
        (tmp_path / "in.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_baskets(tmp_path / "in.csv", **settings)

    return from_file


FILES = {
    **{f"lines {sep!r}": text(BASKETS, sep) for sep in [",", ", ", ";", "\t", "|"]},
    "utf-16": text(BASKETS, end="\r\n\r\n").encode("utf-16"),
    "sep line": "sep=/\r" + text(BASKETS, "/", "\r"),
    "repeats and case": text([*BASKETS[:-1], ["TEA ", "jam", "jam", "NA", '"café"']]),
    "comments": "# Exported today\n" + text(BASKETS),
    "padded": text(PADDED),
    "numbered header": text([["Item 1", "Item 2", "Item 3"], *PADDED]),
    "sizes": text(
        [["Items", "Item1", "Item2", "Item3"]] + [[len(b), *p] for b, p in zip(BASKETS, PADDED, strict=True)]
    ),
    "keys": text([f"T{key}", *basket] for key, basket in enumerate(BASKETS)),
    "pairs": text([("Order ID", "Product"), *PAIRS]),
    "pairs, titled": "Sales\n\n"
    + text([("sku", "price", "InvoiceNo")] + [(item, 2.5, key) for key, item in PAIRS], ";"),
    "listed": text(
        [("basket", "items")] + [(key, f'"{", ".join(basket)}"') for key, basket in enumerate(BASKETS)]
    ),
    "json": "\n".join(json.dumps({"items": basket}) for basket in BASKETS),
    "table": text([ITEMS, *MARKS.astype(int)]),
    "table with keys": text(
        [["", *ITEMS]] + [[key, *row] for key, row in enumerate(np.where(MARKS, "Yes", "no"))]
    ),
    "table of crosses": text([ITEMS, *np.where(MARKS, "x", "")]),
}


@pytest.mark.parametrize("name", FILES)
def test_every_way_of_saving_gives_the_same_baskets(read, name):
    assert contents(read(FILES[name])) == list(map(set, BASKETS))


SOURCES = {
    "lists": lambda: BASKETS,
    "generator": lambda: map(iter, BASKETS),
    "series": lambda: pd.Series(BASKETS),
    "polars series": lambda: pl.Series(BASKETS),
    "dict": lambda: dict(enumerate(BASKETS)),
    "padded frame": lambda: pd.DataFrame(PADDED).replace("", None),
    "padded array": lambda: pd.DataFrame(PADDED).replace("", None).to_numpy(),
    "column of lists": lambda: pd.DataFrame({"order": range(6), "items": list(map(np.array, BASKETS))}),
    "pairs": lambda: pl.DataFrame(PAIRS, ["basket", "item"], orient="row"),
    "booleans": lambda: pd.DataFrame(MARKS, columns=ITEMS),
    "nullable": lambda: pd.DataFrame(MARKS, columns=ITEMS).astype("boolean"),
    "sparse frame": lambda: pd.DataFrame(MARKS, columns=ITEMS).astype(pd.SparseDtype(bool, False)),
    "gaps": lambda: pl.DataFrame(np.where(MARKS, 1, np.nan), ITEMS),
}


@pytest.mark.parametrize("name", SOURCES)
def test_every_python_source_gives_the_same_baskets(name):
    assert contents(read_baskets(SOURCES[name]())) == list(map(set, BASKETS))


@pytest.mark.parametrize("make", [np.array, np.asfortranarray, sparse.coo_array, np.ndarray.tolist])
def test_a_matrix_numbers_its_items(make):
    assert np.array_equal(read_baskets(make(MARKS.astype(int))).matrix.toarray(), MARKS)


@pytest.mark.parametrize("suffix", ["xlsx", "parquet"])
def test_binary_files(tmp_path, suffix):
    path = tmp_path / f"in.{suffix}"
    write_table(dict(zip(["order", "item"], zip(*PAIRS, strict=True), strict=True)), path)
    assert contents(read_baskets(path)) == list(map(set, BASKETS))
    write_table(dict(zip(["ham", "egg", "oil"], zip(*PADDED, strict=True), strict=True)), path)
    with pytest.raises(InputError, match="may be a basket or a header"):
        read_baskets(path, layout="lines")


def test_an_item_may_have_the_name_of_a_pandas_attribute():
    frame = pd.DataFrame({"sparse": [True, False], "dense": [True, True]})
    assert contents(read_baskets(frame)) == [{"sparse", "dense"}, {"dense"}]


@pytest.mark.parametrize("name", ["padded", "pairs"])
def test_a_pipe(monkeypatch, name):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(FILES[name].encode())))
    assert contents(read_baskets("-")) == list(map(set, BASKETS))


@pytest.mark.parametrize(
    ("content", "settings"),
    [
        (text(PAIRS), {"layout": "pairs"}),
        (text([("Bon", "Ware"), *PAIRS]), {"layout": "pairs"}),
        (
            text([("was", "wer", "wann")] + [(i, k % 2, k // 2) for k, i in PAIRS]),
            {"basket": ["wer", "wann"], "item": "was"},
        ),
        (text([ITEMS, *MARKS * np.arange(2, 6)]), {"layout": "table"}),
    ],
)
def test_a_layout_in_doubt_is_refused_until_a_setting_settles_it(read, content, settings):
    with pytest.raises(InputError, match=r"--layout lines.*--layout pairs.*--layout table"):
        read(content)
    assert contents(read(content, **settings)) == list(map(set, BASKETS))


@pytest.mark.parametrize(
    "source", [PAIRS, np.array([[1, 7], [1, 8], [2, 7]]), {"a": [1, 1, 2], "b": [7, 8, 7]}]
)
def test_python_pairs_are_not_taken_for_baskets_of_two(source):
    with pytest.raises(InputError, match="more than one way"):
        read_baskets(source)
    assert len(contents(read_baskets(source, layout="pairs"))[0]) == 2


def test_items_keep_their_spelling_and_type(read):
    assert contents(read("007 7 12\n7\n12 007 \n")) == [{"007", "7", "12"}, {"7"}, {"007", "12"}]
    assert contents(read("milk, whole;tea\ntea;jam;milk, whole\njam\n"))[0] == {"milk, whole", "tea"}
    assert contents(read_baskets({"order": [1, 1], "item": [2**60, 5]})) == [{2**60, 5}]
    assert contents(read_baskets([[1, "1", ("a", 2), None]])) == [{1, "1", ("a", 2)}]


def test_categories_become_items_when_asked(read):
    data = read("cap,spots\nred,yes\nred,no\nbrown,\n", layout="table")
    assert contents(data) == [{"cap=red", "spots"}, {"cap=red"}, {"cap=brown"}]


def test_a_line_that_may_be_a_title_draws_a_warning(tmp_path):
    (tmp_path / "in.csv").write_text("My shop\n" + text(BASKETS))
    with pytest.warns(UserWarning, match="'My shop', shares no item"):
        itemsets(tmp_path / "in.csv")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (" \n", "is empty"),
        ('tea\n"milk,jam\ntea\n', "Line 2 of in.csv has a quote"),
        ("order,sku,description\n1,a,b\n", "--basket COLUMN --item COLUMN"),
        ("order,item\n1,tea\n1,jam,milk\n2,tea\n", "Line 3"),
        (text(BASKETS, " "), "--sep"),
    ],
)
def test_bad_files(read, content, message):
    with pytest.raises(InputError, match=message):
        itemsets(read(content))


@pytest.mark.parametrize("source", [["tea", "milk"], [[["tea"]]], 5, [], [[], []], sparse.csr_array([[-1]])])
def test_bad_python_input(source):
    with pytest.raises(InputError):
        itemsets(source)


def test_damaged_files_are_read_or_refused_clearly(read):
    rng, texts = random.Random(0), [content for content in FILES.values() if isinstance(content, str)]
    for _ in range(200):
        letters = list(rng.choice(texts))[: rng.choice([3, 12, 30, 500])]
        for _ in range(3):
            letters[rng.randrange(len(letters))] = rng.choice([*',;"\n\t 01[', "", "NA"])
        with suppress(InputError):
            data = read("".join(letters), layout=rng.choice([None, None, "lines", "pairs", "table"]))
            assert data.matrix.shape[1] == len(data.items)


@pytest.mark.parametrize("name", ["numbered header", "pairs"])
def test_a_folder_of_parts(tmp_path, name):
    header, *rows = FILES[name].splitlines(keepends=True)
    for number, part in enumerate([rows[:4], rows[4:]]):
        (tmp_path / f"{number}.csv").write_text(header + "".join(part), "utf-8")
    assert contents(read_baskets(tmp_path)) == list(map(set, BASKETS))


def test_a_separator_that_cannot_end_the_first_quote_is_not_chosen(read):
    assert contents(read('"tea; green",milk\nmilk,jam\n')) == [{"tea; green", "milk"}, {"milk", "jam"}]
