"""Newton's method on the evidence, inside a trust region."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from likely.compute import checkpoint
from likely.kernels._evidence import Evidence, Hyperparameters

_MOST_STEPS = 40
_LONGEST_STEP = 2.0
_SAFE_STEP = 0.2  # a last step this short is taken without an evaluation to confirm it
_BOUND_IN_SDS = 3.0


class Peak(NamedTuple):
    start: Hyperparameters  # the centre of the prior
    step: np.ndarray
    trace: list[float]  # log evidence plus log prior, after each accepted step
    converged: bool
    n_fitted: float  # the effective number of hyperparameters: those that the data, not the prior, settled

    @property
    def model(self) -> Hyperparameters:
        return self.start.moved(self.step)

    @property
    def value(self) -> float:
        return self.trace[-1]


def ascend(
    evaluate: Callable[[Hyperparameters], Evidence],
    start: Hyperparameters,
    step: np.ndarray,
    tolerance: float,
    rival: float = -np.inf,
) -> Peak:
    """Climb from `start.moved(step)` until a Newton step promises less than `tolerance` nats.

    It also stops once the value `rival` is plainly out of reach.
    """
    covariance = start.step_covariance()
    precision, bound = np.linalg.inv(covariance), _BOUND_IN_SDS * np.sqrt(covariance.diagonal())

    def posterior(at: np.ndarray) -> Evidence:
        checkpoint()
        value, gradient, curvature = evaluate(start.moved(at))
        return Evidence(value - at @ precision @ at / 2, gradient - precision @ at, curvature + precision)

    def peak(step: np.ndarray, converged: bool) -> Peak:
        left_to_prior = np.trace(np.linalg.lstsq(here.curvature, precision)[0])
        return Peak(start, step, trace, converged, max(len(step) - float(left_to_prior), 0.0))

    at = step
    here, radius = posterior(at), _LONGEST_STEP
    trace = [float(here.value)]
    for _ in range(_MOST_STEPS):
        free = (np.abs(at) < bound) | (at * here.gradient < 0)
        move = np.zeros(len(at))
        move[free] = _damped_step(here.gradient[free], here.curvature[np.ix_(free, free)], radius)
        promised = move @ here.gradient - move @ here.curvature @ move / 2
        trial = np.clip(at + move, -bound, bound)
        if promised < 10 * tolerance and np.abs(move).max() < _SAFE_STEP:
            return peak(trial, True)
        # A step that the trust region cut short says nothing of how high the peak is.
        beaten = np.abs(move).max() < radius / 2 and here.value + 3 * promised < rival
        if promised < tolerance or beaten:
            return peak(at, True)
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
    return peak(at, False)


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
