"""The compiled loops of latent Dirichlet allocation."""

import numpy as np

from likely.compute import compiled

_TO_UNIT = np.float32(2.0**-24)


@compiled(fastmath=True, error_model="numpy")
def gibbs_sweep(
    starts: np.ndarray,
    words: np.ndarray,
    topics: np.ndarray,
    word_topic: np.ndarray,
    totals: np.ndarray,
    alpha: np.ndarray,
    beta: np.float32,
    step: np.float32,
    state: np.uint64,
    pull: np.ndarray,
) -> None:
    """Draw each token's topic given all the others, with p(k) ~ (n_dk + alpha_k)(n_wk + beta) / (n_k + V beta).

    Document d has the tokens from starts[d] to starts[d + 1]. `topics`, `word_topic` (V, K) and `totals`
    (n_k + V beta) are updated; a `step` of 0 in place of 1 holds the last two fixed. `pull` gains
    digamma(n_dk + alpha_k) - digamma(alpha_k) for each document, from which alpha is learned.
    """
    K = len(alpha)
    inverse = (1 / totals).astype(np.float32)
    in_document, chance = np.empty(K, np.float32), np.empty(K, np.float32)
    for document in range(len(starts) - 1):
        for k in range(K):
            in_document[k] = alpha[k]
        for token in range(starts[document], starts[document + 1]):
            pull[topics[token]] += np.float32(1) / in_document[topics[token]]
            in_document[topics[token]] += np.float32(1)
        for token in range(starts[document], starts[document + 1]):
            word, old = words[token], topics[token]
            # The counts still hold this token: most tokens keep their topic, and then nothing is written.
            total = np.float32(0)
            for k in range(K):
                chance[k] = in_document[k] * inverse[k] * (word_topic[word, k] + beta)
                total += chance[k]
            others = max(in_document[old] - np.float32(1), alpha[old])
            stay = others * (word_topic[word, old] - step + beta) / np.float32(totals[old] - step)
            state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
            left = np.float32(state >> np.uint64(40)) * _TO_UNIT * (total - chance[old] + stay) - stay
            if left < 0:
                continue
            chance[old] = 0
            new = 0
            while new < K - 1 and left >= chance[new]:
                left -= chance[new]
                new += 1
            topics[token] = new
            in_document[old] = others
            in_document[new] += np.float32(1)
            word_topic[word, old] -= step
            word_topic[word, new] += step
            totals[old] -= step
            totals[new] += step
            inverse[old], inverse[new] = 1 / totals[old], 1 / totals[new]


@compiled(fastmath=True, error_model="numpy")
def infer_shares(
    starts: np.ndarray,
    words: np.ndarray,
    counts: np.ndarray,
    phi: np.ndarray,
    alpha: np.ndarray,
    n_k: np.ndarray,
) -> None:
    """Add each document's expected number of tokens in each topic to `n_k` (n, K), with the topics fixed.

    This is collapsed variational inference of order zero (Asuncion et al., 2009). `phi` is (V, K).
    """
    K, longest = len(alpha), 0
    for document in range(len(n_k)):
        longest = max(longest, starts[document + 1] - starts[document])
    resp, chance = np.empty((longest, K), np.float32), np.empty(K, np.float32)
    for document in range(len(n_k)):
        first, size = starts[document], starts[document + 1] - starts[document]
        own = n_k[document]
        for entry in range(size):
            for k in range(K):
                resp[entry, k] = 0
        for _ in range(50):
            moved, length = np.float32(0), np.float32(0)
            for entry in range(size):
                word, count = words[first + entry], counts[first + entry]
                itself, total = min(count, np.float32(1)), np.float32(0)
                for k in range(K):
                    others = max(own[k] - itself * resp[entry, k], np.float32(0))
                    chance[k] = (others + alpha[k]) * phi[word, k]
                    total += chance[k]
                scale = np.float32(1) / total
                for k in range(K):
                    change = chance[k] * scale - resp[entry, k]
                    resp[entry, k] += change
                    own[k] += count * change
                    moved += count * abs(change)
                length += count
            if moved <= np.float32(0.005) * length:
                break
