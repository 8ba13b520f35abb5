"""How much work the kernel methods plan for a size of data, and about how long it takes."""

import numpy as np

from likely.kernels._gp_search import levels

SEARCH_ROWS = 3000
_FLOP = 2.5e-11  # seconds for a float64 operation in a matrix product


def regression_sizes(n_rows: int) -> tuple[int, int]:
    """The default number of points, and of rows in a block of the search."""
    if n_rows <= 4000:
        return n_rows, n_rows if n_rows <= 3000 else 2000
    return int(np.clip(np.sqrt(5e11 / n_rows), 500, 2000)), 1500


def classification_sizes(n_rows: int, n_functions: int) -> tuple[int, int]:
    """The same for classification, where each function factorises a matrix of its own, several times over."""
    block_rows = int(600 / n_functions**0.25)
    if n_functions * n_rows**3 <= 2500**3:
        return n_rows, block_rows
    return int(np.clip(np.sqrt(1e10 / (n_rows * n_functions)), 200, 1000)), block_rows


def gp_cost(
    n_rows: int,
    n_columns: int,
    n_outputs: int,
    *,
    n_inducing: int | None = None,
    search_rows: int | None = None,
) -> float:
    """Seconds of one core to fit a Gaussian process. `n_outputs` is 1 for numbers, else the number of classes."""
    classes, n_functions = n_outputs > 1, n_outputs if n_outputs > 2 else 1
    default = classification_sizes(n_rows, n_functions) if classes else regression_sizes(n_rows)
    m, block_rows = min(n_inducing or default[0], n_rows), min(search_rows or default[1], n_rows)
    entry = 1.2e-8 + 2 * n_columns * _FLOP  # one covariance

    def evaluation(n: int) -> float:
        factors = (2.2 if classes else 1.2) * n_functions * (1.5 * n**3 * _FLOP + 1e-8 * n**2 + 1e-4)
        return factors + 2.5 * n**2 * entry + 3e-4

    seconds = 0.0
    for blocks in levels(n_rows, block_rows):
        size = blocks[0].stop
        seconds += len(blocks) * (4 if size > 1500 else 10 if classes else 14) * evaluation(size)
    if m == n_rows:
        return seconds + evaluation(n_rows) * (1.5 if classes else 0.5)
    sweeps = 4 if classes else 1
    per_row = m * entry + m**2 * _FLOP * (1.3 + 2.3 * n_functions if classes else 1.3)
    return seconds + sweeps * (n_rows + 2000) * per_row + 12 * n_functions * m**3 * _FLOP


def svm_cost(n_rows: int, n_columns: int, n_outputs: int, *, search_rows: int = SEARCH_ROWS) -> float:
    """Seconds of one core to tune and fit an RBF machine, where 40% of the rows become support vectors.

    `n_outputs` is 1 for numbers, else the number of classes. For sparse input, `n_columns` is about
    twenty times the stored cells in a row. Loading the compiled solver is not included.
    """
    n_machines = max(1, n_outputs * (n_outputs - 1) // 2)
    size = n_rows * 2 / max(2, n_outputs)
    searched = min(size, search_rows)
    n_searched = min(n_machines, max(1, 3 * search_rows // max(searched, 300)))
    entry = 3e-8 * (0.3 + n_columns / 1000)
    solves = (3 if n_outputs == 1 else 1) * (0.03 + 1.1e-4 * searched)
    search = n_searched * (solves + 1.5 * searched**2 * entry)
    return search + n_machines * (0.4 * size**2 * entry + 2e-3)
