"""JSON Lines, or one list of objects. Nested objects become columns such as `address.city`."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, repeat
from typing import Any

from likely.errors import InputError
from likely.tables._bytes import File
from likely.tables._header import Grid
from likely.tables._limits import MAX_JSON_DEPTH, check_grid, max_cells
from likely.tables._sources import Text
from likely.tables._typed import from_objects
from likely.tables._words import quoted

_NEXT = re.compile(r"[^\s,\]]")
_STRING = rb'"(?:[^"\\]++|\\.)*+"'
_TO_BRACE = re.compile(rb'(?:[^"{}]++|%b)*+([{}])' % _STRING, re.DOTALL)
_FIRST_LINE = re.compile(rb"\s*+\{[^\n]*\}[ \r]*\n\{")


class Json(Text):
    def __init__(self, file: File, head: bytes, start: int) -> None:
        super().__init__(file, start, len(head) / max(1, head.count(b"}")))
        self._is_list = head.lstrip().startswith(b"[")
        self._is_lines = bool(_FIRST_LINE.match(head))

    def last_row_end(self, block: bytes) -> int:
        if self._is_lines:
            return block.rfind(b"\n{") + 1
        end = position = depth = 0
        while brace := _TO_BRACE.match(block, position):
            position, depth = brace.end(), depth + (1 if brace[1] == b"{" else -1)
            end = end if depth > 0 else position
        return end

    def blocks(self) -> Iterator[tuple[bytes, int, float]]:
        last = b""
        for block, offset, done in super().blocks():
            last = block.rstrip()[-1:] or last
            yield block, offset, done
        if self._is_list and last != b"]":
            raise InputError(f"{self.name} ends before its JSON list does. Copy or export it again.")

    def parse(self, block: bytes, offset: int) -> Grid:
        text = block.decode()
        try:
            records = self._flat_lines(text) or list(self._records(text, offset == self.start))
        except _Invalid as error:
            position, problem = error.args
            line = self.line_at(offset) + text.count("\n", 0, position)
            raise InputError(f"Line {line} of {self.name} {problem}") from None
        if (
            len(records) == 1
            and offset == self.start
            and not self._is_lines
            and not self._is_list
            and _holds_table(records[0])
        ):
            raise InputError(
                f"{self.name} is one JSON object that holds a whole table. Write an object for each row, as "
                "pandas does with orient='records'."
            )
        names = dict.fromkeys(chain.from_iterable(records))
        check_grid(len(records), len(names), max_cells(len(text)), self.file.name)
        columns = [from_objects(list(map(dict.get, records, repeat(name)))) for name in names]
        return Grid(list(names), columns or [from_objects([None] * len(records))] * bool(records))

    def _flat_lines(self, text: str) -> list[dict[str, Any]] | None:
        """One call reads lines without nesting in half the time."""
        lines = text.strip().split("\n") if self._is_lines and "[" not in text else []
        with suppress(ValueError, RecursionError):
            if len(lines) == text.count("{") and all(line.rstrip().endswith("}") for line in lines):
                records = json.loads(f"[{','.join(lines)}]")
                return records if set(map(type, records)) == {dict} else None
        return None

    def _records(self, text: str, is_first: bool) -> Iterator[dict[str, Any]]:
        decode, position = json.JSONDecoder().raw_decode, 0
        if self._is_list and is_first:
            position = text.index("[") + 1
        while start := _NEXT.search(text, position):
            try:
                value, position = decode(text, start.start())
                for record in value if type(value) is list else [value]:
                    yield _flat(record)
            except json.JSONDecodeError as error:
                raise _Invalid(error.pos, f"is not valid JSON ({error.msg}). Correct that line.") from None
            except InputError as error:
                raise _Invalid(start.start(), str(error)) from None
            except (RecursionError, ValueError):
                raise _Invalid(start.start(), "is nested too deeply or holds too long a number.") from None


class _Invalid(Exception):
    """Holds a position in a block, and the rest of a sentence about it."""


def _holds_table(flat: dict[str, Any]) -> bool:
    """Whether this is columns as lists or by row number, or rows under one key, and so no row itself."""
    lists = [value for value in flat.values() if isinstance(value, str) and value.startswith("[")]
    numbered = [key for key in flat if "." in key and key.rpartition(".")[2].isdecimal()]
    has_rows = any(value.startswith(("[{", "[[")) for value in lists)
    return bool(flat) and (len(flat) in (len(lists), len(numbered)) or (has_rows and len(flat) <= 3))


def _flat(record: Any) -> dict[str, Any]:
    if type(record) is not dict:
        raise InputError('is not a JSON object. Write each row as {"column": value}.')
    if {dict, list}.isdisjoint(map(type, record.values())):
        return record
    flat: dict[str, Any] = {}
    for key, value in _flattened(record, "", 1):
        if key in flat:
            raise InputError(f"has two values for {quoted(key)}. Rename one.")
        flat[key] = value
    return flat


def _flattened(record: dict[str, Any], prefix: str, depth: int) -> Iterator[tuple[str, Any]]:
    if depth > MAX_JSON_DEPTH:
        raise InputError(f"is nested more than {MAX_JSON_DEPTH} deep, which is the limit.")
    for key, value in record.items():
        if type(value) is dict:
            yield from _flattened(value, f"{prefix}{key}.", depth + 1)
        else:
            yield prefix + key, json.dumps(value, ensure_ascii=False) if type(value) is list else value
