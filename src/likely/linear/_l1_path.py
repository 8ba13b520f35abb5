"""Choosing a lasso's or an elastic net's penalty along one warm-started path.

A lasso has as many degrees of freedom as non-zero coefficients (Zou, Hastie and Tibshirani 2007).
Leaving a row out moves its predictor by v times its gradient, with the one v for all rows that gives
those degrees of freedom: sum_i w_i v / (1 + w_i v) = df, w being a row's curvature. For squared error
that is generalised cross-validation.
"""

from functools import partial
from typing import Any, NamedTuple, Protocol

import numpy as np
from scipy import linalg, optimize

from likely.compute import map_reduce, parallel_map, stable_cholesky
from likely.linear._design import Batch
from likely.linear._l1_quadratic import minimise_quadratic
from likely.linear._l1_solver import WorkingSets
from likely.linear._likelihoods import Terms, cross_validated_loss
from likely.linear._problem import OfLeftOut, Problem, left_out
from likely.linear._results import Penalty
from likely.selection import Curve

_PATIENCE = 2.2  # how far the penalty falls past the best so far, as a ratio, before the walk may end
_LOG_V = (-60.0, 14.0)
_MOST_FREEDOM = 0.8  # degrees of freedom for each row, past which the score means little


class Score(NamedTuple):
    loss: float  # the total leave-one-out log loss
    degrees_of_freedom: float
    variance: float  # v

    def with_margin(self, n: float) -> "Score":
        """Raised by the noise that the count of coefficients puts into it.

        The count wavers by about its root, and near saturation each coefficient moves the score by many
        nats. Without this margin, the lowest score is often a fluke at far too small a penalty.
        """
        df = self.degrees_of_freedom
        return self._replace(loss=self.loss + 1.5 * np.sqrt(df) * df / max(n - df, 1e-3 * n))


class L1Fits(Protocol):
    """Fits for one penalty after another, each starting from `theta`."""

    theta: np.ndarray
    largest_l1: float
    total_weight: float
    per_decade: int
    n_decades: int
    n_iter: int

    def fit(self, l1: float, l2: float, tolerance: float) -> bool: ...

    def score(self, l2: float) -> Score: ...


class L1Result(NamedTuple):
    alpha: float
    score: Score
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
    return L1Result(
        float(alpha), fits.score(alpha * (1 - ratio)).with_margin(fits.total_weight), curve, converged
    )


def _walk(fits: L1Fits, alphas: np.ndarray, ratio: float, tolerance: float) -> Curve:
    losses: list[float] = []
    best, best_theta, n = 0, fits.theta, fits.total_weight
    for step, alpha in enumerate(alphas):
        fits.fit(alpha * ratio, alpha * (1 - ratio), tolerance)
        loss, df, _ = fits.score(alpha * (1 - ratio)).with_margin(fits.total_weight)
        losses.append(loss)
        # A smaller penalty must gain more than rounding and the solver's tolerance could.
        if step == 0 or loss < losses[best] - 0.02 - 1e-6 * n:
            best, best_theta = step, fits.theta
        # Alike columns can enter late and still gain much, so only a clear rise or a long calm ends the walk.
        past = alphas[best] / alpha
        if (
            df > _MOST_FREEDOM * n
            or (past > _PATIENCE and loss > losses[best] + 4 + 0.003 * n)
            or past > _PATIENCE**5
        ):
            break
    fits.theta = best_theta
    walked = alphas[: len(losses)]
    return Curve(
        "alpha", walked[::-1], np.array(losses[::-1]) / n, "leave-one-out log loss", float(alphas[best])
    )


class GramFits:
    """Squared error from Z'WZ, Z'Wy and y'Wy of centred columns: no step reads the rows."""

    per_decade, n_decades = 16, 7

    def __init__(self, H: np.ndarray, products: np.ndarray, scatter: float, total_weight: float) -> None:
        self.H, self.products, self.scatter, self.total_weight = H, products, scatter, total_weight
        self.theta, self.largest_l1, self.n_iter = np.zeros(len(H)), float(np.abs(products).max()), 0
        self._rss = scatter

    def fit(self, l1: float, l2: float, tolerance: float) -> bool:
        self.theta, self.n_iter = self.theta.copy(), self.n_iter + 1
        gradient = self.H @ self.theta - self.products
        converged = minimise_quadratic(self.H, self.theta, gradient, l1, l2, tolerance, self._rss)
        self._rss = max(self.scatter + self.theta @ (gradient - self.products), 1e-14 * self.scatter)
        return converged

    def score(self, l2: float) -> Score:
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
        self.per_decade = 10 if problem.likelihood.is_quadratic else 6

    def score(self, l2: float) -> Score:
        part, likelihood, n = self.part, self.part.likelihood, self.total_weight
        rows = parallel_map(lambda batch: (batch, part.terms(self.part_theta, batch)), part.design.batches)
        scaling = part.design.scaling
        active = part.split(self.part_theta)[1] != 0
        n_intercepts = likelihood.n_intercepts - (likelihood.n_outputs > 1)

        def freedom(v: float) -> tuple[float, float]:
            """As the rows count it, and as the coefficients do."""

            def of_rows(pair: tuple[Batch, Terms]) -> np.ndarray:
                return likelihood.diagonal(pair[1].curvature, v * left_out(pair[0])) @ pair[0].weight

            total = map_reduce(of_rows, rows)
            if not l2:
                return v * total.sum(), n_intercepts + float(active.sum())
            bend = np.outer(total, scaling.variance * scaling.factor**2)[active]
            return v * total.sum(), n_intercepts + float(np.sum(bend / (bend + l2)))

        def excess(log_v: float) -> float:
            by_rows, by_coefficients = freedom(np.exp(log_v))
            return np.log(by_rows / by_coefficients)

        v = np.exp(_LOG_V[1] if excess(_LOG_V[1]) <= 0 else optimize.brentq(excess, *_LOG_V, xtol=1e-9))
        held_out = self.over_left_out(v, partial(part.held_out, self.part_theta))
        return Score(float(likelihood.nats(held_out.loss, n)), freedom(v)[1], float(v))

    def over_left_out(self, v: float, function: OfLeftOut) -> Any:
        """The sum of `function` of each batch, its leave-one-out predictors and their variances."""

        def of_batch(batch: Batch) -> Any:
            eta = self.part.predictor(self.part_theta, batch)
            shift = self.part.terms(self.part_theta, batch, eta).slope * (v * left_out(batch))
            return function(batch, eta + shift, np.full(len(batch.y), v))

        return self.part.design.total(of_batch)
