"""The page of `likely cluster`, and its clusters in words."""

from typing import TYPE_CHECKING, Any

import numpy as np

from likely.reports import wording
from likely.reports._figures import label, short_tick, svg
from likely.reports._page import render_page
from likely.reports._scatter import colour_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from likely.mixtures import Cluster, Clustering, Map

_MOST_IN_WORDS = 3
_FORMS = {
    "spherical": "round and equally wide, once every number is standardised",
    "diagonal": "spread along each column separately",
    "tied": "of one shared shape, in which columns may move together",
    "full": "of different shapes, in which columns may move together",
}


def render_clusters(found: "Clustering") -> str:
    """A page of how many clusters there are, where they lie and what sets each apart."""
    chances, preparation = found.n_clusters_proba, found.model.preparation_
    likely_enough = [count for count, chance in chances.items() if chance >= 0.001]
    shown = range(max(min(chances), min(likely_enough) - 2), min(max(chances), max(likely_enough) + 2) + 1)
    sources = np.array(found.features.sources, object)
    return render_page(
        "cluster.html",
        found=found,
        verdict=cluster_verdict(found),
        chances=[(wording.counted(count, "cluster"), chances[count]) for count in shown],
        map=svg(plot_cluster_map, found.map, found.labels[found.map.rows], size=(6.2, 4.6)),
        form=_FORMS[found.model.mixture_.covariance_],
        n_unsure=int(np.sum(found.proba.max(axis=1) < 0.8)),
        numbers=sources[preparation.numbers].tolist(),
        logged=sources[preparation.numbers[preparation.scaling.skewed]].tolist(),
        categories=sources[preparation.categories].tolist(),
        describe=describe_cluster,
        colour_of=colour_of,
        value=shown_value,
    )


def cluster_verdict(found: "Clustering") -> str:
    """How many clusters there are, in a sentence that is no surer than the evidence."""
    count = found.model.mixture_.n_components_
    chance = found.n_clusters_proba[count]
    if found.was_given:
        return f"The rows are divided into {wording.counted(len(found.clusters), 'cluster')}, as asked."
    if found.at_limit:
        return f"There are {count} clusters or more: that is the most that were tried."
    hedge = "very probably" if chance > 0.95 else "probably" if chance > 0.5 else "perhaps"
    claim = f"The rows {hedge} form one group" if count == 1 else f"There are {hedge} {count} clusters"
    return f"{claim} (probability {wording.percent(chance)})."


def describe_cluster(cluster: "Cluster") -> str:
    """The strongest traits of a cluster, such as "higher mass (5,000 against 3,700); island is Biscoe (99%)"."""
    phrases = [_phrase(trait) for trait in cluster.traits[:_MOST_IN_WORDS]]
    return "; ".join(phrases) or "no single column sets it apart"


def _phrase(trait: Any) -> str:
    column = wording.clipped(trait.column)
    if hasattr(trait, "quartiles"):
        low, median, high = map(shown_value, trait.quartiles)
        if not trait.direction:
            return f"middling {column} (half from {low} to {high})"
        words = ("earlier", "later") if isinstance(trait.elsewhere, str) else ("lower", "higher")
        elsewhere = shown_value(trait.elsewhere)
        if median == elsewhere:
            return f"{column} more often {words[trait.direction > 0]} than the usual {median}"
        return f"{words[trait.direction > 0]} {column} ({median} against {elsewhere})"
    if trait.share > trait.elsewhere:
        how = "always" if trait.share == 1 else "mostly" if trait.share > 0.5 else "more often"
    else:
        how = "never" if trait.share == 0 else "less often"
    share, rest = (s if s in (0, 1) else min(max(s, 0.01), 0.99) for s in (trait.share, trait.elsewhere))
    return f"{column} is {how} {shown_value(trait.level)} ({share:.0%} against {rest:.0%})"


def shown_value(value: Any) -> str:
    """A cell for a reader: a level or date as it is, a year without a comma, other numbers to five digits."""
    if value is None or isinstance(value, str):
        return "blank" if value is None else wording.clipped(value)
    return f"{value:,.0f}" if 10_000 <= abs(value) < 1e12 else f"{value + 0.0:.5g}"


def plot_cluster_map(plane: "Map", labels: np.ndarray, ax: "Axes") -> None:
    points, is_line = plane.points, plane.points.shape[1] == 1
    if is_line:
        points = np.column_stack([points, np.random.default_rng(0).uniform(size=len(points))])
    size = float(np.clip(90 / np.sqrt(len(points)), 2.8, 7))
    for number in np.unique(labels):
        own = points[(labels == number) & ~np.isnan(points).any(axis=1)]
        if len(own):
            colour = colour_of(number - 1)
            ax.plot(*own.T, "o", color=colour, ms=size, mew=0, alpha=0.7)
            ring = {"boxstyle": "circle,pad=0.2", "facecolor": "white", "edgecolor": colour, "alpha": 0.9}
            x, y = np.median(own, axis=0)
            ax.text(x, y, str(number), ha="center", va="center", weight="bold", size="small", bbox=ring)
    titles = [", ".join(label(name, 24) for name in names) for names in plane.axes]
    if plane.share is None:
        for axis in ax.xaxis, ax.yaxis:
            axis.set_major_formatter(short_tick)
    else:
        titles = [f"led by {title}" for title in titles]
        ax.set(xticks=[], yticks=[])
        ax.figure.subplots_adjust(left=0.06, bottom=0.07, top=0.98)
    ax.set(xlabel=titles[0], ylabel="spread out at random" if is_line else titles[1])
    if is_line:
        ax.set_yticks([])
