"""Boosted trees, forests and single trees."""

from likely.trees._boosting import BoostedTrees, boost_folds
from likely.trees._ensemble import Ensemble, Sample, Split
from likely.trees._objectives import ClassObjective, NumberObjective
from likely.trees._recipes import Recipe, boosting_recipe, round_cost
from likely.trees._spread import Spread

SAVED_CLASSES = (BoostedTrees, ClassObjective, Ensemble, NumberObjective, Spread)
