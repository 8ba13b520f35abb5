"""Rows expanded into features, so that each half of an E step is one matrix product."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from likely.compute import Rows
from likely.mixtures._components import Natural, Space
from likely.mixtures._gaps import CorrelatedGaps, IndependentGaps

_BLOCK_CELLS = 1 << 18
_MOST_BLOCK_ROWS = 4096
_KEPT_CELLS = 1 << 22  # beyond them, features are made again in every pass


class Block:
    """Some rows, with their weights. Rows of a known class, `owner`, use only that class's components."""

    def __init__(self, space: Space, X: np.ndarray, weight: Any = None, owner: int | None = None) -> None:
        self.space, self.X, self.owner = space, X, owner
        self.weight = np.ones(len(X)) if weight is None else weight

    def expanded(self) -> "Expanded":
        return Expanded(self)


class KeptBlock(Block):
    """A block that is expanded only once."""

    @cached_property
    def _expanded(self) -> "Expanded":
        return Expanded(self)

    def expanded(self) -> "Expanded":
        return self._expanded


class Blocks:
    """An array as a chunk source of blocks."""

    def __init__(self, space: Space, X: np.ndarray, weight: Any = None, owner: int | None = None) -> None:
        size = int(np.clip(_BLOCK_CELLS // space.n_features, 64, _MOST_BLOCK_ROWS))
        self.chunks = Rows(X, weight, size=size)
        self.space, self.owner = space, owner

    def __iter__(self) -> Iterator[Block]:
        return (Block(self.space, X, weight, self.owner) for X, weight in self.chunks)


def training_blocks(*sources: Blocks) -> list[Block]:
    """The blocks of several arrays, which keep their features between passes if these are small."""
    blocks = [block for source in sources for block in source]
    if sum(len(block.X) * block.space.n_features for block in blocks) > _KEPT_CELLS:
        return blocks
    return [KeptBlock(block.space, block.X, block.weight, block.owner) for block in blocks]


class Expanded:
    """A block's features, (F, n), and its blank measurements."""

    def __init__(self, block: Block) -> None:
        space, d = block.space, block.space.d
        self.space, self.weight = space, block.weight
        values = space.encoding.numbers(block.X)
        blank = np.isnan(values)
        self.gaps: CorrelatedGaps | IndependentGaps | None = None
        if blank.any():
            values[blank] = 0
            self.gaps = CorrelatedGaps(values, blank) if space.products else IndependentGaps(blank)
        self.features = features = np.empty((space.n_features, len(values)))
        features[0], features[1 : 1 + d] = 1, values.T
        x, start = features[1 : 1 + d], 1 + d
        if space.products:
            for j in range(d):
                np.multiply(x[j], x[j:], out=features[start : start + d - j])
                start += d - j
        else:
            np.square(x, out=features[space.second])
        features[space.second.stop :] = space.encoding.indicators(block.X)

    def fill(self, natural: Natural) -> Any:
        """What the components make of the blanks; None if there are none."""
        return self.gaps and self.gaps.given(natural)

    def log_joint(self, natural: Natural, fill: Any) -> np.ndarray:
        """(K, n): log p(the row's known cells, component)."""
        log_joint = natural.coef @ self.features
        if fill is not None:
            fill.add_log_density(log_joint)
        return log_joint

    def sums(self, resp: np.ndarray, fill: Any) -> np.ndarray:
        """(K, F): each component's expected sums of features, when it holds `resp`, (K, n), of each row."""
        sums = (self.features @ resp.T).T
        if fill is not None:
            sums[:, 1 : self.space.second.stop] += fill.sums(resp)
        return sums

    def expect(self, naturals: Sequence[Natural]) -> list[tuple[np.ndarray, float]]:
        """The E step of several mixtures: each one's sums of features, and its log likelihood.

        They share both matrix products, which for one mixture alone would be bound by reading the features.
        """
        shares = np.concatenate([natural.coef for natural in naturals]) @ self.features
        sums, found, start = np.zeros((len(shares), len(self.features))), [], 0
        for natural in naturals:
            own = slice(start, start := start + len(natural.coef))
            if (fill := self.fill(natural)) is not None:
                fill.add_log_density(shares[own])
            resp, log_density = share_out(shares[own], self.weight)
            if fill is not None:
                sums[own, 1 : self.space.second.stop] = fill.sums(resp)
            found.append((sums[own], float(self.weight @ log_density)))
        sums += self.sums(shares, None)
        return found


def share_out(log_joint: np.ndarray, weight: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's weight shared among the components on the first axis, and its log density.

    The shares overwrite `log_joint`. Single precision is ample for them, and its exponential is far faster.
    """
    peak = log_joint.max(axis=0)
    log_joint -= peak
    odds = np.maximum(log_joint, -60, out=log_joint).astype(np.float32)  # subnormal numbers are slow
    total = np.exp(odds, out=odds).sum(axis=0)
    return np.multiply(odds, weight / total, out=log_joint), peak + np.log(total)
