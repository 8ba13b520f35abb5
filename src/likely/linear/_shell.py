"""What the linear estimators share: settings, fitted attributes, warnings and the summary."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from numbers import Real
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from likely.compute import row_counts, threads
from likely.errors import InputError
from likely.linear._average import Average, fit_averages
from likely.linear._fitting import Training
from likely.linear._products import canonical
from likely.linear._results import Fit, Penalty
from likely.linear._scaling import Description
from likely.linear._stream import LabelledStream, Reader, Summary, survey
from likely.linear._streamed import Refitter, average_of, columns_of, describe_chunk, sample_weights
from likely.linear._summary import coefficient_table, stacked

_L1_RATIOS = {"l2": 0.0, "l1": 1.0}


def by_target(values: list[Any]) -> np.ndarray:
    """With a first axis of targets. Where their bases differ in width, so do they, and each is one object."""
    if len({np.shape(value) for value in values}) > 1:
        return np.fromiter(values, object)
    return np.array(values)


class LinearModel(BaseEstimator):
    """The base of estimators that are linear in their columns, or in a basis of them."""

    _unbounded_cause = ""  # why a fit with no penalty can have no finite answer
    _streams_l1 = False

    def __init__(
        self,
        penalty: str | None = "l2",
        *,
        alpha: float | str = "auto",
        l1_ratio: float = 0.5,
        basis: Any = None,
        standardize: bool = True,
        n_jobs: int | None = None,
    ) -> None:
        self.penalty = penalty
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.basis = basis
        self.standardize = standardize
        self.n_jobs = n_jobs

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = self.basis is None
        return tags

    @property
    def _input_options(self) -> dict[str, Any]:
        return {"accept_sparse": "csr" if self.basis is None else False, "dtype": [np.float64, np.float32]}

    def _rows(
        self, X: Any, y: Any, sample_weight: Any, **options: Any
    ) -> tuple[Any, np.ndarray, np.ndarray | None]:
        self._note_frame(X)
        return self._training_data(X, y, sample_weight, **self._input_options, **options)

    def _note_frame(self, X: Any) -> None:
        self._note_library(type(X).__module__.partition(".")[0])

    def _note_library(self, library: str) -> None:
        self.frame_kind_: Any = library if library in ("polars", "pyarrow") else None

    def _query(self, X: Any) -> Any:
        return self._query_data(X, **self._input_options)

    def _penalty(self) -> Penalty:
        if self.penalty not in (*_L1_RATIOS, "elasticnet", None):
            raise InputError(f'penalty must be "l2", "l1", "elasticnet" or None, not {self.penalty!r}.')
        auto = isinstance(self.alpha, str) and self.alpha == "auto"
        if not auto and not (isinstance(self.alpha, Real) and 0 <= float(self.alpha) < np.inf):
            raise InputError(f'alpha must be "auto" or a number from 0 up, not {self.alpha!r}.')
        if not (isinstance(self.l1_ratio, Real) and 0 <= self.l1_ratio <= 1):
            raise InputError(f"l1_ratio must be a number from 0 to 1, not {self.l1_ratio!r}.")
        if self.penalty is None or self.alpha == 0:
            return Penalty(0.0, 0.0)
        alpha = None if auto else float(self.alpha)
        return Penalty(alpha, _L1_RATIOS.get(self.penalty, float(self.l1_ratio)))

    def _copies(self, weight: np.ndarray | None, n_rows: int) -> np.ndarray:
        """How many rows each row counts for."""
        # Classical standard errors take a table of frequencies at its word, however large they are.
        if weight is not None and self._penalty().alpha == 0 and not (weight % 1).any():
            return weight
        return row_counts(weight, n_rows)

    def _unit(self, stream: LabelledStream) -> float:
        """The factor that `_copies` would put on a stream's weights."""
        return 1.0 if self._penalty().alpha == 0 and not stream.has_fractions else stream.as_copies

    def _fit_targets(
        self, X: Any, weight: np.ndarray | None, fitter: Callable[[Training, Penalty], list[Fit]]
    ) -> None:
        self._keep(self._averages(X, weight, fitter))

    def _averages(
        self, X: Any, weight: np.ndarray | None, fitter: Callable[[Training, Penalty], list[Fit]]
    ) -> list[Average]:
        """One for each target."""
        self._check_basis()
        X = canonical(X) if self.standardize else X
        penalty, counts = self._penalty(), self._copies(weight, X.shape[0])
        # Weights that are not counts of copies were rescaled, and alpha goes with them.
        rescaled = 1.0 if weight is None else float(counts[0] / weight[0])
        penalty = penalty._replace(alpha=penalty.alpha and penalty.alpha * rescaled)

        def fit_each(data: Training) -> list[Fit]:
            return [fit.with_alpha_scaled(1 / rescaled) for fit in fitter(data, penalty)]

        with threads(self.n_jobs):
            return fit_averages(X, counts, self.basis, self.standardize, penalty.is_ridge, fit_each)

    def _check_basis(self) -> None:
        if self.basis is not None and not hasattr(self.basis, "candidates"):
            raise InputError(
                f"basis must be Polynomial(), Splines(), RadialBasis() or None, not {self.basis!r}."
            )

    @contextmanager
    def _surveyed(self, chunks: Any, options: dict[str, Any], **reading: Any) -> Iterator[LabelledStream]:
        """The first pass of `fit_stream`, whose other work belongs inside the block."""
        self._check_basis()
        if self._penalty().l1_ratio and not self._streams_l1:
            raise InputError(
                f"{type(self).__name__} cannot stream an L1 penalty. Use penalty='l2', or fit rows in memory."
            )
        reader = Reader(clone(self), self._input_options | options, **reading)
        summary = Summary(describe_chunk, Description.merge) if self.basis is None else None
        with threads(self.n_jobs):
            stream = survey(chunks, reader, summary)
            yield stream
        stream.name_columns(self)
        self._note_library(stream.library)

    def _fit_streamed(
        self,
        stream: LabelledStream,
        fitter: Callable[[Training, Penalty], list[Fit]],
        refitter: Refitter,
    ) -> None:
        """Sets `models_`."""
        if stream.is_whole:
            self._fit_targets(stream.sample.X, stream.sample.weight, fitter)
            return
        penalty, unit = self._penalty(), self._unit(stream)
        stream = stream.weighted(unit)
        penalty = penalty._replace(alpha=penalty.alpha and penalty.alpha * unit)
        # Whatever the penalty, the best ridge fit is the safest start.
        pilots = fit_averages(
            stream.sample.X,
            sample_weights(stream),
            self.basis,
            self.standardize,
            penalty.is_ridge,
            lambda data: fitter(data, Penalty(None, 0.0)),
        )
        refits, models = {}, []
        for target, pilot in enumerate(pilots):
            if (key := id(pilot.bases[0])) not in refits:
                refits[key] = refitter(columns_of(stream, pilot.bases[0], self.standardize), penalty)
            models.append(average_of(pilot, refits[key](target, pilot.fits[0]).with_alpha_scaled(1 / unit)))
        self._keep(models)

    def _keep(self, models: list[Average]) -> None:
        self.models_ = models
        self.n_iter_ = max(fit.n_iter for model in models for fit in model.fits)
        self.converged_ = self._check_convergence(stacklevel=5)

    def _check_convergence(self, stacklevel: int) -> bool:
        """Whether every fit has converged. It warns if not."""
        fits = [fit for model in self.models_ for fit in model.fits]
        if any(fit.unbounded for fit in fits):
            message = f"{self._unbounded_cause}, so with no penalty the weights grow without limit. Use penalty='l2'."
        elif not all(fit.converged for fit in fits):
            message = (
                f"The fit did not converge in {max(fit.n_iter for fit in fits)} steps: the penalty is too weak for "
                "columns this alike or values this extreme. Use a larger alpha, or alpha='auto'."
            )
        else:
            return True
        warnings.warn(message, ConvergenceWarning, stacklevel=stacklevel)
        return False

    def _of_targets(self, values: list[Any]) -> Any:
        """A value for each target, as a fitted attribute shows them."""
        return values[0]

    @property
    def alpha_(self) -> Any:
        return self._of_targets([model.fits[0].alpha for model in self.models_])

    @property
    def basis_(self) -> Any:
        """The fitted basis of the most probable fit."""
        bases = [model.bases[0] for model in self.models_]
        return self._of_targets([getattr(basis, "polynomial", basis) for basis in bases])

    @property
    def selection_(self) -> Any:
        curves = [model.curve for model in self.models_]
        return curves[0] if len(curves) == 1 else curves

    @property
    def coef_(self) -> np.ndarray:
        return self._of_targets([model.coefficients()[0][0] for model in self.models_])

    @property
    def intercept_(self) -> Any:
        return self._of_targets([model.coefficients()[1][0] for model in self.models_])

    def summary(self, level: float = 0.95) -> Any:
        """The coefficients by name, in the units of the columns, as a data frame.

        With no penalty, `std_error`, the interval from `lower` to `upper`, and `p_value` are the
        classical ones. Under a ridge penalty they are the posterior's standard deviation and credible
        interval. They are blank where they would not be valid: for a lasso or elastic net, which lists
        only the terms that it kept, and where the columns are too many for the full posterior.

        Where a `LinearRegressor` finds that the noise varies by row, `std_error` can be too small. It then
        adds `robust_error` (HC3), and the interval and `p_value` rest on that.
        """
        from likely.tables import to_frame

        check_is_fitted(self, "models_")
        if not 0 < level < 1:
            raise InputError(f"An interval's level lies between 0 and 1, such as 0.95 for 95%; got {level}.")
        names = list(getattr(self, "feature_names_in_", [f"x{j}" for j in range(self.n_features_in_)]))
        only_used = self._penalty().l1_ratio > 0
        tables = [
            table
            for model in self.models_
            for table in coefficient_table(model, names, self._intercept_names(), level, only_used)
        ]
        like = self.frame_kind_ and nw.from_dict({}, backend=self.frame_kind_).to_native()
        return to_frame(stacked(tables, *self._outputs()), like)

    def _intercept_names(self) -> list[str]:
        return ["intercept"]

    def _outputs(self) -> tuple[str, Any]:
        """What several rows of coefficients stand for, and their labels."""
        return "", None
