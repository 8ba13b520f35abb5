"""Weighs the clues by how well they predict the hidden parts of held-out baskets.

With c(S, j) the clues for item j given the part S, and weights that vary with 1 / sqrt|S|:

    P(one more item is j | S) = softmax_j(w . c(S, j))
    P(the rest holds j | S)   = sigmoid(g(v . (c(S, j), log P(one more item is j | S), 1)))

g is rising and piecewise linear, and calibrates the second probability.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from scipy import optimize, sparse, special

from likely.baskets._baskets import incidence
from likely.baskets._evidence import N_CLUES, Evidence
from likely.compute import Rows, checkpoint, map_reduce, parallel_map, row_blocks
from likely.selection import Curve

SMOOTHINGS = 0.3 * 10 ** (np.arange(8) / 2)
_N_FOLDS, _MOST_QUESTIONS, _FEWEST_QUESTIONS, _MOST_REPEATS = 10, 4000, 600, 4
_QUESTION_CELLS = 8_000_000
_N_CANDIDATES = 24  # items scored for each question, besides the hidden ones
_PENALTY = 2.0
_KNOTS = np.array([-6.0, -4, -2.5, -1, 0.5, 2, 4])
_MEAN_CONFIDENCE = 4  # its place among the clues


class Blend(NamedTuple):
    smoothing: float
    next_weights: np.ndarray  # (2, N_CLUES): the constant part, and the part that falls with |S|
    rest_weights: np.ndarray  # (2, N_CLUES + 2)
    shifts: np.ndarray  # g(z) - z at each knot


class _Questions(NamedTuple):
    evidence: Evidence  # from the other baskets
    given: sparse.csr_array
    hidden: sparse.csr_array


class _Candidates(NamedTuple):
    """A sample of (question, item), with each question's entries together."""

    clues: np.ndarray  # (N, N_CLUES)
    hidden: np.ndarray  # (N,) bool
    weight: np.ndarray  # (N,): the items that each stands for
    lengths: np.ndarray  # (Q,): entries
    sizes: np.ndarray  # (Q,): given items


def fit_blend(
    X: sparse.csr_array, evidence: Evidence, smoothing: float | None, rng: np.random.Generator
) -> tuple[Blend, Curve | None]:
    """X is 0/1, with its rows in random order, and `evidence` is of X. With no `smoothing`, it is chosen too."""
    # With no evidence to the contrary, both answers are the mean confidence of the rules of one item.
    start = np.zeros((2, N_CLUES + 2))
    start[0, [0, _MEAN_CONFIDENCE]] = 1
    next_start = start[:, :N_CLUES]
    blocks, curve = list(_questions(X, evidence, rng)), None
    if smoothing is None:
        curve = _choose_smoothing(blocks)
        smoothing = curve.chosen if curve else 1.0
    if not blocks:
        return Blend(smoothing, next_start.copy(), start, np.zeros(len(_KNOTS))), curve
    parts = parallel_map(
        lambda job: _candidates(*job, smoothing), zip(blocks, rng.spawn(len(blocks)), strict=True)
    )
    sample = _Candidates(*map(np.concatenate, zip(*parts, strict=True)))
    fading = np.repeat(sample.sizes**-0.5, sample.lengths)[:, None]
    design = np.hstack([sample.clues, sample.clues * fading])
    next_weights = _minimise(_next_loss(design, sample), next_start.ravel())
    log_next = _log_softmax(design @ next_weights, sample)
    inputs = np.column_stack([sample.clues, log_next, np.ones(len(log_next))])
    design = np.hstack([inputs, inputs * fading])
    rest_weights = _minimise(_rest_loss(design, sample), start.ravel())
    shifts = _calibration(design @ rest_weights, sample)
    return Blend(smoothing, next_weights.reshape(2, -1), rest_weights.reshape(2, -1), shifts), curve


def _calibration(z: np.ndarray, sample: _Candidates) -> np.ndarray:
    hats = np.column_stack([np.interp(z, _KNOTS, unit) for unit in np.eye(len(_KNOTS))])
    shifts = _minimise(_rest_loss(hats, sample, z), np.zeros(len(_KNOTS)))
    # A slope of at least a tenth keeps the items in their order.
    return np.maximum.accumulate(shifts + 0.9 * _KNOTS) - 0.9 * _KNOTS


def apply_blend(evidence: Evidence, blend: Blend, given: sparse.csr_array) -> tuple[np.ndarray, np.ndarray]:
    """For each row and item: the probability that it is one more item, and that the whole basket holds it."""
    sizes, held = np.diff(given.indptr), given.toarray()
    next_item = np.tile(evidence.popularity / evidence.popularity.sum(dtype=float), (len(sizes), 1))
    rest = np.tile(evidence.popularity.astype(float), (len(sizes), 1))
    rows = np.flatnonzero((sizes > 0) & (sizes < given.shape[1]))
    if len(rows):
        clues = evidence.clues(given[rows], blend.smoothing)
        basis = np.column_stack([np.ones(len(rows)), sizes[rows] ** -0.5])
        w, v = basis @ blend.next_weights, basis @ blend.rest_weights
        scores = np.where(held[rows], -1e4, np.einsum("qc,cqm->qm", w, clues))
        log_next = special.log_softmax(scores, axis=1)
        next_item[rows] = np.exp(log_next)
        z = np.einsum("qc,cqm->qm", v[:, :-2], clues) + v[:, -2:-1] * log_next + v[:, -1:]
        rest[rows] = special.expit(z + np.interp(z, _KNOTS, blend.shifts))
    return next_item, np.where(held, 1.0, rest)


def _questions(X: sparse.csr_array, whole: Evidence, rng: np.random.Generator) -> Iterator[_Questions]:
    """Held-out baskets, each cut at a random place of a random order, in blocks of a size to score at once."""
    n, m = X.shape
    wanted = int(np.clip(_QUESTION_CELLS // m, _FEWEST_QUESTIONS, _MOST_QUESTIONS))
    n_repeats = int(np.clip(wanted // n, 1, _MOST_REPEATS))
    for fold in row_blocks(min(n, wanted), -(-n // _N_FOLDS)) if n > 1 else []:
        evidence = whole.without(X, fold)
        # An item that only this fold has would look, to the fit, like a sure sign of itself.
        held_out = X[np.tile(np.arange(fold.start, fold.stop), n_repeats)].tocoo()
        known = evidence.counts[held_out.col] > 0
        rows, columns = held_out.row[known], held_out.col[known]
        columns = columns[np.lexsort([rng.random(len(rows)), rows])]
        sizes = np.bincount(rows, minlength=held_out.shape[0])
        shown = (
            np.arange(len(rows)) - np.searchsorted(rows, rows)
            <= (rng.random(len(sizes)) * sizes).astype(int)[rows]
        )
        given, hidden = (incidence(rows[part], columns[part], held_out.shape) for part in (shown, ~shown))
        asked = np.flatnonzero((sizes > 0) & (np.diff(given.indptr) < np.count_nonzero(evidence.counts)))
        for block in row_blocks(len(asked), evidence.block_rows) if len(asked) else []:
            yield _Questions(evidence, given[asked[block]], hidden[asked[block]])


def _open_items(block: _Questions) -> np.ndarray:
    return ~block.given.toarray() & (block.evidence.counts > 0)


def _choose_smoothing(blocks: list[_Questions]) -> Curve | None:
    """By the log probability of a hidden item under the mean confidence alone."""

    def log_probabilities(block: _Questions) -> np.ndarray:
        is_open, (rows, columns) = _open_items(block), block.hidden.nonzero()
        pairs, picked = block.evidence.pairs_of(block.given), np.empty((len(SMOOTHINGS), len(rows)))
        for k, smoothing in enumerate(SMOOTHINGS):
            confidence = pairs.mean @ pairs.lifts(smoothing) * block.evidence.popularity
            picked[k] = confidence[rows, columns] / (confidence * is_open).sum(axis=1)[rows]
        return np.vstack([np.log(picked), 1 / np.diff(block.hidden.indptr)[rows]])

    parts = parallel_map(log_probabilities, [block for block in blocks if block.hidden.nnz])
    if not parts:
        return None
    joined = np.hstack(parts)
    scores = np.average(joined[:-1], axis=1, weights=joined[-1])
    return Curve("smoothing", SMOOTHINGS.copy(), scores, "log_likelihood", float(SMOOTHINGS[scores.argmax()]))


def _candidates(block: _Questions, rng: np.random.Generator, smoothing: float) -> _Candidates:
    """Every hidden item, and a sample of the others that favours likely ones, weighted to stand for them all."""
    clues = block.evidence.clues(block.given, smoothing)
    hidden, is_open = block.hidden.toarray(), _open_items(block)
    likely = np.exp(clues[0] + clues[1:].max(axis=0)) * is_open
    evenly = 0.2 * is_open / is_open.sum(axis=1, keepdims=True)
    share = 0.8 * likely / likely.sum(axis=1, keepdims=True) + evenly
    chance = np.where(hidden, 1, np.minimum(1, _N_CANDIDATES * share))
    chance[np.arange(len(chance)), share.argmax(axis=1)] = 1
    taken = rng.random(chance.shape) < chance
    return _Candidates(
        clues[:, taken].T, hidden[taken], 1 / chance[taken], taken.sum(axis=1), np.diff(block.given.indptr)
    )


_Loss = Callable[[np.ndarray], tuple[float, np.ndarray, np.ndarray]]  # its value, gradient and Hessian


def _log_softmax(scores: np.ndarray, sample: _Candidates) -> np.ndarray:
    starts = np.cumsum(sample.lengths) - sample.lengths
    scores = scores - np.repeat(np.maximum.reduceat(scores, starts), sample.lengths)
    return scores - np.repeat(np.log(np.add.reduceat(sample.weight * np.exp(scores), starts)), sample.lengths)


def _next_loss(design: np.ndarray, sample: _Candidates) -> _Loss:
    """Each question with a hidden part counts once, shared among its hidden items."""
    edges = np.r_[0, np.cumsum(sample.lengths)]
    n_hidden = np.repeat(_n_hidden(sample), sample.lengths)
    target = sample.hidden / np.maximum(n_hidden, 1)

    def loss(w: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        log_p = _log_softmax(design @ w, sample)
        mass = sample.weight * np.exp(log_p) * (n_hidden > 0)
        means = sparse.csr_array((mass, np.arange(len(mass)), edges)) @ design
        return -target @ log_p, (mass - target) @ design, _gram(design, mass) - means.T @ means

    return loss


def _rest_loss(design: np.ndarray, sample: _Candidates, offset: np.ndarray | float = 0) -> _Loss:
    """A basket of k items passes through k parts as it is filled, so its question counts k times."""
    whole = sample.sizes + _n_hidden(sample)
    weight = sample.weight * np.repeat(whole / whole.mean(), sample.lengths)

    def loss(v: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        z = design @ v + offset
        small = np.exp(-np.abs(z))
        p = np.where(z > 0, 1, small) / (1 + small)
        value = weight @ (np.log1p(small) + np.maximum(z, 0) - sample.hidden * z)
        return value, (weight * (p - sample.hidden)) @ design, _gram(design, weight * p * (1 - p))

    return loss


def _n_hidden(sample: _Candidates) -> np.ndarray:
    return np.add.reduceat(sample.hidden.astype(int), np.cumsum(sample.lengths) - sample.lengths)


def _gram(design: np.ndarray, weight: np.ndarray) -> np.ndarray:
    def of_chunk(chunk: tuple[np.ndarray, ...]) -> np.ndarray:
        rooted = chunk[0] * chunk[1][:, None]
        return rooted.T @ rooted

    return map_reduce(of_chunk, Rows(design, np.sqrt(weight), size=8192))


def _minimise(loss: _Loss, start: np.ndarray) -> np.ndarray:
    """Newton's method on the loss plus a Gaussian prior round `start`, which makes it strictly convex."""
    hessians = {}

    def penalised(w: np.ndarray) -> tuple[float, np.ndarray]:
        checkpoint()
        value, gradient, hessian = loss(w)
        hessians[w.tobytes()] = hessian + _PENALTY * np.eye(len(w))
        return value + _PENALTY / 2 * np.sum((w - start) ** 2), gradient + _PENALTY * (w - start)

    def hessian(w: np.ndarray) -> np.ndarray:
        if w.tobytes() not in hessians:
            penalised(w)
        return hessians[w.tobytes()]

    return optimize.minimize(penalised, start, jac=True, hess=hessian, method="trust-exact", tol=0.05).x
