"""A messy table made ready for a mixture whose groups should mean something to a reader."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from likely.errors import InputError
from likely.factors import TableRows
from likely.tables import Column, Features, Scaling, Schema, Table

DAY = 86_400  # seconds; a date's feature counts days
_MOST_LEVELS = 50
_FEW_VALUES, _ROWS_FOR_A_VALUE = 7, 8


class Preparation(NamedTuple):
    """Turns features into a mixture's input.

    A Gaussian mixture would spend components on a long tail, and on each step of a short scale. So heavily
    skewed numbers go on a logarithmic scale, and numbers with few values count as categories.
    """

    numbers: np.ndarray  # positions among the features
    scaling: Scaling
    categories: np.ndarray
    values: list[np.ndarray]  # of each category, sorted: those that keep a level of their own

    @classmethod
    def fit(cls, features: Features) -> "Preparation":
        numbers, values = [], {}
        for j, column in enumerate(features.values.T):
            if features.parts[j] not in ("", "time"):  # a date counts once, as a time
                continue
            distinct, counts = np.unique(column[~np.isnan(column)], return_counts=True)
            is_coarse = len(distinct) <= _FEW_VALUES and counts.sum() >= _ROWS_FOR_A_VALUE * len(distinct)
            if features.levels[j] or is_coarse:
                values[j] = np.sort(distinct[np.argsort(-counts, kind="stable")[:_MOST_LEVELS]])
            else:
                numbers.append(j)
        scaling = Scaling.fit(features.values.T[numbers], None, squash=False, normalise_skew=True)
        return cls(np.array(numbers, int), scaling, np.array(list(values), int), list(values.values()))

    @property
    def positions(self) -> np.ndarray:
        """The feature behind each column of the result."""
        return np.r_[self.numbers, self.categories]

    @property
    def categorical(self) -> list[int]:
        return list(range(len(self.numbers), len(self.positions)))

    def __call__(self, features: Features) -> np.ndarray:
        """Numbers, then level codes. Rare levels share one; a number between steps takes the nearest."""
        block = features.values.T[self.positions]
        blank, d = np.isnan(block), len(self.numbers)
        block[:d] = self.scaling(block[:d])
        for column, j, values in zip(block[d:], self.categories, self.values, strict=True):
            nearest = np.searchsorted(values[1:] / 2 + values[:-1] / 2, column)
            is_rare = bool(features.levels[j]) & (values[nearest] != column)
            # One value and blanks are a ticked box, where a blank is an answer.
            column[:] = np.isnan(column) if len(values) == 1 else np.where(is_rare, len(values), nearest)
        blank[d:][[len(values) == 1 for values in self.values]] = False
        block[blank] = np.nan
        return block.T


def read_usable(source: Any, drop: Iterable[str], job: str, seed: int) -> tuple[TableRows, Schema]:
    """The table and its schema, if it has two rows and a column that says something."""
    rows = TableRows.load(source, seed)
    if rows.n_rows < 2:
        raise InputError(f"There is nothing to {job} in fewer than two rows. Give a table with more.")
    schema = rows.schema(drop)
    if not schema.used:
        raise InputError(
            f"No column is left to {job}: each is dropped, constant or an identifier. Keep one that varies."
        )
    return rows, schema


def for_grouping(table: Table, schema: Schema) -> Schema:
    """The schema with free text set aside, and categories whose commonest values cover few of the rows."""

    def reason(column: Column) -> str:
        if len(column.levels) > _MOST_LEVELS:
            counts = np.sort(np.bincount(table.codes(column.name) + 1)[1:])
            return "it has too many values" if counts[-_MOST_LEVELS:].sum() < counts.sum() / 2 else ""
        return "it is free text" if column.kind == "text" else ""

    columns = [
        Column(column.name, "constant", why) if (why := reason(column)) else column
        for column in schema.columns
    ]
    return schema if columns == schema.columns else Schema(columns, schema.notices, schema.named)


def written(features: Features, position: int, value: float) -> Any:
    """A feature's value as a reader knows it: a level's name, a date or a number."""
    if features.levels[position]:
        return features.levels[position][int(value)]
    if features.parts[position] == "time":
        return str(np.datetime64(round(value * DAY), "s")).replace("T", " ").removesuffix(" 00:00:00")
    return float(value)
