"""The model that `likely reduce` saves: from a table's columns to the scores of its rows."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from likely.compute import threads
from likely.factors._no_target import refuse_decisions
from likely.tables import DenseEncoder, Features, Predictions, Schema, predictions_for, read_table, to_frame

_RARE_LEVEL = 0.01  # of the rows


class Reducer:
    """A schema, an encoding and a fitted factor model: it gives the scores of any table with the same columns.

    The model's inputs, named in `names`, are the encoder's `outputs` times `units`.
    """

    def __init__(self, schema: Schema, features: Features, *, scale: bool, method: str) -> None:
        self.schema, self.allow_gaps, self.n_jobs = schema, method != "ica", None
        self.encoder = DenseEncoder(normalise_skew=scale).fit(features)
        scaling, n_numbers = self.encoder.scaling_, len(self.encoder.numeric_)
        # A gap is handled by the model, so it needs no column to mark it, unless it is all that varies.
        is_flat = np.isinf(scaling.scale)
        marks = n_numbers + np.flatnonzero(is_flat[self.encoder.gapped_])
        others = np.arange(n_numbers + len(self.encoder.gapped_), len(self.encoder.names_))
        others = np.setdiff1d(others, _idle_levels(self.encoder, features, method))
        self.outputs = np.r_[np.flatnonzero(~is_flat), marks, others]
        self.units = np.ones(len(self.outputs))
        if not scale:
            self.units[: np.sum(~is_flat)] = scaling.scale[~is_flat]
        self.model: Any = None

    @property
    def names(self) -> list[str]:
        return [self.encoder.names_[j] for j in self.outputs.tolist()]

    def inputs(self, features: Features) -> np.ndarray:
        """What the model is given: a column for each of `names`."""
        X = self.encoder.transform(features)
        if self.allow_gaps:
            gaps = np.isnan(features.values[:, features.n_levels == 0])
            X[:, : gaps.shape[1]][gaps] = np.nan
        X = X.take(self.outputs, axis=1)
        return X if (self.units == 1).all() else X * self.units.astype(np.float32)

    def score_columns(self, features: Features) -> dict[str, np.ndarray]:
        with threads(self.n_jobs):
            scores = self.model.transform(self.inputs(features)).astype(np.float32)
        return {f"component_{number}": column for number, column in enumerate(scores.T, 1)}

    def prediction_columns(self, table: Any, *, keep: Sequence[str] = (), **options: Any) -> Predictions:
        """The table's identifiers and the columns to `keep`, then `component_1` and so on, and a `note`."""
        refuse_decisions(**options)
        table = read_table(table)
        features = self.schema.read(table)
        return predictions_for(table, self.schema, features, self.score_columns(features), keep=keep)

    def transform(self, table: Any) -> Any:
        """The scores alone, as a data frame of the kind that `table` is."""
        return to_frame(self.score_columns(self.schema.read(table)), like=table)


def _idle_levels(encoder: DenseEncoder, features: Features, method: str) -> list[int]:
    """The 0/1 columns that would each claim a component, and say nothing about the other columns.

    They are a category's rare values and, for factor analysis, the commonest, which the rest fix exactly.
    """
    idle: list[int] = []
    shares = encoder.transform(features.take(slice(None, None, -(-len(features) // 20_000)))).mean(axis=0)
    for _, places, _ in encoder.indicators_:
        if len(levels := np.unique(places)) > 2:
            levels = levels[np.argsort(-shares[levels], kind="stable")]
            idle += levels[2:][shares[levels[2:]] < _RARE_LEVEL].tolist()
            idle += levels[:1].tolist() if method == "factors" else []
    return idle
