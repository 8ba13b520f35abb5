"""Whether more rows would help: the leading family, fitted to fewer and fewer of them."""

from dataclasses import dataclass, replace

import numpy as np

from likely.auto._job import Family, Job
from likely.auto._members import Member, Training, cross_fit, objective_of
from likely.distributions import Warp, mean_and_error
from likely.selection import Curve, Fold

_SHARES = (1 / 8, 1 / 4, 1 / 2)
_FEWEST_ROWS, _ENOUGH_TEST_ROWS = 15, 600
_WORTHWHILE = 0.01


@dataclass(eq=False)
class LearningCurve:
    """The held-out loss of one family against the rows that it learned from."""

    family: str
    curve: Curve
    gain: float  # the share of the loss that the last doubling of the rows removed
    more_would_help: bool  # whether that was at least 1%, and more than chance


def learning_curve(
    family: Family, member: Member, job: Job, training: Training, warp: Warp, groups: np.ndarray | None
) -> LearningCurve | None:
    """`member` is the family as fitted to all rows. None if there are too few rows to take any away."""
    sizes = np.cumsum([len(fold.test) for fold in training.folds])
    folds = [
        fold
        for fold in training.folds[: max(2, int(np.searchsorted(sizes, _ENOUGH_TEST_ROWS)) + 1)]
        if len(fold.test)
    ]
    orders = [_shuffled(fold.train, groups, job.seed) for fold in folds]
    n_rows = np.mean([len(order) for order in orders])
    shares = [share for share in _SHARES if share * min(map(len, orders)) >= _FEWEST_ROWS]
    if not shares:
        return None
    _, y, weight, _ = training.sample(None, training._replace(folds=folds).tested)

    def held_out(share: float) -> np.ndarray:
        fewer = [
            Fold(np.sort(order[: int(share * len(order))]), fold.test)
            for order, fold in zip(orders, folds, strict=True)
        ]
        smaller = replace(job, n_rows=int(share * n_rows), seconds=share * job.seconds)
        return cross_fit(family, smaller, training._replace(folds=fewer)).held_out

    try:
        predictions = [*map(held_out, shares), member.held_out[: len(y)]]
    except ValueError:  # the user's own estimator may refuse so few rows
        return None
    losses = [
        objective_of(job).losses(each, y) if job.has_classes else np.abs(warp.inverse(each) - warp.inverse(y))
        for each in predictions
    ]
    scores, errors = np.transpose([mean_and_error(each, weight) for each in losses])
    gain, error = mean_and_error(losses[-2] - losses[-1], weight)
    rows = np.round(n_rows * np.array([*shares, 1])).astype(int)
    name = "log_loss" if job.has_classes else "absolute_error"
    return LearningCurve(
        family.name,
        Curve("rows learned from", rows, scores, name, None, errors),
        gain / (scores[-2] or 1),
        bool(gain > max(_WORTHWHILE * scores[-2], 1.5 * error)),
    )


def _shuffled(rows: np.ndarray, groups: np.ndarray | None, seed: int) -> np.ndarray:
    """A group's rows stay together, since more data brings new groups, and not more rows of the same ones."""
    rng = np.random.default_rng(seed)
    if groups is None:
        return rng.permutation(rows)
    distinct, codes = np.unique(groups[rows], return_inverse=True)
    return rows[np.argsort(rng.permutation(len(distinct))[codes], kind="stable")]
