"""How many principal components the data support."""

import numpy as np
from scipy.special import gammaln

from likely.factors._spectrum import Spectrum
from likely.selection import Curve


def log_evidence(values: np.ndarray, n: int, most: int) -> np.ndarray:
    """log p(data | k) of probabilistic PCA for k = 0, ..., `most`, up to a constant.

    `values` are all d eigenvalues of the covariance of n rows, positive and falling, and `most` < d.
    This is Laplace's approximation from Minka, "Automatic choice of dimensionality for PCA" (2000).
    Its double sums are cumulated, so the whole curve costs O(most d).
    """
    d, k = len(values), np.arange(most + 1)
    values = values / values.mean()
    noise = np.cumsum(values[::-1])[::-1][k] / (d - k)
    n_angles, halves = d * k - k * (k + 1) / 2, (d - k[:-1]) / 2

    def log_gap(gap: np.ndarray) -> np.ndarray:
        # An axis between tied eigenvalues is unknown, which is no evidence for it: the prior bounds its spread.
        return np.log(np.maximum(gap, n**-0.5))

    # The curvature for a pair i < j is n (1/l_j - 1/l_i)(values_i - values_j), where l_j is the noise for j > k.
    to_all, to_kept, to_noise = np.zeros((3, most + 1))
    for i, value in enumerate(values[:most]):
        to_all[i + 1] = log_gap(1 - values[i + 1 :] / value).sum()
        to_kept[i + 1] = log_gap(values[:i] / value - 1).sum()
        to_noise[i + 1] = (d - i - 1) * log_gap(values[: i + 1] / noise[i + 1] - 1).sum()
    log_curvature = np.cumsum(to_all + to_kept) + to_noise + n_angles * np.log(n)
    log_prior = np.r_[0, np.cumsum(gammaln(halves) - halves * np.log(np.pi))] - k * np.log(2)
    log_fit = -n / 2 * (np.r_[0, np.cumsum(np.log(values[:most]))] + (d - k) * np.log(noise))
    return (
        log_prior + log_fit + (n_angles + k) / 2 * np.log(2 * np.pi) - log_curvature / 2 - k / 2 * np.log(n)
    )


def choose_components(spectrum: Spectrum, most: int | None = None) -> Curve:
    """The evidence for each number of components up to `most`, and the number to keep: at least one.

    Directions in which nothing varies are no part of the noise. With more columns than rows the two swap
    roles, since the approximation needs many observations of few dimensions.
    """
    n_varying = np.count_nonzero(spectrum.column_variance)
    side, n = sorted([spectrum.n_rows - 1, int(n_varying)])
    values, n_found = spectrum.values, len(spectrum.values)
    if not spectrum.is_whole:
        rest = (spectrum.column_variance.sum() - values.sum()) / (side - n_found)
        values = np.r_[values, np.full(side - n_found, max(rest, 1e-12 * values[-1]))]
    most = min(n_found, most or n_found)
    scores = log_evidence(values, n + 1, min(most, len(values) - 1))
    chosen = max(1, int(scores.argmax()))
    # Keeping all but one direction is the same model as keeping all; where the rest is exactly flat, say so.
    if spectrum.is_whole and (2 * n_found < side or chosen == n_found - 1 < side - 1):
        chosen = most
    return Curve("n_components", np.arange(len(scores)), scores - scores.max(), "log evidence", chosen)
