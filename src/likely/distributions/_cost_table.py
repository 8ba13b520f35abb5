"""Costs of each action under each true class."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from likely.distributions._categorical import Categorical, match_labels
from likely.errors import InputError


class CostTable:
    """A row for each true class and a column for each action.

    A cell is a number, or the name of an input column that holds each row's cost. A gain is a negative
    cost: "-price" is that column negated, and "0.2*price" a multiple of it.

    Examples
    --------
    >>> CostTable(["stays", "leaves"], ["call", "ignore"], [[5, 0], [5, "yearly_value"]]).columns
    ['yearly_value']
    """

    def __init__(
        self, classes: Sequence[Any], actions: Sequence[Any], cells: Sequence[Sequence[Any]]
    ) -> None:
        self.classes, self.actions = list(classes), list(actions)
        if not self.actions or [len(row) for row in cells] != [len(self.actions)] * len(self.classes):
            raise InputError(
                f"The cost table needs a row for each of its {len(self.classes)} classes "
                f"and a column for each of its {len(self.actions)} actions."
            )
        if match_labels(self.classes, self.classes) != list(range(len(self.classes))):
            raise InputError("The cost table has two rows for one class. Keep one of them.")
        self._terms = [[_parse_cell(cell) for cell in row] for row in cells]

    @classmethod
    def of(cls, table: Any, classes: np.ndarray, actions: Sequence[Any] | None) -> "CostTable":
        """From a {class: {action: cost}} mapping, a data frame, or rows in the order of `classes`.

        A data frame's classes are its index, or else its first column.
        """
        if isinstance(table, CostTable):
            return table
        if isinstance(table, Mapping):
            actions = list(dict.fromkeys(action for row in table.values() for action in row))
            return cls(
                list(table), actions, [[row.get(action) for action in actions] for row in table.values()]
            )
        if hasattr(table, "columns"):
            names, labels = list(table.columns), list(getattr(table, "index", ()))
            cells = [list(row) for row in zip(*(table[name] for name in names), strict=True)]
            first = [row[0] for row in cells]
            unlabelled = labels in ([], list(range(len(cells))))
            if unlabelled and len(names) > 2 and min(match_labels(classes.tolist(), first)) >= 0:
                return cls(first, names[1:], [row[1:] for row in cells])
            return cls(labels or classes.tolist(), names, cells)
        cells = [list(row) for row in table]
        if actions is None:
            actions = classes.tolist() if len(cells[0]) == len(classes) else list(range(len(cells[0])))
        return cls(classes.tolist(), actions, cells)

    @property
    def columns(self) -> list[str]:
        """The input columns that cells name."""
        return list(dict.fromkeys(name for row in self._terms for _, name in row if name is not None))

    def expected(self, dist: Categorical, inputs: Any = None) -> np.ndarray:
        """The expected cost of each action for each row, (n, actions). `inputs[name]` gives a named column."""
        rows = match_labels(dist.classes.tolist(), self.classes)
        if min(rows) < 0:
            raise InputError(
                f"The cost table has no row for the class {dist.classes.tolist()[rows.index(-1)]!r}. "
                f"Give it a row for each of: {', '.join(map(str, dist.classes))}."
            )
        total = np.zeros((len(dist), len(self.actions)))
        for column in [None, *self.columns]:
            factors = np.array(
                [[factor * (name == column) for factor, name in self._terms[row]] for row in rows]
            )
            amounts = 1 if column is None else _amounts(inputs, column, len(dist))[:, None]
            total += (dist.proba @ factors) * amounts
        return total


def _parse_cell(cell: Any) -> tuple[float, str | None]:
    """A cell as (factor, column), the column being None for a plain number."""
    text = "" if cell is None else str(int(cell) if isinstance(cell, bool | np.bool_) else cell).strip()
    number = _number(text)
    if not text or (number is not None and not math.isfinite(number)):
        raise InputError(
            "The cost table has a blank or infinite cell. Give each a number or a column's name."
        )
    if number is not None:
        return number, None
    factor, _, name = text.partition("*")
    if name and (multiple := _number(factor)) is not None:
        return multiple, name.strip()
    return (-1.0, text[1:].strip()) if text.startswith("-") else (1.0, text)


def _number(text: str) -> float | None:
    try:
        return float(text)
    except ValueError:
        return None


def _amounts(inputs: Any, column: str, n_rows: int) -> np.ndarray:
    if inputs is None or column not in getattr(inputs, "column_names", getattr(inputs, "columns", inputs)):
        raise InputError(f"The cost table names the column {column!r}. Pass a table that has it as `inputs`.")
    amounts = np.asarray(inputs[column], float)
    if amounts.shape != (n_rows,):
        raise InputError(
            f"The column {column!r} has {amounts.size} values, but there are {n_rows} predictions."
        )
    if not np.isfinite(amounts).all():
        row = np.flatnonzero(~np.isfinite(amounts))[0] + 1
        raise InputError(
            f"The cost table needs the column {column!r}, which is blank in row {row}. Fill it in."
        )
    return amounts
