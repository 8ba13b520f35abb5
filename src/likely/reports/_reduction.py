"""The page of `likely reduce`."""

import base64
import io
from typing import TYPE_CHECKING, Any

import numpy as np

from likely.reports._figures import BLUE, PALE_BLUE, label, short_tick, svg
from likely.reports._page import render_page
from likely.reports._plots import plot_curve

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from likely.factors import Reduction

_MOST_POINTS, _MOST_DESCRIBED, _MOST_PICTURES, _MOST_GROUPS = 1500, 9, 23, 10


def render_reduction(found: "Reduction") -> str:
    """A page of the variance explained, a map of the rows, and what each component stands for."""
    from likely.factors import METHODS

    curve, k = found.reducer.model.selection_, len(found.explained)
    return render_page(
        "reduction.html",
        found=found,
        noun=METHODS[found.method],
        variance=svg(plot_explained, found.explained),
        choice=svg(_plot_evidence, curve) if curve and len(curve.values) > 1 else None,
        map=svg(plot_component_map, found, size=(8, 5.2), long_labels=True),
        most_points=_MOST_POINTS,
        loadings=[found.strongest(j, 8) for j in range(min(k, _MOST_DESCRIBED))],
        pictures=[]
        if found.pictures is None
        else [_png(found.pictures[0], "gray"), *_component_pictures(found.pictures)],
    )


def plot_explained(explained: np.ndarray, ax: "Axes") -> None:
    numbers = np.arange(1, len(explained) + 1)
    ax.stairs(
        np.cumsum(explained), np.arange(len(explained) + 1) + 0.5, fill=True, color=PALE_BLUE, label="so far"
    )
    ax.bar(numbers[:100], explained[:100], color=BLUE, label="its own")
    ax.set(xlabel="Component", ylabel="Share of the variance", ylim=(0, 1.12))
    ax.yaxis.set_major_formatter("{x:.0%}")
    ax.locator_params(axis="x", integer=True, min_n_ticks=1)
    ax.legend(frameon=False, ncols=2, loc="upper left", borderaxespad=0.1)


def _plot_evidence(curve: Any, ax: "Axes") -> None:
    plot_curve(curve, ax).set(xlabel="Number of components", ylabel="Log evidence, against the best")
    ax.yaxis.set_major_formatter(short_tick)
    if legend := ax.get_legend():
        legend.get_texts()[0].set_text(f"supported: {curve.chosen}")


def plot_component_map(found: "Reduction", ax: "Axes") -> None:
    rows = np.random.default_rng(0).permutation(len(found.scores))[:_MOST_POINTS]
    has_second = found.scores.shape[1] > 1
    x, y = found.scores[rows, 0], found.scores[rows, 1] if has_second else rows + 1
    ax.set_xlabel(f"Component 1 ({found.explained[0]:.0%})")
    ax.set_ylabel(f"Component 2 ({found.explained[1]:.0%})" if has_second else "Row")
    style: dict[str, Any] = {"s": 24 if len(rows) < 400 else 12, "alpha": 0.75, "linewidths": 0}
    if found.color is None:
        ax.scatter(x, y, color=BLUE, **style)
        return
    from likely.tables import infer_schema

    column, codes = found.table.select([found.color]), found.table.codes(found.color)
    schema = infer_schema(column)
    if codes.max() >= _MOST_GROUPS and schema.columns[0].kind == "number":
        values = schema.read(column).values[rows, 0]
        ax.figure.colorbar(ax.scatter(x, y, c=values, **style), label=label(found.color), format=short_tick)
        return
    sizes, cells = np.bincount(codes[codes >= 0]), column.cells(found.color)
    shown = np.sort(np.argsort(-sizes, kind="stable")[:_MOST_GROUPS])
    marks = [ax.scatter(x[codes[rows] == code], y[codes[rows] == code], **style) for code in shown]
    names, rest = [label(cells[np.argmax(codes == code)], 20) for code in shown], ~np.isin(codes[rows], shown)
    if rest.any():
        marks.append(ax.scatter(x[rest], y[rest], color="#c9ced6", zorder=0, **style))
        names.append("other or blank")
    ax.legend(
        marks, names, title=label(found.color, 20), frameon=False, loc="upper left", bbox_to_anchor=(1, 1)
    )


def _component_pictures(pictures: np.ndarray) -> list[str]:
    return [_png(each, "RdBu", np.abs(each).max()) for each in pictures[1 : 1 + _MOST_PICTURES]]


def _png(picture: np.ndarray, colours: str, reach: float | None = None) -> str:
    """As a data URL. With `reach`, zero is in the middle of the colours."""
    from matplotlib.image import imsave

    drawn, unsigned = io.BytesIO(), dict[str, Any](Software=None)
    imsave(drawn, picture, reach and -reach, reach, colours, "png", "upper", metadata=unsigned)
    return f"data:image/png;base64,{base64.b64encode(drawn.getvalue()).decode()}"
