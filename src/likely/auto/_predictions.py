"""Predictions as the columns of a table."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from likely.auto._dataset import count
from likely.distributions import Categorical, CostTable, Decision, Distribution, decide
from likely.errors import InputError
from likely.tables import Features, Schema, Table

ABSTAIN = "abstain"


class Predictions(NamedTuple):
    columns: dict[str, np.ndarray]
    notices: list[str]


def copied_columns(
    table: Table, schema: Schema, dropped_keys: Sequence[str], keep: Sequence[str]
) -> dict[str, np.ndarray]:
    """The identifier columns that the table has, then those to `keep`, as they were written."""
    keys = [*(column.name for column in schema.identifiers), *dropped_keys]
    present = {match for name in keys for match in table.matches(name)[:1]}
    kept = [table.find(name, "column to keep") for name in ([keep] if isinstance(keep, str) else keep)]
    return {name: table.cells(name) for name in [*(name for name in table.names if name in present), *kept]}


def describe(dist: Distribution, interval: float, quantiles: Sequence[float]) -> dict[str, np.ndarray]:
    """One target's columns."""
    if isinstance(dist, Categorical):
        columns = {"prediction": dist.mode()} | {
            f"p_{label}": p for label, p in zip(dist.classes, dist.proba.T, strict=True)
        }
        if len(quantiles) and not dist.ordered:
            raise InputError("Unordered classes have no quantiles. Leave out --quantiles.")
    else:
        mean, (lower, upper) = dist.mean(), dist.interval(interval)
        columns = {"prediction": mean, "mean": mean, "median": dist.median(), "lower": lower, "upper": upper}
    return columns | {f"q{level:g}": dist.quantile(level) for level in quantiles}


def decision(dist: Distribution, table: Table, costs: Any, abstain: float | None) -> Decision:
    """Under a cost table or any other loss; without one, a wrong class costs 1 and a number its absolute error."""
    if costs is None:
        costs = "zero_one" if isinstance(dist, Categorical) else "absolute"
    return decide(dist, costs, abstain=abstain, inputs=cost_inputs(table, costs))


def cost_inputs(table: Table, costs: Any) -> dict[str, np.ndarray]:
    names = costs.columns if isinstance(costs, CostTable) else []
    return {name: table.numbers(table.find(name, "column named in the costs,")) for name in names}


def action_columns(chosen: Decision) -> dict[str, np.ndarray]:
    action = (
        np.where(chosen.abstained, ABSTAIN, chosen.action.astype(object))
        if chosen.abstained.any()
        else chosen.action
    )
    return {"action": action, "expected_loss": chosen.expected_loss}


def joined(copied: dict[str, np.ndarray], own: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Both sets of columns. A copied one that has the name of one of ours gets the prefix `input_`."""
    columns = {}
    for name, values in copied.items():
        new_name = name
        while new_name in own or (new_name != name and new_name in copied):
            new_name = f"input_{new_name}"
        columns[new_name] = values
    return columns | own


def note_column(features: Features) -> np.ndarray:
    notes = np.full(len(features), "", object)
    notes[list(features.notes)] = list(features.notes.values())
    return notes


def notices(features: Features) -> list[str]:
    """What was odd in the rows, in one sentence."""
    if not features.notes:
        return []
    commonest = Counter(note for notes in features.notes.values() for note in notes.split("; ")).most_common(
        3
    )
    examples = "; ".join(f"{note} ({count(n, 'row', 'rows')})" for note, n in commonest)
    return [
        f"{count(len(features.notes), 'row differs', 'rows differ')} from the training table. {examples}."
    ]
