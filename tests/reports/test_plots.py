from copy import copy

import numpy as np
import pytest
from matplotlib.figure import Figure

import likely
from likely import reports
from likely.reports._figures import svg
from likely.selection import Curve


@pytest.fixture
def ax():
    return Figure().add_subplot()


def test_calibration_draws_claimed_against_observed(models, ax):
    assessment = models["class"].assessment_
    assert reports.plot_calibration(assessment, ax) is ax
    np.testing.assert_array_equal(ax.lines[-1].get_xydata().T, assessment.reliability[:2])


def test_predictions_mark_the_rows_outside_their_interval(models, ax):
    assessment = models["real"].assessment_
    actual, mean, lower, upper = assessment.examples
    missed = (actual < lower) | (actual > upper)
    marks = {line.get_label(): line for line in reports.plot_predictions(assessment, ax).lines}
    np.testing.assert_array_equal(marks["outside it"].get_xydata().T, [mean[missed], actual[missed]])


def test_one_very_wide_interval_does_not_squeeze_the_other_rows(models, ax):
    assessment = copy(models["real"].assessment_)
    examples = assessment.examples
    assessment.examples = examples._replace(upper=np.r_[1e9, examples.upper[1:]])
    bottom, top = reports.plot_predictions(assessment, ax).get_ylim()
    assert bottom < examples.actual.min() and examples.actual.max() < top < 2 * examples.actual.max()


def test_confusion_shows_shares_of_each_actual_class(models, ax):
    assessment = models["ordinal"].assessment_
    shares = reports.plot_confusion(assessment, ax).images[0].get_array()
    np.testing.assert_allclose(shares * assessment.confusion.sum(axis=1)[:, None], assessment.confusion)


@pytest.mark.parametrize(
    ("plot", "kind"),
    [
        (reports.plot_calibration, "multilabel"),
        (reports.plot_predictions, "class"),
        (reports.plot_confusion, "real"),
    ],
)
def test_a_plot_that_does_not_suit_the_target_says_so(models, ax, plot, kind):
    with pytest.raises(likely.InputError):
        plot(models[kind].assessment_, ax)


def test_a_curve_over_decades_is_sorted_on_a_log_axis(ax):
    Curve("alpha", np.array([100, 0.01, 1]), np.array([3.0, 2, 1]), "log_loss", 1.0, np.full(3, 0.1)).plot(ax)
    assert (ax.get_xscale(), ax.get_xlabel(), ax.get_ylabel()) == ("log", "alpha", "log loss")
    assert ax.lines[0].get_xydata().tolist() == [[0.01, 2], [1, 1], [100, 3]]
    assert list(ax.lines[-1].get_xdata()) == [1, 1]


def test_a_curve_over_names_keeps_dollars_and_other_scripts_as_text():
    curve = Curve("$\\frac$", np.array(["$a_$", None, "価格"], object), np.arange(3.0), "score", None)
    drawn = svg(reports.plot_curve, curve)
    assert all(f">{text}</text>" in drawn for text in ("$\\frac$", "$a_$", "価格", "chosen: None"))
