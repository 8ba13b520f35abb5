"""Principal component analysis."""

from collections.abc import Iterable
from typing import Any, Self

import numpy as np
from scipy import sparse

from likely.compute import Stream, threads
from likely.errors import InputError, whole_number
from likely.factors._evidence import choose_components
from likely.factors._gapped import GappedRows
from likely.factors._latent import Fit, Latent, posterior
from likely.factors._path import MOST_FACTORS
from likely.factors._pca_stream import Summary, dense_rows, sample_of, see
from likely.factors._shell import GaussianFactors, projected
from likely.factors._spectrum import Spectrum, signed, spectrum_of, spectrum_of_scatter

MOST_ITERATED = 100  # components that "auto" considers in a large sparse matrix
LEAST_NOISE = 1e-10  # as a share of the least variance kept, so that a density is always finite


class PCA(GaussianFactors):
    """Principal components, and the probability model behind them (Tipping and Bishop, 1999).

    Complete data get the exact answer from one pass over the rows. With gaps (NaN), EM maximises the
    likelihood of the known cells. Columns are centred but not scaled.

    Parameters
    ----------
    n_components : "auto", int, float or None
        "auto" keeps the number with the highest evidence; with more columns than rows, at most half as many
        as rows. A float between 0 and 1 keeps enough to explain that share of the variance, and None keeps
        all. None of them keeps more than the data's rank.
    whiten : bool
        Scale each score to unit variance.
    n_jobs : int, optional
        Threads; all usable cores by default.

    Attributes
    ----------
    n_components_ : int
    components_ : (k, d) orthonormal axes, each with its largest entry positive
    explained_variance_, explained_variance_ratio_, singular_values_ : (k,)
    mean_ : (d,)
    noise_variance_ : float
        The variance left in each other direction.
    rank_ : int or None
        The number of directions in which the data vary; None where not all were looked for.
    selection_ : Curve or None
        The log evidence of each number of components.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(200, 2)) @ rng.normal(size=(2, 8)) + rng.normal(0, 0.1, (200, 8))
    >>> X[rng.random(X.shape) < 0.1] = np.nan
    >>> PCA().fit_transform(X).shape
    (200, 2)
    """

    def __init__(
        self, n_components: Any = "auto", *, whiten: bool = False, n_jobs: int | None = None
    ) -> None:
        self.n_components = n_components
        self.whiten = whiten
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None) -> Self:
        """`X` is (n, d): dense with NaN for gaps, or sparse."""
        X, has_gaps = self._rows(X, fitting=True)
        wanted = self._wanted()
        self.selection_, self.n_samples_ = None, X.shape[0]
        with threads(self.n_jobs):
            if has_gaps:
                self._keep_gapped(self._fit_gapped(X, wanted)[1])
            else:
                most = wanted or (MOST_ITERATED if sparse.issparse(X) and not self._by_share else None)
                self._fit_spectrum(spectrum_of(X, most), wanted)
        return self

    def fit_stream(self, chunks: Iterable[Any]) -> Self:
        """Fit to chunks of X that can be iterated again, in memory that does not grow with their number.

        Complete data get the answer of `fit` from one pass. With gaps, a sample chooses the number of
        components, and EM then runs over all rows.
        """
        wanted = self._wanted()
        with threads(self.n_jobs):
            stream = Stream(chunks, see, Summary.merge)
            if stream.n_rows < 2:
                raise InputError("PCA needs at least two rows, but got 1 sample.")
            self.selection_, self.n_samples_ = None, stream.n_rows
            if stream.summary.scatter is None:
                self._keep_gapped(self._fit_gapped_stream(stream, wanted))
            else:
                self._fit_spectrum(spectrum_of_scatter(stream.summary.scatter), wanted)
        stream.name_columns(self)
        return self

    @property
    def _by_share(self) -> bool:
        share = self.n_components
        return share is None or (isinstance(share, float) and 0 < share < 1)

    def _wanted(self) -> int | None:
        if self._by_share or self.n_components == "auto":
            return None
        return whole_number("n_components", self.n_components, other="'auto', None, a share between 0 and 1")

    def _fit_spectrum(self, spectrum: Spectrum, wanted: int | None) -> None:
        values, total = spectrum.values, spectrum.column_variance.sum()
        k = self._at_most(wanted or len(values), len(values))
        if self.n_components == "auto":
            # Beyond half of the rows of a wide table, too little is left to tell the noise from.
            n = spectrum.n_rows
            self.selection_ = choose_components(spectrum, n // 2 if len(spectrum.mean) >= n else None)
            k = self.selection_.chosen
        elif isinstance(self.n_components, float):
            k = min(k, int(np.searchsorted(np.cumsum(values) / total, self.n_components, "right")) + 1)
        left = values[k:].sum() if spectrum.is_whole else max(0.0, total - values[:k].sum())
        self.rank_ = len(values) if spectrum.is_whole else None
        self.n_iter_, self.converged_ = 1, True
        self._keep(spectrum.mean, spectrum.axes(k), values[:k], left / max(1, len(spectrum.mean) - k))

    def _fit_gapped(self, X: np.ndarray, wanted: int | None) -> tuple[GappedRows, Fit]:
        if self._by_share:
            raise InputError("With missing values, n_components must be 'auto' or a whole number.")
        n, d = X.shape
        # Near as many components as rows, the known cells could be fitted exactly.
        most = wanted or max(1, min(MOST_FACTORS, d - 1, n // 4))
        rows = GappedRows(X, most, LEAST_NOISE, isotropic=True)
        k = self._at_most(wanted or 1, rows.most)
        fit, self.selection_ = (rows.fit(k), None) if wanted else rows.choose()
        return rows, fit

    def _fit_gapped_stream(self, stream: Stream, wanted: int | None) -> Fit:
        (X,), n_gaps = stream.sampled(sample_of).drawn()[0], stream.summary.n_gaps
        if (blank := np.isnan(X).all(axis=0)).any():
            raise InputError(
                f"Column {blank.argmax()} of X is missing in all or nearly all rows. Leave it out."
            )
        rows, fit = self._fit_gapped(X, wanted)
        if len(X) == stream.n_rows:
            return fit
        return rows.fit_all(stream.mapped(dense_rows, (X[:0].copy(),)), stream.n_rows, n_gaps, fit.model)

    def _keep_gapped(self, fit: Fit) -> None:
        n = self.n_samples_
        axes, lengths, _ = np.linalg.svd(fit.model.W, full_matrices=False)
        noise, unbiased = fit.model.noise_var[0], n / (n - 1)
        self.rank_ = None
        self._keep_progress(fit)
        self._keep(fit.model.mean, signed(axes.T), (lengths**2 + noise) * unbiased, noise * unbiased)

    def _keep(self, mean: np.ndarray, axes: np.ndarray, variance: np.ndarray, noise: float) -> None:
        k, d = axes.shape
        self.n_components_, self.mean_, self.components_ = k, mean, axes
        self.explained_variance_, self.noise_variance_ = variance, float(noise) if k < d else 0.0
        self.explained_variance_ratio_ = variance / (variance.sum() + (d - k) * noise)
        self.singular_values_ = np.sqrt(variance * (self.n_samples_ - 1))

    def _latent(self) -> Latent:
        variance, (k, d) = self.explained_variance_, self.components_.shape
        # With every axis kept, any noise below the least variance gives the same density.
        noise = variance[-1] / 2 if k == d else max(self.noise_variance_, LEAST_NOISE * variance[-1])
        if k < self.n_samples_ <= d:
            # The axes fit the noise of their own rows, and miss new ones: Akaike's final prediction error.
            noise *= (self.n_samples_ + k) / (self.n_samples_ - k)
        return Latent(self.mean_, self.components_.T * np.sqrt((variance - noise).clip(0)), np.full(d, noise))

    def transform(self, X: Any) -> np.ndarray:
        """The scores, (n, k). A gap counts as its expected value given the rest of its row."""
        X, has_gaps = self._rows(X, fitting=False)
        axes = self.components_.T / np.sqrt(self.explained_variance_) if self.whiten else self.components_.T
        if sparse.issparse(X):
            return (X @ axes - self.mean_ @ axes).astype(X.dtype, copy=False)
        if not has_gaps:
            with threads(self.n_jobs):
                return projected(X, self.mean_, axes)
        model = self._latent()

        def project(rows: np.ndarray) -> np.ndarray:
            centred = np.where(np.isnan(rows), posterior(model, rows).z @ model.W.T, rows - self.mean_)
            return (centred @ axes).astype(X.dtype, copy=False)

        return self._by_chunks(project, X, has_gaps)

    def inverse_transform(self, X: Any) -> np.ndarray:
        """The rows that these scores stand for."""
        Z = self._scores(X)
        return (Z * np.sqrt(self.explained_variance_) if self.whiten else Z) @ self.components_ + self.mean_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
