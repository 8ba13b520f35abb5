"""From a source to the rows to learn from: all in memory if they fit, and else a sample beside a stream."""

import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from likely.auto._all_rows import AllRows, Selection, held_out_fold
from likely.auto._dataset import Dataset, order_of, prepare, read_targets
from likely.auto._roles import Roles, row_weights
from likely.compute import cluster_of, progress_between, working_memory
from likely.errors import InputError
from likely.tables import TableStream

# Beyond a million rows, one held-out set scores as well as folds do, at a quarter of the cost.
_MOST_FOLDED_ROWS = 1_000_000
_LEAST_SAMPLE, _MOST_SAMPLE = 3000, 300_000
_FIT_OVER_TABLE = 2.5  # the memory that fitting on folds takes, over that of the table
_CHUNKS_IN_FLIGHT = 200 << 20
_BOOSTING_BYTES = 44  # for each row and output, beside a byte for each binned cell
# A worker holds each cell as float32, up to three times over, and Dask lets it fill only a part of its memory.
_WORKER_CELL_BYTES, _WORKER_SHARE = 13, 0.6
_STREAMED_ROWS_A_SECOND = 50_000
_SURVEY = 0.7  # the share of the loading that the first pass takes


def load_dataset(
    stream: TableStream,
    names: Sequence[str],
    task: str | None,
    order: Sequence[Any] | None,
    roles: Roles,
    deadline: float,
    seed: int,
) -> Dataset:
    """The plan follows from the memory that is available."""
    needed = _FIT_OVER_TABLE * stream.estimated_bytes
    row_bytes = needed / max(stream.estimated_rows, 1)
    room = working_memory(
        least=min(needed, _CHUNKS_IN_FLIGHT + 2 * _LEAST_SAMPLE * row_bytes), job="This fit"
    )
    is_held = needed <= room and stream.estimated_rows <= _MOST_FOLDED_ROWS
    n_sample = int(np.clip((room - _CHUNKS_IN_FLIGHT) / 4 / max(row_bytes, 1), _LEAST_SAMPLE, _MOST_SAMPLE))
    with progress_between(0, 1 if is_held else _SURVEY):
        table = stream.read() if is_held else stream.sample(n_sample, seed)
    is_whole = is_held or len(table) == stream.n_rows
    columns, blank = read_targets(table, names, task)
    if not is_whole and np.count_nonzero(~blank) < len(table) / 10:
        raise InputError(
            "Over nine tenths of the rows have a blank target, and the table is too large to hold. Remove those rows."
        )
    order = order_of(
        order, task, [(table if is_whole else stream.summary).columns[name].order for name in columns]
    )
    data = prepare(
        table, columns, blank, task=task, order=order, roles=roles, whole=None if is_whole else stream
    )
    cluster = cluster_of(stream)
    if is_whole:
        unused = ["The table is small enough to be fitted on this machine, so the cluster was not used."]
        return data if cluster is None else replace(data, findings=[*data.findings, *unused])

    sample = table.take(data.rows)
    unit = (
        1.0
        if data.weight is None
        else row_weights(table, str(roles.weight), blank)[data.rows[0]] / data.weight[0]
    )
    ends = [
        replace(each, y=np.array([each.y.min(), each.y.max()]), values=each.values[:0])
        for each in data.targets
    ]
    selection = Selection(data.schema, ends, roles, unit)
    copies = data.groups if roles.group is None else None
    fold, selection = held_out_fold(sample, selection, data.features, copies, stream.n_rows, seed)
    n_outputs = max(
        1 if each.classes is None or len(each.classes) < 3 else len(each.classes) for each in data.targets
    )
    spare, cell_bytes = room - _CHUNKS_IN_FLIGHT - 0.5 * len(table) * row_bytes, 1
    if cluster is not None:
        spare, cell_bytes = _WORKER_SHARE * cluster.memory(), _WORKER_CELL_BYTES
    n_affordable = min(
        spare / (cell_bytes * len(data.features.sources) + _BOOSTING_BYTES * n_outputs),
        (deadline - time.monotonic()) * _STREAMED_ROWS_A_SECOND / len(data.targets),
    )
    n_all = stream.n_rows - data.n_blank
    selection = replace(selection, share=min(n_affordable / n_all, 1))
    with progress_between(_SURVEY, 1):
        all_rows = AllRows.of(stream, selection) if n_affordable > 1.5 * len(fold.train) else None
    return replace(data, times=None, fold=fold, all_rows=all_rows, n_all=n_all)
