"""Neighbour search (build plus query), choosing K, and learning from few labels."""

from functools import partial
from importlib import import_module

import numpy as np

from benchmarks import data
from benchmarks.case import Case

K = 10
GRID = [1, 3, 5, 7, 9, 11, 15, 21, 31, 51]
# For each recall, the cheapest settings that we found to reach it on MNIST. Finding them is not timed.
FAISS = {
    "faiss IVF": ("IVF256,Flat", {0.9: "nprobe=4", 0.97: "nprobe=8", 0.99: "nprobe=15"}),
    "faiss PCA+IVF+fast-scan": (
        "PCA64,IVF128,PQ64x4fs,RFlat",
        {0.9: "nprobe=4,k_factor_rf=3", 0.97: "nprobe=8,k_factor_rf=4", 0.99: "nprobe=14,k_factor_rf=7"},
    ),
    "faiss PCA+IVF": (
        "PCA64,IVF128,Flat,RFlat",
        {0.9: "nprobe=4,k_factor_rf=2", 0.97: "nprobe=8,k_factor_rf=3", 0.99: "nprobe=12,k_factor_rf=5"},
    ),
    "faiss HNSW": ("HNSW16", {0.9: "efSearch=10", 0.97: "efSearch=24", 0.99: "efSearch=56"}),
}


def mnist():
    X, _, Q, _ = data.mnist()
    return X, Q


def uniform(n_rows, n_columns, n_queries):
    rng = np.random.default_rng(0)
    return rng.random((n_rows, n_columns), np.float32), rng.random((n_queries, n_columns), np.float32)


def recall(problem, rows, n_checked):
    """The share of the rows found that are as near as the true K-th, by a float64 brute-force search."""
    checked = slice(None, None, len(rows) // n_checked)
    X, Q, rows = problem[0].astype(float), problem[1][checked].astype(float), rows[checked]
    norms, hits = np.vecdot(X, X), 0
    step = max(1, 2**24 // len(X))
    for start in range(0, len(Q), step):
        scores, found = (-2 * Q[start : start + step]) @ X.T, np.sort(rows[start : start + step], axis=1)
        scores += norms
        is_new = np.diff(found, axis=1, prepend=-1) > 0
        kth = np.partition(scores, K - 1, axis=1)[:, K - 1 : K]
        hits += np.sum(is_new & (np.take_along_axis(scores, found, axis=1) <= kth + 1e-11))
    return {"recall": hits / rows.size}


# A builder takes X and returns a function from queries to row numbers.


def ours(X, recall=1.0):
    from likely import NeighborIndex

    index = NeighborIndex(recall=recall).fit(X)
    return lambda Q: index.query(Q, K)[1]


def scikit_learn(X, algorithm="brute"):
    from sklearn.neighbors import NearestNeighbors

    index = NearestNeighbors(n_neighbors=K, algorithm=algorithm, n_jobs=data.threads()).fit(X)
    return lambda Q: index.kneighbors(Q)[1]


def intelex(X, algorithm="brute"):
    from sklearnex.neighbors import NearestNeighbors

    index = NearestNeighbors(n_neighbors=K, algorithm=algorithm, n_jobs=data.threads()).fit(X)
    return lambda Q: index.kneighbors(Q)[1]


def faiss_flat(X):
    import faiss

    return lambda Q: faiss.knn(Q, X, K)[1]


def faiss_index(X, factory, settings):
    """Trains on a sample and takes few k-means steps: the defaults would cost more than they return."""
    import faiss

    index = faiss.index_factory(X.shape[1], factory)
    if hasattr(index, "hnsw"):
        index.hnsw.efConstruction = 24
    else:
        cells = faiss.downcast_index(faiss.extract_index_ivf(index))
        cells.cp.niter, cells.cp.min_points_per_centroid = 4, 1
        if hasattr(cells, "pq"):
            cells.pq.cp.niter, cells.pq.cp.max_points_per_centroid = 4, 40
        index.train(X[:: len(X) // (20 * cells.nlist)])
    index.add(X)
    faiss.ParameterSpace().set_index_parameters(index, settings)
    return lambda Q: index.search(Q, K)[1]


def approximate(target):
    builders = {"likely": partial(ours, recall=target)}
    for name, (factory, settings) in FAISS.items():
        builders[name] = partial(faiss_index, factory=factory, settings=settings[target])
    return builders


def search_case(name, load, builders, n_checked=2000, repeats=3):
    def contender(build):
        return lambda problem: build(problem[0])(problem[1])

    return Case(
        f"neighbors/{name}",
        load,
        {name: contender(build) for name, build in builders.items()},
        partial(recall, n_checked=n_checked),
        warm_up=lambda problem: (problem[0][:12_000], problem[1][:5000]),
        repeats=repeats,
    )


def radius_case(n_columns, radius):
    def within_ours(problem):
        from likely import NeighborIndex

        return NeighborIndex().fit(problem[0]).query(problem[1], radius=radius)[1]

    def within_scikit_learn(problem):
        from sklearn.neighbors import NearestNeighbors

        index = NearestNeighbors(n_jobs=data.threads()).fit(problem[0])
        return index.radius_neighbors(problem[1], radius, sort_results=True)[1]

    return Case(
        f"neighbors/radius-{n_columns}",
        partial(uniform, 50_000, n_columns, 5000),
        {"likely": within_ours, "scikit-learn": within_scikit_learn},
        lambda problem, rows: {"rows a query": np.mean([len(line) for line in rows])},
        warm_up=lambda problem: (problem[0][:20_000], problem[1]),
        repeats=2,
    )


def text_case(name, table):
    """The cosine neighbours of every text, among sparse TF-IDF rows."""

    def load():
        from sklearn.feature_extraction.text import TfidfVectorizer

        return TfidfVectorizer().fit_transform(data.table(table)[0]["text"])

    def search_ours(X):
        from likely import NeighborIndex

        return NeighborIndex("cosine").fit(X).query(X, K)[0]

    def search_scikit_learn(X):
        from sklearn.neighbors import NearestNeighbors

        return NearestNeighbors(n_neighbors=K, metric="cosine", n_jobs=data.threads()).fit(X).kneighbors(X)[0]

    return Case(
        f"neighbors/text-{name}",
        load,
        {"likely": search_ours, "scikit-learn": search_scikit_learn},
        lambda X, distances: {"median distance": np.median(distances)},
        warm_up=lambda X: X[:100],
        repeats=2,
    )


def few_labels():
    """Five draws of ten labels a class from USPS, as (X, y, unlabelled), and the test rows."""
    X, y, X_test, y_test = data.arrays("zip")
    draws = []
    for seed in range(5):
        rng = np.random.default_rng(seed)
        labelled = np.concatenate(
            [rng.choice(np.flatnonzero(y == c), 10, replace=False) for c in np.unique(y)]
        )
        draws.append((X[labelled], y[labelled], np.delete(X, labelled, axis=0)))
    return draws, X_test, y_test


def throughput_case(target):
    """Queries alone. The untimed first run builds the index, and tunes it."""

    def contender(build):
        built = []

        def run(problem):
            if not built:
                built.append(build(problem[0]))
            return built[0](problem[1])

        return run

    contenders = {name: contender(build) for name, build in approximate(target).items()}
    score = partial(recall, n_checked=2000)
    return Case(f"neighbors/queries-{target}", mnist, contenders, score, lambda problem: problem)


def choose_k_ourselves(problem):
    from likely import KNNClassifier

    return KNNClassifier().fit(*problem[:2])


def choose_k_by_grid(problem, package):
    from sklearn.model_selection import GridSearchCV

    model = import_module(f"{package}.neighbors").KNeighborsClassifier(
        algorithm="brute", n_jobs=data.threads()
    )
    return GridSearchCV(model, {"n_neighbors": GRID}, cv=5).fit(*problem[:2])


def choose_k_case(name, table):
    def load():
        X, y, X_test, y_test = data.arrays(table)
        codes = np.unique(np.concatenate([y, y_test]), return_inverse=True)[1]
        return X.astype(np.float32), codes[: len(y)], X_test.astype(np.float32), codes[len(y) :]

    return Case(
        f"neighbors/choose-k-{name}",
        load,
        {
            "likely": choose_k_ourselves,
            "scikit-learn": partial(choose_k_by_grid, package="sklearn"),
            "intelex": partial(choose_k_by_grid, package="sklearnex"),
        },
        lambda problem, model: {"accuracy": model.score(*problem[2:])},
        warm_up=lambda problem: (problem[0][:7000], problem[1][:7000]),
        repeats=2,
    )


def spread_ourselves(problem):
    from likely import LabelSpreading

    return [LabelSpreading().fit(X, y, unlabelled=more).predict(problem[1]) for X, y, more in problem[0]]


def spread_by_scikit_learn(problem):
    from sklearn.semi_supervised import LabelSpreading

    model = LabelSpreading(kernel="knn", n_neighbors=10, alpha=0.99, max_iter=1000, n_jobs=data.threads())
    return [
        model.fit(np.vstack([X, more]), np.append(y, np.full(len(more), -1))).predict(problem[1])
        for X, y, more in problem[0]
    ]


EXACT = {"likely": ours, "scikit-learn": scikit_learn, "intelex": intelex, "faiss": faiss_flat}
TREES = {
    "likely": ours,
    "scikit-learn k-d tree": partial(scikit_learn, algorithm="kd_tree"),
    "intelex k-d tree": partial(intelex, algorithm="kd_tree"),
}
CASES = [
    search_case("mnist-exact", mnist, EXACT, n_checked=500, repeats=1),
    search_case("mnist-every-query", mnist, {"likely": ours}, n_checked=10_000, repeats=1),
    search_case("mnist-0.97", mnist, approximate(0.97), repeats=2),
    throughput_case(0.9),
    throughput_case(0.99),
    search_case("noise-100", partial(uniform, 50_000, 100, 10_000), EXACT, repeats=2),
    search_case("noise-100-small", partial(uniform, 10_000, 100, 1000), EXACT, 1000),
    search_case("noise-100-few-queries", partial(uniform, 100_000, 100, 100), EXACT, 100),
    *(search_case(f"low-{d}", partial(uniform, 100_000, d, 20_000), TREES, 300, 2) for d in (2, 3, 5, 7)),
    search_case("low-10", partial(uniform, 100_000, 10, 20_000), EXACT | TREES, 300, 1),
    search_case("low-10-small", partial(uniform, 10_000, 10, 1000), EXACT | TREES, 1000),
    radius_case(2, 0.02),
    radius_case(3, 0.07),
    radius_case(30, 1.5),
    text_case("short", "sms_spam"),
    text_case("long", "movie_review_polarity"),
    choose_k_case("usps", "zip"),
    choose_k_case("letter", "letter"),
    Case(
        "neighbors/few-labels",
        few_labels,
        {"likely": spread_ourselves, "scikit-learn": spread_by_scikit_learn},
        lambda problem, predictions: {"error": np.mean(np.array(predictions) != problem[2])},
        warm_up=lambda problem: (problem[0][:1], problem[1]),
    ),
]
