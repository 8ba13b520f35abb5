"""Which columns are measurements and which are categories, and the scale that the model works on."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from likely.compute import Moments, Rows, checkpoint, map_reduce, row_blocks
from likely.errors import InputError

MOST_LEVELS = 2000
_FEWEST_ROWS_FOR_FLAG = 10  # among fewer, two values other than 0 and 1 may well be measurements
_BLOCK_CELLS = 1 << 16
FARTHEST = 1e100  # in standard deviations; its square times any precision is finite


class Encoding(NamedTuple):
    """Measurements become (x - centre) / scale, and each level of a category a 0/1 indicator."""

    numeric: np.ndarray  # (d,) positions
    centre: np.ndarray
    scale: np.ndarray
    floor: np.ndarray  # (d,): the least variance of a component, on the model's scale
    categorical: np.ndarray  # positions
    levels: list[np.ndarray]  # each category's values, sorted
    base_rates: np.ndarray  # (L,): every level's share of its column

    @property
    def n_levels(self) -> np.ndarray:
        return np.fromiter(map(len, self.levels), int, len(self.levels))

    @property
    def level_starts(self) -> np.ndarray:
        """Where each category begins among all levels."""
        return np.cumsum(self.n_levels) - self.n_levels

    def by_category(self, by_level: np.ndarray) -> list[tuple[int, np.ndarray, np.ndarray]]:
        """Each category's position, its levels, and their columns of a (K, L) array."""
        places = zip(self.categorical.tolist(), self.levels, self.level_starts, strict=True)
        return [(j, levels, by_level[:, start : start + len(levels)]) for j, levels, start in places]

    def numbers(self, X: np.ndarray) -> np.ndarray:
        """(n, d) standardised measurements, with NaN for blanks."""
        with np.errstate(over="ignore"):
            values = (X[:, self.numeric] - self.centre) / self.scale
        return np.clip(values, -FARTHEST, FARTHEST, out=values)

    def indicators(self, X: np.ndarray) -> np.ndarray:
        """(L, n) booleans. A blank or an unknown value sets none."""
        columns = self.categorical.repeat(self.n_levels)
        return X.T[columns] == np.concatenate([np.zeros(0), *self.levels])[:, None]

    def points(self, X: np.ndarray) -> np.ndarray:
        """(n, d + L): the measurements, then centred indicators, which are 0 where a category is blank."""
        levels = self.indicators(X).T.astype(float)
        if self.levels:
            known = np.add.reduceat(levels, self.level_starts, axis=1).repeat(self.n_levels, axis=1)
            levels -= known * self.base_rates
        return np.hstack([self.numbers(X), levels])


def find_encoding(X: np.ndarray, weight: np.ndarray, categorical: Sequence[int]) -> Encoding:
    """Besides those named, a column with only one or two values is a category."""
    named, measured, coded = set(categorical), {}, {}
    for block in row_blocks(X.shape[1], _BLOCK_CELLS // len(X)):
        checkpoint()
        for j, column in enumerate(np.array(X[:, block].T, np.float64, order="C"), block.start):
            known = ~np.isnan(column)
            values, weights = (column, weight) if known.all() else (column[known], weight[known])
            distinct = np.unique(values)
            if j in named or _is_flag(distinct, weights.sum()):
                coded[j] = _levels(j, distinct, values, weights)
            else:
                measured[j] = measure(distinct, values, weights)
    centre, scale, floor = np.array(list(measured.values())).reshape(-1, 3).T
    coded = {j: found for j, found in coded.items() if len(found[0])}
    return Encoding(
        np.array(list(measured), int),
        centre,
        scale,
        floor,
        np.array(list(coded), int),
        [levels for levels, _ in coded.values()],
        np.concatenate([np.zeros(0), *(rates for _, rates in coded.values())]),
    )


def _is_flag(distinct: np.ndarray, n_rows: float) -> bool:
    if len(distinct) != 2:
        return len(distinct) < 2
    return n_rows >= _FEWEST_ROWS_FOR_FLAG or distinct.tolist() == [0, 1]


def _levels(
    position: int, distinct: np.ndarray, values: np.ndarray, weight: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    if len(distinct) > MOST_LEVELS:
        raise InputError(
            f"Column {position + 1} is a category with {len(distinct):,} values, and the limit is "
            f"{MOST_LEVELS:,}. Pool its rare values, or leave it out."
        )
    counts = np.bincount(np.searchsorted(distinct, values), weight, len(distinct)) + 0.5
    return distinct, counts / counts.sum()


def measure(distinct: np.ndarray, values: np.ndarray, weight: np.ndarray) -> tuple[float, float, float]:
    """The mean and standard deviation of a column that varies, and its least variance in those units."""
    reach = distinct[-1] / 2 - distinct[0] / 2  # within it, no square overflows
    chunks = Rows(values[:, None], weight, size=_BLOCK_CELLS)
    moments = map_reduce(lambda chunk: Moments.of(chunk[0] / reach, chunk[1]), chunks, Moments.merge)
    scale = float(np.sqrt(moments.variance[0]) * reach)
    return float(moments.mean[0] * reach), scale, _rounding_variance(distinct, scale)


def _rounding_variance(distinct: np.ndarray, scale: float) -> float:
    """The variance, in units of `scale`, at which a Gaussian gives one recorded value a probability of 1.

    Anything narrower would claim a density that comes only from how the values were rounded.
    """
    gaps, middle = distinct[1:] - distinct[:-1], (len(distinct) - 2) // 2
    gaps.partition(middle)
    step = gaps[middle] / scale
    return float(np.clip(step**2 / (2 * np.pi), 1e-14, 0.25))
