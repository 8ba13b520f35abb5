"""Choosing the number of topics by the likelihood of held-out documents."""

from typing import Any

import numpy as np

from likely.compute import parallel_map, progress
from likely.factors._lda import Lda, Tokens, completion_scores, fit_lda
from likely.factors._path import beside
from likely.selection import Curve

_MOST_TOKENS = 2_000_000  # beyond this, the choice is made on a sample of the documents
_MOST_HELD_OUT = 60_000  # tokens
_HELD_OUT_SHARE = 0.2
_FEW_TOPICS = 8  # among more, one fewer makes no difference that could be measured
_NO_GAIN = 2.0  # nats in all; on a few documents, the standard error is itself too noisy to go by


def sweeps_for(n_tokens: int) -> int:
    """A chain settles in about a hundred sweeps. A small corpus can afford more, to average its noise away."""
    return int(np.clip(8e6 / max(1, n_tokens), 100, 400))


def choose_topics(counts: Any, most: int, rng: np.random.Generator) -> tuple[Lda, Curve]:
    """The fewest topics whose held-out likelihood is within a standard error of the best, and their fit.

    The number doubles, two fits at a time side by side, until that brings nothing. The gaps beside the best
    are then halved.
    """
    lengths = counts.sum(axis=1)
    order = rng.permutation(np.flatnonzero(lengths))
    reached = np.cumsum(lengths[order])
    enough, ample = np.searchsorted(reached, [_MOST_HELD_OUT, _MOST_TOKENS]).tolist()
    n_held = max(1, min(int(_HELD_OUT_SHARE * len(order)), max(200, enough)))
    held, rest = order[:n_held], order[n_held : max(10 * n_held, ample)]
    tokens, test = Tokens.of(counts[rest if len(rest) else held], rng), counts[held]
    seed = int(rng.integers(2**63))
    fits: dict[int, Lda] = {}
    scores: dict[int, np.ndarray] = {}

    def attempt(k: int) -> tuple[Lda, np.ndarray]:
        fit = fit_lda(tokens, k, sweeps_for(len(tokens.words)) * 2 // 3, np.random.default_rng([seed, k]))
        return fit, completion_scores(test, fit.phi, fit.alpha)

    def shortfall(k: int) -> tuple[float, float]:
        """How far k topics fall behind the best for each word, and the standard error of that."""
        gap = max(scores.values(), key=np.sum) - scores[k]
        mean = gap.sum() / lengths[held].sum()
        return mean, np.linalg.norm(gap - mean * lengths[held]) / lengths[held].sum()

    def best_after(numbers: list[int]) -> int:
        progress(f"Trying {', '.join(map(str, numbers))} topics", min(0.8, len(fits) / 10))
        for k, (fit, score) in zip(numbers, parallel_map(attempt, numbers), strict=True):
            fits[k], scores[k] = fit, score
        gaps = {k: shortfall(k) for k in scores}
        return min(k for k, (gap, error) in gaps.items() if gap <= error + _NO_GAIN / lengths[held].sum())

    ladder = sorted({min(2**power, most) for power in range(most.bit_length() + 1)})
    best = best_after(ladder[:3])  # one topic takes next to no time
    while best == max(scores) < most:
        best = best_after(ladder[len(scores) : len(scores) + 2])
    if untried := beside(best, list(scores), best / 3):
        best = best_after(untried)
    if 1 < best <= _FEW_TOPICS and best - 1 not in scores:
        best = best_after([best - 1])
    values = np.array(sorted(scores))
    per_word = np.array([scores[k].sum() for k in values]) / lengths[held].sum()
    errors = np.array([shortfall(k)[1] for k in values])
    return fits[best], Curve(
        "n_components", values, per_word, "held-out log likelihood per word", best, errors
    )
