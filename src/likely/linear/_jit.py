"""Compiled loops."""

import numpy as np

from likely.compute import compiled


@compiled()
def coordinate_descent(
    H: np.ndarray, b: np.ndarray, gradient: np.ndarray, l1: float, l2: float, enough: float, max_sweeps: int
) -> bool:
    """Sweep until the gain still to come seems under `enough`. Updates `b` and `gradient` in place."""
    previous = np.inf
    for _ in range(max_sweeps):
        gain = 0.0
        for j in range(len(b)):
            pull = H[j, j] * b[j] - gradient[j]
            bend = H[j, j] + l2
            new = np.sign(pull) * (abs(pull) - l1) / bend if abs(pull) > l1 and bend > 0 else 0.0
            change = new - b[j]
            if change != 0:
                b[j] = new
                gain += bend * change * change
                row = H[j]
                for i in range(len(b)):
                    gradient[i] += change * row[i]
        if gain <= enough * (1 - gain / previous):  # the sum of a geometric series of gains
            return True
        previous = gain
    return False
