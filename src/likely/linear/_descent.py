"""Preconditioned L-BFGS on a convex function."""

from collections import deque
from collections.abc import Callable

import numpy as np

from likely.linear._problem import Point

_MEMORY = 12
_MAX_TRIALS = 30

Evaluate = Callable[[np.ndarray], Point]


def descend(
    evaluate: Evaluate,
    point: Point,
    precondition: Callable[[np.ndarray], np.ndarray],
    enough: float,
    max_steps: int,
) -> tuple[Point, int]:
    """Step until g' H⁻¹ g is at most `enough`. Returns the last point and the number of steps."""
    history: deque[tuple[np.ndarray, np.ndarray, float]] = deque(maxlen=_MEMORY)
    scale, plain = 1.0, precondition(point.gradient)
    for n_steps in range(max_steps):
        step = _direction(point.gradient, history, precondition, scale) if history else -plain
        step[point.gradient == 0] = 0  # which holds a variable at its bound
        if max(-(point.gradient @ step), point.gradient @ plain) <= enough:
            return point, n_steps
        found = _line_search(evaluate, point, step)
        if found is None:
            return point, n_steps
        moved, change, previous = found.theta - point.theta, found.gradient - point.gradient, plain
        point, plain = found, precondition(found.gradient)
        bend, size = float(moved @ change), float(change @ (plain - previous))
        if bend > 0 and size > 0:
            history.append((moved, change, bend))
            scale = bend / size
    return point, max_steps


def _direction(
    gradient: np.ndarray, history: deque, precondition: Callable[[np.ndarray], np.ndarray], scale: float
) -> np.ndarray:
    step, shares = -gradient, []
    for moved, change, bend in reversed(history):
        shares.append(moved @ step / bend)
        step -= shares[-1] * change
    step = scale * precondition(step)
    for (moved, change, bend), share in zip(history, reversed(shares), strict=True):
        step += (share - change @ step / bend) * moved
    return step


def _line_search(evaluate: Evaluate, point: Point, step: np.ndarray) -> Point | None:
    """Backtrack to a lower point. Near the minimum, rounding hides the fall and the slopes decide."""
    slope, length = float(point.gradient @ step), 1.0
    for _ in range(_MAX_TRIALS):
        trial = evaluate(point.theta + length * step)
        rise = trial.value - point.value
        if not np.isfinite(rise):
            length /= 10
            continue
        level = rise <= 1e-6 * abs(point.value) and trial.gradient @ step <= -0.8 * slope
        if rise <= 1e-4 * length * slope or level:
            return trial
        length *= np.clip(-0.5 * slope * length / (rise - slope * length), 0.1, 0.5)
    return None
