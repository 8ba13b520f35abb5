"""Fit and predict, beside scikit-learn's naive Bayes calibrated by folds, with and without a search."""

from functools import partial

import numpy as np

from benchmarks import data
from benchmarks.case import Case
from benchmarks.scores import loss_and_accuracy


def word_counts(name):
    from sklearn.feature_extraction.text import CountVectorizer

    return data.vectorised(name, CountVectorizer(dtype=float))


def million_rows(n_rows=1_000_000, n_columns=20):
    """Simulated: three classes of normal columns that share two factors."""
    rng = np.random.default_rng(0)
    y = rng.integers(3, size=n_rows + 100_000)
    X = rng.normal(size=(len(y), n_columns)) + rng.normal(0, 0.5, (3, n_columns))[y]
    X += rng.normal(size=(len(y), 2)) @ rng.normal(0, 0.7, (2, n_columns))
    return X[:n_rows], y[:n_rows], X[n_rows:], y[n_rows:]


def coded(load):
    """With classes as whole numbers, so that no contender's time goes on sorting text."""
    X, y, X_test, y_test = load()
    classes, codes = np.unique(y, return_inverse=True)
    return X, codes, X_test, np.searchsorted(classes, y_test)


def likely_fit(split):
    from likely import NaiveBayesClassifier

    return NaiveBayesClassifier().fit(*split[:2]).predict_proba(split[2])


def scikit_learn(split, *, kind, method, search=False):
    from sklearn import naive_bayes
    from sklearn.calibration import CalibratedClassifierCV
    from sklearn.model_selection import GridSearchCV

    model = getattr(naive_bayes, kind)()
    if search:
        grid = (
            {"var_smoothing": [1e-9, 1e-3, 0.1]}
            if kind == "GaussianNB"
            else {"alpha": [0.03, 0.1, 0.3, 1, 3]}
        )
        model.set_params(**GridSearchCV(model, grid, refit=False).fit(*split[:2]).best_params_)
    return (
        CalibratedClassifierCV(model, method=method, ensemble=False).fit(*split[:2]).predict_proba(split[2])
    )


def some_rows(split):
    rows = np.random.default_rng(0).permutation(len(split[1]))[:600]
    return split[0][rows], split[1][rows], *(part[:100] for part in split[2:])


def against_scikit_learn(name, load, kind, repeats=3):
    peer = partial(scikit_learn, kind=kind)
    contenders = {
        "likely": likely_fit,
        "sklearn temperature": partial(peer, method="temperature"),
        "sklearn isotonic": partial(peer, method="isotonic"),
        "sklearn searched": partial(peer, method="temperature", search=True),
    }
    return Case(
        f"naive_bayes/{name}", partial(coded, load), contenders, loss_and_accuracy, some_rows, repeats
    )


def few_labels(split, *, em, n_labelled=20, n_draws=20):
    """Test probabilities for each draw of labelled rows that holds every class."""
    from scipy import sparse

    from likely import NaiveBayesClassifier

    X, y, X_test = sparse.csr_array(split[0]), split[1], sparse.csr_array(split[2])
    rng, results = np.random.default_rng(0), []
    while len(results) < n_draws:
        labelled, rest = np.split(rng.permutation(len(y)), [n_labelled])
        if len(set(y[labelled])) > y.max():
            model = NaiveBayesClassifier().fit(X[labelled], y[labelled], unlabelled=X[rest] if em else None)
            results.append(model.predict_proba(X_test))
    return results


def mean_score(split, results):
    scores = [loss_and_accuracy(split, proba) for proba in results]
    return {name: np.mean([each[name] for each in scores]) for name in scores[0]}


news = partial(data.arrays, "20news_w100")
CASES = [
    against_scikit_learn("20news", news, "BernoulliNB"),
    against_scikit_learn("sms_spam", partial(word_counts, "sms_spam"), "MultinomialNB"),
    against_scikit_learn("reviews", partial(word_counts, "movie_review_polarity"), "MultinomialNB"),
    against_scikit_learn("satellite", partial(data.arrays, "satellite"), "GaussianNB"),
    against_scikit_learn("million_rows", million_rows, "GaussianNB", repeats=1),
    Case(
        "naive_bayes/em",
        partial(coded, news),
        {"likely labelled only": partial(few_labels, em=False), "likely EM": partial(few_labels, em=True)},
        mean_score,
    ),
]
