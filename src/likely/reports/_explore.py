"""The page of `likely explore`."""

from collections import Counter
from typing import TYPE_CHECKING, Any

from likely.reports import wording
from likely.reports._cluster import shown_value
from likely.reports._figures import svg
from likely.reports._page import render_page
from likely.reports._scatter import colour_groups, plot_scatter_matrix

if TYPE_CHECKING:
    from likely.mixtures import Exploration

_MOST_COLUMNS, _MOST_WITH_TARGET = 200, 15


def render_exploration(found: "Exploration") -> str:
    """A page of the columns, a scatter matrix, the strongest dependencies and the oddest rows."""
    groups, n_plotted = colour_groups(found.scatter), len(found.scatter.names)
    side = 2.6 + 1.1 * n_plotted
    keys = [column.name for column in found.schema.identifiers[:1]]
    odd = found.table.select(keys).take([odd.row for odd in found.odd_rows]) if found.odd_rows else None
    return render_page(
        "explore.html",
        found=found,
        kinds=column_kinds(found),
        profiles=found.profiles[:_MOST_COLUMNS],
        blank_share=sum(each.n_blank for each in found.profiles) / (len(found.table) * len(found.profiles)),
        n_gapped=sum(each.n_blank > 0 for each in found.profiles),
        with_target=found.with_target[:_MOST_WITH_TARGET],
        matrix=svg(plot_scatter_matrix, found.scatter, groups, size=(side, side * 0.9))
        if n_plotted
        else None,
        groups=groups,
        keys=odd.cells(keys[0]).tolist() if odd and keys else [],
        value=shown_value,
        how_odd=how_odd,
    )


def how_odd(found: "Exploration", cell: Any) -> str:
    """High, low or rare; and for a date, late or early."""
    is_date = any(each.name == cell.column and each.kind == "date" for each in found.profiles)
    return {"high": "late", "low": "early"}.get(cell.how, cell.how) if is_date else cell.how


def column_kinds(found: "Exploration") -> str:
    """Such as "5 numbers, 2 categories, 1 identifier"."""
    counts = Counter(each.kind for each in found.profiles).most_common()
    return ", ".join(
        wording.counted(n, kind, "categories" if kind == "category" else "") for kind, n in counts
    )
