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

SIDE = 8
_STEP, _RADIUS, _GROUP, _TILE = 4, 15, 16, 48
_THRESHOLD = 2.8  # standard deviations
_PILOT_SHRINKAGE = 0.75  # the share of a coefficient's power that the pilot is taken to have kept
_RAW_SHARE = 0.2  # of the noisy image in the second matching, for detail that the pilot lost
_BATCH = 48  # groups that are transformed together, within the cache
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


def _unit_rows(matrix: np.ndarray) -> np.ndarray:
    return (matrix / np.linalg.norm(matrix, axis=1, keepdims=True)).astype(np.float32)


def _basis(line: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The matrices that take a row of 64 pixels to its coefficients, and those to tapered pixels."""
    forward = _unit_rows(np.kron(line, line)).T
    return forward, np.linalg.inv(forward) * np.kron(_TAPER, _TAPER)


# The passes use different bases, so that the second does not confirm the errors of the first.
_WAVELETS, _COSINES = _basis(_wavelet(SIDE, 1 / 8)), _basis(fft.dct(np.eye(SIDE), axis=0))
_HAAR = _unit_rows(_wavelet(_GROUP, 0))
TO_FREQUENCIES = _COSINES[0]


def filtered(planes: np.ndarray, noise_var: NoiseCurve) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The pilot, the mean and the variance of (channels, height, width) planes, the first being brightness."""
    _, height, width = planes.shape
    # Every pixel is then under as many reference patches as any other.
    margin = _RADIUS + _STEP
    padding = (0, 0), (margin, margin + -height % _STEP), (margin, margin + -width % _STEP)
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
            slice(_STEP * block.start, _STEP * (block.stop + 1) + 2 * _RADIUS)
            for block in row_blocks((side - 2 * _RADIUS) // _STEP - 1, _TILE)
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
        for whole, part in zip(sums, parts, strict=True):
            whole[at] += part
    weight.clip(np.finfo(np.float32).tiny, np.inf, out=weight)  # no patch may reach a corner of the padding
    return np.divide(total, weight, out=total), np.divide(variance, weight, out=variance)


@cache
def _offsets() -> np.ndarray:
    """Where alike patches are sought. The nearest come first: they win ties, and are seldom displaced."""
    offsets = np.array(list(product(range(-_RADIUS, _RADIUS + 1), repeat=2)))
    distance = np.hypot(*offsets.T)
    return offsets[np.argsort(distance, kind="stable")[: np.count_nonzero(distance < _RADIUS + 0.9)]]


def _filter_tile(noisy: np.ndarray, pilot: np.ndarray | None, noise_var: NoiseCurve) -> np.ndarray:
    """Weighted sums of the estimates, of 1 and of the variances: (3, channels, height, width)."""
    from likely.images._jit_groups import scatter

    noisy = np.ascontiguousarray(noisy)
    guide = noisy if pilot is None else np.ascontiguousarray(pilot)
    channels, height, width = noisy.shape
    forward, backward = _WAVELETS if pilot is None else _COSINES
    members = _members(guide[0] + _RAW_SHARE * (noisy[0] - guide[0]))
    variances = noise_var(_patches(guide[0], members[0]).mean(axis=1)).astype(np.float32)
    sums = np.zeros((3, channels, height * width), np.float32)
    for c, variance in enumerate(variances):
        weight, doubt = np.empty_like(variance), np.empty_like(variance)
        for batch in row_blocks(len(variance), _BATCH):
            corners, noise = members[:, batch].ravel(), variance[batch, None]
            spectra = _spectra(noisy[c], corners, forward)
            if pilot is None:
                gain = (np.square(spectra) > _THRESHOLD**2 * noise).astype(np.float32)
            else:
                gain = np.square(_spectra(guide[c], corners, forward))
                gain /= gain + _PILOT_SHRINKAGE * noise
            gain[0, :, 0] = 1  # the group's mean, so that the result does not depend on where zero lies
            weight[batch] = 1 / (variance[batch] * np.einsum("mgk,mgk->g", gain, gain))
            doubt[batch] = variance[batch] * np.einsum("mgk->g", gain) / (_GROUP * SIDE**2)
            spectra *= gain
            spectra *= weight[batch, None]
            patches = (_HAAR.T @ spectra.reshape(_GROUP, -1)).reshape(-1, SIDE**2) @ backward
            scatter(sums[0, c], width, corners, patches)
        for row, tally in enumerate((weight, weight * doubt), start=1):
            sums[row, c] = np.bincount(members.ravel(), np.tile(tally, _GROUP), height * width)
    sums[1:] = _over_patches(sums[1:], width)
    return sums.reshape(3, *noisy.shape)


def _members(guide: np.ndarray) -> np.ndarray:
    """(members, groups): the flat position of each patch's top left corner. The reference comes first."""
    from likely.images._jit_groups import match

    rows, columns = (np.arange(_RADIUS, side - _RADIUS - SIDE + 1, _STEP) for side in guide.shape)
    costs = np.full((len(rows), len(columns), _GROUP), np.inf, np.float32)
    alike = np.zeros(costs.shape, np.int32)
    match(guide, _offsets(), _RADIUS, costs, alike)
    width = guide.shape[1]
    return (rows[:, None] * width + columns).ravel() + (_offsets() @ [width, 1])[alike.reshape(-1, _GROUP).T]


def _patches(plane: np.ndarray, corners: np.ndarray) -> np.ndarray:
    from likely.images._jit_groups import gather

    patches = np.empty((len(corners), SIDE**2), np.float32)
    gather(plane.ravel(), plane.shape[1], np.ascontiguousarray(corners), patches)
    return patches


def _spectra(plane: np.ndarray, corners: np.ndarray, forward: np.ndarray) -> np.ndarray:
    """(members, groups, 64): the transform of each group."""
    each = _patches(plane, corners) @ forward
    return (_HAAR @ each.reshape(_GROUP, -1)).reshape(_GROUP, -1, SIDE**2)


def _over_patches(tallies: np.ndarray, width: int) -> np.ndarray:
    """What lies at each patch's corner, tapered over the patch."""
    for stride in 1, width:
        spread = np.zeros_like(tallies)
        for k, share in enumerate(_TAPER):
            spread[..., k * stride :] += share * tallies[..., : tallies.shape[-1] - k * stride]
        tallies = spread
    return tallies
