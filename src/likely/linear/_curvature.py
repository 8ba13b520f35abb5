"""The Hessian of the penalised loss, in full: Newton steps, leave-one-out and the Laplace posterior.

Leaving row i out moves its predictor by one Newton step, (I - V W)⁻¹ V g, where g and W are the
row's gradient and Hessian in eta, and V is the posterior covariance of its eta. For squared error
that is exact. Source: Rahnama Rad and Maleki (2020).
"""

from functools import cached_property, partial
from typing import Any, Protocol

import numpy as np
from scipy import linalg

from likely.compute import stable_cholesky
from likely.linear._design import Batch
from likely.linear._likelihoods import Terms
from likely.linear._problem import OfLeftOut, Problem, left_out
from likely.linear._products import dense, projected, thin_blocks
from likely.linear._spread import Spread, spread_on


class Curvature(Protocol):
    """The Hessian at one point, or a stand-in for it."""

    ridge: float
    n_steps: int  # how many steps one measurement should serve

    def at(self, theta: np.ndarray) -> "Curvature": ...

    def with_ridge(self, ridge: float) -> "Curvature": ...

    def solve(self, gradient: np.ndarray) -> np.ndarray: ...

    def over_left_out(self, function: OfLeftOut) -> Any:
        """The sum of `function` over the batches."""

    def spread(self) -> Spread: ...

    @property
    def degrees_of_freedom(self) -> float: ...


class FullCurvature:
    """Cost for p parameters: O(n p²) to measure or to leave rows out, and O(p³) for each penalty."""

    def __init__(
        self, problem: Problem, theta: np.ndarray, ridge: float, H: np.ndarray | None = None
    ) -> None:
        self.problem, self.theta, self.ridge = problem, theta, ridge
        self.H = problem.hessian(theta) if H is None else H
        self.n_steps = min(4 + len(theta) // 25, 20)

    def at(self, theta: np.ndarray) -> "FullCurvature":
        return self if theta is self.theta else FullCurvature(self.problem, theta, self.ridge)

    def with_ridge(self, ridge: float) -> "FullCurvature":
        return self if ridge == self.ridge else FullCurvature(self.problem, self.theta, ridge, self.H)

    @cached_property
    def _cholesky(self) -> np.ndarray:
        A, m = self.H.copy(), self.problem.likelihood.n_intercepts
        A[np.diag_indices_from(A)] += self.ridge * (np.arange(len(A)) >= m)
        if self.problem.likelihood.n_outputs > 1:
            A[:m, :m] += self.problem.design.total_weight  # pins the sum of the intercepts, which is free
        return stable_cholesky(A)[0]

    def solve(self, gradient: np.ndarray) -> np.ndarray:
        return linalg.lapack.dpotrs(self._cholesky, gradient, lower=True)[0]

    @cached_property
    def root(self) -> np.ndarray:
        """R, with R' R the posterior covariance."""
        return linalg.lapack.dtrtri(self._cholesky, lower=True)[0]

    @cached_property
    def covariance(self) -> np.ndarray:
        return self.root.T @ self.root

    @property
    def degrees_of_freedom(self) -> float:
        return float(np.vdot(self.covariance, self.H))

    @property
    def log_occam_factor(self) -> float:
        """The log evidence plus the penalised loss, by Laplace's approximation, up to a constant."""
        n_coefs = len(self.H) - self.problem.likelihood.n_intercepts
        return 0.5 * n_coefs * np.log(self.ridge) - float(np.log(np.diagonal(self._cholesky)).sum())

    @cached_property
    def _contrasts(self) -> np.ndarray:
        """C, with tr(C V) the variance of the log odds between classes that are confused, on average."""
        m = self.problem.likelihood.n_outputs
        return 2 * self.H[:m, :m] / np.trace(self.H[:m, :m]) if m > 1 else np.ones((1, 1))

    @cached_property
    def _centre(self) -> tuple[np.ndarray, float]:
        """Where the predictor is surest, and its variance there."""
        k, m = self.problem.likelihood.n_outputs, self.problem.likelihood.n_intercepts
        if k == 1:
            total = self.H[:m, :m].sum()
            return self.H[:m, m:].sum(axis=0) / total, 1 / total
        total = np.trace(self.H[:m, :m])
        return np.einsum("kkj->j", self.H[:m, m:].reshape(k, k, -1)) / total, 2 * (k - 1) / total

    def spread(self) -> Spread:
        k, m = self.problem.likelihood.n_outputs, self.problem.likelihood.n_intercepts
        d = self.problem.design.n_columns
        covariance = np.einsum("kl,kalb->ab", self._contrasts, self.covariance[m:, m:].reshape(k, d, k, d))
        variances, axes = np.linalg.eigh(covariance)
        centre, floor = self._centre
        prior = self.ridge / np.trace(self._contrasts)
        return spread_on(self.problem.design, centre, axes, np.maximum(variances, 0), prior, float(floor))

    def over_left_out(self, function: OfLeftOut) -> Any:
        self.root, self._centre  # noqa: B018  Made once, before the threads ask for them.
        return self.problem.design.total(partial(self._of_left_out, function))

    def _of_left_out(self, function: OfLeftOut, batch: Batch) -> Any:
        return function(batch, *self._leave_out(batch))

    def _leave_out(self, batch: Batch) -> tuple[np.ndarray, np.ndarray]:
        """Each row's predictor (k, n) and its variance (n,), had the row been left out."""
        eta = self.problem.predictor(self.theta, batch)
        terms = self.problem.terms(self.theta, batch, eta)
        shift, variance = (self._shift_one if len(eta) == 1 else self._shift_many)(batch, terms)
        return eta + shift * left_out(batch), variance

    def _shift_one(self, batch: Batch, terms: Terms) -> tuple[np.ndarray, np.ndarray]:
        centre, floor = self._centre
        root = self.root[:, self.problem.likelihood.n_intercepts :].T
        variance = np.empty(len(batch.y))
        for rows in thin_blocks(len(variance), root.shape[1] // 2):
            T = projected(batch.Z[rows], centre, root)
            variance[rows] = floor + np.einsum("ij,ij->i", T, T)
        variance /= np.maximum(1 - left_out(batch) * terms.curvature[0] * variance, 1e-12)
        return terms.slope * variance, variance

    def _shift_many(self, batch: Batch, terms: Terms) -> tuple[np.ndarray, np.ndarray]:
        (k, n), d = terms.slope.shape, self.problem.design.n_columns
        order = np.column_stack([np.arange(k), k + np.arange(k * d).reshape(k, d)]).ravel()
        covariance = self.covariance[np.ix_(order, order)].astype(batch.Z.dtype).reshape(k, d + 1, k, d + 1)
        V = np.empty((n, k, k))
        for rows in thin_blocks(n, k * d):
            Z = np.insert(dense(batch.Z[rows]), 0, 1, axis=1)
            for c in range(k):
                T = (Z @ covariance[c, :, c:].reshape(d + 1, -1)).reshape(len(Z), k - c, d + 1)
                V[rows, c, c:] = V[rows, c:, c] = np.einsum("ila,ia->il", T, Z)
        proba, slope = terms.curvature.T[:, None, :], terms.slope.T[:, :, None]
        VW = (V - (V * proba).sum(axis=2, keepdims=True)) * proba
        step = V @ slope
        shift = np.linalg.solve(np.eye(k) - left_out(batch)[:, None, None] * VW, step)
        growth = (slope * shift).sum(axis=(1, 2)) / np.maximum((slope * step).sum(axis=(1, 2)), 1e-300)
        return shift[:, :, 0].T, np.einsum("ikl,kl->i", V, self._contrasts) * np.maximum(growth, 1)


class UnpenalisedCurvature(FullCurvature):
    """Without a penalty, in the directions that the rows determine: copied columns share their effect."""

    def __init__(
        self,
        problem: Problem,
        theta: np.ndarray,
        whitening: np.ndarray | None = None,
        H: np.ndarray | None = None,
    ) -> None:
        super().__init__(problem, theta, 0.0, H)
        if whitening is None:
            variances, axes = linalg.eigh(self.H, driver="evd")
            keep = variances > 1e-13 * variances[-1]
            whitening = axes[:, keep] / np.sqrt(variances[keep])
        self.whitening: np.ndarray = whitening
        self._relative, self._axes = linalg.eigh(whitening.T @ self.H @ whitening, driver="evd")

    def at(self, theta: np.ndarray) -> "UnpenalisedCurvature":
        return self if theta is self.theta else UnpenalisedCurvature(self.problem, theta, self.whitening)

    @property
    def is_flat(self) -> bool:
        """Whether the loss has lost its curvature in some direction, as it does when it falls for ever."""
        return bool(self._relative[0] < 1e-10)

    @cached_property
    def root(self) -> np.ndarray:
        return (self.whitening @ self._axes / np.sqrt(np.maximum(self._relative, 1e-13))).T

    def solve(self, gradient: np.ndarray) -> np.ndarray:
        return (self.root @ gradient) @ self.root

    @property
    def log_occam_factor(self) -> float:
        """Schwarz's approximation, as there is no prior."""
        return -0.5 * len(self.root) * np.log(self.problem.design.total_weight)
