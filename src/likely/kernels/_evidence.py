"""The evidence of a Gaussian process with Gaussian noise, with its gradient and curvature.

    y ~ N(0, C),    C = K + diag(noise),    alpha = C⁻¹ y
    d log p / d step_j = (alpha' dC_j alpha − tr(C⁻¹ dC_j)) / 2
    curvature_jk = (dC_j alpha)' C⁻¹ (dC_k alpha) / 2

The curvature is the average information (Gilmour, Thompson and Cullis, 1995). It costs O(n² p)
beside the O(n³) of the factor, and lets Newton steps do in five evaluations what L-BFGS does in forty.
"""

from typing import NamedTuple, Self

import numpy as np
from scipy import linalg

from likely.compute import parallel_map, row_blocks
from likely.kernels._covariance import Kernel
from likely.kernels._dense import PANEL, inverse_factor, kernel_matrix

_LOG_NOISE_SD = 5.3  # the search stays within three of these, so noise can fall from 0.1 to 1e-8


class Evidence(NamedTuple):
    """Independent blocks of rows add."""

    value: float
    gradient: np.ndarray  # (p,)
    curvature: np.ndarray  # (p, p): positive semi-definite, near minus the Hessian


class Factored(NamedTuple):
    R: np.ndarray  # (n, n): lower triangular, R'R = C⁻¹
    alpha: np.ndarray  # (n,)

    @classmethod
    def of(cls, K: np.ndarray, noise: np.ndarray, y: np.ndarray) -> Self:
        R = inverse_factor(K, noise)
        return cls(R, (R @ y) @ R)

    def precision(self) -> np.ndarray:
        """The diagonal of C⁻¹."""
        return np.einsum("ij,ij->j", self.R, self.R)


class Hyperparameters(NamedTuple):
    """What a search moves: the kernel, then the noise variance, each unless it is held."""

    kernel: Kernel
    noise_var: float = 0.0
    fit_kernel: bool = True
    fit_noise: bool = False

    def step_covariance(self) -> np.ndarray:
        of_kernel = self.kernel.step_covariance() if self.fit_kernel else np.empty((0, 0))
        return linalg.block_diag(of_kernel, _LOG_NOISE_SD**2 * np.eye(int(self.fit_noise)))

    def moved(self, step: np.ndarray) -> Self:
        return self._replace(
            kernel=self.kernel.moved(step[: len(step) - self.fit_noise]) if self.fit_kernel else self.kernel,
            noise_var=self.noise_var * float(np.exp(step[-1])) if self.fit_noise else self.noise_var,
        )


def kernel_derivatives(kernel: Kernel, X: np.ndarray, fits: list[Factored]) -> tuple[np.ndarray, np.ndarray]:
    """For several targets on the same rows: tr(C⁻¹ dK) summed over them, (p,), and each dK alpha, (c, n, p)."""

    def of_rows(rows: slice) -> tuple[np.ndarray, np.ndarray]:
        _, contract = kernel.differentiate(X[rows], X)
        # By symmetry, the part of C⁻¹ left of the diagonal block can stand for the part right of it too.
        inverse = np.zeros((rows.stop - rows.start, len(X)))
        for R, _ in fits:
            inverse[:, : rows.stop] += R[rows.start :, rows].T @ R[rows.start :, : rows.stop]
        inverse[:, : rows.start] *= 2
        return contract(inverse).sum(axis=0), np.array([contract(alpha) for _, alpha in fits])

    traces, products = zip(*parallel_map(of_rows, row_blocks(len(X), PANEL)), strict=True)
    return np.sum(traces, axis=0), np.concatenate(products, axis=1)


def assemble(value: float, fits: list[Factored], trace: np.ndarray, products: np.ndarray) -> Evidence:
    """The evidence from the sum of tr(C⁻¹ dC), and each target's dC alpha."""
    fitted = sum(fit.alpha @ product for fit, product in zip(fits, products, strict=True))
    whitened = np.vstack([fit.R @ product for fit, product in zip(fits, products, strict=True)])
    return Evidence(value, (fitted - trace) / 2, whitened.T @ whitened / 2)


def log_evidence(fit: Factored, y: np.ndarray, count: np.ndarray, noise_var: float) -> float:
    """log p(y), where row i was seen count_i times."""
    value = np.log(fit.R.diagonal()).sum() - (y @ fit.alpha + len(y) * np.log(2 * np.pi)) / 2
    return float(value - (np.sum(count - 1) * np.log(2 * np.pi * noise_var) + np.log(count).sum()) / 2)


def regression_evidence(model: Hyperparameters, X: np.ndarray, y: np.ndarray, count: np.ndarray) -> Evidence:
    """The evidence of one block of rows."""
    noise = model.noise_var / count
    fit = Factored.of(kernel_matrix(model.kernel, X), noise, y)
    trace, products = np.empty(0), np.empty((1, len(y), 0))
    if model.fit_kernel:
        trace, products = kernel_derivatives(model.kernel, X, [fit])
    if model.fit_noise:
        trace = np.append(trace, noise @ fit.precision() + np.sum(count - 1))
        products = np.dstack([products, noise * fit.alpha])
    evidence = assemble(log_evidence(fit, y, count, model.noise_var), [fit], trace, products)
    if model.fit_noise:
        evidence.curvature[-1, -1] += max(np.sum(count - 1), 0) / 2
    return evidence
