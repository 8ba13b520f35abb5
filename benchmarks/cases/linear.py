"""Linear models with their penalty chosen, against cross-validated peers. Only fitting is timed.

Peers get standardised columns where the units differ, log loss or squared error as their criterion,
five folds on all threads, and short grids: 13 ridge penalties, 10 logistic ones, 20 for glum and 30 lassos.
celer 0.7 needs scikit-learn 1.6, so give it an environment of its own: `--python celer=PATH`.
"""

import warnings
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse, special

from benchmarks import data
from benchmarks.case import Case


class Split(NamedTuple):
    X: Any
    y: np.ndarray
    X_test: Any
    y_test: np.ndarray
    scaled: bool = False  # the columns are already on a scale that suits one penalty


def split(X, y, scaled=False):
    train, test = data.split_rows(len(y))
    return Split(X[train], y[train], X[test], y[test], scaled)


def numeric(name):
    return Split(*data.arrays(name))


def one_hot(name, categories=()):
    import pandas as pd

    frame, target = data.table(name)
    y = frame.pop(target).to_numpy()
    frame = pd.get_dummies(
        frame.select_dtypes(exclude="datetime").astype(dict.fromkeys(categories, "category"))
    )
    return split(frame.astype(float).fillna(frame.mean()).to_numpy(), y)


def bikes():
    import pandas as pd

    frame, target = data.table("bike_sharing_hour")
    levels = pd.get_dummies(frame[["hr", "mnth", "weekday", "weathersit"]].astype("category"))
    numbers = frame[["yr", "holiday", "temp", "atemp", "hum", "windspeed"]]
    return split(np.c_[numbers, levels].astype(float), frame[target].to_numpy())


def messages(numbers=False):
    """Character n-grams of the SMS messages, as TF-IDF."""
    from sklearn.feature_extraction.text import TfidfVectorizer

    words = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 4), sublinear_tf=True, min_df=2)
    X, y, X_test, y_test = data.vectorised("sms_spam", words)
    y, y_test = ((labels == "spam").astype(float if numbers else int) for labels in (y, y_test))
    return Split(X, y, X_test, y_test, scaled=True)


def simulated(n, d, kind, n_used=None, density=None):
    """Columns that share five factors, or sparse ones with a few common and many rare; 2,000 test rows or fewer."""
    rng, rows = np.random.default_rng(0), n + min(2000, 20_000_000 // d if density is None else 2000)
    if density is None:
        X = rng.standard_normal((rows, d))
        factors, loadings = rng.standard_normal((rows, 5)), rng.standard_normal((5, d)) / 3
        for start in range(0, rows, 100):
            X[start : start + 100] += factors[start : start + 100] @ loadings
    else:
        cells = int(rows * d * density)
        where = rng.integers(rows, size=cells, dtype=np.int32), (d * rng.random(cells) ** 3).astype(np.int32)
        X = sparse.csr_matrix((rng.random(cells), where), (rows, d))
    signal = X @ (rng.standard_normal(d) * (np.arange(d) < (n_used or d)))
    signal /= signal.std()
    y = {
        "real": lambda: 2 * signal + rng.standard_normal(rows),
        "class": lambda: (3 * signal > rng.logistic(size=rows)).astype(int),
        "count": lambda: rng.poisson(np.exp(1 + 0.7 * (signal - signal.mean()))),
    }[kind]()
    return Split(X[:n], y[:n], X[n:], y[n:], scaled=True)


def many_targets(n=20_000, d=20, n_targets=100):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n + 2000, d))
    Y = X @ rng.standard_normal((d, n_targets)) + rng.standard_normal((len(X), n_targets))
    return Split(X[:n], Y[:n], X[n:], Y[n:], scaled=True)


def large_sparse(kind):
    return simulated(100_000, 50_000, kind, 500, 0.001)


def ours(name, s, **settings):
    import likely

    return getattr(likely, name)(standardize=not sparse.issparse(s.X), **settings).fit(s.X, s.y)


def peer(model, s):
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    with warnings.catch_warnings(action="ignore"):
        return (model if s.scaled else make_pipeline(StandardScaler(), model)).fit(s.X, s.y)


def ridge_cv(s):
    from sklearn.linear_model import RidgeCV

    return peer(RidgeCV(np.logspace(-2, 6, 13)), s)


def logistic_cv(s, solver="lbfgs"):
    from joblib import parallel_config
    from sklearn.linear_model import LogisticRegressionCV

    # Threads spare it the start of worker processes.
    with parallel_config(backend="threading"):
        return peer(LogisticRegressionCV(scoring="neg_log_loss", solver=solver, n_jobs=data.threads()), s)


def glum_cv(s, family):
    from glum import GeneralizedLinearRegressorCV

    penalties = np.logspace(1, -7, 20)
    solver = "lbfgs" if s.X.shape[1] > 1000 else "auto"  # its Newton solver forms the Hessian
    model = GeneralizedLinearRegressorCV(family=family, l1_ratio=0, alphas=penalties, solver=solver, cv=5)
    return peer(model, s._replace(y=np.unique(s.y, return_inverse=True)[1]) if family == "binomial" else s)


def lasso_cv(s, l1_ratio, library):
    grid = {
        "l1_ratio": l1_ratio,
        "eps": 1e-2 if s.X.shape[0] < s.X.shape[1] else 1e-3,
        "cv": 5,
        "n_jobs": data.threads(),
    }
    if library == "celer":
        from celer import ElasticNetCV

        model = ElasticNetCV(n_alphas=30, **grid)
    elif library == "skglm":
        from skglm.cv import GeneralizedLinearEstimatorCV
        from skglm.datafits import Quadratic
        from skglm.penalties import L1, L1_plus_L2
        from skglm.solvers import AndersonCD

        penalty = L1_plus_L2(1.0, l1_ratio) if l1_ratio < 1 else L1(1.0)
        grid |= {"l1_ratio": [l1_ratio] if l1_ratio < 1 else None, "n_jobs": 1}  # workers would each compile
        model = GeneralizedLinearEstimatorCV(Quadratic(), penalty, AndersonCD(), n_alphas=30, **grid)
    else:
        from sklearn.linear_model import ElasticNetCV

        model = ElasticNetCV(alphas=30, **grid)
    return peer(model, s)


def input_megabytes(s):
    return (s.X.data.nbytes + s.X.indices.nbytes if sparse.issparse(s.X) else s.X.nbytes) / 2**20


def score_real(s, model):
    return {
        "rmse": np.sqrt(np.mean((model.predict(s.X_test) - s.y_test) ** 2)),
        "input_mb": input_megabytes(s),
    }


def score_classes(s, model):
    from sklearn.metrics import log_loss

    proba = model.predict_proba(s.X_test) if hasattr(model, "predict_proba") else model.predict(s.X_test)
    return {"log_loss": log_loss(s.y_test, proba, labels=np.unique(s.y)), "input_mb": input_megabytes(s)}


def score_counts(s, model):
    y, mu = s.y_test, model.predict(s.X_test)
    loss = mu - special.xlogy(y, mu) + special.gammaln(y + 1)
    own = -model.predict_dist(s.X_test).logpdf(y) if hasattr(model, "predict_dist") else loss
    return {"poisson_loss": loss.mean(), "log_loss": own.mean(), "input_mb": input_megabytes(s)}


def few_rows(s):
    rows = np.linspace(0, len(s.y) - 1, min(len(s.y), 300)).astype(int)
    return s._replace(X=s.X[rows][:, :40], y=s.y[rows])


def lassos(l1_ratio):
    return {
        "likely": partial(ours, "LinearRegressor", penalty="elasticnet", l1_ratio=l1_ratio),
        **{
            name: partial(lasso_cv, l1_ratio=l1_ratio, library=name) for name in ("sklearn", "celer", "skglm")
        },
    }


RIDGE = {
    "likely": partial(ours, "LinearRegressor"),
    "likely-constant": partial(ours, "LinearRegressor", noise="constant"),
    "sklearn": ridge_cv,
}
WIDE_RIDGE = RIDGE | {"sklearn-standardised": lambda s: ridge_cv(s._replace(scaled=False))}
MULTINOMIAL = {"likely": partial(ours, "LogisticClassifier"), "sklearn": logistic_cv}
BINARY = MULTINOMIAL | {"glum": partial(glum_cv, family="binomial")}
NARROW = BINARY | {"sklearn-newton": partial(logistic_cv, solver="newton-cholesky")}
COUNTS = {
    "likely": partial(ours, "CountRegressor"),
    "likely-poisson": partial(ours, "CountRegressor", family="poisson"),
    "glum": partial(glum_cv, family="poisson"),
}

CASES = [
    Case(
        f"linear/{name}",
        load,
        contenders,
        score,
        few_rows,
        repeats=5 if name.endswith(("small", "ridge-wide")) else 1,
    )
    for name, load, contenders, score in [
        ("ridge-small", partial(numeric, "concrete"), RIDGE, score_real),
        ("ridge-protein", partial(numeric, "protein"), RIDGE, score_real),
        ("ridge-ames", partial(one_hot, "ames"), RIDGE, score_real),
        ("ridge-tall", partial(simulated, 200_000, 100, "real"), RIDGE, score_real),
        ("ridge-wide", partial(simulated, 60, 100_000, "real"), WIDE_RIDGE, score_real),
        ("ridge-targets", many_targets, RIDGE, score_real),
        ("ridge-sparse", partial(messages, numbers=True), RIDGE, score_real),
        ("logistic-small", partial(one_hot, "credit_g"), NARROW, score_classes),
        ("logistic-adult", partial(one_hot, "adult"), NARROW, score_classes),
        ("logistic-tall", partial(simulated, 200_000, 100, "class"), NARROW, score_classes),
        ("logistic-wide", partial(simulated, 200, 20_000, "class"), BINARY, score_classes),
        ("logistic-sparse", messages, BINARY, score_classes),
        ("logistic-letter", partial(numeric, "letter"), MULTINOMIAL, score_classes),
        ("logistic-zip", partial(numeric, "zip"), MULTINOMIAL, score_classes),
        ("lasso-small", partial(numeric, "concrete"), lassos(1.0), score_real),
        ("lasso-ames", partial(one_hot, "ames"), lassos(1.0), score_real),
        ("lasso-tall", partial(simulated, 100_000, 100, "real", 20), lassos(1.0), score_real),
        ("lasso-wide", partial(simulated, 300, 20_000, "real", 15), lassos(1.0), score_real),
        ("lasso-sparse", partial(simulated, 5000, 50_000, "real", 200, 0.002), lassos(1.0), score_real),
        ("elasticnet-tall", partial(simulated, 100_000, 100, "real", 20), lassos(0.5), score_real),
        ("elasticnet-wide", partial(simulated, 300, 20_000, "real", 15), lassos(0.5), score_real),
        ("counts-small", partial(simulated, 500, 10, "count"), COUNTS, score_counts),
        ("counts-bikes", bikes, COUNTS, score_counts),
        ("counts-tall", partial(simulated, 100_000, 100, "count"), COUNTS, score_counts),
        ("counts-wide", partial(simulated, 200, 5000, "count"), COUNTS, score_counts),
        ("counts-sparse", partial(simulated, 2000, 5000, "count", None, 0.004), COUNTS, score_counts),
        ("memory-ridge", partial(large_sparse, "real"), {"likely": RIDGE["likely"]}, score_real),
        ("memory-lasso", partial(large_sparse, "real"), {"likely": lassos(1.0)["likely"]}, score_real),
        ("memory-logistic", partial(large_sparse, "class"), {"likely": BINARY["likely"]}, score_classes),
        ("memory-counts", partial(large_sparse, "count"), {"likely": COUNTS["likely"]}, score_counts),
    ]
]
