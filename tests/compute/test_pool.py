import multiprocessing
import threading
import time
import weakref

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from likely import InputError
from likely.compute import (
    OutOfTime,
    checkpoint,
    n_threads,
    parallel_iter,
    parallel_map,
    progress,
    threads,
    time_left,
    time_limit,
    watching,
)


def blas_threads():
    return [library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"]


def test_results_keep_their_order():
    with threads(2):
        assert parallel_map(lambda i: i * i, range(100)) == [i * i for i in range(100)]


def test_work_inside_the_pool_runs_inline_on_one_blas_thread():
    def outer(_):
        inner = parallel_map(lambda _: threading.get_ident(), range(4))
        return set(inner) == {threading.get_ident()}, n_threads(), max(blas_threads())

    with threads(2):
        assert set(parallel_map(outer, range(4))) == {(True, 1, 1)}


def test_blas_gets_its_threads_back_and_its_limit_is_respected():
    n_threads()
    with threadpool_limits(2):
        before = blas_threads()
        with threads(2):
            parallel_map(abs, range(8))
        assert blas_threads() == before
    with threadpool_limits(1):
        assert n_threads() == 1


def test_a_stream_is_read_only_a_little_ahead():
    read = []
    with threads(2):
        results = parallel_iter(abs, (read.append(i) or i for i in range(1000)))
        next(results)
        results.close()
    assert len(read) < 20


def test_an_error_stops_the_other_work():
    stopped_early = []

    def work(i):
        if i == 0:
            raise KeyError("first")
        for _ in range(3000):
            checkpoint()
            time.sleep(0.01)
        stopped_early.append(False)

    with threads(2), pytest.raises(KeyError, match="first"):
        parallel_map(work, range(4))
    assert stopped_early == []


def square_on_the_pool(queue):
    with threads(2):
        queue.put(parallel_map(np.square, range(5)))


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_makes_its_own_pool():
    with threads(2):
        parallel_map(abs, range(8))
    context = multiprocessing.get_context("fork")
    queue = context.Queue()
    child = context.Process(target=square_on_the_pool, args=(queue,), daemon=True)
    child.start()
    assert queue.get(timeout=60) == [0, 1, 4, 9, 16]


def test_a_time_limit_reaches_the_pool_and_cannot_be_lengthened():
    with threads(2), time_limit(-1), time_limit(100), pytest.raises(OutOfTime):
        parallel_map(abs, range(4))
    assert time_left() == np.inf


def test_progress_reaches_the_watcher_from_the_pool():
    seen = []
    with threads(2), watching(lambda step, share: seen.append((step, share))):
        parallel_map(lambda i: progress("step", i / 2), range(3))
    progress("unwatched", 1)
    assert sorted(seen) == [("step", 0), ("step", 0.5), ("step", 1)]


@pytest.mark.parametrize("n_jobs", [0, 1.5, "two"])
def test_a_bad_thread_count_is_refused(n_jobs):
    with pytest.raises(InputError, match="number of threads"), threads(n_jobs):
        pass


def test_a_pass_lets_go_of_its_first_chunks():
    with threads(1):
        seen = parallel_iter(weakref.ref, (np.zeros(1) for _ in range(5)))
        first, second, _ = next(seen), next(seen), next(seen)
        assert first() is second() is None
