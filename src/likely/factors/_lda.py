"""Latent Dirichlet allocation by collapsed Gibbs sampling (Griffiths and Steyvers, 2004).

theta_d ~ Dirichlet(alpha),    phi_k ~ Dirichlet(beta),    word ~ sum_k theta_dk phi_k

Both priors are learned, by the fixed points of Minka's "Estimating a Dirichlet distribution" (2000).
"""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from scipy.special import digamma, entr

from likely.compute import Rows, map_reduce, map_rows

_FEWEST_SHARED, _MOST_PER_SHARD = 100_000, 1_000_000  # tokens
_MOST_WITH_SPARES, _WORDS_COMPARED = 16, 2000
_FEWEST_KEPT, _MOST_PER_CELL = 200_000, 4  # tokens, before large counts are thinned
_LEAST_PRIOR, _MOST_PRIOR = 1e-3, 10.0


class Tokens(NamedTuple):
    starts: np.ndarray  # (n + 1,): where each document's tokens begin
    words: np.ndarray
    n_words: int

    @classmethod
    def of(cls, counts: Any, rng: np.random.Generator) -> "Tokens":
        """Fractions are rounded at random, and counts that average far above 1 are scaled down first."""
        scale = min(
            1.0, max(_FEWEST_KEPT, _MOST_PER_CELL * counts.nnz) / max(1.0, counts.data.sum(dtype=float))
        )
        whole = counts.data.astype(np.int32) if scale == 1 else None
        if whole is None or (whole != counts.data).any():
            whole = (counts.data * scale + rng.random(counts.nnz)).astype(np.int32)
        starts = np.r_[0, np.cumsum(whole)][counts.indptr]
        return cls(starts, np.repeat(counts.indices.astype(np.uint32), whole), counts.shape[1])


class Lda(NamedTuple):
    word_topic: np.ndarray  # (V, K) float32: the expected number of tokens of each word in each topic
    alpha: np.ndarray  # (K,)
    beta: float

    @property
    def phi(self) -> np.ndarray:
        """(V, K): p(word | topic)."""
        smoothed = self.word_topic + np.float32(self.beta)
        return smoothed / smoothed.sum(axis=0, dtype=float).astype(np.float32)


class _Chain:
    """Each token's topic, and the counts that follow from them."""

    def __init__(self, tokens: Tokens, n_topics: int, start: Lda | None, rng: np.random.Generator) -> None:
        self.tokens, self.rng = tokens, rng
        self.topics = rng.integers(n_topics, size=len(tokens.words), dtype=np.uint16)
        self.lengths, self.n_of_length = np.unique(np.diff(tokens.starts), return_counts=True)
        n_tokens = len(tokens.words)
        n_shards = 1 if n_tokens < _FEWEST_SHARED else 2 * -(-n_tokens // (2 * _MOST_PER_SHARD))
        cuts = np.searchsorted(tokens.starts, np.arange(1, n_shards) * n_tokens // n_shards)
        self.shards = [tokens.starts[a : b + 1] for a, b in pairwise([0, *cuts, len(tokens.starts) - 1])]
        typical_length = len(tokens.words) / (len(tokens.starts) - 1)
        self.alpha, self.beta = np.full(n_topics, np.clip(typical_length / 20, 0.5, 10) / n_topics), 0.1
        if start is not None:
            self.word_topic, self.alpha, self.beta = start
            for _ in range(3):
                self.sweep(step=0)
        self._count()

    def _count(self) -> None:
        self.word_topic = np.zeros((self.tokens.n_words, len(self.alpha)), np.float32)
        np.add.at(self.word_topic, (self.tokens.words, self.topics), np.float32(1))

    def sweep(self, step: int = 1) -> np.ndarray:
        """Draw every token once, and return the kernel's `pull`.

        Each shard of a large corpus sees the others as they were before the sweep (Newman et al., 2009).
        """
        from likely.factors._jit import gibbs_sweep

        totals = np.einsum("ij->j", self.word_topic, dtype=float) + self.beta * self.tokens.n_words
        settings = self.alpha.astype(np.float32), np.float32(self.beta), np.float32(step)

        def draw(job: tuple[np.ndarray, np.uint64]) -> tuple[np.ndarray, np.ndarray]:
            (starts, seed), counts, pull = job, self.word_topic.copy(), np.zeros(len(totals))
            gibbs_sweep(starts, self.tokens.words, self.topics, counts, totals.copy(), *settings, seed, pull)
            return np.subtract(counts, self.word_topic, out=counts), pull

        seeds = self.rng.integers(2**63, size=len(self.shards), dtype=np.uint64)
        change, pull = map_reduce(draw, zip(self.shards, seeds, strict=True))
        self.word_topic = np.add(self.word_topic, change, out=change)
        return pull

    def merge_down(self, n_topics: int) -> None:
        """Join the two topics whose words lose least by it, until `n_topics` are left."""
        common = np.argsort(-self.word_topic.sum(axis=1), kind="stable")[:_WORDS_COMPARED]
        counts, labels = self.word_topic[common].T.astype(float), np.arange(len(self.alpha))

        def surprise(rows: np.ndarray) -> np.ndarray:
            return entr(rows).sum(axis=-1) - entr(rows.sum(axis=-1))

        own = surprise(counts)
        loss = np.array([surprise(row + counts) for row in counts]) - own - own[:, None]
        np.fill_diagonal(loss, np.inf)
        for _ in range(len(labels) - n_topics):
            kept, gone = np.unravel_index(loss.argmin(), loss.shape)
            labels[labels == gone] = kept
            counts[kept] += counts[gone]
            own[kept], loss[gone], loss[:, gone] = surprise(counts[kept]), np.inf, np.inf
            joined = surprise(counts[kept] + counts) - own - own[kept]
            loss[kept] = loss[:, kept] = np.where(np.isinf(loss[kept]), np.inf, joined)
        merged = np.unique(labels, return_inverse=True)[1].astype(np.uint16)
        self.topics, self.alpha = merged[self.topics], np.bincount(merged, self.alpha)
        self._count()

    def learn_priors(self, pull: np.ndarray) -> None:
        push = self.n_of_length @ (digamma(self.lengths + self.alpha.sum()) - digamma(self.alpha.sum()))
        if push == 0:  # rounding left no token
            return
        self.alpha = (self.alpha * pull / push).clip(_LEAST_PRIOR, _MOST_PRIOR)
        sizes, n_of_size = np.unique(self.word_topic[self.word_topic > 0].astype(float), return_counts=True)
        totals, V = np.einsum("ij->j", self.word_topic, dtype=float), self.tokens.n_words
        for _ in range(3):
            up = n_of_size @ (digamma(sizes + self.beta) - digamma(self.beta))
            down = V * (digamma(totals + V * self.beta) - digamma(V * self.beta)).sum()
            self.beta = float(np.clip(self.beta * up / down, _LEAST_PRIOR, _MOST_PRIOR))


def fit_lda(
    tokens: Tokens, n_topics: int, n_sweeps: int, rng: np.random.Generator, start: Lda | None = None
) -> Lda:
    """The counts are averaged over the last sweeps. Cost: O(sweeps x tokens x topics)."""
    # With few topics, a chain often sticks with two subjects in one. Spare topics, merged later, prevent that.
    n_spare = min(n_topics - 1, 8) * 2 if start is None and n_topics <= _MOST_WITH_SPARES else 0
    chain = _Chain(tokens, n_topics + n_spare, start, rng)
    settled = 0 if start is not None else n_sweeps // 3
    for _ in range(settled):
        chain.sweep()
    if n_spare:
        chain.merge_down(n_topics)
    summed, n_rounds = np.zeros_like(chain.word_topic), (n_sweeps - settled) // 4
    for round_ in range(n_rounds):
        chain.learn_priors(np.mean([chain.sweep() for _ in range(4)], axis=0))
        if round_ >= n_rounds // 2:
            summed += chain.word_topic
    return Lda(summed / np.float32(n_rounds - n_rounds // 2), chain.alpha, chain.beta)


def topic_shares(counts: Any, phi: np.ndarray, alpha: np.ndarray) -> np.ndarray:
    """E[theta | the document's words] for each row of CSR counts, (n, K). `phi` is (V, K) float32."""
    from likely.factors._jit import infer_shares

    def shares(chunk: tuple[Any, ...]) -> np.ndarray:
        part = chunk[0]
        n_k = np.zeros((part.shape[0], len(alpha)), np.float32)
        cells = part.indptr.astype(np.int64), part.indices.astype(np.uint32), part.data.astype(np.float32)
        infer_shares(*cells, phi, alpha.astype(np.float32), n_k)
        theta = n_k.clip(0) + alpha
        return theta / theta.sum(axis=1, keepdims=True)

    return map_rows(shares, _documents(counts))


def completion_scores(counts: Any, phi: np.ndarray, alpha: np.ndarray) -> np.ndarray:
    """For each document, the log probability of each half of its tokens given the other half, summed."""

    def scores(chunk: tuple[Any, ...]) -> np.ndarray:
        part = chunk[0]
        rows = np.repeat(np.arange(part.shape[0]), np.diff(part.indptr))
        first = _half(part, rows)
        total = np.zeros(part.shape[0])
        for seen in first, part.data - first:
            given = part.copy()
            given.data = seen.copy()
            given.eliminate_zeros()
            theta, scored = topic_shares(given, phi, alpha), np.flatnonzero(seen < part.data)
            chances = np.einsum("ij,ij->i", theta[rows[scored]], phi[part.indices[scored]])
            total += np.bincount(rows[scored], (part.data - seen)[scored] * np.log(chances), len(total))
        return total

    return map_rows(scores, _documents(counts))


def _documents(counts: Any) -> Rows:
    return Rows(counts, size=max(1, (1 << 14) * counts.shape[0] // max(1, counts.nnz)))


def _half(counts: Any, rows: np.ndarray) -> np.ndarray:
    """A random half of each count. The draw follows from the document's words, not from where it stands."""
    from scipy.stats import binom

    document = np.bincount(rows, counts.indices + 1.0, counts.shape[0]).astype(np.uint64)
    mixed = (document[rows] << np.uint64(24)) + counts.indices.astype(np.uint64)
    for _ in range(2):
        mixed *= np.uint64(0x9E3779B97F4A7C15)
        mixed ^= mixed >> np.uint64(32)
    uniform, whole = ((mixed >> np.uint64(12)) + 0.5) / 2.0**52, np.ceil(counts.data).astype(float)
    taken, several = (uniform > 0.5).astype(float), whole > 1
    taken[several] = binom.ppf(uniform[several], whole[several], 0.5)
    return counts.data * (taken / whole)
