from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from likely.graphs import find_network
from likely.reports._layout import place_nodes


@pytest.fixture
def roads(rng, likely_command):
    """Rain wets the road, a wet road loses grip, and the region sets the rain. `noise` tells nothing."""
    region = rng.integers(3, size=1500)
    rain = np.array([0, 1.5, -1])[region] + rng.normal(size=1500)
    wet = rain + rng.normal(size=1500)
    columns = {
        "rain": np.exp(3 * rain),
        "<wet>": wet,
        "grip": rng.normal(-wet),
        "noise": rng.normal(size=1500),
    }
    table = pd.DataFrame(
        {"road_id": range(1500), "region": np.array(["east", "north", "west"])[region], **columns}
    )
    table.to_csv("roads.csv", index=False)
    return table


def test_finds_the_direct_links(likely_command, roads):
    links = likely_command("graph roads.csv -o -").rows()
    strong = {
        (x["source"], x["target"], x["direction"])
        for x in links
        if abs(float(x["partial_correlation"])) > 0.2
    }
    assert strong == {
        ("region", "rain", "none"),
        ("rain", "<wet>", "positive"),
        ("<wet>", "grip", "negative"),
    }
    page = Path("roads-graph.html").read_text(encoding="utf-8")
    assert "<text>&lt;wet&gt;</text>" in page
    assert "<wet>" not in page


def test_gaps_in_a_middle_column_do_not_link_its_neighbours(rng, roads):
    gapped = roads.assign(**{"<wet>": roads["<wet>"].mask(rng.random(1500) < 0.4)})
    whole, found = (find_network(table).fitted.model.partial_correlation_ for table in (roads, gapped))
    np.testing.assert_allclose(found, whole, atol=0.08)


def test_predict_finds_the_row_that_breaks_the_links(likely_command, roads):
    assert likely_command("graph roads.csv --json").json()["columns"] == list(roads)[1:]
    wettest = roads["<wet>"].idxmax()
    roads.loc[wettest, "grip"] = roads["grip"].max()
    roads.loc[::5, "rain"] = np.nan
    roads.to_csv("new.csv", index=False)
    rows = pd.DataFrame(likely_command("predict roads-graph.likely new.csv").rows()).astype(
        {"oddness": float}
    )
    assert (rows["oddness"].idxmax(), rows["oddest_column"][wettest]) == (wettest, "grip")
    assert rows["oddness"].mean() == pytest.approx(1, abs=0.1)


def test_a_network_without_links(likely_command, roads):
    assert "0 links among 5 columns" in likely_command("graph roads.csv --alpha 1").out
    assert pd.read_csv("roads-graph.csv").empty
    assert "No links" in Path("roads-graph.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("n", [2, 12, 40])
def test_drawn_nodes_stay_apart_and_on_the_canvas(rng, n):
    strength, canvas = np.zeros((n, n)), np.array([920, min(860, 160 + 28 * n)])
    strength[np.arange(1, n), rng.integers(np.arange(1, n)) // 3] = rng.uniform(0.1, 1, n - 1)
    sizes = np.column_stack([rng.uniform(40, 190, n), np.full(n, 26)])
    centres = place_nodes(strength + strength.T, sizes, canvas)
    assert (np.abs(centres - canvas / 2) <= (canvas - sizes) / 2 + 1e-6).all()
    assert (np.abs(centres[:, None] - centres) < (sizes[:, None] + sizes) / 2).all(axis=2).sum() == n


@pytest.mark.parametrize(
    ("text", "flags", "message"),
    [
        ("a,b\n1,2\n", "", "One row"),
        ("a,b\n1.5,2\n3,2\n", "", "needs two columns"),
        ("a,b\n1,2\n3,5\n", "--alpha -1", "alpha must be"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_no_file(refusal, text, flags, message):
    Path("bad.csv").write_text(text)
    assert message in refusal(f"graph bad.csv {flags}")
