"""What a network is trained on, and how its held-out outputs are scored."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special

_FACTORS = np.array([0.4, 0.5, 0.65, 0.8, 0.9, 1.0, 1.15], np.float32)
_LOG_SCALE_RANGE = (-12.0, 6.0)
_SPREAD_WEIGHT = 0.3


class Score(NamedTuple):
    loss: float
    factor: float = 1.0  # what the outputs were multiplied by to reach it


@dataclass
class ClassLoss:
    """Cross-entropy on a logit for each class."""

    codes: np.ndarray  # (n,)
    weight: np.ndarray  # (n,) float32, with mean 1
    n_classes: int

    score_name = "log_loss"

    def start(self) -> np.ndarray:
        """The best outputs that ignore the inputs."""
        log_counts = np.log(np.bincount(self.codes, self.weight, self.n_classes) + 0.5)
        return log_counts - log_counts.mean()

    def slope(self, outputs: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """The gradient of the summed loss in the outputs."""
        # Rows last, since short axes are slow; the floor keeps probabilities from going subnormal.
        logits = np.ascontiguousarray(outputs.T)
        p = np.exp(np.maximum(logits - logits.max(axis=0), -25))
        p /= p.sum(axis=0)
        p[self.codes[rows], np.arange(len(rows))] -= 1
        return (p * self.weight[rows]).T

    def score(self, outputs: np.ndarray, rows: np.ndarray) -> Score:
        """Log loss at the best of a few temperatures, since mere overconfidence can be cured."""
        logits = _FACTORS[:, None, None] * np.ascontiguousarray(outputs.T)
        log_p = special.log_softmax(logits, axis=1)[:, self.codes[rows], np.arange(len(rows))]
        losses = -np.average(log_p, axis=1, weights=self.weight[rows])
        losses += 2 * np.log(_FACTORS) ** 2 / len(rows)
        return Score(float(losses.min()), float(_FACTORS[losses.argmin()]))

    @staticmethod
    def pool(outputs: np.ndarray) -> np.ndarray:
        """Log probabilities, (n, K), from the logits of m networks, (m, n, K)."""
        logits = outputs.mean(axis=0).T.copy()
        logits -= logits.max(axis=0)
        return (logits - np.log(np.exp(logits).sum(axis=0))).T


@dataclass
class NumberLoss:
    """Squared error on a mean, and a Laplace likelihood of its residual on a log scale.

    The residual is a constant to the second loss. Trained by one joint likelihood, a network would
    call the rows that it has not yet fitted noisy, and give up on them.
    """

    y: np.ndarray  # (n,) float32, standardised
    weight: np.ndarray  # (n,) float32, with mean 1

    score_name = "relative_squared_error"

    def start(self) -> np.ndarray:
        return np.zeros(2)

    def slope(self, outputs: np.ndarray, rows: np.ndarray) -> np.ndarray:
        mean, scale = _mean_and_scale(outputs)
        weight, residual = self.weight[rows], mean - self.y[rows]
        # In units of the batch's own error, the mean keeps its share of the gradient however well it fits.
        d_mean = residual / (np.sqrt(weight @ residual**2 / weight.sum()) + 1e-6)
        d_log_scale = _SPREAD_WEIGHT * np.maximum(1 - np.abs(residual) / scale, -10)
        return (np.array([d_mean, d_log_scale]) * weight).T

    def score(self, outputs: np.ndarray, rows: np.ndarray) -> Score:
        return Score(float(np.average((outputs[:, 0] - self.y[rows]) ** 2, weights=self.weight[rows])))

    @staticmethod
    def pool(outputs: np.ndarray) -> np.ndarray:
        """A mean and a standard deviation, (n, 2), from m networks; their disagreement widens it."""
        means, scales = _mean_and_scale(outputs)
        # Normal residuals have a variance of pi / 2 times their squared mean size.
        variance = np.pi / 2 * np.mean(scales**2, axis=0) + means.var(axis=0, ddof=int(len(means) > 1))
        return np.column_stack([means.mean(axis=0), np.sqrt(variance)])


def _mean_and_scale(outputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """What a regression network's outputs stand for: y's mean, and its mean absolute residual."""
    return outputs[..., 0], np.exp(np.clip(outputs[..., 1], *_LOG_SCALE_RANGE))


def spread_power(residual: np.ndarray, sd: np.ndarray, counts: np.ndarray) -> float:
    """The power of the networks' `sd` that best explains held-out residuals, by a Laplace likelihood.

    0 is one spread for all rows, and 1 takes the networks at their word.
    """
    powers, log_sd = np.linspace(0, 1.5, 16), np.log(sd)
    log_sd -= np.average(log_sd, weights=counts)
    sizes = np.abs(residual) * np.exp(-np.outer(powers, log_sd)) @ counts
    return float(powers[np.argmin(counts.sum() * np.log(sizes + 1e-300) + 2 * (powers - 0.7) ** 2)])


Loss = ClassLoss | NumberLoss
