"""EM for several mixtures at once, which gives up on those that cannot catch the best.

Each step costs O(n K F), for F features of a row. The evidence of a fit is Cheeseman and Stutz's
approximation: the likelihood of the rows, times the Occam factor of the rows as EM has completed them.
"""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from likely.compute import map_reduce, row_blocks
from likely.mixtures._blocks import Block, Blocks
from likely.mixtures._components import Estimate, Natural, Space, maximise
from likely.mixtures._covariance import Shape

_HORIZON = 12  # a fit is dropped if this many more steps like its last would leave it behind
_FITS_AT_ONCE = 6


class Fit(NamedTuple):
    estimate: Estimate
    sums: np.ndarray  # (K, F): from the E step at `estimate`
    log_likelihood: float
    gain: float = np.inf  # in evidence, by the last step
    n_iter: int = 0

    @property
    def log_evidence(self) -> float:
        return self.log_likelihood + self.estimate.occam

    @property
    def n_components(self) -> int:
        return len(self.sums)

    def promised(self, space: Space, shapes: Sequence[Shape]) -> "Fit":
        """After an M step, without reading the rows again: the log likelihood is EM's lower bound."""
        estimate = maximise(space, self.sums, shapes)
        rise = float(np.vdot(estimate.natural.coef - self.estimate.natural.coef, self.sums))
        return self._replace(estimate=estimate, log_likelihood=self.log_likelihood + rise)


class Problem(NamedTuple):
    space: Space
    blocks: Iterable[Block | Blocks]
    shapes: Sequence[Shape]  # those allowed
    owners: np.ndarray | None = None  # (K,): each component's class, where some rows have one

    def expect(self, estimates: Sequence[Estimate]) -> list[Fit]:
        """The E step of every estimate, in one pass."""
        naturals = [estimate.natural for estimate in estimates]
        results = map_reduce(partial(_expect, naturals, self.owners), self.blocks)
        return [Fit(estimate, *result) for estimate, result in zip(estimates, results, strict=True)]

    def race(self, fits: Sequence[Fit], tolerance: float, max_iter: int, margin: float = 0.0) -> list[Fit]:
        """Step each fit until it gains under `tolerance` a row, or is sure to end `margin` behind the best."""
        fits = list(fits)
        enough = tolerance * fits[0].sums[:, 0].sum()
        for _ in range(max_iter):
            target = max(fit.log_evidence for fit in fits) - margin
            running = [
                i
                for i, fit in enumerate(fits)
                if fit.gain > enough and fit.log_evidence + _HORIZON * fit.gain >= target
            ]
            if not running:
                break
            stepped = self.expect(
                [maximise(self.space, fits[i].sums, [fits[i].estimate.shape]) for i in running]
            )
            for i, new in zip(running, stepped, strict=True):
                gain = new.log_evidence - fits[i].log_evidence
                # The priors follow the fit, so near the top a step can lose a little. It is then not taken.
                fits[i] = (new if gain > 0 else fits[i])._replace(gain=gain, n_iter=fits[i].n_iter + 1)
        return fits

    def settle(self, fit: Fit, tolerance: float, max_iter: int) -> Fit:
        """Run EM, and again for as long as another shape suits the result better."""
        (fit,) = self.race([fit], tolerance, max_iter)
        while (other := maximise(self.space, fit.sums, self.shapes)).shape != fit.estimate.shape:
            (reshaped,) = self.race(self.expect([other]), tolerance, max_iter)
            if reshaped.log_evidence <= fit.log_evidence:
                break
            fit = reshaped._replace(n_iter=fit.n_iter + reshaped.n_iter)
        return fit


def _expect(
    naturals: Sequence[Natural], owners: np.ndarray | None, block: Block | Blocks
) -> tuple[tuple[np.ndarray, float], ...]:
    """For each mixture, the sums of features and the log likelihood of a block, or of a stream's chunk."""
    if isinstance(block, Blocks):
        return map_reduce(partial(_expect, naturals, owners), block)
    rows = block.expanded()
    if block.owner is None:
        batches = row_blocks(len(naturals), _FITS_AT_ONCE)
        return tuple(found for batch in batches for found in rows.expect(naturals[batch]))
    (natural,), own = naturals, np.flatnonzero(owners == block.owner)
    sums = np.zeros(natural.coef.shape)
    [(sums[own], log_likelihood)] = rows.expect([natural.take(own)])
    return ((sums, log_likelihood),)


def best(fits: Iterable[Fit]) -> Fit:
    return max(fits, key=lambda fit: fit.log_evidence)
