"""A mixture's parameters, and the M step: from sums of features to parameters and their Occam factor."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from likely.mixtures._covariance import Covariances, Shape, Spread, estimate
from likely.mixtures._encoding import Encoding

# Above 1, the prior on the weights does not expect empty components, so K counts groups that exist.
_WEIGHT_PRIOR = 4.0


class Components(NamedTuple):
    """On the scale of an `Encoding`. Categories are independent of the rest within a component."""

    weights: np.ndarray  # (K,)
    means: np.ndarray  # (K, d)
    covariances: np.ndarray  # (K, d, d), or (K, d) for diagonal forms
    level_proba: np.ndarray  # (K, L): sums to 1 over the levels of each category

    def take(self, which: np.ndarray) -> "Components":
        return Components(*(field[which] for field in self))


class Natural(NamedTuple):
    """log p(x, k) = coef[k] @ features(x), for a row with no blank measurement."""

    coef: np.ndarray  # (K, F)
    means: np.ndarray  # (K, d)
    precision: np.ndarray  # (K, d, d) with products among the features, else (K, d)

    def take(self, which: np.ndarray | slice) -> "Natural":
        return Natural(*(field[which] for field in self))


class Space(NamedTuple):
    """The features of a row: 1, x, the upper triangle of xx' (without `products`, x^2), and indicators."""

    encoding: Encoding
    products: bool

    @property
    def d(self) -> int:
        return len(self.encoding.numeric)

    @property
    def second(self) -> slice:
        d = self.d
        return slice(1 + d, 1 + d + (d * (d + 1) // 2 if self.products else d))

    @property
    def n_features(self) -> int:
        return self.second.stop + len(self.encoding.base_rates)

    def natural(self, components: Components, covariances: Covariances | None = None) -> Natural:
        weights, means, values, level_proba = components
        _, precision, logdet = covariances or Covariances.of(values)
        if self.products:
            precision = precision if precision.ndim == 3 else precision[:, None] * np.eye(self.d)
            precision = (
                precision + precision.mT
            ) / 2  # far from the origin, an inverse's rounding would show
            first, second = upper_triangle(self.d)
            slope = np.einsum("kij,kj->ki", precision, means)
            curve = precision[:, first, second] * np.where(first == second, -0.5, -1.0)
        else:
            slope, curve = precision * means, -0.5 * precision
        constant = np.log(weights) - (logdet + self.d * np.log(2 * np.pi) + (slope * means).sum(axis=1)) / 2
        coef = np.concatenate([constant[:, None], slope, curve, np.log(level_proba)], axis=1)
        return Natural(coef, means, precision)

    def spread(self, sums: np.ndarray) -> Spread:
        counts, d = np.maximum(sums[:, 0], 1e-30), self.d
        totals = sums[:, 1 : 1 + d]
        means = totals / counts[:, None]
        # Squares are raised by more than their rounding, so that what is left of them stays positive.
        if not self.products:
            return Spread(counts, means, sums[:, self.second] * (1 + 1e-12) - totals * means)
        first, second = upper_triangle(d)
        scatter = np.empty((len(sums), d, d))
        scatter[:, first, second] = scatter[:, second, first] = sums[:, self.second]
        np.einsum("kii->ki", scatter)[...] *= 1 + 1e-12
        return Spread(counts, means, scatter - totals[:, :, None] * means[:, None, :])


@cache
def upper_triangle(d: int) -> tuple[np.ndarray, ...]:
    return np.triu_indices(d)


class Estimate(NamedTuple):
    components: Components
    natural: Natural
    shape: Shape
    occam: float  # log evidence minus log likelihood


def maximise(space: Space, sums: np.ndarray, shapes: Sequence[Shape]) -> Estimate:
    """Parameters from each component's expected sums of features, (K, F), in the best of `shapes`."""
    spread = space.spread(sums)
    if not space.d:
        shapes = shapes[:1]
        tried = [(Covariances.of(spread.means), 0.0)]
    else:
        tried = [estimate(spread, shape, space.encoding.floor) for shape in shapes]
    best = 0
    if len(tried) > 1:
        scores = np.array([covariances.log_likelihood(spread) + occam for covariances, occam in tried])
        best = int(np.argmax(scores > scores.max() - 1e-6))  # of equals, the simplest
    covariances, occam = tried[best]
    weights, weight_occam = _weights(spread.counts)
    level_proba, level_occam = _levels(space.encoding, sums[:, space.second.stop :])
    components = Components(weights, spread.means, covariances.values, level_proba)
    natural = space.natural(components, covariances)
    return Estimate(components, natural, shapes[best], occam + weight_occam + level_occam)


def _weights(counts: np.ndarray) -> tuple[np.ndarray, float]:
    """The K! ways to number the components are left out, as the Poisson(1) prior on K would cancel them."""
    K, total = len(counts), counts.sum()
    weights = (counts + 0.1) / (total + 0.1 * K)
    marginal = gammaln(K * _WEIGHT_PRIOR) - gammaln(total + K * _WEIGHT_PRIOR)
    marginal += gammaln(counts + _WEIGHT_PRIOR).sum() - K * gammaln(_WEIGHT_PRIOR)
    return weights, float(marginal - counts @ np.log(weights))


def _levels(encoding: Encoding, counts: np.ndarray) -> tuple[np.ndarray, float]:
    """Under a Dirichlet prior that is centred on the base rates, with half a row for each level."""
    if not encoding.levels:
        return counts, 0.0
    n_levels = encoding.n_levels
    prior = encoding.base_rates * (n_levels / 2).repeat(n_levels)
    posterior = counts + prior
    totals = np.add.reduceat(posterior, encoding.level_starts, axis=1)
    proba = posterior / totals.repeat(n_levels, axis=1)
    marginal = np.sum(gammaln(posterior) - gammaln(prior)) - np.sum(gammaln(totals) - gammaln(n_levels / 2))
    return proba, float(marginal - np.vdot(counts, np.log(proba)))
