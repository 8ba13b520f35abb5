"""Leave-one-out for many classes, from one block of the Hessian for each class."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy import linalg

from likely.compute import map_reduce, stable_cholesky
from likely.linear._design import Batch
from likely.linear._likelihoods import Terms
from likely.linear._mean_field import MeanFieldCurvature
from likely.linear._problem import OfLeftOut, left_out
from likely.linear._products import gram, projected
from likely.linear._spread import Spread, spread_on


class ClassBlockCurvature(MeanFieldCurvature):
    """Classes are taken as independent, but columns are not. Cost: O(k n d²), a k-th of the whole Hessian's.

    It matters where the rows that decide a class are few and alike, so that their columns are correlated
    in a way that the principal axes of all rows do not show.
    """

    def _bends(self, terms: Terms) -> np.ndarray:
        return self.problem.likelihood.diagonal(terms.curvature) * self.contrast_factor

    @cached_property
    def _roots(self) -> np.ndarray:
        """R (k, d, d), with R R' each class's posterior covariance."""

        def of_rows(rows: tuple[Batch, np.ndarray, Terms]) -> np.ndarray:
            batch, _, terms = rows
            return np.array([gram(batch.Z, w) for w in self._bends(terms) * batch.weight])

        blocks, centre = map_reduce(of_rows, self._rows), self._diagonal.centre
        blocks -= (self.contrast_factor * self._diagonal.total * centre)[:, :, None] * centre[:, None, :]
        blocks += self.ridge * np.eye(centre.shape[1])
        return np.array(
            [linalg.lapack.dtrtri(stable_cholesky(block)[0], lower=True)[0].T for block in blocks]
        )

    @property
    def degrees_of_freedom(self) -> float:
        k, d, _ = self._roots.shape
        return float(k * (d + 1) - self.ridge * np.sum(self._roots**2)) / self.contrast_factor

    def over_left_out(self, function: OfLeftOut) -> Any:
        pairs = list(zip(self._diagonal.centre, self._roots, strict=True))

        def of_rows(rows: tuple[Batch, np.ndarray, Terms]) -> Any:
            batch, eta, terms = rows
            v = np.array([np.einsum("ij,ij->i", T := projected(batch.Z, *pair), T) for pair in pairs], float)
            v += 1 / (self.contrast_factor * self._diagonal.total)
            v /= np.maximum(1 - left_out(batch) * self._bends(terms) * v, 1e-6)
            return function(batch, eta + terms.slope * v * left_out(batch), self._contrasts @ v)

        return map_reduce(of_rows, self._rows)

    def spread(self) -> Spread:
        roots = np.hstack(list(self._roots * np.sqrt(self._contrasts)[:, None, None]))
        variances, axes = np.linalg.eigh(roots @ roots.T)
        floor = float(self._contrasts @ (1 / self._diagonal.total[:, 0]))
        return spread_on(
            self.problem.design, self._mean, axes, np.maximum(variances, 0), self.ridge / 2, floor
        )
