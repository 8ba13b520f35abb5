import pickle
from functools import reduce

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from likely import Mixture, scan_table
from likely.compute import _chunks
from likely.errors import InputError
from likely.mixtures import _em

N = 6000


@pytest.fixture
def small_sample(monkeypatch):
    monkeypatch.setattr("likely.compute._sample._MOST_SAMPLED", 400)


@pytest.fixture(scope="module")
def frame():
    """Sorted by cluster. The last row alone holds a level, a third code, and a second value of `rare`."""
    rng = np.random.default_rng(0)
    group, is_last = np.repeat([0, 1, 2], [3000, 2000, 1000]), np.arange(N) == N - 1
    x, y = (rng.normal(size=(N, 2)) + np.array([[0, 0], [5, 0], [0, 5]])[group]).T
    return pd.DataFrame(
        {
            "x": x,
            "y": np.where(rng.random(N) < 0.1, np.nan, y),
            "shop": np.where(is_last, "new", np.where(rng.random(N) < 0.2 + 0.3 * group, "east", "west")),
            "code": pd.Categorical(np.where(is_last, 7, rng.integers(1, 3, N)).astype(str)),
            "rare": is_last.astype(int),
            "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.normal(0, 50, N).round(), "D"),
        }
    )


def cut(rows):
    return [rows[start:stop] for start, stop in [(0, 0), (0, 1), (1, 2500), (2500, 2500), (2500, N)]]


def assert_alike(streamed, held):
    """Far closer than a sample of 400 rows alone could come."""
    assert streamed.n_components_ == held.n_components_ == 3
    assert_allclose(streamed.weights_, held.weights_, atol=1e-3)
    assert_allclose(streamed.means_[:, :2], held.means_[:, :2], atol=5e-3)


def test_a_short_stream_gives_the_fit_in_memory(frame):
    rows = frame[::20]
    streamed, held = Mixture(max_components=4).fit_stream(cut(rows)), Mixture(max_components=4).fit(rows)
    assert vars(streamed).keys() == vars(held).keys()
    assert streamed.log_evidence_ == pytest.approx(held.log_evidence_)
    assert_allclose(streamed.score_samples(rows), held.score_samples(rows))


def test_arrays_are_fitted_in_few_passes_by_functions_that_can_be_sent(frame, small_sample, monkeypatch):
    X = frame[["x", "y", "code"]].to_numpy(float)
    chunks, passes = cut(X), []
    held = Mixture(max_components=5, categorical=[2]).fit(X)

    def sent(function, source, merge=_chunks.add):
        if source is chunks or getattr(source, "source", None) is chunks:
            passes.append(pickle.dumps((function, merge, getattr(source, "function", None))))
        return reduce(merge, map(function, source))

    monkeypatch.setattr("likely.compute._stream.map_reduce", sent)
    monkeypatch.setattr(_em, "map_reduce", sent)
    streamed = Mixture(max_components=5, categorical=[2]).fit_stream(chunks)
    assert_alike(streamed, held)
    assert streamed.level_proba_[2][0].tolist() == [1, 2, 7]
    assert 2 < len(passes) <= 10
    assert max(map(len, passes)) < 10_000  # no rows travel with them


def test_what_a_sample_misses_is_still_known(frame, small_sample, reloaded):
    streamed, held = reloaded(Mixture(3).fit_stream(cut(frame))), Mixture(3).fit(frame)
    assert_alike(streamed, held)
    assert streamed.level_proba_.keys() == held.level_proba_.keys() == {"shop", "code", "rare"}
    for name, (levels, proba) in held.level_proba_.items():
        assert streamed.level_proba_[name][0].tolist() == levels.tolist()
        assert_allclose(streamed.level_proba_[name][1], proba, atol=2e-3)
    assert streamed.score(frame) == pytest.approx(held.score(frame), abs=2e-3)


def test_a_scanned_file_is_a_stream(frame, small_sample, tmp_path):
    frame[["x", "y", "shop"]].to_csv(tmp_path / "rows.csv", index=False)
    streamed = Mixture(3).fit_stream(scan_table(tmp_path / "rows.csv", chunk_rows=1500))
    assert_alike(streamed, Mixture(3).fit(frame[["x", "y", "shop"]]))


def test_bad_streams_are_refused(frame):
    with pytest.raises(InputError, match="a generator does not allow"):
        Mixture().fit_stream(rows for rows in cut(frame))
    with pytest.raises(InputError, match="column names"):
        Mixture().fit_stream([frame, frame.rename(columns={"x": "z"})])
    with pytest.raises(InputError, match="at least two rows"):
        Mixture().fit_stream([np.ones((1, 2))])
