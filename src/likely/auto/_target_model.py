"""The fitted stack for one target."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from likely.auto._assessment import Assessment
from likely.auto._base_rate import BaseRate
from likely.auto._heads import ClassHead, NumberHead
from likely.auto._members import Encoded, FoldModel
from likely.compute import parallel_map, row_blocks
from likely.distributions import Distribution
from likely.tables import Features

_BLOCK_CELLS = 1 << 21


class Entry(NamedTuple):
    """A family's own held-out score, its share of the stack, and the folds that it was scored on."""

    family: str
    score: float
    weight: float
    folds: int


@dataclass(eq=False)
class TargetModel:
    """`folds` holds, for each fold, one model of each family that earned a weight; `head` combines them.

    `importance` is the rise in held-out loss when a column is shuffled, as a share of the base rate's loss.
    """

    name: str
    folds: list[list[FoldModel]]
    head: ClassHead | NumberHead
    base_rate: BaseRate
    assessment: Assessment
    leaderboard: list[Entry]
    importance: dict[str, float]
    words: dict[str, list[tuple[str, float]]]

    @property
    def leaderboard_score(self) -> str:
        return "log_loss" if isinstance(self.head, ClassHead) else "rmse"

    def predict_dist(self, features: Features) -> Distribution:
        blocks = row_blocks(len(features), max(256, _BLOCK_CELLS // (8 * len(features.sources) + 1)))

        def predict(work: tuple[list[FoldModel], slice]) -> np.ndarray:
            models, rows = work
            encoded = Encoded(features if len(blocks) == 1 else features.take(rows))
            return np.stack([encoded.prediction(model) for model in models], axis=1)

        parts = parallel_map(predict, [(models, rows) for models in self.folds for rows in blocks])
        stacks = [
            np.concatenate(parts[start : start + len(blocks)]) for start in range(0, len(parts), len(blocks))
        ]
        return self.head(stacks, features)
