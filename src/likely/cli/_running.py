"""How every command ends: quietly, or with one line that says what went wrong."""

import io
import logging
import os
import sys
import warnings
from pathlib import Path

import typer

import likely
from likely.cli._terminal import note, tell
from likely.errors import InputError

_FAILED, _INTERRUPTED = 1, 130


def run(app: typer.Typer, arguments: list[str]) -> int:
    """Run `app` and return its exit status. With LIKELY_DEBUG set, errors keep their tracebacks."""
    # Python has None for a stream that was closed before it started.
    sys.stdout, sys.stderr = sys.stdout or io.StringIO(), sys.stderr or io.StringIO()
    try:
        status = _run_quietly(app, arguments)
        sys.stdout.flush()
    except KeyboardInterrupt:
        return _INTERRUPTED
    except BrokenPipeError:
        _discard_stdout()
        return _FAILED
    except typer.TyperException as error:
        command = getattr(getattr(error, "ctx", None), "command_path", "likely")
        message = error.format_message()
        tell(f"Error: {message}{'' if message.endswith(('.', '?')) else '.'} See '{command} --help'.")
        return error.exit_code
    except Exception as error:
        if os.environ.get("LIKELY_DEBUG"):
            raise
        tell(f"Error: {_explained(error)}")
        _flush_or_discard_stdout()
        return _FAILED
    return status


def _run_quietly(app: typer.Typer, arguments: list[str]) -> int:
    """The library's own warnings become notes once the command has succeeded. Other packages' are dropped."""
    # Without a handler, logging would print other packages' warnings.
    logging.basicConfig(handlers=[logging.NullHandler()])
    with warnings.catch_warnings(record=True) as caught:
        status = typer.main.get_command(app).main(arguments, "likely", standalone_mode=False)
    if not status:
        note(*dict.fromkeys(str(warning.message) for warning in caught if _is_for_users(warning)))
    return status or 0


def _is_for_users(warning: warnings.WarningMessage) -> bool:
    is_ours = Path(warning.filename).is_relative_to(Path(likely.__file__).parent)
    return is_ours and issubclass(warning.category, UserWarning)


def _explained(error: Exception) -> str:
    if isinstance(error, InputError):
        return str(error)
    if isinstance(error, MemoryError):
        return "There is not enough memory. Use fewer rows or columns, or fewer --threads."
    if isinstance(error, OSError) and error.strerror:
        return f"{error.strerror}: {error.filename}." if error.filename else f"{error.strerror}."
    cause = " ".join(str(error).split()).rstrip(".")
    return (
        f"likely failed unexpectedly ({type(error).__name__}: {cause}). "
        "Set LIKELY_DEBUG=1 to get a traceback for a bug report."
    )


def _flush_or_discard_stdout() -> None:
    try:
        sys.stdout.flush()
    except OSError:
        _discard_stdout()


def _discard_stdout() -> None:
    """Python flushes stdout as it exits, and would complain of the same failure again."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
