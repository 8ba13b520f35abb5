"""Monotone changes of scale for a target."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import special


@dataclass(frozen=True)
class Warp:
    """The Box-Cox transform of (y + shift) / unit: `power` 1 is linear, 0.5 a square root, 0 a logarithm.

    Above y = `top` it goes on as a straight line, so that a prediction for a wild row cannot grow exponentially.
    """

    power: float = 1.0
    shift: float = 0.0
    unit: float = 1.0
    top: float = math.inf

    def __call__(self, y: np.ndarray) -> np.ndarray:
        if self.power == 1:
            return (y + self.shift) / self.unit
        curved = np.minimum(y, self.top)
        straight = (y - curved) * np.exp(self.log_slope(y))
        return special.boxcox((curved + self.shift) / self.unit, self.power) + straight

    def inverse(self, z: np.ndarray) -> np.ndarray:
        if self.power == 1:
            return z * self.unit - self.shift
        curved = np.minimum(z, special.boxcox((self.top + self.shift) / self.unit, self.power))
        # A root is mirrored below zero, so that distinct quantiles stay distinct.
        root = 1 + self.power * curved
        x = np.exp(curved) if self.power == 0 else np.sign(root) * np.abs(root) ** (1 / self.power)
        return (x + (z - curved) * np.abs(x) ** (1 - self.power)) * self.unit - self.shift

    def log_slope(self, y: np.ndarray) -> np.ndarray:
        """log |dz / dy|, which makes likelihoods on different scales comparable."""
        curved = (np.minimum(y, self.top) + self.shift) / self.unit
        return special.xlogy(self.power - 1, curved) - np.log(self.unit)
