"""`likely.fit`: from a table and the name of its target to a fitted model."""

from collections.abc import Sequence
from typing import Any

from likely.auto._dataset import Roles, listed, prepare, read_targets
from likely.auto._model import AutoClassifier, AutoRegressor, deadline_of, order_of
from likely.auto._targets import NUMBER_TASKS
from likely.compute import progress, threads
from likely.errors import InputError
from likely.tables import Table, read_table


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
    n_jobs: int | None = None,
    random_state: Any = 0,
) -> AutoClassifier | AutoRegressor:
    """Learn to predict a column of a table: fit several families on shared folds, stack them and calibrate.

    Parameters
    ----------
    table : path, or pandas, Polars or Arrow table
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
    drop, order = tuple(listed(drop)), None if order is None else listed(order)
    options = {"task": task, "drop": drop, "group": group, "time": time, "weight": weight, "order": order}
    options |= {"families": families, "budget": budget, "n_jobs": n_jobs, "random_state": random_state}
    with threads(n_jobs):
        progress("Reading the table", 0.0)
        table = read_table(table)
        columns, blank = read_targets(table, _target_names(table, target), task)
        order = order_of(order, task, [table.columns[name].order for name in columns])
        data = prepare(table, columns, blank, task=task, order=order, roles=Roles(drop, group, time, weight))
        model = AutoRegressor(**options) if data.task in NUMBER_TASKS else AutoClassifier(**options)  # type: ignore[arg-type]
        return model._fit(data, table, deadline)


def _target_names(table: Table, target: Any) -> list[str]:
    names = listed(target)
    if not names and table.names not in (["file", "text", "label"], ["file", "picture", "label"]):
        raise InputError(
            f"Name the column to predict with --target. The columns are: {', '.join(table.names[:20])}."
        )
    return names or ["label"]
