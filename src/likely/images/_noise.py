"""How much noise an image holds at each brightness, and what clipping has done to it."""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import special

from likely.images._groups import SIDE, TO_FREQUENCIES

_MOST_PATCHES, _PATCHES_PER_BAND, _MOST_BANDS = 60_000, 4000, 8
_FLAT_SHARE, _FEWEST_FLAT = 0.08, 30
_MOST_CLIPPED, _MOST_TEXTURE = 0.6, 1.3
_FREQUENCY = np.add.outer(np.arange(SIDE), np.arange(SIDE)).ravel()
_FINE, _COARSE = _FREQUENCY >= SIDE, (_FREQUENCY > 1) & (_FREQUENCY < SIDE)  # a slope is no detail


class Noise(NamedTuple):
    """The variance of the noise, before any clipping, at a few levels of the first plane."""

    levels: np.ndarray  # (k,), rising
    variances: np.ndarray  # (planes, k)
    is_seen: bool = True  # if false, no part of the image looks like noise, and this is an upper bound

    def variance_at(self, brightness: np.ndarray) -> np.ndarray:
        return np.array([np.interp(brightness, self.levels, row) for row in self.variances], np.float32)


def estimate_noise(colours: np.ndarray, mixing: np.ndarray, limits: tuple[float, float]) -> Noise:
    """The noise in the planes `mixing @ colours`, for (channels, height, width) colours clipped to `limits`.

    In each band of brightness, the patches with the least coarse detail are taken to be flat, and their
    fine detail to be noise. White noise is independent between frequencies, so the choice does not bias it.
    """
    patches = sliding_window_view(colours, (SIDE, SIDE), axis=(1, 2))
    step = 1 + int(np.sqrt(patches.shape[1] * patches.shape[2] / _MOST_PATCHES))
    patches = patches[:, ::step, ::step].reshape(len(colours), -1, SIDE**2)
    clipped = np.array([_share(patches <= limits[0]), _share(patches >= limits[1])])
    spectra = np.tensordot(mixing, patches, 1) @ TO_FREQUENCIES
    level = spectra[0, :, 0] / SIDE
    power = np.square(spectra)
    fine, coarse = (power @ (part / part.sum()).astype(np.float32) for part in (_FINE, _COARSE))
    is_blank = _share(patches != patches[..., :1]) == 0

    usable = np.flatnonzero(~is_blank & (clipped.sum(axis=0) < _MOST_CLIPPED))
    if not len(usable):  # a drawing, in flat colours or in black and white
        return Noise(np.zeros(1), np.zeros((len(colours), 1)))
    n_bands = np.clip(len(usable) // _PATCHES_PER_BAND, 1, _MOST_BANDS)
    levels, variances = [], []
    for band in np.array_split(usable[np.argsort(level[usable])], n_bands):
        flat = band[_flattest(coarse[0, band])]
        variance = _median_variance(fine[:, flat])
        if np.median(coarse[0, flat]) < _MOST_TEXTURE * variance[0]:
            below, above = special.ndtri(clipped[:, flat].mean(axis=1).clip(1e-9))
            levels.append(np.median(level[flat]))
            variances.append(variance / _clipped_normal(below, -above)[1])
    if levels:
        return Noise(np.array(levels), np.transpose(variances))
    return Noise(np.zeros(1), _median_variance(fine[:, _flattest(coarse[0])])[:, None], is_seen=False)


def clipping_limits(colours: np.ndarray) -> tuple[float, float]:
    """The lowest and the highest value, each only if pixels pile up on it. Otherwise it is infinite."""
    low, high, pile = float(colours.min()), float(colours.max()), max(2, colours.size // 2000)
    return (
        low if np.count_nonzero(colours == low) > pile else -np.inf,
        high if np.count_nonzero(colours == high) > pile else np.inf,
    )


def unclipped(
    mean: np.ndarray, noise_sd: np.ndarray, limits: tuple[float, float]
) -> tuple[np.ndarray, np.ndarray]:
    """The value whose noisy and clipped copies average `mean`, and its slope in `mean`.

    Noise that is cut off at black makes shadows brighter, and averaging cannot undo that (Foi 2009).
    """
    distance = np.linspace(0, 4, 41)  # of the true value from the limit, in standard deviations
    seen = distance + _clipped_normal(-distance, 8)[0]
    value, slope = mean.copy(), np.ones_like(mean)
    for limit, inward in zip(limits, (1, -1), strict=True):
        near = inward * (mean - limit) < 3 * noise_sd
        gap = inward * (mean[near] - limit) / noise_sd[near]
        value[near] -= inward * noise_sd[near] * np.interp(gap, seen, seen - distance)
        slope[near] /= np.interp(gap, seen, special.ndtr(distance))
    return value.clip(*limits), slope


def _share(marked: np.ndarray) -> np.ndarray:
    """Of the pixels of each patch, over all channels. Counting packed bits is far faster than `mean`."""
    return (
        np.bitwise_count(np.packbits(marked.ravel()).view(np.uint64)).reshape(len(marked), -1).mean(axis=0)
        / 64
    )


def _flattest(coarse: np.ndarray) -> np.ndarray:
    return np.argsort(coarse)[: max(_FEWEST_FLAT, round(_FLAT_SHARE * len(coarse)))]


def _median_variance(mean_squares: np.ndarray) -> np.ndarray:
    n = np.count_nonzero(_FINE)
    return np.median(mean_squares, axis=1) * n / special.chdtri(n, 0.5)


def _clipped_normal(a: np.ndarray, b: np.ndarray | float) -> tuple[np.ndarray, np.ndarray]:
    """The mean and the variance of a standard normal that is clipped to [a, b]."""
    below, above = special.ndtr(a), special.ndtr(-b)
    at_a, at_b = (np.exp(-np.square(z) / 2) / np.sqrt(2 * np.pi) for z in (a, b))
    mean = a * below + b * above + at_a - at_b
    square = a * a * below + b * b * above + 1 - below - above + a * at_a - b * at_b
    return mean, square - mean**2
