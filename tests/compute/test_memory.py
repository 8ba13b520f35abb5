import sys

import pytest

from likely.compute import _memory, available_memory, require_memory
from likely.errors import InputError

MB = 2**20


@pytest.mark.skipif(sys.platform != "linux", reason="control groups are Linux's")
@pytest.mark.parametrize(
    ("membership", "top", "limit_file", "usage_file", "cached"),
    [
        ("0::/pod/job", "", "memory.max", "memory.current", "inactive_file"),
        (
            "4:memory:/pod/job",
            "memory",
            "memory.limit_in_bytes",
            "memory.usage_in_bytes",
            "total_inactive_file",
        ),
    ],
)
def test_an_outer_container_limit_counts(
    membership, top, limit_file, usage_file, cached, tmp_path, monkeypatch
):
    for group, limit in (("pod", 100 * MB), ("pod/job", "max")):
        folder = tmp_path / top / group
        folder.mkdir(parents=True)
        (folder / limit_file).write_text(f"{limit}\n")
        (folder / usage_file).write_text(f"{70 * MB}\n")
        (folder / "memory.stat").write_text(f"anon 1\n{cached} {20 * MB}\n")
    (tmp_path / "cgroup").write_text(f"1:cpu:/\n{membership}\n")
    monkeypatch.setattr(_memory, "_MEMBERSHIP", tmp_path / "cgroup")
    monkeypatch.setattr(_memory, "_CGROUPS", tmp_path)
    assert available_memory() == 50 * MB
    require_memory(49 * MB, "A job", "Do less.")
    with pytest.raises(
        InputError, match=r"^A job needs about 60 MB of memory, but 50 MB is available. Do less.$"
    ):
        require_memory(60 * MB, "A job", "Do less.")


def test_no_machine_has_an_exabyte():
    with pytest.raises(InputError, match="Do less"):
        require_memory(2**60, "A job", "Do less.")
