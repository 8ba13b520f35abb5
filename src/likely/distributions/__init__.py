"""Predictive distributions, their scores and calibration, and decisions made from them."""

from likely.distributions._base import Distribution
from likely.distributions._categorical import Categorical, match_labels
from likely.distributions._class_calibration import ClassCalibration
from likely.distributions._continuous import Normal, StudentT
from likely.distributions._cost_table import CostTable
from likely.distributions._counts import NegativeBinomial, Poisson, Rounded
from likely.distributions._decide import Asymmetric, Decision, decide
from likely.distributions._estimators import (
    Classifier,
    Regressor,
    own_dist,
    predict_dist,
    scorer,
    unwrap,
)
from likely.distributions._joint import Joint, MultiTarget, normal_scores
from likely.distributions._mixture import MixtureDistribution
from likely.distributions._pile import Pile
from likely.distributions._quantiles import Quantiles
from likely.distributions._residual_shape import ResidualShape
from likely.distributions._scores import (
    Reliability,
    brier,
    calibration_error,
    coverage,
    crps,
    log_loss,
    mean_and_error,
    reliability,
    score_table,
)
from likely.distributions._validation import check_weights, validated
from likely.distributions._warp import Warp

SAVED_CLASSES = (ClassCalibration, Pile, Reliability, ResidualShape, Warp)

__all__ = [
    "Asymmetric",
    "Categorical",
    "ClassCalibration",
    "Classifier",
    "CostTable",
    "Decision",
    "Distribution",
    "Joint",
    "MixtureDistribution",
    "MultiTarget",
    "NegativeBinomial",
    "Normal",
    "Poisson",
    "Quantiles",
    "Regressor",
    "Reliability",
    "ResidualShape",
    "Rounded",
    "StudentT",
    "Warp",
    "brier",
    "calibration_error",
    "check_weights",
    "coverage",
    "crps",
    "decide",
    "log_loss",
    "match_labels",
    "mean_and_error",
    "normal_scores",
    "own_dist",
    "predict_dist",
    "reliability",
    "score_table",
    "scorer",
    "unwrap",
    "validated",
]
