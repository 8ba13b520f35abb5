"""Naive Bayes for columns of mixed kinds, calibrated from its own leave-one-out scores."""

from likely.linear._cost import naive_bayes_cost
from likely.linear.naive_bayes._discrete import BernoulliColumns, CategoricalColumns, MultinomialColumns
from likely.linear.naive_bayes._estimator import NaiveBayesClassifier
from likely.linear.naive_bayes._gaussian import GaussianColumns

__all__ = ["NaiveBayesClassifier", "naive_bayes_cost"]

SAVED_CLASSES = (
    NaiveBayesClassifier,
    BernoulliColumns,
    CategoricalColumns,
    GaussianColumns,
    MultinomialColumns,
)
