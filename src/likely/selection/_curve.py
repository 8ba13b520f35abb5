"""The curve that a complexity was chosen from."""

from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(eq=False)
class Curve:
    """A score for each value of one parameter, and the value chosen. Models keep theirs in `selection_`."""

    parameter: str
    values: np.ndarray
    scores: np.ndarray
    score_name: str
    chosen: Any
    errors: np.ndarray | None = None  # standard errors of the scores
    train_scores: np.ndarray | None = None

    def to_frame(self) -> Any:
        """The curve as a pandas data frame."""
        import pandas as pd

        columns = {
            self.parameter: self.values,
            self.score_name: self.scores,
            "standard_error": self.errors,
            f"train_{self.score_name}": self.train_scores,
        }
        return pd.DataFrame({name: list(column) for name, column in columns.items() if column is not None})

    def plot(self, ax: Any = None) -> Any:
        """Draw the curve on Matplotlib axes, and return them."""
        from likely import reports

        return reports.plot_curve(self, ax)
