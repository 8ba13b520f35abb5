"""Maximum-likelihood factor analysis of complete data, by a search over the noise variances alone."""

import numpy as np
from scipy import linalg, optimize

from likely.compute import Rows, checkpoint, moments, require_memory
from likely.factors._latent import Fit, Latent
from likely.factors._spectrum import Scatter, refuse_overflow

# As a share of a column's variance. Left free, the likelihood often drives one to zero (a Heywood case).
LEAST_UNIQUENESS = 1e-4
_MOST_STEPS = 500


class CompleteRows:
    """Rows without gaps, read once, to be fitted with any number of factors.

    Given the noise variances psi, the best loadings follow from the leading eigenpairs (theta, u) of
    psi^-1/2 R psi^-1/2, where R is the correlation matrix (Jöreskog, 1967). Then, up to a constant,

        -2/n log-likelihood = sum_j (log psi_j + 1/psi_j) + sum_{theta > 1} (log theta - theta + 1)

    and L-BFGS minimises this in log psi. No step depends on the number of rows or on the columns' units.
    """

    def __init__(self, X: np.ndarray) -> None:
        (self.n_rows, d), self.is_wide = X.shape, len(X) < X.shape[1]
        require_memory(32 * min(X.shape) ** 2, f"Factor analysis of {d:,} columns", "Use fewer columns.")
        summary = moments(Rows(X)) if self.is_wide else Scatter.of(X).moments
        refuse_overflow(summary.variance)
        self.mean, self.varying = summary.mean, np.flatnonzero(summary.variance > 0)
        self.sd = np.sqrt(summary.variance[self.varying])
        # R itself, or for wide data the rows Z for which R = Z'Z.
        if self.is_wide:
            self.R = (X[:, self.varying] - self.mean[self.varying]) / (self.sd * np.sqrt(self.n_rows))
        else:
            self.R = summary.scatter[np.ix_(self.varying, self.varying)] / np.outer(
                self.n_rows * self.sd, self.sd
            )
        self.most = min(len(self.varying), self.n_rows - 1)
        self.log_psi = np.full(len(self.varying), np.log(0.5))

    def _leading(self, log_psi: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
        """The k largest theta, none below 1, and the loadings in units of the noise, (d, k)."""
        scale = np.exp(-log_psi / 2)
        scaled = self.R * scale
        product = scaled @ scaled.T if self.is_wide else scaled * scale[:, None]
        theta, vectors = linalg.eigh(product, subset_by_index=(len(product) - k, len(product) - 1))
        theta, vectors = theta[::-1].clip(1), vectors[:, ::-1]
        return theta, (scaled.T @ vectors / np.sqrt(theta) if self.is_wide else vectors) * np.sqrt(theta - 1)

    def _deviance(self, log_psi: np.ndarray, k: int) -> tuple[float, np.ndarray]:
        checkpoint()
        theta, V = self._leading(log_psi, k)
        inverse = np.exp(-log_psi)
        return (log_psi + inverse).sum() + (np.log(theta) - theta + 1).sum(), 1 - inverse + (V**2).sum(axis=1)

    def fit(self, k: int) -> Fit:
        """Starts from the noise variances of the fit before."""
        # A variance that the last fit drove to its bound has no gradient left with which to come back.
        start, bounds = self.log_psi.clip(np.log(0.05)), optimize.Bounds(np.log(LEAST_UNIQUENESS), 0)
        options = {"maxiter": _MOST_STEPS, "gtol": 1e-5, "ftol": 1e-10}
        found = optimize.minimize(
            self._deviance, start, (k,), "L-BFGS-B", True, bounds=bounds, options=options
        )
        self.log_psi, noise_sd = found.x, np.exp(found.x / 2) * self.sd
        W = np.zeros((len(self.mean), k))
        noise_var = np.full(len(self.mean), LEAST_UNIQUENESS * self.sd.min() ** 2)
        W[self.varying] = self._leading(found.x, k)[1] * noise_sd[:, None]
        noise_var[self.varying] = noise_sd**2
        log_likelihood = -self.n_rows / 2 * (found.fun + np.log(2 * np.pi * self.sd**2).sum())
        return Fit(
            Latent(self.mean, W, noise_var), log_likelihood, max(1, found.nit), found.nit < _MOST_STEPS
        )
