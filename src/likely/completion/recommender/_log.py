"""Finding the users, items and ratings in a table: what `likely recommend` reads."""

import re
from typing import Any, NamedTuple

import numpy as np

from likely.errors import InputError, counted
from likely.tables import Table, read_table

_NAMED_LIKE = {
    role: re.compile(rf"(?i)({words})s?[\W_]*(id|no|key|name|code)?")
    for role, words in {
        "user": "user|customer|client|member|visitor|shopper|reviewer|account",
        "item": "item|product|movie|film|book|song|track|artist|article|sku|isbn|stock|game|video",
        "rating": "rating|star|score",
    }.items()
}
_MOST_UNNAMED_LEVELS = 21


class Log(NamedTuple):
    pairs: Table  # the user's column, then the item's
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
) -> Log:
    """The named columns, and for those not named, the ones whose names or places leave no doubt.

    Rows that lack a user, an item or a rating are counted and left out.

    Examples
    --------
    >>> log = read_log({"Stars": [5, 3], "film": ["Up", "Big"], "customer_id": [1, 2]})
    >>> log.pairs.names, log.rating_name
    (['customer_id', 'film'], 'Stars')
    """
    table = read_table(table)
    if clicks and rating is not None:
        raise InputError("--clicks takes no ratings. Give only one of --clicks and --rating.")
    given = {"user": user, "item": item} | ({} if clicks else {"rating": rating})
    found = {role: table.find(name, f"{role} column") for role, name in given.items() if name is not None}
    if len(set(found.values())) < len(found):
        raise InputError("--user, --item and --rating must name different columns.")
    for role in [role for role in given if role not in found]:
        alike = [
            name for name in table.names if _NAMED_LIKE[role].fullmatch(name) and name not in found.values()
        ]
        found |= {role: alike[0]} if len(alike) == 1 else {}
    _place_the_rest(table, found, clicks)
    ratings = table.numbers(found["rating"]) if "rating" in found else None
    pairs = table.select([found["user"], found["item"]])
    lacking = np.any([cells.empty() for cells in pairs.columns.values()], axis=0)
    lacking |= ratings is not None and np.isnan(ratings)
    notices = list(table.notices)
    if lacking.any():
        what = "a user or an item" if ratings is None else "a user, an item or a rating"
        if lacking.all():
            raise InputError(
                f"Every row lacks {what}. Check the columns, or give --clicks if there are no ratings."
            )
        notices.append(f"Left out {counted(int(lacking.sum()), 'row')} without {what}.")
        pairs, ratings = pairs.take(~lacking), None if ratings is None else ratings[~lacking]
    return Log(pairs, ratings, found.get("rating"), notices)


def _place_the_rest(table: Table, found: dict[str, str], clicks: bool) -> None:
    """By place where there is no other column to take, or no header: user, item, rating."""
    rest, roles = [name for name in table.names if name not in found.values()], ["user", "item"]
    roles, is_unnamed = (
        [role for role in roles if role not in found],
        table.names[:2] == ["column_1", "column_2"],
    )
    if len(rest) < len(roles):
        raise InputError("The table needs a column of users and a column of items, and has too few columns.")
    if roles and len(rest) > len(roles) and not is_unnamed:
        flags = " and ".join(f"--{role}" for role in roles)
        raise InputError(
            f"It is unclear which of {_listed(rest)} holds the {roles[0]}s. Name it with {flags}."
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
            f"It is unclear whether {_listed(rest)} holds ratings. Name that column with --rating, or give --clicks."
        )
    found["rating"] = rest[0]


def _listed(names: list[str]) -> str:
    return " or ".join(repr(name[:40]) for name in names[:6]) + (" or another" if len(names) > 6 else "")
