"""The page of `likely graph`."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from likely.reports import wording
from likely.reports._figures import BLUE, GREY, ORANGE
from likely.reports._page import render_page
from likely.reports._plots import choice_svg

if TYPE_CHECKING:
    from likely.graphs import Network

_MOST_NODES, _MOST_LISTED, _WIDTH = 40, 25, 920
_LINKS_PER_NODE = 1.5  # beyond this, a drawing turns into a tangle


class _Drawing(NamedTuple):
    width: int
    height: int
    nodes: list[tuple[str, str, float, float, float]]  # name, label, centre and width
    links: list[tuple[str, list[float], float, str]]  # description, both ends, thickness and colour


def render_network(found: "Network") -> str:
    """A page with the strongest links drawn and listed."""
    curve, names = found.fitted.model.selection_, found.fitted.names
    columns = [values[:_MOST_LISTED] for values in found.columns().values()]
    return render_page(
        "network.html",
        found=found,
        drawing=network_drawing(found) if len(found.source) else None,
        listed=list(zip(*columns, strict=True)),
        alone=np.delete(names, np.r_[found.source, found.target]).tolist(),
        choice=choice_svg(curve, "Penalty", "Log density of a held-out row"),
    )


def _n_drawn(found: "Network") -> int:
    """How many of the strongest links stay readable."""
    seen: set[int] = set()
    most = int(_LINKS_PER_NODE * min(len(found.fitted.names), _MOST_NODES))
    for count, (a, b, value) in enumerate(zip(found.source, found.target, found.partial, strict=True)):
        seen |= {a, b}
        if count == most or len(seen) > _MOST_NODES or abs(value) < abs(found.partial[0]) / 20:
            return count
    return len(found.source)


def network_drawing(found: "Network") -> _Drawing:
    from rich.cells import cell_len

    from likely.reports._layout import place_nodes

    count = _n_drawn(found)
    nodes, ends = np.unique(np.r_[found.source[:count], found.target[:count]], return_inverse=True)
    names, (source, target), partial = found.fitted.names[nodes], ends.reshape(2, -1), found.partial[:count]
    strength = np.zeros((len(nodes), len(nodes)))
    strength[source, target] = strength[target, source] = np.abs(partial)
    labels = [wording.clipped(" ".join(name.split()), 22) for name in names]
    sizes = np.array([[20 + 7.6 * cell_len(text), 26] for text in labels])
    height = min(860, 160 + 28 * len(nodes))
    centres = place_nodes(strength, sizes, np.array([_WIDTH, height])).round(1)
    links = [
        (
            f"{names[a]} – {names[b]}: {value:.2f}",
            [*centres[a], *centres[b]],
            round(1 + 7 * abs(value) / strength.max(), 1),
            GREY if not signed else BLUE if value > 0 else ORANGE,
        )
        for a, b, value, signed in zip(source, target, partial, found.signed, strict=False)
    ]
    return _Drawing(
        _WIDTH, height, list(zip(names, labels, *centres.T, sizes[:, 0].round(1), strict=True)), links
    )
