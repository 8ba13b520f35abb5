"""The topics of a table's texts or word counts: what `likely topics` does."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from likely.compute import threads
from likely.errors import InputError, counted
from likely.factors._loading import TableRows
from likely.factors._no_target import refuse_decisions
from likely.factors._pictures import numbers
from likely.factors._topics import Topics
from likely.tables import Column, Features, Predictions, Schema, Table, predictions_for, read_table

_FEWEST_COUNT_COLUMNS = 5
_MOST_GROUPS = 20


class TopicFinder:
    """A schema and a fitted `Topics`: it gives the topics of any table with the same columns."""

    def __init__(self, schema: Schema, model: Topics) -> None:
        self.schema, self.model, self.n_jobs = schema, model, None

    @property
    def words(self) -> list[str]:
        return self.model.vocabulary_ or [column.name for column in self.schema.used]

    def shares(self, features: Features) -> tuple[np.ndarray, np.ndarray]:
        """Each row's topic shares, and its number of known words. A row with none gets a note."""
        with threads(self.n_jobs):
            counts = self.model.word_counts(_documents(features))
            shares, lengths = self.model.transform(counts), counts.sum(axis=1)
        for row in np.flatnonzero(lengths == 0).tolist():
            features.notes[row] = "no word that the model knows"
        return shares, lengths

    def prediction_columns(self, table: Any, *, keep: Sequence[str] = (), **options: Any) -> Predictions:
        """Identifiers and the columns to `keep`, the main `topic` and its words, each topic's share and a `note`."""
        refuse_decisions(**options)
        table = read_table(table)
        features = self.schema.read(table)
        return predictions_for(table, self.schema, features, self.columns(*self.shares(features)), keep=keep)

    def columns(self, shares: np.ndarray, lengths: np.ndarray) -> dict[str, np.ndarray]:
        words, main = self.words, shares.argmax(axis=1)
        tops = np.argsort(-self.model.components_, axis=1, kind="stable")[:, :3].tolist()
        titles = np.array([" ".join(words[j] for j in top) for top in tops], object)
        return {
            "topic": np.where(lengths > 0, (main + 1).astype(object), np.array(None)),
            "topic_words": np.where(lengths > 0, titles[main], ""),
            **{f"topic_{number}": share for number, share in enumerate(shares.T.round(4), 1)},
        }


class TopicSummary(NamedTuple):
    """What `find_topics` found."""

    finder: TopicFinder  # save this to give other documents their topics
    rows: TableRows
    features: Features
    shares: np.ndarray  # (n, k)
    lengths: np.ndarray  # (n,): known words
    groups: str | None  # a column of few values, such as a folder's subfolders, to set the topics against
    notices: list[str]
    result: Predictions
    kept: Sequence[str]  # the columns that were copied into it

    @property
    def table(self) -> Table:
        """The rows that were learned from."""
        return self.rows.table

    def all_columns(self) -> Iterator[dict[str, np.ndarray]]:
        """`result` in chunks for `write_table`, with every row of the input even if a sample was learned from."""
        return self.rows.of_all(
            self.result.columns, lambda chunk: self.finder.prediction_columns(chunk, keep=self.kept).columns
        )

    def top_words(self, n_words: int) -> list[list[tuple[str, float]]]:
        """For each topic, its likeliest words with their probabilities."""
        words = self.finder.words
        return [
            [(words[j], float(phi[j])) for j in np.argsort(-phi, kind="stable")[:n_words].tolist()]
            for phi in self.finder.model.components_
        ]

    def typical(self, topic: int, n_rows: int) -> list[tuple[int, str]]:
        """The rows, from 0, that are most surely about a topic, with their texts. Copies are shown once."""
        share, n_words = self.shares[:, topic], np.maximum(self.lengths, 1)
        surely = share - 2 * np.sqrt((share * (1 - share) + 1 / n_words) / n_words)
        rows = np.flatnonzero((self.shares.argmax(axis=1) == topic) & (self.lengths > 0))
        found: dict[str, int] = {}
        for row in rows[np.argsort(-surely[rows], kind="stable")[: 20 * n_rows]].tolist():
            found.setdefault(self._text(row), row)
        return [(row, text) for text, row in found.items()][:n_rows]

    def _text(self, row: int) -> str:
        if self.features.texts:
            return " ".join(strings[row] for strings in self.features.texts.values())
        counts = np.nan_to_num(self.features.values[row])
        return ", ".join(
            self.features.sources[j] for j in np.argsort(-counts, kind="stable")[:30] if counts[j]
        )


def find_topics(
    table: Any,
    *,
    text: Sequence[str] = (),
    n_topics: int | None = None,
    drop: Sequence[str] = (),
    keep: Sequence[str] = (),
    n_jobs: int | None = None,
    random_state: int = 0,
) -> TopicSummary:
    """The topics of a table's free text, of a table of word counts, or of a folder of documents.

    `text` names the columns to read; by default it is those that hold free text, else those that hold counts.

    Examples
    --------
    >>> table = {"note": ["cats chase mice", "mice fear cats", "stocks beat bonds", "bonds beat stocks"] * 10}
    >>> find_topics(table, text="note", n_topics=2).shares.shape
    (40, 2)
    """
    with threads(n_jobs):
        rows = TableRows.load(table, random_state)
        if len(table := rows.table) < 2:
            raise InputError("One document has no topics. Give at least two.")
        whole = rows.schema(drop)
        used = _word_columns(table, whole, [text] if isinstance(text, str) else text)
        names = {column.name for column in used}
        keys = [column for column in whole.identifiers if column.name not in names]
        schema = Schema([*keys, *used], named=whole.named)
        features = schema.read(table)
        model = Topics("auto" if n_topics is None else n_topics, random_state=random_state)
        finder = TopicFinder(schema, model.fit(_documents(features)))
        shares, lengths = finder.shares(features)
    groups = (c.name for c in whole.used if c.name not in names and 1 < len(c.levels) <= _MOST_GROUPS)
    result = predictions_for(table, schema, features, finder.columns(shares, lengths), keep=keep)
    notices = [*rows.notices, *whole.notices, *_notices(model, lengths)]
    return TopicSummary(finder, rows, features, shares, lengths, next(groups, None), notices, result, keep)


def _word_columns(table: Table, schema: Schema, named: Sequence[str]) -> list[Column]:
    if named:
        return [
            Column(name, "text") for name in dict.fromkeys(table.find(name, "text column") for name in named)
        ]
    counts = [column for column in schema.used if column.kind == "number" and _holds_counts(table, column)]
    texts = [column for column in schema.used if column.kind == "text"]
    if table.names[:2] == ["file", "text"] and "text" in {column.name for column in schema.columns}:
        return [Column("text", "text")]  # a folder, however few or short its documents are
    is_count_table = len(counts) >= _FEWEST_COUNT_COLUMNS and len(counts) > 0.8 * len(schema.used)
    if not texts and not is_count_table:
        raise InputError(
            "Found no column of free text, and the table is not one of word counts. Name the column with --text."
        )
    return counts if is_count_table else texts


def _holds_counts(table: Table, column: Column) -> bool:
    """Whole numbers from zero, which may be left blank. A year or a price has no zeros."""
    values = np.nan_to_num(numbers(table, column.name))
    return not column.unit and values.min() == 0 and bool((values == np.floor(values)).all())


def _documents(features: Features) -> Any:
    if features.texts:
        return [" ".join(parts) for parts in zip(*features.texts.values(), strict=True)]
    counts = sparse.csr_array(features.values)
    counts.data = np.nan_to_num(counts.data)
    return counts


def _notices(model: Topics, lengths: np.ndarray) -> list[str]:
    notices = []
    if n_empty := int(np.sum(lengths == 0)):
        notices.append(
            f"{counted(n_empty, 'document has', 'documents have')} no usable word, and so no topic."
        )
    if model.selection_ and model.n_components_ == 1:
        notices.append("One topic predicts new documents as well as several do. Ask for more with -k.")
    if model.selection_ and model.n_components_ == model.max_components:
        notices.append(f"The search stops at {model.max_components} topics, and more may fit better. Set -k.")
    return notices
