"""What the linear estimators share: settings, fitted attributes, warnings and the summary."""

import warnings
from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from likely.compute import threads
from likely.errors import InputError
from likely.linear._average import Average, Fitter, fit_averages
from likely.linear._results import Penalty

_L1_RATIOS = {"l2": 0.0, "l1": 1.0}


class LinearModel:
    """A mixin for estimators that are linear in their columns, or in a basis of them."""

    _unbounded_cause = ""  # why a fit with no penalty can have no finite answer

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
        tags = super().__sklearn_tags__()  # type: ignore[misc]
        tags.input_tags.sparse = self.basis is None
        return tags

    @property
    def _input_options(self) -> dict[str, Any]:
        return {"accept_sparse": "csr" if self.basis is None else False, "dtype": [np.float64, np.float32]}

    def _penalty(self) -> Penalty:
        if self.penalty not in (*_L1_RATIOS, "elasticnet", None):
            raise InputError(f'penalty must be "l2", "l1", "elasticnet" or None, not {self.penalty!r}.')
        if not (isinstance(self.alpha, Real) and 0 <= float(self.alpha) < np.inf) and self.alpha != "auto":
            raise InputError(f'alpha must be "auto" or a number from 0 up, not {self.alpha!r}.')
        if not (isinstance(self.l1_ratio, Real) and 0 <= self.l1_ratio <= 1):
            raise InputError(f"l1_ratio must be a number from 0 to 1, not {self.l1_ratio!r}.")
        if self.penalty is None or self.alpha == 0:
            return Penalty(0.0, 0.0)
        alpha = None if self.alpha == "auto" else float(self.alpha)
        return Penalty(alpha, _L1_RATIOS.get(self.penalty, float(self.l1_ratio)))

    def _fit_targets(self, X: Any, weight: np.ndarray | None, fitter: Fitter) -> None:
        """Sets `models_`, an `Average` for each target."""
        if self.basis is not None and not hasattr(self.basis, "candidates"):
            raise InputError(
                f"basis must be Polynomial(), Splines(), RadialBasis() or None, not {self.basis!r}."
            )
        if sparse.issparse(X) and self.standardize and not X.has_canonical_format:
            X = X.copy()
            X.sum_duplicates()
        weight = np.ones(X.shape[0]) if weight is None else weight
        with threads(self.n_jobs):
            self.models_: list[Average] = fit_averages(X, weight, self.basis, self.standardize, fitter)
        fits = [fit for model in self.models_ for fit in model.fits]
        self.n_iter_ = max(fit.n_iter for fit in fits)
        self.converged_ = all(fit.converged and not fit.unbounded for fit in fits)
        if any(fit.unbounded for fit in fits):
            message = f"{self._unbounded_cause}, so with no penalty the weights grow without limit. Use penalty='l2'."
            warnings.warn(message, ConvergenceWarning, stacklevel=3)
        elif not self.converged_:
            message = (
                f"The fit did not converge in {self.n_iter_} steps: the penalty is too weak for columns this "
                "alike or values this extreme. Use a larger alpha, or alpha='auto'."
            )
            warnings.warn(message, ConvergenceWarning, stacklevel=3)

    def _of_targets(self, values: list[Any]) -> Any:
        """A value for each target, as a fitted attribute shows them."""
        return values[0]

    @property
    def alpha_(self) -> Any:
        return self._of_targets([model.fits[0].alpha for model in self.models_])

    @property
    def selection_(self) -> Any:
        curves = [model.curve for model in self.models_]
        return curves[0] if len(curves) == 1 else curves
