"""What a family needs to know of the work at hand, and what a family is."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Job:
    """One target's work for one fold."""

    task: str  # "class", "ordinal", "real" or "count"
    n_rows: int  # to train on
    n_columns: int  # with a category as one column
    n_numeric: int
    categorical: tuple[int, ...]  # which of those columns are categories
    n_encoded: int  # with a column for each level of a category
    n_characters: int  # of free text, in those rows
    n_unlabelled: int  # rows with a blank target that could be learned from
    n_outputs: int  # the classes, or 1 for a number
    seconds: float  # on one core: what a family that can scale its effort should take
    seed: int

    @property
    def has_classes(self) -> bool:
        return self.task in ("class", "ordinal")


@dataclass(frozen=True)
class Family:
    """A kind of model that the main job can stack."""

    name: str
    about: str  # a few plain words for the report
    build: Callable[[Job], Any]  # an unfitted estimator, or a boosting `Recipe`
    encoder: Callable[[], Any]  # makes the unfitted encoder of its input
    cost: Callable[[Job], float]  # seconds on one core for one fold
    applies: Callable[[Job], bool] = lambda job: True  # whether it can do the job at all
    promising: Callable[[Job], bool] = lambda job: True  # whether to try it without being asked
    level_means: bool = True  # whether a category of many levels also comes as the target's mean in each
    on_trial: bool = False  # whether to drop it if it earns no weight on the first folds
    essential: bool = False  # whether to try it whatever it costs
    steady: bool = False  # whether one fit to all rows does as well as the average of the folds' models
    streams: bool = False  # whether it can learn from a stream: by boosting, or by `fit_stream`
    uses_unlabelled: bool = False  # whether its `fit` takes the rows with a blank target, as `unlabelled`
    builds_on: str | None = None  # the family whose predictions it corrects
