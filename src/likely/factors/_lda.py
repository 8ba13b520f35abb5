"""Latent Dirichlet allocation by collapsed Gibbs sampling (Griffiths and Steyvers, 2004).

theta_d ~ Dirichlet(alpha),    phi_k ~ Dirichlet(beta),    word ~ sum_k theta_dk phi_k

Both priors are learned, by the fixed points of Minka's "Estimating a Dirichlet distribution" (2000).
"""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from scipy.special import digamma

from likely.compute import Rows, checkpoint, map_rows

_TOKENS_PER_CALL = 1 << 20  # between checkpoints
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
        cuts = np.searchsorted(
            tokens.starts, np.arange(_TOKENS_PER_CALL, len(tokens.words), _TOKENS_PER_CALL)
        )
        self.parts = [tokens.starts[a : b + 1] for a, b in pairwise([0, *cuts, len(tokens.starts) - 1])]
        typical_length = len(tokens.words) / (len(tokens.starts) - 1)
        self.alpha, self.beta = np.full(n_topics, np.clip(typical_length / 20, 0.5, 10) / n_topics), 0.1
        if start is not None:
            self.word_topic, self.alpha, self.beta = start
            for _ in range(3):
                self.sweep(step=0)
        self.word_topic = np.zeros((tokens.n_words, n_topics), np.float32)
        np.add.at(self.word_topic, (tokens.words, self.topics), np.float32(1))

    def sweep(self, step: int = 1, n_sweeps: int = 1) -> np.ndarray:
        """Returns the kernel's `pull`, averaged over the sweeps."""
        from likely.factors._jit import gibbs_sweep

        totals = np.einsum("ij->j", self.word_topic, dtype=float) + self.beta * self.tokens.n_words
        priors = self.alpha.astype(np.float32), np.float32(self.beta)
        pull = np.zeros(len(totals))
        for starts in self.parts * n_sweeps:
            checkpoint()
            seed = self.rng.integers(2**63, dtype=np.uint64)
            counts = self.tokens.words, self.topics, self.word_topic, totals
            gibbs_sweep(starts, *counts, *priors, np.float32(step), seed, pull)
        return pull / n_sweeps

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
    """The counts are averaged over the last third of the sweeps. Cost: O(sweeps x tokens x topics)."""
    chain, n_rounds = _Chain(tokens, n_topics, start, rng), n_sweeps // 4
    summed, n_summed = np.zeros_like(chain.word_topic), -(-n_rounds // 3)
    for round_ in range(n_rounds):
        pull = chain.sweep(n_sweeps=4)
        if start is not None or round_ >= n_rounds // 4:
            chain.learn_priors(pull)
        if round_ >= n_rounds - n_summed:
            summed += chain.word_topic
    return Lda(summed / np.float32(n_summed), chain.alpha, chain.beta)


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
