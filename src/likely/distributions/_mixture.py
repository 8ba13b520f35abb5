"""Weighted averages of distributions."""

from collections.abc import Callable, Sequence
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from likely.distributions._base import Distribution, invert_by_bisection
from likely.distributions._continuous import Normal
from likely.errors import InputError


class MixtureDistribution(Distribution):
    """A mixture of `components`, all continuous or all counts, with `weights` (k,) or (n, k).

    `mode` is searched on a grid, and unless all components are normal, `crps` is integrated numerically to about
    four digits.
    """

    _row_fields = ("weights", "components")

    def __init__(self, components: Sequence[Distribution], weights: ArrayLike | None = None) -> None:
        self.components = list(components)
        if len({(len(part), part.discrete) for part in self.components}) != 1:
            raise InputError("A mixture needs components with the same rows, all continuous or all counts.")
        shape = len(self.components[0]), len(self.components)
        weights = np.broadcast_to(np.asarray(1.0 if weights is None else weights, float), shape)
        if not (np.all(weights >= 0) and np.all(weights.sum(axis=1) > 0)):
            raise InputError("A mixture's weights cannot be negative, NaN or all zero.")
        self.weights = weights / weights.sum(axis=1, keepdims=True)
        self.discrete = self.components[0].discrete

    def _average(self, of: Callable[[Distribution], np.ndarray]) -> np.ndarray:
        terms = (weight * np.where(weight > 0, of(part), 0) for weight, part in self._parts())
        return np.asarray(sum(terms))

    def _parts(self) -> list[tuple[np.ndarray, Distribution]]:
        return list(zip(self.weights.T, self.components, strict=True))

    def mean(self) -> np.ndarray:
        return self._average(lambda part: part.mean())

    def std(self) -> np.ndarray:
        mean = self.mean()
        return np.sqrt(self._average(lambda part: part.std() ** 2 + (part.mean() - mean) ** 2))

    def mode(self) -> np.ndarray:
        # Every peak lies between the components' own peaks.
        peaks = np.array([part.mode() for part in self.components])
        between = np.linspace(peaks.min(axis=0), peaks.max(axis=0), 65)
        candidates = np.concatenate([peaks, np.round(between) if self.discrete else between])
        return candidates[self.logpdf(candidates).argmax(axis=0), np.arange(len(self))]

    def cdf(self, y: ArrayLike) -> np.ndarray:
        return self._average(lambda part: part.cdf(y))

    def logpdf(self, y: ArrayLike) -> np.ndarray:
        with np.errstate(divide="ignore"):
            return special.logsumexp(
                [np.log(weight) + part.logpdf(y) for weight, part in self._parts()], axis=0
            )

    def inverse_cdf(self, p: np.ndarray) -> np.ndarray:
        own = np.array([part.inverse_cdf(p) for part in self.components])
        return invert_by_bisection(self, p, own.min(axis=0), own.max(axis=0))

    def shortfall(self, y: ArrayLike) -> np.ndarray:
        return self._average(lambda part: part.shortfall(y))

    def _half_mean_gap(self) -> np.ndarray:
        normals = [(weight, part) for weight, part in self._parts() if isinstance(part, Normal)]
        if len(normals) < len(self.components):
            return super()._half_mean_gap()
        gaps = (
            u * v * np.where(u * v > 0, Normal(a.loc - b.loc, np.hypot(a.scale, b.scale)).shortfall(0), 0)
            for (u, a), (v, b) in product(normals, repeat=2)
        )
        return np.asarray(sum(gaps))

    def nodes(self) -> tuple[np.ndarray, np.ndarray]:
        own = [part.nodes() for part in self.components]
        outcomes = np.concatenate([outcomes for outcomes, _ in own])
        mass = np.concatenate([mass * weight for (_, mass), weight in zip(own, self.weights.T, strict=True)])
        order = np.argsort(outcomes, axis=0, kind="stable")
        return np.take_along_axis(outcomes, order, axis=0), np.take_along_axis(mass, order, axis=0)

    def sample(self, m: int = 1, random_state: Any = None) -> np.ndarray:
        rng = np.random.default_rng(random_state)
        draws, pick, below = np.zeros((m, len(self))), rng.random((m, len(self))), np.zeros(len(self))
        for weight, part in self._parts():
            draws = np.where((pick >= below) & (weight > 0), part.sample(m, rng), draws)
            below += weight
        return draws
