"""`rules`: which items make another more likely, and which of those findings are not chance."""

import math
from collections.abc import Iterator
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from likely.baskets._baskets import Baskets, warn_of
from likely.baskets._itemsets import as_tuples, frequent, result_frame
from likely.baskets._mining import Level
from likely.baskets._read import read_baskets, unsaid
from likely.compute import parallel_map, require_memory, threads
from likely.errors import InputError


def rules(
    baskets: Any,
    min_support: float | str = "auto",
    min_confidence: float = 0.1,
    *,
    max_size: int | None = None,
    alpha: float = 0.05,
    layout: str | None = None,
    n_jobs: int | None = None,
) -> Any:
    """Rules of the form "baskets with these items tend to hold that one", each tested against chance.

    A rule is significant if its consequent is more likely with the antecedent than without, and than with
    the antecedent less any one item, by Fisher's exact test (Webb, 2007). The p-values are multiplied by
    the number of rules that could have been found, so the chance of any false finding is at most `alpha`.

    Parameters
    ----------
    baskets, min_support, max_size, layout, n_jobs
        As for `itemsets`. Support and size are those of antecedent and consequent together.
    min_confidence : float
        The least share of the baskets with the antecedent that must hold the consequent.
    alpha : float
        The accepted chance that any significant rule is false.

    Returns
    -------
    data frame
        `antecedent` (a tuple), `consequent` (an item), `count`, `support`, `confidence`, `lift`, `p_value`
        and `significant`. The significant rules come first, by lift; then the others, by p-value and count.

    Examples
    --------
    >>> found = rules([["tea", "milk"]] * 20 + [["milk"]] * 5 + [["beer"]] * 25, min_confidence=0.9)
    >>> found[["antecedent", "consequent", "lift", "significant"]].values.tolist()
    [[('tea',), 'milk', 2.0, True]]
    """
    check_rule_settings(min_confidence, alpha)
    data = read_baskets(baskets, layout=layout)
    warn_of(unsaid(baskets, data))
    with threads(n_jobs):
        levels = frequent(data, min_support, "all", max_size).levels
        return result_frame(rule_columns(data, levels, min_confidence, alpha), baskets)


def check_rule_settings(min_confidence: Any, alpha: Any) -> None:
    if not (isinstance(min_confidence, Real) and 0 <= float(min_confidence) <= 1):
        raise InputError(f"--min-confidence is a share from 0 to 1, such as 0.5, not {min_confidence!r}.")
    if not (isinstance(alpha, Real) and 0 < float(alpha) < 1):
        raise InputError(f"--alpha is a chance between 0 and 1, such as 0.05, not {alpha!r}.")


class _Linked(NamedTuple):
    """Itemsets of one size, each with the places of its subsets among those one item smaller."""

    members: np.ndarray
    counts: np.ndarray
    without: np.ndarray  # (N, size): the set less its j-th member


def _linked(levels: list[Level], n_baskets: int, n_items: int) -> Iterator[_Linked]:
    """From the empty set up. A set's key is the place of its prefix and its last item, and keys are sorted."""
    smaller = _Linked(np.empty((1, 0), int), np.array([n_baskets]), np.empty((1, 0), int))
    yield smaller
    keys: list[np.ndarray] = []
    for members, counts in levels:
        prefix = np.zeros(len(counts), np.int64)
        for known, column in zip(keys, members.T, strict=False):
            prefix = np.searchsorted(known, prefix * n_items + column)
        key = prefix * n_items + members[:, -1]
        order = np.argsort(key)
        members, prefix = members[order], prefix[order]
        others = smaller.without[prefix] * n_items + members[:, -1:]
        without = np.column_stack([np.searchsorted(keys[-1], others) if keys else others, prefix])
        keys.append(key[order])
        yield (smaller := _Linked(members, counts[order], without))


def rule_columns(
    data: Baskets, levels: list[Level], min_confidence: float, alpha: float
) -> dict[str, np.ndarray]:
    """`levels` are all the frequent itemsets."""
    n, n_candidates = len(data), sum(level.members.size for level in levels)
    require_memory(
        200 * n_candidates, f"Testing {n_candidates:,} rules", "Raise --min-support or set --max-size."
    )
    linked = list(_linked(levels, n, len(data.items)))
    item_counts = np.bincount(data.matrix.indices, minlength=len(data.items))
    names = [as_tuples(data.items, level.members) for level in linked[1:-1]]

    def rules_of(task: tuple[int, int]) -> tuple[np.ndarray, ...]:
        size, place = task
        smallest, smaller, level = linked[size - 2 : size + 1]
        rows = np.flatnonzero(level.counts / smaller.counts[level.without[:, place]] >= min_confidence)
        count, given, consequent = level.counts[rows], level.without[rows, place], level.members[rows, place]
        n_given, n_consequent = smaller.counts[given], item_counts[consequent]
        # Sizes share alpha as 1/2, 1/4 and so on, and each splits its share among all its possible rules.
        log_tests = math.log(2 ** (size - 1) * size * math.comb(len(linked[1].counts), size))
        p = _adjusted_p(count, n_given, n_consequent, np.full(len(rows), n), log_tests)
        for other in range(size if size > 2 else 0):
            if other != place:
                live = np.flatnonzero(p < 1)
                simpler = smaller.counts[level.without[rows[live], other]]
                n_rest = smallest.counts[smaller.without[given[live], other - (other > place)]]
                p[live] = np.maximum(
                    p[live], _adjusted_p(count[live], n_given[live], simpler, n_rest, log_tests)
                )
        return names[size - 2][given], consequent, count, n_given, p

    tasks = [(size, place) for size in range(2, len(linked)) for place in range(size)]
    nothing = np.empty(0, object), *[np.empty(0, int)] * 3, np.empty(0)
    antecedent, consequent, count, n_given, p = map(
        np.concatenate, zip(nothing, *parallel_map(rules_of, tasks), strict=True)
    )
    lift, significant = count * n / (n_given * item_counts[consequent]), p <= alpha
    order = np.lexsort([-count / n_given, -count, np.where(significant, -lift, p)])
    columns = {
        "antecedent": antecedent,
        "consequent": data.items[consequent],
        "count": count,
        "support": count / n,
        "confidence": count / n_given,
        "lift": lift,
        "p_value": p,
        "significant": significant,
    }
    return {name: values[order] for name, values in columns.items()}


def _adjusted_p(
    both: np.ndarray, first: np.ndarray, second: np.ndarray, n: np.ndarray, log_tests: float
) -> np.ndarray:
    """min(1, tests * P(overlap >= both)) for sets of sizes `first` and `second` drawn at random from n.

    The tail is summed term by term, and only where its first term leaves the product below 1.
    """
    p = np.ones(len(both))
    rows = np.flatnonzero(both * n > first * second)
    a, b, c, d = (cell[rows] for cell in (both, first - both, second - both, n - first - second + both))
    log_first = log_tests + _log_choose(a, b) + _log_choose(c, d) - _log_choose(a + c, b + d)
    rows, a, b, c, d, log_first = (values[log_first < 0] for values in (rows, a, b, c, d, log_first))
    term, total, step = np.ones(len(rows)), np.ones(len(rows)), 0
    while (term > 1e-12).any():
        term *= (b - step) * (c - step) / ((a + step + 1) * (d + step + 1))
        total += term
        step += 1
    p[rows] = np.minimum(1, np.exp(log_first) * total)
    return p


def _log_choose(chosen: np.ndarray, others: np.ndarray) -> np.ndarray:
    return special.gammaln(chosen + others + 1) - special.gammaln(chosen + 1) - special.gammaln(others + 1)
