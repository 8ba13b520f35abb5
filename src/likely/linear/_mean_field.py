"""A stand-in for a Hessian that is too large to form. Every pass costs what a gradient does.

Newton steps are preconditioned by the Hessian's diagonal. For leave-one-out, the columns are taken
as independent, so that the variance of row i's predictor without that row, and the variance of
coefficient j, are the fixed point of

    v_i = sum_j z_ij² s_j,    s_j = 1 / (ridge + sum_i z_ij² w_i / (1 + w_i v_i))

where w is a row's curvature. These are the cavity equations of approximate message passing
(Rangan 2011). Correlated columns make them overstate v, which errs towards a larger penalty.
"""

from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from likely.compute import map_reduce, parallel_map, stable_cholesky
from likely.linear._design import Batch
from likely.linear._likelihoods import Terms
from likely.linear._problem import OfLeftOut, Problem, left_out
from likely.linear._products import backward, forward
from likely.linear._spread import Spread, spread_on

_MAX_SWEEPS = 12


class _Diagonal(NamedTuple):
    """Curvature-weighted sums over rows, for each output."""

    total: np.ndarray  # (k, 1)
    centre: np.ndarray  # (k, d): the mean row
    squares: np.ndarray  # (k, d): about the plain mean row
    scatter: np.ndarray  # (k, d): about `centre`
    intercept_root: np.ndarray  # R, with R'R the inverse of the intercepts' Hessian


class MeanFieldCurvature:
    n_steps = 25

    def __init__(
        self, problem: Problem, theta: np.ndarray, ridge: float, diagonal: _Diagonal | None = None
    ) -> None:
        self.problem, self.theta, self.ridge = problem, theta, ridge
        self._mean = problem.design.mean
        # A contrast between classes is this much more sharply curved than the diagonal says.
        self.contrast_factor = problem.likelihood.n_outputs / max(1, problem.likelihood.n_outputs - 1)
        self._diagonal = diagonal or self._measure()

    @cached_property
    def _rows(self) -> list[tuple[Batch, np.ndarray, Terms]]:
        return parallel_map(partial(self._with_terms, self.problem, self.theta), self.problem.design.batches)

    @staticmethod
    def _with_terms(problem: Problem, theta: np.ndarray, batch: Batch) -> tuple[Batch, np.ndarray, Terms]:
        eta = problem.predictor(theta, batch)
        return batch, eta, problem.terms(theta, batch, eta)

    def _sums(self, rows: tuple[Batch, np.ndarray, Terms]) -> tuple[np.ndarray, ...]:
        (batch, eta, terms), likelihood = rows, self.problem.likelihood
        w = likelihood.diagonal(terms.curvature) * batch.weight.astype(eta.dtype)
        sums = w.sum(axis=1, dtype=float), backward(batch.Z, w), backward(batch.squares(), w)
        return *sums, likelihood.intercept_hessian(terms, batch)

    def _measure(self) -> _Diagonal:
        total, first, squares, intercept_hessian = map_reduce(self._sums, self._rows)
        total = np.maximum(total, 1e-12)[:, None]
        centre = first / total
        squares += total * self._mean**2
        scatter = np.maximum(squares - total * (centre - self._mean) ** 2, 0)
        return _Diagonal(
            total, centre, squares, scatter, np.linalg.inv(stable_cholesky(intercept_hessian)[0])
        )

    def at(self, theta: np.ndarray) -> "MeanFieldCurvature":
        return self if theta is self.theta else type(self)(self.problem, theta, self.ridge)

    def with_ridge(self, ridge: float) -> "MeanFieldCurvature":
        return self if ridge == self.ridge else type(self)(self.problem, self.theta, ridge, self._diagonal)

    @cached_property
    def _inverse(self) -> np.ndarray:
        return 1 / (self.ridge + self._diagonal.scatter)

    def solve(self, gradient: np.ndarray, free: np.ndarray | None = None) -> np.ndarray:
        """`free` (k, d) marks the coefficients that may move, if not all may."""
        of_intercept, of_coef = self.problem.split(gradient)
        centre, root, many = self._diagonal.centre, self._diagonal.intercept_root, len(of_coef) > 1
        step = np.empty_like(gradient)
        intercept, coef = self.problem.split(step)
        np.multiply(centre, -of_intercept[:, None] if many else -of_intercept.sum(), out=coef)
        coef += of_coef
        coef *= self._inverse
        if free is not None:
            coef *= free
        elif many:  # each column's coefficients keep summing to zero over the classes
            coef -= self._inverse * (coef.sum(axis=0) / self._inverse.sum(axis=0))
        intercept[:] = (root @ of_intercept) @ root - np.einsum("kj,kj->k", centre, coef)
        return step

    def _row_variances(self, squares: Any, variances: np.ndarray) -> np.ndarray:
        v = forward(squares, variances)
        v += (variances @ self._mean**2 + 1 / self._diagonal.total[:, 0])[:, None].astype(v.dtype)
        return v

    def _sweep(
        self, variances: np.ndarray, rows: tuple[Batch, np.ndarray, Terms]
    ) -> tuple[np.ndarray, np.ndarray]:
        batch, eta, terms = rows
        squares = batch.squares()
        v = self._row_variances(squares, variances) * left_out(batch).astype(eta.dtype)
        w = self.problem.likelihood.diagonal(terms.curvature, v) * batch.weight.astype(eta.dtype)
        return w.sum(axis=1, dtype=float)[:, None], backward(squares, w)

    @cached_property
    def _cavity(self) -> tuple[np.ndarray, float]:
        """The s of the fixed point, (k, d), and the degrees of freedom."""
        design, k = self.problem.design, self.problem.likelihood.n_outputs
        squares, previous = self._diagonal.squares, np.inf
        for _ in range(_MAX_SWEEPS):
            variances = 1 / (self.ridge + squares * self.contrast_factor)
            df = float(np.vdot(squares, variances))
            # Principal axes are exactly uncorrelated, which independent columns are not. This factor
            # makes up for it, and gives the exact answer where all rows have the same curvature.
            turned = design.axes is not None
            inflation = 1 / max(1 - df / (design.total_weight * max(1, k - 1)), 1e-9) if turned else 1
            variances *= inflation
            if abs(df - previous) < 0.003 * df:
                break
            total, squares = map_reduce(partial(self._sweep, variances), self._rows)
            squares, previous = inflation * (squares + total * self._mean**2), df
        return variances, df + max(1, self.problem.likelihood.n_intercepts - (k > 1))

    @property
    def degrees_of_freedom(self) -> float:
        return self._cavity[1]

    @cached_property
    def _contrasts(self) -> np.ndarray:
        """Each output's share in the variance of the log odds between classes that are confused."""
        total = self._diagonal.total[:, 0]
        return min(len(total), 2) * total / total.sum()

    def over_left_out(self, function: OfLeftOut) -> Any:
        return map_reduce(partial(self._of_left_out, function, self._cavity[0]), self._rows)

    def _of_left_out(
        self, function: OfLeftOut, variances: np.ndarray, rows: tuple[Batch, np.ndarray, Terms]
    ) -> Any:
        batch, eta, terms = rows
        v = self._row_variances(batch.squares(), variances)
        shift = terms.slope * v * left_out(batch).astype(eta.dtype)
        return function(batch, eta + shift, self._contrasts @ v)

    def spread(self) -> Spread:
        share = self._contrasts
        prior, floor = self.ridge / share.sum(), float(share @ (1 / self._diagonal.total[:, 0]))
        return spread_on(self.problem.design, self._mean, None, share @ self._cavity[0], prior, floor)
