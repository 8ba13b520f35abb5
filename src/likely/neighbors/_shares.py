"""From shares of a vote to calibrated probabilities."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from likely.distributions import ClassCalibration


class ShareCalibration(NamedTuple):
    """Adds a little of the base rates to the shares, so that no class is at zero, then calibrates their logs."""

    smoothing: np.ndarray  # (C,)
    calibration: ClassCalibration

    @classmethod
    def fit(cls, shares: np.ndarray, codes: np.ndarray, count: np.ndarray) -> "ShareCalibration":
        """Fit to held-out `shares`, (n, C), of rows whose classes are `codes`."""
        rates = np.bincount(codes, count, shares.shape[1]) + 0.5
        rates /= rates.sum()
        amounts = np.geomspace(0.5 / count.sum(), 10, 16)[:, None]
        own = np.maximum(shares[np.arange(len(codes)), codes], 0)
        log_likelihood = np.log((own + amounts * rates[codes]) / (1 + amounts)) @ count
        smoothing = amounts[log_likelihood.argmax()] * rates
        return cls(smoothing, ClassCalibration.fit(_log_scores(shares, smoothing), codes, count))

    @classmethod
    def untested(cls, n_classes: int) -> "ShareCalibration":
        """For when nothing can be held out: the shares themselves, a fifth of the way to even odds."""
        return cls(
            np.full(n_classes, 0.25 / n_classes), ClassCalibration(np.ones(1), np.zeros(n_classes), 0.0)
        )

    def __call__(self, shares: np.ndarray) -> np.ndarray:
        return self.calibration(_log_scores(shares, self.smoothing))


def _log_scores(shares: np.ndarray, smoothing: np.ndarray) -> np.ndarray:
    return np.log(np.maximum(shares, 0) + smoothing)


def indicators(codes: np.ndarray, n_classes: int) -> Any:
    """One-hot rows, as a CSR array."""
    return sparse.csr_array((np.ones(len(codes)), codes, np.arange(len(codes) + 1)), (len(codes), n_classes))
