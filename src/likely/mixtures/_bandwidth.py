"""Sums of Gaussian kernels, and the bandwidths that make each row likeliest given the others."""

from typing import NamedTuple

import numpy as np

from likely.compute import Rows, map_reduce, map_rows, row_blocks

_QUERY_ROWS, _POINT_ROWS = 64, 4096  # a tile of distances that stays in cache
_MOST_STEPS, _TOLERANCE = 15, 1e-3


class Points(NamedTuple):
    """Distinct standardised rows, and how many times each occurs."""

    values: np.ndarray  # (n, d)
    weight: np.ndarray  # (n,)

    def terms(self, bandwidth: np.ndarray) -> np.ndarray:
        """(d + 2, n), such that `_query_terms` times it is each kernel's weighted log density."""
        scaled = self.values / bandwidth
        log_height = -np.log(bandwidth).sum() - len(bandwidth) / 2 * np.log(2 * np.pi)
        offset = np.log(self.weight) + log_height - np.einsum("nd,nd->n", scaled, scaled) / 2
        return np.vstack([scaled.T, offset, np.ones(len(scaled))])


def _query_terms(queries: np.ndarray, bandwidth: np.ndarray) -> np.ndarray:
    scaled = queries / bandwidth
    return np.column_stack([scaled, np.ones(len(scaled)), -np.einsum("nd,nd->n", scaled, scaled) / 2])


def _kernels(log_kernels: np.ndarray, dtype: type) -> tuple[np.ndarray, np.ndarray]:
    """Each query's kernels as shares of its largest, and the logarithm of that one."""
    peak = log_kernels.max(axis=1)
    log_kernels -= peak[:, None]
    shares = np.maximum(log_kernels, -80, out=log_kernels).astype(dtype, copy=False)  # subnormals are slow
    return np.exp(shares, out=shares), peak


def log_density(points: Points, bandwidth: np.ndarray, queries: np.ndarray) -> np.ndarray:
    """Exactly, in O(n d) for each query."""
    terms = points.terms(bandwidth)

    def of_chunk(chunk: tuple[np.ndarray]) -> np.ndarray:
        own, total = _query_terms(chunk[0], bandwidth), np.full(len(chunk[0]), -np.inf)
        for block in row_blocks(len(points.weight), _POINT_ROWS):
            shares, peak = _kernels(own @ terms[:, block], np.float64)
            total = np.logaddexp(total, peak + np.log(shares.sum(axis=1)))
        return total

    return map_rows(of_chunk, Rows(queries, size=_QUERY_ROWS)) - np.log(points.weight.sum())


def leave_one_out(
    points: Points, left_out: np.ndarray, bandwidth: np.ndarray, *, step: bool = False
) -> tuple[float, np.ndarray]:
    """The mean log density of the rows `left_out`, each given all that differ from it.

    With `step`, also EM's next bandwidths: the root mean square distance to the kernel that drew a row.
    """
    terms, values = points.terms(bandwidth), points.values
    powers = np.hstack([values, values**2]) if step else values[:, :0]

    def of_chunk(chunk: tuple[np.ndarray]) -> tuple[float, np.ndarray]:
        (rows,) = chunk
        log_kernels = _query_terms(values[rows], bandwidth) @ terms
        log_kernels[np.arange(len(rows)), rows] = -np.inf
        shares, peak = _kernels(log_kernels, np.float32)
        total, weight = shares.sum(axis=1, dtype=float), points.weight[rows]
        score = weight @ (peak + np.log(total / (points.weight.sum() - weight)))
        if not step:
            return score, np.zeros(len(bandwidth))
        first, second = np.hsplit(shares @ powers / total[:, None], 2)
        return score, weight @ (second - 2 * first * values[rows] + values[rows] ** 2)

    score, squares = map_reduce(
        of_chunk, Rows(left_out, size=max(8, _QUERY_ROWS * _POINT_ROWS // len(values)))
    )
    total = points.weight[left_out].sum()
    return float(score / total), np.sqrt(np.maximum(squares, 0) / total)


def refine(points: Points, left_out: np.ndarray, bandwidth: np.ndarray, least: np.ndarray) -> np.ndarray:
    """A bandwidth for each column, by EM steps on the leave-one-out likelihood, each lengthened by half."""
    last, best = -np.inf, bandwidth
    for _ in range(_MOST_STEPS):
        score, stepped = leave_one_out(points, left_out, bandwidth, step=True)
        best = bandwidth if score > last else best
        if score < last + _TOLERANCE:
            break
        last, bandwidth = score, np.maximum(stepped * np.sqrt(stepped / bandwidth), least)
    return best
