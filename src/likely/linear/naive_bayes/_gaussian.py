"""Columns of measurements."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from likely.compute import row_blocks
from likely.linear.naive_bayes._kinds import Columns, Linear, Tally

_LEAST_VARIANCE = 1e-9  # as a share of the column's variance
_FARTHEST = 1e6  # in training ranges; keeps squares finite
_BLOCK_CELLS = 1 << 15


@dataclass
class GaussianColumns(Columns):
    """Each column is normal within a class. Features: z, z² and 1 where present, z = (x - centre) / span."""

    centre: np.ndarray
    span: np.ndarray
    kind = "gaussian"
    parameter = "var_smoothing"

    def features(self, X: Any) -> Any:
        own = self._own_dense(X)
        F = np.empty((3, len(self.positions), len(own)))  # columns first: there are often few
        z = np.subtract(own.T, self.centre[:, None], out=F[0])
        z /= self.span[:, None]
        missing = np.isnan(z)
        z.clip(-_FARTHEST, _FARTHEST, out=z)[missing] = 0
        np.square(z, out=F[1])
        F[2] = ~missing
        return F.reshape(-1, len(own)).T

    def _moments(self, tally: Tally, smoothing: float) -> tuple[np.ndarray, np.ndarray]:
        overall = _overall(tally)
        mean, variance = _mean_and_variance(tally.sums, *overall)
        return mean, variance + max(smoothing, _LEAST_VARIANCE) * overall[1]

    def log_likelihood(self, tally: Tally, smoothing: float) -> Linear:
        mean, variance = self._moments(tally, smoothing)
        return Linear(
            np.vstack([mean / variance, -0.5 / variance, -0.5 * (mean**2 / variance + np.log(variance))])
        )

    def left_out(
        self, tally: Tally, F: Any, codes: np.ndarray, share: np.ndarray, smoothings: Sequence[float]
    ) -> Iterator[np.ndarray]:
        overall, scores = _overall(tally), np.empty((len(smoothings), len(codes)))
        for rows in row_blocks(len(codes), _BLOCK_CELLS // len(self.positions)):
            own = F[rows].T
            z, _, present = np.split(own, 3)
            rest = tally.sums.take(codes[rows], axis=1) - share[rows] * own
            mean, variance = _mean_and_variance(rest, *overall)
            squares = (z - mean) ** 2
            for score, smoothing in zip(scores, smoothings, strict=True):
                smoothed = variance + max(smoothing, _LEAST_VARIANCE) * overall[1]
                score[rows] = -0.5 * np.einsum("jn,jn->n", present, squares / smoothed + np.log(smoothed))
        return iter(scores)

    def describe(self, tally: Tally, smoothing: float) -> dict[str, np.ndarray]:
        (mean, variance), span = self._moments(tally, smoothing), self.span[:, None]
        return {
            "column": self.positions,
            "mean": self.centre[:, None] + span * mean,
            "sd": span * np.sqrt(variance),
        }


def _overall(tally: Tally) -> tuple[np.ndarray, np.ndarray]:
    """The mean and variance of each Gaussian column over all classes, (d, 1)."""
    mean, variance = _mean_and_variance(tally.sums.sum(axis=1, keepdims=True), 0.0, 1.0)
    return mean, np.where(variance > 1e-14, variance, 1.0)


def _mean_and_variance(
    sums: np.ndarray, default_mean: Any, default_variance: Any
) -> tuple[np.ndarray, np.ndarray]:
    """From the sums of z, z² and 1; the default mean and variance stand where no value was seen."""
    first, second, count = np.split(sums, 3)
    unseen = count < 1e-6
    count = np.maximum(count, 1e-6)
    mean = first / count
    variance = np.maximum(second / count - mean**2, 0)
    np.copyto(mean, default_mean, where=unseen)
    np.copyto(variance, default_variance, where=unseen)
    return mean, variance
