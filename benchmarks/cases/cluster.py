"""One pass that is bound by computing, on one Dask worker and on two. Each worker has one thread."""

import atexit
import tempfile
from functools import cache, partial

import numpy as np

from benchmarks.case import Case

N_ROWS, N_COLUMNS, N_WAVES, CHUNK_ROWS = 480_000, 20, 400, 15_000


def load():
    """A surveyed Parquet file, and a short one for starting the workers."""
    import pandas as pd

    import likely

    folder = tempfile.TemporaryDirectory()
    atexit.register(folder.cleanup)
    X = np.random.default_rng(0).standard_normal((N_ROWS, N_COLUMNS), np.float32)
    streams = []
    for name, rows, chunk_rows in ("all", X, CHUNK_ROWS), ("few", X[:800], 100):
        pd.DataFrame(rows).add_prefix("x").to_parquet(
            f"{folder.name}/{name}.parquet", row_group_size=chunk_rows
        )
        streams.append(likely.scan_table(f"{folder.name}/{name}.parquet", chunk_rows=chunk_rows))
        streams[-1].parts()
    return streams


@cache
def client_of(n_workers):
    from distributed import Client

    client = Client(
        n_workers=n_workers,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
    )
    atexit.register(client.shutdown)
    return client


def frequencies():
    return np.random.default_rng(1).normal(0, 0.3, (N_COLUMNS, N_WAVES))


def waves(chunk):
    return (np.cos(np.column_stack([chunk.numbers(name) for name in chunk.names]) @ frequencies()),)


def covariance_of_waves(n_workers, streams):
    """The pass of PCA, of least squares on a basis and of the inducing-point GP: expand the rows, then multiply."""
    import likely
    from likely.compute import Mapped, moments

    with likely.cluster(client_of(n_workers)):
        return moments(Mapped(waves, streams[0]), full=True)


def score(streams, found):
    """For standard normal x, the mean of cos(w'x) is exp(-|w|^2 / 2)."""
    expected = np.exp(-(frequencies() ** 2).sum(axis=0) / 2)
    return {"rows": found.weight, "largest_error_of_a_mean": np.abs(found.mean - expected).max()}


CASES = [
    Case(
        "cluster/two-workers",
        load,
        {
            "likely, two workers": partial(covariance_of_waves, 2),
            "one worker": partial(covariance_of_waves, 1),
        },
        score,
        warm_up=lambda streams: streams[1:],
    )
]
