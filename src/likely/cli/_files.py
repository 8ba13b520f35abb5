"""The files of a command: reading its inputs, and naming, checking and writing its outputs."""

import io
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import Any

import likely
from likely.cli._terminal import say
from likely.errors import InputError

_OWN_SUFFIXES = (".likely", ".html")


def read(
    table: Path,
    sheet: str | None,
    encoding: str | None,
    sep: str | None,
    decimal: str | None,
    dates: str | None,
) -> Any:
    """The table, read as the options of these names say."""
    return likely.read_table(table, sheet=sheet, encoding=encoding, sep=sep, decimal=decimal, dates=dates)


def scan(
    table: Path,
    sheet: str | None,
    encoding: str | None,
    sep: str | None,
    decimal: str | None,
    dates: str | None,
) -> Any:
    """As `read`, but as a stream, for a command that need not hold all the rows."""
    return likely.scan_table(table, sheet=sheet, encoding=encoding, sep=sep, decimal=decimal, dates=dates)


def read_costs(path: Path | None, encoding: str | None, decimal: str | None) -> Any:
    """The cost table, if one was named."""
    from likely import tables

    return path and tables.read_costs(tables.read_table(path, encoding=encoding, decimal=decimal))


def load_fitted(path: Path, threads: int | None, method: str = "prediction_columns") -> Any:
    """A model that a command made, and that has `method`. Other estimators do not know their columns."""
    model = likely.load(path)
    if not hasattr(model, method):
        raise InputError(
            f"{path} holds a {type(model).__name__}, not a model made by `likely fit`. "
            "Use it from Python, with likely.load."
        )
    model.n_jobs = threads
    return model


def named_after(table: Path, suffix: str) -> Path:
    """The default name of an output, in the working directory: data/houses.csv.gz gives houses + `suffix`."""
    if table.is_dir():
        return Path(table.resolve().name + suffix)
    if not table.is_file():  # a pipe
        return Path("table" + suffix)
    return Path((Path(table.stem) if table.suffix.lower() == ".gz" else table).stem + suffix)


def check_outputs(*outputs: Path | None, inputs: Iterable[Path | None]) -> None:
    """Refuse, before any work, outputs that cannot be written or would replace an input or each other."""
    from likely.storage import check_writable
    from likely.tables import output_format, table_files

    sources = [source for source in inputs if source is not None]
    sources += [
        part
        for source in sources
        if not source.exists() and source != Path("-")
        for part in table_files(source)
    ]
    wanted = [output for output in outputs if output is not None]
    for position, output in enumerate(wanted):
        if output == Path("-"):
            raise InputError("This output cannot go to stdout. Give the name of a file.")
        output_format(output)
        check_writable(output, inputs=sources)
        if any(_is_document_in(output, source) for source in sources):
            raise InputError(
                f"Writing {output} would overwrite the input. Choose another name for the output."
            )
        if any(_collide(output, earlier) for earlier in wanted[:position]):
            raise InputError(f"Two outputs would both be written to {output}. Give them different names.")


def _is_document_in(output: Path, folder: Path) -> bool:
    output, folder = output.resolve(), folder.resolve()
    from_earlier_run = output.parent == folder and output.suffix in _OWN_SUFFIXES
    return output.is_file() and output.is_relative_to(folder) and not from_earlier_run


def _collide(first: Path, second: Path) -> bool:
    if first.exists() and second.exists():
        return first.is_file() and first.samefile(second)  # /dev/null can take both
    # Folding case errs on the safe side where the file system tells cases apart.
    return str(first.resolve()).casefold() == str(second.resolve()).casefold()


def write_result(columns: Mapping[str, Any] | Iterable[Mapping[str, Any]], path: Path | None) -> None:
    """Write a table to `path`, or else as CSV to stdout: in UTF-8 for a program, made printable for a person."""
    from likely.tables import write_table

    if path is None and sys.stdout.isatty():
        with redirect_stdout(io.StringIO()) as text:
            write_table(columns)
        say(*text.getvalue().removesuffix("\n").split("\n"))
        return
    if path is None and isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    write_table(columns, path)


@contextmanager
def writing_page(path: Path, html: str) -> Iterator[None]:
    """Write a page, which takes its place only if the block, writing the command's other output, succeeds."""
    from likely.storage import atomic_output

    with atomic_output(path) as scratch:
        scratch.write_text(html, encoding="utf-8")
        yield
