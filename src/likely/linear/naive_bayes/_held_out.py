"""Leave-one-out scores, and the smoothing and calibration that are chosen from them."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, reduce
from itertools import accumulate
from operator import mul
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from likely.compute import Rows, checkpoint, map_rows, threads, weighted_quantile
from likely.distributions import ClassCalibration
from likely.linear.naive_bayes._core import Statistics, features_of
from likely.linear.naive_bayes._kinds import Columns
from likely.selection import Curve

_FEWEST_ROWS, _MOST_ROWS, _MOST_CELLS = 200, 20_000, 1 << 21
_FEWEST_A_CLASS = 5
_FEW_DISTINCT = 30


class HeldOut(NamedTuple):
    """Distinct training rows, or a sample of them, to score by fits that leave each out in turn."""

    features: list[Any]
    codes: np.ndarray
    weight: np.ndarray  # how much of the training data each stands for
    share: np.ndarray  # how much of each is left out


def hold_out(groups: list[Columns], X: Any, codes: np.ndarray, weight: np.ndarray, n_classes: int) -> HeldOut:
    """Merge the copies of each row, so that weights and copies are the same, and sample if there are many."""
    keys = _positions(X)
    order = np.argsort(keys)
    order = order[np.argsort(codes[order].astype(np.min_scalar_type(n_classes)), kind="stable")]
    starts = np.flatnonzero(np.r_[True, (np.diff(keys[order]) != 0) | (np.diff(codes[order]) != 0)])
    rows, merged = order[starts], np.add.reduceat(weight[order], starts)
    most = int(np.clip(_MOST_CELLS // (X.size // len(codes) + 4 * n_classes), _FEWEST_ROWS, _MOST_ROWS))
    picked, stands_for = _sample(codes[rows], merged, max(_FEWEST_A_CLASS, most // n_classes), most)
    rows, merged = rows[picked], merged[picked]
    sample, codes = X[rows], codes[rows]
    # A copy left in would vouch for its row. But where inputs recur by chance, new rows will meet them
    # again, and leaving out a common input altogether would make the model look worse than it is.
    limit: Any = 1.0
    if merged.max() > 1 and not _takes_few_values(sample):
        limit = np.maximum(
            max(1.0, float(weighted_quantile(merged, 0.9))), np.bincount(codes, stands_for)[codes] // 100
        )
    return HeldOut(features_of(groups, sample), codes, stands_for, np.minimum(merged, limit))


def _positions(X: Any) -> np.ndarray:
    """Each row's place along one random direction. Unlike a hash, it also spreads a sample over the inputs."""
    direction = np.random.default_rng(0).uniform(1, 2, X.shape[1])

    def of(chunk: tuple[Any, ...]) -> np.ndarray:
        keys = project(chunk[0])
        if np.isnan(keys).any():
            filled = chunk[0].copy()
            np.nan_to_num(filled.data if sparse.issparse(filled) else filled, copy=False, nan=-np.pi)
            return project(filled)
        return keys

    def project(rows: Any) -> np.ndarray:
        # BLAS may round equal rows differently, by where they lie in the array.
        return (
            rows @ direction if sparse.issparse(rows) else np.multiply(rows, direction, order="C").sum(axis=1)
        )

    return map_rows(of, Rows(X))


def _sample(codes: np.ndarray, weight: np.ndarray, each: int, most: int) -> tuple[np.ndarray, np.ndarray]:
    """All rows if there are at most `most`; else up to `each` of a class, evenly by weight. `codes` is sorted."""
    if len(codes) <= most:
        return np.arange(len(codes)), weight
    picked, stands_for = [], []
    for rows in np.split(np.arange(len(codes)), np.flatnonzero(np.diff(codes)) + 1):
        mass = weight[rows]
        if len(rows) > each:
            step = mass.sum() / each
            mass = step * np.diff(np.floor(np.cumsum(mass) / step + 0.5), prepend=0)
        picked.append(rows[mass > 0])
        stands_for.append(mass[mass > 0])
    return np.concatenate(picked), np.concatenate(stands_for)


def _takes_few_values(rows: Any) -> bool:
    """Whether these distinct rows are a handful of whole numbers, or much of all that their columns can form."""
    n, d = rows.shape
    if n < _FEW_DISTINCT and not np.any((rows.data if sparse.issparse(rows) else rows) % 1 > 0):
        return True
    if d > 64:
        return False
    columns = (rows.toarray() if sparse.issparse(rows) else rows).T
    combinations = accumulate((len(np.unique(column)) for column in columns), mul)
    return all(count <= 4 * n for count in combinations)


class LeftOut:
    """Leave-one-out scores of some training rows, which are drawn only when first needed."""

    def __init__(self, groups: list[Columns], statistics: Statistics, draw: Callable[[], HeldOut]) -> None:
        self.groups, self.statistics, self._draw = groups, statistics, draw
        self._chosen: dict[int, np.ndarray] = {}  # by group: its scores at the smoothing that was chosen

    @cached_property
    def held(self) -> HeldOut:
        return self._draw()

    def scores(self, smoothing: dict[str, float]) -> list[np.ndarray]:
        """Each kind's log likelihoods, (K, n). `smoothing` includes whatever was chosen here."""
        return [
            self._chosen[index]
            if index in self._chosen
            else next(self._path(index, [smoothing[group.parameter]]))
            for index, group in enumerate(self.groups)
        ]

    @threads(1)  # many small products, which BLAS threads only slow down
    def choose(self, parameter: str, grid: Sequence[float]) -> Curve:
        """The log loss of the columns that `parameter` smooths, each value at its best temperature."""
        used = [index for index, group in enumerate(self.groups) if group.parameter == parameter]
        losses, power = [], 0.5
        for value, *scores in zip(grid, *(self._path(index, grid) for index in used), strict=True):
            loss, power = tempered_loss(reduce(np.add, scores), self.statistics.log_prior, self.held, power)
            losses.append(loss)
            if round(loss, 7) <= round(min(losses), 7):  # a tie goes to the smoother
                chosen = value
                self._chosen.update(zip(used, scores, strict=True))
        return Curve(parameter, np.array(grid), np.array(losses), "log_loss", chosen)

    def _path(self, index: int, smoothings: Sequence[float]) -> Iterator[np.ndarray]:
        """For each smoothing, the log likelihoods (K, n) of the columns in `groups[index]`."""
        group, tally = self.groups[index], self.statistics.tallies[index]
        features, codes, _, share = self.held
        own_cells = codes * len(codes) + np.arange(len(codes))
        own_scores = group.left_out(tally, features[index], codes, share, smoothings)
        for smoothing, own in zip(smoothings, own_scores, strict=True):
            checkpoint()
            scores = group.log_likelihood(tally, smoothing)(features[index])
            scores.put(own_cells, own)
            yield scores


def tempered_loss(
    scores: np.ndarray, log_prior: np.ndarray, held: HeldOut, power: float = 0.5
) -> tuple[float, float]:
    """The least log loss of softmax(log_prior - power * gap) and its power, by Newton steps from `power`.

    The gap is that of each of `scores` (K, n) to the row's best: as it is when small, its root when large.
    Many times as fast as a whole calibration, this serves to rank settings.
    """
    scores = 2 - 2 * np.sqrt(1 + (scores.max(axis=0) - scores))
    total, own = held.weight.sum(), scores[held.codes, np.arange(len(held.codes))]
    weight = held.weight / total
    doubt = 0.5 / (total + 1)  # as in ClassCalibration: keeps the power finite when the classes separate
    target = weight @ ((1 - doubt) * own + doubt * scores.mean(axis=0))
    low, high = 0.0, np.inf
    for _ in range(40):
        odds = np.exp(power * scores + log_prior[:, None])  # the top score of each row is 0
        norm = odds.sum(axis=0)
        odds *= scores
        mean = odds.sum(axis=0) / norm
        loss = weight @ (np.log(norm) - log_prior[held.codes]) - power * target
        slope = weight @ mean - target
        curvature = weight @ (np.einsum("kn,kn->n", odds, scores) / norm - mean**2) + 1e-12
        step = max(-slope / curvature, -power)
        if -slope * step < 1e-4 * loss + 1e-12:
            return loss + slope * step + curvature * step**2 / 2, power + step
        low, high = (power, high) if slope < 0 else (low, power)
        power = min(power + step, 4 * power + 1) if low < power + step < high else (low + high) / 2
    return loss, power


def views(groups: list[Columns], features: list[Any], scores: Any, log_prior: np.ndarray) -> np.ndarray:
    """What the calibration pools, (n, views, K), from each kind's log likelihoods (K, n).

    Dependent columns repeat their evidence, and strong evidence is overstated the most. So each kind
    is offered as it is and damped, and held-out rows decide how much of each to believe.
    """
    stack = []
    for group, F, score in zip(groups, features, scores, strict=True):
        gap = score.max(axis=0) - score
        if group.kind == "multinomial":
            gap /= np.sqrt(np.maximum(F.sum(axis=1), 1))
        stack += [np.minimum(gap, 1e4), np.log1p(gap)]
    return (log_prior[:, None] - np.array(stack)).transpose(2, 0, 1)


@threads(1)
def calibration(scores: np.ndarray, held: HeldOut) -> ClassCalibration:
    """Fitted to the `views` of the held-out rows."""
    # ClassCalibration takes weights far above 1 for survey factors, but these count merged copies.
    repeats = int(np.clip(np.ceil(held.weight.mean() / 10), 1, max(1, 2000 // len(held.codes))))
    rows = np.arange(len(held.codes)).repeat(repeats) if repeats > 1 else slice(None)
    return ClassCalibration.fit(scores[rows], held.codes[rows], held.weight[rows] / repeats)
