"""From rows, a likelihood and a penalty to a `Fit`, by the cheapest route that suits their shape."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from likely.errors import InputError
from likely.linear._class_blocks import ClassBlockCurvature
from likely.linear._cost import MOST_AXES, class_blocks_pay, full_hessian_pays
from likely.linear._curvature import Curvature, FullCurvature, UnpenalisedCurvature
from likely.linear._design import (
    FLOAT32_CELLS,
    Batch,
    Design,
    chunks_of,
    on_principal_axes,
    row_space,
    scaled_design,
)
from likely.linear._hold_out import check_penalty
from likely.linear._l1_path import RowFits, l1_path, score_at
from likely.linear._likelihoods import Likelihood
from likely.linear._mean_field import MeanFieldCurvature
from likely.linear._path import ridge_path
from likely.linear._problem import OfLeftOut, Problem
from likely.linear._results import Fit, Penalty, errors_of
from likely.linear._scaling import Scaling
from likely.linear._solver import Solution, solve
from likely.linear._spread import Spread
from likely.selection import Curve

_MOST_UNPENALISED = 5000


class Training(NamedTuple):
    """The rows to fit, dense or CSR, and the scale of their columns."""

    X: Any
    weight: np.ndarray
    scaling: Scaling


class Fitted(NamedTuple):
    fit: Fit
    over_left_out: Callable[[OfLeftOut], Any]


def require_few_parameters(n_parameters: int) -> None:
    if n_parameters > _MOST_UNPENALISED:
        raise InputError(
            f"A fit with no penalty takes at most {_MOST_UNPENALISED:,} coefficients, and this one has "
            f"{n_parameters:,}. Use penalty='l2'."
        )


def make_design(data: Training, y: np.ndarray, offset: np.ndarray | None, k: int, penalty: Penalty) -> Design:
    """The design for `k` outputs. Under a ridge penalty it may be turned, which changes no fit."""
    X, weight, scaling = data
    n, d = X.shape
    turnable = (
        penalty.is_ridge and not sparse.issparse(X) and min(n, d) <= MOST_AXES and scaling.mean_square > 0
    )
    if turnable and n < d:
        scores, axes, turn = row_space(X, weight, scaling, penalty.alpha is None)
        batches = [Batch(*chunk) for chunk in chunks_of(scores, y, weight, offset, n_outputs=k)]
        return Design(
            batches, n, scores.shape[1], None, float(weight.sum()), scaling.mean, scaling, axes, turn
        )
    rough = penalty.alpha is None or (X.dtype == np.float32 and penalty.alpha != 0)
    # Leaving a row out needs 1 - leverage, which float32 loses when the rows are few for the columns.
    single = rough and n * max(d, 4 * k) >= FLOAT32_CELLS and (n >= 4 * d or (d > MOST_AXES and not turnable))
    if sparse.issparse(X):  # its columns are not centred
        single = single and X.nnz >= FLOAT32_CELLS and np.abs(scaling.mean * scaling.factor).max() < 10
    rows = chunks_of(X, y, weight, offset, n_outputs=k)
    design = scaled_design(rows, scaling, np.float32 if single else np.float64)
    return on_principal_axes(design) if turnable and not full_hessian_pays(n, d, k, None) else design


def fit_design(design: Design, likelihood: Likelihood, penalty: Penalty) -> Fitted:
    return (_fit_l1 if penalty.l1_ratio else _fit_smooth)(Problem(design, likelihood), penalty)


def _curvature(problem: Problem, theta: np.ndarray, ridge: float) -> Curvature:
    design = problem.design
    if ridge == 0:
        require_few_parameters(problem.n_parameters)
        return UnpenalisedCurvature(problem, theta)
    shape = design.n_rows, design.n_columns, problem.likelihood.n_outputs, design.n_stored
    if full_hessian_pays(*shape):
        return FullCurvature(problem, theta, ridge)
    return (ClassBlockCurvature if class_blocks_pay(*shape) else MeanFieldCurvature)(problem, theta, ridge)


def _finest_tolerance(design: Design) -> float:
    return 1e-9 if next(iter(design.batches)).Z.dtype == np.float32 else 1e-19


def _usual_square(scaling: Scaling) -> float:
    """Of the length of a scaled row, but for any unstandardised columns that would drown the rest."""
    variances = (scaling.variance * scaling.factor**2)[scaling.factor > 0]
    return float(np.minimum(variances, 1e3 * np.median(variances)).sum()) if len(variances) else 1.0


def _choose_ridge(problem: Problem) -> tuple[Solution, Curve, float | None]:
    """The fit, its curve, and its total held-out loss if rows were really held out."""
    design, likelihood, theta = problem.design, problem.likelihood, problem.start()
    # A path starts from the prior under which the linear predictor has a variance of 4.
    curvature = _curvature(problem, theta, _usual_square(design.scaling) / 4)
    rough, fine = (1e-5, _finest_tolerance(design)) if isinstance(curvature, FullCurvature) else (1e-3, 1e-4)
    alpha, solution, alphas, scores = ridge_path(problem, theta, curvature, rough, fine)
    # Squared error is the most sensitive to an overstated variance, and dense columns are the most alike.
    unsure = type(curvature) is MeanFieldCurvature and design.axes is None
    if unsure and (likelihood.is_quadratic or design.n_stored is None):
        checked = check_penalty(problem, alpha, rough)
        if checked is not None:
            n = design.total_weight
            scores = np.array([likelihood.nats(n * loss, n) / n for loss in checked.losses])
            last = solve(problem, checked.alpha, solution.theta, solution.curvature, fine)
            curve = Curve("alpha", checked.alphas, scores, "held-out log loss", checked.alpha)
            return last._replace(n_iter=last.n_iter + solution.n_iter), curve, n * scores.min()
    return solution, Curve("alpha", alphas, scores, "leave-one-out log loss", alpha), None


def _fit_smooth(problem: Problem, penalty: Penalty) -> Fitted:
    design, alpha, curve, loss = problem.design, penalty.alpha, None, None
    if alpha is None:
        solution, curve, loss = _choose_ridge(problem)
        alpha = curve.chosen
    else:
        theta = problem.start()
        curvature = _curvature(problem, theta, alpha)
        tolerance = max(_finest_tolerance(design), 0 if isinstance(curvature, FullCurvature) else 1e-11)
        solution = solve(problem, alpha, theta, curvature, tolerance)
    return fit_at(problem, solution, alpha, curve, loss)


def fit_at(
    problem: Problem, solution: Solution, alpha: float, curve: Curve | None = None, loss: float | None = None
) -> Fitted:
    """A smooth fit, with its posterior. `loss` is its total held-out loss, if rows were really held out."""
    design, curvature = problem.design, solution.curvature
    intercept, coef = problem.split(solution.theta)
    if alpha == 0 and len(coef) > 1:  # the first class is the baseline
        intercept, coef = intercept - intercept[0], coef - coef[0]
    held_out = curvature.over_left_out(partial(problem.held_out, solution.theta))
    fit = Fit(
        *design.unscale(coef, intercept),
        curvature.spread(),
        float(alpha),
        curvature.degrees_of_freedom,
        float(problem.likelihood.nats(held_out.loss, design.total_weight) if loss is None else loss),
        curve=curve,
        typical_variance=held_out.typical_variance,
        n_iter=max(1, solution.n_iter),
        converged=solution.converged,
        unbounded=isinstance(curvature, UnpenalisedCurvature) and curvature.is_flat,
    )
    if fit.unbounded:  # there is no posterior, and its stand-in would flatten sure rows to 0.5
        fit = fit._replace(spread=Spread.constant(0.0), typical_variance=0.0)
    if isinstance(curvature, FullCurvature):
        fit = fit._replace(log_evidence=float(curvature.log_occam_factor - solution.objective))
        if design.axes is None and not fit.unbounded:
            errors = errors_of(curvature.root, len(coef), design.scaling, design.origin, alpha > 0)
            fit = fit._replace(errors=errors)
    return Fitted(fit, curvature.over_left_out)


def _fit_l1(problem: Problem, penalty: Penalty) -> Fitted:
    fits, design = RowFits(problem), problem.design
    finest = max(_finest_tolerance(design), 1e-13)
    small = design.n_rows * design.n_columns < FLOAT32_CELLS
    alpha, curve, converged = l1_path(fits, penalty, 1e-5, finest if small or penalty.alpha else 1e-6)
    intercept, coef = problem.split(fits.theta)
    if coef.any():
        fits.work_on(np.count_nonzero(coef, axis=0) > 0)
    score = score_at(fits, alpha, penalty.l1_ratio)
    spread, typical = Spread.constant(score.variance), score.variance
    if coef.any():
        used, theta = fits.part, fits.part_theta
        noise_var = problem.likelihood.noise_var(score.loss, design.total_weight)
        ridge = matching_ridge(coef[coef != 0], alpha * (1 - penalty.l1_ratio), noise_var)
        curvature = _curvature(used, theta, ridge)
        spread = curvature.spread()._replace(columns=fits.columns)
        typical = curvature.over_left_out(partial(used.held_out, theta)).typical_variance
    fit = Fit(
        *design.unscale(coef, intercept),
        spread,
        alpha,
        score.degrees_of_freedom,
        score.loss,
        curve=curve,
        typical_variance=typical,
        n_iter=max(1, fits.n_iter),
        converged=converged,
    )
    return Fitted(fit, score.over_left_out)


def matching_ridge(coef: np.ndarray, l2: float, noise_var: float) -> float:
    """The ridge penalty whose prior is as wide as these non-zero coefficients are.

    A lasso's posterior is taken to be that of such a ridge fit on the columns that it kept.
    """
    return max(l2, noise_var / float(np.mean(coef**2)))
