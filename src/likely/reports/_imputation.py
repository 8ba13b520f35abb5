"""The page of `likely impute`."""

import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from likely.reports import wording
from likely.reports._page import render_page

if TYPE_CHECKING:
    from likely.completion import Imputer
    from likely.tables import Table

_MOST_COLUMNS, _MOST_EXAMPLES, _FIRST_ROWS = 100, 15, 2000


class _Line(NamedTuple):
    """One filled column, ready to print."""

    name: str
    n_blanks: int
    error: str
    baseline: str
    gain: float


def _lines(model: "Imputer") -> list[_Line]:
    """The columns that had blanks in training, the emptiest first."""
    lines, categories = [], {target.name for target in model.layout_.targets if target.labels is not None}
    for name, skill in model.held_out_.items():
        is_share = name in categories and math.isfinite(skill.error)
        error, baseline = (f"{wording.percent(x)} wrong" if is_share else wording.number(x) for x in skill)
        if model.n_blanks_[name]:
            lines.append(_Line(name, model.n_blanks_[name], error, baseline, skill.gain))
    return sorted(lines, key=lambda line: -line.n_blanks)


def render_imputation(model: "Imputer", table: "Table", n_rows: int) -> str:
    """A page with how well each column is filled, and some filled cells. `table` is the rows learned from."""
    lines = _lines(model)
    return render_page(
        "imputation.html",
        model=model,
        table=table,
        n_rows=n_rows,
        lines=lines[:_MOST_COLUMNS],
        n_columns=len(lines),
        n_filled=sum(line.n_blanks for line in lines),
        weak=[line.name for line in lines if line.gain < 0.05],
        examples=_examples(model, table),
    )


def _examples(model: "Imputer", table: "Table") -> list[tuple[int, str, str, str]]:
    """The first filled cell of some columns: its row, column, value and how sure that is."""
    from likely.distributions import Categorical

    found = []
    for name, (rows, dist) in list(model.predict_cells(table.take(slice(_FIRST_ROWS))).items())[
        :_MOST_EXAMPLES
    ]:
        first = dist[0]
        if isinstance(first, Categorical) and not first.ordered:
            value, doubt = str(first.mode()[0]), f"{wording.percent(first.proba.max())} likely"
        else:
            value, doubt = (
                wording.number(first.mean()[0]),
                " to ".join(map(wording.number, np.ravel(first.interval()))),
            )
        found.append((int(table.positions[rows[0]]) + 1, name, value, doubt))
    return found
