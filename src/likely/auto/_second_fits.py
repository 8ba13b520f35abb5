"""Fits that only check the first: without the suspected columns, and forward in time."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from likely.auto._assessment import Assessment
from likely.auto._dataset import Dataset, shared_folds
from likely.auto._job import Family, Job
from likely.auto._leaks import Leak, confirmed
from likely.auto._plan import choose_families
from likely.auto._stacking import Stacked, row_losses
from likely.auto._stacks import Stacks, fit_stacks
from likely.auto._targets import Target
from likely.auto._time_order import TimeCheck, TimeOrder
from likely.distributions import mean_and_error
from likely.errors import InputError
from likely.selection import Fold

FORWARD_FOLDS = 4
_LEADING_SHARE = 0.15
# Forward is much worse where it adds this share to the loss, beyond what its fewer rows explain.
_MUCH_WORSE = 0.1


def without_suspects(
    data: Dataset,
    suspected: dict[str, str],
    first: Stacks,
    wanted: Any,
    folds: list[Fold],
    deadline: float,
    seed: int,
) -> Leak | None:
    """The leak, unless a fit without the suspected columns shows them to be honest."""
    rest = replace(data, features=data.features.without(suspected), unlabelled=None, all_rows=None)
    names = {member.name for stack in first.each for member in stack.members}

    def families_for(job: Job) -> list[Family]:
        tried = choose_families(job, None) if wanted is None else choose_families(first.each[0].job, wanted)
        return [family for family in tried if family.name in names and job.n_columns and family.applies(job)]

    second = fit_stacks(rest, families_for, folds, deadline, seed)
    if not second.is_complete:
        return confirmed(suspected, None, None)
    ratios = [
        _loss(later) / max(_loss(earlier), 1e-300)
        for earlier, later in zip(first.each, second.each, strict=True)
    ]
    return confirmed(suspected, max(ratios), second.assessment)


def _loss(stack: Stacked) -> float:
    return stack.model.assessment.scores[stack.model.assessment.headline]


def forward_in_time(
    data: Dataset,
    order: TimeOrder,
    first: Stacks,
    families_for: Callable[[Job], list[Family]],
    deadline: float,
    seed: int,
) -> tuple[TimeCheck | None, list[Assessment]]:
    """The leading families, scored on later rows than they learn from; and each target's part of that."""
    dated = np.flatnonzero(~np.isnan(order.times))
    timed = replace(data, times=order.times, unlabelled=None).take(dated)
    try:
        folds = shared_folds(timed, FORWARD_FOLDS, seed)
    except InputError:  # nearly all rows are of one moment
        return None, []
    names = {
        entry.family
        for stack in first.each
        for entry in stack.model.leaderboard
        if entry.weight >= _LEADING_SHARE
    }
    tried = families_for(first.each[0].job)
    names |= {family.builds_on or family.name for family in tried if family.name in names}
    leading = [
        replace(family, on_trial=False)
        for family in tried
        if family.name in names and not family.uses_unlabelled
    ]
    if len(folds) < FORWARD_FOLDS or not leading:
        return None, []
    try:
        second = fit_stacks(timed, lambda job: leading, folds, deadline, seed, effort=0.5)
    except ValueError:  # the user's own estimator may refuse the few rows of the first fold
        return None, []
    if not second.is_complete:
        return None, []
    is_headline = any(
        _is_much_worse(data, target, dated, *pair)
        for target, *pair in zip(data.targets, first.each, second.each, strict=True)
    )
    check = TimeCheck(order.column, first.assessment, second.assessment, is_headline)
    return check, [stack.model.assessment for stack in second.each]


def _is_much_worse(
    data: Dataset, target: Target, dated: np.ndarray, shuffled: Stacked, forward: Stacked
) -> bool:
    """Compares the two on the same rows, since later rows may be harder or easier for any model."""
    rows = dated[forward.rows]
    places = np.argsort(shuffled.rows)[rows]
    curve = shuffled.model.learning_curve
    allowance = 1 if curve is None else 1 / (1 - np.clip(curve.gain, 0, 0.5))
    expected = allowance * (1 + _MUCH_WORSE) * row_losses(shuffled.held_out[places], target, rows)
    excess, error = mean_and_error(
        row_losses(forward.held_out, target, rows) - expected,
        None if data.weight is None else data.weight[rows],
    )
    base = shuffled.model.assessment.base_scores[shuffled.model.assessment.headline]
    return excess > 2 * error + 0.01 * base
