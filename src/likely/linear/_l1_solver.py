"""Any likelihood with an L1 penalty, on a working set of columns.

Only columns that are in use, or whose gradient nearly outweighs the penalty, are solved for; a pass
over all columns then checks that the rest stay at zero (Tibshirani et al. 2012). A small working set
takes proximal Newton steps (Lee, Sun and Saunders 2014), and a large one L-BFGS steps within an
orthant (Andrew and Gao 2007), which need no Hessian.
"""

from functools import partial

import numpy as np
from scipy import linalg

from likely.compute import map_reduce, stable_cholesky
from likely.linear._cost import proximal_newton_pays
from likely.linear._descent import descend
from likely.linear._design import Batch, select_columns
from likely.linear._l1_quadratic import minimise_quadratic
from likely.linear._mean_field import MeanFieldCurvature
from likely.linear._problem import Point, Problem
from likely.linear._products import backward

_MAX_ROUNDS = 100
_FEWEST_NEW_COLUMNS = 30


class WorkingSets:
    """Each `fit` starts from the last. `theta` is its result, and `part` the problem on the working set."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self.n_iter = problem, 0
        self.columns = np.arange(0)
        self.theta = problem.start()
        self._pull = self._largest_gradients(problem, self.theta)
        self.largest_l1 = float(self._pull.max())
        self.part, self.part_theta = problem, self.theta

    def _largest_gradients(self, part: Problem, theta: np.ndarray) -> np.ndarray:
        """Over the outputs, for every column."""

        def of_batches(pair: tuple[Batch, Batch]) -> np.ndarray:
            whole, narrow = pair
            return backward(whole.Z, part.terms(theta, narrow).slope * whole.weight)

        pairs = zip(self.problem.design.batches, part.design.batches, strict=True)
        return np.abs(map_reduce(of_batches, pairs)).max(axis=0)

    def fit(self, l1: float, l2: float, tolerance: float) -> bool:
        """Returns whether it converged."""
        self.theta = self.theta.copy()
        intercept, coef = self.problem.split(self.theta)
        for done in range(_MAX_ROUNDS):
            used = np.count_nonzero(coef, axis=0) > 0
            self._choose_columns(used, l1, keep=done > 0)
            solver = _proximal_newton if _newton_pays(self.part, tolerance) else _within_orthants
            self.part_theta, n_iter, converged = solver(self.part, self.part_theta, l1, l2, tolerance)
            intercept[:], coef[:, self.columns] = self.part.split(self.part_theta)
            self.n_iter += n_iter
            self._pull = self._largest_gradients(self.part, self.part_theta)
            outside = np.delete(self._pull, self.columns)
            if outside.max(initial=0) <= l1 * (1 + 10 * np.sqrt(tolerance)):
                return converged
        return False

    def _choose_columns(self, used: np.ndarray, l1: float, keep: bool) -> None:
        if keep and len(self.columns) < 4 * used.sum():
            used[self.columns] = True
        wanted = np.flatnonzero((self._pull >= min(0.9 * l1, self._pull.max())) & ~used)
        room = max(_FEWEST_NEW_COLUMNS, int(used.sum()))
        if len(wanted) > room:
            wanted = wanted[np.argpartition(-self._pull[wanted], room)[:room]]
        used[wanted] = True
        self.work_on(used)

    def work_on(self, used: np.ndarray) -> None:
        """Make the marked columns the working set, or all columns if that spares copying most of them."""
        columns = np.arange(len(used)) if used.mean() > 0.6 else np.flatnonzero(used)
        if not np.array_equal(columns, self.columns):
            self.part = self.problem  # frees the old columns before the new ones are copied
            self.part = self.problem._replace(design=select_columns(self.problem.design, columns))
        intercept, coef = self.problem.split(self.theta)
        self.columns, self.part_theta = columns, np.concatenate([intercept, coef[:, columns].ravel()])


def _newton_pays(problem: Problem, tolerance: float) -> bool:
    design, k = problem.design, problem.likelihood.n_outputs
    return proximal_newton_pays(design.n_rows, design.n_columns, k, design.n_stored, tolerance)


def _penalty(coef: np.ndarray, l1: float, l2: float) -> float:
    return float(l1 * np.abs(coef).sum() + 0.5 * l2 * coef @ coef)


def _proximal_newton(
    problem: Problem, theta: np.ndarray, l1: float, l2: float, tolerance: float
) -> tuple[np.ndarray, int, bool]:
    m, likelihood = problem.likelihood.n_intercepts, problem.likelihood
    point, gain = problem.evaluate(theta), np.inf
    for n_iter in range(_MAX_ROUNDS):
        theta, objective = point.theta, point.value + _penalty(point.theta[m:], l1, l2)
        if n_iter == 0 or (n_iter % 3 == 0 and not likelihood.is_quadratic):
            H = problem.hessian(theta)
            # The intercepts have no penalty, so they are solved out. Their sum is free between classes.
            own = stable_cholesky(H[:m, :m] + (likelihood.n_outputs > 1) * H[0, 0])[0], True
            follow = linalg.cho_solve(own, H[:m, m:], check_finite=False)
            schur = H[m:, m:] - H[m:, :m] @ follow
        coef, reduced = theta[m:].copy(), point.gradient[m:] - point.gradient[:m] @ follow
        minimise_quadratic(schur, coef, reduced, l1, l2, tolerance / 10, objective)
        moved = coef - theta[m:]
        step = np.concatenate(
            [-linalg.cho_solve(own, point.gradient[:m], check_finite=False) - follow @ moved, moved]
        )
        gain = -(point.gradient @ step + _penalty(coef, l1, l2) - _penalty(theta[m:], l1, l2))
        if gain <= max(tolerance, 1e-15) * objective:
            return theta + step, n_iter + 1, True
        for length in 0.5 ** np.arange(40):
            trial = problem.evaluate(theta + length * step)
            # The last term allows for rounding in the loss.
            if (
                trial.value + _penalty(trial.theta[m:], l1, l2)
                <= objective - 1e-4 * length * gain + 1e-7 * objective
            ):
                point = trial
                break
        else:
            break
    return point.theta, n_iter + 1, bool(gain <= 1e-6 * objective)


def _within_orthants(
    problem: Problem, theta: np.ndarray, l1: float, l2: float, tolerance: float
) -> tuple[np.ndarray, int, bool]:
    m, n_iter = problem.likelihood.n_intercepts, 0
    smooth = problem.evaluate(theta, l2)

    def penalised(point: Point, sign: np.ndarray) -> Point:
        gradient, coef = point.gradient.copy(), point.theta[m:]
        gradient[m:] += l1 * sign
        gradient[m:] *= (coef != 0) | (gradient[m:] * sign < 0)  # those at 0 stay unless pulled off it
        return Point(point.theta, point.value + l1 * float(coef @ sign), gradient)

    def evaluate(theta: np.ndarray, sign: np.ndarray) -> Point:
        nonlocal smooth
        theta[m:] *= theta[m:] * sign > 0
        smooth = problem.evaluate(theta, l2)
        return penalised(smooth, sign)

    for done in range(3 * _MAX_ROUNDS):
        coef, pull = theta[m:], -smooth.gradient[m:]
        sign = np.where(coef != 0, np.sign(coef), np.sign(pull) * (np.abs(pull) > l1))
        if done % 3 == 0:
            curvature = MeanFieldCurvature(problem, theta, l2 + 0.01 * l1)
        precondition = partial(curvature.solve, free=problem.split(np.r_[np.ones(m), sign])[1] != 0)
        point = penalised(smooth, sign)
        enough, gain = tolerance * point.value, point.gradient @ precondition(point.gradient)
        if gain <= 4 * enough and done:
            return theta, n_iter, True
        point, n_steps = descend(partial(evaluate, sign=sign), point, precondition, enough, 20)
        theta, n_iter = point.theta, n_iter + n_steps
        if n_steps == 0:
            break
        if smooth.theta is not theta:
            smooth = problem.evaluate(theta, l2)
    return theta, n_iter, bool(gain <= max(4 * enough, 1e-6 * point.value))
