import socket
import subprocess
import sys

import dask.dataframe as dd
import pytest
from distributed import LocalCluster

import likely
from likely import InputError
from likely.compute import _cluster, map_reduce


@pytest.fixture(autouse=True)
def little_patience(monkeypatch):
    monkeypatch.setattr(_cluster, "_CONNECTING", 0.3)
    monkeypatch.setattr(_cluster, "_WITHOUT_WORKERS", 0)


@pytest.mark.parametrize("is_listening", [False, True])
def test_an_address_that_refuses_or_stays_silent(table, is_listening):
    with socket.socket() as own:
        own.bind(("127.0.0.1", 0))
        if is_listening:
            own.listen()
        with pytest.raises(InputError, match="No Dask scheduler answers at 127"):
            likely.fit(table, "real", dask=f"127.0.0.1:{own.getsockname()[1]}")


@pytest.mark.parametrize("dask", ["", True, "nonsense://127.0.0.1"])
def test_what_is_no_address(table, dask):
    with pytest.raises(InputError, match="such as tcp://"):
        likely.fit(table, "real", dask=dask)


def test_a_cluster_without_workers(table, monkeypatch):
    monkeypatch.setattr(_cluster, "_CONNECTING", 10)
    options = {"dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}
    with (
        LocalCluster(n_workers=0, host="127.0.0.1", **options) as empty,
        pytest.raises(InputError, match="no workers"),
    ):
        likely.fit(table, "real", dask=empty.scheduler_address)


def test_missing_dask_gives_the_pip_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(InputError, match=r"pip install 'likely\[dask\]'"), likely.cluster("unused"):
        pass


def test_a_dask_frame_is_streamed_here_without_a_client(table):
    stream = likely.scan_table(dd.from_pandas(table, npartitions=3))
    assert map_reduce(lambda chunk: [chunk.cells("shop")[0]], stream) == ["east", "north", "south"]


def test_dask_is_not_imported_unless_it_is_asked_for():
    script = (
        "import sys, likely.cli, likely.auto, lightgbm; from likely.compute import map_reduce;"
        "map_reduce(len, likely.scan_table({'a': [1]})); sys.exit('dask' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
