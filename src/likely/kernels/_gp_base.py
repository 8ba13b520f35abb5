"""What the two Gaussian process estimators share."""

import warnings
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from likely.compute import n_threads, require_memory
from likely.errors import InputError, whole_or_auto
from likely.kernels._covariance import Kernel
from likely.kernels._posterior import CHUNK_ROWS, ExactPosterior, Posterior
from likely.kernels._rows import centre_and_spread
from likely.kernels._settings import require_one_of
from likely.kernels._shapes import Matern
from likely.selection import Curve

FLOATS = (np.float64, np.float32)


class GaussianProcess:
    kernel: Any
    optimize: bool
    n_inducing: Any
    search_rows: Any
    n_features_in_: int
    selection_: Curve | None

    def _given_kernel(self) -> Kernel:
        require_one_of("optimize", self.optimize, (True, False))
        if isinstance(self.kernel, Kernel):
            return self.kernel
        if isinstance(self.kernel, str) and self.kernel == "auto":
            return Matern()
        raise InputError(
            f'kernel must be "auto" or one from likely.kernels, such as RBF(), not {self.kernel!r}.'
        )

    def _sizes(self, n_rows: int, n_functions: int, default: tuple[int, int]) -> tuple[int, int]:
        """The number of points, which is `n_rows` for exact inference, and the rows in a block of the search.

        It refuses sizes that would not fit in memory.
        """
        asked = n_rows if self.n_inducing is None else whole_or_auto("n_inducing", self.n_inducing)
        n_points = min(asked or default[0], n_rows)
        block_rows = min(whole_or_auto("search_rows", self.search_rows) or default[1], n_rows)
        if n_points == n_rows:
            job, cells = f"An exact Gaussian process on {n_rows:,} rows", _exact_cells(n_rows, n_functions)
        else:
            job = f"A Gaussian process with {n_points:,} inducing points"
            # Sums wait in the pool's queue, four for each thread.
            cells = n_points * (n_points * n_functions + CHUNK_ROWS) * (5 + 5 * n_threads())
        fewer = min(default[0], n_points // 2)
        require_memory(
            8 * (cells + n_rows * (self.n_features_in_ + 6 * n_functions)),
            job,
            f"Set n_inducing={fewer} or less.",
        )
        require_memory(
            8 * _exact_cells(block_rows, n_functions) * min(n_threads(), -(-n_rows // block_rows)),
            f"A search for hyperparameters on blocks of {block_rows:,} rows",
            f"Set search_rows={min(default[1], block_rows // 2)} or less.",
        )
        return n_points, block_rows

    def _learn_centre(self, X: np.ndarray) -> None:
        self.centre_, spread = centre_and_spread(X)
        self.varies_ = spread > 0

    def _centred(self, X: np.ndarray) -> np.ndarray:
        return centred(X, self.centre_, self.varies_)

    def _keep_posterior(self, posterior: Posterior) -> None:
        is_exact = isinstance(posterior, ExactPosterior)
        self.posterior_, self.kernel_ = posterior, posterior.kernel
        self.inference_ = "exact" if is_exact else "inducing"
        self.n_inducing_ = None if is_exact else len(posterior.points)

    def _warn_unless(self, converged: bool, what: str) -> None:
        if not converged:
            warnings.warn(f"{what} had not settled when it was stopped.", ConvergenceWarning, stacklevel=3)


def centred(X: np.ndarray, centre: np.ndarray, varies: np.ndarray) -> np.ndarray:
    """Centred rows, without what they hold in columns that were constant in training."""
    rows = np.subtract(X, centre, order="C")
    rows[:, ~varies] = 0
    return rows


def _exact_cells(n_rows: int, n_functions: int) -> int:
    """The kernel matrix, each function's factor, and working copies for those being factorised."""
    return n_rows**2 * (1 + n_functions + 2 * min(n_functions, n_threads()))
