"""DuckDB, shut off from everything but one scratch file."""

import glob
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any


@contextmanager
def sandbox(content: bytes | memoryview = b"") -> Iterator[tuple[Any, Path]]:
    """A connection that can load no extension and reach no file but the one it comes with.

    The user's file name never gets to DuckDB, which would take it for a pattern or an address.
    """
    import duckdb

    config: dict[str, Any] = {
        "autoinstall_known_extensions": False,
        "autoload_known_extensions": False,
        "python_enable_replacements": False,
        "temp_directory": "",
        "threads": 1,
    }
    with tempfile.TemporaryDirectory(prefix="likely-") as folder, duckdb.connect(config=config) as connection:
        path = Path(folder) / "table"
        path.write_bytes(content)
        connection.execute(
            f"SET allowed_directories = [{literal(folder)}]; SET enable_external_access = false"
        )
        yield connection, path


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def pattern_for(path: Path) -> str:
    """SQL for a file pattern that matches only `path`."""
    return literal(glob.escape(str(path)))
