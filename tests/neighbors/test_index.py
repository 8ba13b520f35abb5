import copy
import pickle
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.utils.estimator_checks import parametrize_with_checks

from likely import InputError, NeighborIndex
from likely.neighbors._search import Searcher

METRICS = {"euclidean": "euclidean", "cosine": "cosine", "manhattan": "cityblock"}


@pytest.fixture(params=["SciPy tree", "compiled tree", "pruned", "blocked"])
def method(request, monkeypatch):
    """Makes every search use one method, whatever the sizes."""
    monkeypatch.setattr(Searcher, "method", lambda *_: request.param)


def low_rank(rng, n, d, rank=6):
    mixing = np.random.default_rng(1).normal(size=(rank, d))
    return rng.normal(size=(n, rank)) @ mixing + 0.1 * rng.normal(size=(n, d))


def with_wide_indices(X):
    X = sparse.csr_array(X)
    X.indices, X.indptr = X.indices.astype(np.int64), X.indptr.astype(np.int64)
    return X


def assert_exact(X, Q, k, metric="euclidean", atol=0.0, store=np.asarray):
    distances, rows = NeighborIndex(metric).fit(store(X)).query(store(Q), k)
    truth = cdist(Q.astype(float), X.astype(float), METRICS[metric])
    np.testing.assert_allclose(distances, np.sort(truth, axis=1)[:, :k], rtol=1e-9, atol=atol)
    np.testing.assert_allclose(distances, np.take_along_axis(truth, rows, axis=1), rtol=1e-9, atol=atol)
    assert np.all(np.diff(np.sort(rows, axis=1), axis=1) > 0)


@parametrize_with_checks([NeighborIndex()])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int16])
@pytest.mark.parametrize(("n", "d"), [(700, 2), (700, 20), (900, 130), (9, 300)])
def test_matches_brute_force(method, rng, metric, dtype, n, d):
    X, Q = ((100 * low_rank(rng, count, d)).astype(dtype) for count in (n, 50))
    assert_exact(X, Q, 7, metric, atol=1e-14)


@pytest.mark.parametrize("most_bytes", [0, 2**26])
def test_parallel_rows_are_at_cosine_distance_zero(rng, monkeypatch, most_bytes):
    monkeypatch.setattr("likely.neighbors._index._LARGEST_COPY_BYTES", most_bytes)
    X = np.vstack([np.outer([1, 3, 7, 11, 13, 29], [1, 3, 7]), rng.integers(1, 99, (50, 3))]).astype(
        np.float32
    )
    assert_exact(X, X + 1, 4, "cosine", atol=1e-14 if most_bytes else 1e-7)
    index = NeighborIndex("cosine").fit(X)
    assert index.rows_.dtype == (np.float64 if most_bytes else np.float32)
    distances, rows = index.query([[0.1, 0.3, 0.7]], radius=0)
    assert (sorted(rows[0]), distances[0].tolist()) == ([0, 1, 2, 3, 4, 5], [0] * 6)


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
def test_values_too_small_to_square(rng, store):
    X = rng.normal(size=(30, 200)) * (rng.random((30, 200)) < 0.1)
    distances, _ = NeighborIndex("cosine").fit(store(1e-200 * X)).query(store(X), 30)
    np.testing.assert_allclose(distances, np.sort(cdist(X, X, "cosine")), atol=1e-14)
    with pytest.raises(InputError, match="too small to square"):
        NeighborIndex().fit(store(1e-200 * X))


@pytest.mark.parametrize("n", [4001, 4095])
def test_the_last_rows_of_a_blocked_search_are_found(rng, n):
    X = rng.normal(size=(n, 8))
    assert_exact(X, X[-70:] + 0.01, 2)


HARD_ROWS = {
    "noise": lambda rng, n: rng.random((n, 40)),
    "far from the origin": lambda rng, n: low_rank(rng, n, 40) + 1e5,
    "tight clusters far apart": lambda rng, n: low_rank(rng, n, 40) + 1e5 * rng.integers(2, size=(n, 1)),
    "one huge column": lambda rng, n: low_rank(rng, n, 40) * np.append(1e9, np.ones(39)),
    "one wild row": lambda rng, n: low_rank(rng, n, 40) * np.append(1e30, np.ones(n - 1))[:, None],
    "huge": lambda rng, n: low_rank(rng, n, 40) * 1e30,
    "tiny": lambda rng, n: low_rank(rng, n, 40) * 1e-30,
    "binary": lambda rng, n: rng.integers(2, size=(n, 9)),
    "constant": lambda rng, n: np.ones((n, 40)),
    "rank one": lambda rng, n: rng.normal(size=(n, 1)) * np.arange(40),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("metric", ["euclidean", "manhattan"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("kind", HARD_ROWS)
def test_rounding_never_loses_a_neighbour(method, rng, kind, dtype, metric):
    assert_exact(HARD_ROWS[kind](rng, 600).astype(dtype), HARD_ROWS[kind](rng, 30).astype(dtype), 5, metric)


@pytest.mark.filterwarnings("error")
def test_queries_beyond_the_range_of_float32(method, rng):
    assert_exact(low_rank(rng, 300, 30).astype(np.float32), low_rank(rng, 5, 30) * 1e60, 3)


def test_float32_far_from_the_origin(method):
    index = NeighborIndex().fit(np.float32([[50000], [50001], [50003]]))
    distances, rows = index.query(np.float32([[50002.5]]), 3)
    assert distances.tolist() == [[0.5, 1.5, 2.5]]
    assert rows.tolist() == [[2, 1, 0]]


def test_large_integers_keep_their_digits():
    assert NeighborIndex().fit([[2**40], [2**40 + 3]]).query([[2**40 + 2]], 1)[0].tolist() == [[1.0]]


@pytest.mark.parametrize(("n", "d"), [(70_001, 3), (20_000, 9), (6000, 200)])
def test_large_batches_on_two_threads(rng, n, d):
    X, Q = low_rank(rng, n, d), low_rank(rng, 5000, d)
    distances, _ = NeighborIndex(n_jobs=2).fit(X).query(Q, 3)
    np.testing.assert_allclose(distances[::100], np.sort(cdist(Q[::100], X), axis=1)[:, :3])


def test_a_large_batch_of_radius_queries(rng):
    X, Q = rng.random((200, 2)), rng.random((5000, 2))
    distances, _ = NeighborIndex(n_jobs=2).fit(X).query(Q, radius=0.05)
    truth = np.sort(cdist(Q, X), axis=1)
    assert list(map(len, distances)) == np.sum(truth <= 0.05, axis=1).tolist()
    np.testing.assert_allclose(np.concatenate(distances), truth[truth <= 0.05])


def test_every_row_can_be_asked_for(method, rng):
    assert_exact(low_rank(rng, 70, 12), low_rank(rng, 5, 12), 70)


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("store", [sparse.csr_array, sparse.csc_matrix, with_wide_indices])
def test_sparse_rows(rng, metric, store):
    X = rng.normal(size=(340, 400)) * (rng.random((340, 400)) < 0.02)
    X[:, 0] = rng.normal(size=340) + (0 if metric == "cosine" else 1e8)
    assert sparse.issparse(NeighborIndex(metric).fit(store(X)).rows_)
    assert_exact(X[:300], X[300:], 6, metric, atol=1e-12, store=store)


def test_sparse_and_dense_mix(rng):
    X = rng.normal(size=(100, 200)) * (rng.random((100, 200)) < 0.05)
    expected = NeighborIndex().fit(X).query(X[:9], 3)[0]
    np.testing.assert_allclose(NeighborIndex().fit(sparse.csr_array(X)).query(X[:9], 3)[0], expected)
    np.testing.assert_allclose(NeighborIndex().fit(X).query(sparse.csr_array(X[:9]), 3)[0], expected)


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
def test_a_row_of_zeros_is_at_cosine_distance_one(store):
    X = store(np.diag([0.0, 2.0, *np.ones(48)]))
    distances, _ = NeighborIndex("cosine").fit(X).query(X[:1], 3)
    np.testing.assert_allclose(distances, [[0, 1, 1]])


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("d", [3, 8])
def test_radius(method, rng, metric, d):
    X, Q = low_rank(rng, 500, d, rank=3), low_rank(rng, 90, d, rank=3)
    Q[0] = 1000 * rng.normal(size=d)
    truth = cdist(Q, X, METRICS[metric])
    radius = np.quantile(truth, 0.1)
    distances, rows = NeighborIndex(metric).fit(X).query(Q, radius=radius)
    for line, found, found_distances in zip(truth, rows, distances, strict=True):
        assert found.tolist() == np.argsort(line)[: np.sum(line <= radius)].tolist()
        np.testing.assert_allclose(found_distances, line[found])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", HARD_ROWS)
def test_rounding_never_loses_a_row_within_a_radius(rng, kind):
    X, Q = HARD_ROWS[kind](rng, 300), HARD_ROWS[kind](rng, 30)
    truth, index = cdist(Q, X), NeighborIndex().fit(X)
    for radius in (np.quantile(truth, 0.1, method="lower") * (1 + 1e-11), np.inf):
        assert list(map(len, index.query(Q, radius=radius)[1])) == np.sum(truth <= radius, axis=1).tolist()


@pytest.mark.parametrize("metric", METRICS)
def test_radius_among_sparse_rows(rng, metric):
    X = sparse.random_array((100, 200), density=0.08, format="csr", rng=rng)
    truth = cdist(X[:9].toarray(), X.toarray(), METRICS[metric])
    radius = np.quantile(truth, 0.2)
    distances, _ = NeighborIndex(metric).fit(X).query(X[:9], radius=radius)
    np.testing.assert_allclose(
        np.concatenate(distances), np.sort(truth)[np.sort(truth) <= radius], atol=1e-14
    )


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_the_radius_is_inclusive(metric):
    index = NeighborIndex(metric).fit([[1, 0], [0, 1], [1, 1], [3, 4], [-5, 1]])
    distances, rows = index.query([[2, 1]], 5)
    for count, radius in enumerate(distances[0], 1):
        assert set(index.query([[2, 1]], radius=radius)[1][0]) >= set(rows[0, :count])


@pytest.mark.parametrize("d", [2, 8])
def test_graph_leaves_out_each_row_but_not_its_copies(method, rng, d):
    X = low_rank(rng, 200, d)
    X[:20] = X[0]
    truth = cdist(X, X) + np.diag(np.full(200, np.inf))
    index = NeighborIndex().fit(X)
    graph = index.graph(4)
    np.testing.assert_allclose(graph.data.reshape(200, 4), np.sort(truth, axis=1)[:, :4])
    np.testing.assert_allclose(graph.data, truth[np.repeat(np.arange(200), 4), graph.indices])
    near = index.graph(radius=3.0)
    assert np.diff(near.indptr).tolist() == np.sum(truth <= 3, axis=1).tolist()
    np.testing.assert_allclose(near.toarray(), np.where(truth <= 3, truth, 0))


@pytest.mark.parametrize(
    ("shape", "n_queries", "expected"),
    [
        ((10**5, 3), 10, "SciPy tree"),
        ((10**5, 10), 10**4, "compiled tree"),
        ((10**5, 50), 10**4, "pruned"),
        ((10**5, 50), 1, "blocked"),
    ],
)
def test_choice_of_method(shape, n_queries, expected):
    assert Searcher(np.broadcast_to(0.0, shape), 0.0, False, 1.0).method(n_queries) == expected


@pytest.mark.parametrize(
    ("metric", "recall", "k"), [("euclidean", 0.8, 10), ("cosine", 0.95, 3), ("manhattan", 0.9, 5)]
)
def test_recall_is_reached_on_new_queries_and_reported(rng, metric, recall, k):
    X, Q = (low_rank(rng, n, 60, rank=12).astype(np.float32) for n in (6000, 600))
    index = NeighborIndex(metric, recall).fit(X)
    distances, rows = index.query(Q, k)
    truth = cdist(Q, X, METRICS[metric])
    found = np.take_along_axis(truth, rows, axis=1)
    np.testing.assert_allclose(distances, found, rtol=1e-5)
    reached = np.mean(found <= np.sort(truth, axis=1)[:, k - 1 : k])
    assert recall - 0.01 <= reached < 1  # 0.01 is about two standard errors
    assert index.measured_recall(k) == pytest.approx(reached, abs=0.03)
    assert recall <= index.recall_ < 1


def test_an_exact_index_reports_a_recall_of_one(rng):
    assert NeighborIndex().fit(low_rank(rng, 5, 9)).recall_ == 1


@pytest.mark.parametrize("recall", [1.0, 0.9])
def test_threads_saving_and_pickling_change_nothing(rng, reloaded, recall):
    X = low_rank(rng, 6000, 40).astype(np.float32)
    index = NeighborIndex(recall=recall, n_jobs=1).fit(X)
    expected = index.query(X, 4)
    others = [reloaded(index), pickle.loads(pickle.dumps(index)), copy.copy(index).set_params(n_jobs=2)]
    with ThreadPoolExecutor(3) as pool:
        for result in pool.map(lambda other: other.query(X, 4), [*others, others[0]]):
            np.testing.assert_array_equal(result, expected)


def test_changing_the_array_after_fitting_changes_nothing(rng):
    X = low_rank(rng, 50, 9)
    Q, index = X[:5].copy(), NeighborIndex().fit(X)
    X[:] = 0
    assert index.query(Q, 1)[1].ravel().tolist() == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("rows", [np.ones((9, 2)), np.full((9, 3), np.nan)])
def test_altered_rows_in_a_file_are_refused(reloaded, rows):
    index = NeighborIndex().fit(np.eye(3))
    index.rows_ = rows
    with pytest.raises(InputError):
        reloaded(index).query(np.eye(3), 1)


def test_fitting_again_forgets_the_earlier_rows():
    index = NeighborIndex().fit([[0.0], [1.0]])
    index.query([[0.0]], 1)
    assert index.fit([[5.0], [3.0]]).query([[0.0]], 1)[0].tolist() == [[3.0]]


def test_memory_does_not_grow_with_the_number_of_queries(rng):
    index, Q = (
        NeighborIndex(n_jobs=1).fit(rng.random((2000, 8), np.float32)),
        rng.random((160_000, 8), np.float32),
    )
    index.query(Q[:32_000], 1)

    def working_bytes(n_queries):
        tracemalloc.start()
        result = index.query(Q[:n_queries], 1)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak - sum(part.nbytes for part in result)

    assert working_bytes(160_000) < 1.3 * working_bytes(32_000)


def test_small_work_does_not_load_numba():
    code = (
        "import sys, numpy, likely; X = numpy.random.default_rng(0).random((2000, 30));"
        "likely.KNNRegressor().fit(X, X[:, 0]).predict(X[:1]); print('numba' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(("value", "message"), [(np.nan, "NaN"), (-np.inf, "-inf"), (1e200, "1e\\+200")])
def test_bad_values_are_refused_by_position(store, value, message):
    good, bad = np.eye(50), np.eye(50)
    bad[7, 3] = value
    with pytest.raises(InputError, match=rf"X\[7, 3\] is {message}"):
        NeighborIndex().fit(store(bad))
    with pytest.raises(InputError, match=rf"X\[7, 3\] is {message}"):
        NeighborIndex().fit(store(good)).query(store(bad), 1)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda index: index.query(np.ones((1, 3)), 1), "3 features, but NeighborIndex is expecting 4"),
        (lambda index: index.query(np.ones((1, 4)), 5), "k is 5, but the number of rows to search is 4"),
        (lambda index: index.graph(4), "other rows to search is 3"),
        (lambda index: index.query(np.ones((1, 4)), 0), "from 1 up"),
        (lambda index: index.query(np.ones((1, 4)), 1.5), "whole number"),
        (lambda index: index.query(np.ones((1, 4)), 1, radius=1), "not both"),
        (lambda index: index.query(np.ones((1, 4)), radius=np.nan), "radius must be"),
        (lambda index: index.set_params(metric="l3").fit(np.eye(4)), "euclidean, cosine, manhattan"),
        (lambda index: index.set_params(recall=97).fit(np.eye(4)), "at most 1"),
    ],
)
def test_bad_requests(call, message):
    with pytest.raises(InputError, match=message):
        call(NeighborIndex().fit(np.eye(4)))
