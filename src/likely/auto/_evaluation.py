"""Scoring a fitted model on a table whose answers are known."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from likely.auto._assessment import Assessment
from likely.auto._predictions import as_loss, cost_inputs, decision
from likely.auto._target_model import TargetModel
from likely.distributions import Categorical, CostTable, Distribution
from likely.errors import InputError, counted
from likely.tables import Table, read_labels


@dataclass
class Evaluation:
    """`costs` is the mean realised cost of the model's decisions, then of always taking each action."""

    assessment: Assessment
    by_target: dict[str, Assessment]
    n_blank: int
    notices: list[str]
    costs: dict[str, float] | None


def known_answers(
    table: Table, targets: Sequence[TargetModel]
) -> tuple[list[np.ndarray], np.ndarray, list[str]]:
    """Each target's values in the rows that can be scored, those rows, and what the user should hear of the rest."""
    columns, usable, notices = [], np.ones(len(table), bool), []
    for target in targets:
        name, classes = table.find(target.name, "target column"), target.base_rate.classes
        if classes is None:
            values = table.numbers(name)
            blank = np.isnan(values)
        else:
            values, blank = read_labels(table, name, classes.tolist())
            unknown = ~blank & (Categorical(target.base_rate.rows(len(table)), classes).codes(values) < 0)
            if unknown.any():
                example = values[unknown].tolist()[0]
                if unknown.sum() == (~blank).sum() or target.base_rate.task == "ordinal":
                    raise InputError(
                        f"{name!r} holds {example!r}, but the model's classes are {', '.join(map(str, classes[:12]))}. "
                        "Spell the target as it was in training."
                    )
                notices.append(
                    f"{counted(unknown.sum(), 'row has', 'rows have')} a class that the model has never seen, such as "
                    f"{example!r}. They count as wrong."
                )
        columns.append(values)
        usable &= ~blank
    if not usable.any():
        raise InputError(
            "The target is blank in every row, so there is nothing to score. Use predict for such a table."
        )
    rows = np.flatnonzero(usable)
    return [values[rows] for values in columns], rows, notices


def realised_costs(
    dist: Distribution,
    y: np.ndarray,
    table: Table,
    costs: Any,
    abstain: float | None,
    weight: np.ndarray | None,
) -> dict[str, float]:
    loss = as_loss(dist, costs)
    if costs is not None and not isinstance(loss, CostTable):
        raise InputError("Only a cost table, for classes, can be evaluated. Leave out --costs.")
    chosen = decision(dist, table, loss, abstain)
    fixed: dict[str, np.ndarray] = {}
    if not isinstance(dist, Categorical):
        paid = np.abs(np.where(chosen.abstained, y, chosen.action).astype(float) - y)
    else:
        labels = np.array(list(dict.fromkeys(y.tolist())), object)
        certain = Categorical(y.astype(object)[:, None] == labels, labels)
        by_action = loss.expected(certain, cost_inputs(table, loss))
        place = {action: j for j, action in enumerate(loss.actions)}
        paid = by_action[np.arange(len(y)), [place.get(action, 0) for action in chosen.action.tolist()]]
        fixed = {f"always {action}": by_action[:, j] for action, j in place.items()}
    if abstain is not None:
        paid, fixed["always abstain"] = np.where(chosen.abstained, abstain, paid), np.full(len(y), abstain)
    return {name: float(np.average(cost, weights=weight)) for name, cost in {"model": paid, **fixed}.items()}
