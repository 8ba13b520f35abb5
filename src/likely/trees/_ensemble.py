"""Trees grown by LightGBM, and the rows that they are grown on.

Except on a stream, LightGBM gets one thread, and the pool runs folds or blocks of rows side by side. That keeps
results the same on any machine, and keeps OpenMP, which does not survive a fork, out of play.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from likely.compute import n_threads, row_counts
from likely.trees._nodes import read_nodes
from likely.trees._walk import Walk

_MEDIAN_ROWS = 500
COMMON_SETTINGS: dict[str, Any] = {
    "num_threads": 1,
    "verbosity": -1,
    "deterministic": True,
    "force_col_wise": True,
    "metric": "None",
}


class Sample(NamedTuple):
    """Rows to fit or to score. `y` holds class codes or numbers."""

    X: Any
    y: np.ndarray
    weight: np.ndarray | None = None
    offset: np.ndarray | None = None  # a prediction that the trees correct

    def take(self, rows: np.ndarray) -> "Sample":
        return Sample(
            self.X[rows], self.y[rows], *(None if part is None else part[rows] for part in self[2:])
        )


class SampleStream(NamedTuple):
    """More rows than memory holds: a chunk source of (X, y, weight), and the number of rows in each chunk."""

    chunks: Iterable[tuple[np.ndarray, np.ndarray, np.ndarray | None]]
    sizes: Sequence[int]


class Split(NamedTuple):
    """One fold's rows; `test` may be empty. `categorical` lists the columns of X that hold codes.

    With a `stream`, the trees learn from that, and `train` is a sample of it that only settles the bins.
    """

    train: Sample
    test: Sample
    categorical: Sequence[int] = ()
    stream: SampleStream | None = None


@dataclass(eq=False)
class Ensemble:
    """Trees in LightGBM's text format. Their raw scores are `start + unit * (sum of the trees)`."""

    text: str
    start: np.ndarray  # one value, or one for each of three or more classes
    unit: float = 1.0
    stand_ins: np.ndarray | None = None  # for each column, what a blank is read as; NaN to leave it blank

    @cached_property
    def _walk(self) -> Walk | None:
        return Walk.of(read_nodes(self.text)) if "\nnum_leaves=" in self.text else None

    def raw_scores(self, X: np.ndarray) -> np.ndarray:
        """(n, len(start))."""
        if self._walk is None or not len(X):
            return np.tile(self.start, (len(X), 1))
        X = with_stand_ins(np.asarray(X, np.float32), self.stand_ins)
        return self.start + self.unit * self._walk.sums(X, len(self.start))


def stand_ins_for(X: np.ndarray, categorical: Sequence[int]) -> np.ndarray:
    """The median of each column of numbers that has no blank, where LightGBM would read a later one as 0."""
    medians = np.median(X[:: max(1, len(X) // _MEDIAN_ROWS)], axis=0).astype(np.float32)
    medians[np.isnan(X).any(axis=0)] = np.nan
    medians[list(categorical)] = np.nan
    return medians


def with_stand_ins(X: np.ndarray, stand_ins: np.ndarray | None) -> np.ndarray:
    if stand_ins is None or not (blank := np.isnan(X)).any():
        return X
    return np.where(blank, stand_ins, X)


def new_booster(
    train: Sample,
    categorical: Sequence[int],
    settings: dict[str, Any],
    test: Sample | None = None,
    stream: SampleStream | None = None,
) -> Any:
    """A booster with no trees yet, or None if no column can be split. Bins come from `train` alone."""
    import lightgbm

    if train.X.shape[1] == 0:
        return None
    settings = COMMON_SETTINGS | settings
    weight = None if train.weight is None else row_counts(train.weight, len(train.y))
    data = lightgbm.Dataset(
        train.X,
        train.y,
        weight=weight,
        init_score=train.offset,
        categorical_feature=list(categorical),
        params=settings,
    ).construct()
    if not any(data.feature_num_bin(j) > 1 for j in range(train.X.shape[1])):
        return None
    if stream is not None:
        settings |= {"num_threads": n_threads()}  # there are no other folds to keep the cores busy
        data = _binned(stream, data, train.weight is not None, settings)
    booster = lightgbm.Booster(settings, data)
    if test is not None and len(test.y):
        booster.add_valid(
            data.create_valid(test.X, test.y, init_score=test.offset, params=settings), "held out"
        )
    return booster


def _binned(stream: SampleStream, bins: Any, is_weighted: bool, settings: dict[str, Any]) -> Any:
    """The stream as a LightGBM dataset, which takes about a byte a cell."""
    import lightgbm

    ends = np.cumsum(stream.sizes)
    labels, weights = (np.empty(ends[-1] if needed else 0, np.float32) for needed in (True, is_weighted))
    chunks = (chunk for chunk in stream.chunks if len(chunk[1]))

    class Chunk(lightgbm.Sequence):
        """Given the bins, LightGBM reads each chunk once, in order, and then the labels."""

        def __init__(self, size: int, end: int) -> None:
            self.batch_size, self.rows = size, slice(end - size, end)

        def __len__(self) -> int:
            return self.batch_size

        def __getitem__(self, _: Any) -> np.ndarray:
            X, labels[self.rows], weight = next(chunks)
            if is_weighted:
                weights[self.rows] = weight
            return X

    pieces: Any = [Chunk(size, int(end)) for size, end in zip(stream.sizes, ends, strict=True) if size]
    return lightgbm.Dataset(
        pieces, labels, bins, weights if is_weighted else None, params=settings
    ).construct()


def log_proba(raw_scores: np.ndarray) -> np.ndarray:
    """Log probabilities (n, K) from raw scores, which for two classes are one column of log odds."""
    if raw_scores.shape[1] == 1:
        return special.log_expit(np.hstack([-raw_scores, raw_scores]))
    return special.log_softmax(raw_scores, axis=1)
