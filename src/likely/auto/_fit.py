"""`likely.fit`: from a table and the name of its target to a fitted model."""

from collections.abc import Sequence
from typing import Any

from likely.auto._dataset import as_list
from likely.auto._loading import load_dataset
from likely.auto._model import AutoClassifier, AutoRegressor, deadline_of, seed_of
from likely.auto._roles import Roles
from likely.auto._targets import NUMBER_TASKS
from likely.compute import cluster, memory_limit, progress, progress_between, threads
from likely.errors import InputError
from likely.tables import TableStream, scan_table

_READING = 0.1  # the share of the time that a stream's first passes take


def fit(
    table: Any,
    target: str | Sequence[str] | None = None,
    *,
    task: str | None = None,
    drop: Sequence[str] = (),
    group: str | None = None,
    time: str | None = None,
    weight: str | None = None,
    order: Sequence[Any] | None = None,
    families: Any = None,
    budget: float | None = None,
    memory: str | int | None = None,
    dask: Any = None,
    n_jobs: int | None = None,
    random_state: Any = 0,
) -> AutoClassifier | AutoRegressor:
    """Learn to predict a column of a table: fit several families on shared folds, stack them and calibrate.

    Parameters
    ----------
    table : path, or pandas, Polars, Arrow or Dask table
        A folder of documents or pictures, with a subfolder for each class, needs no `target`.
    target : str or list of str
        Several targets are all numbers, or all yes/no labels.
    task : {"class", "ordinal", "multilabel", "real", "count"}, optional
        Inferred unless given.
    drop : list of str
        Columns not to use. Identifiers and constant columns are set aside anyway.
    group, time, weight : str, optional
        The columns that say which rows are held out together, in which order rows came, and how much each counts.
    order : list, optional
        The target's levels, lowest first. An ordered categorical column needs none.
    families : list of names and estimators, optional
        By default, those that suit the table and are quick enough on it.
    budget : float, optional
        The most seconds to take. Without it, the same seed always gives the same model.
    memory : str or int, optional
        The most that the whole process may take, such as "2GB"; by default, what is available. A table that is
        too large for it is streamed.
    dask : str or Client, optional
        A trusted Dask cluster, on which a streamed table is fitted; see `likely.cluster`. A Dask data frame uses
        the current client. The model keeps no trace of it.
    n_jobs : int, optional
        Threads; all usable cores by default.

    Returns
    -------
    AutoClassifier or AutoRegressor
        With `held_out_` (estimated scores on new rows), `leaderboard_`, `findings_` and `schema_`.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> model = fit(load_iris(as_frame=True).frame, "target", task="class")
    >>> model.held_out_["accuracy"] > 0.9
    True
    """
    deadline = deadline_of(budget)
    drop, order = tuple(as_list(drop)), None if order is None else as_list(order)
    options: dict[str, Any] = {
        "task": task,
        "drop": drop,
        "group": group,
        "time": time,
        "weight": weight,
        "order": order,
    }
    options |= {
        "families": families,
        "budget": budget,
        "memory": memory,
        "n_jobs": n_jobs,
        "random_state": random_state,
    }
    with threads(n_jobs), memory_limit(memory), cluster(dask):
        progress("Reading the table", 0.0)
        stream, seed = scan_table(table), seed_of(random_state)
        with progress_between(0, _READING):
            names, roles = _target_names(stream, target), Roles(drop, group, time, weight)
            data = load_dataset(stream, names, task, order, roles, deadline, seed)
        model = AutoRegressor(**options) if data.task in NUMBER_TASKS else AutoClassifier(**options)
        with progress_between(0 if data.fold is None else _READING, 1):
            return model._fit(data, deadline, seed)


def _target_names(table: TableStream, target: Any) -> list[str]:
    names = as_list(target)
    if not names and table.names not in (["file", "text", "label"], ["file", "picture", "label"]):
        raise InputError(
            f"Name the column to predict with --target. The columns are: {', '.join(table.names[:20])}."
        )
    return [table.find(name, "target column") for name in names] or ["label"]
