"""The page of `likely baskets`."""

from typing import TYPE_CHECKING, Any

import numpy as np

from likely.reports._page import records, render_page
from likely.reports._plots import choice_svg

if TYPE_CHECKING:
    from likely.baskets import BasketAnalysis, BasketModel

_N_RULES, _N_ITEMS, _N_SETS, _N_COMPLETED, _N_FURTHER = 25, 14, 10, 9, 4


def render_baskets(found: "BasketAnalysis") -> str:
    """A page of the strongest rules, the commonest items and sets, and what the model expects with some items."""
    data, curve = found.data, found.model.selection_
    shares = data.matrix.sum(axis=0) / len(data)
    commonest = np.argsort(-shares, kind="stable")[:_N_ITEMS]
    rules = _records(found.rules or {}, slice(min(_N_RULES, found.n_significant)))
    # The items that lead to something in particular say more than the commonest do.
    telling = [rule["antecedent"][0] for rule in rules if len(rule["antecedent"]) == 1]
    shown = list(dict.fromkeys([*telling, *data.items[commonest]]))[:_N_COMPLETED]
    return render_page(
        "baskets.html",
        found=found,
        mean_size=shares.sum(),
        rules=rules,
        commonest=list(zip(data.items[commonest], shares[commonest], strict=True)),
        sets=_records(found.itemsets, np.flatnonzero(found.itemsets["size"] > 1)[:_N_SETS]),
        completions=_completions(found.model, shown),
        choice=choice_svg(curve, "Smoothing, in baskets", "Log probability of a hidden item"),
    )


def _records(columns: dict[str, np.ndarray], rows: slice | np.ndarray) -> list[dict[str, Any]]:
    return records({name: values[rows] for name, values in columns.items()})


def _completions(model: "BasketModel", items: list[Any]) -> list[tuple[Any, list[tuple[Any, float]]]]:
    completions = []
    for item, chances in zip(items, model.chances([{item} for item in items]), strict=True):
        likeliest = np.argsort(-chances, kind="stable")[: _N_FURTHER + 1]
        completions.append(
            (item, [(model.items_[j], chances[j]) for j in likeliest if model.items_[j] != item])
        )
    return completions
