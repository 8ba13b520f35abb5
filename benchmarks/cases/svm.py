"""Support vector machines: fit, calibrate and predict probabilities, beside scikit-learn and its Intel extension."""

from functools import partial

import numpy as np

from benchmarks.case import Case
from benchmarks.cases.gp import first_rows, sample
from benchmarks.data import arrays, mnist, standardised, table, threads, vectorised
from benchmarks.scores import loss_and_error, regression_scores


def images(n_rows):
    X, y, X_test, y_test = mnist()
    return X[:n_rows], y[:n_rows], X_test, y_test


def scaled(name):
    X, y, X_test, y_test = sample(name)
    X, X_test = (rows.astype(np.float32) for rows in standardised(X, X_test))
    return X, y, X_test, y_test


def adult(n_rows):
    """Standardised numbers and one-hot categories."""
    import pandas as pd

    (train, target), (test, _) = table("adult"), table("adult", "test_file")
    frame = pd.concat([train[:n_rows], test])
    y, numbers = frame.pop(target).to_numpy(str), frame.select_dtypes("number").columns
    frame[numbers] = (frame[numbers] - frame[numbers][:n_rows].mean()) / frame[numbers][:n_rows].std()
    X = np.ascontiguousarray(pd.get_dummies(frame), np.float32)
    return X[:n_rows], y[:n_rows], X[n_rows:], y[n_rows:]


def reviews():
    """TF-IDF of the words in film reviews, as a sparse matrix."""
    from sklearn.feature_extraction.text import TfidfVectorizer

    return vectorised("movie_review_polarity", TfidfVectorizer(sublinear_tf=True))


def few_rows(data):
    rows = np.concatenate([np.flatnonzero(data[1] == label)[:15] for label in np.unique(data[1])[:3]])
    return data[0][rows], data[1][rows], data[2][:10], data[3][:10]


def likely_svm(data, **settings):
    from likely import SVMClassifier

    return SVMClassifier(**settings).fit(*data[:2]).predict_proba(data[2])


def svc_class(intelex):
    if intelex:
        from sklearnex.svm import SVC
    else:
        from sklearn.svm import SVC
    return SVC


def calibrated(data, C, intelex=True, gamma=None):
    """Five folds for the sigmoids and one final machine; gamma is by default the one that ours takes."""
    from sklearn.calibration import CalibratedClassifierCV

    X, y, X_test, _ = data
    machine = svc_class(intelex)(C=C, gamma=gamma or 1 / float(X.var(axis=0).sum()), cache_size=1024)
    return CalibratedClassifierCV(machine, ensemble=False).fit(X, y).predict_proba(X_test)


def grid_search(data, intelex):
    from joblib import parallel_config
    from sklearn.model_selection import GridSearchCV

    X, y = data[:2]
    grid = {"C": 3.0 ** np.arange(5), "gamma": 2.0 ** np.arange(-2, 3) / X.var(axis=0).sum()}
    # LIBSVM uses one core and releases the interpreter lock; the Intel extension has threads of its own.
    search = GridSearchCV(svc_class(intelex)(), grid, refit=False, n_jobs=1 if intelex else threads())
    with parallel_config("threading"):
        return calibrated(data, intelex=intelex, **search.fit(X, y).best_params_)


def calibrated_linear(data):
    from sklearn.calibration import CalibratedClassifierCV
    from sklearn.svm import LinearSVC

    model = CalibratedClassifierCV(LinearSVC(C=1.0, loss="hinge"), ensemble=False)
    return model.fit(*data[:2]).predict_proba(data[2])


def likely_regression(data, **settings):
    from likely import SVMRegressor

    return SVMRegressor(**settings).fit(*data[:2]).predict_dist(data[2])


def intelex_regression(data, C):
    """A normal distribution round the prediction, with the spread of five folds' residuals."""
    from sklearn.model_selection import cross_val_predict
    from sklearnex.svm import SVR

    X, y, X_test, _ = data
    machine, z = SVR(C=C, gamma=1 / X.shape[1], cache_size=1024), (y - y.mean()) / y.std()
    spread = np.std(z - cross_val_predict(machine, X, z))
    return y.mean() + y.std() * machine.fit(X, z).predict(X_test), y.std() * spread


def at_given(C):
    return {"likely": partial(likely_svm, C=C, standardize=False), "intelex": partial(calibrated, C=C)}


OURS = {"likely": likely_svm}
SEARCHES = OURS | {
    "grid-intelex": partial(grid_search, intelex=True),
    "grid-sklearn": partial(grid_search, intelex=False),
}
TEXT = {
    "likely-linear": partial(likely_svm, C=1.0, kernel="linear"),
    "likely-linear-auto": partial(likely_svm, kernel="linear"),
    "likely-rbf-auto": likely_svm,
    "liblinear": calibrated_linear,
}
NUMBERS = {
    "likely": partial(likely_regression, C=3.0, standardize=False),
    "likely-auto": likely_regression,
    "intelex": partial(intelex_regression, C=3.0),
}

CASES = [
    Case("svm/given-images", partial(images, 10_000), at_given(10.0), loss_and_error, few_rows),
    Case("svm/given-adult", partial(adult, 15_000), at_given(1.0), loss_and_error, few_rows),
    Case("svm/given-letter", partial(scaled, "letter"), at_given(10.0), loss_and_error, few_rows),
    Case("svm/search-spambase", partial(scaled, "spambase"), SEARCHES, loss_and_error, few_rows),
    Case("svm/search-satellite", partial(scaled, "satellite"), SEARCHES, loss_and_error, few_rows),
    Case("svm/text", reviews, TEXT, loss_and_error, few_rows),
    Case("svm/regression", partial(scaled, "kin8nm"), NUMBERS, regression_scores, first_rows),
    Case("svm/usps", partial(arrays, "zip"), OURS, loss_and_error, few_rows),
    Case("svm/mnist", mnist, OURS, loss_and_error, few_rows),
]
