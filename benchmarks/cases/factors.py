"""PCA, factor analysis, ICA and topics against scikit-learn, Picard and tomotopy."""

from functools import partial

import numpy as np

from benchmarks.case import Case
from benchmarks.data import arrays, data_path, mnist, split_rows, threads


def _frame(name):
    import pandas as pd

    return pd.read_csv(data_path(name))


def _ours(model, *settings):
    def run(data):
        import likely

        return getattr(likely, model)(*settings).fit(data[0])

    return run


def _head(data):
    return (data[0][:300], *data[1:])


# Principal components and factors


def _genes():
    return (np.ascontiguousarray(_frame("genes/nci60.csv.gz").drop(columns="label"), float),)


def _sklearn_pca(k, solver, data):
    from sklearn.decomposition import PCA

    return PCA(k, svd_solver=solver, random_state=0).fit(data[0])


def _explained(data, model):
    centred = data[0][:10_000] - model.mean_
    kept = np.square(centred @ model.components_.T, dtype=float).sum() / np.square(centred, dtype=float).sum()
    return {"components": len(model.components_), "variance_kept": kept}


def _pca_case(name, load, k, solvers, repeats):
    contenders = {"likely": _ours("PCA", k), "likely auto": _ours("PCA")}
    contenders |= {f"sklearn {solver}": partial(_sklearn_pca, k, solver) for solver in solvers}
    return Case(f"factors/{name}", load, contenders, _explained, _head, repeats)


def _sklearn_factors(data):
    from sklearn.decomposition import FactorAnalysis

    return FactorAnalysis(10).fit(data[0])


def _density(data, model):
    return {"components": len(model.components_), "held_out": model.score(data[1])}


# Independent components


def _mixed_sources(n, k):
    """Heavy-tailed, flat and two-valued sources in turn, mixed at random."""
    rng = np.random.default_rng(0)
    draws = (
        rng.laplace,
        partial(rng.uniform, -1, 1),
        lambda size: rng.choice([-1, 1], size) + rng.normal(0, 0.3, size),
    )
    X = np.column_stack([draws[j % 3](size=n + 20_000) for j in range(k)]) @ rng.normal(size=(k, k))
    return X[:n], X[n:], k


def _patches():
    from PIL import Image
    from sklearn.feature_extraction.image import extract_patches_2d

    image = np.asarray(Image.open(data_path("images/camera.png")), float) / 255
    X = extract_patches_2d(image, (8, 8), max_patches=50_000, random_state=0).reshape(-1, 64)
    return X[:30_000], X[30_000:], 40


def _our_ica(data):
    from likely import ICA

    return ICA(data[2]).fit(data[0]).components_


def _fastica(data):
    from sklearn.decomposition import FastICA

    return FastICA(data[2], whiten_solver="eigh", max_iter=1000, random_state=0).fit(data[0]).components_


def _picard(data):
    from picard import picard

    # Its default tolerance of 1e-7 takes longer, for no better likelihood.
    whitening, rotation, _ = picard(data[0].T, n_components=data[2], tol=1e-4, random_state=0)
    return rotation @ whitening


def _source_likelihood(data, unmixing):
    """The held-out log density of the sources, each a generalised Gaussian fitted to the training rows."""
    from scipy.special import gammaln

    train, test = ((X - data[0].mean(axis=0)) @ unmixing.T for X in (data[0][:20_000], data[1]))
    best, held_out = np.full(len(unmixing), -np.inf), np.zeros(len(unmixing))
    for shape in np.geomspace(0.3, 12, 25):
        power = shape * np.mean(np.abs(train) ** shape, axis=0)
        constant = np.log(shape / 2) - gammaln(1 / shape) - np.log(power) / shape
        better = constant - 1 / shape > best
        best[better] = constant[better] - 1 / shape
        held_out[better] = (constant - np.mean(np.abs(test) ** shape, axis=0) / power)[better]
    return {"held_out": held_out.sum() + np.log(np.linalg.svd(unmixing, compute_uv=False)).sum()}


def _ica_case(name, load, repeats):
    contenders = {"likely": _our_ica, "FastICA": _fastica, "Picard": _picard}
    return Case(f"factors/{name}", load, contenders, _source_likelihood, _head, repeats)


# Topics. A contender returns p(word | topic) and the prior of a document's shares.

_LADDER = (2, 4, 8, 16, 32, 48)


def _newsgroups():
    from scipy import sparse

    frame = _frame("text/20news_w100.csv.gz")
    counts = sparse.csr_array(frame.drop(columns="newsgroup").to_numpy(float))
    train, test = split_rows(len(frame))
    return counts[train], counts[test], frame["newsgroup"].to_numpy()[test]


def _reviews():
    from scipy import sparse
    from sklearn.feature_extraction.text import CountVectorizer

    texts = _frame("text/movie_review_polarity.csv.gz")["text"]
    counts = CountVectorizer(stop_words="english", min_df=5, max_df=0.5, dtype=float).fit_transform(texts)
    return (*(sparse.csr_array(counts[rows]) for rows in split_rows(len(texts))), None)


def _our_topics(k, data):
    from likely import Topics

    model = Topics(k).fit(data[0])
    return model.components_, model.doc_topic_prior_


def _sklearn_topics(k, data):
    from sklearn.decomposition import LatentDirichletAllocation

    model = LatentDirichletAllocation(k, n_jobs=threads(), random_state=0).fit(data[0])
    return model.components_ / model.components_.sum(axis=1, keepdims=True), np.full(
        k, model.doc_topic_prior_
    )


def _tomotopy(k, data):
    import tomotopy

    counts, model = data[0], tomotopy.LDAModel(k=k, seed=0)
    for row in np.split(
        np.repeat(counts.indices, counts.data.astype(int)), counts.sum(axis=1).cumsum().astype(int)
    ):
        if len(row):
            model.add_doc(list(map(str, row)))
    model.train(200, workers=threads())
    phi = np.full((k, counts.shape[1]), model.eta)
    phi[:, [int(word) for word in model.used_vocabs]] = [
        model.get_topic_word_dist(j, False) for j in range(k)
    ]
    return phi / phi.sum(axis=1, keepdims=True), np.array(model.alpha)


def _shares(counts, phi, alpha):
    """Each document's topic shares, by plain EM: the same judge for every contender."""
    rows, of_word = counts.tocoo().row, phi.T[counts.indices]
    theta, ratios = np.ones((counts.shape[0], len(alpha))), counts.copy()
    for _ in range(30):
        ratios.data = counts.data / np.einsum("ij,ij->i", theta[rows], of_word)
        theta = theta * (ratios @ phi.T) + alpha
        theta /= theta.sum(axis=1, keepdims=True)
    return theta


def _completion(counts, phi, alpha):
    """The log probability of a word in a random half of each document, given the other half."""
    seen = counts.copy()
    seen.data = np.random.default_rng(0).binomial(counts.data.astype(int), 0.5).astype(float)
    unseen = (counts - seen).tocoo()
    seen.eliminate_zeros()
    chances = np.einsum("ij,ij->i", _shares(seen, phi, alpha)[unseen.row], phi.T[unseen.col])
    return unseen.data @ np.log(chances) / unseen.data.sum()


def _searched(fit, data):
    """Doubles the number of topics while a fifth of the documents is predicted better, then fits all."""
    train, test = (data[0][rows] for rows in split_rows(data[0].shape[0], train_share=0.8))
    scores = {}
    for k in _LADDER:
        scores[k] = _completion(test, *fit(k, (train,)))
        if scores[k] < max(scores.values()):
            break
    return fit(max(scores, key=scores.get), data)


def _topic_quality(data, result):
    from sklearn.metrics import normalized_mutual_info_score

    quality = {"topics": len(result[1]), "held_out": _completion(data[1], *result)}
    if data[2] is not None:
        quality["nmi"] = normalized_mutual_info_score(data[2], _shares(data[1], *result).argmax(axis=1))
    return quality


def _topics_case(name, load, k):
    peers = {"sklearn": _sklearn_topics, "tomotopy": _tomotopy}
    contenders = {
        peer: partial(_searched, fit) if k == "auto" else partial(fit, k) for peer, fit in peers.items()
    }
    contenders = {"likely": partial(_our_topics, k), **contenders}
    return Case(f"factors/{name}", load, contenders, _topic_quality, lambda data: (data[0][:20],))


CASES = [
    _pca_case("pca-mnist", lambda: mnist()[:1], 50, ["covariance_eigh"], 3),
    _pca_case("pca-genes", _genes, 10, ["full", "randomized", "arpack"], 5),
    Case(
        "factors/factor-analysis",
        lambda: arrays("satellite")[::2],
        {
            "likely": _ours("FactorAnalysis", 10),
            "likely auto": _ours("FactorAnalysis"),
            "sklearn": _sklearn_factors,
        },
        _density,
        lambda data: (data[0][:50],),
    ),
    _ica_case("ica-3", partial(_mixed_sources, 100_000, 3), 5),
    _ica_case("ica-30", partial(_mixed_sources, 100_000, 30), 1),
    _ica_case("ica-patches", _patches, 1),
    _topics_case("topics-news-4", _newsgroups, 4),
    _topics_case("topics-news", _newsgroups, "auto"),
    _topics_case("topics-reviews-20", _reviews, 20),
    _topics_case("topics-reviews", _reviews, "auto"),
]
