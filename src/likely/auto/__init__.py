"""The main job: infer the task, fit the families on shared folds, stack, calibrate and explain."""

from likely.auto._assessment import Assessment, Examples
from likely.auto._base_rate import BaseRate
from likely.auto._effects import Effect
from likely.auto._evaluation import Evaluation
from likely.auto._families import FAMILIES
from likely.auto._fit import fit
from likely.auto._heads import Blend, ClassHead, NumberHead
from likely.auto._joint import Copula
from likely.auto._leaks import Leak
from likely.auto._learning_curve import LearningCurve
from likely.auto._level_means import LevelMeans
from likely.auto._marginals import Marginals
from likely.auto._members import Constant, EstimatorModel, FoldModel
from likely.auto._model import AutoClassifier, AutoRegressor
from likely.auto._recurring import Recurring
from likely.auto._target_model import Entry, TargetModel
from likely.auto._territory import Ellipsoid, Territory
from likely.auto._time_order import TimeCheck

SAVED_CLASSES = (
    Assessment,
    AutoClassifier,
    AutoRegressor,
    BaseRate,
    Blend,
    ClassHead,
    Constant,
    Copula,
    Effect,
    Ellipsoid,
    Entry,
    EstimatorModel,
    Examples,
    FoldModel,
    Leak,
    LearningCurve,
    LevelMeans,
    Marginals,
    NumberHead,
    Recurring,
    TargetModel,
    Territory,
    TimeCheck,
)

__all__ = ["FAMILIES", "Assessment", "AutoClassifier", "AutoRegressor", "Evaluation", "TargetModel", "fit"]
