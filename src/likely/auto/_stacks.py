"""Fitting every target of some rows, and joining them."""

import math
import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from likely.auto._assessment import Assessment, assess_jointly
from likely.auto._dataset import Dataset
from likely.auto._job import Family, Job
from likely.auto._joint import fit_dependence
from likely.auto._plan import make_job
from likely.auto._stacking import Stacked, fit_target
from likely.compute import progress_between
from likely.distributions import score_table
from likely.selection import Fold, make_folds


class Stacks(NamedTuple):
    each: list[Stacked]
    dependence: Any  # None for one target
    assessment: Assessment

    @property
    def is_complete(self) -> bool:
        """Whether time allowed some family for every target."""
        return all(stack.members or not stack.unfinished for stack in self.each)


def fit_stacks(
    data: Dataset,
    families_for: Callable[[Job], list[Family]],
    folds: list[Fold],
    deadline: float,
    seed: int,
    effort: float = 1.0,
) -> Stacks:
    """`deadline` is on the clock of `time.monotonic`, and infinite without a budget."""
    stacks: list[Stacked] = []
    for done, target in enumerate(data.targets):
        job = make_job(data, target, max(len(fold.train) for fold in folds), seed)
        # With several targets, one more share of the time goes to joining them.
        shares_left = len(data.targets) - done + (len(data.targets) > 1)
        seconds = math.inf if math.isinf(deadline) else (deadline - time.monotonic()) / shares_left
        families, job = families_for(job), replace(job, seconds=effort * job.seconds)
        with progress_between(done / len(data.targets), (done + 1) / len(data.targets)):
            stacks.append(fit_target(data, target, job, families, folds, seconds))
    if len(stacks) == 1:
        return Stacks(stacks, None, stacks[0].model.assessment)
    return Stacks(stacks, *_join(data, stacks, seed))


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
