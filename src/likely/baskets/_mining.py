"""Frequent, closed and maximal itemsets, by a depth-first search that takes thousands of steps at a time.

The search is Eclat (Zaki, 2000) on bitsets, from the rarest item up. For closed sets, an item that is in all
of a set's baskets joins the set if it comes later in the order, and ends the branch if it comes earlier, as in
LCM (Uno, Kiyomi and Arimura, 2004). So the sets that are not closed are never listed.
"""

import threading
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from likely.baskets._baskets import Baskets
from likely.baskets._bitsets import (
    Frontier,
    item_bits,
    joined,
    joint_counts,
    projected_frontier,
    similar_items,
    whole_frontier,
)
from likely.compute import checkpoint, parallel_map

_DENSE = 0.1  # the share of items in a basket above which shortening the bitsets does not pay
_FEW_PAIR_BITS = 1 << 27  # nor does it where all pairs of items are joined in a few milliseconds
# A long search is given up early where a forecast puts it past the limit.
_STEPS_BEFORE_FORECAST, _N_DESCENTS, _MARGIN = 200, 5, 1.2
_NO_ITEM = np.iinfo(np.int32).max  # pads closed sets, which differ in size at one depth of the search


class Level(NamedTuple):
    """Itemsets of one size."""

    members: np.ndarray  # (N, size): places among the items, rising along each row
    counts: np.ndarray  # (N,): baskets that hold them all


class TooManyItemsets(Exception):
    pass


def mine(data: Baskets, min_count: int, kind: str, max_size: int | None, limit: int) -> list[Level]:
    """The itemsets in at least `min_count` baskets, smallest first.

    `kind` is "all", "closed" or "maximal". It raises `TooManyItemsets` if there are more than `limit`.
    """
    n, m = data.held.shape
    bits = item_bits(data.held) if isinstance(data.held, np.ndarray) else None
    counts = (
        np.bincount(data.matrix.indices, minlength=m) if bits is None else np.bitwise_count(bits).sum(1, int)
    )
    order = np.argsort(counts, kind="stable")[np.count_nonzero(counts < min_count) :].astype(np.int32)
    if not len(order):
        return []
    counts, m = counts[order], len(order)
    search = _Search(min_count, kind, max_size or m, limit)
    if counts.sum() > _DENSE * n * m or n * m * m < _FEW_PAIR_BITS:
        bits = item_bits(data.matrix[:, order]) if bits is None else bits[order]
        parts = parallel_map(search.run, whole_frontier(bits, counts).blocks())
    else:
        X = data.matrix[:, order]
        by_item = X.tocsc()
        parts = parallel_map(
            lambda roots: search.run(projected_frontier(X, by_item, roots, min_count, kind != "all")),
            similar_items(X, counts),
        )
    by_size: dict[int, list[Level]] = {}
    for part in parts:
        for level in part:
            by_size.setdefault(level.members.shape[1], []).append(level)
    return [_merged(by_size[size], order) for size in sorted(by_size)]


def _merged(levels: list[Level], order: np.ndarray) -> Level:
    members, counts = map(np.concatenate, zip(*levels, strict=True))
    members = order.take(members)
    members.sort(axis=1)
    return Level(members, counts)


class _Step(NamedTuple):
    levels: list[Level]
    n_met: int  # it counts towards the limit, though of closed sets only the maximal may be kept
    deeper: Frontier | None


class _Search:
    def __init__(self, min_count: int, kind: str, max_size: int, limit: int) -> None:
        self.min_count, self.kind, self.max_size, self.limit = min_count, kind, max_size, limit
        self._n_met, self._lock = 0, threading.Lock()

    def run(self, frontier: Frontier) -> list[Level]:
        found: list[Level] = []
        waiting, n_steps = frontier.blocks()[::-1], 0
        while waiting:
            n_steps += 1
            if n_steps == _STEPS_BEFORE_FORECAST and self._forecast(frontier) > _MARGIN * self.limit:
                raise TooManyItemsets
            step = self._step(waiting.pop())
            with self._lock:
                self._n_met += step.n_met
            if self._n_met > self.limit:
                raise TooManyItemsets
            found += step.levels
            if step.deeper is not None and len(step.deeper.pivots):
                waiting += step.deeper.blocks()[::-1]
        return found

    def _forecast(self, frontier: Frontier) -> float:
        """How many sets the search will meet, from descents that follow a random share of each level."""
        rng, totals = np.random.default_rng(0), np.zeros(_N_DESCENTS)
        for descent in range(_N_DESCENTS):
            at: Frontier | None = frontier
            weight = 1.0
            while at is not None and (n_pivots := len(at.pivots)):
                n_followed = -(-n_pivots // len(at.blocks()))
                weight *= n_pivots / n_followed
                _, n_met, at = self._step(at.some(np.sort(rng.choice(n_pivots, n_followed, replace=False))))
                totals[descent] += weight * n_met
        return float(np.median(totals))

    def _step(self, at: Frontier) -> _Step:
        checkpoint()
        return self._step_all(at) if self.kind == "all" else self._step_closed(at)

    def _step_all(self, at: Frontier) -> _Step:
        sets = np.column_stack([at.prefixes, at.items[at.pivots]])
        if 2 ** sets.shape[1] - 1 > self.limit:  # every subset of a frequent set is frequent
            raise TooManyItemsets
        if sets.shape[1] == self.max_size:
            return _Step([Level(sets, at.counts)], len(sets), None)
        owner, partner, counts = self._frequent_joins(at, at.pivots + 1)
        deeper = _deeper(at, sets, owner, partner, counts, look_back=False)
        return _Step([Level(sets, at.counts)], len(sets), deeper)

    def _step_closed(self, at: Frontier) -> _Step:
        owner, partner, counts = self._frequent_joins(at, at.starts)
        always = counts == at.counts[owner]  # true of the pivot's own item, too
        sets = _extended(at.prefixes, owner[always], at.items[partner[always]])
        sizes = np.count_nonzero(sets != _NO_ITEM, axis=1)
        wanted = sizes <= self.max_size
        wanted[owner[always & (partner < at.pivots[owner])]] = False
        n_closed = int(wanted.sum())
        goes_on = ~always & (wanted & (sizes < self.max_size))[owner]
        if self.kind == "maximal":
            wanted[owner[~always]] = False
        deeper = _deeper(at, sets, owner[goes_on], partner[goes_on], counts[goes_on], look_back=True)
        return _Step(list(_by_size(sets[wanted], sizes[wanted], at.counts[wanted])), n_closed, deeper)

    def _frequent_joins(self, at: Frontier, starts: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each frequent join's place among the pivots, the row that it is joined with, and its count."""
        lengths = at.stops - starts
        owner = np.repeat(np.arange(len(lengths)), lengths)
        partner = np.arange(len(owner)) + (at.stops - np.cumsum(lengths))[owner]
        counts = joint_counts(at.bits, at.pivots[owner], partner)
        frequent = np.flatnonzero(counts >= self.min_count)
        return owner[frequent], partner[frequent], counts[frequent]


def _deeper(
    at: Frontier,
    sets: np.ndarray,
    owner: np.ndarray,
    partner: np.ndarray,
    counts: np.ndarray,
    look_back: bool,
) -> Frontier:
    """The joins as the next frontier. Only a join with a later item is a pivot, so no set is met twice."""
    left = at.pivots[owner]
    pivots = np.flatnonzero(partner > left)
    parents, lengths = owner[pivots], np.bincount(owner, minlength=len(sets))
    stops = np.cumsum(lengths)[parents]
    starts = stops - lengths[parents] if look_back else pivots
    bits, prefixes = joined(at.bits, left, partner), sets.take(parents, axis=0)
    return Frontier(bits, at.items[partner], pivots, counts[pivots], prefixes, starts, stops)


def _extended(prefixes: np.ndarray, owner: np.ndarray, items: np.ndarray) -> np.ndarray:
    """Each prefix with the items that it owns, padded on the right."""
    sizes = np.count_nonzero(prefixes != _NO_ITEM, axis=1)
    places = sizes[owner] + np.arange(len(owner)) - np.searchsorted(owner, owner)
    sets = np.full((len(prefixes), places.max() + 1), _NO_ITEM, np.int32)
    sets[:, : sizes.max()] = prefixes[:, : sizes.max()]
    sets[owner, places] = items
    return sets


def _by_size(sets: np.ndarray, sizes: np.ndarray, counts: np.ndarray) -> Iterator[Level]:
    for size in np.unique(sizes):
        yield Level(sets[sizes == size, :size], counts[sizes == size])
