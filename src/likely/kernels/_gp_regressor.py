"""Gaussian process regression."""

from collections.abc import Iterable
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import clone
from sklearn.utils.validation import check_is_fitted

from likely.compute import Mapped, Moments, map_reduce, require_memory, require_same_rows, threads
from likely.distributions import Regressor, StudentT
from likely.errors import InputError, whole_number
from likely.kernels._cost import regression_sizes
from likely.kernels._evidence import Hyperparameters, regression_evidence
from likely.kernels._gp_base import FLOATS, GaussianProcess, centred
from likely.kernels._gp_regression import Chunk, Fit, exact_fit, inducing_fit, residual_shape
from likely.kernels._gp_search import Objective, levels, search
from likely.kernels._rows import Distinct, distinct_rows, target_scale
from likely.kernels._settings import number_or_auto

_FIRST_NOISE, _LEAST_NOISE = 0.1, 1e-10  # as shares of the target's variance
# Errors on new rows exceed what fitted hyperparameters promise by about this many times p / n. It is
# 1 for a linear model with p coefficients, and was set on functions drawn from Matérn priors.
_OPTIMISM = 1.5


class GPRegressor(GaussianProcess, Regressor):
    """Gaussian process regression, with hyperparameters chosen by the evidence.

    Inference is exact up to 4,000 distinct rows, and through inducing points beyond. Predictions are
    Student-t, and wider than the plain posterior, to allow for hyperparameters fitted to few rows.
    Where the leave-one-out residuals clearly have another spread or heavier tails, predictions take those.

    Parameters
    ----------
    kernel : "auto" or a kernel from `likely.kernels`
        A kernel's values are where the search starts. "auto" is a Matérn or RBF kernel with a
        length scale for each input, whose smoothness the evidence chooses too.
    noise_var : "auto" or float
        The variance of the noise, in the squared units of the target.
    optimize : bool
        False keeps the kernel's values as they are given.
    n_inducing : "auto", int or None
        The most inducing points. None, or at least as many as there are rows, is exact inference.
    search_rows : "auto" or int
        The search sums the evidence of up to four random blocks of at most this many rows.
    n_jobs : int, optional
    random_state : int

    Attributes
    ----------
    kernel_, noise_var_ : the hyperparameters in use
    inference_ : "exact" or "inducing"
    n_inducing_ : the number of inducing points; None for exact inference
    log_evidence_ : log p(y | X), in the units of the target
    selection_ : the evidence of each smoothness tried or, for a given kernel, of each step of the search
    widening_, df_ : the factor on the posterior's spread, and the degrees of freedom
    residual_scale_, residual_df_ : a further factor, and the degrees of freedom, for new observations
    left_out_rows_ : the training rows that `leave_one_out` covers

    Examples
    --------
    >>> X = np.linspace(0, 6, 30)[:, None]
    >>> model = GPRegressor().fit(X, np.sin(X[:, 0]))
    >>> model.inference_, model.predict([[1.0]]).round(2)
    ('exact', array([0.84]))
    """

    def __init__(
        self,
        kernel: Any = "auto",
        *,
        noise_var: Any = "auto",
        optimize: bool = True,
        n_inducing: Any = "auto",
        search_rows: Any = "auto",
        n_jobs: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self.kernel = kernel
        self.noise_var = noise_var
        self.optimize = optimize
        self.n_inducing = n_inducing
        self.search_rows = search_rows
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        X, y, weight = self._training_data(X, y, sample_weight, dtype=FLOATS)
        with threads(self.n_jobs):
            rows = distinct_rows(X, y, weight, np.random.default_rng(self.random_state))
            n_rows = len(rows.y)
            n_points, block_rows = self._sizes(n_rows, 1, regression_sizes(n_rows))
            self.y_mean_, self.y_scale_ = target_scale(rows.y, rows.counts)
            data = self._on_own_scale(rows)
            model = self._hyperparameters(*data, block_rows)
            fit = (
                exact_fit(model, *data) if n_points == n_rows else inducing_fit(model, [data], data, n_points)
            )
        self._keep(model, fit, rows, data)
        covered = np.flatnonzero(rows.position < len(fit.left_out_mean))
        self.left_out_ = np.array([fit.left_out_mean, fit.left_out_variance])[:, rows.position[covered]]
        if weight is not None and np.asarray(sample_weight).ndim:  # rows of weight 0 were dropped
            covered = np.flatnonzero(np.asarray(sample_weight))[covered]
        self.left_out_rows_ = covered
        return self

    def fit_stream(self, chunks: Iterable[tuple[Any, ...]]) -> Self:
        """Fit through inducing points to chunks of `(X, y)` or `(X, y, weight)` that can be iterated again.

        The first of two passes draws a sample, which gives the kernel, the points and the shape of the
        noise. The second conditions on all rows.
        """
        from likely.linear import Reader, Summary, survey

        if self.n_inducing is None:
            raise InputError('Exact inference needs all rows in memory. Use fit, or n_inducing="auto".')
        reader = Reader(clone(self), {"dtype": FLOATS, "y_numeric": True})
        with threads(self.n_jobs):
            stream = survey(chunks, reader, Summary(_target_moments, Moments.merge))
            if stream.is_whole:
                self.fit(*stream.sample[:3])
            else:
                rows = distinct_rows(*stream.sample[:3], np.random.default_rng(self.random_state))
                stream.name_columns(self)
                n_points, block_rows = self._sizes(len(rows.y), 1, regression_sizes(stream.n_rows))
                self.y_mean_, sd = float(stream.summary.mean[0]), float(np.sqrt(stream.summary.variance[0]))
                self.y_scale_ = sd or target_scale(rows.y, rows.counts)[1]
                data = self._on_own_scale(rows)
                model = self._hyperparameters(*data, block_rows)
                mean = stream.total_weight / stream.n_rows
                stream = stream.weighted(1 / (min(mean, 1) if rows.inputs_recur else mean))
                scale = partial(_scaled, self.centre_, self.varies_, self.y_mean_, self.y_scale_)
                fit = inducing_fit(model, Mapped(scale, stream.chunks), data, n_points)
                require_same_rows(fit.total, stream.total_weight)
                self._keep(model, fit, rows, data)
        stream.name_columns(self)
        self.left_out_, self.left_out_rows_ = np.empty((2, 0)), np.empty(0, np.intp)
        return self

    def _on_own_scale(self, rows: Distinct) -> Chunk:
        self._learn_centre(rows.X)
        return _scaled(self.centre_, self.varies_, self.y_mean_, self.y_scale_, (rows.X, rows.y, rows.counts))

    def _keep(self, model: Hyperparameters, fit: Fit, rows: Distinct, data: Chunk) -> None:
        self.residual_scale_, self.residual_df_ = 1.0, self.df_
        # Where copies are separate observations, leaving them all out says nothing of a new one.
        if model.fit_noise and not rows.inputs_recur:
            self.residual_scale_, self.residual_df_ = residual_shape(fit, *data[1:], self.df_)
        self._keep_posterior(fit.posterior)
        self.relative_noise_var_ = fit.noise_var
        self.log_evidence_ = fit.log_evidence - float(fit.total * np.log(self.y_scale_))

    def _hyperparameters(
        self, X: np.ndarray, y: np.ndarray, count: np.ndarray, block_rows: int
    ) -> Hyperparameters:
        kernel, given = self._given_kernel(), number_or_auto("noise_var", self.noise_var, zero=True)
        noise_var = _FIRST_NOISE if given is None else max(given / self.y_scale_**2, _LEAST_NOISE)

        def start_at(zoom: float) -> Hyperparameters:
            started = kernel.started(X, y, zoom if self.optimize else 1.0)
            return Hyperparameters(started, noise_var, self.optimize, fit_noise=given is None)

        def objective_of(blocks: list[slice]) -> Objective:
            return lambda model: map_reduce(
                lambda b: regression_evidence(model, X[b], y[b], count[b]), blocks
            )

        self.selection_, self.widening_, self.df_ = None, 1.0, np.inf
        if given is not None and not self.optimize:
            return start_at(1.0)
        peak, self.selection_ = search(
            objective_of, start_at, levels(len(y), block_rows), self.optimize and self.kernel == "auto"
        )
        self._warn_unless(peak.converged, "The search for hyperparameters")
        n = float(count.sum())
        self.widening_, self.df_ = 1 + _OPTIMISM * peak.n_fitted / n, max(n - 1 - peak.n_fitted, 3.0)
        return peak.model

    @property
    def noise_var_(self) -> float:
        return self.relative_noise_var_ * self.y_scale_**2

    def _student(self, df: float, mean: np.ndarray, variance: np.ndarray) -> StudentT:
        scale = self.y_scale_ * self.widening_ * np.sqrt(variance)
        return StudentT(df, self.y_mean_ + self.y_scale_ * mean, scale)

    def _observed(self, mean: np.ndarray, variance: np.ndarray) -> StudentT:
        variance = self.residual_scale_**2 * (variance + self.relative_noise_var_)
        return self._student(self.residual_df_, mean, variance)

    def _moments(self, X: Any, noise_var: float) -> tuple[np.ndarray, np.ndarray]:
        X = self._query_data(X, dtype=FLOATS)
        with threads(self.n_jobs):
            mean, variance = self.posterior_.moments(self._centred(X), noise_var)
        return mean[:, 0], variance[:, 0]

    def predict_dist(self, X: Any) -> StudentT:
        """The distribution of a new observation at each row, noise included."""
        return self._observed(*self._moments(X, self.relative_noise_var_))

    def function_dist(self, X: Any) -> StudentT:
        """The distribution of the noise-free function at each row."""
        return self._student(self.df_, *self._moments(X, 0.0))

    def predict(self, X: Any) -> np.ndarray:
        """The mean at each row, without the work that its variance takes."""
        X = self._query_data(X, dtype=FLOATS)
        with threads(self.n_jobs):
            mean = self.posterior_.mean(self._centred(X), self.relative_noise_var_)
        return self.y_mean_ + self.y_scale_ * mean[:, 0]

    def leave_one_out(self) -> StudentT:
        """For each of `left_out_rows_`, its distribution had it and its copies been left out of the fit.

        The hyperparameters are those of the whole fit. Exact inference covers every row, and
        inducing points a random 4,000.
        """
        check_is_fitted(self)
        if not len(self.left_out_rows_):
            raise InputError(
                "A stream's rows have no positions to leave out. Score rows that were held back."
            )
        return self._observed(*self.left_out_)

    def sample_functions(self, X: Any, n_samples: Any = 1, random_state: Any = None) -> np.ndarray:
        """Joint draws of the noise-free function at the rows of X, (n_samples, n)."""
        X = self._centred(self._query_data(X, dtype=FLOATS))
        n_samples = whole_number("n_samples", n_samples)
        n, m = len(X), len(self.posterior_.points)
        require_memory(
            8.0 * n * (5 * n + 3 * m + 4 * n_samples),
            f"Drawing {n_samples:,} functions at {n:,} rows",
            "Pass fewer rows, or lower n_samples.",
        )
        with threads(self.n_jobs):
            # Not Cholesky: close rows make the covariance singular, and rounding makes it indefinite.
            variances, axes = np.linalg.eigh(self.posterior_.covariance(X))
            rng, df = np.random.default_rng(random_state), min(self.df_, 1e9)
            spread = self.widening_ * np.sqrt(df / rng.chisquare(df, (n_samples, 1)))
            draws = spread * rng.standard_normal((n_samples, n))
            functions = self.posterior_.mean(X)[:, 0] + (draws * np.sqrt(np.maximum(variances, 0))) @ axes.T
        return self.y_mean_ + self.y_scale_ * functions


def _target_moments(chunk: Any) -> Moments:
    return Moments.of(chunk.y[:, None], chunk.weight)


def _scaled(
    centre: np.ndarray, varies: np.ndarray, y_mean: float, y_scale: float, chunk: tuple[Any, ...]
) -> Chunk:
    X, y, count = chunk[:3]
    return centred(X, centre, varies), (y - y_mean) / y_scale, count
