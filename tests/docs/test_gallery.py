"""Every gallery script runs, and shows what its caption says."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

ROOT = Path(__file__).parents[2]


def choosing_k(ran):
    assert ran.train_error[0] == 0
    assert ran.test_error[ran.sizes.index(ran.curve.chosen)] < min(ran.test_error) + 0.02 < ran.test_error[0]


def clusters(ran):
    assert ran.found.n_clusters_proba[3] > 0.95


def curse(ran):
    assert ran.edges[10][1] == pytest.approx(0.1**0.1, abs=0.01)


def decisions(ran):
    # Shipping costs 10 p and scrapping 2 (1 - p), against 1 for inspecting.
    chance = ran.dist.proba[:, 0]
    np.testing.assert_array_equal(ran.choice.abstained, (chance > 0.1) & (chance < 0.5))
    assert ran.stock.abstained[-1] and ran.stock.action[0] > 5 * 10


def digits(ran):
    assert ran.found.explained[:2] == pytest.approx([0.149, 0.136], abs=0.001)  # as scikit-learn's PCA


def eigenfaces(ran):
    assert (np.diff(np.linalg.norm(ran.rebuilt - ran.new, axis=1)) < 0).all()


def inpainting(ran):
    assert 0.85 < ran.held < 0.96


def iris(ran):
    assert [text.get_text() for text in ran.ax.get_legend().texts] == ["setosa", "versicolor", "virginica"]


def logistic(ran):
    assert ran.boundary == pytest.approx(10, abs=2.5)


def neighbor_maps(ran):
    assert ran.chosen.n_neighbors_ > 1


def no_free_lunch(ran):
    assert ran.errors["A straight boundary", "linear"] < ran.errors["A straight boundary", "neighbours"]
    assert ran.errors["Rings", "linear"] > ran.errors["Rings", "neighbours"]


def polynomials(ran):
    line, cubic, wiggly, average = ran.errors
    assert 2 * max(cubic, average) < min(line, wiggly)


def ratings(ran):
    assert ran.error < ran.stars.std() / 2


def sparse_graph(ran):
    links = ran.found.columns()
    strongest = set(map(frozenset, zip(links["source"][:9], links["target"][:9], strict=True)))
    assert strongest == {frozenset([name, cause]) for name, (cause, _) in ran.causes.items()}


def topics(ran):
    assert set(map(frozenset, ran.model.top_words(6))) == set(map(frozenset, ran.themes))


@pytest.mark.parametrize("script", sorted(ROOT.glob("examples/gallery/*.py")), ids=lambda path: path.stem)
def test_a_script_shows_what_its_caption_says(script):
    ran = SimpleNamespace(**runpy.run_path(str(script)))
    globals()[script.stem](ran)
    assert all(ax.has_data() for ax in ran.figure.axes)
    page = (ROOT / "docs" / "gallery.md").read_text("utf-8")
    assert f"/{script.name})" in page and f"(images/{script.stem}.png)" in page
