"""Output files that appear whole or not at all."""

import os
import secrets
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from likely.errors import InputError

PathLike = str | os.PathLike[str]


def check_writable(path: PathLike, *, inputs: Iterable[PathLike] = ()) -> None:
    """Refuse, before any work is done, an output that cannot be written or that is one of `inputs`."""
    target = Path(path)
    for source in inputs:
        if target.is_file() and Path(source).exists() and target.samefile(source):
            raise InputError(f"Writing {path} would overwrite the input. Choose another name for the output.")
    with _scratch_beside(path):
        pass


@contextmanager
def atomic_output(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path to write to, which takes the place of `path` if the block succeeds."""
    target = Path(path)
    with _scratch_beside(path) as scratch:
        yield scratch
        with scratch.open("rb+") as written:
            if _is_stream(target):
                with target.open("wb") as stream:
                    shutil.copyfileobj(written, stream)
                return
            os.fsync(written.fileno())
        scratch.replace(target.resolve())


def _is_stream(target: Path) -> bool:
    """A device or a pipe, such as /dev/stdout, which must be written to and never replaced."""
    return target.exists() and not target.is_file()


@contextmanager
def _scratch_beside(path: PathLike) -> Iterator[Path]:
    target = Path(path)
    if target.is_dir():
        raise InputError(f"Cannot write {path}: it is a folder. Give the name of a file.")
    if target.exists() and not os.access(target, os.W_OK):
        raise InputError(f"Cannot write {path}: it is read-only. Choose another name for the output.")
    folder = Path(tempfile.gettempdir()) if _is_stream(target) else target.resolve().parent
    scratch = folder / f".likely-{secrets.token_hex(8)}.part"
    try:
        scratch.touch(exist_ok=False)
        try:
            if target.is_file():
                shutil.copymode(target, scratch)  # a private file stays private
            yield scratch
        finally:
            scratch.unlink(missing_ok=True)
    except BrokenPipeError:
        raise
    except OSError as error:
        cause = (error.strerror or str(error)).lower()
        remedy = "Choose a folder that exists, is writable and has room."
        raise InputError(f"Cannot write {path}: {cause}. {remedy}") from error
