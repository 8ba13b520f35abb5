import numpy as np
import pandas as pd
import pytest
from scipy import sparse, special
from scipy.optimize import linear_sum_assignment
from sklearn.decomposition import LatentDirichletAllocation, TruncatedSVD
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.metrics import normalized_mutual_info_score

from likely import LSA, InputError, Topics
from likely.factors import _spectrum
from likely.factors._lda import Tokens, _Chain, topic_shares

TEXTS = [
    "The car's engine and wheels",
    "An automobile: ENGINE, wheels, brakes",
    "Car brakes aren't cheap",
    "automobile brakes",
    "Bake bread with flour",
    "flour and yeast make bread",
    "bake with yeast",
    None,
]


def corpus(rng, n, k, n_words=60, length=40, alpha=0.3):
    phi, theta = rng.dirichlet(np.full(n_words, 0.1), k), rng.dirichlet(np.full(k, alpha), n)
    return rng.multinomial(length, theta @ phi), phi, theta


def test_sampler_draws_from_the_exact_posterior(rng):
    """Five tokens and three topics have 243 states, whose probabilities can be written down."""
    tokens, alpha, beta = (
        Tokens(np.array([0, 3, 5]), np.array([0, 0, 1, 1, 2], np.uint32), 3),
        [0.3, 0.7, 1.5],
        0.4,
    )
    exact = []
    for state in np.ndindex((3,) * 5):
        by_document, by_word = np.zeros((2, 3)), np.zeros((3, 3))
        np.add.at(by_document, ([0, 0, 0, 1, 1], state), 1)
        np.add.at(by_word, (tokens.words, state), 1)
        exact.append(
            special.gammaln(by_document + alpha).sum()
            + special.gammaln(by_word + beta).sum()
            - special.gammaln(by_word.sum(axis=0) + 3 * beta).sum()
        )
    chain, seen = _Chain(tokens, 3, None, rng), np.zeros((3,) * 5)
    chain.alpha, chain.beta = np.array(alpha), beta
    for _ in range(30_000):
        chain.sweep()
        seen[tuple(chain.topics)] += 1
    assert np.abs(seen.ravel() / seen.sum() - special.softmax(exact)).sum() / 2 < 0.045  # chance gives 0.03


def test_shares_of_one_word_are_exact():
    phi, alpha = np.array([[0.9, 0.2], [0.1, 0.8]], np.float32), np.array([0.5, 1.5])
    chance = alpha * phi[0] / (alpha @ phi[0])
    shares = topic_shares(sparse.csr_array([[1.0, 0], [0, 0]]), phi, alpha)
    np.testing.assert_allclose(shares, [(alpha + chance) / 3, alpha / 2], rtol=1e-6)


@pytest.mark.parametrize("k", [1, 3, 5])
def test_recovers_simulated_topics_and_their_number(rng, k):
    counts, phi, theta = corpus(rng, 500, k)
    model = Topics().fit(counts)
    assert model.n_components_ == k
    distance = np.abs(phi[:, None] - model.components_).sum(axis=2) / 2
    _, order = linear_sum_assignment(distance)
    assert distance[np.arange(k), order].max() < 0.06
    assert np.abs(model.transform(counts)[:, order] - theta).mean() < 0.05
    if k > 1:
        np.testing.assert_allclose(model.doc_topic_prior_, 0.3, atol=0.08)
    np.testing.assert_allclose(model.sample(2000, 0, n_words=40).mean(axis=0), counts.mean(axis=0), atol=0.4)


def test_perplexity_is_per_word(rng):
    counts = corpus(rng, 210, 3)[0]
    model, held_out = Topics(3).fit(counts[:200]), counts[200:]
    assert model.perplexity(np.tile(held_out, (10, 1))) == pytest.approx(model.perplexity(held_out))
    single = Topics(1).fit(counts[:200])
    assert single.score(held_out) == pytest.approx((held_out @ np.log(single.components_[0])).sum() / 400)
    assert model.perplexity(held_out) < 0.8 * single.perplexity(held_out)


def test_huge_counts_are_thinned(rng):
    counts = corpus(rng, 50, 2)[0] * 10**9
    assert len(Tokens.of(sparse.csr_array(counts), rng).words) == pytest.approx(200_000, rel=0.01)


def test_topics_follow_the_newsgroups_as_well_as_scikit_learns(data_dir):
    frame = pd.read_csv(data_dir / "text/20news_w100.csv.gz").sample(2500, random_state=0)
    groups = frame.pop("newsgroup")
    ours, theirs = (
        normalized_mutual_info_score(groups, model.fit_transform(frame).argmax(axis=1))
        for model in (Topics(4), LatentDirichletAllocation(4, random_state=0))
    )
    assert ours >= max(theirs, 0.35)


def test_lsa_is_a_truncated_svd_of_tf_idf(rng):
    counts = corpus(rng, 100, 4)[0]
    weights = TfidfTransformer().fit_transform(np.log1p(counts))
    theirs, ours = TruncatedSVD(4, algorithm="arpack", random_state=0).fit(weights), LSA(4).fit(counts)
    np.testing.assert_allclose(ours.transform(counts), theirs.transform(weights), atol=1e-8)
    np.testing.assert_allclose(ours.singular_values_, theirs.singular_values_)


@pytest.mark.parametrize(("n", "n_words", "n_copies"), [(500, 300, 1), (300, 600, 1), (20, 400, 15)])
def test_lsa_in_float32_has_the_exact_axes(rng, monkeypatch, n, n_words, n_copies):
    counts = corpus(rng, n, 4, n_words)[0].repeat(n_copies, axis=0)
    exact = LSA(10).fit(counts)
    monkeypatch.setattr(_spectrum, "_LARGEST_DIRECT", 0)
    if n_copies == 1:  # copies leave too low a rank for blocks
        monkeypatch.delattr(_spectrum, "eigsh")
    rough = LSA(10).fit(counts)
    np.testing.assert_allclose(rough.singular_values_, exact.singular_values_, rtol=1e-4)
    np.testing.assert_allclose(rough.components_[:4], exact.components_[:4], atol=1e-5)
    np.testing.assert_allclose(rough.components_ @ rough.components_.T, np.eye(10), atol=1e-4)


def test_lsa_finds_documents_that_share_no_word_with_the_query(reloaded):
    model = reloaded(LSA(2).fit(pd.Series(TEXTS)))
    assert model.vocabulary_ == [
        "automobile",
        "bake",
        "brakes",
        "bread",
        "car",
        "engine",
        "flour",
        "wheels",
        "yeast",
    ]
    similarity, rows = model.similar(["car", "zebra"], k=20)
    assert sorted(rows[0, :4]) == [0, 1, 2, 3]
    np.testing.assert_allclose(similarity, [[1, 1, 1, 1, 0, 0, 0], [0] * 7], atol=1e-5)


@pytest.mark.parametrize("model", [LSA(), Topics()])
@pytest.mark.parametrize(
    ("X", "message"),
    [
        (["the and of", "of the"], "vocabulary is empty"),
        (["", "12 !"], "vocabulary is empty"),
        (np.zeros((3, 4)), "vocabulary is empty"),
        ("one text alone", "at least two documents"),
        ([[1, -1], [2, 0]], "Negative values"),
    ],
)
def test_bad_documents_are_refused(model, X, message):
    with pytest.raises(InputError, match=message):
        model.fit(X)


@pytest.mark.parametrize("model", [LSA(2), Topics(2)])
def test_fit_transform_reads_its_texts_once(model):
    np.testing.assert_array_equal(model.fit_transform(iter(TEXTS)), model.fit(TEXTS).transform(TEXTS))


def test_texts_need_a_vocabulary(rng):
    with pytest.raises(InputError, match="fitted to counts"):
        LSA(2).fit(corpus(rng, 20, 2)[0]).transform(["text"])
