"""Collaborative filtering of groups of alike patches (BM3D; Dabov, Foi, Katkovnik and Egiazarian 2007).

A group is a stack of 8 x 8 patches, which a transform of each and a Haar transform across them
make sparse. The first pass drops small coefficients. Its result is the pilot of the second, which takes
each coefficient to be N(0, pilot^2) and gives its posterior mean and variance.
"""

from collections.abc import Callable
from functools import cache
from itertools import product

import numpy as np
from scipy import fft

from likely.compute import parallel_iter, progress, row_blocks

SIDE, STEP, RADIUS, GROUP = 8, 4, 15, 16
STRIP = 2 * RADIUS + STEP  # the width of the pixels that one cell of a reference patch is compared with
_SEARCH_SHAPE = 33, 32  # the places of 2 RADIUS + 1 rows of a strip, in rows of whole vectors
_TILE = 48  # references along a side
_RAW_SHARE = 0.2  # of the noisy image in the second matching, for detail that the pilot lost
_TAPER = np.kaiser(SIDE, 2.5).astype(np.float32)

# From the mean brightness of n patches to their noise variance in each channel, (channels, n).
NoiseCurve = Callable[[np.ndarray], np.ndarray]


def _wavelet(size: int, smoothing: float) -> np.ndarray:
    """A periodic wavelet transform whose first row is the mean: Haar's for 0, the 1.3 spline's for 1/8."""
    if size == 1:
        return np.ones((1, 1))
    sums, gaps = (np.kron(np.eye(size // 2), pair) for pair in ([1, 1], [1, -1]))
    sums += smoothing * (np.roll(gaps, -1, axis=0) - np.roll(gaps, 1, axis=0))
    return np.vstack([_wavelet(size // 2, smoothing) @ sums, gaps])


def _basis(line: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The matrices that take a line of 8 pixels to its coefficients, and those to tapered pixels."""
    forward = (line / np.linalg.norm(line, axis=1, keepdims=True)).astype(np.float32)
    return forward, _TAPER[:, None] * np.linalg.inv(forward)


# The passes use different bases, so that the second does not confirm the errors of the first.
_WAVELETS, _COSINES = _basis(_wavelet(SIDE, 1 / 8)), _basis(fft.dct(np.eye(SIDE), axis=0))
TO_FREQUENCIES = np.kron(_COSINES[0], _COSINES[0]).T


def filtered(planes: np.ndarray, noise_var: NoiseCurve) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The pilot, the mean and the variance of (channels, height, width) planes, the first being brightness."""
    _, height, width = planes.shape
    # Every pixel is then under as many reference patches as any other.
    margin = RADIUS + STEP
    padding = (0, 0), (margin, margin + -height % STEP), (margin, margin + -width % STEP)
    inside = np.s_[:, margin : margin + height, margin : margin + width]
    noisy = np.pad(planes, padding, mode="symmetric")
    pilot = np.pad(_one_pass(noisy, None, noise_var)[0][inside], padding, mode="symmetric")
    mean, variance = _one_pass(noisy, pilot, noise_var)
    return pilot[inside], mean[inside], variance[inside]


def _one_pass(
    noisy: np.ndarray, pilot: np.ndarray | None, noise_var: NoiseCurve
) -> tuple[np.ndarray, np.ndarray]:
    spans = [
        [
            slice(STEP * block.start, STEP * (block.stop + 1) + 2 * RADIUS)
            for block in row_blocks((side - 2 * RADIUS) // STEP - 1, _TILE)
        ]
        for side in noisy.shape[1:]
    ]
    tiles = [(slice(None), *span) for span in product(*spans)]
    work = parallel_iter(
        lambda at: _filter_tile(noisy[at], None if pilot is None else pilot[at], noise_var), tiles
    )
    sums = total, weight, variance = [np.zeros_like(noisy) for _ in range(3)]
    for done, (at, parts) in enumerate(zip(tiles, work, strict=True)):
        progress("Denoising", (done / len(tiles) + (pilot is not None)) / 2)
        for whole, part in zip(sums, parts.swapaxes(0, 1), strict=True):
            whole[at] += part
    weight.clip(np.finfo(np.float32).tiny, np.inf, out=weight)  # no patch may reach a corner of the padding
    return np.divide(total, weight, out=total), np.divide(variance, weight, out=variance)


@cache
def _search() -> tuple[np.ndarray, np.ndarray]:
    """The `ranks` and `places` of `match`: a disc round the reference, in which nearer places win ties."""
    rows, columns = np.divmod(np.arange(np.prod(_SEARCH_SHAPE)), STRIP)
    distance = np.hypot(rows - RADIUS, columns - RADIUS)
    places = np.argsort(distance, kind="stable")[: np.count_nonzero(distance < RADIUS + 0.9)]
    ranks = np.full(len(distance), 2**31 - 1, np.uint32)
    ranks[places] = np.arange(len(places))
    return ranks.reshape(_SEARCH_SHAPE), places


def _members(guide: np.ndarray) -> np.ndarray:
    """(members, groups): the flat position of each patch's top left corner. The reference comes first."""
    from likely.images._jit_groups import match

    rows, columns = (np.arange(0, side - 2 * RADIUS - SIDE + 1, STEP) for side in guide.shape)
    alike, width = np.empty((GROUP, len(rows), len(columns)), np.int32), guide.shape[1]
    match(guide, *_search(), alike)
    return (alike + alike // STRIP * (width - STRIP) + (rows[:, None] * width + columns)).reshape(GROUP, -1)


def _filter_tile(noisy: np.ndarray, pilot: np.ndarray | None, noise_var: NoiseCurve) -> np.ndarray:
    """Weighted sums of the estimates, of 1 and of the variances: (channels, 3, height, width)."""
    from likely.images._jit_groups import filter_groups, mix

    channels, height, width = noisy.shape
    guide = noisy[0] if pilot is None else pilot[0]
    members = _members(guide + _RAW_SHARE * (noisy[0] - guide))
    variances = noise_var(_reference_means(guide))
    sums = np.zeros((channels, 3, height * width), np.float32)
    padded = np.zeros((2, (height + SIDE) * width), np.float32)
    for c, own in enumerate(sums):
        steer, basis = (np.zeros(0, np.float32), _WAVELETS) if pilot is None else (pilot[c].ravel(), _COSINES)
        filter_groups(noisy[c].ravel(), steer, width, members, variances[c], *basis, own)
        for tallies in own[1:]:  # what lies at each patch's corner is tapered over the patch
            padded[0, SIDE - 1 :][: len(tallies)] = tallies
            mix(_TAPER[None], padded[0], 1, len(tallies), padded[1, (SIDE - 1) * width :])
            mix(_TAPER[None], padded[1], width, len(tallies), tallies)
    return sums.reshape(channels, 3, height, width)


def _reference_means(guide: np.ndarray) -> np.ndarray:
    """The mean of each reference patch."""
    means = guide[RADIUS:-RADIUS, RADIUS:-RADIUS]
    for _ in "down", "across":
        cells = means.reshape(-1, STEP, means.shape[1]).sum(axis=1)
        means = (cells[1:] + cells[:-1]).T / SIDE
    return means.ravel()
