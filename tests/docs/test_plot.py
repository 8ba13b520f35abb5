"""`likely.plot`. What the reports' own plots draw is tested in tests/reports."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import stats
from sklearn.linear_model import LogisticRegression

import likely
from likely import plot
from likely.distributions import Normal


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    x, z, noise = rng.normal(size=(3, 80))
    columns = {"x": x, "$z_$": z, "a": x + 0.3 * noise, "b": z + 0.3 * rng.normal(size=80)}
    return pd.DataFrame(columns).assign(kind=np.where(3 * x + noise > 0, "$up_$", "down"))


@pytest.fixture(scope="module")
def two_numbers(table):
    return likely.fit(table, ["a", "b"], drop=["kind"], families="linear")


@pytest.fixture
def ax():
    return Figure().add_subplot()


def test_without_axes_a_plot_makes_a_figure_that_pyplot_shows(table):
    model = likely.fit(table, "kind", drop=["a"], families="linear")
    for draw in plot.calibration, plot.confusion, plot.effect:
        drawn = draw(model)
        assert drawn.has_data() and drawn.figure is plt.gcf()
    assert len(plt.get_fignums()) == 3


def test_an_evaluation_is_plotted_from_its_own_rows(table, two_numbers, ax):
    assert plot.predictions(two_numbers.evaluate(table[:20]), target="b", ax=ax) is ax
    actual = np.concatenate([line.get_ydata() for line in ax.lines[:2]])
    np.testing.assert_allclose(np.sort(actual), np.sort(table["b"][:20]), rtol=1e-6)


def test_a_band_is_the_central_interval_in_order_of_x(ax):
    plot.band([2, 0, 1], Normal([20, 0, 10], 1), level=0.8, ax=ax)
    assert ax.lines[0].get_xydata().tolist() == [[0, 0], [1, 10], [2, 20]]
    assert ax.collections[0].get_paths()[0].vertices[:, 1].max() == pytest.approx(stats.norm(20).ppf(0.9))


@pytest.mark.filterwarnings("error")
def test_a_maps_boundary_is_where_any_classifier_is_torn(table, ax):
    X = table[["x", "$z_$"]]
    model = LogisticRegression().fit(X, table["kind"])
    plot.probability_map(model, X, table["kind"], ax=ax).legend()
    boundary = pd.DataFrame(ax.collections[0].get_paths()[0].vertices, columns=X.columns)
    np.testing.assert_allclose(model.predict_proba(boundary), 0.5, atol=1e-3)
    ax.figure.draw_without_rendering()  # fails if a name is taken for a formula


def test_pictures_are_tiled_by_rows_with_gaps(ax):
    sheet = plot.pictures([[[1.0]], [[2.0]], [[3.0]]], n_columns=2, ax=ax).images[0].get_array()
    assert sheet.filled(0).tolist() == [[1, 0, 2], [0, 0, 0], [3, 0, 0]]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("layout", [None, "constrained"])
def test_plots_of_structure_leave_the_callers_margins_alone(table, layout):
    figure = Figure(layout=layout)
    left, right = figure.subplots(1, 2)
    before = dict(vars(figure.subplotpars))
    plot.scatter_matrix(likely.mixtures.explore_table(table[["x", "$z_$", "kind"]], "kind"), ax=left)
    plot.clusters(likely.mixtures.find_clusters(table, n_clusters=2), ax=right)
    assert left.has_data() and right.has_data() and vars(figure.subplotpars) == before
    figure.draw_without_rendering()


@pytest.mark.parametrize(
    ("draw", "remedy"),
    [
        (lambda model, table: plot.predictions(model), "target=. The model has: a, b"),
        (lambda model, table: plot.effect(model, "nothing", target="a"), "Use one of: x"),
        (lambda model, table: plot.confusion(model, target="a"), "use likely.plot.predictions"),
        (lambda model, table: plot.calibration(likely.PCA()), "fitted by likely.fit"),
        (lambda model, table: plot.curve(likely.PCA()), "holds no curve"),
        (lambda model, table: plot.clusters(table), "find_clusters"),
        (lambda model, table: plot.probability_map(model, table), "two columns of numbers"),
        (lambda model, table: plot.band([1, 2], Normal([0, 1, 2], 1)), "one x for each row"),
        (lambda model, table: plot.pictures(np.zeros((3, 64))), "Reshape"),
    ],
)
def test_the_wrong_input_is_refused_with_a_remedy(two_numbers, table, draw, remedy):
    with pytest.raises(likely.InputError, match=remedy):
        draw(two_numbers, table)
    assert not plt.get_fignums()
