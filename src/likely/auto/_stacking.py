"""Fitting one target: the families on shared folds, then the head, then an honest score for the whole."""

import math
import time
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from likely.auto._all_rows import TargetRows
from likely.auto._assessment import allow_for_averaging, assess
from likely.auto._base_rate import BaseRate
from likely.auto._dataset import Dataset
from likely.auto._heads import ClassHead, HeldOut, NumberHead, SecondOpinion
from likely.auto._job import Family, Job
from likely.auto._members import Constant, Encoded, FoldModel, Member, Training, objective_of, stack_of
from likely.auto._roster import fit_members, worth_keeping
from likely.auto._target_model import Entry, TargetModel
from likely.auto._targets import Target
from likely.auto._warping import choose_warp
from likely.compute import parallel_map, progress, time_limit
from likely.distributions import Distribution, Warp, mean_and_error, score_table
from likely.selection import Fold, make_folds, with_probes
from likely.tables import TreeEncoder

_ENOUGH_TO_RULE_OUT = 100  # rows


class Stacked(NamedTuple):
    """A target's model, and what it was made from."""

    model: TargetModel
    rows: np.ndarray  # those that were scored
    held_out: Distribution  # for those rows
    base: Distribution
    unfinished: list[str]  # the families that the budget left no time for
    job: Job
    training: Training
    warp: Warp
    members: list[Member]  # all that were tried
    kept: list[Member]


def fit_target(
    data: Dataset,
    target: Target,
    job: Job,
    families: Sequence[Family],
    folds: Sequence[Fold],
    seconds: float,
) -> Stacked:
    """`seconds` is the time allowed, infinite without a budget."""
    deadline, forward = time.monotonic() + seconds, data.times is not None
    training, probes, warp = _training(data, target, folds, job.seed)
    families = families if np.any(target.y != target.y[0]) else []
    with time_limit(deadline - time.monotonic() - _finishing_seconds(job, seconds)):
        members = fit_members(families, job, training)
    unfinished = [family.name for family in families if all(family.name != member.name for member in members)]

    progress("Stacking", 0.9)
    _, y, weight, _ = training._replace(y=target.y).sample(None, training.tested)
    folds = [fold for fold in folds if len(fold.test)]
    rows = HeldOut(data.features.take(training.tested), y, weight, _head_folds(folds, forward, data.groups))
    scored = training.tested[rows.scored]
    base_rate = BaseRate.fit(target, np.arange(len(target.y)), data.weight)
    base_rows = base_rate.rows(len(scored))
    if forward:  # the past's base rate is all that a forecast could have used
        base_rows = np.vstack(
            [
                BaseRate.fit(target, past, data.weight).rows(len(test))
                for past, test in folds[-len(rows.folds) :]
            ]
        )
    base, groups = base_rate.dist(base_rows), None if data.groups is None else data.groups[scored]

    def stacked(kept: list[Member]) -> Stacked:
        stack = np.stack([member.held_out for member in kept], axis=1)
        head: ClassHead | NumberHead
        narrowing = 1.0
        if target.classes is not None:
            head, held_out = ClassHead.fit(stack, rows, target.classes, ordered=target.task == "ordinal")
        else:
            second = _second_opinion(training, kept, probes)
            spread_seconds = 0.4 * (deadline - time.monotonic())
            head, held_out, narrowing = NumberHead.fit(
                stack, rows, second, warp, target.task == "count", job.seed, spread_seconds
            )
        assessment = assess(held_out, base, target.values[scored], rows.weight_of(rows.scored), groups)
        allow_for_averaging(assessment, narrowing)
        shares = dict(
            zip((member.name for member in kept), head.weights / (head.weights.sum() or 1), strict=True)
        )
        board = _leaderboard(members, shares, job, rows, warp, len(folds))
        models = [list(each) for each in zip(*(member.models for member in kept), strict=True)]
        model = TargetModel(
            target.name, models[-1:] if forward else models, head, base_rate, assessment, board
        )
        return Stacked(model, scored, held_out, base, unfinished, job, training, warp, members, kept)

    if kept := worth_keeping(members, job, training):
        result = stacked(kept)
        if forward or not _fits_only_noise(result, target, data.weight):
            return result
    return stacked([_base_rate_member(job, training)])


def row_losses(dist: Distribution, target: Target, rows: np.ndarray) -> np.ndarray:
    """The headline score of each of the rows that `dist` predicts."""
    return next(iter(score_table(dist, target.values[rows]).values()))


def _fits_only_noise(stacked: Stacked, target: Target, weight: np.ndarray | None) -> bool:
    """Whether the gain over the base rate is under its standard error, on rows enough for that to be no gain."""
    rows = stacked.rows
    if stacked.model.assessment.beats_base_rate or len(rows) < _ENOUGH_TO_RULE_OUT:
        return False
    gains = row_losses(stacked.base, target, rows) - row_losses(stacked.held_out, target, rows)
    gain, error = mean_and_error(gains, None if weight is None else weight[rows])
    return gain < error


def _training(
    data: Dataset, target: Target, folds: Sequence[Fold], seed: int
) -> tuple[Training, list[np.ndarray], Warp]:
    """What the families are fitted to, each fold's probe rows, and the scale that a number is put on."""
    probes: list[np.ndarray] = []
    if data.times is None and data.fold is None and target.classes is None:
        folds, probes = with_probes(folds, data.groups, seed)
    training = Training(data.features, target.y, data.weight, folds, data.unlabelled)
    warp = choose_warp(training) if target.task == "real" else None
    stream = None if data.all_rows is None else TargetRows(data.all_rows, data.targets.index(target), warp)
    return training._replace(y=warp(target.y) if warp else target.y, stream=stream), probes, warp or Warp()


def _finishing_seconds(job: Job, seconds: float) -> float:
    """The part of a budget that is kept for the head, the scores and the columns' importance."""
    if math.isinf(seconds):
        return 0.0
    return 0.15 * seconds + 0.05 + job.n_rows * (6e-6 * job.n_outputs if job.has_classes else 4e-5)


def _head_folds(folds: Sequence[Fold], forward: bool, groups: np.ndarray | None) -> list[Fold]:
    """The same folds over the held-out rows alone. Forward in time, a head learns only from earlier folds."""
    fold_of = np.repeat(np.arange(len(folds)), [len(fold.test) for fold in folds])
    if len(folds) == 1:
        units = np.arange(len(fold_of)) if groups is None else groups[folds[0].test]
        if forward or len(np.unique(units)) < 2:
            return [Fold(*[np.arange(len(fold_of))] * 2)]
        return make_folds(len(units), 2, groups=units)
    learns_from = np.less if forward else np.not_equal
    return [
        Fold(np.flatnonzero(learns_from(fold_of, k)), np.flatnonzero(fold_of == k))
        for k in range(forward, len(folds))
    ]


def _second_opinion(training: Training, members: list[Member], probes: list[np.ndarray]) -> SecondOpinion:
    def predict(k: int) -> np.ndarray:
        return stack_of([member.models[k] for member in members], Encoded(training.features.take(probes[k])))

    probed = [k for k, rows in enumerate(probes) if len(rows)]
    if not probed:
        return SecondOpinion(np.arange(0), np.empty((0, len(members))))
    places = np.argsort(training.tested)[np.concatenate(probes)]
    return SecondOpinion(places, np.concatenate(parallel_map(predict, probed)))


def _base_rate_member(job: Job, training: Training) -> Member:
    """What is stacked when no family has anything to add."""
    constant = Constant(objective_of(job).base_rate(training.y, training.weight))
    model = FoldModel(TreeEncoder().fit(training.features), constant)
    return Member("base rate", [model] * len(training.folds), constant.predict(training.tested), job.n_rows)


def _leaderboard(
    members: list[Member], shares: dict[str, float], job: Job, rows: HeldOut, warp: Warp, n_folds: int
) -> list[Entry]:
    entries = []
    for name, models, held_out, n_rows in members:
        y, weight = rows.y[: len(held_out)], rows.weight_of(slice(len(held_out)))
        if job.has_classes:
            score = np.average(objective_of(job).losses(held_out, y), weights=weight)
        else:
            score = np.sqrt(np.average((warp.inverse(held_out) - y) ** 2, weights=weight))
        entries.append(
            Entry(name, float(score), float(shares.get(name, 0)), min(len(models), n_folds), n_rows)
        )
    return sorted(entries, key=lambda entry: (-entry.folds, entry.score))
