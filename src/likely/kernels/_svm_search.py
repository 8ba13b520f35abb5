"""The search for C and gamma: a walk downhill on a grid, every solve starting from its neighbour's answer."""

from collections.abc import Callable
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from likely.compute import parallel_map
from likely.kernels._dual import Solution
from likely.kernels._svm_problem import Problem, Setting, Solver

# From each problem's fitted values by fold, (f, n), to the held-out loss.
Loss = Callable[[list[np.ndarray]], float]

_C_STEP, _GAMMA_STEP = 4.0, 2.0  # powers of two, so that a step back lands on the very same number
_MOST_STEPS = 6
_C_REACH = 4.0**5  # from the first C; further up, the solvers crawl
_WORTHWHILE = 0.995  # a smaller gain than this is not worth a further step, which is often a slower one


class Trial(NamedTuple):
    setting: Setting
    loss: float
    solutions: list[Solution]  # by problem, then fold


class Search:
    """Tries settings on small problems whose kernel matrices serve every fold and every C."""

    def __init__(self, X: Any, problems: list[Problem], loss: Loss) -> None:
        self._X, self._problems, self._loss = X, problems, loss
        self._n_folds = len(problems[0].held_out)
        self._solvers: dict[float | None, list[Solver]] = {}
        self.losses: dict[Setting, float] = {}

    def attempt(self, setting: Setting, near: Trial | None) -> Trial:
        solvers = self._solvers_for(setting.gamma)

        def solve(job: tuple[int, int]) -> Solution:
            p, fold = job
            start = None if near is None else near.solutions[p * self._n_folds + fold]
            if start is not None and near is not None:
                start = _carried(start, self._problems[p].weight, near.setting, setting)
            return self._problems[p].solve(solvers[p], setting, fold, start)

        solutions = parallel_map(solve, product(range(len(solvers)), range(self._n_folds)))
        by_problem = (solutions[at : at + self._n_folds] for at in range(0, len(solutions), self._n_folds))
        self.losses[setting] = self._loss([np.array([s.fitted for s in folds]) for folds in by_problem])
        return Trial(setting, self.losses[setting], solutions)

    def best_C(self, first: Trial) -> Trial:
        def step(here: Trial, power: int) -> Trial:
            C = here.setting.C * _C_STEP**power
            if not 1 / _C_REACH <= C / next(iter(self.losses)).C <= _C_REACH:
                return here
            return self.attempt(here.setting._replace(C=C), here)

        return _walk(first, step)

    def best_C_and_gamma(self, first: Trial) -> Trial:
        def step(here: Trial, power: float) -> Trial:
            return self.attempt(here.setting._replace(gamma=_stepped_gamma(here, power)), None)

        best = _walk(self.best_C(first), lambda here, power: self.best_C(step(here, power)))
        least = self.least_loss_by("gamma")
        below, above = (least.get(_stepped_gamma(best, power), -np.inf) - best.loss for power in (-1, 1))
        if min(below, above) <= 0:
            return best
        vertex = step(best, (below - above) / (below + above) / 2)  # of the parabola through the three
        return vertex if vertex.loss < best.loss else best

    def least_loss_by(self, parameter: str) -> dict[float, float]:
        """The least loss met with each value of C or gamma."""
        worst_first = sorted(self.losses.items(), key=lambda item: -item[1])
        return {getattr(setting, parameter): loss for setting, loss in worst_first}

    def _solvers_for(self, gamma: float | None) -> list[Solver]:
        def make(problem: Problem) -> Solver:
            solver = problem.solver(self._X, gamma, cache_bytes=np.inf)
            solver.prepare_for_threads()
            return solver

        if gamma not in self._solvers:
            self._solvers.clear()
            self._solvers[gamma] = parallel_map(make, self._problems)
        return self._solvers[gamma]


def _stepped_gamma(trial: Trial, power: float) -> float:
    assert trial.setting.gamma is not None
    return float(trial.setting.gamma * _GAMMA_STEP**power)


def _walk(first: Trial, step: Callable[[Trial, int], Trial]) -> Trial:
    """Step up while the loss falls; if the first step up does not help, step down instead."""
    best = first
    for power in (1, -1):
        for _ in range(_MOST_STEPS):
            trial = step(best, power)
            if not trial.loss < _WORTHWHILE * best.loss:
                break
            best = trial
        if best is not first:
            break
    return best


def _carried(solution: Solution, weight: np.ndarray, old: Setting, new: Setting) -> Solution:
    """A start for a new C. Where most support vectors are at their bound, they move with it."""
    size = np.abs(solution.coef / weight)[solution.coef != 0]
    if not len(size) or np.mean(size >= 0.999 * old.C) < 0.5:
        return solution
    ratio = new.C / old.C
    return Solution(solution.coef * ratio, solution.bias * ratio, solution.fitted * ratio, False)
