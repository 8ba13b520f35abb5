"""Linear models for every kind of target, bases that let them fit curves, and naive Bayes."""

from likely.linear import _bases, multilabel, naive_bayes
from likely.linear._average import Average
from likely.linear._bases import Polynomial, RadialBasis, Splines
from likely.linear._cost import linear_cost
from likely.linear._count import CountRegressor
from likely.linear._graded import GradedPolynomial
from likely.linear._logistic import LogisticClassifier
from likely.linear._noise import Noise, Trend
from likely.linear._ordinal import OrdinalRegressor
from likely.linear._regressor import LinearRegressor
from likely.linear._results import Errors, Fit
from likely.linear._spread import Spread
from likely.linear._stream import Reader, Summary, survey
from likely.linear.multilabel import LabelDependence, LabelSets, MultiLabelClassifier
from likely.linear.naive_bayes import NaiveBayesClassifier, naive_bayes_cost

SAVED_CLASSES = (
    Average,
    CountRegressor,
    Errors,
    Fit,
    GradedPolynomial,
    LinearRegressor,
    LogisticClassifier,
    Noise,
    OrdinalRegressor,
    Spread,
    Trend,
    *_bases.SAVED_CLASSES,
    *multilabel.SAVED_CLASSES,
    *naive_bayes.SAVED_CLASSES,
)

__all__ = [
    "CountRegressor",
    "LabelDependence",
    "LabelSets",
    "LinearRegressor",
    "LogisticClassifier",
    "MultiLabelClassifier",
    "NaiveBayesClassifier",
    "OrdinalRegressor",
    "Polynomial",
    "RadialBasis",
    "Reader",
    "Splines",
    "Summary",
    "linear_cost",
    "naive_bayes_cost",
    "survey",
]
