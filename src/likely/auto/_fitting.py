"""The main job, from prepared rows to fitted stacks and what the user should know of them."""

import math
import time
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from likely.auto._assessment import Assessment
from likely.auto._dataset import Dataset, describe_folds, shared_folds
from likely.auto._explaining import explain_target
from likely.auto._leaks import Leak, leak_finding, suspects
from likely.auto._plan import affordable_rows, choose_families, fold_count
from likely.auto._second_fits import FORWARD_FOLDS, forward_in_time, without_suspects
from likely.auto._stacking import Stacked
from likely.auto._stacks import fit_stacks
from likely.auto._target_model import TargetModel
from likely.auto._time_order import TimeCheck, TimeOrder, find_time_order, time_finding
from likely.compute import progress, progress_between, time_limit
from likely.errors import counted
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
    findings = list(data.findings)
    n_rows = data.n_all or affordable_rows(data, deadline - time.monotonic())
    if n_rows < len(data.features):
        findings.append(
            f"The budget allowed {n_rows:,} of the {len(data.features):,} rows, which were drawn at random."
        )
        data = data.take(np.sort(np.random.default_rng(seed).permutation(len(data.features))[:n_rows]))
    suspected, order = suspects(data), find_time_order(data) if data.times is None else None
    if data.fold is not None:  # a forward fit of the sample would say nothing of a fit of all rows
        findings += _unchecked_order(order) if data.roles.time is None else []
        order = None
    first_share = 1 / (1 + _SECOND_FIT * (bool(suspected) + (order is not None)))
    first_deadline = time.monotonic() + first_share * (deadline - time.monotonic())

    folds, families_for = (
        [data.fold] if data.fold else shared_folds(data, fold_count(n_rows), seed),
        partial(choose_families, wanted=families),
    )
    validation = describe_folds(data, len(folds))
    # No forward fold has seen the latest rows, so the model that is kept is a refit on all of them.
    refit = [] if data.times is None else [Fold(np.arange(n_rows), np.arange(0))]
    with progress_between(0, 0.9 * first_share):
        stacks = fit_stacks(data, families_for, folds + refit, first_deadline, seed)
    unfinished = [name for stack in stacks.each for name in stack.unfinished]
    progress("Finding the columns that matter", 0.9 * first_share)
    with time_limit(0.7 * (first_deadline - time.monotonic())):
        for target, stack in zip(data.targets, stacks.each, strict=True):
            unfinished += explain_target(stack, target, families_for(stack.job))
    findings = [
        *_nothing_found(data, stacks.each),
        *_blank_targets(data, stacks.each, families_for),
        *_rows_seen(data, stacks.each),
        *findings,
        *_narrow_intervals(stacks.each),
    ]

    leak, time_check, assessment = None, None, stacks.assessment
    if order is not None and assessment.beats_base_rate:
        with progress_between(first_share, first_share * (1 + _SECOND_FIT), "Forward in time"):
            until = time.monotonic() + (deadline - time.monotonic()) / (1 + bool(suspected))
            time_check, forward = forward_in_time(data, order, stacks, families_for, until, seed)
        if time_check is not None and time_check.is_headline:
            assessment = time_check.forward
            validation = (
                f"{FORWARD_FOLDS - 1} folds, each later in {time_check.order} than the rows it was fitted on"
            )
            for stack, later in zip(stacks.each, forward, strict=True):
                stack.model.assessment = later
    findings = [time_finding(time_check), *findings] if time_check else [*findings, *_undeclared_date(data)]
    if suspected and stacks.assessment.beats_base_rate:
        with progress_between(1 - first_share * _SECOND_FIT, 1, "Without possible leaks"):
            leak = without_suspects(data, suspected, stacks, families, folds, deadline, seed)
        findings = [leak_finding(leak, stacks.assessment), *findings] if leak else findings
    if unfinished:
        findings.append(f"The budget left no time for: {', '.join(dict.fromkeys(unfinished))}.")
    models = [stack.model for stack in stacks.each]
    return Fitted(models, stacks.dependence, assessment, n_rows, validation, leak, time_check, findings)


def _blank_targets(data: Dataset, stacks: list[Stacked], families_for: Any) -> list[str]:
    if not data.n_blank:
        return []
    learners = {family.name for family in families_for(stacks[0].job) if family.uses_unlabelled}
    rows = counted(data.n_blank, "row has a blank target and was", "rows have a blank target and were")
    if any(member.name in learners for stack in stacks for member in stack.kept):
        return [f"{rows} used as unlabelled data, which improved the held-out score."]
    return [f"{rows} left out."]


def _rows_seen(data: Dataset, stacks: list[Stacked]) -> list[str]:
    if data.fold is None:
        return []
    by_rows: dict[int, dict[str, None]] = {}
    for member in (member for stack in stacks for member in stack.members):
        by_rows.setdefault(member.n_rows, {})[member.name] = None
    is_all = data.all_rows is not None and data.all_rows.is_all
    parts = [
        f"{', '.join(names)} saw {'all' if is_all and n > len(data.fold.train) else 'a sample of'} {n:,} training rows"
        for n, names in sorted(by_rows.items(), reverse=True)
    ]
    return [f"The table was streamed: {'; '.join(parts)}."] if parts else []


def _unchecked_order(order: TimeOrder | None) -> list[str]:
    if order is None or order.column is not None:
        return []
    return [
        "The rows drift along the file, but were held out at random. If you will predict later rows, the score may "
        "be too good: add a column for the time, and name it with --time."
    ]


def _undeclared_date(data: Dataset) -> list[str]:
    dates = [column.name for column in data.schema.used if column.kind == "date"]
    if not dates or data.roles.time is not None:
        return []
    return [
        f"{dates[0]!r} holds dates, but rows were held out at random. If you will predict later rows from "
        f"earlier ones, the score may be too good: declare it with --time {dates[0]!r}."
    ]


def _narrow_intervals(stacks: list[Stacked]) -> list[str]:
    """Calibration fails where held-out rows are unlike each other, as later periods and new groups can be."""
    findings = []
    for stack in stacks:
        assessment = stack.model.assessment
        held = assessment.scores.get("coverage", 1.0)
        if held < min(0.85, 0.9 - 3 * math.sqrt(0.9 * 0.1 / assessment.n_rows)):
            findings.append(
                f"The 90% intervals for {stack.model.name!r} held only {held:.0%} of the held-out rows. "
                "Expect them to be too narrow for new rows too."
            )
    return findings


def _nothing_found(data: Dataset, stacks: list[Stacked]) -> list[str]:
    names = [
        repr(target.name)
        for target, stack in zip(data.targets, stacks, strict=True)
        if not stack.model.assessment.beats_base_rate and np.any(target.y != target.y[0])
    ]
    if not names:
        return []
    return [
        f"Nothing was found: the columns predict {', '.join(names)} no better than the base rate, beyond what chance "
        "would give."
    ]
