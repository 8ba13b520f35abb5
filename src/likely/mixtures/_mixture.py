"""`Mixture`: clusters and a density for columns of mixed kinds."""

import warnings
from collections.abc import Iterable
from typing import Any, Self

import numpy as np
from scipy.special import softmax
from sklearn.base import DensityMixin, clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from likely.compute import row_counts, threads
from likely.distributions import Categorical, check_weights
from likely.errors import InputError, whole_number
from likely.mixtures._components import Space
from likely.mixtures._em import Fit, Problem
from likely.mixtures._encoding import find_encoding
from likely.mixtures._prepared import DAY
from likely.mixtures._search import MAX_ITER, TOLERANCE, count_proba, final_components, plan, search
from likely.mixtures._shell import MixtureShell, generator
from likely.mixtures._stream import blocks_of, sample_of, survey
from likely.selection import Curve
from likely.tables import to_frame

_MOST_STREAMED_STEPS = 30


def _log_sum(log_terms: np.ndarray) -> np.ndarray:
    """log(sum(exp(...))) over the first axis."""
    peak = log_terms.max(axis=0)
    return peak + np.log(np.exp(log_terms - peak).sum(axis=0))


class Mixture(DensityMixin, MixtureShell):
    """A mixture model that finds its own number of clusters, and says how sure it is of that number.

    Within a component, measurements are Gaussian and each category is independent. Blanks (NaN, None) are
    integrated out. K and the form of the covariances are chosen by evidence, in Cheeseman and Stutz's
    approximation at the best optimum found; docs/mixtures.md says what that leaves out.

    Parameters
    ----------
    n_components : int or "auto"
    max_components : int
        With "auto", the largest K to try. The prior on K is Poisson(1), cut to that range.
    covariance : {"auto", "full", "tied", "diagonal", "spherical"}
        "spherical" is one variance for all components and standardised columns, as in k-means.
        "auto" leaves out "full" and "tied" beyond 64 measurements, or with under two rows for each.
    categorical : list of names or positions, optional
        Columns of numbers that are codes. Text, and any column with only two values, is a category anyway.
    n_jobs : int or None
        Threads; all usable cores by default.
    random_state : int
        Picks the rows that the search runs on.

    Attributes
    ----------
    n_components_ : int
        The most probable K. Components are numbered from the largest down.
    n_components_proba_ : dict
        p(K | data), for each K. It is flatter than the evidence where the search found optima of uneven quality.
    selection_ : Curve or None
        The log evidence of each K.
    covariance_ : str
        The chosen form.
    weights_, means_, covariances_
        (K,), (K, d) and (K, d, d) in the units of the d columns at `numeric_columns_`. For the diagonal and
        spherical forms, `covariances_` is the variances, (K, d).
    level_proba_ : dict
        For each category, by name or position: its levels, and their (K, levels) probabilities.
    tried_correlations_ : bool
        Whether "full" and "tied" were among the forms.
    log_evidence_, n_iter_, converged_

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(200, 2)) + np.repeat([[0, 0], [8, 8]], [120, 80], axis=0)
    >>> model = Mixture().fit(X)
    >>> model.n_components_, model.predict([[7.5, np.nan]]).tolist()
    (2, [1])
    """

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """`X` is an array or a data frame, and `y` is ignored."""
        self._check_settings()
        X, categories = self._read_training(X)
        weight = check_weights(sample_weight, len(X))
        if weight is not None and not weight.all():
            X, weight = X[weight > 0], weight[weight > 0]
        weight = row_counts(weight, len(X))
        wanted = self._wanted(round(weight.sum()))
        with threads(self.n_jobs):
            self.encoding_ = find_encoding(X, weight, categories)
            problem, fit = self._choose(X, weight, wanted)
        return self._keep_fit(problem.space, fit, MAX_ITER)

    def fit_stream(self, chunks: Iterable[Any]) -> Self:
        """Fit to chunks of X that can be iterated again, in memory that does not grow with their number.

        A uniform sample of up to 50,000 rows chooses K, so `selection_` and `log_evidence_` are the sample's.
        EM then runs over all rows, at one pass a step.
        """
        self._check_settings()
        with threads(self.n_jobs):
            seed = int(generator(self.random_state).integers(2**31))
            stream = survey(chunks, clone(self)._named_categories, seed)
            rows, n = sample_of(stream)
            wanted = self._wanted(n)
            X, categories = self._read_training(rows)
            weight = np.where(np.arange(len(X)) < n, 1.0, n / stream.n_rows)
            self.encoding_ = find_encoding(X, weight, categories)
            problem, fit = self._choose(X[:n], weight[:n], wanted)
            if n == stream.n_rows:
                return self._keep_fit(problem.space, fit, MAX_ITER)
            problem = problem._replace(blocks=blocks_of(stream, self.schema_, problem.space, X.shape[1]))
            fit = problem.settle(problem.expect([fit.estimate])[0], TOLERANCE, _MOST_STREAMED_STEPS)
        return self._keep_fit(problem.space, fit, _MOST_STREAMED_STEPS)

    def _choose(self, X: np.ndarray, weight: np.ndarray, wanted: range) -> tuple[Problem, Fit]:
        """The best fit of any K that is wanted, and the problem, without its rows, that it solves."""
        space, shapes = plan(self.encoding_, X, weight.sum(), self.covariance)
        fits = search(space, shapes, X, weight, wanted, generator(self.random_state))
        evidence = np.array([fit.log_evidence for fit in fits]) - self._log_units(X, weight)
        fit, counts = fits[evidence.argmax()], np.array([fit.n_components for fit in fits])
        self.log_evidence_ = float(evidence.max())
        self.selection_ = None
        if self.n_components == "auto":
            self.selection_ = Curve("n_components", counts, evidence, "log evidence", fit.n_components)
        return Problem(space, [], shapes), fit

    def _keep_fit(self, space: Space, fit: Fit, most_steps: int) -> Self:
        self._keep(final_components(space, fit))
        self.n_components_, self.covariance_ = fit.n_components, fit.estimate.shape.form
        self.tried_correlations_ = space.products
        self.n_iter_, self.converged_ = fit.n_iter, fit.n_iter < most_steps
        if not self.converged_:
            message = f"EM was still improving the mixture slowly after {most_steps} steps."
            warnings.warn(message, ConvergenceWarning, stacklevel=3)
        return self

    def _wanted(self, n_rows: int) -> range:
        if n_rows < 2:
            raise InputError("A mixture cannot be fitted to 1 sample. Give at least two rows.")
        if isinstance(self.n_components, str):
            return range(1, min(self.max_components, max(1, n_rows // 3)) + 1)
        if self.n_components > n_rows:
            raise InputError(f"{n_rows} rows cannot form {self.n_components} clusters. Ask for fewer.")
        return range(self.n_components, self.n_components + 1)

    def _log_units(self, X: np.ndarray, weight: np.ndarray) -> float:
        """What standardising added to the log likelihood."""
        numeric, scale = self.encoding_.numeric, self.encoding_.scale
        return sum(
            weight.sum(where=~np.isnan(X[:, j])) * s for j, s in zip(numeric, np.log(scale), strict=True)
        )

    @property
    def n_components_proba_(self) -> dict[int, float]:
        if self.selection_ is None:
            return {self.n_components_: 1.0}
        return dict(
            zip(self.selection_.values.tolist(), count_proba(self.selection_.scores).tolist(), strict=True)
        )

    @property
    def numeric_columns_(self) -> np.ndarray:
        return self.encoding_.numeric

    @property
    def weights_(self) -> np.ndarray:
        return self.components_.weights

    @property
    def means_(self) -> np.ndarray:
        return self.components_.means * self.encoding_.scale + self.encoding_.centre

    @property
    def covariances_(self) -> np.ndarray:
        covariances, scale = self.components_.covariances, self.encoding_.scale
        return covariances * (scale**2 if covariances.ndim == 2 else np.outer(scale, scale))

    @property
    def level_proba_(self) -> dict[Any, tuple[np.ndarray, np.ndarray]]:
        return {
            self.column_names_[j] if self.column_names_ else j: (self._as_written(j, levels), proba)
            for j, levels, proba in self.encoding_.by_category(self.components_.level_proba)
        }

    def _as_written(self, position: int, values: np.ndarray) -> np.ndarray:
        column = self.schema_ and self.schema_.used[position]
        if column and column.kind == "date":
            return np.rint(values * DAY).astype("datetime64[s]")
        return np.array(column.levels, object)[values.astype(int)] if column and column.levels else values

    def predict_dist(self, X: Any) -> Categorical:
        """Each row's probability of belonging to each component."""
        return Categorical(self.predict_proba(X), np.arange(self.n_components_))

    def predict_proba(self, X: Any) -> np.ndarray:
        """(n, K) soft assignments."""
        return self._map_log_joint(X, lambda log_joint: softmax(log_joint, axis=0).T)

    def predict(self, X: Any) -> np.ndarray:
        """The most probable component of each row."""
        return self._map_log_joint(X, lambda log_joint: log_joint.argmax(axis=0))

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> np.ndarray:
        return self.fit(X, sample_weight=sample_weight).predict(X)

    def score_samples(self, X: Any) -> np.ndarray:
        """The log density of each row's known cells, in the columns' own units."""
        check_is_fitted(self, "components_")
        X = self._read_query(X)
        known = ~np.isnan(X)[:, self.encoding_.numeric]
        return self._map_read(X, _log_sum) - np.einsum("nd,d->n", known, np.log(self.encoding_.scale))

    def score(self, X: Any, y: Any = None) -> float:
        """The mean log density."""
        return float(self.score_samples(X).mean())

    def sample(self, n_samples: int = 1, random_state: Any = None) -> Any:
        """New rows: an array, or a pandas data frame if the model was fitted to a table."""
        check_is_fitted(self, "components_")
        whole_number("n_samples", n_samples)
        rng, encoding = generator(random_state), self.encoding_
        weights, means, covariances, level_proba = self.components_
        drawn = rng.choice(len(weights), n_samples, p=weights)
        noise = rng.normal(size=(n_samples, means.shape[1]))
        for k, covariance in enumerate(covariances):
            own = noise[drawn == k]
            is_diagonal = covariance.ndim == 1
            noise[drawn == k] = (
                own * np.sqrt(covariance) if is_diagonal else own @ np.linalg.cholesky(covariance).T
            )
        X = np.full((n_samples, len(self.column_names_ or range(self.n_features_in_))), np.nan)
        X[:, encoding.numeric] = (means[drawn] + noise) * encoding.scale + encoding.centre
        for j, levels, proba in encoding.by_category(level_proba):
            below = proba[:, :-1].cumsum(axis=1)
            X[:, j] = levels[(rng.random((n_samples, 1)) > below[drawn]).sum(axis=1)]
        if self.column_names_ is None:
            return X
        return to_frame({name: self._as_written(j, X[:, j]) for j, name in enumerate(self.column_names_)})
