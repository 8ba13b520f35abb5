"""What the user should know about the cells that were, or were not, filled."""

from collections import defaultdict

import numpy as np

from likely.completion.imputer._columns import LEFT_OUT, Layout
from likely.errors import counted
from likely.tables import Table

_MOST_NAMED = 5


def _listed(names: list[str]) -> str:
    more = f" and {len(names) - _MOST_NAMED:,} more" if len(names) > _MOST_NAMED else ""
    return ", ".join(repr(name[:60]) for name in names[:_MOST_NAMED]) + more


def unfilled_notices(layout: Layout, table: Table) -> list[str]:
    """Columns with blanks that stay, other than by the user's wish."""
    names = defaultdict(list)
    for name, reason in layout.unfilled.items():
        own = layout.name_in(table, name)
        if own is not None and reason != LEFT_OUT and table.codes(own).min(initial=0) < 0:
            names[reason].append(name)
    return [f"The blanks of {_listed(some)} stay blank, because {reason}." for reason, some in names.items()]


def sparse_notices(n_blanks: dict[str, int], n_rows: int) -> list[str]:
    names = [name for name, count in n_blanks.items() if 2 * count > n_rows]
    advice = "If a blank there means that it does not apply, leave the column as it is with --drop."
    return [f"Most cells of {_listed(names)} were blank. {advice}"] if names else []


def kept_notices(layout: Layout, values: np.ndarray, blank: np.ndarray) -> list[str]:
    positions = [target.position for target in layout.targets]
    n_kept = int(np.count_nonzero((np.isnan(values) & ~blank)[:, positions]))
    cells = counted(n_kept, "cell is", "cells are")
    return [f"{cells} not blank but of no use to the model, and kept as written."] if n_kept else []
