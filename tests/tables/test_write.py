import csv
import errno
import io
import tempfile

import numpy as np
import openpyxl
import pandas as pd
import pyarrow.parquet as pq
import pytest

from likely.errors import InputError
from likely.tables import read_table, write_table

TEXTS = [
    "=1+1",
    "+cmd",
    "-x",
    "@a",
    "'=quoted",
    "it's",
    'a "b", c;\td|',
    "two\nlines",
    "é😀",
    "007",
    "http://a.b",
    "-5",
]
COLUMNS = {
    '=name"; --': np.array(TEXTS, object),
    "number": np.array([-1.5, np.nan, 1e-300, 1e20, *np.arange(8) / 8]),
    "whole": np.arange(12) - 3,
    "key": np.arange(12) + 2**60,
    "flag": np.arange(12) % 2 == 0,
}


@pytest.mark.parametrize("suffix", ["csv", "tsv", "csv.gz", "jsonl", "parquet", "XLSX"])
def test_what_is_written_reads_back(suffix, tmp_path):
    path = tmp_path / f"it's [a] *.{suffix}"
    write_table(COLUMNS, path)
    table = read_table(path)
    assert table.names == list(COLUMNS)
    assert table.cells(table.names[0]).tolist() == TEXTS
    for name in ("number", "whole"):
        np.testing.assert_array_equal(table.numbers(name), COLUMNS[name])
    for name in ("key", "flag"):
        assert table.cells(name).astype(str).tolist() == COLUMNS[name].astype(str).tolist()
    assert list(tmp_path.iterdir()) == [path]


def test_csv_holds_no_formula_and_keeps_numbers(capsys, rng):
    write_table(COLUMNS)
    first, numbers, *_ = zip(*csv.reader(io.StringIO(capsys.readouterr().out)), strict=True)
    assert [cell for cell in first if cell[0] in "=+-@"] == ["-5"]
    assert numbers[1:3] == ("-1.5", "")
    values = rng.normal(size=1000) * 10.0 ** rng.integers(-30, 30, 1000)
    write_table({"x": values})
    assert list(map(float, capsys.readouterr().out.split()[1:])) == values.tolist()


def test_long_columns_are_written_as_short_ones_are(capsys, monkeypatch, rng):
    values = [
        rng.normal(size=3000) * 10.0 ** rng.integers(-90, 20, 3000),
        np.round(rng.normal(size=3000) * 1000) / 10.0 ** rng.integers(0, 9, 3000),
        *(np.nextafter(base ** np.arange(-60.0, 60), to) for base in (2, 10) for to in (0, np.inf)),
        *(base ** np.arange(-60.0, 60) for base in (2, 10)),
        [np.nan, np.inf, -np.inf, 0.0, -0.0, 5e-324, 2**50 + 0.25],
    ]
    x = np.concatenate(values)
    columns = {"x": x, "y": -x[::-1], "word": np.full(len(x), "5%r", object), "z": x}
    write_table(columns)
    short = capsys.readouterr().out
    monkeypatch.setattr("likely.tables._write._MANY_FLOATS", 1)
    write_table(columns)
    assert capsys.readouterr().out == short


def test_a_workbook_holds_no_formula_or_link(tmp_path):
    write_table(COLUMNS, tmp_path / "out.xlsx")
    sheet = openpyxl.load_workbook(tmp_path / "out.xlsx").active
    assert {(cell.data_type, cell.hyperlink) for cell in sheet["A"]} == {("s", None)}
    assert sheet["B2"].value == -1.5


def test_parquet_keeps_types_and_blanks(tmp_path):
    columns = {"p": np.array([0.5, np.nan]), "label": [7, None], "word": ["a", None], "none": [None, None]}
    write_table(columns, tmp_path / "out.parquet")
    frame = pd.read_parquet(tmp_path / "out.parquet")
    assert frame.iloc[0, :3].tolist() == [0.5, 7, "a"]
    assert frame.iloc[1].isna().all()


def test_a_failed_write_leaves_the_old_file(tmp_path):
    path = tmp_path / "out.xlsx"
    path.write_text("old")
    with pytest.raises(InputError, match="32,767 characters"):
        write_table({"a": ["x" * 40_000]}, path)
    assert (path.read_text(), list(tmp_path.iterdir())) == ("old", [path])
    with pytest.raises(InputError, match="Cannot write"):
        write_table({"a": [1]}, tmp_path / "absent" / "out.csv")


@pytest.mark.parametrize("suffix", ["csv", "csv.gz", "jsonl", "parquet", "xlsx"])
def test_chunks_are_written_as_the_whole_is(suffix, tmp_path):
    first = {name: values[:5] for name, values in COLUMNS.items()}
    rest = {name: values[5:] for name, values in reversed(COLUMNS.items())}
    write_table(
        iter([first, {name: values[:0] for name, values in COLUMNS.items()}, rest]), tmp_path / f"a.{suffix}"
    )
    write_table(COLUMNS, tmp_path / f"b.{suffix}")
    chunked, whole = (read_table(tmp_path / f"{name}.{suffix}") for name in "ab")
    assert chunked.names == whole.names
    np.testing.assert_equal(*([table.cells(name).tolist() for name in COLUMNS] for table in (chunked, whole)))


def test_a_later_chunk_may_widen_a_parquet_type(tmp_path):
    chunks = [
        {"a": [1], "b": [None], "c": [7], "d": [None]},
        {"a": [2.5], "b": [2**60 + 1], "c": ["x"], "d": [True]},
    ]
    write_table(chunks, tmp_path / "out.parquet")
    expected = {"a": [1.0, 2.5], "b": [None, 2**60 + 1], "c": ["7", "x"], "d": [None, True]}
    assert repr(pq.read_table(tmp_path / "out.parquet").to_pydict()) == repr(expected)


@pytest.mark.parametrize("suffix", ["csv.gz", "parquet", "xlsx"])
@pytest.mark.parametrize(
    ("failure", "raised"),
    [(KeyboardInterrupt(), KeyboardInterrupt), (OSError(errno.ENOSPC, "No space"), InputError)],
)
def test_a_stopped_write_leaves_the_old_file_and_no_other(suffix, failure, raised, tmp_path, monkeypatch):
    def chunks():
        yield COLUMNS
        raise failure

    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    path = tmp_path / f"out.{suffix}"
    path.write_text("old")
    with pytest.raises(raised):
        write_table(chunks(), path)
    assert (path.read_text(), list(tmp_path.iterdir())) == ("old", [path])


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ([], "at least one chunk"),
        ([{"a": [1]}, {"b": [1]}], "column 'a'"),
        ({"a": [1], "A": [2]}, "only in case"),
    ],
)
def test_what_cannot_be_written_is_refused(columns, message, tmp_path):
    with pytest.raises(InputError, match=message):
        write_table(columns, tmp_path / "out.parquet")


def test_a_lone_column_keeps_its_blank_rows(tmp_path):
    write_table({"x": [1.5, None, 2.0]}, tmp_path / "out.csv")
    np.testing.assert_array_equal(read_table(tmp_path / "out.csv").numbers("x"), [1.5, np.nan, 2])


def test_dressed_numbers_get_no_apostrophe(capsys):
    numbers, others = ["-4.8%", "-1,5", "-$5", "-1.234,50 €", "+3 kg", "-"], ["-A$5", "-1+2", "-5 cmd", "=5"]
    write_table({"x": numbers + others})
    written = [row[0] for row in csv.reader(io.StringIO(capsys.readouterr().out))]
    assert written[1:] == numbers + [f"'{text}" for text in others]


@pytest.mark.parametrize("suffix", ["parquet", "xlsx"])
def test_dates_stay_dates(suffix, tmp_path):
    times = np.array(["2020-02-29", "NaT", "2021-03-04T05:06:07"], "datetime64[us]")
    write_table({"row": [1, 2, 3], "when": times}, path := tmp_path / f"out.{suffix}")
    found = (pd.read_excel(path, engine="openpyxl") if suffix == "xlsx" else pd.read_parquet(path))["when"]
    assert found.dtype.kind == "M"
    np.testing.assert_array_equal(found.to_numpy(), times)
