"""What the two support vector estimators share."""

import warnings
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.extmath import row_norms
from sklearn.utils.validation import check_is_fitted

from likely.compute import Rows, available_memory, map_rows, n_threads, require_memory, threads
from likely.errors import InputError, whole_or_auto
from likely.kernels._cost import SEARCH_ROWS
from likely.kernels._machines import LinearMachines, Machines, in_format_of, map_chunks
from likely.kernels._rows import centre_and_spread
from likely.kernels._settings import number_or_auto, require_one_of
from likely.kernels._svm_problem import Problem, Setting, cache_rows
from likely.kernels._svm_search import Search, Trial
from likely.selection import Curve

INPUT = {"accept_sparse": "csr", "dtype": (np.float64, np.float32)}

_FIRST_C = 3.0
_KNEE = 2.0  # in standard deviations
_FLOAT32_REACH = 1e15


class SupportVectorMachine:
    C: Any
    gamma: Any
    kernel: str
    standardize: bool
    search_rows: Any
    cache_mb: Any
    n_jobs: int | None
    machines_: Machines
    selection_: Curve | None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()  # type: ignore[misc]
        tags.input_tags.sparse = True
        return tags

    @property
    def support_vectors_(self) -> Any:
        """The training rows that an RBF model keeps, on the scale that its kernel sees."""
        check_is_fitted(self)
        if isinstance(self.machines_, LinearMachines):
            raise AttributeError("A linear model keeps weights, not support vectors.")
        return self.machines_.vectors

    def _linear_function(self) -> tuple[np.ndarray, np.ndarray]:
        """Each machine's weights, (machines, d), and intercept, on the columns as they came."""
        check_is_fitted(self)
        if not isinstance(machines := getattr(self, "machines_", None), LinearMachines):
            raise AttributeError('Only a model with kernel="linear" has weights.')
        weights = machines.weights.T / (1.0 if self.spread_ is None else self.spread_)
        return weights, machines.bias - (self.centre_ @ weights.T).ravel()

    def _learn_scale(self, X: Any) -> None:
        require_one_of("kernel", self.kernel, ("rbf", "linear"))
        require_one_of("standardize", self.standardize, (True, False))
        if sparse.issparse(X):
            # Only columns without zeros, such as a year, can be centred for free, and only they need it.
            is_full = np.bincount(X.indices, minlength=X.shape[1]) == X.shape[0]
            self.centre_, self.spread_ = sparse.csr_array((X.mean(axis=0) * is_full)[None]), None
        else:
            self.centre_, spread = centre_and_spread(X)
            self.spread_ = np.where(spread > 0, spread if self.standardize else 1.0, np.inf)

    def _scaled(self, X: Any) -> Any:
        """Rows as the kernel sees them, in float32. Columns that were constant in training become zero."""
        if self.spread_ is None:
            X = sparse.csr_array(X)
            if self.centre_.nnz:
                X = X - self.centre_[np.zeros(X.shape[0], np.intp)]
            data = X.data.clip(-_FLOAT32_REACH, _FLOAT32_REACH).astype(np.float32)
            return sparse.csr_array((data, X.indices, X.indptr), X.shape)
        scaled = np.subtract(in_format_of(None, X), self.centre_, order="C")
        scaled /= self.spread_
        scaled = scaled.clip(-_FLOAT32_REACH, _FLOAT32_REACH, out=scaled).astype(np.float32)
        if self.standardize and self.kernel == "rbf":
            # Tails go on a log scale, or one large value would put its row far from all others.
            far = np.flatnonzero(np.abs(scaled) > _KNEE)
            tails = scaled.take(far)
            scaled.put(far, np.copysign(_KNEE + np.log1p(np.abs(tails) - _KNEE), tails))
        return scaled

    def _margins(self, X: Any) -> np.ndarray:
        with threads(self.n_jobs):
            return map_chunks(self.machines_, lambda rows: self.machines_.decide(self._scaled(rows)), X)

    def _scaled_training_rows(self, X: Any) -> Any:
        self._learn_scale(X)
        if sparse.issparse(X):
            return self._scaled(X)
        return map_rows(lambda chunk: self._scaled(chunk[0]), Rows(X))

    def _first_setting(self, X: Any, weight: np.ndarray, epsilon: float | None) -> Setting:
        """The given C and gamma, else values on the scale of the data."""
        share, squares = (weight / weight.sum()).astype(np.float32), row_norms(X, squared=True)
        if self.kernel == "linear":  # whose tails are not shortened, so that one wild row could set the mean
            variance = float(np.median(squares))
        else:
            variance = float(share @ squares - np.sum((share @ X) ** 2))
        variance = variance if variance > 1e-30 else 1.0
        C, gamma = number_or_auto("C", self.C), number_or_auto("gamma", self.gamma)
        first_C = _FIRST_C / float(weight.mean())
        if self.kernel == "linear":
            return Setting(C or first_C / variance, None, epsilon)
        return Setting(C or first_C, gamma or 1 / variance, epsilon)

    def _search_rows(self) -> int:
        return max(10, whole_or_auto("search_rows", self.search_rows) or SEARCH_ROWS)

    def _cache_bytes(self) -> float:
        given = number_or_auto("cache_mb", self.cache_mb)
        return 2**20 * given if given else min(2**30, available_memory() / (3 * n_threads()))

    def _require_memory(self, X: Any, sizes: list[int], searched: list[Problem]) -> None:
        """Refuse a fit whose machines, of these numbers of rows, or whose search would not fit in memory."""
        at_once = sorted(sizes)[-n_threads() :]
        # A solver holds its rows twice over, with a few vectors of doubles.
        need = sum(at_once) * (X.size / X.shape[0] * (16 if sparse.issparse(X) else 8) + 200)
        job = f"A support vector machine on {X.shape[0]:,} rows"
        if self.kernel == "linear":
            need = 2 * need + 24 * len(sizes) * X.shape[1]
            require_memory(need, job, "Fit on fewer rows, columns or classes, or set n_jobs=1.")
            return
        least = need + sum(4 * n * cache_rows(n, 0) for n in at_once)
        require_memory(least, job, 'Set kernel="linear", or fit on fewer rows.')
        need += sum(4 * n * cache_rows(n, self._cache_bytes()) for n in at_once)
        require_memory(
            need, job, f"Set cache_mb={max(1, 4 * at_once[-1] * cache_rows(at_once[-1], 0) >> 20)}."
        )
        require_memory(
            sum(4 * len(problem.rows) ** 2 for problem in searched),
            f"The search for C on {self._search_rows():,} rows",
            f"Set search_rows={min(SEARCH_ROWS, self._search_rows() // 2)} or less.",
        )

    def _chosen(self, search: Search, first: Trial, score_name: str) -> Setting:
        """Search from `first`, and keep the curve of the least loss at each C."""
        both = self.kernel == "rbf" and self.gamma == "auto"
        best = (search.best_C_and_gamma(first) if both else search.best_C(first)).setting
        values, losses = np.array(sorted(search.least_loss_by("C").items())).T
        self.selection_ = Curve("C", values, losses, score_name, best.C)
        return best

    def _warn_unless(self, converged: bool) -> None:
        if not converged:
            message = "The support vector solver was stopped before it settled. A smaller C settles sooner."
            warnings.warn(message, ConvergenceWarning, stacklevel=3)


def canonical(X: Any) -> Any:
    """Sparse rows as CSR with sorted indices and no stored zeros, so that equal rows are stored alike.

    Where more than a tenth of the cells are filled, dense arithmetic is faster, and the rows are made dense.
    """
    if not sparse.issparse(X):
        return X
    if X.shape[1] >= 2**31 - 1:
        raise InputError(f"X has {X.shape[1]:,} columns, and the limit is 2³¹. Hash them into fewer.")
    X = sparse.csr_array(X, copy=True)
    X.sum_duplicates()
    X.eliminate_zeros()
    return X.toarray() if 10 * X.nnz > X.shape[0] * X.shape[1] else X
