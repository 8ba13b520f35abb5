"""What a covariance function is, and how two of them add and multiply.

A search moves a kernel by a `step` in the logs of its hyperparameters, and all derivatives are
with respect to that step. Source: Rasmussen and Williams (2006), sections 4.2 and 5.4.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, Self

import numpy as np
from scipy import linalg

from likely.errors import InputError

# From weights G, (n, m) or (m,), to sum_j G_ij dK_ij / dstep, (n, p).
Contraction = Callable[[np.ndarray], np.ndarray]

# The priors on steps are wide: they only settle what the data leaves open.
LOG_VARIANCE_SD = 3.0


class Kernel:
    """A covariance function. Kernels combine by `+` and `*`; a number as a factor is a `Constant`."""

    def __call__(self, A: np.ndarray, B: np.ndarray) -> np.ndarray:
        """The covariance of each row of A with each row of B."""
        return self.differentiate(A, B)[0]

    def differentiate(self, A: np.ndarray, B: np.ndarray) -> tuple[np.ndarray, Contraction]:
        """The covariances, and their derivatives in a form that never holds an (n, m, p) array."""
        raise NotImplementedError

    def diagonal(self, A: np.ndarray) -> np.ndarray:
        """The variance of each row."""
        raise NotImplementedError

    def started(self, X: np.ndarray, y: np.ndarray, zoom: float = 1.0) -> Self:
        """A checked copy with each "auto" set from the data; automatic length scales are times `zoom`."""
        raise NotImplementedError

    def step_covariance(self) -> np.ndarray:
        """The prior covariance of a step from the start, (p, p)."""
        raise NotImplementedError

    def moved(self, step: np.ndarray) -> Self:
        """A copy whose hyperparameters are multiplied by exp(step)."""
        raise NotImplementedError

    def __add__(self, other: Any) -> "Sum":
        return Sum(self, other) if isinstance(other, Kernel) else NotImplemented

    def __mul__(self, other: Any) -> "Product":
        other = Constant(float(other)) if isinstance(other, Real) else other
        return Product(self, other) if isinstance(other, Kernel) else NotImplemented

    __rmul__ = __mul__


def positive(name: str, value: Any, size: int | None = None) -> Any:
    """A hyperparameter as a float or, given `size`, as that many floats."""
    values = np.asarray(value)
    if values.dtype.kind not in "iuf" or not np.all((values > 0) & np.isfinite(values)):
        raise InputError(f"A kernel's {name} must be positive and finite, not {value!r}.")
    if values.shape not in ((), (size,)):
        wanted = "one number" if size is None else f"one number, or one for each of its {size} columns"
        raise InputError(f"A kernel's {name} has {values.size} values. Give {wanted}.")
    return float(values) if size is None else np.full(size, values, float)


@dataclass(eq=False)
class Constant(Kernel):
    """An unknown offset: k(x, x') = variance."""

    variance: float = 1.0

    def differentiate(self, A: np.ndarray, B: np.ndarray) -> tuple[np.ndarray, Contraction]:
        K = np.full((len(A), len(B)), self.variance)
        return K, lambda G: np.full(len(A), self.variance * G.sum(axis=-1))[:, None]

    def diagonal(self, A: np.ndarray) -> np.ndarray:
        return np.full(len(A), self.variance)

    def started(self, X: np.ndarray, y: np.ndarray, zoom: float = 1.0) -> Self:
        return replace(self, variance=positive("variance", self.variance))

    def step_covariance(self) -> np.ndarray:
        return np.array([[LOG_VARIANCE_SD**2]])

    def moved(self, step: np.ndarray) -> Self:
        return replace(self, variance=self.variance * float(np.exp(step[0])))


@dataclass(eq=False)
class _Pair(Kernel):
    left: Kernel
    right: Kernel

    def started(self, X: np.ndarray, y: np.ndarray, zoom: float = 1.0) -> Self:
        return type(self)(self.left.started(X, y, zoom), self.right.started(X, y, zoom))

    def step_covariance(self) -> np.ndarray:
        return linalg.block_diag(self.left.step_covariance(), self.right.step_covariance())

    def moved(self, step: np.ndarray) -> Self:
        cut = len(self.left.step_covariance())
        return type(self)(self.left.moved(step[:cut]), self.right.moved(step[cut:]))


class Sum(_Pair):
    """`left + right`: a function that is the sum of two independent ones."""

    def __call__(self, A: np.ndarray, B: np.ndarray) -> np.ndarray:
        return self.left(A, B) + self.right(A, B)

    def differentiate(self, A: np.ndarray, B: np.ndarray) -> tuple[np.ndarray, Contraction]:
        (K_left, left), (K_right, right) = self.left.differentiate(A, B), self.right.differentiate(A, B)
        return K_left + K_right, lambda G: np.hstack([left(G), right(G)])

    def diagonal(self, A: np.ndarray) -> np.ndarray:
        return self.left.diagonal(A) + self.right.diagonal(A)

    def __repr__(self) -> str:
        return f"({self.left} + {self.right})"


class Product(_Pair):
    """`left * right`: rows are alike only where both kernels find them so."""

    def __call__(self, A: np.ndarray, B: np.ndarray) -> np.ndarray:
        return self.left(A, B) * self.right(A, B)

    def differentiate(self, A: np.ndarray, B: np.ndarray) -> tuple[np.ndarray, Contraction]:
        (K_left, left), (K_right, right) = self.left.differentiate(A, B), self.right.differentiate(A, B)
        return K_left * K_right, lambda G: np.hstack([left(G * K_right), right(G * K_left)])

    def diagonal(self, A: np.ndarray) -> np.ndarray:
        return self.left.diagonal(A) * self.right.diagonal(A)

    def __repr__(self) -> str:
        return f"{self.left} * {self.right}"
