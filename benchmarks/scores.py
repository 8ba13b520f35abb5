"""Held-out scores that several cases share. A split is X, y, X_test, y_test."""

import numpy as np


def loss_and_accuracy(split, proba, floor=1e-15):
    """A probability under `floor` counts as that."""
    codes = np.searchsorted(np.unique(split[1]), split[3])
    return {
        "log_loss": -np.log(np.maximum(proba[np.arange(len(codes)), codes], floor)).mean(),
        "accuracy": np.mean(proba.argmax(axis=1) == codes),
    }


def loss_and_error(split, proba):
    """For peers in float32, whose probabilities can round to zero."""
    log_loss, accuracy = loss_and_accuracy(split, proba, 1e-7).values()
    return {"log_loss": log_loss, "error": 1 - accuracy}


def regression_scores(split, result):
    """A peer gives the means and standard deviations of normal distributions."""
    from scipy import stats

    y, dist = split[3], stats.norm(*result) if isinstance(result, tuple) else result
    low, high = dist.interval(0.9)
    return {
        "nll": -np.mean(dist.logpdf(y)),
        "rmse": np.sqrt(np.mean((y - dist.mean()) ** 2)),
        "coverage_90": np.mean((low <= y) & (y <= high)),
    }
