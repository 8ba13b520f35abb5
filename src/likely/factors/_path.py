"""Choosing the number of factors where each number needs a fit of its own."""

from collections.abc import Callable, Iterable
from functools import partial

import numpy as np

from likely.compute import Mapped, Rows, progress, row_blocks
from likely.factors._latent import Fit, Latent, chunk_rows, fit_with_gaps
from likely.factors._spectrum import spectrum_of
from likely.selection import Curve

MOST_FACTORS = 40
_MOST_CHECKED_ROWS, _FEWEST_TO_START = 5000, 2000
_ROUGH, _FINE = 2e-5, 1e-7
_LADDER = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, MOST_FACTORS)


def choose_factors(fit: Callable[[int], Fit], n_rows: int, most: int) -> tuple[Fit, Curve]:
    """The fit with the highest evidence, by Schwarz's approximation, among 1 to `most` factors.

    The number climbs a ladder until it has failed twice, and the gaps beside the best are then halved.
    """
    fits: dict[int, Fit] = {}
    scores: dict[int, float] = {}

    def best_after(k: int) -> int:
        progress(f"Trying {k} components", min(0.9, len(fits) / len(_LADDER)))
        fits[k] = fit(k)
        n_free = len(fits[k].model.mean) * k - k * (k - 1) / 2
        scores[k] = fits[k].log_likelihood - n_free / 2 * np.log(n_rows)
        return max(scores, key=scores.__getitem__)

    for k in sorted({min(k, most) for k in _LADDER}):
        best = best_after(k)
        if sum(tried > best for tried in scores) == 2:
            break
    while best < MOST_FACTORS and (untried := beside(best, list(scores))):
        best = best_after(untried[0])
    values = np.array(sorted(scores))
    curve = np.array([scores[k] - scores[best] for k in values])
    return fits[best], Curve("n_components", values, curve, "log evidence", best)


def beside(best: int, tried: list[int]) -> list[int]:
    """The middles of the gaps on each side of `best` that are wider than a tenth of it."""
    below = max((k for k in tried if k < best), default=best)
    above = min((k for k in tried if k > best), default=best)
    return [(best + other) // 2 for other in (below, above) if abs(best - other) > max(1, best / 10)]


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
        chunks, tol = (
            Rows(X, size=chunk_rows(*start.W.shape)),
            precision * self.n_cells * len(X) / len(self.X),
        )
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
