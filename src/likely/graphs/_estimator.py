"""The graphical lasso as an estimator."""

import warnings
from functools import cached_property, reduce
from numbers import Real
from typing import Any, Self

import numpy as np
from scipy import linalg
from sklearn.base import BaseEstimator, DensityMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from likely.compute import Mapped, Moments, Rows, map_rows, moments, require_memory, threads
from likely.distributions import validated
from likely.errors import InputError, whole_number
from likely.graphs._path import LEAST_ALPHA, choose_penalty, correlation_of, fit_at, scale_of
from likely.selection import Curve, copy_groups, make_folds
from likely.tables import to_frame

MOST_COLUMNS = 5000
_CHUNK_CELLS = 1 << 18


def _moments(X: np.ndarray, rows: np.ndarray) -> Moments:
    """Of some rows. A chunk has enough of them for its product to outweigh the merging of its d x d result."""
    d = X.shape[1]
    chunks = Rows(rows, size=max(2 * d, _CHUNK_CELLS // d))
    return moments(Mapped(lambda chunk: (X[chunk[0]],), chunks), full=True)


class GraphicalLasso(DensityMixin, BaseEstimator):
    """A Gaussian whose precision matrix is sparse: a graph of which columns depend on which, given the rest.

    The penalty applies to the correlations, so the graph does not depend on the columns' units.

    Parameters
    ----------
    alpha : "auto" or float
        The penalty on the off-diagonal precisions, at least 0.0001; from 1 up there is no edge. "auto" takes
        the highest held-out likelihood, over five folds that each follow one warm-started path.
    min_alpha : float
        The least penalty that "auto" tries. Raise it for a graph to read: the likeliest one can be dense.
    n_jobs : int, optional
        Threads; all usable cores by default.
    random_state : int
        Seeds the folds.

    Attributes
    ----------
    alpha_ : float
    precision_, covariance_, partial_correlation_ : (d, d)
    location_ : (d,)
    edges_ : data frame
        `source`, `target` and `partial_correlation`, the strongest first.
    n_iter_, converged_
    selection_ : Curve or None

    Examples
    --------
    >>> chain = np.random.default_rng(0).normal(size=(500, 3)).cumsum(axis=1)
    >>> GraphicalLasso().fit(chain).edges_[["source", "target"]][:2].to_numpy().tolist()
    [['x1', 'x2'], ['x0', 'x1']]
    """

    selection_: Curve | None
    frame_kind_: Any  # the name of the package that X came from

    def __init__(
        self,
        alpha: Any = "auto",
        *,
        min_alpha: float = LEAST_ALPHA,
        n_jobs: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self.alpha = alpha
        self.min_alpha = min_alpha
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        """`X` is (n, d), dense and without gaps. It may have more columns than rows."""
        self.frame_kind_ = type(X).__module__.partition(".")[0]
        X = self._validated(X, reset=True)
        self._check(*X.shape)
        with threads(self.n_jobs):
            if self.alpha == "auto":
                parts = self._parts(X)
                whole, self.selection_ = reduce(Moments.merge, parts), choose_penalty(parts, self.min_alpha)
            else:
                whole, self.selection_ = _moments(X, np.arange(len(X))), None
            self.alpha_ = float(self.selection_.chosen if self.selection_ else self.alpha)
            solution, sd = fit_at(correlation_of(whole), self.alpha_), scale_of(whole)
        self.location_, self.precision_ = whole.mean, solution.precision / np.outer(sd, sd)
        self.n_iter_, self.converged_ = solution.n_iter, solution.converged
        if not self.converged_:
            warnings.warn("The graph did not converge. Set a larger alpha.", ConvergenceWarning, stacklevel=1)
        for derived in "_root", "covariance_", "edges_":
            self.__dict__.pop(derived, None)
        return self

    def _validated(self, X: Any, *, reset: bool) -> np.ndarray:
        return validated(self, X, reset=reset, dtype=[np.float64, np.float32])

    def _check(self, n_rows: int, n_columns: int) -> None:
        name, penalty = ("min_alpha", self.min_alpha) if self.alpha == "auto" else ("alpha", self.alpha)
        if not (isinstance(penalty, Real) and LEAST_ALPHA <= float(penalty) < np.inf):
            raise InputError(f"{name} must be a number of at least {LEAST_ALPHA}, not {penalty!r}.")
        if n_rows < 2:
            raise InputError("A graph needs at least two rows, but got 1 sample.")
        if n_columns > MOST_COLUMNS:
            raise InputError(
                f"A graph takes at most {MOST_COLUMNS:,} columns, not {n_columns:,}. Select some."
            )
        n_matrices = 50 if self.alpha == "auto" else 12
        require_memory(
            8 * n_matrices * n_columns**2, f"A graph of {n_columns:,} columns", "Select fewer, or set alpha."
        )

    def _parts(self, X: np.ndarray) -> list[Moments]:
        """The moments of each fold's own rows. Copies of a row stay together."""
        groups = copy_groups(X)
        if groups is not None and groups.min() == groups.max():
            groups = None
        folds = make_folds(len(X), min(5, len(X)), groups=groups, random_state=self.random_state)
        return [_moments(X, fold.test) for fold in folds]

    @cached_property
    def _root(self) -> np.ndarray:
        """The lower Cholesky factor of the precision."""
        check_is_fitted(self, "precision_")
        return linalg.cholesky(self.precision_, lower=True)

    @cached_property
    def covariance_(self) -> np.ndarray:
        return linalg.cho_solve((self._root, True), np.eye(len(self._root)))

    @property
    def partial_correlation_(self) -> np.ndarray:
        check_is_fitted(self, "precision_")
        scale = np.sqrt(np.diagonal(self.precision_))
        partial = 0.0 - self.precision_ / np.outer(scale, scale)
        np.fill_diagonal(partial, 1)
        return partial

    def edge_list(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """`edges_` as arrays: the positions of each edge's two columns, and its partial correlation."""
        partial = self.partial_correlation_
        source, target = np.nonzero(np.triu(partial, 1))
        order = np.argsort(-np.abs(partial[source, target]), kind="stable")
        return source[order], target[order], partial[source, target][order]

    @cached_property
    def edges_(self) -> Any:
        source, target, strength = self.edge_list()
        names = getattr(
            self, "feature_names_in_", np.array([f"x{j}" for j in range(self.n_features_in_)], object)
        )
        columns = {"source": names[source], "target": names[target], "partial_correlation": strength}
        if self.frame_kind_ in ("polars", "pyarrow"):
            import narwhals as nw

            return to_frame(columns, like=nw.from_dict({"": []}, backend=self.frame_kind_).to_native())
        return to_frame(columns)

    def score_samples(self, X: Any) -> np.ndarray:
        """The log density of each row."""
        root, X = self._root, self._validated(X, reset=False)
        constant = np.log(np.diagonal(root)).sum() - len(root) / 2 * np.log(2 * np.pi)
        with threads(self.n_jobs):
            return (
                constant
                - map_rows(lambda chunk: (((chunk[0] - self.location_) @ root) ** 2).sum(axis=1), Rows(X)) / 2
            )

    def score(self, X: Any, y: Any = None) -> float:
        """The mean log density of the rows."""
        return float(self.score_samples(X).mean())

    def sample(self, n_samples: int = 1, random_state: Any = None) -> np.ndarray:
        """New rows drawn from the model, (n_samples, d)."""
        whole_number("n_samples", n_samples, 0)
        white = np.random.default_rng(random_state).normal(size=(len(self._root), n_samples))
        return linalg.solve_triangular(self._root, white, lower=True, trans="T").T + self.location_
