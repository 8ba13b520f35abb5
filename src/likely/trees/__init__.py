"""Boosted trees, forests and single trees."""

from likely.trees._boosted import BoostedClassifier, BoostedRegressor
from likely.trees._boosting import BoostedTrees, boost_folds
from likely.trees._ensemble import Ensemble, Sample, SampleStream, Split
from likely.trees._forest import ForestClassifier, ForestRegressor, Grove, forest_cost
from likely.trees._objectives import ClassObjective, NumberObjective
from likely.trees._recipes import Recipe, boosting_recipe, usual_seconds
from likely.trees._single import TreeClassifier, TreeRegressor
from likely.trees._spread import Spread
from likely.trees._tree import Tree

SAVED_CLASSES = (
    *(BoostedClassifier, BoostedRegressor, ForestClassifier, ForestRegressor, TreeClassifier, TreeRegressor),
    *(BoostedTrees, ClassObjective, Ensemble, Grove, NumberObjective, Spread, Tree),
)

__all__ = [
    "BoostedClassifier",
    "BoostedRegressor",
    "ClassObjective",
    "ForestClassifier",
    "ForestRegressor",
    "NumberObjective",
    "Recipe",
    "Sample",
    "SampleStream",
    "Split",
    "Spread",
    "TreeClassifier",
    "TreeRegressor",
    "boost_folds",
    "boosting_recipe",
    "forest_cost",
    "usual_seconds",
]
