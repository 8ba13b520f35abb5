"""Ridge regression for every penalty at once, from one eigendecomposition.

    y | b ~ N(c + Z b, noise_var / w),    b ~ N(0, noise_var / alpha),    p(c, noise_var) ∝ 1 / noise_var

With Z'WZ = V diag(lam) V' and u = V'Z'Wy, the evidence of n rows is, up to a constant,

    -sum(log(1 + lam / alpha)) / 2 - (n - 1) / 2 * log(Q),    Q = y'Wy - sum(u² / (lam + alpha))

and a new target is Student-t with n - 1 degrees of freedom. Cost: O(n d r), r = min(n, d).
Source: Murphy (2012), section 7.6.
"""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from likely.compute import map_reduce
from likely.linear._cost import MOST_AXES, MOST_SPARSE_AXES
from likely.linear._design import chunks_of, row_space, scale_rows
from likely.linear._fitting import Training
from likely.linear._likelihoods import cross_validated_loss
from likely.linear._noise import Noise
from likely.linear._products import gram
from likely.linear._results import Errors, Fit, errors_of
from likely.linear._scaling import NEAR
from likely.linear._spread import Spread, compact
from likely.selection import Curve

# Times the largest eigenvalue. Below the first, rounding in Z'Z would decide the fit.
_GRID = 10.0 ** np.arange(-12, 4.01, 0.125)


def has_spectrum(X: Any) -> bool:
    """Whether the eigendecomposition is cheaper than the iterative solver."""
    return X.shape[1] <= MOST_SPARSE_AXES if sparse.issparse(X) else min(X.shape) <= 1.5 * MOST_AXES


class Ridge:
    """The decomposition of one set of rows, which serves any number of targets."""

    def __init__(self, data: Training, products: Callable[[], np.ndarray], rough: bool) -> None:
        """`products` gives `centred_gram(data)`, which only tall rows need. `rough` is as in `row_space`."""
        self.data = data
        X, weight, scaling = data
        self.n = float(weight.sum())
        self._scores = self._turn = None
        if X.shape[0] < X.shape[1] and not sparse.issparse(X):
            self._scores, self.axes, self._turn = row_space(X, weight, scaling, rough)
            self.lam = weight @ self._scores**2
        else:
            lam, self.axes = np.linalg.eigh(products())
            self.lam = np.where(lam > 1e-14 * lam[-1], lam, 0.0)

    @cached_property
    def _saved_axes(self) -> np.ndarray:
        return compact(self.axes)

    def project(self, centred: np.ndarray) -> np.ndarray:
        """u, for a target whose weighted mean is 0."""
        if self._scores is not None:
            return (self.data.weight * centred) @ self._scores
        return (centred_products(self.data, centred) @ self.axes) * (self.lam > 0)

    def log_evidence(
        self, u: np.ndarray, scatter: float, alphas: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The log evidence and Q for each penalty; `scatter` is y'Wy."""
        explained = np.divide(u**2, self.lam, out=np.zeros(len(u)), where=self.lam > 0)
        # The rest is no surer than rounding leaves it, and is exactly 0 when every row can be fitted.
        rest = max(scatter - explained.sum(), 1e-15 * scatter) * (np.count_nonzero(self.lam) < self.n - 1)
        ratio = self.lam / alphas[:, None]
        Q = rest + (1 / (1 + ratio)) @ explained
        return -0.5 * (np.log1p(ratio).sum(axis=1) + (self.n - 1) * np.log(np.maximum(Q, 1e-300))), Q

    def coef(self, u: np.ndarray, alpha: float) -> np.ndarray:
        on_axes, factor = u / (self.lam + alpha), self.data.scaling.factor
        if self._scores is None:
            return self.axes @ on_axes * factor
        # From the rows themselves, which are finer than a float32 copy.
        return centred_products(self.data, self._scores @ (on_axes / self.lam)) * factor

    def grid(self) -> np.ndarray:
        return _GRID * (self.lam.max(initial=0) or 1.0)

    def fit(self, y: np.ndarray, alpha: float | None) -> Fit:
        weight, scaling = self.data.weight, self.data.scaling
        mean = y[0] + weight @ (y - y[0]) / self.n
        centred = y - mean
        u, scatter = self.project(centred), float(weight @ centred**2)
        alphas = self.grid() if alpha is None else np.array([alpha])
        evidence, Q = self.log_evidence(u, scatter, alphas)
        best = np.flatnonzero(evidence >= evidence.max() - 1e-3)[-1]  # on a plateau, the largest penalty
        chosen = float(alphas[best])
        coef, variances = self.coef(u, chosen), 1 / (self.lam + chosen)
        df, noise_var = 1 + float(self.lam @ variances), Q[best] / (self.n - 1)
        wide = self._scores is not None
        spread = Spread(
            scaling.mean,
            scaling.factor,
            self._saved_axes,
            variances,
            wide / chosen,
            1 / self.n,
            turn=self._turn,
        )
        rss = max(Q[best] - chosen * float(np.sum((u * variances) ** 2)), 0)
        return Fit(
            coef[None],
            np.array([mean - coef @ scaling.mean]),
            spread,
            chosen,
            df,
            cross_validated_loss(rss, self.n, df),
            log_evidence=float(evidence.max() + np.log(np.mean(np.exp(evidence - evidence.max())))),
            curve=Curve("alpha", alphas, evidence, "log evidence", chosen) if alpha is None else None,
            errors=None if wide else gaussian_errors(self.data, self.axes * np.sqrt(variances), noise_var),
            noise=Noise(max(self.n - df, (self.n - 1) / 2), noise_var, noise_var),
        )


def centred_gram(data: Training) -> np.ndarray:
    """Z'WZ for the scaled and centred columns, in one pass."""
    X, weight, scaling = data
    products = map_reduce(
        lambda chunk: gram(scale_rows(chunk[0], scaling.mean, scaling.factor, np.float64), chunk[1]),
        chunks_of(X, weight, n_outputs=X.shape[1] // 8),
    )
    if sparse.issparse(X):
        mean = scaling.mean * scaling.factor
        products -= weight.sum() * np.outer(mean, mean)
    return products


def centred_products(data: Training, centred: np.ndarray) -> np.ndarray:
    """Z'Wy, for a y whose weighted mean is 0."""
    X, weight, scaling = data
    weighted = weight * centred
    # Near the origin the columns need no centring, and nothing is copied.
    near = X.dtype == np.float64 and np.abs(scaling.mean * scaling.factor).max() < NEAR
    if near or sparse.issparse(X):
        return (weighted @ X - weighted.sum() * scaling.mean) * scaling.factor
    return (
        map_reduce(lambda chunk: chunk[1] @ (chunk[0] - scaling.mean), chunks_of(X, weighted))
        * scaling.factor
    )


def gaussian_errors(data: Training, root: np.ndarray, noise_var: float) -> Errors:
    """From `root` (d, r), whose square is the covariance of the scaled coefficients for unit noise."""
    whole = np.zeros((root.shape[1] + 1, len(root) + 1))
    whole[0, 0], whole[1:, 1:] = data.weight.sum() ** -0.5, root.T
    return errors_of(whole, 1, data.scaling, data.scaling.mean, penalised=False).scaled(noise_var)
