"""A folder of documents as a table."""

from pathlib import Path

from likely.compute import checkpoint
from likely.errors import InputError
from likely.tables._bytes import decode, read_bytes
from likely.tables._cells import from_objects
from likely.tables._header import Grid
from likely.tables._limits import MAX_CELL_LENGTH

_CLUTTER = {"Thumbs.db", "desktop.ini", "__MACOSX"}
_TABLE_SUFFIXES = {".csv", ".tsv", ".parquet", ".jsonl", ".xlsx"}


def read_documents(folder: Path, encoding: str | None) -> Grid:
    """Columns `file`, `text` and, where there are subfolders, `label`. Files beside subfolders have no label."""
    files = sorted(path.relative_to(folder) for path in _files_under(folder))
    if not files:
        raise InputError(
            f"The folder {folder} holds no documents. Put text files in one subfolder for each class."
        )
    if all(_TABLE_SUFFIXES.intersection(file.suffixes) for file in files):
        raise InputError(
            f"The folder {folder} holds tables, not documents. Name one file, such as {folder / files[0]}."
        )
    columns = {
        "file": [file.as_posix() for file in files],
        "text": [_text(folder / f, encoding) for f in files],
    }
    if any(len(file.parts) > 1 for file in files):
        columns["label"] = [file.parts[0] if len(file.parts) > 1 else "" for file in files]
    return Grid(list(columns), [from_objects(column) for column in columns.values()])


def _files_under(folder: Path) -> list[Path]:
    """Links to folders are followed at the top alone, so that a loop of them ends."""
    entries = [path for top in folder.iterdir() for path in (top.rglob("*") if top.is_dir() else [top])]
    return [
        path
        for path in entries
        if path.is_file()
        and not any(p.startswith(".") or p in _CLUTTER for p in path.relative_to(folder).parts)
    ]


def _text(path: Path, encoding: str | None) -> str:
    checkpoint()
    data = read_bytes(str(path), str(path))
    if data.startswith((b"%PDF", b"PK\x03\x04")):
        raise InputError(
            f"{path} is not plain text. Convert it to a text file, or move it out of the folder."
        )
    if len(data) > MAX_CELL_LENGTH:
        raise InputError(
            f"{path} has more than {MAX_CELL_LENGTH:,} bytes, which is the limit for a document."
        )
    return decode(data, str(path), encoding)
