"""A table's columns as Gaussian variables, with their gaps filled from the graph."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from likely.tables import Features

_MOST_KNOTS, _MOST_LEVELS = 256, 10
_FEWEST_ROWS = 10  # two rarer levels that share a row or two would look strongly linked
_BLANK = -1


class Coding(NamedTuple):
    """One node of the graph. A number has `knots` and their normal `scores`; a category, the `levels` it marks."""

    name: str
    column: int  # of the features
    knots: np.ndarray
    scores: np.ndarray
    levels: np.ndarray

    @property
    def width(self) -> int:
        return max(1, len(self.levels))

    def __call__(self, features: Features) -> np.ndarray:
        """(n, width), with NaN for gaps."""
        values = features.values[:, [self.column]]
        if _BLANK in self.levels:
            return (np.nan_to_num(values, nan=_BLANK) == self.levels).astype(float)
        if len(self.levels):
            return np.where(np.isnan(values), np.nan, values == self.levels)
        return np.interp(values, self.knots, self.scores)


def codings_of(features: Features) -> list[Coding]:
    """A coding for each number, date and category that has at least two known values."""
    codings, none = [], np.zeros(0)
    for j, (name, part) in enumerate(zip(features.sources, features.parts, strict=True)):
        column = features.values[:, j]
        values, counts = np.unique(column[~np.isnan(column)], return_counts=True)
        if len(values) < 2 or part not in ("", "time"):
            continue
        if features.n_levels[j]:
            levels = _marked(values, counts, len(column) - int(counts.sum()))
            name = f"{name} = {features.levels[j][int(levels[0])]}" if len(levels) == 1 else name
            codings.append(Coding(name, j, none, none, levels))
        else:
            scores = ndtri((np.cumsum(counts) - counts / 2) / counts.sum())
            kept = np.unique(np.searchsorted(scores, np.linspace(scores[0], scores[-1], _MOST_KNOTS)))
            kept = kept if len(values) > _MOST_KNOTS else np.arange(len(values))
            codings.append(Coding(name, j, values[kept], scores[kept], none))
    return codings


def _marked(values: np.ndarray, counts: np.ndarray, n_blank: int) -> np.ndarray:
    """The levels that get a 0/1 variable. The commonest needs none, being what the others leave over.

    Among several values, frequent blanks are one more: they mostly mean "none", as for the type of a garage.
    """
    order = np.argsort(-counts, kind="stable")[1:_MOST_LEVELS]
    levels = values[order[: max(1, np.sum(counts[order] >= min(_FEWEST_ROWS, counts.sum() / 20)))]]
    return np.append(levels, _BLANK) if len(values) > 2 and n_blank >= _FEWEST_ROWS else levels


def refill(
    Z: np.ndarray, gaps: np.ndarray, mean: np.ndarray, precision: np.ndarray, rng: np.random.Generator | None
) -> None:
    """Overwrite each gap of Z in turn with a draw given the rest of its row; without `rng`, with its mean."""
    for j in np.flatnonzero(gaps.any(axis=0)):
        rows, linked = np.flatnonzero(gaps[:, j]), np.flatnonzero(precision[j])
        Z[rows, j] -= (Z[np.ix_(rows, linked)] - mean[linked]) @ precision[j, linked] / precision[j, j]
        if rng is not None:
            Z[rows, j] += rng.normal(0, precision[j, j] ** -0.5, len(rows))
