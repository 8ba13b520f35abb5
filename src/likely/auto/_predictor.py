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
from likely.auto._time_order import TimeCheck
from likely.distributions import Categorical, Distribution
from likely.tables import Features, Predictions, Schema, Table, predictions_for


@dataclass(eq=False)
class Predictor:
    """The parts of a fitted model that predicting needs."""

    schema: Schema
    targets: list[TargetModel]
    dependence: Any  # None for one target
    territory: Territory
    marginals: Marginals
    time_check: TimeCheck | None
    keys: list[str]  # columns that are no inputs, but say which prediction is whose

    def each_dist(self, features: Features) -> list[Distribution]:
        is_later = self._later(features)
        return [target.predict_dist(features, self.territory, is_later) for target in self.targets]

    def _later(self, features: Features) -> np.ndarray:
        """The rows that come after all training rows, if such rows are known to be predicted much less well."""
        check = self.time_check
        if check is None or check.column is None or not check.is_headline:
            return np.zeros(len(features), bool)
        j = list(zip(features.sources, features.parts, strict=True)).index((check.column, "time"))
        return features.values[:, j] > self.territory.ends[1, j]

    def add_notes(self, features: Features) -> None:
        """Say in the features' notes which rows are far from the training rows, and which are copies of one.

        Call it after predicting, since a row with a note is not taken for a copy.
        """
        copies = [row for target in self.targets for row in target.copies(features)[0].tolist()]
        features.notes |= dict.fromkeys(copies, "a copy of a training row")
        self.territory.add_notes(features)

    def joined(self, each: list[Distribution]) -> Distribution:
        if self.dependence is None:
            return each[0]
        return self.dependence(each, [target.name for target in self.targets])

    def drift(self, features: Features) -> dict[str, str]:
        drifted = self.marginals.drifted(self.marginals.count(features), features)
        if self.time_check is not None and self._later(features).sum() > len(features) / 2:
            return {str(self.time_check.column): "later"} | drifted
        return drifted

    def contributions(self, features: Features) -> dict[str, np.ndarray]:
        pairs = zip(self.targets, self.each_dist(features), strict=True)
        return self._named([self._contributions(target, features, dist) for target, dist in pairs])

    def _contributions(
        self, target: TargetModel, features: Features, dist: Distribution
    ) -> dict[str, np.ndarray]:
        effects = contributions(target, self.marginals, self.territory, features, dist)
        shrinking = np.where(self._later(features) & isinstance(dist, Categorical), target.caution, 1)
        return {name: effect / shrinking for name, effect in effects.items()}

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
        by_target = []
        for target, dist in zip(self.targets, self.each_dist(features), strict=True):
            own = describe(dist, interval, quantiles)
            if costs is not None or abstain is not None:
                own |= action_columns(decision(dist, table, costs, abstain))
            if explain:
                own |= reason_columns(self._contributions(target, features, dist), table, dist)
                notices += unexplained_notices(target)
            by_target.append(own)
        self.add_notes(features)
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
