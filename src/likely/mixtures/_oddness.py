"""How surprising each row is under a mixture that was fitted without it, and which cells are to blame."""

from typing import NamedTuple

import numpy as np

from likely.compute import distinct_patterns
from likely.mixtures._components import Components
from likely.mixtures._em import best
from likely.mixtures._encoding import Encoding, find_encoding
from likely.mixtures._search import plan, search
from likely.mixtures._shell import map_log_joint, scorer_of

FEWEST_ROWS = 20
_TAIL_DOF = 30
_WILD, _MOST_WILD = 4.0, 3  # in standard deviations, and for each row
_MOST_FITTED, _MOST_COMPONENTS = 2000, 4
_LEAST_SHARE, _LEAST_ROWS = 0.02, 5  # a smaller component is made of odd rows itself


class Surprise(NamedTuple):
    """In nats, beyond what is usual for a row of its component."""

    rows: np.ndarray  # (n,)
    cells: np.ndarray  # (n, columns): of each cell, alone or given the rest of its row if that is more
    is_high: np.ndarray  # (n, columns): for measurements, whether the cell is above what the rest suggests


class Judge:
    """Two mixtures, each fitted to half of the rows, which judge the other half."""

    def __init__(self, X: np.ndarray, categorical: list[int], seed: int) -> None:
        rng = np.random.default_rng(seed)
        encoding = find_encoding(X, np.ones(len(X)), categorical)
        # A component that sat on a column's usual value, often 0, would find every other value astonishing.
        tied = np.array([_share_of_commonest(X[:, j]) for j in encoding.numeric])
        self.X, self.encoding = X, encoding._replace(floor=np.maximum(encoding.floor, tied**2))
        order = rng.permutation(len(X))
        self.half = np.empty(len(X), np.int8)
        self.half[order] = np.arange(len(X)) % 2
        self.models = [self._fit(X[order[start::2][:_MOST_FITTED]], rng) for start in (1, 0)]

    def _fit(self, X: np.ndarray, rng: np.random.Generator) -> Components:
        space, shapes = plan(self.encoding, X, len(X), "auto")
        fits = search(space, shapes, X, np.ones(len(X)), range(1, _MOST_COMPONENTS + 1), rng)
        components = best(fits).estimate.components
        least = min(max(_LEAST_SHARE, _LEAST_ROWS / len(X)), components.weights.max())
        return components.take(components.weights >= least)

    def surprise(self, rows: np.ndarray) -> Surprise:
        shape = len(rows), self.X.shape[1]
        found = Surprise(np.zeros(len(rows)), np.zeros(shape), np.zeros(shape, bool))
        for half, components in enumerate(self.models):
            places = np.flatnonzero(self.half[rows] == half)
            X = self.X[rows[places]]
            nearest = map_log_joint(
                *scorer_of(self.encoding, components), X, lambda each: each.argmax(axis=0)
            )
            for k in np.unique(nearest):
                own = _surprise(self.encoding, components.take(k), X[nearest == k])
                for field, values in zip(found, own, strict=True):
                    field[places[nearest == k]] = values
        return found


def _share_of_commonest(column: np.ndarray) -> float:
    counts = np.unique(column[~np.isnan(column)], return_counts=True)[1]
    return float((counts.max() - 1) / counts.sum())


def _surprise(encoding: Encoding, component: Components, X: np.ndarray) -> Surprise:
    cells, is_high = np.zeros(X.shape), np.zeros(X.shape, bool)
    deviation = encoding.numbers(X) - component.means
    blank = np.isnan(deviation)
    z = _standard_scores(deviation, component.covariances)
    # Real columns have longer tails than a Gaussian's, so the surprise is that of Student's t.
    cells[:, encoding.numeric] = np.where(blank, 0, (_TAIL_DOF + 1) / 2 * np.log1p(z**2 / _TAIL_DOF) - 0.5)
    is_high[:, encoding.numeric] = z > 0
    if encoding.levels:
        information, starts = -np.log(component.level_proba), encoding.level_starts
        entropy = np.add.reduceat(component.level_proba * information, starts).repeat(encoding.n_levels)
        cells[:, encoding.categorical] = np.add.reduceat(
            encoding.indicators(X).T * (information - entropy), starts, 1
        )
    return Surprise(cells.sum(axis=1), cells, is_high)


def _standard_scores(deviation: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    """Each cell's z, alone or given the rest of its row if that is further out; 0 for a blank.

    One wild cell would make all that go with it look wrong too, so the others are judged without it.
    """
    if covariance.ndim == 1:
        return np.nan_to_num(deviation / np.sqrt(covariance))
    alone = np.nan_to_num(deviation / np.sqrt(covariance.diagonal()))
    given = _given_the_rest(deviation, covariance)
    rows, trusted = np.arange(len(deviation)), deviation.copy()
    for _ in range(min(_MOST_WILD, len(covariance) - 1)):
        size = np.where(np.isnan(trusted[rows]), 0, np.abs(given[rows]))
        rows, worst = (part[size.max(axis=1) > _WILD] for part in (rows, size.argmax(axis=1)))
        trusted[rows, worst] = np.nan
        again = _given_the_rest(trusted[rows], covariance)
        given[rows] = np.where(np.isnan(trusted[rows]), given[rows], again)
    return np.where(np.abs(given) > np.abs(alone), given, alone)


def _given_the_rest(deviation: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    """P (x - mean) over the root of the diagonal of P, the precision of each row's known cells."""
    precision, blank, deviation = np.linalg.inv(covariance), np.isnan(deviation), np.nan_to_num(deviation)
    pull, firmness = deviation @ precision, np.tile(precision.diagonal(), (len(blank), 1))
    gapped = np.flatnonzero(blank.any(axis=1))
    first, pattern = distinct_patterns(blank[gapped])
    patterns = blank[gapped[first]]
    either = patterns[:, :, None] | patterns[:, None, :]
    precisions = np.linalg.inv(np.where(either, np.eye(len(covariance)), covariance))[pattern]
    pull[gapped] = np.einsum("nij,nj->ni", precisions, deviation[gapped])
    firmness[gapped] = np.einsum("nii->ni", precisions)
    return pull / np.sqrt(firmness)
