"""What the tree estimators share: reading their input, their folds, and calibration from held-out rows."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from likely.compute import threads
from likely.distributions import (
    Categorical,
    ClassCalibration,
    Classifier,
    Distribution,
    Regressor,
    ResidualShape,
)
from likely.selection import Fold, averaging_factor, copy_groups, make_folds, with_probes
from likely.tables import TreeEncoder, as_table, infer_schema
from likely.trees._ensemble import Sample, Split
from likely.trees._objectives import ClassObjective, NumberObjective, Objective
from likely.trees._spread import Spread

N_FOLDS = 6


class _TreeShell:
    """A subclass grows its trees in `_grow`, and predicts log probabilities or means in `_predict`."""

    n_jobs: int | None
    random_state: Any
    _training_data: Any
    _averages_folds = True

    def _grow(
        self, splits: Sequence[Split], everything: Sample, objective: Objective, seed: int
    ) -> list[np.ndarray]:
        """Fit, and return the held-out predictions of each split."""
        raise NotImplementedError

    def _predict(self, X: np.ndarray, folds: slice = slice(None)) -> np.ndarray:
        """By the average of these folds' models."""
        raise NotImplementedError

    def _calibrate(
        self,
        held_out: np.ndarray,
        rows: Sample,
        folds: Sequence[Fold],
        probes: Sequence[np.ndarray],
        seed: int,
    ) -> None:
        raise NotImplementedError

    def _distribution(self, prediction: np.ndarray, X: np.ndarray) -> Distribution:
        raise NotImplementedError

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()  # type: ignore[misc]
        tags.input_tags.allow_nan = True
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to an array, in which NaN is allowed, or to a table, which may also hold categories and dates."""
        with threads(self.n_jobs):
            rows = self._read(X, y, sample_weight)
            seed = int(check_random_state(self.random_state).randint(2**31))
            classes = getattr(self, "classes_", None)
            objective = NumberObjective() if classes is None else ClassObjective(max(len(classes), 2))
            strata = None if classes is None else rows.y
            copies = copy_groups(rows.X, rows.y)
            folds = make_folds(len(rows.y), N_FOLDS, strata, copies, random_state=seed)
            folds, probes = with_probes(folds, copies, seed) if classes is None else (folds, [])
            splits = [
                Split(rows.take(fold.train), rows.take(fold.test), self.encoder_.categorical_)
                for fold in folds
            ]
            held_out = np.concatenate(self._grow(splits, rows, objective, seed))
            self._calibrate(
                held_out[np.argsort(np.concatenate([fold.test for fold in folds]))], rows, folds, probes, seed
            )
        return self

    def _read(self, X: Any, y: Any, sample_weight: Any) -> Sample:
        table = as_table(self, X, reset=True)
        recorded = {name: value for name, value in vars(self).items() if name.endswith("_in_")}
        # The row numbers stand in for X, to learn which rows have a weight above zero.
        kept, y, weight = self._training_data(np.arange(len(table))[:, None], y, sample_weight)
        vars(self).update(recorded)
        table = table.take(kept[:, 0]) if len(kept) < len(table) else table
        is_plain = all(cells.is_number and not cells.is_category for cells in table.columns.values())
        self.schema_ = infer_schema(table, as_is=is_plain)
        features = self.schema_.read(table)
        self.encoder_ = TreeEncoder().fit(features, weight=weight)
        return Sample(self.encoder_.transform(features), y, weight)

    def predict_dist(self, X: Any) -> Any:
        """The predictive distribution of each row."""
        check_is_fitted(self)
        with threads(self.n_jobs):
            encoded = self.encoder_.transform(self.schema_.read(as_table(self, X, reset=False)))
            return self._distribution(self._predict(encoded), encoded)


class TreeClassifierShell(_TreeShell, Classifier):
    def _calibrate(
        self,
        held_out: np.ndarray,
        rows: Sample,
        folds: Sequence[Fold],
        probes: Sequence[np.ndarray],
        seed: int,
    ) -> None:
        self.calibration_ = ClassCalibration.fit(held_out[:, : len(self.classes_)], rows.y, rows.weight)

    def _distribution(self, prediction: np.ndarray, X: np.ndarray) -> Distribution:
        return Categorical(self.calibration_(prediction[:, : len(self.classes_)]), self.classes_)


class TreeRegressorShell(_TreeShell, Regressor):
    def _calibrate(
        self,
        held_out: np.ndarray,
        rows: Sample,
        folds: Sequence[Fold],
        probes: Sequence[np.ndarray],
        seed: int,
    ) -> None:
        self.spread_, scale = Spread.fit(
            rows, held_out, np.zeros(len(held_out)), folds, self.encoder_.categorical_, seed
        )
        self.shape_ = ResidualShape.fit(rows.y, held_out, scale, rows.weight)
        if self._averages_folds:
            second = np.concatenate(
                [self._predict(rows.X[part], slice(k, k + 1)) for k, part in enumerate(probes)]
            )
            probed, scale = np.concatenate(probes), np.maximum(scale, 1e-150)
            gaps = (second - held_out[probed]) / scale[probed]
            self.spread_.narrow(averaging_factor(gaps, (rows.y - held_out) / scale, len(folds)))

    def _distribution(self, prediction: np.ndarray, X: np.ndarray) -> Distribution:
        return self.shape_(prediction, self.spread_(X, prediction, np.zeros(len(prediction))))
