"""Plain numbers: those of a text file that can be read at once, without a look at each distinct word."""

import re

import numpy as np

from likely.tables._words import MARKERS

POINT_IN_DOUBT, CLEAR_POINT, COMMA_IN_DOUBT, CLEAR_COMMA = 1, 2, 4, 8  # as in 1.234, 1.23, 1,234 and 1,23
_PLAIN = r"-?+(?:0|[1-9][0-9]{0,14}+)(?:[%s][0-9]++)?+(?:[eE][-+]?+[0-9]{1,2}+)?+"
_PLAIN_CELLS = {mark: re.compile(rf"(?:(?:{_PLAIN % mark}|nan)\0)*+") for mark in ".,"}
_CLEAR_POINT = re.compile(r"\.(?![0-9]{3}\0)|[0-9]{4}\.|(?<![0-9])0\.")


def are_plain(marks: int) -> bool:
    """Whether numbers with these marks need no closer look: none is a comma, or all are and one clearly so."""
    return marks < COMMA_IN_DOUBT or marks | COMMA_IN_DOUBT == CLEAR_COMMA | COMMA_IN_DOUBT


def plain_numbers(joined: str) -> tuple[np.ndarray, int] | None:
    """The values and marks of a column of numbers such as -12.5, or such as -12,5; else None.

    007 may be a code, so a column with it is left to be read as words.
    """
    mark = "," if "," in joined else "."
    if not _PLAIN_CELLS[mark].fullmatch(joined + "\0"):
        joined = "\0".join(
            ["nan" if cell in MARKERS else cell for cell in map(str.strip, joined.split("\0"))]
        )
        if not _PLAIN_CELLS[mark].fullmatch(joined + "\0"):
            return None
    joined = joined.replace(mark, ".")
    in_doubt, clear = (POINT_IN_DOUBT, CLEAR_POINT) if mark == "." else (COMMA_IN_DOUBT, CLEAR_COMMA)
    marks = 0 if "." not in joined else clear if _CLEAR_POINT.search(joined + "\0") else in_doubt
    return (np.array(joined.split("\0"), float), marks) if are_plain(marks) else None
