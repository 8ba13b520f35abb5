"""Variational Bayes for ratings, one sweep at a time.

    r_ui ~ N(f_u' g_i + b_u + c_i, noise_var / (w_u w_i))
    (f_u, b_u) ~ N(B' x_u, Sigma),    w_u ~ Gamma with mean 1,    and the same for items

x holds features of a user. Each user and each item has a Gaussian posterior with a full covariance. B, Sigma
and noise_var are learned by EM, which shrinks the factors that the data do not support to nothing.

Given the items, a user needs only sums over their ratings of the items' moments, which is one product of a
sparse and a dense matrix; its transpose gives the items' sums. So a sweep is one pass over blocks of users,
in O(ratings k^2 + (users + items) k^3), and no user's covariance outlives its block.
Source: Lim and Teh (2007), "Variational Bayesian approach to movie rating prediction".
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import linalg

from likely.completion.recommender._interactions import Block, Interactions
from likely.compute import invert_stack, parallel_iter, parallel_map, row_blocks

_CHUNK_CELLS = 1 << 18
_EARLY_SWEEPS, _TURNS = 4, (4, 8)
_NOISE_PRIOR = 25.0  # ratings' worth of belief that a user or item is as noisy as any other
_RIDGE = 3.0  # features of total variance 1 are expected to explain a third as much as they leave
_SPREAD_PRIOR = 10.0  # users' or items' worth of belief in the first Sigma
# Shares of the ratings' variance to start from: of all factors together, of each bias, and of the noise.
_FIRST_TASTE_VAR, _FIRST_BIAS_VAR, _FIRST_NOISE_VAR, _LEAST_NOISE_VAR = 0.16, 0.15, 0.6, 1e-3


class Beliefs(NamedTuple):
    """The posterior of every user, or of every item: k factors, then the bias."""

    means: np.ndarray  # (n, k + 1)
    variances: np.ndarray  # (n, k + 1)
    weights: np.ndarray  # (n,): w, above 1 where ratings are steadier than usual

    def take(self, rows: slice | np.ndarray) -> "Beliefs":
        return Beliefs(*(field[rows] for field in self))


class Prior(NamedTuple):
    coef: np.ndarray  # B, (features, k + 1)
    covariance: np.ndarray  # Sigma


class Moments(NamedTuple):
    """With a = (factors, 1, bias): w E[a a'] as an upper triangle, w E[a], and w.

    The same fields also hold their sums over ratings r, the second times r and the third times r^2.
    """

    second: np.ndarray
    first: np.ndarray
    weight: np.ndarray

    def take(self, rows: slice | np.ndarray) -> "Moments":
        return Moments(*(field[rows] for field in self))


class Update(NamedTuple):
    beliefs: Beliefs
    moments: Moments
    covariance_sum: np.ndarray  # over those that have ratings
    squared_error: float  # expected, and weighted by both w


@cache
def _places(size: int) -> np.ndarray:
    """Where each cell of a symmetric matrix is in its packed upper triangle."""
    places, (rows, columns) = np.empty((size, size), np.intp), np.triu_indices(size)
    places[rows, columns] = places[columns, rows] = np.arange(len(rows))
    return places


def _moments(means: np.ndarray, second: np.ndarray, weights: np.ndarray) -> Moments:
    """From E[z] (m, n) and E[z z'] (m, m, n) of z = (factors, bias)."""
    m, n = means.shape
    places, own = _places(m + 1), np.r_[np.arange(m - 1), m]
    packed, (rows, columns) = np.empty((places[-1, -1] + 1, n), np.float32), np.triu_indices(m)
    packed[places[own[rows], own[columns]]] = second[rows, columns]
    packed[places[m - 1, own]] = means
    packed[places[m - 1, m - 1]] = 1
    packed *= weights
    return Moments(np.ascontiguousarray(packed.T), np.ascontiguousarray(packed[places[m - 1]].T), weights)


def moments_of(beliefs: Beliefs) -> Moments:
    """As if each one's factors were uncorrelated."""

    def of_chunk(rows: slice) -> Moments:
        means, variances, weights = beliefs.take(rows)
        second = means.T[:, None] * means.T
        np.einsum("iin->in", second)[...] += variances.T
        return _moments(means.T, second, weights)

    return Moments(*_joined(parallel_map(of_chunk, _chunks(beliefs.means))))


def _chunks(means: np.ndarray) -> list[slice]:
    return row_blocks(len(means), _CHUNK_CELLS // means.shape[1] ** 2)


def _joined(parts: list) -> list[np.ndarray]:
    return [np.concatenate(field) for field in zip(*parts, strict=True)]


def sums_over(block: Block, moments: Moments, *, by_item: bool = False) -> Moments:
    """Each user's sums of their items' moments, or each item's of its users'."""
    values = np.asarray(block.values)
    matrices = block.ones, block.holding(values), block.holding(values**2)
    return Moments(*((A.T if by_item else A) @ field for A, field in zip(matrices, moments, strict=True)))


def update(
    sums: Moments,
    counts: np.ndarray,
    weights: np.ndarray,
    features: np.ndarray,
    prior: Prior,
    noise_var: float,
    *,
    as_points: bool = False,
) -> Update:
    """New posteriors for some users or items, given the other side's `sums`.

    With `as_points` they pass on no doubt and keep their weights, as in alternating least squares.
    """
    m = len(prior.covariance)
    places, precision = _places(m + 1), np.linalg.inv(prior.covariance)
    pulls = features @ (prior.coef @ precision).astype(np.float32)
    precision = precision.astype(np.float32)[:, :, None]

    def of_chunk(rows: slice) -> Update:
        second, first, n = np.ascontiguousarray(sums.second[rows].T), sums.first[rows].T, counts[rows]
        gram, target = second[places[:m, :m]], first[:m] - second[places[m, :m]]
        trust = weights[rows] / np.float32(noise_var)
        C, _ = invert_stack(gram * trust + precision)
        means = np.einsum("ijn,jn->in", C, target * trust + pulls[rows].T)
        variances, covariance_sum = np.einsum("iin->ni", C).copy(), C @ (n > 0).astype(np.float32)
        C *= not as_points
        C += means[:, None] * means
        error = sums.weight[rows] - 2 * first[m] + second[-1] - 2 * np.einsum("in,in->n", means, target)
        error = np.maximum(error + np.einsum("ijn,ijn->n", gram, C), 0)
        new = ((_NOISE_PRIOR + n) / (_NOISE_PRIOR + error / noise_var)).astype(np.float32)
        new = weights[rows] if as_points else new
        beliefs = Beliefs(means.T, variances, new)
        return Update(beliefs, _moments(means, C, new), covariance_sum.astype(float), float(error @ new))

    beliefs, moments, covariances, errors = zip(*parallel_map(of_chunk, _chunks(pulls)), strict=True)
    return Update(
        Beliefs(*_joined(list(beliefs))),
        Moments(*_joined(list(moments))),
        np.sum(covariances, axis=0),
        sum(errors),
    )


class Side:
    """The users or the items during a fit."""

    def __init__(self, features: np.ndarray, n_factors: int) -> None:
        self.features = features
        self._first = np.diag(
            np.r_[np.full(n_factors, np.sqrt(_FIRST_TASTE_VAR / n_factors)), _FIRST_BIAS_VAR]
        )
        self.prior = Prior(np.zeros((features.shape[1], n_factors + 1)), self._first)
        shape = len(features), n_factors + 1
        means, variances = np.zeros((2, *shape), np.float32)
        self.beliefs = Beliefs(means, variances, np.ones(len(features), np.float32))

    def learn_prior(self, is_rated: np.ndarray, covariance_sum: np.ndarray, *, spread_too: bool) -> None:
        """The M step: a ridge regression of the posterior means on the features."""
        rated, p = np.flatnonzero(is_rated), self.features.shape[1]
        gram = np.zeros((p + len(self._first),) * 2)
        for rows in row_blocks(len(rated), 20_000):
            both = np.hstack([self.features[rated[rows]], self.beliefs.means[rated[rows]]], dtype=float)
            gram += both.T @ both
        coef = linalg.cho_solve(linalg.cho_factor(gram[:p, :p] + _RIDGE * np.eye(p)), gram[:p, p:])
        scatter = gram[p:, p:] - gram[p:, :p] @ coef + covariance_sum + _SPREAD_PRIOR * self._first
        covariance = (scatter + scatter.T) / 2 / (len(rated) + _SPREAD_PRIOR)
        self.prior = Prior(coef, covariance if spread_too else self.prior.covariance)


class Fit:
    """Both sides and the noise, improved by each `sweep`. Ratings have mean 0 and variance 1."""

    def __init__(self, user_features: np.ndarray, item_features: np.ndarray, directions: np.ndarray) -> None:
        """`directions` (items, k), of variance 1, are the items' first factors."""
        self.users, self.items = (
            Side(features, directions.shape[1]) for features in (user_features, item_features)
        )
        self.items.beliefs.means[:, :-1] = directions * np.sqrt(self.items.prior.covariance[0, 0])
        self.noise_var, self.n_sweeps = _FIRST_NOISE_VAR, 0
        self._item_moments = moments_of(self.items.beliefs)

    def sweep(self, data: Interactions) -> None:
        users, items, user_counts = self.users, self.items, data.user_counts()
        # Until the factors have found their directions, doubt about them would switch them off.
        is_early = self.n_sweeps < _EARLY_SWEEPS

        def of_block(rows: slice) -> tuple[Block, Beliefs, np.ndarray, Moments]:
            block = data.block(rows)
            sums = sums_over(block, self._item_moments.take(block.items))
            own = user_counts[rows], users.beliefs.weights[rows], users.features[rows]
            new = update(sums, *own, users.prior, self.noise_var, as_points=is_early)
            return block, new.beliefs, new.covariance_sum, sums_over(block, new.moments, by_item=True)

        item_sums = Moments(*map(np.zeros_like, self._item_moments))
        covariance_sum, item_counts = np.zeros_like(users.prior.covariance), np.zeros(data.n_items, int)
        for block, beliefs, covariances, sums in parallel_iter(of_block, data.blocks()):
            for field, part in zip(users.beliefs, beliefs, strict=True):
                field[block.users] = part
            for field, part in zip(item_sums, sums, strict=True):
                field[block.items] += part
            item_counts[block.items] += np.bincount(block.ones.indices)
            covariance_sum += covariances
        own = item_counts, items.beliefs.weights, items.features
        new = update(item_sums, *own, items.prior, self.noise_var, as_points=is_early)
        items.beliefs, self._item_moments = new.beliefs, new.moments
        self.n_sweeps += 1
        users.learn_prior(user_counts > 0, covariance_sum, spread_too=not is_early)
        items.learn_prior(item_counts > 0, new.covariance_sum, spread_too=not is_early)
        if not is_early:
            self.noise_var = max(new.squared_error / len(data.items), _LEAST_NOISE_VAR)
        if self.n_sweeps in _TURNS:
            self._turn()

    def _turn(self) -> None:
        """Turn the factors to the items' principal axes, where a variance for each says nearly all."""
        factors = self.items.beliefs.means[:, :-1].astype(float)
        rotation = linalg.block_diag(np.linalg.eigh(factors.T @ factors)[1][:, ::-1], 1)
        for side in self.users, self.items:
            (means, variances, weights), (coef, covariance) = side.beliefs, side.prior
            single = rotation.astype(np.float32)
            side.beliefs = Beliefs(means @ single, variances @ single**2, weights)
            side.prior = Prior(coef @ rotation, rotation.T @ covariance @ rotation)
        self._item_moments = moments_of(self.items.beliefs)
