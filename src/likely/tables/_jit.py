"""Loops over the bytes of a CSV block. `_delimited.py`, `_plain.py` and `repr` define what they must give.

Positions are cast to unsigned in the hot loops, which spares Numba's test for a negative index.
"""

import math

import numpy as np

from likely.compute import compiled

_SPACE, _TAB, _CR, _LF, _QUOTE = b' \t\r\n"'
_MINUS, _PLUS, _POINT, _COMMA, _ZERO, _NINE, _E = b"-+.,09e"
_PERCENT, _R = b"%r"


@compiled()
def last_row_end(data: np.ndarray, sep: int) -> int:
    """The position after the last line break outside quotes, or 0. A quote opens only a cell's start."""
    end, inside, may_open, closed = 0, False, True, False
    for i in range(len(data)):
        byte = data[i]
        if inside:
            inside = byte != _QUOTE
            closed, may_open = not inside, False
        elif byte == _QUOTE:
            inside, closed, may_open = may_open or closed, False, False
        else:
            breaks = (byte == _LF) | (byte == _CR)
            may_open, closed = breaks | (byte == sep) | (may_open & (byte == _SPACE)), False
            if breaks:
                end = i + 1
    return end


@compiled()
def split_rows(data: np.ndarray, sep: int, quote: int, longest: int, edges: np.ndarray) -> int:
    """The number of rows, or -1 if any is irregular. `data` ends with a line break.

    Cell j of row i lies strictly between `edges[i, j]` and `edges[i, j + 1]`.
    """
    width, flat = edges.shape[1] - 1, edges.ravel()
    flat[0], first, n_edges, i = -1, 0, 1, 0
    while i < len(data):
        # Separators are counted without a branch, which could not be predicted.
        byte = data[np.uint32(i)]
        flat[np.uint32(n_edges)] = i
        n_edges += byte == sep
        if (byte == _LF) | (byte == _CR):
            if i > flat[first] + 1:
                n_extra = n_edges - first - width
                if n_extra < 0 or i - flat[first + width] > n_extra or i - flat[first] > longest:
                    return -1
                first += width + 1
            flat[first], n_edges = i, first + 1
        elif byte == quote:
            before = i - 1
            while before >= 0 and data[before] == _SPACE:
                before -= 1
            if before == flat[n_edges - 1]:
                i = _quoted_end(data, i, sep)
                if i < 0:
                    return -1
        i += 1
    return first // (width + 1)


@compiled()
def _quoted_end(data: np.ndarray, i: int, sep: int) -> int:
    """The last byte of the cell whose quote opens at `i`, or -1 if it is not closed where the cell ends."""
    while i < len(data) and data[np.uint32(i)] == _QUOTE:
        i += 1
        while i < len(data) and data[np.uint32(i)] != _QUOTE:
            i += 1
        i += 1
    while i < len(data) and data[np.uint32(i)] == _SPACE:
        i += 1
    return i - 1 if i < len(data) and (data[i] == sep or data[i] == _LF or data[i] == _CR) else -1


@compiled()
def read_plain(
    data: np.ndarray,
    edges: np.ndarray,
    quote: int,
    markers: np.ndarray,
    powers: np.ndarray,
    values: np.ndarray,
    marks: np.ndarray,
) -> None:
    """Fill `values[j]` where column j is plain numbers, and set `marks[j]` as `Cells.marks`, or else to -1.

    A number that cannot be rounded beyond doubt is left infinite. `markers` are the bytes of each blank
    marker as one integer, and `powers[:, 200 + k]` is 10^k as the sum of two floats.
    """
    for row in range(len(edges)):
        for j in range(len(marks)):
            if marks[j] < 0:
                continue
            i, end = edges[row, j] + 1, edges[row, j + 1]
            if i < end and (data[np.uint32(i)] < _MINUS or data[np.uint32(end - 1)] < _MINUS):
                i, end = _trimmed(data, i, end, quote)
            start = i
            negative = data[np.uint32(i)] == _MINUS
            i += negative
            first, digits, exponent, mark, tail = i, 0, 0, 0, 0.0
            while i < end and _ZERO <= data[np.uint32(i)] <= _NINE:
                digits = 10 * digits + (data[np.uint32(i)] - _ZERO)
                i += 1
            n_whole = i - first
            plain = n_whole == 1 or (1 < n_whole <= 15 and data[np.uint32(first)] != _ZERO)
            if plain and i < end and (data[np.uint32(i)] == _POINT or data[np.uint32(i)] == _COMMA):
                mark = 1 if data[np.uint32(i)] == _POINT else 4
                i += 1
                after, below_one, place = i, digits == 0, 1.0
                while i < end and _ZERO <= data[np.uint32(i)] <= _NINE:
                    if digits < 10**17:
                        digits = 10 * digits + (data[np.uint32(i)] - _ZERO)
                        exponent -= 1
                    else:
                        place /= 10
                        tail += place * (data[np.uint32(i)] - _ZERO)
                    i += 1
                plain = i > after
                mark *= 1 if i - after == 3 and i == end and n_whole < 4 and not below_one else 2
            if plain and i + 1 < end and data[i] | 32 == _E:
                sign = -1 if data[i + 1] == _MINUS else 1
                i += 2 if data[i + 1] == _MINUS or data[i + 1] == _PLUS else 1
                after, power = i, 0
                while i < end and _ZERO <= data[i] <= _NINE:
                    power = 10 * power + (data[i] - _ZERO)
                    i += 1
                plain, exponent = 0 < i - after <= 2, exponent + sign * power
            if plain and i == end:
                if digits < 2**53 and -22 <= exponent <= 0:  # both are exact, so the quotient is rounded once
                    value = digits / powers[0, 200 - exponent]
                elif exponent < -200:
                    value = np.inf
                else:
                    value = _rounded(digits, tail, powers[0, 200 + exponent], powers[1, 200 + exponent])
                values[j, row] = value * (1 - 2 * negative)
                marks[j] |= mark
            else:
                values[j, row] = np.nan
                if not _is_marker(data, start, end, markers):
                    marks[j] = -1


@compiled()
def _trimmed(data: np.ndarray, start: int, end: int, quote: int) -> tuple[int, int]:
    while start < end and data[start] == _SPACE:
        start += 1
    while start < end and data[end - 1] == _SPACE:
        end -= 1
    if start < end and data[start] == quote:
        start, end = start + 1, end - 1
    while start < end and (data[start] == _SPACE or data[start] == _TAB):
        start += 1
    while start < end and (data[end - 1] == _SPACE or data[end - 1] == _TAB):
        end -= 1
    return start, end


@compiled()
def _is_marker(data: np.ndarray, start: int, end: int, markers: np.ndarray) -> bool:
    if start >= end or end - start > 7:
        return start >= end
    packed = 0
    for i in range(start, end):
        packed = 256 * packed + data[i]
    return packed in markers


@compiled()
def _product_error(x: float, y: float) -> float:
    """Exactly what rounding takes from x * y (Dekker, 1971)."""
    a, b = 134217729.0 * x, 134217729.0 * y
    a, b = a - (a - x), b - (b - y)
    return ((a * b - x * y) + a * (y - b) + (x - a) * b) + (x - a) * (y - b)


@compiled()
def _rounded(digits: int, tail: float, power: float, power_rest: float) -> float:
    """(digits + tail)(power + power_rest), from a product in twice the precision."""
    high = float(digits)
    low = float(digits - np.int64(high)) + tail
    product, rest = high * power, _product_error(high, power) + (high * power_rest + low * power)
    slack = 1e-28 * product
    return product + rest if product + (rest + slack) == product + (rest - slack) else np.inf


@compiled()
def code_cells(
    data: np.ndarray,
    starts: np.ndarray,
    ends: np.ndarray,
    slots: np.ndarray,
    codes: np.ndarray,
    firsts: np.ndarray,
) -> int:
    """Number the distinct cells, whose count is returned, and note the row in which each comes first.

    `slots` is a hash table of zeros, its length a power of two above the number of cells.
    """
    n_distinct = 0
    for row in range(len(starts)):
        start, length, mixed = starts[row], ends[row] - starts[row], 0
        for i in range(start, start + length):
            mixed = (mixed + data[np.uint32(i)]) * 0x2545F4914F6CDD1D
        slot = (mixed >> 32) & (len(slots) - 1)
        while slots[slot]:
            other = firsts[slots[slot] - 1]
            same, shift = ends[other] - starts[other] == length, starts[other] - start
            for i in range(start, start + length * same):
                same &= data[np.uint32(i)] == data[np.uint32(i + shift)]
            if same:
                break
            slot = (slot + 1) & (len(slots) - 1)
        if not slots[slot]:
            firsts[n_distinct] = row
            n_distinct += 1
            slots[slot] = n_distinct
        codes[row] = slots[slot] - 1
    return n_distinct


@compiled()
def join_cells(data: np.ndarray, starts: np.ndarray, ends: np.ndarray, quote: int, out: np.ndarray) -> int:
    """Write the cells to `out` without their quotes, each followed by NUL, and return the length."""
    n = 0
    for row in range(len(starts)):
        i, end = starts[row], ends[row]
        while i < end and data[i] == _SPACE:
            i += 1
        quoted = i < end and data[i] == quote
        i += quoted
        while i < end:
            if quoted and data[i] == quote:
                i += 1
                if data[i] != quote:
                    break
            out[n] = data[i]
            n, i = n + 1, i + 1
        out[n] = 0
        n += 1
    return n


@compiled()
def _shortest(x: float, power: float, power_rest: float) -> int:
    """x (power + power_rest) as the roundest whole number of 17 digits that reads back as x; 0 if in doubt."""
    product = x * power
    rest = _product_error(x, power) + x * power_rest
    whole, fraction = np.int64(product) + np.int64(np.floor(rest)), rest - np.floor(rest)
    mantissa = math.frexp(x)[0]
    reach = product * 2.0**-54 / mantissa  # halfway to the next float; the one below a power of two is nearer
    for unit, remainder in ((100, whole % 100), (10, whole % 10), (1, 0)):
        past = remainder + fraction
        distance = min(past, unit - past)
        if distance <= reach + 1e-6:
            digits = whole - remainder + unit * (2 * past > unit)
            is_clear = distance < min(reach / (1 + (mantissa == 0.5)), unit / 2) - 1e-6
            return digits if is_clear and whole >= 10**16 and digits < 10**17 else 0
    return 0


@compiled()
def write_floats(values: np.ndarray, sep: int, powers: np.ndarray, out: np.ndarray, hard: np.ndarray) -> int:
    """Write the rows to `out`, and return the length. A number in doubt is written as %r, and marked `hard`."""
    n, figures = 0, np.empty(17, np.uint8)
    for row in range(len(values)):
        for j in range(values.shape[1]):
            x, digits, exponent = abs(values[row, j]), 0, 0
            if 1e-80 < x < 1e16:
                exponent = int(np.floor(np.log10(x)))
                digits = _shortest(x, powers[0, 216 - exponent], powers[1, 216 - exponent])
            if digits or x == 0:
                out[n] = _MINUS
                n += np.signbit(values[row, j])
                for place in range(16, -1, -1):
                    figures[place], digits = _ZERO + np.uint64(digits) % np.uint64(10), digits // 10
                n = _write_figures(figures, exponent, out, n)
            elif x > 0:
                out[n], out[n + 1], hard[row, j] = _PERCENT, _R, True
                n += 2
            out[n] = sep
            n += 1
        out[n - 1] = _LF
    return n


@compiled(inline="always")
def _write_figures(figures: np.ndarray, exponent: int, out: np.ndarray, n: int) -> int:
    """Write d.ddd times 10^exponent at `n`, and return where it ends."""
    units = exponent if exponent >= -4 else 0  # the place of the figure before the point
    last, least = 16, units + (exponent >= -4)
    while last > max(least, 0) and figures[last] == _ZERO:
        last -= 1
    for place in range(min(units, 0), last + 1):
        out[np.uint32(n)] = figures[np.uint32(place)] if place >= 0 else _ZERO
        out[np.uint32(n + 1)] = _POINT
        n += 1 + (place == units and place < last)
    if exponent < -4:
        out[n], out[n + 1] = _E, _MINUS
        out[n + 2], out[n + 3] = _ZERO + -exponent // 10, _ZERO + -exponent % 10
        n += 4
    return n
