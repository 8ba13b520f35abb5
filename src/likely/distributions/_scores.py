"""Scores of distributions against what happened. Lower is better, except for coverage."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from likely.distributions._base import Distribution
from likely.distributions._categorical import Categorical
from likely.distributions._joint import MultiTarget
from likely.errors import InputError

# A label that the model has never seen, or a number past its limits, costs what this probability would.
_LEAST_PROBABILITY = 1e-15
_IMPOSSIBLE = 1e50  # a log loss that only a tail of no width gives


class Reliability(NamedTuple):
    """What was claimed against what was seen: the points of a calibration plot."""

    claimed: np.ndarray
    observed: np.ndarray
    share: np.ndarray  # how much each point counts; sums to 1

    @property
    def error(self) -> float:
        return float(self.share @ np.abs(self.claimed - self.observed))


def log_loss(dist: Distribution, y: ArrayLike, weight: ArrayLike | None = None) -> float:
    """The mean of -log p(y), in nats."""
    return _mean(_log_losses(dist, y), weight)


def brier(dist: Distribution, y: ArrayLike, weight: ArrayLike | None = None) -> float:
    """The mean squared error of the probabilities: summed over classes, but for one class of two."""
    return _mean(_briers(dist, y), weight)


def crps(dist: Distribution, y: ArrayLike, weight: ArrayLike | None = None) -> float:
    """The mean continuous ranked probability score, in the units of y."""
    return _mean(dist.crps(_checked(dist, y)), weight)


def coverage(
    dist: Distribution, y: ArrayLike, weight: ArrayLike | None = None, *, level: float = 0.9
) -> float:
    """The share of rows inside their central `level` interval."""
    return _mean(_covered(dist, y, level), weight)


def calibration_error(dist: Distribution, y: ArrayLike, weight: ArrayLike | None = None) -> float:
    """The mean gap between claimed and observed frequency, over the points of `reliability`."""
    if isinstance(dist, MultiTarget):
        pairs = zip(dist.marginals, dist.columns(y), strict=True)
        return float(np.mean([calibration_error(marginal, column, weight) for marginal, column in pairs]))
    return reliability(dist, y, weight).error


def reliability(dist: Distribution, y: ArrayLike, weight: ArrayLike | None = None) -> Reliability:
    """For classes, the hit rate in up to ten equally full bins of probability (of the second of two classes,
    else of the likeliest). For numbers, the share of rows below each quantile from 5% to 95%.
    """
    y = _checked(dist, y)
    weight = np.ones(len(dist)) if weight is None else np.asarray(weight, float)
    if isinstance(dist, Categorical):
        return _class_reliability(dist, y, weight)
    levels = np.linspace(0.05, 0.95, 19)
    # A point mass spreads its row evenly over the levels that it spans.
    y = y.astype(float)
    low, high = dist.cdf(y - 1 if dist.discrete else np.nextafter(y, -np.inf)), dist.cdf(y)
    below = [np.clip((level - low) / np.maximum(high - low, 1e-300), 0, 1) @ weight for level in levels]
    return Reliability(levels, np.array(below) / weight.sum(), np.full(len(levels), 1 / len(levels)))


def _class_reliability(dist: Categorical, y: np.ndarray, weight: np.ndarray) -> Reliability:
    named = np.ones(len(dist), np.intp) if len(dist.classes) == 2 else dist.proba.argmax(axis=1)
    claimed = dist.proba[np.arange(len(dist)), named]
    n_bins = int(np.clip(len(dist) // 25, 1, 10))
    bins = np.searchsorted(np.quantile(claimed, np.arange(1, n_bins) / n_bins), claimed)
    total, claims, hits = (np.bincount(bins, weight * v) for v in (1, claimed, dist.codes(y) == named))
    used = total > 0
    return Reliability(claims[used] / total[used], hits[used] / total[used], total[used] / total.sum())


def score_table(dist: Distribution, y: ArrayLike) -> dict[str, np.ndarray]:
    """Each row's value of every score that suits the distribution; the first is the headline."""
    if isinstance(dist, MultiTarget):
        tables = [score_table(*pair) for pair in zip(dist.marginals, dist.columns(y), strict=True)]
        unitless = [name for name in ("accuracy", "brier", "coverage") if name in tables[0]]
        means: dict[str, np.ndarray] = {
            name: np.mean([table[name] for table in tables], axis=0) for name in unitless
        }
        return {"log_loss": _log_losses(dist, y), **means}
    y = _checked(dist, y)
    if isinstance(dist, Categorical):
        hits = dist.proba.argmax(axis=1) == dist.codes(y)
        table = {"log_loss": _log_losses(dist, y), "accuracy": hits.astype(float), "brier": _briers(dist, y)}
        return table | ({"crps": dist.crps(y)} if dist.ordered else {})
    return {
        "crps": dist.crps(y),
        "log_loss": _log_losses(dist, y),
        "absolute_error": np.abs(dist.median() - y),
        "squared_error": (dist.mean() - y) ** 2,
        "coverage": _covered(dist, y, 0.9).astype(float),
    }


def mean_and_error(
    values: np.ndarray, weight: np.ndarray | None = None, groups: np.ndarray | None = None
) -> tuple[float, float]:
    """The weighted mean of the rows' scores and its standard error, the rows of a group counting as one."""
    share = np.full(len(values), 1 / len(values)) if weight is None else weight / weight.sum()
    mean = float(share @ values)
    pulls = share * (values - mean)
    if groups is not None:
        pulls = np.bincount(np.unique(groups, return_inverse=True)[1], pulls)
    return mean, float(np.sqrt(pulls @ pulls * len(pulls) / max(len(pulls) - 1, 1)))


def _log_losses(dist: Distribution, y: ArrayLike) -> np.ndarray:
    losses = -dist.logpdf(y if isinstance(dist, MultiTarget) else _checked(dist, y))
    return np.where(losses > _IMPOSSIBLE, -np.log(_LEAST_PROBABILITY), losses)


def _briers(dist: Distribution, y: ArrayLike) -> np.ndarray:
    if isinstance(dist, MultiTarget):
        return np.stack(
            [_briers(*pair) for pair in zip(dist.marginals, dist.columns(y), strict=True)], axis=-1
        )
    if not isinstance(dist, Categorical):
        raise InputError("The Brier score is for classes. For numbers use the CRPS.")
    happened = dist.codes(_checked(dist, y))[:, None] == np.arange(len(dist.classes))
    summed = np.sum((dist.proba - happened) ** 2, axis=1) + ~happened.any(axis=1)
    return summed / 2 if len(dist.classes) == 2 else summed


def _covered(dist: Distribution, y: Any, level: float) -> np.ndarray:
    if isinstance(dist, MultiTarget):
        return np.stack(
            [_covered(*pair, level) for pair in zip(dist.marginals, dist.columns(y), strict=True)], -1
        )
    y = _checked(dist, y)
    low, high = dist.interval(level)
    if isinstance(dist, Categorical):
        low, high, y = dist.codes(low), dist.codes(high), dist.codes(y)
    return (low <= y) & (y <= high)


def _checked(dist: Distribution, y: Any) -> Any:
    if len(y) != len(dist):
        raise InputError(
            f"There are {len(dist)} predictions but {len(y)} values of y. Pass one for each row."
        )
    return y if isinstance(dist, MultiTarget) else np.asarray(y).reshape(len(dist))


def _mean(values: np.ndarray, weight: ArrayLike | None) -> float:
    return float(
        np.mean(np.average(values, axis=0, weights=None if weight is None else np.asarray(weight, float)))
    )
