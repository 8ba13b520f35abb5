"""`inpaint`."""

import os
from typing import Any

import numpy as np

from likely.compute import require_memory, threads
from likely.errors import InputError
from likely.images._pixels import as_pixels, n_colours, require_finite
from likely.images._restored import Restored
from likely.images._sheet import sheet_for

_BYTES_PER_VALUE = 32


def inpaint(image: Any, mask: Any = None, *, n_jobs: int | None = None) -> Restored:
    """Fill in missing pixels, and say how sure each is.

    Holes are filled from coarse to fine with the smoothest surface that continues the edges around them.
    Texture is not invented: the mean of a large hole is smooth, and its `std` is large. Known pixels come
    back as they were, with a `std` of 0, and values under the mask have no effect.

    Parameters
    ----------
    image : array or path
        (height, width) or (height, width, channels), of any real type and scale.
    mask : array or path, optional
        (height, width), true or bright where a pixel is missing. By default the missing pixels are
        those that are NaN, masked in a masked array, or wholly transparent.
    n_jobs : int, optional
        Threads; all usable cores by default. The result does not depend on it.

    Returns
    -------
    Restored
        With `mean` and `std` images.

    Examples
    --------
    >>> import numpy as np
    >>> ramp = np.add.outer(np.arange(9.0), np.arange(9.0))
    >>> ramp[4, 4] = np.nan
    >>> round(float(inpaint(ramp).mean[4, 4]), 2)
    8.0
    """
    pixels = as_pixels(image)
    missing = _marked_in_image(image, pixels) if mask is None else _marked_in_mask(mask, pixels)
    if missing.all():
        raise InputError(
            "Every pixel is marked as missing. The mask should be true, or white, only in the holes."
        )
    require_memory(
        _BYTES_PER_VALUE * pixels.size, f"Inpainting {pixels.size:,} values", "Crop or shrink the image."
    )
    mean = np.atleast_3d(pixels).astype(np.result_type(pixels.dtype, np.float32), order="C")
    std = np.zeros(mean.shape, np.float32)
    holes = np.flatnonzero(missing)
    values = mean.reshape(missing.size, -1)
    values[holes] = 0
    require_finite(mean, "Outside the mask, the image", "Mark them in the mask too.")
    if len(holes):
        with threads(n_jobs):
            if (sheet := sheet_for(holes, missing.shape)) is None:
                estimate, spread = _estimates(mean, missing, holes)
            else:
                estimate, spread = _estimates(
                    values.take(sheet.sources, axis=0), missing.take(sheet.sources), sheet.own
                )
        values[holes], std.reshape(values.shape)[holes] = estimate.T, spread.T
    return Restored(mean.reshape(pixels.shape), std.reshape(pixels.shape), pixels.dtype, n_filled=len(holes))


def _estimates(pixels: np.ndarray, missing: np.ndarray, holes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean and the standard deviation at the flat places `holes`, each (channels, n)."""
    from likely.images._pyramid import fill

    # Any known pixel can stand in for the missing ones, without changing the range.
    values = pixels.reshape(missing.size, -1)
    values[np.flatnonzero(missing)] = values[missing.argmin()]
    colours = pixels.transpose(2, 0, 1)
    low = np.array([[plane.min()] for plane in colours])
    high = np.array([[plane.max()] for plane in colours])
    span = (high - low).max() or 1.0
    planes = np.subtract(colours, low[..., None], out=np.empty(colours.shape, np.float32))
    planes /= np.float32(span)
    mean, variance = fill(planes, missing, holes)
    return (low + span * mean).clip(low, high), span * np.sqrt(variance)


def _marked_in_image(image: Any, pixels: np.ndarray) -> np.ndarray:
    channels = np.atleast_3d(pixels)
    missing = np.isnan(channels).any(axis=2)
    if np.ma.isMaskedArray(image):
        missing |= np.atleast_3d(np.ma.getmaskarray(image)).any(axis=2)
    if not missing.any() and channels.shape[2] > n_colours(pixels):
        missing = channels[..., -1] == 0
    if not missing.any():
        raise InputError(
            "No pixel of the image is NaN or transparent. Give a mask of the missing pixels (--mask)."
        )
    return missing


def _marked_in_mask(mask: Any, pixels: np.ndarray) -> np.ndarray:
    marks = as_pixels(mask, "The mask")
    if marks.shape[:2] != pixels.shape[:2]:
        raise InputError(
            f"The mask is {marks.shape[1]} x {marks.shape[0]} pixels, but the image is "
            f"{pixels.shape[1]} x {pixels.shape[0]}. Give a mask of the same size."
        )
    require_finite(marks, "The mask", "Use true for missing pixels and false for known ones.")
    if marks.ndim == 3:
        # Strokes on a transparent layer count whatever their colour.
        has_clear_parts = marks.shape[2] > n_colours(marks) and not marks[..., -1].all()
        marks = marks[..., -1] if has_clear_parts else marks[..., : n_colours(marks)].max(axis=2)
    if marks.dtype == bool:
        marks = marks.view(np.uint8)  # Pillow's True is the byte 255, which compiled code would misread
    # In a black and white file, the black may be a little above 0, as after JPEG. Small labels all count.
    is_drawn = isinstance(mask, str | os.PathLike) and marks.max() > 127
    return np.ascontiguousarray(marks > marks.max() / 8 if is_drawn else marks != 0)
