"""A table as a schema reads it: the input of every encoder."""

import copy
import threading
from collections.abc import Callable, Collection, Sequence
from typing import Any, TypeVar

import numpy as np

T = TypeVar("T")
_CHEAP_ROWS = 50_000  # a small sample of a longer column is not worth a pass over all of it
_deriving = threading.Lock()


class Features:
    """Numbers, category codes and texts, with nothing yet learned from them.

    `values` is (n, d) float64, with NaN for what is missing. For each of its columns, `sources` is the
    user's name, `parts` the part of a date (else ""), `levels` a category's values and `n_levels` their
    number (0 for numbers). `texts` maps a column's name to its strings, and `notes` a row to what was odd in it.
    """

    def __init__(
        self,
        values: np.ndarray,
        sources: list[str],
        parts: list[str],
        levels: list[Sequence[str]],
        texts: dict[str, np.ndarray],
        notes: dict[int, str],
    ) -> None:
        self.values = values
        self.sources = sources
        self.parts = parts
        self.levels = levels
        self.n_levels = np.fromiter(map(len, levels), int, len(levels))
        self.texts = texts
        self.notes = notes
        self._derived: dict[tuple[Any, int], tuple[np.ndarray, Any]] = {}
        self._origins: dict[str, tuple[np.ndarray, np.ndarray, np.ndarray]] = {}

    def __len__(self) -> int:
        return len(self.values)

    @property
    def names(self) -> list[str]:
        """A readable name for each column of `values`."""
        return [
            f"{name} ({part})" if part else name for name, part in zip(self.sources, self.parts, strict=True)
        ]

    def states(self, column: int) -> np.ndarray:
        """A category's codes, with one more for missing."""
        return np.fmin(self.values[:, column], self.n_levels[column]).astype(np.intp)

    def take(self, rows: Any) -> "Features":
        """The rows picked by indices, a mask or a slice."""
        rows = np.arange(len(self))[rows]
        noted = np.flatnonzero(np.isin(rows, list(self.notes))).tolist() if self.notes else []
        notes = {place: self.notes[rows[place]] for place in noted}
        texts = {name: strings[rows] for name, strings in self.texts.items()}
        taken = Features(
            self.values.T.take(rows, axis=1).T, self.sources, self.parts, self.levels, texts, notes
        )
        taken._derived = self._derived
        for name in texts:
            whole, places = self._origin(name)
            if len(whole) <= max(_CHEAP_ROWS, 2 * len(rows)):
                taken._origins[name] = texts[name], whole, places[rows]
        return taken

    def with_values(self, values: np.ndarray, texts: dict[str, np.ndarray] | None = None) -> "Features":
        """The same rows and columns with other values, and perhaps other texts."""
        changed = copy.copy(self)
        changed.values, changed.texts = values, self.texts if texts is None else texts
        return changed

    def with_numbers(self, numbers: np.ndarray, sources: list[str], part: str) -> "Features":
        """With further columns of numbers, which were worked out from `sources`."""
        wider = self.with_values(np.concatenate([self.values.T, numbers.T]).T)
        wider.sources, wider.parts = self.sources + sources, self.parts + [part] * len(sources)
        wider.levels = self.levels + [()] * len(sources)
        wider.n_levels = np.pad(self.n_levels, (0, len(sources)))
        return wider

    def without(self, columns: Collection[str]) -> "Features":
        """Less the features that come from these columns."""
        kept = [j for j, source in enumerate(self.sources) if source not in columns]
        sources, parts = ([each[j] for j in kept] for each in (self.sources, self.parts))
        levels = [self.levels[j] for j in kept]
        texts = {name: strings for name, strings in self.texts.items() if name not in columns}
        return Features(self.values.T[kept].T, sources, parts, levels, texts, self.notes)

    def _origin(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        """The strings that a text column was taken from, and its rows among them; its own if it was replaced."""
        strings = self.texts[name]
        if name in self._origins and self._origins[name][0] is strings:
            return self._origins[name][1:]
        return strings, np.arange(len(strings))

    def derived(self, name: str, function: Callable[[np.ndarray], T]) -> tuple[T, np.ndarray]:
        """`function` of a text column, worked out once for all folds, and the places of these rows in it.

        The function must treat each row by itself, or held-out rows would leak into a fold.
        """
        whole, places = self._origin(name)
        key = function, id(whole)
        with _deriving:
            if key not in self._derived or self._derived[key][0] is not whole:
                self._derived[key] = whole, function(whole)
            return self._derived[key][1], places
