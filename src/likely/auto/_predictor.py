"""Applying a fitted model to the rows of one table: distributions, reasons, drift and the columns to write."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from likely.auto._dataset import read_targets
from likely.auto._label_next import rows_to_label
from likely.auto._marginals import Marginals, drift_notices
from likely.auto._predictions import action_columns, decision, describe
from likely.auto._reasons import contributions, reason_columns, unexplained_notices
from likely.auto._target_model import TargetModel
from likely.auto._territory import Territory
from likely.distributions import Distribution
from likely.tables import Features, Predictions, Schema, Table, predictions_for


@dataclass(eq=False)
class Predictor:
    """The parts of a fitted model that predicting needs."""

    schema: Schema
    targets: list[TargetModel]
    dependence: Any  # None for one target
    territory: Territory
    marginals: Marginals
    clock: str | None  # a date column whose later rows the model is known to predict less well
    keys: list[str]  # columns that are no inputs, but say which prediction is whose

    def each_dist(self, features: Features) -> list[Distribution]:
        return [target.predict_dist(features, self.territory) for target in self.targets]

    def joined(self, each: list[Distribution]) -> Distribution:
        if self.dependence is None:
            return each[0]
        return self.dependence(each, [target.name for target in self.targets])

    def drift(self, features: Features) -> dict[str, str]:
        drifted = self.marginals.drifted(self.marginals.count(features), features)
        if self.clock is not None:
            j = list(zip(features.sources, features.parts, strict=True)).index((self.clock, "time"))
            if np.sum(features.values[:, j] > self.territory.ends[1, j]) > len(features) / 2:
                return {self.clock: "later"} | drifted
        return drifted

    def contributions(self, features: Features) -> dict[str, np.ndarray]:
        return self._named(
            [
                contributions(target, self.marginals, self.territory, features, dist)
                for target, dist in zip(self.targets, self.each_dist(features), strict=True)
            ]
        )

    def columns(
        self,
        table: Table,
        interval: float,
        quantiles: Sequence[float],
        costs: Any,
        abstain: float | None,
        keep: Sequence[str],
        explain: bool,
        label_next: int | None,
    ) -> Predictions:
        features = self.schema.read(table)
        notices, first = drift_notices(self.drift(features)), {}
        if label_next is not None:
            pool = self._unlabelled(table)
            rows = pool[rows_to_label(self.targets, features.take(pool), label_next)]
            first["row"] = table.positions[rows] + 1
            table, features = table.take(rows), features.take(rows)
        self.territory.add_notes(features)
        by_target = []
        for target, dist in zip(self.targets, self.each_dist(features), strict=True):
            own = describe(dist, interval, quantiles)
            if costs is not None or abstain is not None:
                own |= action_columns(decision(dist, table, costs, abstain))
            if explain:
                effects = contributions(target, self.marginals, self.territory, features, dist)
                own |= reason_columns(effects, table, dist)
                notices += unexplained_notices(target)
            by_target.append(own)
        written, odd_rows = predictions_for(
            table, self.schema, features, first | self._named(by_target), keep=keep, keys=self.keys
        )
        return Predictions(written, notices + odd_rows)

    def _unlabelled(self, table: Table) -> np.ndarray:
        """The rows with a blank target, if the table has any; else all rows."""
        names, base = [target.name for target in self.targets], self.targets[0].base_rate
        if len(table) and all(map(table.matches, names)):
            blank = read_targets(table, names, base.task)[1]
            if blank.any():
                return np.flatnonzero(blank)
        return np.arange(len(table))

    def _named(self, by_target: list[dict[str, np.ndarray]]) -> dict[str, np.ndarray]:
        """All targets' columns. With several, each name is prefixed by its target's."""
        if len(by_target) == 1:
            return by_target[0]
        return {
            f"{target.name}_{name}": values
            for target, own in zip(self.targets, by_target, strict=True)
            for name, values in own.items()
        }
