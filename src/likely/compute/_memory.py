"""How much memory is really available, and the refusal of jobs that need more."""

import math
import re
from collections.abc import Iterator
from contextlib import AbstractContextManager
from contextvars import ContextVar
from pathlib import Path

from likely.compute._context import setting
from likely.errors import InputError

_MEMBERSHIP = Path("/proc/self/cgroup")
_CGROUPS = Path("/sys/fs/cgroup")
# By the controller named in /proc/self/cgroup (version 2 names none): the files that hold the limit
# and the usage, and the field of memory.stat for cached files, which the kernel drops on demand.
_CGROUP_FILES = {
    "": ("memory.max", "memory.current", "inactive_file"),
    "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
}
# Less than the interpreter and its libraries take, so not worth a look at the system.
_ALWAYS_FITS = 1 << 25
_LIBRARIES = 450 << 20  # what the process takes once Numba, LightGBM and Matplotlib are at work too
_SIZE = re.compile(r"(?i)\s*(\d+\.?\d*|\.\d+)\s*([kmgt])i?b?\s*")

_bound: ContextVar[float] = ContextVar("memory_bound", default=math.inf)


def memory_limit(size: str | float | None) -> AbstractContextManager[None]:
    """Plan the work in the block so that the whole process stays within `size`: bytes, or such as "2GB"."""
    if isinstance(size, str) and (match := _SIZE.fullmatch(size)):
        size = float(match[1]) * 1024 ** (1 + "kmgt".index(match[2].lower()))
    if size is not None and (isinstance(size, str) or not size > 0):
        raise InputError(f"The memory must be a size such as 2GB or 800MB, not {size!r}.")
    return setting(_bound, min(_bound.get(), size or math.inf))


def working_memory(least: float, job: str) -> int:
    """Bytes that a job may plan with, once its libraries are loaded. It is refused if they are under `least`.

    They are rounded down coarsely, so that the same command nearly always makes the same plan.
    """
    import psutil

    held = psutil.Process().memory_info().rss
    room = available_memory() - max(_LIBRARIES - held, 0)
    if room < least:
        needed = 50 * math.ceil((max(held, _LIBRARIES) + least) / (50 << 20))
        if needed << 20 > _bound.get():
            raise InputError(
                f"{job} cannot be done within {_in_words(_bound.get())}. Give it --memory {needed}MB or more."
            )
        raise InputError(
            f"{job} needs at least {needed} MB of memory, which is not available. Close other programs."
        )
    return int(max(least, 2 ** (math.floor(16 * math.log2(max(room, 1))) / 16)))


def available_memory() -> int:
    """Bytes that this process can still take, within `memory_limit`, the machine, its container and `ulimit -v`."""
    import psutil

    process = psutil.Process()
    room = [psutil.virtual_memory().available, _bound.get() - process.memory_info().rss]
    if psutil.LINUX:
        address_space, _ = process.rlimit(psutil.RLIMIT_AS)
        if address_space != psutil.RLIM_INFINITY:
            room.append(address_space - process.memory_info().vms)
        room.extend(_container_room())
    return int(max(0, min(room)))


def require_memory(n_bytes: float, job: str, remedy: str) -> None:
    """Refuse a job that needs `n_bytes` more than the process holds now, if they are not available.

    `job` is the subject of the message ("An exact Gaussian process on 90,000 rows"), and `remedy`
    its last sentence, naming the setting that would make the job fit ("Set n_inducing=1000.").
    """
    if n_bytes > _ALWAYS_FITS and n_bytes > (available := available_memory()):
        raise InputError(
            f"{job} needs about {_in_words(n_bytes)} of memory, but {_in_words(available)} is available. "
            f"{remedy}"
        )


def _container_room() -> Iterator[int]:
    """Bytes left under each limit of this process's control group and its ancestors."""
    for line in _MEMBERSHIP.read_text().splitlines() if _MEMBERSHIP.exists() else []:
        _, controller, group = line.split(":", 2)
        if controller not in _CGROUP_FILES:
            continue
        limit_file, usage_file, cache_field = _CGROUP_FILES[controller]
        path = Path(group.lstrip("/"))
        for folder in (_CGROUPS / controller / level for level in (path, *path.parents)):
            try:
                limit, usage = (int((folder / name).read_text()) for name in (limit_file, usage_file))
                fields = dict(map(str.split, (folder / "memory.stat").read_text().splitlines()))
            except (OSError, ValueError):  # a level hidden from the container, or a limit of "max"
                continue
            yield limit - usage + int(fields.get(cache_field, 0))


def _in_words(n_bytes: float) -> str:
    return f"{n_bytes / 2**30:,.1f} GB" if n_bytes >= 2**30 else f"{n_bytes / 2**20:.0f} MB"
