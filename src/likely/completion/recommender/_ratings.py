"""The model of ratings: fitting it, and its calibrated predictions."""

from typing import NamedTuple

import numpy as np

from likely.completion._steps import Steps
from likely.completion.recommender._interactions import HeldOut, Interactions
from likely.completion.recommender._spectrum import damping, find_spectrum
from likely.completion.recommender._variational import Beliefs, Fit, Prior, moments_of, sums_over, update
from likely.compute import Rows, map_rows, progress, require_memory
from likely.distributions import Distribution, Quantiles, ResidualShape, StudentT
from likely.errors import InputError
from likely.selection import Curve

_HABITS = 32  # directions of who rated what
_FEWEST_SWEEPS, _MOST_SWEEPS, _LAST_SWEEPS = 12, 40, 2
_LEAST_GAIN = 5e-4  # of the held-out RMSE, over three sweeps
_ENOUGH_TO_STOP_BY = 2000  # held-out ratings
_MOST_ITEM_MOMENTS = 50_000_000
_MOST_STEPS = 21


class Scale(NamedTuple):
    """The model works on (rating - centre) / unit."""

    centre: float
    unit: float
    levels: np.ndarray  # every rating, where only a few recur; else empty

    @classmethod
    def of(cls, ratings: np.ndarray) -> "Scale":
        chunks, levels = [chunk for (chunk,) in Rows(ratings)], np.zeros(0)
        for chunk in chunks:
            levels = np.union1d(levels, chunk)[: _MOST_STEPS + 1]
        centre = float(ratings.mean(dtype=float))
        unit = float(
            np.sqrt(sum(np.sum((chunk.astype(float) - centre) ** 2) for chunk in chunks) / len(ratings))
        )
        is_stepped = len(levels) <= _MOST_STEPS and (
            len(levels) <= len(ratings) / 4 or not np.any(levels * 2 % 1)
        )
        return cls(centre, unit, levels[: len(levels) * is_stepped])

    def __call__(self, ratings: np.ndarray) -> np.ndarray:
        return map_rows(
            lambda part: ((part[0].astype(float) - self.centre) / self.unit).astype(np.float32), Rows(ratings)
        )

    def check(self, ratings: np.ndarray) -> None:
        """Refuse ratings that are plainly on another scale."""
        if len(self.levels) and (odd := (ratings < self.levels[0]) | (ratings > self.levels[-1])).any():
            raise InputError(
                f"The model knows ratings from {self.levels[0]:g} to {self.levels[-1]:g}, but row "
                f"{odd.argmax() + 1} has {ratings[odd.argmax()]:g}. Put them on the same scale."
            )


class Habits(NamedTuple):
    """Features of one side from which entries it has and how many, before any rating is looked at."""

    centre: np.ndarray
    scale: np.ndarray
    count_range: tuple[int, int]

    @classmethod
    def fit(cls, directions: np.ndarray, counts: np.ndarray) -> "Habits":
        raw = np.column_stack([np.log1p(counts), directions])[counts > 0]
        variance = raw.var(axis=0) + 1e-6
        # The directions share a variance of 1, each in proportion to its own.
        scale = np.sqrt(np.r_[variance[0], np.full(len(variance) - 1, variance[1:].sum())])
        return cls(raw.mean(axis=0), scale, (int(counts[counts > 0].min()), int(counts.max())))

    def features(self, directions: np.ndarray, counts: np.ndarray, columns: np.ndarray) -> np.ndarray:
        habits = (
            np.column_stack([np.log1p(counts.clip(*self.count_range)), directions]) - self.centre
        ) / self.scale
        habits[counts == 0] = 0
        intercept = np.full(len(counts), 10.0)  # large, so that the ridge leaves it free
        return np.column_stack([intercept, habits, columns / 3]).astype(np.float32)


def _user_directions(data: Interactions, projection: np.ndarray) -> np.ndarray:
    def of_block(users: slice) -> np.ndarray:
        block = data.block(users)
        return block.ones @ projection[block.items]

    return map_rows(of_block, data.blocks()) * damping(data.user_counts())[:, None]


def _latent(users: Beliefs, items: Beliefs, noise_var: float) -> tuple[np.ndarray, np.ndarray]:
    """The mean and standard deviation of each user's rating of the item in the same row."""
    (f, f_var, w_user), (g, g_var, w_item) = (
        [field.astype(float) for field in side] for side in (users, items)
    )
    mean = np.sum((f * g)[:, :-1], axis=1) + f[:, -1] + g[:, -1]
    doubt = np.sum((f_var * (g**2 + g_var) + g_var * f**2)[:, :-1], axis=1) + f_var[:, -1] + g_var[:, -1]
    return mean, np.sqrt(doubt + noise_var / (w_user * w_item))


class RatingModel(NamedTuple):
    scale: Scale
    noise_var: float
    users: Beliefs
    items: Beliefs
    shape: Steps | ResidualShape | None  # None with too few ratings to hold any out
    projection: np.ndarray  # (items, directions): what each item adds to a user's habits
    habits: Habits
    prior: Prior  # of a user
    taste_covariance: np.ndarray  # of the factors, over all users

    @property
    def n_factors(self) -> int:
        return self.users.means.shape[1] - 1

    def distribution(self, users: np.ndarray, items: np.ndarray, seen: Interactions) -> Distribution:
        def latent(pairs: tuple[np.ndarray, ...]) -> tuple[np.ndarray, np.ndarray]:
            return _latent(self.users.take(pairs[0]), self.items.take(pairs[1]), self.noise_var)

        (mean, sd), (centre, unit, _) = map_rows(latent, Rows(users, items, size=10_000)), self.scale
        if isinstance(self.shape, Steps):
            return self.shape(mean, sd)
        if self.shape is None:
            return StudentT(4, centre + unit * mean, unit * sd)
        return Quantiles(self.shape.levels, centre + unit * self.shape(mean, sd).values)

    def preferences(self, users: np.ndarray, seen: Interactions) -> np.ndarray:
        """(users, items): larger for an item that the user would like more."""
        return self.users.means[users, :-1] @ self.items.means[:, :-1].T + self.items.means[:, -1]

    def item_points(self) -> np.ndarray:
        """Vectors whose products are the correlations, over users, of how much two items are liked.

        Doubt about an item's factors counts in its variance, so a seldom rated item is close to no other.
        """
        spread = self.taste_covariance
        points = self.items.means[:, :-1] @ np.linalg.cholesky(spread)
        variance = np.sum(points**2, axis=1) + self.items.variances[:, :-1] @ np.diagonal(spread)
        return (points / np.sqrt(variance)[:, None]).astype(np.float32)

    def for_users(self, data: Interactions, columns: np.ndarray) -> "RatingModel":
        """With the same items, and other users whose ratings are `data`."""
        counts = data.user_counts()
        features = self.habits.features(_user_directions(data, self.projection), counts, columns)

        def of_block(users: slice) -> tuple[np.ndarray, ...]:
            block, weights = data.block(users), np.ones(len(counts[users]), np.float32)
            sums = sums_over(block, moments_of(self.items.take(block.items)))
            for _ in range(3):
                beliefs = update(
                    sums, counts[users], weights, features[users], self.prior, self.noise_var
                ).beliefs
                weights = beliefs.weights
            return tuple(beliefs)

        users = Beliefs(*map_rows(of_block, data.blocks()))
        users.variances[counts == 0] = self.users.variances[-1]
        users.weights[counts == 0] = self.users.weights[-1]
        return self._replace(users=users)


def default_factors(data: Interactions) -> int:
    """More than the data are likely to support, since the rest shrink away: 16 for 100,000 ratings."""
    most = min(len(data.starts), data.n_items, np.sqrt(2 * _MOST_ITEM_MOMENTS / data.n_items) - 2)
    return int(max(2, min(round(4 * np.log10(len(data.items)) - 4), most)))


def fit_ratings(
    data: Interactions, scale: Scale, columns: tuple[np.ndarray, np.ndarray], k: int, rng: np.random.Generator
) -> tuple[RatingModel, Curve | None, dict[str, float]]:
    """The model, its held-out RMSE after each sweep, and its held-out scores. `columns` are users', then items'."""
    n_bytes = 8 * (k + 3) ** 2 * data.n_items + 8 * (k + 3 * _HABITS) * len(data.starts) + 8 * len(data.items)
    require_memory(n_bytes, f"A model of {k} factors", "Use fewer factors, or fewer items.")
    held = data.held_out(rng)
    train, truth = data.without(held.positions), np.asarray(data.values)[held.positions].astype(float)
    values, vectors = (field[..., : 1 + _HABITS] for field in find_spectrum(train, 1 + _HABITS, rng))
    counts = train.user_counts(), train.item_counts()
    # The first direction only repeats the counts.
    projection = np.ascontiguousarray(vectors[:, 1:] * damping(counts[1])[:, None])
    directions = _user_directions(train, projection), vectors[:, 1:] * np.sqrt(values[1:])
    habits = list(map(Habits.fit, directions, counts))
    user_features, item_features = map(Habits.features, habits, directions, counts, columns)
    fit = Fit(user_features, item_features, _first_factors(vectors[:, 1:], k, rng))
    errors = _sweep_until_steady(fit, train, held, truth)
    mean, sd = _held_out(fit, counts, held)
    del train
    for _ in range(_LAST_SWEEPS * bool(len(truth))):
        fit.sweep(data)
    users, items = _widened(fit, (data.user_counts(), data.item_counts()))
    shape, guess = _calibrated(scale, truth, mean, sd)
    tastes = np.cov(users.means, rowvar=False, ddof=0) + np.diag(users.variances.mean(axis=0))
    model = RatingModel(
        scale, fit.noise_var, users, items, shape, projection, habits[0], fit.users.prior, tastes[:-1, :-1]
    )
    if not len(truth):
        return model, None, {}
    curve = Curve(
        "n_sweeps", np.arange(1, len(errors) + 1), scale.unit * np.array(errors), "rmse", len(errors)
    )
    rmse, baseline = (scale.unit * float(np.sqrt(np.mean((truth - said) ** 2))) for said in (guess, 0))
    return model, curve, {"rmse": rmse, "baseline_rmse": baseline}


def _first_factors(vectors: np.ndarray, k: int, rng: np.random.Generator) -> np.ndarray:
    """Who rates what often says something of who likes what; the noise is for where it does not."""
    start, used = rng.standard_normal((len(vectors), k)) / 2, vectors[:, :k]
    start[:, : used.shape[1]] += used / (used.std(axis=0) + 1e-12)
    return start / start.std()


def _sweep_until_steady(fit: Fit, train: Interactions, held: HeldOut, truth: np.ndarray) -> list[float]:
    errors: list[float] = []
    for sweep in range(_MOST_SWEEPS):
        progress("Learning tastes", sweep / _MOST_SWEEPS)
        fit.sweep(train)
        mean, _ = _latent(
            fit.users.beliefs.take(held.users), fit.items.beliefs.take(held.items), fit.noise_var
        )
        errors.append(float(np.linalg.norm(truth - mean) / np.sqrt(max(len(truth), 1))))
        may_stop = len(errors) >= _FEWEST_SWEEPS and len(truth) >= _ENOUGH_TO_STOP_BY
        if may_stop and errors[-1] > errors[-4] * (1 - _LEAST_GAIN):
            break
    return errors


def _widened(fit: Fit, counts: tuple[np.ndarray, np.ndarray]) -> tuple[Beliefs, Beliefs]:
    """Of one without ratings the habits are unknown too, so it may differ as much as the others do."""
    sides = []
    for (means, variances, weights), n in zip((fit.users.beliefs, fit.items.beliefs), counts, strict=True):
        spread = means[n > 0].var(axis=0) + variances[n > 0].mean(axis=0)
        variances = np.where(n[:, None] > 0, variances, np.maximum(variances, spread))
        sides.append(Beliefs(means, variances, np.where(n > 0, weights, min(1, 1 / np.mean(1 / weights)))))
    return sides[0], sides[1]


def _held_out(
    fit: Fit, counts: tuple[np.ndarray, np.ndarray], held: HeldOut
) -> tuple[np.ndarray, np.ndarray]:
    users, items = _widened(fit, counts)
    return _latent(users.take(held.users), items.take(held.items), fit.noise_var)


def _calibrated(
    scale: Scale, truth: np.ndarray, mean: np.ndarray, sd: np.ndarray
) -> tuple[Steps | ResidualShape | None, np.ndarray]:
    """The shape of the predictions, and their means for the held-out ratings."""
    if len(scale.levels):
        positions = scale(scale.levels).astype(float)
        steps = Steps.fit(scale.levels, positions, scale.levels[np.searchsorted(positions, truth)], mean, sd)
        return steps, steps(mean, sd).proba @ positions
    return ResidualShape.fit(truth, mean, sd) if len(truth) else None, mean
