"""The page of `likely topics`."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from likely.reports._page import render_page
from likely.reports._plots import choice_svg

if TYPE_CHECKING:
    from likely.factors import TopicSummary

_MOST_DESCRIBED, _N_WORDS, _N_DOCUMENTS, _EXCERPT = 60, 10, 3, 280


class _Topic(NamedTuple):
    share: float
    words: list[tuple[str, float]]
    documents: list[tuple[str, float, str]]  # a name, its share of this topic, and its start
    groups: list[tuple[str, float]]  # of the documents whose main topic it is


def render_topics(found: "TopicSummary") -> str:
    """A page of each topic's size, its likeliest words and its most typical documents."""
    model, keys = found.finder.model, found.finder.schema.identifiers
    names = found.table.cells(keys[0].name) if keys else None
    main_topics = np.where(found.lengths > 0, found.shares.argmax(axis=1), -1)
    topics = []
    for topic, words in enumerate(found.top_words(_N_WORDS)[:_MOST_DESCRIBED]):
        documents = [
            (
                f"Row {found.table.positions[row] + 1}" if names is None else str(names[row]),
                found.shares[row, topic],
                _start(text),
            )
            for row, text in found.typical(topic, _N_DOCUMENTS)
        ]
        groups = _groups(found, np.flatnonzero(main_topics == topic))
        topics.append(_Topic(model.shares_[topic], words, documents, groups))
    choice = choice_svg(model.selection_, "Number of topics", "Log probability of a held-out word")
    return render_page("topics.html", found=found, topics=topics, choice=choice, excerpt=_EXCERPT)


def _start(text: str) -> str:
    return text if len(text) <= _EXCERPT else text[:_EXCERPT] + "…"


def _groups(found: "TopicSummary", rows: np.ndarray) -> list[tuple[str, float]]:
    if found.groups is None or not len(rows):
        return []
    column = found.table.select([found.groups]).take(rows)
    codes, first, sizes = np.unique(column.codes(found.groups), return_index=True, return_counts=True)
    cells, largest = column.cells(found.groups), np.argsort(-sizes, kind="stable")[:3]
    return [(str(cells[first[j]]) if codes[j] >= 0 else "blank", sizes[j] / len(rows)) for j in largest]
