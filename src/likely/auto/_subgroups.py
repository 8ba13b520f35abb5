"""The groups of rows that `evaluate --by` scores one by one."""

import numpy as np

from likely.tables import Table, infer_schema

_MOST_GROUPS, _MOST_NUMBERS, _N_RANGES = 30, 12, 5
_BLANK, _OTHERS = "(blank)", "(others)"


class Subgroups:
    """A column's values, ranges of them if they are many numbers or dates, or the commonest if they are many names.

    They are settled from the table given here, and then hold for any later part of it.
    """

    def __init__(self, table: Table, column: str) -> None:
        self.column = table.find(column, "column to group by")
        self._schema = infer_schema(table.select([self.column]))
        self._kind = self._schema.columns[0].kind
        values = self._values(table)
        known = values[values == values]
        distinct, counts = np.unique(known, return_counts=True)
        self._cuts = self._common = None
        if self._kind in ("number", "date") and len(distinct) > _MOST_NUMBERS:
            levels = np.arange(1, _N_RANGES) / _N_RANGES
            self._cuts = np.setdiff1d(np.quantile(known, levels, method="higher"), distinct[:1])
        elif len(distinct) > _MOST_GROUPS:
            self._common = distinct[np.argsort(-counts, kind="stable")[:_MOST_GROUPS]]

    def __call__(self, table: Table) -> dict[str, np.ndarray]:
        """Each group's name and its rows."""
        values = self._values(table)
        is_known = values == values
        rows, known = np.flatnonzero(is_known), values[is_known]
        if self._cuts is not None:
            cuts = [self._shown(cut) for cut in self._cuts] or [""]
            names = [f"under {cuts[0]}", *map("{} to under {}".format, cuts, cuts[1:]), f"{cuts[-1]} or more"]
            places = np.searchsorted(self._cuts, known, side="right")
            groups = {name: rows[places == k] for k, name in enumerate(names)}
        else:
            named = np.unique(known) if self._common is None else np.sort(self._common)
            groups = {self._shown(value): rows[known == value] for value in named}
            groups[_OTHERS] = rows[~np.isin(known, named)]
        groups[_BLANK] = np.flatnonzero(~is_known)
        return {name: members for name, members in groups.items() if len(members)}

    def _values(self, table: Table) -> np.ndarray:
        """Numbers, or one spelling of each name; NaN for blanks."""
        if self._kind in ("number", "date"):
            return table.times(self.column)
        codes = table.codes(self.column)
        used, first = np.unique(codes, return_index=True)
        spellings = np.full(codes.max() + 2, np.nan, object)
        spellings[used] = [str(cell).strip() for cell in table.cells(self.column)[first]]
        spellings[-1] = np.nan
        return spellings[codes]

    def _shown(self, value: object) -> str:
        if not isinstance(value, float):
            return str(value)
        if self._kind == "date":
            return str(np.datetime64(int(value), "s")).removesuffix("T00:00:00")
        return f"{value:.10g}"
