"""EM over unlabelled rows, and the held-out scores that say how far to trust it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from likely.compute import add, map_reduce, parallel_map
from likely.linear.naive_bayes._core import Statistics, class_scores, log_likelihoods, membership
from likely.linear.naive_bayes._held_out import HeldOut, tempered_loss
from likely.linear.naive_bayes._kinds import Columns, Linear
from likely.selection import Curve

_MAX_STEPS = 300
_TOLERANCE = 1e-4  # nats gained in a step, for each unlabelled row
_FOLDS = 5
# What all unlabelled rows together may weigh, beside all labelled ones. A few labelled rows say
# little of which is best, so the last stands unless another wins by this many nats in all.
_MASSES, _HEAD_START = (0.0, 1.0, 5.0), 2.0


class EMResult(NamedTuple):
    statistics: Statistics  # of the labelled rows, plus what is expected of the unlabelled
    n_iter: int
    converged: bool


@dataclass
class EM:
    """Class shares stay at `log_prior`, those of the labelled rows, which keeps clusters tied to classes."""

    groups: list[Columns]
    smoothing: dict[str, float]
    log_prior: np.ndarray
    unlabelled: Iterable[list[Any]]  # a chunk source of features

    def run(self, labelled: Statistics, row_weight: float) -> EMResult:
        """From the fit to the labelled rows; each unlabelled row counts as `row_weight` of a labelled one."""
        if row_weight == 0:
            return EMResult(labelled, 0, True)
        statistics, before = labelled, np.inf
        for step in range(1, _MAX_STEPS + 1):
            models = log_likelihoods(self.groups, statistics, self.smoothing)
            log_likelihood, expected = map_reduce(partial(self._expect, models, row_weight), self.unlabelled)
            statistics = add(labelled, expected)
            now = log_likelihood / expected.class_weight.sum()
            if abs(now - before) < _TOLERANCE:
                return EMResult(statistics, step, True)
            before = now
        return EMResult(statistics, _MAX_STEPS, False)

    def _expect(
        self, models: list[Linear], row_weight: float, features: list[Any]
    ) -> tuple[float, Statistics]:
        """The E step on one chunk: its weighted log likelihood and expected statistics."""
        scores = sum(class_scores(models, features), self.log_prior[:, None])
        top = scores.max(axis=0)
        odds = np.exp(scores - top)
        total = odds.sum(axis=0)
        odds *= row_weight / total
        return row_weight * float(np.sum(top + np.log(total))), Statistics.of(features, odds.T)

    def held_out_scores(self, labelled: Statistics, held: HeldOut, row_weight: float) -> np.ndarray:
        """Log likelihoods (kinds, K, n), by folds.

        Leave-one-out would flatter EM: a labelled row pulls like rows into its class, and they stay there.
        """
        n, K = len(held.codes), len(self.log_prior)
        scores = np.empty((len(self.groups), K, n))

        def score(fold: int) -> None:
            rows = np.arange(fold, n, _FOLDS)  # rows come class by class, so the folds are stratified
            features = [F[rows] for F in held.features]
            rest = add(labelled, Statistics.of(features, membership(held.codes[rows], -held.share[rows], K)))
            models = log_likelihoods(self.groups, self.run(rest, row_weight).statistics, self.smoothing)
            scores[:, :, rows] = class_scores(models, features)

        parallel_map(score, range(min(_FOLDS, n)))
        return scores

    def choose_weight(
        self, labelled: Statistics, held: HeldOut, row_weights: Sequence[float]
    ) -> tuple[Curve, np.ndarray]:
        """The held-out log loss at each weight of an unlabelled row, and the scores at the chosen one."""
        scores = [self.held_out_scores(labelled, held, row_weight) for row_weight in row_weights]
        losses = np.array([tempered_loss(each.sum(axis=0), self.log_prior, held)[0] for each in scores])
        best = int(np.argmin(np.r_[losses[:-1], losses[-1] - _HEAD_START / held.weight.sum()]))
        curve = Curve("unlabelled_weight", np.array(row_weights), losses, "log_loss", row_weights[best])
        return curve, scores[best]


def candidate_weights(labelled_weight: float, n_unlabelled: int) -> list[float]:
    return sorted({min(1.0, mass * labelled_weight / n_unlabelled) for mass in _MASSES})
