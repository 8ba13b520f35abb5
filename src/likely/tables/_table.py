"""Named columns of cells, from whatever source."""

import difflib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from likely.errors import InputError
from likely.tables._cells import Cells
from likely.tables._conventions import Conventions, Parsed, mostly
from likely.tables._dates import is_date
from likely.tables._digest import Digest
from likely.tables._words import fold, levels_of, quoted


@dataclass(eq=False, repr=False)
class Table:
    """What `read_table` returns. Cells are kept as written; a `Schema` decides what they mean."""

    columns: dict[str, Cells]
    n_rows: int
    conventions: Conventions
    source: str | None  # the file's name
    named: bool  # False where the names were made up for an array
    repeats: dict[str, str]  # for a name that the header had twice, the name given to its second column
    notices: Sequence[str]  # what was left out, such as a row of totals
    taken: np.ndarray | None = None  # where these are some rows of a longer input, their places in it

    @property
    def positions(self) -> np.ndarray:
        """Each row's place in the whole input, counting from 0."""
        return np.arange(self.n_rows) if self.taken is None else self.taken

    def row_number(self, cells: Cells, row: int) -> int:
        """What a message calls this row of a column."""
        return int((cells.first_rows if isinstance(cells, Digest) else self.positions)[row]) + 1

    @property
    def names(self) -> list[str]:
        return list(self.columns)

    def __len__(self) -> int:
        return self.n_rows

    def __repr__(self) -> str:
        return f"Table({self.n_rows} rows, {len(self.columns)} columns, source={self.source!r})"

    def take(self, rows: Any) -> "Table":
        """The rows picked by indices, a mask or a slice."""
        rows = np.arange(self.n_rows)[rows]
        columns = {name: cells.take(rows) for name, cells in self.columns.items()}
        return replace(self, columns=columns, n_rows=len(rows), taken=self.positions[rows])

    def select(self, names: Iterable[str]) -> "Table":
        return replace(self, columns={name: self.columns[name] for name in map(self.find, names)})

    def find(self, name: str, role: str = "column") -> str:
        """The table's own spelling of `name`. `role` is what an error calls the column."""
        found = self.matches(name)
        if len(found) == 1:
            return found[0]
        where = self.source or "The table"
        if found:
            raise InputError(f"{where} has both {' and '.join(map(quoted, found))}. Name the {role} exactly.")
        near = difflib.get_close_matches(name_key(str(name)), list(self._by_key)[:20_000], n=1)
        listed = ", ".join(map(quoted, self.names[:12])) + (", ..." if len(self.columns) > 12 else "")
        hint = f"Did you mean {quoted(self._by_key[near[0]][0])}?" if near else f"Its columns are {listed}."
        raise InputError(f"{where} has no {role} {quoted(name)}. {hint}")

    def matches(self, name: str) -> list[str]:
        """The column of exactly this name, else all that differ from it only in case and spaces."""
        name = str(name)
        return [name] if name in self.columns else self._by_key.get(name_key(name), [])

    @cached_property
    def _by_key(self) -> dict[str, list[str]]:
        by_key: dict[str, list[str]] = {}
        for name in self.columns:
            by_key.setdefault(name_key(name), []).append(name)
        return by_key

    def cells(self, name: str) -> np.ndarray:
        """The values as they were written: strings from a text file, a data frame's own values."""
        cells = self.columns[self.find(name)]
        return cells.words.strings() if cells.given is None else cells.given.copy()

    def numbers(self, name: str) -> np.ndarray:
        """float64, with NaN for blanks."""
        name = self.find(name)
        return self._whole(name, self.conventions.numbers(name, self.columns[name]), "numbers")

    def times(self, name: str) -> np.ndarray:
        """float64 that sorts as the column does: seconds since 1970 for dates, else the numbers."""
        name = self.find(name)
        cells = self.columns[name]
        whole = cells.evidence
        if whole.is_time or (not whole.is_number and mostly(is_date, whole)):
            return self._whole(name, self.conventions.times(name, cells), "dates")
        return self._whole(name, self.conventions.numbers(name, cells), "dates or numbers")

    def _whole(self, name: str, parsed: Parsed, what: str) -> np.ndarray:
        if parsed.unreadable.any():
            cells, row = self.columns[name], int(parsed.unreadable.argmax())
            raise InputError(
                f"Column {quoted(name)} must hold {what}, but row {self.row_number(cells, row)} is "
                f"{quoted(cells.word(row))}. Correct that cell or leave it blank."
            )
        check_one_unit(name, parsed)
        return parsed.values.copy()

    def codes(self, name: str) -> np.ndarray:
        """A whole number for each distinct value, in sorted order; -1 for blanks."""
        cells = self.columns[self.find(name)]
        if cells.values is None:
            return levels_of(cells.words)[1]
        return np.where(np.isnan(cells.values), -1, np.unique(cells.values, return_inverse=True)[1])


def check_one_unit(name: str, parsed: Parsed) -> None:
    if len(parsed.units) > 1:
        units = " and ".join(sorted(parsed.units))
        raise InputError(
            f"Column {quoted(name)} mixes {units}. Convert it to one unit, or leave it out with --drop."
        )


def name_key(name: str) -> str:
    return fold(name).replace(" ", "").replace("_", "")


def unique_names(header: Sequence[str]) -> tuple[list[str], dict[str, str]]:
    """Names with blanks filled (column_3) and repeats numbered (age_2), and the repeats."""
    written = [name.strip() or f"column_{place}" for place, name in enumerate(header, 1)]
    taken, copies = set(written), dict.fromkeys(written, 0)
    if len(taken) == len(written):
        return written, {}
    names: list[str] = []
    repeats: dict[str, str] = {}
    for name in written:
        unique = name
        copies[name] += 1
        if copies[name] > 1:
            while (unique := f"{name}_{copies[name]}") in taken:
                copies[name] += 1
            taken.add(unique)
            repeats.setdefault(name, unique)
        names.append(unique)
    return names, repeats
