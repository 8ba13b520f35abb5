"""Independent component analysis."""

from typing import Any, Self

import numpy as np
from scipy.special import gammaln
from sklearn.utils.validation import check_is_fitted

from likely.compute import Rows, map_reduce, map_rows, threads
from likely.errors import whole_number, whole_or_auto
from likely.factors._evidence import choose_components
from likely.factors._pca import LEAST_NOISE
from likely.factors._rotation import independent_rotation
from likely.factors._shell import FactorDensity, projected
from likely.factors._spectrum import Spectrum, signs_of, spectrum_of

_MOST_SOURCES = 100
_SHAPES = np.geomspace(0.4, 8, 200)


class ICA(FactorDensity):
    """Unmixes columns into independent, non-Gaussian sources: x = mean + A s.

    The rows are whitened by PCA, then rotated. As a density, each source is a generalised Gaussian of its
    own shape, and the directions that PCA dropped are Gaussian noise.

    Parameters
    ----------
    n_components : "auto" or int
        "auto" keeps the principal components that the evidence supports, and the rest too unless it is
        Gaussian; at most 100, and one for every ten rows.
    n_jobs : int, optional
        Threads; all usable cores by default.
    random_state : int
        Seeds the starting rotation.

    Attributes
    ----------
    n_components_, rank_ : int
    components_ : (k, d) the unmixing matrix; sources have unit variance, and the strongest comes first
    mixing_ : (d, k)
    mean_ : (d,)
    shapes_ : (k,) the exponent of each source's density: 1 is Laplace, 2 Gaussian, and more is flatter
    n_iter_, converged_
    selection_ : Curve or None

    Examples
    --------
    >>> sources = np.random.default_rng(0).laplace(size=(5000, 2))
    >>> found = ICA().fit_transform(sources @ [[2, 1], [1, 1]])
    >>> bool(np.corrcoef(found[:, 0], sources[:, 0])[0, 1] > 0.99)
    True
    """

    def __init__(
        self, n_components: Any = "auto", *, n_jobs: int | None = None, random_state: Any = 0
    ) -> None:
        self.n_components = n_components
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        """`X` is (n, d), dense and without gaps."""
        X = self._validated(X, fitting=True)
        (n, d), wanted = X.shape, whole_or_auto("n_components", self.n_components)
        with threads(self.n_jobs):
            spectrum = spectrum_of(X, wanted)
            k, self.selection_ = self._at_most(wanted or 1, len(spectrum.values)), None
            if wanted is None:
                k = self._choose(X, spectrum)
            axes, sd = spectrum.axes(k), np.sqrt(spectrum.values[:k] * (n - 1) / n)
            Z = projected(X, spectrum.mean, axes.T / sd, np.float32)
            rotation, self.n_iter_, self.converged_ = independent_rotation(
                Z, np.random.default_rng(self.random_state)
            )
            turn = rotation.astype(np.float32)
            mean_size = (
                map_reduce(lambda chunk: np.abs(turn @ chunk[0].T).sum(axis=1).astype(float), Rows(Z)) / n
            )
        self._warn_unless(self.converged_)
        mixing = (rotation * sd) @ axes
        order, signs = np.argsort(-(mixing**2).sum(axis=1)), signs_of(mixing)[:, None]
        self.mixing_, self.components_ = (signs * mixing)[order].T, (signs * rotation / sd)[order] @ axes
        self.shapes_ = np.interp(mean_size[order], _mean_size(_SHAPES), _SHAPES)
        self.n_components_, self.mean_ = k, spectrum.mean
        self.rank_ = len(spectrum.values) if spectrum.is_whole else None
        left = spectrum.column_variance.sum() - spectrum.values[:k].sum()
        self.noise_variance_ = max(left / (d - k), LEAST_NOISE * sd[-1] ** 2) if k < d else 0.0
        return self

    def _choose(self, X: np.ndarray, spectrum: Spectrum) -> int:
        rank, most = len(spectrum.values), min(_MOST_SOURCES, max(2, len(X) // 10))
        self.selection_ = choose_components(spectrum, most)
        k = self.selection_.chosen
        # Sources of equal strength look like noise to PCA, and a single direction always does.
        if k < rank <= most:
            whitening = spectrum.axes(rank)[k:].T / np.sqrt(spectrum.values[k:])
            if k == rank - 1 or not _is_gaussian(projected(X, spectrum.mean, whitening)):
                self.selection_.chosen = rank
        return self.selection_.chosen

    def transform(self, X: Any) -> np.ndarray:
        """The sources, (n, k)."""
        X = self._validated(X, fitting=False)
        with threads(self.n_jobs):
            return projected(X, self.mean_, self.components_.T)

    def inverse_transform(self, X: Any) -> np.ndarray:
        """The rows that these sources make."""
        return self._scores(X) @ self.mixing_.T + self.mean_

    def score_samples(self, X: Any) -> np.ndarray:
        """The log density of each row."""
        X = self._validated(X, fitting=False)
        (d, k), shapes, widths = self.mixing_.shape, self.shapes_, _width(self.shapes_)
        constant = (np.log(shapes / 2 / widths) - gammaln(1 / shapes)).sum()
        constant -= np.log(np.linalg.svd(self.mixing_, compute_uv=False)).sum()

        def log_density(chunk: tuple[np.ndarray, ...]) -> np.ndarray:
            centred = chunk[0] - self.mean_
            sources = centred @ self.components_.T
            found = constant - (np.abs(sources / widths) ** shapes).sum(axis=1)
            if k == d:
                return found
            left = ((centred - sources @ self.mixing_.T) ** 2).sum(axis=1)
            return (
                found - (left / self.noise_variance_ + (d - k) * np.log(2 * np.pi * self.noise_variance_)) / 2
            )

        with threads(self.n_jobs):
            return map_rows(log_density, Rows(X))

    def sample(self, n_samples: int = 1, random_state: Any = None) -> np.ndarray:
        """New rows drawn from the model, (n_samples, d)."""
        check_is_fitted(self)
        whole_number("n_samples", n_samples, 0)
        (d, k), rng = self.mixing_.shape, np.random.default_rng(random_state)
        sizes = rng.gamma(1 / self.shapes_, size=(n_samples, k)) ** (1 / self.shapes_) * _width(self.shapes_)
        noise = rng.normal(0, np.sqrt(self.noise_variance_), (n_samples, d))
        sources = sizes * rng.choice([-1, 1], sizes.shape)
        return self.mean_ + noise + (sources - noise @ self.components_.T) @ self.mixing_.T


def _is_gaussian(Z: np.ndarray) -> bool:
    """For white z, E |z|^2 z z' - (m + 2) I has the excess kurtoses of independent sources as its eigenvalues."""
    n, m = Z.shape
    excess = np.linalg.eigvalsh((Z.T * np.einsum("ij,ij->i", Z, Z)) @ Z / n) - (m + 2) * (n - 1) / (n + 1)
    return bool(np.abs(excess).max() < 3 * np.sqrt(2 * (m + 1) * (m + 8) / n))  # 1.5 times what chance gives


def _width(shape: np.ndarray) -> np.ndarray:
    """The a for which the density exp(-|s / a|^shape) has unit variance."""
    return np.exp((gammaln(1 / shape) - gammaln(3 / shape)) / 2)


def _mean_size(shape: np.ndarray) -> np.ndarray:
    """E |s| under that density."""
    return _width(shape) * np.exp(gammaln(2 / shape) - gammaln(1 / shape))
