"""Real targets from a stream.

Squared error sees rows only through their mean and scatter. So one pass reduces the stream to a few
made-up rows with the same mean and scatter, and every penalty is fitted to those as if to the rows.
"""

from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy import linalg, sparse

from likely.compute import Mapped, Moments, map_reduce, require_same_rows
from likely.errors import InputError
from likely.linear._cost import MOST_AXES
from likely.linear._design import scale_rows
from likely.linear._fitting import Training, require_few_parameters
from likely.linear._least_squares import least_squares, triangle
from likely.linear._likelihoods import Gaussian
from likely.linear._products import gram
from likely.linear._real import MOST_GRAM_COLUMNS, RealFitter, in_target_units
from likely.linear._results import Fit, Penalty
from likely.linear._robust import robust_errors
from likely.linear._scaling import Scaling
from likely.linear._stream import Chunk
from likely.linear._streamed import Columns, fit_all_rows


class StreamedRealFitter:
    """Fits any of the targets, which are the columns of each chunk's y."""

    def __init__(self, columns: Columns, penalty: Penalty) -> None:
        self.columns, self.penalty = columns, penalty
        self.stream, self.scaling, _ = columns
        # Any origin near the targets' mean keeps their squares from cancelling.
        self.origin = Moments.of(self.stream.sample.y).mean
        if penalty.alpha == 0:
            require_few_parameters(len(self.scaling.mean))
        if penalty.l1_ratio and len(self.scaling.mean) > MOST_GRAM_COLUMNS:
            raise InputError(
                f"From a stream, an L1 penalty takes at most {MOST_GRAM_COLUMNS:,} columns. "
                "Use penalty='l2', or fit rows in memory."
            )

    def fit(self, target: int, pilot: Fit, noise: str) -> Fit:
        """The shape of the noise is that of the sample's residuals."""
        is_wide = self.penalty.is_ridge and len(self.scaling.mean) > MOST_AXES
        fit = self._iterated(target, pilot) if is_wide else self._from_scatter(target)
        n, sample = self.stream.total_weight, self.columns.sample
        if noise == "constant" or fit.degrees_of_freedom >= n / 3:
            return fit
        seen = fit._replace(degrees_of_freedom=fit.degrees_of_freedom * sample.weight.sum() / n)
        found = RealFitter(sample, self.penalty).noise_round(seen, self.stream.sample.y[:, target])
        if found.trend is not None and fit.errors is not None and fit.spread.axes is not None:
            residuals = Mapped(partial(_residuals, fit, target), self.stream.chunks)
            fit = fit._replace(robust_errors=robust_errors(residuals, n, self.scaling, fit, fit.spread.axes))
        return fit._replace(noise=found)

    def _from_scatter(self, target: int) -> Fit:
        data, Y = self._made_up_rows
        if self.penalty.alpha == 0:
            return least_squares(data, Y[:, target], self.stream.sample.X.dtype)
        return RealFitter(data, self.penalty).fit_mean(Y[:, target])

    def _iterated(self, target: int, pilot: Fit) -> Fit:
        origin, unit = self.origin[target], float(self.stream.sample.y[:, target].std()) or 1.0
        stream = self.stream.mapped(partial(_standardised, target, origin, unit))
        pilot = pilot._replace(coef=pilot.coef / unit, intercept=(pilot.intercept - origin) / unit)
        fit = fit_all_rows(self.columns._replace(stream=stream), Gaussian(), pilot, self.penalty)
        return in_target_units(fit, origin, unit, stream.total_weight)

    @cached_property
    def _made_up_rows(self) -> tuple[Training, np.ndarray]:
        """Pairs of rows on either side of the mean, along each row of a square root of the scatter."""
        n, (mean, factor, *_) = self.stream.total_weight, self.scaling
        root, shift = self._by_triangle() if self.penalty.alpha == 0 else self._by_products()
        root[:, : len(mean)] /= np.where(factor > 0, factor, np.inf)
        rows = np.r_[mean, self.origin + shift] + np.vstack([root, -root]) * np.sqrt(len(root) / n)
        weight = np.full(len(rows), n / len(rows))
        weight[0] += n - weight.sum()
        return Training(rows[:, : len(mean)], weight, self.scaling), rows[:, len(mean) :]

    def _by_triangle(self) -> tuple[np.ndarray, np.ndarray]:
        """By QR, which does not square the condition number. A first column of ones centres the rest."""
        d = len(self.scaling.mean)
        scaling = Scaling(np.r_[0, self.scaling.mean], np.r_[1, self.scaling.factor], np.zeros(d + 1))
        R = triangle(Mapped(partial(_after_ones, self.origin), self.stream.chunks), scaling)
        require_same_rows(R[0, 0] ** 2, self.stream.total_weight)
        return R[1:, 1:], R[0, 1 + d :] / R[0, 0]

    def _by_products(self) -> tuple[np.ndarray, np.ndarray]:
        products, sums, n = map_reduce(partial(_products, self.scaling, self.origin), self.stream.chunks)
        require_same_rows(n, self.stream.total_weight)
        products -= np.outer(sums, sums) / n
        size = np.sqrt(np.maximum(np.diagonal(products), 0))
        inverse = np.divide(1, size, out=np.zeros(len(size)), where=size > 0)
        lam, axes = linalg.eigh(products * inverse * inverse[:, None], driver="evd")
        return (axes * np.sqrt(np.maximum(lam, 0))).T * size, sums[len(self.scaling.mean) :] / n


def _products(scaling: Scaling, origin: np.ndarray, chunk: Chunk) -> tuple[np.ndarray, np.ndarray, float]:
    """Of the weighted [Z, Y - origin] with itself, and with ones."""
    Z, Y, weight = (
        scale_rows(chunk.X, scaling.mean, scaling.factor, np.float64),
        chunk.y - origin,
        chunk.weight,
    )
    cross = (Y.T * weight) @ Z
    products = np.block([[gram(Z, weight), cross.T], [cross, gram(Y, weight)]])
    return products, np.r_[weight @ Z, weight @ Y], float(weight.sum())


def _after_ones(origin: np.ndarray, chunk: Chunk) -> tuple[Any, np.ndarray, np.ndarray]:
    parts = [np.ones((len(chunk.y), 1)), chunk.X]
    X = sparse.hstack(parts, format="csr") if sparse.issparse(chunk.X) else np.hstack(parts)
    return X, chunk.y - origin, chunk.weight


def _standardised(target: int, origin: float, unit: float, chunk: Chunk) -> Chunk:
    return chunk._replace(y=(chunk.y[:, target] - origin) / unit)


def _residuals(fit: Fit, target: int, chunk: Chunk) -> tuple[Any, np.ndarray, np.ndarray]:
    return chunk.X, chunk.y[:, target] - fit.full_predictor(chunk.X), chunk.weight
