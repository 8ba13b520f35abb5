"""The multi-label estimator."""

from typing import Any, Self

import numpy as np
from scipy import special

from likely.compute import parallel_map, row_counts, threads
from likely.distributions import Categorical, Classifier
from likely.linear._logistic import LogisticClassifier
from likely.linear._results import Fit
from likely.linear.multilabel._dependence import LabelDependence, parent_limit
from likely.linear.multilabel._label_sets import LabelSets
from likely.linear.multilabel._labels import read_labels


class MultiLabelClassifier(Classifier):
    """A logistic model of each label, tied into one distribution over sets of labels.

    Each label's probability is that of its own `LogisticClassifier`, which picks its own penalty. A
    `LabelDependence`, fitted to their approximate leave-one-out predictions, adds how labels go together
    beyond what the columns explain, and leaves those probabilities as they are.

    Parameters
    ----------
    penalty, alpha, l1_ratio, basis, standardize
        Those of each label's `LogisticClassifier`.
    n_parents : int or "auto"
        The most labels that one label depends on directly; 0 makes them independent. "auto" is 8 for up
        to 16 labels, and falls to 3 past 256. How much of that is used is decided by evidence.
    n_jobs : int or None
        Threads; all usable cores by default.

    Attributes
    ----------
    labels_ : list
        The names of the columns of `y`, or their positions.
    classes_ : list of ndarray
        Each label's two values, sorted; the second is "on".
    estimators_ : list of LogisticClassifier
    alpha_, selection_
        Each label's penalty, and the curve that it was chosen from.
    n_parents_ : int
    dependence_ : LabelDependence

    Examples
    --------
    >>> X = np.linspace(-1, 1, 40)[:, None]
    >>> model = MultiLabelClassifier().fit(X, np.c_[X > 0, X < 0.5].astype(int))
    >>> model.predict([[-0.8], [0.9]])
    array([[0, 1],
           [1, 0]])
    """

    classes_: list[np.ndarray]  # type: ignore[assignment]

    def __init__(
        self,
        penalty: str | None = "l2",
        *,
        alpha: float | str = "auto",
        l1_ratio: float = 0.5,
        basis: Any = None,
        standardize: bool = True,
        n_parents: int | str = "auto",
        n_jobs: int | None = None,
    ) -> None:
        self.penalty = penalty
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.basis = basis
        self.standardize = standardize
        self.n_parents = n_parents
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """`y` is (rows, labels): an array, sparse matrix or data frame with two values in each column."""
        self.labels_, self.classes_, codes = read_labels(y)
        self.n_parents_ = parent_limit(self.n_parents, len(self.labels_))
        X, Y, weight = self._weighted_rows(X, codes, sample_weight, multi_output=True, **self._input_options)
        settings = {
            name: getattr(self, name) for name in ("penalty", "alpha", "l1_ratio", "basis", "standardize")
        }
        counts = row_counts(weight, len(Y))
        # Jeffreys' rule stands in for the model of a label that never varies.
        self.base_rate_ = (counts @ Y + 0.5) / (counts.sum() + 1)

        def fit_label(j: int) -> tuple[LogisticClassifier, np.ndarray]:
            model = LogisticClassifier(**settings).fit(X, Y[:, j], weight)
            if len(model.classes_) == 1:
                return model, np.full(len(Y), self.base_rate_[j])
            return model, model.models_[0].mean(X, lambda fit, rows: _left_out(fit, rows, Y[:, j], counts))

        with threads(self.n_jobs):
            models, held_out = zip(*parallel_map(fit_label, range(Y.shape[1])), strict=True)
            self.estimators_ = list(models)
            self.dependence_ = LabelDependence.fit(np.array(held_out).T, Y, counts, n_parents=self.n_parents_)
        return self

    def predict_dist(self, X: Any) -> LabelSets:
        """The joint distribution of each row's labels. `predict` is its most probable set."""
        X = self._query_data(X, **self._input_options)

        def marginal(j: int) -> Categorical:
            model, classes, rate = self.estimators_[j], self.classes_[j], self.base_rate_[j]
            if len(model.classes_) == len(classes):
                return Categorical(model.predict_proba(X), classes)
            return Categorical(np.tile([1 - rate, rate], (X.shape[0], 1)), classes)

        with threads(self.n_jobs):
            return self.dependence_(parallel_map(marginal, range(len(self.labels_))), self.labels_)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of rows whose whole set of labels is predicted rightly."""
        dist = self.predict_dist(X)
        right = np.all(
            [mode == truth for mode, truth in zip(dist.mode().T, dist.columns(y), strict=True)], axis=0
        )
        return float(np.average(right, weights=sample_weight))

    @property
    def alpha_(self) -> np.ndarray:
        return np.array([model.alpha_ for model in self.estimators_])

    @property
    def selection_(self) -> list[Any]:
        return [model.selection_ for model in self.estimators_]

    @property
    def _input_options(self) -> dict[str, Any]:
        return {"accept_sparse": "csr" if self.basis is None else False, "dtype": [np.float64, np.float32]}

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = self.basis is None
        tags.target_tags.single_output, tags.target_tags.multi_output = False, True
        tags.classifier_tags.multi_class, tags.classifier_tags.multi_label = False, True
        return tags


def _left_out(fit: Fit, X: Any, y: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Each training row's probability under the fit without one copy of it, by one Newton step."""
    logit = fit.predictor(X)[:, 0] + fit.intercept[0]
    p, variance = special.expit(logit), fit.spread.variance(X) * np.minimum(counts, 1)
    return special.expit(logit - variance * (y - p) / np.maximum(1 - variance * p * (1 - p), 0.01))
