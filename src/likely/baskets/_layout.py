"""Tells the three layouts of baskets apart by their first rows, or refuses to guess."""

import re
from collections import Counter
from collections.abc import Collection, Sequence

from likely.errors import InputError
from likely.tables import MARKERS, TRUTH, name_key

LAYOUTS = ("lines", "pairs", "table")
HEAD_ROWS = 300
MARKS = TRUTH | {"x": True, "1.0": True, "0.0": False}
_MOST_TITLE_ROWS = 6
_KEY = r"(id|no|nr|num|number|code|key|#)?\.?"
_BASKET = re.compile(
    rf"(basket|order|transaction|trans|txn|invoice|receipt|cart|session|commit|bill){_KEY}|tid"
)
_ITEM = re.compile(rf"(item|product|article|sku|stock|file)s?(name|description|{_KEY})|description")
_NUMBERED = re.compile(r"(\D*)(\d+)")
_NUMBER = re.compile(r"[-+]?[\d.,]+")

Rows = Sequence[Sequence[str]]


def basket_names(names: Sequence[str]) -> list[str]:
    return [name for name in names if _BASKET.fullmatch(name_key(name))]


def item_names(names: Sequence[str]) -> list[str]:
    return [name for name in names if _ITEM.fullmatch(name_key(name))]


def is_numbered(row: Sequence[str]) -> bool:
    """Whether a row is a header such as `Item 1, Item 2, Item 3`, perhaps after one other name."""
    for names in row, row[1:]:
        found = [match for name in names if (match := _NUMBERED.fullmatch(name.strip()))]
        if len(found) == len(names) > 1 and len({match[1] for match in found}) == 1:
            first = int(found[0][2] in ("1", "01"))
            if all(match[2].lstrip("0") == str(first + i).lstrip("0") for i, match in enumerate(found)):
                return True
    return False


def has_numbered_header(rows: Rows) -> bool:
    """Items may be numbered too, but then they occur again."""
    below = {cell.strip() for row in rows[1:HEAD_ROWS] for cell in row}
    if all(_NUMBER.fullmatch(cell) for cell in below if cell) and _NUMBER.fullmatch(rows[0][-1]):
        return False
    return is_numbered(rows[0]) and below.isdisjoint(cell.strip() for cell in rows[0])


def guess_layout(rows: Rows, name: str, known: Collection[str] = ()) -> str:
    """The layout of a file whose first rows, none of them empty, are these. `known` are a model's items."""
    rows = [[cell.strip() for cell in row] for row in rows[:HEAD_ROWS]]
    if _holds_marks(rows):
        return "table"
    if any(basket_names(row) and item_names(row) for row in rows[:_MOST_TITLE_ROWS]):
        return "pairs"
    filled = [[cell for cell in row if cell not in MARKERS] for row in rows]
    cells = [cell for row in filled for cell in row]
    if has_numbered_header(rows) or not _has_columns(rows, filled):
        return "lines"
    if not all(map(_NUMBER.fullmatch, cells)) and sum(cell in known for cell in cells) > 0.7 * len(cells):
        return "lines"
    raise ambiguous(name)


def ambiguous(name: str) -> InputError:
    return InputError(
        f"{name} can be read as baskets in more than one way. Use --layout lines if each row lists a basket's "
        "items, --layout pairs (or --basket COLUMN --item COLUMN) if each row is one item of a basket, or "
        "--layout table if each column is an item."
    )


def _holds_marks(rows: Rows) -> bool:
    """Whether cells below the header are mostly such as 0, 1 and yes. The first column may name the basket."""
    body = rows[min(len(rows) // 2, _MOST_TITLE_ROWS) :]
    cells = [cell.casefold() for row in body for cell in row[1:] if cell not in MARKERS]
    # Baskets of items called 0 and 1, or x and y, have several lengths.
    regular = sum(len(row) == len(body[-1]) for row in body) >= 0.9 * len(body)
    return regular and sum(cell in MARKS for cell in cells) > 0.6 * len(cells)


def _has_columns(rows: Rows, filled: Rows) -> bool:
    """Whether a value's place in its row seems to mean something, which in a list of items it does not."""
    width = Counter(map(len, rows)).most_common(1)[0][0]
    top = next(i for i, row in enumerate(rows) if len(row) == width)
    top += next((i for i, row in enumerate(filled[top:][:_MOST_TITLE_ROWS]) if len(row) > 1), 0)
    rows, filled = rows[top:], filled[top:]
    if width < 2 or top > _MOST_TITLE_ROWS or sum(len(row) == width for row in rows) < 0.9 * len(rows):
        return False
    below = {cell for row in filled[1:] for cell in row}
    if len(filled[0]) == width and below.isdisjoint(filled[0]):
        return True  # it may be a header
    if Counter(map(len, filled)).most_common(1)[0][1] < 0.9 * len(rows):
        return any(row[: len(cells)] != cells for row, cells in zip(rows, filled, strict=True))
    firsts = {row[0] for row in filled if row and not _NUMBER.fullmatch(row[0])}
    shared = firsts.intersection(cell for row in filled for cell in row[1:])
    return len(shared) <= len(firsts) / 10 and 2 * len(set(map(tuple, rows))) > len(rows)


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell.strip()))
