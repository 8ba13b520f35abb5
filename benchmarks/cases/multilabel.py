"""The joint log loss of label sets, beside one tuned logistic model a label and a tuned chain of them."""

from functools import partial

import numpy as np

from benchmarks import data
from benchmarks.case import Case


def standard_split(name):
    """X_train, Y_train, X_test, Y_test, with columns standardised on the training rows."""
    import pandas as pd

    entry = data.index()[name]
    frame = pd.read_csv(data.data_path(entry["file"]))
    train = (frame["split"] == "train").to_numpy()
    X, Y = frame.drop(columns=["split", *entry["target"]]).to_numpy(float), frame[entry["target"]].to_numpy()
    X, X_test = data.standardised(X[train], X[~train])
    return X, Y[train], X_test, Y[~train]


def many_labels(n_rows=2000, n_columns=30, n_labels=100):
    """Simulated: probit labels, about one in eight on, whose noise is shared within groups of ten."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, n_columns))
    noise = 0.8 * rng.normal(size=(n_rows, n_labels // 10)).repeat(10, axis=1) + 0.6 * rng.normal(
        size=(n_rows, n_labels)
    )
    Y = (X @ rng.normal(0, 0.15, (n_columns, n_labels)) + noise > 1.5).astype(int)
    train, test = data.split_rows(n_rows)
    return X[train], Y[train], X[test], Y[test]


def likely_joint(split):
    from likely import MultiLabelClassifier

    X, Y, X_test, Y_test = split
    dist = MultiLabelClassifier().fit(X, Y).predict_dist(X_test)
    return dist.logpdf(Y_test), dist.mode()


def scikit_learn(split, *, chain):
    from sklearn.linear_model import LogisticRegressionCV

    X, Y, X_test, Y_test = split
    log_p, predicted = np.zeros(len(Y_test)), np.zeros_like(Y_test)
    for j in range(Y.shape[1]):
        earlier = slice(j if chain else 0)
        model = LogisticRegressionCV(Cs=np.logspace(-3, 1.5, 10), scoring="neg_log_loss")
        model.fit(
            np.c_[X, 3 * Y[:, earlier]], Y[:, j]
        )  # scaled up, so that labels are penalised less than columns
        log_p += model.predict_log_proba(np.c_[X_test, 3 * Y_test[:, earlier]])[
            np.arange(len(Y_test)), Y_test[:, j]
        ]
        predicted[:, j] = model.predict(np.c_[X_test, 3 * predicted[:, earlier]])
    return log_p, predicted


def score(split, result):
    log_p, predicted = result
    return {"joint_log_loss": -log_p.mean(), "exact_sets": (predicted == split[3]).all(axis=1).mean()}


def first_labels(split):
    X, Y, X_test, Y_test = split
    return X[:300], Y[:300, :2], X_test, Y_test[:, :2]


CONTENDERS = {
    "likely": likely_joint,
    "sklearn independent": partial(scikit_learn, chain=False),
    "sklearn chain": partial(scikit_learn, chain=True),
}
LOADERS = {
    "emotions": partial(standard_split, "emotions"),
    "yeast": partial(standard_split, "yeast"),
    "100_labels": many_labels,
}
CASES = [Case(f"multilabel/{name}", load, CONTENDERS, score, first_labels) for name, load in LOADERS.items()]
