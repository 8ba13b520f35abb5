"""What goes with what in baskets: itemsets, rules, and the probability of each further item."""

from likely.baskets._analysis import BasketAnalysis, analyse_baskets
from likely.baskets._baskets import Baskets
from likely.baskets._blend import Blend
from likely.baskets._evidence import Evidence
from likely.baskets._itemsets import itemsets
from likely.baskets._model import BasketModel
from likely.baskets._read import read_baskets
from likely.baskets._rules import rules

SAVED_CLASSES = (BasketModel, Blend, Evidence)

__all__ = ["BasketAnalysis", "BasketModel", "Baskets", "analyse_baskets", "itemsets", "read_baskets", "rules"]
