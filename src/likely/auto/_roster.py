"""Which families get fitted, within any time limit, and which of them stay in the stack."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from likely.auto._heads import Blend
from likely.auto._job import Family, Job
from likely.auto._members import Member, Training, cross_fit
from likely.compute import OutOfTime, n_threads, progress, progress_between, time_left
from likely.distributions import ClassCalibration
from likely.trees import usual_seconds

# A family with a smaller share of the stack is not worth its time at prediction.
_LEAST_SHARE = 0.02
# On trial, a family must earn this share on its first folds, if those hold enough rows to tell.
_TRIAL_SHARE, _TRIAL_FOLDS, _TRIAL_ROWS = 0.1, 2, 200


def fit_members(families: Sequence[Family], job: Job, training: Training) -> list[Member]:
    """Those that time allowed. A family that failed its trial has models for its first folds only."""
    members: dict[str, Member] = {}
    waves = -(-len(training.folds) // n_threads())  # of folds that run side by side
    jobs = [_job_for(family, job, training) for family in families]
    costs = np.cumsum([0, *(family.cost(own) + 0.01 for family, own in zip(families, jobs, strict=True))])
    for family, own, spent, until in zip(families, jobs, costs, costs[1:], strict=False):
        share = 0.9 * spent / costs[-1], 0.9 * until / costs[-1]
        progress(f"Fitting {family.name}", share[0])
        # Families that scale their effort get what time is left, if that is less than the plan gave them.
        scaled = replace(own, seconds=min(own.seconds, 0.7 * time_left() / waves))
        has_base = family.builds_on is None or family.builds_on in members
        if not has_base or scaled.seconds <= 0 or waves * family.cost(scaled) > time_left():
            continue
        with suppress(OutOfTime), progress_between(*share, f"Fitting {family.name}"):
            if family.on_trial:
                members[family.name] = _fit_on_trial(family, scaled, training, list(members.values()))
            else:
                members[family.name] = cross_fit(
                    family, scaled, training, members.get(family.builds_on or "")
                )
    return list(members.values())


def _job_for(family: Family, job: Job, training: Training) -> Job:
    """A family that learns from a stream has more rows, and one fold to spend its time on."""
    if training.stream is None or not family.streams:
        return job
    n_rows = training.stream.rows.n_rows
    seconds = 2 * usual_seconds(n_rows, job.n_columns, job.n_outputs)
    return replace(job, n_rows=n_rows, n_characters=job.n_characters * n_rows // job.n_rows, seconds=seconds)


def _fit_on_trial(family: Family, job: Job, training: Training, rivals: list[Member]) -> Member:
    first, rest = training.folds[:_TRIAL_FOLDS], training.folds[_TRIAL_FOLDS:]
    if not rest or sum(len(fold.test) for fold in first) < _TRIAL_ROWS:
        return cross_fit(family, job, training)
    trial = cross_fit(family, job, training._replace(folds=first))
    if _shares([*_complete(rivals, training), trial], job, training._replace(folds=first))[-1] < _TRIAL_SHARE:
        return trial
    others = cross_fit(family, replace(job, seed=job.seed + _TRIAL_FOLDS), training._replace(folds=rest))
    return trial._replace(
        models=trial.models + others.models, held_out=np.concatenate([trial.held_out, others.held_out])
    )


def worth_keeping(members: list[Member], job: Job, training: Training) -> list[Member]:
    members = _complete(members, training)
    if len(members) < 2:
        return members
    return [
        member
        for member, share in zip(members, _shares(members, job, training), strict=True)
        if share > _LEAST_SHARE
    ]


def _complete(members: list[Member], training: Training) -> list[Member]:
    return [member for member in members if len(member.models) == len(training.folds)]


def _shares(members: list[Member], job: Job, training: Training) -> np.ndarray:
    """Each member's share of a stack fitted to the test rows of these folds, which come first in its own."""
    _, y, weight, _ = training.sample(None, training.tested)
    stack = np.stack([member.held_out[: len(y)] for member in members], axis=1)
    if job.has_classes:
        weights = ClassCalibration.fit(stack, y, weight).power
    else:
        weights = Blend.fit(stack, y, weight, job.task == "count").weights
    return weights / (weights.sum() or 1)
