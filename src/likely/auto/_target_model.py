"""The fitted stack for one target."""

from collections import defaultdict
from dataclasses import dataclass, field
from itertools import product
from typing import NamedTuple

import numpy as np

from likely.auto._assessment import Assessment
from likely.auto._base_rate import BaseRate
from likely.auto._effects import Effect
from likely.auto._heads import ClassHead, NumberHead, Standing
from likely.auto._learning_curve import LearningCurve
from likely.auto._members import Encoded, FoldModel, stack_of
from likely.auto._recurring import Recurring
from likely.auto._territory import Territory
from likely.compute import parallel_map, row_blocks
from likely.distributions import Distribution
from likely.tables import Features

_BLOCK_CELLS = 1 << 21


class Entry(NamedTuple):
    """A family's own held-out score, its share of the stack, the folds that scored it, and the rows of one."""

    family: str
    score: float
    weight: float
    folds: int
    rows: int


@dataclass(eq=False)
class TargetModel:
    """`folds` holds, for each fold, one model of each family that earned a weight; `head` combines them.

    A family that was refitted to all rows has the same model in every fold.

    `importance` is the rise in held-out loss when a column is shuffled, as a share of the base rate's loss.
    """

    name: str
    folds: list[list[FoldModel]]
    head: ClassHead | NumberHead
    base_rate: BaseRate
    assessment: Assessment
    leaderboard: list[Entry]
    importance: dict[str, float] = field(default_factory=dict)
    words: dict[str, list[tuple[str, float]]] = field(default_factory=dict)
    effects: list[Effect] = field(default_factory=list)
    learning_curve: LearningCurve | None = None
    recurring: Recurring | None = None
    caution: float = 1.0  # how many times less sharp to be after the last training date

    @property
    def leaderboard_score(self) -> str:
        return "log_loss" if isinstance(self.head, ClassHead) else "rmse"

    def predict_dist(self, features: Features, territory: Territory, is_later: np.ndarray) -> Distribution:
        caution = np.where(is_later, self.caution, 1.0)
        copies, trust = self.copies(features), self.recurring.trust if self.recurring else 0.0
        features, doubt = self.tamed(features, territory)
        base = self.base_rate.dist(self.base_rate.rows(1))
        return self.head(self._stacks(features), features, base, Standing(doubt, caution, *copies, trust))

    def copies(self, features: Features) -> tuple[np.ndarray, np.ndarray]:
        """The rows that are taken for copies of a training row, and its target."""
        return self.recurring.recall(features) if self.recurring else (np.arange(0), np.arange(0))

    def tamed(self, features: Features, territory: Territory) -> tuple[Features, np.ndarray]:
        """The features that the families are given, and each row's doubt."""
        is_unmeasured = self.assessment.beats_base_rate and not self.importance  # as a budget can leave it
        # Models of counts are exponential in their inputs, so they must not follow those far outside.
        return territory.tamed(
            features, None if is_unmeasured else self.importance, pull_in_all=self.base_rate.task == "count"
        )

    def respond(self, features: Features, fold: int) -> np.ndarray:
        """One fold's probabilities, (n, K), or its numbers, (n, 1)."""
        return self.head.respond(stack_of(self.folds[fold], Encoded(features)))

    def uncertainty(self, features: Features) -> np.ndarray:
        """Larger for the rows whose labels would teach more."""
        unsure = self.head.uncertainty(self._stacks(features))
        unsure[self.copies(features)[0]] = -np.inf
        return unsure

    def _stacks(self, features: Features) -> list[np.ndarray]:
        blocks = row_blocks(len(features), max(256, _BLOCK_CELLS // (8 * len(features.sources) + 1)))
        # A refit stands in every fold, and is asked once.
        own = [self.folds[0], *([m for m in models if m not in self.folds[0]] for models in self.folds[1:])]

        def predict(work: tuple[list[FoldModel], slice]) -> list[np.ndarray]:
            models, rows = work
            encoded = Encoded(features if len(blocks) == 1 else features.take(rows))
            return [encoded.prediction(model) for model in models]

        work = list(product(filter(None, own), blocks))
        parts = defaultdict(list)
        for (models, _), predictions in zip(work, parallel_map(predict, work), strict=True):
            for model, prediction in zip(models, predictions, strict=True):
                parts[model].append(prediction)
        return [np.stack([np.concatenate(parts[model]) for model in models], axis=1) for models in self.folds]
