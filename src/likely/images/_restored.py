"""What `inpaint` and `denoise` return."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from likely.errors import InputError

_TAIL = 5  # errors over `std` follow Student's t, with about this many degrees of freedom


@dataclass(frozen=True, eq=False)
class Restored:
    """A distribution for each pixel, in the shape and the units of the image that was given.

    Attributes
    ----------
    mean, std : ndarray
        The best estimate of each pixel, and the root mean square error to expect of it. They are
        float32, except that the mean is float64 if the image needs that.
    dtype : dtype
        That of the image that was given.
    noise_sd : float or None
        From `denoise`: the typical standard deviation of the noise.
    n_filled : int or None
        From `inpaint`: how many pixels were missing.
    """

    mean: np.ndarray
    std: np.ndarray
    dtype: np.dtype
    noise_sd: float | None = None
    n_filled: int | None = None

    @property
    def image(self) -> np.ndarray:
        """The mean in the type of the image that was given, rounded where that holds whole numbers."""
        if self.dtype.kind == "f":
            return self.mean.astype(self.dtype)
        lowest, highest = (
            (0, 1) if self.dtype == bool else (np.iinfo(self.dtype).min, np.iinfo(self.dtype).max)
        )
        return np.rint(self.mean).clip(lowest, highest).astype(self.dtype)

    def interval(self, level: float = 0.9) -> tuple[np.ndarray, np.ndarray]:
        """Two images, between which a share `level` of the true pixels should lie."""
        if not 0 < level < 1:
            raise InputError(f"An interval's level must lie between 0 and 1, not {level}. Try 0.9.")
        reach = float(special.stdtrit(_TAIL, (1 + level) / 2) * np.sqrt(1 - 2 / _TAIL))
        return self.mean - reach * self.std, self.mean + reach * self.std
