"""The processor, and the cores and the memory that we may use: the machine's, or less in a container."""

import contextlib
import math
import os
import platform
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path

CGROUPS, MEMBERSHIP = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")


@cache
def memory() -> int:
    """In bytes, with a fifth left for all else."""
    whole = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    limits = (int(words[0]) for name in ("memory.max", "memory.limit_in_bytes") for words in _settings(name))
    return int(0.8 * min([whole, *limits]))


@cache
def cores() -> int:
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    version_1 = (q + p for q, p in zip(_settings("cpu.cfs_quota_us"), _settings("cpu.cfs_period_us"), strict=False))
    quotas = (math.ceil(int(quota) / int(period)) for quota, period in (*_settings("cpu.max"), *version_1))
    return min([allowed, *quotas])


def processor() -> str:
    """The model of the CPU, for which a compiler chooses its vector instructions."""
    with contextlib.suppress(OSError):
        model = re.search(r"(?m)^model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
        if model:
            return model[1]
    return platform.machine()


def _settings(name: str) -> Iterator[list[str]]:
    """The limit of this name in our control group and in each above it, where one is set."""
    for line in MEMBERSHIP.read_text().splitlines() if MEMBERSHIP.exists() else ():
        _, controllers, group = line.split(":", 2)
        for folder in (Path(group), *Path(group).parents):
            with contextlib.suppress(OSError):
                words = (CGROUPS / controllers / str(folder).lstrip("/") / name).read_text().split()
                if words[0].isdecimal():
                    yield words
