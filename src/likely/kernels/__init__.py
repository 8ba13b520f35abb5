"""Gaussian processes and support vector machines that choose their own hyperparameters."""

from likely.kernels._cost import gp_cost, svm_cost
from likely.kernels._coupling import Sigmoids
from likely.kernels._covariance import Constant, Kernel, Product, Sum
from likely.kernels._gp_classifier import GPClassifier
from likely.kernels._gp_regressor import GPRegressor
from likely.kernels._machines import LinearMachines, RBFMachines
from likely.kernels._posterior import ExactPosterior, InducingPosterior
from likely.kernels._shapes import RBF, Linear, Matern, Periodic
from likely.kernels._svm_classifier import SVMClassifier
from likely.kernels._svm_regressor import SVMRegressor

SAVED_CLASSES = (
    *(GPClassifier, GPRegressor, ExactPosterior, InducingPosterior),
    *(RBF, Constant, Linear, Matern, Periodic, Product, Sum),
    *(SVMClassifier, SVMRegressor, LinearMachines, RBFMachines, Sigmoids),
)

__all__ = [
    "RBF",
    "Constant",
    "GPClassifier",
    "GPRegressor",
    "Kernel",
    "Linear",
    "Matern",
    "Periodic",
    "Product",
    "SVMClassifier",
    "SVMRegressor",
    "Sum",
    "gp_cost",
    "svm_cost",
]
