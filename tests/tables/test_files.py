"""The same content, saved in many ways, reads the same."""

import csv
import datetime
import gzip
import io
import json
import os
import sys
import threading
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest

from likely.errors import InputError
from likely.tables import infer_schema, read_table, scan_table
from likely.tables._duck import connection_to

HEADER = ["city", "amount", "day", "remark"]
ROWS = [
    ["Zürich", "1234.5", "2024-01-31", 'says "hi", twice; or | more'],
    ["São Paulo", "-7", "2023-12-01", "two\nlines"],
    ["Köln", "", "2024-02-29", "None"],
    ["Zürich", "0.25", "2024-03-15", "5 €"],
]


def text(rows=(HEADER, *ROWS), sep=",", end="\n", **dialect):
    out = io.StringIO()
    csv.writer(out, delimiter=sep, lineterminator="\n", **dialect).writerows(rows)
    return out.getvalue().replace("\n", end).replace(f"two{end}lines", "two\nlines")


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    out = io.BytesIO()
    book.save(out)
    return out.getvalue()


TYPED = [[c, float(a) if a else None, datetime.datetime.fromisoformat(d), r] for c, a, d, r in ROWS]
RECORDS = [dict(zip(HEADER, [c, a, str(d.date()), r], strict=True)) for c, a, d, r in TYPED]
SAME = {
    "plain": text(),
    "semicolons": text(sep=";"),
    "tabs": text(sep="\t"),
    "pipes": text(sep="|"),
    "sep line": "sep=~\r\n" + text(sep="~"),
    "crlf": text(end="\r\n"),
    "cr": text(end="\r"),
    "mixed line ends": text().replace("\n", "\r\n", 2),
    "no last line end": text().rstrip(),
    "all quoted": text(quoting=csv.QUOTE_ALL),
    "padded quotes": text(quoting=csv.QUOTE_ALL).replace('","', '" , "'),
    "byte-order mark": text().encode("utf-8-sig"),
    "utf-16": text(sep="\t").encode("utf-16"),
    "utf-16 big-endian": ("\ufeff" + text()).encode("utf-16-be"),
    "windows-1252": text().encode("cp1252"),
    "gzip": gzip.compress(text().encode()),
    "title": "Sales, first quarter\n\n" + text(),
    "padded title": "Sales,,,\n,,,\n" + text(),
    "fenced": f"```csv\n{text()}```\n",
    "comments": "# Exported: 2024-04-01\n# By: finance\n" + text(),
    "export details": "Exported,2024-04-01,finance,\n" + text(),
    "group names": "Where,,When,\n" + text(),
    "units": text([HEADER, ["", "kg", "-", ""], *ROWS]),
    "units under every name": text([HEADER, ["text", "µg/m³", "yyyy-mm-dd", "free"], *ROWS]),
    "totals and averages": text([HEADER, *ROWS, ["Total (4)", "1227.75", "", ""], ["Mean:", "409", "", ""]]),
    "footnotes without separators": text() + "\nSource: finance, north\n* estimated\n",
    "totals": text([HEADER, *ROWS, ["Total", "1227.75", "", ""]]),
    "footnotes": text([HEADER, *ROWS, [], ["Source: finance", "", "", ""], ["* estimated", "", "", ""]]),
    "joined files": text([HEADER, *ROWS[:2], HEADER, *ROWS[2:]]),
    "joined files with byte-order marks": "\ufeff"
    + text([HEADER, *ROWS[:2]])
    + "\ufeff"
    + text([HEADER, *ROWS[2:]]),
    "title as wide as the table": "Sales, north, first quarter, final\n" + text(),
    "wide title and a blank line": "Sales,north,2024,final\n\n" + text(),
    "every other line blank": text(end="\r\r\n"),
    "empty rows": text([HEADER, ROWS[0], [], [""] * 4, ["  "], *ROWS[1:], []]),
    "empty columns": text([["", *row[:2], "", *row[2:], ""] for row in (HEADER, *ROWS)]),
    "separator after data only": text([HEADER, *([*row, ""] for row in ROWS)]),
    "separator after header only": text([[*HEADER, ""], *ROWS]),
    "spaces": text([[f" {cell} " for cell in row] for row in (HEADER, *ROWS)]),
    "json lines": "".join(json.dumps(record) + "\n" for record in RECORDS),
    "json list": json.dumps(RECORDS, indent=2, ensure_ascii=False),
    "xlsx": workbook(Data=[HEADER, *TYPED]),
    "xlsx of text": workbook(Data=[HEADER, *ROWS]),
    "xlsx with title": workbook(
        Notes=[["Read me"]], Data=[["Sales"], [], *([None, *r] for r in (HEADER, *TYPED))]
    ),
    "parquet": pd.DataFrame(TYPED, columns=HEADER, index=[7, 3, 5, 1]).to_parquet(),
}


def assert_clean(table):
    assert table.names == HEADER
    assert table.cells("city").tolist() == [row[0] for row in ROWS]
    assert table.cells("remark").tolist() == [row[3] for row in ROWS]
    np.testing.assert_array_equal(table.numbers("amount"), [1234.5, -7, np.nan, 0.25])
    assert table.times("day").tolist() == [pd.Timestamp(row[2]).timestamp() for row in ROWS]


@pytest.fixture(params=["small", "large", "streamed"])
def read(request, as_large):
    """`read_table` by Python's `csv` or by the compiled loops, or the same rows through a stream's two passes."""
    if request.param != "small":
        as_large(64)

    def streamed(source, **settings):
        stream = scan_table(source, **settings)
        return stream.sample(stream.n_rows)

    return streamed if request.param == "streamed" else read_table


@pytest.mark.parametrize("form", SAME)
def test_every_form_reads_as_the_clean_file(form, read, saved):
    assert_clean(read(saved(SAME[form])))


@pytest.mark.parametrize("form", ["totals", "footnotes"])
def test_the_foot_of_a_long_file_is_left_out(form, read, saved):
    content = SAME[form].replace(text(ROWS), text(ROWS * 20)).replace("1227.75", "24555")
    table = read(saved(content))
    assert len(table) == 80
    assert table.notices
    assert infer_schema(table).columns == infer_schema(saved(text([HEADER, *ROWS * 20]))).columns


@pytest.mark.parametrize(
    "name",
    [
        "it's [a] *?.csv",
        'a"; DROP TABLE x; --.csv',
        "k=1/{a,b}.CSV",
        "s3:/x.gz",
        "a\\b[1]",
        "~old.csv",
        "\udcff",
    ],
)
@pytest.mark.parametrize("form", ["plain", "parquet"])
def test_a_file_name_is_only_a_name(name, form, saved, tmp_path, monkeypatch):
    saved(SAME[form], name)
    saved("other\n1\n", "it's a x.csv")
    monkeypatch.chdir(tmp_path)
    assert_clean(read_table(name))


def test_duckdb_can_reach_no_other_file_and_load_no_extension(saved):
    import duckdb

    with connection_to(saved("", "allowed.csv")) as connection:
        for setting in (
            "autoinstall_known_extensions",
            "autoload_known_extensions",
            "enable_external_access",
        ):
            assert connection.execute(f"SELECT current_setting('{setting}')").fetchone() == (False,)
        with pytest.raises(duckdb.PermissionException):
            connection.execute(f"FROM read_csv('{saved(text())}')")


def test_standard_input(read, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(SAME["gzip"])))
    assert_clean(read("-"))


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_named_pipe(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    threading.Thread(target=(tmp_path / "pipe").write_bytes, args=[SAME["xlsx"]], daemon=True).start()
    assert_clean(read_table(tmp_path / "pipe"))


def test_another_encoding_is_named(saved):
    path = saved("город,x\nМосква,1\n".encode("koi8-r"))
    assert read_table(path, encoding="koi8-r").cells("город").tolist() == ["Москва"]
    with pytest.raises(InputError, match="--encoding"):
        read_table(path, encoding="utf-8")


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_one_accent_far_into_a_file(encoding, saved):
    content = "name,x\n" + "abc,1\n" * 20_000 + "Zoë,2\n" + "abc,1\n" * 5000
    assert read_table(saved(content.encode(encoding))).cells("name")[20_000] == "Zoë"


def test_several_sheets_need_a_choice(saved):
    path = saved(workbook(Old=[["a", "b"], [1, 2]], New=[HEADER, *TYPED]))
    with pytest.raises(InputError, match=r"'Old', 'New'.*--sheet"):
        read_table(path)
    assert_clean(read_table(path, sheet="new"))
    assert_clean(read_table(path, sheet=2))
    with pytest.raises(InputError, match="no sheet 'Newer'"):
        read_table(path, sheet="Newer")


def test_a_cell_merged_over_rows_is_in_each(tmp_path):
    book = openpyxl.Workbook()
    for row in [[], [None, "region", "n"], [None, "North", 1], [None, None, 2], [None, None, 3]]:
        book.active.append(row)
    book.active.merge_cells("B3:B4")
    book.save(tmp_path / "merged.xlsx")
    assert read_table(tmp_path / "merged.xlsx").cells("region").tolist() == ["North", "North", ""]


def test_blank_and_repeated_names(saved):
    assert read_table(saved(",a,a,a_2\n0,1,2,3\n")).names == ["column_1", "a", "a_3", "a_2"]


def test_a_file_without_a_header_loses_no_row(saved):
    table = read_table(saved("1.5,2,7\n3,4,8\n"))
    assert table.numbers("column_1").tolist() == [1.5, 3]
    assert "no header" in infer_schema(table).notices[0]
    assert read_table(saved("0,1,2\n3,4,8\n")).names == ["0", "1", "2"]
    assert read_table(saved("Title\ncountry,2019,2020\nPeru,1,2\n")).names == ["country", "2019", "2020"]


def lines_of(*columns):
    return "".join(",".join(map(str, row)) + "\n" for row in zip(*columns, strict=True))


PEOPLE, KINDS = ["Ada", "Bo", "Cy", "Di", "Ed", "Flo", "Gus"], list("abbaaba")
SIZES, SHARES = [34, 51, 29, 40, 62, 45, 38], [1.5, 0.25, 2.5, 1.75, 0.5, 3.25, 2.25]


@pytest.mark.parametrize(
    "columns",
    [
        (SHARES, SIZES, KINDS),
        (PEOPLE, SIZES),
        ([f"K{i}" for i in range(7)], SHARES, SIZES, np.multiply(SIZES, 9)),
        (PEOPLE, [f"2024-01-{size // 2}" for size in SIZES]),
        (KINDS, list("xxyzyxz"), list("uvvuwuv"), PEOPLE),
    ],
)
def test_a_first_row_like_the_others_is_data(columns, saved):
    table = read_table(saved(lines_of(*columns)))
    assert table.cells("column_1").tolist() == list(map(str, columns[0]))


@pytest.mark.parametrize(
    ("header", "columns", "is_in_doubt"),
    [
        ("country,2019,2020", (PEOPLE, SIZES, SIZES), False),
        ("sample,1,2", (PEOPLE, SHARES, SHARES), False),
        ("shop,2024-01,2024-02", (PEOPLE, SIZES, SIZES), False),
        ("name,group", (PEOPLE, KINDS), False),
        ("tea,milk", (["tea", ""] * 3, ["", "milk"] * 3), False),
        ("gene,51,33", (PEOPLE, SIZES, SIZES), True),
        ("name,a", (PEOPLE, KINDS), True),
        ("Name,a,b", (PEOPLE, KINDS, KINDS), True),
        ("a,b,x,new", (KINDS, KINDS, list("xxyzyxz"), KINDS), True),
        ("k1,k2,k3", ([f"k{i}" for i in range(7)],) * 3, True),
        ("Gene,0,24", (PEOPLE, SIZES, SIZES), True),
        ("Name,c,40", (PEOPLE, KINDS, SIZES), True),
        ("Name,2024-01", (PEOPLE, [f"2024-01-{size // 2}" for size in SIZES]), True),
        ("Dose,30,40,50", (PEOPLE, SIZES, SIZES, SIZES), True),
    ],
)
def test_a_header_may_hold_values(header, columns, is_in_doubt, saved):
    table = read_table(saved(f"{header}\n{lines_of(*columns)}"))
    assert table.names == header.split(",")
    assert ["add a header" in notice for notice in table.notices] == [True] * is_in_doubt


@pytest.mark.parametrize(
    ("second", "n_rows"),
    [
        ("name,kg,1", 7),
        (",(1),m/s", 7),
        ("-,furlongs,shares", 7),
        ("Hal,n/d,n/d", 8),
        ("Hal,absent,1", 8),
        ("Hal,(D),(D)", 8),
        ("Hal,L,1", 8),
        (",(D),1", 8),
    ],
)
def test_units_are_told_from_a_row_of_strays(second, n_rows, saved):
    assert len(read_table(saved(f"who,size,share\n{second}\n{lines_of(PEOPLE, SIZES, SHARES)}"))) == n_rows


def test_totals_need_no_label(read, saved):
    content = "who,size,share\n" + lines_of(PEOPLE * 9, SIZES * 9, SHARES * 9)
    assert len(read(saved(content + ",2691,108\n"))) == 63
    assert len(read(saved(content + ",2691,2\n"))) == 64
    assert len(read(saved("n\n" + lines_of(2 ** np.arange(20))))) == 20


def test_totals_in_doubt_are_named(read, saved):
    assert "'Total', but does not sum" in read(saved("brand,sales\nShell,5\nBP,7\nTotal,6\n")).notices[0]
    with pytest.raises(InputError, match=r"subtotals.*'North Total'"):
        read(saved("area,n\nNorth,1\nNorth,2\nNorth Total,3\nSouth,4\nSouth Total,4\nGrand Total,7\n"))


def test_subtotals_need_no_grand_total(read, saved):
    content = "area,n\nNorth,1\nNorth,2\n{},3\nSouth,4\nSouth,7\n{},11\n"
    with pytest.raises(InputError, match=r"subtotals.*'South Total'"):
        read(saved(content.format("North Total", "South Total")))
    table = read(saved(content.format("Total", "Total")))
    assert len(table) == 6
    assert "hold the sums" in table.notices[0]


@pytest.mark.parametrize(
    ("content", "n_rows"),
    [
        ("grade,year,n\n" + lines_of(KINDS, range(2013, 2020), SIZES) + "Average,2020,99\n", 8),
        ("grade,n\n" + lines_of(KINDS, SIZES) + "Average,42.7\n", 7),
        ("true,accept,reject\ngood,0,2\npoor,2,0\naverage,1,1\n", 3),
        ("grade,n\nGood,5\nPoor,3\nAverage,9\nTotal,17\n", 3),
        ("film,year,space\nAlien,1979,1\nTotal Eclipse,1995,0\nUp,2009,0\nTotal Recall,1990,1\n", 4),
        ("smoker,married\n" + "smoker,married\nsmoker,single\nno,married\n" * 9, 27),
        ("age\nunknown\n" + lines_of(SIZES), 8),
    ],
)
def test_a_case_may_look_like_clutter(content, n_rows, read, saved):
    assert len(read(saved(content))) == n_rows


@pytest.mark.parametrize("inner", ";|\t")
def test_another_separator_within_every_row_is_text(inner, saved):
    cells = [f"a{inner}b{inner}c", f"d{inner}e{inner}f", f"g{inner}h{inner}i"]
    assert (
        read_table(saved("label,tags\n" + "".join(f"x,{c}\n" for c in cells))).cells("tags").tolist() == cells
    )


def test_commas_within_a_file_of_semicolons(saved):
    assert read_table(saved("Mass, kg;Height, cm\n1,5;2,5\n")).numbers("Height, cm").tolist() == [2.5]


def test_another_separator_after_a_quote_within_quoted_values(saved):
    table = read_table(saved('"a"";x","b"";y"\n"1"";2","3"";4"\n'))
    assert table.names == ['a";x', 'b";y']


def test_a_first_row_of_words_that_is_ragged_is_no_header(saved):
    with pytest.raises(InputError, match="Line 2"):
        read_table(saved("x,y,z\na,b,c,d\nd,5,6\ne,7,8\n"))


def test_one_column(saved):
    assert read_table(saved("price\n1,5\n2,25\n")).numbers("price").tolist() == [1.5, 2.25]
    lines = ["well, yes", "no", '"Hi" he said', "a, b, c"]
    assert read_table(saved("my text\n" + "\n".join(lines))).cells("my text").tolist() == lines


def test_rows_that_only_look_like_clutter_stay(saved):
    assert len(read_table(saved("a,b\n1,2\nNA,NA\n3,4\n"))) == 3
    assert len(read_table(saved("name,age\nAda,unknown\nBo,1\nCy,2\nDi,3\n"))) == 4


@pytest.mark.parametrize(("line", "end"), [(5, "\n"), (250, "\r\n"), (249, "\r")])
@pytest.mark.parametrize("ragged", ["1,2", "1,2,3,4", "1;2;3", '1,"2,3'])
def test_a_ragged_row_is_an_error_with_its_line(ragged, line, end, read, saved):
    lines = ["a,b,c", '"two', 'lines",2,3'] + ["1,2,3"] * 260
    lines[line - 1] = ragged
    with pytest.raises(InputError, match=f"Line {line} of table.csv"):
        read(saved(end.join(lines)))


def test_a_short_note_among_the_rows_is_ragged(saved):
    with pytest.raises(InputError, match="Line 3"):
        read_table(saved("a,b,c\n1,2,3\nNote: late\n4,5,6\n"))


def test_a_late_stray_quote_in_a_file_of_tabs_makes_every_quote_a_character(read, saved):
    cells = ['"hi"', *["plain"] * 300, '"so" he said', '5" disk']
    assert read(saved("a\tb\n" + "".join(f"{cell}\t1\n" for cell in cells))).cells("a").tolist() == cells


def test_a_quoted_blank_in_a_lone_column_is_a_row(read, saved):
    np.testing.assert_array_equal(read(saved('x\n1\n""\n\n3\n\n')).numbers("x"), [1, np.nan, 3])


def test_a_typed_number_among_text_keeps_its_value(saved):
    assert read_table(saved(workbook(Data=[["a"], [1.234], ["1,5"], [2]]))).numbers("a").tolist() == [
        1.234,
        1.5,
        2,
    ]


def test_parquet_names_and_texts_are_kept_exactly(read, tmp_path):
    columns = {
        "x": [1, 2],
        "s": [{"a": 1}, None],
        "X": ["it's\0", None],
        "file_row_number": [9, 8],
        "word": ["b", "a"],
    }
    pd.DataFrame(columns).to_parquet(tmp_path / "t.parquet")
    table = read(tmp_path / "t.parquet")
    assert table.names == list(columns)
    assert all(table.cells(name).tolist() == columns[name] for name in columns if name != "s")


def test_a_text_repeated_in_parquet_is_held_once(tmp_path):
    texts = pd.Categorical.from_codes(np.zeros(300, int), ["x" * 100_000])
    pd.DataFrame({"a": texts}).to_parquet(tmp_path / "t.parquet")
    assert len(set(map(id, read_table(tmp_path / "t.parquet").cells("a")))) == 1


def test_folder_names_give_the_columns_that_parts_lack(read, tmp_path):
    frame = pd.DataFrame({"v": [1.5, 2, 3], "year": [2020, 2021, 2021], "shop": ["a b", "a/b", None]})
    frame.to_parquet(tmp_path / "sales", partition_cols=["year", "shop"])
    table = read(tmp_path / "sales")
    rows = zip(table.numbers("v"), table.numbers("year"), table.cells("shop"), strict=True)
    assert sorted(rows) == [(1.5, 2020, "a b"), (2, 2021, "a/b"), (3, 2021, "")]


@pytest.mark.parametrize(
    ("late", "kind"),
    [("1.6", "number"), ("NA", "number"), ("007", "category"), ("9007199254740993", "category")],
)
def test_a_late_cell_is_not_forced_into_the_first_rows_type(late, kind, saved, as_large):
    as_large(1500)
    table = read_table(saved("a,b\n" + "1,x\n2,y\n" * 300 + f"{late},x\n"))
    assert table.cells("a")[-1] == late
    assert infer_schema(table).columns[0].kind == kind
    if late == "1.6":
        assert table.numbers("a")[-1] == 1.6


def test_a_late_thousands_point_is_not_a_decimal_point(saved, as_large):
    as_large()
    assert read_table(saved("a;b\n" + "900;1,5\n" * 300 + "1.000;2,5\n")).numbers("a")[-1] == 1000


def test_blocks_never_split_a_quoted_line_break(read, saved):
    rows = [[f"line\n{i}\nend", f'{i}" disk'] for i in range(60)]
    table = read(saved("t,size\n" + "".join(f'"{lines}",{size}\n' for lines, size in rows)))
    assert [list(row) for row in zip(table.cells("t"), table.cells("size"), strict=True)] == rows


@pytest.mark.parametrize("indent", [None, 1])
def test_a_json_list_is_cut_only_between_its_objects(indent, read, saved):
    records = [{"t": f'}}, {{"{i}\\', "in": {"x": i}} for i in range(30)] + [{"late": 1}]
    table = read(saved(json.dumps(records, indent=indent)))
    assert table.names == ["t", "in.x", "late"]
    assert table.cells("t").tolist() == [record.get("t", "") for record in records]


def test_nested_json_and_absent_keys(saved):
    table = read_table(saved('{"a": {"b": 1}, "id": 12345678901234567891}\n{"c": [1, 2], "id": 2}\n'))
    np.testing.assert_array_equal(table.numbers("a.b"), [1, np.nan])
    assert table.cells("id").tolist() == ["12345678901234567891", "2"]
    assert table.cells("c").tolist() == ["", "[1, 2]"]


def test_a_folder_of_documents(saved, tmp_path):
    saved("good film", "reviews/pos/a.txt")
    saved("très mauvais".encode("cp1252"), "reviews/neg/deeper/b.txt")
    saved(b"\0\1", "reviews/pos/.DS_Store")
    table = read_table(tmp_path / "reviews")
    assert {name: table.cells(name).tolist() for name in table.names} == {
        "file": ["neg/deeper/b.txt", "pos/a.txt"],
        "text": ["très mauvais", "good film"],
        "label": ["neg", "pos"],
    }
    assert read_table(tmp_path / "reviews" / "pos").names == ["file", "text"]


@pytest.mark.parametrize(
    "form", ["plain", "semicolons", "totals", "json lines", "json list", "gzip", "xlsx", "parquet"]
)
def test_damaged_files_are_read_or_refused(form, rng, saved):
    original = SAME[form] if isinstance(SAME[form], bytes) else SAME[form].encode()

    def damaged(content):
        data = bytearray(content)
        for place in rng.integers(len(data), size=3):
            data[place : place + rng.integers(3)] = rng.choice(list(b'",;\n\r.-/:09e {\xff'), 1).tolist()
        return bytes(data)

    for _ in range(int(os.environ.get("LIKELY_FUZZ", 15))):
        out = io.BytesIO(damaged(original))
        if form == "xlsx":  # damage to the archive itself would only fail its checksums
            with (
                zipfile.ZipFile(io.BytesIO(original)) as book,
                zipfile.ZipFile(out := io.BytesIO(), "w") as copy,
            ):
                for name in book.namelist():
                    copy.writestr(name, damaged(book.read(name)) if "sheet1" in name else book.read(name))
        try:
            table = read_table(saved(out.getvalue()))
            assert len(infer_schema(table).read(table)) == len(table) > 0
        except InputError as error:
            assert "\n" not in str(error)
