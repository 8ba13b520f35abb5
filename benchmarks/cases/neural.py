"""Neural networks beside scikit-learn's. The peer gets float32, scaled numbers and one-hot categories."""

from functools import partial

import numpy as np

from benchmarks import data
from benchmarks.case import Case
from benchmarks.cases.gp import friedman
from benchmarks.scores import loss_and_error, regression_scores

TABLES = ("adult", "letter", "satellite", "spambase")


def load_table(name):
    """As `data.arrays`, then the positions of the columns that hold category codes."""
    if name != "adult":
        return *data.arrays(name), []
    import pandas as pd

    (train, target), (test, _) = data.table(name), data.table(name, "test_file")
    X = pd.concat([train, test])
    y = X.pop(target).to_numpy(str)
    words = X.columns.difference(X.select_dtypes("number").columns)
    X[words] = X[words].apply(lambda column: pd.factorize(column, use_na_sentinel=False)[0])
    values, n = X.to_numpy(float), len(train)
    return values[:n], y[:n], values[n:], y[n:], sorted(X.columns.get_indexer(words).tolist())


def likely_classifier(task, **settings):
    from likely import NeuralClassifier

    X, y, X_test, _, categorical = task
    return NeuralClassifier(categorical_features=categorical, **settings).fit(X, y).predict_proba(X_test)


def sklearn_classifier(task, *, scale):
    from sklearn.compose import ColumnTransformer
    from sklearn.neural_network import MLPClassifier
    from sklearn.preprocessing import OneHotEncoder, StandardScaler

    X, y, X_test, _, categorical = task
    if scale:
        one_hot = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
        encoder = ColumnTransformer([("codes", one_hot, categorical)], remainder=StandardScaler())
        X, X_test = encoder.fit_transform(X).astype(np.float32), encoder.transform(X_test).astype(np.float32)
    codes = np.unique(y, return_inverse=True)[1]
    return MLPClassifier(early_stopping=True, random_state=0).fit(X, codes).predict_proba(X_test)


def few_rows(task):
    step = len(task[0]) // 400
    return task[0][::step], task[1][::step], task[2][:100], task[3][:100], *task[4:]


def class_case(name, load, *, scale):
    contenders = {
        "likely one": partial(likely_classifier, n_networks=1),
        "likely one, effort 0.25": partial(likely_classifier, n_networks=1, effort=0.25),
        "likely ensemble": likely_classifier,
        "sklearn": partial(sklearn_classifier, scale=scale),
    }
    return Case(f"neural/{name}", load, contenders, loss_and_error, few_rows)


def likely_regressor(task, **settings):
    from likely import NeuralRegressor

    return NeuralRegressor(**settings).fit(task[0], task[1]).predict_dist(task[2])


def sklearn_regressor(task):
    """A normal distribution round the prediction, with the training residuals' spread."""
    from sklearn.neural_network import MLPRegressor
    from sklearn.preprocessing import StandardScaler

    from likely.distributions import Normal

    scaler, y = StandardScaler().fit(task[0]), task[1]
    X, X_test = (scaler.transform(part).astype(np.float32) for part in (task[0], task[2]))
    z = ((y - y.mean()) / y.std()).astype(np.float32)
    model = MLPRegressor(early_stopping=True, random_state=0).fit(X, z)
    return Normal(y.mean() + y.std() * model.predict(X_test), y.std() * np.std(z - model.predict(X)))


def number_case(name):
    contenders = {
        "likely one": partial(likely_regressor, n_networks=1),
        "likely one, effort 4": partial(likely_regressor, n_networks=1, effort=4),
        "likely ensemble": likely_regressor,
        "sklearn": sklearn_regressor,
    }
    return Case(f"neural/{name}", partial(data.arrays, name), contenders, regression_scores, few_rows)


def size_case(n_rows):
    contenders = {"likely one": partial(likely_regressor, n_networks=1)}
    return Case(f"neural/rows_{n_rows}", partial(friedman, n_rows), contenders, regression_scores, few_rows)


def predict_case(n_rows):
    def load():
        from likely import NeuralRegressor

        X, y, *_ = friedman(5000)
        return NeuralRegressor().fit(X, y), np.resize(X, (n_rows, X.shape[1]))

    contenders = {"likely ensemble": lambda task: task[0].predict_dist(task[1])}
    return Case(f"neural/predict_{n_rows}", load, contenders, lambda *_: {}, repeats=3)


CASES = [
    class_case("mnist", lambda: (*data.mnist(), []), scale=False),
    *(class_case(name, partial(load_table, name), scale=True) for name in TABLES),
    *map(number_case, ("kin8nm", "naval")),
    *map(size_case, (100_000, 1_000_000)),
    *map(predict_case, (1, 100_000)),
]
