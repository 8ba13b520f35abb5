"""Every public estimator, with the small data that it is tried on and one way to read its answers."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pytest
from sklearn.base import clone

import likely

N_ROWS, N_QUERIES = 80, 12
LEVELS = [0.05, 0.5, 0.95]

# Gaps between answers are shares of how much the answers vary from query to query.
ROUNDING = 1e-5
SOLVER = 0.02  # an iterative solver stops near its optimum, at a point that depends on its route
# Random folds, samples and starts are drawn by position, so moving rows, columns or classes acts as another seed.
SEED = 0.4  # unrelated answers are 1.4 apart


def numbers(rng, n):
    """Three related columns of three groups, in steps of 1/256: exact in float32, and after a shift of 1e9."""
    centres = np.array([[-2, -1, 0], [0, 2, 1], [3, 0, -2]])[np.arange(n) % 3]
    X = centres + rng.laplace(size=(n, 3)) @ [[0.8, 0.3, 0], [0, 0.6, 0.2], [0, 0, 0.4]]
    return np.round(256 * X) / 256, None


def reals(rng, n):
    X, _ = numbers(rng, n)
    return X, X[:, 0] + 0.5 * X[:, 1] + rng.normal(0, 0.5, n)


def classes(rng, n):
    X, y = reals(rng, n)
    return X, np.digitize(y + rng.normal(0, 0.5, n), [-1, 2])


def counts(rng, n):
    X, y = reals(rng, n)
    return X, rng.poisson(np.exp(2 + 0.3 * np.clip(y, -4, 4)))


def labels(rng, n):
    X, y = reals(rng, n)
    return X, np.column_stack([y > 0, y + X[:, 2] + rng.normal(size=n) > 1]).astype(int)


def words(rng, n):
    """Counts of eight words in documents that mix two subjects."""
    share = rng.beta(0.5, 0.5, (n, 1))
    rates = share * [12, 9, 6, 3, 0, 0, 1, 1] + (1 - share) * [0, 0, 1, 1, 4, 8, 5, 2]
    return rng.poisson(rates).astype(float), None


def baskets(rng, n):
    return (words(rng, n)[0] > 2).astype(float), None


def ratings(rng, n):
    pairs = np.column_stack(np.divmod(rng.permutation(120)[:n], 10))
    return pairs, 0.2 * pairs[:, 0] - 0.3 * pairs[:, 1] + rng.normal(0, 0.3, n)


def patches(rng, n):
    """Grey noise, with a bright square in every other patch."""
    y = np.arange(n) % 2
    X = rng.integers(60, 120, (n, 12, 12)).astype(np.uint8)
    X[y == 1, 3:9, 3:9] += 100
    return X, y


def predictions(model, Q):
    dist = model.predict_dist(Q)
    if hasattr(dist, "proba"):
        return dist.proba.reshape(len(Q), -1)
    return np.column_stack([dist.mean(), dist.std(), dist.quantile(LEVELS)])


def densities(model, Q):
    """Relative to the first row's, since a change of units adds one constant to all."""
    log_density = model.score_samples(Q)
    return log_density - log_density[0]


def similarities(model, Q):
    """Inner products of the standardised outputs, which their signs, order and units do not change."""
    Z = np.asarray(model.transform(Q), float)
    Z = Z - Z.mean(axis=0)
    Z /= np.where(Z.any(axis=0), Z.std(axis=0), 1)
    return Z @ Z.T


def filled(model, Q):
    blank = np.zeros(Q.shape, bool)
    blank[np.arange(len(Q)), np.argsort(np.argsort(np.asarray(Q), axis=0), axis=0).argmax(axis=1)] = True
    return similarities(model, Q.mask(blank) if hasattr(Q, "mask") else np.where(blank, np.nan, Q))


def distances(model, Q):
    nearest = model.query(Q, 3)[0]
    return nearest / nearest.mean()


def chances_by_item(model, Q):
    return predictions(model, Q)[:, np.argsort(model.items_)]


def gap(answers, expected):
    return np.sqrt(np.mean((answers - expected) ** 2) / np.mean((expected - expected.mean(axis=0)) ** 2))


@dataclass
class Case:
    """`allowed` gives, by property, a gap beyond rounding, or the reason why the property cannot hold."""

    estimator: object
    make: Callable
    answer: Callable = predictions
    allowed: dict = field(default_factory=dict)

    @property
    def name(self):
        return type(self.estimator).__name__

    @cached_property
    def data(self):
        """Rows, their targets, and other rows to ask about. Writing to any of them is an error."""
        X, y = self.make(np.random.default_rng(0), N_ROWS + N_QUERIES)
        parts = X[:N_ROWS], None if y is None else y[:N_ROWS], X[N_ROWS:]
        for part in parts:
            if part is not None:
                part.flags.writeable = False
        return parts

    def fit(self, X, y, **options):
        return clone(self.estimator).fit(X, y, **options)

    def refit(self, X, y, Q, **options):
        return self.answer(self.fit(X, y, **options), Q)

    @cached_property
    def model(self):
        return self.fit(*self.data[:2])

    @cached_property
    def expected(self):
        return self.answer(self.model, self.data[2])

    def check(self, name, answers, expected=None):
        """Answers that are the same for every query fail too, since their gap is not finite."""
        found = gap(answers, self.expected if expected is None else expected)
        assert found < self.allowed.get(name, ROUNDING), f"{name}: a gap of {found:.2g}"


def within(tolerance, *names):
    return dict.fromkeys(names, tolerance)


BY_DISTANCE = {"units": "it works by distances or variances in the columns' own units"}
IN_FOLDS = within(SEED, "rows", "weights")
# LightGBM starts a bin at zero, and a tie between two splits can turn on the last bit.
TREES = within(SEED, "rows", "columns", "names", "origin", "units", "target", "weights")
# On so few rows, seeds alone leave two fits 0.2 to 0.5 apart.
NETWORKS = within(0.7, "rows", "columns", "names", "weights")
SOLVED = within(SOLVER, "rows", "columns", "names", "origin", "units", "target", "dtype", "weights")

CASES = [
    Case(likely.AutoClassifier(families=["linear"]), classes, allowed=IN_FOLDS),
    Case(likely.AutoRegressor(families=["linear"]), reals, allowed=IN_FOLDS | {"columns": SOLVER}),
    Case(likely.TableModel(likely.LogisticClassifier()), classes),
    Case(likely.NeighborIndex(), numbers, distances, BY_DISTANCE),
    Case(likely.KNNClassifier(), classes, allowed=BY_DISTANCE),
    Case(likely.KNNRegressor(), reals, allowed=BY_DISTANCE),
    Case(likely.LabelSpreading(), classes, allowed=BY_DISTANCE),
    Case(likely.LinearRegressor(), reals),
    Case(likely.LogisticClassifier(), classes),
    Case(likely.CountRegressor(), counts),
    Case(likely.OrdinalRegressor(), classes, allowed={"names": "the labels give the levels' order"}),
    Case(likely.MultiLabelClassifier(), labels),
    Case(likely.NaiveBayesClassifier(), classes),
    Case(likely.Polynomial(2, standardize=True), numbers, similarities),
    Case(likely.Splines(), numbers, similarities),
    Case(likely.RadialBasis(n_centers=20), numbers, similarities),
    Case(likely.BoostedClassifier(8, learning_rate=0.3), classes, allowed=TREES),
    Case(likely.BoostedRegressor(16, learning_rate=0.3), reals, allowed=TREES),
    Case(likely.ForestClassifier(60), classes, allowed=TREES),
    Case(likely.ForestRegressor(24), reals, allowed=TREES),
    Case(likely.TreeClassifier(4), classes, allowed=TREES),
    Case(likely.TreeRegressor(), reals, allowed=TREES),
    Case(likely.GPClassifier(), classes),
    Case(likely.GPRegressor(), reals),
    Case(likely.SVMClassifier(1.0), classes, allowed=SOLVED),
    Case(likely.SVMRegressor(1.0), reals, allowed=SOLVED),
    Case(likely.NeuralClassifier(1, effort=0.1), classes, allowed=NETWORKS),
    Case(likely.NeuralRegressor(1, effort=0.1), reals, allowed=NETWORKS),
    Case(likely.Mixture(max_components=3), numbers, densities),
    Case(likely.MixtureClassifier(1), classes, allowed=IN_FOLDS),
    Case(likely.KernelDensity(), numbers, densities),
    Case(likely.PCA(), numbers, densities, BY_DISTANCE),
    Case(likely.FactorAnalysis(), numbers, densities),
    Case(likely.ICA(), numbers, densities, BY_DISTANCE),
    Case(likely.LSA(2), words, similarities),
    Case(likely.Topics(2), words, similarities, within(SEED, "rows", "columns")),
    Case(likely.GraphicalLasso(), numbers, densities, IN_FOLDS | {"columns": SOLVER}),
    Case(likely.Imputer(n_components=1), numbers, filled, IN_FOLDS),
    Case(likely.Recommender(2), ratings, allowed={"columns": "users come first, then items"}),
    Case(likely.BasketModel(layout="table"), baskets, chances_by_item, {"columns": SEED}),
    Case(likely.WindowDetector(effort=0.01), patches, allowed={"rows": SEED}),
]

MEASURED = (numbers, reals, classes, counts, labels)  # columns with a unit and an origin
TABULAR = (*MEASURED, words, baskets)


def each(*makers, holds=None, where=lambda case: True):
    """Parametrise `case` over those with such data. One for which `holds` cannot hold is skipped, with its reason."""

    def marks(case):
        reason = case.allowed.get(holds)
        return [pytest.mark.skip(reason=reason)] if isinstance(reason, str) else []

    chosen = [case for case in CASES if (not makers or case.make in makers) and where(case)]
    return pytest.mark.parametrize(
        "case", [pytest.param(case, id=case.name, marks=marks(case)) for case in chosen]
    )
