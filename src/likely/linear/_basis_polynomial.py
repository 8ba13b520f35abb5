"""Products of powers of the columns."""

from collections import defaultdict
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.utils.validation import check_is_fitted

from likely.compute import Moments, Rows, map_reduce, row_blocks
from likely.errors import whole_or_auto
from likely.linear._basis_shell import MAX_COLUMNS, Basis, check_width

_MAX_DEGREE = 30
_AUTO_DEGREE = 10
# Past either, one more candidate would cost more than all the others together and seldom win.
_AUTO_COLUMNS = 500
_AUTO_CELLS = 1 << 26
_CACHED_CELLS = 1 << 15


class Polynomial(Basis):
    """Every product of the columns up to a total degree.

    On its own it gives the columns, order and names of scikit-learn's
    `PolynomialFeatures(include_bias=False)`. As a model's `basis=` it is always standardised.

    Parameters
    ----------
    degree : int or "auto"
        With "auto", a model averages over degrees 1 to 10 by their evidence, leaving out those
        with over 500 terms or about as many terms as rows. On its own, "auto" is 2.
    standardize : bool
        Take powers of the standardised columns and scale each term to unit variance. The terms span
        the same functions, but are well conditioned and suit one ridge penalty. Powers that a column
        has too few distinct values for, such as the square of a 0/1 column, are left out.

    Attributes
    ----------
    degree_ : int
    powers_ : ndarray (n_features_out_, n_features_in_)
        The exponent of each column in each term.

    Examples
    --------
    >>> Polynomial(2).fit_transform([[2.0, 3.0]])
    array([[2., 3., 4., 6., 9.]])
    """

    def __init__(self, degree: int | str = "auto", *, standardize: bool = False) -> None:
        self.degree = degree
        self.standardize = standardize

    def candidates(self, X: Any) -> tuple[str, dict[Any, Self]]:
        """`"degree"`, and a standardised unfitted basis for each degree to average over."""
        degrees = [self.degree]
        if self.degree == "auto":
            X = self._with()._validated(X, reset=True)
            most_terms = min(_AUTO_COLUMNS, _AUTO_CELLS // len(X))
            most_terms = min(most_terms, _count_distinct_rows(X, most_terms + 2) - 2)
            caps = _highest_powers(X, _AUTO_DEGREE)
            higher = range(2, min(_AUTO_DEGREE, sum(caps)) + 1)
            degrees = [1, *(degree for degree in higher if _count_terms(caps, degree) <= most_terms)]
        return "degree", {degree: self._with(degree=degree, standardize=True) for degree in degrees}

    def to_raw(self) -> np.ndarray:
        """The square matrix `T` that turns coefficients of this basis into those of the raw monomials.

        `T @ [intercept, *coef]` is the intercept, then a coefficient for each of
        `get_feature_names_out()` in the units of the input. A covariance `C` becomes `T @ C @ T.T`.
        """
        return raw_terms(self).toarray()

    @property
    def powers_(self) -> np.ndarray:
        powers = np.zeros((self.n_features_out_, self.n_features_in_), int)
        for term, (parent, column) in enumerate(zip(self.parents_, self.factors_, strict=True)):
            if parent >= 0:
                powers[term] = powers[parent]
            powers[term, column] += 1
        return powers

    def _learn(self, X: np.ndarray, weight: np.ndarray | None) -> int:
        self.degree_ = whole_or_auto("degree", self.degree, 1, _MAX_DEGREE) or 2
        caps = _highest_powers(X, self.degree_) if self.standardize else [self.degree_] * X.shape[1]
        check_width(_count_terms(caps, self.degree_), "Lower the degree, or use Splines or RadialBasis.")
        self.parents_, self.factors_ = _terms(caps, self.degree_)
        self.term_scale_ = np.ones(len(self.parents_))
        if self.standardize:
            chunks = Rows(X, weight, size=max(64, (1 << 19) // len(self.parents_)))
            terms = map_reduce(lambda c: Moments.of(self._products(c[0]).T, c[1]), chunks, Moments.merge)
            # The product of two balanced, equal 0/1 columns is constant but for rounding.
            self.term_scale_ = np.sqrt(np.where(terms.variance > 1e-20, terms.variance, 1.0))
        return len(self.parents_)

    def _products(self, X: np.ndarray) -> np.ndarray:
        """(terms, n): each term is an earlier one times a column."""
        terms = np.empty((len(self.parents_), len(X)))
        terms[: X.shape[1]] = (self._standardized(X) if self.standardize else X).T
        done = X.shape[1]
        while done < len(terms):  # one degree at a time
            new = slice(done, done := int(np.searchsorted(self.parents_, done)))
            np.multiply(terms[self.parents_[new]], terms[self.factors_[new]], out=terms[new])
        return terms

    def _expand(self, X: np.ndarray, out: np.ndarray) -> None:
        # The products lie term by term, and turning them round is quick only within the cache.
        for rows in row_blocks(len(X), max(32, _CACHED_CELLS // len(self.parents_))):
            np.divide(self._products(X[rows]).T, self.term_scale_, out=out[rows], casting="same_kind")

    def _names(self, inputs: np.ndarray) -> list[str]:
        return [
            " ".join(inputs[j] if power[j] == 1 else f"{inputs[j]}^{power[j]}" for j in np.flatnonzero(power))
            for power in self.powers_
        ]


def raw_terms(basis: Polynomial) -> Any:
    """`basis.to_raw()` as a sparse matrix, since a term of low degree holds few of the monomials."""
    check_is_fitted(basis, "n_features_out_")
    if not basis.standardize:
        return sparse.eye_array(basis.n_features_out_ + 1, format="csc")
    # A monomial is the rising tuple of its columns. Each term is its parent times (x - mean) / scale.
    monomials: list[tuple[int, ...]] = [()]
    terms: list[dict[tuple[int, ...], float]] = [{(): 1.0}]
    for parent, column in zip((basis.parents_ + 1).tolist(), basis.factors_.tolist(), strict=True):
        mean, scale = float(basis.mean_[column]), float(basis.scale_[column])
        monomials.append((*monomials[parent], column))
        term: dict[tuple[int, ...], float] = defaultdict(float)
        for monomial, coef in terms[parent].items():
            term[*monomial, column] += coef / scale
            term[monomial] -= coef * mean / scale
        terms.append(term)
    position, sizes = {monomial: i for i, monomial in enumerate(monomials)}, list(map(len, terms))
    rows = [position[monomial] for term in terms for monomial in term]
    coefs = np.array([coef for term in terms for coef in term.values()])
    return sparse.csc_array((coefs / np.r_[1, basis.term_scale_].repeat(sizes), rows, np.cumsum([0, *sizes])))


def _highest_powers(X: np.ndarray, degree: int) -> list[int]:
    """For each column, the highest power up to `degree` that is no combination of its lower powers."""
    head = X[:200]  # settles most columns without a sort of all rows
    counts = (len(np.unique(head[:, j])) for j in range(X.shape[1]))
    distinct = [count if count > degree else len(np.unique(X[:, j])) for j, count in enumerate(counts)]
    return [max(1, min(degree, count - 1)) for count in distinct]


def _count_distinct_rows(X: np.ndarray, enough: int) -> int:
    """The number of distinct rows, or any count of at least `enough`."""
    count = len(np.unique(X[: 4 * enough], axis=0))
    return count if count >= enough else len(np.unique(X, axis=0))


def _count_terms(caps: list[int], degree: int) -> int:
    """The number of monomials of degree 1 to `degree` with exponents within `caps`."""
    if len(caps) > MAX_COLUMNS:
        return len(caps)
    by_degree = np.ones(1)
    for cap in caps:
        by_degree = np.convolve(by_degree, np.ones(cap + 1))[: degree + 1]
    return int(by_degree.sum()) - 1


def _terms(caps: list[int], degree: int) -> tuple[np.ndarray, np.ndarray]:
    """Monomials by rising degree, each as the earlier term (-1 for none) and the column that make it."""
    terms = [(-1, column, 1) for column in range(len(caps))]  # parent, last column, its power
    start = 0
    for _ in range(degree - 1):
        parents, start = range(start, len(terms)), len(terms)
        for parent in parents:
            _, last, power = terms[parent]
            if power < caps[last]:
                terms.append((parent, last, power + 1))
            terms.extend((parent, column, 1) for column in range(last + 1, len(caps)))
    table = np.array(terms)
    return table[:, 0].copy(), table[:, 1].copy()
