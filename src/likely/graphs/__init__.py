"""Graphs of which columns depend on which."""

from likely.graphs._coding import Coding
from likely.graphs._estimator import GraphicalLasso
from likely.graphs._network import Network, NetworkModel, find_network

SAVED_CLASSES = (Coding, GraphicalLasso, NetworkModel)

__all__ = ["GraphicalLasso", "Network", "NetworkModel", "find_network"]
