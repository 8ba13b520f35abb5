"""The model file, and atomic writing of any output."""

from likely.storage._atomic import atomic_output, check_writable
from likely.storage._file import FORMAT_VERSION, load, save

__all__ = ["FORMAT_VERSION", "atomic_output", "check_writable", "load", "save"]
