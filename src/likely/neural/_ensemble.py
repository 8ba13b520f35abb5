"""Several networks: which rows each holds out, training them side by side, and pooling their outputs."""

import math
from typing import NamedTuple

import numpy as np

from likely.compute import Rows, map_rows, parallel_map, threads
from likely.neural._inputs import Inputs, Layout
from likely.neural._losses import Loss
from likely.neural._network import Network
from likely.neural._plan import Plan
from likely.neural._training import Trained, train
from likely.selection import Curve, Fold, make_folds

_ENOUGH_HELD_OUT = 2000
_FLOAT32_ROWS = 64
ROWS_AT_ONCE = 512


class Ensemble(NamedTuple):
    networks: list[Network]
    folds: list[Fold]  # network i held out the rows of fold i % len(folds)
    n_steps: np.ndarray  # at which each network stopped
    curve: Curve  # of the first network


def choose_folds(
    n_rows: int,
    n_networks: int,
    classes: np.ndarray | None,
    groups: np.ndarray | None,
    rng: np.random.Generator,
) -> list[Fold]:
    """As few held-out sets as give enough rows to calibrate on, each shared by two networks or more.

    Sharing lets the calibration see what averaging gains. Several sets let all rows be learnt from.
    """
    n_folds = 5 if n_rows < 300 else int(np.clip(n_rows // 2500, 8, 20))
    if groups is not None and groups.max() == 0:
        groups = None
    folds = make_folds(n_rows, n_folds, classes, groups, random_state=rng)
    return folds[: min(math.ceil(_ENOUGH_HELD_OUT / len(folds[0].test)), max(1, n_networks // 2))]


def fit_ensemble(
    inputs: Inputs,
    layout: Layout,
    loss: Loss,
    plan: Plan,
    folds: list[Fold],
    streams: list[np.random.Generator],
) -> Ensemble:
    """Train a network from each random stream."""

    def train_one(i: int) -> Trained:
        # Training magnifies rounding, so it must not see BLAS's thread count.
        with threads(1):
            return train(inputs, layout, loss, plan, folds[i % len(folds)], streams[i])

    results = parallel_map(train_one, range(len(streams)))
    first = results[0]
    steps, scores = map(np.array, zip(*first.scores.items(), strict=True))
    return Ensemble(
        [result.network for result in results],
        folds,
        np.array([result.best_step for result in results]),
        Curve("n_steps", steps, scores, loss.score_name, first.best_step),
    )


def all_outputs(networks: list[Network], inputs: Inputs) -> np.ndarray:
    """(networks, n, outputs). Few rows are worked out in float64, so that one alone gets the same answer."""
    if len(inputs.slots) < _FLOAT32_ROWS:
        inputs = Inputs(inputs.numbers.astype(float), inputs.slots)
    with threads(1):
        return np.array([network(inputs) for network in networks], float)


def held_out_pooled(ensemble: Ensemble, inputs: Inputs, loss: Loss) -> tuple[np.ndarray, np.ndarray]:
    """The held-out rows, and for each the pooled outputs of the networks that did not learn from it."""

    def pooled(k: int) -> np.ndarray:
        networks = ensemble.networks[k :: len(ensemble.folds)]
        chunks = Rows(ensemble.folds[k].test, size=ROWS_AT_ONCE)
        return map_rows(lambda chunk: loss.pool(all_outputs(networks, inputs.take(chunk[0]))), chunks)

    rows = np.concatenate([fold.test for fold in ensemble.folds])
    return rows, np.concatenate([pooled(k) for k in range(len(ensemble.folds))])
