"""Fitting any number of factors to rows that have gaps."""

from collections.abc import Iterable
from functools import partial

import numpy as np

from likely.compute import Mapped, Rows, row_blocks
from likely.factors._latent import Fit, Latent, chunk_rows, fit_with_gaps
from likely.factors._path import choose_factors
from likely.factors._spectrum import refuse_overflow, spectrum_of
from likely.selection import Curve

_MOST_CHECKED_ROWS, _FEWEST_TO_START = 5000, 2000
_ROUGH, _FINE = 2e-5, 1e-7


def _flagged(X: np.ndarray, gaps: np.ndarray) -> np.ndarray:
    """Which columns are known only where a two-valued column has one value, as a dose is where "treated" is 1.

    Nothing then says what the gaps hold, and the likelihood rises as they are put ever further out.
    """
    step = -(-len(X) // _MOST_CHECKED_ROWS)
    X, known, flagged = X[::step], ~gaps[::step], np.zeros(X.shape[1], bool)
    is_high = np.equal(X, X.max(axis=0))
    flags = is_high[:, (is_high | np.equal(X, X.min(axis=0))).all(axis=0)].astype(np.float32)
    with_gaps = np.flatnonzero(~known.all(axis=0))
    for block in row_blocks(len(with_gaps), 256):
        own = known[:, with_gaps[block]].T.astype(np.float32)
        n_known = own.sum(axis=1, keepdims=True)
        seen, expected = (np.minimum(n, n_known - n) for n in (own @ flags, n_known * flags.mean(axis=0)))
        flagged[with_gaps[block]] = ((expected >= 10) & (seen < expected / 20)).any(axis=1)
    return flagged


def _filled(values: np.ndarray, chunk: tuple[np.ndarray]) -> tuple[np.ndarray]:
    return (np.where(np.isnan(chunk[0]), values, chunk[0]),)


class GappedRows:
    """Rows with NaN in their gaps, to be fitted with any number of factors up to `most`.

    Every fit starts from the principal axes of the rows with their gaps filled by the columns' means.
    In the columns that are `_flagged`, the means stay.
    """

    def __init__(self, X: np.ndarray, most: int, least_noise: float, isotropic: bool) -> None:
        gaps = np.isnan(X)
        self.mean = X.sum(axis=0, dtype=np.float64, where=~gaps) / (len(X) - gaps.sum(axis=0))
        self.flagged = flagged = _flagged(X, gaps)
        if flagged.any():
            X, gaps = np.where(gaps & flagged, self.mean.astype(X.dtype), X), gaps & ~flagged
        self.X, self.isotropic, self.with_gaps = X, isotropic, np.flatnonzero(gaps.any(axis=0))
        self.n_cells = X.size - np.count_nonzero(gaps)
        filled = X - self.mean.astype(X.dtype)
        filled[gaps] = 0
        self.variance = np.einsum("ij,ij->j", filled, filled, dtype=np.float64) / (len(X) - gaps.sum(axis=0))
        refuse_overflow(self.variance)
        typical = self.variance.mean() or 1.0
        self.unit = np.where(isotropic | (self.variance == 0), typical, self.variance)
        self.least_noise = least_noise * self.unit
        filled /= np.sqrt(self.unit)
        spectrum = spectrum_of(filled, most)
        self.most = min(most, len(spectrum.values))
        self.W = spectrum.axes(self.most).T * np.sqrt(np.outer(self.unit, spectrum.values[: self.most]))

    def fit(self, k: int, precision: float = _FINE) -> Fit:
        """`precision` is the gain for each known cell, in nats, below which EM stops."""
        W = self.W[:, :k]
        left = np.maximum(self.variance - (W**2).sum(axis=1), 0.01 * self.unit)
        start = Latent(self.mean, W, np.full(len(W), left.mean()) if self.isotropic else left)
        # Most of the way can be gone on a tenth of many rows, if they show every column often.
        tenth = self.X[::10]
        if len(tenth) >= _FEWEST_TO_START and np.sum(~np.isnan(tenth), axis=0).min() >= 20 * (k + 1):
            start = self._climb(tenth, start, precision).model
        return self._climb(self.X, start, precision)

    def _climb(self, X: np.ndarray, start: Latent, precision: float) -> Fit:
        chunks = Rows(X, size=chunk_rows(*start.W.shape))
        tol = precision * self.n_cells * len(X) / len(self.X)
        return fit_with_gaps(chunks, self.with_gaps, start, self.least_noise, self.isotropic, tol)

    def fit_all(
        self, chunks: Iterable[tuple[np.ndarray]], n_rows: int, n_gaps: np.ndarray, start: Latent
    ) -> Fit:
        """Go on from `start` over a stream that these rows are a sample of. `n_gaps` is for each column."""
        n_gaps = n_gaps * ~self.flagged
        if self.flagged.any():
            chunks = Mapped(partial(_filled, np.where(self.flagged, self.mean, np.nan)), chunks)
        tol = _FINE * (n_rows * len(n_gaps) - n_gaps.sum())
        return fit_with_gaps(chunks, np.flatnonzero(n_gaps), start, self.least_noise, self.isotropic, tol)

    def choose(self) -> tuple[Fit, Curve]:
        rough, curve = choose_factors(lambda k: self.fit(k, _ROUGH), len(self.X), self.most)
        return self._climb(self.X, rough.model, _FINE), curve
