"""Texts as weighted word and character n-grams, beside the other columns."""

from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from likely.tables._encoders import DenseEncoder, as_weight
from likely.tables._features import Features
from likely.tables._terms import Terms, count_grams, count_words

_COUNTERS = {"words": count_words, "grams": count_grams}
_MOST_TERMS = 100_000
_LONG_TEXT = 400  # mean characters, past which words say all that character n-grams would
_DENSE_SCALE = 0.2


class Vocabulary(NamedTuple):
    """The terms of one kind that were learned from one text column."""

    source: str
    kind: str  # "words" or "grams"
    hashes: np.ndarray  # sorted
    idf: np.ndarray
    emphasis: np.ndarray

    def encode(self, features: Features) -> Any:
        terms, rows = features.derived(self.source, _COUNTERS[self.kind])
        counts = terms.counts[rows]
        column_of = np.full(len(terms.hashes), -1, np.int32)
        _, mine, theirs = _common(self.hashes, terms.hashes)
        column_of[theirs] = mine
        columns = column_of[counts.indices]
        known = np.flatnonzero(columns >= 0)
        columns, bounds = columns[known], np.searchsorted(known, counts.indptr).astype(np.int32)
        data = counts.data[known] * self.idf[columns]
        shape = len(rows), len(self.hashes)
        norms = np.sqrt(sparse.csr_array((data * data, columns, bounds), shape).sum(axis=1))
        data *= self.emphasis[columns] / np.repeat(norms, np.diff(bounds))
        return sparse.csr_array((data, columns, bounds), shape)


def _common(mine: np.ndarray, theirs: np.ndarray) -> tuple[None, np.ndarray, np.ndarray]:
    places = np.searchsorted(theirs, mine)
    inside = np.flatnonzero(places < len(theirs))
    found = inside[theirs[places[inside]] == mine[inside]]
    return None, found, places[found]


class TextEncoder:
    """Sparse float32 input for linear models: `DenseEncoder`'s columns, then TF-IDF of each text column.

    The terms are words, pairs of words and, unless the texts are long, runs of two to five characters.
    `words_` gives each output's word or phrase, or None.
    """

    def fit(self, features: Features, y: Any = None, weight: Any = None) -> Self:
        self.dense_ = DenseEncoder(squash=True).fit(features, weight=weight)
        weight = as_weight(weight)
        weight = np.ones(len(features)) if weight is None else weight
        self.vocabularies_: list[Vocabulary] = []
        self.phrases_: list[str] = []
        for name, strings in features.texts.items():
            long = np.average([len(text) for text in strings.tolist()], weights=weight) > _LONG_TEXT
            for kind in ["words"] if long else ["words", "grams"]:
                terms, rows = features.derived(name, _COUNTERS[kind])
                kept, idf = _learn_terms(terms, rows, weight)
                self.vocabularies_.append(Vocabulary(name, kind, terms.hashes[kept], idf, np.ones_like(idf)))
                self.phrases_.append("\n".join(terms.spell(kept)) if kind == "words" else "")
        return self

    def transform(self, features: Features) -> Any:
        blocks = [sparse.csr_array(self.dense_.transform(features) * np.float32(_DENSE_SCALE))]
        blocks += [vocabulary.encode(features) for vocabulary in self.vocabularies_]
        return sparse.hstack(blocks, format="csr", dtype=np.float32)

    @property
    def sources_(self) -> list[str]:
        return self.dense_.sources_ + [v.source for v in self.vocabularies_ for _ in range(len(v.hashes))]

    @property
    def words_(self) -> list[str | None]:
        words: list[str | None] = [None] * len(self.dense_.names_)
        for vocabulary, phrases in zip(self.vocabularies_, self.phrases_, strict=True):
            words += phrases.split("\n") if phrases else [None] * len(vocabulary.hashes)
        return words

    @property
    def names_(self) -> list[str]:
        terms = list(zip(self.sources_, self.words_, strict=True))[len(self.dense_.names_) :]
        return self.dense_.names_ + [f"{source}: {word or '(part of a word)'}" for source, word in terms]


def _learn_terms(terms: Terms, rows: np.ndarray, weight: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The terms that occur in at least two of these rows, and their inverse document frequencies."""
    counts = terms.counts[rows]
    weight = weight / min(1.0, weight[weight > 0].min())
    frequency = np.bincount(counts.indices, np.repeat(weight, np.diff(counts.indptr)), len(terms.hashes))
    cut = np.partition(frequency, -_MOST_TERMS - 1)[-_MOST_TERMS - 1] if len(frequency) > _MOST_TERMS else 0
    kept = np.flatnonzero((frequency > cut) & (frequency >= (2 if weight.sum() >= 50 else 1)))
    return kept, (1 + np.log((1 + weight.sum()) / (1 + frequency[kept]))).astype(np.float32)
