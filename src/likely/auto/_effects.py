"""How the prediction changes with each of the columns that matter most."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from likely.compute import parallel_map
from likely.tables import Features

_MOST_COLUMNS, _LEAST_IMPORTANCE = 4, 0.002
_N_ROWS, _N_POINTS, _MOST_LEVELS = 60, 13, 8


class Effect(NamedTuple):
    """The mean prediction for some held-out rows, when one column is set to each of `values` in all of them."""

    column: str
    values: np.ndarray  # numbers, dates as text, or a category's commonest levels
    response: np.ndarray  # (values, classes) probabilities, or (values, 1) numbers


def effects(
    features: Features,
    importance: dict[str, float],
    rows: np.ndarray,
    respond: Callable[[Features], np.ndarray],
) -> list[Effect]:
    """`respond` is the prediction of a fold's stack, and `rows` are rows that this fold held out."""
    place = {name: j for j, name in enumerate(features.sources) if features.parts[j] in ("", "time")}
    columns = [name for name, rise in importance.items() if name in place and rise >= _LEAST_IMPORTANCE]
    rows = np.random.default_rng(0).permutation(rows)[:_N_ROWS]

    def effect(name: str) -> Effect:
        j = place[name]
        grid = _grid(features.values[:, j], features.levels[j])
        is_date = features.parts[j] == "time"
        grid = grid[::2] if is_date else grid
        varied = features.take(np.tile(rows, len(grid)))
        varied.values[:, j] = np.repeat(grid, len(rows))
        for k in _months_of(features, name):  # which must move with the date; weekdays and hours need not
            varied.values[:, k] = np.repeat(_as_dates(grid, "M").astype(int) % 12 + 1, len(rows))
        response = respond(varied).reshape(len(grid), len(rows), -1).mean(axis=1)
        if is_date:
            return Effect(name, _as_dates(grid, "D").astype(str).astype(object), response)
        if not features.n_levels[j]:
            return Effect(name, grid, response)
        levels = np.array([*features.levels[j], "(blank)"], object)
        return Effect(name, levels[np.nan_to_num(grid, nan=-1).astype(int)], response)

    return [each for each in parallel_map(effect, columns[:_MOST_COLUMNS]) if len(each.values) > 1]


def _months_of(features: Features, name: str) -> list[int]:
    return [k for k, part in enumerate(features.parts) if part == "month" and features.sources[k] == name]


def _as_dates(days: np.ndarray, unit: str) -> np.ndarray:
    return np.floor(days).astype(np.int64).astype("datetime64[D]").astype(f"datetime64[{unit}]")


def _grid(values: np.ndarray, levels: Sequence[str]) -> np.ndarray:
    if len(levels):
        codes, counts = np.unique(values, return_counts=True)
        return np.sort(codes[np.argsort(-counts, kind="stable")[:_MOST_LEVELS]])
    return np.unique(np.nanquantile(values, np.linspace(0.02, 0.98, _N_POINTS), method="nearest"))
