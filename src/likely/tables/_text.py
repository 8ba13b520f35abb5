"""Texts as weighted word and character n-grams, beside the other columns."""

from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from likely.compute import parallel_map, row_blocks, weighted_quantile
from likely.tables._encoders import DenseEncoder
from likely.tables._features import Features
from likely.tables._terms import Terms, count_grams, count_words

_COUNTERS = {"words": count_words, "grams": count_grams}
_MOST_TERMS = 100_000
_LONG_TEXT = 400  # mean characters, past which words say all that character n-grams would
_MOST_GRAM_CHARACTERS = 4_000_000
_BLOCK_ROWS = 50_000
# A text's row has length 1 and its terms need a weak penalty, under which larger columns would go unchecked.
_COLUMN_SCALE, _SUMMARY_SCALE = 0.2, 0.03
_PRIOR_COUNT, _LEAST_EMPHASIS = 10.0, 0.3
_MOST_CLASSES = 50


class Vocabulary(NamedTuple):
    """The terms of one kind that were learned from one text column."""

    source: str
    kind: str  # "words" or "grams"
    hashes: np.ndarray  # sorted
    idf: np.ndarray
    emphasis: np.ndarray
    phrases: str  # a line for each term; empty for character n-grams

    def encode(self, features: Features) -> Any:
        count = _COUNTERS[self.kind]
        if len(features) <= _BLOCK_ROWS:
            return self._weigh(*features.derived(self.source, count))
        strings = features.texts[self.source]
        blocks = row_blocks(len(strings), _BLOCK_ROWS // 5)
        return sparse.vstack(
            parallel_map(lambda rows: self._weigh(count(strings[rows]), slice(None)), blocks)
        )

    def _weigh(self, terms: Terms, rows: Any) -> Any:
        counts = terms.counts[rows]
        places = np.searchsorted(terms.hashes, self.hashes)
        found = np.flatnonzero(places < len(terms.hashes))
        found = found[terms.hashes[places[found]] == self.hashes[found]]
        column_of = np.full(len(terms.hashes), -1, np.int32)
        column_of[places[found]] = found
        columns = column_of[counts.indices]
        known = np.flatnonzero(columns >= 0)
        columns, bounds = columns[known], np.searchsorted(known, counts.indptr).astype(np.int32)
        data = counts.data[known] * self.idf[columns]
        shape = counts.shape[0], len(self.hashes)
        norms = np.sqrt(sparse.csr_array((data * data, columns, bounds), shape).sum(axis=1))
        data *= self.emphasis[columns] / np.repeat(norms, np.diff(bounds))
        return sparse.csr_array((data, columns, bounds), shape)


class TextEncoder:
    """Sparse float32 input for linear models: `DenseEncoder`'s columns, then TF-IDF of each text column.

    The terms are words, pairs of words and, unless there is much text, runs of two to five characters.
    Given `y`, each is scaled by how far it tells the classes apart (numbers are cut into thirds). The columns
    are scaled for one ridge penalty, so do not standardise them. `words_` gives each one's phrase, or None.
    """

    def fit(self, features: Features, y: Any = None, weight: Any = None) -> Self:
        vars(self).clear()
        self.dense_ = DenseEncoder(squash=True).fit(features, weight=weight)
        is_summary = [source in features.texts for source in self.dense_.sources_]
        self.scale_ = np.where(is_summary, _SUMMARY_SCALE, _COLUMN_SCALE).astype(np.float32)
        weight = np.ones(len(features)) if weight is None else np.asarray(weight, float)
        weight = weight / min(1.0, weight[weight > 0].min())
        membership = _membership(y, weight)
        self.vocabularies_: list[Vocabulary] = []
        for name, strings in features.texts.items():
            lengths = np.fromiter(map(len, strings.tolist()), float, len(strings))
            much = np.average(lengths, weights=weight) > _LONG_TEXT or lengths.sum() > _MOST_GRAM_CHARACTERS
            for kind in ["words"] if much else ["words", "grams"]:
                self.vocabularies_.append(_learn(features, name, kind, membership))
        return self

    def transform(self, features: Features) -> Any:
        blocks = [sparse.csr_array(self.dense_.transform(features) * self.scale_)]
        blocks += [vocabulary.encode(features) for vocabulary in self.vocabularies_]
        return sparse.hstack(blocks, format="csr", dtype=np.float32)

    @cached_property
    def sources_(self) -> list[str]:
        return self.dense_.sources_ + [v.source for v in self.vocabularies_ for _ in range(len(v.hashes))]

    @cached_property
    def words_(self) -> list[str | None]:
        words: list[str | None] = [None] * len(self.dense_.names_)
        for vocabulary in self.vocabularies_:
            phrases = vocabulary.phrases
            words += phrases.split("\n") if phrases else [None] * len(vocabulary.hashes)
        return words

    @cached_property
    def names_(self) -> list[str]:
        terms = list(zip(self.sources_, self.words_, strict=True))[len(self.dense_.names_) :]
        return self.dense_.names_ + [f"{source}: {word or '(part of a word)'}" for source, word in terms]


def _membership(y: Any, weight: np.ndarray) -> np.ndarray:
    """(n, k): each row's weight in the column of its class. Without one target there is one class."""
    if y is None or np.ndim(y) != 1:
        return weight[:, None]
    y = np.asarray(y)
    if len(np.unique(y[weight > 0])) > (3 if y.dtype.kind == "f" else _MOST_CLASSES):
        if y.dtype.kind not in "iuf":
            return weight[:, None]
        y = np.searchsorted(weighted_quantile(y, [1 / 3, 2 / 3], weight), y)
    return (y[:, None] == np.unique(y[weight > 0])) * weight[:, None]


def _learn(features: Features, name: str, kind: str, membership: np.ndarray) -> Vocabulary:
    """Keeps the terms that occur in at least two rows."""
    terms, rows = features.derived(name, _COUNTERS[kind])
    present = terms.counts[rows]
    present.data[:] = 1
    by_class = present.T @ membership
    frequency, n_rows = by_class.sum(axis=1), membership.sum()
    cut = np.partition(frequency, -_MOST_TERMS - 1)[-_MOST_TERMS - 1] if len(frequency) > _MOST_TERMS else 0
    kept = np.flatnonzero((frequency > cut) & (frequency >= (2 if n_rows >= 50 else 1)))
    idf = 1 + np.log((1 + n_rows) / (1 + frequency[kept]))
    emphasis = _emphasis(by_class[kept])
    phrases = "\n".join(terms.spell(kept)) if kind == "words" else ""
    return Vocabulary(
        name, kind, terms.hashes[kept], idf.astype(np.float32), emphasis.astype(np.float32), phrases
    )


def _emphasis(by_class: np.ndarray) -> np.ndarray:
    """The size of each term's naive Bayes log-count ratio (Wang and Manning, 2012), for any number of classes.

    It fades out as the counts come near to independence of the class. Otherwise it would pick out noise,
    which a penalty chosen on the same rows would then trust.
    """
    by_class = by_class[:, by_class.any(axis=0)]
    if by_class.shape[1] < 2:
        return np.ones(len(by_class))
    frequency, share = by_class.sum(axis=1), by_class.sum(axis=0) / by_class.sum()
    expected = np.outer(frequency, share)
    chi_square = np.sum((by_class - expected) ** 2 / expected, axis=1) / (len(share) - 1)
    dispersion = np.average(chi_square, weights=frequency)  # at most about 1 under independence
    ratio = 2 * np.log(by_class / share + _PRIOR_COUNT).std(axis=1)
    emphasis = (ratio + _LEAST_EMPHASIS) ** np.clip(2 * (dispersion - 1.1), 0, 1)
    return emphasis / np.sqrt(np.average(emphasis**2, weights=frequency))
