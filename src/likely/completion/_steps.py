"""Calibrated probabilities for a number that takes only a few values, such as stars or a small count."""

from typing import NamedTuple

import numpy as np
from scipy import optimize, special

from likely.distributions import Categorical

_LOGISTIC_SCALE = 0.55  # a logistic of this scale has a standard deviation of 1
_PRIOR_PRECISION = 1.0


class Steps(NamedTuple):
    """P(y <= levels[l]) = expit((cuts[l] - mean) / width), with width = factor * sd ** power.

    `mean` and `sd` are a model's own prediction, on a scale where the levels lie at `positions`.
    """

    levels: np.ndarray  # (L,), rising
    cuts: np.ndarray  # (L - 1,)
    factor: float
    power: float

    @classmethod
    def fit(
        cls, levels: np.ndarray, positions: np.ndarray, y: np.ndarray, mean: np.ndarray, sd: np.ndarray
    ) -> "Steps":
        """Fit to held-out predictions. With none, the cuts lie midway and the model's spread is believed."""
        midway, codes = (positions[1:] + positions[:-1]) / 2, np.searchsorted(levels, y)
        log_sd = np.log(sd)
        typical = log_sd.mean() if len(y) else 0.0
        start = np.r_[midway[0], np.log(np.diff(midway)), np.log(_LOGISTIC_SCALE) + typical, 1.0]

        def unpacked(theta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            gaps = np.exp(theta[1:-2])
            return np.r_[theta[0], gaps].cumsum(), gaps

        def objective(theta: np.ndarray) -> tuple[float, np.ndarray]:
            cuts, gaps = unpacked(theta)
            sharpness = np.exp(-theta[-2] - theta[-1] * (log_sd - typical))
            ends = np.r_[-1e100, cuts, 1e100]
            z = (np.array([ends[codes], ends[codes + 1]]) - mean) * sharpness
            below = special.expit(z)
            mass = below[1] - below[0] + 1e-12
            slope = below * (1 - below) * [[1], [-1]] / mass  # of the loss, in each z
            by_end = np.bincount(np.r_[codes, codes + 1], (slope * sharpness).ravel(), len(ends))
            by_gap, by_width = by_end[-2:0:-1].cumsum()[::-1] * np.r_[1, gaps], -np.sum(slope * z, axis=0)
            pull = _PRIOR_PRECISION * (theta - start)
            gradient = np.r_[by_gap, by_width.sum(), by_width @ (log_sd - typical)] + pull
            return (pull @ (theta - start) / 2 - np.log(mass).sum()) / (len(y) + 1), gradient / (len(y) + 1)

        bounds = [(value - 12, value + 12) for value in start[:-1]] + [(0, 2)]
        theta = optimize.minimize(objective, start, jac=True, bounds=bounds, tol=1e-6, method="L-BFGS-B").x
        return cls(
            levels, unpacked(theta)[0], float(np.exp(theta[-2] - theta[-1] * typical)), float(theta[-1])
        )

    def __call__(self, mean: np.ndarray, sd: np.ndarray) -> Categorical:
        below = special.expit((self.cuts - mean[:, None]) / (self.factor * sd**self.power)[:, None])
        return Categorical(np.diff(below, prepend=0, append=1) + 1e-9, self.levels, ordered=True)
