"""Refusing work that cannot fit in memory, before it starts."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path, PurePosixPath

import psutil

from .errors import InputError

_MEMBERSHIPS, _GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


class TooLarge(InputError):
    """The work would not fit in memory."""


@cache
def _usable() -> int:
    return min([psutil.virtual_memory().total, *_group_limits()])


def _group_limits() -> Iterator[int]:
    """The limits of this process's control group and of those above it, in cgroup v2 or v1.

    A container may see its own group as the root, under a path that names the host's.
    """
    for line in _read(_MEMBERSHIPS).splitlines():
        _, controllers, path = line.split(":", 2)
        if controllers and "memory" not in controllers.split(","):
            continue
        name = "memory.limit_in_bytes" if controllers else "memory.max"
        group = PurePosixPath(path.lstrip("/"))
        for folder in (group, *group.parents):
            if (limit := _read(_GROUPS / controllers / folder / name).strip()).isdecimal():
                yield int(limit)


def _read(path: Path) -> str:
    try:
        return path.read_text(errors="replace")
    except OSError:
        return ""


def check_fits(needed: float, what: str, remedy: str) -> None:
    """`needed` is in bytes. A step may take half the memory, leaving room for all else."""
    if needed > (limit := _usable() / 2):
        raise TooLarge(
            f"{what} would need about {needed / 1e9:,.1f} GB of memory, "
            f"and {limit / 1e9:,.1f} GB can be spared here. {remedy}"
        )
