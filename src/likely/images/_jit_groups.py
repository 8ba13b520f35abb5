"""Compiled loops of the denoiser: finding alike patches, and moving them to and from the image."""

import numpy as np

from likely.compute import compiled

_SIDE, _STEP = 8, 4


@compiled()
def match(guide: np.ndarray, offsets: np.ndarray, radius: int, costs: np.ndarray, alike: np.ndarray) -> None:
    """Fill each reference patch's row of `alike` with the `offsets` of its nearest patches, the best first.

    References lie every 4 pixels, `radius` inside the edge of `guide`. `costs` holds the squared
    distances, and comes in infinite.
    """
    n_rows, n_columns, size = costs.shape
    width = _STEP * (n_columns + 1)
    sums = np.empty(width, np.float32)
    above, cells = np.zeros(n_columns, np.float32), np.empty(n_columns + 1, np.float32)
    for k in range(len(offsets)):
        down, right = offsets[k, 0] + radius, offsets[k, 1] + radius
        # A patch is 2 x 2 cells of 4 x 4 pixels, each shared with its neighbours.
        for i in range(n_rows + 1):
            for x in range(width):
                sums[x] = 0
            for y in range(_STEP * i, _STEP * (i + 1)):
                here, there = guide[y + radius][radius:], guide[y + down][right:]
                for x in range(width):
                    gap = here[x] - there[x]
                    sums[x] += gap * gap
            for j in range(n_columns + 1):
                cells[j] = sums[4 * j] + sums[4 * j + 1] + sums[4 * j + 2] + sums[4 * j + 3]
            for j in range(n_columns):
                below = cells[j] + cells[j + 1]
                cost, above[j] = above[j] + below, below
                if i > 0 and cost < costs[i - 1, j, size - 1]:
                    place = size - 1
                    while place > 0 and costs[i - 1, j, place - 1] > cost:
                        costs[i - 1, j, place] = costs[i - 1, j, place - 1]
                        alike[i - 1, j, place] = alike[i - 1, j, place - 1]
                        place -= 1
                    costs[i - 1, j, place], alike[i - 1, j, place] = cost, k


@compiled()
def gather(flat: np.ndarray, width: int, corners: np.ndarray, patches: np.ndarray) -> None:
    """Copy the patch at each of `corners` to a row of `patches`."""
    for p in range(len(corners)):
        for y in range(_SIDE):
            start = np.uint64(corners[p] + y * width)  # unsigned, so that no index is checked for wrapping
            for x in range(_SIDE):
                patches[p, y * _SIDE + x] = flat[start + np.uint64(x)]


@compiled()
def scatter(flat: np.ndarray, width: int, corners: np.ndarray, patches: np.ndarray) -> None:
    """Add each row of `patches` to the patch at its corner."""
    for p in range(len(corners)):
        for y in range(_SIDE):
            start = np.uint64(corners[p] + y * width)
            for x in range(_SIDE):
                flat[start + np.uint64(x)] += patches[p, y * _SIDE + x]
