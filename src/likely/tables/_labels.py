"""A target column as typed values, and a table of costs."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from likely.errors import InputError
from likely.tables._cells import Cells, spell
from likely.tables._conventions import holds_numbers
from likely.tables._digest import Digest
from likely.tables._numbers import is_number
from likely.tables._read import read_table, summary_of
from likely.tables._table import Table
from likely.tables._words import MARKERS, levels_of, markers_among, match_levels, quoted

if TYPE_CHECKING:
    from likely.distributions import CostTable

_FEW_LABELS = 10


def read_labels(table: Any, name: str, classes: Sequence[Any] | None = None) -> tuple[np.ndarray, np.ndarray]:
    """A target column as booleans, whole numbers, floats or strings, and the mask of its blank rows.

    Blank rows hold a filler. Spellings that differ in case or spaces become the commonest. With `classes`,
    a cell that matches one of them becomes that label, and any other keeps its own value. The chunks of a
    stream all get the type and spellings of the whole column.
    """
    table = read_table(table)
    name = table.find(name, "target column")
    cells = table.columns[name]
    if classes is not None:
        return _matched(cells, np.asarray(classes))
    whole = cells.evidence
    if _holds_numbers(whole):
        values = table.numbers(name)
        blank = np.isnan(values)
        known = values if whole is cells else table.conventions.numbers(name, whole).values
        is_whole = np.isnan(known) | (known == np.floor(known)) & (np.abs(known) < 2**53)
        as_integers = is_whole.all() and not _is_float(whole)
        return np.where(blank, 0, values).astype(np.int64) if as_integers else values, blank
    levels, codes = _levels(cells)
    blank = codes < 0
    if levels and {level.casefold() for level in levels} <= {"true", "false"} and not _given_as_text(whole):
        return np.array([level.casefold() == "true" for level in levels] + [False])[codes], blank
    if whole.given is not None and len(blank) and all(type(value) is int for value in whole.given.tolist()):
        return np.array([int(level) for level in levels])[codes], blank  # too long for a float
    return np.array([*levels, ""], object)[codes], blank


class LabelCounts(NamedTuple):
    values: np.ndarray  # sorted, and typed as `read_labels` gives them
    counts: np.ndarray  # the number of rows with each
    n_blank: int
    complete: bool  # False where a stream has too many values to list, so that these are a sample of them


def count_labels(table: Any, name: str) -> LabelCounts:
    """The distinct values of a target column, in a table or in the whole of a stream."""
    table = summary_of(table)
    cells = table.columns[table.find(name, "target column")]
    labels, blank = read_labels(table, name)
    weights = np.ones(len(blank), np.int64) if cells.weights is None else cells.weights
    values, codes = np.unique(labels[~blank], return_inverse=True)
    counts = np.bincount(codes, weights[~blank], len(values)).astype(np.int64)
    return LabelCounts(
        values, counts, int(weights[blank].sum()), not isinstance(cells, Digest) or cells.share == 1
    )


def _levels(cells: Cells) -> tuple[list[str], np.ndarray]:
    """As `levels_of`, but spelled as in the whole column. A word that its digest lacks is a level of its own."""
    whole = cells.evidence
    levels, codes = levels_of(whole.words, whole.weights)
    if whole is cells:
        return levels, codes
    code_of = dict(zip(whole.words.strings().tolist(), codes.tolist(), strict=True))
    others = [word for word in cells.words.distinct if word not in code_of and word not in MARKERS]
    code_of |= {word: code for code, word in enumerate(others, len(levels))}
    own_codes = np.array([code_of.get(word, -1) for word in cells.words.distinct], int)
    return levels + others, own_codes[cells.words.codes]


def _given_as_text(cells: Cells) -> bool:
    return cells.given is not None and any(isinstance(value, str) for value in cells.given[:100].tolist())


def _is_float(cells: Cells) -> bool:
    """Whether whole numbers came as floats. A blank forces that on pandas, so then it says nothing."""
    return cells.given is not None and cells.given.dtype.kind == "f" and not cells.empty().any()


def _holds_numbers(cells: Cells) -> bool:
    if cells.values is None and len(cells.words.distinct) <= _FEW_LABELS:
        filled = [word for word in cells.words.distinct if word not in MARKERS]
        if _given_as_text(cells) and all(word.lstrip("-").isdecimal() for word in cells.words.distinct):
            return False  # the caller made these labels strings
        if any(word[-1].isalpha() or not is_number(word) for word in filled):
            return False  # among so few values, "None" and "36 months" are labels
    return holds_numbers(cells)


def _matched(cells: Cells, classes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    distinct, codes = cells.words
    found = match_levels(distinct, [spell(label) for label in classes.tolist()])
    own: list[Any] = list(distinct)
    if classes.dtype.kind in "iuf":
        numbers = cells.as_numbers.values(".").tolist()
        own = [
            word if np.isnan(x) else int(x) if x.is_integer() else x
            for word, x in zip(own, numbers, strict=True)
        ]
        place = {label: i for i, label in enumerate(classes.tolist())}
        found = np.where(found < 0, [place.get(value, -1) for value in own], found).astype(int)
    blank = markers_among(distinct) & (found < 0)
    labels = classes[np.maximum(found, 0)]
    unknown = np.flatnonzero((found < 0) & ~blank)
    if len(unknown):
        labels = labels.astype(object)
        labels[unknown] = [own[i] for i in unknown]
    return labels[codes], blank[codes]


def read_costs(source: Any) -> "CostTable":
    """A cost table: the true class in the first column, then a column for each action.

    A cell is a number, or the name of an input column that holds each row's cost.
    """
    from likely.distributions import CostTable

    table = read_table(source)
    where = table.source or "The cost table"
    first, *actions = table.names
    if not actions or table.repeats:
        raise InputError(
            f"{where} needs the true class in its first column, then one column for each action."
        )
    classes, blank = read_labels(table, first)
    if blank.any() or len(set(classes.tolist())) < len(classes):
        raise InputError(f"{where} must name each true class once in its first column.")
    columns = [_cost_cells(table, action, where) for action in actions]
    return CostTable(classes.tolist(), actions, [list(row) for row in zip(*columns, strict=True)])


def _cost_cells(table: Table, action: str, where: str) -> list[float | str]:
    cells = table.columns[action]
    parsed = table.conventions.numbers(action, cells)
    missing = np.isnan(parsed.values) & ~parsed.unreadable
    if missing.any():
        raise InputError(
            f"{where} has no cost for {quoted(action)} in row {missing.argmax() + 1}. Write 0 if it is free."
        )
    return [
        cells.word(row) if parsed.unreadable[row] else float(parsed.values[row]) for row in range(len(table))
    ]
