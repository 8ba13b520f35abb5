"""A table too large to hold: a sample in memory, and a stream of all the training rows beside it."""

import math
import zlib
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from likely.auto._roles import Roles, row_weights
from likely.auto._targets import Target, fitted_values
from likely.compute import Mapped, map_reduce, progress
from likely.errors import InputError
from likely.selection import Fold, row_keys
from likely.tables import Features, Schema, Table, TableStream

# The shares of the sample that are held out. Whole groups, or the latest rows, cost far more training rows.
_HELD, _HELD_GROUPS, _HELD_LATEST = 1 / 3, 0.1, 0.05
_MANY_COPIES = 25
_COUNTING = "Counting the training rows"


class Batch(NamedTuple):
    """The training rows of one chunk. `ys` has each target's values, as they are fitted."""

    features: Features
    ys: list[np.ndarray]
    weight: np.ndarray | None


def _no_rows() -> np.ndarray:
    return np.empty(0, np.uint64)


@dataclass(eq=False)
class Selection:
    """Picks a chunk's training rows. It is a function of that chunk alone, so any worker can apply it."""

    schema: Schema
    targets: list[Target]  # less their rows, but for the least and the greatest
    roles: Roles
    weight_unit: float
    last_group: float = -math.inf  # groups whose key is at most this are held out
    latest: float = math.inf  # as are rows from this time on
    held_positions: np.ndarray = field(default_factory=_no_rows)
    held_keys: np.ndarray = field(default_factory=_no_rows)  # of inputs whose copies are held out too
    share: float = 1.0  # of the other rows that are kept

    def __call__(self, chunk: Table) -> Batch:
        ys, blanks = zip(*(fitted_values(chunk, target) for target in self.targets), strict=True)
        blank, features, weight = np.any(blanks, axis=0), self.schema.read(chunk), None
        kept = ~blank & ~np.isin(chunk.positions, self.held_positions) & ~self.is_apart(chunk)
        if self.roles.weight is not None:
            weight = row_weights(chunk, self.roles.weight, blank) / self.weight_unit
            kept &= weight > 0
        if len(self.held_keys):
            kept &= ~np.isin(input_keys(features), self.held_keys)
        if self.share < 1:
            kept &= _uniform(row_keys(chunk.positions[:, None])) < self.share
        features.notes = {}
        return Batch(features.take(kept), [y[kept] for y in ys], None if weight is None else weight[kept])

    def is_apart(self, table: Table) -> np.ndarray:
        """The rows that are kept out of training for their group or their time."""
        return np.any([np.zeros(len(table), bool), *self.reasons_apart(table)], axis=0)

    def reasons_apart(self, table: Table) -> list[np.ndarray]:
        reasons = []
        if self.roles.group is not None:
            reasons.append(_group_keys(table, self.roles.group) <= self.last_group)
        if self.roles.time is not None:
            reasons.append(~(table.times(self.roles.time) < self.latest))
        return reasons


def _group_keys(table: Table, column: str) -> np.ndarray:
    """A number that is as good as random for each group, and the same in every chunk."""
    names, codes = table.columns[table.find(column)].words
    keys = np.array([zlib.crc32(name.strip().casefold().encode(errors="replace")) for name in names])
    return _uniform(row_keys(keys[:, None]))[codes]


def _uniform(keys: np.ndarray) -> np.ndarray:
    return keys / 2.0**64


def input_keys(features: Features) -> np.ndarray:
    texts = [[zlib.crc32(text.encode(errors="replace")) for text in each] for each in features.texts.values()]
    return row_keys(np.column_stack([features.values, *texts]))


@dataclass(eq=False)
class AllRows:
    """`batches` can be passed over again and again, and `sizes` holds the number of rows in each."""

    batches: Mapped
    sizes: list[int]
    is_all: bool  # False where memory or a budget allowed only a share of them

    @classmethod
    def of(cls, stream: TableStream, selection: Selection) -> "AllRows":
        progress(_COUNTING, 0.0)
        batches = Mapped(selection, stream)
        return cls(batches, map_reduce(_size, batches, step=_COUNTING), selection.share == 1)

    @property
    def n_rows(self) -> int:
        return sum(self.sizes)


def _size(batch: Batch) -> list[int]:
    return [len(batch.features)]


@dataclass(eq=False)
class TargetRows:
    """All the training rows of one target, on the scale that it is fitted on."""

    rows: AllRows
    target: int
    scale: Any

    def encoded(self, encoder: Any) -> Mapped:
        """A chunk source of (X, y, weight)."""
        target, scale = self.target, self.scale

        def encode(batch: Batch) -> tuple[Any, np.ndarray, np.ndarray | None]:
            y = batch.ys[target]
            return encoder.transform(batch.features), y if scale is None else scale(y), batch.weight

        return Mapped(encode, self.rows.batches)


def held_out_fold(
    sample: Table, selection: Selection, features: Features, copies: np.ndarray | None, n_all: int, seed: int
) -> tuple[Fold, Selection]:
    """The sample's one fold, and the selection that keeps its test rows, and their kin, out of the stream."""
    if (group := selection.roles.group) is not None:
        keys = _group_keys(sample, group)
        last = np.quantile(keys, _HELD_GROUPS, method="lower")
        # Where one group has nearly all rows, it must stay on the training side.
        selection = replace(selection, last_group=min(last, np.nextafter(keys.max(), 0)))
    if (time := selection.roles.time) is not None:
        selection = replace(selection, latest=np.nanquantile(sample.times(time), 1 - _HELD_LATEST))
    if reasons := selection.reasons_apart(sample):
        is_test, is_train = np.all(reasons, axis=0), ~np.any(reasons, axis=0)
    else:
        units = np.arange(len(sample)) if copies is None else np.unique(copies, return_inverse=True)[1]
        is_test = np.random.default_rng(seed).permutation(len(sample))[units] < _HELD * len(sample)
        is_train = ~is_test
    if min(is_test.sum(), is_train.sum()) < 2:
        raise InputError(
            "Too few rows are in other groups, or later than others, to hold any out. Check --group and --time."
        )
    held_keys = selection.held_keys
    if copies is not None:
        keys, places, counts = np.unique(input_keys(features), return_inverse=True, return_counts=True)
        is_rare = counts <= max(2, _MANY_COPIES * len(sample) / n_all)  # common inputs recur by chance
        held_keys = keys[is_rare & (np.bincount(places, is_test) > 0)]
    fold = Fold(np.flatnonzero(is_train), np.flatnonzero(is_test))
    return fold, replace(selection, held_positions=sample.positions[is_test], held_keys=held_keys)
