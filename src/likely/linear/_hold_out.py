"""A check, on rows that are really held out, of a penalty that the mean-field equations chose.

Those overstate the leave-one-out error where columns are strongly correlated, and then choose too
large a penalty.
"""

from typing import NamedTuple

import numpy as np

from likely.compute import parallel_map
from likely.linear._design import Batch
from likely.linear._mean_field import MeanFieldCurvature
from likely.linear._problem import Problem
from likely.linear._products import forward
from likely.linear._solver import solve

_HELD_SHARE = 0.2
_FEWEST_HELD = 50
_RATIO = 3.0
_MAX_STEPS = 8


class Checked(NamedTuple):
    alpha: float
    alphas: np.ndarray  # rising
    losses: np.ndarray  # the mean loss of the held-out rows at each


def check_penalty(problem: Problem, alpha: float, tolerance: float) -> Checked | None:
    """Lower `alpha` for as long as a fifth of the rows gain by it. None if too few can be held out."""
    design = problem.design

    def split(batch: Batch) -> tuple[Batch, Batch]:
        # By a scrambled function of each row's length: the order of rows changes nothing, and copies stay together.
        length = forward(batch.squares(), np.ones((1, design.n_columns)))[0].astype(float)
        held = length * (1e3 / (design.scaling.mean_square or 1.0)) % 1 < _HELD_SHARE
        return batch._replace(weight=batch.weight * ~held), batch._replace(weight=batch.weight * held)

    kept, held = zip(*parallel_map(split, design.batches), strict=True)
    train, test = (problem._replace(design=design._replace(batches=part)) for part in (kept, held))
    held_weight = test.design.total(lambda batch: batch.weight.sum())
    if not _FEWEST_HELD <= held_weight <= design.total_weight / 2:
        return None
    theta, losses = problem.start(), [np.inf]
    alphas = alpha / _RATIO ** np.arange(_MAX_STEPS)
    for ridge in alphas:
        theta = solve(train, ridge, theta, MeanFieldCurvature(train, theta, ridge), tolerance).theta
        losses.append(test.evaluate(theta).value / held_weight)
        if losses[-1] > 0.997 * losses[-2]:
            break
    walked = alphas[: len(losses) - 1][::-1]
    return Checked(float(walked[np.argmin(losses[:0:-1])]), walked, np.array(losses[:0:-1]))
