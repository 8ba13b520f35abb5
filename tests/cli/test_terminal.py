import json
import os
import subprocess
import sys

import numpy as np
import pytest

from likely.cli._terminal import aligned, progress_bar, say_json
from likely.compute import progress

HOSTILE = "[red]\x1b[2Jx\n\u202ey"


def run_listing_imports(*arguments):
    command = [sys.executable, "-X", "importtime", "-m", "likely", *arguments]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    return done.stdout, {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}


def test_help_imports_nothing_heavy():
    printed, imported = run_listing_imports("fit", "--help")
    assert "likely fit houses.csv --target price" in printed
    assert "typer" in imported
    assert not imported & {"numpy", "sklearn", "pandas", "matplotlib", "rich"}


def test_predicting_imports_no_plotting(likely_command):
    printed, imported = run_listing_imports("predict", "left.likely", "left.csv")
    assert len(printed.splitlines()) == 241
    assert "numpy" in imported
    assert not imported & {"matplotlib", "jinja2"}


def test_a_closed_pipe_ends_quietly(likely_command):
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "likely", "predict", "left.likely", "left.csv"]
    done = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (1, b"")


def test_a_command_works_with_its_streams_closed(likely_command, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", None)
        patch.setattr(sys, "stderr", None)
        assert likely_command("evaluate left.likely left.csv").status == 0


@pytest.mark.parametrize("line", ["", "--help", "fit -h", "predict --help", "evaluate --help"])
def test_help_has_examples(likely_command, line):
    result = likely_command(line)
    assert result.status == 0
    assert "Examples:\n    likely " in result.out


def test_names_and_labels_cannot_steer_the_terminal(likely_command, customers, monkeypatch):
    table = (
        customers[["usage", "country", "left"]].replace("yes", HOSTILE).rename(columns={"country": HOSTILE})
    )
    table.to_csv("t.csv", index=False)
    fitted = likely_command("fit t.csv -t left --family linear")
    assert r"set aside [red]\x1b[2Jx" in fitted.out
    failed = likely_command("fit", HOSTILE, "-t", "left")
    assert failed.err.count("\n") == 1
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    predicted = likely_command("predict t.likely t.csv")
    assert r"p_[red]\x1b[2Jx" in predicted.out
    for result in fitted, failed, predicted:
        assert not set(result.out + result.err) & {"\x1b", "\u202e"}


def test_a_stream_that_lacks_a_character_loses_nothing_from_a_table(likely_command, customers):
    customers[["usage", "left"]].replace("yes", "да").rename(columns={"left": "ушёл"}).to_csv(
        "t.csv", index=False
    )
    sys.stdout.reconfigure(encoding="ascii")
    assert r"Target:  \u0443" in likely_command("fit t.csv -t ушёл --family linear").out
    assert "p_да" in likely_command("predict t.likely t.csv").out


@pytest.mark.parametrize("is_terminal", [True, False])
def test_progress_shows_only_on_a_terminal(capsys, monkeypatch, is_terminal):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys.stderr, "isatty", lambda: is_terminal)
    with progress_bar("Reading"):
        progress("Fitting [/bold]", 0.25)
    printed, shown = capsys.readouterr()
    assert printed == ""
    assert ("Fitting [/bold]" in shown and "25%" in shown) if is_terminal else shown == ""


def test_json_has_no_nan_and_no_numpy(capsys):
    say_json({"a": np.array([1.5, np.nan]), "b": {np.int64(3): (np.float32("inf"), np.bool_(True))}})
    assert json.loads(capsys.readouterr().out) == {"a": [1.5, None], "b": {"3": [None, True]}}


def test_wide_characters_keep_columns_straight():
    assert aligned([["価格", "1"], ["abcde", "22"]]) == ["  価格    1", "  abcde  22"]
