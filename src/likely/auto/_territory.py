"""Where the training rows lie, and how far outside that a new row is."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import linalg

from likely.tables import Features

_TAIL_ROWS = 5
# A column that is nearly constant has not shown how far it can go, so its unit is this much longer.
_FEWEST_OFF_MODE, _UNSHOWN = 10, 100
_MOST_JOINT_COLUMNS, _MOST_JOINT_ROWS, _JOINT_RIDGE = 60, 20_000, 0.01
_MATTERS = 0.02  # the importance from which a column's wild values cast doubt, rather than being ignored
_FARTHEST = 1e6


class Strays(NamedTuple):
    """The rows that are far outside, and for each feature how far: over 1 is far, and else it is 0."""

    rows: np.ndarray
    distances: np.ndarray


@dataclass(eq=False)
class Ellipsoid:
    """The training rows' extent in several numbers together. Each row has |(x - centre) @ whitening| < 2/3."""

    columns: np.ndarray
    centre: np.ndarray
    scale: np.ndarray
    whitening: np.ndarray

    @classmethod
    def fit(cls, values: np.ndarray, columns: np.ndarray) -> "Ellipsoid | None":
        rows = values[:: -(-len(values) // _MOST_JOINT_ROWS), columns[:_MOST_JOINT_COLUMNS]]
        is_full = np.isnan(rows).mean(axis=0) < 0.05
        rows = rows[:, is_full]
        rows = rows[~np.isnan(rows).any(axis=1)]
        if rows.shape[1] < 2 or len(rows) < 10 * rows.shape[1]:
            return None
        centre, size = rows.mean(axis=0), np.ptp(rows, axis=0)
        size[size == 0] = 1
        scale = size * np.maximum(np.std((rows - centre) / size, axis=0), 1e-3)
        Z = (rows - centre) / scale
        variances, axes = linalg.eigh(Z.T @ Z / len(Z))
        whitening = axes / np.sqrt(variances + _JOINT_RIDGE)
        reach = 1.5 * np.linalg.norm(Z @ whitening, axis=1).max()
        return (
            cls(columns[:_MOST_JOINT_COLUMNS][is_full], centre, scale, whitening / reach) if reach else None
        )

    def strays(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The rows outside, how far, and the two columns most to blame in each. A row with a blank is inside."""
        Z = (values - self.centre) / self.scale
        white = Z @ self.whitening
        distances = np.linalg.norm(white, axis=1)
        rows = np.flatnonzero(distances > 1)
        blame = Z[rows] * (white[rows] @ self.whitening.T)
        return rows, distances[rows], self.columns[np.argsort(-blame, axis=1)[:, :2]]


@dataclass(eq=False)
class Territory:
    """Each number's range, and the unit in which steps past either end are measured.

    The unit is half the range, or more where the tail is so long that new records are to be expected.
    """

    ends: np.ndarray  # (2, d): infinite for what is not watched
    units: np.ndarray  # (2, d)
    joint: Ellipsoid | None

    @classmethod
    def fit(cls, features: Features) -> "Territory":
        d = features.values.shape[1]
        ends, units = np.tile([[-np.inf], [np.inf]], d), np.ones((2, d))
        numbers = np.flatnonzero(
            (features.n_levels == 0) & [part in ("", "time") for part in features.parts] if d else []
        )
        ordered = np.sort(features.values.T[numbers], axis=1)  # blanks come last
        last = np.maximum(np.sum(~np.isnan(ordered), axis=1) - 1, 0)

        def ranked(place: np.ndarray | int) -> np.ndarray:
            return ordered[np.arange(len(numbers)), np.clip(place, 0, last)]

        low, high = ranked(0), ranked(last)
        inner = np.minimum(_TAIL_ROWS, last // 20 + 1)
        with np.errstate(over="ignore", invalid="ignore"):
            steps = np.maximum(
                high / 2 - low / 2, 3 * np.array([ranked(inner) - low, high - ranked(last - inner)])
            )
        # Among very many columns, some always set a record.
        steps *= 1 + np.log1p(len(numbers) / len(features))
        off_mode = last + 1 - np.sum(ordered == ranked(last // 2)[:, None], axis=1)
        varies = off_mode >= np.minimum(_FEWEST_OFF_MODE, last // 2 + 1)
        watched = (low < high) & (high / 2 - low / 2 < 1e150)
        ends[:, numbers[watched]] = np.array([low, high])[:, watched]
        units[:, numbers[watched]] = steps[:, watched] * np.where(varies[watched], 1, _UNSHOWN)
        plain = np.array([j for j in numbers[watched & varies].tolist() if not features.parts[j]], np.intp)
        return cls(ends, units, Ellipsoid.fit(features.values, plain))

    @property
    def limits(self) -> np.ndarray:
        """The least and the greatest value of each feature that are not far outside."""
        return self.ends + [[-1], [1]] * self.units

    def strays(self, features: Features) -> Strays:
        values, (low, high), (least, most) = features.values, self.ends, self.limits
        is_far = ((values < least) | (values > most)).any(axis=1)
        if self.joint is not None:
            columns = self.joint.columns
            odd, how_far, blamed = self.joint.strays(np.clip(values[:, columns], low[columns], high[columns]))
            odd, how_far, blamed = (each[~is_far[odd]] for each in (odd, how_far, blamed))
            is_far[odd] = True
        rows = np.flatnonzero(is_far)
        with np.errstate(over="ignore"):
            distances = np.fmax((low - values[rows]) / self.units[0], (values[rows] - high) / self.units[1])
        distances = np.where(distances > 1, np.minimum(distances, _FARTHEST), 0)
        if self.joint is not None:
            distances[np.searchsorted(rows, odd)[:, None], blamed] = how_far[:, None]
        return Strays(rows, distances)

    def add_notes(self, features: Features) -> None:
        """Say in the features' notes which values are far outside."""
        least, most = self.limits
        for row, distances in zip(*self.strays(features), strict=True):
            values, notes = features.values[row], [features.notes[row]] if row in features.notes else []
            columns = np.argsort(-distances, kind="stable")[: min(np.count_nonzero(distances), 3)]
            if least[columns[0]] <= values[columns[0]] <= most[columns[0]]:
                notes.append(
                    f"{' and '.join(features.sources[j] for j in columns)}: unlike any training row together"
                )
            else:
                sides = ["above" if values[j] > most[j] else "below" for j in columns]
                notes += [
                    f"{features.sources[j]}: far {side} the training rows"
                    for j, side in zip(columns, sides, strict=True)
                ]
            features.notes[int(row)] = "; ".join(notes)

    def tamed(
        self, features: Features, importance: Mapping[str, float] | None, pull_in_all: bool
    ) -> tuple[Features, np.ndarray]:
        """The features with wild values of idle columns, or of all, pulled in; and each row's doubt.

        Doubt is 0 for a familiar row, and grows as the distance does in the columns that the model relies on.
        Without an `importance`, it may rely on any.
        """
        rows, distances = self.strays(features)
        doubt = np.zeros(len(features))
        if not len(rows):
            return features, doubt
        reliance = np.array(
            [_MATTERS if importance is None else importance.get(source, 0.0) for source in features.sources]
        )
        matters = reliance >= _MATTERS
        squared = distances**2 @ np.where(matters, np.minimum(9 * reliance, 1), 0)
        # Where no column matters by itself, many wild ones together still do.
        n_far = np.count_nonzero(distances, axis=1)
        is_widespread = (n_far > 2) & (4 * n_far > distances.shape[1])
        squared = np.maximum(squared, is_widespread * np.mean(distances**2, axis=1))
        doubt[rows] = np.sqrt(np.maximum(squared - 1, 0))
        values = features.values.copy()
        values[rows] = np.where(
            matters & (not pull_in_all), values[rows], np.clip(values[rows], *self.limits)
        )
        return features.with_values(values), doubt
