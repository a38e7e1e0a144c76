"""The cores, memory and cache folder that this process may use."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

PROC, CGROUPS = Path("/proc"), Path("/sys/fs/cgroup")
MEMORY_FILES = (
    ("memory.max", "memory.current", "inactive_file"),
    ("memory.high", "memory.current", "inactive_file"),
    ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
)
"""A limit, the use, and the part of that which can be reclaimed, in cgroup v2 and v1."""


def cache_folder(name: str) -> Path:
    base = Path(os.environ.get("XDG_CACHE_HOME", ""))
    return (base if base.is_absolute() else Path.home() / ".cache") / "radar_sim_ros" / name


def usable_cores() -> int:
    """Within the process's affinity and its control groups."""
    return int(min(len(os.sched_getaffinity(0)), cpu_quota()))


@cache
def cpu_quota() -> float:
    """Return the number of cores that a container's quota allows, rounded up, or infinity."""
    quotas = [math.inf]
    for folder in _control_groups("cpu"):
        for names in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):
            with suppress(OSError):
                quota, period = " ".join((folder / name).read_text() for name in names).split()
                if quota.isdigit():  # It is "max" or -1 without a limit.
                    quotas.append(math.ceil(int(quota) / int(period)))
    return min(quotas)


def seconds_without_core() -> float:
    """Return how long this thread has been ready to run but had no core. Not all kernels tell."""
    with suppress(FileNotFoundError):
        return int((PROC / "thread-self/schedstat").read_text().split()[1]) / 1e9
    return 0.0


def free_memory() -> int:
    """Return the bytes that new processes can take without swapping or being killed."""
    free = [1024 * _field(PROC / "meminfo", "MemAvailable:")]
    for folder in _control_groups("memory"):
        for limit, used, reclaimable in MEMORY_FILES:
            with suppress(OSError, ValueError):  # There is no such file, or it says "max".
                room = int((folder / limit).read_text()) - int((folder / used).read_text())
                free.append(room + _field(folder / "memory.stat", reclaimable))
    return max(min(free), 0)


def peak_memory() -> int:
    """Return this process's peak in bytes. That of `getrusage` starts from the parent's size."""
    return 1024 * _field(PROC / "self/status", "VmHWM:")


def _control_groups(controller: str) -> Iterator[Path]:
    """Yield the folders of this process's group and of those above it. Some may not exist."""
    with suppress(FileNotFoundError):
        for line in (PROC / "self/cgroup").read_text().splitlines():
            _, controllers, name = line.split(":", 2)
            if not controllers or controller in controllers.split(","):
                group = Path(name.lstrip("/"))
                yield from (CGROUPS / controllers / part for part in (group, *group.parents))


def _field(path: Path, name: str) -> int:
    words = path.read_text().split()
    return int(words[words.index(name) + 1])
