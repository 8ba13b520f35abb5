"""What `PCA.fit_stream` does with one chunk."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator

from likely.compute import RowSample, Seen, n_threads, require_memory, room_for
from likely.distributions import validated
from likely.factors._shell import FLOATS, holds_gaps
from likely.factors._spectrum import Scatter


class Summary(NamedTuple):
    scatter: Scatter | None  # None if there are gaps
    n_gaps: np.ndarray  # (d,)

    def merge(self, other: "Summary") -> "Summary":
        scatter = self.scatter and other.scatter and self.scatter.merge(other.scatter)
        return Summary(scatter, self.n_gaps + other.n_gaps)


def see(chunk: Any) -> Seen:
    X, names = _validated(chunk)
    n, d = X.shape
    if holds_gaps(X):
        return Seen(n, d, names, Summary(None, np.isnan(X).sum(axis=0)))
    require_memory(
        32 * (1 + n_threads()) * d**2, f"PCA of a stream of {d:,} columns", "Use fewer, or fit on a sample."
    )
    return Seen(n, d, names, Summary(Scatter.of(X), np.zeros(d, int)))


def dense_rows(chunk: Any) -> tuple[np.ndarray]:
    X = _validated(chunk)[0]
    return (X.toarray() if sparse.issparse(X) else X,)


def sample_of(chunk: Any) -> RowSample:
    (X,) = dense_rows(chunk)
    return RowSample.of([X], room_for(X.shape[1]))


def _validated(chunk: Any) -> tuple[Any, list[str] | None]:
    reader = BaseEstimator()  # to take the column names
    X = validated(reader, chunk, dtype=FLOATS, accept_sparse="csr", ensure_all_finite=False)
    return X, reader.feature_names_in_.tolist() if hasattr(reader, "feature_names_in_") else None
