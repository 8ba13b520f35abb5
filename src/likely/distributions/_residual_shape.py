"""Calibrated distributions for numbers, from held-out residuals."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from likely.compute import row_counts, weighted_quantile
from likely.distributions._pile import Pile, piled_value
from likely.distributions._quantiles import Quantiles, probit_levels
from likely.distributions._warp import Warp

_REACH, _N_LEVELS = 3.5, 57
_MOST_STEPS, _GOLDEN = 100, (5**0.5 - 1) / 2
_ROWS_PER_ANCHOR, _MOST_ANCHORS = 120, 16
# How many rows the pooled spread, the pooled shape and the Student-t shape count for, as priors.
_SPREAD_PRIOR, _SHAPE_PRIOR, _STUDENT_PRIOR = 20.0, 250.0, 15.0


@dataclass
class ResidualShape:
    """Quantiles of (y - mean) / scale, as they vary with the predicted mean.

    They are estimated around a few anchors along the predicted mean, shrunk towards those of all rows,
    and interpolated in between. Empirical levels are i / (n + 1), as in split-conformal prediction, so
    that intervals do not come out too narrow from few rows.
    """

    levels: np.ndarray  # (m,)
    anchors: np.ndarray  # (a,): rising predicted means
    quantiles: np.ndarray  # (a, m)
    floor: float  # a value that y piles up on and never passes, such as 0 for sales; else -inf
    ceiling: float
    least_positive: float  # the least y where y is evidently always positive; else 0
    warp: Warp  # means and scales are those of warp(y)
    piles: tuple[Pile, ...] = ()  # the rest describes the rows that are on none of these

    @classmethod
    def fit(
        cls,
        y: np.ndarray,
        mean: np.ndarray,
        scale: np.ndarray | None = None,
        weight: np.ndarray | None = None,
        warp: Warp | None = None,
    ) -> "ResidualShape":
        """Fit to the held-out `mean`, and `scale` if there is one, of rows whose targets are `y`."""
        y, mean = np.asarray(y, float), np.asarray(mean, float)
        warp = warp or Warp()
        counts, scale = row_counts(weight, len(y)), _usable(scale, len(y))
        if (value := piled_value(y, counts)) is not None:
            off = y != value
            shape = cls.fit(y[off], mean[off], scale[off], counts[off], warp)
            shape.piles += (Pile.fit(value, y, mean - warp(np.array(value)), scale, counts),)
            return shape
        z = _unrounded(warp(y), mean, scale, counts)
        order = np.argsort(z, kind="stable")
        n_anchors = int(np.clip(counts.sum() // _ROWS_PER_ANCHOR, 1, _MOST_ANCHORS))
        # Anchors crowd towards both ends, where limits and skew change the shape fastest.
        ranks = (1 - np.cos(np.pi * (np.arange(n_anchors) + 0.5) / n_anchors)) / 2
        ranks = (ranks + (np.arange(n_anchors) + 0.5) / n_anchors) / 2
        anchors = np.unique(weighted_quantile(mean, ranks, counts))
        levels = probit_levels(_REACH, _N_LEVELS)
        quantiles = _anchor_quantiles(z[order], counts[order], _shares(mean[order], anchors), levels)
        shape = cls(levels, anchors, quantiles, *_limits(y, counts), least_positive=0.0, warp=warp)
        # Only where negative values were to be expected does their absence say something.
        if y.min() > 0 and warp.power != 0 and shape(mean, scale).cdf(0.0) @ counts > 3:
            shape.least_positive = float(y.min())
        return shape

    def __call__(self, mean: np.ndarray, scale: np.ndarray | None = None) -> Quantiles:
        mean = np.asarray(mean, float)
        scale = _usable(scale, len(mean))
        values = _shares(mean, self.anchors) @ self.quantiles * scale[:, None]
        values = self.warp.inverse(values + mean[:, None])
        if self.least_positive:
            below = values < self.least_positive
            values[below] = self.least_positive / (2 - values[below] / self.least_positive)
        dist = Quantiles(self.levels, np.clip(values, self.floor, self.ceiling, out=values))
        for pile in self.piles:
            dist = pile.added_to(dist, mean - self.warp(np.array(pile.value)), scale)
        return dist


def _unrounded(y: np.ndarray, mean: np.ndarray, scale: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """(y - mean) / scale. Where y is on a coarse scale, each value is spread over its step, at the same variance.

    The density would otherwise have a spike on each value. A mean that tells the steps apart needs no such help.
    """
    z = (y - mean) / scale
    values, codes = np.unique(y, return_inverse=True)
    if not 1 < len(values) <= min(_MOST_STEPS, len(y) / 10):
        return z
    gaps = np.diff(values)
    steps = np.minimum(np.append(gaps, np.inf), np.append(np.inf, gaps))[codes]
    if np.mean(np.abs(y - mean)) < 0.1 * steps.mean():
        return z
    offsets = np.empty(len(y))
    # Rounded, so that rows which tie stay tied in any units.
    order = np.lexsort((counts, np.round(scale / scale.max(), 5), np.round((mean - y) / steps, 5), y))
    offsets[order] = np.arange(len(y)) * _GOLDEN % 1 - 0.5  # even, and free of the rows' order
    spread = z + offsets * steps / scale
    return spread * np.sqrt(np.mean(z**2) / np.mean(spread**2))


def _usable(scale: np.ndarray | None, n_rows: int) -> np.ndarray:
    return np.broadcast_to(np.maximum(1.0 if scale is None else np.asarray(scale, float), 1e-150), n_rows)


def _shares(mean: np.ndarray, anchors: np.ndarray) -> np.ndarray:
    """Each row's share in each anchor, (n, a): linear between neighbours, constant beyond the ends."""
    position = np.interp(mean, anchors, np.arange(len(anchors)))
    return np.maximum(1 - np.abs(position[:, None] - np.arange(len(anchors))), 0)


def _anchor_quantiles(
    z: np.ndarray, counts: np.ndarray, shares: np.ndarray, levels: np.ndarray
) -> np.ndarray:
    local_counts = shares.T * counts
    sizes, sums = local_counts.sum(axis=1), local_counts @ np.abs(z)
    pooled_spread = sums.sum() / sizes.sum()
    if pooled_spread == 0:
        return np.zeros((len(sizes), len(levels)))
    trust = sizes / (sizes + _SPREAD_PRIOR)
    spread = np.maximum(sums / sizes, 1e-3 * pooled_spread) ** trust * pooled_spread ** (1 - trust)
    z = z / (shares @ spread)
    order = np.argsort(z, kind="stable")
    z, counts, local_counts = z[order], counts[order], local_counts[:, order]
    total = counts.sum()
    # Its scale matches the mean absolute residual, which an outlier moves less than the standard deviation.
    student = special.stdtrit(np.clip(total, 2, 8), levels) * 1.13 * np.average(np.abs(z), weights=counts)
    pooled = _blend(z, counts, levels, student, _STUDENT_PRIOR)
    if len(sizes) == 1:
        return spread[:, None] * pooled
    return spread[:, None] * np.array(
        [_blend(z, local, levels, pooled, _SHAPE_PRIOR) for local in local_counts]
    )


def _blend(
    z: np.ndarray, counts: np.ndarray, levels: np.ndarray, prior: np.ndarray, prior_rows: float
) -> np.ndarray:
    """Smoothed quantiles of the sorted `z`, shrunk towards `prior`, whose steps they follow beyond the data."""
    z, passed = z[counts > 0], np.cumsum(counts[counts > 0])
    is_last = np.append(z[1:] != z[:-1], True)
    z, passed, total = z[is_last], passed[is_last], passed[-1]
    counts = np.diff(passed, prepend=0)
    # A row of count c stands where its c copies would: at the ranks from passed - c + 1 to passed.
    first = np.minimum(passed - counts + 1, passed - counts / 2 + 0.5)
    ranks = np.column_stack([first, np.maximum(passed, first)]).ravel()
    scores = special.ndtri(levels)
    seen = np.clip(levels, 1 / (total + 2), 1 - 1 / (total + 2))
    gap = np.interp(seen * (total + 1), ranks, np.repeat(z, 2)) - np.interp(
        special.ndtri(seen), scores, prior
    )
    smoother = _local_linear(scores, bandwidth=1.1 * total**-0.25)
    gap = smoother @ (
        2 * gap - smoother @ gap
    )  # smoothing what the first pass missed removes most of its bias
    # The prior gives way where the rows plainly contradict it. By chance alone, the surprise averages 1.
    below = np.append(0, passed)[np.searchsorted(z, prior)] / total
    surprise = total * np.average(
        (below - levels) ** 2 / (levels * (1 - levels)), weights=np.exp(-(scores**2) / 2)
    )
    blended = prior + gap * max(total / (total + prior_rows), 1 - 1.5 / max(surprise, 1))
    # No step shrinks to nothing, so that the density has no spikes.
    steps = np.maximum(np.diff(blended), 0.05 * np.diff(prior))
    rising = np.concatenate([[0], np.cumsum(steps)])
    return rising + (blended - rising)[len(levels) // 2]


def _local_linear(x: np.ndarray, bandwidth: float) -> np.ndarray:
    """The matrix that smooths values at `x` and leaves a straight line as it is."""
    gaps = x[None, :] - x[:, None]
    kernel = np.exp(-0.5 * (gaps / max(bandwidth, 0.05)) ** 2)
    first, second = (np.sum(kernel * gaps**power, axis=1, keepdims=True) for power in (1, 2))
    weights = kernel * (second - gaps * first)
    return weights / weights.sum(axis=1, keepdims=True)


def _limits(y: np.ndarray, counts: np.ndarray) -> tuple[float, float]:
    """The least and the greatest y where rows pile up on them far more than on other values, else infinite."""
    values, codes = np.unique(y, return_inverse=True)
    piles = np.bincount(codes, counts)
    enough = max(10, 0.01 * counts.sum(), 5 * np.median(piles))
    piles[np.bincount(codes) < 3] = 0  # a heavy row or two are no pile
    return (
        float(values[0]) if piles[0] >= enough else -np.inf,
        float(values[-1]) if piles[-1] >= enough else np.inf,
    )
