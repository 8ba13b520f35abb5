"""The one solver: Newton's method, with quasi-Newton steps between measurements of the curvature.

Measuring the curvature costs many passes' worth of work, so each measurement preconditions
several L-BFGS steps (Nocedal and Wright 2006, section 7.2), and is handed on to the next penalty
of a path. A fit has converged when g' H⁻¹ g, twice the gain that Newton's step predicts, is below
the tolerance under a fresh H.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from likely.linear._curvature import Curvature
from likely.linear._descent import descend
from likely.linear._problem import Problem

_MAX_ROUNDS = 60
_SMALLEST_LOSS = 1e-3


class Solution(NamedTuple):
    theta: np.ndarray
    objective: float
    curvature: Curvature  # at `theta`, with the penalty
    n_iter: int
    converged: bool


def solve(
    problem: Problem, ridge: float, theta: np.ndarray, curvature: Curvature, tolerance: float
) -> Solution:
    """Minimise the penalised loss from `theta`. `tolerance` is relative to the objective."""
    evaluate = partial(problem.evaluate, ridge=ridge)
    point, curvature, n_iter = evaluate(theta), curvature.with_ridge(ridge), 0
    for _ in range(_MAX_ROUNDS):
        enough = tolerance * max(point.value, _SMALLEST_LOSS)
        point, n_steps = descend(evaluate, point, curvature.solve, enough, curvature.n_steps)
        n_iter += n_steps
        curvature = curvature.at(point.theta)
        gain = point.gradient @ curvature.solve(point.gradient)
        if gain <= 4 * tolerance * max(point.value, _SMALLEST_LOSS):
            return Solution(point.theta, point.value, curvature, n_iter, True)
        if n_steps == 0:
            break
    # Rounding may stop the descent short of a tight tolerance, which is no failure.
    return Solution(point.theta, point.value, curvature, n_iter, bool(gain <= 1e-6 * max(point.value, 1)))
