import datetime
import os
import stat
import zipfile

import numpy as np
import pytest
from scipy import sparse
from sklearn.linear_model import Ridge

import likely
from likely import InputError
from likely.selection import Curve
from likely.storage import atomic_output, check_writable


@pytest.fixture
def saved(tmp_path):
    path = tmp_path / "curve.likely"
    likely.save(Curve("k", np.arange(50), np.linspace(0, 1, 50), "loss", 3), path)
    return path


@pytest.mark.parametrize(
    "value",
    [
        None,
        True,
        10**30,
        -0.1,
        float("inf"),
        "é\ud800" * 3000,
        (1, [2, {"a": (3,)}]),
        {1: "one", (2, 3): None},
        frozenset({1, 2}),
        np.float32(0.1),
        np.bool_(True),
        np.str_("x"),
        datetime.date(2020, 2, 29),
    ],
    ids=lambda value: type(value).__name__,
)
def test_values_keep_their_type(reloaded, value):
    again = reloaded(value)
    assert again == value
    assert type(again) is type(value)


def test_arrays_keep_their_values_and_sharing(reloaded):
    shared = np.arange(6, dtype=np.float32).reshape(2, 3).T
    labels = np.array(["a", None, 3], object)
    first, second, labels_again, matrix = reloaded([shared, shared, labels, sparse.csr_array(shared)])
    assert first is second
    assert first.dtype == np.float32
    assert np.array_equal(first, shared)
    assert labels_again.tolist() == ["a", None, 3]
    assert np.array_equal(matrix.toarray(), shared)


def test_the_file_is_json_and_arrays_and_always_the_same_bytes(saved, tmp_path):
    assert zipfile.ZipFile(saved).namelist() == ["manifest.json", "0.npy", "1.npy"]
    likely.save(likely.load(saved), tmp_path / "again.likely")
    assert (tmp_path / "again.likely").read_bytes() == saved.read_bytes()


@pytest.mark.parametrize(("code", "name"), [(len, "len"), (Ridge(), "Ridge")])
def test_code_is_refused_by_name_and_the_old_file_stays(saved, code, name):
    before = saved.read_bytes()
    with pytest.raises(InputError, match=rf"Curve\.chosen.*{name}"):
        likely.save(Curve("k", np.zeros(1), np.zeros(1), "loss", code), saved)
    assert saved.read_bytes() == before
    assert list(saved.parent.iterdir()) == [saved]


def test_a_missing_file_says_so(tmp_path):
    with pytest.raises(InputError, match="no such file"):
        likely.load(tmp_path / "absent.likely")


def test_a_failed_write_leaves_the_old_file_and_no_other(saved):
    before = saved.read_bytes()
    with pytest.raises(InputError, match="no space left"), atomic_output(saved) as scratch:
        scratch.write_text("half")
        raise OSError(28, "No space left on device")
    assert saved.read_bytes() == before
    assert list(saved.parent.iterdir()) == [saved]


def test_a_private_file_stays_private_and_a_link_stays_a_link(saved, tmp_path):
    saved.chmod(0o600)
    (link := tmp_path / "link").symlink_to(saved)
    likely.save([1], link)
    assert link.is_symlink()
    assert likely.load(saved) == [1]
    assert stat.S_IMODE(saved.stat().st_mode) == 0o600


def test_a_pipe_is_written_to_not_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    reader = os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)
    with atomic_output(pipe) as scratch:
        scratch.write_text("through")
    assert os.read(reader, 100) == b"through"
    assert pipe.is_fifo()
    os.close(reader)


def test_outputs_are_checked_before_work(saved, tmp_path):
    for path, cause in [
        (tmp_path, "folder"),
        (tmp_path / "no" / "file", "no such"),
        (saved, "overwrite the input"),
    ]:
        with pytest.raises(InputError, match=cause):
            check_writable(path, inputs=[saved])
