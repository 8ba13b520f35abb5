"""A scatter matrix, and colours that tell groups of rows apart."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from likely.reports._figures import BLUE, ORANGE, label, short_tick

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from likely.mixtures import Scatter

_COLOURS = (
    *(BLUE, ORANGE, "#12936a", "#b0359b", "#c9a100", "#2fb0d8", "#7a4a21", "#d8344a"),
    *("#6a3fc9", "#7fb32b", "#f08fb4", "#16324f", "#0b6b74", "#f2a65a", "#8f9bf0", "#5f6b12"),
)
_RAMP = ("#46327e", "#365c8d", "#1fa187", "#7cc840", "#e3c11a")  # from low to high
_OTHER = "#aab2bf"
_MOST_LEVELS, _N_BINS = 10, 20
_FINE_GRID = 60  # points of one colour that share a cell of this grid are drawn once


class Group(NamedTuple):
    name: str
    colour: str
    rows: np.ndarray  # a mask


def colour_of(index: int) -> str:
    return _COLOURS[index % len(_COLOURS)]


def colour_groups(scatter: "Scatter") -> list[Group]:
    """The rows by the target's commonest levels, or by fifths of it if it is a number."""
    target = scatter.target
    if target is None:
        return [Group("", BLUE, np.ones(len(scatter.values), bool))]
    known = target[~np.isnan(target)]
    if scatter.levels:
        counts = np.bincount(known.astype(int), minlength=len(scatter.levels))
        shown = [code for code in np.argsort(-counts, kind="stable")[:_MOST_LEVELS] if counts[code]]
        groups = [Group(scatter.levels[code], colour_of(i), target == code) for i, code in enumerate(shown)]
    else:
        tops = np.quantile(known, np.linspace(0.2, 1, 5), method="inverted_cdf") if len(known) else []
        fifth = np.searchsorted(tops, target)
        names = "lowest fifth", "second", "third", "fourth", "highest fifth"
        groups = [Group(name, _RAMP[i], fifth == i) for i, name in enumerate(names[: len(tops)])]
    rest = ~np.any([np.zeros(len(target), bool), *(group.rows for group in groups)], axis=0)
    return [group for group in (*groups, Group("other or blank", _OTHER, rest)) if group.rows.any()]


class _Scale(NamedTuple):
    places: np.ndarray  # of the rows, from 0 to 1
    ticks: dict[float, str]
    is_log: bool


def _scale(values: np.ndarray) -> _Scale:
    from matplotlib.ticker import MaxNLocator

    known = values[~np.isnan(values)]
    if not len(known) or known.min() == known.max():
        return _Scale(values * 0 + 0.5, {}, False)
    low, high = known.min(), known.max()
    is_log = bool(low > 0 and high > 10 * np.median(known) and high > 30 * low)
    if is_log:
        values, low, high = np.log10(values), np.log10(low), np.log10(high)
    ticks = MaxNLocator(3, integer=is_log, steps=[1, 2, 5, 10]).tick_values(low, high)
    inside = [tick for tick in ticks if low <= tick <= high]
    names = {(tick - low) / (high - low): short_tick(10**tick if is_log else tick, 0) for tick in inside}
    return _Scale((values - low) / (high - low), names, is_log)


def plot_scatter_matrix(scatter: "Scatter", groups: list[Group], ax: "Axes") -> None:
    """Every pair below the diagonal, and histograms on it. One set of axes holds them all, for speed."""
    from matplotlib.patches import Rectangle

    d, scales = len(scatter.names), [_scale(column) for column in scatter.values.T]

    def within(panel: int, places: np.ndarray) -> np.ndarray:
        return panel + 0.07 + 0.86 * places

    pairs = [(across, down) for down in range(d) for across in range(down)]
    for across, down in [*pairs, *zip(range(d), range(d), strict=True)]:
        ax.add_patch(Rectangle((across + 0.02, d - down - 0.98), 0.96, 0.96, color="#f5f6f9", lw=0, zorder=0))
    size = float(np.clip(70 / np.sqrt(len(scatter.values)), 2.2, 5))
    edges = np.linspace(0, 1, _N_BINS + 1)
    counts = np.array([[np.histogram(s.places[group.rows], edges)[0] for s in scales] for group in groups])
    heights = counts / counts.max(axis=(0, 2), keepdims=True).clip(1)
    for group, own in zip(groups, heights, strict=True):
        for across, down in pairs:
            points = np.column_stack([scales[across].places, scales[down].places])[group.rows]
            points = points[~np.isnan(points).any(axis=1)]
            x, y = points[np.unique(np.rint(points * _FINE_GRID), axis=0, return_index=True)[1]].T
            ax.plot(
                within(across, x), within(d - 1 - down, y), "o", color=group.colour, ms=size, mew=0, alpha=0.6
            )
        for j, height in enumerate(own):
            base = d - 1 - j
            ax.stairs(
                within(base, 0.8 * height), within(j, edges), baseline=base + 0.07, color=group.colour, lw=1.3
            )
    for j, (name, scale) in enumerate(zip(scatter.names, scales, strict=True)):
        title = label(name, 100 // max(d, 2)) + (" (log)" if scale.is_log else "")
        ax.text(j + 0.05, d - j - 0.06, title, va="top", weight="bold", size=9)
    across_ticks = {j + 0.07 + 0.86 * at: name for j, s in enumerate(scales) for at, name in s.ticks.items()}
    down_ticks = {
        d - j - 0.93 + 0.86 * at: name for j, s in enumerate(scales) if j for at, name in s.ticks.items()
    }
    ax.set_xticks(list(across_ticks), list(across_ticks.values()))
    ax.set_yticks(list(down_ticks), list(down_ticks.values()))
    ax.tick_params(length=2, labelsize=8)
    ax.spines[:].set_visible(False)
    ax.set(xlim=(0, d), ylim=(0, d))
    ax.figure.subplots_adjust(left=0.07, bottom=0.06, right=0.99, top=0.99)
