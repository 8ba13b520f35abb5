"""What all plots share: colours, labels that stay text, and turning a plot into SVG for a page."""

import io
import re
import threading
import warnings
from collections.abc import Callable
from importlib import import_module
from typing import TYPE_CHECKING, Any

from markupsafe import Markup

from likely.reports import wording

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_PLOTS = 16  # on one page, to bound its size and the time to draw it
BLUE, PALE_BLUE, ORANGE, GREY, PALE_GREY = "#2456c4", "#c3d4f5", "#d9600f", "#5b6675", "#e8ebf0"

_PAGE_STYLE: Any = {
    "svg.fonttype": "none",  # text stays text, so the browser draws any script in its own fonts
    "svg.hashsalt": "likely",  # the same plot gives the same bytes
    "font.size": 10,
    "figure.subplot.left": 0.17,
    "figure.subplot.right": 0.97,
    "figure.subplot.bottom": 0.13,
    "figure.subplot.top": 0.92,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#aab2bf",
    "axes.labelcolor": "#1b2330",
    "xtick.color": GREY,
    "ytick.color": GREY,
}
_drawing = threading.Lock()  # Matplotlib's settings belong to the whole process


def load_plotting() -> None:
    """Do the slow imports that drawing a page needs, for a caller that must know how much time is left."""
    for module in ("jinja2", "matplotlib.figure", "matplotlib.backends.backend_svg"):
        import_module(module)


def svg(
    plot: Callable[..., Any],
    *arguments: Any,
    size: tuple[float, float] = (4.6, 3.7),
    long_labels: bool = False,
) -> Markup:
    """`plot(*arguments, ax=...)` as an <svg> element, whatever the user's Matplotlib settings are.

    The margins suit ticks that are numbers. With `long_labels` they are measured, which doubles the time.
    """
    import matplotlib
    from matplotlib.figure import Figure

    drawn = io.StringIO()
    with _drawing, matplotlib.rc_context(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        matplotlib.rcdefaults()
        matplotlib.rcParams.update(_PAGE_STYLE)
        figure = Figure(figsize=size, layout="constrained" if long_labels else None)
        plot(*arguments, ax=figure.add_subplot())
        figure.savefig(drawn, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]))
    document = drawn.getvalue()
    # Every figure numbers its groups from 1, and a page must not repeat an id.
    return Markup(re.sub(r'<g id="[^"]*"', "<g", document[document.index("<svg") :]))


def axes_or_new(ax: "Axes | None") -> "Axes":
    """`ax`, or the axes of a new pyplot figure, which a notebook or `plt.show()` then displays."""
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.subplots(layout="constrained")[1]


def label(name: Any, length: int = 28) -> str:
    """A user's name as a label: on one line, not too long, and with `$` not starting a formula."""
    return wording.clipped(wording.showable(" ".join(str(name).split())), length).replace("$", r"\$")


def short_tick(value: float, _position: float) -> str:
    """A tick label such as 0.5, 250k or 1.2M."""
    for size, suffix, least in ((1e9, "B", 1e9), (1e6, "M", 1e6), (1e3, "k", 1e4)):
        if least <= abs(value) < 1e12:
            return f"{value / size:.10g}{suffix}"
    return f"{value:.10g}"
