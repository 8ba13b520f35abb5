"""Counts the words, word pairs and character n-grams of texts. Each row is counted by itself.

A term is known by a 64-bit hash of its text, so that counts from different tables can be matched
without holding every n-gram as a string.
"""

import re
from hashlib import blake2b
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from likely.compute import checkpoint

_WORD = re.compile(r"[\u3040-\u30ff\u4e00-\u9fff]|\w+(?:['’]\w+)?|[!?$£€%]")
_GRAM_SIZES = (2, 3, 4, 5)
_GRAM_WINDOW = 300  # characters at the start of a text
_MIX = np.uint64(0x9E3779B97F4A7C15)


class Terms(NamedTuple):
    counts: Any  # (n, k) CSR of 1 + log(count)
    hashes: np.ndarray  # (k,) sorted
    words: list[str]
    members: np.ndarray  # (k, 2): a term's first and second word, -1 for none; empty for character n-grams

    def spell(self, terms: np.ndarray) -> list[str]:
        return [
            self.words[a] if b < 0 else f"{self.words[a]} {self.words[b]}"
            for a, b in self.members[terms].tolist()
        ]


def count_words(strings: np.ndarray) -> Terms:
    """Words and pairs of neighbouring words."""
    number: dict[str, int] = {}
    documents = []
    for text in strings.tolist():
        documents.append([number.setdefault(word, len(number)) for word in _WORD.findall(text.lower())])
        if len(documents) % 1000 == 0:
            checkpoint()
    tokens = np.fromiter(chain.from_iterable(documents), np.int32)
    rows = np.repeat(np.arange(len(documents), dtype=np.int32), [len(document) for document in documents])
    digests = b"".join(blake2b(word.encode(errors="replace"), digest_size=8).digest() for word in number)
    single = np.frombuffer(digests, "<u8")[tokens]
    paired = np.flatnonzero(rows[1:] == rows[:-1])
    hashes = np.concatenate([single, _extended(single[paired], single[paired + 1])])
    counts, distinct, example = _tally(hashes, np.concatenate([rows, rows[paired]]), len(documents))
    first = np.concatenate([tokens, tokens[paired]])
    second = np.concatenate([np.full(len(tokens), -1, np.int32), tokens[paired + 1]])
    return Terms(counts, distinct, list(number), np.column_stack([first[example], second[example]]))


def count_grams(strings: np.ndarray) -> Terms:
    """Runs of two to five characters, from the start of each text."""
    texts = [" ".join(["", *text[:_GRAM_WINDOW].lower().split(), ""]) for text in strings.tolist()]
    characters = np.frombuffer("".join(texts).encode("utf-32-le", "replace"), "<u4").astype(np.uint64)
    owner = np.repeat(np.arange(len(texts), dtype=np.int32), [len(text) for text in texts])
    running, hashes, rows = characters, [], []
    for size in _GRAM_SIZES:
        running = _extended(running[:-1], characters[size - 1 :])
        inside = owner[: len(running)] == owner[size - 1 :]
        hashes.append(running[inside])
        rows.append(owner[: len(running)][inside])
    counts, distinct, _ = _tally(np.concatenate(hashes), np.concatenate(rows), len(texts))
    return Terms(counts, distinct, [], np.zeros((0, 2), np.int32))


def _extended(hashes: np.ndarray, following: np.ndarray) -> np.ndarray:
    mixed = hashes * _MIX
    return (mixed ^ (mixed >> np.uint64(29))) * _MIX + following


def _tally(hashes: np.ndarray, rows: np.ndarray, n_rows: int) -> tuple[Any, np.ndarray, np.ndarray]:
    """The count matrix, the distinct hashes, and a place where each occurs."""
    order = np.argsort(hashes)
    ordered = hashes[order]
    starts = np.flatnonzero(np.concatenate([[True], ordered[1:] != ordered[:-1]])[: len(order)])
    ones, bounds = np.ones(len(order), np.float32), np.append(starts, len(order)).astype(np.int32)
    counts = sparse.csc_array((ones, rows[order], bounds), shape=(n_rows, len(starts))).tocsr()
    counts.sum_duplicates()
    counts.data = 1 + np.log(counts.data)
    return counts, ordered[starts], order[starts]
