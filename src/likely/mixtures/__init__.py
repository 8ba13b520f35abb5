"""Mixtures and densities, and what they tell about a table: its clusters, and a first look at it."""

from likely.mixtures._classifier import MixtureClassifier
from likely.mixtures._clustering import Clustering, ClusterModel, Map, find_clusters
from likely.mixtures._components import Components
from likely.mixtures._encoding import Encoding
from likely.mixtures._exploration import Exploration, Scatter, explore_table
from likely.mixtures._kernel_density import KernelDensity
from likely.mixtures._mixture import Mixture
from likely.mixtures._prepared import Preparation
from likely.mixtures._traits import Cluster, LevelTrait, NumberTrait

SAVED_CLASSES = (ClusterModel, Components, Encoding, KernelDensity, Mixture, MixtureClassifier, Preparation)

__all__ = [
    "Cluster",
    "ClusterModel",
    "Clustering",
    "Exploration",
    "KernelDensity",
    "LevelTrait",
    "Map",
    "Mixture",
    "MixtureClassifier",
    "NumberTrait",
    "Scatter",
    "explore_table",
    "find_clusters",
]
