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
_BORDER, _RUN = 8, 16
_ISOTROPY = 0.07
_TOLERANCE = 1e-3  # of the squared residual, relative to its start


def relax(planes: np.ndarray, missing: np.ndarray, rounds: tuple[int, ...]) -> None:
    """Move the missing pixels of (channels, height, width) planes to the field's mean, in place.

    `rounds` holds the most steps after each estimate of D. Few steps mend only what is local, so the planes
    must start right at larger scales. That also lets tiles be solved apart.
    """

    def solve(core: tuple[slice, slice]) -> np.ndarray:
        # Only rows and columns near this tile's own holes take part.
        lines = [_near(missing[core], axis, core[axis].start, missing.shape[axis]) for axis in (0, 1)]
        box = tuple(slice(numbers[0], numbers[-1] + 1) for numbers in lines)
        tile, free = planes[:, box[0], box[1]], missing[box]
        for axis, numbers in zip((-2, -1), lines, strict=True):
            if len(numbers) < free.shape[axis]:
                tile, free = (array.take(numbers - numbers[0], axis) for array in (tile, free))
        # Where a hole is cut, the coarser solution holds its edge.
        uncut = [_uncut(numbers, side) for numbers, side in zip(lines, missing.shape, strict=True)]
        solved = _solve(tile, free & uncut[0][:, None] & uncut[1], rounds)
        rows, columns = (slice(*n.searchsorted([c.start, c.stop])) for n, c in zip(lines, core, strict=True))
        return solved[:, rows, columns].reshape(len(planes), -1).compress(free[rows, columns].ravel(), axis=1)

    height, width = missing.shape
    tiles = product(row_blocks(height, _TILE // min(width, _WIDEST)), row_blocks(width, _WIDEST))
    cores = [core for core in tiles if missing[core].any()]
    for core, solved in zip(cores, parallel_map(solve, cores), strict=True):
        rows, columns = np.divmod(np.flatnonzero(missing[core]), core[1].stop - core[1].start)
        places = (rows + core[0].start) * missing.shape[1] + columns + core[1].start
        for plane, values in zip(planes, solved, strict=True):
            plane.ravel()[places] = values


def smoothed(planes: np.ndarray) -> np.ndarray:
    """Planes under a binomial filter of 7 x 7. They must have a border of 3 zeros, which is spoilt."""
    first, second = np.zeros_like(planes), np.zeros_like(planes)
    jit.smooth(planes.ravel(), planes.shape[-1], first.ravel())
    jit.smooth(first.ravel(), 1, second.ravel())
    return second


def widened(marked: np.ndarray) -> np.ndarray:
    """The marked pixels and their eight neighbours. SciPy's dilation is far slower."""
    across = marked.copy()
    across[:, 1:] |= marked[:, :-1]
    across[:, :-1] |= marked[:, 1:]
    around = across.copy()
    around[1:] |= across[:-1]
    around[:-1] |= across[1:]
    return around


def _near(marked: np.ndarray, axis: int, first: int, side: int) -> np.ndarray:
    """The numbers of the rows (axis 0) or columns within reach of marked pixels, whose first is `first`."""
    numbers = np.flatnonzero(np.convolve(marked.any(1 - axis), np.ones(2 * _REACH + 1))) + (first - _REACH)
    return numbers[(numbers >= 0) & (numbers < side)]


def _uncut(numbers: np.ndarray, side: int) -> np.ndarray:
    """Whether the lines two before and two after each are there too, or else beyond the image."""
    around = np.concatenate([[-2, -1], numbers, [side, side + 1]])
    return around[4:] - around[:-4] == 4


def _solve(planes: np.ndarray, missing: np.ndarray, rounds: tuple[int, ...]) -> np.ndarray:
    height, width = missing.shape
    # A border without links keeps every read within the arrays.
    shape = height + height % 2 + 2 * _BORDER, width + -width % _RUN + 2 * _BORDER
    at = np.s_[..., _BORDER : _BORDER + height, _BORDER : _BORDER + width]
    u, links = np.zeros((len(planes), *shape), np.float32), np.zeros((4, *shape), np.float32)
    free, cells = np.zeros((2, *shape), np.float32)
    u[at], free[at] = planes, missing
    cells[at][:-1, :-1] = 1
    runs, work = _runs(free > 0), np.empty((4, free.size), np.float32)
    for n_steps in rounds:
        jit.link(_conduction(u, cells), cells, links)
        for plane in u:
            work.fill(0)
            jit.relax(
                plane.ravel(), free.ravel(), links.reshape(4, -1), shape[1], runs, n_steps, _TOLERANCE, work
            )
    return u[at]


def _conduction(u: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """The xx, xy and yy of D, at half size. Its trace is 2, and it is I where `u` is flat."""
    tensor = np.zeros((3, u.shape[1] // 2, u.shape[2] // 2), np.float32)
    for plane in u:
        jit.add_structure(plane, cells, tensor)
    tensor = smoothed(tensor)
    tensor[::2] += _ISOTROPY * (tensor[0] + tensor[2]) + 1e-20
    conduction = tensor[::-1] * (2 / (tensor[0] + tensor[2]))
    conduction[1] *= -1
    return conduction


def _runs(free: np.ndarray) -> np.ndarray:
    """(start, stop) of flat stretches that cover the free pixels and their neighbours."""
    words = widened(free).ravel().view(np.uint64)
    active = (words[::2] | words[1::2]) > 0  # two words hold one run's worth of pixels
    return (_RUN * (1 + np.flatnonzero(active[1:] != active[:-1]))).astype(np.uint64).reshape(-1, 2)
