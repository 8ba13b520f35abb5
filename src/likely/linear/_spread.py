"""How unsure the linear predictor is at new rows, given the posterior of the weights."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from likely.compute import map_rows
from likely.linear._design import Design
from likely.linear._products import centred_squares, projected, thin_rows

# Larger arrays are kept in float32: they only set the width of a prediction.
_SMALL_CELLS = 10_000


class Spread(NamedTuple):
    """With z = (x - centre) * factor and t = z @ axes @ turn, the variance at x is

        floor + t² @ variances + outside * (|z|² - |t|²)

    Without axes, t = x - centre. With `columns`, x is only those columns.
    """

    centre: np.ndarray
    factor: np.ndarray | None
    axes: np.ndarray | None
    variances: np.ndarray
    outside: float
    floor: float
    columns: np.ndarray | None = None
    turn: np.ndarray | None = None

    @classmethod
    def constant(cls, variance: float) -> "Spread":
        return cls(np.zeros(1), None, None, np.zeros(1), 0.0, variance, np.zeros(1, int))

    def variance(self, X: Any) -> np.ndarray:
        if sparse.issparse(X) and self.axes is None:
            return self._of_chunk((X,))
        fine = self if self.axes is None else self._replace(axes=self.axes.astype(float, copy=False))
        return map_rows(
            fine._of_chunk, thin_rows(X, width=len(self.variances if sparse.issparse(X) else self.centre))
        )

    def _of_chunk(self, chunk: tuple[Any]) -> np.ndarray:
        X = (chunk[0] if self.columns is None else chunk[0][:, self.columns]).astype(float, copy=False)
        centre = self.centre.astype(float, copy=False)
        if not sparse.issparse(X):
            X, centre = X - centre, np.zeros_like(centre)
        if self.axes is None or self.factor is None:
            return self.floor + centred_squares(X, centre[None], self.variances[None].astype(float))[0]
        Z = X @ sparse.diags_array(self.factor) if sparse.issparse(X) else X * self.factor
        t = projected(Z, centre * self.factor, self.axes)
        squares = (t if self.turn is None else t @ self.turn) ** 2
        variance = self.floor + squares @ self.variances
        if self.outside:
            length = centred_squares(X, centre[None], self.factor[None] ** 2)[0]
            variance += self.outside * np.maximum(length - squares.sum(axis=1), 0)
        return variance


def compact(array: np.ndarray) -> np.ndarray:
    return array.astype(np.float32, copy=False) if array.size > _SMALL_CELLS else array


def spread_on(
    design: Design,
    centre: np.ndarray,
    axes: np.ndarray | None,
    variances: np.ndarray,
    ridge: float,
    floor: float,
) -> Spread:
    """The spread for the user's columns, from one for the design's."""
    factor, turn, centre = design.scaling.factor, design.turn, design.unturned(centre)
    if turn is not None:
        axes, turn = design.axes, turn if axes is None else turn @ axes
    elif design.axes is not None:
        axes = design.axes if axes is None else design.axes @ axes
    centre = design.origin + np.divide(centre, factor, out=np.zeros(len(factor)), where=factor > 0)
    if axes is None:
        return Spread(centre, None, None, variances * factor**2, 0.0, floor)
    outside = 1 / ridge if turn is not None else 0.0
    return Spread(centre, factor, compact(axes), variances, outside, floor, turn=turn)
