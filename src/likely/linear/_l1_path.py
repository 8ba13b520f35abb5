"""Choosing a lasso's or an elastic net's penalty along one warm-started path.

A lasso has as many degrees of freedom as non-zero coefficients (Zou, Hastie and Tibshirani 2007).
Leaving a row out moves its predictor by v times its gradient, where the rows' v are scaled to give
those degrees of freedom: sum_i w_i v_i / (1 + w_i v_i) = df, w being a row's curvature. For squared
error all rows share one v, which is generalised cross-validation.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, Protocol

import numpy as np
from scipy import linalg

from likely.compute import map_reduce, parallel_map, stable_cholesky
from likely.linear._design import Batch, Design
from likely.linear._l1_quadratic import minimise_quadratic
from likely.linear._l1_solver import WorkingSets
from likely.linear._likelihoods import cross_validated_loss
from likely.linear._problem import OfLeftOut, Problem, left_out
from likely.linear._products import forward
from likely.linear._results import Penalty
from likely.selection import Curve

_PATIENCE = 2.2  # how far the penalty falls past the best so far, as a ratio, before the walk may end
_MARGIN = 0.75
_SMOOTHING = 0.2  # in decades of the penalty
_LOG_FACTORS = (-40.0, 14.0)
_MAX_SECANT_STEPS = 40
_MOST_FREEDOM = 0.8  # degrees of freedom for each row, past which the score means little


class Score(NamedTuple):
    loss: float  # the total leave-one-out log loss
    degrees_of_freedom: float
    variance: float  # a typical v
    over_left_out: Any = None

    def with_margin(self, n: float, margin: float) -> "Score":
        """Raised by the noise that the count of coefficients puts into it.

        The count wavers by about its root, and near saturation each coefficient moves the score by many
        nats. Without this margin, the lowest score is often a fluke at far too small a penalty.
        """
        df = self.degrees_of_freedom
        return self._replace(loss=self.loss + margin * np.sqrt(df) * df / max(n - df, 1e-3 * n))


class L1Fits(Protocol):
    """Fits for one penalty after another, each starting from `theta`."""

    theta: np.ndarray
    largest_l1: float
    total_weight: float
    n_targets: float  # the numbers that are fitted: for many classes, several a row
    margin: float
    per_decade: int
    n_decades: int
    n_iter: int

    def fit(self, l1: float, l2: float, tolerance: float) -> bool: ...

    def score(self, l1: float, l2: float) -> Score: ...


class L1Result(NamedTuple):
    alpha: float
    curve: Curve | None
    converged: bool


def l1_path(fits: L1Fits, penalty: Penalty, rough: float, fine: float) -> L1Result:
    """Walk down from the penalty that leaves no coefficient. Afterwards `fits.theta` is the chosen fit."""
    ratio = penalty.l1_ratio
    steps = np.arange(fits.per_decade * fits.n_decades + 1)
    alphas = (fits.largest_l1 or 1.0) * (1 + 1e-6) / ratio * 10 ** (-steps / fits.per_decade)
    if penalty.alpha is None:
        curve = _walk(fits, alphas, ratio, rough)
        alpha = curve.chosen
    else:
        curve, alpha = None, penalty.alpha
        for warm in alphas[alphas > 1.5 * alpha][2::3]:
            fits.fit(warm * ratio, warm * (1 - ratio), 10 * rough)
    converged = fits.fit(alpha * ratio, alpha * (1 - ratio), fine)
    return L1Result(float(alpha), curve, converged)


def score_at(fits: L1Fits, alpha: float, ratio: float) -> Score:
    """Of the latest fit, whose penalty this is."""
    return fits.score(alpha * ratio, alpha * (1 - ratio)).with_margin(fits.n_targets, fits.margin)


def _walk(fits: L1Fits, alphas: np.ndarray, ratio: float, tolerance: float) -> Curve:
    losses: list[float] = []
    best, best_theta, n = 0, fits.theta, fits.total_weight
    least_gain = 0.02 + 1e-6 * n  # what rounding and the solver's tolerance could give
    for step, alpha in enumerate(alphas):
        fits.fit(alpha * ratio, alpha * (1 - ratio), tolerance)
        loss, df = score_at(fits, alpha, ratio)[:2]
        losses.append(loss)
        if step == 0 or loss < losses[best] - least_gain:
            best, best_theta = step, fits.theta
        # Alike columns can enter late and still gain much, so only a clear rise or a long calm ends the walk.
        past = alphas[best] / alpha
        if (
            df > _MOST_FREEDOM * fits.n_targets
            or (past > _PATIENCE and loss > losses[best] + 6 + 0.003 * n)
            or past > (_PATIENCE if fits.theta.all() else _PATIENCE**5)
        ):
            break
    fits.theta = best_theta
    walked = alphas[: len(losses)]
    smooth = _smoothed(np.array(losses), fits.per_decade)
    chosen = walked[np.argmax(smooth <= smooth.min() + least_gain)]
    return Curve("alpha", walked[::-1], smooth[::-1] / n, "leave-one-out log loss", float(chosen))


def _smoothed(losses: np.ndarray, per_decade: int) -> np.ndarray:
    """The score jumps whenever a coefficient enters or leaves, but the loss on new rows does not."""
    steps = np.arange(len(losses))
    kernel = np.exp(-0.5 * ((steps[:, None] - steps) / (_SMOOTHING * per_decade)) ** 2)
    return kernel @ losses / kernel.sum(axis=1)


class GramFits:
    """Squared error from Z'WZ, Z'Wy and y'Wy of centred columns: no step reads the rows."""

    per_decade, n_decades, margin = 16, 7, _MARGIN

    def __init__(self, H: np.ndarray, products: np.ndarray, scatter: float, total_weight: float) -> None:
        self.H, self.products, self.scatter, self.total_weight = H, products, scatter, total_weight
        self.theta, self.largest_l1, self.n_iter = np.zeros(len(H)), float(np.abs(products).max()), 0
        self._rss, self.n_targets = scatter, total_weight

    def fit(self, l1: float, l2: float, tolerance: float) -> bool:
        self.theta, self.n_iter = self.theta.copy(), self.n_iter + 1
        gradient = self.H @ self.theta - self.products
        converged = minimise_quadratic(self.H, self.theta, gradient, l1, l2, tolerance, self._rss)
        self._rss = max(self.scatter + self.theta @ (gradient - self.products), 1e-14 * self.scatter)
        return converged

    def score(self, l1: float, l2: float) -> Score:
        active = np.flatnonzero(self.theta)
        df, n = 1.0 + len(active), self.total_weight
        if l2 and len(active):
            L, _ = stable_cholesky(self.H[np.ix_(active, active)] + l2 * np.eye(len(active)))
            df -= l2 * np.sum(linalg.lapack.dtrtri(L, lower=True)[0] ** 2)
        return Score(cross_validated_loss(self._rss, n, df), df, df / max(n - df, 1e-6 * n))


class RowFits(WorkingSets):
    """Any likelihood, from passes over the rows."""

    n_decades = 5

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self.total_weight = problem.design.total_weight
        self.n_targets = self.total_weight * max(1, problem.likelihood.n_outputs - 1)
        # Other likelihoods' scores are rougher: near separation, they flatter a small penalty.
        self.per_decade, self.margin = (10, _MARGIN) if problem.likelihood.is_quadratic else (6, 2 * _MARGIN)

    def score(self, l1: float, l2: float) -> Score:
        part, likelihood, theta = self.part, self.part.likelihood, self.part_theta
        scaling, size = part.design.scaling, np.abs(part.split(theta)[1])
        active, column_variance = size > 0, scaling.variance * scaling.factor**2
        batches = list(part.design.batches)
        curvatures = parallel_map(lambda batch: _small(part.terms(theta, batch).curvature, batch), batches)
        profiles: list[Any] = [1.0] * len(batches)

        def bends(factor: float) -> tuple[np.ndarray, float]:
            """Each output's total curvature, given the variances v, and the degrees of freedom that they imply."""

            def of_rows(item: tuple[Batch, np.ndarray, Any]) -> tuple[np.ndarray, float]:
                batch, curvature, v = item[0], item[1], factor * item[2]
                weight = _small(batch.weight, batch)
                bend = likelihood.diagonal(curvature, v * np.minimum(weight, 1)) * weight
                return bend.sum(axis=1, dtype=float), float((bend * v).sum(dtype=float))

            return map_reduce(of_rows, zip(batches, curvatures, profiles, strict=True))

        def freedom(bend: np.ndarray) -> float:
            own = np.outer(bend, column_variance)[active]
            n_intercepts = likelihood.n_intercepts - (len(size) > 1)
            return n_intercepts + float(np.sum(own / (own + l2)) if l2 else len(own))

        if not likelihood.is_quadratic:
            bend = bends(0.0)[0] + 1e-12
            variances = size / (size * (np.outer(bend, column_variance) + l2) + l1)
            profiles = parallel_map(lambda batch: _profile(part.design, batch, variances, bend), batches)
        factor, df = _matching_factor(bends, freedom, 1e-9 if batches[0].Z.dtype == float else 1e-5)
        n_contrasted = min(len(size), 2)  # for `Softmax`, the variance is of the log odds between two classes

        def over_left_out(function: OfLeftOut) -> Any:
            def of_rows(item: tuple[Batch, Any]) -> Any:
                batch, v = item[0], factor * item[1]
                eta = part.predictor(theta, batch)
                slope = part.terms(theta, batch, eta).slope
                own = np.average(np.broadcast_to(v, slope.shape), axis=0, weights=np.abs(slope) + 1e-30)
                return function(batch, eta + slope * v * left_out(batch), n_contrasted * own)

            return map_reduce(of_rows, zip(batches, profiles, strict=True))

        held_out = over_left_out(partial(part.held_out, theta))
        loss = float(likelihood.nats(held_out.loss, self.total_weight))
        return Score(loss, df, held_out.typical_variance, over_left_out)


def _small(values: np.ndarray, batch: Batch) -> np.ndarray:
    return values.astype(batch.Z.dtype, copy=False)


def _matching_factor(
    bends: Callable[[float], tuple[np.ndarray, float]],
    freedom: Callable[[np.ndarray], float],
    tolerance: float,
) -> tuple[float, float]:
    """The factor on v at which the rows imply the fit's degrees of freedom, and those.

    What they imply is proportional to a small factor, and then levels off. So secant steps on the log
    scale come up to the answer from below, in three or four passes unless the fit is nearly saturated.
    """
    (log_factor, largest), slope, step, previous = _LOG_FACTORS, 1.0, 0.0, np.nan
    for _ in range(_MAX_SECANT_STEPS):
        bend, implied = bends(float(np.exp(log_factor)))
        df = freedom(bend)
        short = np.log(df / max(implied, 1e-300))
        if abs(short) < tolerance or (short > 0 and log_factor == largest):
            break
        if step:
            slope = max((previous - short) / step, 1e-3)
        moved = min(log_factor + short / slope, largest)
        log_factor, step, previous = moved, moved - log_factor, short
    return float(np.exp(log_factor)), df


def _profile(design: Design, batch: Batch, variances: np.ndarray, bend: np.ndarray) -> np.ndarray:
    """How v differs between rows and outputs, up to a factor.

    The coefficients' variances alone overstate that, as a coefficient that rests on a few rows stops at
    zero when they leave. One v for all understates it. This is the geometric mean of the two.
    """
    rest = variances @ design.mean**2 + 1 / bend
    return np.sqrt(np.maximum(forward(batch.squares(), variances) + _small(rest[:, None], batch), 0))
