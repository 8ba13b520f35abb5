"""A first look at any table."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from likely.compute import Rows, map_rows, progress, threads
from likely.errors import InputError, counted
from likely.factors import TableRows
from likely.mixtures._dependence import Binned, Dependence
from likely.mixtures._oddness import FEWEST_ROWS, Judge
from likely.mixtures._prepared import Preparation, for_grouping, read_usable
from likely.mixtures._profile import Profile, profile
from likely.tables import Features, Schema, Table, to_frame

_MOST_ROWS, _MOST_CELLS = 20_000, 4_000_000  # that dependencies are measured on
_MOST_LISTED, _MOST_ODD_ROWS, _MOST_ODD_CELLS = 15, 10, 3
_MOST_PLOTTED_ROWS, _MOST_PLOTTED_COLUMNS = 1500, 5
_FEW_VALUES = 8
_ODD_CELL = 2.5  # nats


class OddCell(NamedTuple):
    column: str
    value: str  # as written
    how: str  # "high", "low" or "rare", for a row like this one


class OddRow(NamedTuple):
    row: int  # from 0, among the rows of `Exploration.table`
    surprise: float  # in nats, beyond that of a usual row
    cells: list[OddCell]  # the most surprising first


class Scatter(NamedTuple):
    """Some rows of the number columns that are most worth plotting."""

    names: list[str]
    values: np.ndarray  # (rows, columns)
    target: np.ndarray | None  # numbers, or codes of `levels`
    levels: list[str]


class Exploration(NamedTuple):
    """What `explore_table` found."""

    rows: TableRows
    schema: Schema
    target: str | None
    profiles: list[Profile]
    dependencies: list[Dependence]
    with_target: list[Dependence]
    surprise: np.ndarray | None  # of every row; None where there are too few to judge
    odd_rows: list[OddRow]
    scatter: Scatter
    n_copies: int  # rows that repeat an earlier one in every column

    @property
    def table(self) -> Table:
        """The rows that were learned from."""
        return self.rows.table

    @property
    def notices(self) -> list[str]:
        """What the user should know."""
        notices = self.rows.notices + self.schema.notices
        if self.n_copies:
            notices.append(
                f"{counted(self.n_copies, 'row repeats', 'rows repeat')} an earlier one in every column."
            )
        notices += [
            f"{found.first} all but fixes {self.target}, or the reverse. Check that it is known beforehand."
            for found in self.with_target[:3]
            if found.strength > 0.95
        ]
        return notices

    def columns(self) -> dict[str, list[Any]]:
        """A line for each column of the table."""
        strength = {found.first: found.strength for found in self.with_target}
        lines = [
            {
                "column": each.name,
                "kind": each.kind,
                "blank": each.n_blank,
                "distinct": each.n_distinct,
                **dict(
                    zip(("min", "q25", "median", "q75", "max"), each.quantiles or [None] * 5, strict=True)
                ),
                "mean": each.mean,
                "commonest": each.common[0][0] if each.common else None,
                "commonest_share": each.common[0][1] if each.common else None,
                **({} if self.target is None else {"strength_with_target": strength.get(each.name)}),
                "note": each.reason,
            }
            for each in self.profiles
        ]
        return {name: [line[name] for line in lines] for name in lines[0]}

    def to_frame(self) -> Any:
        """`columns` as a pandas data frame."""
        return to_frame(self.columns())


def explore_table(
    table: Any,
    target: str | None = None,
    *,
    drop: Iterable[str] = (),
    n_jobs: int | None = None,
    random_state: int = 0,
) -> Exploration:
    """Describe each column of a path or a data frame, and find its strongest dependencies and oddest rows.

    Examples
    --------
    >>> x = np.linspace(-1, 1, 200)
    >>> found = explore_table({"x": x, "square": x**2})
    >>> [(pair.first, pair.second, pair.strength > 0.9) for pair in found.dependencies]
    [('x', 'square', True)]
    """
    with threads(n_jobs):
        rows, schema = read_usable(table, drop, "explore", random_state)
        table = rows.table
        features = schema.read(table)
        place = {name: j for j, name in enumerate(features.sources) if features.parts[j] in ("", "time")}
        target = (
            None if target is None else _checked_target(table.find(target, "target column"), schema, place)
        )
        progress("Describing the columns", 0.1)
        profiles = [profile(table, column, features, place.get(column.name)) for column in schema.columns]
        progress("Measuring dependencies", 0.3)
        order = np.random.default_rng(random_state).permutation(len(table))
        measured = features.take(order[: min(_MOST_ROWS, _MOST_CELLS // max(1, len(place)))])
        dependencies, with_target = _dependencies(measured, place, target)
        related = [found.first for found in with_target] + [
            name for found in dependencies for name in found[:2]
        ]
        scatter = _scatter(features.take(order[:_MOST_PLOTTED_ROWS]), place, profiles, related, target)
        progress("Looking for odd rows", 0.6)
        surprise, odd_rows = _odd_rows(table, schema, features, random_state)
    n_copies = _count_copies(table, features, place)
    return Exploration(
        rows, schema, target, profiles, dependencies, with_target, surprise, odd_rows, scatter, n_copies
    )


def _checked_target(target: str, schema: Schema, place: dict[str, int]) -> str:
    if target not in place:
        reasons = {column.name: column.reason or "it is free text" for column in schema.columns}
        raise InputError(
            f"Column {target!r} cannot be the target, because {reasons.get(target, 'it is dropped')}. "
            "Name another, or none."
        )
    return target


def _dependencies(
    features: Features, place: dict[str, int], target: str | None
) -> tuple[list[Dependence], list[Dependence]]:
    """Among the other columns; and of the target on them, and on whether they are blank."""
    names = [name for name in place if name != target]
    positions = [place[name] for name in names]
    values, is_ordered = features.values[:, positions], features.n_levels[positions] == 0
    among = Binned(values, names, is_ordered).strongest(_MOST_LISTED)
    if target is None:
        return among, []
    gapped = np.flatnonzero(np.isnan(values).any(axis=0))
    with_gaps = Binned(
        np.column_stack([values, np.isnan(values[:, gapped]), features.values[:, place[target]]]),
        [*names, *(f"{names[j]} being blank" for j in gapped), target],
        np.r_[is_ordered, np.zeros(len(gapped), bool), not features.levels[place[target]]],
    )
    return among, with_gaps.with_last()


def _scatter(
    features: Features, place: dict[str, int], profiles: list[Profile], related: list[Any], target: str | None
) -> Scatter:
    n_values = {
        each.name: each.n_distinct for each in profiles if each.kind == "number" and each.n_distinct > 2
    }
    is_measured = n_values.get(target or "", 0) > _FEW_VALUES
    wanted = dict.fromkeys([*[target] * is_measured, *related, *n_values])
    names = [name for name in wanted if name in n_values and (is_measured or name != target)]
    fine = [name for name in names if n_values[name] > _FEW_VALUES]  # the others would show only stripes
    names = (fine if len(fine) > 1 else names)[:_MOST_PLOTTED_COLUMNS]
    values = features.values[:, [place[name] for name in names]]
    if target is None:
        return Scatter(names, values, None, [])
    colours, levels = features.values[:, place[target]], list(features.levels[place[target]])
    if not levels and not is_measured and not features.parts[place[target]]:
        distinct = np.unique(colours[~np.isnan(colours)])
        levels = [f"{value:.10g}" for value in distinct]
        colours = np.where(np.isnan(colours), np.nan, np.searchsorted(distinct, colours))
    return Scatter(names, values, colours, levels)


def _odd_rows(
    table: Table, schema: Schema, features: Features, seed: int
) -> tuple[np.ndarray | None, list[OddRow]]:
    judged = for_grouping(table, schema)
    if len(table) < FEWEST_ROWS or not judged.used:
        return None, []
    features = features if judged is schema else judged.read(table)
    preparation = Preparation.fit(features)
    X = preparation(features)
    judge = Judge(X, preparation.categorical, seed)
    chunks = Rows(np.arange(len(X)), size=max(64, (1 << 17) // X.shape[1]))
    surprise = map_rows(lambda chunk: judge.surprise(chunk[0]).rows, chunks)
    surprise -= np.median(surprise)
    rows = np.argsort(-surprise, kind="stable")[:_MOST_ODD_ROWS]
    names, odd_rows = [features.sources[j] for j in preparation.positions], []
    for row, _, cells, is_high in zip(rows.tolist(), *judge.surprise(rows), strict=True):
        worst = np.argsort(-cells, kind="stable")[:_MOST_ODD_CELLS]
        blamed = [j for j in worst if cells[j] >= min(max(_ODD_CELL, cells.max() / 5), cells.max())]
        own = table.select(names[j] for j in blamed).take([row])
        hows = [
            "rare" if j in judge.encoding.categorical else "high" if is_high[j] else "low" for j in blamed
        ]
        odd = [OddCell(name, str(own.cells(name)[0]), how) for name, how in zip(own.names, hows, strict=True)]
        odd_rows.append(OddRow(row, float(surprise[row]), odd))
    return surprise, odd_rows


def _count_copies(table: Table, features: Features, place: dict[str, int]) -> int:
    """Rows are split into groups one column at a time, and those left alone drop out."""
    rows, groups = np.arange(len(table)), np.zeros(len(table), int)
    for name in table.names:
        column = features.values[:, place[name]] if name in place else table.codes(name)
        codes = np.unique(column[rows], return_inverse=True)[1]
        _, groups, sizes = np.unique(groups * len(rows) + codes, return_inverse=True, return_counts=True)
        rows, groups = rows[sizes[groups] > 1], groups[sizes[groups] > 1]
        if not len(rows):
            break
    return len(rows) - len(np.unique(groups))
