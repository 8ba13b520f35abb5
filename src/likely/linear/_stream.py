"""A user's stream of `(X, y, weight)` chunks: its first pass, and a checked source for the later ones."""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from likely.compute import Mapped, RowSample, Seen, Stream, count_factor, length_of, positions_in, take_rows
from likely.distributions import check_weights, validated
from likely.errors import InputError
from likely.linear._products import canonical

_MOST_STRATA = 10_000
_SAMPLE_CELLS = 1 << 23
_LEAST_ROW_CELLS = 64  # what a narrower row counts for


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

    def unpack(self, given: Any) -> tuple[Any, ...] | None:
        """X, y, the weights and the fourth item; None if no row has any weight."""
        if not isinstance(given, tuple | list) or not 2 <= len(given) <= (4 if self.offset else 3):
            raise InputError(
                "Each chunk must be a tuple (X, y) or (X, y, weight). For rows in memory, use fit."
            )
        X, y, weight, _ = items = (*given, None, None)[:4]
        is_weightless = length_of(weight) != 0 and np.all(np.asarray(weight) == 0)
        return None if is_weightless or length_of(X) == length_of(y) == 0 else items

    def read(self, items: tuple[Any, ...]) -> tuple[Chunk, list[str] | None]:
        """The rows that have any weight, and the names of their columns."""
        X, y, weight, extra = items
        estimator = copy(self.estimator)
        X, y = validated(estimator, X, y, **self.options)
        if self.options.get("y_numeric"):
            y = np.asarray(y, float)
        weight, offset = check_weights(weight, len(y)), self.offset and self.offset(extra, len(y))
        chunk = Chunk(canonical(X), y, np.ones(len(y)) if weight is None else weight, offset)
        if weight is not None and not weight.all():
            chunk = Chunk(*take_rows(chunk, weight > 0))
        names = getattr(estimator, "feature_names_in_", None)
        return chunk, None if names is None else names.tolist()


class _Found(NamedTuple):
    """What the first pass finds beside the sample."""

    library: str
    no_targets: Any
    has_fractions: bool
    labels: np.ndarray
    summary: Any


@dataclass(frozen=True)
class LabelledStream:
    """What the first pass found. `chunks` and `sample` hold checked rows, with weights times `unit`."""

    source: Stream
    reader: Reader
    library: str  # that X came from
    no_targets: Any  # y as it was given, with no rows: it has the names of targets, or the order of levels
    has_fractions: bool  # among the weights
    labels: np.ndarray  # of the strata, sorted
    summary: Any
    total_weight: float
    sample: Chunk
    stands_for: np.ndarray  # for each row of the sample, the weight of its stratum over that of its sample
    stand_in: Chunk  # for an empty chunk: one row of weight 0, so that no pass has to allow for having none
    unit: float = 1.0
    steps: tuple[Callable[[Chunk], Chunk], ...] = ()

    @property
    def n_rows(self) -> int:
        return self.source.n_rows

    @property
    def is_whole(self) -> bool:
        """Whether the sample holds every row."""
        return len(self.sample.y) == self.n_rows

    @property
    def chunks(self) -> Mapped:
        reader = replace(self.reader, options=self.reader.options | {"ensure_all_finite": False})
        chunks = self.source.mapped(partial(_read_again, reader, self.unit), self.stand_in)
        for step in self.steps:
            chunks = Mapped(step, chunks)
        return chunks

    @property
    def as_copies(self) -> float:
        """The factor on the weights that `row_counts` would apply to them all."""
        return count_factor(self.total_weight / self.n_rows, self.has_fractions)

    def weighted(self, factor: float) -> "LabelledStream":
        sample = self.sample._replace(weight=self.sample.weight * factor)
        return replace(self, sample=sample, total_weight=self.total_weight * factor, unit=self.unit * factor)

    def mapped(self, step: Callable[[Chunk], Chunk]) -> "LabelledStream":
        return replace(self, sample=step(self.sample), steps=(*self.steps, step))

    def coded(self, codes: np.ndarray) -> "LabelledStream":
        """With each of `labels` in y replaced by its entry of `codes`."""
        return self.mapped(partial(_coded, self.labels, codes))

    def classes(self) -> np.ndarray:
        if self.labels.dtype.kind == "f" and (self.labels % 1).any():
            raise InputError("Unknown label type: y looks continuous. Use a regressor, or give classes.")
        return self.labels

    def name_columns(self, estimator: Any) -> None:
        self.source.name_columns(estimator)


def survey(chunks: Any, reader: Reader, summary: Summary | None = None) -> LabelledStream:
    """Make the first pass."""
    source = Stream(chunks, partial(_see, reader, summary), partial(_merge, summary), reader.unpack)
    found: _Found = source.summary
    arrays, strata = source.sample.drawn()
    rows, weights = Chunk(*arrays), source.sample.totals[0]
    source.sample = None  # it holds up to twice the rows that were drawn
    stands_for = (weights / np.bincount(strata, rows.weight))[strata]
    stand_in = Chunk(*take_rows(rows, [0]))._replace(weight=np.zeros(1))
    return LabelledStream(source, reader, *found, float(weights.sum()), rows, stands_for, stand_in)


def _see(reader: Reader, summary: Summary | None, items: tuple[Any, ...]) -> Seen:
    chunk, names = reader.read(items)
    X, y, weight, offset = chunk
    cells = np.diff(X.indptr) if sparse.issparse(X) else np.full(len(y), X.shape[1])
    sample = RowSample.of(
        chunk,
        _SAMPLE_CELLS,
        sizes=np.maximum(cells, _LEAST_ROW_CELLS),
        strata=reader.strata and reader.strata(y),
        weight=weight,
    )
    found = _Found(
        type(items[0]).__module__.partition(".")[0],
        items[1][:0],
        bool((weight != np.floor(weight)).any()),
        _few(sample.labels),
        summary and summary.of(chunk),
    )
    traits = {
        "storage": "sparse" if sparse.issparse(X) else "dense",
        "shape of a target": y.shape[1:],
        "type of target": "text" if isinstance(y.flat[0], str) else "number",
        "use of exposures": offset is not None,
    }
    return Seen(len(y), X.shape[1], names, found, sample, traits)


def _merge(summary: Summary | None, left: _Found, right: _Found) -> _Found:
    return left._replace(
        has_fractions=left.has_fractions or right.has_fractions,
        labels=_few(np.union1d(left.labels, right.labels)),
        summary=summary and summary.merge(left.summary, right.summary),
    )


def _few(labels: np.ndarray) -> np.ndarray:
    if len(labels) > _MOST_STRATA:
        raise InputError(f"y takes over {_MOST_STRATA:,} values, too many for classes. Use a regressor.")
    return labels


def _read_again(reader: Reader, unit: float, items: tuple[Any, ...]) -> Chunk:
    chunk = reader.read(items)[0]
    return chunk if unit == 1 else chunk._replace(weight=chunk.weight * unit)


def _coded(labels: np.ndarray, codes: np.ndarray, chunk: Chunk) -> Chunk:
    return chunk._replace(y=codes.take(positions_in(labels, chunk.y), mode="clip"))
