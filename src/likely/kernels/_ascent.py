"""Newton's method on the evidence, inside a trust region."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from likely.compute import checkpoint
from likely.kernels._evidence import Evidence, Hyperparameters

_MOST_STEPS = 40
_LONGEST_STEP = 2.0
_SAFE_STEP = 0.2  # a last step this short is taken without an evaluation to confirm it
_BOUND_IN_SDS = 3.0


class Place(NamedTuple):
    """Where a climb stands."""

    start: Hyperparameters  # the centre of the prior
    step: np.ndarray
    trace: tuple[float, ...]  # log evidence plus log prior, after each accepted step
    promised: float  # what the next step should gain; 0 once there is none to take
    converged: bool
    n_fitted: float  # the effective number of hyperparameters: those that the data, not the prior, settled

    @property
    def model(self) -> Hyperparameters:
        return self.start.moved(self.step)

    @property
    def value(self) -> float:
        return self.trace[-1]


def climb(
    evaluate: Callable[[Hyperparameters], Evidence],
    start: Hyperparameters,
    step: np.ndarray,
    tolerance: float,
) -> Iterator[Place]:
    """The place after each evaluation, from `start.moved(step)` until a step promises under `tolerance` nats."""
    covariance = start.step_covariance()
    precision, bound = np.linalg.inv(covariance), _BOUND_IN_SDS * np.sqrt(covariance.diagonal())

    def posterior(at: np.ndarray) -> Evidence:
        checkpoint()
        value, gradient, curvature = evaluate(start.moved(at))
        return Evidence(value - at @ precision @ at / 2, gradient - precision @ at, curvature + precision)

    def place(step: np.ndarray, promised: float, converged: bool) -> Place:
        left_to_prior = float(np.trace(np.linalg.lstsq(here.curvature, precision)[0]))
        return Place(start, step, tuple(trace), promised, converged, max(len(step) - left_to_prior, 0.0))

    at = step
    here, radius = posterior(at), _LONGEST_STEP
    trace = [float(here.value)]
    for _ in range(_MOST_STEPS):
        free = (np.abs(at) < bound) | (at * here.gradient < 0)
        move = np.zeros(len(at))
        move[free] = _damped_step(here.gradient[free], here.curvature[np.ix_(free, free)], radius)
        promised = move @ here.gradient - move @ here.curvature @ move / 2
        trial = np.clip(at + move, -bound, bound)
        is_safe = promised < 10 * tolerance and np.abs(move).max() < _SAFE_STEP
        if is_safe or promised < tolerance:
            yield place(trial if is_safe else at, 0.0, True)
            return
        yield place(at, promised, False)
        there, move = posterior(trial), trial - at
        gained = there.value - here.value
        if not gained > promised / 4:
            radius = np.abs(move).max() / 3
        elif gained > promised / 2:
            radius = min(2 * radius, _LONGEST_STEP)
        if gained > 0:
            curvature = _secant_update(there.curvature, move, here.gradient - there.gradient)
            at, here = trial, there._replace(curvature=curvature)
            trace.append(float(here.value))
    yield place(at, 0.0, False)


def _damped_step(gradient: np.ndarray, curvature: np.ndarray, radius: float) -> np.ndarray:
    """The Newton step, damped until no parameter moves further than `radius`."""
    values, vectors = np.linalg.eigh(curvature)
    values, along, damping = np.maximum(values, 1e-3), gradient @ vectors, 0.0
    while np.abs(move := vectors @ (along / (values + damping))).max(initial=0) > radius:
        damping = max(1.5 * damping, 0.02)
    return move


def _secant_update(curvature: np.ndarray, move: np.ndarray, change: np.ndarray) -> np.ndarray:
    """Make the curvature agree with what the last move met: BFGS, with Powell's damping."""
    expected = curvature @ move
    predicted, met = move @ expected, move @ change
    if met < 0.2 * predicted:
        share = 0.8 * predicted / (predicted - met)
        change = share * change + (1 - share) * expected
    return curvature - np.outer(expected, expected) / predicted + np.outer(change, change) / (move @ change)
