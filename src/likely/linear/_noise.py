"""The noise round a linear mean: how its size varies with the row, and how heavy its tails are."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.polynomial.polynomial import polyval
from scipy import special

from likely.distributions import StudentT
from likely.linear._results import Fit

_DEGREE = 3  # of the log scale, as a polynomial in the predicted mean
_REACH = 2.5  # standard deviations of the predicted mean, beyond which that polynomial is constant
_TAILS = np.array([2.1, 2.5, 3, 3.5, 4, 5, 6, 8, 11, 16, 30, 1e6])
_BINS_PER_OCTAVE = 8
_LARGEST_SCORE = 8.0

# From a target for the training rows, the coefficients of its ridge fit; None without evidence for any.
Regress = Callable[[np.ndarray], np.ndarray | None]


class Trend(NamedTuple):
    """The log of the noise's scale at a row, up to a constant, and within its range on the training rows."""

    centre: float  # of the predicted means
    width: float
    polynomial: np.ndarray
    coef: np.ndarray | None
    low: float
    high: float

    def log_scale(self, X: Any, mean: np.ndarray) -> np.ndarray:
        log_scale = polyval(np.clip((mean - self.centre) / self.width, -_REACH, _REACH), self.polynomial)
        return np.clip(log_scale if self.coef is None else log_scale + X @ self.coef, self.low, self.high)


class Noise(NamedTuple):
    """A new target is Student-t, with the squared scale `variance` times the trend's, plus the weights' share."""

    df: float  # with which the size of the noise was estimated
    variance: float
    weight_variance: float  # turns a `Spread`'s variance into the target's units
    tail_df: float = np.inf  # of the noise itself
    trend: Trend | None = None

    def row_variance(self, X: Any, mean: np.ndarray) -> Any:
        return (
            self.variance if self.trend is None else self.variance * np.exp(2 * self.trend.log_scale(X, mean))
        )


def predictive(fit: Fit, X: Any) -> StudentT:
    mean, noise = fit.full_predictor(X), fit.noise
    variance = noise.row_variance(X, mean) + noise.weight_variance * fit.spread.variance(X)
    return StudentT(max(min(noise.df, noise.tail_df), 1.01), mean, np.sqrt(variance))


def residual_scores(fit: Fit, X: Any, y: np.ndarray) -> np.ndarray:
    """Where each training row's residual falls in the noise, on the scale of a standard normal.

    Student's t goes to that scale by a closed form, at a tenth of the cost of its distribution function.
    """
    mean, df = fit.full_predictor(X), min(fit.noise.tail_df, _TAILS[-1])
    t = (y - mean) / np.sqrt(np.maximum(fit.noise.row_variance(X, mean), 1e-300))
    size = (8 * df + 1) / (8 * df + 3) * np.sqrt(df * np.log1p(t.clip(-1e100, 1e100) ** 2 / df))
    return np.copysign(np.minimum(size, _LARGEST_SCORE), t)


def fit_trend(
    X: Any, mean: np.ndarray, squares: np.ndarray, weight: np.ndarray, regress: Regress | None
) -> Trend | None:
    """Regress the log size of the residuals on the predicted mean, then on the columns; None if neither tells.

    Logs keep outliers from steering it, and a floor under each square does the same for residuals
    near zero. The floor flattens the response, so each of two rounds is a Newton step that allows for it.
    """
    total = weight.sum()
    centre = weight @ mean / total
    width = float(np.sqrt(weight @ (mean - centre) ** 2 / total)) or 1.0
    powers = np.ones((_DEGREE + 1, len(mean)))
    np.clip((mean - centre) / width, -_REACH, _REACH, out=powers[1])
    for degree in range(2, _DEGREE + 1):
        np.multiply(powers[degree - 1], powers[1], out=powers[degree])
    products = (powers * weight) @ powers.T / total
    whiten = np.linalg.inv(np.linalg.cholesky(products + 1e-9 * np.eye(_DEGREE + 1)))
    log_scale: Any = 0.0
    for done in range(2):
        z = squares * np.exp(-2 * log_scale) if done else squares
        floor = np.exp(weight @ np.log(z + 1e-4 * (weight @ z) / total) / total)
        softened = z + floor
        response = 0.5 * np.log(softened / floor)
        target = log_scale + (response - weight @ response / total) * (total / (weight @ (z / softened)))
        parts = whiten @ (powers @ (weight * target)) / total
        left = weight @ (target - parts[0]) ** 2 / total - np.cumsum(np.r_[0, parts[1:] ** 2])
        # Schwarz's criterion, and 2 nats more against any trend at all.
        degrees = np.arange(_DEGREE + 1)
        degree = int(
            np.argmin(total * np.log(np.maximum(left, 1e-12)) + degrees * np.log(total) + 4 * (degrees > 0))
        )
        polynomial = parts[: degree + 1] @ whiten[: degree + 1]
        log_scale = polynomial @ powers
        coef = None if regress is None else regress(target - log_scale)
        if coef is None and degree == 0:
            return None
        if coef is not None:
            log_scale += (by_columns := X @ coef) - (shift := weight @ by_columns / total)
            polynomial[0] -= shift
    return Trend(float(centre), width, polynomial, coef, float(log_scale.min()), float(log_scale.max()))


def has_heavy_tails(squares: np.ndarray, weight: np.ndarray) -> bool:
    """A quick screen: is the kurtosis over two standard errors above a normal's?"""
    total = weight.sum()
    relative = squares * (total / (weight @ squares))
    return bool(weight @ relative**2 / total > 3 + 2 * np.sqrt(24 / total))


def fit_tails(squares: np.ndarray, weight: np.ndarray) -> tuple[float, float, float]:
    """Student-t residuals by maximum likelihood: df, the squared scale, and the gain in nats on a normal.

    Rows are pooled in narrow bins of their size, so that the cost does not grow with their number.
    """
    total = weight.sum()
    mean_square = weight @ squares / total
    bins = (_BINS_PER_OCTAVE * np.log2(squares / mean_square + 2.0**-40) + 40 * _BINS_PER_OCTAVE).astype(
        np.intp
    )
    mass, sums = np.bincount(bins, weight), np.bincount(bins, weight * squares)
    values, share = sums[mass > 0] / mass[mass > 0] / mean_square, mass[mass > 0] / total
    df = _TAILS[:, None]
    variance = np.full(df.shape, max(values[np.searchsorted(np.cumsum(share), 0.5)] / 0.5, 1e-12))
    for _ in range(12):
        pull = share / (df * variance + values)
        variance = np.maximum((pull @ values) / pull.sum(axis=1), 1e-12)[:, None]
    log_density = -(df + 1) / 2 * np.log1p(values / (df * variance)) - 0.5 * np.log(df * variance)
    scores = log_density @ share - special.betaln(0.5, _TAILS / 2)
    best = int(scores.argmax())
    return (
        float(_TAILS[best]),
        float(variance[best, 0] * mean_square),
        total * (scores[best] - scores[-1]),
    )
