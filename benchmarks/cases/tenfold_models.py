"""Every public estimator at two sizes, beside a peer. Time is a default fit, and answers for half as many rows.

Peers choose their complexity and give probabilities, if they can. For numbers, a peer gives a normal distribution
with the spread of its held-out errors. Sizes are smaller where either side is quadratic or cubic.
"""

from functools import partial
from importlib import import_module

import numpy as np
from scipy import special

from benchmarks import jobs
from benchmarks.case import named, two_sizes
from benchmarks.cases import (
    automl,
    gp,
    linear,
    mixtures,
    multilabel,
    naive_bayes,
    neighbors,
    neural,
    recommender,
    svm,
    trees,
)
from benchmarks.data import threads
from benchmarks.jobs import at_once, calling, in_stages

# Our side


def fit_default(name, s):
    import likely

    return getattr(likely, name)().fit(s.X, s.y)


def fit_own(name, s):
    """Those that are not made and fitted in the usual way."""
    import likely

    return {
        "fit+AutoClassifier": lambda: likely.fit(s.X.assign(y=s.y), "y"),
        "TableModel": lambda: likely.TableModel(likely.LogisticClassifier()).fit(s.X, s.y),
        "LabelSpreading": lambda: likely.LabelSpreading().fit(s.X[:100], s.y[:100], unlabelled=s.X[100:]),
        "BasketModel": lambda: likely.BasketModel().fit(s.X),
        "WindowDetector": lambda: likely.WindowDetector(effort=0.1).fit(s.X, s.y),
    }.get(name, partial(fit_default, name, s))()


# Peers. Each function takes a Split and gives a fitted model.


def sk(name, *arguments, **settings):
    """A scikit-learn class, such as "svm.SVC", imported and made."""
    module, _, name = name.rpartition(".")
    return getattr(import_module(f"sklearn.{module}"), name)(*arguments, **settings)


def piped(*steps):
    return sk("pipeline.make_pipeline", *steps)


def fitting(build):
    return lambda s: build().fit(s.X, s.y)


def searched(model, grid, s):
    """The model at its best setting, and the spread of its errors there."""
    search = sk("model_selection.GridSearchCV", model, grid, scoring="neg_mean_squared_error").fit(s.X, s.y)
    return search.best_estimator_, np.sqrt(-search.best_score_)


def normal(fitted, X):
    return fitted[0].predict(X), fitted[1]


def catboost(is_number, s):
    predict = automl.fit_booster(automl.catboost, automl.filled, s.X.assign(y=s.y), "y", is_number)
    return predict if is_number else lambda rows: predict(rows)[0]


def encoded_logistic():
    numbers = piped(sk("impute.SimpleImputer", add_indicator=True), sk("preprocessing.StandardScaler"))
    encoder = sk(
        "compose.make_column_transformer",
        (numbers, sk("compose.make_column_selector", dtype_include="number")),
        remainder=sk("preprocessing.OneHotEncoder", handle_unknown="ignore"),
    )
    return piped(encoder, sk("linear_model.LogisticRegressionCV", scoring="neg_log_loss"))


def knn_classes(s):
    model = neighbors.choose_k_by_grid(s, "sklearnex").best_estimator_
    return trees.calibrated(model).set_params(ensemble=False).fit(s.X, s.y)


def knn_numbers(s):
    from sklearnex.neighbors import KNeighborsRegressor

    return searched(KNeighborsRegressor(algorithm="brute"), {"n_neighbors": neighbors.GRID}, s)


def spreading():
    return sk("semi_supervised.LabelSpreading", "knn", n_neighbors=10, alpha=0.99, max_iter=1000)


def ridge(s):
    model = linear.ridge_cv(linear.Split(*s))
    return model, np.std(s.y - model.predict(s.X))


def ordered_logit(s):
    from statsmodels.miscmodels.ordinal_model import OrderedModel

    return OrderedModel(s.y, s.X, distr="logit").fit(method="lbfgs", maxiter=500, disp=False)


def radial_basis():
    return piped(sk("preprocessing.StandardScaler"), sk("kernel_approximation.Nystroem", random_state=0))


def boosting(s):
    settings = {"max_iter": 1000, "early_stopping": True, "random_state": 0}
    model = sk("ensemble.HistGradientBoostingRegressor", **settings).fit(s.X, s.y)
    return model, np.sqrt(-2 * model.validation_score_[-1])


def forest(s):
    settings = {"max_features": 1 / 3, "min_samples_leaf": 3, "oob_score": True, "random_state": 0}
    model = sk("ensemble.RandomForestRegressor", n_jobs=threads(), **settings).fit(s.X, s.y)
    return model, np.std(s.y - model.oob_prediction_)


def tree(s):
    model = sk("tree.DecisionTreeRegressor", min_samples_leaf=10, random_state=0)
    return searched(model, {"max_leaf_nodes": 2 ** np.arange(2, 10)}, s)


def svr(s):
    from sklearnex.svm import SVR

    return searched(SVR(cache_size=1024), {"C": [1, 3, 10], "gamma": [0.0125, 0.025, 0.05]}, s)


def class_mixtures(s):
    """A BIC loop for each class, joined by Bayes' rule."""
    parts = [(mixtures.bic_loop([s.X[s.y == c]]), np.log(np.mean(s.y == c))) for c in np.unique(s.y)]
    return lambda X: special.softmax([model.score_samples(X) + prior for model, prior in parts], axis=0).T


def factor_loop(s):
    """Adds factors while BIC improves."""
    (n, d), best, least = s.X.shape, None, np.inf
    for k in range(1, d):
        model = sk("decomposition.FactorAnalysis", k).fit(s.X)
        bic = np.log(n) * (d * k - k * (k - 1) / 2) - 2 * model.loglike_[-1]
        if bic > least:
            break
        best, least = model, bic
    return best


def lsa():
    return piped(sk("feature_extraction.text.TfidfTransformer"), sk("decomposition.TruncatedSVD", 100))


def iterative_imputer():
    from sklearn.experimental import enable_iterative_imputer  # noqa: F401

    return sk("impute.IterativeImputer", random_state=0)


def borrowed(case, contender):
    return named(case).contenders[contender]


def peer(name, fit, answer=None):
    """One that is asked as ours is, unless it has an `answer` of its own."""
    return lambda job: {name: partial(in_stages, fit, answer or job.answer)}


def one_call(name, contender):
    return lambda job: {name: partial(at_once, contender)}


def apply(function, X):
    return function(X)


SK = "scikit-learn"
MODELS = [  # name, usual rows, job, peer
    ("NeighborIndex", 2000, jobs.SEARCH, peer("intelex", lambda s: neighbors.intelex(s.X), apply)),
    ("KNNClassifier", 2000, jobs.CLASSES, peer("intelex", knn_classes)),
    ("KNNRegressor", 2000, jobs.NUMBERS, peer("intelex", knn_numbers, normal)),
    ("LabelSpreading", 2000, jobs.FEW_LABELS, peer(SK, fitting(spreading))),
    ("LinearRegressor", 2000, jobs.NUMBERS, peer(SK, ridge, normal)),
    ("LogisticClassifier", 2000, jobs.CLASSES, peer(SK, lambda s: linear.logistic_cv(linear.Split(*s)))),
    ("CountRegressor", 2000, jobs.COUNTS,
     peer("glum", lambda s: linear.glum_cv(linear.Split(*s), "poisson"), calling("predict"))),
    ("OrdinalRegressor", 2000, jobs.LEVELS, peer("statsmodels", ordered_logit, calling("predict"))),
    ("MultiLabelClassifier", 2000, jobs.LABELS, one_call(SK, partial(multilabel.scikit_learn, chain=True))),
    ("NaiveBayesClassifier", 2000, jobs.CLASSES,
     one_call(SK, partial(naive_bayes.scikit_learn, kind="GaussianNB", method="temperature", search=True))),
    ("Polynomial", 2000, jobs.BASIS,
     peer(SK, fitting(partial(sk, "preprocessing.PolynomialFeatures", include_bias=False)))),
    ("Splines", 2000, jobs.BASIS,
     peer(SK, fitting(partial(sk, "preprocessing.SplineTransformer", 12, knots="quantile")))),
    ("RadialBasis", 2000, jobs.BASIS, peer(SK, fitting(radial_basis))),
    ("BoostedClassifier", 2000, jobs.CLASSES, peer(SK, fitting(trees.histogram_boosting))),
    ("BoostedRegressor", 2000, jobs.NUMBERS, peer(SK, boosting, normal)),
    ("ForestClassifier", 2000, jobs.CLASSES, peer(SK, fitting(trees.forest))),
    ("ForestRegressor", 2000, jobs.NUMBERS, peer(SK, forest, normal)),
    ("TreeClassifier", 2000, jobs.CLASSES, peer(SK, fitting(trees.searched_tree))),
    ("TreeRegressor", 2000, jobs.NUMBERS, peer(SK, tree, normal)),
    ("GPRegressor", 200, jobs.NUMBERS, one_call("gpytorch", gp.gpytorch_regression)),
    ("GPClassifier", 200, jobs.CLASSES, one_call(SK, gp.sklearn_classification)),
    ("SVMClassifier", 500, jobs.CLASSES, one_call("intelex", partial(svm.grid_search, intelex=True))),
    ("SVMRegressor", 500, jobs.NUMBERS, peer("intelex", svr, normal)),
    ("NeuralClassifier", 2000, jobs.CLASSES, one_call(SK, lambda s: neural.sklearn_classifier((*s, []), scale=True))),
    ("NeuralRegressor", 2000, jobs.NUMBERS, one_call(SK, neural.sklearn_regressor)),
    ("Mixture", 2000, jobs.DENSITY, peer(SK, mixtures.bic_loop)),
    ("MixtureClassifier", 1000, jobs.CLASSES, peer(SK, class_mixtures, apply)),
    ("KernelDensity", 300, jobs.DENSITY, peer(SK, mixtures.grid_search)),
    ("PCA", 2000, jobs.FACTORS,
     peer(SK, fitting(partial(sk, "decomposition.PCA", "mle", svd_solver="covariance_eigh")))),
    ("FactorAnalysis", 2000, jobs.FACTORS, peer(SK, factor_loop)),
    ("ICA", 2000, jobs.SOURCES,
     peer(SK, fitting(partial(sk, "decomposition.FastICA", whiten_solver="eigh", random_state=0)))),
    ("LSA", 2000, jobs.DOCUMENTS, peer(SK, fitting(lsa))),
    ("Topics", 500, jobs.TOPICS, one_call("tomotopy", borrowed("factors/topics-reviews", "tomotopy"))),
    ("GraphicalLasso", 2000, jobs.GRAPH, peer(SK, borrowed("graphs/sachs", "sklearn"))),
    ("Imputer", 2000, jobs.BLANKS, peer(SK, fitting(iterative_imputer))),
    ("Recommender", 10_000, jobs.RATINGS,
     one_call("myFM", lambda s: borrowed("recommender/ratings-u1", "myFM")(recommender.Split(*s)))),
    ("BasketModel", 2000, jobs.BASKETS, lambda job: {}),
    ("WindowDetector", 200, jobs.PATCHES,
     one_call("scikit-image", lambda s: borrowed("images/faces", "HOG and SVM")((s[:2], s[2:]))[0])),
    ("TableModel", 2000, jobs.MESSY_CLASSES, peer(SK, fitting(encoded_logistic))),
    ("fit+AutoClassifier", 2000, jobs.MESSY_CLASSES, peer("catboost", partial(catboost, False), apply)),
    ("AutoRegressor", 2000, jobs.MESSY_NUMBERS, peer("catboost", partial(catboost, True), apply)),
]  # fmt: skip
CASES = [
    case
    for name, size, job, peers in MODELS
    for case in two_sizes(
        f"tenfold_models/{name}",
        size,
        job.make,
        {"likely": partial(in_stages, partial(fit_own, name), job.answer), **peers(job)},
        partial(jobs.score, job),
    )
]
