"""Distributions over the counts 0, 1, 2, ..."""

from abc import abstractmethod
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from likely.compute import map_rows, row_blocks
from likely.distributions._base import (
    N_NODES,
    Distribution,
    invert_by_bisection,
    require_non_negative,
    row_parameters,
)

_REACH = 5.2  # in normal scores: a chance of 1e-7 lies beyond


class _Counts(Distribution):
    discrete = True
    _most_nodes = N_NODES

    @abstractmethod
    def _cdf(self, k: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def _logpmf(self, k: np.ndarray) -> np.ndarray: ...

    def cdf(self, y: ArrayLike) -> np.ndarray:
        k = np.floor(np.asarray(y, float))
        return np.where(k < 0, 0, self._cdf(np.clip(k, 0, 1e300)))

    def logpdf(self, y: ArrayLike) -> np.ndarray:
        y = np.asarray(y, float)
        is_count = (y >= 0) & (y == np.floor(y)) & np.isfinite(y)
        return np.where(is_count, self._logpmf(np.where(is_count, y, 0)), -np.inf)

    def inverse_cdf(self, p: np.ndarray) -> np.ndarray:
        # Cantelli's inequality bounds a quantile from both sides.
        mean, sd = self.mean(), np.maximum(self.std(), 1e-3)
        with np.errstate(divide="ignore"):
            odds = np.sqrt(p / (1 - p))
            low, high = np.maximum(np.floor(mean - sd / odds), 0), np.ceil(mean + sd * odds)
        return invert_by_bisection(self, p, low, high)

    def nodes(self) -> tuple[np.ndarray, np.ndarray]:
        # Every count where they are few enough. Elsewhere, runs of counts that end at quantiles:
        # even runs would put all the mass of a long-tailed row in the first.
        low, high = self.inverse_cdf(special.ndtr(np.array([[-_REACH], [_REACH]])))
        size = int(min(self._most_nodes, np.max(high - low, initial=0) + 1))
        ends = low + np.arange(size)[:, None]
        if (wide := high - low >= size).any():
            ends[:, wide] = self[wide].inverse_cdf(special.ndtr(np.linspace(-_REACH, _REACH, size))[:, None])
        mass = np.diff(self.cdf(ends[:-1]), axis=0, prepend=0, append=1)
        return ends - np.maximum(np.diff(ends, axis=0, prepend=ends[:1]) - 1, 0) / 2, mass


def _poisson_draws(mu: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """As floats. NumPy refuses means so large that a draw is the mean to nine digits."""
    return np.where(mu < 1e18, rng.poisson(np.minimum(mu, 1e18)), mu)


class Poisson(_Counts):
    """Poisson distributions with mean `mu`."""

    _row_fields = ("mu",)

    def __init__(self, mu: ArrayLike) -> None:
        (self.mu,) = row_parameters(mu=mu)
        require_non_negative(mu=self.mu)

    def mean(self) -> np.ndarray:
        return self.mu.copy()

    def std(self) -> np.ndarray:
        return np.sqrt(self.mu)

    def mode(self) -> np.ndarray:
        return np.floor(self.mu)

    def sample(self, m: int = 1, random_state: Any = None) -> np.ndarray:
        return _poisson_draws(np.broadcast_to(self.mu, (m, len(self))), np.random.default_rng(random_state))

    def _cdf(self, k: np.ndarray) -> np.ndarray:
        return special.gammaincc(k + 1, self.mu)

    def _logpmf(self, k: np.ndarray) -> np.ndarray:
        return special.xlogy(k, self.mu) - self.mu - special.gammaln(k + 1)

    def shortfall(self, y: ArrayLike) -> np.ndarray:
        y = np.asarray(y, float)
        return y * self.cdf(y) - self.mu * self.cdf(y - 1)

    def _half_mean_gap(self) -> np.ndarray:
        return self.mu * (special.i0e(2 * self.mu) + special.i1e(2 * self.mu))


class NegativeBinomial(_Counts):
    """Negative binomial distributions with mean `mu` and variance `mu + mu**2 / size`."""

    _row_fields = ("mu", "size")

    def __init__(self, mu: ArrayLike, size: ArrayLike) -> None:
        self.mu, size = row_parameters(mu=mu, size=size)
        require_non_negative(mu=self.mu, size=size)
        self.size = np.clip(size, 1e-9, 1e9)  # beyond that it is Poisson, and the formulas lose their digits

    def mean(self) -> np.ndarray:
        return self.mu.copy()

    def std(self) -> np.ndarray:
        return np.sqrt(self.mu + self.mu**2 / self.size)

    def mode(self) -> np.ndarray:
        return np.floor(np.maximum(self.mu * (1 - 1 / self.size), 0))

    def sample(self, m: int = 1, random_state: Any = None) -> np.ndarray:
        rng = np.random.default_rng(random_state)
        return _poisson_draws(rng.gamma(self.size, self.mu / self.size, (m, len(self))), rng)

    def _cdf(self, k: np.ndarray) -> np.ndarray:
        return special.betainc(self.size, k + 1, self.size / (self.size + self.mu))

    def _logpmf(self, k: np.ndarray) -> np.ndarray:
        mu, size = self.mu, self.size
        log_ways = -special.betaln(size, k + 1) - np.log(size + k)
        return log_ways - size * np.log1p(mu / size) + special.xlogy(k, mu / (size + mu))

    def shortfall(self, y: ArrayLike) -> np.ndarray:
        y = np.asarray(y, float)
        size_biased = NegativeBinomial(self.mu * (1 + 1 / self.size), self.size + 1)
        return y * self.cdf(y) - self.mu * size_biased.cdf(y - 1)

    def _half_mean_gap(self) -> np.ndarray:
        # With u = tan(t / 2), E|Y - Y'| = (1 / pi) * integral of (1 - |phi(t)|^2) / u^2 du, phi being the
        # characteristic function. In log u the integrand decays both ways, so an even grid is very accurate.
        log_u, step = np.linspace(-36, 18, 136, retstep=True)
        u = np.exp(log_u)[:, None]

        def integrate(rows: slice) -> np.ndarray:
            ratio = self.mu[rows] / self.size[rows]
            log_power = -self.size[rows] * np.log1p(4 * ratio * (1 + ratio) * u**2 / (1 + u**2))
            return np.sum(-np.expm1(log_power) / u, axis=0) * step / (2 * np.pi)

        return map_rows(integrate, row_blocks(len(self), 2048))


class Rounded(_Counts):
    """A continuous distribution rounded to the nearest count, for counts of any shape.

    `mean`, `std` and `crps` are sums, exact for rows that span up to 160 counts and within 1% beyond.
    """

    _row_fields = ("continuous",)
    _most_nodes = 160

    def __init__(self, continuous: Distribution) -> None:
        self.continuous = continuous

    def mean(self) -> np.ndarray:
        return self.expect(lambda k, rows: k)

    def std(self) -> np.ndarray:
        mean = self.mean()
        return np.sqrt(self.expect(lambda k, rows: (k - mean[rows]) ** 2))

    def mode(self) -> np.ndarray:
        candidates = self.inverse_cdf(np.linspace(0.01, 0.99, 50)[:, None])
        return candidates[self.logpdf(candidates).argmax(axis=0), np.arange(len(self))]

    def inverse_cdf(self, p: np.ndarray) -> np.ndarray:
        return np.maximum(np.ceil(self.continuous.inverse_cdf(p) - 0.5), 0) + 0.0  # + 0.0 turns -0 into 0

    def _cdf(self, k: np.ndarray) -> np.ndarray:
        return self.continuous.cdf(k + 0.5)

    def _logpmf(self, k: np.ndarray) -> np.ndarray:
        mass = self._cdf(k) - self.cdf(k - 1)
        # Far in a tail the difference has no digits left, and the density is the better estimate.
        return np.where(mass > 1e-12, np.log(np.maximum(mass, 1e-12)), self.continuous.logpdf(k))
