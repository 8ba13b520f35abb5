"""Reads one sheet of a workbook."""

import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import Any

from likely.errors import InputError
from likely.tables._bytes import File
from likely.tables._cells import spell
from likely.tables._header import Grid, read_head
from likely.tables._limits import check_grid, max_cells, max_unpacked
from likely.tables._sources import Piece, Source
from likely.tables._typed import from_objects
from likely.tables._words import fold, quoted

_FILLED_CELL = re.compile(rb""" r=["']([A-Z]+)([0-9]+)["'][^>/]{0,200}>""")
_FAR_CELL = re.compile(rb""" r=["'](?:[A-Z]{2}|[A-Z][0-9]{6})""")
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError)


class Workbook(Source):
    is_untidy, is_seekable = True, False

    def __init__(self, file: File, sheet: str | int | None) -> None:
        if file.is_packed:
            file.make_plain_copy()
        self.file, self.name, self.n_bytes, self.sheet = file, file.name, file.size, sheet

    def pieces(self) -> Iterator[Piece]:
        yield Piece(self._read, (0, self.file.size), 1.0)

    def _read(self) -> Grid:
        return _read_workbook(self.file.read(0, self.file.size), self.file.name, self.sheet)


def _read_workbook(data: bytes, name: str, sheet: str | int | None) -> Grid:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        if data.startswith(b"PK"):
            _check_archive(data, name)
        rows = _chosen_sheet(CalamineWorkbook.from_filelike(io.BytesIO(data)), name, sheet)
    except InputError:
        raise
    except BaseException as error:
        # Some malformed xls files make Calamine's Rust code panic, with a class that cannot be imported.
        if not isinstance(error, (CalamineError, *_DAMAGE)) and type(error).__name__ != "PanicException":
            raise
        raise InputError(
            f"{name} is damaged, has a password or is no workbook. Save the table again as xlsx or CSV."
        ) from error
    rows = [row for row in rows if any(cell != "" and not str(cell).isspace() for cell in row)]
    if not rows:
        return Grid([], [])
    head = read_head([[spell(cell) for cell in row] for row in rows[:200]])
    body = rows[head.n_rows :]
    columns = [from_objects([row[j] for row in body]) for j in range(len(head.header))]
    return Grid(head.header, columns, None, head.notices)


def _check_archive(data: bytes, name: str) -> None:
    """Calamine fills the whole rectangle between a sheet's cells, and aborts if it cannot."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if sum(member.file_size for member in archive.infolist()) > max_unpacked(len(data)):
            raise InputError(
                f"{name} unpacks to more than {max_unpacked(len(data)):,} bytes. Save it as CSV."
            )
        for member in archive.infolist():
            if "sheet" in member.filename.lower() and _FAR_CELL.search(xml := archive.read(member)):
                letters, n_rows = b"", 0
                for cell in _FILLED_CELL.finditer(xml):
                    letters = max(letters, cell[1].rjust(8))
                    n_rows = max(n_rows, int(cell[2][:12]))
                n_columns = sum((c - 64) * 26**power for power, c in enumerate(letters.strip()[::-1]))
                check_grid(n_rows, n_columns, max_cells(len(xml)), name)


def _chosen_sheet(workbook: Any, name: str, sheet: str | int | None) -> list[list[Any]]:
    from python_calamine import SheetTypeEnum, SheetVisibleEnum

    sheets = [meta for meta in workbook.sheets_metadata if meta.typ == SheetTypeEnum.WorkSheet]
    names = [meta.name for meta in sheets]
    load = partial(workbook.get_sheet_by_name, load_merged_cells=True)
    if sheet is None:
        visible = [meta.name for meta in sheets if meta.visible == SheetVisibleEnum.Visible]
        filled = [found for found in map(load, visible) if found.height]
        # A few lines in one column are notes.
        tables = [found for found in filled if found.width > 1 or found.height > 20] or filled
        if len(tables) > 1:
            listed = ", ".join(quoted(found.name) for found in tables)
            raise InputError(f"{name} has several sheets: {listed}. Choose one with --sheet.")
        return _rows(tables[0]) if tables else []
    by_number = {str(number): title for number, title in enumerate(names, 1)}
    chosen = (by_number | {fold(title): title for title in names}).get(fold(str(sheet)))
    if chosen is None:
        listed = ", ".join(map(quoted, names))
        raise InputError(f"{name} has no sheet {quoted(sheet)}. Give --sheet one of {listed}.")
    return _rows(load(chosen))


def _rows(sheet: Any) -> list[list[Any]]:
    """A cell merged over several rows is the value of each."""
    from python_calamine import MergedCellsNotSupported

    rows = sheet.to_python()
    with suppress(MergedCellsNotSupported):
        for (top, left), (bottom, right) in sheet.merged_cell_ranges if rows else []:
            first, column = top - sheet.start[0], left - sheet.start[1]
            if left == right and first >= 0 and 0 <= column < sheet.width:
                for row in rows[first + 1 : first + 1 + bottom - top]:
                    row[column] = rows[first][column]
    return rows
