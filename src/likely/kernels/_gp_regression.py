"""The posterior of Gaussian process regression, exact or through inducing points."""

from collections.abc import Iterable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import optimize, special

from likely.compute import Rows, map_reduce, map_rows, weighted_quantile
from likely.distributions import StudentT
from likely.kernels._dense import kernel_matrix
from likely.kernels._evidence import Factored, Hyperparameters, log_evidence
from likely.kernels._inducing import Basis, choose_basis
from likely.kernels._posterior import CHUNK_ROWS, ExactPosterior, InducingPosterior, Posterior

Chunk = tuple[np.ndarray, np.ndarray, np.ndarray]  # X, y and counts

_LEFT_OUT_ROWS = 4000
_LEAST_DF, _LEAST_REACH = 2.5, 0.1
_CLEAR_GAIN = 4.0  # in nats


class Fit(NamedTuple):
    posterior: Posterior
    noise_var: float
    log_evidence: float
    left_out_mean: np.ndarray  # of the latent function, at the first rows
    left_out_variance: np.ndarray
    total: float  # of the counts


def exact_fit(model: Hyperparameters, X: np.ndarray, y: np.ndarray, count: np.ndarray) -> Fit:
    """Rasmussen and Williams (2006), algorithm 2.1, with the leave-one-out formula of section 5.4.2."""
    noise = model.noise_var / count
    fit = Factored.of(kernel_matrix(model.kernel, X), noise, y)
    posterior = ExactPosterior(model.kernel, X, fit.alpha[:, None], noise[None])
    posterior.factors = [fit.R]
    variance = 1 / fit.precision()
    evidence = log_evidence(fit, y, count, model.noise_var)
    return Fit(
        posterior,
        model.noise_var,
        evidence,
        y - fit.alpha * variance,
        np.maximum(variance - noise, 0),
        count.sum(),
    )


class Sums(NamedTuple):
    """Sums over rows, weighted by their counts, for features v."""

    total: float
    prior_variance: float
    yy: float
    vy: np.ndarray  # (m,)
    vv: np.ndarray  # (m, m)


def chunk_sums(basis: Basis, whitened: bool, chunk: Chunk) -> Sums:
    """The only pass over all rows. Unless `whitened`, v is the plain covariance with the points."""
    return map_reduce(partial(_block_sums, basis, whitened), Rows(*chunk, size=2 * CHUNK_ROWS))


def _block_sums(basis: Basis, whitened: bool, block: Chunk) -> Sums:
    X, y, count = block
    V = basis.features(X)[0] if whitened else basis.kernel(X, basis.points)
    vy = (count * y) @ V
    V *= np.sqrt(count)[:, None]
    return Sums(count.sum(), count @ basis.kernel.diagonal(X), count @ y**2, vy, V.T @ V)


def inducing_fit(model: Hyperparameters, chunks: Iterable[Chunk], sample: Chunk, n_points: int) -> Fit:
    """Bayesian linear regression on the inducing features, in one pass over `chunks`.

        y = v(x)'w + e,    w ~ N(0, (s² / lam) I),    e ~ N(0, s² / count)

    This is the deterministic training conditional (Quiñonero-Candela and Rasmussen, 2005, section 5).
    Where the hyperparameters are ours to choose, s² and lam are set again by the evidence of all rows,
    and leave-one-out on `sample`, a shuffled part of them, splits s² into noise and missed variance.
    Cost: O(n m²) time and O(m²) memory.
    """
    basis = choose_basis(model.kernel, sample[0], n_points, negligible=1e-4 * model.noise_var)
    sums = _whitened_sums(basis, chunks, model.noise_var)
    spectrum, rotation = np.linalg.eigh(sums.vv)
    spectrum, along = np.maximum(spectrum, 0), sums.vy @ rotation
    adapt = model.fit_kernel and model.fit_noise
    missed = max(sums.prior_variance - spectrum.sum(), 0) / sums.total
    lams = (model.noise_var + missed) * np.logspace(-2, 2, 81) if adapt else np.array([model.noise_var])
    squares = np.maximum(sums.yy - (along**2 / (spectrum + lams[:, None])).sum(axis=1), 1e-12 * sums.total)
    s2 = squares / sums.total if adapt else lams
    log_det = sums.total * np.log(2 * np.pi * s2) + np.log1p(spectrum / lams[:, None]).sum(axis=1)
    evidence = -(log_det + squares / s2) / 2
    best = evidence.argmax()
    projection, variance = basis.R.T @ rotation, s2[best] / (spectrum + lams[best])
    coef = projection @ (along / (spectrum + lams[best]))
    posterior = InducingPosterior(
        model.kernel, basis.points, coef[:, None], projection[None], variance[None], missed_share=1.0
    )
    _, y, count = left_out = tuple(array[:_LEFT_OUT_ROWS] for array in sample)
    mean, own, missed = map_rows(partial(_leave_out, posterior, s2[best]), Rows(*left_out, size=256))
    noise_var = model.noise_var
    if adapt:
        noise_var, posterior.missed_share = _split_noise(y - mean, own, missed, count, s2[best])
    return Fit(
        posterior, noise_var, float(evidence[best]), mean, own + posterior.missed_share * missed, sums.total
    )


def _whitened_sums(basis: Basis, chunks: Iterable[Chunk], noise_var: float) -> Sums:
    # Whitening the sums rather than each row is twice as fast, but squares the condition number.
    variance = basis.R[0, 0] ** -2
    rounding = np.finfo(float).eps * variance**2 * np.sum(basis.R**2)
    if rounding > 1e-7 * noise_var:
        return map_reduce(partial(chunk_sums, basis, True), chunks)
    sums = map_reduce(partial(chunk_sums, basis, False), chunks)
    return sums._replace(vy=basis.R @ sums.vy, vv=basis.R @ sums.vv @ basis.R.T)


def _leave_out(posterior: InducingPosterior, s2: float, chunk: Chunk) -> tuple[np.ndarray, ...]:
    """The mean and variance of v'w at each row were it left out, and the variance that its features miss."""
    X, y, count = chunk
    K = posterior.kernel(X, posterior.points)
    squares = (K @ posterior.projection[0]) ** 2
    variance = squares @ posterior.variance[0]
    kept = np.maximum(1 - variance * count / s2, 1e-12)  # one less the row's leverage
    missed = np.maximum(posterior.kernel.diagonal(X) - squares.sum(axis=1), 0)
    return y - (y - K @ posterior.coef[:, 0]) / kept, variance / kept, missed


def _split_noise(
    residual: np.ndarray, own: np.ndarray, missed: np.ndarray, count: np.ndarray, s2: float
) -> tuple[float, float]:
    """The noise variance and share of `missed` under which the left-out residuals are likeliest."""

    def loss(logs: np.ndarray) -> float:
        variance = own + s2 * np.exp(logs[0]) + np.exp(logs[1]) * missed
        # The prior on the share keeps intervals wide far from the data where the rows say little of it.
        return (count @ (np.log(variance) + residual**2 / variance) / 2 + 10 * logs[1] ** 2) / count.sum()

    logs = optimize.minimize(loss, np.array([-0.5, 0.0]), bounds=[(-7, 2), (-4, 2)]).x
    return float(s2 * np.exp(logs[0])), float(np.exp(logs[1]))


def residual_shape(fit: Fit, y: np.ndarray, count: np.ndarray, df: float) -> tuple[float, float]:
    """The scale and degrees of freedom of the standardised leave-one-out residuals.

    They are 1 and `df`, as the model has it, unless another Student-t is clearly likelier. Those tried
    all have the 90% interval of the residuals themselves.
    """
    n = len(fit.left_out_mean)
    z, count = (y[:n] - fit.left_out_mean) / np.sqrt(fit.left_out_variance + fit.noise_var), count[:n]
    reach = max(float(weighted_quantile(np.abs(z), 0.9, count)), _LEAST_REACH)
    tails = 1 / np.linspace(1 / df, 1 / _LEAST_DF, 16)
    shapes = [(1.0, df), *zip((reach / special.stdtrit(tails, 0.95)).tolist(), tails.tolist(), strict=True)]
    gains = np.array([count @ StudentT(nu, 0.0, scale).logpdf(z) for scale, nu in shapes])
    gains *= count.sum() / (count @ count)  # uneven weights leave fewer rows' worth of evidence
    gains[0] += _CLEAR_GAIN
    return shapes[gains.argmax()]
