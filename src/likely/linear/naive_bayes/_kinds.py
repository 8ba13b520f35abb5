"""What the four kinds of column have in common.

Each is an exponential family: it turns rows into `features`, whose weighted sums by class are all
that a fit keeps, and a row's log likelihood under each class is linear in its features. Taking one
row's features off the sums gives the fit without that row, which is how leave-one-out costs no refit.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
from scipy import sparse

from likely.linear._products import forward


class Tally(NamedTuple):
    """What a fit keeps of one kind of column."""

    sums: np.ndarray  # (features, K)
    class_weight: np.ndarray  # (K,)


class Linear(NamedTuple):
    """log p(x | class) = features @ slope + offset, up to a term that all classes share."""

    slope: np.ndarray  # (features, K)
    offset: np.ndarray | float = 0.0

    def __call__(self, features: Any) -> np.ndarray:
        """(K, n): a short last axis is slow to reduce over."""
        return forward(features, self.slope.T) + np.reshape(self.offset, (-1, 1))


@dataclass
class Columns(ABC):
    """The input columns of one kind."""

    positions: np.ndarray
    kind: ClassVar[str]
    parameter: ClassVar[str] = "alpha"  # the estimator's setting that smooths this kind

    @abstractmethod
    def features(self, X: Any) -> Any:
        """(n, features) from whole rows, dense or CSR. A missing value adds nothing to any class's score."""

    @abstractmethod
    def log_likelihood(self, tally: Tally, smoothing: float) -> Linear: ...

    @abstractmethod
    def left_out(
        self, tally: Tally, F: Any, codes: np.ndarray, share: np.ndarray, smoothings: Sequence[float]
    ) -> Iterator[np.ndarray]:
        """For each smoothing, every row's log likelihood under its own class less `share` copies of it."""

    @abstractmethod
    def describe(self, tally: Tally, smoothing: float) -> dict[str, np.ndarray]:
        """Fields of the summary: `column` (a position) and any `level` are (terms,), the rest (terms, K)."""

    def _own(self, X: Any) -> Any:
        return X if len(self.positions) == X.shape[1] else X[:, self.positions]

    def _own_dense(self, X: Any) -> np.ndarray:
        return self._own(X).toarray() if sparse.issparse(X) else self._own(X)
