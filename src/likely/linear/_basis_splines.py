"""Additive penalised splines, in the form where a ridge penalty is a smoothness penalty."""

from functools import cache
from typing import Any, Self

import numpy as np
from scipy.interpolate import BSpline

from likely.errors import whole_or_auto
from likely.linear._basis_shell import Basis, check_width

_FEWEST_VALUES = 4
_MAX_KNOTS = 100
_AUTO_KNOTS = 12
_CANDIDATE_KNOTS = (6, 12, 24)
_AUTO_COLUMNS = 600  # a Newton step costs the square of the width

# Prior standard deviations under a ridge penalty, beside 1 for a standardised column that is passed through.
_LINE_SD = 3.0
_CURVE_SD = 2.0


class Splines(Basis):
    """A natural cubic spline in each numeric column, for additive models.

    A column with at least four distinct values becomes its straight line, then `n_knots - 2` curves
    from the smoothest to the most wiggly. Other columns, such as one-hot ones, pass through as they
    are. Knots lie at quantiles, and beyond the training range every curve goes on in a straight line.

    The curves are scaled so that one plain ridge penalty on all coefficients is a P-spline's penalty on
    second differences (Eilers and Marx, 1996), and barely touches the lines. So do not standardise the
    output: the penalty, more than the number of knots, then decides how smooth the fit is.

    Parameters
    ----------
    n_knots : int or "auto"
        Knots a column, both ends included. With "auto", a model averages over 6, 12 and 24 by their
        evidence. On its own, "auto" is 12. Both are lowered, as far as 3, to keep to 600 spline columns.

    Attributes
    ----------
    n_knots_ : int
    knots_ : dict
        The knots of each expanded column, by its position, in the units of the input.

    Examples
    --------
    >>> X = np.c_[np.arange(20.0), np.arange(20) % 2]
    >>> Splines(4).fit(X).get_feature_names_out(["age", "member"]).tolist()
    ['age', 'age_curve1', 'age_curve2', 'member']
    """

    def __init__(self, n_knots: int | str = "auto") -> None:
        self.n_knots = n_knots

    def candidates(self, X: Any) -> tuple[str, dict[Any, Self]]:
        """`"n_knots"`, and an unfitted basis for each number of knots to average over."""
        counts = [self.n_knots]
        if self.n_knots == "auto":
            distinct = [
                len(values) for values, _ in _tallies(self._with()._validated(X, reset=True), None).values()
            ]
            most = max(3, min(_affordable_knots(len(distinct)), max(distinct, default=0)))
            counts = [*sorted({min(count, most) for count in _CANDIDATE_KNOTS})]
        return "n_knots", {count: self._with(n_knots=count) for count in counts}

    def _learn(self, X: np.ndarray, weight: np.ndarray | None) -> int:
        tallies = _tallies(X, weight)
        given = whole_or_auto("n_knots", self.n_knots, 3, _MAX_KNOTS)
        self.n_knots_ = given or min(_AUTO_KNOTS, _affordable_knots(len(tallies)))
        self.knots_ = {column: _place_knots(*tally, self.n_knots_) for column, tally in tallies.items()}
        width = X.shape[1] + sum(len(knots) - 2 for knots in self.knots_.values())
        check_width(width, "Use fewer knots or fewer columns.")
        self.pieces_ = {}
        for column, (values, mass) in tallies.items():
            sample = _at_levels(values, mass, (np.arange(256) + 0.5) / 256)
            knots, sample = (
                (x - self.mean_[column]) / self.scale_[column] for x in (self.knots_[column], sample)
            )
            self.pieces_[column] = _pieces(knots, sample)
        return width

    def _expand(self, X: np.ndarray, out: np.ndarray) -> None:
        start = done = 0
        for column, knots in self.knots_.items():
            out[:, start : (start := start + column - done)] = X[:, done:column]
            mean, scale = self.mean_[column], self.scale_[column]
            z = ((X[:, column] - mean) / scale).astype(X.dtype)
            ramps = _ramps(z, (knots - mean) / scale)
            block = out[:, start : (start := start + len(knots) - 1)]
            np.matmul(ramps.T, self.pieces_[column].astype(X.dtype), out=block)
            done = column + 1
        out[:, start:] = X[:, done:]

    def _names(self, inputs: np.ndarray) -> list[str]:
        return [
            f"{name}_curve{k}" if k else name
            for column, name in enumerate(inputs)
            for k in range(len(self.knots_[column]) - 1 if column in self.knots_ else 1)
        ]


def _affordable_knots(n_columns: int) -> int:
    return max(3, _AUTO_COLUMNS // max(1, n_columns) + 1)


def _tallies(X: np.ndarray, weight: np.ndarray | None) -> dict[int, tuple[np.ndarray, np.ndarray]]:
    """The distinct values, and the weight on each, of every column that has enough of them."""
    tallies = {}
    mass: np.ndarray
    between = np.greater(X, X.min(axis=0)) & np.less(X, X.max(axis=0))  # spares one-hot columns the sort
    for column in np.flatnonzero(between.any(axis=0)):
        if weight is None:
            values, mass = np.unique(X[:, column], return_counts=True)
        else:
            values, position = np.unique(X[:, column], return_inverse=True)
            mass = np.bincount(position, weight)
        if len(values) >= _FEWEST_VALUES:
            tallies[int(column)] = values.astype(float), mass
    return tallies


def _at_levels(values: np.ndarray, mass: np.ndarray, levels: np.ndarray) -> np.ndarray:
    total = np.cumsum(mass)
    return values[np.searchsorted(total, levels * total[-1] * (1 - 1e-9))]


def _place_knots(values: np.ndarray, mass: np.ndarray, count: int) -> np.ndarray:
    """Up to `count` knots at quantiles, in which a value counts by the root of its weight.

    So a column that is mostly 0 does not spend all its knots there.
    """
    inner = values[1:-1]
    if len(values) > count:
        inner = _at_levels(inner, np.sqrt(mass[1:-1]), np.arange(1, count - 1) / (count - 1))
    knots = np.concatenate([values[:1], inner, values[-1:]])
    # Values that differ only by rounding are one knot.
    return knots[np.append(knots[1:] - knots[:-1] > 1e-9 * (values[-1] - values[0]), True)]


def _ramps(z: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """(3 m + 3, n) for m intervals: t, t² and t³ of the share t of each interval that lies below z;
    how far z is below and above the knots; and 1.

    A spline is a combination of these. They need no search, and as each t is within [0, 1], nothing
    cancels in float32 however uneven the knots are.
    """
    m = len(knots) - 1
    widths, knots = np.diff(knots).astype(z.dtype), knots.astype(z.dtype)
    ramps = np.empty((3 * m + 3, len(z)), z.dtype)
    t, square, cube = ramps[: 3 * m].reshape(3, m, -1)
    np.subtract(z, knots[:-1, None], out=t)
    t *= 1 / widths[:, None]
    t.clip(0, 1, out=t)
    np.multiply(t, t, out=square)
    np.multiply(square, t, out=cube)
    ramps[-3], ramps[-2], ramps[-1] = np.minimum(z - knots[0], 0), np.maximum(z - knots[-1], 0), 1
    return ramps


def _pieces(knots: np.ndarray, sample: np.ndarray) -> np.ndarray:
    """The line and the curves of one column as combinations of `_ramps`, (3 m + 3, m).

    The B-spline coefficients follow an integrated random walk, which is the P-spline prior. What of that
    prior is not a straight line over `sample` is split into uncorrelated curves, each scaled by its
    prior standard deviation.
    """
    count, walk = len(knots), _walk(len(knots))
    padded = knots.take(np.arange(-3, count + 3), mode="clip")
    centres = (padded[1:-3] + padded[2:-2] + padded[3:-1]) / 3  # the coefficients of the line z
    # A natural spline has no curvature at its ends, which fixes the first and last coefficient.
    gaps = np.diff(centres)
    first = walk[0] + (walk[0] - walk[1]) * gaps[0] / gaps[1]
    last = walk[-1] + (walk[-1] - walk[-2]) * gaps[-1] / gaps[-2]
    coef = np.vstack([first, walk, last])

    points = np.concatenate([sample, knots])  # the knots keep rare values from going unseen
    design = BSpline.construct_fast(padded, np.eye(count + 2), 3)(points)
    line = np.column_stack([np.ones(count + 2), centres])
    coef -= line @ np.linalg.lstsq(design @ line, design @ coef)[0]
    _, size, turn = np.linalg.svd(design @ coef, full_matrices=False)
    curves = coef @ turn[: count - 2].T * (_CURVE_SD * np.sqrt(len(points)) / np.linalg.norm(size))
    curves *= np.where(curves[-1] < 0, -1, 1)

    spline = BSpline.construct_fast(padded, np.column_stack([_LINE_SD * centres, curves]), 3)
    widths = np.diff(knots)[:, None]
    taylor = [spline(knots[:-1], nu) * widths**nu / factorial for nu, factorial in ((1, 1), (2, 2), (3, 6))]
    return np.vstack([*taylor, spline(knots[[0, -1]], 1), spline(knots[0])])


@cache
def _walk(count: int) -> np.ndarray:
    """(count, count - 1): the effect of each step of an integrated random walk."""
    walk = np.maximum(np.arange(count)[:, None] - np.arange(count - 1), 0.0)
    walk[:, 0] = (walk[:, 0] - (count - 1) / 2) * np.sqrt(count) / 4
    # Give the walk no trend of its own, so that neither end is special.
    trend = np.column_stack([np.ones(count), np.arange(count)])
    walk[:, 1:] -= trend @ np.linalg.lstsq(trend, walk[:, 1:])[0]
    return walk
