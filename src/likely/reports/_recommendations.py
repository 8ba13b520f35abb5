"""The page of `likely recommend`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from likely.reports import wording
from likely.reports._page import records, render_page
from likely.reports._plots import choice_svg

if TYPE_CHECKING:
    from likely.completion import Recommender

_MOST_LISTS, _LIST_LENGTH = 6, 5


def _verdict(model: "Recommender") -> list[str]:
    """What the model was fitted on, and how it did on held-out pairs, as sentences."""
    counts = [(len(model.users_), "user"), (len(model.items_), "item")]
    pairs = wording.counted(len(model.seen_.items), "rating" if model.has_ratings else "click")
    sentences, scores = (
        [f"{pairs}, from {' and '.join(wording.counted(*count) for count in counts)}."],
        model.held_out_,
    )
    if "rmse" in scores:
        own, base = wording.number(scores["rmse"]), wording.number(scores["baseline_rmse"])
        sentences.append(
            f"Held-out ratings are missed by {own} (RMSE); always guessing the mean misses by {base}."
        )
    elif scores:
        own, base = wording.percent(scores["recall_at_10"]), wording.percent(scores["baseline_recall_at_10"])
        sentences.append(
            f"A user's top ten hold {own} of held-out clicks; the ten most popular items hold {base}."
        )
    return sentences


def render_recommendations(
    model: "Recommender", source: str | None = None, notices: Sequence[str] = ()
) -> str:
    """A page with the held-out scores, some users' lists, and the neighbours of the most popular items."""
    by_activity = np.argsort(model.seen_.user_counts()[:-1], kind="stable")
    users = by_activity[np.unique(np.linspace(0, len(by_activity) - 1, _MOST_LISTS).astype(int))]
    items = np.argsort(-model.item_counts_[:-1], kind="stable")[:_MOST_LISTS]
    curve, scores = model.selection_, list(model.held_out_.values())
    xlabel = "Passes over the ratings" if model.has_ratings else "Factors"
    return render_page(
        "recommendations.html",
        model=model,
        source=source,
        notices=notices,
        verdict=_verdict(model),
        beats_baseline=not scores or (scores[0] < scores[1] if model.has_ratings else scores[0] > scores[1]),
        user_lists=[
            (model.users_[user], n, records(model.recommendation_columns(model.users_[[user]], _LIST_LENGTH)))
            for user, n in zip(users, model.seen_.user_counts()[users].tolist(), strict=True)
        ],
        item_lists=[
            (model.items_[item], n, records(model.similarity_columns(model.items_[[item]], _LIST_LENGTH)))
            for item, n in zip(items, model.item_counts_[items].tolist(), strict=True)
        ],
        choice=curve and choice_svg(curve, xlabel, f"Held-out {curve.score_name.upper()}"),
    )
