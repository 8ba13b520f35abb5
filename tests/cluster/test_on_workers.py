"""Everything that needs workers is in this one file, so that one cluster serves it."""

import _thread
import os
import threading
import time
from contextlib import contextmanager

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import get_worker

import likely
from likely import InputError
from likely.auto import _roster
from likely.cli import main
from likely.compute import Mapped, Partitions, Rows, checkpoint, map_reduce, moments, watching
from likely.trees._cluster import ClusterBooster


@pytest.fixture(autouse=True)
def few_rounds(monkeypatch):
    monkeypatch.setattr(_roster, "usual_seconds", lambda *_: 0.02)


def scanned(source):
    return likely.scan_table(source, chunk_rows=1500)


@contextmanager
def after_round(monkeypatch, number, action):
    """Calls `action` once, when that many rounds have been grown on the cluster."""
    update, rounds = ClusterBooster.update, []

    def counted(booster):
        if len(rounds) == number:
            action()
        rounds.append(update(booster))
        return rounds[-1]

    with monkeypatch.context() as patch:
        patch.setattr(ClusterBooster, "update", counted)
        yield rounds


def test_a_pass_runs_on_both_workers_and_merges_in_order(client, table, path, becomes_idle):
    def ids(chunk):
        time.sleep(0.1)
        return [(get_worker().address, chunk.numbers("id"))]

    shares = []
    with likely.cluster(client.scheduler.address), watching(lambda step, done: shares.append((step, done))):
        workers, seen = zip(*map_reduce(ids, scanned(path), step="Pass"), strict=True)
    assert set(workers) == set(client.nthreads())
    np.testing.assert_array_equal(np.concatenate(seen), table.id)
    assert [done for step, done in shares if step == "Pass"][-2:] == [pytest.approx(0.87, abs=0.05), 1]
    assert becomes_idle()


def test_moments_agree_with_numpy_for_every_kind_of_source(client, table, path):
    X, w = table[["b", "real"]].to_numpy(), table.w.to_numpy()
    frame = dd.from_pandas(table, npartitions=5)

    def on_worker(*arrays):
        get_worker()
        return arrays

    with likely.cluster(client):
        for source, weight in [
            (
                Mapped(
                    lambda c: on_worker(np.column_stack([c.numbers("b"), c.numbers("real")])), scanned(path)
                ),
                None,
            ),
            (Mapped(lambda chunk: on_worker(chunk[0][["b", "real"]].to_numpy()), frame), None),
            (da.from_array(X, chunks=((0, 5000, 7000), 1)), None),
            (Partitions(da.from_array(X, chunks=(5000, 2)), da.from_array(w, chunks=5000)), w),
        ]:
            found = moments(source, full=True)
            np.testing.assert_allclose(
                found.scatter / found.weight, np.cov(X.T, fweights=weight, ddof=0), rtol=1e-10
            )
        with pytest.raises(InputError, match="not cut at the same rows"):
            moments(Partitions(da.from_array(X, chunks=(7000, 2)), da.from_array(w, chunks=6000)))


@pytest.mark.parametrize("name", ["LinearRegressor", "LogisticClassifier", "NaiveBayesClassifier"])
def test_an_estimator_streams_on_the_cluster_to_rounding(client, table, name):
    X, y = table[["b", "w"]].to_numpy(), (table.real if "Regressor" in name else table.real > 1000).to_numpy()
    n_tasks = client.cluster.scheduler.n_tasks
    with likely.cluster(client):
        there = getattr(likely, name)().fit_stream(Partitions(da.from_array(X, 4000), da.from_array(y, 4000)))
    assert client.cluster.scheduler.n_tasks > n_tasks
    here = getattr(likely, name)().fit_stream(Rows(X, y, size=4000))
    np.testing.assert_allclose(there.predict_dist(X).logpdf(y), here.predict_dist(X).logpdf(y), rtol=1e-9)


@pytest.mark.parametrize(("target", "weight"), [("real", None), ("kind", "w")])
def test_trees_are_as_good_as_on_one_machine(
    client, table, monkeypatch, reloaded, becomes_idle, target, weight
):
    rows = table[["a", "b", "shop", target, *filter(None, [weight])]]
    here = likely.fit(scanned(rows), target, weight=weight, families=["boosted"])
    with after_round(monkeypatch, -1, None) as rounds:
        there = reloaded(likely.fit(scanned(rows), target, weight=weight, families=["boosted"], dask=client))
    assert len(rounds) >= 20
    assert there.findings_[0] == here.findings_[0]
    assert "boosted saw all" in there.findings_[0]
    name = here.assessment_.headline
    assert there.held_out_[name] == pytest.approx(here.held_out_[name], rel=0.04)  # the bins differ
    scores = [model.evaluate(rows).assessment.scores[name] for model in (there, here)]
    assert scores[0] == pytest.approx(scores[1], rel=0.04)
    assert "127.0.0.1" not in there.targets_[0].folds[0][0].model.ensemble.text
    assert becomes_idle()


def test_a_dask_frame_is_fitted_on_the_current_client(client, table, monkeypatch, capsys):
    rows = table[["a", "b", "shop", "real"]]
    frame = dd.from_pandas(table, npartitions=6)
    frame = frame[frame.id >= 2000][list(rows)]  # the first partition is empty
    with client.as_current(), after_round(monkeypatch, -1, None) as rounds:
        model = likely.fit(client.persist(frame), "real", families=["boosted"])
    assert rounds
    assert not capsys.readouterr().out  # which would spoil --json
    assert model.n_rows_ == len(table) - 2000
    assert np.std(model.predict(rows[2000:]) - rows.real[2000:]) < 0.4  # the noise is 0.3


def test_a_dask_frame_whose_rows_move_is_refused(client, table):
    frame = dd.from_pandas(table, npartitions=2).map_partitions(lambda rows: rows.sample(frac=1))
    with pytest.raises(InputError, match="another order"):
        likely.fit(frame, "real", dask=client)


def test_the_commands_give_the_same_answers(client, table, path, monkeypatch, capsys):
    monkeypatch.chdir(path.parent)
    (path.parent / "parts").mkdir()
    for k, rows in (
        pd.read_csv(path).assign(shop=table.shop.mask(table.id % 999 == 0, "west")).groupby(table.id // 4000)
    ):
        rows.to_csv(f"parts/{k}.csv", index=False)
    pd.read_csv(path)[::20].to_csv("small.csv", index=False)
    on_cluster = ["--dask", client.scheduler.address]

    def run(line, *more):
        n_tasks = client.cluster.scheduler.n_tasks
        assert main([*line.split(), *more]) == 0
        return capsys.readouterr(), client.cluster.scheduler.n_tasks > n_tasks

    assert "the cluster was not used" in run("fit small.csv -t real --family linear", *on_cluster)[0].err
    for line in "predict small.likely parts", "evaluate small.likely parts --by shop --json":
        (here, _), (there, has_worked) = run(line), run(line, *on_cluster)
        assert has_worked
        assert "have a note" in there.err
        assert there == here


def test_errors_on_a_worker_are_clear(client, path, monkeypatch):
    stream = scanned(path)
    with likely.cluster(client):
        with pytest.raises(InputError, match="no column 'c'"):
            map_reduce(lambda chunk: chunk.numbers("c").sum(), stream)
        path.unlink()
        with pytest.raises(InputError, match=r"The worker tcp://127.* cannot read .*table.csv: no such file"):
            map_reduce(len, stream)
        monkeypatch.setattr(likely, "__version__", "99.0")
        with pytest.raises(InputError, match="this machine has 99"):  # as for a worker that joins late
            map_reduce(len, stream)
    with pytest.raises(InputError, match=r"has likely \d.*has 99.0. Install"), likely.cluster(client):
        pass


def test_ctrl_c_cancels_a_pass(client, path, tmp_path, becomes_idle):
    def endless(chunk):
        (tmp_path / "started").touch()
        while True:
            checkpoint()
            time.sleep(0.01)

    def interrupt():
        while not (tmp_path / "started").exists():
            time.sleep(0.01)
        _thread.interrupt_main()

    threading.Thread(target=interrupt, daemon=True).start()
    with pytest.raises(KeyboardInterrupt), likely.cluster(client):
        map_reduce(endless, scanned(path))
    assert becomes_idle()


def test_ctrl_c_stops_the_trees_and_leaves_no_file(client, path, monkeypatch, becomes_idle):
    monkeypatch.chdir(path.parent)
    workers = set(client.nthreads())
    with after_round(monkeypatch, 3, _thread.interrupt_main):
        assert (
            main(
                ["fit", "table.csv", "-t", "real", "--family", "boosted", "--dask", client.scheduler.address]
            )
            == 130
        )
    assert list(path.parent.iterdir()) == [path]
    assert becomes_idle()
    assert set(client.nthreads()) == workers


def test_a_worker_lost_among_the_trees_is_a_clear_error(client, path, monkeypatch, becomes_idle):
    def kill():
        os.kill(min(client.run(os.getpid).values()), 9)

    with (
        after_round(monkeypatch, 3, kill) as rounds,
        pytest.raises(InputError, match="had to be thrown away"),
    ):
        likely.fit(scanned(path), "real", families=["boosted"], dask=client)
    assert len(rounds) == 3
    client.wait_for_workers(2)
    assert becomes_idle()


def test_a_worker_lost_in_a_pass_changes_nothing(client, table, path, tmp_path):
    def ids(chunk):
        if chunk.positions[0] > 4000 and not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os._exit(1)
        return chunk.numbers("id").tolist()

    with likely.cluster(client):
        assert map_reduce(ids, scanned(path)) == table.id.tolist()
    assert (tmp_path / "died").exists()
