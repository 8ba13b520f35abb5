"""What the user should know about the cells that were, or were not, filled."""

from collections import defaultdict

import numpy as np

from likely.completion.imputer._columns import LEFT_OUT, Layout
from likely.errors import counted, listed
from likely.tables import Table, quoted


class Census:
    """Counts a table's blanks, chunk after chunk."""

    def __init__(self, layout: Layout) -> None:
        self.n_blanks = {target.name: 0 for target in layout.targets}
        self._layout, self._n_rows, self._n_kept = layout, 0, 0
        self._left_blank: set[str] = set()

    def add(self, table: Table, values: np.ndarray, blank: np.ndarray) -> None:
        self._n_rows += len(table)
        n_blank, n_missing = blank.sum(axis=0).tolist(), np.isnan(values).sum(axis=0).tolist()
        for target in self._layout.targets:
            self.n_blanks[target.name] += n_blank[target.position]
            self._n_kept += n_missing[target.position] - n_blank[target.position]
        names = self._layout.names_in(table)
        for name, reason in self._layout.unfilled.items():
            if name in names and reason != LEFT_OUT and table.codes(names[name]).min(initial=0) < 0:
                self._left_blank.add(name)

    def unfilled_notices(self) -> list[str]:
        """Columns with blanks that stay, other than by the user's wish."""
        names = defaultdict(list)
        for name, reason in self._layout.unfilled.items():
            if name in self._left_blank:
                names[reason].append(name)
        return [
            f"The blanks of {listed(map(quoted, some))} stay blank, because {why}."
            for why, some in names.items()
        ]

    def sparse_notices(self) -> list[str]:
        names = [name for name, count in self.n_blanks.items() if 2 * count > self._n_rows]
        advice = "If a blank there means that it does not apply, leave the column as it is with --drop."
        return [f"Most cells of {listed(map(quoted, names))} were blank. {advice}"] if names else []

    def kept_notices(self) -> list[str]:
        cells = counted(self._n_kept, "cell is", "cells are")
        return [f"{cells} not blank but of no use to the model, and kept as written."] if self._n_kept else []
