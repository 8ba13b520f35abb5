"""Through every command that reads a table: users' text stays text, and no input is overwritten."""

import csv
import re
import socket
import sys
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from likely.cli import main

# Markup for a spreadsheet, HTML, Jinja, Matplotlib, SQL, Rich and a terminal.
ODD = "=1+<zz onx='1'>{{7*7}}$\\frac$\";--[/b]\x1b[2J"
FILE = "it's [a]* $b <zz> %s é.csv"
MEASURES = [f"{ODD}a", f"{ODD}b", f"{ODD}c", f"{ODD}kind"]
PAIRS = [f"{ODD}user", f"{ODD}item"]
COMMANDS = {
    "fit": (MEASURES, ["-t", f"{ODD}kind", "--families", "linear"]),
    "explore": (MEASURES, ["--target", f"{ODD}kind"]),
    "neighbors": (MEASURES, ["--keep", f"{ODD}kind"]),
    "cluster": (MEASURES, ["--clusters", "2"]),
    "reduce": (MEASURES, ["--color", f"{ODD}kind"]),
    "graph": (MEASURES, []),
    "impute": (MEASURES, []),
    "topics": (
        [f"{ODD}text", f"{ODD}kind"],
        ["--text", f"{ODD}text", "--topics", "2", "--keep", f"{ODD}kind"],
    ),
    "recommend": (PAIRS, ["--user", PAIRS[0], "--item", PAIRS[1], "--clicks"]),
    "baskets": (PAIRS, ["--basket", PAIRS[0], "--item", PAIRS[1]]),
}


@pytest.fixture(autouse=True)
def offline_in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for owner, name in (socket.socket, "connect"), (socket, "getaddrinfo"):
        monkeypatch.setattr(owner, name, lambda *_: pytest.fail("A command reached for the network."))


def write_table(columns, rng, n=60):
    a = rng.normal(size=n)
    users, items = np.divmod(rng.permutation(12 * 8)[:n], 8)
    table = {
        "a": a,
        "b": np.where(np.arange(n) == 3, np.nan, a + rng.normal(0, 0.3, n)),
        "c": rng.normal(size=n) - a,
        "kind": [f"{ODD}{x > 0}" for x in a],
        "text": [" ".join([ODD, *rng.choice(["tea", "milk", "jam", "nail", "saw", "glue"], 9)]) for _ in a],
        "user": [f"{ODD}{user}" for user in users],
        "item": [f"{ODD}{item}" for item in items],
    }
    pd.DataFrame(table).add_prefix(ODD)[columns].to_csv(FILE, index=False)


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.names, self.links, self.text = set(), [], ""
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.names |= {tag, *dict(attributes)}
        self.links += [value for name, value in attributes if name.endswith(("href", "src"))]

    def handle_data(self, data):
        self.text += data


@pytest.mark.parametrize("command", COMMANDS)
def test_names_cells_and_file_names_stay_text(command, rng, capsys, monkeypatch):
    columns, options = COMMANDS[command]
    write_table(columns, rng)
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    assert main([command, FILE, *options, *(["-o", "similar.csv"] if command == "neighbors" else [])]) == 0
    for model in Path().glob("*.likely"):
        reasons = ["--explain"] if command == "fit" else []
        assert main(["predict", model.name, FILE, "-o", "predicted.csv", *reasons]) == 0
    assert "\x1b" not in "".join(capsys.readouterr())

    page = Page(*Path().glob("*.html"))
    assert "<zz onx" in page.text
    assert not page.names & {"zz", "onx", "script"}
    assert all(link.startswith(("#", "data:")) for link in page.links)

    cells = []
    for path in set(Path().glob("*.csv")) - {Path(FILE)}:
        cells += [cell for row in csv.reader(path.read_text(encoding="utf-8").splitlines()) for cell in row]
    assert cells
    assert not [cell for cell in cells if re.match(r"[=+@]|-(?![\d.e+-]+$)", cell)]


@pytest.mark.parametrize("command", COMMANDS)
def test_no_output_may_be_the_input_under_any_name(command, rng, capsys):
    columns, options = COMMANDS[command]
    write_table(columns, rng)
    before = Path(FILE).read_bytes()
    Path("soft.csv").symlink_to(FILE)
    Path("hard.csv").hardlink_to(FILE)
    flags = ["-o", "--report"] + ([] if command in ("fit", "explore", "neighbors") else ["--model"])
    for flag in flags:
        for name in FILE, "soft.csv", "hard.csv":
            assert main([command, FILE, *options, flag, name]) == 1
            assert "would overwrite the input" in capsys.readouterr().err
    assert Path(FILE).read_bytes() == before
    assert len(list(Path().iterdir())) == 3
