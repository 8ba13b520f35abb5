"""Choosing the scale on which a real target is modelled."""

import numpy as np

from likely.auto._members import Training
from likely.distributions import Warp
from likely.linear import LinearRegressor
from likely.tables import DenseEncoder

_MOST_ROWS = 3000
# In nats a row. A curved scale must earn its place, since it bends what a linear model would extrapolate.
_LEAST_GAIN = 0.02


def choose_warp(training: Training) -> Warp:
    """Linear, square root or logarithm: the one under which a ridge model best predicts rows it was not fitted on.

    It looks only at the first fold's training rows, half to fit and half to score.
    """
    y, weight = training.y, training.weight
    unit = float(np.average(np.abs(y), weights=weight)) or 1.0
    linear = Warp(1.0, -float(np.average(y, weights=weight)), float(np.std(y)) or unit)
    rows = np.random.default_rng(0).permutation(training.folds[0].train)[:_MOST_ROWS]
    fit, score = rows[::2], rows[1::2]
    # A pile of zeros would make any curved scale look likely, through its slope at zero alone.
    if len(rows) < 40 or y.min() < 0 or np.mean(y == 0) > 0.02 or np.ptp(y[fit]) == 0:
        return linear
    encoder = DenseEncoder(squash=True, normalise_skew=True).fit(training.features.take(fit))
    X_fit, X_score = (encoder.transform(training.features.take(part)) for part in (fit, score))
    if X_fit.shape[1] == 0:
        return linear
    shift = 0.0 if y.min() > 0 else 0.05 * unit

    def log_likelihood(warp: Warp) -> float:
        model = LinearRegressor(standardize=False, noise="constant").fit(X_fit, warp(y[fit]))
        size = np.mean(np.abs(warp(y[score]) - model.predict(X_score)))
        handicap = 0 if warp is linear else _LEAST_GAIN
        return float(np.mean(warp.log_slope(y[score])) - np.log(size + 1e-300)) - handicap

    return max(
        [linear, *(Warp(power, shift, unit, top=2 * float(y.max())) for power in (0.5, 0.0))],
        key=log_likelihood,
    )
