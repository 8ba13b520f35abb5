"""The files of a command: loading its model, and naming, checking and writing its outputs."""

import glob
import io
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, redirect_stdout
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

import likely
from likely.cli._terminal import say
from likely.errors import InputError

_OWN_SUFFIXES = (".likely", ".html")  # never taken for parts of a table
_WILDCARD = re.compile(r"[*?[]")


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
    """The default name of an output, in the working directory: data/houses.csv.gz gives houses + `suffix`.

    A pattern gives its folder and the fixed start of its names: sales/2024-*.csv gives sales-2024.
    """
    if table.is_dir():
        stem = table.resolve().name
    elif table.is_file():
        stem = (Path(table.stem) if table.suffix.lower() == ".gz" else table).stem
    elif _is_pattern(table):
        root, pattern = _split_pattern(table)
        stem = f"{root.resolve().name}-{_WILDCARD.split(pattern.parts[0])[0]}".strip("-_. ")
    else:  # a pipe
        stem = ""
    return Path((stem or "table") + suffix)


def _is_pattern(source: Path) -> bool:
    return bool(_WILDCARD.search(str(source))) and not source.exists()


def _split_pattern(source: Path) -> tuple[Path, Path]:
    """The deepest folder that exists as it is named, and the pattern below it."""
    root = next(folder for folder in source.parents if folder.is_dir())
    return root, source.relative_to(root)


def check_outputs(*outputs: Path | None, inputs: Iterable[Path | None]) -> None:
    """Refuse, before any work, outputs that cannot be written, or would replace or join an input or each other."""
    from likely.storage import check_writable
    from likely.tables import output_format, table_files

    sources = [source for source in inputs if source is not None and source != Path("-")]
    folders, patterns = list(filter(Path.is_dir, sources)), list(filter(_is_pattern, sources))
    sources += [part for pattern in patterns for part in table_files(pattern)]
    wanted = [output for output in outputs if output is not None]
    for position, output in enumerate(wanted):
        if output == Path("-"):
            raise InputError("This output cannot go to stdout. Give the name of a file.")
        output_format(output)
        check_writable(output, inputs=sources)
        if any(_is_document_in(output, folder) for folder in folders):
            raise InputError(
                f"Writing {output} would overwrite the input. Choose another name for the output."
            )
        for source in [*folders, *patterns]:
            if output.suffix not in _OWN_SUFFIXES and _would_join(output, source):
                raise InputError(
                    f"Next time, {output} would be read as a part of '{source}'. Name a file elsewhere, as with -o."
                )
        if any(_collide(output, earlier) for earlier in wanted[:position]):
            raise InputError(f"Two outputs would both be written to {output}. Give them different names.")


def _is_document_in(output: Path, folder: Path) -> bool:
    output, folder = output.resolve(), folder.resolve()
    from_earlier_run = output.parent == folder and output.suffix in _OWN_SUFFIXES
    return output.is_file() and output.is_relative_to(folder) and not from_earlier_run


def _would_join(output: Path, source: Path) -> bool:
    """Whether `output`, once written, would lie in the folder `source` or match it as a pattern."""
    folder = output.parent.resolve()
    if source.is_dir():
        return folder.is_relative_to(source.resolve())
    root, pattern = _split_pattern(source)
    above = pattern if pattern.name == "**" else pattern.parent
    searched = glob.iglob(f"./{above}/", root_dir=root, recursive=True)  # noqa: PTH207  as `table_files` does
    return fnmatch(output.name, pattern.name) and any((root / each).resolve() == folder for each in searched)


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
    else:
        write_table(columns, path)


@contextmanager
def writing_page(path: Path, html: str) -> Iterator[None]:
    """Write a page, which takes its place only if the block, writing the command's other output, succeeds."""
    from likely.storage import atomic_output

    with atomic_output(path) as scratch:
        scratch.write_text(html, encoding="utf-8")
        yield
