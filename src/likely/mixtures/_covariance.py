"""The forms that components' covariances can take: their estimates, and what each costs in evidence.

A component's covariance is drawn from an inverse Wishart (for diagonal forms, one for each column)
whose mean is the components' typical covariance and which counts for `strength` rows. Infinite
strength ties them. Means are drawn from a Gaussian ten times as wide as the whole table or, at a
price, from a narrower one, since among many columns clusters differ little in most.

The Occam factor is log prior - log posterior at the estimate, so that by Bayes' rule the log evidence
is the log likelihood plus that factor (Murphy 2012, sections 4.6 and 11.5). The typical covariance
is itself fitted, and pays half the log of the rows that inform it for each of its parameters.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

_LOG_2PI = float(np.log(2 * np.pi))
_MEAN_VARIANCE = 100.0  # of the prior, in variances of the table
_PRICE_OF_NARROW = 5.0  # in log evidence, for each component after the first


class Shape(NamedTuple):
    form: str
    strength: float = np.inf

    @property
    def correlated(self) -> bool:
        return self.form in ("full", "tied")


SHAPES = (
    Shape("spherical"),
    *(Shape("diagonal", strength) for strength in (np.inf, 16.0, 1.0, 0.01)),
    Shape("tied"),
    *(Shape("full", strength) for strength in (64.0, 8.0, 1.0, 0.1, 0.003)),
)


class Spread(NamedTuple):
    """Each component's share of the rows, summarised."""

    counts: np.ndarray  # (K,)
    means: np.ndarray  # (K, d)
    scatter: np.ndarray  # (K, d, d), or its diagonals, (K, d)

    @property
    def squares(self) -> np.ndarray:
        return self.scatter if self.scatter.ndim == 2 else np.einsum("kii->ki", self.scatter)

    @property
    def dof(self) -> np.ndarray:
        return np.maximum(self.counts - 1, 1e-3)


class Covariances(NamedTuple):
    values: np.ndarray  # (K, d, d), or (K, d) for diagonal forms
    precision: np.ndarray  # the same shape
    logdet: np.ndarray  # (K,)

    @classmethod
    def of(cls, values: np.ndarray) -> "Covariances":
        if values.ndim == 2:
            return cls(values, 1 / values, np.log(values).sum(axis=1))
        return cls(values, np.linalg.inv(values), np.linalg.slogdet(values)[1])

    def log_likelihood(self, spread: Spread) -> float:
        """Of the summarised rows, each under its own component."""
        scatter = spread.squares if self.values.ndim == 2 else spread.scatter
        normaliser = self.logdet + spread.means.shape[1] * _LOG_2PI
        return -0.5 * float(spread.counts @ normaliser + np.vdot(self.precision, scatter))


def estimate(spread: Spread, shape: Shape, floor: np.ndarray) -> tuple[Covariances, float]:
    """Posterior mean covariances, none below diag(`floor`), and the Occam factor of them and the means."""
    covariances, occam = (_correlated if shape.correlated else _independent)(spread, shape, floor)
    d = len(floor)
    n_shared = d * (d + 1) / 2 if shape.correlated else 1 if shape.form == "spherical" else d
    n_informing = np.sum(1 / (1 / spread.dof + 1 / (shape.strength + 2)))
    overall_mean = d * np.log(spread.counts.sum())
    shared = n_shared * np.log1p(n_informing) + overall_mean
    return covariances, occam - float(shared) / 2


def _typical_variances(spread: Spread, floor: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each component's variances, and their geometric mean, which a few wide components do not sway."""
    dof, squares = spread.dof, spread.squares
    own = np.maximum((squares + squares.sum(axis=0) / dof.sum()) / (dof[:, None] + 1), floor)
    return own, np.exp(dof @ np.log(own) / dof.sum())


def _independent(spread: Spread, shape: Shape, floor: np.ndarray) -> tuple[Covariances, float]:
    counts = spread.counts
    dof, squares, strength = spread.dof, spread.squares, shape.strength
    if np.isinf(strength):
        pooled = squares.sum(axis=0) / dof.sum()
        pooled = np.maximum(pooled.mean() if shape.form == "spherical" else pooled, floor)
        covariances, occam = Covariances.of(np.tile(pooled, (len(counts), 1))), 0.0
    else:
        prior = strength * _typical_variances(spread, floor)[1]
        covariances = Covariances.of(np.maximum((squares + prior) / (dof[:, None] + strength), floor))
        fit = np.log(prior).sum(), covariances.logdet, covariances.precision @ prior
        occam = _wishart_occam(*fit, dof, strength, size=1, n_blocks=len(floor))
    return covariances, occam - _cost_of_independent_means(spread, covariances)


def _cost_of_independent_means(spread: Spread, covariances: Covariances) -> float:
    """Minus the Occam factor of the means, of which K - 1 are free."""
    (K, d), counts, squares = spread.means.shape, spread.counts, spread.means**2
    if K == 1:
        return 0.0

    def cost(variance: float) -> float:
        marginal = variance * counts[:, None] + covariances.values
        volume = np.log(marginal).sum() - covariances.logdet.sum()
        return float(volume * (K - 1) / K + counts @ (squares / marginal).sum(axis=1)) / 2

    between = (counts @ squares.sum(axis=1) * K / (K - 1) - covariances.values.sum()) / (d * counts.sum())
    return min(cost(_MEAN_VARIANCE), cost(max(between, 1e-3)) + _PRICE_OF_NARROW * (K - 1))


def _correlated(spread: Spread, shape: Shape, floor: np.ndarray) -> tuple[Covariances, float]:
    scatter, dof, strength, (K, d) = spread.scatter, spread.dof, shape.strength, spread.means.shape
    if np.isinf(strength):
        pooled = Covariances.of(_floored(_ridged(scatter.sum(axis=0) / dof.sum(), dof.sum())[None], floor))
        covariances, occam = Covariances(*(field.repeat(K, axis=0) for field in pooled)), 0.0
    else:
        own, typical = _typical_variances(spread, floor)
        stretch = np.sqrt(typical / own)
        aligned = np.einsum("kij,ki,kj->ij", scatter, stretch, stretch) / dof.sum()
        prior = strength * (_ridged(aligned, dof.sum()) + np.diag(floor))
        covariances = Covariances.of(_floored((scatter + prior) / (dof + strength)[:, None, None], floor))
        trace = covariances.precision.reshape(K, -1) @ prior.ravel()
        fit = np.linalg.slogdet(prior)[1], covariances.logdet, trace
        occam = _wishart_occam(*fit, dof, strength, size=d, n_blocks=1)
    return covariances, occam - _cost_of_correlated_means(spread, covariances)


def _cost_of_correlated_means(spread: Spread, covariances: Covariances) -> float:
    """The narrow prior is the table's own covariance. Under the wide one, the rows alone place a mean."""
    (K, d), (counts, means, scatter) = spread.means.shape, spread
    total = (scatter.sum(axis=0) + (means.T * counts) @ means) / counts.sum()
    marginal = np.maximum(counts, 1)[:, None, None] * total + covariances.values
    volume = np.linalg.slogdet(marginal)[1].sum() - covariances.logdet.sum()
    distance = counts @ np.einsum("ki,ki->k", means, np.linalg.solve(marginal, means[:, :, None])[:, :, 0])
    wide = (K - 1) * (volume / K + d * np.log(_MEAN_VARIANCE)) + distance / _MEAN_VARIANCE
    narrow = (K - 1) * (volume / K + 2 * _PRICE_OF_NARROW) + distance
    return float(min(wide, narrow)) / 2


def _ridged(covariance: np.ndarray, dof: float) -> np.ndarray:
    """Off singularity: by much where rows are few for the columns, and by next to nothing otherwise."""
    share = min(1.0, 0.1 * (len(covariance) / dof) ** 2) + 1e-8
    return covariance + np.diag(share * covariance.diagonal())


def _floored(covariances: np.ndarray, floor: np.ndarray) -> np.ndarray:
    """The likeliest covariances that are at least diag(floor) in every direction."""
    try:
        np.linalg.cholesky(covariances - np.diag(floor))
    except np.linalg.LinAlgError:
        # Scaled by a far smaller floor, the eigenvalues near it would be lost to rounding.
        root = np.sqrt(np.maximum(floor, 1e-9 * np.einsum("kii->ki", covariances)))
        unit = root[:, :, None] * root[:, None, :]
        values, vectors = np.linalg.eigh(covariances / unit)
        return (vectors * np.maximum(values, 1)[:, None]) @ vectors.transpose(0, 2, 1) * unit
    return covariances


def _wishart_occam(
    prior_logdet: float,
    logdet: np.ndarray,
    trace: np.ndarray,
    dof: np.ndarray,
    strength: float,
    *,
    size: int,
    n_blocks: int,
) -> float:
    """log IW(S | prior) - log IW(S | posterior) summed over components, each S being its posterior's mean.

    Each S has `n_blocks` independent blocks of `size` columns. `trace` is tr(prior S^-1).
    """
    d, before = size * n_blocks, strength + size + 1
    after, seen, steps = before + dof, strength + dof, np.arange(size)
    gammas = gammaln((after[:, None] - steps) / 2).sum(axis=1) - gammaln((before - steps) / 2).sum()
    logs = before * (prior_logdet - logdet) - after * d * np.log(seen) + dof * d * np.log(2)
    return float(np.sum(n_blocks * gammas + (logs + d * seen - trace) / 2))
