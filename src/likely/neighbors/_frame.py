"""Float32 coordinates in which a lower bound on any distance is one inner product.

Split centred rows into their first m coordinates z and a rest of norm r. By Cauchy-Schwarz,

    |q - x|^2 >= |q|^2 + (|x|^2 - 2 z_q . z_x - 2 r_q r_x),

which is tight when the coordinates are leading principal components. A row's *terms* are
(|x|^2, z_1..z_24, r, z_25..z_48, r, ...): each r closes a *stage*, where the bound is tested.
Manhattan distance allows no rotation, so its terms are the centred columns and one stage.
"""

from typing import NamedTuple

import numpy as np
from scipy import linalg

_STAGE = 24
_MOST_COMPONENTS = 72
_SAMPLE_ROWS = 1024
_FARTHEST = 1e15  # its square, summed over columns, is still a float32


class Frame(NamedTuple):
    centre: np.ndarray
    scale: float  # a power of two that keeps squares within the range of float32
    basis: np.ndarray | None  # (d, m), orthonormal; None keeps all the columns as they are
    manhattan: bool

    @classmethod
    def plain(cls, X: np.ndarray, magnitude: float, manhattan: bool) -> "Frame":
        """A frame that only centres. `magnitude` is the largest absolute value in X."""
        scale = 1.0 if 1e-6 < magnitude < 1e9 else 2.0 ** -max(int(np.frexp(magnitude)[1]), -500)
        # A median, because one wild row would drag a mean away and leave no digits for the rest.
        sample = sample_rows(X, 63)
        return cls(np.sort(sample, axis=0)[len(sample) // 2], scale, None, manhattan)

    @property
    def n_coordinates(self) -> int:
        return len(self.centre) if self.basis is None else self.basis.shape[1]

    @property
    def slack(self) -> float:
        """Rounding moves a bound by at most this share of |q|^2 + |x|^2."""
        return (len(self.centre) + 16) * 2.0**-22

    @property
    def stage_ends(self) -> np.ndarray:
        m = self.n_coordinates
        stops = [m] if self.basis is None else [*range(_STAGE, m - _STAGE // 2, _STAGE), m]
        return np.array(stops) + np.arange(1, len(stops) + 1)

    def centred(self, X: np.ndarray) -> np.ndarray:
        if self.scale == 1:
            return np.subtract(X, self.centre, out=np.empty(X.shape, np.float32), casting="same_kind")
        return (np.subtract(X, self.centre, dtype=np.float64) * self.scale).astype(np.float32)

    def terms(self, X: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
        return self._terms_of_centred(self.centred(X), out)

    def query_terms(self, Q: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """The queries' own terms, what multiplies the rows' terms, their norms, and margins for rounding."""
        with np.errstate(over="ignore"):
            centred = self.centred(Q)
        # Moving a far query towards all the rows only lowers its bounds.
        own = self._terms_of_centred(np.clip(centred, -_FARTHEST, _FARTHEST, out=centred))
        if self.manhattan:
            sizes = np.abs(centred).sum(axis=1, dtype=np.float64)
            return own, own, np.zeros(len(Q)), 3 * self.slack * sizes + 1e-30
        norms, factors = own[:, 0].astype(np.float64), -2 * own
        factors[:, 0] = 1
        # A row within distance D has |x|^2 <= 2 |q|^2 + 2 D, so the margin needs no |x|.
        return own, factors, norms, 3 * self.slack * norms + 1e-30

    @property
    def stretch(self) -> float:
        """What takes a distance (squared, if Euclidean) into this frame, with its share of the margin."""
        return self.scale ** (1 if self.manhattan else 2) * (1 + 2 * self.slack)

    def positions(self, terms: np.ndarray) -> np.ndarray:
        """The coordinates of the first stage."""
        return terms[:, 1 : self.stage_ends[0]]

    def _terms_of_centred(self, centred: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
        Z = centred if self.basis is None else centred @ self.basis
        ends = self.stage_ends
        terms = np.empty((len(Z), ends[-1] + 1), np.float32) if out is None else out
        terms[:, 0], terms[:, -1] = 0 if self.manhattan else np.vecdot(centred, centred), 0
        rest, start = terms[:, 0] * np.float32(1 + self.slack), 1
        for stage, end in enumerate(ends):
            part = terms[:, start:end] = Z[:, start - 1 - stage : end - 1 - stage]
            if end - 1 - stage < len(self.centre):
                rest -= np.einsum("ij,ij->i", part, part)
                terms[:, end] = np.sqrt(np.maximum(rest, 0))
            start = end + 1
        return terms


def sample_rows(X: np.ndarray, count: int, seed: int = 0) -> np.ndarray:
    """The same random rows at every call."""
    return X[np.random.default_rng(seed).choice(len(X), min(count, len(X)), replace=False)]


def best_frame(X: np.ndarray, plain: Frame) -> Frame:
    """The frame of X's principal components where their bounds prune, else `plain`."""
    if plain.manhattan:
        return plain
    sample = plain.centred(sample_rows(X, _SAMPLE_ROWS))
    basis = _principal_axes(sample - sample.mean(axis=0), _MOST_COMPONENTS)
    d = X.shape[1]
    if d <= _STAGE or _share_unpruned(sample, basis[:, : d // 2]) < 0.03:
        return plain._replace(basis=basis)
    return plain


def _principal_axes(sample: np.ndarray, count: int) -> np.ndarray:
    """Two steps of subspace iteration. Rough axes only prune less: any orthonormal basis is exact."""
    sample = sample / (np.abs(sample).max() or 1)
    basis = np.resize(sample, (min(count + 8, sample.shape[1]), sample.shape[1])).T
    for dtype in (np.float32, np.float64):
        spanning = sample.T @ (sample @ basis)
        basis = linalg.qr(spanning.astype(dtype), mode="economic", check_finite=False)[0].astype(np.float32)
    scores = sample @ basis
    rotation = linalg.eigh((scores.T @ scores).astype(np.float64), driver="evd")[1][:, ::-1]
    return (basis @ rotation[:, :count]).astype(np.float32)


def _share_unpruned(sample: np.ndarray, basis: np.ndarray) -> float:
    """The share of pairs whose bound is below the distance to the nearest other row of the sample."""
    n_probes = min(32, len(sample) - 1)
    Z, norms = sample @ basis, np.vecdot(sample, sample)
    rest = np.sqrt(np.maximum(norms - np.vecdot(Z, Z), 0))
    probes, others = slice(n_probes), slice(n_probes, None)
    nearest = np.min(norms[others] - 2 * sample[probes] @ sample[others].T, axis=1, keepdims=True)
    bounds = norms[others] - 2 * (Z[probes] @ Z[others].T + np.outer(rest[probes], rest[others]))
    return float(np.mean(bounds < nearest))
