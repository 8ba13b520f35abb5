"""Choosing the number of factors where each number needs a fit of its own."""

from collections.abc import Callable

import numpy as np

from likely.compute import progress
from likely.factors._latent import Fit
from likely.selection import Curve

MOST_FACTORS = 40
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
    while best < MOST_FACTORS and (untried := beside(best, list(scores), best / 10)):
        best = best_after(untried[0])
    values = np.array(sorted(scores))
    curve = np.array([scores[k] - scores[best] for k in values])
    return fits[best], Curve("n_components", values, curve, "log evidence", best)


def beside(best: int, tried: list[int], narrow: float) -> list[int]:
    """The middles of the gaps on each side of `best`, unless they are no wider than `narrow`."""
    below = max((k for k in tried if k < best), default=best)
    above = min((k for k in tried if k > best), default=best)
    return [(best + other) // 2 for other in (below, above) if abs(best - other) > max(1, narrow)]
