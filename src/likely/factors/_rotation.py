"""The rotation that makes whitened data most independent.

It has FastICA's fixed points, for the contrast log cosh, and finds one by L-BFGS over rotations with an
approximate Hessian as preconditioner (Ablin, Cardoso and Gramfort, "Faster ICA under orthogonal
constraint", 2018). Most steps are taken on a share of the rows.
"""

from collections import deque
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import linalg

from likely.compute import Rows, map_reduce

_CHUNK_CELLS = 1 << 16  # so that a chunk's temporaries stay in cache
_MOST_STEPS = 500
_MEMORY = 7
_TOLERANCE = 0.05  # of the gradient, times the root of the number of rows
_LEAST_CURVATURE = 0.01
_ROWS_PER_SOURCE, _FEWEST_ROWS = 100, 2000  # in the first share of the rows


class Rotation(NamedTuple):
    matrix: np.ndarray  # (k, k): the sources are Z @ matrix.T
    n_iter: int
    converged: bool


class _Point(NamedTuple):
    """Means over the rows, with y the sources and g = tanh."""

    rotation: np.ndarray
    contrast: np.ndarray  # (k,): E log cosh y, plus a constant
    cross: np.ndarray  # (k, k): E g(y_i) y_j
    excess: np.ndarray  # (k,): E g'(y) - E g(y) y; positive for heavy tails, and 0 for a Gaussian

    def gradient(self, signs: np.ndarray) -> np.ndarray:
        signed = signs[:, None] * self.cross
        return (signed - signed.T) / 2


def _sums(rotation: np.ndarray, chunk: tuple[np.ndarray, ...]) -> tuple[np.ndarray, ...]:
    Y = rotation @ chunk[0].T
    g = np.tanh(Y)
    cross, squares = g @ Y.T, np.einsum("ij,ij->i", g, g)
    # log cosh y = |y| - log(1 + |tanh y|), which cannot overflow.
    np.abs(g, out=g)
    g += 1
    # Multiplying is far cheaper than taking logarithms, and 16 factors from 1 to 2 are safe.
    whole = g.shape[1] // 16 * 16
    products = np.hstack([g[:, :whole].reshape(len(g), 16, -1).prod(axis=1), g[:, whole:]])
    contrast = np.abs(Y, out=Y).sum(axis=1).astype(float) - np.log(products).sum(axis=1)
    return contrast, cross.astype(float), squares.astype(float)


def _measure(rotation: np.ndarray, rows: Rows) -> _Point:
    sums = map_reduce(partial(_sums, rotation.astype(np.float32)), rows)
    contrast, cross, squares = (total / rows.n_rows for total in sums)
    return _Point(rotation, contrast, cross, 1 - squares - np.diagonal(cross))


def _direction(gradient: np.ndarray, curvature: np.ndarray, memory: deque) -> np.ndarray:
    """L-BFGS's two loops."""
    q, weights = gradient.copy(), []
    for step, change, inverse in reversed(memory):
        weights.append(inverse * np.vdot(step, q))
        q -= weights[-1] * change
    q /= curvature
    for (step, change, inverse), weight in zip(memory, reversed(weights), strict=True):
        q += (weight - inverse * np.vdot(change, q)) * step
    return -q


def _descend(Z: np.ndarray, rotation: np.ndarray, tol: float) -> Rotation:
    rows = Rows(Z, size=max(1024, _CHUNK_CELLS // Z.shape[1]))
    point, signs = _measure(rotation, rows), np.zeros(len(rotation))
    memory: deque[tuple[np.ndarray, np.ndarray, float]] = deque(maxlen=_MEMORY)
    for n_iter in range(1, _MOST_STEPS + 1):
        last_signs, signs = signs, np.where(point.excess > 0, 1.0, -1.0)
        if (signs != last_signs).any():
            memory.clear()
        gradient, spread = point.gradient(signs), np.abs(point.excess)
        if np.abs(gradient).max() < tol:
            return Rotation(point.rotation, n_iter, True)
        step = _direction(gradient, np.maximum((spread + spread[:, None]) / 2, _LEAST_CURVATURE), memory)
        step /= max(1.0, np.abs(step).max())
        for _ in range(8):
            moved = _measure(linalg.expm(step) @ point.rotation, rows)
            if signs @ (moved.contrast - point.contrast) < 0:
                break
            step /= 2
        else:
            if not memory:  # no step down can be told from rounding
                return Rotation(point.rotation, n_iter, True)
            memory.clear()
            continue
        change = moved.gradient(signs) - gradient
        if (product := np.vdot(step, change)) > 0:
            memory.append((step, change, 1 / product))
        point = moved
    return Rotation(point.rotation, _MOST_STEPS, False)


def independent_rotation(Z: np.ndarray, rng: np.random.Generator) -> Rotation:
    """For whitened float32 rows. It stops where the gradient is far below its own sampling error."""
    n, k = Z.shape
    rotation = np.linalg.qr(rng.normal(size=(k, k)))[0]
    size, n_iter = max(_FEWEST_ROWS, _ROWS_PER_SOURCE * k), 0
    while 3 * size <= n:
        share = Z[np.sort(rng.choice(n, size, replace=False, shuffle=False))]
        # The contrast assumes white data, which a share of it is only roughly.
        values, vectors = np.linalg.eigh((share.T @ share).astype(float) / size)
        share = share @ (vectors / np.sqrt(values.clip(0.1)) @ vectors.T).astype(np.float32)
        rotation, steps, _ = _descend(share, rotation, 0.3 / np.sqrt(size))
        size, n_iter = 4 * size, n_iter + steps
    last = _descend(Z, rotation, _TOLERANCE / np.sqrt(max(n, _FEWEST_ROWS)))
    return last._replace(n_iter=n_iter + last.n_iter)
