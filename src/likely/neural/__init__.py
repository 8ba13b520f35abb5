"""Ensembles of multilayer networks that size, stop and calibrate themselves."""

from likely.neural._estimator import NeuralClassifier, NeuralRegressor
from likely.neural._inputs import DenseEncoding, SparseEncoding
from likely.neural._network import Network
from likely.neural._plan import neural_cost

SAVED_CLASSES = (DenseEncoding, Network, NeuralClassifier, NeuralRegressor, SparseEncoding)

__all__ = ["NeuralClassifier", "NeuralRegressor", "neural_cost"]
