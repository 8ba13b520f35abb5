"""Machine learning where every prediction is a calibrated distribution and no model needs tuning."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Names load on first use, so that the command line starts without scikit-learn.
_PUBLIC = {
    "plot": [],
    "auto": ["fit", "AutoClassifier", "AutoRegressor"],
    "neighbors": ["NeighborIndex", "KNNClassifier", "KNNRegressor", "LabelSpreading"],
    "linear": [
        "LinearRegressor",
        "LogisticClassifier",
        "CountRegressor",
        "OrdinalRegressor",
        "MultiLabelClassifier",
        "NaiveBayesClassifier",
        "Polynomial",
        "Splines",
        "RadialBasis",
    ],
    "trees": [
        "BoostedClassifier",
        "BoostedRegressor",
        "ForestClassifier",
        "ForestRegressor",
        "TreeClassifier",
        "TreeRegressor",
    ],
    "kernels": ["GPRegressor", "GPClassifier", "SVMClassifier", "SVMRegressor"],
    "neural": ["NeuralClassifier", "NeuralRegressor"],
    "mixtures": ["Mixture", "MixtureClassifier", "KernelDensity"],
    "factors": ["PCA", "FactorAnalysis", "ICA", "LSA", "Topics"],
    "graphs": ["GraphicalLasso"],
    "completion": ["Imputer", "Recommender"],
    "baskets": ["itemsets", "rules", "BasketModel"],
    "images": ["inpaint", "denoise", "WindowDetector"],
    "tables": ["read_table", "scan_table", "TableModel"],
    "selection": ["cross_validate", "validation_curve"],
    "distributions": ["decide", "predict_dist", "scorer", "Asymmetric", "CostTable"],
    "compute": ["cluster"],
    "storage": ["save", "load"],
    "errors": ["InputError"],
}
_PACKAGE_OF = {name: package for package, names in _PUBLIC.items() for name in names}
__all__ = list(_PACKAGE_OF)


def __getattr__(name: str) -> Any:
    if name in _PUBLIC:
        return import_module(f"likely.{name}")
    if name not in _PACKAGE_OF:
        raise AttributeError(f"module 'likely' has no attribute {name!r}")
    return getattr(import_module(f"likely.{_PACKAGE_OF[name]}"), name)


def __dir__() -> list[str]:
    return __all__
