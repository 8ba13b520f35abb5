"""How well predictions did on rows that the model had not seen."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from likely.distributions import (
    Categorical,
    Distribution,
    Reliability,
    mean_and_error,
    reliability,
    score_table,
)

_MOST_EXAMPLES = 300
# A gain over the base rate counts once it is this many standard errors: chance gives that under 1% of the time.
_CONVINCING = 2.5
_FEWEST_ROWS = 8  # for a standard error to mean anything
_NEGLIGIBLE = 1e-3  # as a share of the base rate's loss


class Examples(NamedTuple):
    """Some rows' true values beside their predicted mean and 90% interval."""

    actual: np.ndarray
    mean: np.ndarray
    lower: np.ndarray
    upper: np.ndarray


@dataclass(eq=False)
class Assessment:
    """Scores by name, the first being the headline, and what a report plots.

    Classes have log_loss, accuracy, brier and calibration_error, and crps if they are ordered. Numbers and
    counts have crps, log_loss, absolute_error, rmse, coverage (of 90% intervals) and calibration_error.
    Several targets together have their joint log_loss, and the mean accuracy and brier, or coverage.
    """

    n_rows: int
    weight: float  # of those rows together
    scores: dict[str, float]
    errors: dict[str, float]  # standard errors; none for calibration_error
    base_scores: dict[str, float]  # of predicting the training rows' base rate for every row
    beats_base_rate: bool  # by more than chance
    gain_error: float  # the standard error of the headline's gain over the base rate
    reliability: Reliability | None = field(default=None, repr=False)  # one target only
    classes: np.ndarray | None = field(default=None, repr=False)
    # (true class, predicted class), in rows or their weight
    confusion: np.ndarray | None = field(default=None, repr=False)
    examples: Examples | None = field(default=None, repr=False)  # numbers and counts only

    @property
    def headline(self) -> str:
        return next(iter(self.scores))


def assess(
    dist: Distribution,
    base: Distribution,
    y: np.ndarray,
    weight: np.ndarray | None = None,
    groups: np.ndarray | None = None,
) -> Assessment:
    """Score `dist`, and the base rate `base`, against `y`. The rows of one of `groups` count as one for errors."""
    assessment = _compare(score_table(dist, y), score_table(base, y), weight, groups)
    curve = assessment.reliability = reliability(dist, y, weight)
    assessment.scores["calibration_error"] = curve.error
    if isinstance(dist, Categorical):
        assessment.classes, assessment.confusion = dist.classes, _confusion(dist, y, weight)
    else:
        shown = np.sort(np.random.default_rng(0).permutation(len(dist))[:_MOST_EXAMPLES])
        assessment.examples = Examples(y[shown], dist[shown].mean(), *dist[shown].interval(0.9))
    return assessment


def allow_for_averaging(assessment: Assessment, narrowing: float) -> None:
    """Widen the errors of one fold's scores, given that the whole model's residuals are `narrowing` times its own."""
    scores, errors = assessment.scores, assessment.errors
    gains = {
        name: (1 - narrowing) * scores[name] for name in ("crps", "absolute_error", "rmse") if name in scores
    }
    for name, gain in (gains | {"log_loss": -math.log(narrowing)}).items():
        errors[name] = math.hypot(errors[name], gain)


def assess_jointly(
    scores: dict[str, np.ndarray],
    bases: Sequence[Distribution],
    truth: np.ndarray,
    weight: np.ndarray | None = None,
    groups: np.ndarray | None = None,
) -> Assessment:
    """Set the rows' joint `scores` for several targets beside those of their independent base rates."""
    tables = [score_table(base, y) for base, y in zip(bases, truth.T, strict=True)]
    base_scores = {name: np.mean([table[name] for table in tables], axis=0) for name in scores}
    base_scores["log_loss"] *= len(tables)
    return _compare(scores, base_scores, weight, groups)


def _compare(
    rows: dict[str, np.ndarray],
    base_rows: dict[str, np.ndarray],
    weight: np.ndarray | None,
    groups: np.ndarray | None,
) -> Assessment:
    (scores, errors), (base_scores, _) = _averages(rows, weight, groups), _averages(base_rows, weight, groups)
    headline = next(iter(rows))
    gain, gain_error = mean_and_error(base_rows[headline] - rows[headline], weight, groups)
    # A wild row costs the model and the base rate alike, and must not make every gain look negligible.
    usual = np.minimum(base_rows[headline], np.quantile(base_rows[headline], 0.99, method="lower"))
    n_rows = len(rows[headline])
    return Assessment(
        n_rows,
        float(n_rows if weight is None else weight.sum()),
        scores,
        errors,
        base_scores,
        is_convincing(gain, gain_error, np.average(usual, weights=weight), n_rows),
        gain_error,
    )


def is_convincing(gain: float, error: float, base_loss: float, n_rows: int) -> bool:
    """Whether a gain over the base rate is neither chance nor negligible."""
    return bool(gain > _CONVINCING * error + _NEGLIGIBLE * abs(base_loss)) and n_rows >= _FEWEST_ROWS


def _averages(
    rows: dict[str, np.ndarray], weight: np.ndarray | None, groups: np.ndarray | None
) -> tuple[dict[str, float], dict[str, float]]:
    scores, errors = {}, {}
    for name, values in rows.items():
        score, error = mean_and_error(values, weight, groups)
        if name == "squared_error":
            name, score, error = "rmse", score**0.5, error / (2 * score**0.5) if score else 0.0
        scores[name], errors[name] = score, error
    return scores, errors


def _confusion(dist: Categorical, y: np.ndarray, weight: np.ndarray | None) -> np.ndarray:
    K, codes = len(dist.classes), dist.codes(y)
    known = codes >= 0
    cells = codes[known] * K + dist.proba[known].argmax(axis=1)
    return np.bincount(cells, None if weight is None else weight[known], K * K).reshape(K, K)
