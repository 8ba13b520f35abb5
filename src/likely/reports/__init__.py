"""Plots, and the self-contained HTML pages made of them. Matplotlib is imported only to draw."""

from likely.reports import wording
from likely.reports._baskets import render_baskets
from likely.reports._cluster import cluster_verdict, describe_cluster, plot_cluster_map, render_clusters
from likely.reports._explore import column_kinds, how_odd, render_exploration
from likely.reports._figures import BLUE, GREY, MOST_PLOTS, PALE_BLUE, axes_or_new, label, load_plotting
from likely.reports._imputation import render_imputation
from likely.reports._model_pages import render_evaluation, render_report, write_report
from likely.reports._neighbors import render_neighbors
from likely.reports._network import network_drawing, render_network
from likely.reports._page import records, write_page
from likely.reports._plots import plot_calibration, plot_confusion, plot_curve, plot_effect, plot_predictions
from likely.reports._recommendations import render_recommendations
from likely.reports._reduction import plot_component_map, plot_explained, render_reduction
from likely.reports._scatter import colour_groups, colour_of, plot_scatter_matrix
from likely.reports._topics import render_topics

__all__ = [
    "BLUE",
    "GREY",
    "MOST_PLOTS",
    "PALE_BLUE",
    "axes_or_new",
    "cluster_verdict",
    "colour_groups",
    "colour_of",
    "column_kinds",
    "describe_cluster",
    "how_odd",
    "label",
    "load_plotting",
    "network_drawing",
    "plot_calibration",
    "plot_cluster_map",
    "plot_component_map",
    "plot_confusion",
    "plot_curve",
    "plot_effect",
    "plot_explained",
    "plot_predictions",
    "plot_scatter_matrix",
    "records",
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
