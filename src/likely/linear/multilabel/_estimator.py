"""The multi-label estimator."""

from functools import partial
from typing import Any, Self

import narwhals.stable.v2 as nw
import numpy as np
from scipy import special
from sklearn.utils.validation import check_is_fitted

from likely.compute import parallel_map, threads
from likely.distributions import Categorical, Classifier
from likely.linear._fitting import Training, fit_design, make_design
from likely.linear._likelihoods import Bernoulli
from likely.linear._logistic import moderated_logits
from likely.linear._results import Fit, Penalty
from likely.linear._shell import LinearModel, by_target
from likely.linear.multilabel._dependence import LabelDependence, parent_limit
from likely.linear.multilabel._label_sets import LabelSets
from likely.linear.multilabel._labels import read_labels


class MultiLabelClassifier(LinearModel, Classifier):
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
    coef_, intercept_ : ndarray (labels, d) and (labels,)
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
    _unbounded_cause = "A label is separable, wholly or in part"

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
        super().__init__(
            penalty, alpha=alpha, l1_ratio=l1_ratio, basis=basis, standardize=standardize, n_jobs=n_jobs
        )
        self.n_parents = n_parents

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """`y` is (rows, labels): an array, sparse matrix or data frame with two values in each column."""
        self.labels_, self.classes_, codes = read_labels(y)
        self.n_parents_ = parent_limit(self.n_parents, len(self.labels_))
        self._note_frame(X)
        X, Y, weight = self._weighted_rows(X, codes, sample_weight, multi_output=True, **self._input_options)
        counts = self._copies(weight, len(Y))
        self.models_ = self._averages(X, weight, partial(_fit_labels, Y))
        self._check_convergence(stacklevel=3)

        def left_out(j: int) -> np.ndarray:
            return self.models_[j].mean(X, lambda fit, rows: _left_out(fit, rows, Y[:, j], counts))

        with threads(self.n_jobs):
            held_out = np.array(parallel_map(left_out, range(Y.shape[1]))).T
            self.dependence_ = LabelDependence.fit(held_out, Y, counts, n_parents=self.n_parents_)
        return self

    def predict_dist(self, X: Any) -> LabelSets:
        """The joint distribution of each row's labels. `predict` is its most probable set."""
        X = self._query(X)

        def marginal(j: int) -> Categorical:
            if len(self.classes_[j]) == 1:
                return Categorical(np.ones((X.shape[0], 1)), self.classes_[j])
            proba = self.models_[j].mean(
                X, lambda fit, rows: special.expit(moderated_logits(fit, rows) * [-1, 1])
            )
            return Categorical(proba, self.classes_[j])

        with threads(self.n_jobs):
            return self.dependence_(parallel_map(marginal, range(len(self.labels_))), self.labels_)

    def dependence_summary(self) -> Any:
        """How labels go together, as a data frame with the strongest tie first.

        `log_odds_ratio` is what `given` being on adds to the log odds of `label`, at the same columns and
        the same values of the label's other parents. `summary()` has the columns' coefficients.
        """
        check_is_fitted(self, "dependence_")
        ties = [
            (link.label, parent, strength)
            for link in self.dependence_.links
            for parent, strength in zip(link.parents, link.strengths.tolist(), strict=True)
            if strength
        ]
        ties.sort(key=lambda tie: -abs(tie[2]))
        table = {
            "label": [self.labels_[label] for label, _, _ in ties],
            "given": [self.labels_[parent] for _, parent, _ in ties],
            "log_odds_ratio": [strength for _, _, strength in ties],
        }
        return nw.from_dict(table, backend=self.frame_kind_ or "pandas").to_native()

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of rows whose whole set of labels is predicted rightly."""
        dist = self.predict_dist(X)
        right = np.all(
            [mode == truth for mode, truth in zip(dist.mode().T, dist.columns(y), strict=True)], axis=0
        )
        return float(np.average(right, weights=sample_weight))

    def _of_targets(self, values: list[Any]) -> Any:
        return by_target(values)

    def _outputs(self) -> tuple[str, Any]:
        return "label", self.labels_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.single_output, tags.target_tags.multi_output = False, True
        tags.classifier_tags.multi_class, tags.classifier_tags.multi_label = False, True
        return tags


def _fit_labels(Y: np.ndarray, data: Training, penalty: Penalty) -> list[Fit]:
    """The rows are scaled, and perhaps turned, once for all labels."""
    design = make_design(data, np.arange(len(Y)), None, 1, penalty)

    def fit_label(y: np.ndarray) -> Fit:
        if y.min() == y.max():  # Jeffreys' rule: half a row of the value that was never seen
            return Fit.constant(
                data.X.shape[1], (2 * y[0] - 1) * np.log(2 * design.total_weight + 1), penalty
            )
        batches = [batch._replace(y=y[batch.y]) for batch in design.batches]
        return fit_design(design._replace(batches=batches), Bernoulli(), penalty).fit

    return parallel_map(fit_label, Y.T)


def _left_out(fit: Fit, X: Any, y: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Each training row's probability under the fit without one copy of it, by one Newton step."""
    logit = fit.full_predictor(X)
    p, variance = special.expit(logit), fit.spread.variance(X) * np.minimum(counts, 1)
    return special.expit(logit - variance * (y - p) / np.maximum(1 - variance * p * (1 - p), 0.01))
