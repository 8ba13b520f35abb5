"""Plots of how well a model does. Each draws on the axes given, or on new ones, and returns them."""

from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from likely.errors import InputError
from likely.reports._figures import (
    BLUE,
    GREY,
    ORANGE,
    PALE_BLUE,
    PALE_GREY,
    axes_or_new,
    label,
    short_tick,
    svg,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from likely.auto import Assessment
    from likely.selection import Curve

_MOST_NAMED_CLASSES = 30
_MOST_NAMED_VALUES = 12
_LINE_COLOURS = BLUE, ORANGE, "#1a8a6a", "#9a4fb5", GREY
_MOST_LINES = len(_LINE_COLOURS)


def plot_calibration(assessment: "Assessment | list[Assessment]", ax: "Axes | None" = None) -> "Axes":
    """Stated chances against how often things happened, in the band where chance keeps a perfect model.

    A list of assessments, one for each target of a model, gets a line each.
    """
    assessments = assessment if isinstance(assessment, list) else [assessment]
    curves = [each.reliability for each in assessments if each.reliability is not None]
    if len(curves) < len(assessments):
        raise InputError("This assessment is of several targets together. Pass each target's own, in a list.")
    ax, classes, alone = axes_or_new(ax), assessments[0].classes, len(curves) == 1
    chance = np.linspace(0, 1, 101)
    # A point for classes rests on the rows of its bin, and a point for numbers on all rows.
    n_behind = assessments[0].n_rows * (1 if classes is None else float(np.median(curves[0].share)))
    slack = 2 * np.sqrt(chance * (1 - chance) / n_behind)
    ax.fill_between(chance, (chance - slack).clip(0), (chance + slack).clip(None, 1), color=PALE_GREY, lw=0)
    ax.plot([0, 1], [0, 1], color=GREY, lw=1, ls="--")
    for curve in curves:
        ax.plot(
            curve.claimed,
            curve.observed,
            "o-",
            color=BLUE,
            ms=4.5 if alone else 2.5,
            alpha=1 if alone else 0.5,
        )
    if classes is None:
        xlabel, ylabel = "Stated chance of being below a value", "How often it was below"
    elif len(classes) == 2:
        event = f"“{label(classes[1])}”" if alone else "a label"
        xlabel, ylabel = f"Stated chance of {event}", "How often it happened"
    else:
        xlabel, ylabel = "Stated chance of the likeliest class", "How often it was right"
    ax.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02), xlabel=xlabel, ylabel=ylabel)
    for axis in ax.xaxis, ax.yaxis:
        axis.set_major_formatter("{x:.0%}")
    return ax


def plot_predictions(assessment: "Assessment", ax: "Axes | None" = None) -> "Axes":
    """Some rows' true values against their predicted means, each on its 90% interval."""
    if assessment.examples is None:
        raise InputError(
            "This plot is of one target that is a number. For classes, use likely.plot.confusion."
        )
    ax = axes_or_new(ax)
    actual, mean, lower, upper = (np.asarray(values, float) for values in assessment.examples)
    inside = (lower <= actual) & (actual <= upper)
    ax.vlines(mean, lower, upper, color=PALE_BLUE, lw=1.2, zorder=1, label="90% interval")
    ax.plot(mean[inside], actual[inside], "o", color=BLUE, ms=3, mew=0, label="inside it")
    ax.plot(mean[~inside], actual[~inside], "x", color=ORANGE, ms=4, mew=1.2, label="outside it")
    shown = np.concatenate([actual, mean])
    shown = shown[np.isfinite(shown)]
    ax.plot([shown.min(), shown.max()], [shown.min(), shown.max()], color=GREY, lw=1, ls="--")
    # A long tail would squeeze most rows into one corner.
    if shown.min() > 0 and shown.max() > 10 * np.median(shown) and shown.max() > 100 * shown.min():
        ax.set(xscale="log", yscale="log")
        ax.minorticks_off()
    else:
        ax.locator_params(nbins=6)
        if reach := np.ptp(shown) / 3:  # so would one very wide interval
            bottom, top = ax.get_ylim()
            ax.set_ylim(max(bottom, shown.min() - reach), min(top, shown.max() + reach))
    for axis in ax.xaxis, ax.yaxis:
        axis.set_major_formatter(short_tick)
    ax.set(xlabel="Predicted", ylabel="Actual")
    ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3, frameon=False, handlelength=1)
    return ax


def plot_confusion(assessment: "Assessment", ax: "Axes | None" = None) -> "Axes":
    """For each true class, the share of its rows that went to each predicted class."""
    if assessment.confusion is None or assessment.classes is None:
        raise InputError(
            "This plot is of one target that has classes. For numbers, use likely.plot.predictions."
        )
    ax = axes_or_new(ax)
    totals = assessment.confusion.sum(axis=1, keepdims=True)
    shares = assessment.confusion / np.where(totals > 0, totals, 1)
    ax.imshow(shares, cmap="Blues", vmin=0, vmax=1, interpolation="none")
    names = [label(name, 16) for name in assessment.classes]
    names = names if len(names) <= _MOST_NAMED_CLASSES else []
    ax.set_xticks(range(len(names)), names, rotation=90 if max(map(len, names), default=0) > 2 else 0)
    ax.set_yticks(range(len(names)), names)
    ax.tick_params(length=0, labelsize="small")
    ax.set(xlabel="Predicted class", ylabel="Actual class")
    return ax


def plot_effect(effect: Any, classes: np.ndarray | None = None, ax: "Axes | None" = None) -> "Axes":
    """The mean prediction against one column's value: a number, or the chances of the classes that move most."""
    ax, is_category = axes_or_new(ax), effect.values.dtype == object
    shown = np.sort(np.argsort(-np.ptp(effect.response, axis=0))[:_MOST_LINES])
    shown = shown[-1:] if effect.response.shape[1] == 2 else shown
    places = np.arange(len(effect.values)) if is_category else effect.values
    for k, colour in zip(shown, _LINE_COLOURS, strict=False):
        name = None if classes is None else f"“{label(classes[k], 20)}”"
        ax.plot(
            places,
            effect.response[:, k],
            "o" if is_category else "o-",
            color=colour,
            ms=3 + 4 * is_category,
            label=name,
        )
    if is_category:
        names = [label(value, 14) for value in effect.values]
        slant: Any = {"rotation": 30, "ha": "right"} if len(names) * max(map(len, names)) > 40 else {}
        ax.set_xticks(places, names, size="small", **slant)
        ax.set_xlim(-0.5, len(names) - 0.5)
    else:
        ax.locator_params(axis="x", nbins=5)
        ax.xaxis.set_major_formatter(short_tick)
    if classes is None:
        ax.locator_params(axis="y", nbins=6)
        ax.yaxis.set_major_formatter(short_tick)
    else:
        ax.yaxis.set_major_formatter(lambda share, _: f"{100 * share:.3g}%")
        ax.set_ylim(0, min(1.15 * effect.response[:, shown].max(), 1.04))
    if len(shown) > 1:
        ax.legend(frameon=False, fontsize="small")
    chance = "Chance" if classes is None or len(shown) > 1 else f"Chance of “{label(classes[shown[0]], 20)}”"
    ax.set(title=label(effect.column, 40), ylabel="Predicted" if classes is None else chance)
    return ax


def plot_curve(curve: "Curve", ax: "Axes | None" = None) -> "Axes":
    """A score for each value of a parameter, with a band of one standard error and the chosen value marked."""
    ax = axes_or_new(ax)
    positions, chosen = _place_values(curve, ax)
    order = np.argsort(positions)
    x, scores = positions[order], np.asarray(curve.scores, float)[order]
    if curve.errors is not None:
        errors = np.asarray(curve.errors)[order]
        ax.fill_between(x, scores - errors, scores + errors, color=PALE_BLUE, lw=0)
    name = "held out" if curve.train_scores is not None else None
    ax.plot(x, scores, color=BLUE, marker="o" if len(x) <= 40 else "", ms=4, label=name)
    if curve.train_scores is not None:
        ax.plot(x, np.asarray(curve.train_scores)[order], color=GREY, ls=":", label="training rows")
    if chosen is not None:
        shown = f"{curve.chosen:.4g}" if isinstance(curve.chosen, float) else label(curve.chosen)
        ax.axvline(chosen, color=ORANGE, lw=1, ls="--", label=f"chosen: {shown}")
    if name or chosen is not None:
        ax.legend(frameon=False)
    ax.set(xlabel=label(curve.parameter, 50), ylabel=label(curve.score_name.replace("_", " "), 50))
    return ax


def choice_svg(curve: "Curve | None", xlabel: str, ylabel: str) -> str | None:
    """For a page: the curve from which a model chose its complexity, if there was a choice."""
    if curve is None or len(curve.values) < 2:
        return None
    return svg(lambda ax: plot_curve(curve, ax).set(xlabel=xlabel, ylabel=ylabel))


def _place_values(curve: "Curve", ax: "Axes") -> tuple[np.ndarray, float | None]:
    """Set up the x axis, and return where on it the values and the chosen one lie."""
    values = list(curve.values)
    if all(isinstance(value, Real) and np.isfinite(float(value)) for value in values):
        positions = np.array(values, float)
        if positions.min() > 0 and positions.max() >= 50 * positions.min():
            ax.set_xscale("log")
        elif (positions == positions.round()).all():
            ax.locator_params(axis="x", integer=True)
        return positions, float(curve.chosen) if isinstance(curve.chosen, Real) else None
    names = [str(value) for value in values]
    named = range(0, len(names), -(-len(names) // _MOST_NAMED_VALUES))
    ax.set_xticks(named, [label(names[position], 16) for position in named])
    return np.arange(len(names)), names.index(str(curve.chosen)) if str(curve.chosen) in names else None
