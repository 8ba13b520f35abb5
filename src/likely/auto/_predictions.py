"""One target's distribution, and the decision made from it, as named columns."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from likely.distributions import Asymmetric, Categorical, CostTable, Decision, Distribution, decide
from likely.errors import InputError
from likely.tables import Table


def describe(dist: Distribution, interval: float, quantiles: Sequence[float]) -> dict[str, np.ndarray]:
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
    loss = as_loss(dist, costs)
    return decide(dist, loss, abstain=abstain, inputs=cost_inputs(table, loss))


def as_loss(dist: Distribution, costs: Any) -> Any:
    """For classes, a `CostTable` wherever the costs can be written as one."""
    if not isinstance(dist, Categorical):
        return "absolute" if costs is None else costs
    labels = dist.classes.tolist()
    if costs is None or (isinstance(costs, str) and costs == "zero_one"):
        costs = 1 - np.eye(len(labels))
    elif callable(costs):
        costs = [[costs(label, action) for action in labels] for label in labels]
    return costs if isinstance(costs, str | Asymmetric) else CostTable.of(costs, dist.classes, None)


def cost_inputs(table: Table, costs: Any) -> dict[str, np.ndarray]:
    names = costs.columns if isinstance(costs, CostTable) else []
    return {name: table.numbers(table.find(name, "column, named in the costs,")) for name in names}


def action_columns(chosen: Decision) -> dict[str, np.ndarray]:
    action = chosen.action
    if chosen.abstained.any():
        action = np.where(chosen.abstained, "abstain", action.astype(object))
    return {"action": action, "expected_loss": chosen.expected_loss}
