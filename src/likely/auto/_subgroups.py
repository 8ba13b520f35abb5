"""The groups of rows that `evaluate --by` scores one by one."""

from itertools import pairwise

import numpy as np

from likely.tables import Table, infer_schema

_MOST_GROUPS, _MOST_NUMBERS, _N_RANGES = 30, 12, 5
_BLANK, _OTHERS = "(blank)", "(others)"
_DAY = 86_400


class Subgroups:
    """A column's values, ranges of them if they are many numbers or dates, or the commonest if they are many names.

    They are settled from the table given here, and then hold for any later part of it. `names` lists them in order.
    """

    def __init__(self, table: Table, column: str) -> None:
        self.column = table.find(column, "column to group by")
        self._schema = infer_schema(table.select([self.column]))
        self._kind = self._schema.columns[0].kind
        values = self._values(table)
        known = values[values == values]
        distinct, counts = np.unique(known, return_counts=True)
        self._cuts: np.ndarray | None = None
        if self._kind in ("number", "date") and len(distinct) > _MOST_NUMBERS:
            quantiles = np.quantile(known, np.arange(1, _N_RANGES) / _N_RANGES, method="higher")
            # A pile at the lowest value, such as 0, is a group of its own.
            self._cuts = np.unique(np.maximum(quantiles, distinct[1]))
            names = self._range_names([self._shown(cut) for cut in self._cuts])
        else:
            common = np.sort(distinct[np.argsort(-counts, kind="stable")[:_MOST_GROUPS]]).tolist()
            names = [self._shown(value) for value in common]
            # Another chunk may spell a name in other capitals.
            self._places = {_folded(value): k for k, value in enumerate(common)}
            self._places |= {value: k for k, value in enumerate(common)}
        self.names = [*names, _OTHERS, _BLANK]

    def __call__(self, table: Table) -> dict[str, np.ndarray]:
        """Each group's name and its rows."""
        values, others = self._values(table), len(self.names) - 2
        is_known, places = values == values, np.full(len(table), others + 1)
        if self._cuts is not None:
            places[is_known] = np.searchsorted(self._cuts, values[is_known], side="right")
        else:
            places[is_known] = [
                self._places.get(value, self._places.get(_folded(value), others))
                for value in values[is_known].tolist()
            ]
        names = np.array(self.names, object)[places]
        return {name: np.flatnonzero(names == name) for name in dict.fromkeys(names.tolist())}

    def _values(self, table: Table) -> np.ndarray:
        """Numbers, days, or one spelling of each name; NaN for blanks and for what is unreadable."""
        if self._kind in ("number", "date"):
            features = self._schema.read(table.select([self.column]))
            return features.values[:, features.parts.index("time" if self._kind == "date" else "")]
        codes = table.codes(self.column)
        used, first = np.unique(codes, return_index=True)
        spellings = np.full(codes.max() + 2, np.nan, object)
        spellings[used] = [str(cell).strip() for cell in table.cells(self.column)[first]]
        spellings[-1] = np.nan
        return spellings[codes]

    def _range_names(self, cuts: list[str]) -> list[str]:
        below, above = ("before", "or later") if self._kind == "date" else ("under", "or more")
        between = [f"{low} to {below} {high}" for low, high in pairwise(cuts)]
        return [f"{below} {cuts[0]}", *between, f"{cuts[-1]} {above}"]

    def _shown(self, value: object) -> str:
        if not isinstance(value, float):
            return str(value)
        if self._kind == "date":
            return str(np.datetime64(round(value * _DAY), "s")).removesuffix("T00:00:00")
        return f"{value:.12g}"


def _folded(value: object) -> object:
    return value.casefold() if isinstance(value, str) else value
