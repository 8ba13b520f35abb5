"""Which kind each column is, as given or from one pass over the rows."""

from collections.abc import Iterable, Mapping
from functools import partial
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from likely.compute import map_reduce
from likely.errors import InputError
from likely.linear._products import column_sums, stored_range
from likely.linear.naive_bayes._discrete import BernoulliColumns, CategoricalColumns, MultinomialColumns
from likely.linear.naive_bayes._gaussian import GaussianColumns
from likely.linear.naive_bayes._kinds import Columns

KINDS = ("bernoulli", "multinomial", "categorical", "gaussian", "ignore")
_FEWEST_WORDS = 20
_MOST_UNPACKED = 2000  # columns of a sparse matrix that are read a dense chunk at a time


class Profile(NamedTuple):
    """Of each column's values that are not missing."""

    low: np.ndarray
    high: np.ndarray
    between: np.ndarray  # whether any value lies between those two
    weight: np.ndarray
    nonzero: np.ndarray  # the weight of values other than 0
    total: np.ndarray

    @classmethod
    def of(cls, X: Any, weight: np.ndarray) -> "Profile":
        if sparse.issparse(X):
            return cls._of_sparse(X, weight)
        low, high = np.fmin.reduce(X), np.fmax.reduce(X)
        between = (np.greater(X, low) & np.less(X, high)).any(axis=0)
        seen, total = np.full(X.shape[1], weight.sum()), weight @ X
        if np.isnan(total).any():
            missing = np.isnan(X)
            X = np.where(missing, 0, X)
            seen, total = weight @ ~missing, weight @ X
        return cls(low.astype(float), high.astype(float), between, seen, weight @ (X != 0), total)

    @classmethod
    def _of_sparse(cls, X: Any, weight: np.ndarray) -> "Profile":
        (n, d), column, values = X.shape, X.indices.astype(np.intp), X.data.astype(float, copy=False)
        has_zero, seen, filled = np.bincount(column, minlength=d) < n, np.full(d, weight.sum()), values
        if (missing := np.isnan(values)).any():
            seen -= column_sums(X, missing, weight)
            filled, column, values = np.where(missing, 0, values), column[~missing], values[~missing]
        low, high = stored_range(column, values, has_zero)
        between = has_zero & (low < 0) & (high > 0)
        between[column.compress((values > low.take(column)) & (values < high.take(column)))] = True
        low[np.isinf(low)], high[np.isinf(high)] = np.nan, np.nan
        return cls(
            low, high, between, seen, column_sums(X, filled != 0, weight), column_sums(X, filled, weight)
        )

    def merge(self, other: "Profile") -> "Profile":
        low, high = np.fmin(self.low, other.low), np.fmax(self.high, other.high)
        ends = np.array([self.low, self.high, other.low, other.high])
        between = self.between | other.between | ((ends > low) & (ends < high)).any(axis=0)
        return Profile(low, high, between, *map(np.add, self[3:], other[3:]))

    @property
    def mean(self) -> np.ndarray:
        return self.total / np.maximum(self.weight, 1e-300)


def given_kinds(kinds: Any, d: int, names: list[str] | None, text_levels: dict[int, list[str]]) -> np.ndarray:
    """Each column's position in `KINDS`, or -1 where it is to be inferred."""
    given = np.full(d, -1)
    if isinstance(kinds, str):
        given[:] = _kind_code(kinds)
    elif isinstance(kinds, Mapping):
        position = {name: j for j, name in enumerate(names or [])}
        for column, kind in kinds.items():
            if column not in position and not (isinstance(column, Integral) and 0 <= int(column) < d):
                raise InputError(f"kinds names the column {column!r}, which X lacks. Use a name or position.")
            given[position.get(column, column)] = _kind_code(kind)
    elif np.shape(kinds) == (d,):
        given[:] = [_kind_code(kind) for kind in kinds]
    else:
        raise InputError(f"kinds must be one kind, a dict, or a list of one for each of {d} columns.")
    for j, levels in text_levels.items():
        kind = "categorical" if given[j] < 0 else KINDS[given[j]]
        if kind not in ("categorical", "ignore") and (kind, len(levels)) != ("bernoulli", 2):
            name = names[j] if names else j
            raise InputError(f'Column {name!r} holds text, so it cannot be {kind}. Make it "categorical".')
        given[j] = KINDS.index(kind)
    return given


def _kind_code(kind: Any) -> int:
    if kind != "auto" and kind not in KINDS:
        raise InputError(f"There is no kind of column named {kind!r}. Use auto, {', '.join(KINDS)}.")
    return -1 if kind == "auto" else KINDS.index(kind)


def profile_of(chunk: tuple[Any, ...]) -> Profile:
    """Of a chunk of `(X, y, weight)`."""
    return Profile.of(chunk[0], chunk[2])


def plan_columns(
    profile: Profile, chunks: Iterable[Any], given: np.ndarray, is_sparse: bool
) -> list[Columns]:
    """Group the columns by kind, given the result of `given_kinds`. Categories take a pass over `chunks`."""
    kinds = np.where(given < 0, _inferred(profile, given < 0), given)
    kinds[np.isnan(profile.low)] = KINDS.index("ignore")
    bernoulli, multinomial, categorical, gaussian = (np.flatnonzero(kinds == k) for k in range(4))
    two_valued = (profile.low < profile.high) & ~profile.between
    threshold = np.where(two_valued, (profile.low + profile.high) / 2, 0)[bernoulli]
    unpacked = len(categorical) + len(gaussian) + len(bernoulli) * np.any(threshold < 0)
    if is_sparse and unpacked > _MOST_UNPACKED:
        raise InputError(
            f"{unpacked:,} sparse columns are not counts or flags, and the limit is {_MOST_UNPACKED:,}. "
            "Give counts that are never negative (HashingVectorizer needs alternate_sign=False)."
        )
    span = (profile.high - profile.low)[gaussian]
    groups = [
        BernoulliColumns(bernoulli, threshold),
        MultinomialColumns(multinomial),
        CategoricalColumns(categorical, _levels(chunks, categorical) if len(categorical) else []),
        GaussianColumns(
            gaussian, np.where(span > 0, profile.mean[gaussian], profile.low[gaussian]), span + (span == 0)
        ),
    ]
    return [group for group in groups if len(group.positions)]


def _inferred(profile: Profile, is_open: np.ndarray) -> np.ndarray:
    varies = is_open & (profile.low < profile.high)
    could_count = varies & (profile.low >= 0)
    rare = could_count & (profile.nonzero < profile.weight / 2)
    is_bag = rare.sum() >= _FEWEST_WORDS and np.sum(rare & profile.between) >= min(
        _FEWEST_WORDS, rare.sum() / 2
    )
    # Common words belong to the bag too, but not a measurement that would outweigh all the words.
    in_bag = is_bag & could_count & (profile.mean <= profile.mean[rare].sum() / 2)
    choices = {"multinomial": in_bag, "gaussian": profile.between, "bernoulli": varies}
    return np.select(list(choices.values()), [KINDS.index(kind) for kind in choices], KINDS.index("ignore"))


def _distinct(positions: np.ndarray, chunk: tuple[Any, ...]) -> list[np.ndarray]:
    own = chunk[0][:, positions]
    return [np.unique(values) for values in (own.toarray() if sparse.issparse(own) else own).T]


def _united(left: list[np.ndarray], right: list[np.ndarray]) -> list[np.ndarray]:
    return list(map(np.union1d, left, right))


def _levels(chunks: Iterable[tuple[Any, ...]], positions: np.ndarray) -> list[np.ndarray]:
    levels = map_reduce(partial(_distinct, positions), chunks, _united)
    return [values[~np.isnan(values)].astype(float) for values in levels]
