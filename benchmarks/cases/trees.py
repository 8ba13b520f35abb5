"""The tree estimators beside the usual ways to get calibrated or tuned trees. Time is fit plus predict."""

from functools import partial

import numpy as np

from benchmarks import data
from benchmarks.case import Case


def ours(name, split):
    import likely

    X, y, X_test, _ = split
    return getattr(likely, name)().fit(X, y).predict_proba(X_test)


def theirs(build, split):
    X, y, X_test, _ = split
    return build().fit(X, y).predict_proba(X_test)


def calibrated(model):
    from sklearn.calibration import CalibratedClassifierCV

    return CalibratedClassifierCV(model, method="temperature")


def catboost():
    from catboost import CatBoostClassifier

    return CatBoostClassifier(thread_count=data.threads(), verbose=0, allow_writing_files=False)


def histogram_boosting():
    from sklearn.ensemble import HistGradientBoostingClassifier

    return calibrated(HistGradientBoostingClassifier(max_iter=1000, early_stopping=True, random_state=0))


def forest():
    from sklearn.ensemble import RandomForestClassifier

    return calibrated(RandomForestClassifier(30, n_jobs=data.threads(), random_state=0))


def searched_tree():
    from sklearn.model_selection import GridSearchCV
    from sklearn.tree import DecisionTreeClassifier

    grid = {"max_leaf_nodes": 2 ** np.arange(2, 10)}
    return GridSearchCV(
        DecisionTreeClassifier(min_samples_leaf=10, random_state=0), grid, scoring="neg_log_loss"
    )


def score(split, proba):
    from likely.distributions import Categorical, log_loss

    return {"log_loss": log_loss(Categorical(proba, np.unique(split[1])), split[3])}


PEERS = {
    "Boosted": {"catboost": catboost, "scikit-learn": histogram_boosting},
    "Forest": {"scikit-learn": forest},
    "Tree": {"scikit-learn": searched_tree},
}
CASES = [
    Case(
        f"trees/{kind.lower()}-{table}",
        partial(data.arrays, table),
        {"likely": partial(ours, f"{kind}Classifier")}
        | {name: partial(theirs, build) for name, build in peers.items()},
        score,
        lambda split: (split[0][::20], split[1][::20], split[2][:10], None),
    )
    for kind, peers in PEERS.items()
    for table in ("spambase", "satellite")
]
