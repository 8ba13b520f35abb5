"""`read_table`: any source to a `Table`."""

from typing import Any

from likely.tables._open import Settings
from likely.tables._reader import Reader
from likely.tables._stream import TableStream
from likely.tables._table import Table


def read_table(
    source: Any,
    *,
    sheet: str | int | None = None,
    encoding: str | None = None,
    sep: str | None = None,
    decimal: str | None = None,
    dates: str | None = None,
) -> Table:
    """Read a table as people save it, or say what is in doubt and which setting settles it.

    Parameters
    ----------
    source : path, data frame, dict of columns or 2-D array
        A file may be CSV with any separator, JSON Lines (both also gzipped), Parquet or a workbook; its
        content decides which. "-" is standard input. A folder of tables, or a pattern such as
        "sales/*.csv", is read as the parts of one table. Any other folder is read as documents or
        pictures, with one subfolder for each class.
    sheet : str or int, optional
        A sheet's name, or its number counting from 1. Needed where several sheets hold data.
    encoding : str, optional
        Needed for any but UTF-8, UTF-16 and Windows-1252.
    sep : str, optional
        Needed for any but a comma, semicolon, tab or pipe.
    decimal : {".", ","}, optional
        Settles numbers such as 1,234 where nothing else in the table does.
    dates : {"day-first", "month-first", "year-first"}, optional
        Settles dates such as 01/02/2024 where nothing else in the table does.

    Examples
    --------
    >>> table = read_table({"Price": ["$1,200.50", "NA", "$80"]})
    >>> table.numbers("price").tolist()
    [1200.5, nan, 80.0]
    """
    if isinstance(source, Table):
        return source
    if isinstance(source, TableStream):
        return source.read()
    return Reader(source, Settings(sheet, encoding, sep, decimal, dates), keep=True).whole()


def summary_of(source: Any) -> Table:
    """A table that shows what each column is: the digests of a stream, and all the rows of anything else."""
    return source.summary if isinstance(source, TableStream) else read_table(source)
