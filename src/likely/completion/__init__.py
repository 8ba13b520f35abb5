"""Predicting unseen entries from seen ones: the blank cells of a table, and ratings or clicks."""

from likely.completion._steps import Steps
from likely.completion.imputer._coding import LevelCoding, NumberCoding
from likely.completion.imputer._columns import Layout, Target
from likely.completion.imputer._estimator import Blanks, Imputer
from likely.completion.imputer._gaussians import Mixtures
from likely.completion.imputer._group import Group
from likely.completion.imputer._heads import LevelHead, NumberHead, Skill
from likely.completion.recommender._clicks import ClickModel
from likely.completion.recommender._columns import Description
from likely.completion.recommender._estimator import Recommender
from likely.completion.recommender._identifiers import Identifiers
from likely.completion.recommender._interactions import Interactions
from likely.completion.recommender._log import read_log
from likely.completion.recommender._ratings import Habits, RatingModel, Scale
from likely.completion.recommender._variational import Beliefs, Prior

SAVED_CLASSES = (
    *(
        Group,
        Imputer,
        Layout,
        LevelCoding,
        LevelHead,
        Mixtures,
        NumberCoding,
        NumberHead,
        Skill,
        Steps,
        Target,
    ),
    *(
        Beliefs,
        ClickModel,
        Description,
        Habits,
        Identifiers,
        Interactions,
        Prior,
        RatingModel,
        Recommender,
        Scale,
    ),
)

__all__ = ["Blanks", "Imputer", "Recommender", "read_log"]
