"""Averaging over the complexities of a basis, by their evidence."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from likely.compute import checkpoint
from likely.linear._bases import Polynomial, Splines
from likely.linear._design import scaling_of
from likely.linear._fitting import Training
from likely.linear._graded import graded, to_raw
from likely.linear._results import Fit, raw_monomials
from likely.linear._scaling import Scaling
from likely.selection import Curve

_LEAST_SHARE = 1e-4  # less probable fits are not kept

# From the training rows to a fit for each target.
Fitter = Callable[[Training], list[Fit]]


class Average(NamedTuple):
    """Fits of one target, the most probable first. Without a basis there is one, whose basis is None."""

    bases: list[Any]
    fits: list[Fit]
    shares: np.ndarray
    curve: Curve | None

    def coefficients(self) -> tuple[np.ndarray, np.ndarray]:
        """The most probable fit's coefficients and intercepts; a polynomial's are those of the raw powers."""
        return raw_monomials(to_raw(self.bases[0]), self.fits[0].coef, self.fits[0].intercept)

    def each(self, X: Any) -> Iterator[tuple[Fit, Any]]:
        """Each fit, with the rows as it reads them."""
        for basis, fit in zip(self.bases, self.fits, strict=True):
            yield fit, X if basis is None else basis.transform(X)

    def mean(self, X: Any, of: Callable[[Fit, Any], np.ndarray]) -> np.ndarray:
        parts = [of(fit, rows) for fit, rows in self.each(X)]
        return parts[0] if len(parts) == 1 else np.tensordot(self.shares, parts, 1)


def fit_averages(
    X: Any, weight: np.ndarray, basis: Any, standardize: bool, is_ridge: bool, fitter: Fitter
) -> list[Average]:
    """One `Average` for each target."""
    if basis is None:
        fits = fitter(Training(X, weight, scaling_of(X, weight, standardize)))
        return [Average([None], [fit], np.ones(1), fit.curve) for fit in fits]
    parameter, candidates = basis.candidates(X)
    table = []
    for value, candidate in candidates.items():
        checkpoint()
        candidate.fit(X, sample_weight=None if np.all(weight == 1) else weight)
        if is_ridge and isinstance(candidate, Polynomial):
            candidates[value] = graded(candidate, X, weight)
        table.append(fitter(_expanded(X, weight, candidates[value], standardize)))
    return [_average(parameter, candidates, list(fits)) for fits in zip(*table, strict=True)]


def _expanded(X: np.ndarray, weight: np.ndarray, basis: Any, standardize: bool) -> Training:
    Z = basis.transform(X)
    return Training(Z, weight, basis_scaling(basis, standardize, partial(scaling_of, Z, weight)))


def basis_scaling(basis: Any, standardize: bool, scale: Callable[[bool], Scaling]) -> Scaling:
    """A basis scales its terms to suit one penalty, so only the columns that it passes through are scaled.

    `scale` gives the scaling of the expanded columns, standardised or not.
    """
    scaling = scale(False)
    if standardize and isinstance(basis, Splines):
        inputs = range(basis.n_features_in_)
        widths = [len(basis.knots_[j]) - 1 if j in basis.knots_ else 1 for j in inputs]
        plain = np.repeat([j not in basis.knots_ for j in inputs], widths)
        if plain.any():
            scaling = scaling._replace(factor=np.where(plain, scale(True).factor, scaling.factor))
    return scaling._replace(to_raw=to_raw(basis))


def _average(parameter: str, candidates: dict[Any, Any], fits: list[Fit]) -> Average:
    values, bases = np.array(list(candidates)), list(candidates.values())
    if len(fits) == 1:
        return Average(bases, fits, np.ones(1), fits[0].curve)
    # A lasso has no evidence to compute, nor has a fit that is too large for its Hessian.
    by_evidence = all(fit.log_evidence is not None for fit in fits)
    shares = special.softmax([fit.log_evidence if by_evidence else -fit.held_out_loss for fit in fits])
    kept = [i for i in np.argsort(-shares, kind="stable") if shares[i] >= _LEAST_SHARE]
    curve = Curve(parameter, values, shares, f"p({parameter} | data)", values[kept[0]].item())
    return Average(
        [bases[i] for i in kept], [fits[i] for i in kept], shares[kept] / shares[kept].sum(), curve
    )
