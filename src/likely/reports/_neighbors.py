"""The page of `likely neighbors`."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from likely.reports import wording
from likely.reports._page import render_page

if TYPE_CHECKING:
    from likely.neighbors import Matches
    from likely.tables import Table

_MOST_EXAMPLES, _MOST_NEIGHBORS, _MOST_COLUMNS = 8, 5, 16
_N_BINS = 10


class _Line(NamedTuple):
    row: int  # from 1
    distance: float | None  # None for the query itself
    cells: list[str]


def render_neighbors(matches: "Matches") -> str:
    """A page of how near the rows are, with the best and the worst matches cell by cell."""
    nearest, schema = matches.distances[:, 0], matches.schema
    names = [column.name for column in (*schema.identifiers[:2], *schema.used)][:_MOST_COLUMNS]
    by_distance = np.argsort(nearest, kind="stable")
    closest = by_distance
    if matches.queries is None:  # of two rows that are each other's nearest, one is enough
        partner, own = matches.rows[:, 0], np.arange(len(nearest))
        closest = by_distance[((partner[partner] != own) | (own < partner))[by_distance]]
    closest = closest[:_MOST_EXAMPLES]
    farthest = [row for row in by_distance[::-1][:_MOST_EXAMPLES] if row not in closest]
    return render_page(
        "neighbors.html",
        matches=matches,
        names=names,
        typical=float(np.median(nearest)),
        n_identical=int(np.sum(nearest == 0)),
        histogram=_histogram(nearest),
        closest=[_example(matches, row, names) for row in closest],
        farthest=[_example(matches, row, names) for row in farthest],
    )


def _example(matches: "Matches", query: int, names: list[str]) -> list[_Line]:
    rows = matches.rows[query, :_MOST_NEIGHBORS]
    found = zip(rows + 1, matches.distances[query], _cells(matches.table, rows, names), strict=False)
    return [_Line(query + 1, None, _cells(matches.query_table, [query], names)[0]), *map(_Line._make, found)]


def _cells(table: "Table", rows: Any, names: list[str]) -> list[list[str]]:
    """The cells as they were written. A table of queries may lack the identifiers."""
    part = table.take(rows)
    columns = [part.cells(name) if part.matches(name) else [""] * len(part) for name in names]
    return [["" if cell is None else str(cell) for cell in line] for line in zip(*columns, strict=True)]


def _histogram(distances: np.ndarray) -> list[tuple[str, float]]:
    """Shares of rows by distance; empty where all are equally near."""
    if np.ptp(distances) <= 1e-6 * distances.max():
        return []
    counts, edges = np.histogram(distances, _N_BINS)
    spans = zip(edges[:-1], edges[1:], counts / len(distances), strict=True)
    return [(f"{wording.number(low)} to {wording.number(high)}", share) for low, high, share in spans]
