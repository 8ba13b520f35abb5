"""Reads and writes blocks of CSV rows with compiled loops, so that no number has a string of its own."""

from fractions import Fraction
from functools import cache

import numpy as np

from likely.tables._cells import Cells, from_words, from_written
from likely.tables._limits import MAX_CELL_LENGTH
from likely.tables._plain import are_plain
from likely.tables._words import MARKERS, Words

_LONGEST_FLOAT = 25  # bytes, with the separator
_MARKERS = np.array([int.from_bytes(marker.encode()) for marker in sorted(MARKERS)], np.int64)


@cache
def _powers_of_ten() -> np.ndarray:
    exact = [Fraction(10) ** k for k in range(-200, 100)]
    return np.array([[float(x) for x in exact], [float(x - Fraction(float(x))) for x in exact]])


def last_row_end(block: bytes, sep: str) -> int:
    from likely.tables import _jit

    return _jit.last_row_end(np.frombuffer(block, np.uint8), sep.encode()[-1])


def read_block(block: bytes, sep: str, width: int, quoting: bool) -> list[Cells] | None:
    """The columns, or None if the rows are not all regular. `sep` is one byte, and not a space."""
    from likely.tables import _jit

    data = np.frombuffer(block if block.endswith((b"\n", b"\r")) else block + b"\n", np.uint8)
    quote = ord('"') if quoting else -1
    # Room that is not written to costs nothing.
    edges = np.empty((len(data) // width + 3, width + 1), np.int32)
    n_rows = _jit.split_rows(data, ord(sep), quote, MAX_CELL_LENGTH, edges)
    if n_rows <= 0:
        return None
    edges.resize((n_rows, width + 1), refcheck=False)
    values, marks = np.empty((width, n_rows)), np.zeros(width, np.int64)
    _jit.read_plain(data, edges, quote, _MARKERS, _powers_of_ten(), values, marks)
    columns = []
    for j, met in enumerate(marks.tolist()):
        column = _Column(data, edges[:, j : j + 2], quote)
        if met < 0 or not are_plain(met):
            columns.append(from_words(column.words()))
            continue
        if len(hard := np.isinf(values[j]).nonzero()[0]):
            values[j, hard] = column(hard).replace(",", ".").split("\0")
        columns.append(from_written(values[j], met, column))
    return columns


def write_floats(columns: list[np.ndarray], sep: str) -> list[str]:
    """Each row of these float64 columns as `repr` would write it, with NaN blank."""
    from likely.tables import _jit

    values = np.column_stack(columns)
    out, hard = np.empty(_LONGEST_FLOAT * values.size, np.uint8), np.zeros(values.shape, bool)
    text = str(out[: _jit.write_floats(values, ord(sep), _powers_of_ten(), out, hard) - 1].data, "ascii")
    return (text % tuple(values[hard].tolist()) if hard.any() else text).split("\n")


class _Column:
    """One column's cells where they lie in a block."""

    def __init__(self, data: np.ndarray, edges: np.ndarray, quote: int) -> None:
        self.data, self.edges, self.quote = data, edges, quote

    def _bounds(self, rows: np.ndarray | slice) -> tuple[np.ndarray, np.ndarray]:
        return self.edges[rows, 0] + 1, self.edges[rows, 1].copy()

    def __call__(self, rows: np.ndarray | slice) -> str:
        """These cells, joined by NUL."""
        from likely.tables import _jit

        starts, ends = self._bounds(rows)
        out = np.empty((ends - starts).sum() + len(starts), np.uint8)
        return out[: _jit.join_cells(self.data, starts, ends, self.quote, out)][:-1].tobytes().decode()

    def words(self) -> Words:
        from likely.tables import _jit

        n_rows = len(self.edges)
        slots = np.zeros(2 << n_rows.bit_length(), np.int32)
        codes, firsts = np.empty(n_rows, np.int32), np.empty(n_rows, np.int32)
        n_distinct = _jit.code_cells(self.data, *self._bounds(slice(None)), slots, codes, firsts)
        words = Words.of(self(firsts[:n_distinct]).split("\0"))
        return Words(words.distinct, codes if len(words.distinct) == n_distinct else words.codes[codes])
