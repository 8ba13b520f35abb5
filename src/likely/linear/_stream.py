"""A user's stream of `(X, y, weight)` chunks: its first pass, and a checked source for the later ones."""

from collections.abc import Callable, Iterable
from copy import copy
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from likely.compute import Mapped, map_reduce, require_rereadable
from likely.distributions import check_weights, validated
from likely.errors import InputError
from likely.linear._products import canonical
from likely.linear._sample import Sample, rows_of

_MOST_STRATA = 10_000


class Chunk(NamedTuple):
    X: Any
    y: np.ndarray
    weight: np.ndarray
    offset: np.ndarray | None = None


class Summary(NamedTuple):
    """Something more to learn in the first pass."""

    of: Callable[[Chunk], Any]
    merge: Callable[[Any, Any], Any]


@dataclass(frozen=True)
class Reader:
    """How an estimator reads one chunk."""

    estimator: Any  # unfitted
    options: dict[str, Any]  # of `check_X_y`
    strata: Callable[[np.ndarray], np.ndarray] | None = None  # from y, the groups that a sample must cover
    offset: Callable[[Any, int], np.ndarray | None] | None = None  # from a fourth item and the number of rows

    def read(self, given: Any) -> tuple[Chunk, Any] | None:
        """The rows that have any weight, and the names of their columns; None if there are no such rows."""
        if not isinstance(given, tuple | list) or not 2 <= len(given) <= (4 if self.offset else 3):
            raise InputError(
                "Each chunk must be a tuple (X, y) or (X, y, weight). For rows in memory, use fit."
            )
        X, y, weight, extra = (*given, None, None)[:4]
        if _length(X) == 0 and _length(y) == 0:
            return None
        if _length(weight) != 0 and np.all(np.asarray(weight) == 0):
            return None
        estimator = copy(self.estimator)
        X, y = validated(estimator, X, y, **self.options)
        if self.options.get("y_numeric"):
            y = np.asarray(y, float)
        X = canonical(X)
        weight, names = check_weights(weight, len(y)), getattr(estimator, "feature_names_in_", None)
        chunk = Chunk(
            X, y, np.ones(len(y)) if weight is None else weight, self.offset and self.offset(extra, len(y))
        )
        if weight is not None and not weight.all():
            chunk = Chunk(*rows_of(chunk, weight > 0))
        return chunk, names


def _length(values: Any) -> int | None:
    return values.shape[0] if sparse.issparse(values) else len(values) if hasattr(values, "__len__") else None


class _Seen(NamedTuple):
    layout: dict[str, Any]  # what all chunks must agree on
    library: str
    no_targets: Any
    n_rows: int
    has_fractions: bool
    sample: Sample
    summary: Any


@dataclass(frozen=True)
class Stream:
    """What the first pass found. `chunks` and `sample` hold checked rows, with weights times `unit`."""

    source: Iterable[Any]
    reader: Reader
    names: np.ndarray | None
    library: str  # that X came from
    no_targets: Any  # y as it was given, with no rows: it has the names of targets, or the order of levels
    n_rows: int
    total_weight: float
    has_fractions: bool  # among the weights
    labels: np.ndarray  # of the strata, sorted
    summary: Any
    sample: Chunk
    stands_for: np.ndarray  # for each row of the sample, the weight of its stratum over that of its sample
    stand_in: Chunk  # for an empty chunk: one row of weight 0, so that no pass has to allow for having none
    unit: float = 1.0
    steps: tuple[Callable[[Chunk], Chunk], ...] = ()

    @property
    def is_whole(self) -> bool:
        """Whether the sample holds every row."""
        return len(self.sample.y) == self.n_rows

    @property
    def chunks(self) -> Mapped:
        reader = replace(self.reader, options=self.reader.options | {"ensure_all_finite": False})
        chunks = Mapped(partial(_read_again, reader, self.stand_in, self.unit), self.source)
        for step in self.steps:
            chunks = Mapped(step, chunks)
        return chunks

    @property
    def as_copies(self) -> float:
        """The factor on the weights that `row_counts` would apply to them all."""
        mean = self.total_weight / self.n_rows
        return (1.0 if self.has_fractions else float(np.clip(mean, 1, 10))) / mean

    def weighted(self, factor: float) -> "Stream":
        sample = self.sample._replace(weight=self.sample.weight * factor)
        return replace(self, sample=sample, total_weight=self.total_weight * factor, unit=self.unit * factor)

    def mapped(self, step: Callable[[Chunk], Chunk]) -> "Stream":
        return replace(self, sample=step(self.sample), steps=(*self.steps, step))

    def coded(self, codes: np.ndarray) -> "Stream":
        """With each of `labels` in y replaced by its entry of `codes`."""
        return self.mapped(partial(_coded, self.labels, codes))

    def classes(self) -> np.ndarray:
        if self.labels.dtype.kind == "f" and (self.labels % 1).any():
            raise InputError("Unknown label type: y looks continuous. Use a regressor, or give classes.")
        return self.labels

    def name_columns(self, estimator: Any) -> None:
        """Tell a fitted estimator its columns, as scikit-learn's validation would."""
        estimator.n_features_in_ = self.stand_in.X.shape[1]
        vars(estimator).pop("feature_names_in_", None)
        if self.names is not None:
            estimator.feature_names_in_ = self.names


def survey(source: Any, reader: Reader, summary: Summary | None = None) -> Stream:
    """Make the first pass."""
    require_rereadable(source)
    seen = map_reduce(partial(_see, reader, summary), source, partial(_merge, summary))
    if seen is None:
        raise InputError("The stream has no rows with a weight above 0. Give it some.")
    sample = seen.sample.trimmed()
    [piece], weights, names = sample.pieces, sample.totals[0], seen.layout["column names"]
    rows, codes = Chunk(*piece[:4]), np.searchsorted(sample.labels, piece.strata)
    return Stream(
        source,
        reader,
        names and np.array(names, object),
        seen.library,
        seen.no_targets,
        seen.n_rows,
        float(weights.sum()),
        seen.has_fractions,
        sample.labels,
        seen.summary,
        rows,
        (weights / np.bincount(codes, rows.weight))[codes],
        Chunk(*piece.take(np.array([0]))[:4])._replace(weight=np.zeros(1)),
    )


def _see(reader: Reader, summary: Summary | None, given: Any) -> _Seen | None:
    if (read := reader.read(given)) is None:
        return None
    chunk, names = read
    strata = np.zeros(len(chunk.y), bool) if reader.strata is None else reader.strata(chunk.y)
    layout = {
        "number of columns": chunk.X.shape[1],
        "column names": None if names is None else names.tolist(),
        "storage": "sparse" if sparse.issparse(chunk.X) else "dense",
        "shape of a target": chunk.y.shape[1:],
        "type of target": "text" if isinstance(chunk.y.flat[0], str) else "number",
        "use of exposures": chunk.offset is not None,
    }
    return _Seen(
        layout,
        type(given[0]).__module__.partition(".")[0],
        given[1][:0],
        len(chunk.y),
        bool((chunk.weight != np.floor(chunk.weight)).any()),
        _checked(Sample.of(*chunk, strata)),
        summary and summary.of(chunk),
    )


def _merge(summary: Summary | None, left: _Seen | None, right: _Seen | None) -> _Seen | None:
    if left is None or right is None:
        return left or right
    for what, value in left.layout.items():
        if (other := right.layout[what]) != value:
            raise InputError(
                f"The chunks differ in their {what}: {value!s:.80}, then {other!s:.80}. Make them alike."
            )
    return left._replace(
        n_rows=left.n_rows + right.n_rows,
        has_fractions=left.has_fractions or right.has_fractions,
        sample=_checked(left.sample.merge(right.sample)),
        summary=summary and summary.merge(left.summary, right.summary),
    )


def _checked(sample: Sample) -> Sample:
    if len(sample.labels) > _MOST_STRATA:
        raise InputError(f"y takes over {_MOST_STRATA:,} values, too many for classes. Use a regressor.")
    return sample


def _read_again(reader: Reader, stand_in: Chunk, unit: float, given: Any) -> Chunk:
    chunk = (reader.read(given) or [stand_in])[0]
    return chunk if unit == 1 else chunk._replace(weight=chunk.weight * unit)


def _coded(labels: np.ndarray, codes: np.ndarray, chunk: Chunk) -> Chunk:
    return chunk._replace(y=codes.take(np.searchsorted(labels, chunk.y), mode="clip"))
