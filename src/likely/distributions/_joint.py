"""Distributions over several targets at once."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from scipy import linalg, special

from likely.compute import stable_cholesky
from likely.distributions._base import Distribution
from likely.errors import InputError


class MultiTarget(Distribution):
    """Results gain a last axis of targets; `logpdf` and `sample` are joint, and subclasses define them."""

    _row_fields: ClassVar[tuple[str, ...]] = ("marginals",)

    def __init__(self, marginals: Sequence[Distribution], names: Sequence[Any] | None = None) -> None:
        self.marginals = list(marginals)
        self.names = list(range(len(self.marginals)) if names is None else names)
        self.discrete = self.marginals[0].discrete

    @abstractmethod
    def sample(self, m: int = 1, random_state: Any = None) -> np.ndarray:
        """Joint draws, (m, n, targets)."""

    def __len__(self) -> int:
        return len(self.marginals[0])

    def marginal(self, target: Any) -> Distribution:
        """One target's distribution, by name or position."""
        if target in self.names:
            return self.marginals[self.names.index(target)]
        if isinstance(target, Integral) and 0 <= int(target) < len(self.names):
            return self.marginals[int(target)]
        raise InputError(f"There is no target {target!r}. The targets are {', '.join(map(str, self.names))}.")

    def columns(self, y: Any) -> list[np.ndarray]:
        """Each target's values from (n, targets) input; a data frame's columns are matched by name."""
        if set(self.names) <= set(getattr(y, "columns", ())):
            return [np.asarray(y[name]) for name in self.names]
        y = np.asarray(y)
        if y.shape[-1:] != (len(self.names),):
            raise InputError(
                f"y has shape {y.shape}; it needs a column for each of {len(self.names)} targets."
            )
        return list(np.moveaxis(y, -1, 0))

    def _each(self, of: Callable[[Distribution], np.ndarray]) -> np.ndarray:
        return np.stack([of(marginal) for marginal in self.marginals], axis=-1)

    def _each_at(self, of: Callable[[Distribution, np.ndarray], np.ndarray], y: ArrayLike) -> np.ndarray:
        return np.stack([of(*pair) for pair in zip(self.marginals, self.columns(y), strict=True)], axis=-1)

    def mean(self) -> np.ndarray:
        return self._each(lambda marginal: marginal.mean())

    def std(self) -> np.ndarray:
        return self._each(lambda marginal: marginal.std())

    def mode(self) -> np.ndarray:
        return self._each(lambda marginal: marginal.mode())

    def inverse_cdf(self, p: np.ndarray) -> np.ndarray:
        return self._each(lambda marginal: marginal.inverse_cdf(p))

    def cdf(self, y: ArrayLike) -> np.ndarray:
        return self._each_at(lambda marginal, column: marginal.cdf(column), y)

    def crps(self, y: ArrayLike) -> np.ndarray:
        return self._each_at(lambda marginal, column: marginal.crps(column), y)

    def shortfall(self, y: ArrayLike) -> np.ndarray:
        return self._each_at(lambda marginal, column: marginal.shortfall(column), y)


class Joint(MultiTarget):
    """Continuous `marginals` tied by a Gaussian copula, whose `correlation` is (targets, targets).

    With normal marginals this is the multivariate normal. `mode` is each target's own.
    """

    def __init__(
        self,
        marginals: Sequence[Distribution],
        names: Sequence[Any] | None = None,
        correlation: ArrayLike | None = None,
    ) -> None:
        super().__init__(marginals, names)
        self.correlation = np.eye(len(self.names)) if correlation is None else np.asarray(correlation, float)

    def logpdf(self, y: ArrayLike) -> np.ndarray:
        L, _ = stable_cholesky(self.correlation)
        z = self._each_at(normal_scores, y)
        white = linalg.solve_triangular(L, z.T, lower=True).T
        log_copula = 0.5 * np.sum(z**2 - white**2, axis=-1) - np.log(np.diagonal(L)).sum()
        return log_copula + self._each_at(lambda marginal, column: marginal.logpdf(column), y).sum(axis=-1)

    def sample(self, m: int = 1, random_state: Any = None) -> np.ndarray:
        L, _ = stable_cholesky(self.correlation)
        p = special.ndtr(np.random.default_rng(random_state).standard_normal((m, len(self), len(L))) @ L.T)
        return np.stack(
            [marginal.inverse_cdf(p[..., j]) for j, marginal in enumerate(self.marginals)], axis=-1
        )


def normal_scores(dist: Distribution, y: ArrayLike) -> np.ndarray:
    """Where each y falls in its distribution, on the scale of a standard normal."""
    return special.ndtri(np.clip(dist.cdf(y), 1e-15, 1 - 1e-15))
