"""Any model's predictions as the table that `likely predict` writes."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from likely.errors import counted
from likely.tables._features import Features
from likely.tables._schema import Schema
from likely.tables._table import Table


class Predictions(NamedTuple):
    columns: dict[str, np.ndarray]
    notices: list[str]


def predictions_for(
    table: Table,
    schema: Schema,
    features: Features,
    columns: dict[str, np.ndarray],
    *,
    keep: Sequence[str] = (),
    keys: Sequence[str] = (),
) -> Predictions:
    """The table's identifiers (the schema's, and `keys`) and the columns to `keep`, then `columns` and a note.

    A copied column that has the name of one of ours gets the prefix `input_`.
    """
    notes = np.full(len(features), "", object)
    notes[list(features.notes)] = list(features.notes.values())
    own = columns | {"note": notes}
    identifiers = {
        match
        for name in [*(column.name for column in schema.identifiers), *keys]
        for match in table.matches(name)[:1]
    }
    names = [name for name in table.names if name in identifiers]
    names += [table.find(name, "column to keep") for name in ([keep] if isinstance(keep, str) else keep)]
    copied = {}
    for name in names:
        new_name = name
        while new_name in own or (new_name != name and new_name in names):
            new_name = f"input_{new_name}"
        copied[new_name] = table.cells(name)
    return Predictions(copied | own, row_notices(features))


def row_notices(features: Features) -> list[str]:
    """What was odd in the rows, in one sentence; nothing if all was as in training."""
    if not features.notes:
        return []
    commonest = Counter(note for notes in features.notes.values() for note in notes.split("; ")).most_common(
        3
    )
    examples = "; ".join(f"{note} ({counted(n, 'row')})" for note, n in commonest)
    return [
        f"{counted(len(features.notes), 'row differs', 'rows differ')} from the training table. {examples}."
    ]
