import csv
import io
import json
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest

from likely.cli import main


class Result(NamedTuple):
    status: int
    out: str
    err: str

    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out, parse_constant=pytest.fail)

    def rows(self):
        assert self.status == 0, self.err
        return list(csv.DictReader(io.StringIO(self.out)))


@pytest.fixture(scope="session")
def customers():
    """One table with a target of every kind, each driven by `usage`; `noise` tells nothing."""
    rng = np.random.default_rng(0)
    n = 240
    usage = rng.normal(size=n)
    return pd.DataFrame(
        {
            "customer_id": [f"C{number:04}" for number in range(n)],
            "usage": usage.round(4),
            "noise": rng.normal(size=n).round(4),
            "plan": rng.choice(["basic", "plus"], n),
            "country": "NZ",
            "left": np.where(2 * usage + rng.logistic(size=n) > 1, "yes", "no"),
            "complained": np.where(2 * usage + rng.logistic(size=n) > 0, "yes", "no"),
            "spend": (100 + 20 * usage + rng.normal(0, 5, n)).round(2),
            "minutes": (50 - 10 * usage + rng.normal(0, 5, n)).round(2),
            "calls": rng.poisson(np.exp(1 + 0.7 * usage)),
            "rating": np.array(["low", "medium", "high"])[
                np.digitize(usage + rng.normal(0, 0.4, n), [-0.5, 0.5])
            ],
        }
    )


@pytest.fixture(scope="session")
def table_of(customers):
    """Writes the inputs and the named columns to a CSV file."""

    def write(path, *columns):
        customers[["customer_id", "usage", "noise", "plan", "country", *columns]].to_csv(path, index=False)
        return path

    return write


@pytest.fixture(scope="session")
def fitted(tmp_path_factory, table_of):
    """A folder with left.csv and spend.csv, and the model fitted to each."""
    folder = tmp_path_factory.mktemp("fitted")
    for target in "left", "spend":
        table = table_of(folder / f"{target}.csv", target)
        outputs = ["-o", str(table.with_suffix(".likely")), "--report", str(table.with_suffix(".html"))]
        assert main(["fit", str(table), "--target", target, "--family", "linear", *outputs]) == 0
    return folder


@pytest.fixture
def likely_command(fitted, tmp_path, monkeypatch, capsys):
    """Runs a command line in this process, in a folder that holds a copy of the fitted tables and models."""
    for path in [*fitted.glob("*.csv"), *fitted.glob("*.likely")]:
        (tmp_path / path.name).write_bytes(path.read_bytes())
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("LIKELY_DEBUG", raising=False)

    def run(line, *more):
        capsys.readouterr()
        status = main([*line.split(), *map(str, more)])
        return Result(status, *capsys.readouterr())

    return run


@pytest.fixture
def refusal(likely_command):
    """Runs a command line that must fail in one line and touch no file, and returns that line."""

    def run(line):
        before, result = contents(), likely_command(line)
        assert result.status != 0 and result.out == ""
        assert result.err.startswith("Error: ") and result.err.count("\n") == 1
        assert "unexpectedly" not in result.err
        assert contents() == before
        return result.err

    return run


def contents():
    """Of every file under the working directory, hidden ones included."""
    return {str(path): path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.fixture
def files():
    return contents
