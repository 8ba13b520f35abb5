"""The graphical lasso at one penalty:

    minimise  tr(S P) - log det P + alpha sum_{i != j} |P_ij|

S is a correlation matrix, which may be singular.
"""

from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.csgraph import connected_components

from likely.compute import checkpoint, row_blocks

_MOST_SWEEPS = 500
_SMALL = 32  # columns, up to which finding the components costs more than it saves
_NEWTON_COLUMNS, _NEWTON_STEPS = 24, 30  # within these, a whole path takes far less time than loading Numba


class Solution(NamedTuple):
    alpha: float
    precision: np.ndarray
    W: np.ndarray  # the covariance, within alpha of S: the dual variable
    log_det: float  # of the precision
    n_iter: int
    converged: bool

    @classmethod
    def empty(cls, d: int) -> "Solution":
        """The graph without edges, which is the solution for a penalty of 1 or more."""
        return cls(1.0, np.eye(d), np.eye(d), 0.0, 0, True)


def solve(S: np.ndarray, alpha: float, start: Solution, gap: float) -> Solution:
    """From the solution at a larger penalty, until the duality gap is at most `gap` for each column.

    The graph's components are those of |S| > alpha (Mazumder and Hastie, 2012), and each is solved alone.
    """
    # On the line from S to the last covariance, this point is both feasible and positive definite.
    W = S + min(1.0, alpha / start.alpha) * (start.W - S)
    if len(S) <= _NEWTON_COLUMNS and (solution := _solve_by_newton(S, W, alpha, gap)):
        return solution
    B = -start.precision / np.diagonal(start.precision)[:, None]
    np.fill_diagonal(B, 0)
    labels = np.zeros(len(S), int)
    if len(S) > _SMALL:
        labels = connected_components(sparse.csr_array(np.abs(S) > alpha), directed=False)[1]
    if not labels.any():
        return _solve_connected(S, W, B, alpha, gap)
    precision, covariance, parts = np.eye(len(S)), np.eye(len(S)), [Solution.empty(0)]
    for label in np.flatnonzero(np.bincount(labels) > 1):
        block = np.ix_(*[np.flatnonzero(labels == label)] * 2)
        parts.append(_solve_connected(S[block], W[block], B[block], alpha, gap))
        precision[block], covariance[block] = parts[-1].precision, parts[-1].W
    log_det, n_iter = sum(part.log_det for part in parts), max(part.n_iter for part in parts)
    return Solution(alpha, precision, covariance, log_det, n_iter, all(part.converged for part in parts))


def _solve_by_newton(S: np.ndarray, W: np.ndarray, alpha: float, gap: float) -> Solution | None:
    """Projected Newton steps on the dual: maximise log det W within alpha of S. None if they stall.

    The edges are the entries of W that press on their bounds. A step finds the precision P with only those
    edges for which W P W equals W on them and on the diagonal, and goes to 2 W - W P W.
    """
    d, precision, log_det_W = len(S), np.linalg.inv(W), _log_det(W)
    is_diagonal, is_upper = np.eye(d, dtype=bool), ~np.tri(d, k=-1, dtype=bool)
    reach = alpha * ~is_diagonal
    for n_iter in range(1, _NEWTON_STEPS + 1):
        is_held = is_diagonal | ((W - S) * np.sign(precision) > (1 - 1e-6) * alpha)
        i, j = np.nonzero(is_held & is_upper)
        W_i, W_j = W[i], W[j]
        hessian = W_i.take(i, axis=1) * W_j.take(j, axis=1) + W_i.take(j, axis=1) * W_j.take(i, axis=1)
        _, entries, failed = linalg.lapack.dposv(hessian.T, W[i, j], overwrite_a=True)
        if failed:
            return None
        half = np.zeros((d, d))
        half[i, j] = entries
        P, step = half + half.T, W @ half @ W
        step = np.where(is_held, 0, W - step - step.T)
        for share in 0.5 ** np.arange(20):
            moved = S + (W - S + share * step).clip(-reach, reach)
            if (reached := _log_det(moved)) > log_det_W - 1e-10:
                break
        else:
            return None
        W, log_det_W, log_det = moved, reached, _log_det(P)
        if _duality_gap(S, alpha, P, log_det + log_det_W) <= gap * d:
            return Solution(alpha, P, W, log_det, n_iter, True)
        precision = np.linalg.inv(W)
    return None


def _duality_gap(S: np.ndarray, alpha: float, precision: np.ndarray, log_dets: float) -> float:
    """`log_dets` is the sum of the precision's and the covariance's."""
    return np.vdot(S, precision) + alpha * (np.abs(precision).sum() - np.trace(precision)) - log_dets - len(S)


def _solve_connected(S: np.ndarray, W: np.ndarray, B: np.ndarray, alpha: float, gap: float) -> Solution:
    from likely.graphs._jit import sweep_columns

    d = len(S)
    blocks, goal, change = row_blocks(d, max(1, 100_000 // d)), np.sqrt(gap) * alpha / 2, alpha
    for n_iter in range(1, _MOST_SWEEPS + 1):
        tol, change = min(change, alpha) / 30, 0.0
        for block in blocks:
            checkpoint()
            change = max(change, sweep_columns(S, W, B, alpha, max(tol, goal / 30), block.start, block.stop))
        if change > goal:
            continue
        precision = (np.eye(d) - B) / (1 - np.einsum("ij,ij->i", B, W))[:, None]
        precision = (precision + precision.T) / 2
        log_det = _log_det(precision)
        if _duality_gap(S, alpha, precision, log_det + _log_det(W)) <= gap * d:
            return Solution(alpha, precision, W, log_det, n_iter, True)
        goal = min(goal, change) / 3
    # Unlike the regressions, W is positive definite at every step.
    return Solution(alpha, linalg.pinvh(W), W, -_log_det(W), _MOST_SWEEPS, False)


def _log_det(A: np.ndarray) -> float:
    """Minus infinity unless A is positive definite."""
    factor, failed = linalg.lapack.dpotrf(A.T, clean=False)
    return -np.inf if failed else 2 * np.log(np.diagonal(factor)).sum()
