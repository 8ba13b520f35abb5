"""The model of clicks or purchases: the chance that each unseen item is the next one that a user picks.

A user's row is projected on the main directions of all rows, each kept by a share that falls with its
eigenvalue, as in the posterior mean of probabilistic PCA. The positive part, as a share q of the user's
total, gives logits against each item's share p of all clicks:

    log p + theta_0 log(q / p + floor) + theta_1 log p n / (n + 1),    for a user with n clicks

The number of directions and theta are chosen on held-out clicks. No user has parameters of their own.
"""

from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse, special

from likely.completion.recommender._interactions import HeldOut, Interactions
from likely.completion.recommender._spectrum import Spectrum, damping, find_spectrum
from likely.compute import map_rows, parallel_map, progress, row_blocks
from likely.distributions import Categorical
from likely.selection import Curve

_FLOOR = 0.05
_MOST_RANK, _MOST_ITEM_CELLS = 256, 50_000_000
_MOST_SCORES = 10_000_000  # (user, item) pairs that are scored to choose on
_MOST_CALIBRATING = 500_000
SCORES_PER_BLOCK = 1 << 20
_RIDGE = 10.0


class ClickModel(NamedTuple):
    projection: np.ndarray  # (items, r): what a click adds to a user's taste
    appeal: np.ndarray  # (items, r): an item's score is its product with the taste
    popularity: np.ndarray  # (items,): p
    user_columns: np.ndarray  # (users, features), with 1 first
    column_coef: np.ndarray  # (features, r): the taste that they suggest, which counts as one click
    theta: np.ndarray

    @property
    def n_factors(self) -> int:
        return self.appeal.shape[1]

    def terms(self, users: np.ndarray, rows: sparse.csr_array) -> tuple[np.ndarray, np.ndarray]:
        """The terms that theta multiplies, each (users, items)."""
        shares = np.maximum(
            (rows @ self.projection + self.user_columns[users] @ self.column_coef) @ self.appeal.T, 0
        )
        shares /= shares.sum(axis=1, keepdims=True) + 1e-30
        counts = np.diff(rows.indptr).astype(np.float32)[:, None]
        shares /= self.popularity
        shares += _FLOOR
        return np.log(shares, out=shares), counts / (counts + 1) * np.log(self.popularity)

    def logits(self, users: np.ndarray, seen: Interactions) -> np.ndarray:
        rows, theta = seen.rows(users), self.theta.astype(np.float32)
        logits, fame = self.terms(users, rows)
        logits *= theta[0]
        logits += theta[1] * fame + np.log(self.popularity)
        logits[rows.nonzero()] = -np.inf
        return logits

    def preferences(self, users: np.ndarray, seen: Interactions) -> np.ndarray:
        """(users, items): the log chance of being the next pick."""
        logits = self.logits(users, seen)
        logits -= logits.max(axis=1, keepdims=True)
        # The last item stands for any unknown one, which takes no share from the known.
        return np.minimum(logits - np.log(np.exp(logits[:, :-1]).sum(axis=1, keepdims=True) + 1e-30), 0)

    def distribution(self, users: np.ndarray, items: np.ndarray, seen: Interactions) -> Categorical:
        distinct, places = np.unique(users, return_inverse=True)
        order, chance = np.argsort(places, kind="stable"), np.empty(len(users))
        ends = np.r_[0, np.bincount(places).cumsum()]

        def of_block(block: slice) -> np.ndarray:
            pairs = order[ends[block.start] : ends[block.stop]]
            return self.preferences(distinct[block], seen)[places[pairs] - block.start, items[pairs]]

        chance[order] = np.exp(
            map_rows(of_block, row_blocks(len(distinct), SCORES_PER_BLOCK // seen.n_items))
        )
        return Categorical(np.column_stack([1 - chance, chance]), [False, True], ordered=True)

    def item_points(self) -> np.ndarray:
        """Vectors whose products are cosines, shrunk for an item that has a click or two."""
        clicks = self.popularity / self.popularity[-1]
        sizes = np.sum(self.appeal**2, axis=1) * (1 + 4 / clicks) + 1e-30
        return self.appeal / np.sqrt(sizes)[:, None]

    def for_users(self, data: Interactions, columns: np.ndarray) -> "ClickModel":
        return self._replace(user_columns=_with_intercept(columns))


def _with_intercept(columns: np.ndarray) -> np.ndarray:
    return np.column_stack([np.ones(len(columns), np.float32), columns])


def _per_click(features: np.ndarray, totals: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """The ridge regression of totals / counts on the features, the first of which is 1."""
    weights = (counts / (counts + 5))[:, None] * features
    penalty = np.diag(np.r_[1e-9, np.full(features.shape[1] - 1, _RIDGE)])
    coef = linalg.solve(weights.T @ features + penalty, weights.T @ (totals / counts.clip(1)[:, None]))
    return coef.astype(np.float32)


def _unfiltered(data: Interactions, spectrum: Spectrum, columns: tuple[np.ndarray, np.ndarray]) -> ClickModel:
    counts, (user_columns, item_columns) = data.item_counts(), map(_with_intercept, columns)
    projection, appeal = (spectrum.vectors * damping(counts)[:, None] ** power for power in (1, -1))
    appeal += item_columns @ _per_click(item_columns, appeal, counts)
    sample = np.arange(0, len(user_columns), len(user_columns) // 20_000 + 1)
    coef = _per_click(user_columns[sample], data.rows(sample) @ projection, data.user_counts()[sample])
    popularity = ((counts + 0.5) / (counts + 0.5).sum()).astype(np.float32)
    return ClickModel(projection, appeal, popularity, user_columns, coef, np.array([1.0, 0.0]))


def _filtered(model: ClickModel, values: np.ndarray, rank: int) -> ClickModel:
    """With the first `rank` directions, each less the share of it that noise as large as the next would make."""
    kept = (1 - np.append(values, 0)[min(rank, len(values))] / values[:rank]).astype(np.float32)
    return model._replace(
        projection=np.ascontiguousarray(model.projection[:, :rank]),
        appeal=model.appeal[:, :rank] * kept,
        column_coef=model.column_coef[:, :rank].copy(),
    )


def fit_clicks(
    data: Interactions, columns: tuple[np.ndarray, np.ndarray], rank: int | None, rng: np.random.Generator
) -> tuple[ClickModel, Curve | None, dict[str, float]]:
    """The model, the held-out NDCG of each number of directions, and its held-out scores."""
    held = data.held_out(rng)
    smaller_side = min(len(data.starts) - 2, data.n_items - 1)
    most = max(min(smaller_side // 7, _MOST_RANK, _MOST_ITEM_CELLS // data.n_items), min(smaller_side, 16))
    progress("Finding the main tastes", 0)
    train = data.without(held.positions)
    spectrum = find_spectrum(train, rank or most, rng)
    if not len(held.users):
        rank = rank or max(2, smaller_side // 2)
        return _filtered(_unfiltered(data, spectrum, columns), spectrum.values, rank), None, {}
    held = _of_some_users(held, _MOST_SCORES // data.n_items, rng)
    whole = _unfiltered(train, spectrum, columns)
    progress("Choosing how many to keep", 0.5)
    curve = None if rank else _rank_curve(whole, spectrum.values[: most + 1], train, held)
    best = curve.chosen if curve else rank or most
    trial = _filtered(whole, spectrum.values, best)
    theta = _calibration(trial, train, _of_some_users(held, _MOST_CALIBRATING // data.n_items, rng))
    scores = {
        name: float(np.mean(_places(trial._replace(theta=powers), train, held) < 10))
        for name, powers in [("recall_at_10", theta), ("baseline_recall_at_10", np.zeros(2))]
    }
    progress("Refitting on every click", 0.8)
    spectrum = find_spectrum(data, best, rng, start=spectrum)
    model = _filtered(_unfiltered(data, spectrum, columns), spectrum.values, best)._replace(theta=theta)
    return model, curve, scores


def _rank_curve(whole: ClickModel, values: np.ndarray, train: Interactions, held: HeldOut) -> Curve:
    """Halves the number of directions until that has twice been no better."""
    gains: dict[int, float] = {}
    best = rank = 1 << max(len(values) - 1, 1).bit_length() - 1
    while rank >= max(1, best // 4):
        gains[rank] = float(np.mean(1 / np.log2(2 + _places(_filtered(whole, values, rank), train, held))))
        best, rank = max(gains, key=gains.__getitem__), rank // 2
    return Curve("n_factors", np.array([*gains][::-1]), np.array([*gains.values()][::-1]), "ndcg", best)


def _of_some_users(held: HeldOut, most: int, rng: np.random.Generator) -> HeldOut:
    kept = np.isin(held.users, rng.permutation(np.unique(held.users))[: max(most, 50)])
    return HeldOut(*(field[kept] for field in held))


def _places(model: ClickModel, train: Interactions, held: HeldOut) -> np.ndarray:
    """How many unseen items come before each held-out one in its user's list; ties count by half."""

    def of_block(block: slice) -> np.ndarray:
        users, rows = np.unique(held.users[block], return_inverse=True)
        scores = model.logits(users, train)[rows]
        own = scores[np.arange(len(rows)), held.items[block], None]
        # Packed bits are far faster to count than booleans.
        ahead = np.hstack([np.packbits(scores > own, axis=1), np.packbits(scores >= own, axis=1)])
        return (np.bitwise_count(ahead).sum(axis=1, dtype=np.int32) - 1) / 2

    return np.concatenate(
        parallel_map(of_block, row_blocks(len(held.users), SCORES_PER_BLOCK // train.n_items))
    )


def _calibration(model: ClickModel, train: Interactions, held: HeldOut) -> np.ndarray:
    """theta by Newton's method on the held-out clicks' log likelihood, with a weak prior at (1, 0)."""
    users, rows, picks = np.unique(held.users, return_inverse=True, return_counts=True)
    seen = train.rows(users)
    terms, base = np.array(model.terms(users, seen)), np.tile(np.log(model.popularity), (len(users), 1))
    base[seen.nonzero()] = -np.inf
    theta, observed, precision = model.theta.copy(), terms[:, rows, held.items].sum(axis=1), 4.0
    for _ in range(20):
        chance = special.softmax(base + np.tensordot(theta.astype(np.float32), terms, 1), axis=1)
        weighted = terms * (chance * picks.astype(np.float32)[:, None])
        expected = weighted.sum(axis=2, dtype=float)
        curvature = weighted.reshape(2, -1) @ terms.reshape(2, -1).T - expected / picks @ expected.T
        slope = observed - expected.sum(axis=1) - precision * (theta - model.theta)
        step = np.linalg.solve(curvature + precision * np.eye(2), slope)
        theta += step / max(1, 2 * np.abs(step).max())
        if np.abs(step).max() < 1e-2:
            break
    return theta
