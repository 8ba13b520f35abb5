"""The public estimators."""

from typing import Any, Self

import numpy as np

from likely.compute import Moments, row_counts, threads
from likely.distributions import (
    Categorical,
    ClassCalibration,
    Classifier,
    Quantiles,
    Regressor,
    ResidualShape,
)
from likely.neural._losses import ClassLoss, NumberLoss, spread_power
from likely.neural._shell import NeuralShell


class NeuralClassifier(NeuralShell, Classifier):
    """An ensemble of multilayer networks, with calibrated probabilities.

    Width, depth, batch size and learning rate follow from the size of the data. Each network stops
    early on rows that it holds out, and the same rows calibrate the ensemble's mean logits.

    Parameters
    ----------
    n_networks : int
        How many networks are averaged. They train side by side.
    effort : float
        Scales each network's width and most steps, so that its time grows about in proportion.
    categorical_features : sequence of int, optional
        Positions of columns whose numbers are codes of categories. A data frame's text and
        categorical columns need not be listed.
    n_jobs : int, optional
        Threads; all usable cores by default. The model does not depend on it.
    random_state : int, RandomState or None

    Attributes
    ----------
    n_steps_ : ndarray of shape (n_networks,)
        The step at which each network scored best, and began to cool.
    selection_ : Curve
        The first network's held-out score by step.

    Examples
    --------
    >>> from sklearn.datasets import make_moons
    >>> X, y = make_moons(400, noise=0.1, random_state=0)
    >>> NeuralClassifier().fit(X, y).predict([[0, 1], [1, -0.5]]).tolist()
    [0, 1]
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """X is an array, which may hold NaN, a sparse matrix, or a table or its path."""
        with threads(self.n_jobs):
            X, codes, weight, categorical = self._read_training(X, y, sample_weight)
            counts = row_counts(weight, len(codes))
            loss = ClassLoss(codes, _relative(counts), len(self.classes_))
            rows, log_proba = self._fit_networks(X, codes, categorical, loss, classes=codes)
            self.calibration_ = ClassCalibration.fit(log_proba, codes[rows], counts[rows])
        return self

    def predict_dist(self, X: Any) -> Categorical:
        log_proba = self._pooled(X, ClassLoss)
        return Categorical(self.calibration_(log_proba), self.classes_)


class NeuralRegressor(NeuralShell, Regressor):
    """An ensemble of multilayer networks that predict a mean and a spread for each row.

    The spread joins the networks' estimates of the noise with their disagreement. Held-out residuals
    decide how far it is believed, and give the distribution its shape, which may be skewed.
    Parameters and attributes are those of `NeuralClassifier`.

    Examples
    --------
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> X = rng.uniform(0, 1, (1000, 1))
    >>> y = X[:, 0] * rng.normal(1, 0.3, 1000)
    >>> narrow, wide = NeuralRegressor().fit(X, y).predict_dist([[0.1], [0.9]]).std()
    >>> bool(wide > 4 * narrow)
    True
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """X is an array, which may hold NaN, a sparse matrix, or a table or its path."""
        with threads(self.n_jobs):
            X, y, weight, categorical = self._read_training(X, y, sample_weight)
            counts = row_counts(weight, len(y))
            self.y_mean_, self.y_sd_ = _mean_and_sd(y, counts)
            z = (y - self.y_mean_) / (self.y_sd_ or 1.0)
            loss = NumberLoss(z.astype(np.float32), _relative(counts))
            rows, pooled = self._fit_networks(X, y, categorical, loss, classes=None)
            self.spread_power_ = spread_power(z[rows] - pooled[:, 0], pooled[:, 1], counts[rows])
            self.shape_ = ResidualShape.fit(y[rows], *self._in_units_of_y(pooled), counts[rows])
        return self

    def predict_dist(self, X: Any) -> Quantiles:
        mean, spread = self._in_units_of_y(self._pooled(X, NumberLoss))
        return self.shape_(mean, spread)

    def predict(self, X: Any) -> np.ndarray:
        """The mean of each row's predictive distribution."""
        mean, spread = self._in_units_of_y(self._pooled(X, NumberLoss))
        return self.shape_.mean(mean, spread)

    def _in_units_of_y(self, pooled: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.y_mean_ + self.y_sd_ * pooled[:, 0], self.y_sd_ * pooled[:, 1] ** self.spread_power_


def _relative(counts: np.ndarray) -> np.ndarray:
    # The floor keeps a batch of very light rows from weighing nothing in float32.
    return np.maximum(counts / counts.mean(), 1e-12).astype(np.float32)


def _mean_and_sd(y: np.ndarray, counts: np.ndarray) -> tuple[float, float]:
    unit = float(np.ptp(y)) or 1.0  # so that no square overflows or vanishes
    moments = Moments.of((y[:, None] - y[0]) / unit, counts)
    return float(y[0] + moments.mean[0] * unit), float(np.sqrt(moments.variance[0]) * unit)
