"""Arguments and options that several commands share."""

import csv
import math
import os
from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Option


def _finite(value: float | None) -> float | None:
    if value is not None and not math.isfinite(value):
        raise BadParameter(f"{value} is not a finite number.")
    return value


def path(text: str) -> Path:
    """The parser of every file name. Shells leave the ~ of `--report=~/page.html` as it is."""
    return Path(os.path.expanduser(text))  # noqa: PTH111  Path's own method raises on a name such as ~old.csv


ModelFile = Annotated[
    Path, Argument(metavar="MODEL", parser=path, help="A model file that `likely fit` wrote.")
]
TableFile = Annotated[
    Path,
    Argument(
        metavar="TABLE",
        parser=path,
        help="A CSV, Parquet, JSON Lines or Excel file; a glob or folder of parts; a folder of documents or "
        "pictures; or - for stdin.",
    ),
]

# Every command that reads a table takes these five, and hands them to `_files.read`.
Sheet = Annotated[str | None, Option(metavar="NAME", help="The sheet to read, if a workbook has several.")]
Encoding = Annotated[str | None, Option(metavar="NAME", help="The text encoding, such as cp1251.")]
Sep = Annotated[str | None, Option(metavar="CHAR", help="The character between cells, if it is unclear.")]
Decimal = Annotated[
    str | None, Option(metavar="CHAR", help="The decimal mark, '.' or ',', if it is unclear.")
]
Dates = Annotated[
    str | None, Option(metavar="ORDER", help="day-first, month-first or year-first, if it is unclear.")
]

Costs = Annotated[
    Path | None,
    Option(
        metavar="FILE",
        parser=path,
        help="A table with a row for each true class and a column for each action. "
        "A cell is a cost, or the name of a column of TABLE that holds each row's cost.",
    ),
]
Abstain = Annotated[
    float | None,
    Option(
        metavar="COST",
        callback=_finite,
        help='The cost of answering "I don\'t know". Without --costs, a wrong class costs 1.',
    ),
]
Threads = Annotated[int | None, Option(metavar="N", help="How many cores to use.  [default: all]")]
Memory = Annotated[
    str | None,
    Option(metavar="SIZE", help="The most memory to take, such as 2GB.  [default: what is available]"),
]
Dask = Annotated[
    str | None,
    Option(
        metavar="ADDRESS", help="Work through a large table on the trusted Dask cluster with this scheduler."
    ),
]
Seed = Annotated[
    int,
    Option(
        "--seed",
        "--random-state",
        metavar="N",
        min=0,
        max=2**31 - 1,
        help="The same seed gives the same result.",
    ),
]
AsJson = Annotated[bool, Option("--json", help="Print one JSON object, for scripts.")]


def listed(values: list[str] | None) -> list[str]:
    """The items of an option that is repeated, or given once as a comma-separated line of CSV."""
    if values is None or len(values) > 1:
        return values or []
    return [
        item.strip() for line in csv.reader(values[0].splitlines(), skipinitialspace=True) for item in line
    ]
