"""How several targets go together, beyond what the inputs explain."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from likely.auto._targets import Target
from likely.compute import Moments
from likely.distributions import Distribution, Joint, normal_scores


@dataclass(eq=False)
class Copula:
    """The correlation of several numbers' held-out errors, on the scale of normal scores."""

    correlation: np.ndarray

    def __call__(self, marginals: Sequence[Distribution], names: Sequence[str]) -> Distribution:
        return Joint(marginals, names, self.correlation)


def fit_dependence(
    targets: Sequence[Target], held_out: Sequence[Any], rows: np.ndarray, weight: np.ndarray | None
) -> Any:
    """What joins the targets' marginal distributions, from their `held_out` predictions for `rows`."""
    if targets[0].classes is not None:
        from likely.linear.multilabel import LabelDependence

        proba = np.column_stack([1 - dist.proba[:, 0] for dist in held_out])
        return LabelDependence.fit(proba, np.column_stack([target.y[rows] for target in targets]), weight)
    scores = np.column_stack(
        [normal_scores(dist, t.y[rows]) for dist, t in zip(held_out, targets, strict=True)]
    )
    moments = Moments.of(
        np.clip(scores, -4, 4), None if weight is None else weight / weight.mean(), full=True
    )
    # One imagined row of independence for each target keeps the matrix positive definite.
    scatter = moments.scatter + np.eye(len(targets))
    sd = np.sqrt(np.diagonal(scatter))
    return Copula(scatter / np.outer(sd, sd))
