"""Distributions of any shape, given by their quantiles."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from likely.distributions._base import Distribution
from likely.distributions._continuous import SMALLEST_SCALE
from likely.errors import InputError


class Quantiles(Distribution):
    """Distributions through the quantiles `values` (n, m) at the rising `levels` (m,).

    The cdf is linear between quantiles, and the tails beyond them are exponential, with no jump
    in density. Quantiles that cross are sorted. Equal quantiles are a point mass, and `logpdf`
    there is the log of that mass.
    """

    _row_fields = ("values",)

    def __init__(self, levels: ArrayLike, values: ArrayLike) -> None:
        self.levels = np.asarray(levels, float)
        self.values = np.sort(np.atleast_2d(np.asarray(values, float)), axis=1)
        if self.levels.size < 2 or np.any(np.diff(self.levels, prepend=0, append=1) <= 0):
            raise InputError("levels must be two or more rising numbers strictly between 0 and 1.")
        if self.values.shape[1:] != self.levels.shape or not np.isfinite(self.values).all():
            raise InputError(
                f"values must be finite, with a column for each of the {self.levels.size} levels."
            )

    def _tails(self) -> tuple[float, np.ndarray, float, np.ndarray]:
        """Mass and scale of the lower tail, then of the upper."""
        p, v = self.levels, self.values
        low_scale = p[0] * (v[:, 1] - v[:, 0]) / (p[1] - p[0])
        high_scale = (1 - p[-1]) * (v[:, -1] - v[:, -2]) / (p[-1] - p[-2])
        return p[0], np.maximum(low_scale, SMALLEST_SCALE), 1 - p[-1], np.maximum(high_scale, SMALLEST_SCALE)

    def mean(self) -> np.ndarray:
        low_mass, low_scale, high_mass, high_scale = self._tails()
        edges = np.concatenate([[0], (self.levels[1:] + self.levels[:-1]) / 2, [1]])
        first = self.values[:, 0]
        inner = (self.values - first[:, None]) @ np.diff(edges)
        return first + (inner - low_mass * low_scale + high_mass * high_scale)

    def std(self) -> np.ndarray:
        low_mass, low_scale, high_mass, high_scale = self._tails()
        v = self.values - self.mean()[:, None]
        inner = (v[:, :-1] ** 2 + v[:, :-1] * v[:, 1:] + v[:, 1:] ** 2) @ np.diff(self.levels) / 3
        low = low_mass * ((v[:, 0] - low_scale) ** 2 + low_scale**2)
        high = high_mass * ((v[:, -1] + high_scale) ** 2 + high_scale**2)
        return np.sqrt(inner + low + high)

    def mode(self) -> np.ndarray:
        densest = np.argmin(np.diff(self.values, axis=1) / np.diff(self.levels), axis=1)
        rows = np.arange(len(self))
        return (self.values[rows, densest] + self.values[rows, densest + 1]) / 2

    def inverse_cdf(self, p: np.ndarray) -> np.ndarray:
        low_mass, low_scale, high_mass, high_scale = self._tails()
        position = np.interp(p, self.levels, np.arange(len(self.levels)))
        left = np.minimum(position.astype(np.intp), len(self.levels) - 2)
        rows = np.arange(len(self))
        start, end = self.values[rows, left], self.values[rows, left + 1]
        with np.errstate(divide="ignore"):
            below = low_scale * np.log(np.minimum(p / low_mass, 1))
            above = high_scale * np.log(np.minimum((1 - p) / high_mass, 1))
        inner = np.minimum(start + (position - left) * (end - start), end)
        return inner + self._unless_point_mass(below, low_scale) - self._unless_point_mass(above, high_scale)

    @staticmethod
    def _unless_point_mass(step: np.ndarray, scale: np.ndarray) -> np.ndarray:
        return np.where(scale > SMALLEST_SCALE, step, 0)

    def _locate(self, y: ArrayLike) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """y for every row; how many quantiles are at or below it; the nearest segment's index and width."""
        y = np.broadcast_to(np.asarray(y, float), np.broadcast_shapes(np.shape(y), (len(self),)))
        rows, m = np.arange(len(self)), len(self.levels)
        passed = np.zeros(y.shape, np.intp)
        for power in reversed(range(m.bit_length())):  # a binary search in all rows at once
            trial = np.minimum(passed + (1 << power), m)
            passed = np.where(self.values[rows, trial - 1] <= y, trial, passed)
        left = np.clip(passed - 1, 0, m - 2)
        width = np.maximum(self.values[rows, left + 1] - self.values[rows, left], SMALLEST_SCALE)
        return y, passed, left, width

    def _tail_exponents(self, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        _, low_scale, _, high_scale = self._tails()
        below, above = np.minimum(y - self.values[:, 0], 0), np.minimum(self.values[:, -1] - y, 0)
        return below / low_scale, above / high_scale

    def cdf(self, y: ArrayLike) -> np.ndarray:
        y, passed, left, width = self._locate(y)
        low_mass, _, high_mass, high_scale = self._tails()
        low, high = self._tail_exponents(y)
        inner = (
            self.levels[left]
            + np.diff(self.levels)[left] * (y - self.values[np.arange(len(self)), left]) / width
        )
        above = 1 - self._unless_point_mass(high_mass * np.exp(high), high_scale)
        return np.where(
            passed == 0, low_mass * np.exp(low), np.where(passed == len(self.levels), above, inner)
        )

    def logpdf(self, y: ArrayLike) -> np.ndarray:
        y, passed, left, width = self._locate(y)
        # A tail starts at its neighbouring segment's density, and its exponent is 0 everywhere else.
        log_density = np.log(np.diff(self.levels)[left] / width) + sum(self._tail_exponents(y))
        on_point = (passed > 1) & (self.values[np.arange(len(self)), passed - 2] == y)
        if not on_point.any():
            return log_density
        just_below = y - 1e-12 * np.maximum(np.abs(y), np.ptp(self.values, axis=1)) - 1e3 * SMALLEST_SCALE
        return np.where(
            on_point, np.log(np.where(on_point, self.cdf(y) - self.cdf(just_below), 1)), log_density
        )

    def shortfall(self, y: ArrayLike) -> np.ndarray:
        # The integral of the cdf up to y: the whole segments before y, part of one more, and the tails.
        y, _, left, _ = self._locate(y)
        p, v, rows = self.levels, self.values, np.arange(len(self))
        low_mass, low_scale, high_mass, high_scale = self._tails()
        low, high = self._tail_exponents(y)
        areas = np.diff(v, axis=1) * (p[1:] + p[:-1]) / 2
        whole = (np.cumsum(areas, axis=1) - areas)[rows, left]
        inside = np.clip(y, v[:, 0], v[:, -1])
        part = (inside - v[rows, left]) * (p[left] + self.cdf(inside)) / 2
        above = np.maximum(y - v[:, -1], 0) + high_mass * high_scale * np.expm1(high)
        return low_mass * low_scale * np.exp(low) + whole + part + above

    def _half_mean_gap(self) -> np.ndarray:
        low_mass, low_scale, high_mass, high_scale = self._tails()
        a, b = self.levels[:-1], self.levels[1:]
        inner = np.diff(self.values, axis=1) @ ((a + b) / 2 - (a * a + a * b + b * b) / 3)
        return (
            inner + low_scale * low_mass * (1 - low_mass / 2) + high_scale * high_mass * (1 - high_mass / 2)
        )


def probit_levels(reach: float, count: int) -> np.ndarray:
    """Levels that are evenly spaced in normal scores from -reach to reach, so dense in the tails."""
    return special.ndtr(np.linspace(-reach, reach, count))
