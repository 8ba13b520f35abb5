"""From the values of one-against-one machines to scores for the classes."""

from typing import NamedTuple, Self

import numpy as np
from scipy import special

_FIRST_SLOPE = 2.0
_POOLED_PRECISION, _OWN_PRECISION, _OFFSET_PRECISION = 0.1, 1.0, 0.25


class Sigmoids(NamedTuple):
    """For each pair of classes, the log odds of the second against the first are slope * value + offset."""

    slope: np.ndarray
    offset: np.ndarray

    @classmethod
    def fit(
        cls, values: np.ndarray, signs: np.ndarray, counts: np.ndarray, pair: np.ndarray, n_pairs: int
    ) -> Self:
        """Platt's scaling of held-out values, with each pair's slope shrunk towards that of all pairs."""
        data = values, signs, counts
        pooled = _logistic(*data, np.zeros_like(pair), np.array([_FIRST_SLOPE]), _POOLED_PRECISION)
        if n_pairs == 1:
            return cls(*pooled)
        return cls(*_logistic(*data, pair, np.repeat(pooled[0], n_pairs), _OWN_PRECISION))

    def log_loss(self, values: np.ndarray, signs: np.ndarray, counts: np.ndarray, pair: np.ndarray) -> float:
        margins = signs * (self.slope[pair] * values + self.offset[pair])
        return float(counts @ np.logaddexp(0, -margins) / counts.sum())

    def class_scores(self, values: np.ndarray, n_classes: int) -> np.ndarray:
        """log p_i = −log sum_j odds(j against i), which is exact where the pairs agree (Price et al., 1995)."""
        odds = np.exp((self.slope[:, None] * values.T + self.offset[:, None]).clip(-200, 200))
        against, start = np.ones((n_classes, len(values))), 0  # rows last, since short axes are slow
        for first in range(n_classes - 1):
            later = odds[start : start + n_classes - 1 - first]
            against[first] += later.sum(axis=0)
            against[first + 1 :] += 1 / later
            start += len(later)
        return -np.log(against).T


def _logistic(
    values: np.ndarray,
    signs: np.ndarray,
    counts: np.ndarray,
    pair: np.ndarray,
    centre: np.ndarray,
    precision: float,
) -> tuple[np.ndarray, np.ndarray]:
    """A logistic regression on one column for every pair at once, by Newton's method with step halving."""

    def total(terms: np.ndarray) -> np.ndarray:
        return np.bincount(pair, counts * terms, len(centre))

    def loss_at(slope: np.ndarray, offset: np.ndarray) -> np.ndarray:
        prior = precision * (slope - centre) ** 2 + _OFFSET_PRECISION * offset**2
        return total(np.logaddexp(0, -signs * (slope[pair] * values + offset[pair]))) + prior / 2

    slope, offset = centre.copy(), np.zeros(len(centre))
    loss = loss_at(slope, offset)
    for _ in range(30):
        wrong = special.expit(-signs * (slope[pair] * values + offset[pair]))
        pull, bend = signs * wrong, wrong * (1 - wrong)
        g, h = total(pull * values) - precision * (slope - centre), total(pull) - _OFFSET_PRECISION * offset
        a, b, c = total(bend * values**2) + precision, total(bend * values), total(bend) + _OFFSET_PRECISION
        # A slope below zero would turn the machine's answers round, on the strength of noise.
        by_slope = np.maximum((c * g - b * h) / (a * c - b**2), -slope)
        by_offset = (h - b * by_slope) / c
        if np.max(g * by_slope + h * by_offset) < 1e-4:
            break
        size = np.ones(len(centre))
        while (
            worse := (trial := loss_at(slope + size * by_slope, offset + size * by_offset)) > loss + 1e-6
        ).any():
            size[worse] /= 2
        slope, offset, loss = slope + size * by_slope, offset + size * by_offset, trial
    return slope, offset
