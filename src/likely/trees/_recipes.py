"""Settings for boosting that follow from the size of the data, and what they cost."""

from typing import Any, NamedTuple

import numpy as np


class Recipe(NamedTuple):
    settings: dict[str, Any]  # LightGBM's
    max_rounds: int


def _trees_a_round(n_outputs: int) -> int:
    return n_outputs if n_outputs > 2 else 1


def _round_cost(n_rows: int, n_columns: int, n_outputs: int, n_leaves: int) -> float:
    """Seconds on one core for one round. `n_outputs` is 1 for a number, and else the number of classes."""
    leaves = min(n_leaves, 2 + n_rows / 20)
    searching = leaves * n_columns * (2e-7 + 2.5e-9 * min(n_rows / 3, 255))
    return _trees_a_round(n_outputs) * (5e-5 + searching + n_rows * (4e-8 + 1.2e-9 * n_columns))


def usual_seconds(n_rows: int, n_columns: int, n_outputs: int) -> float:
    """The time on one core that one fold is given by default. It grows a little more slowly than the table."""
    return 0.25 + 2.5e-4 * n_rows**0.8 * (max(n_columns, 10) / 10) ** 0.3 * max(n_outputs / 2, 1) ** 0.5


def boosting_recipe(
    n_rows: int, n_columns: int, n_outputs: int, seconds: float, *, shallow: bool = False
) -> Recipe:
    """Settings for one fold of `n_rows` that should take about `seconds` on one core.

    The learning rate rises as the affordable rounds get fewer. `shallow` trees are small and split at
    random thresholds: they suit noisy data, and the residuals of a smooth model.
    """
    leaves = 8 if shallow else int(np.clip(np.sqrt(n_rows) / 4, 6, 127))
    rounds = int(np.clip(seconds / _round_cost(n_rows, n_columns, n_outputs, leaves), 20, 2000))
    settings = {
        "learning_rate": float(np.clip(30 / rounds, 0.04, 0.3)) * (1.5 if shallow else 1),
        "num_leaves": leaves,
        "min_data_in_leaf": int(np.clip(n_rows // 40, 2, 12)),
        "min_sum_hessian_in_leaf": 0.01,
        "min_data_in_bin": 1 if n_rows < 1000 else 3,
        "feature_fraction": float(np.clip(2 / np.sqrt(n_columns + 1), 0.1, 0.8)),
        "lambda_l2": 2.0 if n_outputs <= 2 else 0.5,
        "extra_trees": shallow,
        "cat_smooth": 20.0,
        "cat_l2": 20.0,
        "min_data_per_group": int(np.clip(n_rows // 40, 2, 50)),
        "max_cat_to_onehot": 8,
    }
    return Recipe(settings, rounds)
