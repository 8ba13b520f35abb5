"""The rows that a search runs on, and the partitions of them that EM starts from."""

from functools import cached_property

import numpy as np
from scipy.cluster import hierarchy
from scipy.special import expit

from likely.compute import Rows, map_rows, row_blocks
from likely.mixtures._blocks import KeptBlock
from likely.mixtures._components import Components, Natural, Space

COMPONENTS_AT_ONCE = 12  # what a component makes of the blanks takes more memory than the rows do
_MOST_TREE_ROWS = 800
_MOST_AXES = 64


def spread_rows(
    space: Space, X: np.ndarray, weight: np.ndarray, size: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """At most `size` distinct rows with their weights, evenly spaced along a random direction.

    They do not depend on the order of the rows, nor on whether copies were written out or weighted.
    """
    encoding = space.encoding
    along, by_level = rng.normal(size=space.d), rng.normal(size=len(encoding.base_rates))

    def position(chunk: tuple[np.ndarray]) -> np.ndarray:
        numbers = np.nan_to_num(encoding.numbers(chunk[0]), copy=False, nan=np.pi / 10)
        return (numbers * along).sum(axis=1) + (encoding.indicators(chunk[0]).T * by_level).sum(axis=1)

    positions = map_rows(position, Rows(X, size=max(64, (1 << 16) // (len(along) + len(by_level)))))
    order = np.argsort(positions)
    if len(order) > size:
        order = order[((np.arange(size) + 0.5) * len(order) / size).astype(int)]
    rows = X[order]
    differs = ((rows[1:] != rows[:-1]) & ~(np.isnan(rows[1:]) & np.isnan(rows[:-1]))).any(axis=1)
    firsts = np.flatnonzero(np.r_[True, differs])
    return rows[firsts], np.add.reduceat(weight[order], firsts)


class Sample:
    """Rows few enough to keep expanded, and to place as points."""

    def __init__(self, space: Space, X: np.ndarray, weight: np.ndarray) -> None:
        self.space, self.weight = space, weight
        self.block = KeptBlock(space, X, weight)
        self.rows = self.block.expanded()
        self.points, self.n_measured = self._place(X)

    def __len__(self) -> int:
        return len(self.weight)

    def _place(self, X: np.ndarray) -> tuple[np.ndarray, int]:
        """Coordinates, of which so many lead as are measurements. Too many become principal components."""
        points = self.space.encoding.points(X)
        if points.shape[1] <= _MOST_AXES:
            return points, self.space.d
        points = np.nan_to_num(points, copy=False)
        if len(points) <= points.shape[1]:
            variances, vectors = np.linalg.eigh(points @ points.T)
            return vectors[:, -_MOST_AXES:] * np.sqrt(variances[-_MOST_AXES:].clip(0)), 0
        return points @ np.linalg.eigh(points.T @ points)[1][:, -_MOST_AXES:], 0

    def sums(self, resp: np.ndarray, filler: Natural) -> np.ndarray:
        """Sums of features for a partition; the components of `filler` say what the blanks may be."""
        batches = row_blocks(len(resp), COMPONENTS_AT_ONCE)
        return np.concatenate([self.rows.sums(resp[b], self.rows.fill(filler.take(b))) for b in batches])

    def standard(self) -> Natural:
        """One component with the mean and variance of every column."""
        d, rates = self.space.d, self.space.encoding.base_rates
        return self.space.natural(Components(np.ones(1), np.zeros((1, d)), np.ones((1, d)), rates[None]))

    @cached_property
    def _tree(self) -> tuple[np.ndarray, np.ndarray]:
        picked = np.arange(0, len(self), -(-len(self) // _MOST_TREE_ROWS))
        return picked, hierarchy.linkage(np.nan_to_num(self.points[picked]), "ward")

    def ward(self, K: int) -> np.ndarray:
        """(K or fewer, n) responsibilities from Ward's tree. Rows left out of it join the nearest group."""
        if K == 1 or len(self) == 1:
            return self.weight[None]
        picked, tree = self._tree
        labels = hierarchy.fcluster(tree, K, "maxclust") - 1
        groups = np.arange(labels.max() + 1)[:, None]
        if self.space.d > _MOST_AXES:
            labels = _tightened(self.points[picked], labels)
        if len(picked) < len(self):
            points, members = np.nan_to_num(self.points), labels == groups
            centres = members @ points[picked] / members.sum(axis=1, keepdims=True)
            nearest = (points @ centres.T - (centres**2).sum(axis=1) / 2).argmax(axis=1)
            nearest[picked] = labels
            labels = nearest
        return (labels == groups) * self.weight

    def halves(self, resp: np.ndarray) -> np.ndarray:
        """(2, K, n): the rows of each component shared between two halves of it."""
        first = np.full(resp.shape, 0.5)
        for k, held in enumerate(resp):
            rows = np.flatnonzero(held > 0.1 * self.weight)
            if len(rows) > 1:
                first[k, rows] = _cut(self.points[rows], held[rows], self.n_measured)
        return np.stack([first * resp, (1 - first) * resp])


def _tightened(points: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Move single points for as long as that lowers the sum of squares (Hartigan's k-means).

    Among many columns, a row draws its own group's mean so near that EM never moves it.
    """
    labels, rows, squares = labels.copy(), np.arange(len(points)), (points**2).sum(axis=1)
    members = (labels == np.arange(labels.max() + 1)[:, None]).astype(float)
    sizes, totals = members.sum(axis=1), members @ points
    for _ in rows:
        centres = totals / sizes[:, None]
        distances = squares[:, None] - 2 * points @ centres.T + (centres**2).sum(axis=1)
        saved = (distances * sizes / np.maximum(sizes - 1, 1))[rows, labels]
        gains = saved[:, None] - distances * sizes / (sizes + 1)
        gains[rows, labels] = gains[sizes[labels] == 1] = 0
        row, group = np.unravel_index(gains.argmax(), gains.shape)
        if gains[row, group] <= 1e-9 * squares.mean():
            break
        for k, sign in (labels[row], -1), (group, 1):
            sizes[k] += sign
            totals[k] += sign * points[row]
        labels[row] = group
    return labels


def _cut(points: np.ndarray, weight: np.ndarray, n_measured: int) -> np.ndarray:
    """Each point's share in one half: across the longest axis, unless another plainly has two humps.

    Kurtosis minus squared skewness is 3 for a Gaussian and 1 for any two points, whose midpoint lies at half
    the skewness.
    """
    total, blank = weight.sum(), np.isnan(points)
    if blank.any():
        points = np.where(blank, 0, points)
        points = np.where(blank, weight @ points / np.maximum(weight @ ~blank, 1e-30), points)
    share = weight / total
    centred = points - share @ points
    axes = np.linalg.eigh((centred.T * share) @ centred)[1][:, ::-1]
    axes = axes if n_measured == points.shape[1] else axes[:, :1]
    t = np.hstack([centred @ axes, centred[:, :n_measured]])
    spread = np.sqrt(share @ t**2)
    t /= np.maximum(spread, 1e-12)
    cubes = t * t * t
    skewness = share @ cubes
    humps = np.where(spread > 1e-9, share @ (cubes * t) - skewness**2, np.inf)
    humps[0] = min(humps[0], 3) - 2 * np.sqrt(24 / total)
    axis = humps.argmin()
    return expit(6 * (t[:, axis] - skewness[axis] / 2))
