"""Monotone changes of scale for a target."""

from dataclasses import dataclass

import numpy as np
from scipy import special

_LARGEST_LOG = 50.0


@dataclass(frozen=True)
class Warp:
    """The Box-Cox transform of (y + shift) / unit: `power` 1 is linear, 0.5 a square root, 0 a logarithm."""

    power: float = 1.0
    shift: float = 0.0
    unit: float = 1.0

    def __call__(self, y: np.ndarray) -> np.ndarray:
        x = (y + self.shift) / self.unit
        return x if self.power == 1 else special.boxcox(x, self.power)

    def inverse(self, z: np.ndarray) -> np.ndarray:
        if self.power == 0:
            z = np.exp(np.minimum(z, _LARGEST_LOG))
        elif self.power != 1:
            # Mirrored below zero, so that distinct quantiles stay distinct.
            root = 1 + self.power * z
            z = np.sign(root) * np.abs(root) ** (1 / self.power)
        return z * self.unit - self.shift

    def log_slope(self, y: np.ndarray) -> np.ndarray:
        """log |dz / dy|, which makes likelihoods on different scales comparable."""
        return special.xlogy(self.power - 1, (y + self.shift) / self.unit) - np.log(self.unit)
