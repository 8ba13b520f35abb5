"""EM on rows with blanks, for a coarse, a medium and a fine mixture at once.

Steps are few and each takes one batch of rows (Cappé and Moulines' online EM, 2009): the mixtures are
averaged afterwards, and an average gains little from the convergence of its members.
"""

from collections.abc import Iterable
from functools import partial

import numpy as np

from likely.completion.imputer._gaussians import Alike, Mixtures, alike_rows
from likely.compute import parallel_map, row_blocks

_SMALL_BATCH, _LARGE_BATCH = 2000, 10_000
_FEWEST_STEPS, _MOST_STEPS = 7, 20
_MOST_SINGLE_STEPS, _TOLERANCE = 40, 0.02
_LEAST_RESP = 0.02  # a row with a smaller share in a component is left out of its sums
_PRIOR_ROWS = 0.5  # for each variable: the weight of the pooled covariance, and of its diagonal in that
MOST_ROWS = _LARGE_BATCH * _MOST_STEPS
_ONE = np.ones(1, int)


def mixture_sizes(n_rows: int, d: int, finest: int | None) -> np.ndarray:
    """One component, as many as rows and time allow (or `finest`), and a number in between."""
    finest = min(finest or min(n_rows // (6 * d), 500 // d, 24), n_rows)
    return np.unique(np.maximum([1, round(finest**0.5), finest], 1))


def fit_mixtures(Z: np.ndarray, floor: np.ndarray, sizes: np.ndarray, rng: np.random.Generator) -> Mixtures:
    """`Z` is centred and in random order. `floor` (d,) is added to the variances of every component."""
    batch_size = int(np.clip(len(Z) // _MOST_STEPS, _SMALL_BATCH, _LARGE_BATCH))
    batches = row_blocks(len(Z), batch_size)[:_MOST_STEPS]
    single = _fit_single(Z, Z[batches[0]], floor)
    if len(sizes) == len(batches) == 1:
        return single
    mixtures, sums = _split(single, Z[batches[0]], floor, sizes, rng), np.zeros(1)
    chunks = [list(alike_rows(Z[batch], int(sizes.sum()))) for batch in batches]
    for step in range(max(_FEWEST_STEPS, len(batches))):
        memory = min(1 - 1 / len(batches), step / (step + 4))
        sums = memory * sums + expected_sums(mixtures, chunks[step % len(chunks)])
        mixtures = maximise(sums, sizes, floor)
    return mixtures


def _fit_single(Z: np.ndarray, batch: np.ndarray, floor: np.ndarray) -> Mixtures:
    """EM is slow on a column that is mostly blank, so it starts from each pair's own correlation."""
    known, X = (~np.isnan(Z)).astype(float), np.nan_to_num(Z)
    squares = (X**2).T @ known  # of each column, over the rows where another is known
    sd = np.sqrt(np.diagonal(squares) / np.maximum(known.sum(axis=0), 1))
    pairs = known.T @ known
    correlation = X.T @ X / np.sqrt(squares * squares.T + 1e-100) * pairs / (pairs + 2)
    np.fill_diagonal(correlation, 1)
    values, vectors = np.linalg.eigh(correlation)
    # Pairs need not agree with each other. The most negative eigenvalue shows how much is noise.
    correlation = (vectors * values.clip(max(0.01, -values[0]))) @ vectors.T
    start = correlation * np.outer(sd, sd) + np.diag(floor)
    single = Mixtures(_ONE, np.ones(1), np.zeros((1, len(sd))), start[None])
    chunks = list(alike_rows(batch, 1))
    for _ in range(_MOST_SINGLE_STEPS):
        before, single = single, maximise(expected_sums(single, chunks), _ONE, floor)
        # A step goes only the known share of the way, so the way that is left is longer than the last step.
        moves = np.abs(single.covariances - before.covariances)[0].max(axis=0)
        moves += np.abs(single.means - before.means)[0]
        if np.max(moves / (known.mean(axis=0) + 0.05)) < _TOLERANCE:
            break
    return single


def _split(
    single: Mixtures, Z: np.ndarray, floor: np.ndarray, sizes: np.ndarray, rng: np.random.Generator
) -> Mixtures:
    """Starting points: a few steps of k-means on the rows as one Gaussian fills them."""
    blank, (mean, square) = np.isnan(Z), single.moments(Z)[:, :, 0]
    X = Z.copy()
    X[blank] = mean
    doubt = np.bincount(blank.nonzero()[1], square - mean**2, X.shape[1]) / len(X)
    parts = [(np.full(1, len(X)), single.means, single.covariances)]
    for K in sizes[1:].tolist():
        centres = X[rng.choice(len(X), K, replace=False)]
        for _ in range(3):
            members = np.eye(K)[np.argmax(X @ centres.T - np.sum(centres**2, axis=1) / 2, axis=1)]
            counts = members.sum(axis=0) + 1e-3
            centres = members.T @ X / counts[:, None]
        residuals = X - members @ centres
        within = residuals.T @ residuals / len(X) + np.diag(doubt / 2 + floor)
        parts.append((counts, centres, within[None].repeat(K, axis=0)))
    return Mixtures(sizes, *map(np.concatenate, zip(*parts, strict=True)))


def _completed(mixtures: Mixtures, chunk: Alike) -> tuple[np.ndarray, ...]:
    """A row (1, x) for each component that shares in it, times the root of its share, and the blanks' spread."""
    d, (resp, means, covariances) = chunk.values.shape[1], mixtures.posterior(chunk)
    (r, K), m, shares = resp.shape, len(means), resp.T.ravel()
    kept = np.flatnonzero(shares > _LEAST_RESP)
    (components, rows), share = np.divmod(kept, r), shares[kept]
    blanks, pairs = chunk.blanks.take(rows, axis=1), rows * K + components
    filled = np.column_stack([np.ones(r), chunk.values]).take(rows, axis=0)
    filled.put(blanks + np.arange(1, filled.size, 1 + d), means.reshape(m, r * K).take(pairs, axis=1))
    filled *= np.sqrt(share)[:, None]
    places = (components * d + blanks[:, None]) * d + blanks
    spread = covariances.reshape(m * m, r * K).take(pairs, axis=1) * share
    return components, filled, places.ravel(), spread.ravel()


def expected_sums(mixtures: Mixtures, chunks: Iterable[Alike]) -> np.ndarray:
    """The E step: each component's expected sum of (1, x)(1, x)', (K, 1 + d, 1 + d)."""
    (K, d), parts = mixtures.means.shape, parallel_map(partial(_completed, mixtures), chunks)
    components, filled, places, spread = map(np.concatenate, zip(*parts, strict=True))
    filled = filled.take(np.argsort(components.astype(np.int16), kind="stable"), axis=0)
    ends = np.bincount(components, minlength=K).cumsum()
    sums = np.array([own.T @ own for own in np.split(filled, ends[:-1])])
    sums[:, 1:, 1:] += np.bincount(places, spread, K * d * d).reshape(K, d, d)
    return sums


def maximise(sums: np.ndarray, sizes: np.ndarray, floor: np.ndarray) -> Mixtures:
    """The M step. Covariances shrink towards their mixture's pooled one, and that towards its diagonal."""
    d, starts, counts = len(floor), sizes.cumsum() - sizes, sums[:, 0, 0] + 1e-6
    means, prior = sums[:, 0, 1:] / counts[:, None], _PRIOR_ROWS * d
    scatter = sums[:, 1:, 1:] - sums[:, 1:, :1] * means[:, None]
    pooled, totals = np.add.reduceat(scatter, starts), np.add.reduceat(counts, starts)[:, None, None]
    pooled *= (1 + prior / totals * np.eye(d)) / (totals + prior)
    covariances = (scatter + prior * pooled.repeat(sizes, axis=0)) / (counts + prior)[:, None, None]
    return Mixtures(sizes, counts, means, covariances + np.diag(floor))


def perturbed(mixtures: Mixtures, known_share: np.ndarray, rng: np.random.Generator) -> Mixtures:
    """Other parameters that the rows could as well have given.

    The single Gaussian's are drawn by Bartlett's factor of a Wishart matrix: variables come best known first,
    and each one's regression on those before it varies as much as its own number of known rows implies. The
    affine map that does this then moves every component, so that averaging the mixtures does not undo it.
    """
    d, order = len(known_share), np.argsort(-known_share, kind="stable")
    n = mixtures.counts[0] * known_share[order] + 2 * _PRIOR_ROWS * d
    factor = np.tril(rng.standard_normal((d, d)), -1) + np.diag(np.sqrt(rng.chisquare(n)))
    factor /= np.sqrt(n)[:, None]
    L = np.linalg.cholesky(mixtures.covariances[0][np.ix_(order, order)])[np.argsort(order)]
    stretch, centre = np.linalg.solve(L.T, (L @ factor).T).T, mixtures.means[0]
    means = centre + L @ (rng.standard_normal(d) / np.sqrt(n)) + (mixtures.means - centre) @ stretch.T
    return Mixtures(mixtures.sizes, mixtures.counts, means, stretch @ mixtures.covariances @ stretch.T)
