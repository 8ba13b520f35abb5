"""Expectation propagation for Gaussian process classification, exact or through inducing points.

Each function f has a probit likelihood, p(sign | f) = Φ(sign f), which a Gaussian site
exp(nu f − tau f² / 2) stands in for. All sites move at once. Given its sites the model is a
regression with noise 1 / tau, whose evidence has the same gradient.
Source: Rasmussen and Williams (2006), sections 3.6 and 5.5.2.
"""

from functools import partial
from typing import NamedTuple, Self

import numpy as np
from scipy import special

from likely.compute import Rows, checkpoint, map_reduce, parallel_map
from likely.kernels._covariance import Kernel
from likely.kernels._dense import inverse_factor, kernel_matrix, whiten
from likely.kernels._evidence import Evidence, Factored, Hyperparameters, assemble, kernel_derivatives
from likely.kernels._inducing import Basis
from likely.kernels._posterior import CHUNK_ROWS, ExactPosterior, InducingPosterior, Posterior

_LEAST_PRECISION = 1e-6
_MOST_SWEEPS = 60
# On the mean squared gap between the marginals and their tilted versions, in standard deviations.
_TOLERANCE = 1e-4

# Of one function: the inverse factor of their precision, and their mean.
Weights = tuple[np.ndarray, np.ndarray]


class Sweep(NamedTuple):
    """What matching moments says of each row of one function."""

    sites: np.ndarray  # (2, n): tau and nu, moved towards a match
    left_out: np.ndarray  # Φ of this is p(sign = +1) were the row left out
    gap: float  # the summed squared mismatch before the move
    log_scale: float  # the sites' part of the log evidence


class Fit(NamedTuple):
    posterior: Posterior
    left_out: np.ndarray  # (n, c)
    converged: bool


def blank_sites(signs: np.ndarray) -> np.ndarray:
    """Sites that say nothing, (c, 2, n), for signs of shape (n, c)."""
    sites = np.zeros((signs.shape[1], 2, len(signs)))
    sites[:, 0] = _LEAST_PRECISION
    return sites


def match_moments(
    mean: np.ndarray,
    variance: np.ndarray,
    sites: np.ndarray,
    sign: np.ndarray,
    count: np.ndarray,
    missed: np.ndarray | float,
    damping: float,
) -> Sweep:
    """Update sites from the marginals. A row's site is that of `count` copies, of which one is left out."""
    tau, nu = sites / np.maximum(count, 1)
    kept = np.maximum(1 - variance * tau, 1e-12)
    m, v = (mean - variance * nu) / kept, variance / kept
    spread = np.sqrt(1 + v + missed)
    z = sign * m / spread
    ratio = np.sqrt(2 / np.pi) / special.erfcx(-z / np.sqrt(2))  # φ(z) / Φ(z)
    slope, bend = sign * ratio / spread, ratio * (z + ratio) / spread**2
    new_tau = np.maximum(count * bend / (1 - v * bend), _LEAST_PRECISION)
    change = np.array([new_tau, count * slope + new_tau * (m + v * slope)]) - sites
    gap = variance @ (change[1] - mean * change[0]) ** 2 + np.sum((variance * change[0]) ** 2) / 2
    tau, nu = sites / count
    log_site = ((2 * m * nu + v * nu**2 - tau * m**2) / (1 + v * tau) - np.log1p(v * tau)) / 2
    return Sweep(sites + damping * change, m / spread, gap, count @ (special.log_ndtr(z) - log_site))


def _next_damping(damping: float, gap: float, last_gap: float) -> float:
    """Sites that move together can overshoot together; a gap that fails to fall is the sign of it."""
    return damping if gap < 0.9 * last_gap else max(0.7 * damping, 0.2)


class Settled(NamedTuple):
    fit: Factored
    noise: np.ndarray
    sweep: Sweep
    log_evidence: float

    @classmethod
    def of(cls, K: np.ndarray, sites: np.ndarray, sign: np.ndarray, count: np.ndarray) -> Self:
        """Sweep over one function's sites until they settle. Cost: 2 n³ / 3 a sweep."""
        damping, last_gap = 0.9, np.inf
        for _ in range(_MOST_SWEEPS):
            checkpoint()
            (tau, nu), noise = sites, 1 / sites[0]
            fit = Factored.of(K, noise, nu * noise)
            mean, variance = K @ fit.alpha, np.maximum(noise * (1 - noise * fit.precision()), 0)
            sweep = match_moments(mean, variance, sites, sign, count, 0.0, damping)
            if sweep.gap < _TOLERANCE * len(sign):
                break
            sites, damping, last_gap = sweep.sites, _next_damping(damping, sweep.gap, last_gap), sweep.gap
        gaussian_part = np.log(fit.R.diagonal() / np.sqrt(tau)).sum() + nu @ mean / 2
        return cls(fit, noise, sweep, float(gaussian_part + sweep.log_scale))


def _settle_all(
    kernel: Kernel, X: np.ndarray, signs: np.ndarray, count: np.ndarray, sites: np.ndarray
) -> list[Settled]:
    K = kernel_matrix(kernel, X)
    settled = parallel_map(lambda k: Settled.of(K.copy(), sites[k], signs[:, k], count), range(len(sites)))
    sites[:] = [one.sweep.sites for one in settled]
    return settled


def classification_evidence(
    model: Hyperparameters, X: np.ndarray, signs: np.ndarray, count: np.ndarray, sites: np.ndarray
) -> Evidence:
    """The evidence of one block of rows. It starts from `sites`, and leaves the settled ones there."""
    settled = _settle_all(model.kernel, X, signs, count, sites)
    fits = [one.fit for one in settled]
    value = sum(one.log_evidence for one in settled)
    return assemble(value, fits, *kernel_derivatives(model.kernel, X, fits))


def exact_fit(kernel: Kernel, X: np.ndarray, signs: np.ndarray, count: np.ndarray, sites: np.ndarray) -> Fit:
    settled = _settle_all(kernel, X, signs, count, sites)
    coef = np.column_stack([one.fit.alpha for one in settled])
    posterior = ExactPosterior(kernel, X, coef, np.array([one.noise for one in settled]))
    posterior.factors = [one.fit.R for one in settled]
    converged = all(one.sweep.gap < _TOLERANCE * len(X) for one in settled)
    return Fit(posterior, np.column_stack([one.sweep.left_out for one in settled]), converged)


def inducing_fit(basis: Basis, X: np.ndarray, signs: np.ndarray, count: np.ndarray, sites: np.ndarray) -> Fit:
    """f = v(x)'w, and the variance that the features miss joins the probit's noise. O(c n m²) a sweep."""
    chunks = Rows(X, signs, count, sites.T, size=CHUNK_ROWS)
    weights: list[Weights] = []
    damping, last_gap = 0.9, np.inf
    for _ in range(_MOST_SWEEPS):
        vv, vnu, gap, updates = map_reduce(partial(_sweep_chunk, basis, weights, damping), chunks)
        for rows, (moved, _) in zip(chunks.blocks, updates, strict=True):
            sites[:, :, rows] = moved
        roots = parallel_map(lambda precision: inverse_factor(precision, 1.0), vv)
        weights = [(R, (R @ b) @ R) for R, b in zip(roots, vnu, strict=True)]
        if converged := gap < _TOLERANCE * signs.size:
            break
        damping, last_gap = _next_damping(damping, gap, last_gap), gap
    spectra, rotations = np.linalg.eigh(vv)
    coef = basis.R.T @ np.column_stack([mean for _, mean in weights])
    variance = 1 / (1 + np.maximum(spectra, 0))
    posterior = InducingPosterior(basis.kernel, basis.points, coef, basis.R.T @ rotations, variance, 1.0)
    return Fit(posterior, np.vstack([left_out for _, left_out in updates]), bool(converged))


def _sweep_chunk(
    basis: Basis,
    weights: list[Weights],
    damping: float,
    chunk: tuple[np.ndarray, ...],
) -> tuple[np.ndarray, np.ndarray, float, list[tuple[np.ndarray, np.ndarray]]]:
    """Move a chunk's sites, given each function's weights once there are any, and sum what they say."""
    X, signs, count, sites = chunk
    V, missed = basis.features(X)
    sites, gap, left_out = sites.T.copy(), 0.0 if weights else np.inf, np.zeros(signs.shape)
    for k, (R, mean) in enumerate(weights):
        root = whiten(V, R)
        sweep = match_moments(V @ mean, np.vecdot(root, root), sites[k], signs[:, k], count, missed, damping)
        sites[k], left_out[:, k], gap = sweep.sites, sweep.left_out, gap + sweep.gap
    scaled = (V * np.sqrt(tau)[:, None] for tau in sites[:, 0])
    return np.array([S.T @ S for S in scaled]), sites[:, 1] @ V, gap, [(sites, left_out)]
