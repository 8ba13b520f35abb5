"""The main job on documents, word flags and genes, against tuned logistic regression. Fit and predict are timed.

The peer chooses its penalty by five-fold log loss, on TF-IDF of words and pairs, TF-IDF of the flags, or
standardised genes. Khan's tumours have their own test file, and the rest a seeded 70/30 split.
"""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from benchmarks import data
from benchmarks.case import Case
from benchmarks.scores import loss_and_accuracy


class Split(NamedTuple):
    train: Any
    test: Any
    target: str


def load(name):
    frame, target = data.table(name)
    if "test_file" in data.index()[name]:
        return Split(frame, data.table(name, "test_file")[0], target)
    return Split(*(frame.iloc[rows] for rows in data.split_rows(len(frame))), target)


def few_rows(s):
    """And only the last few columns."""
    columns = [*s.train.columns.drop(s.target)[-20:], s.target]
    return Split(s.train.groupby(s.target).head(30)[columns], s.test[:5][columns], s.target)


def fit_likely(s):
    import likely

    return likely.fit(s.train, s.target, task="class").predict_proba(s.test.drop(columns=s.target))


def tuned_logistic(s, kind):
    from sklearn.feature_extraction.text import TfidfTransformer, TfidfVectorizer
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import GridSearchCV
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    encoder = {
        "text": TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True),
        "flags": TfidfTransformer(),
        "numbers": StandardScaler(),
    }[kind]
    X, X_test = (part["text"] if kind == "text" else part.drop(columns=s.target) for part in s[:2])
    grid = {"C": np.logspace(-1, 5, 13)}
    search = GridSearchCV(LogisticRegression(max_iter=1000), grid, scoring="neg_log_loss")
    return make_pipeline(encoder, search).fit(X, s.train[s.target]).predict_proba(X_test)


def score(s, proba):
    return loss_and_accuracy((s.train, s.train[s.target], s.test, s.test[s.target]), proba)


CASES = [
    Case(
        f"text/{name}",
        partial(load, table),
        {"likely": fit_likely, "tuned logistic": partial(tuned_logistic, kind=kind)},
        score,
        few_rows,
    )
    for name, table, kind in [
        ("sms", "sms_spam", "text"),
        ("reviews", "movie_review_polarity", "text"),
        ("20news", "20news_w100", "flags"),
        ("khan", "khan", "numbers"),
    ]
]
