"""What a report tells of a fitted stack: the words and columns that matter, their effects, and the learning curve."""

from collections.abc import Sequence

import numpy as np

from likely.auto._effects import effects
from likely.auto._importance import column_importance, telling_words
from likely.auto._job import Family
from likely.auto._learning_curve import learning_curve
from likely.auto._members import Encoded, objective_of, stack_of
from likely.auto._stacking import Stacked
from likely.auto._targets import Target
from likely.compute import OutOfTime, time_left


def explain_target(
    stacked: Stacked, target: Target, families: Sequence[Family], groups: np.ndarray | None
) -> list[str]:
    """Fill in these parts of the model, and return what the time limit left undone."""
    model, job, training = stacked.model, stacked.job, stacked.training
    if not model.assessment.beats_base_rate:
        return []
    members = {member.name: member for member in stacked.members}
    if "words" in members:
        model.words = telling_words(members["words"], target)
    each_fold = zip(
        training.folds, zip(*(member.models for member in stacked.kept), strict=True), strict=True
    )
    latest_first = [(fold.test, models) for fold, models in each_fold if len(fold.test)][::-1]
    undone = ["the columns' importance", "their effects", "the learning curve"]
    try:
        rises = column_importance(
            training.features, target.y, training.weight, latest_first, model.head.losses
        )
        base = objective_of(job).base_rate(training.y, training.weight)
        base_stack = np.broadcast_to(base, (len(target.y), len(stacked.kept), *base.shape[1:]))
        base_loss = float(np.average(model.head.losses(base_stack, target.y), weights=training.weight))
        model.importance = {column: rise / base_loss for column, rise in rises.items()}
        undone.pop(0)
        rows, models = latest_first[0]
        model.effects = effects(
            training.features,
            model.importance,
            rows,
            lambda features: model.head.respond(stack_of(models, Encoded(features))),
        )
        undone.pop(0)
        if training.stream is None and (family := _leading(stacked, families)):
            if 3 * family.cost(job) > time_left():  # a fit that was cut short would bend the curve
                return undone
            model.learning_curve = learning_curve(
                family, members[family.name], job, training, stacked.warp, groups
            )
    except OutOfTime:
        return undone
    return []


def _leading(stacked: Stacked, families: Sequence[Family]) -> Family | None:
    """The family with the best score of those that stand alone and were fitted on every fold."""
    alone = {family.name: family for family in families if family.builds_on is None}
    return next((alone[entry.family] for entry in stacked.model.leaderboard if entry.family in alone), None)
