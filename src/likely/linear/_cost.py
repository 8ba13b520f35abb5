"""Seconds on one core, by which the route of a fit is chosen and the main job is planned."""

# Past this many columns and rows, an eigendecomposition costs more than it saves.
MOST_AXES = 2000
MOST_SPARSE_AXES = 600


def _full_seconds(n: int, d: int, k: int, n_stored: int | None) -> float:
    """For one penalty, with the whole Hessian."""
    p = k * (d + 1)
    if k > 1:
        return 1e-10 * p**3 + n * (4e-11 * p**2 + 1e-9 * k * p + 6e-8 * k**2 + 1e-6)
    rows = (
        4.5e-11 * n * p**2 + 4e-9 * n * p
        if n_stored is None
        else n_stored * (4e-9 * n_stored / n + 7e-10 * p)
    )
    return 1e-10 * p**3 + rows + 2e-7 * n


def _mean_field_seconds(n: int, d: int, k: int, n_stored: int | None) -> float:
    """For one penalty, with the Hessian's diagonal."""
    products = (
        n * d * (4e-10 + 1e-10 * k) if n_stored is None else n_stored * (2e-9 if k == 1 else 1.2e-9 * (k + 2))
    )
    return 30 * (products + 1e-8 * n * k + 2e-8 * d * k + 1e-4)


def full_hessian_pays(n: int, d: int, k: int, n_stored: int | None) -> bool:
    """It is exact and needs fewer passes, so it is worth some more time."""
    return _full_seconds(n, d, k, n_stored) < max(0.04, 3 * _mean_field_seconds(n, d, k, n_stored))


def streamed_hessian_pays(n: int, d: int, k: int, n_stored: int | None) -> bool:
    """It takes about 3 passes where its diagonal takes 60, and each pass must first read and scale the rows."""
    reading = 1e-6 * n + 1e-8 * (n * d if n_stored is None else n_stored)
    stand_in = 60 * reading + 2 * _mean_field_seconds(n, d, k, n_stored)
    return k * d <= MOST_AXES and 3 * (reading + _full_seconds(n, d, k, n_stored)) < stand_in


def class_blocks_pay(n: int, d: int, k: int, n_stored: int | None) -> bool:
    """With few rows for the columns, they understate how far leaving a row out moves the fit."""
    affordable = k * _full_seconds(n, d, 1, None) < max(0.04, 1.5 * _mean_field_seconds(n, d, k, None))
    return k > 1 and n_stored is None and n >= 2 * d and affordable


def proximal_newton_pays(n: int, d: int, k: int, n_stored: int | None, tolerance: float) -> bool:
    """Under an L1 penalty. Its Hessian is never inverted, and it gains most on a tight tolerance."""
    allowance = 2 if tolerance > 1e-8 else 20
    return _full_seconds(n, d, k, n_stored) - 9e-11 * (k * d) ** 3 < allowance * _mean_field_seconds(
        n, d, k, n_stored
    )


def linear_cost(n_rows: int, n_columns: int, n_outputs: int, n_stored: int | None = None) -> float:
    """Seconds on one core for a ridge-penalised fit that chooses its penalty, within about a factor of 2.

    `n_outputs` is 1 for a number and the number of classes otherwise. `n_stored` counts the stored
    cells of sparse input.
    """
    n, d, k = n_rows, n_columns, 1 if n_outputs <= 2 else n_outputs
    seconds = 0.003 + (1e-8 * n * d if n_stored is None else 3e-8 * n_stored)
    rank = min(n, d)
    axes = 1e-10 * n * d * rank + 2e-10 * rank**3
    if n_outputs == 1 and n_stored is not None and d <= MOST_SPARSE_AXES:
        return seconds + 4e-9 * n_stored**2 / n + 2e-10 * d**3
    if n_stored is None and rank <= MOST_AXES:
        if n_outputs == 1:
            return seconds + axes / 2
        if n < d or not full_hessian_pays(n, d, k, None):
            seconds, d = seconds + axes, rank
    if full_hessian_pays(n, d, k, n_stored):
        return 0.005 + seconds + 4 * _full_seconds(n, d, k, n_stored)
    n_fits = 7 if n_outputs == 1 else 3  # a number's penalty is checked on held-out rows
    blocks = 2 * k * _full_seconds(n, d, 1, None) if class_blocks_pay(n, d, k, n_stored) else 0
    return seconds + n_fits * _mean_field_seconds(n, d, k, n_stored) + blocks


def naive_bayes_cost(n_rows: int, n_columns: int, n_outputs: int) -> float:
    """Seconds that a fit takes on one core. Count each stored cell of a sparse row as four columns."""
    sampled = min(n_rows, 20_000)
    held_out = 4e-7 * sampled * n_outputs + min(3e-8 * sampled * n_columns, 0.25)
    return 0.01 + 2.2e-8 * n_rows * n_columns * (1 + n_outputs / 30) + held_out
