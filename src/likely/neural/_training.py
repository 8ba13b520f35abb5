"""Training one network: a steady rate with averaged weights and early stopping, then cooling."""

import math
from collections.abc import Iterator
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from likely.compute import checkpoint
from likely.neural._inputs import Inputs, Layout
from likely.neural._losses import Loss, Score
from likely.neural._network import Network, Parameterisation
from likely.neural._optimizer import Soap
from likely.neural._plan import COOLING, MOST_CHECKED_ROWS, Plan, rotated_axes
from likely.selection import Fold

_EMBEDDING_RATE = 3.0  # relative to the layers' rate
_EMBEDDING_DECAY = 0.1
_WARM_UP = 10
_N_CHECKS, _LEAST_STEPS_PER_CHECK = 20, 8
_PATIENCE_FACTOR, _PATIENCE_CHECKS = 1.3, 3
_WORSE = 1.005  # a mere plateau is often followed by a second descent
_AVERAGE_PULL = 6  # the average trails the weights by about a quarter of the steps so far
_COOLING_RATE = 0.7
_SHARES = (0.3, 0.65, 1.0)  # of the way from the best average to the cooled weights


class Trained(NamedTuple):
    network: Network
    scores: dict[int, float]  # held-out loss by step
    best_step: int


class _Learner:
    """Parameters and their optimisers."""

    def __init__(
        self, inputs: Inputs, layout: Layout, loss: Loss, plan: Plan, rng: np.random.Generator
    ) -> None:
        self.inputs, self.loss = inputs, loss
        self.form = Parameterisation(layout)
        sample = inputs.take(rng.integers(len(inputs.slots), size=256))
        self.parameters = self.form.initial(sample, plan.hidden, loss.start(), rng)
        waves, levels, gains, *layers = self.parameters
        self.optimisers = [
            Soap(waves, _EMBEDDING_RATE * plan.rate, _EMBEDDING_DECAY),
            Soap(levels, _EMBEDDING_RATE * plan.rate, _EMBEDDING_DECAY),
            Soap(gains, plan.gain_rate * plan.rate, 0.0),
        ]
        for layer in layers:
            axes = rotated_axes(layer.shape)
            self.optimisers.append(Soap(layer, plan.rate, plan.decay, axes, pool_rows=0 not in axes))

    def step(self, rows: np.ndarray, rate: float) -> None:
        checkpoint()
        gradients = self.form.gradients(
            self.parameters, self.inputs.take(rows), lambda outputs: self.loss.slope(outputs, rows)
        )
        for optimiser, gradient in zip(self.optimisers, gradients, strict=True):
            if gradient.size:
                optimiser.step(gradient, rate)

    def score(self, parameters: list[np.ndarray], rows: np.ndarray) -> Score:
        return self.loss.score(self.form.network(parameters)(self.inputs.take(rows)), rows)

    def return_to(self, parameters: list[np.ndarray]) -> None:
        for optimiser, earlier in zip(self.optimisers, parameters, strict=True):
            optimiser.weights[:], optimiser.mean[:] = earlier, 0


def train(
    inputs: Inputs,
    layout: Layout,
    loss: Loss,
    plan: Plan,
    fold: Fold,
    rng: np.random.Generator,
) -> Trained:
    """Fit to `fold.train`, and stop by `fold.test`.

    While the rate is steady, a running average of the weights shows what stopping there would give.
    From the best average, the rate then falls to zero. That sharpens a network on clean data and
    overfits one on noisy data, so the result is the best point on the line between the two.
    """
    learner = _Learner(inputs, layout, loss, plan, rng)
    held_out = rng.permutation(fold.test)[:MOST_CHECKED_ROWS]
    batches = _batches(fold.train, plan.batch_size, rng)
    start, scores = _hold_steady(learner, batches, held_out, plan.n_steps)
    best_step = min(scores, key=scores.__getitem__)

    learner.return_to(start)
    n_cooling = round(COOLING * best_step)
    for step in range(n_cooling):
        learner.step(next(batches), _COOLING_RATE * min(1, (step + 1) / 3) * (1 - step / n_cooling))

    line = [
        [a + share * (b - a) for a, b in zip(start, learner.parameters, strict=True)] for share in _SHARES
    ]
    score, best = min(((learner.score(point, held_out), point) for point in line), key=itemgetter(0))
    best[-1] *= score.factor
    return Trained(learner.form.network(best), scores, best_step)


def _hold_steady(
    learner: _Learner, batches: Iterator[np.ndarray], held_out: np.ndarray, n_steps: int
) -> tuple[list[np.ndarray], dict[int, float]]:
    """The best running average of the parameters, and the held-out loss at each step checked."""
    steps_per_check = max(_LEAST_STEPS_PER_CHECK, n_steps // _N_CHECKS)
    average = best = _copy(learner.parameters)
    scores, best_step = {}, 0
    for step in range(1, n_steps + 1):
        learner.step(next(batches), min(1, step / _WARM_UP))
        if step % 2 == 0:
            for mean, current in zip(average, learner.parameters, strict=True):
                mean += _AVERAGE_PULL / (step + _AVERAGE_PULL) * (current - mean)
        if step % steps_per_check == 0 or step == n_steps:
            scores[step] = learner.score(average, held_out).loss
            if scores[step] < scores.get(best_step, math.inf):
                best, best_step = _copy(average), step
            patience = _PATIENCE_FACTOR * best_step + _PATIENCE_CHECKS * steps_per_check
            if step > patience and scores[step] >= _WORSE * scores[best_step]:
                break
    return best, scores


def _batches(rows: np.ndarray, size: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
    while True:
        yield from np.array_split(rng.permutation(rows), max(1, round(len(rows) / size)))


def _copy(arrays: list[np.ndarray]) -> list[np.ndarray]:
    return [array.copy() for array in arrays]
