"""Topics of documents."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.validation import check_is_fitted

from likely.compute import progress, require_memory, threads
from likely.errors import InputError, whole_number, whole_or_auto
from likely.factors._documents import DocumentModel
from likely.factors._lda import Tokens, completion_scores, fit_lda, topic_shares
from likely.factors._topic_count import choose_topics, sweeps_for

MOST_TOPICS = 1000


class Topics(DocumentModel):
    """Latent Dirichlet allocation: each document is a blend of topics, and each topic a distribution of words.

    It is fitted by collapsed Gibbs sampling, and learns both of its priors.

    Parameters
    ----------
    n_components : "auto" or int
        "auto" takes the fewest topics that predict held-out documents within a standard error of the best.
    max_components : int
        The most topics that "auto" tries.
    n_jobs : int, optional
        Threads; all usable cores by default.
    random_state : int
        Seeds the sampler and the held-out documents.

    Attributes
    ----------
    n_components_ : int
    components_ : (k, n_words) p(word | topic), the commonest topic first
    shares_ : (k,) each topic's share of all words
    doc_topic_prior_ : (k,)
    topic_word_prior_ : float
    vocabulary_ : list of str, or None if it was fitted to counts
    selection_ : Curve or None

    Examples
    --------
    >>> texts = ["cats chase mice", "mice fear cats", "stocks beat bonds", "bonds beat stocks"] * 10
    >>> sorted(sorted(words) for words in Topics(2).fit(texts).top_words(2))[1]
    ['cats', 'mice']
    """

    def __init__(
        self,
        n_components: Any = "auto",
        *,
        max_components: int = 48,
        n_jobs: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self.n_components = n_components
        self.max_components = max_components
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _fit(self, counts: Any) -> None:
        wanted, n_words = whole_or_auto("n_components", self.n_components, most=MOST_TOPICS), counts.shape[1]
        most = wanted or whole_number("max_components", self.max_components, most=MOST_TOPICS)
        require_memory(
            24 * most * n_words, f"Fitting {most} topics of {n_words:,} words", "Ask for fewer topics."
        )
        rng, start, self.selection_ = np.random.default_rng(self.random_state), None, None
        with threads(self.n_jobs):
            if wanted is None:
                start, self.selection_ = choose_topics(counts, min(most, *counts.shape), rng)
            k, tokens = len(start.alpha) if start else most, Tokens.of(counts, rng)
            progress(f"Fitting {k} topics", 0.85)
            fit = fit_lda(tokens, k, sweeps_for(len(tokens.words)), rng, start)
        sizes = fit.word_topic.sum(axis=0, dtype=float) + fit.beta
        order = np.argsort(-sizes, kind="stable")
        self.n_components_, self.components_ = k, np.asfortranarray(fit.phi.T[order])
        self.shares_: np.ndarray = sizes[order] / sizes.sum()
        self.doc_topic_prior_: np.ndarray = fit.alpha[order]
        self.topic_word_prior_ = fit.beta

    @property
    def _phi(self) -> np.ndarray:
        """(n_words, k): a view, since `components_` is stored a word at a time."""
        # The compiled loops check no index, and a model file may have been altered.
        if self.components_.shape != (len(self.doc_topic_prior_), self.n_features_in_):
            raise InputError("The model is damaged: its topics do not match its words. Fit it again.")
        return np.ascontiguousarray(self.components_.T, np.float32)

    def transform(self, X: Any) -> np.ndarray:
        """Each document's expected share of each topic, (n, k). One with no known word gets the prior's."""
        return self._transform(self.word_counts(X))

    def _transform(self, counts: Any) -> np.ndarray:
        with threads(self.n_jobs):
            return topic_shares(counts, self._phi, self.doc_topic_prior_)

    def _completed(self, X: Any) -> tuple[np.ndarray, float]:
        counts = self.word_counts(X)
        with threads(self.n_jobs):
            return completion_scores(counts, self._phi, self.doc_topic_prior_), counts.sum(dtype=float)

    def score_samples(self, X: Any) -> np.ndarray:
        """The log probability of each document's known words, each random half predicted from the other."""
        return self._completed(X)[0]

    def score(self, X: Any, y: Any = None) -> float:
        """The mean log probability of a word, which does not depend on how much text is scored."""
        scores, n_tokens = self._completed(X)
        if not n_tokens:
            raise InputError(
                "These documents have no word that the model knows, so there is nothing to score."
            )
        return float(scores.sum() / n_tokens)

    def perplexity(self, X: Any) -> float:
        """exp(-score): the model is as unsure of a word as if it chose evenly among so many."""
        return float(np.exp(-self.score(X)))

    def sample(self, n_samples: int = 1, random_state: Any = None, *, n_words: int = 100) -> Any:
        """The word counts of new documents of `n_words` words each, as a CSR array."""
        check_is_fitted(self)
        whole_number("n_samples", n_samples, 0)
        whole_number("n_words", n_words, 0)
        rng = np.random.default_rng(random_state)
        per_topic = rng.multinomial(n_words, rng.dirichlet(self.doc_topic_prior_, n_samples))
        rows = np.concatenate([np.repeat(np.arange(n_samples), sizes) for sizes in per_topic.T])
        drawn = zip(self.components_.astype(float), per_topic.sum(axis=0), strict=True)
        words = np.concatenate([rng.choice(len(phi), size, p=phi / phi.sum()) for phi, size in drawn])
        return sparse.csr_array((np.ones(len(rows)), (rows, words)), shape=(n_samples, self.n_features_in_))
