"""Which columns of a table are filled, which of their cells are blank, and how a filled value is written."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from likely.errors import InputError
from likely.tables import MARKERS, Column, Features, Schema, Table, infer_schema, is_array

_MOST_COLUMNS, _MOST_LEVELS, _MOST_DECIMALS = 10_000, 1000, 6
LEFT_OUT = "it was left out"


class Target(NamedTuple):
    """A column whose blanks are filled."""

    name: str
    position: int  # among the columns of the model
    labels: np.ndarray | None  # a category's levels as the caller gave them
    decimals: int  # to which a number is recorded


class Layout(NamedTuple):
    """The schema has every column of the training table, and the model those of its features at `inputs`."""

    schema: Schema
    inputs: list[int]
    targets: list[Target]
    unfilled: dict[str, str]  # why each other column is left as it is

    def names_in(self, table: Table) -> dict[str, str]:
        """What `table` calls each column of the training table that it has."""
        names, in_order = {}, table.names
        for j, column in enumerate(self.schema.columns):
            by_name = table.named and (self.schema.named or column.name in table.columns)
            if found := table.matches(column.name) if by_name else in_order[j : j + 1]:
                names[column.name] = found[0]
        return names

    def blanks(self, table: Table, values: np.ndarray) -> np.ndarray:
        """The cells to fill. One that holds something unreadable, or a new category, is not blank."""
        blank, columns = np.zeros(values.shape, bool), {column.name: column for column in self.schema.columns}
        names = self.names_in(table)
        for target in self.targets:
            missing = np.isnan(values[:, target.position])
            if missing.any():
                name, column = names[target.name], columns[target.name]
                if target.labels is None:
                    parsed = table.conventions.numbers(
                        name, table.columns[name], column.style or ".", column.span
                    )
                    missing &= ~parsed.unreadable
                else:
                    missing &= table.codes(name) < 0
                blank[:, target.position] = missing
        return blank


def is_blank_elsewhere(table: Table, name: str, target: Target) -> bool:
    """Whether the table is a chunk, and another may have a blank here. All must get the same marks."""
    if (whole := table.columns[name].whole) is None:
        return False
    if whole.values is not None:
        return bool(whole.empty().any())
    # A digest lists every marker, but not always a dash or "none", which are blank only among numbers.
    return target.labels is None or not MARKERS.isdisjoint(whole.words.distinct)


def lay_out(table: Table, drop: Sequence[str], categorical: Sequence[str]) -> tuple[Layout, Features]:
    if len(table.names) > _MOST_COLUMNS:
        raise InputError(
            f"The table has {len(table.names):,} columns, and the limit is {_MOST_COLUMNS:,}. Split it."
        )
    inferred = infer_schema(table, exclude=drop, as_is=is_array(table))
    found = {column.name: column for column in inferred.columns}
    coded = {table.find(name) for name in categorical}
    columns = [_settled(found.get(name), name, table, name in coded) for name in table.names]
    schema = Schema(columns, inferred.notices, table.named)
    features = schema.read(table)
    # Of a date, the time itself tells most, and its month or hour would count as a straight line.
    inputs = [j for j, part in enumerate(features.parts) if part in ("", "time")]
    targets = [
        _target(table, features, j, position) for position, j in enumerate(inputs) if not features.parts[j]
    ]
    reasons = {"date": "it holds dates", "text": "it holds free text"}
    unfilled = {
        c.name: reasons.get(c.kind, c.reason) for c in columns if c.kind not in ("number", "category")
    }
    return Layout(schema, inputs, targets, unfilled), features


def _settled(column: Column | None, name: str, table: Table, is_code: bool) -> Column:
    """The inferred column, except where filling it calls for another kind."""
    cells = table.columns[name]
    if column is None:
        return Column(name, "constant", LEFT_OUT)
    if cells.empty().all():
        return Column(name, "constant", "it is blank in every row")
    if is_code or (column.kind == "constant" and not (cells.is_number or cells.is_time)):
        codes = table.codes(name)
        levels = sorted(cells.word(row) for row in np.unique(codes, return_index=True)[1] if codes[row] >= 0)
        column = (
            Column(name, "category", has_blanks=bool(codes.min() < 0), levels=levels) if levels else column
        )
    elif column.kind == "constant" and cells.is_number:
        column = Column(name, "number")  # so that a blank in a later table gets the one value
    elif len(column.levels) == 1:
        return Column(name, "constant", "it has only one value, so a blank may well mean the opposite")
    if len(column.levels) > _MOST_LEVELS:
        return Column(name, "identifier", f"it has over {_MOST_LEVELS:,} different values")
    return column


def _target(table: Table, features: Features, j: int, position: int) -> Target:
    name, values = features.sources[j], features.values[:, j]
    rows = np.flatnonzero(~np.isnan(values))
    if not features.n_levels[j]:
        return Target(name, position, None, _decimals(values[rows]))
    labels, given = np.array(features.levels[j], object), table.columns[name].given
    if given is not None:
        codes, first = np.unique(values[rows].astype(int), return_index=True)
        for code, value in zip(codes, given[rows[first]].tolist(), strict=True):
            labels[code] = labels[code] if isinstance(value, str) else value
    return Target(name, position, labels, 0)


def _decimals(known: np.ndarray) -> int:
    """The fewest decimals that write all but a stray few of the values, or else six digits of their spread."""
    distinct = np.unique(known)
    spread = np.subtract(*np.quantile(distinct, [0.75, 0.25])) or abs(distinct[0])
    for decimals in range(_MOST_DECIMALS + 1):
        errors = np.abs(distinct.round(decimals) - distinct)
        if np.count_nonzero(errors > 1e-7 * spread) <= len(distinct) // 15:
            return decimals
    return max(_MOST_DECIMALS, _MOST_DECIMALS - int(np.log10(spread)))


def written_like(numbers: np.ndarray, decimals: int, table: Table, name: str) -> list[Any]:
    """Numbers as text, with the decimal mark and the unit that the column has in this table."""
    cells = table.columns[name].evidence
    parsed = table.conventions.numbers(name, table.columns[name], ".")
    is_plain = cells.is_number and not cells.is_blank()
    mark = parsed.style or cells.mark or (None if is_plain else table.conventions.shown_mark) or "."
    form = "{}{}"  # the sign, and the digits
    for unit in parsed.units:
        example = next((word for word in cells.words.distinct if unit in word), unit)
        gap = " " if f"{unit} " in example or f" {unit}" in example else ""
        if not re.match(rf"\D*{re.escape(unit)}", example):
            form = f"{{}}{{}}{gap}{unit}"
        else:
            form = f"{{}}{unit}{{}}" if len(unit + gap) == 1 else f"{unit}{gap}{{}}{{}}"
    texts = (f"{x:z.{decimals}f}".replace(".", mark) for x in numbers.tolist())
    return [form.format(*text.rpartition("-")[1:]) for text in texts]
