"""Latent factors: principal and independent components, factor analysis, and the topics of documents."""

from likely.factors._corpus import TopicFinder, TopicSummary, find_topics
from likely.factors._factor_analysis import FactorAnalysis
from likely.factors._ica import ICA
from likely.factors._loading import TableRows
from likely.factors._lsa import LSA
from likely.factors._no_target import refuse_decisions
from likely.factors._pca import PCA
from likely.factors._reducer import Reducer
from likely.factors._reduction import METHODS, Reduction, reduce_table
from likely.factors._spectrum import refuse_overflow
from likely.factors._topics import Topics

SAVED_CLASSES = (ICA, LSA, PCA, FactorAnalysis, Reducer, TopicFinder, Topics)

__all__ = [
    "ICA",
    "LSA",
    "METHODS",
    "PCA",
    "FactorAnalysis",
    "Reducer",
    "Reduction",
    "TableRows",
    "TopicFinder",
    "TopicSummary",
    "Topics",
    "find_topics",
    "reduce_table",
    "refuse_decisions",
    "refuse_overflow",
]
