"""Averages over neighbours, for every K at once.

Each point has a line of *sums*: its weight w, then w times each value to average (a class's indicator,
or y). A neighbour at distance d counts for

    w / (d^2 + softening^2)^(power / 2).

Tied neighbours are all given the mean of their sums. Cutting the list after any K then shares the
vote among the tied exactly, and one cumulative sum gives the average for every K.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from likely.compute import parallel_map, row_blocks
from likely.neighbors._index import NeighborIndex

_BLOCK_CELLS = 2**17


class Neighborhoods(NamedTuple):
    """The nearest points of a block of queries, by rank."""

    queries: np.ndarray  # (q,): their positions among all the queries
    distances: np.ndarray  # (reach, q); infinite past the last point
    groups: np.ndarray  # (reach, q): the group of tied points at each rank
    group_sums: Any  # (n_groups, m): each group's mean line of sums; CSR where the points' sums are

    def sums(self, truth: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The sums, (reach, m, q), and `truth`, (m - 1 or less, q). Queries come last: short axes are slow.

        Of many classes, each query keeps only its own and its neighbours', numbered afresh.
        """
        if not sparse.issparse(self.group_sums):
            return np.ascontiguousarray(self.group_sums.take(self.groups, axis=0).transpose(0, 2, 1)), truth.T
        cells = self.group_sums[self.groups.ravel()].tocoo()
        rank, query = np.divmod(cells.row, len(truth))
        is_met = np.column_stack([np.ones(len(truth), bool), truth])
        is_met[query, cells.col] = True
        place = np.cumsum(is_met, axis=1) - 1
        sums = np.zeros((len(self.groups), place[:, -1].max() + 1, len(truth)))
        sums[rank, place[query, cells.col], query] = cells.data
        return sums, np.arange(1, sums.shape[1])[:, None] == place[:, 1:][truth]

    def average(self, k: int, power: int, softening: float) -> np.ndarray:
        """(q, m - 1): the average over the k nearest; 0 where there is no neighbour."""
        weights = _closeness(self.distances[:k], power, softening)
        return _average(weights.T, self.groups[:k].T, self.group_sums)


class Nearest(NamedTuple):
    """The nearest points of a block of new queries. For one K, ties need no groups."""

    queries: np.ndarray  # (q,): their positions among all the queries
    distances: np.ndarray  # (width, q), through all that tie with the last one wanted
    points: np.ndarray  # (q, width)
    sums: Any  # (n_points, m)

    def average(self, k: int, power: int, softening: float) -> np.ndarray:
        """(q, m - 1): the average over the k nearest."""
        kth = self.distances[k - 1]
        if len(self.distances) == k or (self.distances[k] > kth).all():
            return _average(_closeness(self.distances[:k], power, softening).T, self.points[:, :k], self.sums)
        nearer, tied = self.distances < kth, self.distances == kth
        shares = nearer + tied * ((k - nearer.sum(axis=0)) / tied.sum(axis=0))
        return _average((shares * _closeness(self.distances, power, softening)).T, self.points, self.sums)


def _closeness(distances: np.ndarray, power: int, softening: float) -> np.ndarray:
    """The weight of each rank, relative to the first. `power` is 0 or a power of two."""
    if power == 0:
        return np.ones(distances.shape)
    softened = np.minimum(distances / softening, 1e150) ** 2 + 1
    weights = softened[0] / softened
    for _ in range(power.bit_length() - 2):  # several times faster than **
        weights *= weights
    return np.sqrt(weights) if power == 1 else weights


def _average(weights: np.ndarray, lines: np.ndarray, sums: Any) -> np.ndarray:
    """For each query, the average that its `lines` of the sums give with its `weights`, both (q, k)."""
    if sparse.issparse(sums):
        starts = np.arange(0, weights.size + 1, weights.shape[1])
        mixing = sparse.csr_array((weights.ravel(), lines.ravel(), starts), (len(lines), sums.shape[0]))
        totals = (mixing @ sums).toarray()
    else:
        totals = (np.ascontiguousarray(weights)[:, None] @ sums.take(lines, axis=0))[:, 0]
    return totals[:, 1:] / np.maximum(totals[:, :1], 1e-300)


class HeldOut(NamedTuple):
    """For queries that are indexed points: what of each to keep out of its own neighbourhood."""

    points: np.ndarray  # (q,)
    whole: np.ndarray  # (q,): whether the point itself goes
    sums: Any  # (q, m): what to take from the sums of a point that stays


def nearest_points(index: NeighborIndex, Q: Any, reach: int, sums: Any) -> Iterator[Nearest]:
    """The `reach` nearest points of each query, in blocks that come in no set order."""
    for queries, distances, points in _blocks(index, Q, reach, sums.shape[1]):
        yield Nearest(queries, np.ascontiguousarray(distances.T), points, sums)


def neighborhoods(
    index: NeighborIndex, Q: Any, reach: int, sums: Any, held_out: HeldOut
) -> list[Neighborhoods]:
    """The same for queries that are indexed points."""
    blocks = _blocks(index, Q, reach + 1, sums.shape[1])
    return parallel_map(lambda found: _group_ties(found, reach, sums, held_out), blocks)


def _blocks(index: NeighborIndex, Q: Any, k: int, n_sums: int) -> Iterator[list[np.ndarray]]:
    for piece in index._with_ties(Q, k):
        for block in row_blocks(len(piece[0]), max(64, _BLOCK_CELLS // (k * n_sums))):
            yield [array[block] for array in piece]


def _group_ties(found: list[np.ndarray], reach: int, sums: Any, held_out: HeldOut) -> Neighborhoods:
    queries, distances, points = found
    is_own = points == held_out.points[queries, None]
    gone = is_own & held_out.whole[queries, None]
    order = np.argsort(gone, axis=1, kind="stable") + np.arange(0, gone.size, gone.shape[1])[:, None]
    distances, points, present, is_own = (
        array.take(order) for array in (np.where(gone, np.inf, distances), points, 1.0 - gone, is_own & ~gone)
    )
    opens = np.column_stack([np.ones(len(points), bool), distances[:, 1:] > distances[:, :-1]])
    starts = np.append(np.flatnonzero(opens), opens.size)
    groups = np.cumsum(opens).reshape(opens.shape) - 1
    shares = present / np.diff(starts)[groups]
    group_sums = (
        sparse.csr_array((shares.ravel(), points.ravel(), starts), (len(starts) - 1, sums.shape[0])) @ sums
    )
    if is_own.any():
        own = (shares[is_own], (groups[is_own], queries[np.nonzero(is_own)[0]]))
        group_sums = (
            group_sums - sparse.csr_array(own, (len(starts) - 1, len(held_out.points))) @ held_out.sums
        )
    groups = groups[:, :reach].T
    return Neighborhoods(queries, distances.ravel()[starts[groups]], groups, group_sums)


def squared_errors(
    block: Neighborhoods, truth: np.ndarray, count: np.ndarray, powers: tuple[int, ...], softening: float
) -> np.ndarray:
    """(len(powers), reach): the summed squared error of the average, for each power and each K.

    `truth` is (q, m), of which the first m columns of the averages are estimates.
    """
    sums, truth = block.sums(truth)
    # The average's error is the average of the neighbours' errors.
    weight, misses = sums[:, 0], sums[:, 1 : 1 + len(truth)] - sums[:, :1] * truth
    errors, running = np.empty((len(powers), len(sums))), np.empty(misses.shape)
    for line, power in enumerate(powers):
        closeness = _closeness(block.distances, power, softening)
        np.multiply(misses, closeness[:, None], out=running)
        for rank in range(1, len(running)):  # several times faster than cumsum along the first axis
            running[rank] += running[rank - 1]
        totals = np.maximum(np.cumsum(weight * closeness, axis=0), 1e-150)
        errors[line] = (np.einsum("kmq,kmq->kq", running, running) / totals**2) @ count
    return errors
