"""Plots, and the self-contained HTML pages made of them. Matplotlib is imported only to draw."""

from likely.reports import wording
from likely.reports._baskets import render_baskets
from likely.reports._cluster import cluster_verdict, describe_cluster, render_clusters
from likely.reports._explore import column_kinds, render_exploration
from likely.reports._figures import MOST_PLOTS, load_plotting
from likely.reports._imputation import render_imputation
from likely.reports._model_pages import render_evaluation, render_report, write_report
from likely.reports._neighbors import render_neighbors
from likely.reports._network import render_network
from likely.reports._page import write_page
from likely.reports._plots import plot_calibration, plot_confusion, plot_curve, plot_effect, plot_predictions
from likely.reports._recommendations import render_recommendations
from likely.reports._reduction import render_reduction
from likely.reports._topics import render_topics

__all__ = [
    "MOST_PLOTS",
    "cluster_verdict",
    "column_kinds",
    "describe_cluster",
    "load_plotting",
    "plot_calibration",
    "plot_confusion",
    "plot_curve",
    "plot_effect",
    "plot_predictions",
    "render_baskets",
    "render_clusters",
    "render_evaluation",
    "render_exploration",
    "render_imputation",
    "render_neighbors",
    "render_network",
    "render_recommendations",
    "render_reduction",
    "render_report",
    "render_topics",
    "wording",
    "write_page",
    "write_report",
]
