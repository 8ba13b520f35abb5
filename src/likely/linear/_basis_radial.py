"""Gaussian bumps centred on training rows."""

from numbers import Real
from typing import Any, Self

import numpy as np
from sklearn.utils import check_random_state

from likely.errors import InputError, whole_number
from likely.linear._basis_shell import MAX_COLUMNS, Basis

_CANDIDATE_FACTORS = (0.125, 0.25, 0.5, 1.0, 2.0)
_POOL_ROWS = 4096  # centres are picked among this many rows, or four for each centre if that is more


class RadialBasis(Basis):
    """Gaussian bumps exp(-|z - c|² / (2 bandwidth²)) on the standardised columns z.

    The centres c are training rows, spread by k-means++ seeding.

    Parameters
    ----------
    bandwidth : float or "auto"
        In standard deviations. On its own, "auto" is sqrt(d / 2) for d columns, which is scikit-learn's
        `gamma="scale"`. A model averages over 1/8, 1/4, 1/2, 1 and 2 times that by their evidence.
    n_centers : int
        The most bumps; there are fewer if there are fewer distinct rows.
    random_state : int, RandomState or None
        Seeds the choice of centres.

    Attributes
    ----------
    bandwidth_ : float
    centers_ : ndarray (n_features_out_, n_features_in_)
        In the units of the input.

    Examples
    --------
    >>> RadialBasis(n_centers=5).fit_transform(np.arange(40.0).reshape(20, 2)).shape
    (20, 5)
    """

    def __init__(
        self, bandwidth: float | str = "auto", *, n_centers: int = 100, random_state: Any = 0
    ) -> None:
        self.bandwidth = bandwidth
        self.n_centers = n_centers
        self.random_state = random_state

    def candidates(self, X: Any) -> tuple[str, dict[Any, Self]]:
        """`"bandwidth"`, and an unfitted basis for each bandwidth to average over."""
        bandwidths = [self.bandwidth]
        if self.bandwidth == "auto":
            usual = _usual_bandwidth(self._with()._validated(X, reset=True))
            bandwidths = [factor * usual for factor in _CANDIDATE_FACTORS]
        return "bandwidth", {bandwidth: self._with(bandwidth=bandwidth) for bandwidth in bandwidths}

    def _learn(self, X: np.ndarray, weight: np.ndarray | None) -> int:
        most = whole_number("n_centers", self.n_centers, 1, MAX_COLUMNS)
        if self.bandwidth == "auto":
            self.bandwidth_ = _usual_bandwidth(X)
        elif isinstance(self.bandwidth, Real) and 0 < float(self.bandwidth) < np.inf:
            self.bandwidth_ = float(self.bandwidth)
        else:
            raise InputError(f'bandwidth must be "auto" or a positive number, not {self.bandwidth!r}.')
        pool, counts = self._pool(X, weight, max(_POOL_ROWS, 4 * most))
        if len(pool) > most:
            pool = pool[_seeds(self._standardized(pool), counts, most, check_random_state(self.random_state))]
        self.centers_ = pool.astype(float)
        return len(pool)

    def _pool(self, X: np.ndarray, weight: np.ndarray | None, size: int) -> tuple[np.ndarray, np.ndarray]:
        """Distinct rows and their counts in an even sample, from the mean outwards.

        That order depends on neither the order of the rows nor that of the columns.
        """
        radius = np.linalg.norm(self._standardized(X), axis=1).round(9)
        order = np.lexsort((X[:, -1], X[:, 0], radius))
        total = np.cumsum(np.ones(len(X)) if weight is None else weight[order])
        picks = order[np.searchsorted(total, (np.arange(size) + 0.5) / size * total[-1])]
        picks, counts = np.unique(picks, return_counts=True)
        if len(np.unique(radius[picks])) < len(picks):  # rows are slow to compare, and copies share a radius
            _, first, copy_of = np.unique(X[picks], axis=0, return_index=True, return_inverse=True)
            picks, counts = picks[first], np.bincount(copy_of.ravel(), counts)
        outwards = np.argsort(radius[picks], kind="stable")
        return X[picks[outwards]], counts[outwards].astype(float)

    def _expand(self, X: np.ndarray, out: np.ndarray) -> None:
        z, centers = (self._standardized(rows) / self.bandwidth_ for rows in (X, self.centers_))
        exponent = z @ centers.T
        exponent -= 0.5 * np.einsum("ij,ij->i", z, z)[:, None]
        exponent -= 0.5 * np.einsum("ij,ij->i", centers, centers)
        # The floor keeps float32 clear of subnormal numbers, which slow every later product.
        np.exp(exponent.clip(-40, 0, out=exponent), out=out, dtype=out.dtype, casting="same_kind")

    def _names(self, inputs: np.ndarray) -> list[str]:
        return [f"radial{k}" for k in range(self.n_features_out_)]


def _seeds(z: np.ndarray, counts: np.ndarray, k: int, rng: np.random.RandomState) -> list[int]:
    """The rows that scikit-learn's `kmeans_plusplus` picks, in a quarter of its time."""
    squares, ones = np.einsum("ij,ij->i", z, z), np.ones(len(z))
    left, right = np.column_stack([-2 * z, squares, ones]), np.vstack([z.T, ones, squares])
    chosen = [int(rng.choice(len(z), p=counts / counts.sum()))]
    nearest = (left[chosen[0]] @ right).clip(0)
    for draws in rng.uniform(size=(k - 1, 2 + int(np.log(k)))):
        total = (counts * nearest).cumsum()
        tried = total[:-1].searchsorted(draws * total[-1])
        nearer = np.minimum(left[tried] @ right, nearest)
        best = (nearer @ counts).argmin()
        chosen.append(int(tried[best]))
        nearest = nearer[best].clip(0)
    return chosen


def _usual_bandwidth(X: np.ndarray) -> float:
    varying = int(np.count_nonzero(np.ptp(X, axis=0)))
    return float(np.sqrt(max(1, varying) / 2))
