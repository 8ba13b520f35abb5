"""A folder of documents or of pictures as a table."""

from pathlib import Path

from likely.errors import InputError, counted
from likely.tables._bytes import File
from likely.tables._cells import Cells
from likely.tables._header import Grid
from likely.tables._limits import MAX_CELL_LENGTH
from likely.tables._typed import from_objects

_CLUTTER = {"Thumbs.db", "desktop.ini", "__MACOSX"}
PICTURE_SUFFIXES = {".png", ".jpg", ".jpeg", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".pgm", ".ppm"}


def read_folder(folder: Path, encoding: str | None) -> Grid:
    """Columns `file`, then `text` or `picture` and, where there are subfolders, `label`.

    Files beside subfolders have no label. Where most files are pictures, the others are left out.
    """
    files = sorted(path.relative_to(folder) for path in files_under(folder))
    if not files:
        raise InputError(
            f"The folder {folder} holds no files. Put documents or pictures in one subfolder for each class."
        )
    others = [file for file in files if file.suffix.lower() not in PICTURE_SUFFIXES]
    if 2 * len(others) >= len(files):
        return _grid(files, "text", from_objects([_text(folder / file, encoding) for file in files]))
    grid = read_pictures(folder, sorted(set(files).difference(others)))
    if not others:
        return grid
    left_out = counted(len(others), "file that is not a picture was", "files that are not pictures were")
    return grid._replace(notices=[f"{left_out} left out, such as {others[0].as_posix()}."])


def read_pictures(folder: Path, files: list[Path]) -> Grid:
    """The cells of `picture` are paths, which a schema opens."""
    cells = from_objects([str(folder / file) for file in files])
    cells.is_picture = True
    return _grid(files, "picture", cells)


def _grid(files: list[Path], name: str, contents: Cells) -> Grid:
    columns = {"file": from_objects([file.as_posix() for file in files]), name: contents}
    if any(len(file.parts) > 1 for file in files):
        columns["label"] = from_objects([file.parts[0] if len(file.parts) > 1 else "" for file in files])
    return Grid(list(columns), list(columns.values()))


def files_under(folder: Path) -> list[Path]:
    """Links to folders are followed at the top alone, so that a loop of them ends."""
    entries = [path for top in folder.iterdir() for path in (top.rglob("*") if top.is_dir() else [top])]
    return [
        path
        for path in entries
        if path.is_file()
        and not any(p.startswith(".") or p in _CLUTTER for p in path.relative_to(folder).parts)
    ]


def _text(path: Path, encoding: str | None) -> str:
    file = File(str(path), str(path), encoding)
    start, _ = next(file.pieces(MAX_CELL_LENGTH + 1), (b"", 1))
    if start.startswith((b"%PDF", b"PK\x03\x04")):
        raise InputError(
            f"{path} is not plain text. Convert it to a text file, or move it out of the folder."
        )
    if len(start) > MAX_CELL_LENGTH:
        raise InputError(
            f"{path} has more than {MAX_CELL_LENGTH:,} bytes, which is the limit for a document."
        )
    return b"".join(text for text, _ in file.text()).decode("utf-8-sig").removesuffix("\x1a")
