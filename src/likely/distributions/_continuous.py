"""The normal and Student-t distributions."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from likely.distributions._base import Distribution, require_non_negative, row_parameters
from likely.errors import InputError

# A scale of zero (a constant target) becomes this, which keeps every formula finite.
SMALLEST_SCALE = 1e-100


class _LocationScale(Distribution):
    loc: np.ndarray
    scale: np.ndarray

    def __init__(self, loc: np.ndarray, scale: np.ndarray) -> None:
        require_non_negative(scale=scale)
        # An infinite scale would make the median NaN.
        self.loc, self.scale = loc, np.clip(scale, SMALLEST_SCALE, np.finfo(float).max)

    def _standardise(self, y: ArrayLike) -> np.ndarray:
        return (np.asarray(y, float) - self.loc) / self.scale

    def mean(self) -> np.ndarray:
        return self.loc.copy()

    def mode(self) -> np.ndarray:
        return self.loc.copy()


class Normal(_LocationScale):
    """Normal distributions with mean `loc` and standard deviation `scale`."""

    _row_fields = ("loc", "scale")

    def __init__(self, loc: ArrayLike, scale: ArrayLike) -> None:
        super().__init__(*row_parameters(loc=loc, scale=scale))

    def std(self) -> np.ndarray:
        return self.scale.copy()

    def cdf(self, y: ArrayLike) -> np.ndarray:
        return special.ndtr(self._standardise(y))

    def logpdf(self, y: ArrayLike) -> np.ndarray:
        return -0.5 * (self._standardise(y) ** 2 + np.log(2 * np.pi)) - np.log(self.scale)

    def inverse_cdf(self, p: np.ndarray) -> np.ndarray:
        return self.loc + self.scale * special.ndtri(p)

    def shortfall(self, y: ArrayLike) -> np.ndarray:
        z = self._standardise(y)
        return self.scale * (z * special.ndtr(z) + np.exp(-0.5 * z**2) / np.sqrt(2 * np.pi))

    def _half_mean_gap(self) -> np.ndarray:
        return self.scale / np.sqrt(np.pi)


class StudentT(_LocationScale):
    """Student-t distributions with `df` > 1 degrees of freedom. `std` is infinite where `df` <= 2."""

    _row_fields = ("loc", "scale", "df")

    def __init__(self, df: ArrayLike, loc: ArrayLike, scale: ArrayLike) -> None:
        df, loc, scale = row_parameters(df=df, loc=loc, scale=scale)
        if np.any(df <= 1):
            raise InputError(f"df must be above 1 for a Student-t to have a mean, but holds {df.min()}.")
        super().__init__(loc, scale)
        self.df = np.minimum(df, 1e9)  # normal to nine digits, and infinity would give NaN

    def std(self) -> np.ndarray:
        with np.errstate(divide="ignore"):
            return self.scale * np.sqrt(self.df / np.maximum(self.df - 2, 0))

    def cdf(self, y: ArrayLike) -> np.ndarray:
        return special.stdtr(self.df, self._standardise(y))

    def logpdf(self, y: ArrayLike) -> np.ndarray:
        return self._standard_logpdf(self._standardise(y)) - np.log(self.scale)

    def _standard_logpdf(self, z: np.ndarray) -> np.ndarray:
        df = self.df
        return -(df + 1) / 2 * np.log1p(z**2 / df) - 0.5 * np.log(df) - special.betaln(0.5, df / 2)

    def inverse_cdf(self, p: np.ndarray) -> np.ndarray:
        # stdtrit is slow, and rows nearly always share their degrees of freedom.
        df = self.df[:1] if np.all(self.df == self.df[:1]) else self.df
        return self.loc + self.scale * np.where(p == 0, -np.inf, special.stdtrit(df, p))

    def sample(self, m: int = 1, random_state: Any = None) -> np.ndarray:
        return self.loc + self.scale * np.random.default_rng(random_state).standard_t(self.df, (m, len(self)))

    def shortfall(self, y: ArrayLike) -> np.ndarray:
        z, df = self._standardise(y), self.df
        return self.scale * (
            z * special.stdtr(df, z) + (df + z**2) / (df - 1) * np.exp(self._standard_logpdf(z))
        )

    def _half_mean_gap(self) -> np.ndarray:
        df = self.df
        log_ratio = special.betaln(0.5, df - 0.5) - 2 * special.betaln(0.5, df / 2)
        return self.scale * 2 * np.sqrt(df) / (df - 1) * np.exp(log_ratio)
