"""Gradient boosting of all folds in step, stopped by their common held-out loss."""

import time
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from likely.compute import (
    Cluster,
    Mapped,
    checkpoint,
    cluster_of,
    interruptibly,
    parallel_map,
    progress,
    time_left,
)
from likely.selection import Curve
from likely.trees._cluster import ClusterBooster
from likely.trees._ensemble import Ensemble, Sample, Split, new_booster, stand_ins_for, with_stand_ins
from likely.trees._nodes import without_statistics
from likely.trees._objectives import NumberObjective, Objective

_FIRST_STRIDE, _MOST_STRIDE = 8, 40
# Rounds must cut the loss by this share of it, for each doubling of their number, to be worth their time.
_WORTHWHILE_GAIN = 0.002


@dataclass(eq=False)
class BoostedTrees:
    """One fold's boosted trees."""

    ensemble: Ensemble
    objective: Objective

    def predict(self, X: Any, base: np.ndarray | None = None) -> np.ndarray:
        """Log probabilities or means; `base` is the prediction that the trees were grown on top of."""
        raw = self.ensemble.raw_scores(X)
        return self.objective.from_raw(raw if base is None else raw + self.objective.to_raw(base))


class Boosted(NamedTuple):
    models: list[BoostedTrees]
    held_out: list[np.ndarray]  # each fold's predictions for its test rows
    curve: Curve


class _Fold:
    """One fold's booster while it grows."""

    def __init__(self, split: Split, objective: Objective, settings: dict[str, Any]) -> None:
        train, test, self.objective = split.train, split.test, objective
        self.stand_ins = stand_ins_for(train.X, split.categorical)
        self.test = test = test._replace(X=with_stand_ins(test.X, self.stand_ins))
        start = objective.to_raw(objective.base_rate(train.y, train.weight))[0]
        self.start = start if train.offset is None else np.zeros_like(start)
        raw = [
            np.tile(start, (len(part.y), 1)) if part.offset is None else objective.to_raw(part.offset)
            for part in (train, test)
        ]
        self.prediction = objective.from_raw(raw[1])
        # LightGBM holds labels as float32, so squared error is fitted to residuals in their own unit.
        self.on_residuals = objective == NumberObjective()
        self.unit, self.test_start = 1.0, raw[1][:, 0]
        if self.on_residuals:
            residuals = train.y - raw[0][:, 0]
            self.unit = float(np.sqrt(np.average(residuals**2, weights=train.weight))) or 1.0
            parts = [
                Sample(train.X, residuals / self.unit, train.weight),
                Sample(test.X, np.zeros(len(test.y))),
            ]
        else:
            parts = [
                part._replace(offset=scores.squeeze(1) if len(start) == 1 else scores)
                for part, scores in zip((train, test), raw, strict=True)
            ]
        stream = split.stream
        if stream is not None:
            stream = stream._replace(chunks=Mapped(partial(_filled, self.stand_ins), stream.chunks))
        # A stream's start goes into its first tree, which spares an array of offsets.
        self.start_is_in_trees = stream is not None and not self.on_residuals
        if self.start_is_in_trees:
            parts = [part._replace(offset=None) for part in parts]
        elif stream is not None:
            stream = stream._replace(
                chunks=Mapped(partial(_as_residuals, start[0], self.unit), stream.chunks)
            )
        settings = objective.settings | {"boost_from_average": self.start_is_in_trees} | settings
        self.booster = self._booster(Split(parts[0], parts[1], split.categorical, stream), settings)

    def _booster(self, split: Split, settings: dict[str, Any]) -> Any:
        return new_booster(split.train, split.categorical, settings, split.test, split.stream)

    def grow(self, rounds: int) -> None:
        if self.booster is None:
            return
        for _ in range(rounds):
            checkpoint()
            self.booster.update()
        self.booster.eval_valid(self._keep_prediction)

    def _keep_prediction(self, output: np.ndarray, _: Any) -> list[Any]:
        """Called as a metric, which is how LightGBM hands out its running predictions."""
        prediction = self.objective.from_lightgbm(output)
        self.prediction = self.test_start + self.unit * prediction if self.on_residuals else prediction
        return []

    def total_loss(self) -> float:
        losses = self.objective.losses(self.prediction, self.test.y)
        return float(losses.sum() if self.test.weight is None else losses @ self.test.weight)

    def trees(self, rounds: int) -> BoostedTrees:
        grown = self.booster is not None and rounds > 0
        text = without_statistics(self.booster.model_to_string(num_iteration=rounds)) if grown else ""
        start = self.start * (not (grown and self.start_is_in_trees))
        return BoostedTrees(Ensemble(text, start, self.unit, self.stand_ins), self.objective)


class _ClusterFold(_Fold):
    """The one fold of a stream, grown on a cluster. The held-out rows stay here."""

    def __init__(
        self, cluster: Cluster, split: Split, objective: Objective, settings: dict[str, Any]
    ) -> None:
        self._cluster = cluster
        super().__init__(split, objective, settings)

    def _booster(self, split: Split, settings: dict[str, Any]) -> Any:
        self._sums = np.zeros((len(split.test.y), len(self.start)))
        if new_booster(split.train, split.categorical, settings) is None:
            return None
        return ClusterBooster(self._cluster, split, settings)

    def grow(self, rounds: int) -> None:
        if self.booster is None:
            return
        for _ in range(rounds):
            checkpoint()
            self._sums += Ensemble(self.booster.update(), np.zeros_like(self.start)).raw_scores(self.test.X)
        self.prediction = self.objective.from_raw(
            self.start * (not self.start_is_in_trees) + self.unit * self._sums
        )


def _filled(stand_ins: np.ndarray, chunk: tuple[Any, ...]) -> tuple[Any, ...]:
    return with_stand_ins(chunk[0], stand_ins), *chunk[1:]


def _as_residuals(start: float, unit: float, chunk: tuple[Any, ...]) -> tuple[Any, ...]:
    return chunk[0], (chunk[1] - start) / unit, chunk[2]


def boost_folds(
    splits: Sequence[Split],
    objective: Objective,
    settings: dict[str, Any],
    max_rounds: int,
    *,
    stop_early: bool = True,
) -> Boosted:
    """Boost every fold by the same rounds, until their summed held-out loss stops falling or time runs short.

    A fold's held-out predictions are taken at the round that the *other* folds found best, so that its
    own rows do not choose the model that scores them. A sample's `offset` is a prediction to build on.
    `settings` are LightGBM's.
    """
    started, stream = time.monotonic(), splits[0].stream
    grown = partial(_grown, objective, max_rounds, stop_early, started)
    if stream is None:
        return grown(parallel_map(lambda split: _Fold(split, objective, settings), splits))
    (split,) = splits
    if (cluster := cluster_of(stream.chunks)) is None:  # one round on millions of rows can take seconds
        return interruptibly(lambda: grown([_Fold(split, objective, settings)]))
    fold = _ClusterFold(cluster, split, objective, settings)
    with fold.booster or nullcontext():
        return grown([fold])


def _grown(
    objective: Objective, max_rounds: int, stop_early: bool, started: float, folds: list[_Fold]
) -> Boosted:
    rounds, losses = [0], [np.array([fold.total_loss() for fold in folds])]
    held_out = [fold.prediction for fold in folds]
    others_best = _of_others(losses[0])
    seconds_a_round = (time.monotonic() - started) / _MOST_STRIDE
    while rounds[-1] < max_rounds and not (stop_early and _has_stalled(rounds, np.sum(losses, axis=1))):
        stride = min(max(_FIRST_STRIDE, rounds[-1] // 5), _MOST_STRIDE, max_rounds - rounds[-1])
        # Writing the trees out takes about a tenth of the time of growing them.
        spare = time_left() - 0.1 * (time.monotonic() - started)
        stride = int(min(stride, spare / max(2 * seconds_a_round, 1e-9)))
        if stride < 1:
            break
        progress("Boosting", rounds[-1] / max_rounds)
        before = time.monotonic()
        parallel_map(lambda fold, stride=stride: fold.grow(stride), folds)  # type: ignore[misc]
        seconds_a_round = (time.monotonic() - before) / stride
        rounds.append(rounds[-1] + stride)
        losses.append(np.array([fold.total_loss() for fold in folds]))
        others = _of_others(losses[-1])
        for k in np.flatnonzero((others <= others_best) | (not stop_early)):
            held_out[k], others_best[k] = folds[k].prediction, others[k]
    total_weight = sum(len(f.test.y) if f.test.weight is None else f.test.weight.sum() for f in folds)
    scores = np.sum(losses, axis=1) / (total_weight or 1)
    best = rounds[int(np.argmin(scores))] if stop_early else rounds[-1]
    curve = Curve("n_rounds", np.array(rounds), scores, objective.score_name, best)
    return Boosted(parallel_map(lambda fold: fold.trees(best), folds), held_out, curve)


def _of_others(losses: np.ndarray) -> np.ndarray:
    """For each fold, the loss of the others. A lone fold has only its own to go by."""
    return losses.sum() - losses * (len(losses) > 1)


def _has_stalled(rounds: list[int], losses: np.ndarray) -> bool:
    """Whether the last fifth of the rounds, and at least three strides, gained too little."""
    earlier = np.searchsorted(rounds, min(0.8 * rounds[-1], rounds[-1] - 3 * _FIRST_STRIDE), side="right")
    if earlier == 0:
        return False
    doublings = np.log2(rounds[-1] / max(rounds[earlier - 1], _FIRST_STRIDE))
    return bool(losses.min() >= losses[:earlier].min() * (1 - _WORTHWHILE_GAIN * doublings))
