"""DuckDB, shut off from everything but the files that it is given."""

import glob
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

_CONFIG: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
    "memory_limit": "2GB",  # far above what a piece needs; by default it would take most of the machine's
    "temp_directory": "",
    "threads": 1,
}


@contextmanager
def connection_to(*paths: Path) -> Iterator[Any]:
    """A connection that can load no extension and reach no file but these, whose paths must be absolute."""
    import duckdb

    allowed = ", ".join(f"{literal(str(path))}, {pattern_for(path)}" for path in paths)
    with duckdb.connect(config=_CONFIG) as connection:
        connection.execute(f"SET allowed_paths = [{allowed}]; SET enable_external_access = false")
        try:
            yield connection
        except RuntimeError as error:
            if "interrupted" in str(error):  # DuckDB's report of Ctrl-C
                raise KeyboardInterrupt from None
            raise


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def pattern_for(path: Path) -> str:
    """SQL for a file pattern that matches only `path`."""
    return literal(glob.escape(str(path)))
