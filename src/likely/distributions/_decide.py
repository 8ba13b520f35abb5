"""A distribution plus a loss is a decision."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from likely.distributions._base import Distribution
from likely.distributions._categorical import Categorical
from likely.distributions._cost_table import CostTable
from likely.distributions._joint import MultiTarget
from likely.errors import InputError


@dataclass(frozen=True)
class Asymmetric:
    """Each unit that the action is above the outcome costs `over`, and each unit below it `under`."""

    over: float
    under: float

    def __post_init__(self) -> None:
        if not (0 < self.over < math.inf and 0 < self.under < math.inf):
            raise InputError(f"over and under must be positive costs, not {self.over} and {self.under}.")


class Decision(NamedTuple):
    action: np.ndarray  # where abstained: NaN among real numbers, else None
    expected_loss: np.ndarray  # where abstained: the cost of abstaining
    abstained: np.ndarray


def decide(
    dist: Distribution,
    loss: Any,
    *,
    actions: Sequence[Any] | None = None,
    abstain: float | None = None,
    inputs: Any = None,
) -> Decision:
    """Choose for each row the action with the least expected loss.

    Parameters
    ----------
    dist : Distribution
        With several targets, each is decided by itself and the results gain a last axis.
    loss : "squared", "absolute", "zero_one", Asymmetric, cost table or function
        A cost table has a row for each true class and a column for each action: a `CostTable`, a data frame,
        a mapping {class: {action: cost}} or an array. A function `loss(y, action)` needs `actions`.
    actions : sequence, optional
        The actions to choose from; for a cost array, the names of its columns.
    abstain : float, optional
        The cost of answering "I don't know", which is chosen where it is below the best action's.
    inputs : data frame or mapping, optional
        The columns that cells of a cost table name.

    Examples
    --------
    >>> from likely.distributions import Normal
    >>> decide(Normal(100, 10), Asymmetric(over=3, under=1)).action.round(1)
    array([93.3])
    """
    if abstain is not None and not math.isfinite(abstain):
        raise InputError(f"The cost of abstaining must be a number, not {abstain}.")
    if isinstance(dist, MultiTarget):
        parts = [
            decide(part, loss, actions=actions, abstain=abstain, inputs=inputs) for part in dist.marginals
        ]
        return Decision(*(np.stack(field, axis=-1) for field in zip(*parts, strict=True)))
    action, expected = _best(dist, loss, actions, inputs)
    if abstain is None:
        return Decision(action, expected, np.zeros(len(dist), bool))
    abstained = expected > abstain
    action = action.astype(float if action.dtype.kind == "f" else object)
    action[abstained] = None
    return Decision(action, np.minimum(expected, abstain), abstained)


def _best(dist: Distribution, loss: Any, actions: Any, inputs: Any) -> tuple[np.ndarray, np.ndarray]:
    if isinstance(loss, str | Asymmetric):
        ideal, expected_loss = _named_loss(dist, loss)
        if actions is None:
            action = ideal()
            return action, expected_loss(action)
        return _cheapest(actions, [expected_loss(np.full(len(dist), action)) for action in actions])
    if callable(loss):
        if actions is None and not isinstance(dist, Categorical):
            raise InputError("A loss function needs the actions to choose from: pass actions=[...].")
        actions = dist.classes.tolist() if actions is None else actions  # type: ignore[attr-defined]
        if not isinstance(dist, Categorical):
            return _cheapest(actions, _expected_losses(dist, loss, list(actions)))
        loss = [[loss(label, action) for action in actions] for label in dist.classes.tolist()]
    if not isinstance(dist, Categorical):
        raise InputError(
            "A cost table is for classes. For numbers leave out --costs, or in Python use Asymmetric(over, under)."
        )
    table = CostTable.of(loss, dist.classes, actions)
    return _cheapest(table.actions, table.expected(dist, inputs).T)


def _named_loss(
    dist: Distribution, loss: str | Asymmetric
) -> tuple[Callable[[], np.ndarray], Callable[[np.ndarray], np.ndarray]]:
    """The best of all actions, and the expected loss of any."""
    if loss == "squared":
        mean, variance = dist.mean(), dist.std() ** 2
        return lambda: mean, lambda action: variance + (action - mean) ** 2
    if loss == "zero_one":
        if not dist.discrete:
            raise InputError(
                "Under zero-one loss every guess at a real number is wrong. Use 'absolute' or 'squared'."
            )
        return dist.mode, lambda action: -np.expm1(dist.logpdf(action))
    costs = Asymmetric(1, 1) if loss == "absolute" else loss
    if not isinstance(costs, Asymmetric):
        raise InputError(f"There is no loss named {loss!r}. Use 'squared', 'absolute' or 'zero_one'.")
    # Levels that are not numbers count as one step apart.
    if isinstance(dist, Categorical) and dist.classes.dtype.kind not in "iuf":
        measured: Distribution = Categorical(dist.proba, ordered=dist.ordered)
        position: Callable[[np.ndarray], np.ndarray] = dist.codes
    else:
        measured, position = dist, np.asarray

    def expected_loss(action: np.ndarray) -> np.ndarray:
        at = position(action)
        return (costs.over + costs.under) * measured.shortfall(at) + costs.under * (measured.mean() - at)

    return lambda: dist.quantile(costs.under / (costs.over + costs.under)), expected_loss


def _expected_losses(dist: Distribution, loss: Callable[[Any, Any], Any], actions: list[Any]) -> np.ndarray:
    """(actions, n)."""

    def losses(outcomes: np.ndarray, action: Any) -> np.ndarray:
        try:
            return np.broadcast_to(loss(outcomes, action), outcomes.shape)
        except (TypeError, ValueError):  # written for one number at a time, with `if` or `max`
            return np.vectorize(lambda y: loss(y, action), otypes=[float])(outcomes)

    def integrate(outcomes: np.ndarray, mass: np.ndarray, rows: slice) -> np.ndarray:
        return np.array([np.sum(mass * losses(outcomes, action), axis=0) for action in actions]).T

    return dist.over_nodes(integrate).T if actions else np.empty(0)


def _cheapest(actions: Any, expected: Any) -> tuple[np.ndarray, np.ndarray]:
    """The action and loss of the least of `expected` (actions, n) in each row; the first of equals."""
    actions, expected = list(actions), np.asarray(expected)
    if not actions or np.isnan(expected).any():
        raise InputError("There must be at least one action, and the loss must be a number for each of them.")
    same_kind = len({isinstance(action, str) for action in actions}) == 1 and np.ndim(actions[0]) == 0
    choices = np.array(actions) if same_kind else np.fromiter(actions, object, len(actions))
    return choices[expected.argmin(axis=0)], expected.min(axis=0)
