"""Solvers of the support vector dual, which is one problem for classes and numbers:

    minimise  coef' K coef / 2 − target' coef + epsilon |coef|₁    for  low ≤ coef ≤ high

For classes, target is ±1, epsilon is 0, and coef lies between 0 and C target. For numbers it lies
within ±C. A row whose bounds are both 0 is held out, so folds share one solver and its kernel rows.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import row_norms

from likely.compute import checkpoint, row_blocks
from likely.kernels._rbf_rows import RowCache

WORKING_ROWS = 1024  # the most that the compiled loop can tell apart
_VIOLATORS, _FIRST_ROWS = 128, 32


class Solution(NamedTuple):
    coef: np.ndarray  # (n,)
    bias: float
    fitted: np.ndarray  # (n,): K coef + bias, for held-out rows too
    converged: bool


class Effort(NamedTuple):
    tolerance: float  # on the widest violation of the optimality conditions, in units of the target
    most_sweeps: int  # each is about one visit to every row


class RBFSolver:
    """Decomposition into working sets, with sum(coef) = 0 so that the bias is free, as in LIBSVM."""

    def __init__(self, X: Any, target: np.ndarray, gamma: float, capacity: int) -> None:
        self.target, self.cache = target, RowCache(X, gamma, capacity)

    def prepare_for_threads(self) -> None:
        self.cache.fetch(np.arange(len(self.target)))

    def solve(self, bounds: np.ndarray, epsilon: float, start: Solution | None, effort: Effort) -> Solution:
        """`bounds` is (low, high), (2, n). `start` is a solution of this solver, for any bounds."""
        from likely.kernels import _jit

        n = len(self.target)
        coef, residual = self._warm_start(bounds, start)
        slopes, scratch = np.empty((2, n)), np.empty(min(n, WORKING_ROWS) ** 2, np.float32)
        for turn in range(effort.most_sweeps * (1 + n // (2 * _VIOLATORS))):
            checkpoint()
            _jit.fill_slopes(residual, coef, bounds, epsilon, slopes)
            best = slopes.max(axis=1)
            if converged := best.sum() < effort.tolerance:
                break
            rows = self._working_set(slopes, best, turn)
            slots, before, m = self.cache.fetch(rows), coef[rows], len(rows)
            # Until the rows outside have had their say, a rough answer for these will do.
            tolerance = max(0.7 * effort.tolerance, 0.1 * best.sum())
            work = scratch[: m * m].reshape(m, m), np.empty((4, m), np.float32)
            _jit.optimise_pairs(
                self.cache.values, slots, rows, residual, coef, bounds, epsilon, tolerance, *work
            )
            _jit.subtract_rows(residual, self.cache.values, slots, coef[rows] - before)
        limits = (best * [1, -1])[best > -_jit.CANNOT / 2]  # a side has none if only one class is in training
        bias = float(limits.mean()) if len(limits) else 0.0
        return Solution(coef, bias, self.target - residual + bias, bool(converged))

    def _warm_start(self, bounds: np.ndarray, start: Solution | None) -> tuple[np.ndarray, np.ndarray]:
        """Feasible coefficients near those of `start`, and their residuals."""
        from likely.kernels._jit import subtract_rows

        if start is None:
            return np.zeros(len(self.target)), self.target.copy()
        coef = start.coef.clip(*bounds)
        # Taking the excess from few rows leaves the others at their bounds, where most belong.
        sign = np.sign(coef.sum())
        heavy = np.maximum(sign * coef, 0)
        coef -= sign * np.clip(sign * coef.sum() - (np.cumsum(heavy) - heavy), 0, heavy)
        residual, change = self.target - start.fitted + start.bias, coef - start.coef
        changed = np.flatnonzero(change)
        for block in row_blocks(len(changed), WORKING_ROWS):
            rows = changed[block]
            subtract_rows(residual, self.cache.values, self.cache.fetch(rows), change[rows])
        return coef, residual

    def _working_set(self, slopes: np.ndarray, best: np.ndarray, turn: int) -> np.ndarray:
        """The worst violators on each side, and the vectors strictly inside their bounds.

        Without the latter to balance them, the violators overshoot and the rounds zigzag.
        """
        n = slopes.shape[1]
        n_new = _FIRST_ROWS + self.cache.n_made // 8
        chosen = np.zeros(n, bool)
        for gains, partner in zip(slopes, best[::-1], strict=True):
            ranked = np.argpartition(-gains, _VIOLATORS)[:_VIOLATORS] if n > _VIOLATORS else np.arange(n)
            ranked = ranked[np.argsort(-gains[ranked])]
            is_held = self.cache.slot[ranked] >= 0
            chosen[ranked[is_held]] = True
            # Kernel rows are dear, and early violators are often not support vectors in the end.
            chosen[ranked[~is_held & (gains[ranked] + partner > 0)][:n_new]] = True
        inside = np.flatnonzero((slopes[0] == -slopes[1]) & ~chosen & (self.cache.slot >= 0))
        room = WORKING_ROWS - np.count_nonzero(chosen)
        chosen[np.roll(inside, turn * room)[:room]] = True
        return np.flatnonzero(chosen)


class LinearSolver:
    """Coordinate descent with shrinking. The bias is the weight of a column of ones, as in LIBLINEAR."""

    def __init__(self, X: Any, target: np.ndarray) -> None:
        ones = sparse.csr_array(np.ones((len(target), 1), X.dtype))
        self.target, self.X = target, sparse.hstack([sparse.csr_array(X), ones], "csr")
        self.squared_norms = row_norms(self.X, squared=True).astype(np.float64)

    def prepare_for_threads(self) -> None:
        """Solves share nothing that they change."""

    def solve(self, bounds: np.ndarray, epsilon: float, start: Solution | None, effort: Effort) -> Solution:
        from likely.kernels._jit import sweep_coordinates

        X, rng = self.X, np.random.default_rng(0)
        coef = np.zeros(len(self.target)) if start is None else start.coef.clip(*bounds)
        weights, gains = coef @ X, np.empty(len(coef))
        problem = X.data, X.indices, X.indptr, self.squared_norms, self.target, bounds, epsilon
        active = training = np.flatnonzero(bounds[0] < bounds[1])
        visits, converged = 0, False
        while not converged and visits < effort.most_sweeps * (len(training) + 1000):
            checkpoint()
            # Few rows are visited several times over, so that the cost of the call does not dominate.
            order = rng.permutation(np.tile(active, 1 + 1000 // (len(active) + 1)))
            sweep_coordinates(*problem, order, coef, weights, gains)
            visits += len(order)
            worst = gains[active].max(initial=0)
            if worst < effort.tolerance:
                converged, active = len(active) == len(training), training
            else:
                active = active[gains[active] > -worst]
        return Solution(coef, float(weights[-1]), X @ weights, converged)
