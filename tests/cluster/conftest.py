import time

import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from scipy import special

from likely.auto import _loading
from likely.tables import _predictions

N = 12_000


@pytest.fixture(scope="session")
def client():
    """Two worker processes on loopback. The client is not Dask's default, so nothing can use it by accident."""
    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            worker_dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
            memory_limit="2GB",
            silence_logs=60,
        ) as local,
        Client(local, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture
def becomes_idle(client):
    """Whether the workers soon run nothing, and the scheduler holds nothing."""

    def is_idle():
        running = client.run(lambda dask_worker: len(dask_worker.state.all_running_tasks))
        return not any(running.values()) and not client.cluster.scheduler.tasks

    def wait():
        give_up = time.monotonic() + 20
        while not is_idle() and time.monotonic() < give_up:
            time.sleep(0.05)
        return is_idle()

    return wait


@pytest.fixture(autouse=True)
def small_limits(monkeypatch):
    """Small tables count as too large to hold."""
    monkeypatch.setattr(_loading, "_MOST_FOLDED_ROWS", 3000)
    monkeypatch.setattr(_loading, "_MOST_SAMPLE", 3000)
    monkeypatch.setattr(_predictions, "_MOST_AT_ONCE", 0)


@pytest.fixture(scope="session")
def table():
    """Sorted by shop, so that no part of it is like the whole."""
    rng = np.random.default_rng(0)
    a, b = rng.uniform(0, 4, (2, N)).round(4)
    shop = np.repeat(["east", "north", "south"], N // 3)
    signal = np.sin(2 * a) * np.sin(2 * b) + (shop == "east") - (shop == "south")
    kind = np.where(rng.random(N) < special.expit(4 * signal), "high", "low")
    return pd.DataFrame(
        {
            "id": np.arange(N),
            "a": np.where(rng.random(N) < 0.01, np.nan, a),
            "b": b,
            "shop": shop,
            "real": (1000 + signal + rng.normal(0, 0.3, N)).round(4),
            "kind": np.where(np.arange(N) >= N - 600, "late", kind),
            "w": rng.integers(1, 4, N),
        }
    )


@pytest.fixture
def path(table, tmp_path):
    table[["id", "a", "b", "shop", "real"]].to_csv(tmp_path / "table.csv", index=False)
    return tmp_path / "table.csv"
