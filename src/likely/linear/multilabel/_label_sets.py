"""The predictive distribution over sets of labels."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse, special

from likely.compute import map_rows, row_blocks
from likely.distributions import Categorical, MultiTarget
from likely.linear.multilabel import _network

_SUREST = 1e-15
_BLOCK_CELLS = 1 << 16  # one table stays in cache


class LabelSets(MultiTarget):
    """For each row, probabilities over all sets of labels, which sum to one and have the given `marginals`.

    Values are each label's own two classes. `logpdf`, `sample` and `mode` are joint and exact.
    """

    marginals: list[Categorical]  # type: ignore[assignment]

    def __init__(
        self, marginals: Sequence[Categorical], names: Sequence[Any] | None, links: list[_network.Link]
    ) -> None:
        super().__init__(marginals, names)
        self.links = links

    @property
    def proba(self) -> np.ndarray:
        """The probability that each label is on, (n, labels)."""
        return np.stack([marginal.proba[:, 1:].sum(axis=1) for marginal in self.marginals], axis=1)

    def mean(self) -> np.ndarray:
        """Of each label, counting on as 1 and off as 0; the same as `proba`."""
        return self.proba

    def std(self) -> np.ndarray:
        return np.sqrt(self.proba * (1 - self.proba))

    def entropy(self) -> np.ndarray:
        """Of each label on its own, (n, labels), in nats."""
        return np.stack([marginal.entropy() for marginal in self.marginals], axis=1)

    def mode(self) -> np.ndarray:
        """The most probable set, which need not be each label's more probable class."""
        return self._classes_at(self._by_blocks(_network.most_probable, self._offsets))

    def columns(self, y: Any) -> list[np.ndarray]:
        return super().columns(y.toarray() if sparse.issparse(y) else y)

    def logpdf(self, y: ArrayLike) -> np.ndarray:
        codes = np.array([m.codes(column) for m, column in zip(self.marginals, self.columns(y), strict=True)])
        total = np.zeros(codes.shape[1:])
        for link in self.links:
            total += special.log_expit(np.where(codes[link.label] == 1, 1, -1) * self._logit(link, codes))
        return np.where((codes < 0).any(axis=0), -np.inf, total)

    def sample(self, m: int = 1, random_state: Any = None) -> np.ndarray:
        rng = np.random.default_rng(random_state)
        codes = np.zeros((len(self.links), m, len(self)), np.int8)
        for link in self.links:
            codes[link.label] = rng.random((m, len(self))) < special.expit(self._logit(link, codes))
        return self._classes_at(codes)

    def _logit(self, link: _network.Link, codes: np.ndarray) -> np.ndarray:
        return self._offsets[link.label] + np.tensordot(link.strengths, codes[list(link.parents)], 1)

    @cached_property
    def _offsets(self) -> np.ndarray:
        """(labels, n); left until a joint question is asked, since the marginals do without it."""
        off = np.array([marginal.proba[:, 0] for marginal in self.marginals])
        return self._by_blocks(_network.offsets, logits_of(self.proba.T, off))

    def _by_blocks(
        self, function: Callable[[list[_network.Link], np.ndarray], np.ndarray], table: np.ndarray
    ) -> np.ndarray:
        size = min(4096, max(64, _BLOCK_CELLS >> max(len(link.parents) for link in self.links)))
        return map_rows(lambda rows: function(self.links, table[:, rows]).T, row_blocks(len(self), size)).T

    def _take(self, rows: slice | np.ndarray) -> Self:
        part = super()._take(rows)
        if "_offsets" in vars(self):
            part._offsets = self._offsets[:, rows]
        return part

    def _classes_at(self, codes: np.ndarray) -> np.ndarray:
        columns = [
            m.classes.take(column, mode="clip") for m, column in zip(self.marginals, codes, strict=True)
        ]
        # Beside "yes", True and 1 would turn to text.
        if len({column.dtype.kind for column in columns}) > 1:
            columns = [column.astype(object) for column in columns]
        return np.stack(columns, axis=-1)


def logits_of(on: np.ndarray, off: np.ndarray) -> np.ndarray:
    """Log odds, kept finite."""
    return np.log(np.maximum(on, _SUREST) / np.maximum(off, _SUREST))
