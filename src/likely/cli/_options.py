"""Arguments and options that several commands share."""

import csv
import math
import os
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, BadParameter, Option

FORMATS = "A .csv, .tsv, .parquet, .jsonl or .xlsx file to write"


def _finite(value: float | None) -> float | None:
    if value is not None and not math.isfinite(value):
        raise BadParameter(f"{value} is not a finite number.")
    return value


def path(text: str) -> Path:
    """The parser of every file name. Shells leave the ~ of `--report=~/page.html` as it is."""
    return Path(os.path.expanduser(text))  # noqa: PTH111  Path's own method raises on a name such as ~old.csv


def file(description: str, metavar: str = "FILE") -> Any:
    """An option that names a file or a folder."""
    return Option(metavar=metavar, parser=path, help=description)


def output(description: str) -> Any:
    return Option("--output", "-o", metavar="FILE", parser=path, help=description)


def unless_stdout(path: Path | None) -> Path | None:
    return None if path == Path("-") else path


def level(value: str | float, flag: str) -> float:
    """A probability that is neither 0 nor 1."""
    with suppress(ValueError):
        if 0 < float(value) < 1:
            return float(value)
    raise BadParameter(f"{value} is not a number between 0 and 1, such as 0.9.", param_hint=repr(flag))


ModelFile = Annotated[
    Path, Argument(metavar="MODEL", parser=path, help="A model file (.likely), such as `likely fit` writes.")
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

Drop = Annotated[
    list[str] | None, Option(metavar="COLUMN", help="A column to leave out. Repeat it for several.")
]
Keep = Annotated[
    list[str] | None,
    Option(metavar="COLUMN", help="A column to copy, beside the identifiers. Repeat it for several."),
]
PrintedOutput = Annotated[Path | None, output(f"{FORMATS}.  [default: CSV on stdout]")]
Costs = Annotated[
    Path | None,
    file(
        "A table with a row for each true class and a column for each action. "
        "A cell is a cost, or the name of a column of TABLE that holds each row's cost."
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
