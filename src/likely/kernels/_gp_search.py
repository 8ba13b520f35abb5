"""The search for a Gaussian process's hyperparameters, from small blocks of rows to large ones.

The evidence of shuffled rows cut into blocks is the sum of each block's. Small blocks cost next to
nothing and land near the answer, so the largest need only a few evaluations.
"""

from collections.abc import Callable

import numpy as np

from likely.compute import row_blocks
from likely.kernels._ascent import Place, climb
from likely.kernels._covariance import Kernel
from likely.kernels._evidence import Evidence, Hyperparameters
from likely.kernels._shapes import RBF, Matern
from likely.selection import Curve

Objective = Callable[[Hyperparameters], Evidence]
Start = tuple[Hyperparameters, np.ndarray]  # the centre of the prior, and a step from it

_SMALLEST_BLOCK, _GROWTH, _MOST_BLOCKS = 75, 3, 4
_ZOOMS = (1.0, 0.2, 0.04, 0.008)
_NEIGHBOURS = {0.5: (1.5,), 1.5: (2.5, 0.5), 2.5: (np.inf, 1.5), np.inf: (2.5,)}
_ROWS_FOR_SMOOTHNESS = 1500  # on larger blocks only the best so far is carried on
_HOPE = 5.0  # a climb seldom gains more than this many times what its next step promises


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
) -> tuple[Place, Curve]:
    """Maximise the evidence of the last level of `plan`. `start_at(zoom)` gives the places to start from."""
    first = objective_of(plan[0])
    start = max(map(start_at, _ZOOMS), key=lambda start: first(start).value)
    nu, curve = 2.5, None
    starts = {nu: (start, np.zeros(len(start.step_covariance())))}
    for blocks in plan:
        tolerance = max(0.05, 2e-4 * blocks[-1].stop) * (1 if blocks is plan[-1] else 5)
        objective = objective_of(blocks)
        if choose_smoothness and blocks[0].stop <= _ROWS_FOR_SMOOTHNESS:
            places, nu = _race(objective, tolerance, starts, nu)
            values, evidence = np.array(sorted((nu, place.value) for nu, place in places.items())).T
            curve = Curve("nu", values, evidence, "log_evidence", nu)
        else:
            *_, peak = climb(objective, *starts[nu], tolerance)
            places = {nu: peak}
        starts |= {nu: (place.start, place.step) for nu, place in places.items()}
    peak = places[nu]
    steps = np.arange(len(peak.trace))
    return peak, curve or Curve("step", steps, np.array(peak.trace), "log_evidence", int(steps[-1]))


def _race(
    objective: Objective, tolerance: float, starts: dict[float, Start], leader: float
) -> tuple[dict[float, Place], float]:
    """Climb with the leading smoothness and its neighbours, until it is at its peak and out of their reach."""
    climbs = {leader: climb(objective, *starts[leader], tolerance)}
    places = {leader: next(climbs[leader])}
    while True:
        leader = max(places, key=lambda nu: places[nu].value + places[nu].promised)
        best = places[leader]
        near = _NEIGHBOURS[leader]
        # A smoothness that is new to the search starts from the leader's peak, so it waits for that.
        if entering := [nu for nu in near if nu not in places and (nu in starts or not best.promised)]:
            nu = entering[0]
            start = starts.get(nu) or _start_beside(objective, best, nu, is_smoother=nu > leader)
            climbs[nu] = climb(objective, *start, tolerance)
        elif best.promised:
            nu = leader
        elif rivals := [nu for nu in near if places[nu].value + _HOPE * places[nu].promised > best.value]:
            nu = rivals[0]
        else:
            return places, leader
        places[nu] = next(climbs[nu])


def _start_beside(objective: Objective, leader: Place, nu: float, is_smoother: bool) -> Start:
    start, step = leader.start._replace(kernel=_with_smoothness(leader.start.kernel, nu)), leader.step
    if is_smoother:
        # A rough kernel mimics a smooth function by long scales, at which a smooth kernel fits nothing.
        afresh = np.where(np.arange(len(step)) < len(step) - start.fit_noise, 0, step)
        step = max(step, afresh, key=lambda at: objective(start.moved(at)).value)
    return start, step


def _with_smoothness(kernel: Kernel, nu: float) -> Kernel:
    settings = {name: value for name, value in vars(kernel).items() if name != "nu"}
    return RBF(**settings) if nu == np.inf else Matern(**settings, nu=nu)
