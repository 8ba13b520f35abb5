"""What is found in a table without a target: pairs of columns, clusters, components and links."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from likely.errors import InputError
from likely.factors import Reduction
from likely.graphs import Network
from likely.mixtures import Clustering, Exploration
from likely.reports import (
    GREY,
    axes_or_new,
    colour_groups,
    label,
    network_drawing,
    plot_cluster_map,
    plot_component_map,
    plot_explained,
    plot_scatter_matrix,
)


def scatter_matrix(found: Exploration, *, ax: Axes | None = None) -> Axes:
    """Each pair of up to five columns, and their histograms, from `likely.mixtures.explore_table`.

    The rows are coloured by its `target`.
    """
    _require(found, Exploration, "likely.mixtures.explore_table")
    if not found.scatter.names:
        raise InputError("There is nothing to scatter. Give a table with columns of numbers that vary.")
    ax, groups = axes_or_new(ax), colour_groups(found.scatter)
    with _same_margins(ax):
        plot_scatter_matrix(found.scatter, groups, ax)
    if found.target is not None:
        marks = [Line2D([], [], color=group.colour, marker="o", ls="") for group in groups]
        names = [label(group.name) for group in groups]
        ax.legend(marks, names, title=label(found.target), frameon=False, loc="upper right")
    return ax


def clusters(found: Clustering, *, ax: Axes | None = None) -> Axes:
    """The rows on a plane, numbered and coloured by the clusters of `likely.mixtures.find_clusters`."""
    _require(found, Clustering, "likely.mixtures.find_clusters")
    ax = axes_or_new(ax)
    with _same_margins(ax):
        plot_cluster_map(found.map, found.labels[found.map.rows], ax)
    return ax


def components(found: Reduction, *, ax: Axes | None = None) -> Axes:
    """The rows on the first two components of `likely.factors.reduce_table`, coloured by its `color`."""
    _require(found, Reduction, "likely.factors.reduce_table")
    ax = axes_or_new(ax)
    plot_component_map(found, ax)
    return ax


def variance(found: Reduction, *, ax: Axes | None = None) -> Axes:
    """The share of the variance in each component of `likely.factors.reduce_table`, and in all so far."""
    _require(found, Reduction, "likely.factors.reduce_table")
    ax = axes_or_new(ax)
    plot_explained(found.explained, ax)
    return ax


def network(found: Network, *, ax: Axes | None = None) -> Axes:
    """The strongest links of `likely.graphs.find_network`: blue if positive, orange if negative, thick if strong."""
    _require(found, Network, "likely.graphs.find_network")
    if not len(found.source):
        raise InputError("No two columns are linked, so there is nothing to draw. Try a smaller alpha.")
    ax, drawing = axes_or_new(ax), network_drawing(found)
    for _, (x0, y0, x1, y1), thickness, colour in reversed(drawing.links):
        ax.plot([x0, x1], [y0, y1], color=colour, lw=0.75 * thickness)
    box = {"boxstyle": "round,pad=0.35", "facecolor": "white", "edgecolor": GREY}
    for _, name, x, y, _ in drawing.nodes:
        ax.text(x, y, label(name), ha="center", va="center", bbox=box)
    ax.set(xlim=(0, drawing.width), ylim=(drawing.height, 0))
    ax.set_axis_off()
    return ax


def pictures(
    images: Any, *, n_columns: int | None = None, signed: bool = False, ax: Axes | None = None
) -> Axes:
    """Small pictures, (n, height, width), in rows of `n_columns`, on one scale from black to white.

    With `signed`, as for components, each has a scale of its own: red below zero and blue above.
    """
    images = np.asarray(images, float)
    if images.ndim != 3 or not images.size:
        raise InputError(f"The pictures have shape {images.shape}. Reshape them to (n, height, width).")
    n, height, width = images.shape
    across = n if n_columns is None else n_columns
    if across < 1:
        raise InputError(f"n_columns must be at least 1, not {n_columns}.")
    if signed:
        reach = np.nanmax(np.abs(images), axis=(1, 2), keepdims=True)
        images = images / np.where(reach > 0, reach, 1)
    gaps = np.pad(images, [(0, -n % across), (0, 1), (0, 1)], constant_values=np.nan)
    sheet = gaps.reshape(-1, across, height + 1, width + 1).swapaxes(1, 2).reshape(-1, across * (width + 1))
    scale: dict[str, Any] = {"cmap": "RdBu", "vmin": -1, "vmax": 1} if signed else {"cmap": "gray"}
    ax = axes_or_new(ax)
    ax.imshow(sheet[:-1, :-1], interpolation="nearest", **scale)
    ax.set_axis_off()
    return ax


def _require(found: Any, kind: type, maker: str) -> None:
    if not isinstance(found, kind):
        raise InputError(f"This plot takes what {maker}(table) returns, not a {type(found).__name__}.")


@contextmanager
def _same_margins(ax: Axes) -> Iterator[None]:
    """On a page, a plot has the figure to itself and sets its margins. Here the figure is the caller's."""
    margins = ax.figure.subplotpars
    before = {side: getattr(margins, side) for side in ("left", "right", "bottom", "top")}
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "This figure was using a layout engine")
        yield
        ax.figure.subplots_adjust(**before)
