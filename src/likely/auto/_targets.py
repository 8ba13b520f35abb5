"""The columns to predict: which task they pose, and their values as the models want them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from likely.distributions import match_labels
from likely.errors import InputError
from likely.tables import Table, read_labels

TASKS = ("class", "ordinal", "multilabel", "real", "count")
NUMBER_TASKS = ("real", "count")
MAX_CLASSES = 1000

_CODE_WORDS = {
    *("category", "class", "classes", "cluster", "code", "digit", "group", "id", "kind", "label"),
    *("region", "segment", "species", "status", "topic", "type", "variety"),
}
_MOST_CODES = 100
# A wild value is this many times as far from the median as all but a few others.
_WILD_JUMP, _MOST_WILD = 10, 4


@dataclass(eq=False)
class Target:
    """One column to predict. `y` is what is fitted: numbers, or positions in `classes`."""

    name: str
    task: str  # one label of a multilabel task is a "class"
    y: np.ndarray
    values: np.ndarray  # what is scored: the target as the user wrote it
    classes: np.ndarray | None = None
    sizes: np.ndarray | None = None  # the rows of each class, in the whole table


def choose_task(columns: dict[str, np.ndarray], task: str | None, order: Sequence[Any] | None) -> str:
    """The task that was asked for, if it suits the targets, or else the one that they pose."""
    if task is not None and task not in TASKS:
        raise InputError(f"There is no task {task!r}. Use one of: {', '.join(TASKS)}.")
    if order is not None and (task not in (None, "ordinal") or len(columns) > 1):
        raise InputError(
            "An order is for one ordinal target. Leave out either --order, or --task and other targets."
        )
    if len(columns) > 1:
        if task in ("ordinal", "count"):
            raise InputError(f"The {task} task takes one target. Fit each by itself, or use --task real.")
        if task == "real" or (
            task is None and all(map(_is_number, columns.values())) and _most_values(columns) > 2
        ):
            return "real"
        return "multilabel"
    if task == "multilabel":
        raise InputError(
            "The multilabel task needs a column for each label. Repeat --target for each of them."
        )
    ((name, values),) = columns.items()
    return task or ("ordinal" if order is not None else _posed_task(name, values))


def _posed_task(name: str, values: np.ndarray) -> str:
    if not _is_number(values):
        return "class"
    distinct = np.unique(values)
    is_whole = bool(np.all(distinct == np.floor(distinct)))
    if len(distinct) == 2 or (is_whole and _is_code(name, distinct, len(values))):
        return "class"
    # Where 0 and 1 are rare, a real number describes whole ones as well, and its intervals are sharper.
    return (
        "count"
        if is_whole and len(distinct) > 1 and distinct[0] >= 0 and np.mean(values <= 1) > 0.005
        else "real"
    )


def _is_code(name: str, distinct: np.ndarray, n_rows: int) -> bool:
    """Whether whole numbers are names: by the column's own name, or as a few values with unrelated gaps."""
    if not 1 < len(distinct) <= min(_MOST_CODES, n_rows / 3):
        return False
    words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+", name)
    if words and words[-1].lower() in _CODE_WORDS:
        return True
    gaps = np.diff(distinct).astype(np.int64)
    is_round = np.all(distinct % 5 == 0)
    return len(distinct) <= min(8, n_rows / 10) and not is_round and np.median(gaps) > 2 * np.gcd.reduce(gaps)


def _is_number(values: np.ndarray) -> bool:
    return values.dtype.kind in "iuf"


def _most_values(columns: dict[str, np.ndarray]) -> int:
    return max(len(np.unique(values)) for values in columns.values())


def make_target(
    name: str, values: np.ndarray, task: str, order: Sequence[Any] | None, rows: np.ndarray, whole: Any = None
) -> Target:
    """`rows` are the values' positions in the user's table, for messages.

    Where they are a sample, `whole` is the result of `count_labels`, which has the classes that they lack.
    """
    if task in NUMBER_TASKS:
        y = _numbers(name, values, task, rows)
        return Target(name, task, _tamed(y), y)
    classes = np.unique(values) if whole is None else whole.values
    codes = np.searchsorted(classes, values if whole is None else np.concatenate([values, classes]))
    if task == "multilabel" and len(classes) > 2:
        raise InputError(
            f"Several targets must be all numbers or all yes/no, but {name!r} has {len(classes)} classes. "
            "Fit it by itself."
        )
    if len(classes) > MAX_CLASSES or (len(classes) > 50 and len(classes) > 0.7 * len(values)):
        raise InputError(
            f"The target {name!r} has {len(classes):,} different values in {len(values):,} rows, too many to be "
            f"classes (the limit is {MAX_CLASSES:,}). If it holds numbers, use --task real; else merge rare values."
        )
    if task == "ordinal":
        codes, classes = _ordered(name, classes, codes, order)
    codes, listed = codes[: len(values)], codes[len(values) :]
    sizes = np.bincount(codes if whole is None else listed, whole and whole.counts, len(classes))
    return Target(
        name, task if task == "ordinal" else "class", codes, classes[codes], classes, sizes.astype(int)
    )


def fitted_values(chunk: Table, like: Target) -> tuple[np.ndarray, np.ndarray]:
    """A chunk's target as `like.y` has it, and the mask of blank rows. Numbers stay near the range of `like`."""
    if like.classes is not None:
        labels, blank = read_labels(chunk, like.name, like.classes.tolist())
        order = np.argsort(like.classes)
        return order[np.searchsorted(like.classes, labels, sorter=order)], blank
    y = chunk.numbers(like.name)
    blank, low, high = np.isnan(y), like.y.min(), like.y.max()
    _numbers(like.name, y[~blank], like.task, chunk.positions[~blank])
    return np.clip(y, low - _WILD_JUMP * (high - low) * (low < 0), high + _WILD_JUMP * (high - low)), blank


def _tamed(y: np.ndarray) -> np.ndarray:
    """With any few wild values, such as a typing error, moved to the nearest end of the others.

    They are too few to learn from, yet one would drag every row's prediction towards itself.
    """
    distance = np.abs(y - np.median(y))
    ranked = np.sort(distance[distance > 0])[::-1]
    farthest = ranked[: 1 + min(_MOST_WILD, len(ranked) // 20)]
    jumps = np.flatnonzero(farthest[:-1] > _WILD_JUMP * farthest[1:])
    if not len(jumps):
        return y
    others = y[distance < farthest[jumps[-1]]]
    return np.clip(y, others.min(), others.max())


def _numbers(name: str, values: np.ndarray, task: str, rows: np.ndarray) -> np.ndarray:
    y = values.astype(float)
    bad = ~np.isfinite(y) if task == "real" else (y < 0) | (y != np.floor(y)) | ~np.isfinite(y)
    if bad.any():
        what, remedy = (
            ("finite numbers", "Correct it")
            if task == "real"
            else ("counts", "For any number use --task real")
        )
        first = bad.argmax()
        raise InputError(
            f"The target {name!r} must hold {what}, but row {rows[first] + 1} is {y[first]:g}. {remedy}."
        )
    return y


def _ordered(
    name: str, classes: np.ndarray, codes: np.ndarray, order: Sequence[Any] | None
) -> tuple[np.ndarray, np.ndarray]:
    """Codes and classes in the declared order. A declared level that never occurs keeps its place."""
    listed = ", ".join(map(str, classes[:12]))
    if order is None:
        if not _is_number(classes):
            raise InputError(
                f"The levels of {name!r} need an order. They are {listed}: list them with --order, lowest first, "
                'as in --order "too few,enough,too many".'
            )
        return codes, classes
    order = list(order)
    if match_labels(order, order) != list(range(len(order))):
        raise InputError("The order names a level twice. List each level once, lowest first.")
    places = np.array(match_labels(classes.tolist(), order))
    if places.min() < 0:
        missing = classes.tolist()[places.argmin()]
        raise InputError(f"The order leaves out the level {missing!r} of {name!r}. List all of: {listed}")
    levels = np.array(order, object)
    levels[places] = classes.tolist()
    try:
        return places[codes], levels.astype(classes.dtype if _is_number(classes) else object)
    except ValueError:
        raise InputError(
            f"The order has a level that is no number, but {name!r} holds only {listed}."
        ) from None
