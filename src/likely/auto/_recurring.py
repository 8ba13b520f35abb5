"""Tables in which whole rows recur, so that a new row may be one whose target is already known."""

from dataclasses import dataclass

import numpy as np

from likely.auto._all_rows import input_keys
from likely.distributions import Distribution
from likely.tables import Features

# Fewer twins than this are slips of bookkeeping, and say nothing of the rows to come.
_LEAST_SHARE, _FEWEST_ROWS = 0.05, 30
_LEAST_TRUST = 0.9
# Of the distinct inputs, the share that may have come twice by chance. Twice as many new rows would match by chance.
_MOST_COINCIDENCES = 0.01


@dataclass(eq=False)
class Recurring:
    """The sorted hashes of the training rows, their targets, and the chance that a row with such a hash is a copy."""

    keys: np.ndarray
    y: np.ndarray
    trust: float

    @classmethod
    def fit(
        cls, features: Features, y: np.ndarray, held_out: Distribution, values: np.ndarray
    ) -> "Recurring | None":
        """None unless many rows have a twin, whose target is theirs far more often than `held_out` explains.

        `y` holds the targets as they are fitted, and `values` as `held_out` predicts them.
        """
        keys = input_keys(features)
        order = np.argsort(keys, kind="stable")
        keys, y = keys[order], y[order]
        distinct, starts, sizes = np.unique(keys, return_index=True, return_counts=True)
        has_twin = sizes > 1  # each input counts once, so that a very common row does not decide
        if has_twin.sum() < max(_LEAST_SHARE * len(distinct), _FEWEST_ROWS) or np.ptp(y) == 0:
            return None
        first, step = order[starts], 1 if held_out.discrete else np.diff(np.unique(y)).min()
        chance = np.clip(step * np.exp(held_out[first].logpdf(values[first])), 1e-12, 1)
        agrees = np.minimum.reduceat(y, starts) == np.maximum.reduceat(y, starts)
        # However many copies there are, coarse inputs also meet by chance, which shows where their targets differ.
        if np.mean(~agrees) > _MOST_COINCIDENCES * np.mean(1 - chance):
            return None
        trust = _trust(agrees[has_twin], chance[has_twin])
        return cls(distinct[agrees], y[starts[agrees]], trust) if trust >= _LEAST_TRUST else None

    def recall(self, features: Features) -> tuple[np.ndarray, np.ndarray]:
        """The rows that are copies of a training row, and its target."""
        keys = input_keys(features)
        places = np.searchsorted(self.keys, keys) % len(self.keys)
        is_copy = self.keys[places] == keys
        # A new category, or an unreadable cell, only looks like a blank.
        is_copy[list(features.notes)] = False
        return np.flatnonzero(is_copy), self.y[places[is_copy]]


def _trust(agrees: np.ndarray, chance: np.ndarray) -> float:
    """The posterior mean, under p(y) = trust * (y is the twin's) + (1 - trust) * chance."""
    grid = np.arange(0.001, 1, 0.002)
    log_posterior = np.array([np.log(trust * agrees + (1 - trust) * chance).sum() for trust in grid])
    return float(np.average(grid, weights=np.exp(log_posterior - log_posterior.max())))
