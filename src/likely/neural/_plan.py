"""The size of a network and of its training, from the size of the data; and what they cost."""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from likely.neural._inputs import MOST_CURVES
from likely.neural._network import EMBEDDING_WIDTH

COOLING = 0.6  # steps of cooling for each step at the steady rate
MOST_CHECKED_ROWS = 3000
_LEAST_EPOCHS = 2
_MOST_FIRST_WEIGHTS = 1 << 20
_LONGEST_ROTATED, _LONGEST_BESIDE_ROTATED = 320, 2048


class Plan(NamedTuple):
    hidden: tuple[int, ...]  # units in each hidden layer
    batch_size: int
    n_steps: int  # the most steps at the steady rate
    rate: float
    decay: float
    gain_rate: float  # relative to `rate`


def make_plan(n_rows: int, n_columns: int, effort: float) -> Plan:
    """Few rows, or very many columns, get a shallower network, a lower rate and more weight decay."""
    size, is_wide = n_rows / 5000, n_columns > MOST_CURVES
    batch_size = int(np.clip(3 * np.sqrt(n_rows), 32, 512))
    usual_steps = 220 * max(size, 1) ** 0.15
    n_steps = max(usual_steps, _LEAST_EPOCHS * n_rows / batch_size) * effort**0.6
    stretch = n_steps / usual_steps  # longer runs take gentler steps
    depth, width = (2, 128) if n_rows < 4000 or is_wide else (3, 96)
    width = int(np.clip(16 * round(width * effort**0.25 / 16), 32, 1024))
    first = min(width, max(32, _MOST_FIRST_WEIGHTS // n_columns))
    rate = np.clip(0.016 * size**0.35, 0.008, 0.01 if is_wide else 0.028) * max(stretch, 0.5) ** -0.35
    decay = 0.3 if is_wide else np.clip(1000 / n_rows, 0.1, 0.4)
    return Plan(
        hidden=(first, *[width] * (depth - 1)),
        batch_size=batch_size,
        n_steps=max(10, round(n_steps)),
        rate=float(rate),
        decay=float(decay / max(stretch, 1) ** 0.5),
        gain_rate=float(np.clip(n_columns / 8, 2, 20)),  # of many columns, most are likely to be irrelevant
    )


def rotated_axes(shape: tuple[int, ...]) -> tuple[int, ...]:
    """The axes of a layer that are short enough for the optimiser to rotate."""
    if max(shape) > _LONGEST_BESIDE_ROTATED:
        return ()
    return tuple(axis for axis, length in enumerate(shape) if 2 < length <= _LONGEST_ROTATED)


def neural_cost(
    n_rows: int, n_columns: int, n_outputs: int, *, n_networks: int = 1, effort: float = 1.0
) -> float:
    """Seconds of one core to fit `n_networks` networks. On noisy data they stop in as little as a third.

    `n_outputs` is the number of classes, or 1 for a numeric target.
    """
    plan = make_plan(n_rows, n_columns, effort)
    step = 2.5e-4 + 1e-8 * plan.batch_size * _n_slots(n_columns)
    for shape in _shapes(plan, n_columns, n_outputs):
        rotated = sum(shape[axis] for axis in rotated_axes(shape))
        step += shape[0] * shape[1] * (4e-9 + (6 * plan.batch_size + 5 * rotated) / 65e9)
    encoding = n_rows * (1e-8 * n_columns + 4e-8 * _n_slots(n_columns))
    return 0.02 + encoding + n_networks * (1 + COOLING) * plan.n_steps * step


def memory_needed(plan: Plan, X: Any, n_outputs: int, n_networks: int, n_at_once: int) -> float:
    """Bytes that fitting adds to X."""
    n_rows, n_columns = X.shape
    n_weights = sum(a * b for a, b in _shapes(plan, n_columns, n_outputs))
    # Inputs are held twice while their chunks are joined; folds and calibration take a share for each row.
    cells = 4 * X.nnz if sparse.issparse(X) else 2 * n_rows * (n_columns + _n_slots(n_columns))
    checking = MOST_CHECKED_ROWS * (sum(plan.hidden) + 25 * n_outputs)
    training = n_networks * n_weights + n_at_once * (12 * n_weights + checking)
    return 4.0 * (cells + n_rows * (60 + 2 * n_outputs) + training)


def _n_slots(n_columns: int) -> int:
    """About how many embeddings a row has."""
    return n_columns if n_columns <= MOST_CURVES else 0


def _shapes(plan: Plan, n_columns: int, n_outputs: int) -> list[tuple[int, int]]:
    return list(pairwise((n_columns + EMBEDDING_WIDTH * _n_slots(n_columns) + 1, *plan.hidden, n_outputs)))
