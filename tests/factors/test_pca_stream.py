import pickle
from functools import reduce

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import decomposition

from likely import PCA
from likely.compute import _chunks, _stream
from likely.errors import InputError

CUTS = [0, 1, 700, 700, 2100]  # chunks of no rows, one row and many


class Counted:
    def __init__(self, chunks):
        self.chunks, self.n_passes = chunks, 0

    def __iter__(self):
        self.n_passes += 1
        return iter(self.chunks)


@pytest.fixture(scope="module")
def X():
    """Three factors, far from the origin, sorted, with a constant column."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 3)) @ rng.normal(size=(3, 8)) + rng.normal(0, 0.2, (3000, 8)) + 1e4
    return np.column_stack([X[np.argsort(X[:, 0])], np.full(3000, 0.1)])


def assert_alike(streamed, held, tolerance):
    assert vars(streamed).keys() == vars(held).keys()
    assert (streamed.n_components_, streamed.rank_, streamed.n_samples_) == (
        held.n_components_,
        held.rank_,
        held.n_samples_,
    )
    for name in "mean_", "components_", "explained_variance_", "noise_variance_":
        assert_allclose(getattr(streamed, name), getattr(held, name), rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize("n_components", ["auto", 2, 0.9, None])
@pytest.mark.parametrize("kind", [np.asarray, sparse.csr_array, lambda X: X.astype(np.float32)])
def test_one_pass_gives_the_fit_in_memory(X, n_components, kind):
    chunks = Counted([kind(rows) for rows in np.split(X, CUTS)])
    assert_alike(PCA(n_components).fit_stream(chunks), PCA(n_components).fit(kind(X)), 1e-8)
    assert chunks.n_passes == 1


def test_frames_agree_with_scikit_learn_and_keep_their_names(X, reloaded):
    frame = pd.DataFrame(X, columns=list("abcdefghi"))
    model = reloaded(PCA(3).fit_stream([frame[:0], frame[:1000], frame[1000:]]))
    assert model.feature_names_in_.tolist() == list(frame)
    assert_allclose(
        model.transform(frame), decomposition.PCA(3, svd_solver="full").fit_transform(X), atol=1e-8
    )
    assert not hasattr(model.fit_stream([X]), "feature_names_in_")


def test_a_wide_stream_has_no_more_components_than_its_rank():
    X = np.random.default_rng(0).normal(size=(12, 40))
    assert_alike(PCA(None).fit_stream(np.split(X, 3)), PCA(None).fit(X), 1e-8)


def test_gaps_are_fitted_over_all_rows_by_functions_that_can_be_sent(X, monkeypatch):
    rng = np.random.default_rng(1)
    X = X[:, :8].copy()
    X[2100:][rng.random((900, 8)) < 0.2] = np.nan
    held = PCA().fit(X)
    assert_alike(PCA().fit_stream(np.split(X, CUTS)), held, 1e-9)

    def sent(function, chunks, merge=_chunks.add):
        function, read, merge = pickle.loads(pickle.dumps((function, chunks.function, merge)))
        return reduce(merge, map(function, map(read, chunks.source)))

    monkeypatch.setattr(_stream, "map_reduce", sent)
    monkeypatch.setattr("likely.compute._sample._MOST_SAMPLED", 300)
    assert_alike(PCA().fit_stream(np.split(X, CUTS)), held, 1e-3)  # closer than 300 rows alone could come


class UsedUp:
    def __init__(self, chunks):
        self.chunks = iter(chunks)

    def __iter__(self):
        return self.chunks


ROWS, GAPPED = np.eye(3), np.array([[1, np.nan], [2, 3], [4, 1]])


@pytest.mark.parametrize(
    ("chunks", "message"),
    [
        ((rows for rows in [ROWS]), "a generator does not allow"),
        (UsedUp([GAPPED]), "used up by an earlier reading"),
        (ROWS, "use fit"),
        ([], "no rows"),
        ([ROWS[:0]], "no rows"),
        ([ROWS[:1]], "at least two rows"),
        ([(ROWS, ROWS[0])], "not a tuple"),
        ([ROWS, ROWS[:, :2]], "number of columns: 3, then 2"),
        ([pd.DataFrame(ROWS, columns=list(names)) for names in ("abc", "acb")], "column names"),
        ([ROWS, ROWS + np.inf], "infinity"),
        ([GAPPED[:1], GAPPED[:1] + 1], "Column 1 of X is missing"),
    ],
)
def test_bad_streams_are_refused(chunks, message):
    with pytest.raises(InputError, match=message):
        PCA().fit_stream(chunks)
