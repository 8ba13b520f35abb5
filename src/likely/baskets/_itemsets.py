"""`itemsets`: the sets of items that many baskets hold."""

import math
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from likely.baskets._baskets import Baskets, warn_of
from likely.baskets._mining import Level, TooManyItemsets, mine
from likely.baskets._read import read_baskets, unsaid
from likely.compute import require_memory, threads
from likely.errors import InputError, counted, whole_number
from likely.tables import to_frame

KINDS = ("all", "closed", "maximal")
MAX_ITEMSETS = 5_000_000
_MOST_BY_DEFAULT = 100_000
_SUPPORTS = (0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)


class Frequent(NamedTuple):
    levels: list[Level]
    min_count: int


def itemsets(
    baskets: Any,
    min_support: float | str = "auto",
    *,
    kind: str = "all",
    max_size: int | None = None,
    layout: str | None = None,
    n_jobs: int | None = None,
) -> Any:
    """The sets of items that at least a share `min_support` of the baskets hold. Counts are exact.

    Parameters
    ----------
    baskets : anything that `read_baskets` takes
    min_support : float or "auto"
        Above 0 and at most 1. "auto" is 0.001 and at least 5 baskets (2 among fewer than 100), raised
        until there are at most 100,000 itemsets.
    kind : {"all", "closed", "maximal"}
        A closed set has no superset with the same count, and a maximal set has no frequent superset.
    max_size : int, optional
        Leave out sets of more items.
    layout : {"lines", "pairs", "table"}, optional
        Needed only where the input can be read in more than one way.
    n_jobs : int, optional
        Threads; by default all cores.

    Returns
    -------
    data frame
        `itemset` (a tuple), `size`, `count` and `support`; the commonest first.

    Examples
    --------
    >>> found = itemsets([["tea", "milk"], ["tea", "milk", "jam"], ["tea"]], 0.5)
    >>> list(zip(found["itemset"], found["count"]))
    [(('tea',), 3), (('milk',), 2), (('milk', 'tea'), 2)]
    """
    data = read_baskets(baskets, layout=layout)
    warn_of(unsaid(baskets, data))
    with threads(n_jobs):
        found = frequent(data, min_support, kind, max_size)
    return result_frame(itemset_columns(data, found.levels), baskets)


def result_frame(columns: dict[str, np.ndarray], like: Any) -> Any:
    """A row of the result is no row of the input, so it must not take a pandas index."""
    return to_frame(columns, None if hasattr(like, "iloc") else like)


def frequent(data: Baskets, min_support: Any, kind: str, max_size: int | None) -> Frequent:
    _check_settings(min_support, kind, max_size)
    check_baskets(data)
    n = len(data)
    if min_support == "auto":
        counts = sorted({max(_min_count(support, n), 5 if n >= 100 else min(2, n)) for support in _SUPPORTS})
    else:
        counts = [_min_count(min_support, n)]
    for count in counts:
        limit = MAX_ITEMSETS if count == counts[-1] else _MOST_BY_DEFAULT
        try:
            return Frequent(mine(data, count, kind, max_size, limit), count)
        except TooManyItemsets:
            continue
    raise InputError(
        f"A support of {counted(counts[-1], 'basket')} in {n:,} gives more than {MAX_ITEMSETS:,} "
        f"{'' if kind == 'all' else 'closed '}itemsets, which is the limit. Raise --min-support"
        + (", set --max-size, or list only closed itemsets." if kind == "all" else " or set --max-size.")
    )


def check_baskets(data: Baskets) -> None:
    if not (data.held.any() if isinstance(data.held, np.ndarray) else data.held.nnz):
        raise InputError(
            f"{data.source or 'The input'} holds no items. Give at least one basket with an item."
        )
    if data.source and data.layout != "table" and np.diff(data.matrix.indptr).max() < 2:
        raise InputError(
            f"No basket in {data.source} has more than one item. Name what separates items with --sep, "
            "or the columns with --basket and --item."
        )


def _check_settings(min_support: Any, kind: str, max_size: int | None) -> None:
    if min_support != "auto" and not (isinstance(min_support, Real) and 0 < float(min_support) <= 1):
        raise InputError(f"--min-support is a share of the baskets, such as 0.01, not {min_support!r}.")
    if kind not in KINDS:
        raise InputError(f"The kind of itemset must be all, closed or maximal, not {kind!r}.")
    if max_size is not None:
        whole_number("--max-size", max_size)


def _min_count(support: Any, n: int) -> int:
    """The least count with count / n >= support, though 0.07 * 100 exceeds 7 in floating point."""
    rounding = np.finfo(support.dtype if isinstance(support, np.floating) else float).eps
    return max(1, math.ceil(float(support) * n * (1 - 2 * float(rounding))))


def itemset_columns(data: Baskets, levels: list[Level]) -> dict[str, np.ndarray]:
    lengths = [len(level.counts) for level in levels]
    sizes = np.repeat(np.array([level.members.shape[1] for level in levels], int), lengths)
    require_memory(
        130 * len(sizes) + 8 * sizes.sum(), f"A table of {len(sizes):,} itemsets", "Raise --min-support."
    )
    counts = np.concatenate([np.empty(0, int), *(level.counts for level in levels)])
    # A stable sort of small whole numbers is a radix sort.
    order = np.argsort((len(data) - counts).astype(np.min_scalar_type(len(data))), kind="stable")
    sets = np.concatenate([np.empty(0, object), *(as_tuples(data.items, level.members) for level in levels)])
    counts = counts[order]
    return {"itemset": sets[order], "size": sizes[order], "count": counts, "support": counts / len(data)}


def as_tuples(items: np.ndarray, members: np.ndarray) -> np.ndarray:
    columns = [items.take(column).tolist() for column in members.T]
    return np.fromiter(zip(*columns, strict=True), object, len(members))
