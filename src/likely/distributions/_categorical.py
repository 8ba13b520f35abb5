"""Distributions over classes, ordered or not."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from likely.distributions._base import Distribution
from likely.errors import InputError


class Categorical(Distribution):
    """Probabilities `proba` (n, K) over `classes` (K,).

    With `ordered`, the classes run from lowest to highest, and quantiles, `cdf` and `crps` (the
    ranked probability score, in steps between classes) are defined. `mean` and `std` also need
    classes that are numbers.
    """

    discrete = True
    _row_fields = ("proba",)

    def __init__(self, proba: ArrayLike, classes: ArrayLike | None = None, ordered: bool = False) -> None:
        proba = np.atleast_2d(np.asarray(proba, float))
        self.classes = np.arange(proba.shape[1]) if classes is None else np.asarray(classes)
        if proba.shape[1:] != self.classes.shape:
            raise InputError(
                f"proba has shape {proba.shape}; it needs a column for each of {len(self.classes)} classes."
            )
        total = proba.sum(axis=1, keepdims=True)
        if not (np.all(proba >= 0) and np.all(np.abs(total - 1) < 1e-3)):
            raise InputError("Each row of proba must hold probabilities that sum to 1.")
        self.proba = proba / total
        self.ordered = ordered

    def codes(self, y: ArrayLike) -> np.ndarray:
        """The position in `classes` of each label; -1 for a label that is not a class."""
        labels = np.broadcast_to(np.asarray(y), np.broadcast_shapes(np.shape(y), (len(self),)))
        position = {label: k for k, label in enumerate(self.classes.tolist())}
        codes = [position.get(label, -1) for label in labels.ravel().tolist()]
        return np.array(codes, np.intp).reshape(labels.shape)

    def mode(self) -> np.ndarray:
        return self.classes[self.proba.argmax(axis=1)]

    def entropy(self) -> np.ndarray:
        """In nats."""
        return special.entr(self.proba).sum(axis=1)

    def logpdf(self, y: ArrayLike) -> np.ndarray:
        codes = self.codes(y)
        with np.errstate(divide="ignore"):
            return np.log(np.where(codes < 0, 0, self.proba[np.arange(len(self)), codes]))

    def sample(self, m: int = 1, random_state: Any = None) -> np.ndarray:
        return self._class_at(np.random.default_rng(random_state).random((m, len(self))))

    def nodes(self) -> tuple[np.ndarray, np.ndarray]:
        return np.broadcast_to(self.classes[:, None], self.proba.T.shape), self.proba.T

    def mean(self) -> np.ndarray:
        return self.proba @ self._numbers("mean")

    def std(self) -> np.ndarray:
        gaps = self._numbers("standard deviation") - self.mean()[:, None]
        return np.sqrt(np.sum(self.proba * gaps**2, axis=1))

    def cdf(self, y: ArrayLike) -> np.ndarray:
        return np.sum(self.proba * self._at_most(y, "cdf"), axis=-1)

    def inverse_cdf(self, p: np.ndarray) -> np.ndarray:
        self._require_order("median or quantiles")
        return self._class_at(p)

    def crps(self, y: ArrayLike) -> np.ndarray:
        at_most = self._at_most(y, "CRPS")
        # The truth's own cdf steps up at y: it is 0 on the classes below, which are all but the last up to y.
        return np.sum((np.cumsum(self.proba, axis=1)[:, :-1] - ~at_most[:, 1:]) ** 2, axis=1)

    def _class_at(self, p: np.ndarray) -> np.ndarray:
        codes = np.zeros((len(p), len(self)), np.intp)
        for below in np.cumsum(self.proba, axis=1).T[:-1]:
            codes += below < p - 1e-12
        return self.classes[codes]

    def _at_most(self, y: ArrayLike, what: str) -> np.ndarray:
        """Whether each class is at or below each row's y, (n, K)."""
        self._require_order(what)
        codes = self.codes(y)
        if np.all(codes >= 0):
            return np.arange(len(self.classes)) <= codes[..., None]
        if self.classes.dtype.kind not in "iuf" or np.any(np.diff(self.classes) < 0):
            raise InputError(f"y holds a value that is not one of the levels {self.classes.tolist()}.")
        return self.classes <= np.broadcast_to(np.asarray(y, float), codes.shape)[..., None]

    def _require_order(self, what: str) -> None:
        if not self.ordered:
            raise InputError(
                f"Unordered classes have no {what}. Use mode() or proba, or declare their order."
            )

    def _numbers(self, what: str) -> np.ndarray:
        self._require_order(what)
        if self.classes.dtype.kind not in "biuf":
            raise InputError(f"Levels that are not numbers have no {what}. Use median(), mode() or proba.")
        return self.classes.astype(float)


def match_labels(labels: Iterable[Any], known: Iterable[Any]) -> list[int]:
    """The position in `known` of each label as a person typed it, or -1.

    An exact match wins; otherwise case, outer spaces and the spelling of a number (1, "1.0") are forgiven.
    """
    known = list(known)
    exact = {label: k for k, label in enumerate(known)}
    loose = {_plain(label): k for k, label in enumerate(known)}
    return [exact.get(label, loose.get(_plain(label), -1)) for label in labels]


def _plain(label: Any) -> str:
    text = str(label).strip().casefold()
    try:
        return repr(float(text))
    except ValueError:
        return text
