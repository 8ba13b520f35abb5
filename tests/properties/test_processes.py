"""Models work from several threads at once, after a fork, under joblib and from a read-only install."""

import multiprocessing
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from joblib import Parallel, delayed

import likely
from likely.compute import threads
from tests.properties.registry import CASES, each


def fitted_on_two_threads(case):
    with threads(2):
        return case.refit(*case.data)


def assert_as_expected(answers):
    for case, found in zip(CASES, answers, strict=True):
        np.testing.assert_allclose(found, case.expected, rtol=1e-9, atol=1e-12, err_msg=case.name)


@each()
def test_threads_share_a_model_that_was_just_loaded(case, reloaded):
    model, Q = reloaded(case.model), case.data[2]
    with ThreadPoolExecutor(4) as pool:
        for answers in pool.map(lambda _: case.answer(model, Q), range(4)):
            np.testing.assert_array_equal(answers, case.expected)


def test_models_are_fitted_side_by_side():
    with ThreadPoolExecutor(4) as pool:
        assert_as_expected(pool.map(fitted_on_two_threads, CASES))


def _fit_all():
    return [fitted_on_two_threads(case) for case in CASES]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="there is no fork here")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_fits_after_its_parent_has():
    for case in CASES:
        with threads(2):
            case.answer(case.model, case.data[2])
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert_as_expected(pool.apply_async(_fit_all).get(timeout=300))


def test_fitted_models_travel_to_a_joblib_worker_as_read_only_memory_maps():
    answer_all = delayed(lambda parts: [answer(model, Q) for answer, model, Q in parts])
    parts = [(case.answer, case.model, case.data[2]) for case in CASES]
    assert_as_expected(Parallel(2, max_nbytes=1000)([answer_all(parts)])[0])


def test_compiled_code_runs_where_nothing_can_be_written(tmp_path):
    """A file stands where each cache folder would go, which stops even the superuser."""
    package = shutil.copytree(
        Path(likely.__file__).parent, tmp_path / "likely", ignore=shutil.ignore_patterns("__pycache__")
    )
    for blocked in [tmp_path / "home", *(path.parent / "__pycache__" for path in package.rglob("*.py"))]:
        blocked.touch()
    modules = [
        ".".join(path.relative_to(tmp_path).with_suffix("").parts) for path in package.rglob("_jit*.py")
    ]
    script = (
        f"import numpy, {', '.join(modules)}\n"
        "print(likely.__file__, likely.tables._jit.last_row_end(numpy.frombuffer(b'a,b\\nc', 'u1'), 44))"
    )
    homes = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(tmp_path / "home"))
    result = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, env=os.environ | homes, capture_output=True, text=True
    )
    assert result.stdout.strip() == f"{package / '__init__.py'} 4", result.stderr
