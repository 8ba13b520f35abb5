"""The naive Bayes estimator."""

import warnings
from collections.abc import Callable, Iterable
from copy import copy
from functools import cached_property
from numbers import Real
from typing import Any, Self

import numpy as np
from scipy import sparse, special
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from likely.compute import (
    Rows,
    map_reduce,
    map_rows,
    parallel_map,
    require_memory,
    require_same_rows,
    row_counts,
    threads,
)
from likely.distributions import Categorical, ClassCalibration, Classifier, validated
from likely.errors import InputError
from likely.linear._products import canonical
from likely.linear._stream import Reader, Summary, survey
from likely.linear.naive_bayes import _core, _em, _frames, _held_out
from likely.linear.naive_bayes._inference import Profile, given_kinds, plan_columns, profile_of
from likely.linear.naive_bayes._kinds import Linear
from likely.linear.naive_bayes._summary import summary_table
from likely.selection import Curve

_ARRAY: dict[str, Any] = {
    "accept_sparse": "csr",
    "dtype": [np.float64, np.float32],
    "ensure_all_finite": "allow-nan",
}
_GRIDS = {"alpha": (0.001, 0.01, 0.1, 0.3, 1.0, 3.0, 10.0), "var_smoothing": (0.001, 0.01, 0.1, 1.0, 10.0)}
_USUAL = {"alpha": 1.0, "var_smoothing": 0.1}


class NaiveBayesClassifier(Classifier):
    """Naive Bayes for any mix of flags, counts, categories and measurements, with calibrated output.

    Columns are taken as independent within a class, and a missing value (NaN, None) is left out of
    the product. That is rarely true and makes raw naive Bayes far too sure, so its scores are
    calibrated. Smoothing and calibration both come from leave-one-out scores, which have a closed
    form here; on large input they are those of a sample of up to 20,000 distinct rows.

    Parameters
    ----------
    kinds : "auto", str, list or dict
        "bernoulli", "multinomial", "categorical", "gaussian" or "ignore": one for all columns, a list
        of one each, or a dict by column name or position. Where none is given, text is categorical, a
        column of two values Bernoulli, a block of 20 or more mostly-zero counts multinomial, a
        constant is ignored, and any other column is Gaussian.
    alpha : float or "auto"
        The count added to every outcome of the discrete columns.
    var_smoothing : float or "auto"
        The share of a Gaussian column's overall variance that is added to each class's.
    calibrate : bool
        False gives the raw posterior.
    unlabelled_weight : float or "auto"
        What one unlabelled row counts for in EM, beside 1 for a labelled row. With "auto", folds of
        the labelled rows choose whether all unlabelled rows weigh 5, 1 or 0 times as much as they do.
    n_jobs : int or None
        Threads; all usable cores by default.

    Attributes
    ----------
    kinds_ : ndarray of str
        The kind of each column.
    alpha_, var_smoothing_, unlabelled_weight_ : float
    selection_ : Curve or None
        The leave-one-out log loss of each `alpha`, or else each `var_smoothing`.
    selections_ : dict
        The curve of every setting that was chosen, by name.
    n_iter_, converged_
        Of EM; 0 and True without unlabelled rows.

    Examples
    --------
    >>> X = [["red", 1.0], ["red", 1.2], ["red", None], ["blue", 3.1], ["blue", 2.9], [None, 3.3]]
    >>> model = NaiveBayesClassifier().fit(X, ["a", "a", "a", "b", "b", "b"])
    >>> model.kinds_.tolist(), model.predict([["blue", 3.0]]).tolist()
    (['categorical', 'gaussian'], ['b'])
    """

    def __init__(
        self,
        kinds: Any = "auto",
        *,
        alpha: float | str = "auto",
        var_smoothing: float | str = "auto",
        calibrate: bool = True,
        unlabelled_weight: float | str = "auto",
        n_jobs: int | None = None,
    ) -> None:
        self.kinds = kinds
        self.alpha = alpha
        self.var_smoothing = var_smoothing
        self.calibrate = calibrate
        self.unlabelled_weight = unlabelled_weight
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, unlabelled: Any = None) -> Self:
        """Fit to the labelled rows, then by EM to any `unlabelled` rows, which have the columns of `X`."""
        self._check_settings()
        X, codes, weight, unlabelled = self._read_training(X, y, sample_weight, unlabelled)
        with threads(self.n_jobs):
            chunks = [*Rows(X, None, weight)]
            if unlabelled is not None:
                chunks += Rows(unlabelled, None, np.ones(unlabelled.shape[0]))
            self._plan(X, map_reduce(profile_of, chunks, Profile.merge), chunks)
            K = len(self.classes_)
            statistics = _core.count(self.groups_, [(X, codes, weight)], K)
            self._learn(statistics, lambda: _held_out.hold_out(self.groups_, X, codes, weight, K), unlabelled)
        return self

    def fit_stream(self, chunks: Iterable[tuple[Any, ...]]) -> Self:
        """Fit to chunks of `(X, y)` or `(X, y, weight)` that can be iterated again, in bounded memory.

        X holds numbers and blanks. All rows are counted, and a sample chooses smoothing and calibration.
        """
        self._check_settings()
        reader, summary = Reader(clone(self), _ARRAY, strata=np.asarray), Summary(profile_of, Profile.merge)
        with threads(self.n_jobs):
            stream = survey(chunks, reader, summary)
            self.classes_, K = stream.classes(), len(stream.labels)
            stream.name_columns(self)
            self.column_names_ = stream.source.names
            self.levels_: dict[int, list[str]] = {}
            self.frame_kind_ = stream.library if stream.library in ("polars", "pyarrow") else "pandas"
            stream = stream.coded(np.arange(K)).weighted(stream.as_copies)
            X, codes, weight, _ = stream.sample
            self._plan(X, stream.summary, stream.chunks)
            statistics = _core.count(self.groups_, stream.chunks, K)
            require_same_rows(statistics.class_weight.sum(), stream.total_weight)

            def hold_out() -> _held_out.HeldOut:
                held = _held_out.hold_out(self.groups_, X, codes, weight, K)
                stands_for = statistics.class_weight / np.bincount(codes, weight)
                return held._replace(weight=held.weight * stands_for[held.codes])

            self._learn(statistics, hold_out, None)
        return self

    def _learn(
        self, statistics: _core.Statistics, hold_out: Callable[[], _held_out.HeldOut], unlabelled: Any
    ) -> None:
        self.class_prior_ = statistics.class_weight / statistics.class_weight.sum()
        self.selections_: dict[str, Curve] = {}
        self.unlabelled_weight_, self.n_iter_, self.converged_ = 0.0, 0, True
        self.calibration_: ClassCalibration | None = None
        left_out = _held_out.LeftOut(self.groups_, statistics, hold_out)
        self.alpha_, self.var_smoothing_ = (
            self._choose(name, left_out, for_em=unlabelled is not None) for name in _GRIDS
        )
        if self.groups_ and unlabelled is not None:
            statistics = self._learn_from(unlabelled, statistics, left_out.held)
        elif self.groups_ and self.calibrate:
            self._calibrate(left_out.scores(self._smoothing), left_out.held)
        self.selection_ = next(iter(self.selections_.values()), None)
        self.class_weight_, self.sums_ = statistics
        self._models = _core.log_likelihoods(self.groups_, statistics, self._smoothing)

    def predict_dist(self, X: Any) -> Categorical:
        """The class probabilities of each row. A category not seen in training counts as missing."""
        check_is_fitted(self, "sums_")
        X = self._read_query(X)
        with threads(self.n_jobs):
            return Categorical(map_rows(lambda chunk: self._proba(chunk[0]), self._chunks(X)), self.classes_)

    def summary(self) -> Any:
        """A table of what each class looks like: a row for each class of each column, or level of one.

        Discrete columns have a `probability`, and Gaussian ones a `mean` and `sd`. `evidence` is how far
        one draw of that term sets the class apart from the others, as a log ratio or, for Gaussian
        columns, a gap in standard deviations.
        """
        check_is_fitted(self, "sums_")
        statistics = _core.Statistics(self.class_weight_, self.sums_)
        pairs = zip(self.groups_, statistics.tallies, strict=True)
        described = {
            group.kind: group.describe(tally, self._smoothing[group.parameter]) for group, tally in pairs
        }
        names = self.column_names_ or [f"x{j}" for j in range(self.n_features_in_)]
        return summary_table(
            described, names, self.levels_, self.classes_, self.class_prior_, self.frame_kind_
        )

    def _check_settings(self) -> None:
        for name in ("alpha", "var_smoothing", "unlabelled_weight"):
            value, may_be_zero = getattr(self, name), name != "alpha"
            is_number = isinstance(value, Real) and 0 <= float(value) < np.inf and (value != 0 or may_be_zero)
            if not is_number and value != "auto":
                raise InputError(f'{name} must be "auto" or a positive number, not {value!r}.')

    def _read_training(self, X: Any, y: Any, sample_weight: Any, unlabelled: Any) -> tuple[Any, ...]:
        self.column_names_, self.levels_, self.frame_kind_ = None, {}, "pandas"
        frame = _frames.as_frame(X)
        if frame is not None:
            self.frame_kind_ = (
                "pandas" if frame.implementation.is_pandas_like() else frame.implementation.value
            )
            if all(isinstance(name, str) for name in frame.columns):
                self.column_names_ = frame.columns
            self.n_features_in_ = len(frame.columns)
            others = [] if (other := _frames.as_frame(unlabelled)) is None else [self._aligned(other)]
            self.levels_ = _frames.text_levels([frame, *others])
            X = _frames.to_matrix(frame, self.levels_)
        X, codes, weight = self._training_data(X, y, sample_weight, **_ARRAY)
        if self.column_names_:
            self.feature_names_in_ = np.array(self.column_names_, dtype=object)
        if unlabelled is not None:
            unlabelled = self._read_query(unlabelled) if np.shape(unlabelled)[:1] != (0,) else None
        return canonical(X), codes, row_counts(weight, len(codes)), unlabelled

    def _read_query(self, X: Any) -> Any:
        frame = _frames.as_frame(X, force=bool(self.levels_))
        if frame is not None:
            X = _frames.to_matrix(self._aligned(frame), self.levels_)
        X = validated(copy(self), X, **_ARRAY)  # as if to fit a copy, since columns are already matched
        self._check_width(X.shape[1])
        return canonical(X)

    def _aligned(self, frame: Any) -> Any:
        if self.column_names_ and any(isinstance(name, str) for name in frame.columns):
            return _frames.by_name(frame, self.column_names_)
        self._check_width(len(frame.columns))
        return frame

    def _check_width(self, width: int) -> None:
        if width != self.n_features_in_:
            raise InputError(
                f"X has {width} features, but {type(self).__name__} is expecting {self.n_features_in_} "
                "features as input. Give the columns that it was fitted with."
            )

    def _plan(self, X: Any, profile: Profile, chunks: Iterable[Any]) -> None:
        given = given_kinds(self.kinds, X.shape[1], self.column_names_, self.levels_)
        self.groups_ = plan_columns(profile, chunks, given, sparse.issparse(X))
        self.kinds_ = np.full(X.shape[1], "ignore", dtype="U11")
        for group in self.groups_:
            self.kinds_[group.positions] = group.kind
        terms, K = X.shape[1] + sum(map(len, self.levels_.values())), len(self.classes_)
        job = f"Naive Bayes with {terms:,} columns or levels and {K:,} classes"
        require_memory(100 * terms * K, job, "Drop identifier columns and rare words.")

    def _chunks(self, X: Any) -> Rows:
        return _core.blocks(self.groups_, len(self.classes_), X)

    def _choose(self, name: str, left_out: _held_out.LeftOut, *, for_em: bool) -> float:
        if (given := getattr(self, name)) != "auto":
            return float(given)
        if all(group.parameter != name for group in self.groups_):
            return _USUAL[name]
        # Heavier smoothing would blur EM's classes into one.
        grid = [value for value in _GRIDS[name] if not for_em or value <= _USUAL[name]]
        self.selections_[name] = left_out.choose(name, grid)
        return self.selections_[name].chosen

    @property
    def _smoothing(self) -> dict[str, float]:
        return {"alpha": self.alpha_, "var_smoothing": self.var_smoothing_}

    def _learn_from(
        self, unlabelled: Any, labelled: _core.Statistics, held: _held_out.HeldOut
    ) -> _core.Statistics:
        features = parallel_map(
            lambda chunk: _core.features_of(self.groups_, chunk[0]), self._chunks(unlabelled)
        )
        em = _em.EM(self.groups_, self._smoothing, labelled.log_prior, features)
        scores: np.ndarray | None
        if self.unlabelled_weight == "auto":
            weights = _em.candidate_weights(labelled.class_weight.sum(), unlabelled.shape[0])
            self.selections_["unlabelled_weight"], scores = em.choose_weight(labelled, held, weights)
            self.unlabelled_weight_ = self.selections_["unlabelled_weight"].chosen
        else:
            self.unlabelled_weight_ = float(self.unlabelled_weight)
            scores = em.held_out_scores(labelled, held, self.unlabelled_weight_) if self.calibrate else None
        if self.calibrate:
            self._calibrate(scores, held)
        statistics, self.n_iter_, self.converged_ = em.run(labelled, self.unlabelled_weight_)
        if not self.converged_:
            warnings.warn(
                f"EM was still moving after {self.n_iter_} steps. Lower unlabelled_weight, or label more rows.",
                ConvergenceWarning,
                stacklevel=4,
            )
        return statistics

    def _calibrate(self, scores: Any, held: _held_out.HeldOut) -> None:
        views = _held_out.views(self.groups_, held.features, scores, np.log(self.class_prior_))
        self.calibration_ = _held_out.calibration(views, held)

    @cached_property
    def _models(self) -> list[Linear]:
        statistics = _core.Statistics(self.class_weight_, self.sums_)
        return _core.log_likelihoods(self.groups_, statistics, self._smoothing)

    def _proba(self, X: Any) -> np.ndarray:
        features, log_prior = _core.features_of(self.groups_, X), np.log(self.class_prior_)
        scores = _core.class_scores(self._models, features)
        if self.calibration_ is None:
            return special.softmax(sum(scores, np.tile(log_prior[:, None], X.shape[0])), axis=0).T
        return self.calibration_(_held_out.views(self.groups_, features, scores, log_prior))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        return tags
