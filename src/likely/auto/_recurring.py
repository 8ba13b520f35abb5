"""Tables in which whole rows recur, so that a new row may be one whose target is already known."""

from dataclasses import dataclass

import numpy as np

from likely.auto._all_rows import input_keys
from likely.distributions import Distribution
from likely.tables import Features

# Fewer twins than this are slips of bookkeeping, and say nothing of the rows to come.
_LEAST_SHARE, _FEWEST_ROWS = 0.05, 30
_LEAST_TRUST = 0.9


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
        first = starts[sizes > 1]  # one pair for each, so that a very common row does not decide
        if len(first) < max(_LEAST_SHARE * len(distinct), _FEWEST_ROWS) or np.ptp(y) == 0:
            return None
        step = 1 if held_out.discrete else np.diff(np.unique(y)).min()
        chance = np.clip(step * np.exp(held_out[order[first]].logpdf(values[order[first]])), 1e-12, 1)
        # The posterior mean of the trust, under p(y) = trust * (y is the twin's) + (1 - trust) * chance.
        grid = np.arange(0.001, 1, 0.002)
        agrees = y[first] == y[first + 1]
        log_posterior = np.array([np.log(trust * agrees + (1 - trust) * chance).sum() for trust in grid])
        trust = float(np.average(grid, weights=np.exp(log_posterior - log_posterior.max())))
        is_settled = np.minimum.reduceat(y, starts) == np.maximum.reduceat(y, starts)
        return cls(distinct[is_settled], y[starts[is_settled]], trust) if trust >= _LEAST_TRUST else None

    def recall(self, features: Features) -> tuple[np.ndarray, np.ndarray]:
        """The rows that are copies of a training row, and its target."""
        keys = input_keys(features)
        places = np.searchsorted(self.keys, keys) % len(self.keys)
        rows = np.flatnonzero(self.keys[places] == keys)
        return rows, self.y[places[rows]]
