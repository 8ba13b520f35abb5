"""The compiled loops read what Python's `csv` and `float` do."""

import os

import numpy as np
import pytest

from likely.errors import InputError
from likely.tables import infer_schema, read_table, scan_table
from likely.tables._blocks import read_block

N_TRIALS = int(os.environ.get("LIKELY_FUZZ", 15))
NUMBERS = [
    "",
    "NA",
    "#N/A",
    " 1 ",
    "2.50",
    "-3",
    "-0",
    "1e3",
    "1E-7",
    "1.234",
    "0.123",
    '"4"',
    ' " 5" ',
    "1234.567",
]
OTHERS = [
    "1_0",
    "007",
    "inf",
    "1.",
    ".5",
    "-",
    "1e",
    "1e100",
    "+4",
    "1234567890123456",
    '"1,5"',
    '"1,234"',
    "n.a.",
]
OTHERS += [
    '"a,b;"',
    '"q""q"',
    '5" disk',
    '"x\r\ny"',
    "é",
    "'=1",
    '="07"',
    '""',
    "\t1",
    "01/02/24",
    "13/02/24",
    "3%",
]
BREAKS = ['"', '"a"b', ",", ";", "\n", "\r", "\n \n"]


@pytest.mark.parametrize("mark", ".,")
def test_numbers_are_rounded_as_python_rounds_them(mark, rng):
    values = (rng.normal(size=3000) * 10.0 ** rng.integers(-90, 90, 3000)).tolist()
    small = rng.normal(size=3000).tolist()
    cells = [
        *map(repr, small),
        *(f"{x:.18e}" for x in values),
        *(f"{x:.25f}" for x in small),
        *(f"{x:.2e}" for x in values),
    ]
    # Halfway between two floats, and just past it.
    cells += ["9.007199254740993e15", "9.0071992547409930000001e15", "1e23", "0." + "0" * 250 + "1", "-0.0"]
    (column,) = read_block("\n".join(cells).replace(".", mark).encode(), ";", 1, True)
    assert list(map(repr, column.values.tolist())) == [repr(float(cell)) for cell in cells]


def outcome(table_of, path):
    try:
        table = table_of(path)
        schema = infer_schema(table)
        chunks = [table] if table_of is read_table else list(table)
        cells = [[cell for chunk in chunks for cell in chunk.cells(name)] for name in table.names]
        values = np.concatenate([schema.read(chunk).values for chunk in chunks])
    except InputError as error:
        return str(error)
    return cells, schema.columns, schema.notices, repr((values + 0).tolist())


def test_any_file_reads_alike_when_small_large_or_streamed(rng, saved, as_large):
    paths = []
    for i in range(4 * N_TRIALS):
        sep, end = ",;\t"[i % 3], rng.choice(["\n", "\r\n", "\r"])
        pools = [[*rng.choice(NUMBERS, 4), *rng.choice(OTHERS, rng.integers(3))] for _ in range(1 + i % 4)]
        lines = [sep.join("abcd"[: len(pools)])] + [
            sep.join(rng.choice(pool) for pool in pools) for _ in range(30)
        ]
        if i % 5 == 0:
            lines[rng.integers(1, 30)] += rng.choice(BREAKS)
        paths.append(saved(end.join(lines), f"{i}.csv"))
    expected = [outcome(read_table, path) for path in paths]
    assert sum(isinstance(result, tuple) for result in expected) > len(paths) / 2
    as_large(40)
    for path, result in zip(paths, expected, strict=True):
        assert outcome(read_table, path) == result, path.read_bytes()
        assert outcome(scan_table, path) == result, path.read_bytes()
