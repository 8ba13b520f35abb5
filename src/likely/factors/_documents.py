"""What the models of documents share: they take texts, or a matrix of word counts."""

import re
import unicodedata
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS, CountVectorizer
from sklearn.utils.validation import check_is_fitted

from likely.errors import InputError
from likely.factors._shell import FactorModel

# Words of two letters or more that start with a letter; in Chinese and Japanese, single characters.
_WORD = re.compile(
    r"[\u3040-\u30ff\u4e00-\u9fff]|[^\W\d_][\w\u0300-\u036f\u0900-\u0963\u0981-\u0dff]+(?:'\w+)?"
)
_CONTRACTION = re.compile(r"\b\w+n't\b|'(?:s|d|m|ll|re|ve)\b")
_MOST_WORDS = 50_000
_MANY_DOCUMENTS = 50  # from here on, a word that most documents have is taken for a filler, in any language


def _words(text: str) -> list[str]:
    return _WORD.findall(_CONTRACTION.sub("", unicodedata.normalize("NFKC", text).lower().replace("’", "'")))


def _as_texts(X: Any) -> list[str] | None:
    """One text or a column of them as a list, with blanks as empty texts; None for anything else."""
    if isinstance(X, str):
        return [X]
    if sparse.issparse(X) or not hasattr(X, "__iter__") or len(getattr(X, "shape", ())) > 1:
        return None
    items = list(X)
    if not any(isinstance(item, str) for item in items):
        return None
    return [item if isinstance(item, str) else "" for item in items]


class DocumentModel(FactorModel):
    """`vocabulary_` is the word of each column where the model was fitted to texts, else None."""

    vocabulary_: list[str] | None

    def _fit(self, counts: Any) -> None:
        raise NotImplementedError

    def _transform(self, counts: Any) -> np.ndarray:
        raise NotImplementedError

    def fit(self, X: Any, y: Any = None) -> Self:
        """`X` is a list of texts, or a dense or sparse matrix of counts with a row for each document."""
        self._fit(self._counts(X, fitting=True))
        return self

    def fit_transform(self, X: Any, y: Any = None) -> np.ndarray:
        """`fit` and `transform`, with the texts split into words only once."""
        counts = self._counts(X, fitting=True)
        self._fit(counts)
        return self._transform(counts)

    def _counts(self, X: Any, *, fitting: bool) -> Any:
        """A CSR matrix with a row for each document, no cell stored twice, and none zero."""
        texts = _as_texts(X)
        if fitting:
            self.__dict__.pop("_vectorizer", None)
            self.vocabulary_ = None
        else:
            check_is_fitted(self)
        if texts is not None:
            X = self._learn_words(texts) if fitting else self._vectorizer.transform(texts)
        counts = sparse.csr_array(self._validated(X, fitting=fitting, accept_sparse="csr"))
        if not counts.has_canonical_format or not counts.data.all():
            counts = counts.copy()
            counts.sum_duplicates()
            counts.eliminate_zeros()
        if counts.data.min(initial=0) < 0:
            raise InputError(
                f"Negative values in data passed to {type(self).__name__}. Give texts or word counts."
            )
        if fitting and not counts.nnz:
            raise InputError("The vocabulary is empty: every count is zero. Give documents that have words.")
        return counts

    def _learn_words(self, texts: list[str]) -> Any:
        if len(texts) < 2:
            raise InputError(f"{type(self).__name__} needs at least two documents, but got one.")
        empty = InputError(
            "The vocabulary is empty: apart from fillers such as 'the', no word is in two documents. "
            "Give more or longer texts."
        )
        vectorizer = CountVectorizer(analyzer=_words, dtype=np.float32)
        try:
            counts = vectorizer.fit_transform(texts)
        except ValueError:
            raise empty from None
        words, spread = vectorizer.get_feature_names_out(), np.bincount(counts.indices)
        usable = (spread > 1) & [word not in ENGLISH_STOP_WORDS for word in words]
        if len(texts) >= _MANY_DOCUMENTS and (usable & (spread <= len(texts) / 2)).sum() > 0.9 * usable.sum():
            usable &= spread <= len(texts) / 2
        if not usable.any():
            raise empty
        kept = np.sort(np.argsort(-spread * usable, kind="stable")[: min(_MOST_WORDS, usable.sum())])
        self.vocabulary_ = words[kept].tolist()
        return counts[:, kept]

    @cached_property
    def _vectorizer(self) -> CountVectorizer:
        if self.vocabulary_ is None:
            raise InputError("This model was fitted to counts. Give it the same columns, not texts.")
        return CountVectorizer(analyzer=_words, vocabulary=self.vocabulary_, dtype=np.float32)

    def word_counts(self, X: Any) -> Any:
        """The documents as the model sees them: a CSR array with a column for each word that it knows."""
        return self._counts(X, fitting=False)

    def top_words(self, n_words: int = 10) -> list[list[str]]:
        """For each component, the words with the largest weights. Unnamed columns are x0, x1 and so on."""
        check_is_fitted(self)
        words = self.vocabulary_ or getattr(self, "feature_names_in_", None)
        tops = np.argsort(-self.components_, axis=1, kind="stable")[:, :n_words].tolist()
        return [[f"x{j}" if words is None else words[j] for j in top] for top in tops]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.positive_only = True
        return tags
