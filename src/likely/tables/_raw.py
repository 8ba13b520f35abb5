"""A table's files before they are parsed, for a reader whose lines need not have the same number of cells."""

import codecs
from collections.abc import Iterator
from pathlib import Path

from likely.tables._bytes import File
from likely.tables._delimited import Delimited
from likely.tables._open import Settings, source_of, table_files
from likely.tables._read import read_table
from likely.tables._table import Table


class RawTable:
    """A file, a pipe, or the parts that a folder or a pattern stands for. The settings are `read_table`'s."""

    def __init__(self, path: str, sheet: str | int | None, encoding: str | None, sep: str | None) -> None:
        self._path, self._settings = path, Settings(sheet, encoding, sep, None, None).checked()
        self.name = "standard input" if path == "-" else Path(path).name or path
        self.sep = self._settings.sep
        self._files = [File(str(part), self.name, encoding) for part in table_files(path) or [Path(path)]]

    @property
    def is_delimited(self) -> bool:
        """False for a workbook, Parquet and JSON."""
        return isinstance(source_of(self._files[0], self._settings, 0), Delimited)

    def texts(self) -> list[Iterator[str]]:
        """For each part, its text in pieces, which are read as they are asked for."""
        return [codecs.iterdecode((piece for piece, _ in file.text()), "utf-8-sig") for file in self._files]

    def read(self) -> Table:
        # The file has a copy of a pipe, which cannot be read again.
        source = self._files[0].path if len(self._files) == 1 else self._path
        table = read_table(source, **self._settings._asdict())
        table.source = self.name
        return table
