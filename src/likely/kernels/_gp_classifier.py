"""Gaussian process classification."""

from typing import Any, Self

import numpy as np
from scipy import special

from likely.compute import map_reduce, threads
from likely.distributions import Categorical, ClassCalibration, Classifier
from likely.kernels._cost import classification_sizes
from likely.kernels._covariance import Constant, Kernel
from likely.kernels._evidence import Hyperparameters
from likely.kernels._gp_base import FLOATS, GaussianProcess
from likely.kernels._gp_search import Objective, levels, search
from likely.kernels._inducing import choose_basis
from likely.kernels._propagation import blank_sites, classification_evidence, exact_fit, inducing_fit
from likely.kernels._rows import distinct_rows


class GPClassifier(GaussianProcess, Classifier):
    """Gaussian process classification by expectation propagation, with hyperparameters by the evidence.

    Two classes have one latent function f and p = E[Φ(f)]. With more, each class has a function
    against the rest, all with one kernel, and leave-one-out calibrates how their probabilities combine.

    Parameters
    ----------
    kernel : "auto" or a kernel from `likely.kernels`
        A kernel's values are where the search starts. "auto" is a Matérn kernel with a length scale
        for each input. A `Constant` is added to either, for the classes' base rates.
    optimize : bool
        False keeps the kernel's values as they are given.
    n_inducing : "auto", int or None
        The most inducing points. None, or at least as many as there are rows, uses all rows.
    search_rows : "auto" or int
        The search sums the evidence of up to four random blocks of at most this many rows.
    n_jobs : int, optional
    random_state : int

    Attributes
    ----------
    kernel_ : the kernel in use
    inference_ : "exact" or "inducing"
    n_inducing_ : the number of inducing points; None where all rows are used
    selection_ : the evidence at each step of the search

    Examples
    --------
    >>> X = np.linspace(-3, 3, 40)[:, None]
    >>> GPClassifier().fit(X, np.abs(X[:, 0]) < 1.5).predict([[0.0], [2.5]])
    array([ True, False])
    """

    def __init__(
        self,
        kernel: Any = "auto",
        *,
        optimize: bool = True,
        n_inducing: Any = "auto",
        search_rows: Any = "auto",
        n_jobs: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self.kernel = kernel
        self.optimize = optimize
        self.n_inducing = n_inducing
        self.search_rows = search_rows
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        X, codes, weight = self._training_data(X, y, sample_weight, dtype=FLOATS)
        n_classes = len(self.classes_)
        modelled = np.arange(n_classes) if n_classes > 2 else np.array([n_classes - 1])
        with threads(self.n_jobs):
            rows = distinct_rows(X, codes, weight, np.random.default_rng(self.random_state))
            n_rows = len(rows.y)
            n_points, block_rows = self._sizes(
                n_rows, len(modelled), classification_sizes(n_rows, len(modelled))
            )
            self._learn_centre(rows.X)
            signs = np.where(rows.y[:, None] == modelled, 1, -1).astype(np.int8)
            data = self._centred(rows.X), signs, rows.counts, blank_sites(signs)
            kernel = self._fitted_kernel(*data, block_rows)
            if n_points == n_rows:
                fit = exact_fit(kernel, *data)
            else:
                fit = inducing_fit(choose_basis(kernel, data[0], n_points, negligible=1e-4), *data)
            self.calibration_ = None
            if n_classes > 2:
                self.calibration_ = ClassCalibration.fit(_log_odds(fit.left_out), rows.y, rows.counts)
        self._warn_unless(fit.converged, "Expectation propagation")
        self._keep_posterior(fit.posterior)
        return self

    def _fitted_kernel(
        self, X: np.ndarray, signs: np.ndarray, count: np.ndarray, sites: np.ndarray, block_rows: int
    ) -> Kernel:
        kernel = self._given_kernel() + Constant()

        def start_at(zoom: float) -> Hyperparameters:
            return Hyperparameters(kernel.started(X, signs[:, 0], zoom))

        def objective_of(blocks: list[slice]) -> Objective:
            return lambda model: map_reduce(
                lambda b: classification_evidence(model, X[b], signs[b], count[b], sites[:, :, b]), blocks
            )

        self.selection_ = None
        if not self.optimize:
            return start_at(1.0).kernel
        peak, self.selection_ = search(
            objective_of, start_at, levels(len(X), block_rows), choose_smoothness=False
        )
        self._warn_unless(peak.converged, "The search for hyperparameters")
        return peak.model.kernel

    def predict_dist(self, X: Any) -> Categorical:
        """Class probabilities, averaged over the latent functions."""
        X = self._query_data(X, dtype=FLOATS)
        if len(self.classes_) == 1:
            return Categorical(np.ones((len(X), 1)), self.classes_)
        with threads(self.n_jobs):
            mean, variance = self.posterior_.moments(self._centred(X), noise_var=1.0)
        z = mean / np.sqrt(1 + variance)
        if self.calibration_ is not None:
            return Categorical(self.calibration_(_log_odds(z)), self.classes_)
        return Categorical(special.ndtr(np.clip(np.hstack([-z, z]), -8, 8)), self.classes_)


def _log_odds(z: np.ndarray) -> np.ndarray:
    log_tail = special.log_ndtr(-np.abs(z))
    return np.sign(z) * (np.log1p(-np.exp(log_tail)) - log_tail)
