"""Factor analysis."""

from typing import Any, Self

import numpy as np

from likely.compute import threads
from likely.errors import InputError, whole_or_auto
from likely.factors._gapped import GappedRows
from likely.factors._latent import Latent, posterior
from likely.factors._path import MOST_FACTORS, choose_factors
from likely.factors._shell import GaussianFactors, projected
from likely.factors._spectrum import signs_of
from likely.factors._uniqueness import LEAST_UNIQUENESS, CompleteRows

_ROTATIONS = {"varimax": 1.0, "quartimax": 0.0}


class FactorAnalysis(GaussianFactors):
    """A few hidden factors, and a noise of its own for each column: x = mean + W z + noise.

    Unlike PCA's, the result does not depend on the columns' units. Gaps (NaN) are handled by EM.

    Parameters
    ----------
    n_components : "auto" or int
        "auto" takes the number, up to 40, with the highest evidence by Schwarz's approximation (BIC).
    rotation : {"varimax", "quartimax"}, optional
        Turn the factors so that each column loads on few of them. The density stays the same.
    n_jobs : int, optional
        Threads; all usable cores by default.

    Attributes
    ----------
    n_components_ : int
    components_ : (k, d) loadings, in the columns' units
    noise_variance_, mean_ : (d,)
    n_iter_, converged_
    selection_ : Curve or None

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> noise = rng.normal(size=(500, 9)) * np.linspace(0.2, 2, 9)
    >>> FactorAnalysis().fit(rng.normal(size=(500, 2)) @ rng.normal(size=(2, 9)) + noise).n_components_
    2
    """

    def __init__(
        self, n_components: Any = "auto", *, rotation: str | None = None, n_jobs: int | None = None
    ) -> None:
        self.n_components = n_components
        self.rotation = rotation
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None) -> Self:
        """`X` is (n, d), with NaN for gaps."""
        X, has_gaps = self._rows(X, fitting=True)
        if self.rotation not in (None, *_ROTATIONS):
            raise InputError(f"rotation must be 'varimax', 'quartimax' or None, not {self.rotation!r}.")
        (n, d), wanted = X.shape, whole_or_auto("n_components", self.n_components)
        # Beyond Ledermann's bound, the loadings have more freedom than the covariance itself.
        identifiable = int((2 * d + 1 - np.sqrt(8 * d + 1)) / 2)
        most = wanted or max(1, min(MOST_FACTORS, identifiable, n // 4))
        with threads(self.n_jobs):
            rows = GappedRows(X, most, LEAST_UNIQUENESS, isotropic=False) if has_gaps else CompleteRows(X)
            k = self._at_most(wanted or 1, rows.most)
            if wanted:
                fit, self.selection_ = rows.fit(k), None
            elif isinstance(rows, GappedRows):
                fit, self.selection_ = rows.choose()
            else:
                fit, self.selection_ = choose_factors(rows.fit, n, min(most, rows.most))
        self._keep_progress(fit)
        self.mean_, self.noise_variance_ = fit.model.mean, fit.model.noise_var
        self.components_ = _oriented(fit.model, self.rotation).T
        self.n_components_ = len(self.components_)
        return self

    def _latent(self) -> Latent:
        return Latent(self.mean_, self.components_.T, self.noise_variance_)

    def transform(self, X: Any) -> np.ndarray:
        """The expected factors of each row given its known cells, (n, k)."""
        X, has_gaps = self._rows(X, fitting=False)
        model = self._latent()
        if has_gaps:
            return self._by_chunks(lambda rows: posterior(model, rows).z.astype(X.dtype), X, has_gaps)
        with threads(self.n_jobs):
            return projected(X, model.mean, model.gain.T)

    def inverse_transform(self, X: Any) -> np.ndarray:
        """The expected rows, given these factors."""
        return self._scores(X) @ self.components_ + self.mean_


def _oriented(model: Latent, rotation: str | None) -> np.ndarray:
    """Loadings in a form free of units: the strongest factor first, and its largest loading positive."""
    _, W, noise_var = model
    W = W @ np.linalg.eigh(W.T @ (W / noise_var[:, None]))[1][:, ::-1]
    sd = np.sqrt((W**2).sum(axis=1) + noise_var)[:, None]
    if rotation is not None:
        W = W @ _orthomax(W / sd, _ROTATIONS[rotation])
        W = W[:, np.argsort(-((W / sd) ** 2).sum(axis=0))]
    return W * signs_of((W / sd).T)


def _orthomax(loadings: np.ndarray, gamma: float) -> np.ndarray:
    """The rotation that spreads the squared loadings most: within factors for gamma = 1, overall for 0."""
    rotation, reached = np.eye(loadings.shape[1]), 0.0
    for _ in range(1000):
        turned = loadings @ rotation
        U, s, Vt = np.linalg.svd(loadings.T @ (turned**3 - gamma * turned * (turned**2).mean(axis=0)))
        rotation = U @ Vt
        if s.sum() <= reached * (1 + 1e-10):
            break
        reached = s.sum()
    return rotation
