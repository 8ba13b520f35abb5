"""Finding the users, items and ratings in a table: what `likely recommend` reads."""

import re
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from likely.completion.recommender._identifiers import Mentions, Pairs
from likely.compute import progress, require_memory
from likely.errors import InputError, counted, listed
from likely.tables import MARKERS, Table, TableStream, in_chunks, quoted, scan_table

_NAMED_LIKE = {
    role: re.compile(rf"(?i)({words})s?[\W_]*(id|no|key|name|code)?")
    for role, words in {
        "user": "user|customer|client|member|visitor|shopper|reviewer|account",
        "item": "item|product|movie|film|book|song|track|artist|article|sku|isbn|stock|game|video",
        "rating": "rating|star|score",
    }.items()
}
_MOST_UNNAMED_LEVELS = 21
_BYTES_PER_ROW = 40  # at the peak, while the rows are sorted for a fit


class Log(NamedTuple):
    pairs: Pairs
    ratings: np.ndarray | None
    rating_name: str | None
    notices: list[str]


def read_log(
    table: Any,
    *,
    user: str | None = None,
    item: str | None = None,
    rating: str | None = None,
    clicks: bool = False,
    trained: Sequence[str] = (),
) -> Log:
    """The named columns, and for those not named, the ones whose names or places leave no doubt.

    Rows that lack a user, an item or a rating are counted and left out. A large table is read in chunks,
    and takes 12 bytes a row. `trained` is what a saved model calls the columns of users and items.

    Examples
    --------
    >>> log = read_log({"Stars": [5, 3], "film": ["Up", "Big"], "customer_id": [1, 2]})
    >>> log.pairs.names, log.rating_name
    (['customer_id', 'film'], 'Stars')
    """
    if clicks and rating is not None:
        raise InputError("--clicks takes no ratings. Give only one of --clicks and --rating.")
    sample, chunks = in_chunks(scan_table(table))
    given = {"user": user, "item": item} | ({} if clicks else {"rating": rating})
    given |= {
        role: name
        for role, name in zip(given, trained, strict=False)
        if not given[role] and sample.matches(name)
    }
    found, n_rows = _columns(sample, given), chunks.n_rows if isinstance(chunks, TableStream) else len(sample)
    require_memory(
        _BYTES_PER_ROW * n_rows, f"Learning from {n_rows:,} rows", "Give more --memory, or fewer rows."
    )
    users, items, ratings = _gathered(chunks, found, n_rows)
    notices = list(sample.notices)
    if n_lacking := n_rows - len(users.codes):
        what = "a user or an item" if ratings is None else "a user, an item or a rating"
        if n_lacking == n_rows:
            raise InputError(
                f"Every row lacks {what}. Check the columns, or give --clicks if there are no ratings."
            )
        notices.append(f"Left out {counted(n_lacking, 'row')} without {what}.")
    pairs = Pairs(users, items, [found["user"], found["item"]], sample.source)
    return Log(pairs, ratings, found.get("rating"), notices)


def _columns(table: Table, given: dict[str, str | None]) -> dict[str, str]:
    """The table's name for the column of each role."""
    found = {role: table.find(name, f"{role} column") for role, name in given.items() if name is not None}
    if len(set(found.values())) < len(found):
        raise InputError("--user, --item and --rating must name different columns.")
    for role in [role for role in given if role not in found]:
        alike = [
            name for name in table.names if _NAMED_LIKE[role].fullmatch(name) and name not in found.values()
        ]
        found |= {role: alike[0]} if len(alike) == 1 else {}
    if not found:
        _require_header(table)
    _place_the_rest(table, found, "rating" not in given)
    return found


def _gathered(
    chunks: Iterable[Table], found: dict[str, str], n_rows: int
) -> tuple[Mentions, Mentions, np.ndarray | None]:
    """The users, items and ratings of the complete rows."""
    names, n = [found["user"], found["item"]], 0
    code_of: list[dict[str, int]] = [{}, {}]
    codes, ratings = np.empty((2, n_rows), np.int32), np.empty(n_rows * ("rating" in found), np.float32)
    for chunk in chunks:
        words = [chunk.columns[name].words for name in names]
        complete = np.all([_is_identifier(column.distinct)[column.codes] for column in words], axis=0)
        if "rating" in found:
            values = chunk.numbers(found["rating"])
            complete &= ~np.isnan(values)
            values = values[complete]
            if (values.astype(ratings.dtype) != values).any():  # single precision holds stars, but not 3.7
                ratings = ratings.astype(float)
            ratings[n : n + len(values)] = values
        for column, known, row in zip(words, code_of, codes, strict=True):
            distinct, own = column.take(complete)
            renumbered = np.array([known.setdefault(word, len(known)) for word in distinct], np.int32)
            row[n : n + len(own)] = renumbered[own]
        n += int(complete.sum())
        progress("Reading the pairs", chunk.positions.max(initial=0) / max(n_rows, 1))
    users, items = (
        Mentions(_labels(known, chunk, name), row[:n])
        for known, name, row in zip(code_of, names, codes, strict=True)
    )
    return users, items, ratings[:n] if "rating" in found else None


def _labels(words: Iterable[str], table: Table, name: str) -> list[Any]:
    """Whole numbers stay numbers where the source has types, as Parquet does."""
    cells = table.columns[name]
    if cells.given is None or not (cells.is_number or cells.given.dtype.kind in "iu"):
        return list(words)
    return [int(word) if word.removeprefix("-").isdecimal() else word for word in words]


def _is_identifier(words: list[str]) -> np.ndarray:
    return np.array([word not in MARKERS for word in words], bool)


def _require_header(table: Table) -> None:
    """A first row of words passes for a header, and its pair would be lost."""
    if any(name in table.columns[name].words.distinct for name in table.names[:2]):
        raise InputError(
            f"The first row of {table.source or 'the table'} seems to be a pair, not a header. "
            "Put a line such as user,item or user,item,rating above it."
        )


def _place_the_rest(table: Table, found: dict[str, str], clicks: bool) -> None:
    """By place where there is no other column to take, or no header: user, item, rating."""
    rest = [name for name in table.names if name not in found.values()]
    roles = [role for role in ("user", "item") if role not in found]
    is_unnamed = table.names[:2] == ["column_1", "column_2"]
    if len(rest) < len(roles):
        raise InputError("The table needs a column of users and a column of items, and has too few columns.")
    if roles and len(rest) > len(roles) and not is_unnamed:
        flags = " and ".join(f"--{role}" for role in roles)
        raise InputError(
            f"It is unclear which of {listed(map(quoted, rest), separator=' or ')} holds the {roles[0]}s. "
            f"Name it with {flags}."
        )
    found |= dict(zip(roles, rest, strict=False))
    rest = rest[len(roles) :]
    if clicks or "rating" in found or not rest:
        return
    if not (
        is_unnamed
        and table.columns[rest[0]].is_number
        and 1 <= table.codes(rest[0]).max() < _MOST_UNNAMED_LEVELS
    ):
        raise InputError(
            f"It is unclear whether {listed(map(quoted, rest), separator=' or ')} holds ratings. "
            "Name that column with --rating, or give --clicks."
        )
    found["rating"] = rest[0]
