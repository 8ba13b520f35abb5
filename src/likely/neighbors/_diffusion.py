"""Spreading labels over the neighbour graph (Zhou, Bousquet, Lal, Weston and Schölkopf, 2004).

    F = (I - alpha S)^-1 Y,    S = D^-1/2 W D^-1/2

The eigenvalues of S lie in [-1, 1], where 1 / (1 - alpha s) is proportional to 1 + 2 sum_j r^j T_j(s), with
Chebyshev polynomials T_j and r = (1 - sqrt(1 - alpha^2)) / alpha. So one recurrence serves every alpha.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from likely.compute import checkpoint, parallel_map, row_blocks
from likely.neighbors._index import NeighborIndex
from likely.neighbors._layout import PANEL_ROWS
from likely.neighbors._points import Cases

_STEEPNESS = 6.0
_COMPILED_LINKS = 60_000  # a smaller graph does not repay loading Numba
HELD_OUT_COLUMNS = 128


def affinities(index: NeighborIndex, Q: Any, k: int) -> Any:
    """(q, n) CSR weights of each query's k nearest rows and their ties: a Gaussian, as wide as the k-th is far."""
    pieces = []
    for queries, distances, rows in index._with_ties(Q, k):
        squares = distances if index.metric_ == "cosine" else distances**2
        line, place = np.nonzero(distances <= distances[:, k - 1 : k])
        relative = squares[line, place] / np.maximum(squares[line, k - 1], 1e-300)
        pieces.append((np.exp(-_STEEPNESS * relative), queries[line], rows[line, place]))
    weights, queries, rows = map(np.concatenate, zip(*pieces, strict=True))
    return sparse.csr_array((weights, (queries, rows)), (Q.shape[0], index.rows_.shape[0]))


def normalised_graph(own_affinities: Any) -> Any:
    """S, from the affinities of the indexed rows themselves."""
    W = own_affinities - sparse.diags_array(own_affinities.diagonal())
    W = W + W.T
    scale = sparse.diags_array(np.maximum(W.sum(axis=1), 1e-300) ** -0.5)
    return (scale @ W @ scale).tocsr()


def _series(S: Any, B: np.ndarray, alphas: np.ndarray, tolerance: float, read: Callable) -> np.ndarray:
    """`read((I - alpha S)^-1 B)` for each alpha, up to a factor for each; `read` is linear. B is overwritten."""
    ratios = alphas / (1 + np.sqrt(1 - alphas**2))
    previous, current = B, S @ B
    total = np.multiply.outer(np.ones(len(alphas)), read(B))
    for order in range(1, 2 + int(np.log(tolerance) / np.log(ratios.max()))):
        checkpoint()
        total += np.multiply.outer(2 * ratios**order, read(current))
        _step(S, current, previous)
        previous, current = current, previous
    return total


def _step(S: Any, current: np.ndarray, previous: np.ndarray) -> None:
    """Chebyshev's recurrence, in place: `previous` becomes 2 S current - previous."""
    if S.nnz < _COMPILED_LINKS:
        np.subtract(2 * (S @ current), previous, out=previous)
        return
    from likely.neighbors import _jit

    _jit.chebyshev_step(S.indptr, S.indices, S.data, current, previous)


def spread(S: Any, Y: Any, alphas: np.ndarray, tolerance: float, rows: Any = slice(None)) -> np.ndarray:
    """F[rows] for each alpha, (n_alphas, n_rows, n_columns). Y is sparse."""

    def of_columns(columns: slice) -> np.ndarray:
        width, B = columns.stop - columns.start, np.zeros((Y.shape[0], PANEL_ROWS))
        B[:, :width] = Y[:, columns].toarray()
        return _series(S, B, alphas, tolerance, lambda B: B[rows, :width])

    return np.concatenate(parallel_map(of_columns, row_blocks(Y.shape[1], PANEL_ROWS)), axis=2)


def held_out_scores(S: Any, Y: Any, cases: Cases, alphas: np.ndarray) -> np.ndarray:
    """F at each case's point without that case's own label, (n_alphas, n_cases, n_classes).

    F is linear in Y, so a label's own effect is one more column, which is subtracted. Beyond
    `HELD_OUT_COLUMNS` cases, a few of one class share a column and are held out together.
    """
    n_cases, n_classes = len(cases.point), Y.shape[1]
    sizes = np.bincount(cases.target)
    rank = np.argsort(np.argsort(cases.target, kind="stable")) - (np.cumsum(sizes) - sizes)[cases.target]
    n_columns = -(-sizes // max(1, n_cases // HELD_OUT_COLUMNS))
    column = (np.cumsum(n_columns) - n_columns)[cases.target] + rank % n_columns[cases.target]
    taken = np.minimum(Y[cases.point, cases.target], cases.left_out)
    own = sparse.csc_array((taken, (cases.point, column)), (Y.shape[0], n_columns.sum()))
    F = spread(S, sparse.hstack([Y, own], format="csc"), alphas, 1e-4, cases.point)
    F[:, np.arange(n_cases), cases.target] -= F[:, np.arange(n_cases), n_classes + column]
    return F[:, :, :n_classes]
