"""`PCA.fit_stream` beside `IncrementalPCA`, and `Mixture.fit_stream`, on chunks that are read from a file.

The peer is given the same chunks, and also its default batches of five rows for each column.
"""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.case import Case

CHUNK_CELLS, N_COMPONENTS, N_CLUSTERS = 1_000_000, 10, 8


class Chunks:
    """A chunk source that counts its passes. `draw(rng, n_rows, share_done)` makes a chunk, once."""

    def __init__(self, draw, n_rows, n_columns):
        self.shape, self.n_passes = (CHUNK_CELLS // n_columns, n_columns), 0
        self.n_chunks, self.folder = n_rows // self.shape[0], tempfile.TemporaryDirectory()
        self.path = Path(self.folder.name) / "rows.bin"
        with self.path.open("wb") as file:
            for i in range(self.n_chunks):
                draw(np.random.default_rng([1, i]), self.shape[0], i / self.n_chunks).tofile(file)

    def __iter__(self):
        self.n_passes += 1
        with self.path.open("rb") as file:
            for _ in range(self.n_chunks):
                yield np.fromfile(file, float, CHUNK_CELLS).reshape(self.shape)


def correlated(n_rows, d):
    """The variance of the j-th axis falls as 1 / j."""
    truth = np.random.default_rng(2)
    mixing = np.linalg.qr(truth.normal(size=(d, d)))[0] / np.sqrt(np.arange(1, d + 1))[:, None]
    mean = truth.normal(0, 10, d)
    return Chunks(lambda rng, n, _: rng.normal(size=(n, d)) @ mixing + mean, n_rows, d)


def fit_pca(chunks):
    import likely

    return likely.PCA(N_COMPONENTS).fit_stream(chunks)


def fit_incremental(rows_a_column, chunks):
    from sklearn.decomposition import IncrementalPCA

    model = IncrementalPCA(N_COMPONENTS, copy=False)
    for X in chunks:
        for batch in np.array_split(X, max(1, len(X) // (rows_a_column * X.shape[1]))):
            model.partial_fit(batch, check_input=False)
    return model


def pca_errors(chunks, model):
    """Against the covariance of all rows, by the textbook's two passes."""
    n_passes, mean = chunks.n_passes, np.mean([X.mean(axis=0) for X in chunks], axis=0)
    scatter = sum((X - mean).T @ (X - mean) for X in chunks)
    values, vectors = np.linalg.eigh(scatter / (chunks.n_chunks * chunks.shape[0] - 1))
    values, axes = values[::-1][:N_COMPONENTS], vectors.T[::-1][:N_COMPONENTS]
    axes *= np.sign((axes * model.components_).sum(axis=1))[:, None]
    return {
        "passes": n_passes,
        "log10_variance_error": np.log10(np.abs(model.explained_variance_ / values - 1).max()),
        "log10_axis_error": np.log10(np.linalg.norm(model.components_ - axes, axis=1).max()),
    }


def draw_clusters(rng, n_rows, share_done, d=10):
    """The file is sorted by cluster."""
    truth = np.random.default_rng([2, int(share_done * N_CLUSTERS)])
    mean, mixing = truth.normal(0, 2, d), np.eye(d) + truth.normal(0, 0.2, (d, d))
    return rng.normal(size=(n_rows, d)) @ mixing + mean


def fit_mixture(chunks):
    import likely

    return likely.Mixture().fit_stream(chunks)


def fit_held_mixture(chunks):
    import likely

    return likely.Mixture().fit(np.concatenate(list(chunks)))


def held_out_density(chunks, model):
    rng = np.random.default_rng(3)
    X = np.concatenate([draw_clusters(rng, 5000, k / N_CLUSTERS) for k in range(N_CLUSTERS)])
    return {"passes": chunks.n_passes, "clusters": model.n_components_, "density": model.score(X)}


def warm_up(chunks):
    X = next(iter(chunks))[:600]
    chunks.n_passes = 0
    return [X]


PCA_CONTENDERS = {
    "likely": fit_pca,
    "incremental": partial(fit_incremental, CHUNK_CELLS),
    "incremental-default-batches": partial(fit_incremental, 5),
}
CASES = [
    *(
        Case(f"streamed_structure/pca-{d}", partial(correlated, n, d), PCA_CONTENDERS, pca_errors, warm_up)
        for n, d in [(2_000_000, 20), (400_000, 100), (60_000, 500)]
    ),
    *(
        Case(
            f"streamed_structure/mixture-{name}",
            partial(Chunks, draw_clusters, n, 10),
            {"likely": fit_mixture} | held,
            held_out_density,
            warm_up,
        )
        for name, n, held in [
            ("800k", 800_000, {"likely-in-memory": fit_held_mixture}),
            ("8m", 8_000_000, {}),
        ]
    ),
]
