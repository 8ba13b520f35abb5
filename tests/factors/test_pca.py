import numpy as np
import pytest
from scipy import linalg, sparse, stats
from sklearn import decomposition
from sklearn.decomposition._pca import _assess_dimension
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.pipeline import make_pipeline

from likely import PCA, InputError, KNNClassifier
from likely.factors import _spectrum
from likely.factors._latent import Latent, posterior


def low_rank(rng, n, d, k, noise=0.5):
    return rng.normal(size=(n, k)) @ rng.normal(size=(k, d)) + rng.normal(3, noise, (n, d))


def with_gaps(rng, X, share=0.2):
    return np.where(rng.random(X.shape) < share, np.nan, X)


@pytest.mark.parametrize("kind", [np.asarray, sparse.csr_array, sparse.csc_matrix])
@pytest.mark.parametrize("shape", [(80, 12), (12, 80)])
@pytest.mark.parametrize("whiten", [False, True])
def test_matches_scikit_learn(rng, kind, shape, whiten):
    X = low_rank(rng, *shape, 5).clip(2.5) - 2.5
    X[:, 0] += 1e6
    ours, theirs = (
        PCA(4, whiten=whiten).fit(kind(X)),
        decomposition.PCA(4, whiten=whiten, svd_solver="full").fit(X),
    )
    for name in (
        "components_",
        "explained_variance_",
        "explained_variance_ratio_",
        "singular_values_",
        "mean_",
    ):
        np.testing.assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-7)
    scores = theirs.transform(X)
    np.testing.assert_allclose(ours.transform(kind(X)), scores, atol=1e-7)
    np.testing.assert_allclose(ours.inverse_transform(scores), theirs.inverse_transform(scores), atol=1e-7)


@pytest.mark.parametrize("shape", [(200, 50), (50, 200)])
def test_a_nearly_empty_matrix_gives_the_fit_of_its_dense_form(rng, shape):
    X = sparse.random_array(shape, density=0.03, rng=rng)
    np.testing.assert_allclose(PCA(3).fit(X).components_, PCA(3).fit(X.toarray()).components_, atol=1e-8)


@pytest.mark.parametrize("kind", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("shape", [(300, 130), (130, 300)])
def test_iterating_finds_the_exact_axes(rng, monkeypatch, kind, shape):
    X = low_rank(rng, *shape, 3).clip(3) - 3
    exact = PCA(3).fit(X)
    monkeypatch.setattr(_spectrum, "_LARGEST_DIRECT", 10)
    iterated = PCA(3).fit(kind(X))
    assert iterated.rank_ is None
    np.testing.assert_allclose(iterated.components_, exact.components_, atol=1e-6)
    assert iterated.noise_variance_ == pytest.approx(exact.noise_variance_)


def test_chunks_of_float32_far_from_the_origin_give_the_exact_covariance(rng, monkeypatch):
    monkeypatch.setattr(_spectrum, "_CHUNK_ROWS", 500)
    monkeypatch.setattr(_spectrum, "_SMALL", 0)
    X = (low_rank(rng, 3000, 6, 2) + 50_000).astype(np.float32)
    found = _spectrum.Scatter.of(X).moments
    np.testing.assert_allclose(found.scatter / 2999, np.cov(X.astype(float).T), atol=1e-5)


def test_evidence_is_minkas(rng):
    X = rng.normal(size=(400, 8)) * 1.5 ** np.arange(8)
    values = np.linalg.eigvalsh(np.cov(X.T))[::-1]
    expected = np.array([_assess_dimension(values, k, 400) for k in range(1, 8)])
    np.testing.assert_allclose(PCA().fit(X).selection_.scores[1:], expected - expected.max(), atol=1e-6)


@pytest.mark.parametrize(("n", "d", "k"), [(300, 12, 2), (500, 25, 5), (40, 300, 3), (80, 80, 7)])
def test_finds_the_number_of_components_with_or_without_gaps(rng, n, d, k):
    X = low_rank(rng, n, d, k)
    assert PCA().fit(X).n_components_ == k
    assert PCA().fit(np.column_stack([X, X[:, 0], np.ones(n)])).n_components_ in (k, k + 1)
    assert PCA().fit(with_gaps(rng, X)).n_components_ == k


def test_noise_gets_one_component_and_exact_data_their_rank(rng):
    assert PCA().fit(rng.normal(size=(500, 20))).n_components_ == 1
    assert PCA().fit(rng.normal(size=(100, 4)) @ linalg.hadamard(32)[:4]).n_components_ == 4


def test_a_share_of_the_variance(rng):
    X = low_rank(rng, 100, 10, 6)
    assert PCA(0.9).fit(X).n_components_ == decomposition.PCA(0.9).fit(X).n_components_


def test_a_small_column_beside_a_large_one_is_not_rounding(rng):
    assert PCA(None).fit((rng.normal(size=(200, 2)) * [1e4, 1e-2]).astype(np.float32)).rank_ == 2


@pytest.mark.parametrize("k", [2, 6])
def test_density_is_that_of_the_known_cells(rng, k):
    X = low_rank(rng, 200, 6, 2)
    model, rows = PCA(k).fit(X), with_gaps(rng, X[:30], 0.3)
    covariance = decomposition.PCA(k).fit(X).get_covariance()
    np.testing.assert_allclose(model.get_precision() @ covariance, np.eye(6), atol=1e-9)
    for row, density, scores in zip(rows, model.score_samples(rows), model.transform(rows), strict=True):
        known = ~np.isnan(row)
        block, centred = covariance[np.ix_(known, known)], (row - model.mean_)[known]
        assert density == pytest.approx(stats.multivariate_normal(cov=block).logpdf(centred))
        expected = covariance[:, known] @ np.linalg.solve(block, centred)
        np.testing.assert_allclose(scores, model.components_ @ expected, atol=1e-9)
    blank = np.full((1, 6), np.nan)
    np.testing.assert_allclose([*model.score_samples(blank), *model.transform(blank)[0]], 0, atol=1e-12)


def test_gaps_that_depend_on_other_columns_do_not_bias_the_fit(rng):
    X = low_rank(rng, 3000, 8, 2)
    gapped = X.copy()
    gapped[X[:, 0] > 3, 1:4] = np.nan
    whole, model = PCA(2).fit(X), PCA(2).fit(gapped)
    assert np.abs(np.nanmean(gapped, axis=0) - whole.mean_).max() > 0.3
    np.testing.assert_allclose(model.mean_, whole.mean_, atol=0.05)
    np.testing.assert_allclose(model.explained_variance_, whole.explained_variance_, rtol=0.05)
    assert model.score(gapped) > whole.score(gapped)


@pytest.mark.parametrize(
    ("model", "X", "message"),
    [
        (PCA(), [[1.0, np.inf], [2, 3]], "infinity"),
        (PCA(), [[1.0, np.nan], [2, np.nan]], "Column 1 of X is wholly missing"),
        (PCA(0.5), [[1.0, np.nan], [2, 3]], "With missing values"),
        (PCA(), sparse.csr_array([[1.0, np.nan], [2, 3]]), "sparse X cannot hold NaN"),
        (PCA(), np.ones((5, 3)), "No column varies"),
    ],
)
def test_bad_input_is_refused(model, X, message):
    with pytest.raises(InputError, match=message):
        model.fit(X)


def test_eigenfaces_recognise_held_out_faces(data_dir):
    faces = np.load(data_dir / "faces/olivetti.npz")
    X, folds = faces["images"].reshape(400, -1) / 255, StratifiedKFold(10, shuffle=True, random_state=0)
    assert cross_val_score(make_pipeline(PCA(), KNNClassifier()), X, faces["person"], cv=folds).mean() >= 0.93


def test_a_column_known_only_where_a_flag_is_set_keeps_its_variance(rng):
    X = rng.normal(size=(400, 2)) @ rng.normal(size=(2, 6)) + rng.normal(0, 0.5, (400, 6))
    measured = rng.random(400) < 0.8
    X = np.column_stack([X, np.where(measured, rng.normal(0, 2, 400), np.nan), measured])
    assert 2.5 < PCA(3).fit(X).get_covariance()[6, 6] < 5


@pytest.mark.parametrize("n_gapped", [1, 5])
def test_em_reaches_a_maximum_of_the_known_cells_likelihood(rng, monkeypatch, n_gapped):
    monkeypatch.setattr("likely.factors._gapped._FEWEST_TO_START", 100)
    X = rng.normal(size=(1200, 2)) @ rng.normal(size=(2, 5)) + rng.normal(0, 0.5, (1200, 5))
    X[:, :n_gapped][rng.random((1200, n_gapped)) < 0.3] = np.nan
    mean, W, noise_var = fitted = PCA(2).fit(X)._latent()
    best = posterior(fitted, X).log_density.sum()
    for _ in range(10):
        nudged = Latent(rng.normal(mean, 0.02), rng.normal(W, 0.02), noise_var * rng.uniform(0.97, 1.03))
        assert posterior(nudged, X).log_density.sum() < best


def test_a_wide_table_gets_a_density_that_holds_for_new_rows(rng):
    X = rng.normal(size=(140, 600)) / np.sqrt(np.arange(1, 601))
    train, test = X[:40], X[40:]
    best = max(PCA(k).fit(train).score(test) for k in (1, 3, 10, 20))
    assert PCA().fit(train).score(test) > best - 0.1 * X.shape[1]
    assert best > stats.norm.logpdf(test, train.mean(axis=0), train.std()).sum(axis=1).mean()
