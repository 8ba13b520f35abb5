"""A table read in chunks is the table read whole."""

import gzip
import io
import json
import pickle
import sys
import tracemalloc

import numpy as np
import pandas as pd
import pytest

from likely.compute import threads, watching
from likely.errors import InputError
from likely.tables import (
    _stream,
    count_labels,
    infer_schema,
    read_labels,
    read_table,
    scan_table,
    table_files,
    write_table,
)

N = 600
RNG = np.random.default_rng(0)
DAYS = pd.Timestamp("1962-01-01") + pd.to_timedelta(np.sort(RNG.integers(0, 50 * 365, N)), "D")
EARLY = [day.replace(day=1 + day.day % 12) for day in DAYS]
WORDS = ["late", "parcel", "kind", "driver", "broken", "box", "quick", "refund", "thanks"]


def ending(cells, *last):
    return [*map(str, cells[: N - len(last)]), *last]


# In most of these, the last rows decide how all the earlier ones are read.
LATE = {
    "decimals": ending(RNG.integers(0, 99, N), "1.6"),
    "stray": ending(RNG.integers(0, 300, N), "unknown", "7", "unknown"),
    "text": ending(RNG.integers(0, 3, N), *["many"] * 200),
    "code": ending(RNG.integers(100, 109, N), "007"),
    "blank": ending(RNG.normal(size=N), "NA"),
    "filled": ending([""] * N, "1", "2.5"),
    "filled_words": ending(["NA"] * N, "a", "b"),
    "thousands": ending([f"{x:.3f}" for x in RNG.uniform(1, 9, N)], "1.234,5"),
    "points": ending([f"{x:.3f}" for x in RNG.uniform(1, 9, N)], "0.5"),
    "dollars": ending(RNG.integers(0, 999, N), "$12"),
    "percent": ending([f"{x:.1f}%" for x in RNG.uniform(0, 99, N)], "5"),
    "day_first": ending([f"{day:%d/%m/%Y}" for day in EARLY], "25/12/2012"),
    "month_first": ending([f"{day:%m/%d/%y}" for day in EARLY], "12/25/12"),
    "compact": [f"{day:%Y%m%d}" for day in DAYS],
    "not_compact": ending([f"{day:%Y%m%d}" for day in DAYS], "20001399", "20000101"),
    "region": ending(RNG.choice(["NA", "APAC"], N), "EU"),
    "spelling": ending(["RED", "blue"] * N, *["red"] * 250),
    "store_id": [f"{x}.0" for x in RNG.integers(0, 9, N)],
    "row": list(map(str, range(N))),
    "key": [f"K{i}" for i in range(N)],
    "mostly_zero": [str(i * (i % 2)) for i in range(N)],
    "same": ["x"] * N,
    "remark": [" ".join(RNG.choice(WORDS, 6)) + '\n"sic"' * (i % 7 == 0) for i in range(N)],
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("late")
    for suffix in ("csv", "csv.gz", "jsonl", "parquet"):
        write_table(LATE, folder / f"late.{suffix}")
    (folder / "utf16.csv").write_bytes((folder / "late.csv").read_text().encode("utf-16"))
    (folder / "parts").mkdir()
    for number, start in enumerate(range(0, N, 50), 1):
        names = list(LATE)[:: 1 if number % 2 else -1]
        write_table({name: LATE[name][start : start + 50] for name in names}, folder / f"parts/p{number}.csv")
    return folder


def assert_same_features(chunks, schema, table):
    whole, parts = schema.read(table), [(chunk.positions, schema.read(chunk)) for chunk in chunks]
    np.testing.assert_array_equal(np.concatenate([rows for rows, _ in parts]), np.arange(len(table)))
    np.testing.assert_array_equal(np.concatenate([part.values for _, part in parts]), whole.values)
    assert {rows[i]: note for rows, part in parts for i, note in part.notes.items()} == whole.notes
    for name, texts in whole.texts.items():
        assert [text for _, part in parts for text in part.texts[name]] == texts.tolist()


@pytest.mark.parametrize(
    "name", ["late.csv", "late.csv.gz", "late.jsonl", "late.parquet", "utf16.csv", "parts"]
)
def test_the_schema_and_the_chunks_are_those_of_the_whole(name, folder):
    table, stream = read_table(folder / name), scan_table(folder / name, chunk_rows=150)
    schema, streamed = infer_schema(table), infer_schema(stream)
    assert (streamed.columns, streamed.notices) == (schema.columns, schema.notices)
    assert (stream.names, stream.n_rows) == (list(LATE), N)
    assert max(map(len, stream)) <= 150
    np.testing.assert_array_equal(schema.read(table).values, schema.read(folder / "late.csv").values)
    assert_same_features(stream, schema, table)


def test_late_rows_decide(folder):
    stream = scan_table(folder / "late.csv", chunk_rows=100)
    first, schema = next(iter(stream)), infer_schema(stream)
    kinds = {column.name: column.kind for column in schema.columns}
    assert [kinds[name] for name in ("decimals", "text", "code", "row")] == [
        "number",
        *["category"] * 2,
        "identifier",
    ]
    assert first.numbers("thousands")[0] == int(LATE["thousands"][0].replace(".", ""))
    assert first.numbers("points")[0] == float(LATE["points"][0])
    assert first.times("day_first")[0] == first.times("month_first")[0] == EARLY[0].timestamp()
    assert "in 2 of its rows (row 598 is 'unknown')" in schema.notices[0]
    with pytest.raises(InputError, match="row 598 is 'unknown'"):
        [chunk.numbers("stray") for chunk in stream]


def test_a_digest_too_small_for_the_values_judges_alike(folder, monkeypatch):
    for constant, size in {"_MOST_ENTRIES": 60, "_BRIEF_ENTRIES": 8, "_MOST_LABELS": 10}.items():
        monkeypatch.setattr(_stream, constant, size)
    table, stream = read_table(folder / "late.csv"), scan_table(folder / "late.csv", chunk_rows=150)
    schema, streamed = infer_schema(table), infer_schema(stream)
    assert stream.digests["day_first"].share < 0.2
    assert (streamed.columns, streamed.notices) == (schema.columns, schema.notices)
    assert_same_features(stream, schema, table)


def test_only_the_commonest_of_very_many_categories_are_kept(monkeypatch):
    monkeypatch.setattr(_stream, "_MOST_ENTRIES", 20)
    shops = {"shop": [f"s{i % 500}" for i in range(1500)] + ["late"] * 50}
    assert infer_schema(scan_table(shops, chunk_rows=200)).columns == infer_schema(shops).columns
    monkeypatch.setattr(_stream, "_MOST_LEVELS", 100)
    schema = infer_schema(scan_table(shops, chunk_rows=200))
    assert "late" in schema.columns[0].levels
    assert len(schema.columns[0].levels) <= 100
    assert "too many categories" in schema.notices[0]


def test_fractions_meet_percentages_by_the_whole_column():
    schema, later = infer_schema({"a": ["5%", "30%"]}), {"a": [0.1, 0.2, 0.3, 0.06, 0.07, 6.0]}
    assert_same_features(scan_table(later, chunk_rows=1), schema, read_table(later))


@pytest.mark.parametrize("name", ["late.csv", "late.parquet", "late.csv.gz", "parts"])
def test_parts_can_be_sent_and_read_apart(name, folder):
    stream = scan_table(folder / name, chunk_rows=200)
    parts = [pickle.loads(pickle.dumps(part)) for part in stream.parts()]
    assert len(parts) == 1 if name.endswith(".gz") else len(parts) >= 3
    assert [part.first_row for part in parts] == np.cumsum(
        [0] + [part.n_rows for part in parts[:-1]]
    ).tolist()
    chunks = [chunk for part in reversed([list(part) for part in reversed(parts)]) for chunk in part]
    assert_same_features(chunks, infer_schema(stream), read_table(folder / name))


@pytest.mark.parametrize("name", ["late.csv", "late.parquet"])
def test_a_sample_is_those_rows_of_the_whole(name, folder):
    table, stream = read_table(folder / name), scan_table(folder / name, chunk_rows=100)
    first, again = stream.sample(40, seed=1), stream.sample(40, seed=1)
    rows = scan_table(table).sample(40, seed=1).positions
    assert len(set(rows.tolist())) == 40
    assert first.positions.tolist() == again.positions.tolist() == sorted(rows)
    schema = infer_schema(table)
    np.testing.assert_array_equal(schema.read(first).values, schema.read(table).values[rows])
    assert all(first.cells(name).tolist() == table.cells(name)[rows].tolist() for name in LATE)
    assert len(stream.sample(10 * N)) == N


def test_a_sample_keeps_the_thousands_of_a_short_last_piece(saved):
    stream = scan_table(saved("a;b\n" + "1.000;0,5\n" * 23), chunk_rows=20)
    assert set(stream.sample(23).numbers("a")) == {1000}


def test_every_row_is_as_likely_to_be_sampled():
    stream = scan_table({"x": np.arange(40)}, chunk_rows=10)
    counts = np.bincount(np.concatenate([stream.sample(10, seed).positions for seed in range(200)]))
    assert np.abs(counts - 50).max() < 4 * np.sqrt(200 * 0.25 * 0.75)


@pytest.mark.parametrize(
    "cells",
    [
        "1 2 3 2.5",
        "1 0 1 None",
        "true false TRUE maybe",
        "YES no yes yes",
        "NA NA EU US",
        "NA NA 1 2",
        "1 2 1 02",
    ],
)
def test_labels_have_one_type_and_spelling_in_all_chunks(cells, saved):
    path = saved("y,x\n" + "".join(f"{cell},1\n" * 10 for cell in cells.split()))
    values, blank = read_labels(read_table(path), "y")
    stream = scan_table(path, chunk_rows=10)
    for chunk in stream:
        own, own_blank = read_labels(chunk, "y")
        np.testing.assert_array_equal(own, values[chunk.positions], strict=True)
        np.testing.assert_array_equal(own_blank, blank[chunk.positions])
    counted = count_labels(stream, "y")
    np.testing.assert_equal(counted, (*np.unique(values[~blank], return_counts=True), blank.sum(), True))


def test_typed_columns_with_blanks_in_only_some_chunks(tmp_path):
    frame = pd.DataFrame(
        {
            "whole": pd.array([None, None, 1, None, 3, 4], "Int64"),
            "flag": pd.array([True, False, None, None, True, True], "boolean"),
            "float": [1.0, 2.0, 1.0, 2.0, 1.0, 2.0],
            "when": pd.to_datetime([None, None, "2024-01-01", "2024-03-01", None, "2025-06-01"]),
        }
    )
    frame.to_parquet(tmp_path / "typed.parquet", row_group_size=2)
    for source in (frame, tmp_path / "typed.parquet"):
        stream, schema = scan_table(source, chunk_rows=2), infer_schema(frame)
        assert infer_schema(stream).columns == schema.columns
        assert_same_features(stream, schema, read_table(frame))
        for name in ("whole", "flag", "float"):
            assert {read_labels(chunk, name)[0].dtype for chunk in stream} == {
                read_labels(frame, name)[0].dtype
            }


def test_parts_are_found_in_natural_order_and_matched_by_name(saved, tmp_path):
    saved("a,B\n1,x\n", "it's [1]/part-2.csv")
    saved(gzip.compress(b"b;a\ny;2,5\n"), "it's [1]/part-10.csv.gz")
    saved("a,B\n", "it's [1]/part-11.csv")
    saved("", "it's [1]/part-12.csv")
    saved("", "it's [1]/_SUCCESS")
    for source in (tmp_path / "it's [1]", tmp_path / "it's [1]" / "part-*"):
        assert [path.name[5:7] for path in table_files(source)] == ["2.", "10", "11", "12"]
        table = read_table(source)
        assert (table.names, table.numbers("a").tolist(), list(table.cells("B"))) == (
            ["a", "B"],
            [1, 2.5],
            ["x", "y"],
        )


@pytest.mark.parametrize(
    ("other", "message"),
    [
        ("a\n1\n", "2.csv has no column 'b', unlike 1.csv"),
        ("a,b,c\n1,2,3\n", "2.csv has a column 'c'"),
        ("a,b\n1,2\n3\n", "Line 3 of 2.csv"),
    ],
)
@pytest.mark.parametrize("read", [read_table, lambda source: list(scan_table(source))])
def test_a_part_that_differs_is_named(other, message, read, saved):
    saved("a,b\n1,2\n", "1.csv")
    with pytest.raises(InputError, match=message):
        read(saved(other, "2.csv").parent)


def test_a_name_that_exists_is_no_pattern(saved, tmp_path):
    saved("a\n1\n", "x1.csv")
    assert read_table(tmp_path / "x[1].csv").numbers("a").tolist() == [1]
    assert read_table(saved("a\n2\n", "x[1].csv")).numbers("a").tolist() == [2]
    with pytest.raises(InputError, match="no table matches"):
        read_table(tmp_path / "y*.csv")


def test_a_file_that_changes_between_passes_is_refused(saved):
    stream = scan_table(saved("a,b\n1,2\n"))
    assert stream.n_rows == 1
    saved("a,b\n1,2\n3,4\n")
    with pytest.raises(InputError, match="changed while"):
        list(stream)


@pytest.mark.parametrize("suffix", ["csv", "csv.gz", "jsonl", "parquet"])
def test_the_size_is_known_before_a_pass(suffix, rng, tmp_path):
    write_table({"x": rng.normal(size=5000), "y": rng.choice(WORDS, 5000)}, tmp_path / f"t.{suffix}")
    stream = scan_table(tmp_path / f"t.{suffix}", chunk_rows=500)
    assert stream.estimated_rows == pytest.approx(5000, rel=0.05)
    assert 5000 * 2 * 8 < stream.estimated_bytes < 5000 * 200


def test_passes_report_progress_and_ignore_the_thread_count(folder):
    shares = []
    with watching(lambda _, share: shares.append(share)), threads(2):
        columns = infer_schema(scan_table(folder / "parts"), exclude=["store_id"]).columns
    assert shares[:11] == pytest.approx(np.arange(2, 13) / 12)
    with threads(1):
        assert infer_schema(scan_table(folder / "parts"), exclude=["store_id"]).columns == columns


def test_memory_does_not_grow_with_the_rows(saved, as_large, monkeypatch):
    as_large(50_000)
    monkeypatch.setattr("likely.tables._bytes.PIECE_BYTES", 50_000)
    monkeypatch.setattr("likely.tables._sources.PIECE_BYTES", 50_000)
    monkeypatch.setattr(_stream, "_MOST_ENTRIES", 500)

    def peak(n_rows):
        path = saved("key,x,y\n" + "".join(f"K{i},{i / 7},{i % 9}\n" for i in range(n_rows)))
        tracemalloc.start()
        stream = scan_table(path)
        with threads(1):
            stream.sample(100)
            schema = infer_schema(stream)
            assert sum(len(schema.read(chunk)) for chunk in stream) == n_rows
        return tracemalloc.get_traced_memory()[1], tracemalloc.stop()

    peak(100)
    assert peak(40_000)[0] < 1.3 * peak(8000)[0]


def test_a_stream_that_fits_is_read_whole_even_from_a_pipe(folder, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO((folder / "late.csv.gz").read_bytes())))
    stream = scan_table("-")
    assert stream.estimated_rows == N
    assert stream.find("DAY FIRST") == "day_first"
    assert (
        infer_schema(stream.read()).columns
        == infer_schema(stream).columns
        == infer_schema(folder / "late.csv").columns
    )


def test_a_long_json_list_on_one_line_is_no_long_row(saved, monkeypatch):
    for module in ("_bytes", "_sources"):
        monkeypatch.setattr(f"likely.tables.{module}.PIECE_BYTES", 100)
    monkeypatch.setattr("likely.tables._sources.MAX_ROW_BYTES", 200)
    stream = scan_table(saved(json.dumps([{"é": i} for i in range(90)], ensure_ascii=False)), chunk_rows=10)
    assert [x for chunk in stream for x in chunk.numbers("é")] == list(range(90))
