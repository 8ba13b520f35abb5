"""Scoring a fitted model on a table whose answers are known."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from likely.auto._assessment import Assessment, assess, assess_jointly
from likely.auto._predictions import as_loss, cost_inputs, decision
from likely.auto._target_model import TargetModel
from likely.distributions import Categorical, CostTable, Decision, Distribution, score_table
from likely.errors import InputError, counted
from likely.tables import Table, read_labels

_ABSTAINED = np.arange(10) / 10


class Trade(NamedTuple):
    """The mean loss on the rows that are answered, when each share of the least certain rows is not.

    The loss is that of the cost table, else a wrong class or a number's absolute error.
    """

    abstained: np.ndarray
    loss: np.ndarray
    loss_name: str


@dataclass
class Evaluation:
    """`costs` is the mean realised cost of the model's decisions, then of always taking each action."""

    assessment: Assessment
    by_target: dict[str, Assessment] = field(repr=False)
    by_group: dict[str, Assessment]
    costs: dict[str, float] | None
    trade: Trade | None = field(repr=False)  # one target only
    n_abstained: int = 0  # with several targets, each counts
    n_blank: int = 0
    notices: Sequence[str] = ()


class Answered(NamedTuple):
    """Rows whose targets are known, and the model's predictions for them."""

    table: Table
    answers: list[np.ndarray]
    marginals: list[Distribution]
    joint: Distribution
    weight: np.ndarray | None
    groups: np.ndarray | None


def evaluation_of(
    rows: Answered,
    targets: Sequence[TargetModel],
    costs: Any,
    abstain: float | None,
    by: dict[str, np.ndarray],
) -> Evaluation:
    """`by` holds the members of each group to be scored by itself."""
    assessment, by_target = _assessments(rows, targets, np.arange(len(rows.table)))
    by_group = {name: _assessments(rows, targets, members)[0] for name, members in by.items()}
    paid, n_abstained, pairs = None, 0, list(zip(rows.marginals, rows.answers, strict=True))
    if costs is not None or abstain is not None:
        decisions, each = zip(
            *(_realised_costs(dist, y, rows.table, costs, abstain) for dist, y in pairs), strict=True
        )
        n_abstained = sum(int(chosen.abstained.sum()) for chosen in decisions)
        means = [
            {name: float(np.average(cost, weights=rows.weight)) for name, cost in part.items()}
            for part in each
        ]
        paid = {name: sum(part.get(name, math.nan) for part in means) for name in means[0]}
    trade = _trade(*pairs[0], rows.table, costs, rows.weight) if len(targets) == 1 else None
    return Evaluation(assessment, by_target, by_group, paid, trade, n_abstained)


def _assessments(
    rows: Answered, targets: Sequence[TargetModel], members: np.ndarray
) -> tuple[Assessment, dict[str, Assessment]]:
    """Of all targets together, and of each."""
    weight, groups = (None if column is None else column[members] for column in (rows.weight, rows.groups))
    bases = [target.base_rate.dist(target.base_rate.rows(len(members))) for target in targets]
    by_target = {
        target.name: assess(dist[members], base, y[members], weight, groups)
        for target, dist, base, y in zip(targets, rows.marginals, bases, rows.answers, strict=True)
    }
    if len(targets) == 1:
        return by_target[targets[0].name], by_target
    truth = np.column_stack([y[members].astype(object) for y in rows.answers])
    return assess_jointly(score_table(rows.joint[members], truth), bases, truth, weight, groups), by_target


def _trade(dist: Distribution, y: np.ndarray, table: Table, costs: Any, weight: np.ndarray | None) -> Trade:
    chosen, realised = _realised_costs(dist, y, table, costs, None)
    surest_first = np.argsort(chosen.expected_loss, kind="stable")
    paid = realised["model"][surest_first]
    weight = np.ones(len(y)) if weight is None else weight[surest_first]
    answered = np.cumsum(weight)
    last = np.searchsorted(answered, (1 - _ABSTAINED) * answered[-1] * (1 - 1e-12))
    name = "cost" if costs is not None else "errors" if isinstance(dist, Categorical) else "absolute_error"
    return Trade(_ABSTAINED, np.cumsum(weight * paid)[last] / answered[last], name)


def known_answers(
    table: Table, targets: Sequence[TargetModel], unseen: Counter[Any], is_all: bool
) -> tuple[list[np.ndarray], np.ndarray]:
    """Each target's values, and the mask of rows in which any is blank. New classes are counted in `unseen`.

    `is_all` says that the table is not one chunk of several, which may well hold a single class.
    """
    columns, any_blank = [], np.zeros(len(table), bool)
    for target in targets:
        name, classes = table.find(target.name, "target column"), target.base_rate.classes
        if classes is None:
            values = table.numbers(name)
            blank = np.isnan(values)
        else:
            values, blank = read_labels(table, name, classes.tolist())
            unknown = ~blank & (Categorical(target.base_rate.rows(len(table)), classes).codes(values) < 0)
            if unknown.any() and (
                (is_all and unknown.sum() == (~blank).sum()) or target.base_rate.task == "ordinal"
            ):
                raise InputError(
                    f"{name!r} holds {values[unknown].tolist()[0]!r}, but the model's classes are "
                    f"{', '.join(map(str, classes[:12]))}. Spell the target as it was in training."
                )
            unseen.update(values[unknown].tolist())
        columns.append(values)
        any_blank |= blank
    return columns, any_blank


def unseen_notices(unseen: Counter[Any]) -> list[str]:
    rows = counted(unseen.total(), "row has", "rows have")
    return [
        f"{rows} a class that the model has never seen, such as {example!r}. They count as wrong."
        for example, _ in unseen.most_common(1)
    ]


def _realised_costs(
    dist: Distribution, y: np.ndarray, table: Table, costs: Any, abstain: float | None
) -> tuple[Decision, dict[str, np.ndarray]]:
    """The model's decision; and each row's cost under that, and under each fixed action."""
    loss = as_loss(dist, costs)
    if costs is not None and not isinstance(loss, CostTable):
        raise InputError("Only a cost table, for classes, can be evaluated. Leave out --costs.")
    chosen = decision(dist, table, loss, abstain)
    fixed: dict[str, np.ndarray] = {}
    if not isinstance(dist, Categorical):
        paid = np.abs(np.where(chosen.abstained, y, chosen.action).astype(float) - y)
    else:
        if costs is None:  # a class that the model has never seen is wrong whatever it says
            by_action = (dist.codes(y)[:, None] != np.arange(len(dist.classes))).astype(float)
        else:
            labels = np.array(list(dict.fromkeys(y.tolist())), object)
            certain = Categorical(y.astype(object)[:, None] == labels, labels)
            by_action = loss.expected(certain, cost_inputs(table, loss))
        place = {action: j for j, action in enumerate(loss.actions)}
        paid = by_action[np.arange(len(y)), [place.get(action, 0) for action in chosen.action.tolist()]]
        fixed = {f"always {action}": by_action[:, j] for action, j in place.items()}
    if abstain is not None:
        paid, fixed["always abstain"] = np.where(chosen.abstained, abstain, paid), np.full(len(y), abstain)
    return chosen, {"model": paid, **fixed}
