"""Support vector classification."""

from functools import partial
from itertools import combinations
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.metrics import euclidean_distances

from likely.compute import parallel_map, threads
from likely.distributions import Categorical, ClassCalibration, Classifier
from likely.errors import InputError
from likely.kernels._coupling import Sigmoids
from likely.kernels._machines import assemble, map_chunks
from likely.kernels._rows import Distinct, distinct_rows
from likely.kernels._svm_base import INPUT, SupportVectorMachine, canonical
from likely.kernels._svm_problem import Problem, Setting, calibration_folds, held_out_shares
from likely.kernels._svm_search import Search

_MOST_CLASSES = 300


class SVMClassifier(SupportVectorMachine, Classifier):
    """A support vector machine for each pair of classes, with calibrated probabilities.

    C and gamma are chosen by the held-out log loss of five warm-started folds. Folds also calibrate
    the probabilities, and the predicted label is always the most probable one.

    Parameters
    ----------
    C : "auto" or float
        The penalty on the hinge loss, as in LIBSVM.
    gamma : "auto" or float
        In exp(−gamma |x − x'|²), after standardising. "auto" is searched for when C is, and is
        otherwise one over the summed variance of the columns.
    kernel : "rbf" or "linear"
    standardize : bool
        Whether to put dense columns on one scale and, for the RBF kernel, their tails on a log scale.
        Sparse input, unless a tenth of it is filled, is not scaled.
    search_rows : "auto" or int
        The most rows in one machine of the search: 3,000 by default.
    cache_mb : "auto" or float
        Memory for kernel rows, for each machine being fitted: 1,024 by default, or less if memory is short.
    n_jobs : int, optional
    random_state : int

    Attributes
    ----------
    C_, gamma_ : the values in use
    coef_, intercept_ : for the linear kernel, `pairwise_margins` is X @ coef_.T + intercept_
    selection_ : the least held-out log loss met at each C; None where C was given

    Examples
    --------
    >>> X = np.linspace(-3, 3, 40)[:, None]
    >>> SVMClassifier().fit(X, np.abs(X[:, 0]) < 1.5).predict([[0.0], [2.5]])
    array([ True, False])
    """

    def __init__(
        self,
        C: Any = "auto",
        *,
        gamma: Any = "auto",
        kernel: str = "rbf",
        standardize: bool = True,
        search_rows: Any = "auto",
        cache_mb: Any = "auto",
        n_jobs: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self.C = C
        self.gamma = gamma
        self.kernel = kernel
        self.standardize = standardize
        self.search_rows = search_rows
        self.cache_mb = cache_mb
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        X, codes, weight = self._training_data(X, y, sample_weight, **INPUT)
        if (n_classes := len(self.classes_)) > _MOST_CLASSES:
            raise InputError(
                f"y has {n_classes:,} classes, and a machine for each pair allows at most {_MOST_CLASSES}. "
                "Use LogisticClassifier or KNNClassifier."
            )
        for name in ("machines_", "sigmoids_", "calibration_"):  # a fit to one class replaces none of them
            self.__dict__.pop(name, None)
        rng = np.random.default_rng(self.random_state)
        with threads(self.n_jobs):
            rows = distinct_rows(canonical(X), codes, weight, rng)
            rows = rows._replace(X=self._scaled_training_rows(rows.X))
            setting, self.selection_ = self._first_setting(rows.X, rows.weight, None), None
            if n_classes > 1:
                pairs = _Pairs(rows, held_out_shares(rows, rows.y, rng))
                searched = pairs.hardest(self._search_rows()) if self.C == "auto" else []
                self._require_memory(rows.X, pairs.sizes(), searched)
                if searched:
                    search = Search(rows.X, searched, partial(_pairwise_log_loss, searched, rows.counts))
                    setting = self._chosen(search, search.attempt(setting, None), "pairwise_log_loss")
                    del search
                self._fit_machines(pairs, setting)
        self.C_, self.gamma_ = setting.C, setting.gamma
        return self

    def _fit_machines(self, pairs: "_Pairs", setting: Setting) -> None:
        rows, n_classes = pairs.rows, len(self.classes_)
        shares = pairs.shares[: calibration_folds(np.bincount(rows.y))]
        # Each row's value in the machine against each other class, from each fold.
        by_fold = np.zeros((len(shares), len(rows.y), n_classes - 1), np.float32)
        cache_bytes = self._cache_bytes()

        def fit_pair(pair: tuple[int, int]) -> tuple[tuple[np.ndarray, np.ndarray], float, bool]:
            problem = pairs.problem(*pair, n_folds=len(shares))
            whole, fitted = problem.fit(rows.X, setting, cache_bytes)
            by_fold[:, problem.rows, np.where(problem.target > 0, pair[0], pair[1] - 1)] = fitted
            support = np.flatnonzero(whole.coef)
            return (problem.rows[support], whole.coef[support]), whole.bias, whole.converged

        supports, bias, converged = zip(*parallel_map(fit_pair, pairs.all), strict=True)
        self._warn_unless(all(converged))
        machine = _machines_of_classes(n_classes)
        self.machines_ = assemble(rows.X, rows.y, machine, list(supports), np.array(bias), setting.gamma)
        fold, row = np.nonzero(shares)
        self._calibrate(rows.X[row], rows.y[row], rows.counts[row] * shares[fold, row], by_fold[fold, row])

    def _calibrate(self, X: Any, codes: np.ndarray, counts: np.ndarray, held_out: np.ndarray) -> None:
        """From held-out rows, with their values in the machines of their own class, (n, K − 1)."""
        n_classes, n_pairs = len(self.classes_), len(self.machines_.bias)
        own = _machines_of_classes(n_classes)[codes]
        signs = np.where(np.arange(n_classes - 1) < codes[:, None], 1.0, -1.0)
        self.sigmoids_ = Sigmoids.fit(
            held_out.ravel().astype(float), signs.ravel(), counts.repeat(n_classes - 1), own.ravel(), n_pairs
        )

        def scores(X: Any, own: np.ndarray, held_out: np.ndarray) -> np.ndarray:
            # The machines between other classes never saw these rows, so they need no folds.
            values = self.machines_.decide(X)
            np.put_along_axis(values, own, held_out, axis=1)
            return self.sigmoids_.class_scores(values, n_classes)

        self.calibration_ = None
        if n_classes > 2:
            held_out_scores = map_chunks(self.machines_, scores, X, own, held_out)
            self.calibration_ = ClassCalibration.fit(held_out_scores, codes, counts)

    def predict_dist(self, X: Any) -> Categorical:
        X, n_classes = self._query_data(X, **INPUT), len(self.classes_)
        if n_classes == 1:
            return Categorical(np.ones((X.shape[0], 1)), self.classes_)

        def proba(rows: Any) -> np.ndarray:
            scores = self.sigmoids_.class_scores(self.machines_.decide(self._scaled(rows)), n_classes)
            return np.exp(np.maximum(scores, -30)) if self.calibration_ is None else self.calibration_(scores)

        with threads(self.n_jobs):
            return Categorical(map_chunks(self.machines_, proba, X), self.classes_)

    @property
    def coef_(self) -> np.ndarray:
        return self._linear_function()[0]

    @property
    def intercept_(self) -> np.ndarray:
        return self._linear_function()[1]

    def pairwise_margins(self, X: Any) -> np.ndarray:
        """Each machine's value, (n, pairs), for the pairs (0, 1), (0, 2), …; positive favours the later class."""
        X = self._query_data(X, **INPUT)
        if len(self.classes_) == 1:
            return np.empty((X.shape[0], 0))
        return self._margins(X)


class _Pairs:
    """The training rows, by pair of classes."""

    def __init__(self, rows: Distinct, shares: np.ndarray) -> None:
        self.rows, self.shares = rows, shares
        self.members = [np.flatnonzero(rows.y == code) for code in range(rows.y.max() + 1)]
        self.all = list(combinations(range(len(self.members)), 2))

    def sizes(self) -> list[int]:
        return [len(self.members[first]) + len(self.members[second]) for first, second in self.all]

    def problem(
        self, first: int, second: int, n_folds: int | None = None, most_rows: int | None = None
    ) -> Problem:
        """With `most_rows`, the larger class gives way first."""
        a, b = self.members[first], self.members[second]
        if most_rows is not None:
            a, b = a[: max(most_rows // 2, most_rows - len(b))], b[: max(most_rows // 2, most_rows - len(a))]
        chosen = np.sort(np.concatenate([a, b]))
        target = np.where(self.rows.y[chosen] == second, 1.0, -1.0)
        return Problem(chosen, target, self.rows.weight[chosen], self.shares[:n_folds, chosen])

    def hardest(self, most_rows: int) -> list[Problem]:
        """The pairs whose centres lie closest, which make most of the errors, up to three times `most_rows`."""
        codes = self.rows.y
        averaging = sparse.csr_array((1 / np.bincount(codes)[codes], (codes, np.arange(len(codes)))))
        distances = euclidean_distances(averaging.astype(np.float32) @ self.rows.X)
        problems: list[Problem] = []
        room = 3 * most_rows
        for pair in sorted(self.all, key=lambda pair: distances[pair]):
            problem = self.problem(*pair, most_rows=most_rows)
            room -= max(len(problem.rows), 300)  # below this, the cost of a solve is that of its calls
            if room < 0 and problems:
                break
            problems.append(problem)
        return problems


def _machines_of_classes(n_classes: int) -> np.ndarray:
    """For each class, the machines against the other classes in their order, (K, K − 1)."""
    table = np.zeros((n_classes, n_classes), np.intp)
    table[np.triu_indices(n_classes, 1)] = np.arange(n_classes * (n_classes - 1) // 2)
    return (table + table.T)[~np.eye(n_classes, dtype=bool)].reshape(n_classes, -1)


def _pairwise_log_loss(problems: list[Problem], count: np.ndarray, fitted: list[np.ndarray]) -> float:
    parts = []
    for pair, (problem, values) in enumerate(zip(problems, fitted, strict=True)):
        fold, row = np.nonzero(problem.held_out)
        counts = count[problem.rows[row]] * problem.held_out[fold, row]
        parts.append((values[fold, row], problem.target[row], counts, np.full(len(row), pair)))
    values, signs, counts, pairs = map(np.concatenate, zip(*parts, strict=True))
    return Sigmoids.fit(values, signs, counts, pairs, len(problems)).log_loss(values, signs, counts, pairs)
