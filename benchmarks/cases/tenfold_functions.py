"""The public functions and the distributions' methods at two sizes, beside a peer where one is installed.

`likely.cluster` needs two cores, and is measured by the case `cluster/two-workers`.
"""

import tempfile
import time
import timeit
from functools import cache, partial
from pathlib import Path

import numpy as np
from scipy import special

import likely
from benchmarks import generated
from benchmarks.case import named, two_sizes
from benchmarks.cases import images, tables

LEVELS = np.arange(1, 20) / 20
SK = "scikit-learn"

# Distributions. The time is of the methods that scipy.stats has too, and the rest are timed one by one afterwards.

SHARED_METHODS = {  # ours, and SciPy's
    "mean": (lambda d, y: d.mean(),) * 2,
    "std": (lambda d, y: d.std(),) * 2,
    "median": (lambda d, y: d.median(),) * 2,
    "interval": (lambda d, y: d.interval(0.9),) * 2,
    "quantile": (lambda d, y: d.quantile([0.1, 0.25, 0.75]), lambda d, y: d.ppf([[0.1], [0.25], [0.75]])),
    "cdf": (lambda d, y: d.cdf(y),) * 2,
    "logpdf": (lambda d, y: d.logpdf(y), lambda d, y: d.logpmf(y) if hasattr(d, "pmf") else d.logpdf(y)),
    "sample": (lambda d, y: d.sample(10, 0), lambda d, y: d.rvs((10, len(y)), 0)),
}
OWN_METHODS = {"mode": lambda d, y: d.mode(), "crps": lambda d, y: d.crps(y)}


def class_chances(mu, sd):
    return special.softmax(-(((np.arange(5) - np.log(mu)[:, None]) / sd[:, None]) ** 2) / 2, axis=1)


def skewed(d, mu, sd):
    return d.Quantiles(LEVELS, mu[:, None] * np.exp(0.3 * sd[:, None] * special.ndtri(LEVELS)))


KINDS = {  # ours and SciPy's, from the module and each row's mean and spread
    "Normal": (lambda d, mu, sd: d.Normal(mu, sd), lambda s, mu, sd: s.norm(mu, sd)),
    "StudentT": (lambda d, mu, sd: d.StudentT(5.0, mu, sd), lambda s, mu, sd: s.t(5.0, mu, sd)),
    "Poisson": (lambda d, mu, sd: d.Poisson(mu), lambda s, mu, sd: s.poisson(mu)),
    "NegativeBinomial": (
        lambda d, mu, sd: d.NegativeBinomial(mu, 4.0),
        lambda s, mu, sd: s.nbinom(4, 4 / (4 + mu)),
    ),
    "Categorical": (lambda d, mu, sd: d.Categorical(class_chances(mu, sd), ordered=True), None),
    "Quantiles": (skewed, None),
    "Rounded": (lambda d, mu, sd: d.Rounded(skewed(d, mu, sd)), None),
    "MixtureDistribution": (
        lambda d, mu, sd: d.MixtureDistribution([d.Normal(mu + k, sd) for k in range(4)]),
        None,
    ),
    "Joint": (
        lambda d, mu, sd: d.Joint([d.Normal(mu, sd), skewed(d, mu, sd)], correlation=np.eye(2) * 0.6 + 0.4),
        None,
    ),
}


def parameters(n):
    rng = np.random.default_rng(0)
    return rng.lognormal(2, 0.7, n), rng.uniform(0.5, 2, n)


def rows_and_draws(kind, n):
    mu, sd = parameters(n)
    return mu, sd, KINDS[kind][0](likely.distributions, mu, sd).sample(1, 1)[0]


def our_methods(kind, data):
    dist = KINDS[kind][0](likely.distributions, *data[:2])
    for method, _ in SHARED_METHODS.values():
        method(dist, data[2])
    return partial(KINDS[kind][0], likely.distributions, *data[:2])


def scipy_methods(kind, data):
    from scipy import stats

    dist = KINDS[kind][1](stats, *data[:2])
    for _, method in SHARED_METHODS.values():
        method(dist, data[2])


def each_method(data, make):
    if make is None:
        return {}
    methods = {name: pair[0] for name, pair in SHARED_METHODS.items()} | OWN_METHODS
    return {
        f"{name}_ms": 1000
        * timeit.timeit(partial(method, make(), data[2]), timer=time.process_time, number=1)
        for name, method in methods.items()
    }


def kind_row(kind):
    peers = {"scipy": partial(scipy_methods, kind)} if KINDS[kind][1] else {}
    return kind, 2000, partial(rows_and_draws, kind), partial(our_methods, kind), peers, each_method


# Scores, decisions and cross-validation


def chances(n):
    dist = likely.distributions.Categorical(class_chances(*parameters(n)))
    return dist, dist.sample(1, 1)[0]


def quantiles(n):
    dist = skewed(likely.distributions, *parameters(n))
    return dist, dist.sample(1, 1)[0]


def our_score(name, data):
    return getattr(likely.distributions, name)(*data)


def sklearn_score(name, data):
    from sklearn import metrics

    return getattr(metrics, name)(data[1], data[0].proba)


def sklearn_calibration(data):
    from sklearn.calibration import calibration_curve

    proba = data[0].proba
    hits, claims = calibration_curve(
        proba.argmax(axis=1) == data[1], proba.max(axis=1), n_bins=10, strategy="quantile"
    )
    return np.abs(hits - claims).mean()


def value(data, result):
    return {"value": np.mean(result)}


def decide_by_table(data):
    costs = likely.CostTable(range(5), list("abcde"), abs(np.arange(5) - np.arange(5)[:, None]).tolist())
    return likely.decide(data[0], costs, abstain=0.9).expected_loss


def decide_by_asymmetry(data):
    return likely.decide(data[0], likely.Asymmetric(1, 4)).expected_loss


def decide_by_function(data):
    return likely.decide(
        data[0], lambda y, action: np.minimum(abs(y - action), 5), actions=range(0, 50, 5)
    ).expected_loss


def plain_pipeline():
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    return make_pipeline(StandardScaler(), LogisticRegression())


def classes(n):
    return generated.numbers(n, "class")[:2]


def fitted_pipeline(n):
    X, y = classes(n)
    return plain_pipeline().fit(X, y), X, y


def sklearn_scorer(data):
    from sklearn.metrics import get_scorer

    return get_scorer("neg_log_loss")(*data)


def sklearn_cross_validate(data):
    from sklearn.model_selection import cross_validate

    scoring = ["neg_log_loss", "neg_brier_score", "accuracy"]
    return -cross_validate(plain_pipeline(), *data, scoring=scoring)["test_neg_log_loss"]


PARAMETER, VALUES = "logisticregression__C", [0.01, 0.1, 1.0, 10.0]


def our_curve(data):
    return likely.validation_curve(plain_pipeline(), *data, PARAMETER, VALUES)


def sklearn_curve(data):
    from sklearn.model_selection import validation_curve

    return validation_curve(
        plain_pipeline(), *data, param_name=PARAMETER, param_range=VALUES, scoring="neg_log_loss"
    )


# Baskets and images

SUPPORT = 0.004


def basket_flags(n):
    import pandas as pd

    return pd.get_dummies(pd.Series(generated.baskets(n)).explode()).groupby(level=0).any()


def mlxtend_itemsets(flags):
    from mlxtend.frequent_patterns import fpgrowth

    return fpgrowth(flags, SUPPORT, use_colnames=True)


def mlxtend_rules(flags):
    """It does not test them, and also gives those with several consequents."""
    from mlxtend.frequent_patterns import association_rules

    return association_rules(mlxtend_itemsets(flags), min_threshold=0.1)


def found(data, result):
    return {"found": len(result)}


def biharmonic(data):
    return named("images/inpaint-scratches").contenders["skimage biharmonic"]([data])[0]


non_local_means = named("images/denoise-camera").contenders["non-local means"]


def psnr(data, estimate):
    return {"psnr": images.psnr(data[0][data[2]], estimate[data[2]])}


# Files


@cache
def saved_model(n):
    """A model that grows with its rows, and a folder that holds it in both formats."""
    import joblib

    model, folder = likely.KNNRegressor().fit(*generated.numbers(n)[:2]), tempfile.TemporaryDirectory()
    likely.save(model, Path(folder.name) / "model.likely")
    joblib.dump(model, Path(folder.name) / "model.joblib")
    return model, Path(folder.name) / "model.likely", Path(folder.name) / "model.joblib", folder


def joblib_save(data):
    import joblib

    joblib.dump(data[0], data[2])


def joblib_load(data):
    import joblib

    return joblib.load(data[2])


def csv_file(n):
    return tables.csv_file(n, 15, 5)


def nothing(data, result):
    return {}


FUNCTIONS = [  # name, usual size, data, ours, peers, quality
    *map(kind_row, KINDS),
    ("log_loss", 2000, chances, partial(our_score, "log_loss"), {SK: partial(sklearn_score, "log_loss")}, value),
    ("brier", 2000, chances, partial(our_score, "brier"), {SK: partial(sklearn_score, "brier_score_loss")}, value),
    ("calibration_error", 2000, chances, partial(our_score, "calibration_error"), {SK: sklearn_calibration}, value),
    ("crps", 2000, quantiles, partial(our_score, "crps"), {}, value),
    ("coverage", 2000, quantiles, partial(our_score, "coverage"), {}, value),
    ("decide+CostTable", 2000, chances, decide_by_table, {}, value),
    ("decide+Asymmetric", 2000, quantiles, decide_by_asymmetry, {}, value),
    ("decide+function", 2000, quantiles, decide_by_function, {}, value),
    ("predict_dist", 2000, fitted_pipeline, lambda data: likely.predict_dist(*data[:2]), {}, nothing),
    ("scorer", 2000, fitted_pipeline, lambda data: likely.scorer("log_loss")(*data), {SK: sklearn_scorer}, value),
    ("cross_validate", 2000, classes, lambda data: likely.cross_validate(plain_pipeline(), *data)["log_loss"],
     {SK: sklearn_cross_validate}, value),
    ("validation_curve", 2000, classes, our_curve, {SK: sklearn_curve}, nothing),
    ("itemsets", 2000, basket_flags, lambda flags: likely.itemsets(flags, SUPPORT), {"mlxtend": mlxtend_itemsets},
     found),
    ("rules", 2000, basket_flags, lambda flags: likely.rules(flags, SUPPORT), {"mlxtend": mlxtend_rules}, found),
    ("inpaint", 100_000, generated.scratched, lambda data: likely.inpaint(*data[1:]).mean,
     {"scikit-image": biharmonic}, psnr),
    ("denoise", 100_000, generated.noisy, lambda data: likely.denoise(data[1]).mean, {"scikit-image": non_local_means},
     psnr),
    ("save", 2000, saved_model, lambda data: likely.save(*data[:2]), {"joblib": joblib_save}, nothing),
    ("load", 2000, saved_model, lambda data: likely.load(data[1]), {"joblib": joblib_load}, nothing),
    ("read_table", 20_000, csv_file, tables.likely_read, {"pandas": tables.pandas_read, "polars": tables.polars_read},
     nothing),
    ("scan_table", 20_000, csv_file, tables.likely_stream, {"pandas": tables.pandas_stream}, nothing),
]  # fmt: skip
CASES = [
    case
    for name, size, make, ours, peers, quality in FUNCTIONS
    for case in two_sizes(f"tenfold_functions/{name}", size, make, {"likely": ours, **peers}, quality)
]
