"""The path of penalties, and the choice among them by held-out likelihood."""

from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

from likely.compute import Moments, parallel_map, progress
from likely.factors import refuse_overflow
from likely.graphs._solver import Solution, solve
from likely.selection import Curve

LEAST_ALPHA = 1e-4
_RATIO = 0.65  # between one penalty and the next
_ROUGH_GAP, _FINE_GAP = 1e-3, 1e-7
_FLAT = 1e-4  # a gain in nats for each column that is not worth a denser graph


def scale_of(moments: Moments) -> np.ndarray:
    """Each column's standard deviation, and 1 for a constant one."""
    refuse_overflow(moments.variance)
    return np.sqrt(np.where(moments.variance > 0, moments.variance, 1.0))


def correlation_of(moments: Moments) -> np.ndarray:
    sd = scale_of(moments)
    S = (moments.scatter / moments.weight / np.outer(sd, sd)).clip(-1, 1)
    np.fill_diagonal(S, 1)
    return S


def penalties(S: np.ndarray, least: float) -> np.ndarray:
    """Falling from the smallest penalty that leaves no edge, as far as `least`."""
    largest = max(least, np.abs(S - np.eye(len(S))).max())
    return largest * _RATIO ** np.arange(1 + int(np.log(least / largest) / np.log(_RATIO)))


def fit_at(S: np.ndarray, alpha: float) -> Solution:
    """The solution at one penalty, reached in a few warm starts."""
    solution = Solution.empty(len(S))
    for larger in penalties(S, alpha)[2:-1:2]:
        solution = solve(S, larger, solution, _ROUGH_GAP)
    return solve(S, alpha, solution, _FINE_GAP)


class _Fold(NamedTuple):
    S: np.ndarray  # the correlations of the training rows
    held_out: np.ndarray  # E z z' over the other rows, standardised as the training rows are
    constant: float

    @classmethod
    def of(cls, train: Moments, test: Moments, whole_sd: np.ndarray) -> "_Fold":
        sd, shift = np.where(train.variance > 0, scale_of(train), whole_sd), test.mean - train.mean
        held_out = (test.scatter / test.weight + np.outer(shift, shift)) / np.outer(sd, sd)
        return cls(correlation_of(train), held_out, np.log(2 * np.pi * sd**2).sum())

    def score(self, solution: Solution) -> float:
        return (solution.log_det - np.vdot(self.held_out, solution.precision) - self.constant) / 2


def choose_penalty(parts: Sequence[Moments], least: float) -> Curve:
    """Walk down the path with each part held out in turn, until the mean log density stops rising."""
    whole = reduce(Moments.merge, parts)
    folds = [
        _Fold.of(
            reduce(Moments.merge, [other for other in parts if other is not part]), part, scale_of(whole)
        )
        for part in parts
    ]
    d, shares = len(whole.mean), np.array([part.weight for part in parts]) / whole.weight
    alphas, solutions = penalties(correlation_of(whole), least), [Solution.empty(d)] * len(folds)
    scores: list[list[float]] = []
    for alpha in alphas:
        progress(f"Trying the penalty {alpha:.2g}", 0.9 * len(scores) / len(alphas))
        jobs = [(fold.S, alpha, start, _ROUGH_GAP) for fold, start in zip(folds, solutions, strict=True)]
        # On few columns, handing work to the pool takes longer than doing it.
        solutions = parallel_map(lambda job: solve(*job), jobs) if d > 40 else [solve(*job) for job in jobs]
        scores.append([fold.score(solution) for fold, solution in zip(folds, solutions, strict=True)])
        means = np.array(scores) @ shares
        # At the top of the path few edges have entered, so a small gain there says nothing.
        if len(means) > 2 and means[-1] - means[-2] < (_FLAT * d if alpha < whole.weight**-0.5 else 0):
            break
    table, alphas = np.array(scores), alphas[: len(scores)]
    errors = (table - table[means.argmax()]).std(axis=1, ddof=1) / np.sqrt(len(parts))
    # Sampling error, and with it the best penalty, shrinks as the root of the number of rows.
    chosen = _peak(alphas, means) * (np.sqrt(1 - 1 / len(parts)) if means.argmax() else 1)
    return Curve("alpha", alphas, means, "held-out log density", max(least, float(chosen)), errors)


def _peak(alphas: np.ndarray, scores: np.ndarray) -> float:
    """The top of the parabola, in log alpha, through the best score and its neighbours."""
    best = int(scores.argmax())
    if best in (0, len(scores) - 1):
        return alphas[best]
    before, top, after = scores[best - 1 : best + 2]
    return alphas[best] * _RATIO ** ((after - before) / (2 * (2 * top - before - after)))
