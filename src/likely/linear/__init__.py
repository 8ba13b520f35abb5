"""Linear models for every kind of target, bases that let them fit curves, and naive Bayes."""

from likely.linear import _bases
from likely.linear._average import Average
from likely.linear._bases import Polynomial, RadialBasis, Splines
from likely.linear._cost import linear_cost
from likely.linear._logistic import LogisticClassifier
from likely.linear._noise import Noise, Trend
from likely.linear._regressor import LinearRegressor
from likely.linear._results import Errors, Fit
from likely.linear._spread import Spread

SAVED_CLASSES = (
    Average,
    Errors,
    Fit,
    LinearRegressor,
    LogisticClassifier,
    Noise,
    Spread,
    Trend,
    *_bases.SAVED_CLASSES,
)

__all__ = ["LinearRegressor", "LogisticClassifier", "Polynomial", "RadialBasis", "Splines", "linear_cost"]
