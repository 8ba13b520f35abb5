"""How much memory is really available, and the refusal of jobs that need more."""

from collections.abc import Iterator
from pathlib import Path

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


def available_memory() -> int:
    """Bytes that this process can still take, within the machine, its container and `ulimit -v`."""
    import psutil

    room = [psutil.virtual_memory().available]
    if psutil.LINUX:
        process = psutil.Process()
        address_space, _ = process.rlimit(psutil.RLIMIT_AS)
        if address_space != psutil.RLIM_INFINITY:
            room.append(address_space - process.memory_info().vms)
        room.extend(_container_room())
    return max(0, min(room))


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
