"""The model file: a zip of a versioned JSON manifest, `.npy` arrays and texts."""

import hashlib
import io
import json
import zipfile
import zlib
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np

import likely
from likely.compute import parallel_map, require_memory
from likely.errors import InputError
from likely.storage._atomic import PathLike, atomic_output
from likely.storage._state import Member, StateReader, StateWriter

FORMAT_VERSION = 2

# A file may unpack to a fixed size, or in proportion to itself. Arrays, the bulk of a large one, are not packed.
_FREELY_UNPACKED_BYTES, _MOST_GROWTH = 256 << 20, 100
_MANIFEST = "manifest.json"
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    AttributeError,
    EOFError,
    LookupError,
    MemoryError,
    OSError,
    OverflowError,
    RuntimeError,
    SyntaxError,  # this and the next come from an array's header
    TokenError,
    TypeError,
    ValueError,
)


def save(model: Any, path: PathLike) -> None:
    """Write a model to `path`, whole or not at all.

    Raises
    ------
    InputError
        If `path` cannot be written, or the model holds code, such as a function or a foreign estimator.
    """
    writer = StateWriter()
    state = writer.encode(model, type(model).__name__)
    members = {name: _to_bytes(member) for name, member in writer.members.items()}
    digests = dict(zip(members, parallel_map(_digest, members.values()), strict=True))
    digests[_MANIFEST] = _digest(json.dumps(state).encode())
    manifest = {"format": FORMAT_VERSION, "likely": likely.__version__, "sha256": digests, "model": state}
    with atomic_output(path) as scratch, zipfile.ZipFile(scratch, "w") as archive:
        for name, content in {_MANIFEST: json.dumps(manifest, allow_nan=False).encode(), **members}.items():
            # Fitted floats barely shrink. ZipInfo's fixed date gives the same model the same bytes.
            method = zipfile.ZIP_STORED if name.endswith(".npy") else zipfile.ZIP_DEFLATED
            archive.writestr(zipfile.ZipInfo(name), content, method, compresslevel=1)


def load(path: PathLike) -> Any:
    """Read a model that `save` wrote. No code from the file is run.

    Raises
    ------
    InputError
        If the file is missing, damaged, too large, or from a later release.
    """
    try:
        with zipfile.ZipFile(path) as archive:
            return _read(archive, path)
    except InputError:
        raise
    except (FileNotFoundError, IsADirectoryError, NotADirectoryError, PermissionError) as error:
        raise InputError(
            f"Cannot open the model {path}: {str(error.strerror).lower()}. Check the path."
        ) from error
    except _DAMAGE as error:
        raise InputError(
            f"{path} is damaged or is not a likely model file. Copy it again from its source, or fit it again."
        ) from error


def _read(archive: zipfile.ZipFile, path: PathLike) -> Any:
    unread = {entry.filename: entry for entry in archive.infolist()}
    n_bytes = sum(entry.file_size for entry in unread.values())
    if n_bytes > max(_FREELY_UNPACKED_BYTES, _MOST_GROWTH * Path(path).stat().st_size):
        raise InputError(
            f"{path} unpacks to {n_bytes:,} bytes, past the limit for a model file of its size. "
            "Copy it again from its source, or fit it again."
        )
    require_memory(n_bytes, f"The model {path}", "Open it on a machine with more.")

    def unpacked(name: str) -> bytes:
        """Each member only once, and only to its stated size, which `ZipFile.read` would unpack past."""
        entry = unread.pop(name)
        if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise ValueError(f"{name} is packed in a way that sets no bound on its size")
        with archive.open(entry) as member:
            return member.read(entry.file_size)

    manifest = json.loads(unpacked(_MANIFEST))
    if not isinstance(manifest["format"], int) or manifest["format"] < 1:
        raise ValueError("there is no such format")
    if manifest["format"] > FORMAT_VERSION:
        raise InputError(
            f"{path} has model format {manifest['format']}, and this release of likely reads formats up to "
            f"{FORMAT_VERSION}. Upgrade likely to open it."
        )

    def checked(name: str, content: bytes) -> bytes:
        if _digest(content) != manifest["sha256"][name]:
            raise ValueError(f"{name} does not match its checksum")
        return content

    def read_member(name: str) -> Member:
        content = checked(name, unpacked(name))
        if name.endswith(".txt"):
            return content.decode(errors="surrogatepass")
        return np.lib.format.read_array(io.BytesIO(content), allow_pickle=False)

    checked(_MANIFEST, json.dumps(manifest["model"]).encode())
    return StateReader(read_member).decode(manifest["model"])


def _to_bytes(member: Member) -> bytes:
    if isinstance(member, str):
        return member.encode(errors="surrogatepass")
    buffer = io.BytesIO()
    np.lib.format.write_array(buffer, member, allow_pickle=False)
    return buffer.getvalue()


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
