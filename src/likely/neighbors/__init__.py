"""Nearest-neighbour search, and the models built on it."""

from likely.neighbors._index import NeighborIndex
from likely.neighbors._knn import KNNClassifier, KNNRegressor
from likely.neighbors._knn_base import neighbors_cost
from likely.neighbors._shares import ShareCalibration
from likely.neighbors._similar import Matches, match_rows, similar_rows
from likely.neighbors._spreading import LabelSpreading

SAVED_CLASSES = (KNNClassifier, KNNRegressor, LabelSpreading, NeighborIndex, ShareCalibration)

__all__ = [
    "KNNClassifier",
    "KNNRegressor",
    "LabelSpreading",
    "Matches",
    "NeighborIndex",
    "match_rows",
    "neighbors_cost",
    "similar_rows",
]
