"""The reports' plots, and a few for models of one or two columns, as functions that take and return Matplotlib axes.

Each draws on `ax`, or else on a new pyplot figure, which a notebook or `pyplot.show()` displays.
"""

from likely.plot._checks import calibration, confusion, curve, effect, predictions
from likely.plot._predictive import band, probability_map
from likely.plot._structure import clusters, components, network, pictures, scatter_matrix, variance

__all__ = [
    "band",
    "calibration",
    "clusters",
    "components",
    "confusion",
    "curve",
    "effect",
    "network",
    "pictures",
    "predictions",
    "probability_map",
    "scatter_matrix",
    "variance",
]
