"""`MixtureClassifier`: a mixture for each class."""

from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from likely.compute import parallel_map, row_counts, threads
from likely.distributions import Categorical, ClassCalibration, Classifier
from likely.mixtures._class_fits import ClassFitter, class_log_proba
from likely.mixtures._encoding import find_encoding
from likely.mixtures._search import plan
from likely.mixtures._shell import ARRAY, MixtureShell, generator, map_log_joint
from likely.selection import Curve, copy_groups, make_folds

_ENOUGH_HELD_OUT = 3000  # further folds are not fitted once so many rows have been scored


class _Trial(NamedTuple):
    per_class: int
    uses_unlabelled: bool
    calibration: ClassCalibration
    losses: np.ndarray  # of each held-out row, after calibration
    weight: np.ndarray

    @property
    def loss(self) -> float:
        return float(np.average(self.losses, weights=self.weight))

    def beats(self, other: "_Trial") -> bool:
        """By more than one standard error of the difference."""
        deviation = self.losses - other.losses - (self.loss - other.loss)
        return bool(other.loss - self.loss > np.sqrt(self.weight @ deviation**2) / self.weight.sum() + 1e-6)


class MixtureClassifier(MixtureShell, Classifier):
    """Mixture discriminant analysis with calibrated output, which can also learn from unlabelled rows.

    Each class is a mixture like `Mixture`'s, so columns may be of mixed kinds and have blanks. The form of
    the covariances is chosen by evidence. Held-out folds choose the number of components, decide whether
    unlabelled rows do harm, and calibrate the probabilities.

    Parameters
    ----------
    n_components : int or "auto"
        For each class; a class gets at most one for every five labelled rows. "auto" doubles it from 1 for
        as long as the held-out log loss falls.
    max_components : int
    covariance, categorical, n_jobs, random_state
        As for `Mixture`.

    Attributes
    ----------
    n_components_ : int
    selection_ : Curve or None
        The held-out log loss of each number tried.
    covariance_ : str
    used_unlabelled_ : bool
        False if there were none, or if they made held-out predictions plainly worse.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> X, y = rng.normal(size=(200, 2)) + np.tile([[0, 0], [6, 6]], (100, 1)), np.tile(["a", "b"], 100)
    >>> MixtureClassifier().fit(X[:10], y[:10], unlabelled=X[10:]).predict([[5.0, np.nan]]).tolist()
    ['b']
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, unlabelled: Any = None) -> Self:
        """`unlabelled` rows have the columns of `X`, and are taken to come from the same classes."""
        self._check_settings()
        X, categories = self._read_training(X)
        named = {
            name: vars(self)[name] for name in ("n_features_in_", "feature_names_in_") if name in vars(self)
        }
        X, codes, weight = self._training_data(X, y, sample_weight, **ARRAY)
        self.__dict__.update(named)  # validation saw only the columns that are used, and no names
        weight = row_counts(weight, len(X))
        unlabelled = self._read_query(unlabelled) if unlabelled is not None and len(unlabelled) else None
        seed = int(generator(self.random_state).integers(2**31))
        with threads(self.n_jobs):
            every, counts = X, weight
            if unlabelled is not None:
                every, counts = np.concatenate([X, unlabelled]), np.r_[weight, np.ones(len(unlabelled))]
            self.encoding_ = find_encoding(every, counts, categories)
            new_fitter = partial(ClassFitter, *plan(self.encoding_, every, counts.sum(), self.covariance))
            self._choose(_Folds(new_fitter, X, codes, weight, unlabelled, seed))
            used = unlabelled if self.used_unlabelled_ else None
            fit, self.component_classes_ = new_fitter(X, codes, weight).fit(self.n_components_, used, seed)
        self._keep(fit.estimate.components)
        self.covariance_ = fit.estimate.shape.form
        return self

    def _choose(self, folds: "_Folds") -> None:
        is_auto, has_unlabelled = isinstance(self.n_components, str), folds.unlabelled is not None
        self.n_components_ = 1 if is_auto else int(self.n_components)
        self.used_unlabelled_ = has_unlabelled
        self.calibration_: ClassCalibration | None = None
        self.selection_: Curve | None = None
        if not folds.folds:
            return
        chosen = folds.trial(self.n_components_, has_unlabelled)
        trials = [chosen]
        while is_auto and trials[-1].per_class < self.max_components:
            trials.append(folds.trial(min(2 * trials[-1].per_class, self.max_components), has_unlabelled))
            if trials[-1].beats(chosen):
                chosen = trials[-1]
            elif trials[-1].per_class > 2 * chosen.per_class or chosen.beats(trials[-1]):
                break
        if is_auto:
            values, losses = np.array([(trial.per_class, trial.loss) for trial in trials]).T
            self.selection_ = Curve("n_components", values.astype(int), losses, "log_loss", chosen.per_class)
        if has_unlabelled and (without := folds.trial(chosen.per_class, False)).beats(chosen):
            chosen = without
        self.n_components_, self.used_unlabelled_, self.calibration_ = chosen[:3]

    def predict_dist(self, X: Any) -> Categorical:
        """The class probabilities of each row, given its known cells."""
        check_is_fitted(self, "components_")

        def proba(log_joint: np.ndarray) -> np.ndarray:
            log_proba = class_log_proba(log_joint, self.component_classes_, len(self.classes_))
            if self.calibration_ is None:  # no class had two rows to hold one out from
                return (np.exp(log_proba) + 1 / len(self.classes_)) / 2
            return self.calibration_(log_proba)

        return Categorical(self._map_log_joint(X, proba), self.classes_)


class _Folds:
    """Held-out predictions for any number of components, on the same folds."""

    def __init__(
        self,
        new_fitter: Any,
        X: np.ndarray,
        codes: np.ndarray,
        weight: np.ndarray,
        unlabelled: np.ndarray | None,
        seed: int,
    ) -> None:
        self.new_fitter, self.X, self.codes, self.weight = new_fitter, X, codes, weight
        self.unlabelled, self.seed, self.n_classes = unlabelled, seed, int(codes.max()) + 1
        self.folds: list[tuple[np.ndarray, np.ndarray]] = []
        if not 1 < self.n_classes < len(codes):
            return
        for train, test in make_folds(len(codes), 5, codes, copy_groups(X, codes), random_state=seed):
            test = test[np.isin(codes[test], codes[train])]
            if len(test) and sum(len(held) for _, held in self.folds) < _ENOUGH_HELD_OUT:
                self.folds.append((train, test))

    def trial(self, per_class: int, uses_unlabelled: bool) -> _Trial:
        def predict(fold: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
            train, test = fold
            fitter = self.new_fitter(self.X[train], self.codes[train], self.weight[train])
            fit, owners = fitter.fit(per_class, self.unlabelled if uses_unlabelled else None, self.seed)
            by_class = partial(class_log_proba, owners=owners, n_classes=self.n_classes)
            return map_log_joint(fitter.space, fit.estimate.natural, self.X[test], by_class)

        scores = np.concatenate(parallel_map(predict, self.folds))
        rows = np.concatenate([test for _, test in self.folds])
        codes, weight = self.codes[rows], self.weight[rows]
        calibration = ClassCalibration.fit(scores, codes, weight)
        losses = -np.log(calibration(scores)[np.arange(len(rows)), codes])
        return _Trial(per_class, uses_unlabelled, calibration, losses, weight)
