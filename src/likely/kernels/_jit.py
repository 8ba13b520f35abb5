"""The compiled loops of the support vector solvers.

Both minimise  coef' K coef / 2 − target' coef + epsilon |coef|₁  for  low ≤ coef ≤ high.
"""

import numpy as np

from likely.compute import compiled

CANNOT = 1e30
# A positive score's leading bits and its position share one integer, so that the search for the best
# score is a plain integer maximum, which vectorises.
_POSITION = 0x3FF


@compiled()
def _shifts(coef: float, low: float, high: float, epsilon: float) -> tuple[float, float]:
    """What to add to a row's residual for the gain from raising its coefficient, and the cost of lowering it."""
    up = -CANNOT if coef >= high else (-epsilon if coef >= 0 else epsilon)
    down = CANNOT if coef <= low else (-epsilon if coef > 0 else epsilon)
    return up, down


@compiled()
def _key(score: np.float32, position: int) -> np.int32:
    return np.int32((np.float32(score).view(np.int32) & ~_POSITION) | position)


@compiled()
def fill_slopes(
    residual: np.ndarray, coef: np.ndarray, bounds: np.ndarray, epsilon: float, slopes: np.ndarray
) -> None:
    """`slopes[0]` becomes each row's gain from a rise, and `slopes[1]` its gain from a fall."""
    for i in range(len(coef)):
        up, down = _shifts(coef[i], bounds[0, i], bounds[1, i], epsilon)
        slopes[0, i], slopes[1, i] = residual[i] + up, -residual[i] - down


@compiled(fastmath=True)
def subtract_rows(residual: np.ndarray, cache: np.ndarray, slots: np.ndarray, change: np.ndarray) -> None:
    """residual −= change @ cache[slots]"""
    for a in range(len(slots)):
        if change[a] != 0:
            row, factor = cache[slots[a]], change[a]
            for i in range(len(residual)):
                residual[i] -= factor * row[i]


@compiled(fastmath=True, error_model="numpy")
def optimise_pairs(
    cache: np.ndarray,
    slots: np.ndarray,
    rows: np.ndarray,
    residual: np.ndarray,
    coef: np.ndarray,
    bounds: np.ndarray,
    epsilon: float,
    tolerance: float,
    K: np.ndarray,
    work: np.ndarray,
) -> None:
    """Sequential minimal optimisation of `coef[rows]`, keeping their sum. Their RBF rows are `cache[slots]`.

    Pairs are chosen by second-order gain (Fan, Chen and Lin, 2005). `K`, (m, m), and `work`, (4, m),
    are float32 scratch space.
    """
    m, low, high = len(rows), bounds[0], bounds[1]
    r, up, down, gathered = work[0], work[1], work[2], work[3]
    i = np.intp(0)
    for a in range(m):
        r[a], gathered[a] = residual[rows[a]], 0
        up[a], down[a] = _shifts(coef[rows[a]], low[rows[a]], high[rows[a]], epsilon)
        if r[a] + up[a] > r[i] + up[i]:
            i = np.intp(a)
    for _ in range(20 * m):
        K_i = _gather(K, gathered, i, cache[slots[i]], rows)
        gain, key, widest = r[i] + up[i], np.int32(0), np.int32(0)
        for a in range(m):
            gap = gain - (r[a] + down[a])
            widest = max(widest, _key(gap, 0))
            key = max(key, _key(gap * abs(gap) / (np.float32(1.00001) - K_i[a]), a))
        if widest <= _key(np.float32(tolerance), 0):
            return
        j = np.intp(key & _POSITION)
        K_j, p, q = _gather(K, gathered, j, cache[slots[j]], rows), rows[i], rows[j]
        # A step stops at a bound, or at zero, where the slope changes.
        top, bottom = high[p] if coef[p] >= 0 else 0.0, low[q] if coef[q] <= 0 else 0.0
        step = min((gain - r[j] - down[j]) / (2.00002 - 2 * K_i[j]), min(top - coef[p], coef[q] - bottom))
        coef[p] = top if step == top - coef[p] else coef[p] + step
        coef[q] = bottom if step == coef[q] - bottom else coef[q] - step
        up[i], down[i] = _shifts(coef[p], low[p], high[p], epsilon)
        up[j], down[j] = _shifts(coef[q], low[q], high[q], epsilon)
        # Row j can rise again, so measured from just below its gain the best gain is positive.
        short = np.float32(step)
        base, key = r[j] - short * (K_i[j] - K_j[j]) + up[j] - np.float32(0.01), np.int32(0)
        for a in range(m):
            r[a] -= short * (K_i[a] - K_j[a])
            key = max(key, _key(r[a] + up[a] - base, a))
        i = np.intp(key & _POSITION)


@compiled()
def _gather(K: np.ndarray, gathered: np.ndarray, a: np.intp, row: np.ndarray, rows: np.ndarray) -> np.ndarray:
    if not gathered[a]:
        gathered[a] = 1
        for b in range(len(rows)):
            K[a, b] = row[np.uint64(rows[b])]
    return K[a]


@compiled(fastmath=True, error_model="numpy")
def sweep_coordinates(
    data: np.ndarray,
    indices: np.ndarray,
    indptr: np.ndarray,
    squared_norms: np.ndarray,
    target: np.ndarray,
    bounds: np.ndarray,
    epsilon: float,
    order: np.ndarray,
    coef: np.ndarray,
    weights: np.ndarray,
    gains: np.ndarray,
) -> None:
    """One sweep of dual coordinate descent (Hsieh et al., 2008) over the rows `order` of a CSR matrix.

    It keeps `weights` equal to X' coef, and notes in `gains` the best slope that each row had.
    """
    for i in order:
        residual = target[i]
        for cell in range(np.uint64(indptr[i]), np.uint64(indptr[i + 1])):
            residual -= data[cell] * weights[np.uint32(indices[cell])]
        up, down = _shifts(coef[i], bounds[0, i], bounds[1, i], epsilon)
        gains[i] = max(residual + up, -residual - down)
        if gains[i] > 0:
            free = coef[i] * squared_norms[i] + residual
            shrunk = (max(free - epsilon, 0.0) + min(free + epsilon, 0.0)) / squared_norms[i]
            new = min(max(shrunk, bounds[0, i]), bounds[1, i])
            change, coef[i] = new - coef[i], new
            for cell in range(np.uint64(indptr[i]), np.uint64(indptr[i + 1])):
                weights[np.uint32(indices[cell])] += change * data[cell]
