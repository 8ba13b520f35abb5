"""From a file or pipe to its bytes, and from bytes to text."""

import gzip
import io
import sys
import zlib
from pathlib import Path

from likely.errors import InputError
from likely.tables._limits import max_unpacked

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def read_bytes(path: str, name: str) -> bytes:
    """The content of a file, or of standard input for "-", unpacked if it is gzipped."""
    try:
        data = sys.stdin.buffer.read() if path == "-" else Path(path).expanduser().read_bytes()
    except OSError as error:
        raise InputError(
            f"Cannot read {path}: {(error.strerror or str(error)).lower()}. Check the name."
        ) from error
    if not data.startswith(b"\x1f\x8b"):
        return data
    limit, unpacked = max_unpacked(len(data)), io.BytesIO()
    try:
        with gzip.GzipFile(fileobj=io.BytesIO(data)) as stream:
            while piece := stream.read(1 << 20):
                if unpacked.tell() + unpacked.write(piece) > limit:
                    raise InputError(
                        f"{name} unpacks to more than {limit:,} bytes. Unpack it first if that is right."
                    )
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{name} is a damaged or incomplete gzip file. Copy or export it again.") from error
    return unpacked.getvalue()


def decode(data: bytes, name: str, encoding: str | None) -> str:
    remedy = "Name its encoding with --encoding, or save it as UTF-8."
    if encoding is None:
        from charset_normalizer import from_bytes

        # The threshold lets every valid encoding through: a table is too unlike prose to be judged by it.
        valid = from_bytes(data, cp_isolation=_ENCODINGS, threshold=100, preemptive_behaviour=False)
        encodings = [encoding for match in valid for encoding in match.could_be_from_charset]
        encoding = min(encodings, key=[*_ENCODINGS, *encodings].index, default="utf_8")
    try:
        text = data.decode(encoding)
    except LookupError:
        raise InputError(
            f"There is no encoding {encoding!r}. Give --encoding a name such as latin-1."
        ) from None
    except UnicodeError:
        raise InputError(f"{name} is not text in the encoding {encoding}. {remedy}") from None
    if "\0" in text:
        raise InputError(f"{name} is not a table in a known format or encoding. {remedy}")
    return text.removeprefix("\ufeff").removesuffix("\x1a")
