"""The rows of a table that are most like each other, or most like the rows of another table."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from likely.compute import threads
from likely.errors import InputError
from likely.neighbors._index import NeighborIndex
from likely.tables import (
    DenseEncoder,
    Features,
    Schema,
    Table,
    TextEncoder,
    infer_schema,
    read_table,
    to_frame,
)

_DEFAULT_K = 5


class Matches(NamedTuple):
    """What `match_rows` found."""

    table: Table
    queries: Table | None  # None where the table's own rows are the queries
    schema: Schema
    distances: np.ndarray  # (n_queries, k), nearest first
    rows: np.ndarray  # (n_queries, k): positions in `table`, from 0
    recall: float  # as measured; 1 for an exact search
    notes: dict[int, str]  # what was odd in a query row

    @property
    def query_table(self) -> Table:
        return self.table if self.queries is None else self.queries

    @property
    def notices(self) -> list[str]:
        """What the user should know."""
        notices = list(self.schema.notices)
        if self.notes:
            row, note = next(iter(self.notes.items()))
            notices.append(
                f"Something is odd in {len(self.notes):,} of the query rows (row {row + 1}: {note})."
            )
        if self.recall < 1:
            notices.append(
                f"The search is approximate: on a sample it found {self.recall:.1%} of the nearest rows."
            )
        return notices

    def columns(self, keep: Iterable[str] = ()) -> dict[str, np.ndarray]:
        """A line for each query and neighbour. Rows count from 1. Identifiers and `keep` are copied for both."""
        n_queries, k = self.rows.shape
        queries, neighbors = np.arange(n_queries).repeat(k), self.rows.ravel()
        copied = dict.fromkeys(
            [*(column.name for column in self.schema.identifiers), *map(self.table.find, keep)]
        )
        own = {"rank": np.tile(np.arange(1, k + 1), n_queries), "neighbor_row": neighbors + 1}
        # The scaled columns have no more digits than float32.
        last = {"distance": self.distances.ravel().astype(np.float32)}
        if self.queries is not None:
            last["note"] = np.array([self.notes.get(row, "") for row in range(n_queries)], object)[queries]
        taken = {"row", *own, *last}

        def unused(name: str) -> str:
            while name in taken:
                name += "_"
            taken.add(name)
            return name

        asked = self.query_table
        of_query = {unused(name): asked.cells(name)[queries] for name in copied if asked.matches(name)}
        of_neighbor = {unused(f"neighbor_{name}"): self.table.cells(name)[neighbors] for name in copied}
        return {"row": queries + 1, **of_query, **own, **of_neighbor, **last}


def match_rows(
    table: Any,
    queries: Any = None,
    *,
    k: int | None = None,
    drop: Sequence[str] = (),
    metric: str = "euclidean",
    recall: float = 1.0,
    n_jobs: int | None = None,
) -> Matches:
    """The `k` rows of `table` (5 by default) that are most like each row of `queries`, or else each of its own.

    Tables are paths or data frames. Identifiers, constant columns and those in `drop` are not compared.
    Numbers count in interquartile ranges, softly capped at 3 from the median, so that no outlier dominates.
    Two categories, or two texts with no word in common, are 1 to 1.4 apart.
    """
    with threads(n_jobs):
        table, queries = read_table(table), None if queries is None else read_table(queries)
        n_others = len(table) - (queries is None)
        if n_others < 1 or (queries is not None and not len(queries)):
            raise InputError(
                "There are no rows to compare. Give a table of at least two rows, or one row in each of two."
            )
        schema = infer_schema(table, exclude=[drop] if isinstance(drop, str) else drop)
        if not schema.used:
            raise InputError(
                "No column is left to compare: each is dropped, constant or an identifier. Keep one that varies."
            )
        features = schema.read(table)
        encoder = _Encoder(features)
        index = NeighborIndex(metric, recall).fit(encoder.transform(features))
        asked = None if queries is None else schema.read(queries)
        k = min(_DEFAULT_K, n_others) if k is None else k
        distances, rows = index.query(None if asked is None else encoder.transform(asked), k)
        recall = index.measured_recall(k + (asked is None))
    return Matches(table, queries, schema, distances, rows, recall, {} if asked is None else asked.notes)


def similar_rows(table: Any, queries: Any = None, *, keep: Sequence[str] = (), **options: Any) -> Any:
    """`match_rows` as a data frame of the kind that `table` is, with a line for each query and neighbour.

    Examples
    --------
    >>> found = similar_rows({"weight": [3.1, 3.2, 9.5], "kind": ["cat", "cat", "dog"]}, k=1)
    >>> found["neighbor_row"].tolist()
    [2, 1, 2]
    """
    columns = match_rows(table, queries, **options).columns([keep] if isinstance(keep, str) else keep)
    frame = to_frame(columns, like=table)
    # Its lines are pairs, so the table's own index would mislead.
    return frame.reset_index(drop=True) if hasattr(frame, "reset_index") else frame


class _Encoder:
    """Columns on one scale, with each text as a TF-IDF vector of length 1."""

    def __init__(self, features: Features) -> None:
        self.dense = DenseEncoder(squash=True, max_levels=200).fit(features)
        self.vocabularies = TextEncoder().fit(features).vocabularies_ if features.texts else []

    def transform(self, features: Features) -> Any:
        dense = self.dense.transform(features)
        if not self.vocabularies:
            return dense
        # A text's summaries, such as its length, would outweigh its words.
        blocks = [
            sparse.csr_array(dense[:, [source not in features.texts for source in self.dense.sources_]])
        ]
        sources = [vocabulary.source for vocabulary in self.vocabularies]
        for vocabulary in self.vocabularies:
            terms = vocabulary.encode(features)
            # Left at zero, a text with no known term would be nearer to every text than they are to each other.
            is_empty = sparse.csr_array((np.diff(terms.indptr) == 0)[:, None])
            blocks.append(sparse.hstack([terms, is_empty]) / np.sqrt(sources.count(vocabulary.source)))
        return sparse.hstack(blocks, format="csr")
