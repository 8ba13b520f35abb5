"""Fitting one target: the families on shared folds, then the head, then an honest score for the whole."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from likely.auto._assessment import assess
from likely.auto._base_rate import BaseRate
from likely.auto._dataset import Dataset
from likely.auto._heads import Blend, ClassHead, HeldOut, NumberHead, SecondOpinion
from likely.auto._importance import column_importance, telling_words
from likely.auto._job import Family, Job
from likely.auto._members import Constant, Encoded, FoldModel, Member, Training, cross_fit, objective_of
from likely.auto._target_model import Entry, TargetModel
from likely.auto._targets import Target
from likely.auto._warping import choose_warp
from likely.compute import OutOfTime, n_threads, parallel_map, time_left, time_limit
from likely.distributions import ClassCalibration, Distribution, Warp
from likely.selection import Fold, with_probes
from likely.tables import TreeEncoder

# A family with a smaller share of the stack is not worth its time at prediction.
_LEAST_SHARE = 0.02


class Stacked(NamedTuple):
    model: TargetModel
    rows: np.ndarray  # those that were scored
    held_out: Distribution  # for those rows
    base: Distribution
    unfinished: list[str]  # the families that the budget left no time for


def fit_target(
    data: Dataset,
    target: Target,
    job: Job,
    families: Sequence[Family],
    folds: Sequence[Fold],
    seconds: float,
    report: Callable[[str, float], None],
) -> Stacked:
    """`seconds` is the time allowed, infinite without a budget; `report(step, share_done)` shows progress."""
    deadline = time.monotonic() + seconds
    everything = np.arange(len(target.y))
    # No forward fold has seen the latest rows, so in time the model that is kept is a refit on all of them.
    refit = [] if data.times is None else [Fold(everything, everything[:0])]
    probes: list[np.ndarray] = []
    if target.classes is None and not refit:
        folds, probes = with_probes(folds, data.groups, job.seed)
    training = Training(data.features, target.y, data.weight, [*folds, *refit])
    warp = choose_warp(training) if target.task == "real" else Warp()
    if target.task == "real":
        training = training._replace(y=warp(target.y))
    learnable = job.n_columns > 0 and np.any(target.y != target.y[0])
    with time_limit(deadline - time.monotonic() - _finishing_seconds(job, seconds)):
        members = _fit_members(families, job, training, report) if learnable else []
    unfinished = [
        family.name for family in families if learnable and family.name not in {m.name for m in members}
    ]

    report("Stacking", 0.9)
    tested = np.concatenate([fold.test for fold in folds])
    weight = None if data.weight is None else data.weight[tested]
    rows = HeldOut(
        data.features.take(tested), target.y[tested], weight, _head_folds(folds, data.times is not None)
    )
    kept = _worth_keeping(members, job, training.y[tested], weight) or [_base_rate_member(job, training)]
    stack = np.stack([member.held_out for member in kept], axis=1)
    head: ClassHead | NumberHead
    if target.classes is not None:
        head, held_out = ClassHead.fit(stack, rows, target.classes, ordered=target.task == "ordinal")
    else:
        spread_seconds = 0.4 * (deadline - time.monotonic())
        second_opinion = _second_opinion(data, kept, probes, tested)
        head, held_out = NumberHead.fit(
            stack, rows, second_opinion, warp, target.task == "count", job.seed, spread_seconds
        )

    scored = tested[rows.scored]
    base_rate = BaseRate.fit(target, everything, data.weight)
    scored_folds = folds[-len(rows.folds) :]
    base = base_rate.dist(
        np.vstack([BaseRate.fit(target, f.train, data.weight).rows(len(f.test)) for f in scored_folds])
    )
    groups = None if data.groups is None else data.groups[scored]
    assessment = assess(held_out, base, target.values[scored], rows.weight_of(rows.scored), groups)

    report("Finding the columns that matter", 0.95)
    fold_models = [list(models) for models in zip(*(member.models for member in kept), strict=True)]
    importance: dict[str, float] = {}
    if assessment.beats_base_rate:
        base_loss = np.average(head.losses(_base_rate_stack(job, training, stack), rows.y), weights=weight)
        pairs = [(fold.test, models) for fold, models in zip(folds, fold_models, strict=False)][::-1]
        try:
            with time_limit(0.5 * (deadline - time.monotonic())):
                rises = column_importance(data.features, target.y, data.weight, pairs, head.losses)
            importance = {column: rise / float(base_loss) for column, rise in rises.items()}
        except OutOfTime:
            unfinished.append("the columns' importance")
    words = [telling_words(member, target) for member in members if member.name == "words"]
    shares = dict(
        zip((member.name for member in kept), head.weights / (head.weights.sum() or 1), strict=True)
    )
    leaderboard = [
        Entry(member.name, _own_score(member, job, rows, warp), float(shares.get(member.name, 0)))
        for member in members
    ]
    model = TargetModel(
        target.name,
        fold_models[-1:] if refit else fold_models,
        head,
        base_rate,
        assessment,
        sorted(leaderboard, key=lambda entry: entry.score),
        importance,
        words[0] if words and assessment.beats_base_rate else {},
    )
    return Stacked(model, scored, held_out, base, unfinished)


def _finishing_seconds(job: Job, seconds: float) -> float:
    """The part of a budget that is kept for the head, the scores and the columns' importance."""
    if math.isinf(seconds):
        return 0.0
    return 0.15 * seconds + 0.05 + job.n_rows * (6e-6 * job.n_outputs if job.has_classes else 4e-5)


def _fit_members(
    families: Sequence[Family], job: Job, training: Training, report: Callable[[str, float], None]
) -> list[Member]:
    members: dict[str, Member] = {}
    waves = -(-len(training.folds) // n_threads())  # of folds that run side by side
    costs = np.cumsum([0, *(family.cost(job) + 0.01 for family in families)])
    for family, spent in zip(families, costs, strict=False):
        report(f"Fitting {family.name}", 0.9 * spent / costs[-1])
        # Families that scale their effort get what time is left, if that is less than the plan gave them.
        scaled = replace(job, seconds=min(job.seconds, 0.7 * time_left() / waves))
        has_base = family.builds_on is None or family.builds_on in members
        if not has_base or scaled.seconds <= 0 or waves * family.cost(scaled) > time_left():
            continue
        try:
            members[family.name] = cross_fit(family, scaled, training, members.get(family.builds_on or ""))
        except OutOfTime:
            continue
    return list(members.values())


def _head_folds(folds: Sequence[Fold], forward: bool) -> list[Fold]:
    """The same folds over the held-out rows alone. Forward in time, a head learns only from earlier folds."""
    fold_of = np.repeat(np.arange(len(folds)), [len(fold.test) for fold in folds])
    if len(folds) == 1:
        return [Fold(*[np.arange(len(fold_of))] * 2)]
    learns_from = np.less if forward else np.not_equal
    return [
        Fold(np.flatnonzero(learns_from(fold_of, k)), np.flatnonzero(fold_of == k))
        for k in range(forward, len(folds))
    ]


def _worth_keeping(members: list[Member], job: Job, y: np.ndarray, weight: np.ndarray | None) -> list[Member]:
    if len(members) < 2:
        return members
    stack = np.stack([member.held_out for member in members], axis=1)
    if job.has_classes:
        weights = ClassCalibration.fit(stack, y, weight).power
    else:
        weights = Blend.fit(stack, y, weight, job.task == "count").weights
    return [member for member, w in zip(members, weights, strict=True) if w > _LEAST_SHARE * weights.sum()]


def _second_opinion(
    data: Dataset, members: list[Member], probes: list[np.ndarray], tested: np.ndarray
) -> SecondOpinion:
    def predict(k: int) -> np.ndarray:
        encoded = Encoded(data.features.take(probes[k]))
        return np.stack([encoded.prediction(member.models[k]) for member in members], axis=1)

    probed = [k for k, rows in enumerate(probes) if len(rows)]
    if not probed:
        return SecondOpinion(tested[:0], np.empty((0, len(members))))
    return SecondOpinion(
        np.argsort(tested)[np.concatenate(probes)], np.concatenate(parallel_map(predict, probed))
    )


def _base_rate_member(job: Job, training: Training) -> Member:
    """What is stacked when no family has anything to add."""
    constant = Constant(objective_of(job).base_rate(training.y, training.weight))
    model = FoldModel(TreeEncoder().fit(training.features), constant)
    n_tested = sum(len(fold.test) for fold in training.folds)
    return Member(
        "base rate", [model] * len(training.folds), np.repeat(constant.prediction, n_tested, axis=0)
    )


def _base_rate_stack(job: Job, training: Training, stack: np.ndarray) -> np.ndarray:
    return np.broadcast_to(objective_of(job).base_rate(training.y, training.weight), stack.shape)


def _own_score(member: Member, job: Job, rows: HeldOut, warp: Warp) -> float:
    if job.has_classes:
        return float(np.average(objective_of(job).losses(member.held_out, rows.y), weights=rows.weight))
    return float(np.sqrt(np.average((warp.inverse(member.held_out) - rows.y) ** 2, weights=rows.weight)))
