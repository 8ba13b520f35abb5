"""What boosting minimises, for each kind of target.

An objective turns predictions (log probabilities for classes, else means) into raw scores and back.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from likely.trees._ensemble import log_proba

_TINY = 1e-12


@dataclass(frozen=True)
class ClassObjective:
    """Log loss, over the codes 0 to `n_classes` - 1. A class need not occur in the rows."""

    n_classes: int
    score_name = "log_loss"

    @property
    def settings(self) -> dict[str, Any]:
        if self.n_classes == 2:
            return {"objective": "binary"}
        return {"objective": "multiclass", "num_class": self.n_classes}

    def base_rate(self, y: np.ndarray, weight: np.ndarray | None) -> np.ndarray:
        counts = np.bincount(y, None if weight is None else weight / weight.mean(), self.n_classes) + 0.5
        return np.log(counts / counts.sum())[None, :]

    def to_raw(self, prediction: np.ndarray) -> np.ndarray:
        return prediction[:, 1:] - prediction[:, :1] if self.n_classes == 2 else prediction

    def from_raw(self, raw: np.ndarray) -> np.ndarray:
        return log_proba(raw)

    def from_lightgbm(self, output: np.ndarray) -> np.ndarray:
        proba = np.column_stack([1 - output, output]) if self.n_classes == 2 else output
        return np.log(np.maximum(proba, _TINY))

    def losses(self, prediction: np.ndarray, y: np.ndarray) -> np.ndarray:
        return -prediction[np.arange(len(y)), y]


@dataclass(frozen=True)
class NumberObjective:
    """Squared error; or, with a log link, the deviance of a Poisson (`power` 1) or a gamma (`power` 2)."""

    power: int = 0

    @property
    def score_name(self) -> str:
        return "deviance" if self.power else "squared_error"

    @property
    def settings(self) -> dict[str, Any]:
        return {"objective": ("l2", "poisson", "gamma")[self.power]}

    def base_rate(self, y: np.ndarray, weight: np.ndarray | None) -> np.ndarray:
        return np.array([np.average(y, weights=weight)])

    def to_raw(self, prediction: np.ndarray) -> np.ndarray:
        return (np.log(np.maximum(prediction, _TINY)) if self.power else prediction)[:, None]

    def from_raw(self, raw: np.ndarray) -> np.ndarray:
        return np.exp(np.minimum(raw[:, 0], 200)) if self.power else raw[:, 0]

    def from_lightgbm(self, output: np.ndarray) -> np.ndarray:
        return output.copy()  # LightGBM reuses its buffer

    def losses(self, prediction: np.ndarray, y: np.ndarray) -> np.ndarray:
        if self.power == 0:
            return (prediction - y) ** 2
        if self.power == 1:
            return 2 * special.kl_div(y, prediction)
        return 2 * (y / prediction - np.log(y / prediction) - 1)


Objective = ClassObjective | NumberObjective
