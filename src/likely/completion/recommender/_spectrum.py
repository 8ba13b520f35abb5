"""The main directions in who chose what, whatever they thought of it."""

from typing import NamedTuple

import numpy as np
from scipy import linalg

from likely.completion.recommender._interactions import Interactions
from likely.compute import parallel_iter

_DAMPING = 1 / 3  # at 0 the busiest users and items would fill every direction, and at 1/2 the rarest
_SPARE, _PASSES, _WARM_PASSES = 10, 4, 2


class Spectrum(NamedTuple):
    """Eigenpairs of Y'Y, where Y is the 0/1 matrix with each row and column times its `damping`."""

    values: np.ndarray  # (r,), falling
    vectors: np.ndarray  # (items, r)


def damping(counts: np.ndarray) -> np.ndarray:
    return (np.maximum(counts, 1) ** -_DAMPING).astype(np.float32)


def find_spectrum(
    data: Interactions, rank: int, rng: np.random.Generator, start: Spectrum | None = None
) -> Spectrum:
    """At least `rank` directions if the data have them, by subspace iteration: O(entries x rank) a pass.

    Source: Halko, Martinsson and Tropp (2011), "Finding structure with randomness", algorithm 4.4.
    """
    of_user, of_item = damping(data.user_counts())[:, None] ** 2, damping(data.item_counts())[:, None]

    def times_gram(basis: np.ndarray) -> np.ndarray:
        scaled, product = np.ascontiguousarray(basis * of_item), np.zeros(basis.shape, np.float32)

        def of_block(users: slice) -> tuple[np.ndarray, np.ndarray]:
            block = data.block(users)
            return block.items, block.ones.T @ (block.ones @ scaled[block.items] * of_user[users])

        for items, part in parallel_iter(of_block, data.blocks()):
            product[items] += part
        return product * of_item

    if start is None:
        product = rng.standard_normal((data.n_items, min(rank + _SPARE, data.n_items)), np.float32)
    else:
        product = start.vectors[:, : rank + _SPARE]
    for _ in range(_PASSES if start is None else _WARM_PASSES):
        basis = linalg.qr(product, mode="economic", check_finite=False)[0]
        product = times_gram(basis)
    values, rotation = np.linalg.eigh(basis.T.astype(float) @ product)
    real = np.flatnonzero(values > 1e-5 * values[-1])[::-1]
    # The last product is one step better than its basis, and exactly zero for an item that nobody chose.
    return Spectrum(values[real], product @ (rotation[:, real] / values[real]).astype(np.float32))
