"""Proportional-odds regression for ordered levels."""

from collections.abc import Collection, Iterable
from functools import partial
from numbers import Real
from typing import Any, Self

import narwhals.stable.v2 as nw
import numpy as np
from scipy import special

from likely.compute import threads
from likely.distributions import Categorical, Classifier
from likely.errors import InputError, listed
from likely.linear._fitting import Training, fit_design, make_design
from likely.linear._likelihoods import Cumulative
from likely.linear._logistic import moderated_logits
from likely.linear._results import Fit, Penalty
from likely.linear._shell import LinearModel
from likely.linear._streamed import class_refitter


class OrdinalRegressor(LinearModel, Classifier):
    """Ordered levels, with P(y <= level j) = sigmoid(thresholds_[j] - x @ coef_).

    To scikit-learn it is a classifier: `predict` is the most probable level. The penalty and the
    average over the weights' posterior are as in `LogisticClassifier`.

    Parameters
    ----------
    order : sequence or None
        The levels, lowest first. Numbers and ordered categoricals need none. A level that no training
        row has gets the probability of half a row.
    penalty, alpha, l1_ratio, basis, standardize, n_jobs
        As for `LogisticClassifier`.

    Attributes
    ----------
    classes_ : ndarray
        The levels, lowest first.
    coef_ : ndarray (d,)
    thresholds_ : ndarray
        Between neighbouring levels that occur in training.
    alpha_ : float
    selection_ : Curve

    Examples
    --------
    >>> y = ["low", "low", "medium", "low", "medium", "high", "medium", "high", "high"]
    >>> model = OrdinalRegressor(order=["low", "medium", "high"]).fit(np.arange(9.0)[:, None], y)
    >>> model.predict([[0], [4], [8]]).tolist()
    ['low', 'medium', 'high']
    """

    _unbounded_cause = "The levels are separable, wholly or in part"

    def __init__(
        self,
        penalty: str | None = "l2",
        *,
        order: Any = None,
        alpha: float | str = "auto",
        l1_ratio: float = 0.5,
        basis: Any = None,
        standardize: bool = True,
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(
            penalty, alpha=alpha, l1_ratio=l1_ratio, basis=basis, standardize=standardize, n_jobs=n_jobs
        )
        self.order = order

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True  # on classes that have no order
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to the levels `y`. A row of weight 3 counts as three copies."""
        order = _own_order(y) if self.order is None else self.order
        self._note_frame(X)
        X, y, weight = self._weighted_rows(X, y, sample_weight, **self._input_options)
        codes = self._learn_levels(y, order, self._copies(weight, len(y)).sum())
        self._fit_targets(X, weight, partial(self._fit_rows, codes))
        return self

    def fit_stream(self, chunks: Iterable[tuple[Any, ...]]) -> Self:
        """Fit to chunks of `(X, y)` or `(X, y, weight)` that can be iterated again, in bounded memory.

        The weights are fitted to all rows. A sample chooses the penalty and any basis.
        """
        with self._surveyed(chunks, {}, strata=np.asarray) as stream:
            order = _own_order(stream.no_targets) if self.order is None else self.order
            codes = self._learn_levels(stream.labels, order, stream.total_weight * self._unit(stream))
            stream = stream.coded(codes)
            refitter = class_refitter(Cumulative(len(self.seen_)), len(self.seen_))
            self._fit_streamed(stream, partial(self._fit_rows, stream.sample.y), refitter)
        return self

    def _learn_levels(self, y: np.ndarray, order: Any, n_copies: float) -> np.ndarray:
        """Returns each value's place among the levels that occur."""
        self.classes_, positions = _levels(y, order)
        self.seen_, codes = np.unique(positions, return_inverse=True)
        self.unseen_share_ = 0.5 / (n_copies + 0.5 * (len(self.classes_) - len(self.seen_)))
        return codes

    def _fit_rows(self, codes: np.ndarray, data: Training, penalty: Penalty) -> list[Fit]:
        if len(self.seen_) == 1:
            return [Fit.constant(data.X.shape[1], 0.0, penalty)._replace(intercept=np.zeros(0))]
        design = make_design(data, codes, None, 1, penalty)
        return [fit_design(design, Cumulative(len(self.seen_)), penalty).fit]

    def predict_dist(self, X: Any) -> Categorical:
        """The probability of each of `classes_`, as an ordered `Categorical`."""
        X = self._query(X)
        proba = np.full((X.shape[0], len(self.classes_)), self.unseen_share_)
        seen_share = 1 - self.unseen_share_ * (len(self.classes_) - len(self.seen_))
        with threads(self.n_jobs):
            proba[:, self.seen_] = seen_share * self.models_[0].mean(X, _probabilities)
        return Categorical(proba, self.classes_, ordered=True)

    @property
    def thresholds_(self) -> np.ndarray:
        return -self.models_[0].coefficients()[1]

    @property
    def intercept_(self) -> np.ndarray:
        """The log odds of lying above each threshold when x is 0."""
        return -self.thresholds_

    def _intercept_names(self) -> list[str]:
        return [f"intercept: {high} or above" for high in self.classes_[self.seen_[1:]]]


def _own_order(y: Any) -> list[Any] | None:
    series = nw.from_native(y, series_only=True, pass_through=True)
    if isinstance(series, nw.Series) and nw.is_ordered_categorical(series):
        return series.cat.get_categories().to_list()
    return list(y.categories) if getattr(y, "ordered", False) else None


def _levels(y: np.ndarray, order: Any) -> tuple[np.ndarray, np.ndarray]:
    """The levels, lowest first, and each row's position among them."""
    if order is None and y.dtype.kind == "f" and (y % 1).any():
        raise InputError(
            "Unknown label type: y looks continuous. If its values are levels, such as half stars, "
            "give order=[...], lowest first; otherwise use LinearRegressor."
        )
    present, codes = np.unique(y, return_inverse=True)
    if order is None:
        if not all(isinstance(level, Real) for level in present.tolist()):
            shown = listed(map(repr, present.tolist()))
            raise InputError(
                f"The levels {shown} are text and have no order. Give order=[...], lowest first."
            )
        return present, codes
    position = {level: i for i, level in enumerate(order)} if isinstance(order, Collection) else {}
    if isinstance(order, str | set) or not position or len(position) < len(order):
        raise InputError(f"order must be a list of the levels, each once and lowest first, not {order!r}.")
    if absent := [level for level in present.tolist() if level not in position]:
        raise InputError(f"y holds the level {absent[0]!r}, which order does not. Add it to order.")
    alike = len({isinstance(level, str) for level in order}) == 1
    positions = np.array([position[level] for level in present.tolist()])
    return np.array(list(order), None if alike else object), positions[codes]


def _probabilities(fit: Fit, X: Any) -> np.ndarray:
    """In the product form of `Cumulative`, which keeps small probabilities in both tails."""
    logits = np.pad(moderated_logits(fit, X), ((0, 0), (1, 1)), constant_values=(np.inf, -np.inf))
    below, above = logits[:, :-1], logits[:, 1:]
    proba = special.expit(below) * special.expit(-above) * -np.expm1(above - below)
    return proba / proba.sum(axis=1, keepdims=True)
