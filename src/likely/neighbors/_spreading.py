"""Classification from a few labels and many unlabelled rows."""

import warnings
from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse

from likely.compute import threads
from likely.distributions import Categorical, Classifier, log_loss
from likely.errors import InputError
from likely.neighbors._diffusion import (
    HELD_OUT_COLUMNS,
    affinities,
    held_out_scores,
    normalised_graph,
    spread,
)
from likely.neighbors._index import NeighborIndex
from likely.neighbors._metric import ARRAY_OPTIONS, as_floats, check_count, checked_magnitude
from likely.neighbors._points import Cases, distinct_rows, gather_cases, has_classmates, sample_cases
from likely.neighbors._shares import ShareCalibration
from likely.selection import Curve

_ALPHAS = (0.2, 0.5, 0.8, 0.9, 0.95, 0.98, 0.99, 0.995)
_UNTESTED_ALPHA = 0.99
_LARGEST_ALPHA = 0.9999
_DEFAULT_NEIGHBORS = 12
_FAINTEST = 1e-10  # scores below this are the series' own error


class LabelSpreading(Classifier):
    """Spreads a few labels along the graph of nearest neighbours, and predicts for new rows too.

    `alpha` minimises the log loss of labels that are left out one at a time, which also calibrate the
    probabilities. With one label a class nothing can be left out: `alpha` is then 0.99, `selection_` is None,
    and the probabilities are not calibrated.

    Parameters
    ----------
    alpha : float in (0, 0.9999] or "auto"
        How far labels travel: the share of a row's score that comes from its neighbours.
    n_neighbors : int, optional
        The links of each row; by default 12, or as many as there are other rows.
    metric, recall, n_jobs
        As in `NeighborIndex`.

    Attributes
    ----------
    alpha_ : float
    selection_ : Curve or None
    transduction_ : array
        The most probable class of each unlabelled row.
    n_unreached_ : int
        How many distinct rows no label reached along the graph. They take after the nearest rows that one did.

    Examples
    --------
    >>> line = np.arange(20.0)[:, None]
    >>> model = LabelSpreading().fit([[0.0], [100.0]], ["a", "b"], unlabelled=np.vstack([line, line + 81]))
    >>> model.predict([[18.5], [81.5]]).tolist()
    ['a', 'b']
    """

    def __init__(
        self,
        alpha: float | str = "auto",
        *,
        n_neighbors: int | None = None,
        metric: str = "euclidean",
        recall: float = 1.0,
        n_jobs: int | None = None,
    ) -> None:
        self.alpha = alpha
        self.n_neighbors = n_neighbors
        self.metric = metric
        self.recall = recall
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any, *, unlabelled: Any = None) -> "LabelSpreading":
        """X and y are the labelled rows. No value of y means "unlabelled": those rows go in `unlabelled`."""
        if self.alpha != "auto" and not (isinstance(self.alpha, Real) and 0 < self.alpha <= _LARGEST_ALPHA):
            raise InputError(
                f'alpha must be "auto", or above 0 and at most {_LARGEST_ALPHA}, not {self.alpha!r}.'
            )
        X, codes, _ = self._training_data(X, y, **ARRAY_OPTIONS)
        if unlabelled is None:
            _warn_of_placeholders(self.classes_, codes)
        with threads(self.n_jobs):
            rows = self._all_rows(X, unlabelled)
            first, point_of_row = distinct_rows(rows)
            points, n_points = rows if len(first) == rows.shape[0] else rows[first], len(first)
            k = _DEFAULT_NEIGHBORS
            if self.n_neighbors is not None:
                k = check_count("n_neighbors", self.n_neighbors, rows.shape[0])
            self.n_neighbors_ = min(k, n_points)
            self.index_ = NeighborIndex(self.metric, self.recall).fit(points)
            S = normalised_graph(affinities(self.index_, points, min(k + 1, n_points)))

            labelled, place = np.unique(point_of_row[: len(codes)], return_inverse=True)
            cases = gather_cases(points[labelled], place, codes, None)
            Y = sparse.csc_array(
                (cases.weight, (labelled[cases.point], cases.target)), (n_points, len(self.classes_))
            )
            cases = cases.take(has_classmates(cases))
            n_held_out = int(np.clip(len(cases.point) // 8, HELD_OUT_COLUMNS, 2000))
            held_out = sample_cases(points[labelled], cases, cases.target, n_held_out)
            self._choose(S, Y, held_out._replace(point=labelled[held_out.point]))
            self.shares_ = self._filled_in(_shares(spread(S, Y, np.array([self.alpha_]), 1e-13)[0]), points)
        best = self.calibration_(self.shares_[point_of_row[len(codes) :]]).argmax(axis=1)
        self.transduction_ = self.classes_[best]
        return self

    def predict_dist(self, X: Any) -> Categorical:
        X = self._query_data(X, **ARRAY_OPTIONS)
        with threads(self.n_jobs):
            shares = _shares(affinities(self.index_, X, self.n_neighbors_) @ self.shares_)
        return Categorical(self.calibration_(shares), self.classes_)

    def _all_rows(self, X: Any, unlabelled: Any) -> Any:
        checked_magnitude(as_floats(X))
        if unlabelled is None:
            return as_floats(X)
        try:
            more = self._query_data(unlabelled, ensure_min_samples=0, **ARRAY_OPTIONS)
            checked_magnitude(as_floats(more))
        except ValueError as error:
            raise InputError(f"In the unlabelled rows: {error}") from None
        is_sparse = sparse.issparse(X) or sparse.issparse(more)
        return as_floats(
            sparse.vstack([sparse.csr_array(X), more], "csr") if is_sparse else np.vstack([X, more])
        )

    def _choose(self, S: Any, Y: Any, held_out: Cases) -> None:
        """Set alpha and the calibration."""
        self.selection_: Curve | None = None
        if not len(held_out.point):
            self.alpha_ = _UNTESTED_ALPHA if self.alpha == "auto" else float(self.alpha)
            self.calibration_ = ShareCalibration.untested(len(self.classes_))
            return
        alphas = np.array(_ALPHAS if self.alpha == "auto" else [self.alpha], float)
        calibrations, losses = [], []
        for shares in _shares(held_out_scores(S, Y, held_out, alphas)):
            calibrations.append(ShareCalibration.fit(shares, held_out.target, held_out.weight))
            losses.append(log_loss(Categorical(calibrations[-1](shares)), held_out.target, held_out.weight))
        best = int(np.argmin(np.round(losses, 9)))
        self.alpha_, self.calibration_ = float(alphas[best]), calibrations[best]
        self.selection_ = Curve("alpha", alphas, np.array(losses), "leave-one-out log loss", self.alpha_)

    def _filled_in(self, shares: np.ndarray, points: Any) -> np.ndarray:
        is_reached = shares.any(axis=1)
        reached, unreached = np.flatnonzero(is_reached), np.flatnonzero(~is_reached)
        self.n_unreached_ = len(unreached)
        if len(unreached):
            index = NeighborIndex(self.metric, self.recall).fit(points[reached])
            nearest = affinities(index, points[unreached], min(self.n_neighbors_, len(reached)))
            # Half is doubt: the graph says that these rows are apart from all the labelled ones.
            shares[unreached] = (_shares(nearest @ shares[reached]) + 1 / shares.shape[1]) / 2
        return shares

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


def _warn_of_placeholders(classes: np.ndarray, codes: np.ndarray) -> None:
    """scikit-learn marks unlabelled rows with -1, and its users will do so here."""
    if classes[:2].tolist() == [-1, 0] and np.mean(codes == 0) > 0.5:
        warnings.warn(
            "Most of y is -1, which is taken as a class like any other. If those rows have no label, "
            "call fit(X[y != -1], y[y != -1], unlabelled=X[y == -1]).",
            stacklevel=3,
        )


def _shares(scores: np.ndarray) -> np.ndarray:
    """Scores as shares of their sum over classes; zeros where there is next to nothing to share."""
    scores = np.maximum(scores, 0)
    totals = scores.sum(axis=-1, keepdims=True)
    return np.divide(scores, totals, out=np.zeros(scores.shape), where=totals > _FAINTEST)
