"""Files that are unusable, or past a limit, get one line, soon and in little memory."""

import bz2
import gzip
import io
import json
import re
import subprocess
import sys
import zipfile

import openpyxl
import pandas as pd
import pytest

from likely.errors import InputError
from likely.tables import read_table, scan_table

FRAME = pd.DataFrame({"a": [1, 2], "b": [3, 4]})


def archive(*pieces):
    out = io.BytesIO()
    with (
        zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as packed,
        packed.open("a.xml", "w") as member,
    ):
        member.writelines(pieces)
    return out.getvalue()


def far_cell_workbook():
    book, out = openpyxl.Workbook(), io.BytesIO()
    book.active["A1"], book.active["XFD1048576"] = "a", 1
    book.save(out)
    return out.getvalue()


UNUSABLE = [
    ("is empty", "\n \n"),
    ("is empty", "[]"),
    ("header but no rows", "a,b\n"),
    ("gzip", gzip.compress(b"a,b\n1,2\n")[:-12]),
    ("not with gzip", bz2.compress(b"a,b\n1,2\n")),
    ("Parquet", FRAME.to_parquet()[:-40]),
    ("no workbook", archive(b"text")),
    ("web page", FRAME.to_html()),
    ("--encoding", bytes(range(256))),
    ("--encoding", "a,b\n1,2\n".encode("utf-16-le")),
    ("Line 2 .* not valid JSON", '{"a": 1}\n{"a": }\n'),
    ("Line 2 .* not a JSON object", '{"a": 1}\n"{}"\n'),
    ("ends before its JSON list", '[{"a": 1}, {"a": 2},'),
    ("object for each row", FRAME.to_json()),
    ("object for each row", FRAME.to_json(orient="split")),
    ("object for each row", json.dumps(FRAME.to_dict("list"))),
]


@pytest.mark.parametrize("read", [read_table, lambda path: list(scan_table(path))], ids=["whole", "streamed"])
@pytest.mark.parametrize(("message", "content"), UNUSABLE, ids=[message for message, _ in UNUSABLE])
def test_an_unusable_file_gets_one_line(message, content, read, saved):
    with pytest.raises(InputError, match=message) as caught:
        read(saved(content, "table.json" if content == "[]" else "table.csv"))
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize(
    ("name", "message"),
    [("absent.csv", "no such file"), ("a,b\n1,2\n" * 100, "too long"), ("", "no file name")],
)
def test_what_names_no_file_gets_one_line(name, message):
    with pytest.raises(InputError, match=message) as caught:
        read_table(name)
    assert "\n" not in str(caught.value)


def test_a_folder_with_tables_among_other_files_needs_a_pattern(saved):
    for name in ("1.csv", "2.csv", "3.txt"):
        path = saved("a\n1\n", name)
    with pytest.raises(InputError, match=r"such as 3\.txt.*\*\.csv"):
        read_table(path.parent)


def test_parquet_with_too_many_cells_for_its_size(saved, monkeypatch):
    monkeypatch.setattr("likely.tables._parquet.max_unpacked", lambda _: 3)
    with pytest.raises(InputError, match="2 rows and 2 columns, which is past the limit"):
        scan_table(saved(FRAME.to_parquet()))


UNDER_A_CAP = """
import resource, sys
import psutil
from likely.errors import InputError
from likely.tables import read_table

resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + (700 << 20),) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
for path in sys.argv[1:]:
    try:
        read_table(path)
    except InputError as error:
        print(error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs limits on a process")
def test_files_past_a_limit_are_refused_under_a_cap_on_memory_and_time(saved):
    megabyte = b"1\n" * (1 << 19)
    past = {
        "more than 1,000,000 columns": "a," * 1_000_001 + "\n1",
        "Line 2 .* 10,000,000 characters": "a,b\n1," + "x" * 10_000_001,
        "starts with a cell of more than 10,000,000": "x" * 10_000_001,
        "row of more than 100,000,000 bytes": gzip.compress(b"a,b\n1,2\n")
        + gzip.compress(b"1," * (1 << 19)) * 120,
        "more than 32 deep": '{"a":' * 40 + "1" + "}" * 40,
        "nested too deeply": '{"a":' + "[" * 200_000,
        "past the limit": "".join(f'{{"k{i}": 1}}\n' for i in range(6000)),
        "16,384 columns": far_cell_workbook(),
        "unpacks to more .* Unpack": gzip.compress(megabyte) * 300,
        "unpacks to more .* CSV": archive(*[megabyte] * 257),
    }
    paths = [saved(content, f"{i}.csv") for i, content in enumerate(past.values())]
    done = subprocess.run([sys.executable, "-c", UNDER_A_CAP, *paths], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    for message, line in zip(past, done.stdout.splitlines(), strict=True):
        assert re.search(message, line)


def test_json_whose_blocks_together_span_too_many_cells(saved, as_large):
    as_large(1000)
    wide = json.dumps({f"k{j}": 1 for j in range(5000)})
    with pytest.raises(InputError, match="5,001 columns, which is past the limit"):
        read_table(saved('{"a": 1}\n' * 5000 + wide))


def test_a_panic_in_the_workbook_reader_is_a_damaged_file(tmp_path, monkeypatch):
    def panic(*_):
        raise type("PanicException", (BaseException,), {})("range end index 2 out of range")

    FRAME.to_excel(tmp_path / "t.xlsx")
    monkeypatch.setattr("likely.tables._workbook._chosen_sheet", panic)
    with pytest.raises(InputError, match="damaged"):
        read_table(tmp_path / "t.xlsx")
