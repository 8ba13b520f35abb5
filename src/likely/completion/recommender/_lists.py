"""Top-N lists: whom they are for, and picking the best of each row of scores."""

from collections.abc import Callable
from typing import Any

import narwhals as nw
import numpy as np

from likely.completion.recommender._clicks import SCORES_PER_BLOCK
from likely.completion.recommender._identifiers import Identifiers, mentions
from likely.compute import map_rows, require_memory, row_blocks
from likely.errors import whole_number


def asked_for(values: Any, known: Identifiers, role: str) -> tuple[np.ndarray, np.ndarray]:
    """The identifiers as the caller gave them, and their codes. None asks for all."""
    if values is None:
        return known.labels, np.arange(len(known))
    named = mentions(values, role)
    return named.values(), known.codes(named)


def frame_like(values: Any) -> Any:
    """A frame of the kind that a Polars or Arrow series belongs to; None for pandas and anything else."""
    series = nw.from_native(values, series_only=True, pass_through=True)
    is_other = isinstance(series, nw.Series) and not series.implementation.is_pandas()
    return series.to_frame().to_native() if is_other else None


def best_items(
    scores: Callable[[slice], np.ndarray], n_rows: int, n_items: int, n: int
) -> tuple[np.ndarray, ...]:
    """The row, rank, item and score of each row's `n` best finite scores."""
    n = min(whole_number("The length of a list", n), n_items)
    require_memory(
        200 * n * n_rows, f"Making {n_rows:,} lists of {n:,} items", "Ask for fewer or shorter lists."
    )

    def of_block(block: slice) -> tuple[np.ndarray, ...]:
        found = scores(block)[:, :-1]
        items = np.sort(np.argpartition(found, -n, axis=1)[:, -n:], axis=1)
        order = np.argsort(-np.take_along_axis(found, items, axis=1), axis=1, kind="stable")
        items = np.take_along_axis(items, order, axis=1)
        best = np.take_along_axis(found, items, axis=1)
        rows, places = np.nonzero(best > -np.inf)
        return rows + block.start, places + 1, items[rows, places], best[rows, places]

    return map_rows(of_block, row_blocks(n_rows, SCORES_PER_BLOCK // n_items))
