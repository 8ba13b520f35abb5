import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from benchmarks import data
from likely.errors import InputError
from likely.tables import infer_schema, read_costs, read_labels, read_table, to_frame

N = 300
RNG = np.random.default_rng(0)
WORDS = np.array(["late", "parcel", "kind", "driver", "broken", "box", "quick", "refund", "thanks"])
KINDS = [
    ("a", np.arange(N), "identifier"),
    ("a", RNG.permutation(round(N / 0.7))[:N] + 5000, "identifier"),
    ("customerID", RNG.integers(10**8, 10**9, N), "identifier"),
    ("a", [f"K{i:05}" for i in range(N)], "identifier"),
    ("a", [f"Customer {i}" for i in range(N)], "identifier"),
    ("a", [str(10**18 + 7 * i) for i in range(N)], "identifier"),
    ("a", RNG.normal(size=N), "number"),
    ("price", RNG.choice(10**6, N, replace=False), "number"),
    ("year", np.arange(N) + 1700, "number"),
    ("a", np.arange(N) * 5, "number"),
    ("a", [*map(str, RNG.integers(0, 99, N - 1)), "unknown"], "number"),
    ("a", ["1.5", "2", "inf"] * (N // 3), "number"),
    ("a", RNG.choice(["1", "2", "3", "4+"], N), "category"),
    ("a", RNG.choice(["30 days", "6 months", "1 year"], N), "category"),
    ("a", RNG.choice(["01234", "90210"], N), "category"),
    ("a", RNG.choice(["1.2.10", "1.3.11"], N), "category"),
    ("a", RNG.choice(["I do not agree at all", "I agree with it fully"], N), "category"),
    ("a", RNG.choice(["x", ""], N), "category"),
    ("a", pd.Series(RNG.integers(0, 4, N), dtype="category"), "category"),
    ("store_id", RNG.integers(0, 9, N), "category"),
    ("a", RNG.random(N) < 0.5, "category"),
    ("a", [" ".join(RNG.choice(WORDS, 6)) for _ in range(N)], "text"),
    ("a", ["".join(RNG.choice(list("包裹很快到了谢谢司机"), 12)) for _ in range(N)], "text"),
    ("a", 20240101 + RNG.integers(0, 28, N) + 100 * RNG.integers(0, 12, N), "date"),
    ("Order date", 45000 + RNG.integers(0, 400, N), "date"),
    ("salary", 45000 + RNG.integers(0, 400, N), "number"),
    ("a", ["Same", "same "] * (N // 2), "constant"),
    ("a", [None] * N, "constant"),
]


@pytest.mark.parametrize(("name", "values", "kind"), KINDS)
def test_kinds(name, values, kind):
    column = infer_schema({name: values, "noise": np.sin(np.arange(N))}).columns[0]
    assert column.kind == kind
    assert bool(column.reason) == (kind in ("identifier", "constant"))


def test_a_counter_is_used_if_it_is_the_only_input():
    table = {"a": np.arange(50), "y": np.arange(50) ** 2}
    assert [column.kind for column in infer_schema(table, exclude=["y"]).columns] == ["number"]


def test_an_array_is_used_as_it_is():
    X = np.column_stack([np.arange(50), np.ones(50)])
    schema = infer_schema(X, as_is=True)
    np.testing.assert_array_equal(schema.read(X).values, X)
    with pytest.raises(InputError, match="was fitted on 2"):
        schema.read(np.ones((1, 3)))


@pytest.mark.parametrize(
    ("name", "set_aside"),
    [
        ("ames", {"Order", "PID"}),
        ("telco_churn", {"customerID"}),
        ("bike_sharing_hour", {"instant"}),
        ("hypothyroid", {"TBG", "TBG measured"}),
        ("adult", set()),
        ("california_housing", set()),
    ],
)
def test_real_tables_agree_with_pandas(name, set_aside, data_dir):
    frame, _ = data.table(name)
    table = read_table(data_dir / data.index()[name]["file"])
    assert {
        column.name for column in infer_schema(table.take(data.split_rows(len(table))[0])).set_aside
    } == set_aside
    for column in frame.select_dtypes("number"):
        np.testing.assert_allclose(table.numbers(column), frame[column], rtol=1e-15)


def test_columns_are_matched_by_name():
    schema = infer_schema({"age": [30, 40], "income": [1.5, 2.5]})
    assert schema.read({"extra": ["x"], " INCOME": [2.0], "Age": [35]}).values.tolist() == [[35, 2]]
    with pytest.raises(InputError, match="no column 'income'"):
        schema.read({"age": [35]})


def test_one_column_never_stands_in_for_two(saved):
    with pytest.raises(InputError, match="no column 'X'"):
        infer_schema({"x": [1, 2], "X": [3, 4]}).read({"x": [1]})
    with pytest.raises(InputError, match="two columns named 'x'"):
        infer_schema({"x": [1, 2]}).read(saved("x,x\n1,2\n"))


def test_a_near_name_is_suggested():
    with pytest.raises(InputError, match=r"no target 'prise'. Did you mean 'Price'\?"):
        read_table({"Price": [1]}).find("prise", "target")


def test_categories_keep_their_codes_and_new_ones_are_noted():
    schema = infer_schema({"colour": ["red", "green", "blue", "Red", "red"]})
    assert schema.columns[0].levels == ["blue", "green", "red"]
    features = schema.read({"colour": [" RED", "teal", "N/A"]})
    np.testing.assert_array_equal(features.values[:, 0], [2, np.nan, np.nan])
    assert list(features.notes) == [1, 2]
    assert features.take([1]).notes == {0: "colour: new category 'teal'"}


@pytest.mark.parametrize(
    ("trained", "later", "code"),
    [
        (["007", "012"], 12, 1),
        (["no", "yes"], True, 1),
        (["F", "M"], "no", np.nan),
        (["EU", "NA", "US"], "NA", 1),
        (["Europe", "NA", "Asia"], "NA", np.nan),
        (["<=50K", ">50K"], ">50K.", 1),
        (["Dream", "Ｂiscoe", "Biscoe."], "Biscoe", 0),
        (["m2", "m3"], "m²", np.nan),
        (["A", "A.", "C", "C++"], "a.", 1),
        (["Gas", "None"], "None", 1),
        (["e\u0301", "a"], "É", 1),
    ],
)
def test_levels_match_only_what_means_the_same(trained, later, code):
    np.testing.assert_equal(infer_schema({"a": trained}).read({"a": [later]}).values[0, 0], code)


def test_a_blank_or_unreadable_number_is_missing_and_noted():
    features = infer_schema({"a": [90.5, 110]}).read({"a": ["", "ten", "100"]})
    np.testing.assert_array_equal(features.values[:, 0], [np.nan, np.nan, 100])
    assert "blank" in features.notes[0]
    assert "'ten' is not a number" in features.notes[1]


def test_one_row_is_read_as_the_training_file_was(saved):
    training = saved("n;whole;day\n1.234,5;900;25/12/55\n7,5;800;01/02/75\n", "training.csv")
    schema = infer_schema(training)
    values = schema.read(saved("n;whole;day\n2.500;1.100;03/04/56\n")).values
    assert values[0, :3].tolist() == [2500, 1100, pd.Timestamp("1956-04-03").timestamp() / 86400]


def test_a_later_file_in_another_convention(saved):
    schema = infer_schema({"a": [1.5, 3.5], "b": [0.25, 0.75]})
    assert schema.read(saved("a;b\n2,125;0,5\n")).values.tolist() == [[2.125, 0.5]]
    with pytest.raises(InputError, match="--decimal"):
        schema.read(saved("a;b\n2,125;1\n"))


def test_percentages_meet_fractions():
    assert infer_schema({"a": [0.05, 0.3]}).read({"a": ["12%"]}).values[0, 0] == 0.12
    assert infer_schema({"a": [5.5, 30]}).read({"a": ["12%"]}).values[0, 0] == 12
    features = infer_schema({"a": ["5%", "30%"]}).read({"a": [0.12]})
    assert (features.values[0, 0], features.notes) == (12, {0: "a: 0.12 was taken as 12%"})


def test_dates_become_their_parts_however_written():
    times = pd.date_range("2022-01-01", periods=400, freq="31h")
    schema = infer_schema({"when": times})
    features = schema.read({"when": times})
    assert features.names == ["when (time)", "when (month)", "when (weekday)", "when (hour)"]
    np.testing.assert_array_equal(features.values[:, 1:].T, [times.month, times.day_of_week, times.hour])
    same_day = schema.read({"when": ["2024-01-31", "31 Jan 2024", "45322", "20240131"]}).values
    assert (same_day == same_day[0]).all()


@pytest.mark.parametrize("convert", [lambda frame: frame, pl.from_pandas, pa.Table.from_pandas])
def test_every_kind_of_frame(convert, features_of):
    frame = pd.DataFrame(
        {
            "whole": pd.array([1, None, 3], "Int64"),
            "flag": pd.array([True, None, False], "boolean"),
            "kind": pd.Categorical(["b", None, "a"]),
            "word": ["y", "x", None],
            "when": pd.to_datetime(["1970-01-02 01:00", None, "1970-01-03 01:00"]).tz_localize(
                "Europe/Paris"
            ),
        }
    )
    before, source = frame.copy(), convert(frame)
    expected = [[1, 1, 1, 1, 1], [np.nan, np.nan, np.nan, 0, np.nan], [3, 0, 0, np.nan, 2]]
    np.testing.assert_array_equal(features_of(source).values, expected)
    assert type(to_frame({"a": np.array(["x", None], object), "b": [1.0, 2.0]}, like=source)) is type(source)
    pd.testing.assert_frame_equal(frame, before)


@pytest.mark.parametrize("convert", [lambda frame: frame, pl.from_pandas, pa.Table.from_pandas])
def test_a_frame_read_in_bulk_gives_what_its_cells_do(convert, rng):
    def frame_of(words):
        numbers = {f"x{j}": rng.normal(size=400) for j in range(5)}
        numbers |= {f"n{j}": rng.integers(9, size=400) + 2**60 * (j == 0) for j in range(5)}
        texts = rng.choice(np.array(words, object), 400)
        return pd.DataFrame(numbers | {"word": texts, "kind": pd.Categorical(texts)})

    training, frame = frame_of(["a", "b"]), frame_of(["a", " b", "a\0c", None])
    training.loc[0, ["x0", "x1"]] = np.nan
    frame.loc[3, ["x0", "x1", "x2"]] = np.nan, np.inf, np.nan
    schema, table = infer_schema(training), read_table(convert(frame))
    cells = {name: [None if pd.isna(cell) else cell for cell in frame[name]] for name in frame}
    found, expected = schema.read(table), schema.read(cells)
    np.testing.assert_array_equal(found.values, expected.values)
    assert found.notes == expected.notes
    assert found.notes[3].startswith("x1: 'inf' is not a number; x2: blank")
    assert all(table.cells(name).tolist() == cells[name] for name in ("n0", "n1", "word", "kind"))


def test_columns_that_numpy_or_arrow_cannot_convert():
    assert read_table(pl.DataFrame({"a": pl.Series([2**70], dtype=pl.Int128)})).cells("a").tolist() == [2**70]
    assert infer_schema(pa.table({"a": pa.nulls(400, pa.string())})).columns[0].kind == "constant"


def test_pandas_needs_no_pyarrow_and_reading_needs_no_scikit_learn(tmp_path):
    script = f"""
import sys
sys.modules["pyarrow"] = None
from likely.tables import infer_schema, read_table, write_table
write_table({{"a": [1.5, 2.5]}}, {str(tmp_path / "out.parquet")!r})
assert read_table({str(tmp_path / "out.parquet")!r}).numbers("a").tolist() == [1.5, 2.5]
assert "sklearn" not in sys.modules
import pandas as pd
frame = pd.DataFrame({{"a": ["x", "y", None], "b": pd.Categorical([1, 2, 1])}})
assert [column.kind for column in infer_schema(frame).columns] == ["category", "category"]
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_codes_and_cells(saved):
    table = read_table(saved("g,n\nb,1.50\nA,2\n,NA\na,2\n"))
    assert table.codes("g").tolist() == [1, 0, -1, 0]
    assert table.codes("n").tolist() == [0, 1, -1, 1]
    assert table.take([2, 0]).cells("n").tolist() == ["NA", "1.50"]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ("True FALSE true", [True, False, True]),
        ("-1 7 42 NA", [-1, 7, 42, None]),
        ("1.5 2", [1.5, 2.0]),
        ("yes no Yes yes ?", ["yes", "no", "yes", "yes", None]),
        ("None Mild NA", ["None", "Mild", None]),
        ("None 1 2", ["None", "1", "2"]),
        ("EU NA APAC", ["EU", "NA", "APAC"]),
        ("01 02", ["01", "02"]),
        ("$1,200 $80", [1200, 80]),
    ],
)
def test_labels_from_a_file(cells, expected, saved):
    values, blank = read_labels(
        read_table(saved("y\tx\n" + "".join(f"{c}\t1\n" for c in cells.split()))), "y"
    )
    found = [None if is_blank else value for value, is_blank in zip(values.tolist(), blank, strict=True)]
    assert list(map(repr, found)) == list(map(repr, expected))


@pytest.mark.parametrize(
    "labels", [[True, False], [-1, 7, 42], [0.0, 1.0], ["1", "2"], ["True", "False"], [2**60, 1]]
)
def test_labels_from_a_frame_keep_their_type(labels):
    assert repr(read_labels(pd.DataFrame({"y": labels}), "y")[0].tolist()) == repr(labels)


def test_labels_are_matched_to_known_classes():
    values, blank = read_labels({"y": [" YES", "maybe", "", "false"]}, "y", classes=["no", "yes"])
    assert (values[~blank].tolist(), blank.tolist()) == (["yes", "maybe", "no"], [False, False, True, False])
    assert read_labels({"y": ["7.0", "3"]}, "y", classes=[-1, 7])[0].tolist() == [7, 3]


def test_costs(saved):
    costs = read_costs(saved("true;call;ignore\nNo;5,5;0\nYes;5,5;value\n"))
    assert (costs.classes, costs.actions, costs.columns) == (["No", "Yes"], ["call", "ignore"], ["value"])
    with pytest.raises(InputError, match="no cost for 'ignore' in row 1"):
        read_costs(saved("true,call,ignore\nNo,5,\nYes,5,100\n"))
