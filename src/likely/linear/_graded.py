"""A prior for polynomials under which higher degrees add ever smaller corrections."""

from typing import Any, NamedTuple

import numpy as np
from scipy import linalg

from likely.compute import Rows, moments
from likely.linear._basis_polynomial import Polynomial, raw_terms

_DECAY = 0.5  # of the prior standard deviation, from each degree to the next
_MOST_TERMS = 500
_LEAST_NEW = 1e-6  # of a term's variance; any less that is new in it is not blown up


class GradedPolynomial(NamedTuple):
    """Each term less what lower degrees explain of it, scaled to `_DECAY ** (degree - 1)`.

    In one variable these are the orthogonal polynomials of the training rows, in which a smooth
    function's coefficients fall geometrically. One ridge penalty on them is that prior.
    """

    polynomial: Polynomial
    mixing: np.ndarray

    def transform(self, X: Any) -> np.ndarray:
        return self.polynomial.transform(np.asarray(X, float)) @ self.mixing

    def get_feature_names_out(self, names: Any) -> np.ndarray:
        return self.polynomial.get_feature_names_out(names)


def to_raw(basis: Any) -> Any:
    """The matrix, dense or sparse, of `Polynomial.to_raw`; None for a basis that is no polynomial."""
    if isinstance(basis, GradedPolynomial):
        return raw_terms(basis.polynomial) @ linalg.block_diag(1, basis.mixing)
    return raw_terms(basis) if isinstance(basis, Polynomial) else None


def graded(polynomial: Polynomial, X: np.ndarray, weight: np.ndarray) -> Polynomial | GradedPolynomial:
    """The fitted `polynomial` under that prior, if the rows are enough to tell its terms apart."""
    n_terms = polynomial.n_features_out_
    if n_terms > min(_MOST_TERMS, weight.sum() / 2):
        return polynomial
    terms = moments(Rows(polynomial.transform(np.asarray(X, float)), weight), full=True)
    covariance = terms.scatter / terms.weight + _LEAST_NEW * np.eye(n_terms)
    L, degrees = np.linalg.cholesky(covariance), polynomial.powers_.sum(axis=1)
    own_degree = L * (degrees[:, None] == degrees)  # the part of each term that no lower degree has
    mixing = np.linalg.solve(L.T, own_degree.T)
    return GradedPolynomial(polynomial, mixing * _DECAY ** (degrees - 1) / np.linalg.norm(own_degree, axis=1))
