"""All that `likely baskets` finds: itemsets, rules and a model."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from likely.baskets._baskets import Baskets, objects
from likely.baskets._itemsets import frequent, itemset_columns
from likely.baskets._model import BasketModel
from likely.baskets._read import read_baskets
from likely.baskets._rules import check_rule_settings, rule_columns
from likely.compute import progress

_NEEDS_QUOTES = re.compile(r'[,"]')


@dataclass(eq=False)
class BasketAnalysis:
    data: Baskets
    min_count: int
    min_confidence: float
    alpha: float
    kind: str
    itemsets: dict[str, np.ndarray]  # the columns of `itemsets`
    rules: dict[str, np.ndarray] | None  # those of `rules`, unless only itemsets were asked for
    model: BasketModel

    @property
    def n_significant(self) -> int:
        return 0 if self.rules is None else int(self.rules["significant"].sum())

    def columns(self) -> dict[str, np.ndarray]:
        """The rules, or else the itemsets, with each set of items as text."""
        columns = self.itemsets if self.rules is None else self.rules
        name, sets = next(iter(columns.items()))
        return columns | {name: objects(list(map(_as_csv, sets)))}


def analyse_baskets(
    baskets: Any,
    min_support: float | str = "auto",
    min_confidence: float = 0.1,
    *,
    kind: str | None = None,
    max_size: int | None = None,
    alpha: float = 0.05,
    random_state: int = 0,
) -> BasketAnalysis:
    """Mine the baskets and fit a `BasketModel`. With a `kind` of itemset, no rules are made."""
    check_rule_settings(min_confidence, alpha)
    data = read_baskets(baskets)
    progress("Counting itemsets", 0.05)
    levels, min_count = frequent(data, min_support, kind or "all", max_size)
    rules = None if kind else rule_columns(data, levels, min_confidence, alpha)
    itemsets = itemset_columns(data, levels)
    progress("Learning what completes a basket", 0.4)
    model = BasketModel(random_state=random_state).fit(data)
    return BasketAnalysis(data, min_count, min_confidence, alpha, kind or "all", itemsets, rules, model)


def _as_csv(items: Sequence[Any]) -> str:
    """As a line of CSV, so that an item with a comma in it stays one item."""
    names = map(str, items)
    return ", ".join(
        '"' + name.replace('"', '""') + '"' if _NEEDS_QUOTES.search(name) else name for name in names
    )
