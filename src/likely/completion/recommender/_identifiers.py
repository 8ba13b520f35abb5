"""Users' and items' identifiers, of any hashable type, as whole-number codes."""

import os
import re
import unicodedata
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from likely.errors import InputError
from likely.tables import Table, quoted, read_table

_WHOLE = re.compile(r"(-?[0-9]+)\.0+")
_LONGEST_PACKED = 64  # characters; one longer identifier would pad all the others


class Mentions(NamedTuple):
    """A column of identifiers, so that only its distinct values are ever Python objects."""

    distinct: list[Any]
    codes: np.ndarray  # (n,) int32

    def values(self) -> np.ndarray:
        return _packed(self.distinct)[self.codes]

    def each_once(self) -> "Mentions":
        return Mentions(self.distinct, np.arange(len(self.distinct)))


class Pairs(NamedTuple):
    """The users and the items of a table's rows."""

    users: Mentions
    items: Mentions
    names: list[str]  # of the two columns
    source: str | None


def _key(label: Any) -> Hashable:
    """17, 17.0 and "17" are one identifier, since a file cannot tell them apart. "017" is another.

    Letter case counts, as keys often differ in nothing else. Spacing and how accents are composed do not.
    """
    if isinstance(label, str):
        label = " ".join(unicodedata.normalize("NFC", label).split())
        return match[1] if (match := _WHOLE.fullmatch(label)) else label
    if isinstance(label, float | np.floating):
        return str(int(label)) if float(label).is_integer() else str(label)
    return str(label) if isinstance(label, int | np.integer) else label


def _packed(labels: list[Any]) -> np.ndarray:
    """As an array of numbers or strings where that loses nothing, which keeps a saved model small."""
    types = set(map(type, labels))
    if types == {int} and max(map(abs, labels)) < 2**63:
        return np.array(labels)
    if types == {str} and all(len(label) <= _LONGEST_PACKED and "\0" not in label for label in labels):
        return np.array(labels)
    return np.fromiter(labels, object, len(labels))


@dataclass
class Identifiers:
    """The known users or items. The code after the last stands for any other."""

    labels: np.ndarray

    @classmethod
    def of(cls, *columns: Mentions | None) -> "Identifiers":
        """Sorted by their spelling, so that the order of the rows changes nothing."""
        labels = {_key(label): label for column in columns[::-1] if column for label in column.distinct}
        keys = sorted(labels, key=lambda key: (len(str(key)), str(key)))
        return cls(_packed([labels[key] for key in keys]))

    def __len__(self) -> int:
        return len(self.labels)

    @cached_property
    def _code_of(self) -> dict[Hashable, int]:
        return {_key(label): code for code, label in enumerate(self.labels.tolist())}

    def case_notices(self, role: str) -> list[str]:
        """Such names may be two keys, or one name typed in two ways."""
        spelling: dict[str, str] = {}
        for key in self._code_of:
            if isinstance(key, str) and (other := spelling.setdefault(key.casefold(), key)) != key:
                pair = f"{quoted(other)} and {quoted(key)}"
                return [f"Names that differ only in case, such as {pair}, count as different {role}s."]
        return []

    def codes(self, column: Mentions) -> np.ndarray:
        known, other = self._code_of, len(self)
        return np.array([known.get(_key(label), other) for label in column.distinct], np.int32)[column.codes]


def mentions(values: Any, role: str) -> Mentions:
    """Of an array, a series or a list of identifiers; anything else, a tuple too, is one identifier."""
    import pandas as pd

    if hasattr(values, "__array__") and not np.isscalar(values):
        values = np.asarray(values)
    else:
        many = isinstance(values, Iterable) and not isinstance(values, str | bytes | tuple | frozenset)
        values = np.fromiter(values if many else [values], object)
    if values.ndim != 1:
        raise InputError(f"Expected one list of {role}s, but its shape is {values.shape}.")
    try:
        codes, distinct = pd.factorize(values.astype(object) if values.dtype.kind in "US" else values)
    except TypeError as error:
        raise InputError(f"Each {role} must be hashable, such as a number or a string ({error}).") from error
    labels = [label.item() if isinstance(label, np.generic) else label for label in distinct.tolist()]
    blank = [code for code, label in enumerate(labels) if isinstance(label, str) and not label.strip()]
    _refuse_blanks(np.flatnonzero((codes < 0) | (codes == blank[0]) if blank else codes < 0), role)
    return Mentions(labels, codes.astype(np.int32))


def table_mentions(table: Table, name: str, role: str) -> Mentions:
    cells = table.columns[table.find(name, f"{role} column")]
    _refuse_blanks(table.positions[cells.empty()], role)
    return Mentions(*cells.words) if cells.given is None else mentions(cells.given, role)


def _refuse_blanks(rows: np.ndarray, role: str) -> None:
    if len(rows):
        raise InputError(f"Row {rows[0] + 1} names no {role}. Fill it in, or leave the row out.")


def read_pairs(pairs: Any, names: Sequence[str] | None) -> tuple[Mentions, Mentions, list[str] | None]:
    """The users, the items and, from a table, their columns' names. `names` are those of training."""
    if isinstance(pairs, Pairs):
        return pairs.users, pairs.items, pairs.names
    if sparse.issparse(pairs):
        raise InputError("Give (user, item) rows, not a sparse matrix: np.column_stack(matrix.nonzero()).")
    if isinstance(pairs, str | os.PathLike | Mapping | Table) or hasattr(pairs, "columns"):
        table = read_table(pairs)
        if not (names and (len(table.names) != 2 or any(table.matches(name) for name in names))):
            _require_two(len(table.names))
            names = table.names
        return table_mentions(table, names[0], "user"), table_mentions(table, names[1], "item"), list(names)
    if hasattr(pairs, "__array__"):
        array = np.asarray(pairs)
        _require_two(array.shape[1] if array.ndim == 2 else 1)
        return mentions(array[:, 0], "user"), mentions(array[:, 1], "item"), None
    rows = list(pairs)
    for row in rows:
        _require_two(len(row) if isinstance(row, list | tuple | np.ndarray) else 1)
    return mentions([row[0] for row in rows], "user"), mentions([row[1] for row in rows], "item"), None


def _require_two(n_columns: int) -> None:
    if n_columns != 2:
        raise InputError(
            f"Each row of pairs must hold a user and an item, but one has {n_columns} value(s). "
            "Reshape your data to those two columns, and give any ratings separately."
        )
