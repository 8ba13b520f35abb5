"""The largest input that is read. Past a limit the refusal is quick."""

from likely.errors import InputError

MAX_COLUMNS = 1_000_000
MAX_CELL_LENGTH = 10_000_000  # characters
MAX_ROW_BYTES = 100_000_000
MAX_JSON_DEPTH = 32

# A small file can stand for a vast one. Each may grow to a fixed size, or in proportion to itself.
MOST_GROWTH = 100


def max_unpacked(packed_bytes: int) -> int:
    """Bytes from gzip or a workbook, and cells from Parquet."""
    return max(256 << 20, MOST_GROWTH * packed_bytes)


def max_cells(n_bytes: int) -> int:
    """Of a sheet or a JSON file, whose blank cells take no room."""
    return max(20_000_000, n_bytes)


def check_grid(n_rows: int, n_columns: int, most_cells: int, name: str) -> None:
    if n_columns > MAX_COLUMNS or n_rows * n_columns > most_cells:
        raise InputError(
            f"{name} spans {n_rows:,} rows and {n_columns:,} columns, which is past the limit for a file of "
            "its size. Remove stray cells, or save it as CSV."
        )
