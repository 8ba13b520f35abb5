"""Predictive distributions along one column or over two."""

from typing import Any

import narwhals as nw
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb

from likely.distributions import Categorical, Distribution, predict_dist
from likely.errors import InputError
from likely.reports import BLUE, PALE_BLUE, axes_or_new, colour_of, label

_GRID = 120
_MARGIN = 0.08  # of the rows' range, on each side
_TINT = 0.45  # of a certain class's colour, so that the rows stand out against it


def band(x: Any, dist: Distribution, *, level: float = 0.9, ax: Axes | None = None) -> Axes:
    """The mean of each row's distribution against its `x`, inside the central interval that holds `level`."""
    x, mean = np.ravel(x), dist.mean()
    if x.shape != mean.shape:
        raise InputError(
            f"x has {len(x):,} values and the means have shape {mean.shape}. Give one x for each row of one target."
        )
    order, (low, high) = np.argsort(x, kind="stable"), dist.interval(level)
    ax = axes_or_new(ax)
    ax.fill_between(x[order], low[order], high[order], color=PALE_BLUE, lw=0, label=f"{level:.0%} interval")
    ax.plot(x[order], mean[order], color=BLUE, label="mean")
    return ax


def probability_map(model: Any, X: Any, y: Any = None, *, ax: Axes | None = None) -> Axes:
    """A classifier's probabilities over the plane of the two columns of X, as blends of the classes' colours.

    A line marks where the likeliest class changes. With `y`, the rows are drawn in their classes' colours.
    """
    points = np.asarray(X)
    if points.ndim != 2 or points.shape[1] != 2 or points.dtype.kind not in "iuf":
        raise InputError(
            f"X has shape {points.shape} and type {points.dtype}. A map needs two columns of numbers."
        )
    low, high = np.nanmin(points, axis=0), np.nanmax(points, axis=0)
    margin = _MARGIN * np.where(high > low, high - low, 1)
    across, up = np.linspace(low - margin, high + margin, _GRID).T
    grid: Any = np.stack(np.meshgrid(across, up), axis=-1).reshape(-1, 2)
    frame = nw.from_native(X, eager_only=True) if nw.dependencies.is_into_dataframe(X) else None
    if frame is not None:
        grid = nw.from_dict(dict(zip(frame.columns, grid.T, strict=True)), backend=frame.implementation)
        grid = grid.to_native()
    dist = predict_dist(model, grid)
    if not isinstance(dist, Categorical):
        raise InputError("This plot is of one target that has classes. For numbers, use likely.plot.band.")

    ax, proba = axes_or_new(ax), dist.proba.reshape(_GRID, _GRID, -1)
    colours = np.array([to_rgb(colour_of(code)) for code in range(len(dist.classes))])
    extent = across[0], across[-1], up[0], up[-1]
    ax.imshow((1 - _TINT * (1 - proba @ colours)).clip(0, 1), origin="lower", extent=extent, aspect="auto")
    winners = np.unique(proba.argmax(axis=2))
    for code in winners if len(winners) > 1 else []:
        lead = proba[..., code] - np.delete(proba, code, axis=2).max(axis=2)
        ax.contour(across, up, lead, [0], colors="black", linewidths=0.8)
    if y is not None:
        for name, colour in zip(dist.classes, colours, strict=True):
            own = points[np.ravel(y) == name]
            ax.plot(*own.T, "o", color=colour, ms=4, mec="white", mew=0.4, label=label(name))
    if frame is not None:
        ax.set(xlabel=label(frame.columns[0]), ylabel=label(frame.columns[1]))
    return ax
