"""Heads turn the members' predictions into one calibrated distribution.

Their input is a stack of predictions: (n, members, K) log probabilities, or (n, members) means.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import optimize, special

from likely.compute import parallel_map, row_counts
from likely.distributions import (
    Categorical,
    ClassCalibration,
    Distribution,
    NegativeBinomial,
    Quantiles,
    ResidualShape,
    Rounded,
    Warp,
    log_loss,
)
from likely.selection import Fold, averaging_factor
from likely.tables import Features, TreeEncoder
from likely.trees import Sample, Spread

_BLEND_PRIOR = 3.0
# One unit of doubt is half of a column's range, over which a straight line moves about this many standard deviations.
_DOUBT_WIDTH = 2.0
_COPY_WIDTH = 0.5  # narrower would be a spike, where a number's prediction must stay a density


class HeldOut(NamedTuple):
    """The rows that some fold held out, and the folds over them in which a head is itself held out."""

    features: Features
    y: np.ndarray
    weight: np.ndarray | None
    folds: Sequence[Fold]

    def weight_of(self, rows: Any) -> np.ndarray | None:
        return None if self.weight is None else self.weight[rows]

    @property
    def scored(self) -> np.ndarray:
        """The rows that `cross_fit` predicts, in its order."""
        return np.concatenate([fold.test for fold in self.folds])

    def cross_fit(self, fit_and_predict: Callable[[Fold], np.ndarray]) -> np.ndarray:
        return np.concatenate(parallel_map(fit_and_predict, self.folds))


class SecondOpinion(NamedTuple):
    """Some of the held-out rows, and the stack of a second fold's models that had not seen them either."""

    rows: np.ndarray
    stack: np.ndarray


class Standing(NamedTuple):
    """How new rows stand to the training rows."""

    doubt: np.ndarray  # 0, or how far outside them each lies
    caution: np.ndarray  # 1, or how many times less sharp to be since it is later
    copies: np.ndarray  # the rows that equal one of them
    recorded: np.ndarray  # the targets of those
    trust: float  # the chance that such a target recurs


@dataclass(eq=False)
class ClassHead:
    calibration: ClassCalibration
    classes: np.ndarray
    ordered: bool

    @classmethod
    def fit(
        cls, stack: np.ndarray, rows: HeldOut, classes: np.ndarray, ordered: bool
    ) -> tuple["ClassHead", Distribution]:
        """The head, and its predictions for `rows.scored` as fitted without their fold."""

        def fit(train: Any) -> ClassCalibration:
            return ClassCalibration.fit(stack[train], rows.y[train], rows.weight_of(train))

        proba = rows.cross_fit(lambda fold: fit(fold.train)(stack[fold.test]))
        return cls(fit(slice(None)), classes, ordered), Categorical(proba, classes, ordered)

    @property
    def weights(self) -> np.ndarray:
        return self.calibration.power

    def losses(self, stack: np.ndarray, y: np.ndarray) -> np.ndarray:
        return -np.log(self.calibration(stack)[np.arange(len(y)), y])

    def respond(self, stack: np.ndarray) -> np.ndarray:
        return self.calibration(stack)

    def uncertainty(self, stacks: Sequence[np.ndarray]) -> np.ndarray:
        """How nearly the two likeliest classes tie."""
        proba = np.sort(np.mean([self.calibration(stack) for stack in stacks], axis=0), axis=1)[:, -2:]
        return proba[:, 0] - proba[:, -1]

    def __call__(
        self, stacks: Sequence[np.ndarray], features: Features, base: Distribution, standing: Standing
    ) -> Distribution:
        """`stacks` has one stack for each fold's models. Doubt and caution move a row towards the one row of `base`."""
        assert isinstance(base, Categorical)
        doubt, caution, copies, recorded, trust = standing
        proba = np.mean([self.calibration(stack) for stack in stacks], axis=0)
        proba += (1 - 1 / (1 + doubt**2) / caution)[:, None] * (base.proba - proba)
        proba[copies] *= 1 - trust
        proba[copies, recorded] += trust
        return Categorical(proba, self.classes, self.ordered)


@dataclass(eq=False)
class Blend:
    """`centre + weights @ (means - centre)`, with no weight below 0. With all at 0 it is the base rate."""

    centre: float
    weights: np.ndarray
    least: float  # a count's mean stays above this

    @classmethod
    def fit(cls, stack: np.ndarray, y: np.ndarray, weight: np.ndarray | None, is_count: bool) -> "Blend":
        """Least squares, reweighted so that large residuals count as under absolute error, which CRPS resembles."""
        counts, m = row_counts(weight, len(y)), stack.shape[1]
        centre = float(np.average(y, weights=counts))
        blend = cls(centre, np.full(m, 1 / m), 1e-3 * centre if is_count else -np.inf)
        for _ in range(4):
            mean = blend(stack)
            size = np.abs(y - mean)
            typical = np.average(size, weights=counts) or 1.0
            variance = (mean / (centre or 1) + 0.1) / 1.1 if is_count else np.maximum(size / typical, 1)
            root = np.sqrt(counts / variance) / typical
            # A prior of a few rows' worth holds the weights of near-identical members together.
            design = np.vstack([(stack - centre) * root[:, None], _BLEND_PRIOR * np.eye(m)])
            goal = np.concatenate(
                [(y - centre) * root, np.full(m, _BLEND_PRIOR * min(blend.weights.sum(), 1) / m)]
            )
            blend.weights = optimize.nnls(design, goal, maxiter=100 * m)[0]
        return blend

    def __call__(self, stack: np.ndarray) -> np.ndarray:
        return np.maximum(self.centre + (stack - self.centre) @ self.weights, self.least)

    def disagreement(self, stack: np.ndarray) -> np.ndarray:
        """The standard deviation of the members' means, by their weights."""
        shares = self.weights / (self.weights.sum() or 1)
        return np.sqrt((stack - (stack @ shares)[:, None]) ** 2 @ shares)


@dataclass(eq=False)
class NumberHead:
    """Blends the means, then gives each row the spread and shape of held-out residuals like its own."""

    blend: Blend
    encoder: TreeEncoder
    spread: Spread
    shape: ResidualShape
    is_count: bool
    size: float | None  # of a negative binomial, where that describes counts better than the shape does

    @classmethod
    def fit(
        cls,
        stack: np.ndarray,
        rows: HeldOut,
        second: SecondOpinion,
        warp: Warp,
        is_count: bool,
        seed: int,
        seconds: float,
    ) -> tuple["NumberHead", Distribution, float]:
        """The head; its predictions for `rows.scored` as fitted without their fold; and how much less all folds err.

        The spread is learned in at most `seconds`.
        """
        z = warp(rows.y)

        def blend_of(train: Any) -> Blend:
            return Blend.fit(stack[train], z[train], rows.weight_of(train), is_count)

        blend = blend_of(slice(None))
        mean, disagreement = blend(stack), blend.disagreement(stack)
        mean[rows.scored] = rows.cross_fit(lambda fold: blend_of(fold.train)(stack[fold.test]))
        encoder = TreeEncoder().fit(rows.features, weight=rows.weight)
        sample = Sample(encoder.transform(rows.features), z, rows.weight)
        spread, scale = Spread.fit(
            sample, mean, disagreement, rows.folds, encoder.categorical_, seed, seconds
        )
        scale = np.maximum(scale, 1e-150)
        gaps = (blend(second.stack) - blend(stack[second.rows])) / scale[second.rows]
        narrowing = averaging_factor(gaps, (z - mean) / scale, len(rows.folds))
        spread.narrow(narrowing)
        # Spread evenly over its unit, a count is a real number that rounds back to itself. Zeros stay a pile.
        y = rows.y + np.random.default_rng(seed).uniform(-0.5, 0.5, len(z)) * (is_count & (rows.y > 0))

        def shape_of(train: Any) -> ResidualShape:
            return ResidualShape.fit(y[train], mean[train], scale[train], rows.weight_of(train), warp)

        head = cls(blend, encoder, spread, shape_of(slice(None)), is_count, None)
        quantiles = rows.cross_fit(
            lambda fold: shape_of(fold.train)(mean[fold.test], scale[fold.test]).values
        )
        honest: Distribution = Quantiles(head.shape.levels, quantiles)
        if is_count:
            scored = rows.scored
            size = _negative_binomial_size(rows.y, mean, rows.weight)
            plain, honest = NegativeBinomial(mean[scored], size), Rounded(honest)
            truth = rows.y[scored], rows.weight_of(scored)
            if log_loss(plain, *truth) <= log_loss(honest, *truth):
                head.size, honest = size, plain
        return head, honest, narrowing

    @property
    def weights(self) -> np.ndarray:
        return self.blend.weights

    def losses(self, stack: np.ndarray, y: np.ndarray) -> np.ndarray:
        return np.abs(self.blend(stack) - self.shape.warp(y))

    def respond(self, stack: np.ndarray) -> np.ndarray:
        return self.shape.warp.inverse(self.blend(stack))[:, None]

    def uncertainty(self, stacks: Sequence[np.ndarray]) -> np.ndarray:
        """The variance among families and folds: the part of the error that more rows could remove."""
        within = np.mean([self.blend.disagreement(stack) ** 2 for stack in stacks], axis=0)
        return within + np.var([self.blend(stack) for stack in stacks], axis=0)

    def __call__(
        self, stacks: Sequence[np.ndarray], features: Features, base: Distribution, standing: Standing
    ) -> Distribution:
        """`stacks` has one stack for each fold's models. Caution multiplies a row's width.

        Doubt adds to it, in units of the one row of `base`.
        """
        doubt, caution, copies, recorded, trust = standing
        mean = np.mean([self.blend(stack) for stack in stacks], axis=0)
        mean[copies] += trust * (self.shape.warp(recorded) - mean[copies])
        extra = _DOUBT_WIDTH * doubt * base.std() if doubt.any() else doubt
        if self.size is not None:
            usual = np.maximum(mean, 1e-9)
            return NegativeBinomial(
                mean, 1 / (caution**2 / self.size + (caution**2 - 1) / usual + (extra / usual) ** 2)
            )
        disagreement = np.mean([self.blend.disagreement(stack) for stack in stacks], axis=0)
        scale = caution * self.spread(self.encoder.transform(features), mean, disagreement)
        scale[copies] *= _COPY_WIDTH
        dist = self.shape(mean, scale)
        if extra.any():
            widened = dist.values + extra[:, None] * special.ndtri(dist.levels)
            least = np.minimum(dist.values[:, :1], 0) if base.cdf(-1e-300)[0] < 0.005 else -np.inf
            dist = Quantiles(
                dist.levels, np.clip(widened, np.maximum(least, self.shape.floor), self.shape.ceiling)
            )
        return Rounded(dist) if self.is_count else dist


def _negative_binomial_size(y: np.ndarray, mean: np.ndarray, weight: np.ndarray | None) -> float:
    def loss(log_size: float) -> float:
        return log_loss(NegativeBinomial(mean, np.exp(log_size)), y, weight)

    return float(
        np.exp(optimize.minimize_scalar(loss, bounds=(-7, 14), method="bounded", options={"xatol": 0.02}).x)
    )
