"""What the factor models share as scikit-learn estimators."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from likely.compute import Rows, map_reduce, map_rows, threads
from likely.distributions import validated
from likely.errors import InputError, whole_number
from likely.factors._latent import Fit, Latent, chunk_rows, posterior
from likely.selection import Curve

FLOATS = [np.float64, np.float32]
_PROJECTED_CELLS = 1 << 17  # so that the centred rows stay in cache


def holds_gaps(X: Any) -> bool:
    cells = X.data if sparse.issparse(X) else X
    with np.errstate(over="ignore", invalid="ignore"):
        if np.isfinite(cells @ np.ones(cells.shape[-1], cells.dtype)).all():
            return False
    if np.isinf(cells).any():
        raise InputError("X holds infinity. Replace it with NaN, which stands for a missing value.")
    if sparse.issparse(X):
        raise InputError("A sparse X cannot hold NaN. Make it dense to have its gaps handled.")
    return True


def projected(X: np.ndarray, mean: np.ndarray, matrix: np.ndarray, dtype: Any = None) -> np.ndarray:
    """(X - mean) @ matrix, in the precision of X and without a copy of it."""
    out, origin = np.empty((len(X), matrix.shape[1]), dtype or X.dtype), mean.astype(X.dtype)
    offset, matrix = ((mean - origin) @ matrix).astype(X.dtype), matrix.astype(X.dtype, copy=False)

    def fill(chunk: tuple[np.ndarray, ...]) -> int:
        return len(np.subtract((chunk[0] - origin) @ matrix, offset, out=chunk[1]))

    map_reduce(fill, Rows(X, out, size=max(256, _PROJECTED_CELLS // X.shape[1])))
    return out


class FactorModel(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """A transformer whose `components_` has a row for each output."""

    n_components: Any
    n_jobs: int | None
    components_: np.ndarray
    n_components_: int
    selection_: Curve | None

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)

    def _validated(self, X: Any, *, fitting: bool, **options: Any) -> Any:
        if not fitting:
            check_is_fitted(self)
        X = validated(self, X, reset=fitting, dtype=FLOATS, **options)
        if fitting and X.shape[0] < 2:
            raise InputError(f"{type(self).__name__} needs at least two rows, but got 1 sample.")
        return X

    def _at_most(self, wanted: int, most: int) -> int:
        if not most:
            raise InputError("No column varies, so there are no components. Give rows that differ.")
        if wanted > most:
            warnings.warn(f"The data hold only {most} of the {wanted} components asked for.", stacklevel=1)
        return min(wanted, most)

    def _scores(self, Z: Any) -> np.ndarray:
        """The input of `inverse_transform`."""
        check_is_fitted(self)
        Z = validated(BaseEstimator(), Z, dtype=FLOATS)
        if Z.shape[1] != len(self.components_):
            raise InputError(
                f"Expected a column for each of {len(self.components_)} components, not {Z.shape[1]}."
            )
        return Z

    def _warn_unless(self, converged: bool) -> None:
        if not converged:
            message = (
                f"{type(self).__name__} stopped before it converged. Fewer components may be better defined."
            )
            warnings.warn(message, ConvergenceWarning, stacklevel=1)


class FactorDensity(FactorModel):
    """A model of numbers that gives each row a density."""

    def score_samples(self, X: Any) -> np.ndarray:
        raise NotImplementedError

    def score(self, X: Any, y: Any = None) -> float:
        """The mean log density of the rows."""
        return float(self.score_samples(X).mean())

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


class GaussianFactors(FactorDensity):
    """A model of the form x = mean + W z + noise, which is a density and so can skip gaps."""

    def _latent(self) -> Latent:
        raise NotImplementedError

    def _rows(self, X: Any, *, fitting: bool) -> tuple[Any, bool]:
        """The validated rows, and whether they have gaps."""
        accepted = self.__sklearn_tags__().input_tags.sparse and "csr"
        X = self._validated(X, fitting=fitting, accept_sparse=accepted, ensure_all_finite=False)
        if not holds_gaps(X):
            return X, False
        if fitting and (blank := np.isnan(X).all(axis=0)).any():
            raise InputError(f"Column {blank.argmax()} of X is wholly missing. Leave it out.")
        return X, True

    def _keep_progress(self, fit: Fit) -> None:
        self.n_iter_, self.converged_ = fit.n_iter, fit.converged
        self._warn_unless(fit.converged)

    def _by_chunks(self, function: Callable[[np.ndarray], np.ndarray], X: Any, has_gaps: bool) -> np.ndarray:
        size = chunk_rows(X.shape[1], len(self.components_) if has_gaps else 0)
        with threads(self.n_jobs):
            return map_rows(
                lambda chunk: function(chunk[0].toarray() if sparse.issparse(X) else chunk[0]),
                Rows(X, size=size),
            )

    def score_samples(self, X: Any) -> np.ndarray:
        """The log density of each row's known cells."""
        X, has_gaps = self._rows(X, fitting=False)
        model = self._latent()
        return self._by_chunks(lambda rows: posterior(model, rows).log_density, X, has_gaps)

    def sample(self, n_samples: int = 1, random_state: Any = None) -> np.ndarray:
        """New rows drawn from the model, (n_samples, d)."""
        check_is_fitted(self)
        whole_number("n_samples", n_samples, 0)
        (mean, W, noise_var), rng = self._latent(), np.random.default_rng(random_state)
        noise = rng.normal(mean, np.sqrt(noise_var), (n_samples, len(mean)))
        return rng.normal(size=(n_samples, W.shape[1])) @ W.T + noise

    def get_covariance(self) -> np.ndarray:
        """The model's covariance of the columns, (d, d)."""
        check_is_fitted(self)
        _, W, noise_var = self._latent()
        return W @ W.T + np.diag(noise_var)

    def get_precision(self) -> np.ndarray:
        """The inverse of `get_covariance()`."""
        check_is_fitted(self)
        model = self._latent()
        return np.diag(1 / model.noise_var) - (model.W / model.noise_var[:, None]) @ model.gain

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags
