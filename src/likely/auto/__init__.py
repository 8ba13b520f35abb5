"""The main job: infer the task, fit the families on shared folds, stack, calibrate and explain."""

from likely.auto._assessment import Assessment, Examples
from likely.auto._base_rate import BaseRate
from likely.auto._evaluation import Evaluation
from likely.auto._families import FAMILIES
from likely.auto._heads import Blend, ClassHead, NumberHead
from likely.auto._joint import Copula
from likely.auto._members import Constant, EstimatorModel, FoldModel
from likely.auto._model import AutoClassifier, AutoRegressor, fit
from likely.auto._target_model import Entry, TargetModel

SAVED_CLASSES = (
    Assessment,
    AutoClassifier,
    AutoRegressor,
    BaseRate,
    Blend,
    ClassHead,
    Constant,
    Copula,
    Entry,
    EstimatorModel,
    Examples,
    FoldModel,
    NumberHead,
    TargetModel,
)

__all__ = ["FAMILIES", "Assessment", "AutoClassifier", "AutoRegressor", "Evaluation", "TargetModel", "fit"]
