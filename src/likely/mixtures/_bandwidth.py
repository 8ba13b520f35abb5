"""Sums of Gaussian kernels, and the bandwidths that make each row likeliest given the others."""

from typing import NamedTuple

import numpy as np

from likely.compute import Rows, map_rows, row_blocks

_QUERY_ROWS, _POINT_ROWS = 32, 2048  # a tile of distances that stays in cache
_RATIO, _MOST_MULTIPLES = 2**0.5, 24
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


def _exponentiate(tile: np.ndarray, dtype: type) -> np.ndarray:
    """Overwrite each query's log kernels with their shares of its largest, and return the logarithm of that."""
    peak = tile.max(axis=1)
    tile -= peak[:, None]
    np.exp(tile.clip(-80, 0, out=tile), out=tile, dtype=dtype)  # subnormal numbers are slow
    return peak


def log_density(points: Points, bandwidth: np.ndarray, queries: np.ndarray) -> np.ndarray:
    """Exactly, in O(n d) for each query."""
    terms = points.terms(bandwidth)

    def of_chunk(chunk: tuple[np.ndarray]) -> np.ndarray:
        own, total = _query_terms(chunk[0], bandwidth), np.full(len(chunk[0]), -np.inf)
        for block in row_blocks(len(points.weight), _POINT_ROWS):
            tile = own @ terms[:, block]
            peak = _exponentiate(tile, np.float64)
            total = np.logaddexp(total, peak + np.log(tile.sum(axis=1)))
        return total

    return map_rows(of_chunk, Rows(queries, size=_QUERY_ROWS)) - np.log(points.weight.sum())


def _leave_one_out(
    points: Points, left_out: np.ndarray, bandwidth: np.ndarray, *, step: bool = False
) -> tuple[float, np.ndarray]:
    """The mean log density of the rows `left_out`, each given all that differ from it.

    With `step`, also EM's next bandwidths: the root mean square distance to the kernel that drew a row.
    """
    terms, (values, weight) = points.terms(bandwidth), points
    powers = np.column_stack([np.ones(len(values)), *([values, values**2] if step else [])])
    queries = _query_terms(values[left_out], bandwidth)

    def of_chunk(chunk: tuple[np.ndarray, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        rows, own = chunk
        tile = own @ terms
        tile[np.arange(len(rows)), rows] = -np.inf
        return _exponentiate(tile, np.float32), tile @ powers

    peak, sums = map_rows(
        of_chunk, Rows(left_out, queries, size=max(8, _QUERY_ROWS * _POINT_ROWS // len(values)))
    )
    own, share = values[left_out], weight[left_out] / weight[left_out].sum()
    score = float(share @ (peak + np.log(sums[:, 0] / (weight.sum() - weight[left_out]))))
    if not step:
        return score, bandwidth
    first, second = np.hsplit(sums[:, 1:] / sums[:, :1], 2)
    return score, np.sqrt(np.maximum(share @ (second - 2 * first * own + own**2), 0))


def try_multiples(
    points: Points, left_out: np.ndarray, start: float, least: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Bandwidths that all columns share, and their scores: down from `start`, then up, to two past the best."""
    scores: dict[float, float] = {}
    for ratio, first in (1 / _RATIO, 0), (_RATIO, 1):
        for multiple in start * ratio ** np.arange(first, _MOST_MULTIPLES):
            scores[multiple] = _leave_one_out(points, left_out, np.maximum(multiple, least))[0]
            if np.log(multiple / max(scores, key=scores.__getitem__)) / np.log(ratio) > 1.5:
                break
    return np.array(list(scores)), np.array(list(scores.values()))


def refine(points: Points, left_out: np.ndarray, bandwidth: np.ndarray, least: np.ndarray) -> np.ndarray:
    """A bandwidth for each column, by EM steps on the leave-one-out likelihood, each lengthened by half."""
    last, best = -np.inf, bandwidth
    for _ in range(_MOST_STEPS):
        score, stepped = _leave_one_out(points, left_out, bandwidth, step=True)
        best = bandwidth if score > last else best
        if score < last + _TOLERANCE:
            break
        last, bandwidth = score, np.maximum(stepped * np.sqrt(stepped / bandwidth), least)
    return best
