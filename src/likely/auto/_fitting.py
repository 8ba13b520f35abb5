"""The main job, from prepared rows to fitted stacks and what the user should know of them."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from likely.auto._assessment import Assessment
from likely.auto._dataset import Dataset, describe_folds, shared_folds
from likely.auto._explaining import explain_target
from likely.auto._findings import (
    blank_targets,
    narrow_intervals,
    nothing_fitted,
    nothing_found,
    rows_recur,
    rows_seen,
)
from likely.auto._heads import NumberHead
from likely.auto._job import Family, Job
from likely.auto._leaks import Leak, leak_finding, suspects
from likely.auto._plan import affordable_rows, choose_families, fold_count
from likely.auto._recurring import Recurring
from likely.auto._refitting import refit_steady
from likely.auto._second_fits import FORWARD_FOLDS, forward_in_time, without_suspects
from likely.auto._stacks import Stacks, fit_stacks
from likely.auto._target_model import TargetModel
from likely.auto._time_order import TimeCheck, caution_for, find_time_order, time_finding, unchecked_findings
from likely.compute import progress, progress_between, time_limit
from likely.selection import Fold

# What a second fit, without suspected columns or forward in time, takes beside the first.
_SECOND_FIT = 0.4


@dataclass
class Fitted:
    targets: list[TargetModel]
    dependence: Any  # None for one target
    assessment: Assessment
    n_rows: int
    validation: str
    leak: Leak | None
    time_check: TimeCheck | None
    findings: list[str]


def fit_dataset(data: Dataset, families: Any, deadline: float, seed: int) -> Fitted:
    """`deadline` is on the clock of `time.monotonic`, and infinite without a budget."""
    data = _within_budget(data, deadline, seed)
    order = find_time_order(data) if data.roles.time is None else None
    suspected = suspects(data, order.column if order else data.roles.time)
    # A forward fit of a stream's sample would say nothing of a fit of all rows.
    forward_order = order if data.fold is None else None
    first_share = 1 / (1 + _SECOND_FIT * (bool(suspected) + (forward_order is not None)))
    folds = [data.fold] if data.fold else shared_folds(data, fold_count(len(data.features)), seed)
    families_for = partial(choose_families, wanted=families)
    with progress_between(0, first_share):
        stacks, undone = _first_fit(data, families_for, folds, _part_of(deadline, first_share), seed)
    _remember_recurring(data, stacks)
    findings = [
        *nothing_fitted(stacks.each),
        *nothing_found(stacks.each),
        *blank_targets(data, stacks.each, families_for(stacks.each[0].job)),
        *rows_seen(data, stacks.each),
        *data.findings,
        *rows_recur(stacks.each),
    ]

    leak, time_check, is_found = None, None, stacks.assessment.beats_base_rate
    if forward_order is not None and is_found:
        with progress_between(first_share, first_share * (1 + _SECOND_FIT), "Forward in time"):
            until = _part_of(deadline, 0.5 if suspected else 1)
            time_check, forward = forward_in_time(data, forward_order, stacks, families_for, until, seed)
    if suspected and is_found:
        with progress_between(1 - first_share * _SECOND_FIT, 1, "Without possible leaks"):
            leak = without_suspects(data, suspected, stacks, families, folds, deadline, seed)

    assessment, validation = stacks.assessment, describe_folds(data, len(folds))
    if time_check is not None and time_check.is_headline:
        assessment = time_check.forward
        validation = (
            f"{FORWARD_FOLDS - 1} folds, each later in {time_check.order} than the rows it was fitted on"
        )
        for stack, later in zip(stacks.each, forward, strict=True):
            stack.model.caution = caution_for(stack.model.assessment, later)
            stack.model.assessment = later
    if time_check is not None:
        findings.insert(0, time_finding(time_check))
    elif is_found and data.roles.time is None:
        findings += unchecked_findings(data.features, order)
    if leak is not None:
        findings.insert(0, leak_finding(leak, stacks.assessment, assessment is stacks.assessment))
    findings += narrow_intervals(stacks.each)
    if undone:
        findings.append(f"The budget left no time for: {', '.join(dict.fromkeys(undone))}.")
    models, n_rows = [stack.model for stack in stacks.each], data.n_all or len(data.features)
    return Fitted(models, stacks.dependence, assessment, n_rows, validation, leak, time_check, findings)


def _remember_recurring(data: Dataset, stacks: Stacks) -> None:
    """Only where every row was held out, which a stream's and the earliest in time are not."""
    if data.roles.group is not None:  # a twin in the same group says nothing of one in a new group
        return
    for target, stack in zip(data.targets, stacks.each, strict=True):
        head = stack.model.head
        # No mean can move the chance of a pile to 0 or 1.
        has_pile = isinstance(head, NumberHead) and head.size is None and head.shape.piles
        if stack.model.assessment.beats_base_rate and len(stack.rows) == len(target.y) and not has_pile:
            held_out = stack.held_out[np.argsort(stack.rows)]
            stack.model.recurring = Recurring.fit(data.features, target.y, held_out, target.values)


def _within_budget(data: Dataset, deadline: float, seed: int) -> Dataset:
    """The rows, or a random share of them in their order if time is too short for all."""
    n_all = len(data.features)
    n_rows = n_all if data.fold else affordable_rows(data, deadline - time.monotonic())
    if n_rows == n_all:
        return data
    finding = f"The budget allowed {n_rows:,} of the {n_all:,} rows, which were drawn at random."
    rows = np.sort(np.random.default_rng(seed).permutation(n_all)[:n_rows])
    return replace(data.take(rows), findings=[*data.findings, finding])


def _part_of(deadline: float, share: float) -> float:
    """When this share of the time that is left will have passed."""
    now = time.monotonic()
    return now + share * (deadline - now)


def _first_fit(
    data: Dataset, families_for: Callable[[Job], list[Family]], folds: list[Fold], deadline: float, seed: int
) -> tuple[Stacks, list[str]]:
    """The stacks that are kept, with their explanations; and what the deadline left undone."""
    # No forward fold has seen the latest rows, so the model that is kept is a refit on all of them.
    refit = [] if data.times is None else [Fold(np.arange(len(data.features)), np.arange(0))]
    with progress_between(0, 0.9):
        stacks = fit_stacks(data, families_for, folds + refit, deadline, seed)
    undone = [name for stack in stacks.each if stack.members for name in stack.unfinished]
    progress("Finding the columns that matter", 0.9)
    with time_limit(0.7 * (deadline - time.monotonic())):
        for target, stack in zip(data.targets, stacks.each, strict=True):
            undone += explain_target(stack, target, families_for(stack.job), data.groups)
        for stack in stacks.each:
            refit_steady(stack, families_for(stack.job))
    return stacks, undone
