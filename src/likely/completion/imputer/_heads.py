"""From what the mixtures say of one column's blanks to calibrated distributions, learned on held-out cells.

`moments` is (2, cells, variables, mixtures): the means and mean squares of the column's variables.
"""

from typing import NamedTuple

import numpy as np
from scipy import linalg, optimize

from likely.completion._steps import Steps
from likely.completion.imputer._coding import LevelCoding, NumberCoding
from likely.distributions import (
    Categorical,
    ClassCalibration,
    Distribution,
    Quantiles,
    ResidualShape,
    StudentT,
)

_FEWEST_CELLS = 8  # to calibrate on
_PILE_SHARE = 0.25
_LEAST_CHANCE = 0.004  # an indicator's mean is linear in the row, and so can fall below 0


class Skill(NamedTuple):
    """On held-out cells: the RMSE of a number, or the share of a category that is filled wrongly."""

    error: float = np.nan
    baseline: float = np.nan  # of filling in the mean or the commonest value

    @property
    def gain(self) -> float:
        """The share of the baseline's error that is removed; NaN where that was not measured."""
        return max(0, 1 - self.error / self.baseline) if self.baseline > 0 else np.nan


class NumberHead(NamedTuple):
    coding: NumberCoding
    weights: np.ndarray  # of each mixture, and last of the column's own mean and spread
    shape: Steps | ResidualShape | None  # None with too few known cells to learn one from
    skill: Skill

    @classmethod
    def fit(cls, coding: NumberCoding, values: np.ndarray, moments: np.ndarray) -> "NumberHead":
        n_members = moments.shape[-1] + 1
        if len(values) < _FEWEST_CELLS:
            return cls(coding, np.full(n_members, 1 / n_members), None, Skill())
        errors = np.column_stack([moments[0, :, 0], np.zeros(len(values))]) - coding(values)
        head, unit = cls(coding, _convex_weights(errors), None, Skill()), coding.unit
        mean, sd = head._pooled(moments)
        if len(coding.levels):
            steps = Steps.fit(coding.levels, coding(coding.levels)[:, 0], values, mean, sd)
            head, mean = head._replace(shape=steps), steps(mean, sd).mean()
        else:
            mean, sd = coding.restored(mean, sd)
            shape = ResidualShape.fit(_untied(_tamed(values, mean, sd) / unit), mean / unit, sd / unit)
            head = head._replace(shape=shape)
        rmse = (float(linalg.norm(values - guess) / np.sqrt(len(values))) for guess in (mean, values.mean()))
        return head._replace(skill=Skill(*rmse))

    def for_draws(self) -> "NumberHead":
        """Without the pull towards the column's mean, which would weaken every relation in a completed copy."""
        weights = self.weights.copy()
        weights[[0, -1]] = weights[0] + weights[-1], 0
        return self._replace(weights=weights)

    def _pooled(self, moments: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean and standard deviation of the column's variable, over all mixtures."""
        mean, square = moments[:, :, 0] @ self.weights[:-1]
        return mean, np.sqrt(np.maximum(square + self.weights[-1] - mean**2, 1e-6))

    def __call__(self, moments: np.ndarray) -> Distribution:
        if isinstance(self.shape, Steps):
            return self.shape(*self._pooled(moments))
        (mean, sd), unit = self.coding.restored(*self._pooled(moments)), self.coding.unit
        if self.shape is None:
            levels = np.linspace(0.01, 0.99, 50)
            values = StudentT(3, mean, sd).quantile(levels)
        else:
            levels, values = self.shape.levels, self.shape(mean / unit, sd / unit).values * unit
        if self.coding.span[0] >= 0:  # an amount that was never negative does not become so
            values = values.clip(0)
            near_zero = values[:, 0] < 30 * (values[:, 1] - values[:, 0])
            values[near_zero, 0] = values[near_zero, 1]  # equal quantiles have no tail below them
        return Quantiles(levels, values)


def _tamed(values: np.ndarray, mean: np.ndarray, sd: np.ndarray) -> np.ndarray:
    """With the one or two wildest misses reined in, or a typing error would move the mean of every blank."""
    reach = 4 * np.sort(np.abs(values - mean) / sd)[-3] * sd
    return np.where(np.abs(values - mean) > reach, mean + np.copysign(reach, values - mean), values)


def _untied(values: np.ndarray) -> np.ndarray:
    """With ties broken, except at the ends and on a dominant value: ties from rounding are no point masses."""
    distinct, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
    is_pile = (counts[codes] >= _PILE_SHARE * len(values)) | (codes == 0) | (codes == len(distinct) - 1)
    nudge = np.diff(distinct).min(initial=1) * 1e-3 * np.linspace(0, 1, len(values))
    return np.where(is_pile, values, values + nudge)


def _convex_weights(errors: np.ndarray) -> np.ndarray:
    """The weights, summing to 1, with the least squared error. A weak prior favours all members alike."""
    gram, n_members = errors.T @ errors, errors.shape[1]
    gram = gram / max(np.diagonal(gram).min(), 1e-100) + 0.5 / len(errors) * np.eye(n_members)
    # Minimising w'Gw + (1 - sum w)^2 gives the constrained solution up to its scale.
    values, vectors = np.linalg.eigh(gram)
    root = np.sqrt(values.clip(0))[:, None] * vectors.T
    weights = optimize.nnls(np.vstack([root, np.ones(n_members)]), np.eye(n_members + 1)[-1])[0]
    return weights / weights.sum()


class LevelHead(NamedTuple):
    coding: LevelCoding
    calibration: ClassCalibration | None  # None for one level, or too few known cells
    skill: Skill

    @classmethod
    def fit(cls, coding: LevelCoding, values: np.ndarray, moments: np.ndarray) -> "LevelHead":
        head = cls(coding, None, Skill())
        if len(values) < _FEWEST_CELLS or len(coding.levels) == 1:
            return head
        head = head._replace(
            calibration=ClassCalibration.fit(head._scores(moments), coding.groups_of(values))
        )
        guesses = head(moments).mode()
        commonest = coding.levels[coding.rates.argmax()]
        return head._replace(
            skill=Skill(float(np.mean(guesses != values)), float(np.mean(commonest != values)))
        )

    def _scores(self, moments: np.ndarray) -> np.ndarray:
        """Each mixture's log chance of each group, (cells, mixtures, groups)."""
        shifts = moments[0].transpose(0, 2, 1)
        shifts = np.concatenate([-shifts.sum(axis=2, keepdims=True), shifts], axis=2)
        rates = self.coding.group_rates
        return np.log(np.maximum(rates + shifts, np.minimum(_LEAST_CHANCE, rates / 4)))

    def __call__(self, moments: np.ndarray) -> Categorical:
        coding, rates = self.coding, self.coding.group_rates
        if self.calibration is None:
            proba = np.tile(rates, (moments.shape[1], 1))
        else:
            proba = self.calibration(self._scores(moments))
        return Categorical(
            proba[:, coding.groups] * (coding.rates / rates[coding.groups]), coding.levels, ordered=True
        )


Head = NumberHead | LevelHead
