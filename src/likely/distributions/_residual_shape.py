"""Calibrated distributions for numbers, from held-out residuals."""

from dataclasses import dataclass
from functools import cached_property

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

    def mean(self, mean: np.ndarray, scale: np.ndarray | None = None) -> np.ndarray:
        """`self(mean, scale).mean()`, without each row's quantiles where nothing bends or cuts them."""
        if self.piles or self.warp != Warp():
            return self(mean, scale).mean()
        scale = _usable(scale, len(mean))

        def moved(at_anchors: np.ndarray) -> np.ndarray:
            return mean + scale * np.interp(mean, self.anchors, at_anchors)

        means, least = moved(self._anchor_means), max(self.floor, self.least_positive or -np.inf)
        if least > -np.inf or self.ceiling < np.inf:
            cut = (moved(self.quantiles[:, 0]) < least) | (moved(self.quantiles[:, -1]) > self.ceiling)
            if cut.any():
                means[cut] = self(mean[cut], scale[cut]).mean()
        return means

    @cached_property
    def _anchor_means(self) -> np.ndarray:
        return Quantiles(self.levels, self.quantiles).mean()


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
    pooled = _blend(z, counts[None], levels, student, _STUDENT_PRIOR)
    return spread[:, None] * (
        pooled if len(sizes) == 1 else _blend(z, local_counts, levels, pooled[0], _SHAPE_PRIOR)
    )


def _blend(
    z: np.ndarray, counts: np.ndarray, levels: np.ndarray, prior: np.ndarray, prior_rows: float
) -> np.ndarray:
    """For each row of `counts`, smoothed quantiles of the sorted `z`, shrunk towards `prior`.

    Beyond the data they follow the prior's steps.
    """
    is_last = np.append(z[1:] != z[:-1], True)
    z, passed = z[is_last], np.zeros((len(counts), 1 + is_last.sum()))
    passed[:, 1:] = counts.cumsum(axis=1)[:, is_last]
    total, scores = passed[:, -1:], special.ndtri(levels)
    seen = levels.clip(1 / (total + 2), 1 - 1 / (total + 2))
    gap = np.array([_at_ranks(ranks, z, own) for ranks, own in zip(seen * (total + 1), passed, strict=True)])
    gap = (gap - np.interp(special.ndtri(seen), scores, prior))[..., None]
    smoother = _local_linear(scores, bandwidth=1.1 * total**-0.25)
    # Smoothing what the first pass missed removes most of its bias.
    gap = (smoother @ (2 * gap - smoother @ gap))[..., 0]
    # The prior gives way where the rows plainly contradict it. By chance alone, the surprise averages 1.
    below, density = passed[:, np.searchsorted(z, prior)] / total, np.exp(-(scores**2) / 2)
    surprise = total * ((below - levels) ** 2 / (levels * (1 - levels))) @ (density / density.sum())[:, None]
    blended = prior + gap * np.maximum(total / (total + prior_rows), 1 - 1.5 / np.maximum(surprise, 1))
    # No step shrinks to nothing, so that the density has no spikes.
    rising = np.zeros_like(blended)
    rising[:, 1:] = np.maximum(np.diff(blended), 0.05 * np.diff(prior)).cumsum(axis=1)
    return rising + (blended - rising)[:, [len(levels) // 2]]


def _at_ranks(ranks: np.ndarray, z: np.ndarray, passed: np.ndarray) -> np.ndarray:
    """Interpolates the distinct values `z`, whose counts add up to `passed`, which starts with 0."""
    counts = passed[1:] - passed[:-1]
    z, passed, counts = z[counts > 0], passed[1:][counts > 0], counts[counts > 0]
    # A row of count c stands where its c copies would: at the ranks from passed - c + 1 to passed.
    spans = np.empty(2 * len(z))
    spans[::2] = first = passed + np.minimum(1 - counts, (1 - counts) / 2)
    spans[1::2] = np.maximum(passed, first)
    return np.interp(ranks, spans, z.repeat(2))


def _local_linear(x: np.ndarray, bandwidth: np.ndarray) -> np.ndarray:
    """For each bandwidth (a, 1), the matrix that smooths values at the evenly spaced `x` and keeps a line as it is."""
    gaps, places = x - x[:, None], np.arange(len(x))
    by_distance = np.exp(-0.5 * (gaps[0] / np.maximum(bandwidth, 0.05)) ** 2)
    kernel = by_distance.take(abs(places - places[:, None]), axis=1)
    tilted = kernel * gaps
    first, second = (
        np.einsum("aij,ij->ai", tilted, factor)[..., None] for factor in (np.ones_like(gaps), gaps)
    )
    weights = kernel * second - tilted * first
    return weights / weights.sum(axis=2, keepdims=True)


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
