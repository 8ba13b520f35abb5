"""Boosting on a cluster with LightGBM's Dask engine, led round by round from here.

The engine's workers exchange histograms over sockets of their own, and wait for ever if one of them leaves. So
they all take the same order after each round, and the first of them reports its trees. This process scores those
on the held-out rows, and stops by the same rule as on one machine.
"""

import io
import re
import uuid
import warnings
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import wait
from contextlib import ExitStack, redirect_stdout, suppress
from functools import partial
from operator import itemgetter
from typing import Any
from urllib.parse import urlparse

import numpy as np

from likely.compute import Cluster, ClusterError, in_background, sending, unmapped
from likely.trees._ensemble import COMMON_SETTINGS, Split

_GROW, _STOP = "grow", "stop"
# Seconds that workers wait for an order or for each other, that Ctrl-C waits for them, and that any other end does.
_PATIENCE, _AFTER_INTERRUPT, _AFTER_STOP = 900, 0.5, 3
_ADDRESSES = re.compile(r"^\[(machines|local_listen_port|num_machines): .*\n", re.MULTILINE)
_REMEDY = "The trees that were growing had to be thrown away: see the workers' logs, and run the job again."


class ClusterBooster:
    """A context in which `update` grows one round on the cluster. Leaving it ends the workers' part."""

    def __init__(self, cluster: Cluster, split: Split, settings: dict[str, Any]) -> None:
        assert split.stream is not None
        self._cluster, self._chunks, self._categorical = cluster, split.stream.chunks, list(split.categorical)
        self._n_columns, self._is_weighted = split.train.X.shape[1], split.train.weight is not None
        self._settings: dict[str, Any] = COMMON_SETTINGS | settings | {"time_out": _PATIENCE // 60}
        del self._settings["num_threads"]  # the engine takes each worker's own
        self._name, self._n_rounds = f"likely-{uuid.uuid4().hex}", 0
        self._shares: list[Any] = []  # futures of (X, y, weight), one on each worker
        self._fit: Any = None

    def __enter__(self) -> "ClusterBooster":
        with ExitStack() as on_failure:
            on_failure.push(self)
            self._load_shares()
            on_failure.pop_all()
        return self

    def update(self) -> str:
        """Grow one round, and return its trees in LightGBM's text format."""
        if self._fit is not None:
            self._order(_GROW)
            return self._trees()
        # As it starts, the engine prints a line and warns of its own default.
        with redirect_stdout(io.StringIO()), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Parameter n_jobs will be ignored")
            self._start()
            return self._trees()

    def _trees(self) -> str:
        report = self._variable("trees", self._n_rounds)
        text = self._cluster.wait(partial(report.get, _PATIENCE), self._look)
        report.delete()
        if self._n_rounds:  # which every worker has read, or the round could not have ended
            self._variable("order", self._n_rounds - 1).delete()
        return text

    def model_to_string(self, num_iteration: int) -> str:
        """End the fit, and give its first rounds."""
        self._order(_STOP)
        model = self._cluster.wait(self._fit, self._look_at_workers)
        return _ADDRESSES.sub("", model.booster_.model_to_string(num_iteration=num_iteration))

    def __exit__(self, kind: Any, error: Any, traceback: Any) -> None:
        with suppress(OSError, RuntimeError, ClusterError):  # the scheduler may be gone too
            is_running = self._fit is not None and not self._fit.done()
            if is_running and self._cluster.client.status == "running":
                self._order(_STOP)
                wait([self._fit], _AFTER_INTERRUPT if kind is KeyboardInterrupt else _AFTER_STOP)
            self._cluster.cancel(self._shares)
            if self._fit is not None and isinstance(error, ClusterError):
                self._free_stranded_workers()

    def _variable(self, kind: str, number: int) -> Any:
        from distributed import Variable

        return Variable(f"{self._name}-{kind}-{number}", self._cluster.client)

    def _order(self, order: str) -> None:
        """Say what follows the present round. An order is never changed, so all workers read the same."""
        self._n_rounds += 1
        self._variable("order", self._n_rounds - 1).set(order)

    def _start(self) -> None:
        import dask.array
        from lightgbm import DaskLGBMRegressor

        def joined(field: int, *more_axes: int) -> Any:
            blocks = [dask.delayed(share)[field] for share in self._shares]
            return dask.array.concatenate(
                [dask.array.from_delayed(block, (np.nan, *more_axes), np.float32) for block in blocks],
                allow_unknown_chunksizes=True,
            )

        X, y, weight = joined(0, self._n_columns), joined(1), joined(2) if self._is_weighted else None
        # The regressor takes any objective, and leaves class codes alone even where a worker lacks a class.
        engine = DaskLGBMRegressor(client=self._cluster.client, n_estimators=10**6, **self._settings)

        def fit() -> Any:
            with self._cluster.client.as_current():
                return engine.fit(
                    X, y, weight, categorical_feature=self._categorical, callbacks=[_Follower(self._name)]
                )

        self._fit = in_background(fit)

    def _load_shares(self) -> None:
        """Each worker gets a stripe of every part, since the engine bins a column by one worker's rows alone."""
        cluster, client = self._cluster, self._cluster.client
        self._workers = workers = list(cluster.workers())
        to_arrays, source = unmapped(_as_float32, self._chunks)
        with sending(cluster, partial(_stripes, to_arrays, len(workers))) as send:
            parts = send(source.parts())
        for k, worker in enumerate(workers):
            # A stripe is cut out where its part lies, so that only the stripe travels.
            stripes = client.map(itemgetter(k), parts, pure=False)
            self._shares.append(client.submit(_joined, stripes, workers=[worker], pure=False))
        del parts, stripes  # or the workers would have to keep them
        for share in self._shares:
            cluster.wait(client.submit(len, share).result, self._look_at_workers)

    def _look(self) -> None:
        self._look_at_workers()
        if self._fit.done():
            error = self._fit.exception()
            cause = " ".join(str(error or "it ended early").split()).rstrip(".")
            raise ClusterError(f"LightGBM failed on a worker ({cause}). {_REMEDY}") from error

    def _look_at_workers(self) -> None:
        if not set(self._workers) <= set(self._cluster.workers()):
            raise ClusterError(f"A worker was lost. {_REMEDY}")

    def _free_stranded_workers(self) -> None:
        """Nothing but a restart gets a worker out of the engine's wait for one that has gone."""
        client = self._cluster.client
        stranded = [worker for worker, is_in in client.run(_is_in_engine, on_error="ignore").items() if is_in]
        if stranded := [worker for worker in stranded if worker in self._workers]:
            with suppress(ValueError):  # a worker that was started without a nanny
                client.restart_workers(stranded, timeout=30, raise_for_error=False)


def _is_in_engine(dask_worker: Any) -> bool:
    return any("_train_part" in str(task.key) for task in dask_worker.state.all_running_tasks)


def _as_float32(chunk: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(None if array is None else np.asarray(array, np.float32) for array in chunk)


def _joined(chunks: Sequence[tuple[Any, ...]]) -> tuple[Any, ...]:
    return tuple(None if field[0] is None else np.concatenate(field) for field in zip(*chunks, strict=True))


def _stripes(to_arrays: Callable[[Any], tuple[Any, ...]], n_workers: int, part: Iterable[Any]) -> list[Any]:
    arrays = _joined([to_arrays(chunk) for chunk in part])
    return [
        tuple(None if each is None else each[k::n_workers].copy() for each in arrays)
        for k in range(n_workers)
    ]


class _Follower:
    """LightGBM's callback on each worker, after every round."""

    def __init__(self, name: str) -> None:
        self.name, self.n_reported = name, 0

    def __call__(self, env: Any) -> None:
        from distributed import Variable, get_worker
        from lightgbm import EarlyStopException

        own = f"{urlparse(get_worker().address).hostname}:{env.params['local_listen_port']}"
        if own == env.params["machines"].split(",")[0]:
            # A round in which nothing could be split adds no trees.
            text = env.model.model_to_string(start_iteration=self.n_reported)
            self.n_reported = env.model.current_iteration()
            Variable(f"{self.name}-trees-{env.iteration}").set(text)
        try:
            order = Variable(f"{self.name}-order-{env.iteration}").get(_PATIENCE)
        except TimeoutError:
            order = _STOP
        if order == _STOP:
            raise EarlyStopException(env.iteration, [])
