"""The model under PCA and factor analysis, for rows with or without gaps.

z ~ N(0, I),    x | z ~ N(mean + W z, diag(noise_var))
"""

from collections.abc import Iterable
from functools import partial
from typing import NamedTuple

import numpy as np

from likely.compute import Rows, distinct_patterns, map_reduce

_MOST_STEPS, _MOST_REACH = 500, 30
_SCRATCH_CELLS = 1 << 19


class Latent(NamedTuple):
    mean: np.ndarray  # (d,)
    W: np.ndarray  # (d, k)
    noise_var: np.ndarray  # (d,)

    @property
    def gain(self) -> np.ndarray:
        """(k, d), such that E[z | x] = gain (x - mean) for a row without gaps."""
        scaled = self.W.T / self.noise_var
        return np.linalg.solve(np.eye(len(scaled)) + scaled @ self.W, scaled)


class Posterior(NamedTuple):
    z: np.ndarray  # (n, k): E[z | the known cells]
    log_density: np.ndarray  # (n,): log p(the known cells)
    cov: np.ndarray  # (p, k, k): Cov[z | the known cells] for each pattern of gaps; the first has none
    pattern: np.ndarray  # (n,)


class Fit(NamedTuple):
    model: Latent
    log_likelihood: float
    n_iter: int
    converged: bool


def chunk_rows(n_columns: int, n_factors: int) -> int:
    """How many rows with gaps to take at once, since each needs a k x k matrix."""
    return max(32, _SCRATCH_CELLS // (n_columns + n_factors**2))


def posterior(model: Latent, X: np.ndarray) -> Posterior:
    """For dense rows with NaN in their gaps. Cost: O(n d k), and O(k^2 (k + gaps)) for each pattern of gaps."""
    noise_sd = np.sqrt(model.noise_var)
    V, residual = model.W / noise_sd[:, None], (X - model.mean) / noise_sd
    gaps = np.isnan(residual)
    residual[gaps] = 0
    gapped = np.flatnonzero(gaps.any(axis=1))
    first, which = distinct_patterns(gaps[gapped])
    pattern = np.zeros(len(X), np.intp)
    pattern[gapped] = which + 1
    precision = _precisions(V, gaps[gapped[first]])
    cov, log_det = np.linalg.inv(precision), np.linalg.slogdet(precision)[1]
    pull = residual @ V
    z = pull @ cov[0]
    z[gapped] = np.einsum("ijk,ik->ij", cov[pattern[gapped]], pull[gapped])
    # Form what is left itself: the difference of two squares cancels when the noise is small.
    residual -= z @ V.T
    residual[gaps] = 0
    distance = np.einsum("ij,ij->i", residual, residual) + np.einsum("ij,ij->i", z, z)
    log_density = -0.5 * (~gaps @ np.log(2 * np.pi * model.noise_var) + log_det[pattern] + distance)
    return Posterior(z, log_density, cov, pattern)


def _precisions(V: np.ndarray, gaps: np.ndarray) -> np.ndarray:
    """I + V' V over all columns, and then over the known columns of each pattern."""
    k = V.shape[1]
    sometimes = gaps.any(axis=0)
    always, others = V[~sometimes], V[sometimes]
    known = np.vstack([np.ones(len(others)), ~gaps[:, sometimes]])
    if len(known) > k:
        varying = (known @ _outer(others)).reshape(-1, k, k)
    else:
        varying = np.array([(others.T * row) @ others for row in known])
    return varying + (np.eye(k) + always.T @ always)


def _outer(rows: np.ndarray) -> np.ndarray:
    return (rows[:, :, None] * rows[:, None, :]).reshape(len(rows), rows.shape[1] ** 2)


class _Sums(NamedTuple):
    """Expected sums, with u = (z, 1) and r = x - mean."""

    log_likelihood: float
    uu: np.ndarray  # (k + 1, k + 1): over all rows
    uu_missed: np.ndarray  # (g, k + 1, k + 1): over the rows that lack each of the g columns with gaps
    ru: np.ndarray  # (d, k + 1)
    rr: np.ndarray  # (d,)


def _expect_chunk(model: Latent, with_gaps: np.ndarray, chunk: tuple[np.ndarray, ...]) -> _Sums:
    """A stream's chunk may be of any length."""
    return map_reduce(partial(_expect, model, with_gaps), Rows(chunk[0], size=chunk_rows(*model.W.shape)))


def _expect(model: Latent, with_gaps: np.ndarray, chunk: tuple[np.ndarray, ...]) -> _Sums:
    X, k = chunk[0], model.W.shape[1]
    z, log_density, cov, pattern = posterior(model, X)
    u, r, gaps = np.column_stack([z, np.ones(len(z))]), X - model.mean, np.isnan(X)
    r[gaps] = 0
    uu = u.T @ u
    sizes, lacks = np.bincount(pattern, minlength=len(cov)), gaps[:, with_gaps]
    uu[:k, :k] += np.tensordot(sizes, cov, 1)
    if len(with_gaps) <= k:
        missed = np.array([(rows := u[lacking]).T @ rows for lacking in lacks.T]).reshape(-1, k + 1, k + 1)
        n_lacking = np.zeros((len(cov), len(with_gaps)))
        n_lacking[pattern] = lacks * sizes[pattern, None]
        missed[:, :k, :k] += np.tensordot(n_lacking.T, cov, 1)
    else:
        gapped = np.flatnonzero(pattern)
        each = _outer(u[gapped])
        each.reshape(-1, k + 1, k + 1)[:, :k, :k] += cov[pattern[gapped]]
        missed = (lacks[gapped].T.astype(float) @ each).reshape(-1, k + 1, k + 1)
    return _Sums(log_density.sum(), uu, missed, r.T @ u, np.einsum("ij,ij->j", r, r))


def _maximise(
    model: Latent, with_gaps: np.ndarray, sums: _Sums, least_noise: np.ndarray, isotropic: bool
) -> Latent:
    d, k = model.W.shape
    uu = sums.uu - sums.uu_missed + 1e-9 * np.eye(k + 1)
    coef, n_known = np.linalg.solve(sums.uu, sums.ru.T).T, np.full(d, sums.uu[k, k])
    coef[with_gaps] = np.linalg.solve(uu, sums.ru[with_gaps, :, None])[..., 0]
    n_known[with_gaps] = uu[:, k, k]
    left = sums.rr - np.einsum("ij,ij->i", coef, sums.ru)
    noise_var = np.maximum(left.sum() / n_known.sum() if isotropic else left / n_known, least_noise)
    # Fitting the mean and covariance of z as well, then folding them into W, takes far fewer steps.
    z_mean = sums.uu[:k, k] / sums.uu[k, k]
    z_root = np.linalg.cholesky(sums.uu[:k, :k] / sums.uu[k, k] - np.outer(z_mean, z_mean))
    return Latent(model.mean + coef[:, k] + coef[:, :k] @ z_mean, coef[:, :k] @ z_root, noise_var)


def fit_with_gaps(
    chunks: Iterable[tuple[np.ndarray, ...]],
    with_gaps: np.ndarray,
    model: Latent,
    least_noise: np.ndarray,
    isotropic: bool,
    tol: float,
) -> Fit:
    """Maximise the likelihood of the known cells by parameter-expanded EM (Liu, Rubin and Wu, 1998).

    `with_gaps` lists the columns that have any. It starts from `model`, and stops once a step gains less
    than `tol` nats in all.
    """

    def step(model: Latent) -> tuple[float, Latent]:
        sums = map_reduce(partial(_expect_chunk, model, with_gaps), chunks)
        return sums.log_likelihood, _maximise(model, with_gaps, sums, least_noise, isotropic)

    before, first = step(model)
    for n_iter in range(2, _MOST_STEPS, 2):
        reached, second = step(first)
        if reached - before < tol:
            return Fit(first, reached, n_iter, True)
        model = _extrapolated(model, first, second, least_noise)
        before, first = step(model)
        if before < reached:
            model = second
            before, first = step(model)
    return Fit(model, before, _MOST_STEPS, False)


def _extrapolated(start: Latent, first: Latent, second: Latent, least_noise: np.ndarray) -> Latent:
    """Where two EM steps are heading, by SQUAREM (Varadhan and Roland, 2008)."""
    unit = np.sqrt(start.noise_var + (start.W**2).sum(axis=1))[:, None]
    a, b, c = (
        np.column_stack([np.column_stack([mean - start.mean, W]) / unit, np.log(noise_var)])
        for mean, W, noise_var in (start, first, second)
    )
    pace, bend = b - a, c - 2 * b + a
    reach = np.clip(np.linalg.norm(pace) / (np.linalg.norm(bend) + 1e-300), 1, _MOST_REACH)
    far = a + 2 * reach * pace + reach**2 * bend
    noise_var = np.maximum(np.exp(far[:, -1].clip(c[:, -1] - 3, c[:, -1] + 3)), least_noise)
    return Latent(start.mean + far[:, 0] * unit[:, 0], far[:, 1:-1] * unit, noise_var)
