"""What cluster, reduce, topics, graph and explore share: parts, a bound on memory, and folders of pictures."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from likely.cli import main
from likely.factors import _loading

N, N_SAMPLED = 1200, 300
COMMANDS = ["cluster -k 2", "reduce", "topics -k 2", "graph", "explore"]


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """In a folder that holds sales/, whose parts are sorted by `size` and differ in the order of their columns."""
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    is_large = np.arange(N) >= 800
    words = np.array([["cat", "dog", "bird", "fish", "mouse"], ["bond", "stock", "rate", "bank", "loan"]])
    size = rng.normal(size=N) + 12 * is_large
    table = pd.DataFrame(
        {
            "serial": np.arange(N) + 1,
            "size": size.round(3),
            "price": (size + rng.normal(size=N)).round(3),
            "noise": rng.normal(size=N).round(3),
            "once": np.where(np.arange(N) == 7, 1.5, np.nan),
            "remark": [" ".join(rng.choice(words[int(each)], 8)) for each in is_large],
        }
    )
    Path("sales").mkdir()
    table[:500].to_csv("sales/part-1.csv", index=False)
    table[500:].iloc[:, ::-1].to_csv("sales/part-2.csv", index=False)

    def run(line):
        status = main([*line.split(), "--json"])
        out, err = capsys.readouterr()
        return err if status else json.loads(out)

    return run


@pytest.fixture
def too_large(monkeypatch):
    monkeypatch.setattr(_loading, "_FEWEST_SAMPLED", N_SAMPLED)
    monkeypatch.setattr(_loading, "_WRITTEN_ROWS", 400)
    monkeypatch.setattr(_loading, "working_memory", lambda least, job: 1000)


@pytest.mark.parametrize("command", COMMANDS)
def test_a_large_table_is_learned_from_a_sample_and_written_whole(run, too_large, command):
    result = run(f"{command} sales")
    assert (result["rows"], result["rows_learned_from"]) == (N, N_SAMPLED)
    said = "sample of 300 of its 1,200 rows"
    assert said in " ".join(result["notices"])
    assert said in Path(result["report"]).read_text()
    assert result["output"].startswith("sales-")
    written = pd.read_csv(result["output"])
    if command == "graph":
        assert set(written.loc[0, ["source", "target"]]) == {"size", "price"}
    elif command == "explore":
        assert written.set_index("column")["kind"]["serial"] == "identifier"
        cell, row = result["odd_rows"][0]["cells"][0], result["odd_rows"][0]["row"]
        rows = pd.concat(map(pd.read_csv, sorted(Path("sales").iterdir())))
        assert rows[cell["column"]].iloc[row - 1] == float(cell["value"])
    else:
        assert written["serial"].tolist() == list(range(1, N + 1))
        found = written.filter(regex="^(cluster|component_1|topic)$").iloc[:, 0]
        assert abs(np.corrcoef(found, np.arange(N) >= 800)[0, 1]) > 0.95
        run(f"predict {result['model']} sales -o again.csv")
        pd.testing.assert_frame_equal(written.drop(columns="row", errors="ignore"), pd.read_csv("again.csv"))
    if command.startswith("cluster"):
        assert written["row"].tolist() == written["serial"].tolist()


def test_parts_that_fit_are_learned_from_whole(run):
    result = run("cluster sales/*.csv -k 2 --memory 64GB")
    assert (result["rows_learned_from"], [each["rows"] for each in result["clusters"]]) == (N, [800, 400])
    assert "sample" not in " ".join(result["notices"])


@pytest.mark.parametrize("command", COMMANDS)
def test_no_part_is_replaced_and_too_little_memory_is_refused(run, files, command):
    before = files()
    for table in "sales", "sales/*.csv":
        assert "overwrite the input" in run(f"{command} {table} -o sales/part-2.csv")
    assert "Give it --memory" in run(f"{command} sales --memory 20MB")
    assert files() == before


def test_pictures_are_reduced_and_otherwise_refused(run):
    rng = np.random.default_rng(0)
    for number in range(24):
        pixels = rng.integers(0, 40, (16, 16), np.uint8)
        (pixels if number % 2 else pixels.T)[:8] += 200
        path = Path("photos", "top" if number % 2 else "left", f"{number}.png")
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(path)
    result = run("reduce photos")
    written = pd.read_csv(result["output"])
    assert all(name.startswith("picture") for name in result["columns"])
    assert abs(np.corrcoef(written["component_1"], written["label"] == "top")[0, 1]) > 0.95
    for command in "cluster", "topics", "graph", "explore":
        assert run(f"{command} photos").splitlines() == [
            "Error: This needs a table, not a folder of pictures. `likely reduce` makes one of their components."
        ]
