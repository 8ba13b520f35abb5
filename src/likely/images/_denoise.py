"""`denoise`."""

import math
import warnings
from typing import Any

import numpy as np
from scipy import fft, ndimage

from likely.compute import parallel_iter, require_memory, row_blocks, threads
from likely.errors import InputError
from likely.images._groups import SIDE, filtered
from likely.images._noise import Noise, clipping_limits, estimate_noise, unclipped
from likely.images._pixels import as_pixels, n_colours, require_finite
from likely.images._restored import Restored

_BYTES_PER_VALUE = 32
_LEAST_VARIANCE = 1e-12  # in a range of 1: near the rounding of float32
_BLOCK = 1 << 18
# The filter's own variance takes its pilot for the truth. These were fitted to its errors on photos other
# than those of the benchmarks: its own weight, that of the change from the pilot, and that of the noise.
_OWN, _UNSETTLED, _FLOOR = 1.9, 1.4, 0.008


def denoise(image: Any, *, noise_sd: float | None = None, n_jobs: int | None = None) -> Restored:
    """Remove noise that is independent from pixel to pixel, and say how sure each pixel is.

    Alike patches are stacked and filtered together, in two passes (BM3D). The noise is measured in the
    flattest patches at each brightness, and the bias that clipping gives shadows and highlights is undone.

    Parameters
    ----------
    image : array or path
        (height, width) or (height, width, channels), of any real type and scale. Alpha is left as it is.
    noise_sd : float, optional
        The standard deviation of the noise in each channel, in the image's units. By default it is measured.
    n_jobs : int, optional
        Threads; all usable cores by default. The result does not depend on it.

    Returns
    -------
    Restored
        With `mean` and `std` images, and `noise_sd`.

    Examples
    --------
    >>> import numpy as np
    >>> result = denoise(np.random.default_rng(0).normal(0.5, 0.1, (64, 64)))
    >>> round(result.noise_sd, 2), bool(result.mean.std() < 0.02)
    (0.1, True)
    """
    pixels = as_pixels(image)
    require_finite(pixels, "The image", "Fill them with inpaint first.")
    _check_noise_sd(noise_sd, pixels.shape)
    require_memory(
        _BYTES_PER_VALUE * pixels.size, f"Denoising {pixels.size:,} values", "Crop or shrink the image."
    )
    channels = n_colours(pixels)
    source = np.atleast_3d(pixels)[..., :channels].transpose(2, 0, 1)
    low = float(source.min())
    span = float(source.max()) - low or 1.0
    precision = np.result_type(pixels.dtype, np.float32)
    colours = np.ascontiguousarray(np.subtract(source, low, dtype=precision) / span, np.float32)
    # Brightness and two differences of colour, in which detail is less correlated than in red, green and blue.
    mixing = fft.dct(np.eye(channels), norm="ortho", axis=0).astype(np.float32)
    limits = clipping_limits(colours)
    with threads(n_jobs):
        noise = _noise_of(colours, mixing, limits, None if noise_sd is None else noise_sd / span)
        colours = np.tensordot(mixing, colours, 1)
        pilot, planes, variance = filtered(colours, noise.variance_at)
        del colours
        for own, first, second in zip(variance, pilot, planes, strict=True):
            own[:] = _OWN * own + _UNSETTLED * ndimage.uniform_filter(np.square(first - second), 3)
        del pilot, first

        def finished(rows: slice) -> tuple[np.ndarray, np.ndarray]:
            return _as_colours(planes[:, rows], variance[:, rows], noise, mixing, limits)

        mean = np.atleast_3d(pixels).astype(precision)
        std = np.zeros(mean.shape, np.float32)
        blocks = row_blocks(len(mean), _BLOCK // mean.shape[1])
        for rows, parts in zip(blocks, parallel_iter(finished, blocks), strict=True):
            value, spread = (span * part.transpose(1, 2, 0).astype(precision) for part in parts)
            mean[rows, :, :channels], std[rows, :, :channels] = low + value, spread
    typical = span * math.sqrt(np.median(noise.variances.mean(axis=0)))
    return Restored(mean.reshape(pixels.shape), std.reshape(pixels.shape), pixels.dtype, typical)


def _check_noise_sd(noise_sd: float | None, shape: tuple[int, ...]) -> None:
    if noise_sd is None and min(shape[:2]) < SIDE:
        raise InputError(
            f"The image is {shape[1]} x {shape[0]} pixels, too small to measure its noise in. "
            "Give noise_sd (--noise-sd)."
        )
    if noise_sd is not None and not 0 <= noise_sd < math.inf:
        raise InputError(
            f"The noise's standard deviation must be 0 or more, not {noise_sd}. Leave it out to measure it."
        )


def _noise_of(
    colours: np.ndarray, mixing: np.ndarray, limits: tuple[float, float], known_sd: float | None
) -> Noise:
    if known_sd is not None:
        noise = Noise(np.zeros(1), np.full((len(colours), 1), known_sd**2))
    else:
        noise = estimate_noise(colours, mixing, limits)
    if not noise.is_seen:
        warnings.warn(
            "Even the flattest parts of the image hold detail or coarse grain, so the noise could only be "
            "judged from its finest detail. To remove more or less, give noise_sd (--noise-sd).",
            stacklevel=3,
        )
    return noise._replace(variances=noise.variances.clip(_LEAST_VARIANCE, 1 / _LEAST_VARIANCE))


def _as_colours(
    planes: np.ndarray, variance: np.ndarray, noise: Noise, mixing: np.ndarray, limits: tuple[float, float]
) -> tuple[np.ndarray, np.ndarray]:
    """The mean and the standard deviation of each channel, from those of the mixed planes."""
    noise_var = noise.variance_at(planes[0])
    unmixed = np.square(mixing.T)
    mean, slope = unclipped(
        np.tensordot(mixing.T, planes, 1), np.sqrt(np.tensordot(unmixed, noise_var, 1)), limits
    )
    return mean, slope * np.sqrt(np.tensordot(unmixed, variance.clip(0) + _FLOOR * noise_var, 1))
