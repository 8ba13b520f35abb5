"""From the user's table and options to rows, targets and folds."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from likely.auto._all_rows import AllRows
from likely.auto._roles import Roles, row_groups, row_times, row_weights
from likely.auto._targets import NUMBER_TASKS, Target, choose_task, make_target
from likely.distributions import check_weights
from likely.errors import InputError, counted, listed
from likely.selection import Fold, copy_groups, make_folds, merge_groups
from likely.tables import (
    Features,
    Schema,
    Table,
    TableStream,
    count_labels,
    infer_schema,
    is_array,
    read_labels,
)

_FEW_GROUPS, _FEW_VALUES = 10, 10
_MOST_UNLABELLED = 10_000


@dataclass(eq=False)
class Dataset:
    """The rows to learn from."""

    task: str
    schema: Schema
    features: Features
    targets: list[Target]
    weight: np.ndarray | None
    groups: np.ndarray | None  # the user's, and copies of a row
    times: np.ndarray | None
    rows: np.ndarray  # their places in the table that was read
    source: str | None
    n_blank: int
    roles: Roles
    left_out: dict[str, str]
    dropped_keys: list[str]  # no inputs, but they still say which prediction is whose
    unlabelled: Features | None = None  # some of the rows with a blank target
    findings: list[str] = field(default_factory=list)
    # Where these rows are a sample: their one fold, the stream of all training rows, and all rows with a target.
    fold: Fold | None = None
    all_rows: AllRows | None = None
    n_all: int | None = None

    def take(self, rows: np.ndarray) -> "Dataset":
        weight, groups, times = (
            None if a is None else a[rows] for a in (self.weight, self.groups, self.times)
        )
        targets = [replace(target, y=target.y[rows], values=target.values[rows]) for target in self.targets]
        features = self.features.take(rows)
        return replace(self, features=features, targets=targets, weight=weight, groups=groups, times=times)


def order_of(given: Any, task: str | None, declared: list[Any]) -> Any:
    """The order that was given, else the one that a single target declares by its type, if the task allows."""
    return declared[0] if given is None and len(declared) == 1 and task in (None, "ordinal") else given


def as_list(items: Any) -> list[Any]:
    """None, one item, or any collection of them, such as a pandas index, as a plain list."""
    if items is None or np.isscalar(items):
        return [] if items is None else [items]
    return items.tolist() if hasattr(items, "tolist") else list(items)


def read_targets(
    table: Table, names: Sequence[str], task: str | None
) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """The target columns by name, and the mask of rows in which any is blank."""
    columns, blank = {}, np.zeros(len(table), bool)
    for name in dict.fromkeys(table.find(name, "target column") for name in names):
        if task in NUMBER_TASKS:
            columns[name] = table.numbers(name)
            blank |= np.isnan(columns[name])
        else:
            columns[name], blank_here = read_labels(table, name)
            blank |= blank_here
    return columns, blank


def prepare(
    table: Table,
    columns: dict[str, np.ndarray],
    blank: np.ndarray,
    *,
    task: str | None,
    order: Sequence[Any] | None,
    roles: Roles,
    weight: np.ndarray | None = None,
    targets_in_table: bool = True,
    whole: TableStream | None = None,
) -> Dataset:
    """`columns` holds the targets, and `blank` marks the rows that lack one. `table` may be a sample of `whole`."""
    left_out = _left_out(table, roles, list(columns) if targets_in_table else [])
    if roles.weight is not None:
        own: Any = check_weights(row_weights(table, roles.weight, blank), len(table))
        weight = own if weight is None else own * weight
    rows = np.flatnonzero(~blank if weight is None else ~blank & (weight > 0))
    if len(rows) < 2:
        raise InputError(
            f"Only {len(rows)} sample{'s have' if len(rows) != 1 else ' has'} a value of {', '.join(columns)} to learn "
            "from, and at least 2 rows are needed. Fill in the target, or choose another."
        )
    columns = {name: values[rows] for name, values in columns.items()}
    labels = {} if whole is None else {name: count_labels(whole, name) for name in columns}
    if task is None and whole is not None:
        task = choose_task(
            {name: np.append(columns[name], each.values) for name, each in labels.items()}, task, order
        )
    task = choose_task(columns, task, order)
    places = table.positions[rows]
    targets = [
        make_target(name, values, task, order, places, labels.get(name)) for name, values in columns.items()
    ]
    n_blank = int(blank.sum()) if whole is None else max(each.n_blank for each in labels.values())
    times = None if roles.time is None else row_times(table, roles.time, blank)[rows]
    groups = None if roles.group is None else row_groups(table, roles.group)[rows]
    kept = table if len(rows) == len(table) else table.take(rows)
    schema = infer_schema(
        whole or kept, exclude=[*left_out, *(columns if targets_in_table else ())], as_is=is_array(table)
    )
    weight = None if weight is None else _as_evidence(weight[rows])
    keys = [name for name in left_out if _is_key(kept, name)]
    data = Dataset(
        task,
        schema,
        schema.read(kept),
        targets,
        weight,
        groups,
        times,
        rows,
        table.source,
        n_blank,
        roles,
        left_out,
        keys,
    )
    data.findings = _findings(data) + _wild_findings(targets, places)
    # The families that learn from such rows take no weights, and would carry later rows into earlier folds.
    if blank.any() and task not in NUMBER_TASKS and weight is None and times is None:
        unlabelled = np.sort(np.random.default_rng(0).permutation(np.flatnonzero(blank))[:_MOST_UNLABELLED])
        with suppress(InputError):  # a fault in rows that need not be used is no reason to refuse the table
            data.unlabelled = schema.read(table.take(unlabelled))
    if times is None:
        _keep_copies_together(data)
    return data


def _left_out(table: Table, roles: Roles, targets: list[str]) -> dict[str, str]:
    """Why each column with a role is no input. The time column stays one: it may carry a trend or a season."""
    named = [(name, "column to drop", "dropped as asked") for name in as_list(roles.drop)]
    named += [
        (roles.group, "group column", "it names the groups"),
        (roles.weight, "weight column", "it holds the weights"),
    ]
    left_out = {table.find(name, role): reason for name, role, reason in named if name is not None}
    time = [] if roles.time is None else [table.find(roles.time, "time column")]
    for name in set(targets).intersection([*left_out, *time]):
        raise InputError(
            f"{name!r} is the target, so it cannot also be dropped or be the group, time or weight."
        )
    return left_out


def _as_evidence(weight: np.ndarray) -> np.ndarray:
    """Small whole numbers count copies. Others, such as survey factors, say how much a row matters, and no more."""
    return weight if weight.mean() <= 10 and np.all(weight % 1 == 0) else weight / weight.mean()


def _is_key(table: Table, name: str) -> bool:
    try:
        return bool(infer_schema(table.select([name])).identifiers)
    except InputError:  # it may have been dropped because it cannot be read
        return False


def _keep_copies_together(data: Dataset) -> None:
    texts = [np.unique(strings, return_inverse=True)[1] for strings in data.features.texts.values()]
    inputs = np.column_stack([data.features.values, *texts]) if texts else data.features.values
    copies = copy_groups(inputs, np.column_stack([target.y for target in data.targets]))
    if copies is not None:
        n_copies = len(copies) - len(np.unique(copies))
        data.findings.append(
            f"{counted(n_copies, 'row is a copy', 'rows are copies')} of another. Copies were held out together, "
            "so they do not flatter the score."
        )
        data.groups = merge_groups(data.groups, copies)


def _findings(data: Dataset) -> list[str]:
    findings, roles = list(data.schema.notices), data.roles
    if not data.schema.used:
        findings.append("No column is left to predict from, so every row gets the base rate.")
    if roles.group is not None and (n_groups := len(np.unique(np.asarray(data.groups)))) < _FEW_GROUPS:
        findings.append(
            f"{roles.group!r} has only {counted(n_groups, 'group')}, too few to show how groups differ. "
            "For a new group, the scores and the stated chances are rough."
        )
    for target in data.targets:
        if np.all(target.y == target.y[0]) and (target.sizes is None or np.count_nonzero(target.sizes) == 1):
            findings.append(
                f"{target.name!r} is {target.values.tolist()[0]!r} in every row, so that is always predicted."
            )
        elif target.classes is not None and (sizes := target.sizes) is not None:
            rare = [
                f"{target.classes[k]!s:.40} ({counted(sizes[k], 'row')})" for k in np.flatnonzero(sizes < 5)
            ]
            if rare:
                findings.append(
                    f"Too rare to learn or to score well, as a class of {target.name!r}: {listed(rare, 8)}."
                )
        elif len(values := np.unique(target.y)) <= _FEW_VALUES and values[0] > 0 and not any(values % 1):
            findings.append(
                f"{target.name!r} takes only {len(values)} whole values, and was predicted as a number. If they name "
                "kinds, use --task class; if ranks, --task ordinal."
            )
    return findings


def _wild_findings(targets: list[Target], rows: np.ndarray) -> list[str]:
    findings = []
    for target in targets:
        if target.classes is None and len(wild := np.flatnonzero(target.y != target.values)):
            cases = ", ".join(f"{target.values[i]:g} in row {rows[i] + 1}" for i in wild)
            findings.append(
                f"{target.name!r} is {cases}, far beyond its other values ({target.y.min():g} to "
                f"{target.y.max():g}). The model takes these for the nearest of those, so it does not expect such "
                "values; the scores count them as written. Correct them if they are mistakes."
            )
    return findings


def shared_folds(data: Dataset, n_folds: int, seed: int) -> list[Fold]:
    """The folds that every family and every target uses."""
    classes = data.targets[0].y if data.task in ("class", "ordinal") else None
    return make_folds(len(data.features), n_folds, classes, data.groups, data.times, seed)


def describe_folds(data: Dataset, n_folds: int) -> str:
    ways, group, time = [counted(n_folds, "fold")], data.roles.group, data.roles.time
    if data.fold is not None:
        ways = [f"a set of {len(data.fold.test):,}" + f", the latest in {time}" * (time is not None)]
    elif time is not None:
        ways.append(f"each later in {time} than the rows it was fitted on")
    elif data.task in ("class", "ordinal"):
        ways.append("stratified by class")
    if group is not None:
        ways.append(f"each {group} kept together")
    return ", ".join(ways)
