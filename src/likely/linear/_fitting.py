"""From rows, a likelihood and a penalty to a `Fit`, by the cheapest route that suits their shape."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from likely.compute import parallel_map
from likely.errors import InputError
from likely.linear._cost import MOST_AXES, full_hessian_pays
from likely.linear._curvature import Curvature, FullCurvature, UnpenalisedCurvature
from likely.linear._design import Batch, Design, chunks_of, on_principal_axes, row_space, scaled_design
from likely.linear._likelihoods import Likelihood
from likely.linear._mean_field import MeanFieldCurvature
from likely.linear._path import ridge_path
from likely.linear._problem import Problem
from likely.linear._results import Errors, Fit, Penalty
from likely.linear._scaling import Scaling
from likely.linear._solver import Solution, solve
from likely.selection import Curve

MOST_UNPENALISED = 5000
# Large tall input is fitted in float32, which is twice as fast and far finer than sampling error.
_FLOAT32_CELLS = 1 << 17


class Training(NamedTuple):
    """The rows to fit, dense or CSR, and the scale of their columns."""

    X: Any
    weight: np.ndarray
    scaling: Scaling


def require_few_parameters(n_parameters: int) -> None:
    if n_parameters > MOST_UNPENALISED:
        raise InputError(
            f"A fit with no penalty takes at most {MOST_UNPENALISED:,} coefficients, and this one has "
            f"{n_parameters:,}. Use penalty='l2'."
        )


def make_design(data: Training, y: np.ndarray, offset: np.ndarray | None, k: int, penalty: Penalty) -> Design:
    """The design for `k` outputs. Under a ridge penalty it may be turned, which changes no fit."""
    X, weight, scaling = data
    n, d = X.shape
    turnable = (
        not sparse.issparse(X) and penalty.alpha != 0 and penalty.l1_ratio == 0 and min(n, d) <= MOST_AXES
    )
    if turnable and n < d:
        scores, axes = row_space(X, weight, scaling)
        batches = [Batch(*chunk) for chunk in chunks_of(scores, y, weight, offset, n_outputs=k)]
        return Design(batches, *scores.shape, None, float(weight.sum()), scaling.mean, scaling, axes)
    rough = penalty.alpha is None or X.dtype == np.float32
    single = (
        rough and penalty.alpha != 0 and n * max(d, 4 * k) >= _FLOAT32_CELLS and (n >= 4 * d or d > MOST_AXES)
    )
    design = scaled_design(
        chunks_of(X, y, weight, offset, n_outputs=k), scaling, np.float32 if single else np.float64
    )
    return on_principal_axes(design) if turnable and not full_hessian_pays(n, d, k, None) else design


def fit_design(design: Design, likelihood: Likelihood, penalty: Penalty) -> tuple[Fit, Solution]:
    problem = Problem(design, likelihood)
    theta, alpha, curve = problem.start(), penalty.alpha, None
    curvature = _first_curvature(problem, theta, alpha)
    rough, fine = _tolerances(design, isinstance(curvature, FullCurvature), alpha is None)
    if alpha is None:
        alpha, solution, alphas, scores = ridge_path(problem, theta, curvature, rough, fine)
        curve = Curve("alpha", alphas, scores, "leave-one-out log loss", alpha)
    else:
        solution = solve(problem, alpha, theta, curvature, fine)
    return _as_fit(problem, solution, alpha, curve), solution


def _first_curvature(problem: Problem, theta: np.ndarray, alpha: float | None) -> Curvature:
    design = problem.design
    if alpha == 0:
        require_few_parameters(problem.n_parameters)
        return UnpenalisedCurvature(problem, theta)
    # A path starts from the prior under which the linear predictor has a variance of 4.
    ridge = alpha or (design.scaling.mean_square or 1.0) / 4
    full = full_hessian_pays(design.n_rows, design.n_columns, problem.likelihood.n_outputs, design.n_stored)
    return (FullCurvature if full else MeanFieldCurvature)(problem, theta, ridge)


def _tolerances(design: Design, full: bool, choosing: bool) -> tuple[float, float]:
    """Along a path, and for the last fit."""
    if not full:
        return (1e-3, 1e-4) if choosing else (1e-4, 1e-11)
    return 1e-5, 1e-9 if next(iter(design.batches)).Z.dtype == np.float32 else 1e-19


def _as_fit(problem: Problem, solution: Solution, alpha: float, curve: Curve | None) -> Fit:
    design, curvature = problem.design, solution.curvature
    intercept, coef = problem.split(solution.theta)
    coef, intercept = design.unscale(coef, intercept)
    held_out = curvature.held_out()
    fit = Fit(
        coef,
        intercept,
        curvature.spread(),
        float(alpha),
        curvature.degrees_of_freedom,
        float(problem.likelihood.nats(held_out.loss, design.total_weight)),
        curve=curve,
        typical_variance=float(held_out.variance / max(held_out.error, 1e-300)),
        n_iter=max(1, solution.n_iter),
        converged=solution.converged,
    )
    if not isinstance(curvature, FullCurvature):
        return fit
    unbounded = isinstance(curvature, UnpenalisedCurvature) and curvature.is_flat
    errors = None if unbounded or design.axes is not None else _errors(problem, curvature)
    return fit._replace(
        log_evidence=curvature.log_occam_factor - solution.objective, errors=errors, unbounded=unbounded
    )


def _errors(problem: Problem, curvature: FullCurvature) -> Errors:
    design, k, m = problem.design, problem.likelihood.n_outputs, problem.likelihood.n_intercepts
    root = curvature.root
    of_coef = root[:, m:].reshape(len(root), k, design.n_columns) * design.scaling.factor
    of_intercept = root[:, :m] - of_coef @ design.origin
    if k > 1:  # classes' coefficients are measured from their mean
        of_coef, of_intercept = (part - part.mean(axis=1, keepdims=True) for part in (of_coef, of_intercept))
    return Errors(np.linalg.norm(of_intercept, axis=0), np.linalg.norm(of_coef, axis=0))


def predictors(problem: Problem, theta: np.ndarray) -> np.ndarray:
    """Every training row's first linear predictor, without the intercept."""
    return np.concatenate(
        parallel_map(lambda batch: problem.predictor(theta, batch)[0], problem.design.batches)
    )
