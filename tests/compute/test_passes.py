from functools import partial, reduce

import numpy as np
import pytest
from scipy import sparse

from likely.compute import (
    Rows,
    RowSample,
    distinct_patterns,
    map_reduce,
    map_rows,
    moments,
    row_blocks,
    stable_cholesky,
    threads,
    weighted_quantile,
)


@pytest.mark.parametrize(("n_rows", "size"), [(0, 5), (1, 5), (10, 5), (11, 5), (1000, 7)])
def test_blocks_cover_the_rows_once(n_rows, size):
    parts = [np.arange(n_rows)[block] for block in row_blocks(n_rows, size)]
    assert np.concatenate(parts).tolist() == list(range(n_rows))
    assert max(map(len, parts)) <= size


def test_a_pass_gives_the_same_bits_on_any_threads(rng):
    chunks = Rows(rng.normal(size=(5000, 6)), size=100)
    results = []
    for n_jobs in (1, 2):
        with threads(n_jobs):
            results.append(map_reduce(lambda chunk: (chunk[0].T @ chunk[0], len(chunk[0])), chunks))
    assert np.array_equal(results[0][0], results[1][0])
    assert results[0][1] == 5000


def test_rows_come_back_in_order_from_sparse_chunks(rng):
    X = sparse.random_array((500, 8), density=0.2, format="csr", rng=rng)
    sums, tags = map_rows(
        lambda chunk: (chunk[0].sum(axis=1), chunk[2]), Rows(X, None, np.arange(500), size=33)
    )
    np.testing.assert_allclose(sums, X.toarray().sum(axis=1))
    assert tags.tolist() == list(range(500))


def test_the_sample_is_fair_keeps_rare_strata_and_ignores_the_order_of_merging():
    position = np.arange(20_000)
    X, y = np.c_[position, np.random.default_rng(0).random(len(position))], position % 2 + (position < 6) * 2
    parts = [RowSample.of([rows], 500, strata=strata) for rows, strata in Rows(X, y, size=1500)]
    merged = partial(reduce, RowSample.merge)
    first, *others = (
        np.sort(sample.drawn()[0][0][:, 0]).astype(int)
        for sample in (merged(parts), merged(parts[::-1]), merged([merged(parts[5:]), merged(parts[:5])]))
    )
    for other in others:
        np.testing.assert_array_equal(other, first)
    assert np.bincount(y[first]).tolist() == [247, 247, 3, 3]
    assert X[first].mean(axis=0) == pytest.approx([10_000, 0.5], rel=0.1)


def test_a_sample_keeps_words_and_numbers_as_they_are():
    words, numbers = RowSample.of([np.array(["a", None], object)], 9), RowSample.of([np.array([1.5])], 9)
    assert words.merge(numbers).drawn()[0][0].tolist() == ["a", None, 1.5]


@pytest.mark.parametrize("full", [False, True])
def test_merged_moments_match_numpy_far_from_the_origin(rng, full):
    X, weight = rng.normal(size=(1000, 3)), rng.random(1000)
    weight[:70] = 0
    result = moments(Rows(X + 1e8, weight, size=64), full=full)
    expected = np.cov(X.T, aweights=weight, bias=True)
    np.testing.assert_allclose(result.mean - 1e8, np.average(X, axis=0, weights=weight), atol=1e-6)
    np.testing.assert_allclose(
        result.scatter / result.weight, expected if full else np.diag(expected), atol=1e-6
    )


def test_weights_in_quantiles_are_copies(rng):
    values, counts, levels = rng.normal(size=30), rng.integers(1, 4, 30), [0.1, 0.45, 0.9]
    assert np.array_equal(
        weighted_quantile(values, levels, counts), weighted_quantile(np.repeat(values, counts), levels)
    )


def test_patterns_of_blanks_are_those_of_numpy(rng):
    blank = np.asfortranarray(rng.random((200, 11)) < 0.1)
    _, first, which = np.unique(blank, axis=0, return_index=True, return_inverse=True)
    np.testing.assert_equal(distinct_patterns(blank), (first, which.ravel()))


def test_cholesky_adds_jitter_only_where_needed():
    assert stable_cholesky(np.eye(3))[1] == 0
    L, jitter = stable_cholesky(np.ones((3, 3)))
    assert 0 < jitter < 1e-10
    np.testing.assert_allclose(L @ L.T, np.ones((3, 3)))
