"""Latent semantic analysis."""

from functools import cached_property
from typing import Any

import numpy as np
from sklearn.preprocessing import normalize

from likely.compute import threads
from likely.errors import whole_or_auto
from likely.factors._documents import DocumentModel
from likely.factors._evidence import choose_components
from likely.factors._pca import MOST_ITERATED
from likely.factors._spectrum import spectrum_of


class LSA(DocumentModel):
    """A truncated SVD of TF-IDF weights, in which documents on one subject are near though their words differ.

    A count c of a word that m of n documents have weighs log(1 + c) (1 + log((1 + n) / (1 + m))), and each
    document is scaled to length 1. The model keeps every document's scores, to search them.
    With over 1,500 documents and words, the axes are found by iterating in float32.

    Parameters
    ----------
    n_components : "auto" or int
        "auto" keeps the number with the highest evidence, as `PCA` does, up to 100.
    n_jobs : int, optional
        Threads; all usable cores by default.

    Attributes
    ----------
    n_components_ : int
    components_ : (k, n_words) orthonormal axes
    singular_values_ : (k,)
    idf_ : (n_words,)
    embedding_ : (n, k) the scores of the fitted documents
    vocabulary_ : list of str, or None if it was fitted to counts
    selection_ : Curve or None

    Examples
    --------
    >>> texts = ["cats chase mice", "mice fear cats", "stocks and bonds fell", "bonds beat stocks"]
    >>> sorted(LSA().fit(texts).similar("Stocks", k=2)[1][0].tolist())
    [2, 3]
    """

    def __init__(self, n_components: Any = "auto", *, n_jobs: int | None = None) -> None:
        self.n_components = n_components
        self.n_jobs = n_jobs

    def _fit(self, counts: Any) -> None:
        wanted = whole_or_auto("n_components", self.n_components)
        n, n_words = counts.shape
        self.idf_ = 1 + np.log((1 + n) / (1 + np.bincount(counts.indices, minlength=n_words)))
        weights = self._weighted(counts)
        with threads(self.n_jobs):
            spectrum = spectrum_of(weights, wanted or MOST_ITERATED, centre=False)
            self.selection_ = None if wanted else choose_components(spectrum, MOST_ITERATED)
            k = self._at_most(
                self.selection_.chosen if self.selection_ else wanted or 1, len(spectrum.values)
            )
            self.n_components_, self.components_ = k, spectrum.axes(k)
        self.singular_values_ = np.sqrt((n - 1) * spectrum.values[:k])
        self.embedding_ = (weights @ self.components_.T).astype(np.float32)
        self.__dict__.pop("_search", None)

    def _weighted(self, counts: Any) -> Any:
        weights = counts.astype(np.float64)
        weights.data = np.log1p(weights.data) * self.idf_[weights.indices]
        return normalize(weights, copy=False)

    def transform(self, X: Any) -> np.ndarray:
        """The scores of texts or counts, (n, k)."""
        return self._transform(self.word_counts(X))

    def _transform(self, counts: Any) -> np.ndarray:
        return self._weighted(counts) @ self.components_.T

    def similar(self, X: Any, k: int = 5) -> tuple[np.ndarray, np.ndarray]:
        """Cosine similarities and row numbers, each (n_queries, k), of the fitted documents most like each query.

        `X` is one text, several, or counts. A query with no known word has similarity 0 to every document.
        """
        queries, (index, searched) = self.transform(X), self._search
        with threads(self.n_jobs):
            distances, rows = index.query(normalize(queries), min(k, len(searched)))
        return np.where(queries.any(axis=1, keepdims=True), 1 - distances**2 / 2, 0.0), searched[rows]

    @cached_property
    def _search(self) -> tuple[Any, np.ndarray]:
        """An index of the documents that have a direction, and their row numbers."""
        from likely.neighbors import NeighborIndex

        searched = np.flatnonzero(np.abs(self.embedding_).max(axis=1) > 1e-6)
        return NeighborIndex().fit(normalize(self.embedding_[searched])), searched
