"""Files that a release wrote open for ever, and predict what they did then."""

import re
import zipfile

import numpy as np
import pandas as pd
import pytest

import likely
from likely.cli import main
from likely.reports import render_report
from likely.storage._classes import _PACKAGES
from tests.storage.write_formats import COMMANDS, ESTIMATORS, add, answers, saved

# Another processor rounds float32 sums differently.
CLOSE = {"rtol": 1e-3, "atol": 1e-4}


def each_with(pattern):
    folders = [path.parent for path in saved(pattern)]
    return pytest.mark.parametrize("folder", folders, ids=[folder.name for folder in folders])


@each_with("*/predictions.npz")
def test_an_estimator_answers_as_it_did(folder):
    with np.load(folder / "predictions.npz") as file:
        then = dict(file)
    now = answers(likely.load(folder / "model.likely"), then.pop("inputs"))
    assert then
    for name, values in then.items():
        np.testing.assert_allclose(now[name], values, **CLOSE)


@each_with("*/predictions.csv")
def test_a_commands_model_predicts_as_it_did(folder, tmp_path, monkeypatch):
    monkeypatch.chdir(folder)
    (inputs,) = folder.glob("inputs*")
    assert main(["predict", "model.likely", inputs.name, "-o", str(tmp_path / "now.csv")]) == 0
    then = pd.read_csv("predictions.csv").drop(columns="note", errors="ignore")  # which may be reworded
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "now.csv")[then.columns], then, **CLOSE)


@each_with("fit-*/model.likely")
def test_a_fitted_model_still_reports_and_evaluates(folder):
    model = likely.load(folder / "model.likely")
    assert "</html>" in render_report(model)
    assert model.evaluate(*folder.glob("inputs*")).assessment.scores


def test_every_model_and_every_saved_class_is_in_a_file():
    assert {path.name for path in saved("*")} >= {*ESTIMATORS, *COMMANDS}
    stored = set()
    for path in saved("*/model.likely"):
        with zipfile.ZipFile(path) as archive:
            stored.update(re.findall(r'"class": "(\w+\.\w+)"', archive.read("manifest.json").decode()))
    listed = {f"{name}.{cls.__name__}" for name in _PACKAGES for cls in getattr(likely, name).SAVED_CLASSES}
    assert listed - stored == set()


def test_a_file_is_never_written_again(capsys):
    add("PCA", pytest.fail, "written again")
    assert "not written again" in capsys.readouterr().out
