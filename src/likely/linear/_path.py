"""Choosing a ridge penalty by leave-one-out, along one warm-started path."""

from functools import partial
from typing import NamedTuple

import numpy as np

from likely.linear._curvature import Curvature
from likely.linear._problem import Problem
from likely.linear._solver import Solution, solve

_RATIO = 4.0  # between neighbouring penalties
_MAX_STEPS = 12  # each way from the first


class RidgePath(NamedTuple):
    alpha: float
    solution: Solution
    alphas: np.ndarray
    scores: np.ndarray  # leave-one-out log loss for each row


def ridge_path(
    problem: Problem, theta: np.ndarray, curvature: Curvature, rough: float, fine: float
) -> RidgePath:
    """Walk downhill from the penalty of `curvature`, then refine by a parabola through the best three.

    `rough` is the solver's tolerance on the way, and `fine` that of the last fit.
    """
    first, total_weight = curvature.ridge, problem.design.total_weight
    thetas: dict[float, np.ndarray] = {}
    scores: dict[float, float] = {}
    n_iter = 0

    def fit(position: float, tolerance: float) -> Solution:
        nonlocal curvature, n_iter
        solution = solve(
            problem, first * _RATIO**position, _guess(thetas, position, theta), curvature, tolerance
        )
        thetas[position], curvature, n_iter = solution.theta, solution.curvature, n_iter + solution.n_iter
        return solution._replace(n_iter=n_iter)

    def visit(position: float) -> float:
        solution = fit(position, rough)
        held_out = solution.curvature.over_left_out(partial(problem.held_out, solution.theta))
        scores[position] = problem.likelihood.nats(held_out.loss, total_weight)
        return scores[position]

    # A gain too small to matter ends the walk: the classes may be separable, or the inputs useless.
    worthwhile = 0.05 + 2e-6 * total_weight
    direction = -1 if visit(0) > visit(-1) else 1
    position = min(direction, 0)
    while abs(position) < _MAX_STEPS:
        position += direction
        if visit(position) > scores[position - direction] - worthwhile:
            break
    chosen = _vertex(scores)
    positions = np.array(sorted(scores))
    per_row = np.array([scores[position] for position in positions]) / total_weight
    return RidgePath(first * _RATIO**chosen, fit(chosen, fine), first * _RATIO**positions, per_row)


def _guess(thetas: dict[float, np.ndarray], position: float, start: np.ndarray) -> np.ndarray:
    """On the line through the two nearest fits."""
    nearest = sorted(thetas, key=lambda known: abs(known - position))[:2]
    if len(nearest) < 2:
        return thetas[nearest[0]] if nearest else start
    a, b = nearest
    return thetas[a] + (thetas[b] - thetas[a]) * (position - a) / (b - a)


def _vertex(scores: dict[float, float]) -> float:
    """The lowest point, to a quarter of a step: rounding in the scores must not move the choice."""
    best = min(scores, key=scores.__getitem__)
    if best - 1 not in scores or best + 1 not in scores:
        return best
    left, middle, right = (scores[best + step] for step in (-1, 0, 1))
    return best + round(2 * (left - right) / max(left - 2 * middle + right, 1e-12)) / 4
