"""Picks the few cells that settle a question about all the others, such as their range or their decimal mark."""

from itertools import islice

import numpy as np

from likely.tables._cells import Cells
from likely.tables._conventions import bare_fractions, codes_among
from likely.tables._dates import ORDERS, from_compact
from likely.tables._numbers import unit_of


def firsts(*masks: np.ndarray) -> np.ndarray:
    return np.array([mask.argmax() for mask in masks if mask.any()], np.intp)


def value_witnesses(values: np.ndarray) -> np.ndarray:
    """The places of the extremes, and of the first infinity, fraction and number that cannot be a date."""
    known = values[finite] if not (finite := np.isfinite(values)).all() else values
    if not len(known):
        return firsts(np.isinf(values))
    low = known.min()
    masks = [values == low, values == known.max()]
    if values.dtype.kind == "f":
        masks += [np.isinf(values), values > np.floor(values)]
        if low > 19_000_000:
            masks.append(np.isnan(from_compact(values)) & finite)
    return firsts(*masks)


def number_witnesses(cells: Cells) -> tuple[np.ndarray, np.ndarray]:
    """Their places, and the words that are no number."""
    words, readings = cells.words.distinct, cells.as_numbers
    point, comma = ~np.isnan(readings.point), ~np.isnan(readings.comma)
    units: dict[str, int] = {}
    for place, word in enumerate(words if readings.units else []):
        units.setdefault(unit_of(word), place)
        if readings.units <= units.keys():
            break
    places = [
        firsts(
            point & ~comma, comma & ~point, readings.doubtful, readings.point == readings.comma, readings.gap
        ),
        firsts(bare_fractions(cells, readings.values("."))),
        *(value_witnesses(readings.values(mark)) for mark in ".,"),
        np.array([*units.values(), *map(words.index, islice(codes_among(words), 1))], np.intp),
    ]
    return np.concatenate(places), readings.unreadable


def date_witnesses(cells: Cells) -> tuple[np.ndarray, np.ndarray]:
    """Their places, and the words that are no date. Each year has its own, since its century may be open."""
    readings = cells.as_dates
    read_by = np.array([1, 2, 4]) @ (readings.fields[:, :, 1] > 0)
    pairs = [ORDERS[:2], ORDERS[1:], ORDERS[::2]]
    places = [np.unique(read_by, return_index=True)[1], firsts(readings.gap, *map(readings.doubtful, pairs))]
    for order, fields in zip(ORDERS, readings.fields, strict=True):
        by_time = np.flatnonzero(fields[:, 1])
        by_time = by_time[np.argsort(readings.values(order)[by_time])]
        places += [
            rows[np.unique(fields[rows, 0], return_index=True)[1]] for rows in (by_time, by_time[::-1])
        ]
    return np.concatenate(places), readings.unreadable
