"""The search for a Gaussian process's hyperparameters, from small blocks of rows to large ones.

The evidence of shuffled rows cut into blocks is the sum of each block's. Small blocks cost next to
nothing and land near the answer, so the largest need only a few evaluations.
"""

from collections.abc import Callable

import numpy as np

from likely.compute import row_blocks
from likely.kernels._ascent import Peak, ascend
from likely.kernels._covariance import Kernel
from likely.kernels._evidence import Evidence, Hyperparameters
from likely.kernels._shapes import RBF, Matern
from likely.selection import Curve

Objective = Callable[[Hyperparameters], Evidence]

_SMALLEST_BLOCK, _GROWTH, _MOST_BLOCKS = 75, 3, 4
_ZOOMS = (1.0, 0.2, 0.04, 0.008)
_NEIGHBOURS = {0.5: (1.5,), 1.5: (0.5, 2.5), 2.5: (1.5, np.inf), np.inf: (2.5,)}
_ROWS_FOR_SMOOTHNESS = 1500  # on larger blocks only the best so far is carried on


def levels(n_rows: int, block_rows: int) -> list[list[slice]]:
    """The blocks of each level of the search, smallest first."""
    if n_rows > _MOST_BLOCKS * block_rows:
        plan = [row_blocks(_MOST_BLOCKS * block_rows, block_rows)]
    else:
        plan = [row_blocks(n_rows, block_rows)]
    while (size := plan[0][0].stop // _GROWTH) >= _SMALLEST_BLOCK:
        plan.insert(0, row_blocks(min(n_rows, _MOST_BLOCKS * size), size))
    return plan


def search(
    objective_of: Callable[[list[slice]], Objective],
    start_at: Callable[[float], Hyperparameters],
    plan: list[list[slice]],
    choose_smoothness: bool,
) -> tuple[Peak, Curve]:
    """Maximise the evidence of the last level of `plan`. `start_at(zoom)` gives the places to start from."""
    first = objective_of(plan[0])
    start = max(map(start_at, _ZOOMS), key=lambda start: first(start).value)
    step, nu, curve = np.zeros(len(start.step_covariance())), 2.5, None
    peaks: dict[float, Peak] = {}
    for blocks in plan:
        tolerance = max(0.05, 2e-4 * blocks[-1].stop) * (1 if blocks is plan[-1] else 5)
        objective = objective_of(blocks)
        peaks[nu] = ascend(objective, start, step, tolerance)
        if choose_smoothness and blocks[0].stop <= _ROWS_FOR_SMOOTHNESS:
            curve = _compare_smoothness(objective, tolerance, peaks, nu)
            nu = curve.chosen
        start, step = peaks[nu].start, peaks[nu].step
    peak = peaks[nu]
    steps = np.arange(len(peak.trace))
    curve = curve or Curve("step", steps, np.array(peak.trace), "log_evidence", int(steps[-1]))
    return peak, curve


def _compare_smoothness(
    objective: Objective, tolerance: float, peaks: dict[float, Peak], best: float
) -> Curve:
    """Try the neighbours of the best smoothness until both lose. Each starts from its last place in `peaks`."""
    scores = {best: peaks[best].value}
    while untried := [nu for nu in _NEIGHBOURS[best] if nu not in scores]:
        nu, leader = untried[0], peaks[best]
        start = leader.start._replace(kernel=_with_smoothness(leader.start.kernel, nu))
        step = peaks.get(nu, leader).step
        if nu not in peaks and nu > best:
            # A rough kernel mimics a smooth function by long scales, at which a smooth kernel fits nothing.
            afresh = np.where(np.arange(len(step)) < len(step) - start.fit_noise, 0, step)
            step = max(step, afresh, key=lambda at: objective(start.moved(at)).value)
        peaks[nu] = ascend(objective, start, step, tolerance, rival=leader.value)
        scores[nu] = peaks[nu].value
        best = nu if scores[nu] > leader.value else best
    values, evidence = np.array(sorted(scores.items())).T
    return Curve("nu", values, evidence, "log_evidence", best)


def _with_smoothness(kernel: Kernel, nu: float) -> Kernel:
    settings = {name: value for name, value in vars(kernel).items() if name != "nu"}
    return RBF(**settings) if nu == np.inf else Matern(**settings, nu=nu)
