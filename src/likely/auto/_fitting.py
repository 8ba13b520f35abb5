"""The main job, from prepared rows to fitted stacks."""

import math
import time
from dataclasses import dataclass
from typing import Any

import numpy as np

from likely.auto._assessment import Assessment, assess_jointly
from likely.auto._dataset import Dataset, shared_folds
from likely.auto._joint import fit_dependence
from likely.auto._plan import affordable_rows, choose_families, fold_count, make_job
from likely.auto._stacking import Stacked, fit_target
from likely.auto._target_model import TargetModel
from likely.compute import progress
from likely.distributions import score_table
from likely.selection import make_folds


@dataclass
class Fitted:
    targets: list[TargetModel]
    dependence: Any  # None for one target
    assessment: Assessment
    n_rows: int
    n_folds: int
    findings: list[str]


def fit_dataset(data: Dataset, families: Any, deadline: float, seed: int) -> Fitted:
    """`deadline` is on the clock of `time.monotonic`, and infinite without a budget."""
    findings = list(data.findings)
    if (n_rows := affordable_rows(data, deadline - time.monotonic())) < len(data.features):
        findings.append(
            f"The budget allowed {n_rows:,} of the {len(data.features):,} rows, which were drawn at random."
        )
        data = data.take(np.sort(np.random.default_rng(seed).permutation(len(data.features))[:n_rows]))
    folds = shared_folds(data, fold_count(n_rows), seed)
    stacks: list[Stacked] = []
    for done, target in enumerate(data.targets):
        job = make_job(data, target, len(folds), seed)

        def report(step: str, share: float, done: int = done) -> None:
            progress(step, (done + share) / len(data.targets))

        # With several targets, one more share of the time goes to joining them.
        shares_left = len(data.targets) - done + (len(data.targets) > 1)
        seconds = math.inf if math.isinf(deadline) else (deadline - time.monotonic()) / shares_left
        stacks.append(fit_target(data, target, job, choose_families(job, families), folds, seconds, report))
    dependence, assessment = (
        (None, stacks[0].model.assessment) if len(stacks) == 1 else _join(data, stacks, seed)
    )
    if unfinished := list(dict.fromkeys(name for stack in stacks for name in stack.unfinished)):
        findings.append(f"The budget left no time for: {', '.join(unfinished)}.")
    findings = [*_nothing_found(data, stacks), *findings, *_narrow_intervals(stacks)]
    return Fitted([stack.model for stack in stacks], dependence, assessment, n_rows, len(folds), findings)


def _join(data: Dataset, stacks: list[Stacked], seed: int) -> tuple[Any, Assessment]:
    """The targets' dependence, and the joint assessment, for which each half of the rows is joined by the other."""
    rows, names = stacks[0].rows, [target.name for target in data.targets]
    weight, groups = (None if column is None else column[rows] for column in (data.weight, data.groups))
    truth = np.column_stack([target.values[rows].astype(object) for target in data.targets])

    held_out = [stack.held_out for stack in stacks]

    def fitted_to(part: Any) -> Any:
        return fit_dependence(
            data.targets, [d[part] for d in held_out], rows[part], None if weight is None else weight[part]
        )

    dependence = fitted_to(slice(None))
    scores = score_table(dependence(held_out, names), truth)
    if len(np.unique(rows if groups is None else groups)) > 1:
        for train, test in make_folds(len(rows), 2, groups=groups, random_state=seed):
            scores["log_loss"][test] = score_table(
                fitted_to(train)([d[test] for d in held_out], names), truth[test]
            )["log_loss"]
    return dependence, assess_jointly(scores, [stack.base for stack in stacks], truth, weight, groups)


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
