"""The RBF, Matérn, linear and periodic kernels."""

from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import linalg

from likely.errors import InputError
from likely.kernels._covariance import LOG_VARIANCE_SD, Contraction, Kernel, positive
from likely.kernels._distances import squared_distances
from likely.kernels._rows import centre_and_spread
from likely.kernels._settings import require_one_of

_COMMON_LOG_LENGTH_SD, _OWN_LOG_LENGTH_SD = 2.5, 1.5
# Past these, a length scale for each input fits the noise.
_MOST_LENGTH_SCALES, _ROWS_PER_LENGTH_SCALE = 100, 5
_MOST_DECAY = 100.0  # keeps slow denormal numbers out of later products
_FAR = 1e60  # in length scales; its fourth power is still finite


@dataclass(eq=False)
class _Scaled(Kernel):
    """A kernel with a variance, and a length scale for each of the columns that it reads."""

    length_scale: Any = "auto"
    variance: float = 1.0
    _: KW_ONLY
    columns: Any = None
    per_input: Any = "auto"

    def _select(self, A: np.ndarray) -> np.ndarray:
        return A if self.columns is None else A[:, self.columns]

    def scaled(self, A: np.ndarray) -> np.ndarray:
        """The columns that the kernel reads, in length scales."""
        return (self._select(A) / self.length_scale).clip(-_FAR, _FAR)

    def _tie(self, by_column: np.ndarray) -> np.ndarray:
        return by_column if self.per_input else by_column.sum(axis=1)

    def _first_length_scale(self, X: np.ndarray) -> np.ndarray:
        spread = centre_and_spread(X)[1]
        return np.where(spread > 0, spread * np.sqrt(np.count_nonzero(spread)), 1.0)

    def diagonal(self, A: np.ndarray) -> np.ndarray:
        return np.full(len(A), self.variance)

    def started(self, X: np.ndarray, y: np.ndarray, zoom: float = 1.0) -> Self:
        require_one_of("per_input", self.per_input, ("auto", True, False))
        columns = None if self.columns is None else _positions(self.columns, X.shape[1])
        X = X if columns is None else X[:, columns]
        n, d = X.shape
        per_input = self.per_input
        if per_input == "auto":
            per_input = d <= min(_MOST_LENGTH_SCALES, n / _ROWS_PER_LENGTH_SCALE)
        length = zoom * self._first_length_scale(X) if _is_auto(self.length_scale) else self.length_scale
        return replace(
            self,
            length_scale=positive("length_scale", length, d),
            variance=positive("variance", self.variance),
            columns=columns,
            per_input=per_input,
        )

    def step_covariance(self) -> np.ndarray:
        own = _OWN_LOG_LENGTH_SD**2 * np.eye(len(self.length_scale)) if self.per_input else np.zeros((1, 1))
        return linalg.block_diag(LOG_VARIANCE_SD**2, own + _COMMON_LOG_LENGTH_SD**2)

    def moved(self, step: np.ndarray) -> Self:
        factor = np.exp(step)
        return replace(
            self, variance=self.variance * float(factor[0]), length_scale=self.length_scale * factor[1:]
        )


def _is_auto(value: Any) -> bool:
    return isinstance(value, str) and value == "auto"


def _positions(columns: Any, n_columns: int) -> list[int]:
    positions = np.atleast_1d(columns)
    if positions.dtype.kind not in "iu" or not np.all((positions >= 0) & (positions < n_columns)):
        raise InputError(f"A kernel's columns must be positions from 0 to {n_columns - 1}, not {columns!r}.")
    return positions.tolist()


class _Stationary(_Scaled):
    """A function of r², the squared distance in length scales."""

    def _profile(self, squares: np.ndarray) -> np.ndarray:
        """The covariance. It may overwrite `squares`."""
        raise NotImplementedError

    def _with_slope(self, squares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The covariance, and −2 dK / d(r²). It may overwrite `squares`."""
        raise NotImplementedError

    def __call__(self, A: np.ndarray, B: np.ndarray) -> np.ndarray:
        return self._profile(squared_distances(self.scaled(A), self.scaled(B)))

    def differentiate(self, A: np.ndarray, B: np.ndarray) -> tuple[np.ndarray, Contraction]:
        A, B = self.scaled(A), self.scaled(B)
        squares = squared_distances(A, B)
        K, slope = self._with_slope(squares if self.per_input else squares.copy())
        if not self.per_input:
            by_length = slope * squares
            return K, lambda G: np.column_stack([np.vecdot(K, G), np.vecdot(by_length, G)])
        powers, d = np.column_stack([np.ones(len(B)), B, B**2]), B.shape[1]

        def contract(G: np.ndarray) -> np.ndarray:
            # Expanding (a − b)² turns the sums for all columns into one matrix product.
            sums = slope @ (G[:, None] * powers) if G.ndim == 1 else (slope * G) @ powers
            by_column = A**2 * sums[:, :1] - 2 * A * sums[:, 1 : d + 1] + sums[:, d + 1 :]
            return np.column_stack([np.vecdot(K, G), by_column])

        return K, contract


def _decay(exponent: np.ndarray, variance: float) -> np.ndarray:
    """variance * exp(−exponent), in place."""
    return np.exp(np.subtract(np.log(variance), exponent, out=exponent), out=exponent)


class RBF(_Stationary):
    """Infinitely smooth functions: k = variance exp(−r² / 2), r being the distance in length scales.

    Parameters
    ----------
    length_scale : "auto", a number, or one for each column
        In the units of the columns. "auto" starts from their spread.
    variance : float
        As a multiple of the target's variance.
    columns : list of int, optional
        The positions of the columns that the kernel reads; all by default.
    per_input : "auto" or bool
        Whether each length scale is fitted alone, or all by one factor. "auto" fits them alone for
        up to 100 columns, given five rows for each.
    """

    def _profile(self, squares: np.ndarray) -> np.ndarray:
        return _decay(np.multiply(squares, 0.5, out=squares).clip(0, _MOST_DECAY, out=squares), self.variance)

    def _with_slope(self, squares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        K = self._profile(squares)
        return K, K


@dataclass(eq=False)
class Matern(_Stationary):
    """Rougher functions than `RBF`'s: `nu` is 0.5 (continuous), 1.5 (one derivative) or 2.5 (two).

    With s = r sqrt(2 nu), k = variance exp(−s) times 1, 1 + s or 1 + s + s² / 3.
    The other parameters are those of `RBF`.
    """

    _: KW_ONLY
    nu: float = 2.5

    def started(self, X: np.ndarray, y: np.ndarray, zoom: float = 1.0) -> Self:
        require_one_of("nu", self.nu, (0.5, 1.5, 2.5))
        return super().started(X, y, zoom)

    def _factors(self, squares: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """s, variance exp(−s), and the covariance."""
        s = np.sqrt(np.multiply(squares, 2 * self.nu, out=squares), out=squares)
        decay = _decay(s.clip(0, _MOST_DECAY, out=s).copy(), self.variance)
        if self.nu == 0.5:
            return s, decay, decay
        polynomial = s + 1 if self.nu == 1.5 else (s * (1 / 3) + 1) * s + 1
        return s, decay, np.multiply(polynomial, decay, out=polynomial)

    def _profile(self, squares: np.ndarray) -> np.ndarray:
        return self._factors(squares)[2]

    def _with_slope(self, squares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        s, decay, K = self._factors(squares)
        if self.nu == 0.5:  # nearer than 1e-6, s is rounding
            return K, np.divide(K, s, out=np.zeros_like(K), where=s > 1e-6)
        return K, np.multiply(decay, 3 if self.nu == 1.5 else (s + 1) * (5 / 3), out=decay)


class Linear(_Scaled):
    """Linear functions: k = variance (1 + sum_j x_j x'_j / length_scale_j²), with x measured from its centre.

    The parameters are those of `RBF`. A product of two gives quadratic functions.
    """

    def differentiate(self, A: np.ndarray, B: np.ndarray) -> tuple[np.ndarray, Contraction]:
        A, B = self.scaled(A), self.scaled(B)
        K = self.variance * (1 + A @ B.T)
        return K, lambda G: np.column_stack([np.vecdot(K, G), self._tie(-2 * self.variance * A * (G @ B))])

    def diagonal(self, A: np.ndarray) -> np.ndarray:
        return self.variance * (1 + np.sum(self.scaled(A) ** 2, axis=1))


@dataclass(eq=False)
class Periodic(_Scaled):
    """Functions that repeat: k = variance exp(−2 sum_j sin²(π (x_j − x'_j) / period_j) / length_scale_j²).

    `period` is in the units of the columns; "auto" starts from the peak of each one's periodogram.
    The length scale has no unit: below 1, a cycle has fine detail. The other parameters are those of `RBF`.
    """

    _: KW_ONLY
    period: Any = "auto"

    def _first_length_scale(self, X: np.ndarray) -> np.ndarray:
        return np.full(X.shape[1], np.sqrt(X.shape[1]))

    def started(self, X: np.ndarray, y: np.ndarray, zoom: float = 1.0) -> Self:
        kernel = super().started(X, y, zoom)
        columns = kernel._select(X).T
        period = [_strongest_period(x, y) for x in columns] if _is_auto(self.period) else self.period
        return replace(kernel, period=positive("period", period, len(columns)))

    def step_covariance(self) -> np.ndarray:
        return linalg.block_diag(super().step_covariance(), 0.25 * np.eye(len(self.period)))

    def moved(self, step: np.ndarray) -> Self:
        cut = len(step) - len(self.period)
        return replace(super().moved(step[:cut]), period=self.period * np.exp(step[cut:]))

    def differentiate(self, A: np.ndarray, B: np.ndarray) -> tuple[np.ndarray, Contraction]:
        # This is an RBF of each angle's point on the unit circle.
        a, b = (2 * np.pi * self._select(rows) / self.period for rows in (A, B))
        circle = RBF(np.tile(self.length_scale, 2), self.variance, per_input=True)
        cos_a, sin_a, cos_b, sin_b = np.cos(a), np.sin(a), np.cos(b), np.sin(b)
        K, on_circle = circle.differentiate(np.hstack([cos_a, sin_a]), np.hstack([cos_b, sin_b]))

        def contract(G: np.ndarray) -> np.ndarray:
            by_variance, by_cos, by_sin = np.split(on_circle(G), [1, a.shape[1] + 1], axis=1)
            # dK / dlog(period) = K (a − b) sin(a − b) / length_scale²
            c, s, bc, bs = np.split((K * G) @ np.hstack([cos_b, sin_b, b * cos_b, b * sin_b]), 4, axis=1)
            by_period = (sin_a * (a * c - bc) - cos_a * (a * s - bs)) / self.length_scale**2
            return np.column_stack([by_variance, self._tie(by_cos + by_sin), by_period])

        return K, contract


def _strongest_period(x: np.ndarray, y: np.ndarray) -> float:
    """The period, of two cycles or more, with the most power in y once a cubic trend is taken out."""
    n_values, span = len(np.unique(x)), float(np.ptp(x))
    if n_values < 6:
        return 2 * span or 1.0
    unit = (x - x.min()) / span
    residual = y - np.polynomial.Legendre.fit(unit, y, 3)(unit)
    # Rows summed into fine bins, with padding to eight frequencies for each cycle, make it one FFT.
    n_bins = 8 * min(n_values, 100_000)
    power = np.abs(np.fft.rfft(np.bincount(np.rint(unit * n_bins).astype(int), residual), 8 * n_bins))
    return span * 8 / (16 + float(power[16 : n_bins // 2].argmax()))
