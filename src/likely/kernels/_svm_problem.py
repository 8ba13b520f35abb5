"""One machine's training problem, the folds that it is judged on, and the fit that yields both."""

from typing import Any, NamedTuple

import numpy as np

from likely.kernels._dual import WORKING_ROWS, Effort, LinearSolver, RBFSolver, Solution
from likely.kernels._rows import Distinct
from likely.selection import make_folds

N_FOLDS = 5
_CALIBRATION_ROWS, _CALIBRATION_ROWS_PER_CLASS = 4000, 200

Solver = RBFSolver | LinearSolver


class Setting(NamedTuple):
    C: float
    gamma: float | None  # None for the linear kernel
    epsilon: float | None  # None for classes

    def effort(self, n_rows: int, final: bool) -> Effort:
        """Folds only judge and calibrate, so they stop sooner than the model that is kept."""
        unit = 1.0 if self.epsilon is None else min(1.0, max(10 * self.epsilon, 0.05))
        unit *= min(1.0, max((n_rows / 500) ** 2, 0.02))  # precision is cheap on few rows
        if self.gamma is None:
            return Effort(0.01 * unit, 1000) if final else Effort(0.05 * unit, 100)
        return Effort(0.002 * unit, 300) if final else Effort(0.03 * unit, 20)


class Problem(NamedTuple):
    rows: np.ndarray  # (n,): positions in the training set
    target: np.ndarray  # (n,)
    weight: np.ndarray  # (n,)
    held_out: np.ndarray  # (f, n): the share of each row's weight that each fold holds out

    def solver(self, X: Any, gamma: float | None, cache_bytes: float) -> Solver:
        if gamma is None:
            return LinearSolver(X[self.rows], self.target)
        return RBFSolver(X[self.rows], self.target, gamma, cache_rows(len(self.rows), cache_bytes))

    def solve(self, solver: Solver, setting: Setting, fold: int | None, start: Solution | None) -> Solution:
        """Fit one fold's training rows or, for None, all rows."""
        # A fold makes up for its missing rows, so that it is as strongly regularised as the whole.
        kept = 1 if fold is None else (1 - self.held_out[fold]) * N_FOLDS / (N_FOLDS - 1)
        size = setting.C * self.weight * kept
        if setting.epsilon is None:
            bounds = size * np.array([np.minimum(self.target, 0), np.maximum(self.target, 0)])
        else:
            bounds = np.array([-size, size])
        return solver.solve(
            bounds, setting.epsilon or 0.0, start, setting.effort(len(self.rows), final=fold is None)
        )

    def fit(self, X: Any, setting: Setting, cache_bytes: float) -> tuple[Solution, np.ndarray]:
        """The solution for all rows, and each fold's fitted values, (f, n), warm-started from it."""
        solver = self.solver(X, setting.gamma, cache_bytes)
        whole = self.solve(solver, setting, None, None)
        folds = np.array(
            [self.solve(solver, setting, fold, whole).fitted for fold in range(len(self.held_out))]
        )
        if setting.epsilon is None:
            # At a small C the hinge loss barely fixes the bias, and a fold's can be far from the whole's.
            folds += np.median(whole.fitted - folds, axis=1, keepdims=True)
        return whole, folds


def cache_rows(n_rows: int, cache_bytes: float) -> int:
    """How many kernel rows the cache holds: at least one working set, with room to bring in the next."""
    return int(min(n_rows, max(2 * WORKING_ROWS, cache_bytes / (4 * n_rows))))


def held_out_shares(rows: Distinct, classes: np.ndarray | None, rng: np.random.Generator) -> np.ndarray:
    """The share of each row that each fold holds out, (f, n).

    Copies stay in one fold, unless they are separate observations: then they are dealt among the folds.
    """
    n = len(rows.y)
    if rows.inputs_recur:
        copies = np.ceil(rows.counts.round(9)).astype(np.int64)
        return rng.multinomial(copies, np.full(N_FOLDS, 1 / N_FOLDS)).T / copies
    if n == 1:
        return np.ones((1, 1))
    folds = make_folds(n, N_FOLDS, classes, random_state=rng)
    shares = np.zeros((len(folds), n))
    for share, fold in zip(shares, folds, strict=True):
        share[fold.test] = 1
    return shares


def calibration_folds(class_sizes: np.ndarray) -> int:
    """How many of the folds it takes to hold out enough rows to calibrate on."""
    share = max(_CALIBRATION_ROWS / class_sizes.sum(), _CALIBRATION_ROWS_PER_CLASS / class_sizes.min())
    return int(min(N_FOLDS, np.ceil(N_FOLDS * share)))
