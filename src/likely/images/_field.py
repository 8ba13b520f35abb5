"""The missing pixels as the mean of a Gaussian Markov random field that follows the image's edges.

    p(u) ~ exp(-|A u|^2),    A u = -div(D grad u)

With D = I this is biharmonic interpolation. Here D is near the inverse of the local structure tensor, so
the field is stiff along edges and slack across them. D and u are improved in turn.
"""

from itertools import product

import numpy as np

from likely.compute import parallel_map, row_blocks
from likely.images import _jit_field as jit

_TILE, _WIDEST, _REACH = 45_000, 512, 10  # pixels
_BORDER, _RUN = 4, 8
_ISOTROPY = 0.07
_TOLERANCE = 1e-3  # of the squared residual, relative to its start


def relax(planes: np.ndarray, missing: np.ndarray, rounds: tuple[int, ...]) -> None:
    """Move the missing pixels of (channels, height, width) planes to the field's mean, in place.

    `rounds` holds the most steps after each estimate of D. Few steps mend only what is local, so the planes
    must start right at larger scales. That also lets tiles be solved apart.
    """

    height, width = missing.shape

    def solve(core: tuple[slice, slice]) -> tuple[np.ndarray, np.ndarray]:
        rows, columns = np.divmod(np.flatnonzero(missing[core]), core[1].stop - core[1].start)
        rows, columns = rows + core[0].start, columns + core[1].start
        top, left = max(0, rows[0] - _REACH), max(0, columns.min() - _REACH)
        bottom, right = min(height, rows[-1] + _REACH + 1), min(width, columns.max() + _REACH + 1)
        # Where a hole is cut, the coarser solution holds its edge.
        held = 2 * (top > 0), 2 * (bottom < height), 2 * (left > 0), 2 * (right < width)
        u = _solve(planes[:, top:bottom, left:right], missing[top:bottom, left:right], held, rounds)
        places = rows * u.shape[2] + columns + ((_BORDER - top) * u.shape[2] + _BORDER - left)
        return rows * width + columns, u.reshape(len(u), -1).take(places, axis=1)

    tiles = product(row_blocks(height, _TILE // min(width, _WIDEST)), row_blocks(width, _WIDEST))
    for places, solved in parallel_map(solve, [core for core in tiles if missing[core].any()]):
        for plane, values in zip(planes, solved, strict=True):
            plane.ravel()[places] = values


def smoothed(planes: np.ndarray) -> np.ndarray:
    jit.smooth(planes, out := np.empty_like(planes))
    return out


def widened(marked: np.ndarray) -> np.ndarray:
    """The marked pixels and their eight neighbours. SciPy's dilation is far slower."""
    across = marked.copy()
    across[:, 1:] |= marked[:, :-1]
    across[:, :-1] |= marked[:, 1:]
    around = across.copy()
    around[1:] |= across[:-1]
    around[:-1] |= across[1:]
    return around


def _solve(
    planes: np.ndarray, missing: np.ndarray, held: tuple[int, ...], rounds: tuple[int, ...]
) -> np.ndarray:
    """The solved planes, within a border. So many lines are `held` at the top, bottom, left and right."""
    height, width = missing.shape
    # A border without links keeps every read within the arrays.
    shape = height + height % 2 + 2 * _BORDER, width + -(width + 2 * _BORDER) % _RUN + 2 * _BORDER
    u, free = np.zeros((len(planes), *shape), np.float32), np.zeros(shape, bool)
    u[:, _BORDER : _BORDER + height, _BORDER : _BORDER + width] = planes
    inner = np.s_[held[0] : height - held[1], held[2] : width - held[3]]
    free[_BORDER:, _BORDER:][inner] = missing[inner]
    cells = np.zeros(shape[0], np.float32), np.zeros(shape[1], np.float32)
    cells[0][_BORDER : _BORDER + height - 1] = cells[1][_BORDER : _BORDER + width - 1] = 1
    links, work = np.empty((4, *shape), np.float32), np.zeros((3, free.size), np.float32)
    problem = free.ravel(), links.reshape(4, -1), np.uint64(shape[1]), _runs(free)
    for n_steps in rounds:
        tensor = np.zeros((3, shape[0] // 2, shape[1] // 2), np.float32)
        for plane in u:
            jit.add_structure(plane, *cells, tensor)
        jit.link(smoothed(tensor), _ISOTROPY, *cells, links)
        for plane in u:
            jit.relax(plane.ravel(), *problem, n_steps, _TOLERANCE, work)
    return u


def _runs(free: np.ndarray) -> np.ndarray:
    """(start, stop) of flat stretches that cover the free pixels and their neighbours."""
    flat, width = free.ravel(), free.shape[1]
    words = np.zeros(len(flat), bool)
    words[1:-1] = flat[:-2] | flat[1:-1] | flat[2:]
    across = (words.view(np.uint64) > 0).reshape(-1, width // _RUN)  # a word holds one run's worth of pixels
    active = (across[:-2] | across[1:-1] | across[2:]).ravel()
    return (_RUN * (1 + np.flatnonzero(active[1:] != active[:-1])) + width).astype(np.uint64).reshape(-1, 2)
